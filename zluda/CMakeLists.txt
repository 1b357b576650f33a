# Everything that follows from the description of the API.
set(generated "${PROJECT_BINARY_DIR}/generated")
set(generated_files exact_names.h entry_points.h exports.cpp api_support.inc api-coverage.md)
list(TRANSFORM generated_files PREPEND "${generated}/")
add_custom_command(OUTPUT ${generated_files}
    COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/api/generate.py" "${CUDA_INCLUDE_DIR}" "${generated}"
    DEPENDS api/generate.py api/description.py api/annotations.toml api/cuda_types.h
    COMMENT "Generating the driver's exports")
add_custom_target(zluda_api_files DEPENDS ${generated_files})
add_library(zluda_api INTERFACE)
add_dependencies(zluda_api zluda_api_files)
target_include_directories(zluda_api INTERFACE "${PROJECT_BINARY_DIR}")
target_link_libraries(zluda_api INTERFACE ext::cuda_headers)

set(device_runtime "${CMAKE_CURRENT_BINARY_DIR}/device_runtime.ptx")
add_custom_command(OUTPUT "${device_runtime}"
    COMMAND "${LLVM_TOOLS_DIR}/clang++" --target=nvptx64-nvidia-cuda -march=sm_70 -std=c++20 -O2 -S -Wall -Wextra -Werror
        -ffreestanding -fno-exceptions "-I${PROJECT_SOURCE_DIR}" device_runtime/device_runtime.cpp -o "${device_runtime}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" DEPENDS device_runtime/device_runtime.cpp device_runtime/abi.h)
set_source_files_properties(device_runtime/embed.S PROPERTIES
    OBJECT_DEPENDS "${device_runtime}" COMPILE_DEFINITIONS "DEVICE_RUNTIME_PTX=\"${device_runtime}\"")

# What the driver and the command share.
file(GLOB common_sources CONFIGURE_DEPENDS common/*.cpp)
add_library(zluda_common STATIC ${common_sources} device_runtime/embed.S)
target_link_libraries(zluda_common PUBLIC zluda_support zluda_backend zluda_ptx zluda_cpu_runtime)
foreach(name hip ze)
    if(TARGET zluda_${name}_runtime)
        string(TOUPPER "${name}" upper)
        target_link_libraries(zluda_common PUBLIC zluda_${name}_runtime)
        set_property(SOURCE common/devices.cpp APPEND PROPERTY COMPILE_DEFINITIONS ZLUDA_HAS_${upper})
    endif()
endforeach()

file(GLOB driver_sources CONFIGURE_DEPENDS driver/*/*.cpp)
zluda_replacement(zluda_driver cuda 1 "cu*" ${driver_sources} "${generated}/exports.cpp")
target_link_libraries(zluda_driver PRIVATE zluda_api zluda_common)
if(ZLUDA_COMPILER)
    add_dependencies(zluda_driver zluda-compiler)
endif()

zluda_replacement(zluda_nvml nvidia-ml 1 "nvml*" nvml/nvml.cpp)
target_link_libraries(zluda_nvml PRIVATE zluda_common)

add_library(zluda_file_formats STATIC cli/file_formats.cpp cli/pe_file.cpp)
target_link_libraries(zluda_file_formats PRIVATE zluda_support ZLIB::ZLIB)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
list(FILTER cli_sources EXCLUDE REGEX "/(file_formats|pe_file).cpp$")
add_executable(zluda ${cli_sources})
target_link_libraries(zluda PRIVATE zluda_api zluda_common zluda_file_formats)
if(NOT ZLUDA_SANITIZE)
    target_link_options(zluda PRIVATE -static-libstdc++ -static-libgcc)
endif()
set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
target_compile_definitions(zluda PRIVATE ZLUDA_VERSION="${PROJECT_VERSION}")
set_target_properties(zluda PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${ZLUDA_BIN_DIR}")
add_dependencies(zluda zluda_driver zluda_nvml)

if(NOT WIN32)
    zluda_replacement(zluda_shims zluda-shims 1 zluda_forward_call compiler_shims/shims.cpp compiler_shims/cubin.cpp)
    target_link_libraries(zluda_shims PRIVATE zluda_support zluda_ptx)

    add_library(zluda-hooks MODULE loader_hooks/hooks.cpp loader_hooks/compilers.cpp)
    add_dependencies(zluda-hooks zluda_shims)
    # It is loaded into every child process, where no sanitizer's runtime need be.
    target_compile_options(zluda-hooks PRIVATE -fno-exceptions -fno-sanitize=all)
    target_link_options(zluda-hooks PRIVATE -nostdlib++ -static-libgcc -fno-sanitize=all "LINKER:--as-needed,-z,defs")
    set_target_properties(zluda-hooks PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${ZLUDA_LIB_DIR}")
    add_dependencies(zluda zluda-hooks)
endif()

add_subdirectory(maths)
