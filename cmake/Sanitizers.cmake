# scripts/test-sanitized and scripts/fuzz use these builds.
add_compile_options(-O1 -gline-tables-only -fno-omit-frame-pointer -fsanitize=${ZLUDA_SANITIZE} -fno-sanitize-recover=all)
add_link_options(-fsanitize=${ZLUDA_SANITIZE})
if(ZLUDA_SANITIZE MATCHES address)
    # A program may pass any number as one of CUDA's enumerations, which we then check.
    add_compile_options(-fno-sanitize=enum)
    # The test programs are not built with the sanitizer, so the driver brings all of its runtime.
    string(APPEND CMAKE_SHARED_LINKER_FLAGS " -shared-libsan")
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
