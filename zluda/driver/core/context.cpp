#include "zluda/driver/core/context.h"

#include <algorithm>

#include "support/bits.h"
#include "support/log.h"
#include "zluda/driver/core/ending.h"
#include "zluda/driver/core/stream.h"
#include "zluda/driver/graph/capture.h"
#include "zluda/driver/memory/allocation.h"
#include "zluda/driver/memory/pool.h"

namespace zluda::driver {
namespace {

std::set<Context*>& live_contexts() {
    static auto& contexts = *new std::set<Context*>;
    return contexts;
}

}  // namespace

Context::Context(Device& owner, Role its_role)
    : device(owner), role(its_role), multiprocessors(owner.info().multiprocessors) {
    set_defaults();
    if (role != Role::primary) references = 1;
    live_contexts().insert(this);
}

Context::~Context() { live_contexts().erase(this); }

const std::set<Context*>& Context::all() { return live_contexts(); }

void Context::set_defaults() {
    limits[CU_LIMIT_STACK_SIZE] = 1024;
    limits[CU_LIMIT_PRINTF_FIFO_SIZE] = size_t{8} << 20;
    limits[CU_LIMIT_MALLOC_HEAP_SIZE] = size_t{8} << 20;
    limits[CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH] = 2;
    limits[CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048;
    limits[CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64;
    limits[CU_LIMIT_SHMEM_SIZE] = device.info().shared_bytes_per_block;
    cache_config = CU_FUNC_CACHE_PREFER_NONE;
    shared_config = CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE;
}

void Context::set_limit(CUlimit limit, size_t value) {
    switch (limit) {
    case CU_LIMIT_STACK_SIZE:
        require(value <= size_t{512} << 10, "a thread's stack is limited to 512 KiB");
        value = align_up(value, 16);
        break;
    case CU_LIMIT_PRINTF_FIFO_SIZE:
        require(value <= size_t{1} << 30, "the printf buffer is limited to 1 GiB");
        value = std::max<size_t>(value, 4096);
        break;
    case CU_LIMIT_MALLOC_HEAP_SIZE:
        require(!heap_ || value == limits[limit], "a kernel has already used the heap");
        require(value <= device.info().memory_bytes, CUDA_ERROR_OUT_OF_MEMORY, "the heap would not fit the device");
        break;
    case CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH: require(value <= 24, "launches nest at most 24 deep"); break;
    case CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT: break;
    case CU_LIMIT_MAX_L2_FETCH_GRANULARITY: require(value <= 128, "the granularity is at most 128 bytes"); break;
    case CU_LIMIT_PERSISTING_L2_CACHE_SIZE: value = 0; break;
    default: reject(CUDA_ERROR_UNSUPPORTED_LIMIT, "the limit is unknown or cannot be set");
    }
    limits[limit] = value;
}

void Context::check() const {
    if (fault_) throw ApiError(*fault_);
}

void Context::record_fault(CUresult code, const std::string& message) {
    if (fault_) return;
    fault_.emplace(code, message);
    // A failed assertion has spoken for itself.
    if (code != CUDA_ERROR_ASSERT) tell_user(message);
}

void Context::collect(const std::optional<Error>& failure) {
    std::erase_if(streams, [](const auto& stream) { return stream->collect(); });
    if (failure) record_fault(code_of(failure->status()), failure->what());
    check();
}

void Context::await(const std::function<void()>& wait) {
    std::optional<Error> failure;
    try {
        const Unlocked unlocked;
        wait();
    } catch (const Error& error) {
        failure = error;
    }
    collect(failure);
    release_spare_pool_memory();
}

bool Context::poll(const std::function<bool()>& is_done) {
    std::optional<Error> failure;
    try {
        if (!is_done()) return false;
    } catch (const Error& error) {
        failure = error;
    }
    collect(failure);
    return true;
}

void Context::wait_for_streams() {
    std::vector<std::shared_ptr<Stream>> waited;
    for (Context* other : all()) {
        if (other == this || &other->root() == this) {
            waited.insert(waited.end(), other->streams.begin(), other->streams.end());
        }
    }
    // A fault in one stream must not cut short the wait for the others.
    std::vector<std::optional<Error>> failures(waited.size());
    {
        const Unlocked unlocked;
        for (size_t i = 0; i < waited.size(); ++i) {
            try {
                waited[i]->queue().synchronize();
            } catch (const Error& error) {
                failures[i] = error;
            }
        }
    }
    for (size_t i = 0; i < waited.size(); ++i) {
        if (waited[i]->collect()) std::erase(waited[i]->context->streams, waited[i]);
        if (failures[i]) waited[i]->context->record_fault(code_of(failures[i]->status()), failures[i]->what());
    }
    release_spare_pool_memory();
}

void Context::synchronize() {
    forbid_waiting_for_captures(*this);
    wait_for_streams();
    check();
}

void Context::drain() { root().wait_for_streams(); }

void Context::reset() {
    refuse_to_hold_up_exit();
    const auto self = shared(*this);
    closing = true;
    wait_for_streams();
    {
        const auto stored = std::exchange(storage, {});
        const Unlocked unlocked;
        for (const auto& [key, entry] : stored) {
            if (entry.destroy) entry.destroy(handle_of(*this), key, entry.value);
        }
    }
    // Other threads may have queued more meanwhile.
    while (!std::all_of(streams.begin(), streams.end(), [](const auto& stream) { return stream->is_finished(); })) {
        wait_for_streams();
    }
    for (const auto& stream : std::exchange(streams, {})) stream->close();
    legacy_stream_ = side_stream_ = nullptr;
    withdraw_objects_of(*this);
    report_leaks(this);
    remove_allocations_of(*this);
    heap_ = nullptr;
    fault_.reset();
    peers.clear();
    for (Context* other : all()) other->peers.erase(handle_of(*this));
    set_defaults();
    active = has_barrier = false;
    closing = false;
}

Stream& Context::legacy_stream() {
    if (!legacy_stream_) legacy_stream_ = Stream::open(*this, Stream::Role::legacy);
    return *legacy_stream_;
}

Stream& Context::side_stream() {
    if (!side_stream_) side_stream_ = Stream::open(*this, Stream::Role::ordinary, CU_STREAM_NON_BLOCKING);
    return *side_stream_;
}

Address Context::heap() {
    const size_t bytes = limits[CU_LIMIT_MALLOC_HEAP_SIZE];
    if (!heap_ && bytes > 0) {
        auto heap = std::make_unique<Buffer>(device, bytes);
        device.zero(heap->address, bytes);
        add_allocation(
            {Allocation::Origin::internal, backend::MemoryKind::device, heap->address, bytes, &device, this});
        heap_ = std::move(heap);
    }
    return heap_ ? heap_->address : 0;
}

std::shared_ptr<Context> current_context_unchecked() {
    const std::vector<CUcontext>& stack = this_thread().contexts;
    require(!stack.empty(), CUDA_ERROR_INVALID_CONTEXT, "the thread has no current context");
    return find<Context>(stack.back(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

std::shared_ptr<Context> current_context_if_any() {
    const std::vector<CUcontext>& stack = this_thread().contexts;
    return stack.empty() ? nullptr : try_find<Context>(stack.back());
}

std::shared_ptr<Context> usable_context(CUcontext handle) {
    auto context = handle ? find<Context>(handle, CUDA_ERROR_INVALID_CONTEXT) : current_context_unchecked();
    require(context->references > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED, "the primary context is not retained");
    context->check();
    context->active = true;
    return context;
}

void destroy_context(Context& context) {
    const auto kept = shared(context);
    context.reset();
    context.references = 0;
    context.withdraw();
    ThreadState& thread = this_thread();
    thread.own_streams.erase(handle_of(context));
    if (!thread.contexts.empty() && thread.contexts.back() == handle_of(context)) thread.contexts.pop_back();
}

}  // namespace zluda::driver
