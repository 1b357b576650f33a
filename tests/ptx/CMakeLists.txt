# image(NAME NVCC-OPTIONS...): sample.cu, packed one way.
function(image name)
    cmake_path(GET name EXTENSION kind)
    string(REPLACE "." "-" kind "${kind}")
    add_custom_command(OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/${name}"
        COMMAND "${NVCC}" ${kind} ${ARGN} "${CMAKE_CURRENT_SOURCE_DIR}/sample.cu" -o "${name}" DEPENDS sample.cu VERBATIM)
    set(images ${images} "${CMAKE_CURRENT_BINARY_DIR}/${name}" PARENT_SCOPE)
endfunction()

foreach(target 75 80 86 90 90a 100 120)
    set(ptx_${target} "-gencode=arch=compute_${target},code=compute_${target}")
endforeach()
image(plain.fatbin ${ptx_80} -no-compress)
image(lz4.fatbin ${ptx_80} --compress-mode=speed)
image(zstd.fatbin ${ptx_80} --compress-mode=size)
image(75-80-90.fatbin ${ptx_90} ${ptx_80} ${ptx_75})
image(75-86.fatbin ${ptx_75} ${ptx_86})
image(90a-100-120.fatbin ${ptx_90a} ${ptx_120} ${ptx_100})
image(machine.fatbin -gencode=arch=compute_86,code=sm_86 -gencode=arch=compute_90,code=sm_90)
image(machine.cubin -arch=sm_86)
image(lineinfo.fatbin -gencode=arch=compute_80,code=sm_80 -lineinfo -Xfatbin=-compress-all --compress-mode=size)
image(lineinfo.cubin -arch=sm_80 -lineinfo)

zluda_catch_executable(zluda-test-ptx containers.cpp examples.cpp lowering.cpp programs.cpp ${images})
target_link_libraries(zluda-test-ptx PRIVATE zluda_ptx_lower)
set_source_files_properties(containers.cpp PROPERTIES COMPILE_DEFINITIONS "IMAGE_DIR=\"${CMAKE_CURRENT_BINARY_DIR}\"")
zluda_test(NAME ptx LABEL ptx ENVIRONMENT "ZLUDA_TEST_PTXAS=${PTXAS}" COMMAND zluda-test-ptx)

add_executable(zluda-ptx-coverage coverage.cpp)
target_link_libraries(zluda-ptx-coverage PRIVATE zluda_ptx)
zluda_test(NAME ptx-coverage LABEL ptx
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/coverage.sh" $<TARGET_FILE:zluda-ptx-coverage> $<TARGET_FILE:zluda-conformance>
            "${PROJECT_SOURCE_DIR}/docs/ptx-coverage.md")

# idioms(NAME NVCC-OPTIONS...): idioms.cu, built one way and run.
function(idioms name)
    set(program "${CMAKE_CURRENT_BINARY_DIR}/idioms-${name}")
    add_custom_command(OUTPUT "${program}"
        COMMAND "${NVCC}" --extended-lambda ${ARGN} "${CMAKE_CURRENT_SOURCE_DIR}/idioms.cu" -o "${program}"
        DEPENDS idioms.cu ../programs/check.cuh VERBATIM)
    add_custom_target(zluda-idioms-${name} ALL DEPENDS "${program}")
    zluda_test(NAME ptx-idioms-${name} LABEL ptx COMMAND zluda run -- "${program}")
endfunction()

idioms(optimised ${ptx_80})
idioms(debug ${ptx_80} -G)
idioms(new-target ${ptx_120} -lineinfo)
