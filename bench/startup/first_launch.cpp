// startup-first-launch FILE OFFSET KERNEL: loads the fat binary at that offset as the CUDA runtime would, runs one warp
// of the kernel with all parameters zero, and prints the seconds from the load to the end of the wait.
#include <cuda.h>

#include <chrono>
#include <cstdio>
#include <vector>

#include "ptx/device_abi.h"
#include "support/error.h"
#include "support/log.h"
#include "support/os/file.h"

namespace zluda::bench {
namespace {

void check(CUresult result) {
    if (result != CUDA_SUCCESS) fail(Status::launch_failed, "CUDA error {}", static_cast<int>(result));
}

double seconds_to_run(const void* image, const char* name) {
    CUcontext context = nullptr;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    std::vector<char> zeros(ptx::max_parameter_bytes);
    size_t bytes = zeros.size();
    void* parameters[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, zeros.data(), CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                          CU_LAUNCH_PARAM_END};

    const auto start = std::chrono::steady_clock::now();
    CUlibrary library = nullptr;
    CUkernel kernel = nullptr;
    CUlibraryOption option = CU_LIBRARY_BINARY_IS_PRESERVED;
    check(cuLibraryLoadData(&library, image, nullptr, nullptr, 0, &option, nullptr, 1));
    check(cuLibraryGetKernel(&kernel, library, name));
    check(cuLaunchKernel(reinterpret_cast<CUfunction>(kernel), 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, parameters));
    check(cuCtxSynchronize());
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace
}  // namespace zluda::bench

int main(int argc, char** argv) try {
    if (argc != 4) zluda::fail(zluda::Status::invalid_value, "usage: startup-first-launch FILE OFFSET KERNEL");
    const zluda::os::MappedFile file(argv[1]);
    std::printf("%.9f\n", zluda::bench::seconds_to_run(file.bytes().substr(std::stoull(argv[2])).data(), argv[3]));
} catch (const std::exception& error) {
    zluda::tell_user(error.what());
    return 1;
}
