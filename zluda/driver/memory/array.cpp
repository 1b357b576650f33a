#include "zluda/driver/memory/array.h"

#include <algorithm>
#include <bit>

#include "support/bits.h"
#include "zluda/driver/core/stream.h"
#include "zluda/driver/graph/capture.h"
#include "zluda/driver/memory/pool.h"
#include "zluda/driver/memory/virtual_memory.h"

namespace zluda::driver {

/// With deferred mapping it is only addresses, until cuMemMapArrayAsync gives it memory.
class ArrayMemory {
public:
    ArrayMemory(Device& device, uint64_t needed, bool deferred)
        : bytes(deferred ? align_up(needed, backend::virtual_memory_granularity) : needed),
          device_(*device.backend),
          buffer_(deferred ? nullptr : allocate_or_reclaim(device, bytes, backend::MemoryKind::device)),
          address_(deferred ? device_.reserve(bytes, backend::virtual_memory_granularity, 0) : buffer_->address) {
        add_allocation({Allocation::Origin::internal, backend::MemoryKind::device, address_, bytes, &device});
    }
    ArrayMemory(const ArrayMemory&) = delete;
    ~ArrayMemory() {
        remove_allocation(address_);
        if (buffer_) return;
        clean_up([this] {
            map(nullptr, 0);
            device_.unreserve(address_, bytes);
        });
    }

    Address address() const { return address_; }
    bool has_memory() const { return buffer_ || mapped_; }
    void require_deferred() const { require(!buffer_, "the array was not created for deferred mapping"); }

    /// Null only unmaps.
    void map(const std::shared_ptr<Physical>& physical, uint64_t offset) {
        if (std::exchange(mapped_, nullptr)) device_.unmap(address_, bytes);
        if (!physical) return;
        physical->memory->map(address_, offset, bytes);
        mapped_ = physical;
        device_.set_access(address_, bytes, backend::Access::read_write);
    }

    const uint64_t bytes;

private:
    backend::Device& device_;
    const std::shared_ptr<Buffer> buffer_;
    const Address address_;
    std::shared_ptr<Physical> mapped_;
};

namespace {

using Descriptor = CUDA_ARRAY3D_DESCRIPTOR;

/// A video format with a plane of brightness, and then one plane of colour pairs or one for each colour.
struct PlanarFormat {
    CUarray_format channel;
    uint32_t colour_width, colour_height;  ///< of the pixels that share a colour
    uint32_t colour_planes = 1;
};

std::optional<PlanarFormat> planar(CUarray_format format) {
    constexpr CUarray_format narrow = CU_AD_FORMAT_UNSIGNED_INT8, wide = CU_AD_FORMAT_UNSIGNED_INT16;
    switch (format) {
    case CU_AD_FORMAT_NV12: return PlanarFormat{narrow, 2, 2};
    case CU_AD_FORMAT_NV16: return PlanarFormat{narrow, 2, 1};
    case CU_AD_FORMAT_P010:
    case CU_AD_FORMAT_P016: return PlanarFormat{wide, 2, 2};
    case CU_AD_FORMAT_P210:
    case CU_AD_FORMAT_P216: return PlanarFormat{wide, 2, 1};
    case CU_AD_FORMAT_YUV444_8bit_SemiPlanar: return PlanarFormat{narrow, 1, 1};
    case CU_AD_FORMAT_YUV444_16bit_SemiPlanar: return PlanarFormat{wide, 1, 1};
    case CU_AD_FORMAT_Y444_PLANAR8: return PlanarFormat{narrow, 1, 1, 2};
    case CU_AD_FORMAT_Y444_PLANAR10: return PlanarFormat{wide, 1, 1, 2};
    default: return std::nullopt;
    }
}

bool depth_is_layers(const Descriptor& d) { return d.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP); }

void check_shape(const Descriptor& d, const Device& device) {
    require_flags(d.Flags, 2 * CUDA_ARRAY3D_VIDEO_ENCODE_DECODE - 1);
    if (d.Flags & CUDA_ARRAY3D_SPARSE) fail(Status::not_supported, "sparse arrays are not supported");
    const bool layered = d.Flags & CUDA_ARRAY3D_LAYERED, cube = d.Flags & CUDA_ARRAY3D_CUBEMAP;
    require(d.Width > 0 && (layered ? d.Depth > 0 : d.Height > 0 || d.Depth == 0), "the extent is invalid");
    require(!cube || (d.Width == d.Height && (layered ? d.Depth % 6 == 0 : d.Depth == 6)),
            "a cube map has six square faces in each layer");
    require(!(d.Flags & CUDA_ARRAY3D_TEXTURE_GATHER) || (d.Height > 0 && d.Depth == 0), "only a 2D array can gather");

    const auto fits = [&](CUdevice_attribute width, CUdevice_attribute height, size_t depth) {
        return d.Width <= static_cast<size_t>(device.attribute(width)) &&
               d.Height <= static_cast<size_t>(device.attribute(height)) && d.Depth <= depth;
    };
    const size_t layers = device.attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS);
    require(depth_is_layers(d) ? fits(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH,
                                      CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_HEIGHT, cube ? 6 * layers : layers)
            : d.Depth > 0
                ? fits(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT,
                       device.attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH))
                : fits(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT, 0),
            "the extent exceeds the device's limits");
}

/// Arrays in one piece of memory.
std::vector<std::shared_ptr<Array>> make_parts(Context& context, const std::vector<Descriptor>& descriptors) {
    forbid_during_capture();
    std::vector<std::shared_ptr<Array>> parts;
    uint64_t bytes = 0;
    for (const Descriptor& d : descriptors) {
        parts.push_back(std::make_shared<Array>(context, d, ElementFormat::of(d.Format, d.NumChannels)));
        parts.back()->offset = align_up(bytes, texture_alignment);
        bytes = parts.back()->offset + parts.back()->bytes();
    }
    const auto memory =
        std::make_shared<ArrayMemory>(context.device, bytes, descriptors[0].Flags & CUDA_ARRAY3D_DEFERRED_MAPPING);
    for (const auto& part : parts) {
        part->memory = memory;
        part->is_part = true;
        part->publish();
    }
    return parts;
}

void report_requirements(CUDA_ARRAY_MEMORY_REQUIREMENTS* result, const Array& array, CUdevice device) {
    find_device(device);
    array.memory->require_deferred();
    required(result) = {array.memory->bytes, backend::virtual_memory_granularity};
}

template <typename Whole>
void destroy_when_idle(const std::shared_ptr<Whole>& whole) {
    forbid_during_capture();
    whole->withdraw();
    whole->context->drain();
}

}  // namespace

Array::Array(Context& owner, const Descriptor& its_descriptor, const ElementFormat& its_format)
    : Object(shared(owner)),
      descriptor(its_descriptor),
      format(its_format),
      row_bytes(divide_up(descriptor.Width, format.side()) * format.bytes()),
      pitch(align_up(row_bytes, texture_pitch_alignment)),
      rows(divide_up(std::max<uint64_t>(descriptor.Height, 1), format.side())),
      slices(std::max<uint64_t>(descriptor.Depth, 1)) {}

Array::~Array() {
    for (const auto& plane : planes) plane->withdraw();
}

Address Array::address() const {
    require(memory->has_memory(), "no memory has been mapped to the array");
    return memory->address() + offset;
}

MipmappedArray::~MipmappedArray() {
    for (const auto& level : levels) level->withdraw();
}

void api::cuArray3DCreate_v2(CUarray* result, const Descriptor* descriptor) {
    required(result);
    Context& context = current_context()->root();
    const Descriptor& d = required(descriptor);
    check_shape(d, context.device);
    const std::optional<PlanarFormat> video = planar(d.Format);
    if (!video) {
        const auto array = make_parts(context, {d})[0];
        array->is_part = false;
        *result = handle_of(*array);
        return;
    }
    require(d.Depth == 0 && d.Height > 0 && d.Width % video->colour_width == 0 && d.Height % video->colour_height == 0,
            "a video frame is two-dimensional, with whole colour samples");
    std::vector<Descriptor> shapes{{d.Width, d.Height, 0, video->channel, 1, d.Flags}};
    shapes.resize(1 + video->colour_planes, {d.Width / video->colour_width, d.Height / video->colour_height, 0,
                                             video->channel, 2 / video->colour_planes, d.Flags});
    auto planes = make_parts(context, shapes);
    const auto frame = create<Array>(context, d, planes[0]->format);
    frame->memory = planes[0]->memory;
    frame->planes = std::move(planes);
    *result = handle_of(*frame);
}

void api::cuArrayCreate_v2(CUarray* result, const CUDA_ARRAY_DESCRIPTOR* descriptor) {
    const Descriptor whole{required(descriptor).Width, descriptor->Height, 0, descriptor->Format,
                           descriptor->NumChannels};
    api::cuArray3DCreate_v2(result, &whole);
}

void api::cuArray3DGetDescriptor_v2(Descriptor* descriptor, CUarray array) {
    required(descriptor) = find<Array>(array)->descriptor;
}

void api::cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR* descriptor, CUarray array) {
    const Descriptor whole = find<Array>(array)->descriptor;
    require(whole.Depth == 0, "the array has three dimensions");
    required(descriptor) = {whole.Width, whole.Height, whole.Format, whole.NumChannels};
}

void api::cuArrayGetPlane(CUarray* result, CUarray handle, unsigned index) {
    const auto array = find<Array>(handle);
    require(index < array->planes.size(), "the array has no such plane");
    required(result) = handle_of(*array->planes[index]);
}

void api::cuArrayDestroy(CUarray handle) {
    const auto array = find<Array>(handle);
    // A level or a plane has no memory of its own to give back.
    if (!array->is_part) destroy_when_idle(array);
}

void api::cuMipmappedArrayCreate(CUmipmappedArray* result, const Descriptor* descriptor, unsigned level_count) {
    required(result);
    Context& context = current_context()->root();
    Descriptor level = required(descriptor);
    check_shape(level, context.device);
    const size_t longest = std::max({level.Width, level.Height, depth_is_layers(level) ? 0 : level.Depth});
    std::vector<Descriptor> levels(std::clamp<unsigned>(level_count, 1, std::bit_width(longest)));
    const auto halve = [](size_t& length) { length = length > 1 ? length / 2 : length; };
    for (Descriptor& next : levels) {
        next = level;
        halve(level.Width);
        halve(level.Height);
        if (!depth_is_layers(level)) halve(level.Depth);
    }
    auto parts = make_parts(context, levels);
    const auto array = create<MipmappedArray>(shared(context));
    array->levels = std::move(parts);
    *result = handle_of(*array);
}

void api::cuMipmappedArrayGetLevel(CUarray* result, CUmipmappedArray handle, unsigned level) {
    const auto array = find<MipmappedArray>(handle);
    require(level < array->levels.size(), "the array has no such level");
    required(result) = handle_of(*array->levels[level]);
}

void api::cuMipmappedArrayDestroy(CUmipmappedArray handle) { destroy_when_idle(find<MipmappedArray>(handle)); }

void api::cuArrayGetMemoryRequirements(CUDA_ARRAY_MEMORY_REQUIREMENTS* result, CUarray array, CUdevice device) {
    report_requirements(result, *find<Array>(array), device);
}

void api::cuMipmappedArrayGetMemoryRequirements(CUDA_ARRAY_MEMORY_REQUIREMENTS* result, CUmipmappedArray array,
                                                CUdevice device) {
    report_requirements(result, *find<MipmappedArray>(array)->levels[0], device);
}

void api::cuMemMapArrayAsync(CUarrayMapInfo* operations, unsigned count, CUstream stream) {
    require(count > 0, "there is no operation");
    // A device cannot queue a change of mapping, so the stream's earlier work is waited for.
    find_stream(stream)->synchronize();
    for (const CUarrayMapInfo& operation : required(operations, count)) {
        const bool mipmapped = operation.resourceType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
        require(mipmapped || operation.resourceType == CU_RESOURCE_TYPE_ARRAY, "the resource is not an array");
        ArrayMemory& memory = mipmapped ? *find<MipmappedArray>(operation.resource.mipmap)->levels[0]->memory
                                        : *find<Array>(operation.resource.array)->memory;
        memory.require_deferred();
        std::shared_ptr<Physical> physical;
        if (operation.memOperationType != CU_MEM_OPERATION_TYPE_UNMAP) {
            require(operation.memOperationType == CU_MEM_OPERATION_TYPE_MAP, "the operation is unknown");
            physical = find<Physical>(operation.memHandle.memHandle, CUDA_ERROR_INVALID_VALUE);
            const uint64_t available = physical->bytes.value_or(UINT64_MAX);
            require(operation.offset % backend::virtual_memory_granularity == 0 && operation.offset < available &&
                        memory.bytes <= available - operation.offset,
                    "the offset is misaligned, or the memory is smaller than the array");
        }
        memory.map(physical, operation.offset);
    }
}

}  // namespace zluda::driver
