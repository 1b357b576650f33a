// old_runtime LIBCUDART FATBIN: a program on a CUDA runtime older than our nvcc. It registers its kernel itself, with
// the calls that an nvcc of that time puts into a program.
#include <array>
#include <cstdio>
#include <cstdlib>

#include "support/os/file.h"
#include "support/os/library.h"

namespace {

struct Dimensions {
    unsigned x, y = 1, z = 1;
};

struct Runtime {
    zluda::os::Library library;

    template <typename Result, typename... Arguments>
    Result call(const char* name, Arguments... arguments) const {
        return reinterpret_cast<Result (*)(Arguments...)>(library.find(name))(arguments...);
    }

    template <typename... Arguments>
    void must(const char* name, Arguments... arguments) const {
        if (const int error = call<int>(name, arguments...)) {
            std::printf("%s gave error %d\n", name, error);
            std::exit(1);
        }
    }
};

}  // namespace

int main(int count, char** arguments) {
    if (count != 3) return 2;
    const Runtime runtime{zluda::os::Library(arguments[1])};
    const std::string fat_binary = zluda::os::read_file(arguments[2]);
    const struct {
        unsigned magic, version;
        const void *container, *unused;
    } wrapper{0x466243b1, 1, fat_binary.data(), nullptr};

    // The runtime knows kernels and variables by the addresses of their stand-ins on the host.
    static int kernel, variable;
    void** module = runtime.call<void**>("__cudaRegisterFatBinary", &wrapper);
    runtime.call<void>("__cudaRegisterFunction", module, &kernel, "squares", "squares", -1, nullptr, nullptr, nullptr,
                       nullptr, nullptr);
    runtime.call<void>("__cudaRegisterVar", module, &variable, "bias", "bias", 0, sizeof variable, 0, 0);
    runtime.call<void>("__cudaRegisterFatBinaryEnd", module);

    constexpr int to_device = 1, to_host = 2;
    for (const int bias : {10, 1}) {
        std::array<int, 4> result{};
        void* memory = nullptr;
        void* kernel_arguments[] = {static_cast<void*>(&memory)};
        runtime.must("cudaMalloc", &memory, sizeof result);
        if (bias != 1) runtime.must("cudaMemcpyToSymbol", &variable, &bias, sizeof bias, size_t{0}, to_device);
        runtime.must("cudaLaunchKernel", &kernel, Dimensions{1}, Dimensions{4}, kernel_arguments, size_t{0}, nullptr);
        runtime.must("cudaMemcpy", result.data(), memory, sizeof result, to_host);
        if (result != std::array{bias, 1 + bias, 4 + bias, 9 + bias}) {
            std::puts("the result is wrong");
            return 1;
        }
        runtime.must("cudaDeviceReset");
    }
    runtime.call<void>("__cudaUnregisterFatBinary", module);
    std::puts("passed");
}
