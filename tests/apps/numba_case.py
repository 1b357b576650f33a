import numpy as np
from numba import cuda, float32
from numpy.testing import assert_allclose, assert_array_equal

TILE = 8


@cuda.jit
def product(a, b, c):
    left, right = cuda.shared.array((TILE, TILE), float32), cuda.shared.array((TILE, TILE), float32)
    x, y = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for start in range(0, a.shape[1], TILE):
        left[ty, tx], right[ty, tx] = a[y, start + tx], b[start + ty, x]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[ty, k] * right[k, tx]
        cuda.syncthreads()
    c[y, x] = total


@cuda.jit
def histogram(values, bins):
    cuda.atomic.add(bins, values[cuda.grid(1)], 1)


@cuda.jit
def reverse(cells):
    i = cuda.grid(1)
    value = cells[len(cells) - 1 - i]
    cuda.cg.this_grid().sync()
    cells[i] = value


random = np.random.default_rng(1)
a, b = random.random((2, 32, 32), dtype=np.float32)
c = cuda.device_array_like(a)
product[(4, 4), (TILE, TILE)](cuda.to_device(a), cuda.to_device(b), c)
assert_allclose(c.copy_to_host(), a @ b, rtol=1e-5)

values, bins = random.integers(0, 10, 1024), cuda.to_device(np.zeros(10, np.int32))
histogram[8, 128](cuda.to_device(values), bins)
assert_array_equal(bins.copy_to_host(), np.bincount(values))

blocks = min(2, cuda.get_current_device().MULTIPROCESSOR_COUNT)
cells = cuda.to_device(np.arange(blocks * 32))
reverse[blocks, 32](cells)
assert_array_equal(cells.copy_to_host(), np.arange(blocks * 32)[::-1])
