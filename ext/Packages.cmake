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

# What goes into the driver is linked statically, so that it loads on any machine.
foreach(name zstd lz4 xxhash)
    find_library(${name}_LIBRARY "lib${name}.a" REQUIRED)
    add_library(ext::${name} STATIC IMPORTED)
    set_target_properties(ext::${name} PROPERTIES IMPORTED_LOCATION "${${name}_LIBRARY}")
endforeach()

# Header-only: fmt, nlohmann/json, CLI11 and Catch2 2.
foreach(header fmt/core.h nlohmann/json.hpp CLI/CLI.hpp catch2/catch.hpp)
    string(MAKE_C_IDENTIFIER "${header}" name)
    find_path(${name}_DIR "${header}" REQUIRED)
    include_directories(SYSTEM "${${name}_DIR}")
endforeach()

find_library(CAPSTONE_LIBRARY capstone REQUIRED)

find_program(LLVM_CONFIG llvm-config-22 REQUIRED)
foreach(part includedir libdir bindir)
    execute_process(COMMAND "${LLVM_CONFIG}" --${part} OUTPUT_VARIABLE llvm_${part} OUTPUT_STRIP_TRAILING_WHITESPACE)
endforeach()
set(LLVM_TOOLS_DIR "${llvm_bindir}")
find_library(LLVM_LIBRARY LLVM HINTS "${llvm_libdir}" NO_DEFAULT_PATH REQUIRED)
add_library(ext::llvm INTERFACE IMPORTED)
target_include_directories(ext::llvm INTERFACE "${llvm_includedir}")
target_link_libraries(ext::llvm INTERFACE "${LLVM_LIBRARY}")

add_library(ext::lld INTERFACE IMPORTED)
find_package(ZLIB REQUIRED)
target_link_libraries(ext::lld INTERFACE
    "${llvm_libdir}/liblldELF.a" "${llvm_libdir}/liblldCommon.a" ext::llvm ext::zstd ZLIB::ZLIB)

# NVIDIA's toolkit: headers for the driver's signatures, and nvcc, ptxas and the stub library for tests.
# The scripts install it under ZLUDA_TOOLS only if the one on the path will not do.
find_program(NVCC nvcc HINTS "${ZLUDA_TOOLS}/cuda/bin" PATHS /usr/local/cuda/bin REQUIRED)
file(REAL_PATH "${NVCC}" real_nvcc)
cmake_path(GET real_nvcc PARENT_PATH CUDA_BIN_DIR)
cmake_path(GET CUDA_BIN_DIR PARENT_PATH cuda_root)
find_program(PTXAS ptxas HINTS "${CUDA_BIN_DIR}" REQUIRED)
find_path(CUDA_INCLUDE_DIR cudaTypedefs.h HINTS "${cuda_root}/include" /usr/local/cuda/include REQUIRED)
add_library(ext::cuda_headers INTERFACE IMPORTED)
target_include_directories(ext::cuda_headers INTERFACE "${CUDA_INCLUDE_DIR}")
