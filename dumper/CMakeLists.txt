set(generated "${PROJECT_BINARY_DIR}/generated")
add_custom_command(OUTPUT "${generated}/dump_exports.cpp" "${generated}/dump_driver.h"
    COMMAND "${CMAKE_COMMAND}" -E env "PYTHONPATH=${PROJECT_SOURCE_DIR}/zluda/api"
        "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/generate_dumper.py" "${CUDA_INCLUDE_DIR}" "${generated}"
    DEPENDS generate_dumper.py
        "${PROJECT_SOURCE_DIR}/zluda/api/description.py" "${PROJECT_SOURCE_DIR}/zluda/api/annotations.toml"
    COMMENT "Generating the dumper's exports")

# It has the driver's name, so it has a folder of its own.
file(GLOB library_sources CONFIGURE_DEPENDS library/*.cpp)
zluda_replacement(zluda_dumper cuda 1 "cu*" ${library_sources} "${generated}/dump_exports.cpp")
set_source_files_properties("${generated}/dump_exports.cpp" PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
if(ZLUDA_SANITIZE MATCHES undefined)
    # It passes on the calls of private tables as plain words.
    set_source_files_properties(library/entry_points.cpp PROPERTIES
        COMPILE_OPTIONS -fno-sanitize=function SKIP_PRECOMPILE_HEADERS ON)
endif()
set_target_properties(zluda_dumper PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${ZLUDA_DUMP_DIR}" RUNTIME_OUTPUT_DIRECTORY "${ZLUDA_DUMP_DIR}")
target_link_libraries(zluda_dumper PRIVATE zluda_api zluda_common)

# The commands that read dumps.
file(GLOB tool_sources CONFIGURE_DEPENDS tools/*.cpp)
add_library(zluda_dump_tools STATIC ${tool_sources})
target_compile_options(zluda_dump_tools PRIVATE -O1)
target_link_libraries(zluda_dump_tools PRIVATE zluda_api zluda_common)

target_link_libraries(zluda PRIVATE zluda_dump_tools)
add_dependencies(zluda zluda_dumper)
