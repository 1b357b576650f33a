file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
add_library(zluda_cpu_runtime STATIC ${runtime_sources})
target_link_libraries(zluda_cpu_runtime PUBLIC zluda_backend)
