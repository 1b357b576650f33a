# scripts/test windows runs these under Wine.
if(NOT WIN32)
    add_executable(disassembly-server disassembly_server.cpp)
    target_link_libraries(disassembly-server PRIVATE ext::llvm)
    return()
endif()

add_executable(wsl wsl.cpp linux_process.cpp)
add_executable(smoke smoke.cpp)
target_link_libraries(smoke PRIVATE ext::cuda_headers)
target_link_options(wsl PRIVATE -municode)
target_link_options(smoke PRIVATE -municode)
add_custom_target(zluda-smoke-test DEPENDS smoke wsl zluda)

set_target_properties(zluda-api-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${ZLUDA_BIN_DIR}")
foreach(target zluda-api-tests zluda-conformance)
    target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${PROJECT_SOURCE_DIR}/cmake/common_headers.h>")
endforeach()
target_precompile_headers(zluda-api-tests PRIVATE <catch2/catch.hpp> <future>)

# GCC passes 128-bit floats as its own library expects them.
add_custom_command(OUTPUT fmal.obj DEPENDS fmal.cpp
    COMMAND x86_64-w64-mingw32-g++-posix -O2 -frounding-math -c "${CMAKE_CURRENT_SOURCE_DIR}/fmal.cpp" -o fmal.obj)
add_library(exact_fmal STATIC fmal.obj)
set_target_properties(exact_fmal PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(zluda-conformance PRIVATE exact_fmal)

# The stand-in for HIP.
file(GLOB sources CONFIGURE_DEPENDS ../amd/interpreter/*.cpp ../amd/stand_in/*.cpp)
add_library(amdhip64_7 SHARED ${sources} linux_process.cpp)
add_library(exact_fma OBJECT fma.cpp)
target_compile_options(exact_fma PRIVATE -mfma)
target_link_libraries(amdhip64_7 PRIVATE zluda_support exact_fma exact_fmal)
target_include_directories(amdhip64_7 PRIVATE client)
target_compile_options(amdhip64_7 PRIVATE -O1 -frounding-math -ffp-contract=off)
target_precompile_headers(amdhip64_7 PRIVATE "${PROJECT_SOURCE_DIR}/cmake/common_headers.h")
set_target_properties(amdhip64_7 PROPERTIES PREFIX "" RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/amd/bin")

# For trying NVIDIA's own runtime DLL.
add_executable(old_runtime ../programs/old_runtime.cpp)
target_link_libraries(old_runtime PRIVATE zluda_support)

add_executable(maths maths.cpp)
target_link_libraries(maths PRIVATE zluda_support)
