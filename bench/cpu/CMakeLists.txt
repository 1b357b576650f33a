find_library(OPENCL_LIBRARY OpenCL REQUIRED)
add_executable(measure measure.cpp workloads.cpp cuda_runner.cpp opencl_runner.cpp native_runner.cpp ceilings.cpp)
set_source_files_properties(ceilings.cpp PROPERTIES
    COMPILE_OPTIONS "-O3;-march=native;-ffp-contract=fast;-fno-math-errno;-Wno-psabi")
target_link_directories(measure PRIVATE "${PROJECT_BINARY_DIR}/bench/real")
target_link_libraries(measure PRIVATE zluda_support zluda_driver ext::cuda_headers "${OPENCL_LIBRARY}" cub_kernels)
target_compile_definitions(measure PRIVATE
    PTX_FOLDER="${PROJECT_BINARY_DIR}/bench/kernels" BENCH_FOLDER="${PROJECT_SOURCE_DIR}/bench")
add_dependencies(measure bench-kernels bench-cub)
