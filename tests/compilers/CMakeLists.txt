# NVIDIA's own NVRTC and nvJitLink, and CuPy, from the wheels that scripts/test installs.
foreach(name shims cupy)
    zluda_test(NAME compilers-${name} LABEL compilers
        ENVIRONMENT "NVCC=${NVCC}" "PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/tests/cli"
        COMMAND "${ZLUDA_TOOLS}/compilers/bin/python" -B -m unittest -v test_${name})
endforeach()
