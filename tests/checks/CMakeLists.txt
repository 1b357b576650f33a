foreach(name planted stepped)
    add_custom_command(OUTPUT ${name}
        COMMAND "${NVCC}" -lineinfo -arch=compute_80 "${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu" -o ${name}
        DEPENDS ${name}.cu COMMENT "Building ${name} with nvcc")
endforeach()
add_custom_command(OUTPUT planted-unoptimised
    COMMAND "${NVCC}" -G -arch=compute_80 "${CMAKE_CURRENT_SOURCE_DIR}/planted.cu" -o planted-unoptimised
    DEPENDS planted.cu COMMENT "Building planted-unoptimised with nvcc")
add_custom_target(zluda-check-programs ALL DEPENDS planted planted-unoptimised stepped)

zluda_test(NAME checks LABEL checks ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli:${CMAKE_CURRENT_SOURCE_DIR}"
    COMMAND "${Python3_EXECUTABLE}" -B -m unittest -v test_checks)
