file(GLOB sources CONFIGURE_DEPENDS interpreter/*.cpp)
add_library(amdgpu_interpreter STATIC ${sources})
target_link_libraries(amdgpu_interpreter PUBLIC zluda_support PRIVATE ext::llvm)
target_compile_options(amdgpu_interpreter PRIVATE -frounding-math -ffp-contract=off)

# The stand-in for HIP, which scripts/run-on puts on the library path.
file(GLOB sources CONFIGURE_DEPENDS stand_in/*.cpp)
add_library(amdhip64 SHARED ${sources})
target_link_libraries(amdhip64 PRIVATE amdgpu_interpreter)
set_target_properties(amdhip64 PROPERTIES SOVERSION 7 LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/lib")

foreach(processor gfx1030 gfx1100 gfx1201 gfx942)
    set(object "${CMAKE_CURRENT_BINARY_DIR}/${processor}.co")
    add_custom_command(OUTPUT "${object}"
        COMMAND "${LLVM_TOOLS_DIR}/clang++" -x hip -std=c++20 -O2 -ffp-contract=off --offload-arch=${processor}
            --offload-device-only --no-gpu-bundle-output -nogpuinc -nogpulib -mcode-object-version=5
            "${CMAKE_CURRENT_SOURCE_DIR}/reference_kernels.hip" -o "${object}"
        DEPENDS reference_kernels.hip reference_kernels.h)
    list(APPEND reference_objects "${object}")
endforeach()

zluda_catch_executable(amdgpu-interpreter-test interpreter_test.cpp ${reference_objects})
target_link_libraries(amdgpu-interpreter-test PRIVATE amdgpu_interpreter)
target_compile_definitions(amdgpu-interpreter-test PRIVATE "REFERENCE_FOLDER=\"${CMAKE_CURRENT_BINARY_DIR}\"")
target_compile_options(amdgpu-interpreter-test PRIVATE -ffp-contract=off)
zluda_test(NAME amdgpu-interpreter LABEL amd COMMAND amdgpu-interpreter-test)

set(stand_in ZLUDA_BACKEND=hip "ROCM_PATH=${CMAKE_CURRENT_BINARY_DIR}")
zluda_catch_executable(hip-backend-test backend_test.cpp)
target_link_libraries(hip-backend-test PRIVATE zluda_hip_runtime)
zluda_test(NAME hip-backend LABEL amd
    ENVIRONMENT ${stand_in} "ZLUDA_TEST_GFX=gfx1036*,gfx803,gfx1100,gfx942" COMMAND hip-backend-test)
foreach(check explanations processors lockstep matrix-cores)
    zluda_test(NAME amd-${check} LABEL amd ENVIRONMENT ${stand_in} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check_command"
        ${check} "${ZLUDA_BIN_DIR}/zluda" "${LLVM_TOOLS_DIR}" "${PROJECT_BINARY_DIR}/tests/conformance/museum.ptx")
endforeach()
