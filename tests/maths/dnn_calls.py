"""cuDNN's descriptors and graphs, made from arrays."""

import numpy as np
from libraries import D, Device, Library, S, constants

dnn = Library("cudnn", 9)
K = constants("CUDNN_", "cudnn_graph.h", "cudnn_ops.h", "cudnn_adv.h")
handle = dnn.new("Create")


def integers(values):
    return np.array(values, np.int32)


def wide(kind):
    return D if kind is D else S


def described(name, *arguments, setter=None):
    descriptor = dnn.new(f"Create{name}Descriptor")
    getattr(dnn, setter or f"Set{name}Descriptor")(descriptor, *arguments)
    return descriptor


class Tensor(Device):
    """Laid out in C's order, with channels last, or with gaps that nothing may use."""

    def __init__(self, values, kind, layout="first"):
        self.size, self.layout = values.shape, layout
        self.inner = tuple(map(slice, values.shape))
        stored = np.moveaxis(values, 1, -1) if layout == "last" else values
        super().__init__(np.pad(stored, (0, int(layout == "gaps")), constant_values=np.nan), kind)
        self.strides = np.array(self.view(self.host).strides) // self.host.itemsize
        self.shape = described(
            "Tensor",
            kind.dnn_type,
            values.ndim,
            integers(self.size),
            integers(self.strides),
            setter="SetTensorNdDescriptor",
        )
        self.both = (self.shape, self)

    def view(self, stored):
        return np.moveaxis(stored, -1, 1) if self.layout == "last" else stored[self.inner]

    def get(self):
        return self.view(super().get())

    def as_filter(self):
        arguments = (self.kind.dnn_type, int(self.layout == "last"), len(self.size), integers(self.size))
        return described("Filter", *arguments, setter="SetFilterNdDescriptor"), self


def blank(values, kind, layout="first"):
    return Tensor(values * np.nan, kind, layout)


def factors(kind, alpha=1, beta=0):
    return wide(kind).scalar(alpha), wide(kind).scalar(beta)


def backend(kind, prefix, **attributes):
    """Each attribute is its type and its values."""
    made = np.zeros(1, np.int64)
    dnn.BackendCreateDescriptor(getattr(K, f"BACKEND_{kind}_DESCRIPTOR"), made)
    for name, (its_type, values) in attributes.items():
        dtype = {"FLOAT": np.float32, "DOUBLE": np.float64, "BOOLEAN": np.int8}.get(its_type, np.int32)
        values = np.array(values, np.int64 if its_type in ("INT64", "VOID_PTR", "BACKEND_DESCRIPTOR") else dtype)
        dnn.BackendSetAttribute(
            made[0], getattr(K, f"ATTR_{prefix}_{name}"), getattr(K, f"TYPE_{its_type}"), values.size, values
        )
    dnn.BackendFinalize(made[0])
    return "BACKEND_DESCRIPTOR", made[0]


def node(tensor, is_virtual=False):
    return backend(
        "TENSOR",
        "TENSOR",
        DATA_TYPE=("DATA_TYPE", tensor.kind.dnn_type),
        DIMENSIONS=("INT64", tensor.size),
        STRIDES=("INT64", tensor.strides),
        UNIQUE_ID=("INT64", tensor.address),
        IS_VIRTUAL=("BOOLEAN", is_virtual),
    )


def convolution_node(result, x, w, y, padding, stride, dilation, flips=False, alpha=1, beta=0):
    how = backend(
        "CONVOLUTION",
        "CONVOLUTION",
        SPATIAL_DIMS=("INT64", len(stride)),
        CONV_MODE=("CONVOLUTION_MODE", not flips),
        PRE_PADDINGS=("INT64", padding),
        POST_PADDINGS=("INT64", padding),
        FILTER_STRIDES=("INT64", stride),
        DILATIONS=("INT64", dilation),
    )
    name, *roles = {"y": "FORWARD X W Y", "x": "BWD_DATA DX W DY", "w": "BWD_FILTER X DW DY"}[result].split()
    return backend(
        "OPERATION_CONVOLUTION_" + name.replace("BWD", "BACKWARD"),
        "OPERATION_CONVOLUTION_" + name,
        CONV_DESC=how,
        ALPHA=("FLOAT", alpha),
        BETA=("DOUBLE", beta),
        **dict(zip(roles, (x, w, y), strict=True)),
    )


def pointwise_node(mode, **tensors):
    how = backend("POINTWISE", "POINTWISE", MODE=("POINTWISE_MODE", getattr(K, "POINTWISE_" + mode)))
    return backend("OPERATION_POINTWISE", "OPERATION_POINTWISE", PW_DESCRIPTOR=how, **tensors)


def execute(operations, tensors, on=handle):
    graph = backend("OPERATIONGRAPH", "OPERATIONGRAPH", OPS=("BACKEND_DESCRIPTOR", [each[1] for each in operations]))
    heuristic = backend("ENGINEHEUR", "ENGINEHEUR", OPERATION_GRAPH=graph, MODE=("HEUR_MODE", 0))[1]
    configuration, count = np.zeros(1, np.int64), np.zeros(1, np.int64)
    dnn.BackendCreateDescriptor(K.BACKEND_ENGINECFG_DESCRIPTOR, configuration)
    dnn.BackendGetAttribute(heuristic, K.ATTR_ENGINEHEUR_RESULTS, K.TYPE_BACKEND_DESCRIPTOR, 1, count, configuration)
    # NVIDIA's front end makes these two.
    extras = {
        "KERNEL_CACHE": backend("KERNEL_CACHE", "KERNEL_CACHE", OPERATION_GRAPH=graph),
        "DEVICEPROP": backend("DEVICEPROP", "DEVICEPROP", DEVICE_ID=("INT32", 0)),
    }
    plan = backend("EXECUTION_PLAN", "EXECUTION_PLAN", ENGINE_CONFIG=("BACKEND_DESCRIPTOR", configuration), **extras)[1]
    for used in (graph[1], heuristic, configuration[0]):
        dnn.BackendDestroyDescriptor(used)
    addresses = [tensor.address for tensor in tensors]
    pack = backend(
        "VARIANT_PACK", "VARIANT_PACK", UNIQUE_IDS=("INT64", addresses), DATA_POINTERS=("VOID_PTR", addresses)
    )[1]
    dnn.BackendExecute(on, plan, pack)


def convolution(padding, stride, dilation, flips=False, groups=1):
    arguments = (len(stride), integers(padding), integers(stride), integers(dilation), int(not flips), 0)
    how = described("Convolution", *arguments, setter="SetConvolutionNdDescriptor")
    dnn.SetConvolutionGroupCount(how, groups)
    return how


def older_convolution(result, x, w, y, *movement, alpha, beta):
    how, (alpha, beta) = convolution(*movement, groups=x.size[1] // w.size[1]), factors(x.kind, alpha, beta)
    name, first, second, last = {
        "y": ("Forward", x.both, w.as_filter(), y.both),
        "x": ("BackwardData", w.as_filter(), y.both, x.both),
        "w": ("BackwardFilter", x.both, y.both, w.as_filter()),
    }[result]
    getattr(dnn, "Convolution" + name)(handle, alpha, *first, *second, how, 1, None, 0, beta, *last)
