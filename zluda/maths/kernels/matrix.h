// One description for every matrix and vector of BLAS, and the arguments of the kernels that work on them.
#pragma once

#include "zluda/maths/kernels/element.h"

namespace zluda::maths {

/// A view of a batch of matrices, without their size. A triangle is a band, and band storage is a choice of strides.
struct Matrix {
    static constexpr Index all = Index{1} << 60;
    /// What lies outside the band.
    enum class Rest : unsigned char { zero, symmetric, hermitian };
    enum class Packing : unsigned char { none, upper, lower };

    Address data = 0;
    Type type = Type::f32;
    Index row_stride = 1, column_stride = 0, batch_stride = 0;  ///< in elements
    Index offset = 0;
    Index below = all, above = all;         ///< how many diagonals are stored
    Index first_row = 0, first_column = 0;  ///< of this view, within the matrix that the band refers to
    Index packed_order = 0;
    Rest rest = Rest::zero;
    Packing packing = Packing::none;
    bool conjugated = false, unit_diagonal = false;
    bool indirect = false;  ///< `data` is an array of pointers, one for each matrix

    bool is_plain() const { return below == all && above == all && packing == Packing::none; }
    /// Whether each column is an array of T. Loops that know so need no gathers.
    template <typename T>
    bool has_runs() const {
        return is_plain() && row_stride == 1 && type == type_of<T> && !(conjugated && is_complex_number<T>);
    }
    bool stores(Index i, Index j) const {
        const Index diagonal = i + first_row - j - first_column;
        return diagonal <= below && -diagonal <= above;
    }
    bool stores_any(Index rows, Index columns) const {
        return first_row - first_column - (columns - 1) <= below && first_column - first_row - (rows - 1) <= above;
    }

    Matrix transposed() const {
        Matrix other = *this;
        other.row_stride = column_stride, other.column_stride = row_stride;
        other.below = above, other.above = below;
        other.first_row = first_column, other.first_column = first_row;
        return other;
    }
    Matrix adjoint() const {
        Matrix other = transposed();
        other.conjugated = !conjugated && is_complex(type);
        return other;
    }
    Matrix from(Index row, Index column) const {
        Matrix other = *this;
        other.first_row += row, other.first_column += column;
        return other;
    }
    /// The same, but plain if a view of this size lies off the diagonal and wholly within the band.
    Matrix simplified(Index rows, Index columns) const {
        Matrix other = *this;
        const bool is_off_diagonal = first_row >= first_column + columns || first_column >= first_row + rows;
        if (is_off_diagonal && stores(rows - 1, 0) && stores(0, columns - 1)) {
            other.below = other.above = all;
            other.rest = Rest::zero, other.unit_diagonal = false;
        }
        return other;
    }
    /// One of the batch. This reads device memory if the batch is indirect.
    Matrix member(Index batch) const {
        Matrix one = *this;
        if (indirect) one.data = element<Address>(data, batch);
        if (!indirect) one.offset += batch * batch_stride;
        one.indirect = false;
        return one;
    }

    /// The row and column count from the matrix's corner, not the view's.
    Index position(Index row, Index column) const {
        if (packing == Packing::none) return offset + row * row_stride + column * column_stride;
        const Index low = least(row, column), high = greatest(row, column);
        return packing == Packing::upper ? low + (high * (high + 1) >> 1)
                                         : high + (low * (2 * packed_order - low - 1) >> 1);
    }
    Address start() const { return data + position(first_row, first_column) * size_of(type); }

    template <typename T>
    T get(Index i, Index j) const {
        Index row = i + first_row, column = j + first_column;
        bool flips = conjugated, is_real = false;
        Index at = offset + row * row_stride + column * column_stride;
        if (!is_plain()) {
            if (row == column && unit_diagonal) return T(1);
            is_real = row == column && rest == Rest::hermitian;
            if (!stores(i, j)) {
                if (rest == Rest::zero || column - row > greatest(below, above) ||
                    row - column > greatest(below, above))
                    return T(0);
                row = j + first_column, column = i + first_row;
                flips ^= rest == Rest::hermitian;
            }
            at = position(row, column);
        }
        const T value = load<T>(data, at, type);
        return is_real ? T(real_part(value)) : flips ? conjugate(value) : value;
    }

    /// For an element that it stores.
    template <typename T>
    void put(Index i, Index j, T value) const {
        const Index row = i + first_row, column = j + first_column;
        if (is_complex_number<T> && rest == Rest::hermitian && row == column) value = T(real_part(value));
        store(data, position(row, column), type, value);
    }
};

extern "C" const char products_ptx[], vectors_ptx[], factors_ptx[];

/// d = alpha a b + beta c, wherever d stores an element. Nothing that is multiplied by zero is read.
struct Product {
    Index m, n, k;
    Scalar alpha;
    Matrix a, b;
    Scalar beta;
    Matrix c, d;
    Index batch = 1;

    Product transposed() const {
        return {n, m, k, alpha, b.transposed(), a.transposed(), beta, c.transposed(), d.transposed(), batch};
    }
};

struct TiledProduct : Product {
    static constexpr KernelName kernel{products_ptx, "multiply_tiles", 256};
    static constexpr int tile = 64;
};

/// A thread for each result.
struct NarrowProduct : Product {
    static constexpr KernelName kernel{products_ptx, "multiply_rows"};
};

/// A block for each result.
struct DeepProduct : Product {
    static constexpr KernelName kernel{products_ptx, "multiply_dots", 32};
};

/// d = alpha a + beta b, or the product of a and b, element by element, wherever d stores an element.
struct Combination {
    static constexpr KernelName kernel{vectors_ptx, "combine"};

    Index m, n;
    Scalar alpha;
    Matrix a;
    Scalar beta;
    Matrix b, d;
    Index batch = 1;
    bool multiplies = false;
    bool reads_always = false;  ///< so that zero times NaN is NaN
};

/// (x, y) = (c x + s y, c y - conj(s) x), or another mixing of two vectors.
struct Rotation {
    static constexpr KernelName kernel{vectors_ptx, "rotate"};
    enum class Kind : unsigned char { plane, modified, exchange };

    Kind kind;
    Index n;
    Matrix x, y;
    Scalar parameters[5];  ///< c and s, or the flag and the matrix of rotm
};

/// Makes the parameters of a rotation, with one thread.
struct RotationSetup {
    static constexpr KernelName kernel{vectors_ptx, "set_up_rotation", 1};

    bool modified;
    Type type;
    Address arguments[5];  ///< those of rotg or rotmg
};

/// With several blocks it leaves their partial results; then one block, with `partial_count` set, ends it.
struct Reduction {
    static constexpr KernelName kernel{vectors_ptx, "reduce", 128};
    static constexpr Index partial_bytes = 48;
    enum class Kind : unsigned char { dot, norm, sum, largest, smallest };

    Kind kind;
    Index n;
    Matrix x, y;
    Address result;
    Type result_type;  ///< for an index, i32, or f64 to stand for 64 bits
    Address partials = 0;
    Index partial_count = 0;
};

/// b = inverse(a) b for a triangle of order m, with a thread for each of the n columns.
struct Substitution {
    static constexpr KernelName kernel{factors_ptx, "substitute"};

    Index m, n;
    Matrix a, b;
    Index batch = 1;

    bool is_lower() const { return a.above == 0; }
};

/// LU of square matrices, with a block for each. There is no pivoting without `pivots`.
struct Elimination {
    static constexpr KernelName kernel{factors_ptx, "eliminate"};

    Index n;
    Matrix a;
    Address pivots, info;
    Index batch;
};

/// Applies the row exchanges of an LU factorisation to the columns of b.
struct Pivoting {
    static constexpr KernelName kernel{factors_ptx, "pivot"};

    Index m, n;
    Matrix b;
    Address pivots;
    bool backwards;
    Index batch;
};

/// Householder QR, with a block for each matrix. The reflections are also applied to the `extra` columns of b.
struct Reflection {
    static constexpr KernelName kernel{factors_ptx, "reflect"};

    Index m, n, extra;
    Matrix a, b, tau;
    Index batch;
};

/// Sets each info to the number of the first zero on the diagonal, or to 0.
struct SingularityCheck {
    static constexpr KernelName kernel{factors_ptx, "find_zero_pivot"};

    Index n;
    Matrix a;
    Address info;
    Index batch;
};

/// What cuBLASLt does after a product: d = activation(alpha product + beta c + bias).
struct Epilogue {
    static constexpr KernelName kernel{vectors_ptx, "finish_product"};
    enum class Activation : unsigned char { none, relu, gelu, relu_gradient, gelu_gradient };

    Index m, n, batch;
    Matrix product, c, d;
    Scalar alpha, beta;
    Matrix alphas, betas, bias;  ///< one for each row; each is absent if it has no data
    Matrix auxiliary;            ///< the activation's input, or for ReLU its sign, with strides in bits
    Activation activation;
};

/// Writes the signs that a ReLU epilogue keeps, eight rows to a byte.
struct SignPacking {
    static constexpr KernelName kernel{vectors_ptx, "pack_signs"};

    Index m, n, batch;
    Matrix values, bits;
};

/// Copies between a plain matrix and one in cuBLASLt's tiles, which are 32 columns wide.
struct Retiling {
    static constexpr KernelName kernel{vectors_ptx, "retile"};
    enum class Order : unsigned char { rows, interleaved_by_8, shuffled_by_32 };

    Index m, n, batch;
    Matrix plain, tiled;  ///< the latter's column stride is that of a column of tiles
    Order order;
    bool writes_tiles;

    Index tiled_position(Index row, Index column) const {
        const Index i = row & 31, j = column & 31;
        const Index within = order == Order::rows ? i * 32 + j
                             : order == Order::interleaved_by_8
                                 ? (i >> 3) * 256 + (i & 1) * 128 + (j >> 2) * 16 + (i >> 1 & 3) * 4 + (j & 3)
                                 : (((i >> 1 & 3) * 4 + (i >> 3)) * 2 + (i & 1)) * 32 + j;
        return (column >> 5) * tiled.column_stride + (row - i) * 32 + within;
    }
};

}  // namespace zluda::maths
