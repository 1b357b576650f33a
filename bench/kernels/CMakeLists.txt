file(GLOB sources CONFIGURE_DEPENDS *.cu)
foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    add_custom_command(OUTPUT ${name}.ptx COMMAND "${NVCC}" -ptx -arch=compute_80 "${source}" -o ${name}.ptx
        DEPENDS "${source}" dialect.h)
    list(APPEND outputs ${name}.ptx)
endforeach()
add_custom_target(bench-kernels DEPENDS ${outputs})
