// Plans. They need no work area: scratch memory comes from a pool as they run.
#include <map>
#include <mutex>

#include "generated/cufft_api.h"

namespace zluda::maths {
namespace {

struct Plan {
    std::optional<Transform> transform;
    Stream stream = nullptr;
    std::map<cufftProperty, long long> properties;
};

/// Holds the lock of all plans.
class Plans {
public:
    Plans() : lock_(mutex()) {}

    Plan& operator[](cufftHandle handle) {
        const auto found = all().find(handle);
        if (found == all().end()) throw Refusal(CUFFT_INVALID_PLAN, "there is no such plan");
        return found->second;
    }
    cufftHandle add(Plan plan) {
        static cufftHandle latest = 0;
        return all().emplace(++latest, std::move(plan)).first->first;
    }
    void require_plan(cufftHandle handle) { (*this)[handle]; }
    void remove(cufftHandle handle) {
        require_plan(handle);
        all().erase(handle);
    }

private:
    static std::mutex& mutex() {
        static std::mutex one;
        return one;
    }
    static std::map<cufftHandle, Plan>& all() {
        static auto& plans = *new std::map<cufftHandle, Plan>;
        return plans;
    }

    std::lock_guard<std::mutex> lock_;
};

struct Kind {
    Type type;
    bool takes_complex, gives_complex;

    bool operator==(const Kind&) const = default;
};

Kind kind_of(cufftType type) {
    switch (type) {
    case CUFFT_R2C: return {Type::f32, false, true};
    case CUFFT_C2R: return {Type::f32, true, false};
    case CUFFT_C2C: return {Type::f32, true, true};
    case CUFFT_D2Z: return {Type::f64, false, true};
    case CUFFT_Z2D: return {Type::f64, true, false};
    case CUFFT_Z2Z: return {Type::f64, true, true};
    }
    throw Refusal(CUFFT_INVALID_TYPE, "the kind of transform is unknown");
}

Kind kind_of(cudaDataType input, cudaDataType output) {
    constexpr struct {
        Type type;
        cudaDataType real, complex;
    } precisions[] = {{Type::f32, CUDA_R_32F, CUDA_C_32F},
                      {Type::f64, CUDA_R_64F, CUDA_C_64F},
                      {Type::f16, CUDA_R_16F, CUDA_C_16F},
                      {Type::bf16, CUDA_R_16BF, CUDA_C_16BF}};
    for (const auto& [type, real, complex] : precisions) {
        if ((input == complex && (output == complex || output == real)) || (input == real && output == complex))
            return {type, input == complex, output == complex};
    }
    throw Refusal(CUFFT_INVALID_TYPE, "the types of the input and of the output do not go together");
}

template <typename Integer>
struct Layout {
    const Integer* embedding = nullptr;
    Index stride = 1, distance = 0;

    Transform::Placement placement(int rank) const {
        if (stride <= 0 || distance < 0)
            throw Refusal(CUFFT_INVALID_VALUE, "a stride is not positive, or a distance is negative");
        const Index row = rank > 1 ? stride * embedding[rank - 1] : 0;
        return {{rank > 2 ? row * embedding[1] : 0, row, stride}, distance};
    }
};

template <typename Integer>
Transform transform_of(Kind kind, int rank, const Integer* sizes, Index batch, Layout<Integer> input = {},
                       Layout<Integer> output = {}) {
    require(rank >= 1 && rank <= 3 && sizes, "the rank is not 1, 2 or 3, or the sizes are null");
    Transform t{kind.type, {1, 1, 1}, batch, {kind.takes_complex}, {kind.gives_complex}};
    double count = 1;
    for (int i = 0; i < rank; ++i) {
        if (sizes[i] <= 0 || batch <= 0) throw Refusal(CUFFT_INVALID_SIZE, "a size or the batch count is not positive");
        t.size[3 - rank + i] = sizes[i];
        count *= static_cast<double>(sizes[i]);
    }
    require_support(count <= Transform::max_elements, "one transform has at most 2^28 elements");
    if (input.embedding && output.embedding)
        t.input.placement = input.placement(rank), t.output.placement = output.placement(rank);
    return t;
}

Transform transform_of(cufftType type, std::initializer_list<int> sizes, int batch = 1) {
    return transform_of(kind_of(type), static_cast<int>(sizes.size()), sizes.begin(), batch);
}

void plan(cufftHandle* result, const Transform& transform) {
    const Work starts_device(nullptr);
    cufftHandle& handle = required(result);
    handle = Plans().add({transform});
}

void make(cufftHandle handle, const Transform& transform, size_t* work_bytes) {
    const Work starts_device(nullptr);
    Plans()[handle].transform = transform;
    set_if_wanted(work_bytes, 0);
}

void estimate(const Transform&, size_t* work_bytes) { required(work_bytes) = 0; }

void execute(cufftHandle handle, std::optional<cufftType> type, const void* input, void* output, int direction) {
    const Plan found = Plans()[handle];
    if (!found.transform) throw Refusal(CUFFT_INVALID_PLAN, "the plan has not been made");
    const Transform& t = *found.transform;
    require(!type || kind_of(*type) == Kind{t.type, t.input.is_complex, t.output.is_complex},
            "the plan is for another kind of transform");
    require(input && output, "the input or the output is null");
    if (t.input.is_complex != t.output.is_complex) direction = t.input.is_complex ? CUFFT_INVERSE : CUFFT_FORWARD;
    require(direction == CUFFT_FORWARD || direction == CUFFT_INVERSE, "the direction is unknown");
    Work work(found.stream);
    t.run(work, address_of(input), address_of(output), direction);
}

cufftProperty known(cufftProperty property) {
    require_support(
        property == NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT || property == NVFFT_PLAN_PROPERTY_INT64_MAX_NUM_HOST_THREADS,
        "the property is unknown");
    return property;
}

}  // namespace

const Statuses statuses{CUFFT_SETUP_FAILED, CUFFT_INVALID_VALUE,  CUFFT_NOT_SUPPORTED, CUFFT_ALLOC_FAILED,
                        CUFFT_EXEC_FAILED,  CUFFT_INTERNAL_ERROR, status_name};

namespace api {

void cufftGetVersion(int* version) { required(version) = fourier_version; }
void cufftGetProperty(libraryPropertyType type, int* value) {
    require(static_cast<unsigned>(type) <= PATCH_LEVEL, "the property is unknown");
    required(value) = std::array{fourier_version / 1000, fourier_version / 100 % 10, fourier_version % 100}[type];
}

void cufftCreate(cufftHandle* result) {
    cufftHandle& handle = required(result);
    handle = Plans().add({});
}
void cufftDestroy(cufftHandle handle) { Plans().remove(handle); }
void cufftSetStream(cufftHandle handle, cudaStream_t stream) { Plans()[handle].stream = stream; }

void cufftGetSize(cufftHandle handle, size_t* work_bytes) {
    Plans().require_plan(handle);
    required(work_bytes) = 0;
}
void cufftSetWorkArea(cufftHandle handle, void*) { Plans().require_plan(handle); }
void cufftSetAutoAllocation(cufftHandle handle, int) { Plans().require_plan(handle); }
void cufftXtSetWorkAreaPolicy(cufftHandle handle, cufftXtWorkAreaPolicy, size_t*) { Plans().require_plan(handle); }

void cufftSetPlanPropertyInt64(cufftHandle handle, cufftProperty property, long long value) {
    Plans()[handle].properties[known(property)] = value;
}
void cufftGetPlanPropertyInt64(cufftHandle handle, cufftProperty property, long long* value) {
    required(value) = Plans()[handle].properties[known(property)];
}
void cufftResetPlanProperty(cufftHandle handle, cufftProperty property) {
    Plans()[handle].properties.erase(known(property));
}

void cufftPlan1d(cufftHandle* result, int x, cufftType type, int batch) {
    plan(result, transform_of(type, {x}, batch));
}
void cufftPlan2d(cufftHandle* result, int x, int y, cufftType type) { plan(result, transform_of(type, {x, y})); }
void cufftPlan3d(cufftHandle* result, int x, int y, int z, cufftType type) {
    plan(result, transform_of(type, {x, y, z}));
}
void cufftPlanMany(cufftHandle* result, int rank, int* n, int* in, int in_stride, int in_distance, int* out,
                   int out_stride, int out_distance, cufftType type, int batch) {
    plan(result, transform_of<int>(kind_of(type), rank, n, batch, {in, in_stride, in_distance},
                                   {out, out_stride, out_distance}));
}

void cufftMakePlan1d(cufftHandle handle, int x, cufftType type, int batch, size_t* bytes) {
    make(handle, transform_of(type, {x}, batch), bytes);
}
void cufftMakePlan2d(cufftHandle handle, int x, int y, cufftType type, size_t* bytes) {
    make(handle, transform_of(type, {x, y}), bytes);
}
void cufftMakePlan3d(cufftHandle handle, int x, int y, int z, cufftType type, size_t* bytes) {
    make(handle, transform_of(type, {x, y, z}), bytes);
}
void cufftMakePlanMany(cufftHandle handle, int rank, int* n, int* in, int in_stride, int in_distance, int* out,
                       int out_stride, int out_distance, cufftType type, int batch, size_t* bytes) {
    make(
        handle,
        transform_of<int>(kind_of(type), rank, n, batch, {in, in_stride, in_distance}, {out, out_stride, out_distance}),
        bytes);
}
void cufftMakePlanMany64(cufftHandle handle, int rank, Index* n, Index* in, Index in_stride, Index in_distance,
                         Index* out, Index out_stride, Index out_distance, cufftType type, Index batch, size_t* bytes) {
    make(handle,
         transform_of<Index>(kind_of(type), rank, n, batch, {in, in_stride, in_distance},
                             {out, out_stride, out_distance}),
         bytes);
}
void cufftXtMakePlanMany(cufftHandle handle, int rank, Index* n, Index* in, Index in_stride, Index in_distance,
                         cudaDataType in_type, Index* out, Index out_stride, Index out_distance, cudaDataType out_type,
                         Index batch, size_t* bytes, cudaDataType) {
    make(handle,
         transform_of<Index>(kind_of(in_type, out_type), rank, n, batch, {in, in_stride, in_distance},
                             {out, out_stride, out_distance}),
         bytes);
}

void cufftEstimate1d(int x, cufftType type, int batch, size_t* bytes) {
    estimate(transform_of(type, {x}, batch), bytes);
}
void cufftEstimate2d(int x, int y, cufftType type, size_t* bytes) { estimate(transform_of(type, {x, y}), bytes); }
void cufftEstimate3d(int x, int y, int z, cufftType type, size_t* bytes) {
    estimate(transform_of(type, {x, y, z}), bytes);
}
void cufftEstimateMany(int rank, int* n, int*, int, int, int*, int, int, cufftType type, int batch, size_t* bytes) {
    estimate(transform_of(kind_of(type), rank, n, batch), bytes);
}

void cufftGetSize1d(cufftHandle, int x, cufftType type, int batch, size_t* bytes) {
    estimate(transform_of(type, {x}, batch), bytes);
}
void cufftGetSize2d(cufftHandle, int x, int y, cufftType type, size_t* bytes) {
    estimate(transform_of(type, {x, y}), bytes);
}
void cufftGetSize3d(cufftHandle, int x, int y, int z, cufftType type, size_t* bytes) {
    estimate(transform_of(type, {x, y, z}), bytes);
}
void cufftGetSizeMany(cufftHandle, int rank, int* n, int*, int, int, int*, int, int, cufftType type, int batch,
                      size_t* bytes) {
    estimate(transform_of(kind_of(type), rank, n, batch), bytes);
}
void cufftGetSizeMany64(cufftHandle, int rank, Index* n, Index*, Index, Index, Index*, Index, Index, cufftType type,
                        Index batch, size_t* bytes) {
    estimate(transform_of(kind_of(type), rank, n, batch), bytes);
}
void cufftXtGetSizeMany(cufftHandle, int rank, Index* n, Index*, Index, Index, cudaDataType in_type, Index*, Index,
                        Index, cudaDataType out_type, Index batch, size_t* bytes, cudaDataType) {
    estimate(transform_of(kind_of(in_type, out_type), rank, n, batch), bytes);
}

void cufftExecC2C(cufftHandle handle, cufftComplex* in, cufftComplex* out, int direction) {
    execute(handle, CUFFT_C2C, in, out, direction);
}
void cufftExecR2C(cufftHandle handle, cufftReal* in, cufftComplex* out) { execute(handle, CUFFT_R2C, in, out, 0); }
void cufftExecC2R(cufftHandle handle, cufftComplex* in, cufftReal* out) { execute(handle, CUFFT_C2R, in, out, 0); }
void cufftExecZ2Z(cufftHandle handle, cufftDoubleComplex* in, cufftDoubleComplex* out, int direction) {
    execute(handle, CUFFT_Z2Z, in, out, direction);
}
void cufftExecD2Z(cufftHandle handle, cufftDoubleReal* in, cufftDoubleComplex* out) {
    execute(handle, CUFFT_D2Z, in, out, 0);
}
void cufftExecZ2D(cufftHandle handle, cufftDoubleComplex* in, cufftDoubleReal* out) {
    execute(handle, CUFFT_Z2D, in, out, 0);
}
void cufftXtExec(cufftHandle handle, void* in, void* out, int direction) {
    execute(handle, std::nullopt, in, out, direction);
}

}  // namespace api
}  // namespace zluda::maths
