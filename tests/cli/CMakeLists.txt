add_library(stand-in-driver SHARED stand_ins.cpp)
target_compile_definitions(stand-in-driver PRIVATE DRIVER)
set_target_properties(stand-in-driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

add_library(stand-in-compiler SHARED stand_ins.cpp)
target_compile_definitions(stand-in-compiler PRIVATE COMPILER)
set_target_properties(stand-in-compiler PROPERTIES OUTPUT_NAME nvrtc)

# Without a PLT, as conda-forge builds its packages.
add_library(compiling MODULE stand_ins.cpp)
target_compile_definitions(compiling PRIVATE COMPILING)
target_compile_options(compiling PRIVATE -fno-plt)
target_link_libraries(compiling PRIVATE stand-in-compiler)

# It finds the stand-in driver through DT_RPATH, which comes before LD_LIBRARY_PATH.
add_library(asking MODULE stand_ins.cpp)
target_link_libraries(asking PRIVATE stand-in-driver)
target_link_options(asking PRIVATE LINKER:--disable-new-dtags)

foreach(name check command dump loader nvml precompile)
    zluda_test(NAME cli-${name} LABEL cli
        ENVIRONMENT "NVCC=${NVCC}" "ZLUDA_TOOLS=${ZLUDA_TOOLS}" "PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}"
        COMMAND "${Python3_EXECUTABLE}" -B -m unittest -v test_${name})
endforeach()
