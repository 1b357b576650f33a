find_path(OCML_DIR ocml.bc PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/amdgcn/bitcode /opt/rocm/amdgcn/bitcode)
if(NOT OCML_DIR OR NOT ZLUDA_TESTS)
    message(STATUS "bench/amd is left out: it needs the tests' interpreter and the package rocm-device-libs")
    return()
endif()
foreach(library ocml oclc_daz_opt_off oclc_finite_only_off oclc_unsafe_math_off oclc_correctly_rounded_sqrt_on
        oclc_isa_version_1030)
    list(APPEND maths -Xclang -mlink-builtin-bitcode -Xclang "${OCML_DIR}/${library}.bc")
endforeach()

file(GLOB sources CONFIGURE_DEPENDS ../kernels/*.cu)
foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    add_custom_command(OUTPUT ${name}.clang.co
        COMMAND "${LLVM_TOOLS_DIR}/clang++" -x hip -O3 --offload-arch=gfx1100 --offload-device-only
            --no-gpu-bundle-output -nogpuinc -nogpulib -mcode-object-version=5 -Wno-linker-warnings ${maths}
            -include "${CMAKE_CURRENT_SOURCE_DIR}/hip_prelude.h" "${source}" -o ${name}.clang.co
        DEPENDS "${source}" hip_prelude.h)
    add_custom_command(OUTPUT ${name}.ours.co
        COMMAND "${ZLUDA_BIN_DIR}/zluda" compile --target gfx1100 ../kernels/${name}.ptx -o ${name}.ours.co
        DEPENDS bench-kernels zluda zluda-compiler "${source}")
    list(APPEND objects ${name}.clang.co ${name}.ours.co)
endforeach()

add_executable(bench-amd compare.cpp ../cpu/workloads.cpp ${objects})
target_link_libraries(bench-amd PRIVATE amdgpu_interpreter)
target_compile_definitions(bench-amd PRIVATE "OBJECT_FOLDER=\"${CMAKE_CURRENT_BINARY_DIR}\"")
