find_library(OPENCL_LIBRARY OpenCL REQUIRED)
add_executable(measure measure.cpp workloads.cpp cuda_runner.cpp opencl_runner.cpp)
target_link_libraries(measure PRIVATE zluda_support zluda_driver ext::cuda_headers "${OPENCL_LIBRARY}")
target_compile_definitions(measure PRIVATE
    PTX_FOLDER="${PROJECT_BINARY_DIR}/bench/kernels" KERNEL_FOLDER="${PROJECT_SOURCE_DIR}/bench/kernels")
add_dependencies(measure bench-kernels)
