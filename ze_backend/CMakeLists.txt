

file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
add_library(zluda_ze_runtime STATIC ${runtime_sources})

target_link_libraries(zluda_ze_runtime PUBLIC zluda_backend)

if(NOT ZLUDA_COMPILER)
    return()
endif()
file(GLOB codegen_sources CONFIGURE_DEPENDS codegen/*.cpp)
add_library(zluda_ze_codegen STATIC ${codegen_sources})
target_link_libraries(zluda_ze_codegen PUBLIC zluda_ptx_passes)
