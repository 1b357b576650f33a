add_library(zluda_compiler_main OBJECT main.cpp)
target_link_libraries(zluda_compiler_main PUBLIC zluda_cpu_codegen zluda_hip_codegen zluda_ze_codegen)

add_executable(zluda-compiler)
target_link_libraries(zluda-compiler PRIVATE zluda_compiler_main)
set_target_properties(zluda-compiler PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${ZLUDA_LIBEXEC_DIR}")

# For the release archives: it needs only the C library. lld takes archives in any order.
if(NOT WIN32)
    add_executable(zluda-compiler-static EXCLUDE_FROM_ALL)
    target_link_libraries(zluda-compiler-static PRIVATE zluda_compiler_main "-L${llvm_libdir}" ${LLVM_ARCHIVES}
        -l:libPolly.a -l:libPollyISL.a)
    target_link_options(zluda-compiler-static PRIVATE -static-libstdc++ -static-libgcc -s)
    set_target_properties(zluda-compiler-static PROPERTIES ZLUDA_OWN_LLVM ON)
endif()
