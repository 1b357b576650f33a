// Modules, libraries, links and launches.
#include <bit>

#include "support/os/file.h"
#include "tests/api/fixture.h"

using namespace api_test;
using Catch::Contains;

namespace {

CUfunction kernel_in(const std::string& image, const char* name = "k") {
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    OK(cuModuleLoadData(&module, image.c_str()));
    OK(cuModuleGetFunction(&function, module, name));
    return function;
}

int attribute_of(CUfunction function, CUfunction_attribute which) {
    int value = 0;
    OK(cuFuncGetAttribute(&value, which, function));
    return value;
}

struct ErrorLog {
    char text[400] = "stale";
    CUjit_option options[2] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void* values[2] = {text, reinterpret_cast<void*>(sizeof text)};
};

}  // namespace

TEST_CASE("each load of a module has variables of its own") {
    Session session(Session::Forms::legacy);
    const std::string path = scratch_path("kernels.ptx");
    zluda::os::write_file(path, std::string("\xef\xbb\xbf") + kernels_ptx);
    CUmodule second = nullptr, third = nullptr;
    OK(cuModuleLoad(&second, path.c_str()));
    FAILS(CUDA_ERROR_FILE_NOT_FOUND, cuModuleLoad(&third, scratch_path("absent").c_str()));
    OK(cuModuleLoadFatBinary(&third, kernels_ptx));
    CUdeviceptr factor = 0;
    size_t bytes = 0;
    OK(cuModuleGetGlobal_v2(&factor, &bytes, second, "factor"));
    CHECK((bytes == 4 && download(factor, 1) == Ints{3}));
    FAILS(CUDA_ERROR_NOT_FOUND, cuModuleGetGlobal_v2(&factor, nullptr, second, "add"));
    INVALID(cuMemFree_v2(factor));
    OK(cuMemsetD32_v2(factor, 10, 1));

    unsigned count = 0;
    CUfunction functions[2] = {};
    const char* name = nullptr;
    OK(cuModuleGetFunctionCount(&count, second));
    OK(cuModuleEnumerateFunctions(functions, 2, second));
    OK(cuFuncGetName(&name, functions[1]));
    OK(cuFuncGetModule(&third, functions[1]));
    CHECK((count == 2 && name == std::string("scale") && third == second));
    FAILS(CUDA_ERROR_NOT_FOUND, cuModuleGetFunction(functions, second, "factor"));

    OK(session.add_to_cells(1, nullptr));
    OK(launch(functions[1], Session::cell_count, nullptr, {&session.cells}));
    OK(launch(session.scale, Session::cell_count, nullptr, {&session.cells}));
    OK(cuModuleUnload(second));
    CHECK(session.cell_value() == 30);
    FAILS(CUDA_ERROR_INVALID_HANDLE, launch(functions[1], 1, nullptr, {&session.cells}));
    INVALID(cuMemsetD32_v2(factor, 10, 1));
}

TEST_CASE("bad PTX is refused with its position, and an untranslatable kernel fails alone") {
    Session session(Session::Forms::legacy);
    CUmodule module = nullptr;
    ErrorLog log;
    const std::string bad = module_text(".entry k() {\n  add.u32 %nothing, 1, 2;\n}\n");
    FAILS(CUDA_ERROR_INVALID_PTX, cuModuleLoadData(&module, bad.c_str()));
    FAILS(CUDA_ERROR_INVALID_PTX, cuModuleLoadDataEx(&module, bad.c_str(), 2, log.options, log.values));
    CHECK_THAT(log.text, Contains(":5:11: "));
    CHECK(cuModuleLoadData(&module, "\x01\x02\x03 not an image") != CUDA_SUCCESS);
    INVALID(cuModuleLoadData(&module, nullptr));

    const std::string mixed =
        ".version 8.0\n.target sm_90a\n.address_size 64\n"
        ".entry good() { ret; }\n.entry exotic() { wgmma.fence.sync.aligned; }\n";
    ErrorLog unused;
    OK(cuModuleLoadDataEx(&module, mixed.c_str(), 2, unused.options, unused.values));
    CHECK(unused.text == std::string());
    FAILS(CUDA_ERROR_NOT_SUPPORTED, launch(kernel_in(mixed, "exotic"), 1, nullptr, {}));
    OK(launch(kernel_in(mixed, "good"), 1, nullptr, {}));
    OK(cuCtxSynchronize());
}

TEST_CASE("a library's kernels run in any context, and its managed variables are one") {
    Session session(Session::Forms::legacy);
    CUlibrary library = nullptr, owner = nullptr;
    if (GENERATE(true, false)) {
        std::string text = kernels_ptx;
        OK(cuLibraryLoadData(&library, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
        text.assign(text.size(), '?');
    } else {
        zluda::os::write_file(scratch_path("library.ptx"), kernels_ptx);
        OK(cuLibraryLoadFromFile(&library, scratch_path("library.ptx").c_str(), nullptr, nullptr, 0, nullptr, nullptr,
                                 0));
    }
    CUmoduleLoadingMode mode{};
    OK(cuModuleGetLoadingMode(&mode));
    unsigned count = 0;
    CUkernel kernel = nullptr, first = nullptr;
    const char* name = nullptr;
    size_t offset = 0, bytes = 0;
    OK(cuLibraryGetKernelCount(&count, library));
    OK(cuLibraryGetKernel(&kernel, library, "add"));
    OK(cuLibraryEnumerateKernels(&first, 1, library));
    OK(cuKernelGetName(&name, kernel));
    OK(cuKernelGetLibrary(&owner, kernel));
    OK(cuKernelGetParamInfo(kernel, 1, &offset, &bytes));
    CHECK((mode == CU_MODULE_LAZY_LOADING && count == 2 && first == kernel && name == std::string("add") &&
           owner == library));
    CHECK((offset == 8 && bytes == 4));
    OK(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 70000, kernel, 0));
    OK(cuKernelSetCacheConfig(kernel, CU_FUNC_CACHE_PREFER_L1, 0));
    int value = 0;
    OK(cuKernelGetAttribute(&value, CU_FUNC_ATTRIBUTE_PTX_VERSION, kernel, 0));
    CHECK(value == 70);

    CUdeviceptr managed = 0, here = 0, there = 0;
    OK(cuLibraryGetManaged(&managed, nullptr, library, "shared_count"));
    FAILS(CUDA_ERROR_NOT_FOUND, cuLibraryGetManaged(&here, nullptr, library, "factor"));
    OK(cuLibraryGetGlobal(&here, nullptr, library, "factor"));
    CUcontext other = nullptr;
    OK(cuCtxCreate_v2(&other, 0, 0));
    OK(cuLibraryGetGlobal(&there, nullptr, library, "factor"));
    OK(launch(reinterpret_cast<CUfunction>(kernel), 1, nullptr, {&managed, &value}));
    OK(cuCtxDestroy_v2(other));
    CHECK((here != there && *reinterpret_cast<int*>(managed) == 77));

    CUfunction function = nullptr;
    CUmodule module = nullptr;
    OK(cuKernelGetFunction(&function, kernel));
    CHECK(attribute_of(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) == 70000);
    OK(cuCtxCreate_v2(&other, 0, 0));
    OK(launch(function, 1, nullptr, {&managed, &value}));
    OK(cuCtxDestroy_v2(other));
    CHECK(*reinterpret_cast<int*>(managed) == 147);
    OK(cuLibraryGetModule(&module, library));
    FAILS(CUDA_ERROR_NOT_PERMITTED, cuModuleUnload(module));
    OK(cuLibraryUnload(library));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuFuncGetName(&name, function));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuKernelGetName(&name, kernel));
}

TEST_CASE("a link's result can be saved, and damage to it is found") {
    Session session(Session::Forms::legacy);
    std::string caller = module_text(R"(.extern .func (.param .u32 r) answer();
        .visible .entry k(.param .u64 out) {
            .reg .b32 %r; .reg .b64 %d; .param .u32 result;
            call (result), answer, ();
            ld.param.u32 %r, [result]; ld.param.u64 %d, [out]; st.global.u32 [%d], %r;
        })");
    const std::string path = scratch_path("answer.ptx");
    zluda::os::write_file(path, module_text(".visible .func (.param .u32 r) answer() { st.param.u32 [r], 42; ret; }"));
    const bool old = GENERATE(true, false);
    ErrorLog log;
    CUlinkState link = nullptr, other = nullptr;
    void* image = nullptr;
    size_t bytes = 0;
    OK((old ? cuLinkCreate : cuLinkCreate_v2)(2, log.options, log.values, &link));
    OK((old ? cuLinkAddData : cuLinkAddData_v2)(link, CU_JIT_INPUT_PTX, caller.data(), caller.size() + 1, "caller", 0,
                                                nullptr, nullptr));
    OK(cuLinkComplete(link, &image, &bytes));
    FAILS(CUDA_ERROR_NOT_SUPPORTED,
          launch(kernel_in({static_cast<char*>(image), bytes}), 1, nullptr, {&session.cells}));
    std::string junk = module_text(".entry junk() { what; }");
    OK(cuLinkCreate_v2(2, log.options, log.values, &other));
    OK(cuLinkAddData_v2(other, CU_JIT_INPUT_PTX, junk.data(), junk.size(), "junk.ptx", 0, nullptr, nullptr));
    FAILS(CUDA_ERROR_INVALID_PTX, cuLinkComplete(other, &image, &bytes));
    CHECK_THAT(log.text, Contains("junk.ptx:4:"));
    OK(cuLinkDestroy(other));
    OK((old ? cuLinkAddFile : cuLinkAddFile_v2)(link, CU_JIT_INPUT_PTX, path.c_str(), 0, nullptr, nullptr));
    OK(cuLinkComplete(link, &image, &bytes));
    std::string saved(static_cast<char*>(image), bytes);
    OK(cuLinkDestroy(link));

    OK(launch(kernel_in(saved), 1, nullptr, {&session.cells}));
    CHECK(download(session.cells, 1) == Ints{42});
    CUmodule module = nullptr;
    zluda::os::write_file(path, saved);
    OK(cuModuleLoad(&module, path.c_str()));
    zluda::os::write_file(path, saved.substr(0, bytes / 2));
    FAILS(CUDA_ERROR_INVALID_IMAGE, cuModuleLoad(&module, path.c_str()));
    saved[bytes - 9] ^= 1;
    FAILS(CUDA_ERROR_INVALID_IMAGE, cuModuleLoadData(&module, saved.data()));
}

TEST_CASE("a launch takes its arguments in each of CUDA's ways") {
    Session session;
    struct {
        CUdeviceptr cells;
        int amount;
    } packed{session.cells, 1};
    size_t bytes = 12;
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
    void* arguments[] = {&packed.cells, &packed.amount};
    OK(cuLaunchKernel(session.add, 2, 1, 1, 4, 1, 1, 0, nullptr, nullptr, extra));
    INVALID(cuLaunchKernel(session.add, 2, 1, 1, 4, 1, 1, 0, nullptr, arguments, extra));
    INVALID(cuLaunchKernel(session.add, 2, 1, 1, 4, 1, 1, 0, nullptr, nullptr, nullptr));
    bytes = 8;
    INVALID(cuLaunchKernel(session.add, 2, 1, 1, 4, 1, 1, 0, nullptr, nullptr, extra));

    CUlaunchAttribute completion{CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT};
    completion.value.launchCompletionEvent.event = new_event(CU_EVENT_DISABLE_TIMING);
    const CUlaunchConfig config{4, 1, 1, 2, 1, 1, 0, nullptr, &completion, 1};
    {
        const Gate gate(nullptr);
        OK(cuLaunchKernelEx(&config, session.add, arguments, nullptr));
        FAILS(CUDA_ERROR_NOT_READY, cuEventQuery(completion.value.launchCompletionEvent.event));
    }
    completion = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {}, {.clusterDim = {2, 1, 1}}};
    FAILS(CUDA_ERROR_INVALID_CLUSTER_SIZE, cuLaunchKernelEx(&config, session.add, arguments, nullptr));
    CHECK(session.cell_value() == 2);

    OK(cuFuncSetBlockShape(session.add, 8, 1, 1));
    OK(cuFuncSetSharedSize(session.add, 16));
    OK(cuParamSetv(session.add, 0, &session.cells, 8));
    OK(cuParamSetf(session.add, 8, std::bit_cast<float>(0x40000000)));
    OK(cuParamSetSize(session.add, 12));
    OK(cuLaunch(session.add));
    OK(cuParamSeti(session.add, 8, 5));
    OK(cuLaunchGrid(session.add, 1, 1));
    OK(cuLaunchGridAsync(session.add, 1, 1, nullptr));
    CHECK(session.cell_value() == 0x40000000 + 12);
}

TEST_CASE("a launch keeps to the limits of the device and of its kernel") {
    Session session(Session::Forms::legacy);
    CUfunction k = kernel_in(module_text(R"(.extern .shared .align 4 .b8 rest[];
        .entry k(.param .u64 out) .maxntid 64 {
            .reg .b32 %r; .reg .b64 %d; .shared .align 4 .b8 fixed[1024];
            mov.u32 %r, %dynamic_smem_size; st.volatile.shared.u32 [fixed], %r; st.volatile.shared.u32 [rest + 99996], %r;
            ld.volatile.shared.u32 %r, [rest + 99996]; ld.param.u64 %d, [out]; st.global.u32 [%d], %r;
        })"));
    CUfunctionLoadingState state{};
    OK(cuFuncIsLoaded(&state, k));
    CHECK(state == CU_FUNCTION_LOADING_STATE_UNLOADED);
    OK(cuFuncLoad(k));
    OK(cuFuncIsLoaded(&state, k));
    CHECK(state == CU_FUNCTION_LOADING_STATE_LOADED);
    CHECK(attribute_of(k, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) == 64);
    CHECK(attribute_of(k, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) == 1024);
    CHECK(attribute_of(k, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) == 47 * 1024);
    CHECK(attribute_of(k, CU_FUNC_ATTRIBUTE_NUM_REGS) > 0);
    size_t offset = 1;
    OK(cuFuncGetParamInfo(k, 0, &offset, nullptr));
    INVALID(cuFuncGetParamInfo(k, 1, &offset, nullptr));
    OK(cuFuncSetCacheConfig(k, CU_FUNC_CACHE_PREFER_SHARED));
    OK(cuFuncSetSharedMemConfig(k, CU_SHARED_MEM_CONFIG_DEFAULT_BANK_SIZE));

    void* arguments[] = {&session.cells};
    INVALID(cuLaunchKernel(k, 1, 1, 1, 1, 1, 1, 100000, nullptr, arguments, nullptr));
    INVALID(cuFuncSetAttribute(k, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 163 * 1024));
    OK(cuFuncSetAttribute(k, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 162 * 1024));
    INVALID(cuLaunchKernel(k, 1, 1, 1, 65, 1, 1, 100000, nullptr, arguments, nullptr));
    INVALID(cuLaunchKernel(k, 0, 1, 1, 1, 1, 1, 100000, nullptr, arguments, nullptr));
    INVALID(cuLaunchKernel(k, 1, 65536, 1, 1, 1, 1, 100000, nullptr, arguments, nullptr));
    OK(cuLaunchKernel(k, 1, 1, 1, 1, 1, 1, 100000, nullptr, arguments, nullptr));
    CHECK(download(session.cells, 1) == Ints{100000});
}

TEST_CASE("as many blocks as occupancy promises really run at once") {
    Session session;
    CUfunction k = kernel_in(module_text(R"(.entry k(.param .u64 count) {
            .reg .b32 %r<3>; .reg .b64 %d; .reg .pred %p;
            ld.param.u64 %d, [count]; mov.u32 %r0, %tid.x; setp.ne.u32 %p, %r0, 0; @%p ret;
            red.global.add.u32 [%d], 1; mov.u32 %r1, %nctaid.x;
        again: ld.acquire.gpu.global.u32 %r2, [%d]; setp.lt.u32 %p, %r2, %r1; @%p bra again;
        })"));
    int each = 0, again = 0, grid = 0, block = 0;
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, k, 512, 0));
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&again, k, 512, 200000, 0));
    CHECK((each > 0 && again == 0));
    const int blocks = each * attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    void* arguments[] = {&session.cells};
    FAILS(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
          cuLaunchCooperativeKernel(k, blocks + 1, 1, 1, 512, 1, 1, 0, nullptr, arguments));
    OK(cuLaunchCooperativeKernel(k, blocks, 1, 1, 512, 1, 1, 0, nullptr, arguments));
    CHECK(download(session.cells, 1) == Ints{blocks});

    OK(cuOccupancyMaxPotentialBlockSize(&grid, &block, k, nullptr, 0, 100));
    CHECK((block > 0 && block <= 100 && grid > 0));
    const auto much = [](int threads) { return size_t{1000} * threads; };
    OK(cuOccupancyMaxPotentialBlockSizeWithFlags(&grid, &block, k, much, 0, 0, 0));
    CHECK(block == 32);
    size_t shared_bytes = 0;
    OK(cuOccupancyAvailableDynamicSMemPerBlock(&shared_bytes, k, 1, 512));
    CHECK(shared_bytes == 48 * 1024);
    const CUlaunchConfig config{1, 1, 1, 512, 1, 1};
    OK(cuOccupancyMaxPotentialClusterSize(&block, k, &config));
    OK(cuOccupancyMaxActiveClusters(&grid, k, &config));
    CHECK((block == 1 && grid == blocks));
}

TEST_CASE("fault", "[.child]") {
    Session session(Session::Forms::legacy);
    CUcontext faulty = nullptr;
    OK(cuCtxCreate_v2(&faulty, 0, 0));
    OK(launch(kernel_in(module_text(".entry stumble() { trap; }"), "stumble"), 40, nullptr, {}));
    // A callback hears of the fault, and a host function is left out.
    Ints calls;
    OK(cuStreamAddCallback(
        nullptr, [](CUstream, CUresult status, void* to) { static_cast<Ints*>(to)->push_back(status); }, &calls, 0));
    OK(cuLaunchHostFunc(nullptr, [](void* to) { static_cast<Ints*>(to)->push_back(0); }, &calls));
    FAILS(CUDA_ERROR_LAUNCH_FAILED, cuCtxSynchronize());
    CHECK(calls == Ints{CUDA_ERROR_LAUNCH_FAILED});
    CUdeviceptr memory = 0;
    FAILS(CUDA_ERROR_LAUNCH_FAILED, cuMemAlloc_v2(&memory, 4));
    OK(cuCtxDestroy_v2(faulty));
    OK(session.add_to_cells(2, nullptr));
    CHECK(session.cell_value() == 2);

    // A GPU's runtime ends the process for this.
    if (!attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)) return;
    session.cells = 64;
    OK(session.add_to_cells(1, session.stream));
    FAILS(CUDA_ERROR_ILLEGAL_ADDRESS, cuStreamSynchronize(session.stream));
    FAILS(CUDA_ERROR_ILLEGAL_ADDRESS, cuCtxSynchronize());
}

TEST_CASE("a kernel's fault stays with its context, and names the kernel") {
    CHECK_THAT(run_child("fault"), Contains("stumble") && Contains("trap"));
}
