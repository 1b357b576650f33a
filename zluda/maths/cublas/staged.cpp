// cuBLASXt: each routine copies its matrices to the first of the chosen devices, runs cuBLAS's there, and waits.
#include <cuda.h>

#include <optional>

#include "generated/cublas_api.h"

struct cublasXtContext {
    std::optional<CUdevice> device;
    CUcontext context = nullptr;
    // These say how work would be spread, and are only kept.
    int block_edge = 1024;
    cublasXtPinnedMemMode_t pinning{};
};

namespace zluda::maths {
namespace {

using Fill = cublasFillMode_t;
using Operation = cublasOperation_t;
using Diagonal = cublasDiagType_t;
using Side = cublasSideMode_t;

cublasXtContext& spread_of(cublasXtHandle_t handle) {
    if (!handle) throw Refusal(CUBLAS_STATUS_NOT_INITIALIZED, "the handle is null");
    return *handle;
}

int device_count() {
    int count = 0;
    check(cuInit(0), "starting the driver");
    check(cuDeviceGetCount(&count), "counting the devices");
    return count;
}

class CurrentContext {
public:
    explicit CurrentContext(cublasXtHandle_t handle) {
        if (!spread_of(handle).device) throw Refusal(CUBLAS_STATUS_NOT_INITIALIZED, "no device has been selected");
        check(cuCtxPushCurrent(handle->context), "choosing the device");
    }
    CurrentContext(const CurrentContext&) = delete;
    ~CurrentContext() { cuCtxPopCurrent(nullptr); }
};

/// The copies of one call's matrices.
class Stage {
public:
    struct Copy {
        void* data;
        Index leading, rows, columns;
    };

    Stage(Form form, cublasXtHandle_t handle) : type_(form.type), current_(handle) {}

    /// The matrix has this size after the operation.
    Copy in(const void* data, size_t leading, size_t rows, size_t columns, Operation operation = CUBLAS_OP_N) {
        if (operation != CUBLAS_OP_N) std::swap(rows, columns);
        const Index m = static_cast<Index>(rows), n = static_cast<Index>(columns), bytes = size_of(type_);
        const Matrix given = matrix(data, type_, m, n, static_cast<Index>(leading));
        if (!data) return {nullptr, given.column_stride, m, n};
        const Matrix copy = temporary(scratch_, type_, m, n);
        work_.copy(copy.data, given.data, m * bytes, n, m * bytes, given.column_stride * bytes);
        return {reinterpret_cast<void*>(copy.data), copy.column_stride, m, n};
    }
    Copy square(const void* data, size_t leading, Side side, size_t m, size_t n) {
        return in(data, leading, is_left(side) ? m : n, is_left(side) ? m : n);
    }
    void out(const Copy& result, void* data, size_t leading) {
        const Index bytes = size_of(type_);
        work_.copy(address_of(data), address_of(result.data), result.rows * bytes, result.columns,
                   static_cast<Index>(leading) * bytes, result.leading * bytes);
        work_.synchronise();
    }

    cublasContext blas;

private:
    const Type type_;
    const CurrentContext current_;
    Work work_{nullptr};
    Scratch scratch_{work_};
};

template <auto routine>
void update_by_two(Form f, cublasXtHandle_t handle, Fill fill, Operation operation, size_t n, size_t k,
                   const void* alpha, const void* a, size_t lda, const void* b, size_t ldb, const void* beta, void* c,
                   size_t ldc) {
    Stage s(f, handle);
    const auto x = s.in(a, lda, n, k, operation), y = s.in(b, ldb, n, k, operation), z = s.in(c, ldc, n, n);
    routine(f, &s.blas, fill, operation, z.rows, static_cast<Index>(k), alpha, x.data, x.leading, y.data, y.leading,
            beta, z.data, z.leading);
    s.out(z, c, ldc);
}

}  // namespace

namespace api {

void cublasXtCreate(cublasXtHandle_t* handle) {
    device_count();
    cublasXtHandle_t& made = required(handle);
    made = new cublasXtContext;
}
void cublasXtDestroy(cublasXtHandle_t handle) {
    if (const auto device = spread_of(handle).device) cuDevicePrimaryCtxRelease(*device);
    delete handle;
}

void cublasXtMaxBoards(int* boards) { required(boards) = device_count(); }
void cublasXtGetNumBoards(Index count, int* devices, int* boards) {
    require(count > 0 && devices, "there are no devices");
    required(boards) = static_cast<int>(count);
}
void cublasXtDeviceSelect(cublasXtHandle_t handle, Index count, int* devices) {
    cublasXtContext& state = spread_of(handle);
    require(count > 0 && devices && !state.device, "there are no devices, or they have been selected already");
    for (Index i = 0; i < count; ++i)
        require(devices[i] >= 0 && devices[i] < device_count(), "a device does not exist");
    check(cuDevicePrimaryCtxRetain(&state.context, devices[0]), "starting the device");
    state.device = devices[0];
}

void cublasXtSetBlockDim(cublasXtHandle_t handle, Index edge) {
    cublasXtContext& state = spread_of(handle);
    require(edge > 0, "the size is not positive");
    state.block_edge = static_cast<int>(edge);
}
void cublasXtGetBlockDim(cublasXtHandle_t handle, int* edge) { required(edge) = spread_of(handle).block_edge; }
void cublasXtSetPinningMemMode(cublasXtHandle_t handle, cublasXtPinnedMemMode_t mode) {
    cublasXtContext& state = spread_of(handle);
    require(static_cast<unsigned>(mode) <= 1, "the mode is unknown");
    state.pinning = mode;
}
void cublasXtGetPinningMemMode(cublasXtHandle_t handle, cublasXtPinnedMemMode_t* mode) {
    required(mode) = spread_of(handle).pinning;
}

void staged_gemm(Form f, cublasXtHandle_t handle, Operation op_a, Operation op_b, size_t m, size_t n, size_t k,
                 const void* alpha, const void* a, size_t lda, const void* b, size_t ldb, const void* beta, void* c,
                 size_t ldc) {
    Stage s(f, handle);
    const auto x = s.in(a, lda, m, k, op_a), y = s.in(b, ldb, k, n, op_b), z = s.in(c, ldc, m, n);
    gemm(f, &s.blas, op_a, op_b, z.rows, z.columns, static_cast<Index>(k), alpha, x.data, x.leading, y.data, y.leading,
         beta, z.data, z.leading);
    s.out(z, c, ldc);
}

void staged_symm(Form f, cublasXtHandle_t handle, Side side, Fill fill, size_t m, size_t n, const void* alpha,
                 const void* a, size_t lda, const void* b, size_t ldb, const void* beta, void* c, size_t ldc) {
    Stage s(f, handle);
    const auto x = s.square(a, lda, side, m, n), y = s.in(b, ldb, m, n), z = s.in(c, ldc, m, n);
    symm(f, &s.blas, side, fill, z.rows, z.columns, alpha, x.data, x.leading, y.data, y.leading, beta, z.data,
         z.leading);
    s.out(z, c, ldc);
}

void staged_spmm(Form f, cublasXtHandle_t handle, Side side, Fill fill, size_t m, size_t n, const void* alpha,
                 const void* a, const void* b, size_t ldb, const void* beta, void* c, size_t ldc) {
    Stage s(f, handle);
    const size_t order = is_left(side) ? m : n;
    const auto x = s.in(a, 1, 1, order * (order + 1) / 2), y = s.in(b, ldb, m, n), z = s.in(c, ldc, m, n);
    Routine work(&s.blas);
    const Matrix square = mirrored(packed(x.data, f.type, fill, static_cast<Index>(order)), fill, false);
    multiply(work, f.type,
             from_side(side, z.rows, z.columns, work.scalar(alpha, f.type), square,
                       dense(address_of(y.data), f.type, y.leading), work.scalar(beta, f.type),
                       dense(address_of(z.data), f.type, z.leading)));
    s.out(z, c, ldc);
}

void staged_syrk(Form f, cublasXtHandle_t handle, Fill fill, Operation operation, size_t n, size_t k, const void* alpha,
                 const void* a, size_t lda, const void* beta, void* c, size_t ldc) {
    Stage s(f, handle);
    const auto x = s.in(a, lda, n, k, operation), z = s.in(c, ldc, n, n);
    syrk(f, &s.blas, fill, operation, z.rows, static_cast<Index>(k), alpha, x.data, x.leading, beta, z.data, z.leading);
    s.out(z, c, ldc);
}
void staged_syrkx(Form f, cublasXtHandle_t handle, Fill fill, Operation operation, size_t n, size_t k,
                  const void* alpha, const void* a, size_t lda, const void* b, size_t ldb, const void* beta, void* c,
                  size_t ldc) {
    update_by_two<syrkx>(f, handle, fill, operation, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
void staged_syr2k(Form f, cublasXtHandle_t handle, Fill fill, Operation operation, size_t n, size_t k,
                  const void* alpha, const void* a, size_t lda, const void* b, size_t ldb, const void* beta, void* c,
                  size_t ldc) {
    update_by_two<syr2k>(f, handle, fill, operation, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

void staged_trmm(Form f, cublasXtHandle_t handle, Side side, Fill fill, Operation operation, Diagonal diagonal,
                 size_t m, size_t n, const void* alpha, const void* a, size_t lda, const void* b, size_t ldb, void* c,
                 size_t ldc) {
    Stage s(f, handle);
    const auto x = s.square(a, lda, side, m, n), y = s.in(b, ldb, m, n), z = s.in(c, ldc, m, n);
    trmm(f, &s.blas, side, fill, operation, diagonal, z.rows, z.columns, alpha, x.data, x.leading, y.data, y.leading,
         z.data, z.leading);
    s.out(z, c, ldc);
}
void staged_trsm(Form f, cublasXtHandle_t handle, Side side, Fill fill, Operation operation, Diagonal diagonal,
                 size_t m, size_t n, const void* alpha, const void* a, size_t lda, void* b, size_t ldb) {
    Stage s(f, handle);
    const auto x = s.square(a, lda, side, m, n), z = s.in(b, ldb, m, n);
    trsm(f, &s.blas, side, fill, operation, diagonal, z.rows, z.columns, alpha, x.data, x.leading, z.data, z.leading);
    s.out(z, b, ldb);
}

}  // namespace api
}  // namespace zluda::maths
