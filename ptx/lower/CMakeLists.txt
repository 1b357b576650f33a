# The device library is compiled for AMDGPU only because that target has the neutral IR's address spaces. None of that
# target's passes runs on it, and calls between its exported functions stay, so that a back end can override any of them.
file(GLOB library_sources CONFIGURE_DEPENDS ../library/*.cpp)
add_library(zluda_device_library OBJECT ${library_sources})
set_target_properties(zluda_device_library PROPERTIES POSITION_INDEPENDENT_CODE OFF CXX_VISIBILITY_PRESET default)
target_compile_options(zluda_device_library PRIVATE
    --target=amdgcn-amd-amdhsa -nogpulib -nostdinc -emit-llvm -O2 -g0 "SHELL:-Xclang -disable-llvm-passes"
    -fno-exceptions -fno-rtti -fno-strict-aliasing -fno-math-errno -ffp-contract=off -fno-finite-loops)

set(bitcode "${CMAKE_CURRENT_BINARY_DIR}/device_library.bc")
add_custom_command(
    OUTPUT "${bitcode}"
    COMMAND "${LLVM_TOOLS_DIR}/llvm-link" $<TARGET_OBJECTS:zluda_device_library> -o "${bitcode}.linked"
    COMMAND "${LLVM_TOOLS_DIR}/opt" "${bitcode}.linked" -o "${bitcode}" -mtriple=unknown
            "-passes=always-inline,function(sroa,early-cse,simplifycfg,loop(loop-unroll-full),sroa,instsimplify,early-cse,simplifycfg),globaldce"
    DEPENDS zluda_device_library $<TARGET_OBJECTS:zluda_device_library>
    COMMENT "Linking the device library"
    VERBATIM COMMAND_EXPAND_LISTS)
set_source_files_properties(device_library.S PROPERTIES
    OBJECT_DEPENDS "${bitcode}" INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(zluda_ptx_lower STATIC ${sources} device_library.S)
target_link_libraries(zluda_ptx_lower PUBLIC zluda_ptx ext::llvm)
