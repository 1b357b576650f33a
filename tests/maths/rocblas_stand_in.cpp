// A stand-in for rocBLAS, written from its documentation. It checks as that says, and multiplies on the stream of the
// stand-in HIP. ZLUDA_TEST_ROCBLAS_LOG names a file that gets a line for each product.
#include <algorithm>
#include <bit>
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "ext/hip_abi.h"
#include "ext/rocblas_abi.h"

#define X(name, ...) extern "C" hip::Result name(__VA_ARGS__);
HIP_FUNCTIONS(X)
#undef X
#define X(name, ...) extern "C" [[gnu::visibility("default")]] rocblas::Result name(__VA_ARGS__);
ROCBLAS_FUNCTIONS(X)
#undef X

using namespace rocblas;

struct rocblas::Handle {
    int device = 0;
    hip::Stream* stream = nullptr;
    PointerMode mode = PointerMode::host;
};

namespace {

using Number = std::complex<double>;

size_t size_of(Datatype type) {
    switch (type) {
    case Datatype::i8: return 1;
    case Datatype::f16:
    case Datatype::bf16: return 2;
    case Datatype::f32:
    case Datatype::i32: return 4;
    case Datatype::c64: return 16;
    default: return 8;
    }
}

/// Calls `use` with the element in its own type.
template <typename Use>
void with_element(void* at, Datatype type, Use use) {
    switch (type) {
    case Datatype::i8: return use(*static_cast<int8_t*>(at));
    case Datatype::i32: return use(*static_cast<int32_t*>(at));
    case Datatype::f16: return use(*static_cast<_Float16*>(at));
    case Datatype::f32: return use(*static_cast<float*>(at));
    case Datatype::f64: return use(*static_cast<double*>(at));
    case Datatype::c32: return use(*static_cast<std::complex<float>*>(at));
    case Datatype::c64: return use(*static_cast<Number*>(at));
    case Datatype::bf16: {
        auto wide = std::bit_cast<float>(uint32_t{*static_cast<uint16_t*>(at)} << 16);
        use(wide);
        *static_cast<uint16_t*>(at) = (std::bit_cast<uint32_t>(wide) + 0x8000) >> 16;
    }
    }
}

Number read(void* at, Datatype type) {
    Number value;
    with_element(at, type, [&]<typename T>(T& stored) {
        if constexpr (std::is_class_v<T>) {
            value = stored;
        } else {
            value = static_cast<double>(stored);
        }
    });
    return value;
}

void write(void* at, Datatype type, Number value) {
    with_element(at, type, [&]<typename T>(T& stored) {
        if constexpr (std::is_class_v<T>) {
            stored = T(value);
        } else {
            stored = static_cast<T>(value.real());
        }
    });
}

/// Device memory cannot be touched from here, so it is copied, in the stream's order.
void transfer(const Handle& handle, void* to, const void* from, size_t bytes) {
    hipMemcpyAsync(to, from, bytes, hip::copy_by_address, handle.stream);
    hipStreamSynchronize(handle.stream);
}

struct Operand {
    const void* data;
    Datatype type;
    int leading;
    int64_t stride;
    Operation operation = Operation::none;
    int rows = 0, columns = 0;  ///< as stored
    char* start = nullptr;
    std::vector<char> bytes;

    bool fits(int m, int n) {
        rows = operation == Operation::none ? m : n, columns = m + n - rows;
        return rows >= 0 && columns >= 0 && leading >= rows;
    }
    void fetch(const Handle& handle, int batch, bool is_indirect) {
        start = const_cast<char*>(static_cast<const char*>(data)) + batch * stride * size_of(type);
        if (is_indirect)
            transfer(handle, static_cast<void*>(&start), static_cast<const char*>(data) + batch * sizeof start,
                     sizeof start);
        bytes.resize((size_t{1} * leading * (columns - 1) + rows) * size_of(type));
        transfer(handle, bytes.data(), start, bytes.size());
    }
    void* at(size_t i, size_t j) {
        return &bytes[(operation == Operation::none ? i + j * leading : j + i * leading) * size_of(type)];
    }
    Number get(int i, int j) {
        const Number value = read(at(i, j), type);
        return operation == Operation::conjugate_transpose ? std::conj(value) : value;
    }
};

bool is_documented(Datatype input, Datatype output, Datatype compute) {
    if (input == Datatype::i8) return output == Datatype::i32 && compute == output;
    if (size_of(input) == 2 && compute == Datatype::f32) return output == input || output == compute;
    return input == output && input == compute && input != Datatype::bf16 && input != Datatype::i32;
}

Number factor(const Handle& handle, const void* pointer, Datatype type) {
    Number room;
    if (handle.mode == PointerMode::device) transfer(handle, &room, pointer, size_of(type));
    return read(handle.mode == PointerMode::device ? &room : const_cast<void*>(pointer), type);
}

Result multiply(Handle* handle, int m, int n, int k, const void* alpha_at, Operand a, Operand b, const void* beta_at,
                Operand c, Operand d, int count, Datatype compute, bool is_indirect) {
    int device = -1;
    hipGetDevice(&device);
    if (!handle || handle->device != device || !handle->stream) return Result::invalid_handle;
    if (std::max(a.operation, b.operation) > Operation::conjugate_transpose) return Result::invalid_value;
    if (!a.fits(m, k) || !b.fits(k, n) || !c.fits(m, n) || !d.fits(m, n) || count < 0) return Result::invalid_size;
    if (c.data == d.data && (c.leading != d.leading || c.stride != d.stride)) return Result::invalid_size;
    if (!alpha_at || !beta_at || !a.data || !b.data || !c.data || !d.data) return Result::invalid_pointer;
    if (a.type != b.type || c.type != d.type || !is_documented(a.type, d.type, compute)) return Result::not_implemented;

    const Number alpha = factor(*handle, alpha_at, compute), beta = factor(*handle, beta_at, compute);
    for (int batch = 0; batch < count; ++batch) {
        for (Operand* operand : {&a, &b, &c, &d}) operand->fetch(*handle, batch, is_indirect);
        for (int item = 0; item < m * n; ++item) {
            const int i = item % m, j = item / m;
            Number sum = 0;
            for (int l = 0; l < k && alpha != 0.0; ++l) sum += a.get(i, l) * b.get(l, j);
            write(d.at(i, j), d.type, alpha * sum + (beta == 0.0 ? 0 : beta * c.get(i, j)));
        }
        transfer(*handle, d.start, d.bytes.data(), d.bytes.size());
    }
    const char* path = std::getenv("ZLUDA_TEST_ROCBLAS_LOG");
    if (FILE* log = path ? std::fopen(path, "a") : nullptr) {
        std::fprintf(log, "%d %d %d\n", m, n, k);
        std::fclose(log);
    }
    return Result::success;
}

}  // namespace

Result rocblas_create_handle(Handle** result) {
    hipGetDevice(&(*result = new Handle)->device);
    return Result::success;
}

Result rocblas_set_stream(Handle* handle, void* stream) {
    handle->stream = static_cast<hip::Stream*>(stream);
    return Result::success;
}

Result rocblas_set_pointer_mode(Handle* handle, PointerMode mode) {
    handle->mode = mode;
    return Result::success;
}

Result rocblas_gemm_strided_batched_ex(Handle* handle, Operation op_a, Operation op_b, int m, int n, int k,
                                       const void* alpha, const void* a, Datatype a_type, int lda, int64_t a_stride,
                                       const void* b, Datatype b_type, int ldb, int64_t b_stride, const void* beta,
                                       const void* c, Datatype c_type, int ldc, int64_t c_stride, void* d,
                                       Datatype d_type, int ldd, int64_t d_stride, int count, Datatype compute, int,
                                       int32_t, uint32_t) {
    return multiply(handle, m, n, k, alpha, {a, a_type, lda, a_stride, op_a}, {b, b_type, ldb, b_stride, op_b}, beta,
                    {c, c_type, ldc, c_stride}, {d, d_type, ldd, d_stride}, count, compute, false);
}

Result rocblas_gemm_batched_ex(Handle* handle, Operation op_a, Operation op_b, int m, int n, int k, const void* alpha,
                               const void* a, Datatype a_type, int lda, const void* b, Datatype b_type, int ldb,
                               const void* beta, const void* c, Datatype c_type, int ldc, void* d, Datatype d_type,
                               int ldd, int count, Datatype compute, int, int32_t, uint32_t) {
    return multiply(handle, m, n, k, alpha, {a, a_type, lda, 0, op_a}, {b, b_type, ldb, 0, op_b}, beta,
                    {c, c_type, ldc, 0}, {d, d_type, ldd, 0}, count, compute, true);
}
