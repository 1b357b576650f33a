// Handles, settings and transfers.
#include <cuda.h>

#include <utility>

#include "generated/cublas_api.h"

namespace zluda::maths {
namespace {

thread_local cublasStatus_t last_status = CUBLAS_STATUS_SUCCESS;

void transfer(Index row_bytes, Index rows, const void* from, Index from_pitch, void* to, Index to_pitch, Stream stream,
              bool waits) {
    if (row_bytes == 0 || rows == 0) return;
    require(from && to, "a pointer argument is null");
    Work work(stream);
    try {
        work.copy(address_of(to), address_of(from), row_bytes, rows, to_pitch, from_pitch);
        if (waits) work.synchronise();
    } catch (const Error& error) {
        throw Refusal(CUBLAS_STATUS_MAPPING_ERROR, error.what());
    }
}

void transfer_vector(Index n, Index bytes, const void* x, Index incx, void* y, Index incy, Stream stream, bool waits) {
    require(n >= 0 && bytes > 0 && incx > 0 && incy > 0, "a size or an increment is not positive");
    transfer(bytes, n, x, incx * bytes, y, incy * bytes, stream, waits);
}

void transfer_matrix(Index rows, Index columns, Index bytes, const void* a, Index lda, void* b, Index ldb,
                     Stream stream, bool waits) {
    require(rows >= 0 && columns >= 0 && bytes > 0, "a size is negative");
    require(least(lda, ldb) >= (columns > 1 ? greatest<Index>(rows, 1) : 1), "a leading dimension is too small");
    transfer(rows * bytes, columns, a, lda * bytes, b, ldb * bytes, stream, waits);
}

}  // namespace

cublasContext& state_of(cublasHandle_t handle) {
    if (!handle) throw Refusal(CUBLAS_STATUS_NOT_INITIALIZED, "the handle is null");
    return *handle;
}

Matrix vector(const void* data, Type type, Index n, Index increment) {
    return {.data = address_of(data),
            .type = type,
            .row_stride = increment,
            .offset = increment < 0 ? (1 - n) * increment : 0};
}

Matrix matrix(const void* data, Type type, Index rows, Index columns, Index leading) {
    require(rows >= 0 && columns >= 0, "a size is negative");
    if (leading < greatest<Index>(rows, 1))
        fail(Status::invalid_value, "the leading dimension {} is too small for {} rows", leading, rows);
    return dense(address_of(data), type, leading);
}

Matrix operand(const void* data, Type type, cublasOperation_t operation, Index rows, Index columns, Index leading) {
    if (operation != CUBLAS_OP_N) std::swap(rows, columns);
    return operated(matrix(data, type, rows, columns, leading), operation);
}

bool is_lower(cublasFillMode_t fill) {
    require(fill == CUBLAS_FILL_MODE_LOWER || fill == CUBLAS_FILL_MODE_UPPER,
            "the fill mode is neither upper nor lower");
    return fill == CUBLAS_FILL_MODE_LOWER;
}

bool is_unit(cublasDiagType_t diagonal) {
    require(static_cast<unsigned>(diagonal) <= CUBLAS_DIAG_UNIT, "the kind of diagonal is unknown");
    return diagonal == CUBLAS_DIAG_UNIT;
}

bool is_left(cublasSideMode_t side) {
    require(static_cast<unsigned>(side) <= CUBLAS_SIDE_RIGHT, "the side is neither left nor right");
    return side == CUBLAS_SIDE_LEFT;
}

Matrix mirrored(const Matrix& matrix, cublasFillMode_t fill, bool is_hermitian) {
    Matrix half = triangle(matrix, is_lower(fill));
    half.rest = is_hermitian ? Matrix::Rest::hermitian : Matrix::Rest::symmetric;
    return half;
}

Matrix packed(const void* data, Type type, cublasFillMode_t fill, Index n) {
    require(n >= 0, "a size is negative");
    return {.data = address_of(data),
            .type = type,
            .packed_order = n,
            .packing = is_lower(fill) ? Matrix::Packing::lower : Matrix::Packing::upper};
}

cublasHandle_t default_handle() {
    static cublasContext context;
    return &context;
}

void keep_status(cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS) last_status = status;
}

namespace api {

void cublasCreate(cublasHandle_t* handle) {
    const Work starts_device(nullptr);
    required(handle) = new cublasContext;
}
void cublasDestroy(cublasHandle_t handle) {
    delete &state_of(handle);
    // cuBLAS promises this wait. A fault stays with the context, for the program's next call.
    cuCtxSynchronize();
}

void cublasGetVersion(cublasHandle_t, int* version) { required(version) = blas_version; }
void cublasGetProperty(libraryPropertyType type, int* value) { required(value) = version_part(type); }
size_t cublasGetCudartVersion() { return runtime_version; }
const char* cublasGetStatusName(cublasStatus_t status) { return status_name(status); }
const char* cublasGetStatusString(cublasStatus_t status) { return status_text(status); }
void cublasXerbla(const char* routine, Index argument) {
    tell_user_once(format("argument {} of {} is invalid", argument, routine ? routine : "a routine"));
}

void cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    state_of(handle).stream = stream;
    handle->workspace = {};
}
void cublasGetStream(cublasHandle_t handle, cudaStream_t* stream) { required(stream) = state_of(handle).stream; }

void cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
    cublasContext& state = state_of(handle);
    require(address_of(workspace) % 256 == 0, "the workspace is not aligned to 256 bytes");
    state.workspace = {workspace, bytes};
}

void cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
    cublasContext& state = state_of(handle);
    require(static_cast<unsigned>(mode) <= CUBLAS_POINTER_MODE_DEVICE, "the pointer mode is unknown");
    state.pointer_mode = mode;
}
void cublasGetPointerMode(cublasHandle_t handle, cublasPointerMode_t* mode) {
    required(mode) = state_of(handle).pointer_mode;
}

void cublasSetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t mode) {
    cublasContext& state = state_of(handle);
    require(static_cast<unsigned>(mode) <= CUBLAS_ATOMICS_ALLOWED, "the atomics mode is unknown");
    state.atomics_mode = mode;
}
void cublasGetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t* mode) {
    required(mode) = state_of(handle).atomics_mode;
}

void cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
    cublasContext& state = state_of(handle);
    constexpr unsigned flags = CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION | CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH;
    require((mode & ~flags) <= CUBLAS_FP32_EMULATED_BF16X9_MATH, "the math mode is unknown");
    state.math_mode = mode;
}
void cublasGetMathMode(cublasHandle_t handle, cublasMath_t* mode) { required(mode) = state_of(handle).math_mode; }

void cublasSetSmCountTarget(cublasHandle_t handle, Index count) {
    cublasContext& state = state_of(handle);
    require(count >= 0, "the count is negative");
    state.multiprocessor_target = static_cast<int>(count);
}
void cublasGetSmCountTarget(cublasHandle_t handle, int* count) {
    required(count) = state_of(handle).multiprocessor_target;
}

void cublasSetEmulationStrategy(cublasHandle_t handle, cublasEmulationStrategy_t strategy) {
    cublasContext& state = state_of(handle);
    require(static_cast<unsigned>(strategy) <= CUBLAS_EMULATION_STRATEGY_EAGER, "the strategy is unknown");
    state.emulation = strategy;
}
void cublasGetEmulationStrategy(cublasHandle_t handle, cublasEmulationStrategy_t* strategy) {
    required(strategy) = state_of(handle).emulation;
}

void cublasSetEnvironmentMode(cublasHandle_t handle, Index) { state_of(handle); }

void cublasSetVector(Index n, Index bytes, const void* x, Index incx, void* y, Index incy) {
    transfer_vector(n, bytes, x, incx, y, incy, nullptr, true);
}
void cublasGetVector(Index n, Index bytes, const void* x, Index incx, void* y, Index incy) {
    transfer_vector(n, bytes, x, incx, y, incy, nullptr, true);
}
void cublasSetVectorAsync(Index n, Index bytes, const void* x, Index incx, void* y, Index incy, cudaStream_t stream) {
    transfer_vector(n, bytes, x, incx, y, incy, stream, false);
}
void cublasGetVectorAsync(Index n, Index bytes, const void* x, Index incx, void* y, Index incy, cudaStream_t stream) {
    transfer_vector(n, bytes, x, incx, y, incy, stream, false);
}
void cublasSetMatrix(Index m, Index n, Index bytes, const void* a, Index lda, void* b, Index ldb) {
    transfer_matrix(m, n, bytes, a, lda, b, ldb, nullptr, true);
}
void cublasGetMatrix(Index m, Index n, Index bytes, const void* a, Index lda, void* b, Index ldb) {
    transfer_matrix(m, n, bytes, a, lda, b, ldb, nullptr, true);
}
void cublasSetMatrixAsync(Index m, Index n, Index bytes, const void* a, Index lda, void* b, Index ldb,
                          cudaStream_t stream) {
    transfer_matrix(m, n, bytes, a, lda, b, ldb, stream, false);
}
void cublasGetMatrixAsync(Index m, Index n, Index bytes, const void* a, Index lda, void* b, Index ldb,
                          cudaStream_t stream) {
    transfer_matrix(m, n, bytes, a, lda, b, ldb, stream, false);
}

void cublasInit() { const Work starts_device(nullptr); }
void cublasShutdown() { *default_handle() = {}; }
cublasStatus_t cublasGetError() { return std::exchange(last_status, CUBLAS_STATUS_SUCCESS); }
void cublasGetVersionWithoutHandle(int* version) { required(version) = blas_version; }
void cublasSetKernelStream(cudaStream_t stream) { default_handle()->stream = stream; }

void cublasAlloc(Index n, Index bytes, void** result) {
    require(n > 0 && bytes > 0 && result, "a size is not positive, or the result's pointer is null");
    const Work starts_device(nullptr);
    check(cuMemAlloc(reinterpret_cast<CUdeviceptr*>(result), n * bytes), "allocating");
}
void cublasFree(void* memory) {
    if (memory) check(cuMemFree(address_of(memory)), "freeing");
}

}  // namespace api
}  // namespace zluda::maths
