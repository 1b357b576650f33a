file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
add_library(zluda_hip_runtime STATIC ${runtime_sources})
target_link_libraries(zluda_hip_runtime PUBLIC zluda_backend)

if(NOT ZLUDA_COMPILER)
    return()
endif()

# The primitives, and the parts of the device library that AMD GPUs have instructions for, as bitcode for any processor.
file(GLOB library_sources CONFIGURE_DEPENDS library/*.cpp)
add_library(zluda_hip_library OBJECT ${library_sources})
set_target_properties(zluda_hip_library PROPERTIES POSITION_INDEPENDENT_CODE OFF CXX_VISIBILITY_PRESET default)
target_compile_options(zluda_hip_library PRIVATE
    --target=amdgcn-amd-amdhsa -nogpulib -nostdinc -emit-llvm -O2 -g0 "SHELL:-Xclang -disable-llvm-passes"
    -fno-exceptions -fno-rtti -fno-strict-aliasing -fno-math-errno -ffp-contract=off -fno-finite-loops)

# Loops are unrolled here, once: in a kernel, each copy would make LLVM analyse all the loops around it again.
set(bitcode "${CMAKE_CURRENT_BINARY_DIR}/hip_library.bc")
add_custom_command(
    OUTPUT "${bitcode}"
    COMMAND "${LLVM_TOOLS_DIR}/llvm-link" $<TARGET_OBJECTS:zluda_hip_library> -o "${bitcode}.linked"
    COMMAND "${LLVM_TOOLS_DIR}/opt" "${bitcode}.linked" -o "${bitcode}" -mtriple=unknown
            "-passes=always-inline,function(sroa,early-cse,simplifycfg,loop(loop-unroll-full),sroa,instsimplify,early-cse,simplifycfg),globaldce"
    DEPENDS zluda_hip_library $<TARGET_OBJECTS:zluda_hip_library>
    COMMENT "Linking the AMDGPU library"
    VERBATIM COMMAND_EXPAND_LISTS)
set_source_files_properties(codegen/library_bitcode.S PROPERTIES
    OBJECT_DEPENDS "${bitcode}" INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")

file(GLOB codegen_sources CONFIGURE_DEPENDS codegen/*.cpp)
add_library(zluda_hip_codegen STATIC ${codegen_sources} codegen/library_bitcode.S)
target_link_libraries(zluda_hip_codegen PUBLIC zluda_ptx_passes)
