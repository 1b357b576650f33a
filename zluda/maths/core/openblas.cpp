// Products and triangular systems on the CPU device, as host functions of the caller's stream.
//
// The work is cut into tiles for the device's own threads. A tile of a matrix that BLAS cannot take as it lies (16-bit
// elements, a triangle, odd strides) passes through a buffer.
#include <algorithm>
#include <climits>
#include <cmath>

#include "backend/native.h"
#include "zluda/common/installation.h"
#include "zluda/maths/core/algebra.h"
#include "zluda/maths/core/halves.h"
#include "zluda/maths/core/tuned.h"

namespace zluda::maths {
namespace {

enum Cblas : int { by_columns = 102, upper = 121, lower, non_unit = 131, unit, left = 141, right };

/// The edge of a buffered tile, and the fewest multiplications that are worth another thread.
constexpr Index buffered_edge = 384, grain = 1 << 19;
/// The most multiplications in a part, which an exit has to wait for.
constexpr double longest_part = 0x1p35;

struct OpenBlas {
    void *gemm[4], *gemv[4], *trsm[4];  ///< by Type
    /// Our own copy works on the device's threads. One that the program may share keeps its threads and their number.
    Index max_threads = 1;
};

std::optional<OpenBlas> open() {
    const std::string own = library_folder() + "/openblas/libscipy_openblas.so";
    const std::string other = os::is_windows ? "libopenblas.dll" : "libopenblas.so.0";
    const auto opened = open_tuned_library(
        {own, other}, os::is_windows ? "there is no OpenBLAS; put libopenblas.dll beside this library"
                                     : "there is no OpenBLAS; install libopenblas.so.0");
    if (!opened) return std::nullopt;
    const auto find = [&](const std::string& name) {
        for (const char* prefix : {"scipy_", ""}) {
            if (void* function = opened->library.find((prefix + name).c_str())) return function;
        }
        fail(Status::not_found, "{} is not OpenBLAS: it lacks {}", opened->file, name);
    };
    OpenBlas blas;
    for (int type = 0; type < 4; ++type) {
        const std::string start = format("cblas_{}", "sdcz"[type]);
        blas.gemm[type] = find(start + "gemm"), blas.gemv[type] = find(start + "gemv"),
        blas.trsm[type] = find(start + "trsm");
    }
    auto* set_threads = reinterpret_cast<void (*)(int)>(find("openblas_set_num_threads"));
    if (opened->file == own) {
        set_threads(1);
        blas.max_threads = 64;
    }
    return blas;
}

const OpenBlas* openblas() {
    static const std::optional<OpenBlas> blas = open();
    return blas ? &*blas : nullptr;
}

/// CBLAS takes real factors by value, and complex ones by address.
template <typename T>
auto factor(const T& value) {
    if constexpr (is_complex_number<T>) {
        return &value;
    } else {
        return value;
    }
}

template <typename T, typename... Arguments>
void call(void* const (&functions)[4], Arguments... arguments) {
    reinterpret_cast<void (*)(Arguments...)>(functions[static_cast<int>(type_of<T>)])(arguments...);
}

template <typename Body>
void share_out(void* queue, Index parts, const Body& body) {
    const auto run = [](void* argument, uint64_t part) { (*static_cast<const Body*>(argument))(part); };
    static_cast<backend::HostThreads*>(queue)->share_out(parts, run, const_cast<Body*>(&body));
}

/// Into how many parts each of `batch` equal jobs is cut.
Index parts_for(void* queue, Index batch, double multiplications) {
    const Index threads = least<Index>(static_cast<backend::HostThreads*>(queue)->count(), openblas()->max_threads);
    const double at_once = std::floor(std::clamp<double>(multiplications / grain, 1, parts_of(threads, batch)));
    return static_cast<Index>(at_once * std::ceil(multiplications / at_once / longest_part));
}

template <typename T>
void gather(const Matrix& from, Index rows, Index columns, T* to) {
    const bool has_runs = from.is_plain() && from.row_stride == 1 && !from.conjugated;
    for (Index j = 0; j < columns; ++j, to += rows) {
        const Address run = from.from(0, j).start();
        if (has_runs && from.type == type_of<T>) {
            std::copy_n(&element<T>(run), rows, to);
        } else if (has_runs && is_half(from.type) && type_of<T> == Type::f32) {
            widen(run, from.type, reinterpret_cast<float*>(to), rows);
        } else {
            for (Index i = 0; i < rows; ++i) to[i] = from.get<T>(i, j);
        }
    }
}

template <typename T>
void scatter(const T* from, Index rows, Index columns, const Matrix& to) {
    const bool has_runs = to.is_plain() && to.row_stride == 1;
    for (Index j = 0; j < columns; ++j, from += rows) {
        if (has_runs && is_half(to.type) && type_of<T> == Type::f32) {
            narrow(reinterpret_cast<const float*>(from), to.from(0, j).start(), to.type, rows);
            continue;
        }
        for (Index i = 0; i < rows; ++i) {
            if (to.stores(i, j)) to.put(i, j, from[i]);
        }
    }
}

template <typename T>
struct Operand : BlasOperand {
    T* data;
};

template <typename T>
std::optional<Operand<T>> in_place(const Matrix& matrix, Index rows, Index columns) {
    const auto operand = matrix.type == type_of<T> ? as_blas_operand(matrix, rows, columns) : std::nullopt;
    if (!operand) return std::nullopt;
    return Operand<T>{*operand, &element<T>(matrix.start())};
}

template <typename T>
std::optional<Operand<T>> result_in_place(const Matrix& matrix, Index rows, Index columns) {
    const auto operand = in_place<T>(matrix, rows, columns);
    return operand && operand->operation == BlasOperand::as_is ? operand : std::nullopt;
}

/// One of the thread's three.
template <typename T>
T* buffer(int which) {
    thread_local std::vector<T> buffers[3];
    buffers[which].resize(buffered_edge * buffered_edge);
    return buffers[which].data();
}

template <typename T>
Operand<T> input(const Matrix& whole, Index rows, Index columns, int which) {
    const Matrix matrix = whole.simplified(rows, columns);
    if (const auto operand = in_place<T>(matrix, rows, columns)) return *operand;
    T* data = buffer<T>(which);
    if (matrix.column_stride == 1) {
        gather(matrix.transposed(), columns, rows, data);
        return {{BlasOperand::transposed, static_cast<int>(columns)}, data};
    }
    gather(matrix, rows, columns, data);
    return {{BlasOperand::as_is, static_cast<int>(rows)}, data};
}

template <typename T>
void gemm(int m, int n, int k, T alpha, Operand<T> a, Operand<T> b, T beta, Operand<T> c) {
    // gemv spares the packing of the large operand.
    if (!is_complex_number<T> && (m == 1 || n == 1)) {
        const bool is_row = n > 1;
        const Operand<T>&matrix = is_row ? b : a, &vector = is_row ? a : b;
        const bool transposes = matrix.is_transposed() != is_row;
        const int length = is_row ? n : m, step = vector.is_transposed() != is_row ? vector.leading : 1;
        return call<T>(openblas()->gemv, by_columns, transposes ? BlasOperand::transposed : BlasOperand::as_is,
                       transposes ? k : length, transposes ? length : k, factor(alpha), matrix.data, matrix.leading,
                       vector.data, step, factor(beta), c.data, is_row ? c.leading : 1);
    }
    call<T>(openblas()->gemm, by_columns, a.operation, b.operation, m, n, k, factor(alpha), a.data, a.leading, b.data,
            b.leading, factor(beta), c.data, c.leading);
}

/// The product is one tile of one matrix. It takes `depth` terms at a time.
template <typename T>
void multiply_tile(const Product& p, Index depth) {
    if (!p.d.stores_any(p.m, p.n)) return;
    const T alpha = p.alpha.get<T>();
    T beta = p.beta.get<T>();
    const Matrix c = p.c.simplified(p.m, p.n), d = p.d.simplified(p.m, p.n);
    const auto direct = result_in_place<T>(d, p.m, p.n);
    const Operand<T> result = direct ? *direct : Operand<T>{{BlasOperand::as_is, static_cast<int>(p.m)}, buffer<T>(2)};

    const bool holds_c = direct && c.start() == d.start() && c.type == d.type && c.row_stride == d.row_stride &&
                         c.column_stride == d.column_stride;
    for (Index j = 0; j < p.n && (beta == T(0) ? alpha == T(0) : !holds_c || alpha == T(0)); ++j) {
        T* column = result.data + j * result.leading;
        if (beta != T(0) && !holds_c && d.is_plain()) {
            gather(c.from(0, j), p.m, 1, column);
        } else if (beta != T(0) && !holds_c) {
            // What is not stored may mirror another thread's tile.
            for (Index i = 0; i < p.m; ++i) column[i] = d.stores(i, j) ? c.get<T>(i, j) : T(0);
        }
        for (Index i = 0; i < p.m && alpha == T(0); ++i) column[i] = beta == T(0) ? T(0) : beta * column[i];
    }
    for (Index first = 0; first < p.k && alpha != T(0); first += depth, beta = 1) {
        const Index k = least(depth, p.k - first);
        gemm<T>(p.m, p.n, k, alpha, input<T>(p.a.from(0, first), p.m, k, 0), input<T>(p.b.from(first, 0), k, p.n, 1),
                beta, result);
    }
    if (!direct) scatter(result.data, p.m, p.n, d);
}

template <typename T>
void multiply_on(void* queue, const Product& p) {
    const auto lies_well = [](const Matrix& matrix, Index rows, Index columns) {
        return matrix.type == type_of<T> && as_blas_operand(matrix, rows, columns);
    };
    const bool has_direct_inputs = lies_well(p.a, p.m, p.k) && lies_well(p.b, p.k, p.n);
    const bool is_direct = has_direct_inputs && result_in_place<T>(p.d, p.m, p.n);
    Index rows = is_direct ? 1 : parts_of(p.m, buffered_edge), columns = is_direct ? 1 : parts_of(p.n, buffered_edge);

    // A thin product is bound by memory, so it is worth sharing sooner. Square tiles are packed least often.
    const double cost = static_cast<double>(greatest<Index>(p.m, 8)) * greatest<Index>(p.n, 8) * p.k;
    const Index wanted = parts_for(queue, p.batch, cost);
    if (rows * columns < wanted) {
        const Index least_rows = rows, least_columns = columns;
        Index best = LLONG_MAX;
        for (Index r = least_rows; r <= wanted; ++r) {
            const Index c = greatest(least_columns, parts_of(wanted, r));
            const Index edges = (parts_of(p.m, r) + parts_of(p.n, c)) * (r * c == wanted ? 1 : 4);
            if (edges < best) best = edges, rows = r, columns = c;
        }
    }
    const Index height = least(p.m, parts_of(parts_of(p.m, rows), 16) * 16), width = parts_of(p.n, columns);
    rows = parts_of(p.m, height), columns = parts_of(p.n, width);

    // Tiny products go several to a part, and to one thread if they are few.
    const Index tiles = rows * columns * p.batch,
                together = rows * columns > 1 ? 1 : 1 + static_cast<Index>(grain / cost);
    share_out(queue, parts_of(tiles, together), [&](Index part) {
        for (Index tile = part * together; tile < least(tiles, (part + 1) * together); ++tile) {
            const Index i = tile % rows * height, j = tile / rows % columns * width, batch = tile / (rows * columns);
            multiply_tile<T>(
                {least(height, p.m - i), least(width, p.n - j), p.k, p.alpha, p.a.member(batch).from(i, 0),
                 p.b.member(batch).from(0, j), p.beta, p.c.member(batch).from(i, j), p.d.member(batch).from(i, j)},
                has_direct_inputs ? p.k : buffered_edge);
        }
    });
}

Matrix whole(Matrix triangle) {
    triangle.below = triangle.above = Matrix::all;
    return triangle;
}

template <typename T>
void solve_on(void* queue, const Substitution& p) {
    const Index width = parts_of(p.n, parts_for(queue, p.batch, static_cast<double>(p.m) * p.m * p.n));
    const Index parts = parts_of(p.n, width);
    share_out(queue, parts * p.batch, [&](Index part) {
        const Index first = part % parts * width;
        const int m = p.m, n = least(width, p.n - first);
        const Operand<T> b = *in_place<T>(p.b.member(part / parts).from(0, first), m, n);
        // Unknowns that lie by rows are the transposed system, solved from the right.
        const bool from_right = b.is_transposed();
        const Matrix triangle = from_right ? p.a.transposed() : p.a;
        const Operand<T> a = *in_place<T>(whole(triangle.member(part / parts)), m, m);
        const T one = 1;
        call<T>(openblas()->trsm, by_columns, from_right ? right : left,
                (triangle.above == 0) != a.is_transposed() ? lower : upper, a.operation,
                p.a.unit_diagonal ? unit : non_unit, from_right ? n : m, from_right ? m : n, factor(one), a.data,
                a.leading, b.data, b.leading);
    });
}

/// A wild pointer is left to our kernels, where it is a CUDA error and not a crash.
bool is_safe(const Matrix& matrix, Index rows, Index columns, Index batch) {
    if (matrix.indirect) return Work::is_allocated(matrix.data, batch * sizeof(Address));
    if (matrix.packing != Matrix::Packing::none) return false;
    Index low = 0, high = 0;
    for (const Index reach :
         {(rows - 1) * matrix.row_stride, (columns - 1) * matrix.column_stride, (batch - 1) * matrix.batch_stride})
        (reach < 0 ? low : high) += reach;
    return Work::is_allocated(matrix.start() + low * size_of(matrix.type), (high - low + 1) * size_of(matrix.type));
}

bool is_safe(const Scalar& scalar) {
    return !scalar.address || Work::is_allocated(scalar.address, size_of(scalar.type));
}

template <typename Problem>
bool submit(Work& work, void (*run)(void*, const Problem&), const Problem& problem) {
    return work.submit([run, problem](void* queue) { return run(queue, problem), true; });
}

}  // namespace

bool multiply_with_openblas(Work& work, Type computed, const Product& p) {
    // With one vector, buffering a structured matrix would cost more than the product.
    const bool is_structured_and_thin = (!p.a.is_plain() || !p.b.is_plain()) && least(p.m, p.n) == 1;
    if (computed == Type::i32 || is_structured_and_thin || !openblas()) return false;
    if (!is_safe(p.a, p.m, p.k, p.batch) || !is_safe(p.b, p.k, p.n, p.batch) || !is_safe(p.d, p.m, p.n, p.batch) ||
        !(p.beta.is(0) || is_safe(p.c, p.m, p.n, p.batch)) || !is_safe(p.alpha) || !is_safe(p.beta)) {
        return false;
    }
    constexpr void (*forms[])(void*, const Product&) = {multiply_on<float>, multiply_on<double>,
                                                        multiply_on<Complex<float>>, multiply_on<Complex<double>>};
    return submit(work, forms[static_cast<int>(computed)], p);
}

bool solve_with_openblas(Work& work, const Substitution& p) {
    const bool is_full_triangle =
        greatest(p.a.below, p.a.above) == Matrix::all && as_blas_operand(whole(p.a), p.m, p.m);
    if (!is_full_triangle || !as_blas_operand(p.b, p.m, p.n) || !openblas()) return false;
    if (!is_safe(p.a, p.m, p.m, p.batch) || !is_safe(p.b, p.m, p.n, p.batch)) return false;
    constexpr void (*forms[])(void*, const Substitution&) = {solve_on<float>, solve_on<double>,
                                                             solve_on<Complex<float>>, solve_on<Complex<double>>};
    return submit(work, forms[static_cast<int>(p.b.type)], p);
}

}  // namespace zluda::maths
