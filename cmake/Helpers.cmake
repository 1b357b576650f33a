# The build tree has the layout of an installation, so that the parts find each other the same way in both.
set(ZLUDA_BIN_DIR "${PROJECT_BINARY_DIR}/bin")
set(ZLUDA_LIB_DIR "${PROJECT_BINARY_DIR}/lib/zluda")
set(ZLUDA_LIBEXEC_DIR "${PROJECT_BINARY_DIR}/libexec/zluda")

# Paths are hashed relative to the checkout, so that clones share their objects.
find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1 "${CCACHE}")
endif()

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
