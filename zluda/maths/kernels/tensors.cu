// Formulas over tensors of any shape.
#include "zluda/maths/kernels/device.cuh"
#include "zluda/maths/kernels/tensor.h"

namespace zluda::maths {
namespace {

template <typename T>
T extreme(T a, T b, bool is_least, bool drops_nan) {
    const bool takes_b = is_nan(drops_nan ? a : b) || (is_least ? b < a : a < b);
    return takes_b ? b : a;
}

/// Formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7.
template <typename T>
T error_function(T x) {
    const T t = 1 / (1 + T(0.3275911) * magnitude(x));
    const T sum =
        T(0.254829592) + t * (T(-0.284496736) + t * (T(1.421413741) + t * (T(-1.453152027) + t * T(1.061405429))));
    const T size = 1 - t * sum * exponential(-x * x);
    return x < 0 ? -size : x == 0 ? x : size;
}

template <typename T>
T normal_distribution(T x) {
    return (1 + error_function(x * T(0.7071067811865476))) / 2;
}

template <typename T>
T evaluate(const Walk& walk, const T (&in)[Walk::inputs], Index at) {
    const Formula& formula = walk.formula;
    const T a = in[0] * formula.a_factor.get<T>(), b = in[1] * formula.b_factor.get<T>(), c = in[2];
    const T p = formula.p.get<T>(), q = formula.q.get<T>(), r = formula.r.get<T>();
    switch (formula.kind) {
    case Formula::constant: return p;
    case Formula::place: return static_cast<T>(static_cast<int>(at));
    case Formula::copy: return a;
    case Formula::add: return a + b + c;
    case Formula::multiply: return a * b;
    case Formula::divide: return a / b;
    case Formula::minimum:
    case Formula::maximum: return extreme(a, b, formula.kind == Formula::minimum, formula.drops_nan);
    case Formula::absolute: return magnitude(a);
    case Formula::square: return (a - b) * (a - b);
    case Formula::root: return root(a);
    case Formula::inverse_root: return 1 / root(a + p);
    case Formula::complement: return 1 - a;
    case Formula::nonzero: return a == 0 ? 1 : a;
    case Formula::exponential: return exponential(a - b) / (walk.operands[2].data ? c : 1);
    case Formula::logarithm: return logarithm(a);
    case Formula::power: return a * exponential(q * logarithm(b + p));
    case Formula::ceiling: return p * static_cast<T>(__builtin_elementwise_ceil(a));
    case Formula::reciprocal: return 1 / a;
    case Formula::add_square: return a + b * b;
    case Formula::error_function: return error_function(a);
    case Formula::relu: return a < p || (formula.drops_nan && is_nan(a)) ? (r == 0 ? p : p + r * (a - p)) : least(a, q);
    case Formula::sigmoid: return sigmoid(a);
    case Formula::tanh: return hyperbolic_tangent(a);
    case Formula::elu: return a > 0 ? a : p * (exponential(a) - 1);
    case Formula::swish: return a * sigmoid(p * a);
    case Formula::gelu: return gelu(a);
    case Formula::exact_gelu: return a * normal_distribution(a);
    case Formula::softplus: return (greatest<T>(p * a, 0) + logarithm(1 + exponential(-magnitude(p * a)))) / p;
    case Formula::relu_by_input: return b <= p ? r * a : b < q ? a : 0;
    case Formula::sigmoid_by_output: return a * b * (1 - b);
    case Formula::tanh_by_output: return a * (1 - b * b);
    case Formula::elu_by_input: return b > 0 ? a : a * p * exponential(b);
    case Formula::swish_by_input: return a * sigmoid(p * b) * (1 + p * b * (1 - sigmoid(p * b)));
    case Formula::gelu_by_input: return a * gelu_slope(b);
    case Formula::exact_gelu_by_input:
        return a * (normal_distribution(b) + b * exponential(-b * b / 2) * T(0.3989422804014327));
    case Formula::softplus_by_input: return a * sigmoid(p * b);
    case Formula::where_equal:
    case Formula::where_as_large:
        return (formula.kind == Formula::where_equal ? a : magnitude(a)) == b || (is_nan(a) && is_nan(b)) ? c : p;
    case Formula::centred_product: return a * (b - c);
    case Formula::log_softmax: return a - b - logarithm(c);
    case Formula::log_softmax_slope: return a - c * exponential(b);
    case Formula::normalise: return (a - b) * (in[3] / root(in[4] + p)) + in[5];
    case Formula::normalise_slope: return in[3] * (a - (b - c) * in[4] - in[5]);
    }
    return 0;
}

template <typename T, bool has_runs>
class Row {
public:
    Row(const Walk& walk, Index row) : walk_(walk) {
#pragma unroll
        for (int dimension = 1; dimension < Walk::rank; ++dimension) {
            if (walk.size[dimension] == 1) continue;
            const Index digit = take_digit(row, walk.size[dimension]);
#pragma unroll
            for (int i = 0; i <= Walk::inputs; ++i) starts_[i] += digit * walk.operands[i].stride[dimension];
        }
#pragma unroll
        for (int i = 0; i < Walk::inputs; ++i) repeated_[i] = walk.operands[i].data ? input(i, 0) : 0;
    }

    T value(Index at) const {
        T in[Walk::inputs];
#pragma unroll
        for (int i = 0; i < Walk::inputs; ++i) in[i] = walk_.operands[i].stride[0] ? input(i, at) : repeated_[i];
        return evaluate(walk_, in, at);
    }

    void put(Index at, T result) const {
        const Walk::Operand& out = walk_.operands[Walk::inputs];
        walk_.blend.put(out.data, starts_[Walk::inputs] + offset(out, at), out.type, result);
    }

private:
    static Index offset(const Walk::Operand& operand, Index at) { return has_runs ? at : at * operand.stride[0]; }

    T input(int i, Index at) const {
        const Walk::Operand& operand = walk_.operands[i];
        const Index position = starts_[i] + offset(operand, at);
        return i < Walk::typed_inputs ? load<T>(operand.data, position, operand.type)
                                      : element<T>(operand.data, position);
    }

    const Walk& walk_;
    Index starts_[Walk::inputs + 1] = {};
    T repeated_[Walk::inputs];
};

template <typename T, bool has_runs = false>
void map(const Map& p) {
    for_segments(p.size[0], p.rows, [&](Index index, Index first, Index end) {
        const Row<T, has_runs> row(p, index);
        for_threads<Map>(first, end, [&](Index i) { row.put(i, row.value(i)); });
    });
}

template <typename T, bool has_runs = false>
void fold(const Fold& p) {
    const auto merge = [&](T a, T b) {
        if (p.merge == Fold::minimum || p.merge == Fold::maximum)
            return extreme(a, b, p.merge == Fold::minimum, p.formula.drops_nan);
        return p.merge == Fold::product ? a * b : a + b;
    };
    const T infinity = __builtin_inff();
    const T nothing = p.merge == Fold::minimum   ? infinity
                      : p.merge == Fold::maximum ? -infinity
                                                 : p.merge == Fold::product;
    for (Index start = block() * p.rows_per_result; start < p.rows; start += blocks() * p.rows_per_result) {
        T total = nothing;
        for (Index index = start; index < start + p.rows_per_result; ++index) {
            // Summing each row by itself keeps the rounding error down.
            const Row<T, has_runs> row(p, index);
            T part = nothing;
            for_threads<Fold>(0, p.size[0], [&](Index i) { part = merge(part, row.value(i)); });
            total = merge(total, part);
        }
        total = reduce_block<Fold>(total, merge);
        if (thread() == 0) Row<T, has_runs>(p, start).put(0, p.merge == Fold::root_of_sum ? root(total) : total);
    }
}

template <typename T>
void map_runs(const MapOfRuns& p) {
    map<T, true>(p);
}

template <typename T>
void fold_runs(const FoldOfRuns& p) {
    fold<T, true>(p);
}

unsigned long long scramble(unsigned long long x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

template <typename T>
void draw_mask(const Mask& p) {
    auto* state = &element<unsigned long long>(p.state);
    if (p.count == 0 && thread() == 0) ++state[1];
    for_grid<Mask>(p.count, [&](Index i) {
        const auto bits = scramble(scramble(scramble(state[0]) + state[1]) + (i + 1) * 0x9e3779b97f4a7c15);
        element<unsigned char>(p.mask, i) = static_cast<T>(static_cast<int>(bits >> 40)) * T(0x1p-24) >= p.rate;
    });
}

}  // namespace

REAL_KERNELS(map, Map)
REAL_KERNELS(fold, Fold)
REAL_KERNELS(map_runs, MapOfRuns)
REAL_KERNELS(fold_runs, FoldOfRuns)
KERNEL_FOR(draw_mask, Mask, f32, float)

}  // namespace zluda::maths

#pragma clang force_cuda_host_device end
