file(GLOB sources CONFIGURE_DEPENDS *.cpp os/*.cpp)
add_library(zluda_support STATIC ${sources})
target_link_libraries(zluda_support PUBLIC Threads::Threads ${CMAKE_DL_LIBS} PRIVATE ext::xxhash)
