// The part of rocBLAS's C interface that we call, declared from its documentation. It is the same in ROCm 6 and 7.
#pragma once

#include <cstdint>

namespace rocblas {

struct Handle;

enum class Result : int { success, invalid_handle, not_implemented, invalid_pointer, invalid_size, invalid_value = 11 };
enum class Operation : int { none = 111, transpose, conjugate_transpose };
enum class Datatype : int { f16 = 150, f32, f64, c32 = 154, c64, i8 = 160, i32 = 162, bf16 = 168 };
enum class PointerMode : int { host, device };

// A product takes: the two operations, m, n, k and alpha; a and b; beta; c and d; the batch count, the type to compute
// in, the algorithm, the solution's index, and flags. Each matrix is a pointer, a type and a leading dimension, and in
// the strided form also a stride.
#define ROCBLAS_FUNCTIONS(X)                                                                                         \
    X(rocblas_create_handle, rocblas::Handle**)                                                                      \
    X(rocblas_set_stream, rocblas::Handle*, void*)                                                                   \
    X(rocblas_set_pointer_mode, rocblas::Handle*, rocblas::PointerMode)                                              \
    X(rocblas_gemm_strided_batched_ex, rocblas::Handle*, rocblas::Operation, rocblas::Operation, int, int, int,      \
      const void*, const void*, rocblas::Datatype, int, int64_t, const void*, rocblas::Datatype, int, int64_t,       \
      const void*, const void*, rocblas::Datatype, int, int64_t, void*, rocblas::Datatype, int, int64_t, int,        \
      rocblas::Datatype, int, int32_t, uint32_t)                                                                     \
    X(rocblas_gemm_batched_ex, rocblas::Handle*, rocblas::Operation, rocblas::Operation, int, int, int, const void*, \
      const void*, rocblas::Datatype, int, const void*, rocblas::Datatype, int, const void*, const void*,            \
      rocblas::Datatype, int, void*, rocblas::Datatype, int, int, rocblas::Datatype, int, int32_t, uint32_t)

}  // namespace rocblas
