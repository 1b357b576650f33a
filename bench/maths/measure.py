"""One measurement, printed as JSON: measure.py resnet DEVICE BATCH | sgemm cublas|PATH-OF-OPENBLAS SIZE..."""

import ctypes
import importlib
import json
import resource
import statistics
import sys
import time
from array import array
from collections.abc import Callable
from functools import partial
from pathlib import Path


def median_seconds(work: Callable[[], object], budget: float = 2) -> float:
    times: list[float] = []
    while sum(times) < budget or len(times) < 5:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def resnet(device: str, batch: str) -> dict[str, float]:
    start = time.perf_counter()
    sys.path.insert(0, str(Path(__file__).parents[2] / "tests/apps"))
    networks = importlib.import_module("networks_for_pytorch")
    model = networks.ResNet18().eval().requires_grad_(False).to(device)
    images = networks.images(int(batch), 224).to(device)

    def classify() -> object:
        return model(images).cpu()

    classify()
    first = time.perf_counter() - start
    # Busy kernels are compiled again for their block shape.
    for _ in range(8 // int(batch)):
        classify()
    steady = median_seconds(classify)
    return {"first": first, "steady": steady, "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def through_cublas(size: int, values: "array[float]") -> Callable[[], object]:
    cublas, driver = ctypes.CDLL("libcublas.so.13"), ctypes.CDLL("libcuda.so.1")
    handle, a, b, c = (ctypes.c_void_p() for _ in range(4))
    assert cublas.cublasCreate_v2(ctypes.byref(handle)) == 0
    for matrix in (a, b, c):
        assert cublas.cublasAlloc(len(values), 4, ctypes.byref(matrix)) == 0
        assert cublas.cublasSetVector(len(values), 4, ctypes.c_void_p(values.buffer_info()[0]), 1, matrix, 1) == 0
    one, zero = ctypes.byref(ctypes.c_float(1)), ctypes.byref(ctypes.c_float(0))

    def multiply() -> None:
        assert cublas.cublasSgemm_v2(handle, 0, 0, size, size, size, one, a, size, b, size, zero, c, size) == 0
        assert driver.cuCtxSynchronize() == 0

    return multiply


def directly(library: str, size: int, values: "array[float]") -> Callable[[], object]:
    a, b, c = ((ctypes.c_float * len(values)).from_buffer_copy(values) for _ in range(3))
    by_columns, as_is, one, zero = 102, 111, ctypes.c_float(1), ctypes.c_float(0)
    sgemm = ctypes.CDLL(library).scipy_cblas_sgemm
    return partial(sgemm, by_columns, as_is, as_is, size, size, size, one, a, size, b, size, zero, c, size)


def sgemm(library: str, *sizes: str) -> dict[str, float]:
    prepare = through_cublas if library == "cublas" else partial(directly, library)
    return {size: median_seconds(prepare(int(size), array("f", [0.5]) * int(size) ** 2), 1) for size in sizes}


if __name__ == "__main__":
    print(json.dumps(resnet(*sys.argv[2:]) if sys.argv[1] == "resnet" else sgemm(*sys.argv[2:])))
