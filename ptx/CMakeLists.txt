file(GLOB sources CONFIGURE_DEPENDS *.cpp index/*.cpp syntax/*.cpp)
add_library(zluda_ptx STATIC ${sources})
target_link_libraries(zluda_ptx PUBLIC zluda_support PRIVATE ext::lz4 ext::zstd)

if(ZLUDA_COMPILER)
    add_subdirectory(lower)
    add_subdirectory(passes)
endif()
