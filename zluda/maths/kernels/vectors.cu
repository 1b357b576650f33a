// Work on each element, and reductions.
#include "zluda/maths/kernels/device.cuh"
#include "zluda/maths/kernels/givens.h"

namespace zluda::maths {
namespace {

/// Multiplying by one could change a NaN or a complex infinity, and a copy must not.
template <typename T>
T scaled(T factor, T value) {
    return factor == T(1) ? value : factor * value;
}

template <typename T>
void combine(const Combination& p) {
    const T alpha = p.alpha.get<T>(), beta = p.beta.get<T>();
    const bool reads_a = alpha != T(0) || p.reads_always, reads_b = beta != T(0);
    for_segments(p.m, p.n * p.batch, [&](Index batch, Index first, Index end) {
        const Index j = take_digit(batch, p.n);
        const Matrix a = p.a.member(batch), b = p.b.member(batch), d = p.d.member(batch);
        const auto value = [&](auto of_a, auto of_b) {
            const T one = reads_a ? scaled(alpha, of_a()) : T(0);
            if (!reads_b) return one;
            const T other = scaled(beta, of_b());
            return p.multiplies ? one * other : one + other;
        };
        if (d.has_runs<T>() && (!reads_a || a.has_runs<T>()) && (!reads_b || b.has_runs<T>())) {
            const Address x = a.from(0, j).start(), y = b.from(0, j).start(), z = d.from(0, j).start();
            return for_threads<Combination>(first, end, [&](Index i) {
                element<T>(z, i) = value([&] { return element<T>(x, i); }, [&] { return element<T>(y, i); });
            });
        }
        for_threads<Combination>(first, end, [&](Index i) {
            if (d.stores(i, j)) d.put(i, j, value([&] { return a.get<T>(i, j); }, [&] { return b.get<T>(i, j); }));
        });
    });
}

template <typename T>
void rotate(const Rotation& p) {
    T h11 = 0, h12 = 0, h21 = 0, h22 = 0;
    if (p.kind == Rotation::Kind::plane) {
        h11 = h22 = p.parameters[0].get<T>(), h12 = p.parameters[1].get<T>(), h21 = -conjugate(h12);
    } else if (p.kind == Rotation::Kind::modified) {
        const T flag = p.parameters[0].get<T>();
        if (flag == T(-2)) return;
        h11 = flag == T(0) ? T(1) : p.parameters[1].get<T>(), h22 = flag == T(0) ? T(1) : p.parameters[4].get<T>();
        h21 = flag == T(1) ? T(-1) : p.parameters[2].get<T>(), h12 = flag == T(1) ? T(1) : p.parameters[3].get<T>();
    }
    for_segments(p.n, 1, [&](Index, Index first, Index end) {
        for_threads<Rotation>(first, end, [&](Index i) {
            const T x = p.x.get<T>(i, 0), y = p.y.get<T>(i, 0);
            const bool exchanges = p.kind == Rotation::Kind::exchange;
            p.x.put(i, 0, exchanges ? y : h11 * x + h12 * y);
            p.y.put(i, 0, exchanges ? x : h21 * x + h22 * y);
        });
    });
}

/// A norm sums its squares in three ranges, each scaled so that it neither overflows nor underflows.
template <typename T>
struct Partial {
    using R = Real<T>;
    static constexpr bool is_wide = sizeof(R) == sizeof(double);
    static constexpr R large_from = is_wide ? 0x1p486 : 0x1p44, small_below = is_wide ? 0x1p-511 : 0x1p-63;
    static constexpr R shrink = is_wide ? 0x1p-538 : 0x1p-84, grow = is_wide ? 0x1p537 : 0x1p86;

    T sum;
    R large, small;  ///< a search keeps its best value in `large`
    Index found;     ///< counted from 1

    void add_square(R x) {
        const bool is_large = magnitude(x) > large_from, is_small = magnitude(x) < small_below;
        x *= is_large ? shrink : is_small ? grow : 1;
        large += is_large ? x * x : 0, small += is_small ? x * x : 0;
        sum = sum + T(is_large || is_small ? 0 : x * x);
    }
    R norm() const {
        const R middle = real_part(sum);
        if (large != 0) return root(large + middle * shrink * shrink) / shrink;
        return hypotenuse(root(middle), root(small) / grow);
    }
};

template <typename T>
void reduce(const Reduction& p) {
    using Kind = Reduction::Kind;
    using Part = Partial<T>;
    static_assert(sizeof(Part) <= Reduction::partial_bytes);
    const bool searches = p.kind == Kind::largest || p.kind == Kind::smallest;
    const auto merge = [&](Part a, Part b) {
        if (!searches) return Part{a.sum + b.sum, a.large + b.large, a.small + b.small, 0};
        const bool is_better = p.kind == Kind::largest ? b.large > a.large : b.large < a.large;
        return !a.found || (b.found && (is_better || (b.large == a.large && b.found < a.found))) ? b : a;
    };

    Part mine{};
    for_threads<Reduction>(0, p.partial_count, [&](Index i) { mine = merge(mine, element<Part>(p.partials, i)); });
    const auto walk = [&](auto read) {
        for_segments(p.n, 1, [&](Index, Index first, Index end) {
            for_threads<Reduction>(first, end, [&](Index i) {
                const T x = read(p.x, i);
                if (searches) {
                    mine = merge(mine, {T(0), taxicab(x), 0, i + 1});
                } else if (p.kind == Kind::norm) {
                    mine.add_square(real_part(x));
                    if (is_complex_number<T>) mine.add_square(imaginary_part(x));
                } else {
                    mine.sum = mine.sum + (p.kind == Kind::dot ? x * read(p.y, i) : T(taxicab(x)));
                }
            });
        });
    };
    if (p.x.has_runs<T>() && (p.kind != Kind::dot || p.y.has_runs<T>())) {
        walk([](const Matrix& vector, Index i) { return element<T>(vector.data, i); });
    } else {
        walk([](const Matrix& vector, Index i) { return vector.get<T>(i, 0); });
    }
    const Part total = reduce_block<Reduction>(mine, merge);
    if (thread() != 0) return;
    if (blocks() > 1) {
        element<Part>(p.partials, block()) = total;
    } else if (p.kind == Kind::dot) {
        store(p.result, 0, p.result_type, total.sum);
    } else if (!searches) {
        store(p.result, 0, p.result_type, p.kind == Kind::norm ? total.norm() : real_part(total.sum));
    } else if (p.result_type == Type::i32) {
        element<int>(p.result) = static_cast<int>(total.found);
    } else {
        element<Index>(p.result) = total.found;
    }
}

template <typename T>
void finish_product(const Epilogue& p) {
    using Activation = Epilogue::Activation;
    for_segments(p.m, p.n * p.batch, [&](Index batch, Index first, Index end) {
        const Index j = take_digit(batch, p.n);
        const Matrix auxiliary = p.auxiliary.member(batch);
        for_threads<Epilogue>(first, end, [&](Index i) {
            const auto factor = [&](const Matrix& vector, const Scalar& scalar) {
                return vector.data ? vector.member(batch).get<T>(i, 0) : scalar.get<T>();
            };
            T value = factor(p.alphas, p.alpha) * p.product.member(batch).get<T>(i, j);
            if (const T beta = factor(p.betas, p.beta); beta != 0) value += beta * p.c.member(batch).get<T>(i, j);
            if (p.bias.data) value += p.bias.member(batch).get<T>(i, 0);
            if (p.activation == Activation::relu) {
                value = value < 0 ? 0 : value;
            } else if (p.activation == Activation::gelu) {
                if (auxiliary.data) auxiliary.put(i, j, value);
                value = gelu(value);
            } else if (p.activation == Activation::gelu_gradient) {
                value *= gelu_slope(auxiliary.get<T>(i, j));
            } else if (p.activation == Activation::relu_gradient) {
                const Index bit = auxiliary.position(i, j);
                if (!(element<unsigned char>(auxiliary.data, bit >> 3) >> (bit & 7) & 1)) value = 0;
            }
            p.d.member(batch).put(i, j, value);
        });
    });
}

template <typename T>
void pack_signs(const SignPacking& p) {
    for_segments(parts_of(p.m, 8), p.n * p.batch, [&](Index batch, Index first, Index end) {
        const Index j = take_digit(batch, p.n);
        for_threads<SignPacking>(first, end, [&](Index byte) {
            unsigned bits = 0;
#pragma nounroll
            for (Index i = byte * 8; i < least(byte * 8 + 8, p.m); ++i)
                bits |= (p.values.member(batch).get<T>(i, j) > 0) << (i & 7);
            element<unsigned char>(p.bits.data, p.bits.member(batch).position(byte * 8, j) >> 3) = bits;
        });
    });
}

template <typename T>
void retile(const Retiling& p) {
    const Index bytes = size_of(p.plain.type);
    for_segments(p.m, p.n * p.batch, [&](Index batch, Index first, Index end) {
        const Index j = take_digit(batch, p.n);
        const Address plain = p.plain.member(batch).from(0, j).start(), tiled = p.tiled.member(batch).start();
        for_threads<Retiling>(first, end, [&](Index i) {
            const Address one = plain + i * bytes, other = tiled + p.tiled_position(i, j) * bytes;
#pragma nounroll
            for (Index byte = 0; byte < bytes; ++byte)
                element<char>(p.writes_tiles ? other : one, byte) = element<char>(p.writes_tiles ? one : other, byte);
        });
    });
}

}  // namespace

KERNELS_WITH_INTEGERS(combine, Combination)
KERNELS(rotate, Rotation)
KERNELS(set_up_rotation, RotationSetup)
KERNELS(reduce, Reduction)
REAL_KERNELS(finish_product, Epilogue)
REAL_KERNELS(pack_signs, SignPacking)
KERNEL_FOR(retile, Retiling, f32, float)

}  // namespace zluda::maths

#pragma clang force_cuda_host_device end
