// Streams that write a value to memory, or wait for one. Waits are held on the host: vendor streams share hardware
// queues, so a wait on the device could block the very work that is to end it.
#include "zluda/driver/core/event.h"
#include "zluda/driver/memory/allocation.h"

namespace zluda::driver {
namespace {

using Operation = CUstreamBatchMemOpParams;

bool is_wait(const Operation& op) {
    return op.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 || op.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64;
}

/// 0 for an operation without an address.
size_t width_of(const Operation& op) {
    switch (op.operation) {
    case CU_STREAM_MEM_OP_WAIT_VALUE_32:
    case CU_STREAM_MEM_OP_WRITE_VALUE_32: return 4;
    case CU_STREAM_MEM_OP_WAIT_VALUE_64:
    case CU_STREAM_MEM_OP_WRITE_VALUE_64: return 8;
    case CU_STREAM_MEM_OP_BARRIER: return 0;
    case CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES: reject(CUDA_ERROR_NOT_SUPPORTED, "there are no remote writes to flush");
    }
    reject(CUDA_ERROR_INVALID_VALUE, "the operation is unknown");
}

template <typename T>
bool holds(T seen, T value, unsigned comparison) {
    switch (comparison) {
    case CU_STREAM_WAIT_VALUE_GEQ: return static_cast<std::make_signed_t<T>>(seen - value) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ: return seen == value;
    case CU_STREAM_WAIT_VALUE_AND: return (seen & value) != 0;
    default: return static_cast<T>(~(seen | value)) != 0;
    }
}

template <typename T>
void run_wait(Address address, T value, unsigned comparison, Stream& stream) {
    const Allocation& memory = allocation_holding(address, sizeof(T));
    const std::atomic<bool>& closing = stream.context->closing;
    if (const Address on_host = memory.host_address(address)) {
        stream.call_host([=, &closing] {
            const std::atomic_ref<T> cell(*static_cast<T*>(pointer_to(on_host)));
            poll_until([&] { return holds(cell.load(), value, comparison); }, closing);
        });
        return;
    }
    stream.drive_from_host([=, &closing](Stream& inner) {
        inner.context->await([&] {
            const auto is_met = [&] {
                T seen{};
                inner.queue().copy({address_of(&seen), address, sizeof seen});
                inner.queue().synchronize();
                return holds(seen, value, comparison);
            };
            poll_until(is_met, closing);
        });
    });
}

void run_write(const Operation& op, Stream& stream) {
    const Address address =
        allocation_holding(op.writeValue.address, width_of(op)).device_address(op.writeValue.address);
    if (width_of(op) == 4) return stream.begin_work().fill({address, op.writeValue.value, 4, 1});
    const auto value = std::make_shared<uint64_t>(op.writeValue.value64);
    stream.begin_work().copy({address, address_of(value.get()), sizeof *value});
    stream.keep(value);
}

void submit_one(CUstream stream, CUstreamBatchMemOpType type, Address address, uint64_t value, unsigned flags) {
    // Waits and writes have one layout.
    Operation op{};
    op.waitValue = {.operation = type, .address = address, .value64 = value, .flags = flags};
    api::cuStreamBatchMemOp_v2(stream, 1, &op, 0);
}

}  // namespace

ValueCommand value_command(const Context& context, std::span<const Operation> operations) {
    require(operations.size() <= 256, "a batch has at most 256 operations");
    for (const Operation& op : operations) {
        const size_t width = width_of(op);
        if (width == 0) continue;
        require(op.waitValue.address % width == 0, "the address is misaligned");
        allocation_holding(op.waitValue.address, width);
        require(!is_wait(op) || !(op.waitValue.flags & CU_STREAM_WAIT_VALUE_FLUSH), CUDA_ERROR_NOT_SUPPORTED,
                "there are no remote writes to flush");
        require(op.waitValue.flags <= (is_wait(op) ? 3U : 1U), "a flag is unknown");
    }
    return {handle_of(context), {operations.begin(), operations.end()}};
}

void run(const ValueCommand& command, Stream& stream) {
    for (const Operation& op : command.operations) {
        const auto& wait = op.waitValue;
        if (op.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32) {
            run_wait<uint32_t>(wait.address, wait.value, wait.flags, stream);
        } else if (op.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64) {
            run_wait<uint64_t>(wait.address, wait.value64, wait.flags, stream);
        } else if (op.operation != CU_STREAM_MEM_OP_BARRIER) {  // a queue's order already is one
            run_write(op, stream);
        }
    }
}

void api::cuStreamBatchMemOp_v2(CUstream handle, unsigned count, Operation* operations, unsigned flags) {
    require_flags(flags, 0);
    const auto stream = find_stream(handle);
    stream->submit(value_command(*stream->context, required(operations, count)));
}

void api::cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
    submit_one(stream, CU_STREAM_MEM_OP_WAIT_VALUE_32, address, value, flags);
}

void api::cuStreamWaitValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
    submit_one(stream, CU_STREAM_MEM_OP_WAIT_VALUE_64, address, value, flags);
}

void api::cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
    submit_one(stream, CU_STREAM_MEM_OP_WRITE_VALUE_32, address, value, flags);
}

void api::cuStreamWriteValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
    submit_one(stream, CU_STREAM_MEM_OP_WRITE_VALUE_64, address, value, flags);
}

}  // namespace zluda::driver
