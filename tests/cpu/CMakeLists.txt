add_custom_command(OUTPUT kernels.ptx
    COMMAND "${NVCC}" -ptx -arch=compute_80 "${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu" -o kernels.ptx
    DEPENDS kernels.cu patterns.h)
zluda_catch_executable(cpu-tests vector_path.cpp ../conformance/driver.cpp kernels.ptx)
target_link_libraries(cpu-tests PRIVATE zluda_support ext::cuda_headers)
target_compile_definitions(cpu-tests PRIVATE KERNELS="${CMAKE_CURRENT_BINARY_DIR}/kernels.ptx")
zluda_test(NAME cpu-vector-path LABEL cpu ENVIRONMENT ZLUDA_CPU_THREADS=2 COMMAND zluda run -- $<TARGET_FILE:cpu-tests>)
zluda_test(NAME cpu-code LABEL cpu ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli"
    COMMAND "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/test_code.py")
zluda_test(NAME cpu-scalar-path LABEL cpu ENVIRONMENT ZLUDA_CPU_THREADS=2 ZLUDA_CPU_PATH=scalar
    COMMAND zluda run -- $<TARGET_FILE:cpu-tests> "[barriers]")

# Code for older processors takes other routes through the vectoriser. Each runs where this machine can run it.
file(READ /proc/cpuinfo processor)
foreach(level_and_flag v2:sse4_2 v3:avx2)
    string(REPLACE ":" ";" level_and_flag ${level_and_flag})
    list(POP_FRONT level_and_flag level flag)
    if(NOT processor MATCHES " ${flag} ")
        continue()
    endif()
    zluda_test(NAME cpu-vector-path-${level} LABEL cpu ENVIRONMENT ZLUDA_CPU_THREADS=2 ZLUDA_CPU_TARGET=x86-64-${level}
        COMMAND zluda run -- $<TARGET_FILE:cpu-tests>)
    # Kernel 10269 keeps the result of a lane-by-lane load across a barrier.
    zluda_test(NAME conformance-cpu-${level} LABEL cpu
        ENVIRONMENT ZLUDA_CPU_TARGET=x86-64-${level} ZLUDA_CONFORMANCE_SEED=10260 ZLUDA_CONFORMANCE_KERNELS=10
        COMMAND zluda run -- $<TARGET_FILE:zluda-conformance> "[museum],[random],[shuffles]")
endforeach()
