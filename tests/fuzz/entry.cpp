// libFuzzer's entry point. Without libFuzzer, a program that tries the files which it is given.
#include <cstdint>
#include <cstdio>

#include "support/error.h"
#include "support/os/file.h"
#include "tests/fuzz/fuzzer.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) try {
    try_input({reinterpret_cast<const char*>(bytes), size});
    return 0;
} catch (const zluda::Error&) {
    return 0;
}

#ifndef WITH_LIBFUZZER
int main(int count, char** arguments) {
    for (int index = 1; index < count; ++index) {
        const std::string bytes = zluda::os::read_file(arguments[index]);
        LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    }
    std::printf("%d inputs\n", count - 1);
    return count < 2;
}
#endif
