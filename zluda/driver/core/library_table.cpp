// The driver's services to our maths libraries.
#include "zluda/driver/core/library_table.h"

#include "cpu_backend/checks/memory_map.h"
#include "zluda/driver/core/stream.h"
#include "zluda/driver/memory/allocation.h"

namespace zluda::driver {
namespace {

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
        return stream.call_host([work, queue] { work->run(work->state, queue); });
    }
    stream.begin_work();
    require(work->run(work->state, queue), CUDA_ERROR_NOT_SUPPORTED, "the vendor's library declined the work");
}

const DriverTable& library_table() {
    static constexpr DriverTable table{backend_name, is_allocated, submit};
    return table;
}

}  // namespace zluda::driver
