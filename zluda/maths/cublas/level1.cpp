// Vectors. Each typed routine is its Ex form, with the types filled in.
#include "generated/cublas_api.h"
#include "zluda/maths/kernels/givens.h"

namespace zluda::maths {
namespace {

using Kind = Reduction::Kind;

/// The type of the vectors of an Ex routine, which computes in `execution`.
Type vector_type(cudaDataType x, cudaDataType y, cudaDataType execution) {
    const Type type = element_type(x);
    require_support(x == y && type != Type::i8 && type != Type::i32 &&
                        real_type(computed_in(type)) == real_type(computed_in(element_type(execution))),
                    "the vectors' types and the type to compute in do not go together");
    return type;
}
Type vector_type(cudaDataType x) { return vector_type(x, x, x); }

/// The type of a scalar that goes with vectors of `type`.
Type scalar_type(cudaDataType given, Type type) {
    const Type scalar = element_type(given);
    require_support(scalar == type || scalar == computed_in(type) || scalar == real_type(type),
                    "the scalar's type does not go with the vectors'");
    return scalar;
}

void reduce(cublasHandle_t handle, Reduction p) {
    Routine work(handle);
    require(p.result, "the pointer to the result is null");
    const Index bytes = size_of(p.result_type);
    if (p.n <= 0 || (p.kind != Kind::dot && p.x.row_stride <= 0)) {
        if (work.has_device_scalars) return work.clear(p.result, bytes);
        return void(std::fill_n(&element<char>(p.result), bytes, 0));
    }
    require(p.x.data && (p.y.data || p.kind != Kind::dot), "the pointer to a vector is null");
    const Address wanted = p.result;
    Scratch scratch(work);
    if (!work.has_device_scalars) p.result = scratch.take(1, p.result_type);
    const Index blocks = least<Index>(parts_of(p.n, 2 * segment), 1024);
    if (blocks > 1) {
        p.partials = scratch.take(blocks * Reduction::partial_bytes, Type::u8);
        work.launch(p.x.type, blocks, p);
        p.partial_count = blocks, p.n = 0;
    }
    work.launch(p.x.type, 1, p);
    if (work.has_device_scalars) return;
    work.copy(wanted, p.result, bytes);
    work.synchronise();
}

void measure(cublasHandle_t handle, Kind kind, Index n, const void* x, Type type, Index incx, const void* result,
             Type result_type) {
    reduce(handle, {kind, n, vector(x, type, n, incx), {}, address_of(result), result_type});
}

void search(cublasHandle_t handle, Kind kind, Index n, const void* x, Type type, Index incx, Integers result) {
    measure(handle, kind, n, x, type, incx, result.data, result.is_wide ? Type::f64 : Type::i32);
}

Type norm_type(cudaDataType given, Type type) {
    require_support(element_type(given) == real_type(type) || element_type(given) == real_type(computed_in(type)),
                    "the result's type does not go with the vector's");
    return element_type(given);
}

Type product_type(cudaDataType given, Type type) {
    require_support(is_complex(scalar_type(given, type)) == is_complex(type), "the result's type is not complex");
    return element_type(given);
}

void scale(cublasHandle_t handle, Index n, const void* alpha, Type alpha_type, void* x, Type type, Index incx) {
    Routine work(handle);
    if (n <= 0 || incx <= 0) return;
    const Matrix column = vector(x, type, n, incx);
    combine(work, type, {n, 1, work.scalar(alpha, alpha_type), column, 0, {}, column, 1, false, true});
}

void add(cublasHandle_t handle, Index n, const void* alpha, Type alpha_type, const Matrix& x, const Matrix& y) {
    Routine work(handle);
    if (n > 0) combine(work, x.type, {n, 1, work.scalar(alpha, alpha_type), x, 1, y, y});
}

struct Parameter {
    const void* pointer;
    Type type;
};

void mix(cublasHandle_t handle, Rotation p, std::initializer_list<Parameter> parameters) {
    Routine work(handle);
    if (p.n <= 0) return;
    require(p.x.data && p.y.data, "the pointer to a vector is null");
    Scalar* next = p.parameters;
    for (const Parameter& parameter : parameters) *next++ = work.scalar(parameter.pointer, parameter.type);
    work.launch(p.x.type, blocks_for_rows(p.n, 1), p);
}

void mix_modified(cublasHandle_t handle, Index n, const Matrix& x, const Matrix& y, const void* values, Type type) {
    require_support(!is_complex(x.type), "a modified rotation is real");
    const auto at = [&](int i) {
        return Parameter{values ? static_cast<const char*>(values) + i * size_of(type) : nullptr, type};
    };
    mix(handle, {Rotation::Kind::modified, n, x, y}, {at(0), at(1), at(2), at(3), at(4)});
}

void set_up(cublasHandle_t handle, Type type, std::initializer_list<const void*> arguments) {
    Routine work(handle);
    RotationSetup p{arguments.size() == 5, type};
    require_support(!p.modified || !is_complex(type), "a modified rotation is real");
    Address* next = p.arguments;
    for (const void* argument : arguments) require((*next++ = address_of(argument)), "a pointer argument is null");
    if (work.has_device_scalars) return work.launch(type, 1, p);
    switch (computed_in(type)) {
    case Type::f64: return set_up_rotation<double>(p);
    case Type::c32: return set_up_rotation<Complex<float>>(p);
    case Type::c64: return set_up_rotation<Complex<double>>(p);
    default: return set_up_rotation<float>(p);
    }
}

}  // namespace

namespace api {

void nrm2(Form f, cublasHandle_t handle, Index n, const void* x, Index incx, void* result) {
    measure(handle, Kind::norm, n, x, f.type, incx, result, real_type(f.type));
}
void cublasNrm2Ex(cublasHandle_t handle, Index n, const void* x, cudaDataType x_type, Index incx, void* result,
                  cudaDataType result_type, cudaDataType execution) {
    const Type type = vector_type(x_type, x_type, execution);
    measure(handle, Kind::norm, n, x, type, incx, result, norm_type(result_type, type));
}

void asum(Form f, cublasHandle_t handle, Index n, const void* x, Index incx, void* result) {
    measure(handle, Kind::sum, n, x, f.type, incx, result, real_type(f.type));
}
void cublasAsumEx(cublasHandle_t handle, Index n, const void* x, cudaDataType x_type, Index incx, void* result,
                  cudaDataType result_type, cudaDataType execution) {
    const Type type = vector_type(x_type, x_type, execution);
    measure(handle, Kind::sum, n, x, type, incx, result, norm_type(result_type, type));
}

void amax(Form f, cublasHandle_t handle, Index n, const void* x, Index incx, Integers result) {
    search(handle, Kind::largest, n, x, f.type, incx, result);
}
void amin(Form f, cublasHandle_t handle, Index n, const void* x, Index incx, Integers result) {
    search(handle, Kind::smallest, n, x, f.type, incx, result);
}
void cublasIamaxEx(cublasHandle_t handle, Index n, const void* x, cudaDataType type, Index incx, Integers result) {
    amax({vector_type(type)}, handle, n, x, incx, result);
}
void cublasIaminEx(cublasHandle_t handle, Index n, const void* x, cudaDataType type, Index incx, Integers result) {
    amin({vector_type(type)}, handle, n, x, incx, result);
}

void dot(Form f, cublasHandle_t handle, Index n, const void* x, Index incx, const void* y, Index incy, void* result) {
    Matrix first = vector(x, f.type, n, incx);
    first.conjugated = f.conjugates;
    reduce(handle, {Kind::dot, n, first, vector(y, f.type, n, incy), address_of(result), f.result});
}
void cublasDotEx(cublasHandle_t handle, Index n, const void* x, cudaDataType x_type, Index incx, const void* y,
                 cudaDataType y_type, Index incy, void* result, cudaDataType result_type, cudaDataType execution) {
    const Type type = vector_type(x_type, y_type, execution);
    dot({type, product_type(result_type, type)}, handle, n, x, incx, y, incy, result);
}
void cublasDotcEx(cublasHandle_t handle, Index n, const void* x, cudaDataType x_type, Index incx, const void* y,
                  cudaDataType y_type, Index incy, void* result, cudaDataType result_type, cudaDataType execution) {
    const Type type = vector_type(x_type, y_type, execution);
    dot({type, product_type(result_type, type), true}, handle, n, x, incx, y, incy, result);
}

void scal(Form f, cublasHandle_t handle, Index n, const void* alpha, void* x, Index incx) {
    scale(handle, n, alpha, f.has_real_factor ? real_type(f.type) : f.type, x, f.type, incx);
}
void cublasScalEx(cublasHandle_t handle, Index n, const void* alpha, cudaDataType alpha_type, void* x,
                  cudaDataType x_type, Index incx, cudaDataType execution) {
    const Type type = vector_type(x_type, x_type, execution);
    scale(handle, n, alpha, scalar_type(alpha_type, type), x, type, incx);
}

void axpy(Form f, cublasHandle_t handle, Index n, const void* alpha, const void* x, Index incx, void* y, Index incy) {
    add(handle, n, alpha, f.type, vector(x, f.type, n, incx), vector(y, f.type, n, incy));
}
void cublasAxpyEx(cublasHandle_t handle, Index n, const void* alpha, cudaDataType alpha_type, const void* x,
                  cudaDataType x_type, Index incx, void* y, cudaDataType y_type, Index incy, cudaDataType execution) {
    const Type type = vector_type(x_type, y_type, execution);
    add(handle, n, alpha, scalar_type(alpha_type, type), vector(x, type, n, incx), vector(y, type, n, incy));
}

void vector_copy(Form f, cublasHandle_t handle, Index n, const void* x, Index incx, void* y, Index incy) {
    Routine work(handle);
    if (n > 0) copy(work, n, 1, vector(x, f.type, n, incx), vector(y, f.type, n, incy));
}
void cublasCopyEx(cublasHandle_t handle, Index n, const void* x, cudaDataType x_type, Index incx, void* y,
                  cudaDataType y_type, Index incy) {
    vector_copy({vector_type(x_type, y_type, x_type)}, handle, n, x, incx, y, incy);
}

void vector_swap(Form f, cublasHandle_t handle, Index n, void* x, Index incx, void* y, Index incy) {
    mix(handle, {Rotation::Kind::exchange, n, vector(x, f.type, n, incx), vector(y, f.type, n, incy)}, {});
}
void cublasSwapEx(cublasHandle_t handle, Index n, void* x, cudaDataType x_type, Index incx, void* y,
                  cudaDataType y_type, Index incy) {
    vector_swap({vector_type(x_type, y_type, x_type)}, handle, n, x, incx, y, incy);
}

void rot(Form f, cublasHandle_t handle, Index n, void* x, Index incx, void* y, Index incy, const void* c,
         const void* s) {
    mix(handle, {Rotation::Kind::plane, n, vector(x, f.type, n, incx), vector(y, f.type, n, incy)},
        {{c, real_type(f.result)}, {s, f.has_real_factor ? real_type(f.result) : f.result}});
}
void cublasRotEx(cublasHandle_t handle, Index n, void* x, cudaDataType x_type, Index incx, void* y, cudaDataType y_type,
                 Index incy, const void* c, const void* s, cudaDataType cs_type, cudaDataType execution) {
    const Type type = vector_type(x_type, y_type, execution);
    rot({type, scalar_type(cs_type, type)}, handle, n, x, incx, y, incy, c, s);
}

void rotm(Form f, cublasHandle_t handle, Index n, void* x, Index incx, void* y, Index incy, const void* values) {
    mix_modified(handle, n, vector(x, f.type, n, incx), vector(y, f.type, n, incy), values, f.result);
}
void cublasRotmEx(cublasHandle_t handle, Index n, void* x, cudaDataType x_type, Index incx, void* y,
                  cudaDataType y_type, Index incy, const void* values, cudaDataType values_type,
                  cudaDataType execution) {
    const Type type = vector_type(x_type, y_type, execution);
    rotm({type, scalar_type(values_type, type)}, handle, n, x, incx, y, incy, values);
}

void rotg(Form f, cublasHandle_t handle, void* a, void* b, void* c, void* s) { set_up(handle, f.type, {a, b, c, s}); }
void cublasRotgEx(cublasHandle_t handle, void* a, void* b, cudaDataType ab_type, void* c, void* s, cudaDataType cs_type,
                  cudaDataType execution) {
    set_up(handle, vector_type(ab_type, cs_type, execution), {a, b, c, s});
}

void rotmg(Form f, cublasHandle_t handle, void* d1, void* d2, void* x, const void* y, void* values) {
    set_up(handle, f.type, {d1, d2, x, y, values});
}
void cublasRotmgEx(cublasHandle_t handle, void* d1, cudaDataType d1_type, void* d2, cudaDataType d2_type, void* x,
                   cudaDataType x_type, const void* y, cudaDataType y_type, void* values, cudaDataType values_type,
                   cudaDataType execution) {
    for (const cudaDataType other : {d2_type, x_type, y_type, values_type}) vector_type(d1_type, other, execution);
    set_up(handle, element_type(d1_type), {d1, d2, x, y, values});
}

}  // namespace api
}  // namespace zluda::maths
