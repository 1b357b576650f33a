# cuBLAS, cuBLASLt, cuDNN and cuFFT: thin fronts over one core, which each of them links.

foreach(name cublas cublasLt cudnn cufft)
    set(files ${name}_api.h ${name}_exports.cpp ${name}_refusals.cpp ${name}_support.inc)
    list(TRANSFORM files PREPEND "${generated}/")
    add_custom_command(OUTPUT ${files}
        COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/api/generate_maths.py" ${name} "${MATHS_INCLUDE_DIR}"
            "${generated}"
        DEPENDS api/generate_maths.py api/maths_description.py api/${name}.toml COMMENT "Generating the exports of ${name}")
    add_custom_target(zluda_${name}_api_files DEPENDS ${files})
    add_dependencies(zluda_api_files zluda_${name}_api_files)
endforeach()

file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cu)
foreach(source IN LISTS kernel_sources)
    cmake_path(GET source STEM name)
    set(ptx "${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx")
    # All is inlined, so that the views stay in registers.
    add_custom_command(OUTPUT "${ptx}"
        COMMAND "${LLVM_TOOLS_DIR}/clang++" -x cuda --cuda-device-only --cuda-gpu-arch=sm_70 --cuda-feature=+ptx64
            -nocudainc -nocudalib --cuda-path= -Wno-unknown-cuda-version -std=c++20 -O2 -mllvm -inline-threshold=100000
            -Wall -Wextra -Werror -Wno-missing-field-initializers "-I${PROJECT_SOURCE_DIR}" -MD -MF "${ptx}.d"
            -S "${source}" -o "${ptx}"
        DEPENDS "${source}" DEPFILE "${ptx}.d" COMMENT "Compiling the kernels of ${name}.cu")
    file(CONFIGURE OUTPUT "${ptx}.S" CONTENT "#include \"support/embed.inc\"\nembed ${name}_ptx, \"${ptx}\"\n")
    set_source_files_properties("${ptx}.S" PROPERTIES OBJECT_DEPENDS "${ptx}")
    list(APPEND embedded_kernels "${ptx}.S")
endforeach()

file(GLOB core_sources CONFIGURE_DEPENDS core/*.cpp)
add_library(zluda_maths STATIC ${core_sources} ${embedded_kernels})
target_include_directories(zluda_maths PUBLIC "${PROJECT_BINARY_DIR}")
target_include_directories(zluda_maths SYSTEM PUBLIC "${MATHS_INCLUDE_DIR}")
target_link_libraries(zluda_maths PUBLIC ext::cuda_headers zluda_common zluda_driver)

# Our own copy of OpenBLAS, whose threads are ours to set.
if(OPENBLAS_LIBRARY AND NOT CMAKE_CROSSCOMPILING)
    file(COPY "${OPENBLAS_LIBRARY}" "${OPENBLAS_LICENCE}" DESTINATION "${ZLUDA_LIB_DIR}/openblas")
endif()

# maths_front(name sources...): the objects of a library's API, with what is generated from its headers.
function(maths_front name)
    add_library(zluda_${name}_front OBJECT ${ARGN} "${generated}/${name}_exports.cpp" "${generated}/${name}_refusals.cpp")
    add_dependencies(zluda_${name}_front zluda_${name}_api_files)
    target_link_libraries(zluda_${name}_front PUBLIC zluda_maths)
    # They only check arguments and pass them on.
    target_compile_options(zluda_${name}_front PRIVATE -O1)
endfunction()

function(maths_library name version pattern)
    set(symbol_version "lib${name}.so.${version}")
    zluda_replacement(zluda_${name}${version} ${name} ${version} "${pattern}" ${ARGN})
    target_link_libraries(zluda_${name}${version} PRIVATE zluda_${name}_front)
    set_target_properties(zluda_${name}${version} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
    if(NOT WIN32)
        add_dependencies(zluda zluda_${name}${version})
    endif()
endfunction()

maths_front(cublas cublas/common.cpp cublas/handle.cpp cublas/level1.cpp cublas/level2.cpp cublas/level3.cpp
    cublas/gemm.cpp cublas/factorisations.cpp cublas/staged.cpp)
maths_front(cublasLt cublas/common.cpp cublaslt/descriptors.cpp cublaslt/matmul.cpp cublaslt/operand.cpp)
foreach(name cublas cublasLt)
    foreach(version 12 13)
        maths_library(${name} ${version} "cublas*" cublas/version.cpp)
        target_compile_definitions(zluda_${name}${version} PRIVATE ZLUDA_BLAS_MAJOR=${version})
    endforeach()
endforeach()

file(GLOB cudnn_sources CONFIGURE_DEPENDS cudnn/*.cpp)
maths_front(cudnn ${cudnn_sources})
set_source_files_properties(cudnn/host_unfolding.cpp PROPERTIES COMPILE_OPTIONS -O2)
maths_library(cudnn 9 "cudnn*")

maths_front(cufft cufft/plans.cpp cufft/transform.cpp)
foreach(version 11 12)
    maths_library(cufft ${version} "cufft*; __cufft*" cufft/version.cpp)
    target_compile_definitions(zluda_cufft${version} PRIVATE ZLUDA_FOURIER_MAJOR=${version})
endforeach()

# The name without a version belongs to the newer.
if(NOT WIN32)
    set_property(TARGET zluda_cublas12 zluda_cublasLt12 zluda_cufft11 PROPERTY SOVERSION)
    set_property(TARGET zluda_cublas12 zluda_cublasLt12 PROPERTY SUFFIX .so.12)
    set_property(TARGET zluda_cufft11 PROPERTY SUFFIX .so.11)
endif()
