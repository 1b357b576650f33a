add_custom_command(OUTPUT libcub_kernels.so DEPENDS cub.cu cub.h
    COMMAND "${NVCC}" -shared -O2 -Xcompiler=-fPIC -arch=compute_80 "${CMAKE_CURRENT_SOURCE_DIR}/cub.cu" -o libcub_kernels.so)
add_custom_target(bench-cub DEPENDS libcub_kernels.so)
