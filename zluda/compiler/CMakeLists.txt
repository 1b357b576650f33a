add_executable(zluda-compiler main.cpp)
target_link_libraries(zluda-compiler PRIVATE zluda_cpu_codegen zluda_hip_codegen zluda_ze_codegen)
set_target_properties(zluda-compiler PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${ZLUDA_LIBEXEC_DIR}")
