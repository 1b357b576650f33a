# With AddressSanitizer these are libFuzzer programs, which scripts/fuzz runs. Otherwise they only try given inputs.
add_library(zluda_fuzz_entry STATIC entry.cpp)
target_link_libraries(zluda_fuzz_entry PUBLIC zluda_common)
if(ZLUDA_SANITIZE MATCHES address)
    target_compile_definitions(zluda_fuzz_entry PRIVATE WITH_LIBFUZZER)
    # libFuzzer puts the C++ library before a shared sanitizer, which then refuses to start.
    target_link_options(zluda_fuzz_entry INTERFACE -fsanitize=fuzzer -static-libsan LINKER:-u,LLVMFuzzerTestOneInput)
endif()

add_custom_target(zluda-fuzzers)
foreach(name ptx image program cache dump)
    add_executable(fuzz-${name} ${name}.cpp)
    target_link_libraries(fuzz-${name} PRIVATE zluda_fuzz_entry)
    add_dependencies(zluda-fuzzers fuzz-${name})
    # What a fuzzer has once found.
    file(GLOB findings CONFIGURE_DEPENDS findings/${name}-*)
    if(findings)
        zluda_test(NAME fuzz-${name} LABEL fuzz COMMAND bash -c "ulimit -v 2097152 -t 20 && exec \"$@\"" bash
            $<TARGET_FILE:fuzz-${name}> ${findings})
    endif()
endforeach()
target_link_libraries(fuzz-program PRIVATE zluda_file_formats)
target_link_libraries(fuzz-dump PRIVATE zluda_dump_tools)
