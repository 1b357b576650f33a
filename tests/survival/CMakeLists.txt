foreach(vendor hip ze)
    add_library(failing-${vendor} MODULE failing_vendor.cpp)
    set_target_properties(failing-${vendor} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/lib")
endforeach()
target_compile_definitions(failing-hip PRIVATE HIP)
set_target_properties(failing-hip PROPERTIES OUTPUT_NAME amdhip64 SUFFIX .so.7)
set_target_properties(failing-ze PROPERTIES OUTPUT_NAME ze_loader SUFFIX .so.1)

add_custom_command(OUTPUT endless COMMAND "${NVCC}" -arch=compute_80 "${CMAKE_CURRENT_SOURCE_DIR}/endless.cu" -o endless
    DEPENDS endless.cu COMMENT "Building endless with nvcc")
add_custom_target(zluda-survival-programs ALL DEPENDS endless failing-hip failing-ze)

foreach(name faults machine limits vendors)
    zluda_test(NAME survival-${name} LABEL survival
        ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli:${CMAKE_CURRENT_SOURCE_DIR}" "ZLUDA_TOOLS=${ZLUDA_TOOLS}"
        COMMAND "${Python3_EXECUTABLE}" -B -m unittest -v test_${name})
endforeach()
