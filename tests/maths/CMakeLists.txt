# It lies beside the stand-in for HIP, as rocBLAS does beside HIP.
add_library(rocblas SHARED rocblas_stand_in.cpp)
target_link_libraries(rocblas PRIVATE amdhip64)
set_target_properties(rocblas PROPERTIES SOVERSION 5 LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/amd/lib")

# maths_test(name device library variables...)
function(maths_test name device library)
    zluda_test(NAME maths-${library}-${name} LABEL maths
        ENVIRONMENT "MATHS_INCLUDE_DIR=${MATHS_INCLUDE_DIR}" "ZLUDA_TOOLS=${ZLUDA_TOOLS}" OPENBLAS_NUM_THREADS=1 ZLUDA_BLAS= ${ARGN}
        COMMAND "${PROJECT_SOURCE_DIR}/scripts/run-on" ${device} "${ZLUDA_TOOLS}/numpy/bin/python" -B
            "${CMAKE_CURRENT_SOURCE_DIR}/test_${library}.py")
endfunction()

foreach(library cublas cublaslt cudnn cufft)
    maths_test(openblas cpu ${library} MATHS_LARGE=1 ZLUDA_CPU_THREADS=3)
    maths_test(portable cpu ${library} ZLUDA_BLAS=portable MATHS_BLAS_VERSION=12)
    # The later run finds most of its kernels in the cache.
    set_tests_properties(maths-${library}-portable PROPERTIES DEPENDS maths-${library}-openblas)
    maths_test(rocblas gfx1100 ${library} MATHS_TYPES=SZHT)
    maths_test(portable-gfx942 gfx942 ${library} MATHS_TYPES=SH ZLUDA_BLAS=portable)
    maths_test(intel intel ${library} MATHS_TYPES=SH)
endforeach()
maths_test(cpu cpu interface)
