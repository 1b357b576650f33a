// The backend API's descriptors. Every graph has one engine, with no knobs and no need of a workspace.
#include "zluda/maths/cudnn/backend.h"

#include <algorithm>

#include "generated/cudnn_api.h"

namespace zluda::maths {
namespace {

using Name = Descriptor::Name;

/// The attributes of each kind of descriptor are numbered together.
struct Kind {
    cudnnBackendDescriptorType_t type;
    int first, count;
};

constexpr Kind kinds[] = {
    {CUDNN_BACKEND_POINTWISE_DESCRIPTOR, CUDNN_ATTR_POINTWISE_MODE, 100},
    {CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, 100},
    {CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, 100},
    {CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, CUDNN_ATTR_ENGINECFG_ENGINE, 100},
    {CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_ATTR_ENGINEHEUR_MODE, 100},
    {CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, 100},
    {CUDNN_BACKEND_INTERMEDIATE_INFO_DESCRIPTOR, CUDNN_ATTR_INTERMEDIATE_INFO_UNIQUE_ID, 100},
    {CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, 100},
    {CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR, CUDNN_ATTR_KNOB_INFO_TYPE, 100},
    {CUDNN_BACKEND_LAYOUT_INFO_DESCRIPTOR, CUDNN_ATTR_LAYOUT_INFO_TENSOR_UID, 100},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 6},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, 6},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     6},
    {CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, 20},
    {CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, 100},
    {CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, 4},
    {CUDNN_BACKEND_TENSOR_DESCRIPTOR, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 100},
    {CUDNN_BACKEND_MATMUL_DESCRIPTOR, CUDNN_ATTR_MATMUL_COMP_TYPE, 20},
    {CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR, CUDNN_ATTR_OPERATION_MATMUL_ADESC, 4},
    {CUDNN_BACKEND_REDUCTION_DESCRIPTOR, CUDNN_ATTR_REDUCTION_OPERATOR, 10},
    {CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR, CUDNN_ATTR_OPERATION_REDUCTION_XDESC, 10},
    // Plans need neither of these, since they compile nothing and suit every device.
    {CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR, CUDNN_ATTR_KERNEL_CACHE_OPERATION_GRAPH, 1},
    {CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, CUDNN_ATTR_DEVICEPROP_DEVICE_ID, 2},
};

const Kind& kind_of(cudnnBackendDescriptorType_t type) {
    const Kind* found = std::ranges::find(kinds, type, &Kind::type);
    if (found == std::end(kinds)) {
        fail(Status::not_supported,
             "graphs hold only convolutions, matrix products, reductions and pointwise operations, not type {}",
             static_cast<int>(type));
    }
    return *found;
}

Descriptor& descriptor_at(cudnnBackendDescriptor_t handle) { return required(static_cast<Descriptor*>(handle)); }

const Descriptor& finalised(cudnnBackendDescriptor_t handle) {
    if (!descriptor_at(handle).is_final)
        throw Refusal(CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED, "a descriptor has not been finalised");
    return descriptor_at(handle);
}

void require_attribute_of(const Descriptor& descriptor, int name) {
    const Kind& kind = kind_of(descriptor.type);
    require_support(name != CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION &&
                        name != CUDNN_ATTR_KERNEL_CACHE_JSON_REPRESENTATION &&
                        name != CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                    "descriptors cannot be stored");
    if (name < kind.first || name >= kind.first + kind.count)
        fail(Status::invalid_value, "a descriptor of type {} takes no attribute {} here", static_cast<int>(kind.type),
             name);
}

size_t element_bytes(cudnnBackendAttributeType_t type) {
    switch (type) {
    case CUDNN_TYPE_BOOLEAN:
    case CUDNN_TYPE_CHAR: return 1;
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
    case CUDNN_TYPE_VOID_PTR: return 8;
    case CUDNN_TYPE_FRACTION: return sizeof(cudnnFraction_t);
    default: return sizeof(int);
    }
}

void set_number(Descriptor& descriptor, Name name, int64_t value) {
    const auto bytes = std::as_bytes(std::span(&value, 1));
    descriptor.attributes[name] = {CUDNN_TYPE_INT64, 1, {bytes.begin(), bytes.end()}};
}

void set_child(Descriptor& descriptor, Name name, Descriptor child) {
    descriptor.attributes[name] = {
        CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, {}, {std::make_shared<Descriptor>(std::move(child))}};
}

void finalise(Descriptor& d);

Descriptor the_configuration(const Descriptor& graph) {
    Descriptor engine{CUDNN_BACKEND_ENGINE_DESCRIPTOR}, configuration{CUDNN_BACKEND_ENGINECFG_DESCRIPTOR};
    set_child(engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph);
    set_number(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, 0);
    finalise(engine);
    set_child(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, engine);
    finalise(configuration);
    return configuration;
}

void finalise(Descriptor& d) {
    switch (d.type) {
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR: check_tensor(d); break;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR: check_operation(d); break;
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
        d.graph = make_graph(d);
        set_number(d, CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, 1);
        break;
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
        set_child(
            d, CUDNN_ATTR_ENGINEHEUR_RESULTS,
            the_configuration(d.child(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)));
        break;
    case CUDNN_BACKEND_ENGINE_DESCRIPTOR:
        // Programs keep lists of NVIDIA's engines to fall back on, so every index names ours.
        require(d.one<int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX) >= 0, "the engine's index is negative");
        d.graph = d.child(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR).graph;
        break;
    case CUDNN_BACKEND_ENGINECFG_DESCRIPTOR:
        d.graph = d.child(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR).graph;
        set_number(d, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, 0);
        d.attributes[CUDNN_ATTR_ENGINECFG_SHARED_MEMORY_USED] = {CUDNN_TYPE_INT32, 1,
                                                                 std::vector<std::byte>(sizeof(int32_t))};
        break;
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
        d.graph = d.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).graph;
        set_number(d, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 0);
        break;
    case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
        require(d.all<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).size() ==
                    d.all<Address>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).size(),
                "the ids and the pointers differ in number");
        break;
    default: break;
    }
    d.is_final = true;
}

}  // namespace

const Descriptor::Attribute& Descriptor::attribute(Name name) const {
    const auto found = attributes.find(name);
    if (found == attributes.end()) fail(Status::invalid_value, "attribute {} has not been set", static_cast<int>(name));
    return found->second;
}

const Descriptor& Descriptor::child(Name name, cudnnBackendDescriptorType_t expected) const {
    const auto& children = attribute(name).descriptors;
    if (children.size() != 1 || children[0]->type != expected)
        fail(Status::invalid_value, "attribute {} is not one descriptor of type {}", static_cast<int>(name),
             static_cast<int>(expected));
    return *children[0];
}

double Descriptor::real_or(Name name, double usual) const {
    return attributes.contains(name) && attribute(name).type == CUDNN_TYPE_FLOAT ? one<float>(name)
                                                                                 : one_or(name, usual);
}

namespace api {

void cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, cudnnBackendDescriptor_t* result) {
    cudnnBackendDescriptor_t& made = required(result);
    made = new Descriptor{kind_of(type).type};
}

void cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) { delete static_cast<Descriptor*>(descriptor); }
void cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) { finalise(descriptor_at(descriptor)); }

void cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle, Name name, cudnnBackendAttributeType_t type,
                              int64_t count, const void* values) {
    Descriptor& descriptor = descriptor_at(handle);
    if (descriptor.is_final) throw Refusal(CUDNN_STATUS_NOT_INITIALIZED, "the descriptor has been finalised");
    require_attribute_of(descriptor, name);
    require(count >= 0 && (values || count == 0), "the count is negative, or the values are null");
    Descriptor::Attribute attribute{type, count};
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
        for (void* child : std::span(static_cast<void* const*>(values), count))
            attribute.descriptors.push_back(std::make_shared<Descriptor>(finalised(child)));
    } else {
        const auto* bytes = static_cast<const std::byte*>(values);
        attribute.bytes.assign(bytes, bytes + count * element_bytes(type));
    }
    descriptor.attributes[name] = std::move(attribute);
}

void cudnnBackendGetAttribute(cudnnBackendDescriptor_t handle, Name name, cudnnBackendAttributeType_t type,
                              int64_t room, int64_t* count, void* values) {
    const Descriptor& descriptor = finalised(handle);
    require_attribute_of(descriptor, name);
    // Notes, knobs and the like are empty lists.
    if (!descriptor.attributes.contains(name)) return set_if_wanted(count, 0);
    const Descriptor::Attribute& attribute = descriptor.attribute(name);
    require(attribute.type == type && room >= 0, "the attribute has another type, or the room for it is negative");
    const Index given = values ? least<Index>(room, attribute.count) : 0;
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
        for (Index i = 0; i < given; ++i) descriptor_at(static_cast<void**>(values)[i]) = *attribute.descriptors[i];
    } else if (given > 0) {
        std::memcpy(values, attribute.bytes.data(), given * element_bytes(type));
    }
    set_if_wanted(count, attribute.count);
}

void cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t pack) {
    require(finalised(plan).type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR &&
                finalised(pack).type == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
            "the descriptors are not a plan and a variant pack");
    const auto ids = finalised(pack).all<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    const auto addresses = finalised(pack).all<Address>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    std::map<int64_t, Address> pointers;
    for (size_t i = 0; i < ids.size(); ++i) pointers[ids[i]] = addresses[i];
    Work work(stream_of(handle));
    run_graph(*finalised(plan).graph, work, std::move(pointers));
}

}  // namespace api
}  // namespace zluda::maths
