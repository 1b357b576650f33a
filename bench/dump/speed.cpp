// What logging costs a loop that does nothing but launch, and whether the dumper's memory grows with the calls.
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "support/os/file.h"
#include "support/os/library.h"
#include "zluda/api/cuda_types.h"

#define CALL(library, function, ...) must(reinterpret_cast<decltype(&function)>(library.find(#function))(__VA_ARGS__))

namespace {

using zluda::os::Library;

constexpr int rounds = 10, launches = 100000;

void must(CUresult result) {
    if (result == CUDA_SUCCESS) return;
    std::fprintf(stderr, "CUDA error %d\n", result);
    std::exit(1);
}

double microseconds_per_launch(const Library& library, CUfunction function) {
    const auto launch = reinterpret_cast<decltype(&cuLaunchKernel)>(library.find("cuLaunchKernel"));
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < launches; ++i) must(launch(function, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr));
    CALL(library, cuCtxSynchronize);
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / launches;
}

long peak_kilobytes() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

}  // namespace

int main() {
    const zluda::os::TemporaryFolder folder;
    setenv("ZLUDA_DUMP", folder.path().c_str(), 1);
    setenv("ZLUDA_DUMP_SUMMARY", "later", 1);
    const Library driver(LIBRARY_FOLDER "/libcuda.so.1"), dumper(LIBRARY_FOLDER "-dump/libcuda.so.1");
    CUcontext context = nullptr;
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    CALL(dumper, cuInit, 0);
    CALL(dumper, cuCtxCreate_v2, &context, 0, 0);
    CALL(dumper, cuModuleLoadData, &module, ".version 8.0\n.target sm_80\n.address_size 64\n.entry nothing() { ret; }");
    CALL(dumper, cuModuleGetFunction, &function, module, "nothing");

    double plain = 1e9, logged = 1e9;
    long first_peak = 0;
    for (int round = 0; round < rounds; ++round) {
        plain = std::min(plain, microseconds_per_launch(driver, function));
        logged = std::min(logged, microseconds_per_launch(dumper, function));
        if (round == 0) first_peak = peak_kilobytes();
    }
    std::printf("A launch takes %.2f us, and %.2f us logged: %.1f times as long (best of %d rounds)\n", plain, logged,
                logged / plain, rounds);
    std::printf("Peak memory: %ld KiB after %d logged launches, %ld KiB after %d\n", first_peak, launches,
                peak_kilobytes(), rounds * launches);
}
