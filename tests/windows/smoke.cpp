// A Windows program that opens the driver as CUDA's runtime does, from the system's folder unless it is told "beside".
// It runs a kernel with a barrier and one that faults, and prints its other arguments.
#include <cuda.h>
#include <windows.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

constexpr const char* ptx = R"(.version 7.0
.target sm_70
.address_size 64
.visible .entry reverse(.param .u64 cells) {
    .shared .align 4 .u32 held[64];
    .reg .b32 %r<5>; .reg .b64 %d<2>;
    ld.param.u64 %d0, [cells]; mov.u32 %r0, %tid.x; mov.u32 %r1, held;
    mad.wide.u32 %d1, %r0, 4, %d0; ld.global.u32 %r2, [%d1];
    mad.lo.u32 %r3, %r0, 4, %r1; st.shared.u32 [%r3], %r2;
    bar.sync 1, 64;
    mad.lo.s32 %r4, %r0, -4, %r1; ld.shared.u32 %r2, [%r4+252];
    st.global.u32 [%d1], %r2;
    ret;
})";

HMODULE driver;

#define TEXT_OF(name) #name
#define CALL(name, ...) \
    reinterpret_cast<decltype(&name)>(reinterpret_cast<void*>(GetProcAddress(driver, TEXT_OF(name))))(__VA_ARGS__)
#define MUST(name, ...) require(CALL(name, __VA_ARGS__) == CUDA_SUCCESS, #name)

void require(bool condition, const char* step) {
    if (condition) return;
    std::printf("failed: %s\n", step);
    std::exit(1);
}

}  // namespace

int wmain(int count, wchar_t** arguments) {
    const bool is_beside = count > 1 && std::wstring_view(arguments[1]) == L"beside";
    driver = LoadLibraryExW(L"nvcuda.dll", nullptr, is_beside ? 0 : LOAD_LIBRARY_SEARCH_SYSTEM32);
    require(driver, "loading nvcuda.dll");
    CUcontext context = nullptr;
    CUmodule module = nullptr;
    CUfunction reverse = nullptr;
    CUdeviceptr cells = 0;
    std::array<unsigned, 64> values{};
    for (unsigned index = 0; index < values.size(); ++index) values[index] = index;
    MUST(cuInit, 0);
    MUST(cuDevicePrimaryCtxRetain, &context, 0);
    MUST(cuCtxSetCurrent, context);
    MUST(cuModuleLoadData, &module, ptx);
    MUST(cuModuleGetFunction, &reverse, module, "reverse");
    MUST(cuMemAlloc, &cells, sizeof values);
    MUST(cuMemcpyHtoD, cells, values.data(), sizeof values);
    void* parameters[] = {&cells};
    MUST(cuLaunchKernel, reverse, 1, 1, 1, 64, 1, 1, 0, nullptr, parameters, nullptr);
    MUST(cuMemcpyDtoH, values.data(), cells, sizeof values);
    for (unsigned index = 0; index < values.size(); ++index) require(values[index] == 63 - index, "the result");

    cells = 16;
    MUST(cuLaunchKernel, reverse, 1, 1, 1, 64, 1, 1, 0, nullptr, parameters, nullptr);
    require(CALL(cuCtxSynchronize) == CUDA_ERROR_ILLEGAL_ADDRESS, "the fault");

    for (int index = 1; index < count; ++index) {
        char text[1024] = "";
        WideCharToMultiByte(CP_UTF8, 0, arguments[index], -1, text, sizeof text, nullptr, nullptr);
        std::printf("[%s]", text);
    }
    std::puts(" passed");
    return 42;
}
