// Runs the ceilings on all cores, in large pages, with helpers that never sleep.
#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "bench/cpu/ceilings.h"
#include "bench/cpu/runner.h"
#include "support/bits.h"
#include "support/error.h"

namespace zluda::bench {
namespace {

class NativeRunner final : public Runner {
public:
    NativeRunner() {
        for (unsigned count = 1; count < std::thread::hardware_concurrency(); ++count) {
            helpers_.emplace_back([this](const std::stop_token& stop) {
                while (!stop.stop_requested()) take_parts();
            });
        }
    }

    std::string version() override { return __VERSION__; }
    bool can_run(const Workload& workload) override { return find_ceiling(workload.name); }

    void prepare(const Workload& workload) override {
        const Launch& launch = workload.launches.front();
        ceiling_ = find_ceiling(workload.name);
        buffers_.clear();
        arguments_ = {.output = upload(Bytes(workload.output_bytes)), .blocks = launch.grid[0] * launch.grid[1]};
        for (size_t index = 0; index < workload.inputs.size(); ++index)
            arguments_.inputs[index] = upload(workload.inputs[index]());
        std::ranges::copy(launch.numbers, arguments_.numbers);
    }
    void launch() override {
        done_ = 0;
        next_ = 0;
    }
    void wait() override {
        while (done_ < parts) take_parts();
    }
    void write_output(const Bytes& output) override { std::memcpy(arguments_.output, output.data(), output.size()); }
    void read_output(Bytes& output) override { std::memcpy(output.data(), arguments_.output, output.size()); }
    void allocate_and_free(size_t) override {
        fail(Status::not_supported, "the ceilings have no overheads to measure");
    }

private:
    static constexpr unsigned parts = 32;

    void take_parts() {
        for (unsigned part = next_; part < parts; part = next_) {
            if (!next_.compare_exchange_weak(part, part + 1)) continue;
            ceiling_(arguments_, arguments_.blocks * part / parts, arguments_.blocks * (part + 1) / parts);
            ++done_;
        }
    }

    void* upload(const Bytes& bytes) {
        constexpr uint64_t page = 2 << 20;
        const uint64_t size = align_up(bytes.size(), page);
        void* memory = buffers_.emplace_back(std::aligned_alloc(page, size), &std::free).get();
        madvise(memory, size, MADV_HUGEPAGE);
        return std::memcpy(memory, bytes.data(), bytes.size());
    }

    Ceiling ceiling_ = nullptr;
    Arguments arguments_{};
    std::vector<std::unique_ptr<void, void (*)(void*)>> buffers_;
    std::atomic<unsigned> next_ = parts, done_ = parts;
    std::vector<std::jthread> helpers_;
};

}  // namespace

std::unique_ptr<Runner> make_native_runner() { return std::make_unique<NativeRunner>(); }

}  // namespace zluda::bench
