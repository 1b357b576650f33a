// The driver's services to our maths libraries.
#include "zluda/driver/core/library_table.h"

#include "backend/native.h"
#include "cpu_backend/checks/memory_map.h"
#include "zluda/driver/core/ending.h"
#include "zluda/driver/core/stream.h"
#include "zluda/driver/memory/allocation.h"

namespace zluda::driver {
namespace {

/// The queue's threads, which begin no more parts once an exit has given the work up.
class StoppableThreads final : public backend::HostThreads {
public:
    explicit StoppableThreads(void* queue) : threads_(*static_cast<HostThreads*>(queue)) {}

    uint32_t count() const override { return threads_.count(); }
    const Error* fault() const override { return threads_.fault(); }
    void share_out(uint64_t parts, void (*run)(void*, uint64_t), void* argument) override {
        run_ = run, argument_ = argument;
        const auto run_part = [](void* self, uint64_t part) {
            const auto& threads = *static_cast<StoppableThreads*>(self);
            LibraryWork::run_part(threads.run_, threads.argument_, part);
        };
        threads_.share_out(parts, run_part, this);
    }

private:
    HostThreads& threads_;
    void (*run_)(void*, uint64_t) = nullptr;
    void* argument_ = nullptr;
};

const char* backend_name() try {
    const Call call;
    // The checkers see only what kernels do.
    if (cpu::checks::MemoryMap::instance()) return "checked";
    return current_context()->device.info().backend.c_str();
} catch (...) {
    return "";
}

bool is_allocated(uint64_t address, uint64_t bytes) try {
    const Call call;
    allocation_holding(address, bytes);
    return true;
} catch (...) {
    return false;
}

int submit(CUstream stream, NativeWork work) try {
    std::shared_ptr<const NativeWork> owned(new NativeWork(work), [](const NativeWork* ended) {
        ended->release(ended->state);
        delete ended;
    });
    const Call call;
    find_stream(stream)->submit(HostCommand{.native = std::move(owned)});
    return CUDA_SUCCESS;
} catch (...) {
    return report_failure("a tuned library");
}

}  // namespace

void run_native(const std::shared_ptr<const NativeWork>& work, Stream& stream) {
    void* queue = stream.queue().native_handle();
    // The CPU's libraries do the work when they are called; a GPU's only queue it.
    if (stream.context->device.info().backend == "cpu") {
        return stream.call_host([work, queue, unfinished = std::make_shared<LibraryWork>()] {
            StoppableThreads threads(queue);
            work->run(work->state, static_cast<backend::HostThreads*>(&threads));
        });
    }
    stream.begin_work();
    require(work->run(work->state, queue), CUDA_ERROR_NOT_SUPPORTED, "the vendor's library declined the work");
}

const DriverTable& library_table() {
    static constexpr DriverTable table{backend_name, is_allocated, submit};
    return table;
}

}  // namespace zluda::driver
