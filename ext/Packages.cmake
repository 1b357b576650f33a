# Everything that comes from outside. scripts/lib/packages.sh installs it.

if(DEFINED ENV{ZLUDA_TOOLS})
    set(default_tools "$ENV{ZLUDA_TOOLS}")
elseif(DEFINED ENV{XDG_CACHE_HOME})
    set(default_tools "$ENV{XDG_CACHE_HOME}/zluda-tools")
else()
    set(default_tools "$ENV{HOME}/.cache/zluda-tools")
endif()
set(ZLUDA_TOOLS "${default_tools}" CACHE PATH "Where the scripts put packages that are not the system's")

find_package(Threads REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# Header-only: fmt, nlohmann/json, CLI11, Catch2 2, xxHash, and Level Zero's declarations.
foreach(header fmt/core.h nlohmann/json.hpp CLI/CLI.hpp catch2/catch.hpp xxhash.h level_zero/ze_api.h)
    string(MAKE_C_IDENTIFIER "${header}" name)
    find_path(${name}_DIR "${header}" NO_CMAKE_FIND_ROOT_PATH REQUIRED)
    if(CMAKE_CROSSCOMPILING)
        # The rest of that folder is for this machine.
        string(REGEX MATCH "^[^/]*" top "${header}")
        file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/include")
        file(CREATE_LINK "${${name}_DIR}/${top}" "${PROJECT_BINARY_DIR}/include/${top}" SYMBOLIC)
        include_directories(SYSTEM "${PROJECT_BINARY_DIR}/include")
    else()
        include_directories(SYSTEM "${${name}_DIR}")
    endif()
endforeach()

# Libraries are linked statically, so that what we ship loads on any machine.
function(zluda_static_library target name)
    find_library(${name}_LIBRARY "lib${name}.a" REQUIRED)
    add_library(${target} STATIC IMPORTED)
    set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${${name}_LIBRARY}")
endfunction()

if(CMAKE_CROSSCOMPILING)
    include(ext/Decompressors.cmake)
else()
    zluda_static_library(ZLIB::ZLIB z)
    zluda_static_library(ext::zstd zstd)
    zluda_static_library(ext::lz4 lz4)
endif()

# This machine's LLVM, whose clang builds the device libraries.
find_program(LLVM_CONFIG llvm-config-22 REQUIRED)
foreach(part includedir libdir bindir)
    execute_process(COMMAND "${LLVM_CONFIG}" --${part} OUTPUT_VARIABLE llvm_${part} OUTPUT_STRIP_TRAILING_WHITESPACE)
endforeach()
set(LLVM_TOOLS_DIR "${llvm_bindir}")

if(ZLUDA_COMPILER)
    if(CMAKE_CROSSCOMPILING)
        set(ZLUDA_TARGET_LLVM "" CACHE PATH "An installation of LLVM 22, lld and Capstone for the target system")
        set(llvm_includedir "${ZLUDA_TARGET_LLVM}/include")
        set(llvm_libdir "${ZLUDA_TARGET_LLVM}/lib")
    endif()
    find_library(CAPSTONE_ARCHIVE libcapstone.a HINTS "${llvm_libdir}" NO_CMAKE_FIND_ROOT_PATH REQUIRED)
    set(CAPSTONE_LIBRARY "${CAPSTONE_ARCHIVE}")
    find_library(LLVM_LIBRARY NAMES LLVM LLVM-22 HINTS "${llvm_libdir}" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)

    # The compiler is linked twice: quickly against the shared library, and for the release archives against the archives.
    add_library(ext::llvm INTERFACE IMPORTED)
    target_include_directories(ext::llvm INTERFACE "${llvm_includedir}")
    target_link_libraries(ext::llvm INTERFACE "$<$<NOT:$<BOOL:$<TARGET_PROPERTY:ZLUDA_OWN_LLVM>>>:${LLVM_LIBRARY}>")
    file(GLOB LLVM_ARCHIVES "${llvm_libdir}/libLLVM*.a" )

    add_library(ext::lld INTERFACE IMPORTED)
    target_link_libraries(ext::lld INTERFACE
        "${llvm_libdir}/liblldELF.a" "${llvm_libdir}/liblldCommon.a" ext::llvm ext::zstd ZLIB::ZLIB)
endif()

# NVIDIA's toolkit: headers for the driver's signatures, and nvcc, ptxas and the stub library for tests.
# The scripts install it under ZLUDA_TOOLS only if the one on the path will not do.
find_program(NVCC nvcc HINTS "${ZLUDA_TOOLS}/cuda/bin" PATHS /usr/local/cuda/bin REQUIRED)
file(REAL_PATH "${NVCC}" real_nvcc)
cmake_path(GET real_nvcc PARENT_PATH CUDA_BIN_DIR)
cmake_path(GET CUDA_BIN_DIR PARENT_PATH cuda_root)
find_program(PTXAS ptxas HINTS "${CUDA_BIN_DIR}" REQUIRED)
find_path(CUDA_INCLUDE_DIR cudaTypedefs.h HINTS "${cuda_root}/include" /usr/local/cuda/include NO_CMAKE_FIND_ROOT_PATH REQUIRED)
add_library(ext::cuda_headers INTERFACE IMPORTED)
target_include_directories(ext::cuda_headers INTERFACE "${CUDA_INCLUDE_DIR}")

# The headers of cuBLAS 13.1, cuDNN 9.19 and cuFFT 12.0, from which the maths libraries' exports are generated. The
# scripts install them under ZLUDA_TOOLS only if the toolkit's will not do.
find_path(MATHS_INCLUDE_DIR cudnn_version.h PATHS "${ZLUDA_TOOLS}/maths-headers" "${CUDA_INCLUDE_DIR}"
    NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)

# Without it, the maths libraries look for the system's OpenBLAS as they run.
file(GLOB OPENBLAS_LIBRARY "${ZLUDA_TOOLS}/openblas-wheel/lib/*/site-packages/scipy_openblas32/lib/libscipy_openblas.so")
file(GLOB OPENBLAS_LICENCE "${ZLUDA_TOOLS}/openblas-wheel/lib/*/site-packages/scipy_openblas32-*/licenses/LICENSE.txt")
