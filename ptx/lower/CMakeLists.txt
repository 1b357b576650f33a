file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(zluda_ptx_lower STATIC ${sources})
target_link_libraries(zluda_ptx_lower PUBLIC zluda_ptx ext::llvm)
