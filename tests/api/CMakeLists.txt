set(recorder "${CMAKE_CURRENT_BINARY_DIR}/recorded_calls.cpp")
add_custom_command(OUTPUT "${recorder}"
    COMMAND "${CMAKE_COMMAND}" -E env "PYTHONPATH=${PROJECT_SOURCE_DIR}/zluda/api"
        "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/generate_recorder.py" "${CUDA_INCLUDE_DIR}" "${recorder}"
    DEPENDS generate_recorder.py
        "${PROJECT_SOURCE_DIR}/zluda/api/description.py" "${PROJECT_SOURCE_DIR}/zluda/api/annotations.toml")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
zluda_catch_executable(zluda-api-tests ${sources} "${recorder}")
target_compile_options(zluda-api-tests PRIVATE -O0)
target_link_libraries(zluda-api-tests PRIVATE zluda_api zluda_common)
add_dependencies(zluda-api-tests zluda)

zluda_test(NAME api LABEL api
    ENVIRONMENT ZLUDA_CPU_DEVICES=2 ZLUDA_CPU_THREADS=4 ZLUDA_CPU_MEMORY=2G ZLUDA_TEST_EVERY_CALL=1
    COMMAND "${PROJECT_SOURCE_DIR}/scripts/run-on" cpu $<TARGET_FILE:zluda-api-tests>)
zluda_test(NAME api-coverage-page LABEL api
    COMMAND diff -u "${PROJECT_SOURCE_DIR}/docs/api-coverage.md" "${PROJECT_BINARY_DIR}/generated/api-coverage.md")
zluda_test(NAME api-gfx1100 LABEL api COMMAND "${PROJECT_SOURCE_DIR}/scripts/run-on" gfx1100 $<TARGET_FILE:zluda-api-tests>)
# Intel's runtime compiles each load of a module anew and keeps memory for it, which the churn would take for a leak.
zluda_test(NAME api-intel LABEL api ENVIRONMENT "ZLUDA_TOOLS=${ZLUDA_TOOLS}"
    COMMAND "${PROJECT_SOURCE_DIR}/scripts/run-on" intel $<TARGET_FILE:zluda-api-tests> "~[churn]~[.]")
