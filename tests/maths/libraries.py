"""The maths libraries through ctypes, with signatures and constants read from NVIDIA's headers, and device arrays."""

import contextlib
import ctypes
import os
import re
import sys
import unittest
from pathlib import Path
from types import SimpleNamespace

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "zluda/maths/api"))
from maths_description import describe, read_header  # noqa: E402

INCLUDE = Path(os.environ["MATHS_INCLUDE_DIR"])
BY_VALUE = {"float": ctypes.c_float, "double": ctypes.c_double, "char": ctypes.c_char}
random = np.random.default_rng(7)


def read_constants(*paths):
    values = {}
    for body in re.findall(r"enum\s*\w*\s*\{(.*?)\}", "".join(map(read_header, paths)), flags=re.S):
        following = 0
        for name, expression in re.findall(r"(\w+)\s*\w*\s*(?:=([^,]+))?(?:,|$)", body):
            values[name] = eval(re.sub(r"(?<=\d)U", "", expression.strip()), {}, values) if expression else following
            following = values[name] + 1
    return values


def constants(prefix, *headers):
    values = read_constants(*(INCLUDE / header for header in headers))
    return SimpleNamespace(**{name.removeprefix(prefix): value for name, value in values.items()})


class Failure(Exception):
    def __init__(self, name, status):
        super().__init__(f"{name} gave {status}")
        self.status = status


def as_argument(value):
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    if isinstance(value, Device):
        return ctypes.c_void_p(value.address)
    return ctypes.c_int64(value) if isinstance(value, int | np.integer) else value


class Library:
    """library.Name(...) calls PREFIXName or its _v2, and raises Failure unless it succeeds."""

    def __init__(self, name, version):
        self.prefix, self.file = name, ctypes.CDLL(f"lib{name}.so.{version}")
        self.description = describe(name, INCLUDE)
        self.functions = {function.name: function for function in self.description.functions}

    def __getattr__(self, short):
        name = self.prefix + short
        newer = re.sub(r"(_64)?$", r"_v2\1", name, count=1)
        return self.exactly(newer if newer in self.functions else name)

    def exactly(self, name):
        function, entry = self.functions[name], getattr(self.file, name)
        returns_status = function.result == self.description.status
        if not returns_status:
            entry.restype = {**BY_VALUE, "const char*": ctypes.c_char_p}.get(function.result, ctypes.c_int)

        def call(*arguments):
            pairs = zip(function.parameters, arguments, strict=True)
            result = entry(*(BY_VALUE.get(parameter.type, as_argument)(value) for parameter, value in pairs))
            if returns_status and result:
                raise Failure(name, result)
            return result

        return call

    def new(self, creator, *arguments):
        made = np.zeros(1, np.int64)
        getattr(self, creator)(made, *arguments)
        return int(made[0])


driver = ctypes.CDLL("libcuda.so.1")


def cuda(name, *arguments):
    if status := getattr(driver, name)(*map(as_argument, arguments)):
        raise Failure(name, status)


def cuda_new(name, *arguments):
    made = np.zeros(1, np.int64)
    cuda(name, made, *arguments)
    return int(made[0])


class Kind:
    """A type of element. `stored` and `loaded` convert from and to wide numbers."""

    def __init__(self, letter, dtype, cuda_type, dnn_type, tolerance):
        self.letter, self.dtype, self.tolerance = letter, np.dtype(dtype), tolerance
        self.cuda_type, self.dnn_type = cuda_type, dnn_type
        self.is_complex = self.dtype.kind == "c"

    def __repr__(self):
        return self.letter

    def stored(self, values):
        if self.letter == "T":
            return (np.array(values, np.float32).view(np.uint32) + np.uint32(0x8000) >> 16).astype(np.uint16)
        return np.array(values if self.is_complex else np.real(values), self.dtype)

    def loaded(self, values):
        if self.letter == "T":
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(complex if self.is_complex else float)

    def scalar(self, value):
        return self.stored([value])

    def exact(self, values):
        return self.loaded(self.stored(values))

    def random(self, *shape):
        values = random.uniform(-1, 1, shape) + 1j * random.uniform(-1, 1, shape)
        return self.exact(np.round(values * 100) if self.dtype.kind == "i" else values)


S, D = Kind("S", np.float32, 0, 0, 1e-4), Kind("D", np.float64, 1, 1, 1e-11)
C, Z = Kind("C", np.complex64, 4, None, 1e-4), Kind("Z", np.complex128, 5, None, 1e-11)
H, T = Kind("H", np.float16, 2, 2, 4e-3), Kind("T", np.uint16, 14, 9, 3e-2)
BYTE, INT = Kind("B", np.int8, 3, 3, 0), Kind("I", np.int32, 10, 4, 0)
REAL_OF = {S: S, D: D, C: S, Z: D}


def chosen(*kinds):
    """Each type to compute in costs a compilation of every kernel, so simulated devices take only some."""
    wanted = os.environ.get("MATHS_TYPES")
    return [kind for kind in kinds if not wanted or kind.letter in wanted]


class Device:
    """A copy of an array, in C's order."""

    def __init__(self, values, kind=None):
        self.kind, self.host = kind, np.ascontiguousarray(kind.stored(values) if kind else values)
        self.address = cuda_new("cuMemAlloc_v2", max(self.host.nbytes, 1))
        cuda("cuMemcpyHtoD_v2", self, self.host, self.host.nbytes)

    def __del__(self):
        with contextlib.suppress(Exception):
            cuda("cuMemFree_v2", self)

    def get(self):
        cuda("cuCtxSynchronize")
        result = np.empty_like(self.host)
        cuda("cuMemcpyDtoH_v2", result, self, result.nbytes)
        return self.kind.loaded(result) if self.kind else result


class Columns(Device):
    """Matrices stored by columns, with a gap after each column that nothing may use or change."""

    def __init__(self, values, kind, gap=2):
        self.rows = values.shape[-2]
        self.gap = 77 if kind.dtype.kind == "i" else np.nan
        self.ld = self.rows + gap
        self.stride = self.ld * values.shape[-1]
        padded = np.full((*values.shape[:-2], values.shape[-1], self.ld), self.gap, values.dtype)
        padded[..., : self.rows] = values.swapaxes(-1, -2)
        super().__init__(padded, kind)

    def get(self):
        padded = super().get()
        np.testing.assert_array_equal(padded[..., self.rows :], self.gap)
        return padded[..., : self.rows].swapaxes(-1, -2)

    def pointers(self):
        return Device(self.address + np.arange(len(self.host)) * self.stride * self.host.itemsize)


@contextlib.contextmanager
def captured(stream):
    """What the body queues on the stream runs twice afterwards, as a graph."""
    cuda("cuStreamBeginCapture_v2", stream, 0)
    graph = np.zeros(1, np.int64)
    try:
        yield
    finally:
        cuda("cuStreamEndCapture", stream, graph)
    executable = cuda_new("cuGraphInstantiateWithFlags", graph[0], 0)
    cuda("cuGraphDestroy", graph[0])
    for _ in range(2):
        cuda("cuGraphLaunch", executable, stream)
    cuda("cuStreamSynchronize", stream)
    cuda("cuGraphExecDestroy", executable)


class Case(unittest.TestCase):
    def close(self, got, expected, kind):
        got = got.get() if isinstance(got, Device) else got
        scale = max(1, np.nanmax(np.abs(expected), initial=0))
        np.testing.assert_allclose(got, expected, rtol=0, atol=kind.tolerance * scale)

    def fails(self, status, function, *arguments):
        with self.assertRaises(Failure) as caught:
            function(*arguments)
        self.assertEqual(caught.exception.status, status)


def each(**choices):
    """Runs a test for every combination of the choices."""

    def decorate(test):
        def run(self):
            for indices in np.ndindex(*map(len, choices.values())):
                picked = {name: values[i] for (name, values), i in zip(choices.items(), indices, strict=True)}
                with self.subTest(**picked):
                    test(self, **picked)

        return run

    return decorate


cuda("cuInit", 0)
cuda("cuCtxSetCurrent", cuda_new("cuDevicePrimaryCtxRetain", 0))
