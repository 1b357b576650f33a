"""NVIDIA's own cuRAND, cuSPARSE and cuSOLVER, called directly, against NumPy."""

import ctypes
import sysconfig
import unittest
from pathlib import Path

import numpy as np

FOLDER = Path(sysconfig.get_path("purelib"), "nvidia/cu13/lib")
F64, INDEX_32 = 1, 2
ONE, ZERO = np.ones(1), np.zeros(1)
random = np.random.default_rng(1)


class Library:
    """Arrays are passed by address, and a call must return 0."""

    def __init__(self, prefix, file):
        self.prefix, self.file = prefix, ctypes.CDLL(file)

    def __getattr__(self, name):
        def call(*arguments):
            arguments = (a.ctypes.data if isinstance(a, np.ndarray) else a for a in arguments)
            function = getattr(self.file, self.prefix + name)
            status = function(*(ctypes.c_int64(a) if isinstance(a, int) else a for a in arguments))
            assert status == 0, f"{self.prefix}{name} gave {status}"

        return call

    def new(self, name, *arguments):
        getattr(self, name)(made := np.zeros(1, np.int64), *arguments)
        return int(made[0])

    def size(self, name, *arguments):
        getattr(self, name)(*arguments, size := np.zeros(1, np.int64))
        return int(size[0])


driver = Library("cu", "libcuda.so.1")
driver.Init(0)
driver.CtxSetCurrent(driver.new("DevicePrimaryCtxRetain", 0))


def managed(values, dtype=np.float64):
    """A copy that lies by columns."""
    values = np.asarray(values, dtype)
    memory = (ctypes.c_char * values.nbytes).from_address(driver.new("MemAllocManaged", values.nbytes + 1, 1))
    copy = np.ndarray(values.shape, dtype, memory, order="F")
    copy[...] = values
    return copy


def room(size):
    return driver.new("MemAlloc_v2", size + 1)


def done(array):
    driver.CtxSynchronize()
    return array


def close(got, expected):
    np.testing.assert_allclose(done(got), expected, rtol=0, atol=1e-9)


class Random(unittest.TestCase):
    rand = Library("curand", FOLDER / "libcurand.so.10")
    GENERATORS = {"XORWOW": 101, "MRG32k3a": 121, "MTGP32": 141, "MT19937": 142, "Philox": 161, "Sobol": 201}

    def draw(self, generator, name, dtype, *parameters, on_host=False):
        values = managed(np.zeros(8192), dtype)
        made = self.rand.new("CreateGeneratorHost" if on_host else "CreateGenerator", self.GENERATORS[generator])
        getattr(self.rand, name)(made, values, len(values), *parameters)
        self.rand.DestroyGenerator(made)
        return done(values)

    def test_the_device_draws_what_the_host_does(self):
        for generator in self.GENERATORS:
            with self.subTest(generator):
                got, expected = (self.draw(generator, "GenerateUniform", np.float32, on_host=h) for h in (False, True))
                np.testing.assert_allclose(got, expected, rtol=1e-6)

    def test_distributions(self):
        normal = self.draw("Philox", "GenerateNormal", np.float32, ctypes.c_float(3), ctypes.c_float(2))
        poisson = self.draw("Philox", "GeneratePoisson", np.uint32, ctypes.c_double(9))
        np.testing.assert_allclose([normal.mean(), normal.std(), poisson.mean(), poisson.std()], [3, 2, 9, 3], 0.03)


class Sparse(unittest.TestCase):
    sparse = Library("cusparse", FOLDER / "libcusparse.so.12")

    def setUp(self):
        self.handle = self.sparse.new("Create")
        self.a = np.tril(random.normal(size=(70, 70)) * (random.random((70, 70)) < 0.1), -1) + 4 * np.eye(70)
        self.arrays = self.by_rows(self.a)
        self.matrix = self.csr(len(self.arrays[2]), *self.arrays)

    @staticmethod
    def by_rows(a):
        starts = np.append(0, np.cumsum((a != 0).sum(1)))
        return managed(starts, np.int32), managed(np.nonzero(a)[1], np.int32), managed(a[a != 0])

    def csr(self, count, *arrays):
        return self.sparse.new("CreateCsr", 70, 70, count, *arrays, INDEX_32, INDEX_32, 0, F64)

    def vectors(self):
        x, y = managed(random.normal(size=70)), managed(np.zeros(70))
        return x, y, *(self.sparse.new("CreateDnVec", 70, each, F64) for each in (x, y))

    def run_with_room(self, name, *arguments):
        getattr(self.sparse, name)(*arguments, room(self.sparse.size(name + "_bufferSize", *arguments)))

    def test_product_with_a_vector(self):
        x, y, dx, dy = self.vectors()
        for transposes in (0, 1):
            self.run_with_room("SpMV", self.handle, transposes, ONE, self.matrix, dx, ZERO, dy, F64, 0)
            close(y, (self.a.T if transposes else self.a) @ x)

    def test_product_with_a_matrix(self):
        b, c = managed(random.normal(size=(70, 9))), managed(np.zeros((70, 9)))
        db, dc = (self.sparse.new("CreateDnMat", 70, 9, 70, each, F64, 1) for each in (b, c))
        self.run_with_room("SpMM", self.handle, 0, 0, ONE, self.matrix, db, ZERO, dc, F64, 0)
        close(c, self.a @ b)

    def test_product_of_sparse_matrices(self):
        expected = self.by_rows(self.a @ self.a)
        got = [managed(each * 0, each.dtype) for each in expected]
        c = self.csr(0, got[0], 0, 0)
        given = (
            self.handle,
            0,
            0,
            ONE,
            self.matrix,
            self.matrix,
            ZERO,
            c,
            F64,
            0,
            self.sparse.new("SpGEMM_createDescr"),
        )
        for step in (self.sparse.SpGEMM_workEstimation, self.sparse.SpGEMM_compute):
            step(*given, size := np.zeros(1, np.int64), 0)
            step(*given, size, room(int(size[0])))
        self.sparse.CsrSetPointers(c, *got)
        self.sparse.SpGEMM_copy(*given)
        close(np.concatenate(done(got)), np.concatenate(expected))

    def test_triangular_system(self):
        x, y, dx, dy = self.vectors()
        given = (self.handle, 0, ONE, self.matrix, dx, dy, F64, 0, self.sparse.new("SpSV_createDescr"))
        self.sparse.SpSV_analysis(*given, room(self.sparse.size("SpSV_bufferSize", *given)))
        self.sparse.SpSV_solve(*given)
        close(y, np.linalg.solve(self.a, x))

    def test_transposition(self):
        expected, (starts, columns, values) = self.by_rows(self.a.T), self.arrays
        got = [managed(each * 0, each.dtype) for each in expected]
        given = (70, 70, len(values), values, starts, columns, got[2], got[0], got[1], F64, 1, 0, 1)
        self.run_with_room("Csr2cscEx2", self.handle, *given)
        close(np.concatenate(done(got)), np.concatenate(expected))


class Solver(unittest.TestCase):
    solver = Library("cusolverDnD", FOLDER / "libcusolver.so.12")
    N = 150

    def setUp(self):
        self.handle, self.info = (
            Library("cusolverDn", FOLDER / "libcusolver.so.12").new("Create"),
            managed([9], np.int32),
        )
        self.general = random.normal(size=(self.N, self.N))
        self.positive = self.general @ self.general.T / self.N + np.eye(self.N)

    def tearDown(self):
        self.assertEqual(done(self.info)[0], 0)

    def workspace(self, name, *arguments):
        count = self.solver.size(name + "_bufferSize", self.handle, *arguments)
        return room(8 * count), count

    def run_with_room(self, name, *arguments):
        getattr(self.solver, name)(self.handle, *arguments, *self.workspace(name, *arguments), self.info)

    def test_lu(self):
        n, a, x, pivots = self.N, managed(self.general), managed(np.ones(self.N)), room(4 * self.N)
        self.solver.getrf(self.handle, n, n, a, n, self.workspace("getrf", n, n, a, n)[0], pivots, self.info)
        self.solver.getrs(self.handle, 0, n, 1, a, n, pivots, x, n, self.info)
        close(self.general @ done(x), 1)

    def test_cholesky(self):
        self.run_with_room("potrf", 0, self.N, a := managed(self.positive), self.N)
        close(np.tril(done(a)), np.linalg.cholesky(self.positive))

    def test_qr(self):
        n, a, tau = self.N, managed(self.general), room(8 * self.N)
        self.solver.geqrf(self.handle, n, n, a, n, tau, *self.workspace("geqrf", n, n, a, n), self.info)
        r = np.triu(done(a))
        self.run_with_room("orgqr", n, n, n, a, n, tau)
        close(done(a) @ r, self.general)

    def test_eigenvectors(self):
        a, values = managed(self.positive), managed(np.zeros(self.N))
        self.run_with_room("syevd", 1, 0, self.N, a, self.N, values)
        close(done(a) * values @ a.T, self.positive)

    def test_singular_values(self):
        n, a, values, every = self.N, managed(self.general), managed(np.zeros(self.N)), ord("A")
        u, vt, spare = managed(a), managed(a), self.workspace("gesvd", n, n)
        self.solver.gesvd(self.handle, every, every, n, n, a, n, values, u, n, vt, n, *spare, 0, self.info)
        close(done(u) * values @ vt, self.general)


if __name__ == "__main__":
    unittest.main()
