file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(zluda_ptx_passes STATIC ${sources})
target_link_libraries(zluda_ptx_passes PUBLIC zluda_support zluda_ptx_lower ext::llvm PRIVATE ext::lld)
