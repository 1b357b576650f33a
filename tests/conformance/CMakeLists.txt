# The museum's kernels are CUDA C++. The program carries their PTX, so that it runs where there is no toolkit.
set(museum_ptx "${CMAKE_CURRENT_BINARY_DIR}/museum.ptx")
add_custom_command(OUTPUT "${museum_ptx}"
    COMMAND "${NVCC}" -ptx -arch=compute_80 -std=c++17 museum.cu -o "${museum_ptx}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" DEPENDS museum.cu museum_exits.cuh)
set_source_files_properties(museum_ptx.S PROPERTIES
    OBJECT_DEPENDS "${museum_ptx}" COMPILE_DEFINITIONS "MUSEUM_PTX=\"${museum_ptx}\"")

file(GLOB sources CONFIGURE_DEPENDS *.cpp forms/*.cpp)
zluda_catch_executable(zluda-conformance ${sources} museum_ptx.S)
target_link_libraries(zluda-conformance PRIVATE zluda_support ext::cuda_headers)
target_compile_options(zluda-conformance PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-frounding-math -ffp-contract=off>)
set_target_properties(zluda-conformance PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${ZLUDA_LIBEXEC_DIR}")
target_link_options(zluda-conformance PRIVATE -static-libstdc++ -static-libgcc)

zluda_test(NAME conformance-ptxas LABEL conformance
    ENVIRONMENT "ZLUDA_CONFORMANCE_PTXAS=${PTXAS}" COMMAND zluda-conformance "[ptxas]")

function(conformance_test name device selection)
    zluda_test(NAME conformance-${name} LABEL conformance ENVIRONMENT ${ARGN}
        COMMAND "${PROJECT_SOURCE_DIR}/scripts/run-on" ${device} $<TARGET_FILE:zluda-conformance> "${selection}")
endfunction()
set(random_kernels ZLUDA_CONFORMANCE_KERNELS=250)
conformance_test(cpu cpu "~[.]" ${random_kernels} ZLUDA_CPU_PATH=vector)
conformance_test(cpu-scalar cpu "~[.]" ${random_kernels} ZLUDA_CPU_PATH=scalar)
conformance_test(gfx1100 gfx1100 "~[.]" ${random_kernels})
conformance_test(gfx942 gfx942 "~[.]" ${random_kernels})
conformance_test(gfx1030 gfx1030 "[quick]")
conformance_test(gfx1201 gfx1201 "[quick]")
conformance_test(gfx1100-scheduled gfx1100 "[museum],[barriers],[votes]" ZLUDA_HIP_LANES=scheduled ZLUDA_HIP_ATOMICS=device)

# The checkers have nothing to say, but of the kernels that deadlock or go round a barrier on purpose.
zluda_test(NAME conformance-checked LABEL conformance COMMAND "${ZLUDA_BIN_DIR}/zluda" run --check all --
    $<TARGET_FILE:zluda-conformance> "~[.]~[deadlocks]~last_write_in_shared_tail")
