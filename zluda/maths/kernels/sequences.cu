// Recurrent cells, and the CTC loss.
#include "zluda/maths/kernels/device.cuh"
#include "zluda/maths/kernels/tensor.h"

namespace zluda::maths {
namespace {

/// One hidden unit of one sequence.
template <typename T>
struct Unit {
    const Cell& cell;
    Index sequence, index;

    /// A sequence that has ended, or going backwards not begun, keeps its state.
    bool is_active() const { return cell.time < element<int>(cell.lengths, sequence); }
    bool has_output() const { return index < cell.output; }
    T& gate(Address rows, Index which) const {
        return element<T>(rows, (sequence * cell.gate_count() + which) * cell.hidden + index);
    }
    T& hidden(Address rows) const { return element<T>(rows, sequence * cell.hidden + index); }
    T& output(Address rows) const { return element<T>(rows, sequence * cell.output + index); }
};

template <typename T, typename P, typename Body>
void for_units(const P& p, Body body) {
    for_segments(p.hidden, p.batch, [&](Index sequence, Index first, Index end) {
        for_threads<P>(first, end, [&](Index index) { body(Unit<T>{p, sequence, index}); });
    });
}

/// Leaves the gates' values in their places.
template <typename T>
void open_gates(const CellStep& p, const Unit<T>& u) {
#pragma nounroll
    for (Index which = 0; which < p.gate_count(); ++which) {
        const auto bias = [&](Address all) { return all ? load<T>(all, which * p.hidden + u.index, p.bias_type) : 0; };
        T recurrent = u.gate(p.recurrent_terms, which) + bias(p.recurrent_bias);
        if (p.mode == Cell::gru && which == 2) u.hidden(p.extra) = recurrent, recurrent *= u.gate(p.gates, 0);
        const T sum = u.gate(p.gates, which) + bias(p.input_bias) + recurrent;
        u.gate(p.gates, which) = p.mode == Cell::relu                 ? (sum < 0 ? 0 : sum)
                                 : p.mode == Cell::tanh || which == 2 ? hyperbolic_tangent(sum)
                                                                      : sigmoid(sum);
    }
}

template <typename T>
void step_cell(const CellStep& p) {
    for_units<T>(p, [&](const Unit<T>& u) {
        T h = 0;
        if (!u.is_active()) {
            if (p.mode == Cell::lstm) u.hidden(p.c_after) = u.hidden(p.c_before), u.hidden(p.extra) = 0;
            if (u.has_output()) h = u.output(p.h_before);
        } else {
            open_gates(p, u);
            const auto gate = [&](int which) { return u.gate(p.gates, which); };
            if (p.mode == Cell::lstm) {
                const T sum = gate(1) * u.hidden(p.c_before) + gate(0) * gate(2);
                const T c = u.hidden(p.c_after) = least(greatest(sum, p.lowest.get<T>()), p.highest.get<T>());
                const T unprojected = u.hidden(p.extra) = gate(3) * hyperbolic_tangent(c);
                // A projection is added to it afterwards.
                h = p.output < p.hidden ? 0 : unprojected;
            } else {
                h = p.mode == Cell::gru ? gate(2) + gate(1) * (u.output(p.h_before) - gate(2)) : gate(0);
            }
        }
        if (u.has_output()) u.output(p.h_after) = h;
    });
}

template <typename T>
void unstep_cell(const CellSlope& p) {
    for_units<T>(p, [&](const Unit<T>& u) {
        const auto gate = [&](int which) { return u.gate(p.gates, which); };
        const auto set = [&](int which, T slope) {
            u.gate(p.d_input_terms, which) = u.gate(p.d_recurrent_terms, which) = slope;
        };
        const T dh = u.hidden(p.d_unprojected);
        T passed_by = 0;
        if (!u.is_active()) {
#pragma nounroll
            for (int which = 0; which < p.gate_count(); ++which) set(which, 0);
            if (u.has_output()) passed_by = u.output(p.d_output);
        } else if (p.mode == Cell::lstm) {
            const T input = gate(0), forget = gate(1), fresh = gate(2), output = gate(3);
            const T sum = forget * u.hidden(p.c_before) + input * fresh,
                    shown = hyperbolic_tangent(u.hidden(p.c_after));
            const bool was_clipped = sum < p.lowest.get<T>() || sum > p.highest.get<T>();
            const T dc = was_clipped ? 0 : u.hidden(p.dc) + dh * output * (1 - shown * shown);
            set(0, dc * fresh * input * (1 - input));
            set(1, dc * u.hidden(p.c_before) * forget * (1 - forget));
            set(2, dc * input * (1 - fresh * fresh));
            set(3, dh * shown * output * (1 - output));
            u.hidden(p.dc) = dc * forget;
        } else if (p.mode == Cell::gru) {
            const T reset = gate(0), update = gate(1), fresh = gate(2),
                    d_fresh = dh * (1 - update) * (1 - fresh * fresh);
            set(0, d_fresh * u.hidden(p.extra) * reset * (1 - reset));
            set(1, dh * (u.output(p.h_before) - fresh) * update * (1 - update));
            u.gate(p.d_input_terms, 2) = d_fresh, u.gate(p.d_recurrent_terms, 2) = d_fresh * reset;
            passed_by = dh * update;
        } else {
            set(0, p.mode == Cell::relu ? (gate(0) > 0 ? dh : 0) : dh * (1 - gate(0) * gate(0)));
        }
        if (u.has_output()) u.output(p.dh) = passed_by;
    });
}

/// The states of one sequence are its labels, with a blank before, between and after them.
template <typename T>
class Aligner {
public:
    Aligner(const Alignment& p, Index sequence) : p_(p), sequence_(sequence), labels_(p.labels) {
#pragma nounroll
        for (Index i = 0; i < sequence; ++i) labels_ += sizeof(int) * element<int>(p.label_lengths, i);
        states_ = 2 * element<int>(p.label_lengths, sequence) + 1;
        times_ = element<int>(p.lengths, sequence);
        if (states_ < 1 || states_ > p.max_states || times_ > p.times) times_ = 0;
    }

    void run() const {
        for (Index t = 0; t < times_; ++t) {
            for_threads<Alignment>(0, states_, [&](Index s) {
                path(t, s) = emission(t, s) + (t ? arrivals(t - 1, s, -1) : s < 2 ? 0 : never);
            });
            barrier();
        }
        const T total = times_ > 0 ? add_logs(path(times_ - 1, states_ - 1),
                                              states_ > 1 ? path(times_ - 1, states_ - 2) : never, never)
                                   : never;
        // As in cuDNN, labels that do not fit the sequence cost nothing.
        const Index used = total == never ? 0 : times_;
        if (thread() == 0) element<T>(p_.costs, sequence_) = used ? -total : 0;
        barrier();
        if (p_.gradients) write_gradients(used, total);
    }

private:
    static constexpr T never = -__builtin_inff();

    static T add_logs(T a, T b, T c) {
        const T top = greatest(a, greatest(b, c));
        return top == never ? never
                            : top + logarithm(exponential(a - top) + exponential(b - top) + exponential(c - top));
    }

    Index label(Index s) const { return s & 1 ? least<Index>(element<unsigned>(labels_, s / 2), p_.classes - 1) : 0; }
    Index entry(Index t, Index kind) const { return (t * p_.batch + sequence_) * p_.classes + kind; }
    T emission(Index t, Index s) const { return element<T>(p_.log_probabilities, entry(t, label(s))); }
    T& path(Index row, Index s) const {
        return element<T>(p_.paths, (sequence_ * (p_.times + 2) + row) * p_.max_states + s);
    }

    /// A blank may be skipped only between different labels.
    T arrivals(Index row, Index s, int direction) const {
        const auto has = [&](Index other) { return other >= 0 && other < states_; };
        const Index near = s + direction, far = near + direction;
        return add_logs(path(row, s), has(near) ? path(row, near) : never,
                        has(far) && label(far) != label(s) ? path(row, far) : never);
    }

    void write_gradients(Index used, T total) const {
        // The backward pass needs two rows, and turns each forward row into the states' probabilities.
        for (Index t = used - 1; t >= 0; --t) {
            for_threads<Alignment>(0, states_, [&](Index s) {
                const T onward = t < used - 1 ? arrivals(p_.times + (~t & 1), s, 1) : s >= states_ - 2 ? 0 : never;
                path(p_.times + (t & 1), s) = onward + emission(t, s);
                path(t, s) = exponential(path(t, s) + onward - total);
            });
            barrier();
        }
        for_threads<Alignment>(0, p_.times, [&](Index t) {
#pragma nounroll
            for (Index kind = 0; kind < p_.classes; ++kind)
                element<T>(p_.gradients, entry(t, kind)) =
                    t < used ? exponential(element<T>(p_.log_probabilities, entry(t, kind))) : 0;
#pragma nounroll
            for (Index s = 0; s < states_ && t < used; ++s) element<T>(p_.gradients, entry(t, label(s))) -= path(t, s);
        });
    }

    const Alignment& p_;
    Index sequence_;
    Address labels_;
    Index states_, times_;
};

template <typename T>
void align(const Alignment& p) {
    for (Index sequence = block(); sequence < p.batch; sequence += blocks()) Aligner<T>(p, sequence).run();
}

}  // namespace

REAL_KERNELS(step_cell, CellStep)
REAL_KERNELS(unstep_cell, CellSlope)
REAL_KERNELS(align, Alignment)

}  // namespace zluda::maths

#pragma clang force_cuda_host_device end
