// Copies and fills. Every copy is first described as a three-dimensional one.
#include <algorithm>

#include "zluda/driver/core/stream.h"
#include "zluda/driver/graph/capture.h"
#include "zluda/driver/memory/allocation.h"
#include "zluda/driver/memory/array.h"
#include "zluda/driver/memory/pool.h"

namespace zluda::driver {
namespace {

/// One side of a copy.
struct Place {
    CUmemorytype type;
    Address address = 0;
    CUarray array = nullptr;
    size_t x = 0, y = 0, z = 0;
    size_t pitch = 0, height = 0;
};

Place on_host(const void* pointer) { return {CU_MEMORYTYPE_HOST, address_of(pointer)}; }
Place on_device(Address address) { return {CU_MEMORYTYPE_DEVICE, address}; }
Place in_array(CUarray array, size_t offset) { return {CU_MEMORYTYPE_ARRAY, 0, array, offset}; }
Place anywhere(Address address) { return {CU_MEMORYTYPE_UNIFIED, address}; }

CUDA_MEMCPY3D describe(const Place& to, const Place& from, size_t width, size_t height = 1, size_t depth = 1) {
    const auto host = [](const Place& p) { return pointer_to(p.type == CU_MEMORYTYPE_HOST ? p.address : 0); };
    const auto device = [](const Place& p) { return p.type == CU_MEMORYTYPE_HOST ? 0 : p.address; };
    return {from.x,     from.y,      from.z,   0,         from.type, host(from), device(from), from.array, nullptr,
            from.pitch, from.height, to.x,     to.y,      to.z,      0,          to.type,      host(to),   device(to),
            to.array,   nullptr,     to.pitch, to.height, width,     height,     depth};
}

/// From any revision of the structures for two and three dimensions.
template <typename Description>
std::pair<Place, Place> places_of(const Description& d) {
    const auto address = [](CUmemorytype type, const void* host, Address device) {
        return type == CU_MEMORYTYPE_HOST ? address_of(host) : device;
    };
    Place to{d.dstMemoryType, address(d.dstMemoryType, d.dstHost, d.dstDevice), d.dstArray, d.dstXInBytes, d.dstY};
    Place from{d.srcMemoryType, address(d.srcMemoryType, d.srcHost, d.srcDevice), d.srcArray, d.srcXInBytes, d.srcY};
    to.pitch = d.dstPitch;
    from.pitch = d.srcPitch;
    if constexpr (requires { d.Depth; }) {
        require(d.dstLOD == 0 && d.srcLOD == 0, "the level of detail must be 0");
        to.z = d.dstZ;
        from.z = d.srcZ;
        to.height = d.dstHeight;
        from.height = d.srcHeight;
    }
    return {to, from};
}

template <typename Description>
CUDA_MEMCPY3D describe(const Description* description) {
    const auto [to, from] = places_of(required(description));
    size_t depth = 1;
    if constexpr (requires { description->Depth; }) depth = description->Depth;
    return describe(to, from, description->WidthInBytes, description->Height, depth);
}

/// `a * b + c`
uint64_t checked_offset(uint64_t a, uint64_t b, uint64_t c) {
    uint64_t result = 0;
    require(!__builtin_mul_overflow(a, b, &result) && !__builtin_add_overflow(result, c, &result),
            "the extent exceeds the address space");
    return result;
}

struct Resolved {
    Address address;
    uint64_t pitch, slice_pitch;
    bool pageable = false, on_host = false;
};

Resolved resolve(const Place& place, uint64_t width, uint64_t height, uint64_t depth) {
    const auto offset_in = [&](uint64_t pitch, uint64_t slice_pitch) {
        return checked_offset(place.z, slice_pitch, checked_offset(place.y, pitch, place.x));
    };
    if (place.type == CU_MEMORYTYPE_ARRAY) {
        const auto array = find<Array>(place.array);
        const auto fits = [](uint64_t at, uint64_t count, uint64_t all) { return at <= all && count <= all - at; };
        require(fits(place.x, width, array->row_bytes) && fits(place.y, height, array->rows) &&
                    fits(place.z, depth, array->slices),
                "the copy does not fit its array");
        return {array->address() + offset_in(array->pitch, array->slice_pitch()), array->pitch, array->slice_pitch()};
    }
    require(
        place.type == CU_MEMORYTYPE_HOST || place.type == CU_MEMORYTYPE_DEVICE || place.type == CU_MEMORYTYPE_UNIFIED,
        "the type of memory is unknown");
    require(place.address != 0, "an address is null");
    const uint64_t pitch = place.pitch ? place.pitch : checked_offset(1, place.x, width);
    const uint64_t rows = place.height ? place.height : checked_offset(1, place.y, height);
    require(pitch >= width || (height == 1 && depth == 1), "the pitch is less than the width");
    require(rows >= height || depth == 1, "the height of a slice is less than that of the copy");
    const uint64_t slice_pitch = checked_offset(pitch, rows, 0);
    const Address address = checked_offset(1, place.address, offset_in(pitch, slice_pitch));
    const uint64_t bytes = checked_offset(depth - 1, slice_pitch, checked_offset(height - 1, pitch, width));

    // Only part of a host range may be registered.
    const Allocation* known = allocation_at(address);
    const bool partly_registered =
        known && known->origin == Allocation::Origin::registered && bytes > known->bytes - known->offset_of(address);
    if (place.type != CU_MEMORYTYPE_DEVICE && (!known || partly_registered)) {
        return {address, pitch, slice_pitch, true, true};
    }
    const Allocation& memory = allocation_holding(address, bytes);
    return {address, pitch, slice_pitch, false,
            memory.kind != backend::MemoryKind::device || memory.synchronous_copies};
}

bool is_empty(const CUDA_MEMCPY3D& description) {
    return description.WidthInBytes == 0 || description.Height == 0 || description.Depth == 0;
}

/// The program may reuse pageable memory as soon as we return. A small source is set aside, so that we need not wait.
bool stage_source(CopyCommand& command, Stream& stream) {
    constexpr uint64_t max_staged_bytes = 256 << 10;
    backend::Copy& slice = command.slice;
    if (command.description.Depth > 1 || slice.row_bytes * slice.rows > max_staged_bytes) return false;
    const auto staged = std::make_shared<std::string>();
    for (uint64_t row = 0; row < slice.rows; ++row) {
        staged->append(static_cast<const char*>(pointer_to(slice.source + row * slice.source_pitch)), slice.row_bytes);
    }
    slice.source = address_of(staged->data());
    slice.source_pitch = slice.row_bytes;
    try {
        run(command, stream);
    } catch (const Error&) {
        stream.keep(staged);  // Some of its rows may have been queued.
        throw;
    }
    stream.keep(staged);
    return true;
}

void copy_async(CopyCommand command, Stream& stream) {
    if (is_empty(command.description)) return;
    if (stream.capture) return stream.submit(command);
    if (command.involves_host) {
        require_pool_access(command.slice.source, stream.context->device, CU_MEM_ACCESS_FLAGS_PROT_READ);
        require_pool_access(command.slice.destination, stream.context->device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    }
    if (command.from_pageable && !command.to_pageable && stage_source(command, stream)) return;
    run(command, stream);
    if (command.from_pageable || command.to_pageable) stream.synchronize();
}

void copy_async(const CUDA_MEMCPY3D& description, CUstream handle) {
    const auto stream = find_stream(handle);
    copy_async(copy_command(description), *stream);
}

/// Contexts take turns on an NVIDIA GPU, so a program gets away with launching in one and reading back in another.
void follow_own_launch(const CopyCommand& command, Stream& stream) {
    const auto other = try_find<Stream>(this_thread().last_legacy_launch);
    if (!other || other->context == stream.context || &other->context->device != &stream.context->device) return;
    const Allocation* source = allocation_at(command.slice.source);
    if (command.involves_host && source && !source->is_host_memory()) stream.wait_for(*other);
}

void copy_now(const CUDA_MEMCPY3D& description) {
    const auto stream = find_stream(nullptr);
    forbid_waiting_for_capture(*stream);
    const CopyCommand command = copy_command(description);
    follow_own_launch(command, *stream);
    run(command, *stream);
    if (command.involves_host) stream->synchronize();
}

void fill_async(Address address, size_t pitch, uint32_t value, uint32_t element_bytes, size_t width, size_t height,
                CUstream handle) {
    const auto stream = find_stream(handle);
    if (width > 0 && height > 0) stream->submit(fill_command({address, value, element_bytes, width, height, pitch}));
}

/// It waits only if the host could see the difference.
void fill_now(Address address, size_t pitch, uint32_t value, uint32_t element_bytes, size_t width, size_t height) {
    const auto stream = find_stream(nullptr);
    forbid_waiting_for_capture(*stream);
    fill_async(address, pitch, value, element_bytes, width, height, nullptr);
    const Allocation* memory = allocation_at(address);
    if (memory && (memory->kind != backend::MemoryKind::device || memory->synchronous_copies)) stream->synchronize();
}

void require_contexts(CUcontext first, CUcontext second) {
    for (CUcontext context : {first, second}) find<Context>(context, CUDA_ERROR_INVALID_CONTEXT);
}

/// It comes after the default streams' earlier work in both contexts, and before their later work.
void copy_between_contexts(const CUDA_MEMCPY3D& description, CUcontext to, CUcontext from) {
    const auto stream = find_stream(nullptr);
    Stream* const others[] = {&usable_context(to)->legacy_stream(), &usable_context(from)->legacy_stream()};
    const CopyCommand command = copy_command(description);
    forbid_waiting_for_capture(*stream);
    for (Stream* other : others) {
        other->begin_work();
        stream->wait_for(*other);
    }
    run(command, *stream);
    for (Stream* other : others) other->wait_for(*stream);
    if (command.involves_host) stream->synchronize();
}

void require_order(CUmemcpySrcAccessOrder order) {
    require(order >= CU_MEMCPY_SRC_ACCESS_ORDER_STREAM && order <= CU_MEMCPY_SRC_ACCESS_ORDER_ANY,
            "the order of access is invalid");
}

/// Nothing is queued unless all of it is valid.
void copy_batch(CUstream handle, size_t count, size_t* failed_index,
                const std::function<std::pair<CUDA_MEMCPY3D, CUmemcpySrcAccessOrder>(size_t)>& operation) {
    set_if_wanted(failed_index, SIZE_MAX);
    const auto stream = find_stream(handle);
    require(count > 0 && stream->role != Stream::Role::legacy, "the batch is empty, or the stream is the legacy one");
    forbid_waiting_for_capture(*stream);
    std::vector<CopyCommand> commands;
    bool reads_during_call = false;
    for (size_t i = 0; i < count; ++i) {
        set_if_wanted(failed_index, i);
        const auto [description, order] = operation(i);
        require_order(order);
        reads_during_call |= order == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
        commands.push_back(copy_command(description));
    }
    set_if_wanted(failed_index, SIZE_MAX);
    for (const CopyCommand& command : commands) run(command, *stream);
    if (reads_during_call) stream->synchronize();
}

CUDA_MEMCPY3D describe(const CUDA_MEMCPY3D_BATCH_OP& operation) {
    size_t element_bytes = 1;
    for (const CUmemcpy3DOperand* operand : {&operation.src, &operation.dst}) {
        if (operand->type == CU_MEMCPY_OPERAND_TYPE_POINTER) continue;
        require(operand->type == CU_MEMCPY_OPERAND_TYPE_ARRAY, "the type of an operand is unknown");
        element_bytes = find<Array>(operand->op.array.array)->format.bytes();
    }
    const auto place_of = [&](const CUmemcpy3DOperand& operand) -> Place {
        if (operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY) {
            const CUoffset3D& at = operand.op.array.offset;
            return {CU_MEMORYTYPE_ARRAY, 0, operand.op.array.array, at.x * element_bytes, at.y, at.z};
        }
        const auto& pointer = operand.op.ptr;
        return {.type = CU_MEMORYTYPE_UNIFIED,
                .address = pointer.ptr,
                .pitch = pointer.rowLength * element_bytes,
                .height = pointer.layerHeight};
    };
    const CUextent3D& extent = operation.extent;
    return describe(place_of(operation.dst), place_of(operation.src), checked_offset(extent.width, element_bytes, 0),
                    extent.height, extent.depth);
}

}  // namespace

CopyCommand copy_command(const CUDA_MEMCPY3D& description) {
    if (is_empty(description)) return {description};
    const auto [to_place, from_place] = places_of(description);
    const Resolved to = resolve(to_place, description.WidthInBytes, description.Height, description.Depth);
    const Resolved from = resolve(from_place, description.WidthInBytes, description.Height, description.Depth);
    return {
        .description = description,
        .slice = {to.address, from.address, description.WidthInBytes, description.Height, to.pitch, from.pitch},
        .destination_slice_pitch = to.slice_pitch,
        .source_slice_pitch = from.slice_pitch,
        .to_pageable = to.pageable,
        .from_pageable = from.pageable,
        .involves_host = to.on_host || from.on_host,
    };
}

void run(const CopyCommand& command, Stream& stream) {
    if (is_empty(command.description)) return;
    backend::Copy slice = command.slice;
    uint64_t slices = command.description.Depth;
    if (command.destination_slice_pitch == slice.rows * slice.destination_pitch &&
        command.source_slice_pitch == slice.rows * slice.source_pitch) {
        slice.rows *= std::exchange(slices, 1);
    }
    if (slice.rows == 1 || (slice.destination_pitch == slice.row_bytes && slice.source_pitch == slice.row_bytes)) {
        slice.row_bytes *= std::exchange(slice.rows, 1);
        slice.destination_pitch = slice.source_pitch = slice.row_bytes;
    }
    backend::Queue& queue = stream.begin_work();
    for (; slices > 0; --slices) {
        queue.copy(slice);
        slice.destination += command.destination_slice_pitch;
        slice.source += command.source_slice_pitch;
    }
}

FillCommand fill_command(const backend::Fill& fill) {
    const uint32_t size = fill.element_bytes;
    require(size == 1 || size == 2 || size == 4, "an element has 1, 2 or 4 bytes");
    require(fill.row_elements > 0 && fill.rows > 0, "the fill is empty");
    const uint64_t row_bytes = checked_offset(fill.row_elements, size, 0);
    require(fill.destination % size == 0 && (fill.rows == 1 || fill.pitch % size == 0), "the address is misaligned");
    require(fill.rows == 1 || fill.pitch >= row_bytes, "the pitch is less than the width");
    allocation_holding(fill.destination, checked_offset(fill.rows - 1, fill.pitch, row_bytes));
    return {fill};
}

void run(const FillCommand& command, Stream& stream) {
    backend::Fill fill = command.fill;
    fill.value &= UINT32_MAX >> (32 - 8 * fill.element_bytes);
    stream.begin_work().fill(fill);
}

void api::cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    copy_now(describe(anywhere(to), anywhere(from), bytes));
}

void api::cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    copy_async(describe(anywhere(to), anywhere(from), bytes), stream);
}

void api::cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
    copy_now(describe(on_device(to), on_host(from), bytes));
}

void api::cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
    copy_async(describe(on_device(to), on_host(from), bytes), stream);
}

void api::cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) {
    copy_now(describe(on_host(to), on_device(from), bytes));
}

void api::cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
    copy_async(describe(on_host(to), on_device(from), bytes), stream);
}

void api::cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    copy_now(describe(on_device(to), on_device(from), bytes));
}

void api::cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    copy_async(describe(on_device(to), on_device(from), bytes), stream);
}

void api::cuMemcpyHtoA_v2(CUarray to, size_t to_offset, const void* from, size_t bytes) {
    copy_now(describe(in_array(to, to_offset), on_host(from), bytes));
}

void api::cuMemcpyHtoAAsync_v2(CUarray to, size_t to_offset, const void* from, size_t bytes, CUstream stream) {
    copy_async(describe(in_array(to, to_offset), on_host(from), bytes), stream);
}

void api::cuMemcpyAtoH_v2(void* to, CUarray from, size_t from_offset, size_t bytes) {
    copy_now(describe(on_host(to), in_array(from, from_offset), bytes));
}

void api::cuMemcpyAtoHAsync_v2(void* to, CUarray from, size_t from_offset, size_t bytes, CUstream stream) {
    copy_async(describe(on_host(to), in_array(from, from_offset), bytes), stream);
}

void api::cuMemcpyDtoA_v2(CUarray to, size_t to_offset, CUdeviceptr from, size_t bytes) {
    copy_now(describe(in_array(to, to_offset), on_device(from), bytes));
}

void api::cuMemcpyAtoD_v2(CUdeviceptr to, CUarray from, size_t from_offset, size_t bytes) {
    copy_now(describe(on_device(to), in_array(from, from_offset), bytes));
}

void api::cuMemcpyAtoA_v2(CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t bytes) {
    copy_now(describe(in_array(to, to_offset), in_array(from, from_offset), bytes));
}

void api::cuMemcpy2D_v2(const CUDA_MEMCPY2D* copy) { copy_now(describe(copy)); }
void api::cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D* copy) { copy_now(describe(copy)); }
void api::cuMemcpy3D_v2(const CUDA_MEMCPY3D* copy) { copy_now(describe(copy)); }
void api::cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* copy, CUstream stream) { copy_async(describe(copy), stream); }
void api::cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* copy, CUstream stream) { copy_async(describe(copy), stream); }

void api::cuMemcpy2D(const CUDA_MEMCPY2D_v1* copy) { copy_now(describe(copy)); }
void api::cuMemcpy2DUnaligned(const CUDA_MEMCPY2D_v1* copy) { copy_now(describe(copy)); }
void api::cuMemcpy3D(const CUDA_MEMCPY3D_v1* copy) { copy_now(describe(copy)); }
void api::cuMemcpy2DAsync(const CUDA_MEMCPY2D_v1* copy, CUstream stream) { copy_async(describe(copy), stream); }
void api::cuMemcpy3DAsync(const CUDA_MEMCPY3D_v1* copy, CUstream stream) { copy_async(describe(copy), stream); }

void api::cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes) {
    require_contexts(to_context, from_context);
    const CUDA_MEMCPY3D description = describe(on_device(to), on_device(from), bytes);
    copy_between_contexts(description, to_context, from_context);
}

void api::cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                            size_t bytes, CUstream stream) {
    require_contexts(to_context, from_context);
    api::cuMemcpyDtoDAsync_v2(to, from, bytes, stream);
}

void api::cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER* copy) {
    const CUDA_MEMCPY3D description = describe(copy);
    copy_between_contexts(description, copy->dstContext, copy->srcContext);
}

void api::cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER* copy, CUstream stream) { copy_async(describe(copy), stream); }

void api::cuMemcpyBatchAsync(CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                             CUmemcpyAttributes* attributes, size_t* first_copies, size_t attribute_count,
                             size_t* failed_index, CUstream stream) {
    require(to && from && sizes && attributes && first_copies && attribute_count > 0, "the batch is empty");
    size_t* const last = first_copies + attribute_count;
    require(first_copies[0] == 0 && std::is_sorted(first_copies, last) && last[-1] < count,
            "the attributes' indices are out of order or out of range");
    copy_batch(stream, count, failed_index, [&](size_t i) {
        const CUmemcpyAttributes& applying = attributes[std::upper_bound(first_copies, last, i) - first_copies - 1];
        return std::pair(describe(anywhere(to[i]), anywhere(from[i]), sizes[i]), applying.srcAccessOrder);
    });
}

void api::cuMemcpyBatchAsync_v2(CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                                CUmemcpyAttributes* attributes, size_t* first_copies, size_t attribute_count,
                                CUstream stream) {
    api::cuMemcpyBatchAsync(to, from, sizes, count, attributes, first_copies, attribute_count, nullptr, stream);
}

void api::cuMemcpy3DBatchAsync(size_t count, CUDA_MEMCPY3D_BATCH_OP* operations, size_t* failed_index,
                               unsigned long long flags, CUstream stream) {
    require_flags(flags, 0);
    required(operations);
    copy_batch(stream, count, failed_index,
               [&](size_t i) { return std::pair(describe(operations[i]), operations[i].srcAccessOrder); });
}

void api::cuMemcpy3DBatchAsync_v2(size_t count, CUDA_MEMCPY3D_BATCH_OP* operations, unsigned long long flags,
                                  CUstream stream) {
    api::cuMemcpy3DBatchAsync(count, operations, nullptr, flags, stream);
}

void api::cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count) {
    fill_now(to, 0, value, sizeof value, count, 1);
}

void api::cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
    fill_async(to, 0, value, sizeof value, count, 1, stream);
}

void api::cuMemsetD2D8_v2(CUdeviceptr to, size_t pitch, unsigned char value, size_t width, size_t height) {
    fill_now(to, pitch, value, sizeof value, width, height);
}

void api::cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, unsigned char value, size_t width, size_t height,
                            CUstream stream) {
    fill_async(to, pitch, value, sizeof value, width, height, stream);
}

void api::cuMemsetD16_v2(CUdeviceptr to, unsigned short value, size_t count) {
    fill_now(to, 0, value, sizeof value, count, 1);
}

void api::cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
    fill_async(to, 0, value, sizeof value, count, 1, stream);
}

void api::cuMemsetD2D16_v2(CUdeviceptr to, size_t pitch, unsigned short value, size_t width, size_t height) {
    fill_now(to, pitch, value, sizeof value, width, height);
}

void api::cuMemsetD2D16Async(CUdeviceptr to, size_t pitch, unsigned short value, size_t width, size_t height,
                             CUstream stream) {
    fill_async(to, pitch, value, sizeof value, width, height, stream);
}

void api::cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count) {
    fill_now(to, 0, value, sizeof value, count, 1);
}

void api::cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
    fill_async(to, 0, value, sizeof value, count, 1, stream);
}

void api::cuMemsetD2D32_v2(CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height) {
    fill_now(to, pitch, value, sizeof value, width, height);
}

void api::cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height,
                             CUstream stream) {
    fill_async(to, pitch, value, sizeof value, width, height, stream);
}

}  // namespace zluda::driver
