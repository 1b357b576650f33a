// measure cuda|opencl|native FOLDER [KERNEL...]: prints a line of JSON for each measurement. The first run into a
// folder leaves its outputs there, and later ones are compared with them. measure inputs FOLDER: writes the inputs that
// real_kernels.py needs.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "bench/cpu/runner.h"
#include "support/error.h"
#include "support/log.h"

namespace zluda::bench {
namespace {

/// The shortest of many runs, which is what other programs on the machine disturb least.
template <typename Work>
double best_seconds(Work work) {
    // For slow modes: the processor time of one run.
    if (std::getenv("MEASURE_ONCE")) {
        const std::clock_t start = std::clock();
        work();
        return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    }
    using Clock = std::chrono::steady_clock;
    double best = INFINITY;
    const auto deadline = Clock::now() + std::chrono::milliseconds(400);
    for (int run = 0; run < 8 || Clock::now() < deadline; ++run) {
        const auto start = Clock::now();
        work();
        best = std::min(best, std::chrono::duration<double>(Clock::now() - start).count());
    }
    return best;
}

template <typename Value>
std::vector<Value> values_of(const Bytes& bytes) {
    std::vector<Value> values(bytes.size() / sizeof(Value));
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
}

bool agrees(const Workload& workload, const Bytes& output, const Bytes& reference) {
    size_t differences = 0;
    if (workload.output == Workload::Output::integers) {
        const auto ours = values_of<uint32_t>(output), theirs = values_of<uint32_t>(reference);
        for (size_t index = 0; index < ours.size(); ++index) differences += ours[index] != theirs[index];
    } else {
        const auto ours = values_of<float>(output), theirs = values_of<float>(reference);
        float largest = 0;
        for (const float value : theirs) largest = std::max(largest, std::abs(value));
        for (size_t index = 0; index < ours.size(); ++index)
            differences += !(std::abs(ours[index] - theirs[index]) <= 1e-5F * largest);
    }
    return static_cast<double>(differences) <= workload.tolerated * static_cast<double>(output.size()) / 4;
}

void write(const std::filesystem::path& file, const Bytes& bytes) {
    std::ofstream(file, std::ios::binary).write(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

bool check_output(const Workload& workload, const Bytes& output, const std::filesystem::path& file) {
    if (!std::filesystem::exists(file)) write(file, output);
    Bytes reference(output.size());
    std::ifstream(file, std::ios::binary).read(reinterpret_cast<char*>(reference.data()), reference.size());
    return std::ranges::count(output, 0) < std::ssize(output) && agrees(workload, output, reference);
}

void report(const char* kind, const std::string& name, double seconds, bool is_right) {
    std::puts(format(R"({{"kind": "{}", "name": "{}", "seconds": {}, "agrees": {}}})", kind, name, seconds, is_right)
                  .c_str());
}

void measure_kernel(Runner& runner, const Workload& workload, const std::filesystem::path& folder) {
    const auto run = [&] {
        runner.launch();
        runner.wait();
    };
    runner.prepare(workload);
    run();
    const double seconds = best_seconds(run);
    // A busy kernel has been compiled again by now, and that code is the one to check.
    Bytes output(workload.output_bytes);
    runner.write_output(output);
    run();
    runner.read_output(output);
    report("kernel", workload.name, seconds, check_output(workload, output, folder / workload.name));
}

void measure_overheads(Runner& runner) {
    const Workload empty{"empty", {{{1, 1}, {32, 1}, {0}}}, Workload::Output::integers, 256};
    if (!runner.can_run(empty)) return;
    runner.prepare(empty);
    Bytes output(empty.output_bytes);
    const auto each = [&](const char* name, auto step) {
        constexpr int repeats = 1000;
        const double seconds = best_seconds([&] {
            for (int count = 0; count < repeats; ++count) step();
            runner.wait();
        });
        report("overhead", name, seconds / repeats, true);
    };
    each("empty launch", [&] { runner.launch(); });
    each("launch and wait", [&] {
        runner.launch();
        runner.wait();
    });
    each("copy of 256 bytes", [&] { runner.read_output(output); });
    each("allocate and free 64 KiB", [&] { runner.allocate_and_free(64 << 10); });
}

void write_inputs(const std::filesystem::path& folder) {
    for (const Workload& workload : real_workloads()) {
        if (workload.origin != Workload::Origin::framework) continue;
        for (size_t index = 0; index < workload.inputs.size(); ++index)
            write(folder / format("{}.input{}", workload.name, index), workload.inputs[index]());
    }
}

void measure(const std::vector<std::string>& arguments) {
    if (arguments.size() < 2)
        fail(Status::invalid_value, "usage: measure cuda|opencl|native|inputs FOLDER [KERNEL...]");
    if (arguments[0] == "inputs") return write_inputs(arguments[1]);
    const auto runner = arguments[0] == "cuda"     ? make_cuda_runner()
                        : arguments[0] == "native" ? make_native_runner()
                                                   : make_opencl_runner();
    report("version", runner->version(), 0, true);
    const auto is_wanted = [&](const std::string& name) {
        return arguments.size() == 2 || std::find(arguments.begin() + 2, arguments.end(), name) != arguments.end();
    };
    std::vector<Workload> all = own_workloads();
    std::ranges::move(real_workloads(), std::back_inserter(all));
    for (const Workload& workload : all) {
        if (is_wanted(workload.name) && runner->can_run(workload)) measure_kernel(*runner, workload, arguments[1]);
    }
    if (is_wanted("empty")) measure_overheads(*runner);
}

}  // namespace
}  // namespace zluda::bench

int main(int count, char** arguments) {
    try {
        zluda::bench::measure({arguments + 1, arguments + count});
    } catch (const std::exception& error) {
        zluda::tell_user(error.what());
        return 1;
    }
}
