"""cuDNN against NumPy."""

import math
import os
import unittest

import networks
import numpy as np
from dnn_calls import (
    K,
    Tensor,
    backend,
    blank,
    convolution,
    convolution_node,
    described,
    dnn,
    execute,
    factors,
    handle,
    integers,
    node,
    older_convolution,
    pointwise_node,
    wide,
)
from libraries import Case, D, Device, H, S, T, captured, chosen, cuda_new, each, random

KINDS, BOTH = chosen(S, D, H, T), (0, 1)


class Gradients(Case):
    def is_gradient(self, got, function, at, kind):
        """Of a scalar function, along random directions."""
        got = got.get() if isinstance(got, Device) else got
        for _ in range(3):
            direction = random.normal(size=at.shape)
            slope = (function(at + 1e-6 * direction) - function(at - 1e-6 * direction)) / 2e-6
            allowed = max(kind.tolerance, 1e-6) * max(1, np.linalg.norm(got))
            self.assertLess(abs((got * direction).sum() - slope), allowed)


# The input, the filter, and the padding, stride and dilation.
SHAPES = {
    "plain": ((2, 3, 6, 7), (4, 3, 3, 2), (1, 0), (1, 1), (1, 1)),
    "grouped": ((2, 4, 9, 8), (6, 2, 3, 3), (2, 1), (2, 3), (2, 1)),
    "depthwise": ((1, 3, 5, 5), (3, 1, 3, 3), (1, 1), (2, 2), (1, 1)),
    "pointwise": ((2, 4, 3, 3), (5, 4, 1, 1), (0, 0), (1, 1), (1, 1)),
    "line": ((2, 2, 11), (3, 2, 4), (5,), (2,), (1,)),
    "volume": ((1, 2, 4, 5, 4), (2, 2, 2, 3, 2), (1, 0, 1), (1, 2, 1), (2, 1, 1)),
}
LARGE = {
    "rows": ((1, 4, 600, 500), (2, 4, 5, 5), (2, 1), (2, 1), (2, 1)),
    "images": ((5, 4, 200, 200), (2, 4, 3, 3), (1, 1), (1, 1), (1, 1)),
}

erf = np.vectorize(math.erf)
POINTWISE = {
    "ADD_SQUARE": lambda x: x + x * x,
    "CEIL": np.ceil,
    "FLOOR": np.floor,
    "RECIPROCAL": np.reciprocal,
    "ERF": erf,
    "GELU_FWD": lambda x: x * (1 + erf(x / np.sqrt(2))) / 2,
    "SOFTPLUS_FWD": lambda x: np.logaddexp(x, 0),
}


class Convolutions(Gradients):
    def check(self, kind, shape, layout):
        x, w, movement = kind.random(*shape[0]), kind.random(*shape[1]), (*shape[2:], layout == "last")
        y = networks.convolve(x, w, *movement)
        values, beta = {"x": x, "w": w, "y": kind.random(*y.shape)}, int(layout != "first")
        for result in "yxw":
            tensors = {
                name: Tensor(v if beta or name != result else v * np.nan, kind, layout) for name, v in values.items()
            }
            if layout == "gaps" or x.ndim == 3:
                execute([convolution_node(result, *map(node, tensors.values()), *movement, 2, beta)], tensors.values())
            else:
                older_convolution(result, *tensors.values(), *movement, alpha=2, beta=beta)
            got = (tensors[result].get() - beta * values[result]) / 2
            if result == "y":
                self.close(got, y, kind)
            elif result == "x":
                self.is_gradient(got, lambda v: (networks.convolve(v, w, *movement) * values["y"]).sum(), x, kind)
            else:
                self.is_gradient(got, lambda v: (networks.convolve(x, v, *movement) * values["y"]).sum(), w, kind)

    @each(kind=KINDS, shape=list(SHAPES), layout=("first", "last", "gaps"))
    def test_three_directions(self, kind, shape, layout):
        self.check(kind, SHAPES[shape], layout)

    @each(shape=list(LARGE) if os.environ.get("MATHS_LARGE") else [])
    def test_work_in_parts(self, shape):
        self.check(S, LARGE[shape], "first")

    @each(api=("older", "backend"))
    def test_fused_in_a_graph(self, api):
        movement, own, stream = SHAPES["plain"][2:], dnn.new("Create"), cuda_new("cuStreamCreate", 1)
        x, w, bias = (Tensor(S.random(*shape), S) for shape in (*SHAPES["plain"][:2], (1, 4, 1, 1)))
        plain = networks.convolve(x.get(), w.get(), *movement)
        z, y, first, second, third = (Tensor(S.random(*plain.shape), S) for _ in range(5))
        dnn.SetStream(own, stream)
        with captured(stream):
            if api == "older":
                relu = described("Activation", K.ACTIVATION_RELU, 0, 0)
                dnn.ConvolutionBiasActivationForward(
                    own,
                    S.scalar(1),
                    *x.both,
                    *w.as_filter(),
                    convolution(*movement),
                    1,
                    None,
                    0,
                    S.scalar(3),
                    *z.both,
                    *bias.both,
                    relu,
                    *y.both,
                )
            else:
                a, b, c = (node(tensor, True) for tensor in (first, second, third))
                execute(
                    [
                        pointwise_node("RELU_FWD", XDESC=c, YDESC=node(y)),
                        pointwise_node("ADD", XDESC=b, BDESC=node(bias), YDESC=c),
                        convolution_node("y", node(x), node(w), a, *movement),
                        pointwise_node("ADD", XDESC=a, BDESC=node(z), YDESC=b, ALPHA2=("FLOAT", 3)),
                    ],
                    (x, w, bias, z, y),
                    own,
                )
        self.close(y, np.maximum(plain + 3 * z.get() + bias.get(), 0), S)

    def test_matrix_product(self):
        a, b, c = (Tensor(S.random(*shape), S) for shape in ((2, 3, 4), (1, 4, 5), (2, 3, 5)))
        execute(
            [backend("OPERATION_MATMUL", "OPERATION_MATMUL", ADESC=node(a), BDESC=node(b), CDESC=node(c))], (a, b, c)
        )
        self.close(c, a.get() @ b.get(), S)

    @each(result="yxw")
    def test_a_dimension_for_the_groups(self, result):
        shapes, movement = (*SHAPES["grouped"][:2], (2, 6, 5, 3)), SHAPES["grouped"][2:]
        plain = {name: Tensor(S.random(*shape), S) for name, shape in zip("xwy", shapes, strict=True)}
        grouped = {
            name: Tensor(np.stack(np.split(tensor.get(), 2, int(name != "w")), int(name != "w")), S)
            for name, tensor in plain.items()
        }
        for tensors in (plain, grouped):
            execute([convolution_node(result, *map(node, tensors.values()), *movement)], tensors.values())
        self.close(grouped[result].get().ravel(), plain[result].get().ravel(), S)

    @each(name=list(POINTWISE))
    def test_pointwise_and_reduction(self, name):
        x, function = S.random(2, 3, 4) * 3, POINTWISE[name]
        tx, ty, ones, sums = Tensor(x, S), blank(x, S), Tensor(x * 0 + 1, S), blank(x[:, :1], S)
        total = backend("REDUCTION", "REDUCTION", OPERATOR=("REDUCTION_OPERATOR_TYPE", K.REDUCE_TENSOR_ADD))
        second = {"BDESC": node(tx)} if name == "ADD_SQUARE" else {}
        execute(
            [
                backend("OPERATION_REDUCTION", "OPERATION_REDUCTION", DESC=total, XDESC=node(ty), YDESC=node(sums)),
                pointwise_node(name, XDESC=node(tx), YDESC=node(ty), **second),
            ],
            (tx, ty, sums),
        )
        self.close(ty, function(x), S)
        self.close(sums, function(x).sum(1, keepdims=True), S)
        if name.endswith("FWD"):
            slope = pointwise_node(name.replace("FWD", "BWD"), XDESC=node(tx), DYDESC=node(ones), DXDESC=node(ty))
            execute([slope], (tx, ty, ones))
            self.is_gradient(ty, lambda v: function(v).sum(), x, S)

    @each(direction=("Forward", "BackwardData", "BackwardFilter"), takes_data=BOTH)
    def test_find_gives_times(self, direction, takes_data):
        x, w, y = (Tensor(S.random(*shape), S) for shape in (*SHAPES["plain"][:2], (2, 4, 6, 6)))
        order = {"Forward": "xwy", "BackwardData": "wyx", "BackwardFilter": "xyw"}[direction]
        a, b, c = ({"x": x.both, "w": w.as_filter(), "y": y.both}[name][: 1 + takes_data] for name in order)
        count, found = integers([0]), np.full((2, 12), -1, np.float32)
        find = getattr(dnn, f"FindConvolution{direction}Algorithm" + "Ex" * takes_data)
        find(handle, *a, *b, convolution(*SHAPES["plain"][2:]), *c, 2, count, found, *[None, 0] * takes_data)
        self.assertEqual(count[0], 2)
        self.assertGreater(found[:, 2].min(), 0)

    def test_queries_and_bad_arguments(self):
        x, w, y = (Tensor(S.random(*shape), S) for shape in (*SHAPES["plain"][:2], (2, 4, 6, 6)))
        how, sizes, count, found = (
            convolution(*SHAPES["plain"][2:]),
            integers([0] * 4),
            integers([0]),
            np.zeros(60, np.int32),
        )
        dnn.GetConvolutionNdForwardOutputDim(how, x.shape, w.as_filter()[0], 4, sizes)
        dnn.GetConvolutionForwardAlgorithm_v7(handle, x.shape, w.as_filter()[0], how, y.shape, 2, count, found)
        self.assertEqual([*sizes, *count, found[1]], [2, 4, 6, 6, 2, K.STATUS_SUCCESS])
        one, bad = S.scalar(1), K.STATUS_BAD_PARAM
        self.fails(bad, dnn.ConvolutionForward, handle, one, *x.both, *w.as_filter(), how, 0, None, 0, one, *x.both)
        self.fails(
            bad, dnn.ConvolutionForward, handle, one, x.shape, None, *w.as_filter(), how, 0, None, 0, one, *y.both
        )
        self.fails(bad, dnn.SetTensor4dDescriptor, x.shape, 0, 0, 1, 0, 1, 1)
        self.fails(bad, convolution, (0, 0), (0, 1), (1, 1))
        self.fails(bad, execute, [convolution_node("y", node(x), node(w), node(y), *SHAPES["plain"][2:])], (x, w))
        self.fails(K.STATUS_NOT_SUPPORTED, backend, "OPERATION_RNG", "")
        dnn.GetLastErrorString(message := np.zeros(300, np.uint8), 300)
        self.assertIn(b"cudnnBackendCreateDescriptor", message.tobytes())


class Layers(Gradients):
    def check_layer(self, name, how, function, kind, layout="first", shape=(2, 5, 4, 6), takes_input=True):
        # No two inputs are equal, and none lies where a function has a corner.
        x = kind.exact((random.permutation(np.prod(shape)).reshape(shape) - np.prod(shape) // 2 + 0.5) / 128)
        dy = kind.random(*function(x).shape)
        dx, tx, ty, (alpha, beta) = (
            blank(x, kind, layout),
            Tensor(x, kind, layout),
            blank(dy, kind, layout),
            factors(kind),
        )
        getattr(dnn, name + "Forward")(handle, *how, alpha, *tx.both, beta, *ty.both)
        self.close(ty, function(x), kind)
        getattr(dnn, name + "Backward")(
            handle, *how, alpha, *ty.both, *Tensor(dy, kind, layout).both, *tx.both * takes_input, beta, *dx.both
        )
        self.is_gradient(dx, lambda v: (function(v) * dy).sum(), x, kind)

    @each(kind=KINDS, name=list(networks.ACTIVATIONS))
    def test_activation(self, kind, name):
        how = described("Activation", getattr(K, "ACTIVATION_" + name), 0, 0.5)
        self.check_layer("Activation", [how], networks.ACTIVATIONS[name], kind, "gaps")

    @each(kind=KINDS, algorithm=(1, 2), mode=BOTH)
    def test_softmax(self, kind, algorithm, mode):
        def function(x):
            logs = networks.log_softmax(x, 1 if mode else (1, 2, 3))
            return logs if algorithm == 2 else np.exp(logs)

        self.check_layer("Softmax", [algorithm, mode], function, kind, takes_input=False)

    @each(kind=KINDS, mode=range(3), case=(("first", (2, 5, 4, 6)), ("last", (1, 2, 4, 5, 6))))
    def test_pooling(self, kind, mode, case):
        moves = [values[: len(case[1]) - 2] for values in ((3, 2, 2), (1, 1, 0), (2, 1, 2))]
        how = described("Pooling", mode, 0, len(moves[0]), *map(integers, moves), setter="SetPoolingNdDescriptor")
        self.check_layer("Pooling", [how], lambda x: networks.pool(x, mode, *moves), kind, *case)

    @each(kind=chosen(S, D), width=(3, 4))
    def test_local_response(self, kind, width):
        how = described("LRN", width, 2, 0.75, 1.5)
        self.check_layer(
            "LRNCrossChannel", [how, 0], lambda x: networks.local_response(x, width, 2, 0.75, 1.5), kind, "last"
        )

    @each(kind=KINDS, mode=BOTH, layout=("first", "last"))
    def test_batch_norm(self, kind, mode, layout):
        x, dy, axes, real = kind.random(4, 3, 2, 5), kind.random(4, 3, 2, 5), (0, 2, 3) if mode else 0, wide(kind)
        mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
        scale, bias = real.random(*mean.shape), real.random(*mean.shape)
        tx, ty, dx, blend = Tensor(x, kind, layout), blank(x, kind, layout), blank(x, kind, layout), factors(kind)
        ts, tb, running_mean, running_variance, *saved, d_scale, d_bias = (
            Tensor(v, real) for v in (scale, bias, *[mean * 0 + 1] * 6)
        )
        dnn.BatchNormalizationForwardTraining(
            handle, mode, *blend, *tx.both, *ty.both, *ts.both, tb, 0.25, running_mean, running_variance, 1e-3, *saved
        )
        self.close(ty, networks.batch_norm(x, scale, bias, axes), kind)
        self.close(running_mean, 0.75 + 0.25 * mean, real)
        self.close(running_variance, 0.75 + 0.25 * x.var(axes, keepdims=True, ddof=1), real)
        dnn.BatchNormalizationBackward(
            handle,
            mode,
            *blend,
            *blend,
            *tx.both,
            *Tensor(dy, kind, layout).both,
            *dx.both,
            *ts.both,
            d_scale,
            d_bias,
            1e-3,
            *(saved if layout == "first" else (None, None)),
        )
        self.is_gradient(dx, lambda v: (networks.batch_norm(v, scale, bias, axes) * dy).sum(), x, kind)
        self.is_gradient(d_scale, lambda v: (networks.batch_norm(x, v, bias, axes) * dy).sum(), scale, real)
        self.close(d_bias, dy.sum(axes, keepdims=True), real)
        dnn.BatchNormalizationForwardInference(
            handle,
            mode,
            *factors(kind, 2, 1),
            *tx.both,
            *ty.both,
            *ts.both,
            tb,
            Tensor(mean, real),
            Tensor(variance, real),
            1e-3,
        )
        self.close(ty, 3 * networks.batch_norm(x, scale, bias, axes), kind)

    @each(kind=KINDS)
    def test_arithmetic(self, kind):
        a, b = kind.random(2, 3, 4, 5), kind.random(1, 3, 1, 5)
        ta, tb, tc, sums = Tensor(a, kind), Tensor(b, kind), blank(a, kind, "last"), blank(b[..., :1], kind)
        dnn.SetTensor(handle, *tc.both, kind.scalar(0.5))
        dnn.ScaleTensor(handle, *tc.both, factors(kind, 3)[0])
        dnn.AddTensor(handle, factors(kind, 2)[0], *tb.both, factors(kind)[0], *tc.both)
        self.close(tc, a * 0 + 1.5 + 2 * b, kind)
        for operation, function in enumerate((np.add, np.multiply, np.minimum, np.maximum)):
            first, second = factors(kind, 2, -1)
            dnn.OpTensor(
                handle,
                described("OpTensor", operation, 0, 0),
                first,
                *ta.both,
                second,
                *tb.both,
                factors(kind)[1],
                *tc.both,
            )
            self.close(tc, function(2 * a, -b), kind)
        rows, (alpha, beta) = a.swapaxes(0, 1).reshape(3, -1), factors(kind)
        reductions = (
            rows.sum(1),
            rows.prod(1),
            rows.min(1),
            rows.max(1),
            abs(rows).max(1),
            rows.mean(1),
            abs(rows).sum(1),
            np.linalg.norm(rows, axis=1),
        )
        for operation, expected in enumerate(reductions):
            dnn.ReduceTensor(
                handle,
                described("ReduceTensor", operation, 0, 0, 0, 0),
                None,
                0,
                None,
                0,
                alpha,
                *ta.both,
                beta,
                *sums.both,
            )
            self.close(sums.get().ravel(), expected, kind)
        dnn.ConvolutionBackwardBias(handle, alpha, *ta.both, beta, *sums.both)
        self.close(sums.get().ravel(), rows.sum(1), kind)

    @each(kind=chosen(S, D, H), name=("MIN", "MAX", "AMAX"))
    def test_places_of_extremes(self, kind, name):
        a, (alpha, beta) = np.round(kind.random(2, 3, 4, 5) * 4), factors(kind, 2)
        rows, results = a.swapaxes(1, 2).swapaxes(0, 1).reshape(4, -1), blank(a[:1, :1, :, :1], kind)
        rows, places = {"MIN": -rows, "MAX": rows, "AMAX": abs(rows)}[name], Device(integers([-1] * 4))
        how = described("ReduceTensor", getattr(K, "REDUCE_TENSOR_" + name), 0, 0, 1, 0)
        dnn.ReduceTensor(handle, how, places, 16, None, 0, alpha, *Tensor(a, kind, "last").both, beta, *results.both)
        self.assertEqual(places.get().tolist(), rows.argmax(1).tolist())
        self.close(results.get().ravel(), rows.max(1) * (-2 if name == "MIN" else 2), kind)

    @each(propagates=BOTH)
    def test_nan_goes_as_the_descriptor_asks(self, propagates):
        x, (one, zero) = np.array([[[[np.nan, -1, 3, np.nan]]]]), factors(S)
        tx, twos, y, top = Tensor(x, S), Tensor(np.full(x.shape, 2.0), S), blank(x, S), blank(x[..., :1], S)
        maximum = np.maximum if propagates else np.fmax
        relu = described("Activation", K.ACTIVATION_RELU, propagates, 0)
        dnn.ActivationForward(handle, relu, one, *tx.both, zero, *y.both)
        self.close(y, maximum(x, 0), S)
        for a, b in ((tx, twos), (twos, tx)):
            how = described("OpTensor", K.OP_TENSOR_MAX, 0, propagates)
            dnn.OpTensor(handle, how, one, *a.both, one, *b.both, zero, *y.both)
            self.close(y, maximum(x, 2), S)
        how = described("ReduceTensor", K.REDUCE_TENSOR_MAX, 0, propagates, 0, 0)
        dnn.ReduceTensor(handle, how, None, 0, None, 0, one, *tx.both, zero, *top.both)
        self.close(top, maximum.reduce(x, 3, keepdims=True), S)

    def test_normalisation_under_its_other_name(self):
        x, dy, scale, bias = S.random(4, 3, 2, 5), S.random(4, 3, 2, 5), S.random(1, 3, 1, 1), S.random(1, 3, 1, 1)
        tx, z, y, dx, dz, blend = Tensor(x, S), Tensor(dy, S), *(blank(x, S) for _ in range(3)), factors(S)
        ts, tb, mean, variance, *slopes = (Tensor(v, S) for v in (scale, bias, *[bias * 0] * 4))
        how, spaces = (K.NORM_PER_CHANNEL, K.NORM_OPS_NORM_ADD_ACTIVATION, 0), (None, 0, None, 0, 1)
        relu, statistics = described("Activation", K.ACTIVATION_RELU, 0, 0), dnn.new("CreateTensorDescriptor")
        dnn.DeriveNormTensorDescriptor(ts.shape, statistics, tx.shape, how[0], 1)

        def function(v):
            return np.maximum(networks.batch_norm(v, scale, bias, (0, 2, 3)) + dy, 0)

        given, kept = (*blend, *tx.both, *ts.both, tb), (statistics, mean, variance)
        dnn.NormalizationForwardTraining(handle, *how, *given, 1, *kept, 1e-3, 0, 0, relu, *z.both, *y.both, *spaces)
        self.close(y, function(x), S)
        tensors = (*tx.both, *y.both, *z.both, *dz.both, *dx.both, *ts.both, tb, *slopes)
        dnn.NormalizationBackward(handle, *how, *blend, *blend, *tensors, 1e-3, statistics, 0, 0, relu, *spaces)
        self.is_gradient(dx, lambda v: (function(v) * dy).sum(), x, S)
        self.close(dz, dy * (function(x) > 0), S)
        dnn.NormalizationForwardInference(handle, how[0], 0, 0, *given, *kept, 0, 0, 0, *y.both, 1e-3, 1)
        self.close(y, (x - mean.get()) / np.sqrt(variance.get() + 1e-3) * scale + bias, S)
        dnn.QueryRuntimeError(handle, status := integers([-1]), K.ERRQUERY_BLOCKING, None)
        self.assertEqual(status[0], K.STATUS_SUCCESS)

    def test_dropout(self):
        ones, states, reserve = np.ones((1, 1, 40, 50)), Device(np.zeros(32)), Device(np.zeros(250))
        how, x, first, second = described("Dropout", handle, 0.25, states, 256, 5), *(Tensor(ones, S) for _ in range(3))
        for y in (first, second):
            dnn.DropoutForward(handle, how, *x.both, *y.both, reserve, 2000)
        dnn.DropoutBackward(handle, how, *x.both, *x.both, reserve, 2000)
        self.close(np.unique(first.get()), [0, 4 / 3], S)
        self.assertAlmostEqual((first.get() == 0).mean(), 0.25, delta=0.04)
        self.assertAlmostEqual((first.get() == second.get()).mean(), 0.625, delta=0.04)
        self.close(x, second.get(), S)

    @each(kind=chosen(S, D))
    def test_spatial_transformer(self, kind):
        x, theta, dy = kind.random(2, 2, 4, 5), kind.random(2, 2, 3), kind.random(2, 2, 3, 4)
        points = np.stack([*np.meshgrid(np.linspace(-1, 1, 4), np.linspace(-1, 1, 3)), np.ones((3, 4))], -1)

        def function(x, theta):
            return networks.sample(x, np.einsum("nij,hwj->nhwi", theta, points))

        how = described(
            "SpatialTransformer", 0, kind.dnn_type, 4, integers(dy.shape), setter="SetSpatialTransformerNdDescriptor"
        )
        grid, d_grid, d_theta = (Device(np.zeros(shape), kind) for shape in ((2, 3, 4, 2), (2, 3, 4, 2), theta.shape))
        tx, y, dx, (one, zero) = Tensor(x, kind), blank(dy, kind), blank(x, kind), factors(kind)
        dnn.SpatialTfGridGeneratorForward(handle, how, Device(theta, kind), grid)
        dnn.SpatialTfSamplerForward(handle, how, one, *tx.both, grid, zero, *y.both)
        self.close(y, function(x, theta), kind)
        dnn.SpatialTfSamplerBackward(
            handle, how, one, *tx.both, zero, *dx.both, one, *Tensor(dy, kind).both, grid, zero, d_grid
        )
        dnn.SpatialTfGridGeneratorBackward(handle, how, d_grid, d_theta)
        self.is_gradient(dx, lambda v: (function(v, theta) * dy).sum(), x, kind)
        self.is_gradient(d_theta, lambda v: (function(x, v) * dy).sum(), theta, kind)

    @each(on_device=BOTH)
    def test_ctc(self, on_device):
        x, labels, lengths = S.random(4, 3, 3), ([1, 2], [2, 2], []), (4, 3, 2)
        how = described("CTCLoss", 0, K.LOSS_NORMALIZATION_SOFTMAX, 0, 4, setter="SetCTCLossDescriptor_v9")
        tx, dx, costs, given = (
            Tensor(x, S),
            blank(x, S),
            Device(np.zeros(3), S),
            map(integers, ([1, 2, 2, 2], [2, 2, 0], lengths)),
        )
        if on_device:
            dnn.CTCLoss_v8(handle, 0, how, *tx.both, *map(Device, given), costs, *dx.both, 0, None)
        else:
            dnn.CTCLoss(handle, *tx.both, *given, costs, *dx.both, 0, how, None, 0)

        def function(v):
            return np.array([networks.ctc(v[: lengths[i], i], labels[i]) for i in range(3)])

        self.close(costs, function(x), S)
        self.is_gradient(dx, lambda v: function(v).sum(), x, S)


class Recurrent(Gradients):
    LENGTHS, INPUTS, HIDDEN = (3, 2, 2), 3, 4

    def arranged(self, values, layout):
        """From time, sequence and feature."""
        is_step = np.arange(3)[:, None] < self.LENGTHS
        return values[is_step] if layout == 1 else values.swapaxes(0, 1) if layout == 2 else values

    def unpacked(self, network, flat, passes, gates, kind):
        """The parameters of each pass, from where cuDNN says that they are."""
        shapes, addresses, sizes = (
            [dnn.new("CreateTensorDescriptor") for _ in "mb"],
            np.zeros(2, np.int64),
            integers([0] * 3),
        )

        def find(number, which, part):
            dnn.GetRNNWeightParams(
                handle,
                network,
                number,
                flat.size * kind.dtype.itemsize,
                4096,
                which,
                shapes[0],
                addresses,
                shapes[1],
                addresses[1:],
            )
            if not addresses[part]:
                return np.eye(self.HIDDEN)
            dnn.GetTensorNdDescriptor(shapes[part], 3, None, None, sizes, None)
            return flat[(addresses[part] - 4096) // kind.dtype.itemsize :][: sizes.prod()].reshape(sizes[1 : 3 - part])

        return [
            [
                np.array([find(number, first + gate, part) for gate in range(gates)])
                for part in BOTH
                for first in (0, gates)
            ]
            + [find(number, 8, 0) if gates == 4 else None]
            for number in range(passes)
        ]

    @each(
        kind=chosen(S, D, H),
        case=(("RNN_RELU", 1, 4, 0), ("RNN_TANH", 2, 4, 1), ("GRU", 2, 4, 2), ("LSTM", 1, 4, 0), ("LSTM", 2, 2, 1)),
    )
    def test_forward_and_backward(self, kind, case):
        cell, directions, outputs, layout = case
        passes, gates, size = 2 * directions, {"LSTM": 4, "GRU": 3}.get(cell, 1), np.zeros(2, np.int64)
        network = described(
            "RNN",
            0,
            getattr(K, cell),
            K.RNN_DOUBLE_BIAS,
            directions - 1,
            0,
            kind.dnn_type,
            0,
            0,
            self.INPUTS,
            self.HIDDEN,
            outputs,
            2,
            None,
            1,
            setter="SetRNNDescriptor_v8",
        )
        clip = (-0.25, 0.375) if cell == "LSTM" and directions == 1 else (-np.inf, np.inf)
        if np.isfinite(clip[0]):
            dnn.RNNSetClip_v9(network, K.RNN_CLIP_MINMAX, *clip)
        dnn.GetRNNWeightSpaceSize(handle, network, size)
        weight_bytes = int(size[0])
        given = {
            "x": kind.random(3, 3, self.INPUTS),
            "h": kind.random(passes, 3, outputs),
            "c": kind.random(passes, 3, self.HIDDEN),
            "w": kind.random(weight_bytes // kind.dtype.itemsize) / 2,
        }
        slopes = [
            kind.random(3, 3, directions * outputs),
            kind.random(*given["h"].shape),
            kind.random(*given["c"].shape) * (gates == 4),
        ]

        def function(x, h, c, w):
            results, weights = (
                [np.zeros_like(slope) for slope in slopes],
                self.unpacked(network, w, passes, gates, kind),
            )
            for i, length in enumerate(self.LENGTHS):
                results[0][:length, i], results[1][:, i], results[2][:, i] = networks.recur(
                    cell, x[:length, i], h[:, i], c[:, i], weights, directions, clip
                )
            return results

        def sequences(values):
            shape = described(
                "RNNData", kind.dnn_type, layout, 3, 3, values.shape[2], integers(self.LENGTHS), kind.scalar(0)
            )
            return shape, Device(self.arranged(values, layout), kind)

        x, dx, y, dy = map(sequences, (given["x"], given["x"], slopes[0], slopes[0]))
        hx, hy, dhx, cx, cy, dcx = (Tensor(given[name], kind) for name in "hhhccc")
        w, dw, expected = Device(given["w"], kind), Device(given["w"], kind), function(**given)
        for mode in BOTH:
            dnn.GetRNNTempSpaceSizes(handle, network, mode, x[0], size, size[1:])
            spaces = (0, None, size[1], Device(np.full(size[1], 255, np.uint8)))
            dnn.RNNForward(handle, network, mode, None, *x, *y, *hx.both, hy, *cx.both, cy, weight_bytes, w, *spaces)
            for got, wanted in zip((y[1], hy, cy), (self.arranged(expected[0], layout), *expected[1:]), strict=True):
                self.close(got, wanted, kind)
        dnn.RNNBackwardData_v8(
            handle,
            network,
            None,
            *y,
            dy[1],
            *dx,
            *hx.both,
            Device(slopes[1], kind),
            dhx,
            *cx.both,
            Device(slopes[2], kind),
            dcx,
            weight_bytes,
            w,
            *spaces,
        )
        dnn.RNNBackwardWeights_v8(handle, network, K.WGRAD_MODE_SET, None, *x, *hx.both, *y, weight_bytes, dw, *spaces)

        d_input = np.zeros(given["x"].size)
        d_input[self.arranged(np.arange(d_input.size).reshape(3, 3, -1), layout)] = dx[1].get()
        for name, got in {
            "x": d_input.reshape(3, 3, -1),
            "h": dhx,
            "w": dw,
            **({"c": dcx} if gates == 4 else {}),
        }.items():

            def loss(value, name=name):
                return sum(
                    (result * slope).sum()
                    for result, slope in zip(function(**given | {name: value}), slopes, strict=True)
                )

            self.is_gradient(got, loss, given[name], kind)


if __name__ == "__main__":
    unittest.main()
