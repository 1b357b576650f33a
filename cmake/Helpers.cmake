# The build tree has the layout of an installation, so that the parts find each other the same way in both.
# Windows has one folder, since it looks for libraries beside the program.
set(ZLUDA_BIN_DIR "${PROJECT_BINARY_DIR}/bin")
if(WIN32)
    set(ZLUDA_SYSTEM windows)
    set(ZLUDA_LIB_DIR "${ZLUDA_BIN_DIR}")
    set(ZLUDA_LIBEXEC_DIR "${ZLUDA_BIN_DIR}")
    set(ZLUDA_DUMP_DIR "${ZLUDA_BIN_DIR}/zluda-dump")
else()
    set(ZLUDA_SYSTEM posix)
    set(ZLUDA_LIB_DIR "${PROJECT_BINARY_DIR}/lib/zluda")
    set(ZLUDA_LIBEXEC_DIR "${PROJECT_BINARY_DIR}/libexec/zluda")
    set(ZLUDA_DUMP_DIR "${ZLUDA_LIB_DIR}-dump")
endif()

# Paths are hashed relative to the checkout, so that clones share their objects.
find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1 "${CCACHE}")
endif()

# zluda_replacement(target name version pattern sources...): a library that stands in for NVIDIA's libNAME.so.VERSION.
# It exports only the names that match the pattern, brings its own libstdc++, and is never unloaded.
# Its symbols are versioned if the caller has set symbol_version.
function(zluda_replacement target name version pattern)
    add_library(${target} SHARED ${ARGN})
    set_property(GLOBAL APPEND PROPERTY ZLUDA_REPLACEMENTS ${target})
    if(WIN32)
        # The objects of an object library count as its own.
        set(objects "$<TARGET_OBJECTS:${target}>")
        if(TARGET zluda_${name}_front)
            list(APPEND objects "$<TARGET_OBJECTS:zluda_${name}_front>")
        endif()
        set(exports "${CMAKE_CURRENT_BINARY_DIR}/${target}.def")
        string(REPLACE ";" " " pattern "${pattern}")
        add_custom_command(TARGET ${target} PRE_LINK VERBATIM COMMAND "${CMAKE_COMMAND}" "-DNM=${LLVM_TOOLS_DIR}/llvm-nm"
            "-DOBJECTS=${objects}" "-DPATTERN=${pattern}" "-DOUTPUT=${exports}"
            -P "${PROJECT_SOURCE_DIR}/cmake/WriteExports.cmake")
        target_link_options(${target} PRIVATE "${exports}")
        set(irregular_cuda nvcuda)
        set(irregular_nvidia-ml nvml)
        set(file "${name}64_${version}")
        if(irregular_${name})
            set(file "${irregular_${name}}")
        endif()
        set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${file} RUNTIME_OUTPUT_DIRECTORY "${ZLUDA_LIB_DIR}")
        return()
    endif()
    set(script "${CMAKE_CURRENT_BINARY_DIR}/${target}.map")
    file(CONFIGURE OUTPUT "${script}" CONTENT "${symbol_version}{ global: ${pattern}; local: *; };\n")
    target_link_options(${target} PRIVATE "LINKER:--version-script=${script},-Bsymbolic,-z,nodelete")
    # A sanitizer's runtime is the program's, and needs to see the C++ library's calls.
    if(NOT ZLUDA_SANITIZE)
        target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc "LINKER:-z,defs")
    endif()
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME ${name} SOVERSION ${version} BUILD_RPATH_USE_ORIGIN ON LIBRARY_OUTPUT_DIRECTORY "${ZLUDA_LIB_DIR}")
endfunction()

# zluda_test(NAME name LABEL label [TIMEOUT seconds] [ENVIRONMENT K=V...] COMMAND ...)
# Tests get a kernel cache of their own, the CPU device unless they name another, and none of the caller's CUDA settings.
function(zluda_test)
    cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;LABEL;TIMEOUT" "ENVIRONMENT;COMMAND")
    if(NOT arg_TIMEOUT)
        set(arg_TIMEOUT 900)
    endif()
    add_test(NAME "${arg_NAME}" COMMAND ${arg_COMMAND})
    set(environment
        "CUDA_CACHE_PATH=${PROJECT_BINARY_DIR}/test-cache" "ZLUDA_BUILD_DIR=${PROJECT_BINARY_DIR}" ZLUDA_BACKEND=cpu
        ${arg_ENVIRONMENT})
    set_tests_properties("${arg_NAME}" PROPERTIES
        LABELS "${arg_LABEL}" TIMEOUT "${arg_TIMEOUT}" ENVIRONMENT "${environment}"
        ENVIRONMENT_MODIFICATION "CUDA_VISIBLE_DEVICES=unset:;CUDA_CACHE_DISABLE=unset:;CUDA_LAUNCH_BLOCKING=unset:")
endfunction()

# zluda_catch_executable(name sources...): a Catch2 program. Tests gain nothing from slow optimisation.
function(zluda_catch_executable name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE zluda_catch_main)
    target_compile_options(${name} PRIVATE -O1)
endfunction()
