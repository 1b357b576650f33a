"""What the maths libraries share: their exports, how they are found, the dump, and the tuned libraries."""

import ctypes
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from libraries import Case, Library, each

HERE = Path(__file__).resolve().parent
LIBRARIES = [
    ("cublas", 12),
    ("cublas", 13),
    ("cublasLt", 12),
    ("cublasLt", 13),
    ("cudnn", 9),
    ("cufft", 11),
    ("cufft", 12),
]
PRODUCT = "import test_cublas as t; t.Matrices().check_gemm(t.S, 0, 1, 5, 6, 7)"


class Interface(Case):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def python(self, code, device="cpu", **variables):
        command = [HERE.parents[1] / "scripts/run-on", device, sys.executable, "-B", "-c", code]
        return subprocess.run(command, cwd=HERE, env=os.environ | variables, capture_output=True, text=True)

    @each(which=LIBRARIES)
    def test_every_function_is_exported_under_its_version(self, which):
        library, find = Library(*which), ctypes.CDLL(None).dlvsym
        find.argtypes, find.restype = (ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p), ctypes.c_void_p
        version = "lib{}.so.{}".format(*which).encode()
        self.assertGreater(len(library.functions), 50)
        self.assertEqual(
            [name for name in library.functions if not find(library.file._handle, name.encode(), version)], []
        )

    def test_versions(self):
        majors = [Library(*which).GetVersion() // 10000 for which in LIBRARIES[2:5]]
        self.assertEqual(majors, [12, 13, 9])

    def test_ours_win_over_an_absolute_path_but_not_over_other_versions(self):
        newer = "print(CDLL('/absent/libcublasLt.so.12.9.1').cublasLtGetVersion())"
        result = self.python(f"from ctypes import CDLL; {newer}; CDLL('/absent/libcublas.so.11')")
        self.assertEqual(result.stdout, "120901\n")
        self.assertIn("/absent/libcublas.so.11", result.stderr)

    def test_the_dump_has_calls_and_refusals(self):
        result = self.python(PRODUCT + "; t.blas.file.cublasUint8gemmBias()", ZLUDA_DUMP=str(self.folder))
        self.assertIn("cublasUint8gemmBias gave CUBLAS_STATUS_NOT_SUPPORTED: it is deprecated", result.stderr)
        self.assertRegex(
            next(self.folder.glob("*/calls.txt")).read_text(),
            r"cublasSgemm_v2\(.*m=5, n=6, k=7.* -> CUBLAS_STATUS_SUCCESS",
        )

    def test_products_reach_the_tuned_library(self):
        log = self.folder / "log"
        for device in ("cpu", "gfx1100"):
            result = self.python(PRODUCT, device, ZLUDA_LOG="compile", ZLUDA_TEST_ROCBLAS_LOG=str(log))
            self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(log.read_text(), "5 6 7\n")
        self.assertIn(
            "kernel multiply_rows_f32", self.python(PRODUCT, ZLUDA_LOG="compile", ZLUDA_BLAS="portable").stderr
        )

    @each(order=(256, 4096))
    def test_a_program_may_end_while_products_run(self, order):
        """The larger would take many minutes."""
        setup = f"import test_cublas as t; one = t.S.scalar(1); n = {order}"
        allocate = "a, c = (t.cuda_new('cuMemAlloc_v2', 4 * n * n) for _ in 'ac')"
        call = "t.blas.Sgemm(t.handle, 0, 0, n, n, n, one, a, n, a, n, one, c, n)"
        result = self.python(f"{setup}; {allocate}; [{call} for _ in range(n)]")
        self.assertEqual(result.returncode, 0)
        self.assertRegex(result.stderr, r"\A(.*exiting before its queued work is done\n)?\Z")

    def test_work_goes_on_after_the_device_is_reset(self):
        norm = "t.Vectors().test_first_of_equals_and_empty_vectors()"
        restart = "t.cuda('cuDevicePrimaryCtxReset_v2', 0); t.handle = t.blas.new('Create')"
        result = self.python(f"{PRODUCT}; {norm}; {restart}; {PRODUCT}; {norm}")
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_a_wrong_choice_is_named(self):
        self.assertIn("ZLUDA_BLAS must be", self.python(PRODUCT, ZLUDA_BLAS="/absent/libopenblas.so").stderr)
        self.assertIn("is not OpenBLAS", self.python(PRODUCT, ZLUDA_BLAS="libm.so.6").stderr)

    def test_a_wild_pointer_is_an_error_and_no_crash(self):
        call = "t.blas.Sgemm(t.handle, 0, 0, 2, 2, 2, one, 64, 2, 64, 2, one, 64, 2)"
        result = self.python(f"import test_cublas as t; one = t.S.scalar(1); {call}; t.cuda('cuCtxSynchronize')")
        self.assertIn("cuCtxSynchronize gave 700", result.stderr)


if __name__ == "__main__":
    unittest.main()
