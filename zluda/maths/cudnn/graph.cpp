// From the descriptors of operations to the work that they stand for.
#include <algorithm>
#include <cmath>
#include <set>

#include "zluda/maths/core/algebra.h"
#include "zluda/maths/cudnn/backend.h"
#include "zluda/maths/cudnn/convolution.h"

namespace zluda::maths {
namespace {

using Name = Descriptor::Name;

struct Value : Tensor {
    int64_t id;
    bool is_virtual, is_on_host;
};

struct Operation {
    std::vector<Value> values;  ///< the last is the result
    std::function<void(Work&, const std::vector<Tensor>&)> run;
};

Value value_of(const Descriptor& d) {
    const auto sizes = d.all<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS),
               strides = d.all<int64_t>(CUDNN_ATTR_TENSOR_STRIDES);
    require(sizes.size() == strides.size(), "the sizes and the strides differ in number");
    require_support(d.one_or<int64_t>(CUDNN_ATTR_TENSOR_VECTOR_COUNT, 1) == 1 &&
                        d.one_or(CUDNN_ATTR_TENSOR_REORDERING_MODE, 0) == 0 &&
                        !d.attributes.contains(CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC),
                    "tensors that are vectorised, reordered or ragged are not supported");
    return {make_tensor(d.one<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE), std::ssize(sizes), sizes.data(),
                        strides.data()),
            d.one<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID), d.one_or<char>(CUDNN_ATTR_TENSOR_IS_VIRTUAL, 0) != 0,
            d.one_or<char>(CUDNN_ATTR_TENSOR_IS_BY_VALUE, 0) != 0};
}

Value value_of(const Descriptor& operation, int name) {
    return value_of(operation.child(static_cast<Name>(name), CUDNN_BACKEND_TENSOR_DESCRIPTOR));
}

Movement movement_of(const Descriptor& d) {
    const auto rank = d.one<int64_t>(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS);
    require_support(rank <= 3, "a convolution has at most three spatial dimensions");
    Movement movement{.rank = static_cast<int>(rank),
                      .is_flipped = d.one<int>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CONVOLUTION};
    const auto read = [&](std::array<Index, 3>& values, Name name) {
        require(d.attribute(name).count == rank, "an array does not have an entry for each spatial dimension");
        std::ranges::copy(d.all<int64_t>(name), values.begin());
    };
    read(movement.before, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
    read(movement.after, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS);
    read(movement.stride, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
    read(movement.dilation, CUDNN_ATTR_CONVOLUTION_DILATIONS);
    return movement;
}

/// Tensors may have a dimension for the groups, before that of the channels. This is one group.
Tensor group_of(const Tensor& all, int dimension, Index group) {
    Tensor one = all.narrowed(dimension, group, 1);
    for (auto* values : {&one.size, &one.stride})
        std::rotate(values->begin() + dimension, values->begin() + dimension + 1, values->end());
    --one.rank;
    return one;
}

std::vector<Convolution> by_groups(const Convolution& c) {
    if (c.x.rank != c.movement.rank + 3) return {c};
    require(c.x.size[1] == c.w.size[0] && c.y.size[1] == c.w.size[0], "the tensors' numbers of groups do not agree");
    std::vector<Convolution> groups;
    groups.reserve(c.w.size[0]);
    for (Index i = 0; i < c.w.size[0]; ++i)
        groups.push_back({c.result, c.movement, group_of(c.x, 1, i), group_of(c.w, 0, i), group_of(c.y, 1, i)});
    return groups;
}

/// The three kinds have their attributes in one order: alpha, beta, the convolution, w, x and y.
Operation convolution_of(const Descriptor& d, Convolution::Result result, int first) {
    const auto name = [&](int offset) { return static_cast<Name>(first + offset); };
    const Value w = value_of(d, first + 3), x = value_of(d, first + 4), y = value_of(d, first + 5);
    const Convolution shapes{result, movement_of(d.child(name(2), CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)), x, w, y};
    by_groups(shapes)[0].check();
    const Blend blend{d.real_or(name(0), 1), d.real_or(name(1), 0)};
    // The result is written, so it is listed again, last.
    Operation operation{{x, w, y, result == Convolution::Result::y ? y : result == Convolution::Result::x ? x : w}};
    operation.run = [shapes, blend](Work& work, const std::vector<Tensor>& t) {
        for (const Convolution& group : by_groups({shapes.result, shapes.movement, t[0], t[1], t[2]}))
            group.run(work, blend);
    };
    return operation;
}

enum class Inputs : uint8_t { one, two, gradient };

std::pair<Formula, Inputs> formula_of(const Descriptor& d) {
    const double low = d.real_or(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, 0),
                 high = d.real_or(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, INFINITY);
    const double slope = d.real_or(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0);
    const double elu = d.real_or(CUDNN_ATTR_POINTWISE_ELU_ALPHA, 1),
                 swish = d.real_or(CUDNN_ATTR_POINTWISE_SWISH_BETA, 1),
                 softplus = d.real_or(CUDNN_ATTR_POINTWISE_SOFTPLUS_BETA, 1);
    switch (const int mode = d.one<int>(CUDNN_ATTR_POINTWISE_MODE)) {
    case CUDNN_POINTWISE_ADD: return {{Formula::add}, Inputs::two};
    case CUDNN_POINTWISE_SUB: return {{.kind = Formula::add, .b_factor = -1}, Inputs::two};
    case CUDNN_POINTWISE_MUL: return {{Formula::multiply}, Inputs::two};
    case CUDNN_POINTWISE_DIV: return {{Formula::divide}, Inputs::two};
    case CUDNN_POINTWISE_MIN: return {{Formula::minimum}, Inputs::two};
    case CUDNN_POINTWISE_MAX: return {{Formula::maximum}, Inputs::two};
    case CUDNN_POINTWISE_ADD_SQUARE: return {{Formula::add_square}, Inputs::two};
    case CUDNN_POINTWISE_CEIL: return {{Formula::ceiling, 1}, Inputs::one};
    case CUDNN_POINTWISE_FLOOR: return {{.kind = Formula::ceiling, .p = -1, .a_factor = -1}, Inputs::one};
    case CUDNN_POINTWISE_RECIPROCAL: return {{Formula::reciprocal}, Inputs::one};
    case CUDNN_POINTWISE_ERF: return {{Formula::error_function}, Inputs::one};
    case CUDNN_POINTWISE_IDENTITY: return {{Formula::copy}, Inputs::one};
    case CUDNN_POINTWISE_NEG: return {{.kind = Formula::copy, .a_factor = -1}, Inputs::one};
    case CUDNN_POINTWISE_ABS: return {{Formula::absolute}, Inputs::one};
    case CUDNN_POINTWISE_EXP: return {{Formula::exponential}, Inputs::one};
    case CUDNN_POINTWISE_LOG: return {{Formula::logarithm}, Inputs::one};
    case CUDNN_POINTWISE_SQRT: return {{Formula::root}, Inputs::one};
    case CUDNN_POINTWISE_RSQRT: return {{Formula::inverse_root}, Inputs::one};
    case CUDNN_POINTWISE_RELU_FWD: return {{Formula::relu, low, high, slope}, Inputs::one};
    case CUDNN_POINTWISE_TANH_FWD: return {{Formula::tanh}, Inputs::one};
    case CUDNN_POINTWISE_SIGMOID_FWD: return {{Formula::sigmoid}, Inputs::one};
    case CUDNN_POINTWISE_ELU_FWD: return {{Formula::elu, elu}, Inputs::one};
    case CUDNN_POINTWISE_SWISH_FWD: return {{Formula::swish, swish}, Inputs::one};
    case CUDNN_POINTWISE_GELU_APPROX_TANH_FWD: return {{Formula::gelu}, Inputs::one};
    case CUDNN_POINTWISE_GELU_FWD: return {{Formula::exact_gelu}, Inputs::one};
    case CUDNN_POINTWISE_SOFTPLUS_FWD: return {{Formula::softplus, softplus}, Inputs::one};
    case CUDNN_POINTWISE_GELU_BWD: return {{Formula::exact_gelu_by_input}, Inputs::gradient};
    case CUDNN_POINTWISE_SOFTPLUS_BWD: return {{Formula::softplus_by_input, softplus}, Inputs::gradient};
    case CUDNN_POINTWISE_RELU_BWD: return {{Formula::relu_by_input, low, high, slope}, Inputs::gradient};
    case CUDNN_POINTWISE_ELU_BWD: return {{Formula::elu_by_input, elu}, Inputs::gradient};
    case CUDNN_POINTWISE_SWISH_BWD: return {{Formula::swish_by_input, swish}, Inputs::gradient};
    case CUDNN_POINTWISE_GELU_APPROX_TANH_BWD: return {{Formula::gelu_by_input}, Inputs::gradient};
    default: fail(Status::not_supported, "pointwise operation {} is not built", mode);
    }
}

Operation pointwise_of(const Descriptor& d) {
    auto [formula, inputs] =
        formula_of(d.child(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, CUDNN_BACKEND_POINTWISE_DESCRIPTOR));
    formula.a_factor = formula.a_factor.re * d.real_or(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1);
    if (inputs == Inputs::two)
        formula.b_factor = formula.b_factor.re * d.real_or(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1);
    Operation operation;
    const auto add = [&](Name name) { operation.values.push_back(value_of(d, name)); };
    if (inputs == Inputs::gradient) add(CUDNN_ATTR_OPERATION_POINTWISE_DYDESC);
    add(CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
    if (inputs == Inputs::two) add(CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    add(inputs == Inputs::gradient ? CUDNN_ATTR_OPERATION_POINTWISE_DXDESC : CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
    const bool needs_error_function = formula.kind == Formula::error_function || formula.kind == Formula::exact_gelu ||
                                      formula.kind == Formula::exact_gelu_by_input;
    require_support(!needs_error_function || operation.values.back().type != Type::f64,
                    "the error function is not built for doubles");
    operation.run = [formula](Work& work, const std::vector<Tensor>& t) {
        t.size() == 2 ? map(work, formula, {t[0]}, t[1]) : map(work, formula, {t[0], t[1]}, t[2]);
    };
    return operation;
}

Operation product_of(const Descriptor& d) {
    const Value a = value_of(d, CUDNN_ATTR_OPERATION_MATMUL_ADESC), b = value_of(d, CUDNN_ATTR_OPERATION_MATMUL_BDESC);
    const Value c = value_of(d, CUDNN_ATTR_OPERATION_MATMUL_CDESC);
    require_support(a.rank == 3 && b.rank == 3 && c.rank == 3, "a matrix product takes tensors of three dimensions");
    require(a.size[1] == c.size[1] && a.size[2] == b.size[1] && b.size[2] == c.size[2],
            "the matrices' sizes do not agree");
    for (const Value* operand : {&a, &b}) {
        require(operand->size[0] == 1 || operand->size[0] == c.size[0], "the batches' sizes do not agree");
        require((operand->type == Type::f64) == (c.type == Type::f64), "doubles are mixed with other types");
    }
    return {{a, b, c}, [](Work& work, const std::vector<Tensor>& t) {
                const auto view = [&](int i) {
                    return Matrix{t[i].data, t[i].type, t[i].stride[1], t[i].stride[2],
                                  t[i].size[0] == 1 ? 0 : t[i].stride[0]};
                };
                const Type computed = t[0].type == Type::i8 && t[1].type == Type::i8 && t[2].type == Type::i32
                                          ? Type::i32
                                      : t[2].type == Type::f64 ? Type::f64
                                                               : Type::f32;
                multiply(
                    work, computed,
                    {t[2].size[1], t[2].size[2], t[0].size[2], 1, view(0), view(1), 0, view(2), view(2), t[2].size[0]});
            }};
}

Operation reduction_of(const Descriptor& d) {
    const auto operation = d.child(CUDNN_ATTR_OPERATION_REDUCTION_DESC, CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
                               .one<cudnnReduceTensorOp_t>(CUDNN_ATTR_REDUCTION_OPERATOR);
    return {{value_of(d, CUDNN_ATTR_OPERATION_REDUCTION_XDESC), value_of(d, CUDNN_ATTR_OPERATION_REDUCTION_YDESC)},
            [operation](Work& work, const std::vector<Tensor>& t) {
                reduce(work, operation, CUDNN_PROPAGATE_NAN, t[0], t[1]);
            }};
}

Operation operation_of(const Descriptor& d) {
    switch (d.type) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
        return convolution_of(d, Convolution::Result::y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA);
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
        return convolution_of(d, Convolution::Result::x, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA);
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
        return convolution_of(d, Convolution::Result::w, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA);
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: return pointwise_of(d);
    case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR: return product_of(d);
    case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR: return reduction_of(d);
    default: fail(Status::invalid_value, "a graph holds a descriptor that is not an operation");
    }
}

}  // namespace

class Graph {
public:
    std::vector<Operation> operations;  ///< each after those that it reads from
};

void check_tensor(const Descriptor& tensor) { value_of(tensor); }
void check_operation(const Descriptor& operation) { operation_of(operation); }

std::shared_ptr<const Graph> make_graph(const Descriptor& operation_graph) {
    std::vector<Operation> waiting;
    std::multiset<int64_t> unwritten;
    for (const auto& descriptor : operation_graph.attribute(CUDNN_ATTR_OPERATIONGRAPH_OPS).descriptors)
        unwritten.insert(waiting.emplace_back(operation_of(*descriptor)).values.back().id);
    require(!waiting.empty(), "the graph has no operations");

    auto graph = std::make_shared<Graph>();
    while (!waiting.empty()) {
        const auto ready = std::ranges::find_if(waiting, [&](const Operation& operation) {
            const auto is_awaited = [&](const Value& v) {
                return v.id != operation.values.back().id && unwritten.contains(v.id);
            };
            return std::ranges::none_of(operation.values, is_awaited);
        });
        require(ready != waiting.end(), "the graph has a cycle");
        unwritten.erase(unwritten.find(ready->values.back().id));
        graph->operations.push_back(std::move(*ready));
        waiting.erase(ready);
    }
    return graph;
}

void run_graph(const Graph& graph, Work& work, std::map<int64_t, Address> pointers) {
    Scratch scratch(work);
    std::map<int64_t, Address> virtuals;
    const auto locate = [&](const Value& value) {
        Tensor tensor = value;
        Address& data = (value.is_virtual ? virtuals : pointers)[value.id];
        if (!data && value.is_virtual) data = scratch.take(value.span(), value.type);
        if (!data) fail(Status::invalid_value, "the variant pack has no pointer for tensor {}", value.id);
        tensor.data = value.is_on_host ? scratch.take(value.span(), value.type) : data;
        if (value.is_on_host) map(work, {Formula::constant, scalar_at(&element<char>(data), value.type)}, {}, tensor);
        return tensor;
    };
    for (const Operation& operation : graph.operations) {
        std::vector<Tensor> tensors(operation.values.size());
        std::ranges::transform(operation.values, tensors.begin(), locate);
        operation.run(work, tensors);
    }
}

}  // namespace zluda::maths
