// The cuBLAS handle, and the checked views that routines make of their arguments.
#pragma once

#include "zluda/maths/cublas/common.h"

// cublasXt.h would bring in macros that rename the older API.
using cublasXtHandle_t = struct cublasXtContext*;
enum cublasXtPinnedMemMode_t : int {};

struct cublasContext {
    zluda::maths::Stream stream = nullptr;
    zluda::maths::Workspace workspace;
    cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
    // These allow a faster and less exact way, which is never taken.
    cublasAtomicsMode_t atomics_mode = CUBLAS_ATOMICS_NOT_ALLOWED;
    cublasMath_t math_mode = CUBLAS_DEFAULT_MATH;
    cublasEmulationStrategy_t emulation = CUBLAS_EMULATION_STRATEGY_DEFAULT;
    int multiprocessor_target = 0;
};

namespace zluda::maths {

/// What a routine's name says.
struct Form {
    Type type, result = type;
    bool conjugates = false;  ///< as dotc, gerc and the Hermitian routines do
    bool has_real_factor = false;
};

/// Integers of 32 bits, or of 64 in the routines that end in _64.
struct Integers {
    Integers(const int* narrow) : data(narrow), is_wide(false) {}
    Integers(const int64_t* wide) : data(wide), is_wide(true) {}
    Index operator[](Index i) const {
        return is_wide ? element<Index>(address_of(data), i) : element<int>(address_of(data), i);
    }

    const void* data;
    bool is_wide;
};

cublasContext& state_of(cublasHandle_t handle);

/// A routine's work, on the handle's stream.
class Routine : public Work {
public:
    explicit Routine(cublasHandle_t handle)
        : Work(state_of(handle).stream, state_of(handle).workspace),
          has_device_scalars(handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE) {}

    Scalar scalar(const void* pointer, Type type) const { return scalar_at(pointer, type, has_device_scalars); }

    const bool has_device_scalars;
};

/// A column of n elements. With a negative increment, it starts at the end.
Matrix vector(const void* data, Type type, Index n, Index increment);
/// Checks the size and the leading dimension.
Matrix matrix(const void* data, Type type, Index rows, Index columns, Index leading);
/// The matrix that has this size after the operation.
Matrix operand(const void* data, Type type, cublasOperation_t operation, Index rows, Index columns, Index leading);

bool is_lower(cublasFillMode_t fill);
bool is_unit(cublasDiagType_t diagonal);
bool is_left(cublasSideMode_t side);
/// Symmetric or Hermitian, with one triangle stored.
Matrix mirrored(const Matrix& matrix, cublasFillMode_t fill, bool is_hermitian);
Matrix packed(const void* data, Type type, cublasFillMode_t fill, Index n);

inline Matrix by_pointers(Matrix batch) { return batch.indirect = true, batch; }
inline Matrix by_stride(Matrix batch, Index stride) { return batch.batch_stride = stride, batch; }

/// c = alpha square b + beta c, or the same with the square matrix on the right.
Product from_side(cublasSideMode_t side, Index m, Index n, Scalar alpha, const Matrix& square, const Matrix& b,
                  Scalar beta, const Matrix& c);
/// c = alpha a b + beta c for a triangle of c, and the same again with a and b exchanged if `is_rank_2`.
void update_triangle(Work& work, Form form, Index n, Index k, Scalar alpha, const Matrix& a, const Matrix& b,
                     Scalar beta, const Matrix& c, bool is_rank_2);

// For the older API, which has no handles.
cublasHandle_t default_handle();
void keep_status(cublasStatus_t status);

/// An option, as BLAS spells it.
struct Letter {
    char letter;

    operator cublasOperation_t() const { return static_cast<cublasOperation_t>(position_in("ntc")); }
    operator cublasFillMode_t() const { return static_cast<cublasFillMode_t>(position_in("lu")); }
    operator cublasDiagType_t() const { return static_cast<cublasDiagType_t>(position_in("nu")); }
    operator cublasSideMode_t() const { return static_cast<cublasSideMode_t>(position_in("lr")); }
    int position_in(std::string_view letters) const {
        return static_cast<int>(letters.find(static_cast<char>(letter | ' ')));
    }
};

}  // namespace zluda::maths
