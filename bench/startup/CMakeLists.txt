add_executable(startup-extract extract.cpp)
target_link_libraries(startup-extract PRIVATE zluda_ptx zluda_cpu_runtime)

add_executable(startup-first-launch first_launch.cpp)
target_link_libraries(startup-first-launch PRIVATE zluda_support zluda_driver ext::cuda_headers)
target_link_options(startup-first-launch PRIVATE -static-libstdc++ -static-libgcc)

find_library(OPENCL_LIBRARY OpenCL REQUIRED)
add_executable(startup-opencl small_opencl.cpp)
target_link_libraries(startup-opencl PRIVATE "${OPENCL_LIBRARY}")

add_custom_command(OUTPUT startup-cuda
    COMMAND "${NVCC}" -arch=compute_80 "${CMAKE_CURRENT_SOURCE_DIR}/small_cuda.cu" -o startup-cuda DEPENDS small_cuda.cu)
add_custom_target(bench-startup DEPENDS startup-cuda startup-opencl startup-extract startup-first-launch)
