"""Triton's kernels, on CuPy's memory: PyTorch's wheels have no PTX."""

import cupy as cp
import numpy as np
import triton
import triton.language as tl
from numpy.testing import assert_allclose


class Tensor:
    def __init__(self, host):
        self.array, self.dtype = cp.asarray(host), host.dtype

    def data_ptr(self):
        return self.array.data.ptr


@triton.jit
def add(a, b, out, count, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(a + i, mask=i < count) + tl.load(b + i, mask=i < count), mask=i < count)


@triton.jit
def softmax(rows, out, WIDTH: tl.constexpr):
    i = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(rows + i)
    powers = tl.exp(row - tl.max(row))
    tl.store(out + i, powers / tl.sum(powers))


@triton.jit
def product(a, b, out, SIDE: tl.constexpr):
    i = tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)[None, :]
    tl.store(out + i, tl.dot(tl.load(a + i).to(tl.float16), tl.load(b + i).to(tl.float16)))


a, b = np.random.default_rng(1).random((2, 64, 64), dtype=np.float32)
out = Tensor(np.zeros_like(a))
add[(5,)](Tensor(a), Tensor(b), out, a.size, 1024)
assert_allclose(out.array.get(), a + b)
softmax[(64,)](Tensor(a), out, 64)
assert_allclose(out.array.get(), np.exp(a) / np.exp(a).sum(axis=1, keepdims=True), rtol=1e-5)
product[(1,)](Tensor(a), Tensor(b), out, 64)
assert_allclose(out.array.get(), a @ b, rtol=2e-3)
