import cupy as cp
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

host = np.random.default_rng(1).standard_normal((60, 50), dtype=np.float32)
device = cp.asarray(host)

assert_allclose((cp.exp(device) * 2 + cp.sin(device)).get(), np.exp(host) * 2 + np.sin(host), rtol=1e-5, atol=1e-6)
assert_allclose(device.sum(axis=1).get(), host.sum(axis=1), atol=1e-4)
assert device.argmax().item() == host.argmax()
assert_allclose(cp.cumsum(device.ravel()).get(), np.cumsum(host), atol=1e-3)
assert_array_equal(cp.sort(device.ravel()).get(), np.sort(host.ravel()))
assert_array_equal(device[device > 1].get(), host[host > 1])
assert_array_equal(device[cp.asarray([5, 1]), ::-2].get(), host[[5, 1], ::-2])

samples = cp.random.default_rng(2).random(4000)
assert 0.47 < samples.mean().item() < 0.53 and len(np.unique(samples.get())) > 3990

module = cp.RawModule(
    code="template <typename T> __global__ void twice(T* cells) { cells[threadIdx.x] *= 2; }",
    name_expressions=["twice<int>"],
)
count = cp.RawKernel('extern "C" __global__ void count(int* cells) { cells[threadIdx.x] += threadIdx.x; }', "count")
with cp.cuda.Stream(non_blocking=True) as stream:
    cells = cp.zeros(4, dtype=cp.int32)
    twice = module.get_function("twice<int>")
    count((1,), (4,), (cells,))
    stream.begin_capture()
    twice((1,), (4,), (cells,))
    graph = stream.end_capture()
    for _ in range(3):
        graph.launch()
    assert cells.get().tolist() == [0, 8, 16, 24]
