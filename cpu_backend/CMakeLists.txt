file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
add_library(zluda_cpu_runtime STATIC ${runtime_sources})
target_link_libraries(zluda_cpu_runtime PUBLIC zluda_backend)

file(GLOB codegen_sources CONFIGURE_DEPENDS codegen/*.cpp codegen/vector/*.cpp)
add_library(zluda_cpu_codegen STATIC ${codegen_sources})
target_link_libraries(zluda_cpu_codegen PUBLIC zluda_ptx_passes PRIVATE "${CAPSTONE_LIBRARY}")
