# scripts/test-sanitized and scripts/fuzz use these builds.
add_compile_options(-O1 -gline-tables-only -fno-omit-frame-pointer -fsanitize=${ZLUDA_SANITIZE} -fno-sanitize-recover=all)
# The test programs are not built with the sanitizer, so they preload its runtime, which all else must then share.
execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=lib/linux
    OUTPUT_VARIABLE sanitizer_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
add_link_options(-fsanitize=${ZLUDA_SANITIZE} -shared-libsan "LINKER:-rpath,${sanitizer_folder}")
if(ZLUDA_SANITIZE MATCHES address)
    # A program may pass any number as one of CUDA's enumerations, which we then check.
    add_compile_options(-fno-sanitize=enum)
endif()

# Code that a fuzzer should explore.
function(zluda_fuzzed)
    if(ZLUDA_SANITIZE MATCHES address)
        foreach(target IN LISTS ARGN)
            target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
        endforeach()
    endif()
endfunction()
cmake_language(DEFER CALL zluda_fuzzed zluda_ptx zluda_cpu_runtime zluda_common zluda_file_formats zluda_dump_tools)
