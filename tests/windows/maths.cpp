// A product through the Windows build of cuBLAS.
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "support/os/library.h"

namespace {

template <typename... Arguments>
void must(const zluda::os::Library& library, const char* name, Arguments... arguments) {
    if (const int error = reinterpret_cast<int (*)(Arguments...)>(library.find(name))(arguments...)) {
        std::printf("%s gave error %d\n", name, error);
        std::exit(1);
    }
}

}  // namespace

int main() {
    const zluda::os::Library driver("nvcuda.dll"), blas("cublas64_12.dll");
    void *context = nullptr, *handle = nullptr;
    float* cells = nullptr;
    must(driver, "cuInit", 0);
    must(driver, "cuCtxCreate_v2", &context, 0, 0);
    must(driver, "cuMemAllocManaged", &cells, uint64_t{32}, 1);
    for (int index = 0; index < 4; ++index) cells[index] = static_cast<float>(index + 1);
    const float one = 1, zero = 0;
    must(blas, "cublasCreate_v2", &handle);
    must(blas, "cublasSgemm_v2", handle, 0, 0, 2, 2, 2, &one, cells, 2, cells, 2, &zero, cells + 4, 2);
    must(driver, "cuCtxSynchronize");
    const bool is_right = std::array{cells[4], cells[5], cells[6], cells[7]} == std::array<float, 4>{7, 10, 15, 22};
    std::puts(is_right ? "passed" : "the product is wrong");
    return !is_right;
}
