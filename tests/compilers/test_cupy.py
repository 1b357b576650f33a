import os
import sys

from harness import Case

PROGRAM = """
import cupy as cp
cells = cp.arange(100, dtype=cp.int32)
source = 'extern "C" __global__ void square(int* p) { p[threadIdx.x] *= threadIdx.x; }'
cp.RawKernel(source, "square")((1,), (100,), (cells,))
print((cells + 1).sum())
"""


class CuPy(Case):
    def test_it_runs_with_no_setting_and_again_from_its_own_cache(self):
        for variable in ("CUDA_HOME", "CUDA_PATH"):
            os.environ.pop(variable, None)
        cache = self.folder / "cache"
        saved = []
        for _ in range(2):
            output = self.zluda("run", sys.executable, "-c", PROGRAM, CUPY_CACHE_DIR=str(cache)).stdout
            self.assertEqual(int(output), sum(i * i + 1 for i in range(100)))
            saved.append({file: file.stat().st_mtime_ns for file in cache.glob("*.cubin")})
        self.assertTrue(saved[0])
        self.assertEqual(saved[0], saved[1])
