# Programs that NVIDIA's compiler builds with no knowledge of us. Each checks its own results.
# nvcc_output(name sources... [FLAGS flags...]) makes build/tests/programs/NAME.
add_custom_target(zluda-test-programs ALL)
function(nvcc_output name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FLAGS")
    set(output "${CMAKE_CURRENT_BINARY_DIR}/${name}")
    add_custom_command(OUTPUT "${output}"
        COMMAND "${NVCC}" ${arg_FLAGS} ${arg_UNPARSED_ARGUMENTS} -o "${output}"
        WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" DEPENDS ${arg_UNPARSED_ARGUMENTS} check.cuh linked.cuh
        COMMENT "Building ${name} with nvcc")
    add_custom_target(zluda-program-${name} DEPENDS "${output}")
    add_dependencies(zluda-test-programs zluda-program-${name})
endfunction()

nvcc_output(features features.cu)
nvcc_output(algorithms algorithms.cu)
nvcc_output(linked linked_main.cu linked_part.cu FLAGS -rdc=true --default-stream per-thread)
nvcc_output(speaking speaking.cu)
nvcc_output(captured captured.cu)
nvcc_output(machine-code-only speaking.cu FLAGS -gencode=arch=compute_86,code=sm_86)
nvcc_output(old_runtime.fatbin old_runtime_kernel.cu FLAGS -fatbin)

add_executable(old_runtime old_runtime.cpp)
target_link_libraries(old_runtime PRIVATE zluda_support)
add_dependencies(zluda-test-programs old_runtime zluda)

set(programs "${CMAKE_CURRENT_BINARY_DIR}")
foreach(name features algorithms linked)
    zluda_test(NAME program-${name} LABEL programs COMMAND zluda run -- "${programs}/${name}")
    zluda_test(NAME program-${name}-scalar LABEL programs ENVIRONMENT ZLUDA_CPU_PATH=scalar
        COMMAND zluda run -- "${programs}/${name}")
    zluda_test(NAME program-${name}-library-path LABEL programs ENVIRONMENT "LD_LIBRARY_PATH=${ZLUDA_LIB_DIR}"
        COMMAND "${programs}/${name}")
    zluda_test(NAME program-${name}-preload LABEL programs ENVIRONMENT "LD_PRELOAD=${ZLUDA_LIB_DIR}/libcuda.so.1"
        COMMAND "${programs}/${name}")
    # The later runs find their kernels in the cache.
    set_tests_properties(program-${name}-library-path program-${name}-preload PROPERTIES DEPENDS program-${name})
endforeach()
foreach(runtime cudart-11/lib/libcudart.so.11.0 cudart-12/lib/libcudart.so.12)
    string(REGEX MATCH "^[^/]*" name "${runtime}")
    zluda_test(NAME program-${name} LABEL programs
        COMMAND zluda run -- $<TARGET_FILE:old_runtime> "${ZLUDA_TOOLS}/${runtime}" "${programs}/old_runtime.fatbin")
endforeach()
foreach(device gfx1100 gfx942)
    foreach(name features algorithms linked)
        zluda_test(NAME program-${name}-${device} LABEL programs
            COMMAND "${PROJECT_SOURCE_DIR}/scripts/run-on" ${device} "${programs}/${name}")
    endforeach()
endforeach()
foreach(name features linked)
    zluda_test(NAME program-${name}-intel LABEL programs ENVIRONMENT "ZLUDA_TOOLS=${ZLUDA_TOOLS}"
        COMMAND "${PROJECT_SOURCE_DIR}/scripts/run-on" intel "${programs}/${name}")
endforeach()
zluda_test(NAME program-algorithms-intel LABEL programs TIMEOUT 2400 ENVIRONMENT "ZLUDA_TOOLS=${ZLUDA_TOOLS}"
    COMMAND "${PROJECT_SOURCE_DIR}/scripts/run-on" intel "${programs}/algorithms" 30011)
