find_path(LEVEL_ZERO_INCLUDE_DIR level_zero/ze_api.h REQUIRED)

file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
add_library(zluda_ze_runtime STATIC ${runtime_sources})
target_include_directories(zluda_ze_runtime SYSTEM PRIVATE "${LEVEL_ZERO_INCLUDE_DIR}")
target_link_libraries(zluda_ze_runtime PUBLIC zluda_backend)

file(GLOB codegen_sources CONFIGURE_DEPENDS codegen/*.cpp)
add_library(zluda_ze_codegen STATIC ${codegen_sources})
target_link_libraries(zluda_ze_codegen PUBLIC zluda_ptx_passes)
