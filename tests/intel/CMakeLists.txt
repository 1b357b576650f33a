file(GLOB interpreter_sources CONFIGURE_DEPENDS interpreter/*.cpp)
add_library(spirv_interpreter STATIC ${interpreter_sources})
target_link_libraries(spirv_interpreter PUBLIC zluda_support)

file(GLOB simulator_sources CONFIGURE_DEPENDS simulator/*.cpp)
add_library(intel_simulator MODULE ${simulator_sources})
target_link_libraries(intel_simulator PRIVATE spirv_interpreter)
target_compile_options(intel_simulator PRIVATE -O1)
target_link_options(intel_simulator PRIVATE "LINKER:-z,nodelete")

set(on_intel "${PROJECT_SOURCE_DIR}/scripts/run-on" intel)
set(tools "ZLUDA_TOOLS=${ZLUDA_TOOLS}")

add_custom_command(OUTPUT kernels.spv
    COMMAND "${NVCC}" -ptx -arch=compute_80 "${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu" -o kernels.ptx
    COMMAND zluda compile --target spirv kernels.ptx -o kernels.spv
    DEPENDS kernels.cu zluda zluda-compiler)
add_custom_command(OUTPUT interpreted.spv
    COMMAND spirv-as --target-env spv1.3 "${CMAKE_CURRENT_SOURCE_DIR}/interpreted.spvasm" -o interpreted.spv
    DEPENDS interpreted.spvasm)
zluda_catch_executable(intel-tests runtime.cpp opencl_host.cpp kernels.spv interpreted.cpp interpreted.spv)
target_link_libraries(intel-tests PRIVATE zluda_ze_runtime spirv_interpreter)
target_compile_definitions(intel-tests PRIVATE SPIRV_MODULE="${CMAKE_CURRENT_BINARY_DIR}/kernels.spv"
    INTERPRETED_MODULE="${CMAKE_CURRENT_BINARY_DIR}/interpreted.spv")
zluda_test(NAME intel-runtime LABEL intel ENVIRONMENT ${tools} ZLUDA_TEST_INTEL_GPUS=integrated,narrow,discrete
    COMMAND ${on_intel} $<TARGET_FILE:intel-tests>)

# The suite leaves its modules for the other tools.
set(modules "${CMAKE_CURRENT_BINARY_DIR}/modules")
zluda_test(NAME intel-clear-modules LABEL intel COMMAND sh -c "rm -rf \"$0\" && mkdir \"$0\"" "${modules}")
zluda_test(NAME conformance-intel LABEL intel TIMEOUT 2400 ENVIRONMENT ${tools} "ZLUDA_TEST_INTEL_MODULES=${modules}"
    COMMAND ${on_intel} $<TARGET_FILE:zluda-conformance>)
zluda_test(NAME intel-modules LABEL intel TIMEOUT 2400
    COMMAND "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/check_modules.py" "${modules}" 32)
set_tests_properties(intel-clear-modules PROPERTIES FIXTURES_SETUP intel-folder)
set_tests_properties(conformance-intel PROPERTIES FIXTURES_REQUIRED intel-folder FIXTURES_SETUP intel-modules COST 200)
set_tests_properties(intel-modules PROPERTIES FIXTURES_REQUIRED intel-modules)

zluda_test(NAME conformance-intel-no-fp64 LABEL intel ENVIRONMENT ${tools} ZLUDA_TEST_INTEL_GPUS=no-fp64
    "ZLUDA_TEST_INTEL_MODULES=${modules}"
    COMMAND ${on_intel} $<TARGET_FILE:zluda-conformance>
        "[float_arithmetic],[float_conversions],[integer_float_conversions],contended_atomics")
zluda_test(NAME conformance-intel-interpreted LABEL intel
    ENVIRONMENT ZLUDA_TEST_INTEL_INTERPRETER=1 ZLUDA_CONFORMANCE_KERNELS=250 "ZLUDA_TEST_INTEL_MODULES=${modules}"
    COMMAND ${on_intel} $<TARGET_FILE:zluda-conformance> "[random]")
set_tests_properties(conformance-intel-no-fp64 conformance-intel-interpreted PROPERTIES
    FIXTURES_REQUIRED intel-folder FIXTURES_SETUP intel-modules)
