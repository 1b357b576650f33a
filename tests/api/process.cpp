// The driver as a whole: its exports, its devices and settings, and how it sits in a process.
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <csignal>
#include <filesystem>

#include "support/os/file.h"
#include "tests/api/fixture.h"
#include "zluda/common/startup_check.h"

using namespace api_test;
using Catch::Contains;

namespace {

size_t occurrences(const std::string& text, const std::string& part) {
    size_t count = 0;
    for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at) ++count;
    return count;
}

void* exported(std::string_view name) {
    for (size_t i = 0; i < exports().size(); ++i) {
        if (exports()[i].name == name) return find(i);
    }
    return nullptr;
}

void* resolved(const char* name, int version, unsigned flags = 0) {
    void* function = nullptr;
    OK(cuGetProcAddress(name, &function, version, flags));
    return function;
}

}  // namespace

TEST_CASE("every export is found by name and by version") {
    REQUIRE(exports().size() == 637);
    for (size_t i = 0; i < exports().size(); ++i) {
        const Export& e = exports()[i];
        INFO(e.name);
        REQUIRE(find(i));
        REQUIRE(resolved(e.family, e.version, e.per_thread ? 2 : 0) == find(i));
    }
    CHECK(resolved("cuMemAlloc", 3019) == exported("cuMemAlloc"));
    CHECK(resolved("cuMemAlloc", 13000, 2) == exported("cuMemAlloc_v2"));
    CHECK(resolved("cuMemcpyHtoD", 7000, 2) == exported("cuMemcpyHtoD_v2_ptds"));
    CHECK(resolved("cuMemcpyHtoD", 6000, 2) == exported("cuMemcpyHtoD_v2"));
    CHECK(resolved("cuCtxCreate", 12040) == exported("cuCtxCreate_v3"));
    CHECK(resolved("cuGraphInstantiateWithParams_ptsz", 12000) == exported("cuGraphInstantiateWithParams_ptsz"));

    void* function = &function;
    FAILS(CUDA_ERROR_NOT_FOUND, cuGetProcAddress("", &function, 0, 0));
    CHECK(!function);
    CUdriverProcAddressQueryResult status{};
    OK(cuGetProcAddress_v2("cuNothing", &function, 13000, 0, &status));
    CHECK(status == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    OK(cuGetProcAddress_v2("cuGraphCreate", &function, 9000, 0, &status));
    CHECK((!function && status == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT));
}

TEST_CASE("refusals", "[.child]") {
    for (size_t i = 0; i < exports().size(); ++i) {
        if (exports()[i].refused) FAILS(CUDA_ERROR_NOT_SUPPORTED, reinterpret_cast<CUresult (*)()>(find(i))());
    }
    FAILS(CUDA_ERROR_NOT_SUPPORTED, cuMulticastCreate(nullptr, nullptr));
    FAILS(CUDA_ERROR_NOT_SUPPORTED, reinterpret_cast<CUresult (*)()>(resolved("cuGLGetDevices", 6050))());
}

TEST_CASE("a refused call names itself once, and nine in ten are not refused") {
    const std::string output = run_child("refusals");
    CHECK(occurrences(output, "cuMulticastCreate is not supported") == 1);
    CHECK(occurrences(output, "cuGLGetDevices is not supported") == 1);
    CHECK(std::ranges::count(exports(), true, &Export::refused) * 10 <= 637);
}

TEST_CASE("errors have names, and their reasons are logged") {
    const char* text = nullptr;
    OK(cuGetErrorName(CUDA_ERROR_INVALID_PTX, &text));
    CHECK(text == std::string("CUDA_ERROR_INVALID_PTX"));
    OK(cuGetErrorString(CUDA_ERROR_OUT_OF_MEMORY, &text));
    CHECK(text == std::string("out of memory"));
    INVALID(cuGetErrorString(static_cast<CUresult>(998), &text));
    CHECK(!text);

    std::string heard;
    CUlogsCallbackHandle handle = nullptr;
    const auto listen = [](void* to, CUlogLevel, char* message, size_t length) {
        static_cast<std::string*>(to)->append(message, length);
    };
    OK(cuLogsRegisterCallback(listen, &heard, &handle));
    CUlogIterator start = 0;
    OK(cuLogsCurrent(&start, 0));
    INVALID(cuInit(1));
    OK(cuLogsUnregisterCallback(handle));
    CHECK(heard == "cuInit: CUDA_ERROR_INVALID_VALUE: a flag is unknown");

    CUlogIterator iterator = start;
    char buffer[200];
    size_t size = sizeof buffer;
    OK(cuLogsDumpToMemory(&iterator, buffer, &size, 0));
    CHECK(std::string(buffer, size) == heard + "\n");
    CHECK(iterator == start + 1);
    OK(cuLogsDumpToFile(&start, scratch_path("log").c_str(), 0));
    CHECK(zluda::os::read_file(scratch_path("log")) == heard + "\n");
}

TEST_CASE("the start-up check gets the answer that the CUDA 13.0 runtime accepted") {
    using namespace zluda;
    CHECK(to_hex(md2("").data(), 16) == "8350e5a3e24c153df2275c9f80692773");
    CHECK(to_hex(md2("abc").data(), 16) == "da853b0d3f88d99b30283a69e6ded6bb");
    const std::string hex =
        "c8320000ca3200004971000000b0e75530e49055537f0000800c9155537f000080048255537f0000a8ee2d6b00000000"
        "a0a1a2a3a4a5a6a7a8a9aaabacadaeaf010000000200000003000000";
    std::string message;
    for (size_t i = 0; i < hex.size(); i += 2) message += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
    CHECK(to_hex(startup_answer(13002, message).data(), 16) == "f38d2d6c3d30a6540adb095aefbfc31c");

    const void* table = &table;
    CUuuid id{};
    INVALID(cuGetExportTable(&table, &id));
    CHECK(!table);
    std::memcpy(id.bytes, "\x6b\xd5\xfb\x6c\x5b\xf4\xe7\x4a\x89\x87\xd9\x39\x12\xfd\x9d\xf9", 16);
    OK(cuGetExportTable(&table, &id));
    CHECK(*static_cast<const size_t*>(table) == 104);
}

TEST_CASE("a device describes itself") {
    Session session(Session::Forms::legacy);
    int version = 0, major = 0, minor = 0, value = 1;
    OK(cuDriverGetVersion(&version));
    OK(cuDeviceComputeCapability(&major, &minor, 0));
    CHECK((version == 13050 && major == 8 && minor == 0));
    for (int i = 1; i < CU_DEVICE_ATTRIBUTE_MAX; ++i) attribute(static_cast<CUdevice_attribute>(i));
    INVALID(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_MAX, 0));
    CHECK(attribute(CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED) == 0);
    CUdevprop properties{};
    OK(cuDeviceGetProperties(&properties, 0));
    CHECK((properties.SIMDWidth == 32 && properties.maxThreadsDim[2] == 64));

    char name[64];
    OK(cuDeviceGetName(name, 3, 0));
    CHECK(std::strlen(name) == 2);
    CUdevice device = -1;
    FAILS(CUDA_ERROR_INVALID_DEVICE, cuDeviceGet(&device, device_count()));
    FAILS(CUDA_ERROR_INVALID_DEVICE, cuDeviceGet(&device, -1));
    OK(cuDeviceGet(&device, device_count() - 1));
    OK(cuDeviceGetPCIBusId(name, sizeof name, device));
    OK(cuDeviceGetByPCIBusId(&value, name));
    CHECK(value == device);
    INVALID(cuDeviceGetByPCIBusId(&value, "bus"));
    CUuuid first{}, last{};
    OK(cuDeviceGetUuid(&first, 0));
    OK(cuDeviceGetUuid_v2(&last, device));
    CHECK((std::memcmp(&first, &last, sizeof first) == 0) == (device == 0));

    unsigned node_mask = 0;
    OK(cuDeviceGetLuid(name, &node_mask, 0));
    CHECK((node_mask == 1 && std::memcmp(name, &first, 8) == 0));

    size_t total = 0, free = 0, also_total = 0;
    unsigned narrow_total = 0, narrow_free = 0;
    OK(cuDeviceTotalMem_v2(&total, 0));
    OK(cuMemGetInfo_v2(&free, &also_total));
    CHECK((total == also_total && free > 0 && free < total));
    OK(cuDeviceTotalMem(&narrow_total, 0));
    OK(cuMemGetInfo(&narrow_free, nullptr));
    CHECK((narrow_total == std::min<size_t>(total, UINT32_MAX) && narrow_free > 0));

    OK(cuDeviceGetExecAffinitySupport(&value, CU_EXEC_AFFINITY_TYPE_SM_COUNT, 0));
    CHECK(value == 0);
    const CUatomicOperation operation = CU_ATOMIC_OPERATION_CAS;
    unsigned capabilities = 0;
    OK(cuDeviceGetHostAtomicCapabilities(&capabilities, &operation, 1, 0));
    CHECK((capabilities != 0) == (attribute(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED) != 0));
    CUasyncCallbackHandle handle = nullptr;
    OK(cuDeviceRegisterAsyncNotification(
        0, [](CUasyncNotificationInfo*, void*, CUasyncCallbackHandle) {}, nullptr, &handle));
    OK(cuDeviceUnregisterAsyncNotification(0, handle));
    INVALID(cuDeviceUnregisterAsyncNotification(0, handle));
}

TEST_CASE("list devices", "[.child]") {
    int count = 0, major = 0, minor = 0;
    FAILS(CUDA_ERROR_NOT_INITIALIZED, cuDeviceGetCount(&count));
    std::string line = "init " + std::to_string(cuInit(0)) + " devices";
    cuDeviceGetCount(&count);
    for (int i = 0; i < count; ++i) {
        CUuuid uuid{};
        OK(cuDeviceGetUuid_v2(&uuid, i));
        OK(cuDeviceComputeCapability(&major, &minor, i));
        line += " " + to_hex(&uuid, sizeof uuid);
    }
    std::printf("%s; capability %d.%d\n", line.c_str(), major, minor);
}

TEST_CASE("settings choose the devices, and a bad one is explained") {
    const auto list = [](const std::string& setting) {
        return run_child("list devices", {"ZLUDA_BACKEND=cpu", "ZLUDA_CPU_THREADS=3", "ZLUDA_CPU_DEVICES=3", setting});
    };
    const std::string all = list("ZLUDA_COMPUTE_CAPABILITY=8.6");
    CHECK_THAT(all, Contains("capability 8.6"));
    const auto uuid = [&](size_t i) { return all.substr(all.find("init 0 devices") + 14 + 33 * i, 33); };
    CHECK_THAT(list("CUDA_VISIBLE_DEVICES=2,0"), Contains("devices" + uuid(2) + uuid(0) + ";"));
    CHECK_THAT(list("CUDA_VISIBLE_DEVICES=1,7,0"), Contains("devices" + uuid(1) + ";"));
    std::string dashed = "GPU-" + uuid(2).substr(1);
    for (const int at : {12, 17, 22, 27}) dashed.insert(at, "-");
    CHECK_THAT(list("CUDA_VISIBLE_DEVICES=" + dashed), Contains("devices" + uuid(2) + ";"));
    CHECK_THAT(list("CUDA_VISIBLE_DEVICES="), Contains("init 100 devices;"));
    CHECK_THAT(list("ZLUDA_CPU_MEMORY=lots"),
               Contains("init 1 ") && Contains("ZLUDA_CPU_MEMORY is 'lots', but must be"));
}

TEST_CASE("run one kernel", "[.child]") {
#ifndef _WIN32
    static volatile std::sig_atomic_t children_ended = 0;
    std::signal(SIGCHLD, [](int) { children_ended = 1; });
#endif
    Session session(Session::Forms::legacy);
    OK(session.add_to_cells(5, nullptr));
    CHECK(session.cell_value() == 5);
#ifndef _WIN32
    CHECK(waitpid(-1, nullptr, WNOHANG) == -1);
    CHECK(!children_ended);
#endif
}

TEST_CASE("the cache saves a compilation, survives damage and keeps to its size") {
    const std::string parent = scratch_path("cache"), folder = parent + "/zluda";
    const auto run = [&](const std::string& setting = "ZLUDA_UNUSED=") {
        return run_child("run one kernel",
                         {"CUDA_CACHE_PATH=" + parent, "ZLUDA_BACKEND=cpu", "ZLUDA_LOG=compile", setting});
    };
    CHECK_THAT(run("CUDA_CACHE_DISABLE=1"), Contains("compiled kernel add"));
    CHECK(!std::filesystem::exists(folder));
    CHECK_THAT(run(), Contains("compiled kernel add"));
    CHECK_THAT(run(), Contains("found in the cache: kernel add"));

    const std::string entry = std::filesystem::directory_iterator(folder)->path().string();
    std::string bytes = zluda::os::read_file(entry);
    bytes[bytes.size() / 2] ^= 1;
    zluda::os::write_file(entry, bytes);
    CHECK_THAT(run(), Contains("compiled kernel add"));

    const std::string old_entry = folder + "/" + std::string(32, '0') + ".entry", users_file = folder + "/notes.txt";
    for (const std::string& path : {old_entry, users_file}) {
        zluda::os::write_file(path, std::string(300000, 'x'));
        std::filesystem::last_write_time(path, std::filesystem::last_write_time(path) - std::chrono::hours(1));
    }
    std::filesystem::remove(entry);
    run("CUDA_CACHE_MAXSIZE=200K");
    CHECK(
        (std::filesystem::exists(entry) && !std::filesystem::exists(old_entry) && std::filesystem::exists(users_file)));

    CHECK_THAT(run("CUDA_CACHE_PATH=" + users_file), Contains("kernels will be compiled again next time"));
}

#ifndef _WIN32
TEST_CASE("after a fork, calls fail in the child and go on in the parent") {
    Session session(Session::Forms::legacy);
    const pid_t child = fork();
    if (child == 0) _exit(cuCtxSynchronize());
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child);
    CHECK(WEXITSTATUS(status) == CUDA_ERROR_NOT_INITIALIZED);
    OK(session.add_to_cells(1, nullptr));
    CHECK(session.cell_value() == 1);
}
#endif
