file(GLOB runtime_sources CONFIGURE_DEPENDS checks/*.cpp runtime/*.cpp runtime/${ZLUDA_SYSTEM}/*.cpp)
add_library(zluda_cpu_runtime STATIC ${runtime_sources})
target_link_libraries(zluda_cpu_runtime PUBLIC zluda_backend)

if(ZLUDA_SANITIZE)
    # These change stacks, or leave frames for good. Sanitizers would lose track.
    set_source_files_properties(runtime/block_runner.cpp runtime/block_scheduler.cpp runtime/imports.cpp
        checks/checker.cpp checks/reports.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=address,thread SKIP_PRECOMPILE_HEADERS ON)
endif()

if(NOT ZLUDA_COMPILER)
    return()
endif()
file(GLOB codegen_sources CONFIGURE_DEPENDS codegen/*.cpp codegen/*/*.cpp)
add_library(zluda_cpu_codegen STATIC ${codegen_sources})
target_link_libraries(zluda_cpu_codegen PUBLIC zluda_ptx_passes PRIVATE "${CAPSTONE_LIBRARY}")
