// Elements of any type, as both the host and the kernels see them. A kernel is compiled for the type that it computes
// in, and converts from and to the stored types as it runs, which keeps the number of kernels small.
#pragma once

namespace zluda::maths {

using Index = long long;
using Address = unsigned long long;

enum class Type : unsigned char { f32, f64, c32, c64, i32, f16, bf16, i8, u8 };

constexpr Index size_of(Type type) {
    switch (type) {
    case Type::i8:
    case Type::u8: return 1;
    case Type::f16:
    case Type::bf16: return 2;
    case Type::f32:
    case Type::i32: return 4;
    case Type::f64:
    case Type::c32: return 8;
    default: return 16;
    }
}

constexpr bool is_complex(Type type) { return type == Type::c32 || type == Type::c64; }
constexpr bool is_half(Type type) { return type == Type::f16 || type == Type::bf16; }
constexpr Type real_type(Type type) { return type == Type::c32 ? Type::f32 : type == Type::c64 ? Type::f64 : type; }
/// What arithmetic on stored elements is done in.
constexpr Type computed_in(Type type) { return type <= Type::i32 ? type : Type::f32; }

template <typename T>
constexpr T least(T a, T b) {
    return b < a ? b : a;
}
template <typename T>
constexpr T greatest(T a, T b) {
    return a < b ? b : a;
}
constexpr Index parts_of(Index total, Index part) { return (total + part - 1) / part; }

template <typename R>
bool is_nan(R x) {
    return __builtin_isnan(x);
}

inline float root(float x) { return __builtin_sqrtf(x); }
inline double root(double x) { return __builtin_sqrt(x); }
inline float magnitude(float x) { return __builtin_fabsf(x); }
inline double magnitude(double x) { return __builtin_fabs(x); }

template <typename R>
R hypotenuse(R a, R b) {
    const R large = greatest(magnitude(a), magnitude(b)), small = least(magnitude(a), magnitude(b));
    if (is_nan(a) || is_nan(b)) return a + b;
    if (small == 0 || is_nan(large * 0)) return large;
    return large * root(1 + (small / large) * (small / large));
}

template <typename R>
struct Complex {
    R re, im;

    Complex() = default;
    constexpr Complex(R real, R imaginary = 0) : re(real), im(imaginary) {}

    friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
    friend Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
    friend Complex operator-(Complex a) { return {-a.re, -a.im}; }
    friend Complex operator*(Complex a, Complex b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
    friend Complex operator/(Complex a, Complex b) {
        // Scaled by the divisor's larger part, so that nothing overflows on the way.
        if (magnitude(b.re) < magnitude(b.im)) a = {a.im, -a.re}, b = {b.im, -b.re};
        const R ratio = b.im == 0 ? 0 : b.im / b.re, divisor = b.re + b.im * ratio;
        return {(a.re + a.im * ratio) / divisor, (a.im - a.re * ratio) / divisor};
    }
    friend bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
};

template <typename T>
inline constexpr bool is_complex_number = false;
template <typename R>
inline constexpr bool is_complex_number<Complex<R>> = true;

template <typename T>
auto real_part(T x) {
    if constexpr (is_complex_number<T>) {
        return x.re;
    } else {
        return x;
    }
}

template <typename T>
using Real = decltype(real_part(T{}));

template <typename T>
Real<T> imaginary_part([[maybe_unused]] T x) {
    if constexpr (is_complex_number<T>) return x.im;
    return 0;
}

template <typename T>
inline constexpr Type type_of =
    __is_same(T, int) ? Type::i32
                      : static_cast<Type>((is_complex_number<T> ? 2 : 0) + (sizeof(Real<T>) == sizeof(double)));

template <typename T>
T conjugate(T x) {
    if constexpr (is_complex_number<T>) x.im = -x.im;
    return x;
}

template <typename R>
R magnitude(Complex<R> x) {
    return hypotenuse(x.re, x.im);
}

/// The cheaper measure that BLAS compares and sums.
template <typename T>
Real<T> taxicab(T x) {
    return magnitude(real_part(x)) + magnitude(imaginary_part(x));
}

template <typename T>
T& element(Address base, Index index = 0) {
    return reinterpret_cast<T*>(base)[index];
}

inline float from_bfloat(unsigned short bits) { return __builtin_bit_cast(float, static_cast<unsigned>(bits) << 16); }

inline unsigned short to_bfloat(float value) {
    const auto bits = __builtin_bit_cast(unsigned, value);
    return is_nan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline int to_integer(float value, float lowest, float highest) {
    return is_nan(value) ? 0 : static_cast<int>(__builtin_rintf(least(greatest(value, lowest), highest)));
}

template <typename T>
T load(Address base, Index index, Type type) {
    if constexpr (is_complex_number<T>) {
        return is_complex(type) ? element<T>(base, index) : T(element<Real<T>>(base, index));
    } else if constexpr (__is_same(T, int)) {
        return type == Type::i8 ? element<signed char>(base, index) : element<int>(base, index);
    } else if constexpr (__is_same(T, double)) {
        return type == Type::f64 ? element<double>(base, index) : load<float>(base, index, type);
    } else {
        if (type == Type::f32) return element<float>(base, index);
        if (type == Type::i32) return static_cast<float>(element<int>(base, index));
        if (is_half(type)) {
            const auto bits = element<unsigned short>(base, index);
            return type == Type::f16 ? static_cast<float>(__builtin_bit_cast(_Float16, bits)) : from_bfloat(bits);
        }
        const auto byte = element<unsigned char>(base, index);
        return static_cast<float>(type == Type::i8 ? static_cast<signed char>(byte) : byte);
    }
}

/// Integers saturate.
template <typename T>
void store(Address base, Index index, Type type, T value) {
    if constexpr (is_complex_number<T>) {
        element<T>(base, index) = value;
    } else if constexpr (__is_same(T, int)) {
        if (type == Type::i32) element<int>(base, index) = value;
        if (type == Type::i8) element<signed char>(base, index) = least(greatest(value, -128), 127);
    } else if constexpr (__is_same(T, double)) {
        if (type != Type::f64) return store(base, index, type, static_cast<float>(value));
        element<double>(base, index) = value;
    } else if (type == Type::f32) {
        element<float>(base, index) = value;
    } else if (is_half(type)) {
        element<unsigned short>(base, index) =
            type == Type::f16 ? __builtin_bit_cast(unsigned short, static_cast<_Float16>(value)) : to_bfloat(value);
    } else if (type == Type::i32) {
        element<int>(base, index) = to_integer(value, -0x1p31F, 0x1.fffffep30F);
    } else {
        element<unsigned char>(base, index) =
            type == Type::i8 ? to_integer(value, -128, 127) : to_integer(value, 0, 255);
    }
}

/// A factor, known now or in device memory. The narrow copies spare kernels of floats any use of doubles.
struct Scalar {
    Address address = 0;
    Type type = Type::f32;  ///< of what is at the address
    bool conjugated = false;
    int integer = 0;
    float narrow_re = 0, narrow_im = 0;
    double re = 0, im = 0;

    constexpr Scalar(double real = 0, double imaginary = 0)
        : integer(real >= -0x1p31 && real < 0x1p31 ? static_cast<int>(real) : 0),
          narrow_re(static_cast<float>(real)),
          narrow_im(static_cast<float>(imaginary)),
          re(real),
          im(imaginary) {}

    constexpr bool is(double value) const { return !address && re == value && im == 0; }

    template <typename T>
    T get() const {
        T value;
        if (address) {
            value = load<T>(address, 0, type);
        } else if constexpr (__is_same(T, int)) {
            value = integer;
        } else if constexpr (is_complex_number<T>) {
            value = sizeof(T) == sizeof(double) ? T(narrow_re, narrow_im) : T(re, im);
        } else {
            value = sizeof(T) == sizeof(float) ? narrow_re : static_cast<T>(re);
        }
        return conjugated ? conjugate(value) : value;
    }
};

/// Each kernel takes one structure, which names it. It exists for several types, as NAME_f32 and so on.
struct KernelName {
    const char* module;  ///< PTX
    const char* name;
    unsigned threads = 64;
};

/// Kernels that walk rows give a block so many elements of one row at a time.
inline constexpr Index segment = 2048;
constexpr Index blocks_for_rows(Index length, Index rows) { return parts_of(length, segment) * rows; }

}  // namespace zluda::maths
