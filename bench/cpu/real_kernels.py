#!/usr/bin/env python3
"""real_kernels.py FOLDER [KERNEL...]: times kernels of PyTorch and llama.cpp, in an environment that has both.

It reads the inputs that `measure inputs` wrote to the folder, leaves the outputs there, and prints as `measure` does.
"""

import ctypes
import importlib
import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Prepared:
    run: Callable[[], object]
    output: Callable[[], bytes]


def prepare_torch(name: str, inputs: list[bytes]) -> Prepared:
    torch = importlib.import_module("torch")

    square = torch.frombuffer(bytearray(inputs[0]), dtype=torch.float32).cuda().view(2048, 2048)
    operations: dict[str, Callable[[], Any]] = {
        "torch_gelu": lambda: torch.nn.functional.gelu(square),
        "torch_sum": lambda: square.sum(1),
        "torch_softmax": lambda: square.softmax(1),
    }
    operation = operations[name]
    return Prepared(lambda: (operation(), torch.cuda.synchronize()), lambda: operation().cpu().numpy().tobytes())


class GgmlSettings(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_size_t), ("buffer", ctypes.c_void_p), ("no_alloc", ctypes.c_bool))


def prepare_ggml(inputs: list[bytes]) -> Prepared:
    library = ctypes.CDLL(f"{sys.prefix}/lib/libggml-cuda.so")

    def call(name: str, *arguments: Any) -> Any:
        function = getattr(library, f"ggml_{name}")
        function.restype = ctypes.c_void_p
        return function(*(ctypes.c_int64(each) if isinstance(each, int) else each for each in arguments))

    f32, q4_0 = 0, 2
    side = round((len(inputs[0]) // 18 * 32) ** 0.5)
    vectors = len(inputs[1]) // 4 // side
    backend = call("backend_cuda_init", 0)
    context = call("init", GgmlSettings(1 << 20, None, True))
    factors = [call("new_tensor_2d", context, q4_0, side, side), call("new_tensor_2d", context, f32, side, vectors)]
    product = call("mul_mat", context, *factors)
    graph = call("new_graph", context)
    call("build_forward_expand", graph, product)
    call("backend_alloc_ctx_tensors", context, backend)
    for factor, data in zip(factors, inputs, strict=True):
        call("backend_tensor_set", factor, data, 0, len(data))

    def output() -> bytes:
        data = ctypes.create_string_buffer(4 * side * vectors)
        call("backend_tensor_get", product, data, 0, len(data))
        return data.raw

    return Prepared(lambda: call("backend_graph_compute", backend, graph), output)


def best_seconds(run: Callable[[], object]) -> float:
    run()
    times: list[float] = []
    deadline = time.perf_counter() + 0.4
    while len(times) < 8 or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def main(folder: str, *wanted: str) -> None:
    for first in sorted(Path(folder).glob("*.input0")):
        name = first.stem
        if wanted and name not in wanted:
            continue
        inputs = [path.read_bytes() for path in sorted(Path(folder).glob(f"{name}.input*"))]
        prepared = prepare_torch(name, inputs) if name.startswith("torch_") else prepare_ggml(inputs)
        seconds = best_seconds(prepared.run)
        output, reference = prepared.output(), Path(folder, name)
        if not reference.exists():
            reference.write_bytes(output)
        result = {"kind": "kernel", "name": name, "seconds": seconds, "agrees": output == reference.read_bytes()}
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
