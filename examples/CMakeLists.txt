set(spheres "${CMAKE_CURRENT_BINARY_DIR}/spheres")
add_custom_command(OUTPUT "${spheres}"
    COMMAND "${NVCC}" -O2 spheres.cu -o "${spheres}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" DEPENDS spheres.cu COMMENT "Building spheres with nvcc")
add_custom_target(zluda-examples ALL DEPENDS "${spheres}")

if(ZLUDA_TESTS)
    zluda_test(NAME example-spheres LABEL programs COMMAND zluda run -- "${spheres}")
endif()
