// The handle, and the descriptors of tensors and filters.
#include <algorithm>
#include <cstdio>

#include "generated/cudnn_api.h"

namespace zluda::maths {
namespace {

/// Frameworks refuse a library older than the one that they were built with, whatever they call.
constexpr int major_version = 9, minor_version = 99;

constexpr std::pair<cudnnDataType_t, Type> types[] = {{CUDNN_DATA_FLOAT, Type::f32}, {CUDNN_DATA_DOUBLE, Type::f64},
                                                      {CUDNN_DATA_HALF, Type::f16},  {CUDNN_DATA_BFLOAT16, Type::bf16},
                                                      {CUDNN_DATA_INT8, Type::i8},   {CUDNN_DATA_UINT8, Type::u8},
                                                      {CUDNN_DATA_INT32, Type::i32}};

Tensor formatted(cudnnDataType_t type, cudnnTensorFormat_t format, int rank, const int* sizes) {
    require_support(format != CUDNN_TENSOR_NCHW_VECT_C, "tensors with vectors of channels are not supported");
    require(format == CUDNN_TENSOR_NCHW || format == CUDNN_TENSOR_NHWC, "the format is unknown");
    return make_tensor<int>(type, rank, sizes, nullptr).packed(format == CUDNN_TENSOR_NHWC);
}

void spread(const Tensor::Extents& values, std::initializer_list<int*> results) {
    for (int* const& result : results) set_if_wanted(result, values[&result - results.begin()]);
}

}  // namespace

const Statuses statuses{CUDNN_STATUS_NOT_INITIALIZED,
                        CUDNN_STATUS_BAD_PARAM,
                        CUDNN_STATUS_NOT_SUPPORTED,
                        CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED,
                        CUDNN_STATUS_EXECUTION_FAILED,
                        CUDNN_STATUS_INTERNAL_ERROR,
                        status_name};

Type element_type(cudnnDataType_t type) {
    for (const auto& [theirs, ours] : types) {
        if (theirs == type) return ours;
    }
    require(static_cast<unsigned>(type) <= CUDNN_DATA_COMPLEX_FP64, "the data type is unknown");
    fail(Status::not_supported, "elements of cudnnDataType_t {} are not supported", static_cast<int>(type));
}

cudnnDataType_t data_type(Type type) {
    return std::ranges::find(types, type, &std::pair<cudnnDataType_t, Type>::second)->first;
}

const Tensor& shape_of(const Tensor* descriptor) {
    require(descriptor && descriptor->rank > 0, "a tensor's descriptor is null, or has not been set");
    return *descriptor;
}

Tensor tensor_at(const Tensor* descriptor, const void* data) {
    Tensor tensor = shape_of(descriptor);
    require(data, "the pointer to a tensor is null");
    tensor.data = address_of(data);
    return tensor;
}

Scalar factor_for(const Tensor& result, const void* factor) {
    return scalar_at(factor, result.type == Type::f64 ? Type::f64 : Type::f32);
}

namespace api {

size_t cudnnGetVersion() { return major_version * 10000 + minor_version * 100; }
size_t cudnnGetMaxDeviceVersion() { return CUDNN_MAX_DEVICE_VERSION; }
size_t cudnnGetCudartVersion() { return CUDART_VERSION; }
void cudnnGetProperty(libraryPropertyType type, int* value) {
    require(static_cast<unsigned>(type) <= PATCH_LEVEL, "the property is unknown");
    required(value) = type == MAJOR_VERSION ? major_version : type == MINOR_VERSION ? minor_version : 0;
}

// All parts are in the one library, so their versions agree.
void cudnnGraphVersionCheck() {}
void cudnnOpsVersionCheck() {}
void cudnnCnnVersionCheck() {}
void cudnnAdvVersionCheck() {}

const char* cudnnGetErrorString(cudnnStatus_t status) { return status_name(status); }
void cudnnGetLastErrorString(char* message, size_t room) {
    if (message) std::snprintf(message, room, "%s", std::exchange(last_failure(), "").c_str());
}

void cudnnCreate(cudnnHandle_t* handle) {
    const Work starts_device(nullptr);
    create(handle);
}
void cudnnDestroy(cudnnHandle_t handle) { delete handle; }
void cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) { required(handle).stream = stream; }
void cudnnGetStream(cudnnHandle_t handle, cudaStream_t* stream) { required(stream) = stream_of(handle); }

/// It tells of overflows in a fast kind of batch normalisation, which ours does not have.
void cudnnQueryRuntimeError(cudnnHandle_t handle, cudnnStatus_t* status, cudnnErrQueryMode_t mode, cudnnRuntimeTag_t*) {
    require(static_cast<unsigned>(mode) <= CUDNN_ERRQUERY_BLOCKING, "the mode is unknown");
    Work work(stream_of(handle));
    if (mode == CUDNN_ERRQUERY_BLOCKING) work.synchronise();
    const bool must_ask_again = mode == CUDNN_ERRQUERY_NONBLOCKING && !work.is_done();
    required(status) = must_ask_again ? CUDNN_STATUS_RUNTIME_IN_PROGRESS : CUDNN_STATUS_SUCCESS;
}

void cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* result) { create(result); }
void cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor) { delete tensor; }

void cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t type, int rank, const int* sizes,
                                const int* strides) {
    require(strides, "the strides are null");
    required(tensor) = {make_tensor(type, rank, sizes, strides)};
}
void cudnnSetTensorNdDescriptorEx(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t format, cudnnDataType_t type,
                                  int rank, const int* sizes) {
    required(tensor) = {formatted(type, format, rank, sizes)};
}
void cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t format, cudnnDataType_t type, int n,
                                int c, int h, int w) {
    api::cudnnSetTensorNdDescriptorEx(tensor, format, type, 4, std::array{n, c, h, w}.data());
}
void cudnnSetTensor4dDescriptorEx(cudnnTensorDescriptor_t tensor, cudnnDataType_t type, int n, int c, int h, int w,
                                  int n_stride, int c_stride, int h_stride, int w_stride) {
    api::cudnnSetTensorNdDescriptor(tensor, type, 4, std::array{n, c, h, w}.data(),
                                    std::array{n_stride, c_stride, h_stride, w_stride}.data());
}

void cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t descriptor, int room, cudnnDataType_t* type, int* rank,
                                int* sizes, int* strides) {
    const Tensor& tensor = required(descriptor);
    require(room >= 0, "the count of dimensions is negative");
    set_if_wanted(type, data_type(tensor.type));
    set_if_wanted(rank, tensor.rank);
    if (sizes) std::copy_n(tensor.size.begin(), least(room, tensor.rank), sizes);
    if (strides) std::copy_n(tensor.stride.begin(), least(room, tensor.rank), strides);
}
void cudnnGetTensor4dDescriptor(cudnnTensorDescriptor_t descriptor, cudnnDataType_t* type, int* n, int* c, int* h,
                                int* w, int* n_stride, int* c_stride, int* h_stride, int* w_stride) {
    const Tensor& tensor = shape_of(descriptor);
    set_if_wanted(type, data_type(tensor.type));
    spread(tensor.size, {n, c, h, w});
    spread(tensor.stride, {n_stride, c_stride, h_stride, w_stride});
}
void cudnnGetTensorSizeInBytes(cudnnTensorDescriptor_t tensor, size_t* bytes) {
    required(bytes) = shape_of(tensor).span() * size_of(tensor->type);
}

void cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t* result) { create(result); }
void cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t filter) { delete filter; }

void cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type, cudnnTensorFormat_t format,
                                int rank, const int* sizes) {
    required(filter) = {formatted(type, format, rank, sizes), format};
}
void cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type, cudnnTensorFormat_t format, int k,
                                int c, int h, int w) {
    api::cudnnSetFilterNdDescriptor(filter, type, format, 4, std::array{k, c, h, w}.data());
}

void cudnnGetFilterNdDescriptor(cudnnFilterDescriptor_t filter, int room, cudnnDataType_t* type,
                                cudnnTensorFormat_t* format, int* rank, int* sizes) {
    cudnnTensorStruct tensor{required(filter)};
    api::cudnnGetTensorNdDescriptor(&tensor, room, type, rank, sizes, nullptr);
    set_if_wanted(format, filter->format);
}
void cudnnGetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t* type, cudnnTensorFormat_t* format,
                                int* k, int* c, int* h, int* w) {
    api::cudnnGetFilterNdDescriptor(filter, 0, type, format, nullptr, nullptr);
    spread(filter->size, {k, c, h, w});
}
void cudnnGetFilterSizeInBytes(cudnnFilterDescriptor_t filter, size_t* bytes) {
    required(bytes) = shape_of(filter).span() * size_of(filter->type);
}

}  // namespace api
}  // namespace zluda::maths
