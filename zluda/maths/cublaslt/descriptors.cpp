// Making descriptors, and their attributes.
#include <atomic>
#include <cstring>
#include <span>

#include "generated/cublasLt_api.h"

namespace zluda::maths {
namespace {

using Field = std::span<std::byte>;

template <typename T>
Field field(T& member) {
    return std::as_writable_bytes(std::span(&member, 1));
}

[[noreturn]] void reject_attribute(int attribute) { fail(Status::invalid_value, "attribute {} is unknown", attribute); }

Field field(Layout& layout, cublasLtMatrixLayoutAttribute_t attribute) {
    switch (attribute) {
    case CUBLASLT_MATRIX_LAYOUT_TYPE: return field(layout.type);
    case CUBLASLT_MATRIX_LAYOUT_ORDER: return field(layout.order);
    case CUBLASLT_MATRIX_LAYOUT_ROWS: return field(layout.rows);
    case CUBLASLT_MATRIX_LAYOUT_COLS: return field(layout.columns);
    case CUBLASLT_MATRIX_LAYOUT_LD: return field(layout.leading);
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return field(layout.batch);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return field(layout.batch_stride);
    case CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET: return field(layout.plane_offset);
    case CUBLASLT_MATRIX_LAYOUT_BATCH_MODE: return field(layout.batch_mode);
    }
    reject_attribute(attribute);
}

Field field(Multiplication& m, cublasLtMatmulDescAttributes_t attribute) {
    switch (attribute) {
    case CUBLASLT_MATMUL_DESC_COMPUTE_TYPE: return field(m.compute);
    case CUBLASLT_MATMUL_DESC_SCALE_TYPE: return field(m.scale_type);
    case CUBLASLT_MATMUL_DESC_POINTER_MODE: return field(m.pointer_mode);
    case CUBLASLT_MATMUL_DESC_TRANSA: return field(m.op_a);
    case CUBLASLT_MATMUL_DESC_TRANSB: return field(m.op_b);
    case CUBLASLT_MATMUL_DESC_TRANSC: return field(m.op_c);
    case CUBLASLT_MATMUL_DESC_FILL_MODE: return field(m.fill);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return field(m.epilogue);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return field(m.bias);
    case CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE: return field(m.bias_stride);
    case CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE: return field(m.bias_type);
    case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER: return field(m.auxiliary);
    case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD: return field(m.auxiliary_leading);
    case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE: return field(m.auxiliary_stride);
    case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE: return field(m.auxiliary_type);
    case CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE: return field(m.alpha_stride);
    case CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET: return field(m.multiprocessor_target);
    case CUBLASLT_MATMUL_DESC_FAST_ACCUM: return field(m.fast_accumulation);
    case CUBLASLT_MATMUL_DESC_A_SCALE_POINTER:
    case CUBLASLT_MATMUL_DESC_B_SCALE_POINTER:
    case CUBLASLT_MATMUL_DESC_C_SCALE_POINTER:
    case CUBLASLT_MATMUL_DESC_D_SCALE_POINTER:
    case CUBLASLT_MATMUL_DESC_AMAX_D_POINTER: return field(m.scales[attribute - CUBLASLT_MATMUL_DESC_A_SCALE_POINTER]);
    case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER: return field(m.scales[5]);
    case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER: return field(m.scales[6]);
    case CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER: return field(m.scales[7]);
    case CUBLASLT_MATMUL_DESC_A_SCALE_MODE:
    case CUBLASLT_MATMUL_DESC_B_SCALE_MODE:
    case CUBLASLT_MATMUL_DESC_C_SCALE_MODE:
    case CUBLASLT_MATMUL_DESC_D_SCALE_MODE:
    case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE:
        return field(m.scale_modes[attribute - CUBLASLT_MATMUL_DESC_A_SCALE_MODE]);
    case CUBLASLT_MATMUL_DESC_D_OUT_SCALE_MODE: return field(m.scale_modes[5]);
    case CUBLASLT_MATMUL_DESC_EMULATION_DESCRIPTOR: fail(Status::not_supported, "floating point is never emulated");
    }
    reject_attribute(attribute);
}

Field field(Transformation& t, cublasLtMatrixTransformDescAttributes_t attribute) {
    switch (attribute) {
    case CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE: return field(t.scale_type);
    case CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE: return field(t.pointer_mode);
    case CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA: return field(t.op_a);
    case CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB: return field(t.op_b);
    }
    reject_attribute(attribute);
}

Field field(Preference& p, cublasLtMatmulPreferenceAttributes_t attribute) {
    switch (attribute) {
    case CUBLASLT_MATMUL_PREF_SEARCH_MODE: return field(p.search_mode);
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return field(p.workspace_bytes);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return field(p.reduction_schemes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES:
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES:
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES:
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES:
        return field(p.alignments[attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES]);
    case CUBLASLT_MATMUL_PREF_MAX_WAVES_COUNT: return field(p.waves);
    case CUBLASLT_MATMUL_PREF_IMPL_MASK: return field(p.implementations);
    }
    reject_attribute(attribute);
}

Field field(Algorithm& a, cublasLtMatmulAlgoConfigAttributes_t attribute) {
    switch (attribute) {
    case CUBLASLT_ALGO_CONFIG_ID: return field(a.id);
    case CUBLASLT_ALGO_CONFIG_TILE_ID: return field(a.tile);
    case CUBLASLT_ALGO_CONFIG_SPLITK_NUM: return field(a.split);
    case CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME: return field(a.reduction_scheme);
    case CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING: return field(a.swizzling);
    case CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION: return field(a.option);
    case CUBLASLT_ALGO_CONFIG_STAGES_ID: return field(a.stages);
    case CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID: return field(a.inner_shape);
    case CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID: return field(a.cluster_shape);
    }
    reject_attribute(attribute);
}

void write(Field to, const void* value, size_t bytes) {
    require(value && bytes == to.size(), "the attribute's value is null, or has the wrong size");
    std::memcpy(to.data(), value, bytes);
}

/// With no room, only the size is told.
void read(Field from, void* value, size_t room, size_t* written) {
    require(room == 0 ? written != nullptr : value && room >= from.size(),
            "there is not enough room for the attribute");
    if (room > 0 && !from.empty()) std::memcpy(value, from.data(), from.size());
    set_if_wanted(written, from.size());
}

template <typename Ours, typename Opaque>
void initialise(Opaque* opaque, size_t bytes, const Ours& ours) {
    if (bytes < sizeof(Ours)) throw Refusal(CUBLAS_STATUS_ALLOC_FAILED, "the descriptor's memory is too small");
    as<Ours>(opaque) = ours;
}

template <typename Ours, typename Opaque>
void create(Opaque** result, const Ours& ours) {
    Opaque*& made = required(result);
    initialise(made = new Opaque{}, sizeof(Opaque), ours);
}

std::atomic<size_t> heuristics_capacity = 8192;

}  // namespace

namespace api {

// A cuBLAS handle may stand in for one of these, so a handle is only ever compared with null.
void cublasLtCreate(cublasLtHandle_t* handle) {
    const Work starts_device(nullptr);
    cublasLtHandle_t& made = required(handle);
    made = reinterpret_cast<cublasLtHandle_t>(new char);
}
void cublasLtDestroy(cublasLtHandle_t handle) {
    if (!handle) throw Refusal(CUBLAS_STATUS_NOT_INITIALIZED, "the handle is null");
    delete reinterpret_cast<char*>(handle);
}

size_t cublasLtGetVersion() { return blas_version; }
size_t cublasLtGetCudartVersion() { return runtime_version; }
void cublasLtGetProperty(libraryPropertyType type, int* value) { required(value) = version_part(type); }
const char* cublasLtGetStatusName(cublasStatus_t status) { return status_name(status); }
const char* cublasLtGetStatusString(cublasStatus_t status) { return status_text(status); }
void cublasLtHeuristicsCacheGetCapacity(size_t* capacity) { required(capacity) = heuristics_capacity; }
void cublasLtHeuristicsCacheSetCapacity(size_t capacity) { heuristics_capacity = capacity; }
/// There is no log to turn off.
void cublasLtLoggerForceDisable() {}
unsigned cublasLtDisableCpuInstructionsSetMask(unsigned mask) {
    static std::atomic<unsigned> kept = 0;
    return kept.exchange(mask);
}

void cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* result, cudaDataType type, uint64_t rows, uint64_t columns,
                                int64_t ld) {
    create(result, Layout{.type = type, .rows = rows, .columns = columns, .leading = ld});
}
void cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t layout, size_t bytes, cudaDataType type, uint64_t rows,
                                       uint64_t columns, int64_t ld) {
    initialise(layout, bytes, Layout{.type = type, .rows = rows, .columns = columns, .leading = ld});
}
void cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { delete layout; }
void cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute,
                                      const void* value, size_t bytes) {
    write(field(as<Layout>(layout), attribute), value, bytes);
}
void cublasLtMatrixLayoutGetAttribute(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute,
                                      void* value, size_t room, size_t* written) {
    read(field(as<Layout>(layout), attribute), value, room, written);
}

void cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* result, cublasComputeType_t compute, cudaDataType_t scale_type) {
    create(result, Multiplication{compute, scale_type});
}
void cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t descriptor, size_t bytes, cublasComputeType_t compute,
                                     cudaDataType_t scale_type) {
    initialise(descriptor, bytes, Multiplication{compute, scale_type});
}
void cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t descriptor) { delete descriptor; }
void cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t descriptor, cublasLtMatmulDescAttributes_t attribute,
                                    const void* value, size_t bytes) {
    write(field(as<Multiplication>(descriptor), attribute), value, bytes);
}
void cublasLtMatmulDescGetAttribute(cublasLtMatmulDesc_t descriptor, cublasLtMatmulDescAttributes_t attribute,
                                    void* value, size_t room, size_t* written) {
    read(field(as<Multiplication>(descriptor), attribute), value, room, written);
}

void cublasLtMatrixTransformDescCreate(cublasLtMatrixTransformDesc_t* result, cudaDataType scale_type) {
    create(result, Transformation{scale_type});
}
void cublasLtMatrixTransformDescInit_internal(cublasLtMatrixTransformDesc_t descriptor, size_t bytes,
                                              cudaDataType scale_type) {
    initialise(descriptor, bytes, Transformation{scale_type});
}
void cublasLtMatrixTransformDescDestroy(cublasLtMatrixTransformDesc_t descriptor) { delete descriptor; }
void cublasLtMatrixTransformDescSetAttribute(cublasLtMatrixTransformDesc_t descriptor,
                                             cublasLtMatrixTransformDescAttributes_t attribute, const void* value,
                                             size_t bytes) {
    write(field(as<Transformation>(descriptor), attribute), value, bytes);
}
void cublasLtMatrixTransformDescGetAttribute(cublasLtMatrixTransformDesc_t descriptor,
                                             cublasLtMatrixTransformDescAttributes_t attribute, void* value,
                                             size_t room, size_t* written) {
    read(field(as<Transformation>(descriptor), attribute), value, room, written);
}

void cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* result) { create(result, Preference{}); }
void cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t preference, size_t bytes) {
    initialise(preference, bytes, Preference{});
}
void cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) { delete preference; }
void cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                          cublasLtMatmulPreferenceAttributes_t attribute, const void* value,
                                          size_t bytes) {
    write(field(as<Preference>(preference), attribute), value, bytes);
}
void cublasLtMatmulPreferenceGetAttribute(cublasLtMatmulPreference_t preference,
                                          cublasLtMatmulPreferenceAttributes_t attribute, void* value, size_t room,
                                          size_t* written) {
    read(field(as<Preference>(preference), attribute), value, room, written);
}

void cublasLtMatmulAlgoConfigSetAttribute(cublasLtMatmulAlgo_t* algorithm,
                                          cublasLtMatmulAlgoConfigAttributes_t attribute, const void* value,
                                          size_t bytes) {
    require(attribute != CUBLASLT_ALGO_CONFIG_ID, "an algorithm's id cannot be changed");
    write(field(as<Algorithm>(algorithm), attribute), value, bytes);
}
void cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t* algorithm,
                                          cublasLtMatmulAlgoConfigAttributes_t attribute, void* value, size_t room,
                                          size_t* written) {
    Algorithm kept = as<const Algorithm>(algorithm);
    read(field(kept, attribute), value, room, written);
}

void cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t* algorithm,
                                       cublasLtMatmulAlgoCapAttributes_t attribute, void* value, size_t room,
                                       size_t* written) {
    as<const Algorithm>(algorithm);
    const auto answer = [&](auto capability) { read(field(capability), value, room, written); };
    switch (attribute) {
    case CUBLASLT_ALGO_CAP_TILE_IDS:
    case CUBLASLT_ALGO_CAP_STAGES_IDS: return read({}, value, room, written);
    case CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS: return answer(CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA);
    case CUBLASLT_ALGO_CAP_POINTER_MODE_MASK:
        return answer(2 * CUBLASLT_POINTER_MODE_MASK_ALPHA_DEVICE_VECTOR_BETA_HOST - 1);
    case CUBLASLT_ALGO_CAP_EPILOGUE_MASK: return answer(2 * CUBLASLT_EPILOGUE_BGRADB - 1);
    case CUBLASLT_ALGO_CAP_STRIDED_BATCH_SUPPORT:
    case CUBLASLT_ALGO_CAP_POINTER_ARRAY_BATCH_SUPPORT:
    case CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT:
    case CUBLASLT_ALGO_CAP_UPLO_SUPPORT:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES: return answer(1);
    case CUBLASLT_ALGO_CAP_SPLITK_SUPPORT:
    case CUBLASLT_ALGO_CAP_REDUCTION_SCHEME_MASK:
    case CUBLASLT_ALGO_CAP_CTA_SWIZZLING_SUPPORT:
    case CUBLASLT_ALGO_CAP_CUSTOM_OPTION_MAX:
    case CUBLASLT_ALGO_CAP_CUSTOM_MEMORY_ORDER:
    case CUBLASLT_ALGO_CAP_LD_NEGATIVE:
    case CUBLASLT_ALGO_CAP_FLOATING_POINT_EMULATION_SUPPORT: return answer(0);
    }
    reject_attribute(attribute);
}

}  // namespace api
}  // namespace zluda::maths
