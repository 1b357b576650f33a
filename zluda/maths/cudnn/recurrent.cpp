// Recurrent networks. Inside, all sequences are padded to one length, and each array is a matrix with a column for each
// time and sequence. The input's terms of a whole layer are one product; the recurrent terms are one for each step.
#include "zluda/maths/cudnn/recurrent.h"

#include <algorithm>
#include <cmath>

#include "generated/cudnn_api.h"

namespace zluda::maths {
namespace {

using Sequences = cudnnRNNDataStruct;

/// What one direction of one layer keeps for the backward passes. States have a slot before and after each time.
struct Pass {
    Matrix gates, extra, h, c;
    Matrix d_output, d_input_terms, d_recurrent_terms;
};

struct Layer {
    Matrix input;
    Address dropout_mask;
    Pass passes[2];
};

/// The arrays in the reserve space.
struct Record {
    Record(const cudnnRNNStruct& n, const Sequences& s, bool trains, Address start) {
        const Type type = computed_in(element_type(n.type));
        const Index batch = std::ssize(s.lengths), columns = s.times * batch, terms = n.gates() * n.hidden;
        const auto take = [&](Type its_type, Index rows, Index count) {
            return dense(start + std::exchange(bytes, bytes + parts_of(rows * count * size_of(its_type), 256) * 256),
                         its_type, rows);
        };
        lengths = take(Type::i32, 1, batch).data;
        for (Index index = 0; index < n.layers; ++index) {
            Layer& layer = layers.emplace_back(take(type, n.inputs_of(index), columns));
            if (trains && index > 0) layer.dropout_mask = take(Type::u8, n.inputs_of(index), columns).data;
            for (Pass& pass : std::span(layer.passes, n.directions())) {
                if (!trains && index > 0) {
                    pass = layers[0].passes[&pass - layer.passes];
                    continue;
                }
                pass = {take(type, terms, columns), take(type, n.hidden, n.gates() > 1 ? columns : 0),
                        take(type, n.outputs, columns + batch),
                        take(type, n.hidden, n.cell == CUDNN_LSTM ? columns + batch : 0)};
                if (!trains) continue;
                pass.d_output = take(type, n.outputs, columns);
                pass.d_recurrent_terms = pass.d_input_terms = take(type, terms, columns);
                if (n.cell == CUDNN_GRU) pass.d_recurrent_terms = take(type, terms, columns);
            }
        }
    }

    Index bytes = 0;
    Address lengths;
    std::vector<Layer> layers;
};

/// The caller's states before and after, or their gradients. Any may be null.
struct States {
    const void *h_in, *c_in, *h_out, *c_out;
};

class Network {
public:
    Network(Work& work, const cudnnRNNStruct& n, const Sequences& x, const void* weights, size_t weight_bytes,
            Record record)
        : work_(work),
          n_(n),
          lengths_(x.lengths),
          stored_(element_type(n.type)),
          type_(computed_in(stored_)),
          times_(x.times),
          batch_(std::ssize(x.lengths)),
          columns_(times_ * batch_),
          terms_(n.gates() * n.hidden),
          weights_(address_of(weights)),
          record_(std::move(record)) {
        require(weights && weight_bytes >= n.weight_bytes(), "the weight space is null or too small");
        check(x, n.inputs);
    }

    void forward(const Sequences& xs, const void* x, const Sequences& ys, void* y, const States& states, bool trains);
    void backward(const Sequences& ys, const void* dy, const Sequences& xs, void* dx, const States& gradients);
    void add_weight_gradients();

private:
    void check(const Sequences& s, Index features) const {
        require(s.features == features && s.type == n_.type && s.times == times_ && s.lengths == lengths_,
                "the sequences' descriptors do not agree with each other, or with the network");
    }

    /// Calls body(first, count) for each run of sequences of one length.
    template <typename Body>
    void for_runs(Body body) const {
        for (Index first = 0, end = 0; first < batch_; first = end) {
            while (end < batch_ && lengths_[end] == lengths_[first]) ++end;
            body(first, end - first);
        }
    }

    /// Copies the steps that are not padding, to or from the caller's layout.
    void exchange(const Sequences& s, const void* data, const Matrix& inner, bool is_inward);
    void exchange_state(const void* data, Index pass, const Matrix& inner, Index rows, bool is_inward);
    void clear(const Matrix& matrix, Index columns) {
        work_.clear(matrix.start(), matrix.column_stride * columns * size_of(type_));
    }
    /// result = a b + beta result
    void product(Index m, Index n, Index k, const Matrix& a, const Matrix& b, double beta, const Matrix& result) {
        multiply(work_, type_, {m, n, k, 1, a, b, beta, result, result});
    }
    void drop_out(Index layer, const Matrix& values, bool draws);

    Matrix weight(Index start, Index columns) const {
        return dense(weights_ + start * size_of(stored_), stored_, columns).transposed();
    }
    Address bias(Index start) const { return start == LayerWeights::absent ? 0 : weight(start, 1).data; }
    Matrix at(const Matrix& all, Index slot) const { return all.from(0, slot * batch_); }
    Cell cell_at(const Pass& pass, Index direction, Index time) const {
        const Index before = time + direction, after = time + 1 - direction;
        const bool clips = n_.clipping == CUDNN_RNN_CLIP_MINMAX;
        return {static_cast<Cell::Mode>(n_.cell),
                batch_,
                n_.hidden,
                n_.outputs,
                static_cast<int>(time),
                clips ? n_.lowest : -INFINITY,
                clips ? n_.highest : INFINITY,
                record_.lengths,
                at(pass.gates, time).start(),
                at(pass.extra, time).start(),
                at(pass.h, before).start(),
                at(pass.c, before).start(),
                at(pass.h, after).start(),
                at(pass.c, after).start()};
    }

    void forward_pass(Index layer, Index direction, const States& states);
    void backward_pass(Index layer, Index direction, const Matrix& dy, const Matrix& dx, const States& gradients);

    Work& work_;
    const cudnnRNNStruct& n_;
    const std::vector<int>& lengths_;
    const Type stored_, type_;
    const Index times_, batch_, columns_, terms_;
    const Address weights_;
    const Record record_;
};

void Network::exchange(const Sequences& s, const void* data, const Matrix& inner, bool is_inward) {
    require(data, "the pointer to the sequences is null");
    const Index width = s.features;
    const auto box = [&](Index first, Index count, Index time, Index steps, Index offset, Index sequence_stride,
                         Index time_stride) {
        const Matrix theirs = dense(address_of(data) + offset * width * size_of(stored_), stored_,
                                    sequence_stride * width, time_stride * width);
        Matrix ours = at(inner, time).from(0, first);
        ours.batch_stride = batch_ * width;
        copy(work_, width, count, is_inward ? theirs : ours, is_inward ? ours : theirs, steps);
    };
    if (is_inward && std::ranges::min(lengths_) < times_) clear(inner, columns_);
    if (s.layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED) {
        for (Index count = batch_, time = 0, offset = 0; count > 0; --count) {
            const Index steps = lengths_[count - 1] - time;
            box(0, count, time, steps, offset, 1, count);
            time += steps, offset += steps * count;
        }
        return;
    }
    if (!is_inward && s.padding)
        map(work_, {Formula::constant, *s.padding}, {},
            {address_of(data), stored_, 1, {width * columns_, 1, 1, 1, 1, 1, 1, 1}, {1}});
    const bool by_sequence = s.layout == CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED;
    const Index sequence_stride = by_sequence ? times_ : 1;
    for_runs([&](Index first, Index count) {
        box(first, count, 0, lengths_[first], first * sequence_stride, sequence_stride, by_sequence ? 1 : batch_);
    });
}

void Network::exchange_state(const void* data, Index pass, const Matrix& inner, Index rows, bool is_inward) {
    if (!data) return is_inward ? clear(inner, batch_) : void();
    const Matrix theirs = at(dense(address_of(data), stored_, rows), pass);
    copy(work_, rows, batch_, is_inward ? theirs : inner, is_inward ? inner : theirs);
}

void Network::drop_out(Index layer, const Matrix& values, bool draws) {
    if (layer == 0 || n_.dropout.rate == 0) return;
    Tensor all{values.data, type_, 1}, mask{record_.layers[layer].dropout_mask, Type::u8, 1};
    for (Tensor* tensor : {&all, &mask}) tensor->size[0] = n_.inputs_of(layer) * columns_, tensor->stride[0] = 1;
    if (draws) n_.dropout.draw(work_, mask);
    n_.dropout.apply(work_, all, mask, all);
}

void Network::forward_pass(Index layer, Index direction, const States& states) {
    const Index number = layer * n_.directions() + direction, inputs = n_.inputs_of(layer);
    const Matrix& x = record_.layers[layer].input;
    const Pass& pass = record_.layers[layer].passes[direction];
    const LayerWeights w = n_.weights(number);
    if (w.input != LayerWeights::absent) product(terms_, columns_, inputs, weight(w.input, inputs), x, 0, pass.gates);
    for (Index row = 0; row < terms_ && w.input == LayerWeights::absent; row += inputs)
        copy(work_, inputs, columns_, x, pass.gates.from(row, 0));

    const bool has_cells = n_.cell == CUDNN_LSTM;
    const Index first = direction * times_, last = times_ - first;
    exchange_state(states.h_in, number, at(pass.h, first), n_.outputs, true);
    if (has_cells) exchange_state(states.c_in, number, at(pass.c, first), n_.hidden, true);
    Scratch scratch(work_);
    const Matrix recurrent = temporary(scratch, type_, terms_, batch_);
    for (Index step = 0; step < times_; ++step) {
        const Index time = direction ? times_ - 1 - step : step;
        product(terms_, batch_, n_.outputs, weight(w.recurrent, n_.outputs), at(pass.h, time + direction), 0,
                recurrent);
        work_.launch(type_, blocks_for_rows(n_.hidden, batch_),
                     CellStep{cell_at(pass, direction, time), recurrent.data, bias(w.input_bias),
                              bias(w.recurrent_bias), stored_});
        if (w.projection != LayerWeights::absent)
            product(n_.outputs, batch_, n_.hidden, weight(w.projection, n_.hidden), at(pass.extra, time), 1,
                    at(pass.h, time + 1 - direction));
    }
    exchange_state(states.h_out, number, at(pass.h, last), n_.outputs, false);
    if (has_cells) exchange_state(states.c_out, number, at(pass.c, last), n_.hidden, false);
}

void Network::forward(const Sequences& xs, const void* x, const Sequences& ys, void* y, const States& states,
                      bool trains) {
    check(ys, n_.inputs_of(1));
    for_runs(
        [&](Index first, Index count) { work_.fill(record_.lengths + first * sizeof(int), count, lengths_[first]); });
    exchange(xs, x, record_.layers[0].input, true);
    Scratch scratch(work_);
    const Matrix result = temporary(scratch, type_, n_.inputs_of(1), columns_);
    for (Index layer = 0; layer < n_.layers; ++layer) {
        if (trains) drop_out(layer, record_.layers[layer].input, true);
        const Matrix& output = layer + 1 < n_.layers ? record_.layers[layer + 1].input : result;
        for (Index direction = 0; direction < n_.directions(); ++direction) {
            forward_pass(layer, direction, states);
            copy(work_, n_.outputs, columns_, at(record_.layers[layer].passes[direction].h, 1 - direction),
                 output.from(direction * n_.outputs, 0));
        }
    }
    exchange(ys, y, result, false);
}

void Network::backward_pass(Index layer, Index direction, const Matrix& dy, const Matrix& dx, const States& gradients) {
    const Index number = layer * n_.directions() + direction, inputs = n_.inputs_of(layer);
    const Pass& pass = record_.layers[layer].passes[direction];
    const LayerWeights w = n_.weights(number);
    const bool has_cells = n_.cell == CUDNN_LSTM, projects = w.projection != LayerWeights::absent;
    Scratch scratch(work_);
    const Matrix dh = temporary(scratch, type_, n_.outputs, batch_), dc = temporary(scratch, type_, n_.hidden, batch_);
    const Matrix unprojected = temporary(scratch, type_, n_.hidden, batch_);
    exchange_state(gradients.h_out, number, dh, n_.outputs, true);
    if (has_cells) exchange_state(gradients.c_out, number, dc, n_.hidden, true);
    for (Index step = 0; step < times_; ++step) {
        const Index time = direction ? step : times_ - 1 - step;
        const Matrix d_output = at(pass.d_output, time), d_recurrent = at(pass.d_recurrent_terms, time);
        combine(work_, type_, {n_.outputs, batch_, 1, dh, 1, at(dy, time), d_output});
        if (projects)
            product(n_.hidden, batch_, n_.outputs, weight(w.projection, n_.hidden).transposed(), d_output, 0,
                    unprojected);
        work_.launch(
            type_, blocks_for_rows(n_.hidden, batch_),
            CellSlope{cell_at(pass, direction, time), d_output.start(), (projects ? unprojected : d_output).start(),
                      at(pass.d_input_terms, time).start(), d_recurrent.start(), dh.data, dc.data});
        product(n_.outputs, batch_, terms_, weight(w.recurrent, n_.outputs).transposed(), d_recurrent, 1, dh);
    }
    exchange_state(gradients.h_in, number, dh, n_.outputs, false);
    if (has_cells) exchange_state(gradients.c_in, number, dc, n_.hidden, false);

    if (w.input != LayerWeights::absent)
        return product(inputs, columns_, terms_, weight(w.input, inputs).transposed(), pass.d_input_terms, 1, dx);
    for (Index row = 0; row < terms_; row += inputs)
        combine(work_, type_, {inputs, columns_, 1, pass.d_input_terms.from(row, 0), 1, dx, dx});
}

void Network::backward(const Sequences& ys, const void* dy, const Sequences& xs, void* dx, const States& gradients) {
    check(ys, n_.inputs_of(1));
    Scratch scratch(work_);
    const Index widest = greatest(n_.inputs_of(0), n_.inputs_of(1));
    Matrix above = temporary(scratch, type_, widest, columns_), below = temporary(scratch, type_, widest, columns_);
    above.column_stride = n_.inputs_of(1);
    exchange(ys, dy, above, true);
    for (Index layer = n_.layers - 1; layer >= 0; --layer, std::swap(above, below)) {
        below.column_stride = n_.inputs_of(layer);
        clear(below, columns_);
        for (Index direction = 0; direction < n_.directions(); ++direction)
            backward_pass(layer, direction, above.from(direction * n_.outputs, 0), below, gradients);
        drop_out(layer, below, false);
    }
    if (dx) exchange(xs, dx, above, false);
}

void Network::add_weight_gradients() {
    for (Index number = 0; number < n_.layers * n_.directions(); ++number) {
        const Index layer = number / n_.directions(), direction = number % n_.directions();
        const Pass& pass = record_.layers[layer].passes[direction];
        const LayerWeights w = n_.weights(number);
        const auto add = [&](Index start, Index rows, const Matrix& slopes, Index columns, const Matrix& inputs) {
            if (start != LayerWeights::absent)
                product(rows, columns, columns_, slopes, inputs.transposed(), 1, weight(start, columns));
        };
        add(w.input, terms_, pass.d_input_terms, n_.inputs_of(layer), record_.layers[layer].input);
        add(w.recurrent, terms_, pass.d_recurrent_terms, n_.outputs, at(pass.h, direction));
        add(w.projection, n_.outputs, pass.d_output, n_.hidden, pass.extra);
        if (bias(w.input_bias)) sum_rows(work_, terms_, columns_, pass.d_input_terms, weight(w.input_bias, 1), 1, 1);
        if (bias(w.recurrent_bias))
            sum_rows(work_, terms_, columns_, pass.d_recurrent_terms, weight(w.recurrent_bias, 1), 1, 1);
    }
}

Record reserved(cudnnRNNDescriptor_t network, cudnnRNNDataDescriptor_t x, const void* reserve, size_t bytes) {
    Record record(network_of(network), sequences_of(x), true, address_of(reserve));
    require(reserve && bytes >= static_cast<size_t>(record.bytes), "the reserve space is null or too small");
    return record;
}

bool is_training(cudnnForwardMode_t mode) {
    require(static_cast<unsigned>(mode) <= CUDNN_FWD_MODE_TRAINING, "the mode is unknown");
    return mode == CUDNN_FWD_MODE_TRAINING;
}

void check_states(const cudnnRNNStruct& n, const Sequences& s, cudnnTensorDescriptor_t h, cudnnTensorDescriptor_t c,
                  const States& states) {
    const auto suits = [&](const Tensor* shape, Index width) {
        return shape && shape->count() == n.layers * n.directions() * std::ssize(s.lengths) * width &&
               shape->span() == shape->count();
    };
    require((!states.h_in && !states.h_out) || suits(h, n.outputs),
            "the hidden state's descriptor does not suit the network");
    require(n.cell != CUDNN_LSTM || (!states.c_in && !states.c_out) || suits(c, n.hidden),
            "the cell state's descriptor does not suit the network");
}

}  // namespace

namespace api {

void cudnnGetRNNTempSpaceSizes(cudnnHandle_t, cudnnRNNDescriptor_t network, cudnnForwardMode_t mode,
                               cudnnRNNDataDescriptor_t x, size_t* workspace_bytes, size_t* reserve_bytes) {
    const Record record(network_of(network), sequences_of(x), is_training(mode), 0);
    set_if_wanted(workspace_bytes, is_training(mode) ? 0 : record.bytes);
    set_if_wanted(reserve_bytes, is_training(mode) ? record.bytes : 0);
}

void cudnnRNNForward(cudnnHandle_t handle, cudnnRNNDescriptor_t network, cudnnForwardMode_t mode, const int32_t*,
                     cudnnRNNDataDescriptor_t xs, const void* x, cudnnRNNDataDescriptor_t ys, void* y,
                     cudnnTensorDescriptor_t h, const void* hx, void* hy, cudnnTensorDescriptor_t c, const void* cx,
                     void* cy, size_t weight_bytes, const void* weights, size_t workspace_bytes, void* workspace,
                     size_t reserve_bytes, void* reserve) {
    const States states{hx, cx, hy, cy};
    check_states(network_of(network), sequences_of(xs), h, c, states);
    Work work(stream_of(handle), {workspace, workspace_bytes});
    Scratch scratch(work);
    const Record record =
        is_training(mode) ? reserved(network, xs, reserve, reserve_bytes)
                          : Record(*network, *xs, false, scratch.take(Record(*network, *xs, false, 0).bytes, Type::u8));
    Network(work, *network, *xs, weights, weight_bytes, record)
        .forward(*xs, x, sequences_of(ys), y, states, is_training(mode));
}

void cudnnRNNBackwardData_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t network, const int32_t*,
                             cudnnRNNDataDescriptor_t ys, const void*, const void* dy, cudnnRNNDataDescriptor_t xs,
                             void* dx, cudnnTensorDescriptor_t h, const void*, const void* dhy, void* dhx,
                             cudnnTensorDescriptor_t c, const void*, const void* dcy, void* dcx, size_t weight_bytes,
                             const void* weights, size_t workspace_bytes, void* workspace, size_t reserve_bytes,
                             void* reserve) {
    const States gradients{dhx, dcx, dhy, dcy};
    check_states(network_of(network), sequences_of(xs), h, c, gradients);
    Work work(stream_of(handle), {workspace, workspace_bytes});
    Network(work, *network, *xs, weights, weight_bytes, reserved(network, xs, reserve, reserve_bytes))
        .backward(sequences_of(ys), dy, *xs, dx, gradients);
}

void cudnnRNNBackwardWeights_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t network, cudnnWgradMode_t mode,
                                const int32_t*, cudnnRNNDataDescriptor_t xs, const void*, cudnnTensorDescriptor_t,
                                const void*, cudnnRNNDataDescriptor_t, const void*, size_t weight_bytes,
                                void* gradients, size_t workspace_bytes, void* workspace, size_t reserve_bytes,
                                void* reserve) {
    require(static_cast<unsigned>(mode) <= CUDNN_WGRAD_MODE_SET, "the mode is unknown");
    Work work(stream_of(handle), {workspace, workspace_bytes});
    Network prepared(work, network_of(network), sequences_of(xs), gradients, weight_bytes,
                     reserved(network, xs, reserve, reserve_bytes));
    if (mode == CUDNN_WGRAD_MODE_SET) work.clear(address_of(gradients), static_cast<Index>(network->weight_bytes()));
    prepared.add_weight_gradients();
}

}  // namespace api
}  // namespace zluda::maths
