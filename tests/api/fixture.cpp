#include "tests/api/fixture.h"

#include <map>
#include <numeric>
#include <optional>

#include "support/format.h"
#include "support/os/environment.h"
#include "support/os/file.h"
#include "support/os/process.h"
#include "support/os/program.h"

namespace api_test {

void expect(CUresult wanted, CUresult result, const char* call, const char* file, int line) {
    if (result == wanted) {
        SUCCEED();
        return;
    }
    char log[300];
    size_t size = sizeof log;
    if (cuLogsDumpToMemory(nullptr, log, &size, 0) != CUDA_SUCCESS) log[0] = '\0';
    FAIL(file << ":" << line << ": " << call << " gave " << result << ", not " << wanted << "\n" << log);
}

const char* const kernels_ptx = R"(.version 7.0
.target sm_70
.address_size 64
.visible .global .align 4 .u32 factor = 3;
.visible .global .attribute(.managed) .align 4 .u32 shared_count = 7;
.visible .entry add(.param .u64 cells, .param .u32 amount) {
    .reg .b32 %r<5>; .reg .b64 %d<2>;
    ld.param.u64 %d0, [cells]; ld.param.u32 %r0, [amount];
    mov.u32 %r1, %tid.x; mov.u32 %r2, %ctaid.x; mov.u32 %r3, %ntid.x;
    mad.lo.u32 %r1, %r2, %r3, %r1;
    mad.wide.u32 %d1, %r1, 4, %d0;
    ld.global.u32 %r4, [%d1]; add.u32 %r4, %r4, %r0; st.global.u32 [%d1], %r4;
    ret;
}
.visible .entry scale(.param .u64 cells) {
    .reg .b32 %r<3>; .reg .b64 %d<2>;
    ld.param.u64 %d0, [cells]; ld.global.u32 %r0, [factor];
    mov.u32 %r1, %tid.x;
    mad.wide.u32 %d1, %r1, 4, %d0;
    ld.global.u32 %r2, [%d1]; mul.lo.u32 %r2, %r2, %r0; st.global.u32 [%d1], %r2;
    ret;
}
)";

std::string module_text(const std::string& body) { return ".version 8.0\n.target sm_80\n.address_size 64\n" + body; }

Session::Session(Forms forms) {
    use_per_thread_forms = forms == Forms::both && GENERATE(0, 1);
    OK(cuInit(0));
    OK(cuCtxCreate_v4(&context, nullptr, 0, 0));
    OK(cuModuleLoadData(&module, kernels_ptx));
    OK(cuModuleGetFunction(&add, module, "add"));
    OK(cuModuleGetFunction(&scale, module, "scale"));
    cells = upload(Ints(cell_count));
    stream = new_stream();
}

Session::~Session() {
    cuCtxDestroy_v2(context);
    use_per_thread_forms = false;
}

CUresult Session::add_to_cells(int amount, CUstream queue) { return launch(add, cell_count, queue, {&cells, &amount}); }

int Session::cell_value() const {
    const Ints values = download(cells, cell_count);
    REQUIRE(values == Ints(cell_count, values[0]));
    return values[0];
}

Gate::Gate(CUstream stream) {
    using Opening = std::future<void>;
    const auto wait = [](void* opening) { std::unique_ptr<Opening>(static_cast<Opening*>(opening))->wait(); };
    OK(cuLaunchHostFunc(stream, wait, new Opening(opened_.get_future())));
}

void Gate::open() {
    if (!is_open_) opened_.set_value();
    is_open_ = true;
}

int attribute(CUdevice_attribute which) {
    int value = 0;
    OK(cuDeviceGetAttribute(&value, which, 0));
    return value;
}

int device_count() {
    int count = 0;
    OK(cuDeviceGetCount(&count));
    return count;
}

CUstream new_stream(unsigned flags) {
    CUstream stream = nullptr;
    OK(cuStreamCreate(&stream, flags));
    return stream;
}

CUevent new_event(unsigned flags) {
    CUevent event = nullptr;
    OK(cuEventCreate(&event, flags));
    return event;
}

CUdeviceptr upload(const Ints& values) {
    CUdeviceptr address = 0;
    OK(cuMemAlloc_v2(&address, values.size() * sizeof(int)));
    OK(cuMemcpyHtoD_v2(address, values.data(), values.size() * sizeof(int)));
    return address;
}

Ints download(CUdeviceptr address, size_t count) {
    Ints values(count);
    OK(cuCtxSynchronize());
    OK(cuMemcpyDtoH_v2(values.data(), address, count * sizeof(int)));
    return values;
}

Ints counting(size_t count) {
    Ints values(count);
    std::iota(values.begin(), values.end(), 0);
    return values;
}

CUresult launch(CUfunction function, unsigned threads, CUstream stream, std::vector<void*> arguments) {
    return cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, stream, arguments.data(), nullptr);
}

std::string scratch_path(const std::string& name) {
    static const zluda::os::TemporaryFolder folder;
    return folder.path() + "/" + name;
}

std::string run_child(const std::string& test, const std::vector<std::string>& settings) {
    // The driver has read its settings by now, so the variables can change for a moment.
    std::map<std::string, std::optional<std::string>> before;
    const auto set = [&](const std::string& name, const std::optional<std::string>& value) {
        before.try_emplace(name, zluda::os::find_variable(name.c_str()));
        zluda::os::set_variable(name.c_str(), value);
    };
    set("ZLUDA_TEST_EVERY_CALL", std::nullopt);
    for (const std::string& setting : settings)
        set(setting.substr(0, setting.find('=')), setting.substr(setting.find('=') + 1));
    std::string output;
    const int status =
        zluda::os::run_and_read({zluda::os::program_path(), test}, [&](std::string_view text) { output += text; });
    for (const auto& [name, value] : before) zluda::os::set_variable(name.c_str(), value);
    INFO(output);
    REQUIRE(status == 0);
    REQUIRE_THAT(output, Catch::Contains("All tests passed"));
    return output;
}

std::string to_hex(const void* data, size_t bytes) {
    std::string text;
    for (size_t i = 0; i < bytes; ++i) text += zluda::format("{:02x}", static_cast<const uint8_t*>(data)[i]);
    return text;
}

void from_parent(const char* variable, void* data, size_t bytes) {
    const char* text = std::getenv(variable);
    REQUIRE(text);
    REQUIRE(std::strlen(text) == 2 * bytes);
    for (size_t i = 0; i < bytes; ++i)
        static_cast<uint8_t*>(data)[i] = std::stoi(std::string(text + 2 * i, 2), nullptr, 16);
}

}  // namespace api_test
