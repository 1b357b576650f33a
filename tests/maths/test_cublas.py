"""cuBLAS against NumPy."""

import os
import unittest

import numpy as np
from libraries import (
    BYTE,
    INT,
    REAL_OF,
    C,
    Case,
    Columns,
    D,
    Device,
    H,
    Library,
    S,
    T,
    Z,
    captured,
    chosen,
    constants,
    cuda,
    cuda_new,
    each,
)

blas = Library("cublas", os.environ.get("MATHS_BLAS_VERSION", "13"))
K = constants("CUBLAS_", "cublas_api.h")
handle = blas.new("Create")
KINDS = chosen(S, D, C, Z)
ALPHA, BETA = 1.5 - 0.5j, -0.75 + 0.25j
OPS, BOTH = (0, 1, 2), (0, 1)
LOWER = 0


def routine(kind, name, complex_name=None):
    function = getattr(blas, kind.letter + (complex_name if kind.is_complex and complex_name else name))
    return lambda *arguments: function(handle, *arguments)


def op(matrix, operation):
    return matrix if operation == 0 else (matrix.conj() if operation == 2 else matrix).swapaxes(-1, -2)


def factors(kind):
    return kind.exact(ALPHA), kind.exact(BETA), kind.scalar(ALPHA), kind.scalar(BETA)


def half(matrix, fill, rest=np.nan):
    lower = np.tri(matrix.shape[-1], dtype=bool)
    return np.where(lower if fill == LOWER else lower.T, matrix, rest)


def band(matrix, below, above):
    return np.triu(np.tril(matrix, above), -below)


def band_storage(matrix, below, above):
    stored = np.full((below + above + 1, matrix.shape[1]), np.nan, matrix.dtype)
    for i, j in zip(*np.nonzero(band(np.ones(matrix.shape), below, above)), strict=True):
        stored[above + i - j, j] = matrix[i, j]
    return stored


def pack(matrix, fill):
    return matrix.T[~np.isnan(half(matrix, fill)).T]


def mirrored(kind, n, hermitian):
    matrix = kind.random(n, n)
    return kind.exact(matrix + op(matrix, 1 + hermitian))


def well_conditioned(kind, *shape):
    return kind.exact(kind.random(*shape) / shape[-1] + np.eye(*shape[-2:]) * 2)


def stored_half(kind, storage, matrix, fill, width):
    """The arguments for a triangle in full, band or packed storage."""
    if storage == "p":
        return [len(matrix)], [Device(pack(matrix, fill), kind)]
    if storage == "b":
        stored = Columns(band_storage(matrix, *((width, 0) if fill == LOWER else (0, width))), kind)
        return [len(matrix), width], [stored, stored.ld]
    stored = Columns(half(matrix, fill), kind)
    return [len(matrix)], [stored, stored.ld]


class Vector(Device):
    def __init__(self, values, kind, increment):
        self.increment = increment
        spread = np.full((len(values) - 1) * abs(increment) + 1, np.nan, values.dtype)
        spread[::increment] = values
        super().__init__(spread, kind)

    def get(self):
        return super().get()[:: self.increment]


class Vectors(Case):
    @each(kind=KINDS, n=(5, 4500), increments=((2, -1), (1, 1)))
    def test_reductions(self, kind, n, increments):
        x, y, real, (incx, incy) = kind.random(n), kind.random(n), REAL_OF[kind], increments
        dx, dy = Vector(x, kind, incx), Vector(y, kind, incy)
        prefix, size = {C: "Sc", Z: "Dz"}.get(kind, kind.letter), abs(x.real) + abs(x.imag)
        for name, expected in (("nrm2", np.linalg.norm(x)), ("asum", size.sum())):
            getattr(blas, prefix + name)(handle, n, dx, incx, result := real.scalar(0))
            self.close(result, [expected], kind)
        for name, expected in (("dotu", x @ y), ("dotc", x.conj() @ y)):
            routine(kind, "dot", name)(n, dx, incx, dy, incy, result := kind.scalar(0))
            self.close(result, [expected], kind)
        for name, expected, index in (("amax", size.argmax(), np.int32), ("amin_64", size.argmin(), np.int64)):
            getattr(blas, f"I{kind.letter.lower()}{name}")(handle, n, dx, incx, result := np.full(1, -1, index))
            self.assertEqual(result[0], expected + 1)

    @each(scale=(1e30, 1e-30))
    def test_norm_neither_overflows_nor_underflows(self, scale):
        blas.Snrm2(handle, 2, Device(np.array([3, 4]) * scale, S), 1, result := S.scalar(0))
        self.close(result / scale, [5], S)

    def test_first_of_equals_and_empty_vectors(self):
        blas.Isamax(handle, 300, Device(np.minimum(np.arange(300), 70), S), 1, index := np.ones(1, np.int32))
        self.assertEqual(index[0], 71)
        blas.Sdot(handle, 0, None, 1, None, 1, result := S.scalar(9))
        self.assertEqual(result[0], 0)

    @each(kind=KINDS)
    def test_updates(self, kind):
        x, y, (alpha, _, pa, _), real = kind.random(70), kind.random(70), factors(kind), REAL_OF[kind]
        dx, dy = Vector(x, kind, 2), Vector(y, kind, -3)
        routine(kind, "axpy")(70, pa, dx, 2, dy, -3)
        routine(kind, "scal_64")(70, pa, dx, 2)
        routine(kind, "swap")(70, dx, 2, dy, -3)
        routine(kind, "rot")(70, dx, 2, dy, -3, real.scalar(0.5), pa)
        x, y = alpha * x + y, alpha * x
        self.close(dx, 0.5 * x + alpha * y, kind)
        self.close(dy, 0.5 * y - np.conj(alpha) * x, kind)
        routine(kind, "copy")(70, dx, 2, dy, -3)
        getattr(blas, {C: "Cs", Z: "Zd"}.get(kind, kind.letter) + "scal")(handle, 70, real.scalar(2), dx, 2)
        np.testing.assert_array_equal(dy.get() * 2, dx.get())

    @each(kind=chosen(H, T))
    def test_mixed_types(self, kind):
        x, y = kind.random(40), kind.random(40)
        dx, dy, t = Device(x, kind), Device(y, kind), kind.cuda_type
        blas.DotEx(handle, 40, dx, t, 1, dy, t, 1, result := kind.scalar(0), t, 0)
        self.close(kind.loaded(result), [x @ y], kind)
        blas.Nrm2Ex(handle, 40, dx, t, 1, result, t, 0)
        self.close(kind.loaded(result), [np.linalg.norm(x)], kind)
        blas.AxpyEx(handle, 40, S.scalar(2), 0, dx, t, 1, dy, t, 1, 0)
        blas.ScalEx(handle, 40, S.scalar(3), 0, dy, t, 1, 0)
        self.close(dy, 6 * x + 3 * y, kind)

    @each(kind=KINDS, on_device=BOTH)
    def test_rotg(self, kind, on_device):
        a, b = kind.random(2)
        values = [kind.scalar(a), kind.scalar(b), REAL_OF[kind].scalar(0), kind.scalar(0)]
        values = [Device(value) for value in values] if on_device else values
        blas.SetPointerMode(handle, on_device)
        routine(kind, "rotg")(*values)
        blas.SetPointerMode(handle, 0)
        r, _, c, s = ((value.get() if on_device else value)[0] for value in values)
        self.close([c * a + s * b, c * b - np.conj(s) * a, c * c + abs(s) ** 2], [r, 0, 1], kind)

    @each(kind=chosen(S, D), given=((2, 3, 4, 1), (2, 3, 1, 4), (1e-9, 1e-10, 2, 1)))
    def test_rotmg(self, kind, given):
        d1, d2, x, y = values = [kind.scalar(value) for value in given]
        routine(kind, "rotmg")(*values, parameters := kind.stored(np.zeros(5)))
        dx, dy = Device([given[2]], kind), Device([given[3]], kind)
        routine(kind, "rotm")(1, dx, 1, dy, 1, parameters)
        length = given[0] * given[2] ** 2 + given[1] * given[3] ** 2
        self.close([dx.get()[0] / x[0], dy.get()[0], d1[0] * x[0] ** 2 / length], [1, 0, 1], kind)


class MatrixAndVectors(Case):
    @each(kind=KINDS, operation=OPS, increments=((1, 1), (-2, 3)), banded=BOTH)
    def test_general(self, kind, operation, increments, banded):
        alpha, beta, pa, pb = factors(kind)
        a = band(kind.random(70, 9), 3, 2) if banded else kind.random(70, 9)
        x, y = (kind.random(n) for n in op(a, operation).shape[::-1])
        da = Columns(band_storage(a, 3, 2) if banded else a, kind)
        dx, dy = Vector(x, kind, increments[0]), Vector(y, kind, increments[1])
        arguments = (operation, 70, 9, *(3, 2) * banded, pa, da, da.ld, dx, increments[0], pb, dy, increments[1])
        routine(kind, "gbmv" if banded else "gemv")(*arguments)
        self.close(dy, alpha * op(a, operation) @ x + beta * y, kind)

    @each(types=[(k.letter, k, k) for k in KINDS] + [("HSH", H, H), ("TSS", T, S)])
    def test_batches(self, types):
        prefix, kind, result = types
        alpha, beta, pa, pb = factors(kind if kind in KINDS else S)
        a, x, y = kind.random(3, 5, 4), kind.random(3, 4, 1), result.random(3, 5, 1)
        da, dx, dy, dz = Columns(a, kind), Columns(x, kind), Columns(y, result), Columns(y, result)
        getattr(blas, prefix + "gemvStridedBatched")(
            handle, 0, 5, 4, pa, da, da.ld, da.stride, dx, 1, dx.stride, pb, dy, 1, dy.stride, 3
        )
        getattr(blas, prefix + "gemvBatched")(
            handle, 0, 5, 4, pa, da.pointers(), da.ld, dx.pointers(), 1, pb, dz.pointers(), 1, 3
        )
        for got in (dy, dz):
            self.close(got, alpha * a @ x + beta * y, result)

    @each(kind=KINDS, fill=BOTH, storage="fbp")
    def test_mirrored(self, kind, fill, storage):
        (alpha, beta, pa, pb), x, y = factors(kind), kind.random(9), kind.random(9)
        a = band(mirrored(kind, 9, True), *[2 if storage == "b" else 9] * 2)
        # The diagonal's imaginary parts count as zero.
        sizes, stored = stored_half(kind, storage, a + np.eye(9) * 1j, fill, 2)
        names = ("symv", "hemv") if storage == "f" else (f"s{storage}mv", f"h{storage}mv")
        routine(kind, *names)(fill, *sizes, pa, *stored, Vector(x, kind, 2), 2, pb, dy := Vector(y, kind, -1), -1)
        self.close(dy, alpha * a @ x + beta * y, kind)

    @each(kind=KINDS, fill=BOTH, operation=OPS, storage="rbp")
    def test_triangles(self, kind, fill, operation, storage):
        n, unit = 37, (fill + operation) % 2
        a, x = band(half(well_conditioned(kind, n, n), fill, 0), *[3 if storage == "b" else n] * 2), kind.random(n)
        sizes, stored = stored_half(kind, storage, a, fill, 3)
        if unit:
            np.fill_diagonal(a, 1)
        routine(kind, f"t{storage}mv")(fill, operation, unit, *sizes, *stored, dx := Vector(x, kind, -2), -2)
        self.close(dx, op(a, operation) @ x, kind)
        routine(kind, f"t{storage}sv")(
            fill, operation, unit, *sizes, *stored, dx := Vector(x, kind, 2 - unit), 2 - unit
        )
        self.close(dx, np.linalg.solve(op(a, operation), x), kind)

    @each(kind=KINDS, conjugates=BOTH)
    def test_outer_product(self, kind, conjugates):
        (alpha, _, pa, _), a, x, y = factors(kind), kind.random(5, 7), kind.random(5), kind.random(7)
        da = Columns(a, kind)
        routine(kind, "ger", "ger" + "uc"[conjugates])(
            5, 7, pa, Vector(x, kind, -1), -1, Vector(y, kind, 2), 2, da, da.ld
        )
        self.close(da, a + alpha * np.outer(x, y.conj() if conjugates else y), kind)

    @each(kind=KINDS, fill=BOTH, storage="fp", rank=("", "2"))
    def test_mirrored_updates(self, kind, fill, storage, rank):
        a, x, y = mirrored(kind, 6, True), kind.random(6), kind.random(6)
        factor = kind if rank else REAL_OF[kind]
        term = factor.exact(ALPHA) * np.outer(x, (y if rank else x).conj())
        expected = a + term + (term.conj().T if rank else 0)
        _, stored = stored_half(kind, storage, a, fill, 0)
        names = (f"syr{rank}", f"her{rank}") if storage == "f" else (f"spr{rank}", f"hpr{rank}")
        second = (Vector(y, kind, -1), -1) if rank else ()
        routine(kind, *names)(fill, 6, factor.scalar(ALPHA), Vector(x, kind, 2), 2, *second, *stored)
        self.close(stored[0], half(expected, fill) if storage == "f" else pack(expected, fill), kind)


class Matrices(Case):
    def check_gemm(self, kind, op_a, op_b, m, n, k):
        (alpha, beta, pa, pb), a, b, c = factors(kind), kind.random(m, k), kind.random(k, n), kind.random(m, n)
        da, db, dc = Columns(op(a, op_a), kind), Columns(op(b, op_b), kind), Columns(c, kind)
        routine(kind, "gemm")(op_a, op_b, m, n, k, pa, da, da.ld, db, db.ld, pb, dc, dc.ld)
        self.close(dc, alpha * a @ b + beta * c, kind)

    @each(kind=KINDS + [H], op_a=OPS, op_b=OPS, size=((17, 18, 19), (3, 2, 70), (1, 5, 4), (5, 1, 4), (3, 4, 0)))
    def test_gemm(self, kind, op_a, op_b, size):
        self.check_gemm(kind, op_a, op_b, *size)

    @each(kind=KINDS + [H])
    def test_gemm_of_several_tiles(self, kind):
        self.check_gemm(kind, 1, 0, *((400, 390, 410) if os.environ.get("MATHS_LARGE") else (70, 66, 9)))

    @each(
        types=(
            (H, H, "32F", S),
            (H, S, "32F", S),
            (H, H, "16F", H),
            (T, T, "32F", S),
            (T, S, "32F", S),
            (BYTE, INT, "32I", INT),
            (BYTE, S, "32F", S),
            (S, S, "32F_FAST_TF32", S),
        ),
        form=("", "StridedBatched", "Batched"),
    )
    def test_gemm_ex(self, types, form):
        kind, result, compute, factor = types
        count = 3 if form else 1
        a, b, c = kind.random(count, 16, 20), kind.random(count, 20, 17), result.random(count, 16, 17)
        da, db, dc = Columns(op(a, 1), kind), Columns(b, kind), Columns(c, result)

        def given(matrix):
            stride = [matrix.stride] * (form == "StridedBatched")
            return (matrix.pointers() if form == "Batched" else matrix, matrix.kind.cuda_type, matrix.ld, *stride)

        getattr(blas, f"Gemm{form}Ex")(
            handle,
            1,
            0,
            16,
            17,
            20,
            factor.scalar(2),
            *given(da),
            *given(db),
            factor.scalar(-3),
            *given(dc),
            *[count] * bool(form),
            getattr(K, f"COMPUTE_{compute}"),
            -1,
        )
        self.close(dc, 2 * a @ b - 3 * c, result)

    def test_grouped(self):
        a, b = S.random(3, 4, 4), S.random(3, 4, 4)
        da, db, dc = Columns(a, S), Columns(b, S), Columns(np.zeros((3, 4, 4)), S)
        ops, sizes, ld = np.int32([0, 1]), np.int32([4, 4]), np.int32([da.ld] * 2)
        blas.SgemmGroupedBatched(
            handle,
            ops,
            np.int32([0, 0]),
            sizes,
            sizes,
            sizes,
            S.stored([1, 2]),
            da.pointers(),
            ld,
            db.pointers(),
            ld,
            S.stored([0, 0]),
            dc.pointers(),
            ld,
            2,
            np.int32([2, 1]),
        )
        self.close(dc, [a[0] @ b[0], a[1] @ b[1], 2 * a[2].T @ b[2]], S)

    @each(on_device=BOTH, n=(1, 20), factors=((0, 2), (2, 0), (0, 0)))
    def test_what_is_multiplied_by_zero_is_not_read(self, on_device, n, factors):
        a, b, c = S.random(20, 20), S.random(20, n), S.random(20, n)
        da, dc = (
            Columns(values if factor else values * np.nan, S) for values, factor in zip((a, c), factors, strict=True)
        )
        alpha, beta = (Device([factor], S) if on_device else S.scalar(factor) for factor in factors)
        blas.SetPointerMode(handle, on_device)
        blas.Sgemm(handle, 0, 0, 20, n, 20, alpha, da, da.ld, Columns(b, S), 22, beta, dc, dc.ld)
        blas.SetPointerMode(handle, 0)
        self.close(dc, factors[0] * a @ b + factors[1] * c, S)

    @each(kind=KINDS, fill=BOTH, side=BOTH, hermitian=BOTH)
    def test_symm(self, kind, fill, side, hermitian):
        (alpha, beta, pa, pb), b, c = factors(kind), kind.random(17, 19), kind.random(17, 19)
        a = mirrored(kind, b.shape[side], hermitian)
        da, db, dc = Columns(half(a, fill), kind), Columns(b, kind), Columns(c, kind)
        routine(kind, "symm", ("symm", "hemm")[hermitian])(side, fill, 17, 19, pa, da, da.ld, db, db.ld, pb, dc, dc.ld)
        self.close(dc, alpha * (b @ a if side else a @ b) + beta * c, kind)

    @each(kind=KINDS, fill=BOTH, hermitian=BOTH, name=("rk", "r2k", "rkx"))
    def test_rank_updates(self, kind, fill, hermitian, name):
        n = 400 if os.environ.get("MATHS_LARGE") else 18
        mirror, a, c = 1 + hermitian, kind.random(n, 8), mirrored(kind, n, hermitian)
        b = {"rk": a, "rkx": 2 * a, "r2k": kind.random(n, 8)}[name]
        operation, real = mirror * (fill ^ (name == "rk")), REAL_OF[kind] if hermitian else kind
        factor, alpha = real if name == "rk" else kind, 2 if name == "rkx" else ALPHA
        term = factor.exact(alpha) * a @ op(b, mirror)
        da, db, dc = Columns(op(a, operation), kind), Columns(op(b, operation), kind), Columns(half(c, fill), kind)
        routine(kind, "sy" + name, ("sy", "he")[hermitian] + name)(
            fill,
            operation,
            n,
            8,
            factor.scalar(alpha),
            da,
            da.ld,
            *(db, db.ld) * (name != "rk"),
            real.scalar(BETA),
            dc,
            dc.ld,
        )
        self.close(dc, half(term + (op(term, mirror) if name == "r2k" else 0) + real.exact(BETA) * c, fill), kind)

    @each(kind=KINDS, side=BOTH, fill=BOTH, operation=OPS)
    def test_triangles(self, kind, side, fill, operation):
        (alpha, _, pa, _), unit = factors(kind), (side + fill + operation) % 2
        a, b = well_conditioned(kind, 2, 35, 35), kind.random(2, *((3, 35) if side else (35, 3)))
        da, db, dc = Columns(half(a, fill), kind), Columns(b, kind), Columns(b[0], kind)
        a = op(np.where(np.eye(35) * unit, 1, half(a, fill, 0)), operation)
        common = (side, fill, operation, unit, *b.shape[1:], pa)
        routine(kind, "trmm")(*common, da, da.ld, dc, dc.ld, dc, dc.ld)
        self.close(dc, alpha * (b @ a if side else a @ b)[0], kind)
        routine(kind, "trsm")(*common, da, da.ld, dc, dc.ld)
        self.close(dc, alpha * alpha * b[0], kind)
        routine(kind, "trsmBatched")(*common, da.pointers(), da.ld, db.pointers(), db.ld, 2)
        self.close(db, alpha * (b @ np.linalg.inv(a) if side else np.linalg.solve(a, b)), kind)

    @each(kind=KINDS, operation=OPS)
    def test_additions_to_blas(self, kind, operation):
        (alpha, beta, pa, pb), a, b, side = factors(kind), kind.random(5, 7), kind.random(5, 7), operation % 2
        da, dc, x = Columns(op(a, operation), kind), Columns(b, kind), kind.random(a.shape[1 - side])
        routine(kind, "geam")(operation, 0, 5, 7, pa, da, da.ld, pb, dc, dc.ld, dc, dc.ld)
        routine(kind, "dgmm")(1 - side, 5, 7, dc, dc.ld, Vector(x, kind, -2), -2, dc, dc.ld)
        self.close(dc, (alpha * a + beta * b) * (x[:, None] if side else x), kind)
        square, packed = Columns(np.zeros((5, 5)), kind), Device(np.zeros(15), kind)
        routine(kind, "trttp")(side, 5, Columns(a, kind), 7, packed)
        routine(kind, "tpttr")(side, 5, packed, square, square.ld)
        self.close(packed, pack(a[:, :5], side), kind)
        self.close(square, half(a[:, :5], side, 0), kind)

    def test_geam_without_a_second_factor(self):
        a, c = S.random(3, 5), Columns(np.zeros((5, 3)), S)
        blas.Sgeam(handle, 1, 1, 5, 3, S.scalar(2), da := Columns(a, S), da.ld, None, da, da.ld, c, c.ld)
        self.close(c, 2 * a.T, S)


class Factorisations(Case):
    @each(kind=KINDS, operation=OPS)
    def test_lu(self, kind, operation):
        a, b = np.roll(well_conditioned(kind, 2, 7, 7), 2, axis=1), kind.random(2, 7, 3)
        da, db, inverse = Columns(a, kind), Columns(b, kind), Columns(a, kind)
        pivots, info, status = Device(np.zeros((2, 7)), INT), Device([9, 9], INT), np.ones(1, np.int32)
        routine(kind, "matinvBatched")(7, da.pointers(), da.ld, inverse.pointers(), inverse.ld, info, 2)
        self.close(inverse, np.linalg.inv(a), kind)
        routine(kind, "getrfBatched")(7, da.pointers(), da.ld, pivots, info, 2)
        routine(kind, "getrsBatched")(operation, 7, 3, da.pointers(), da.ld, pivots, db.pointers(), db.ld, status, 2)
        self.close(db, np.linalg.solve(op(a, operation), b), kind)
        routine(kind, "getriBatched")(
            7, da.pointers(), da.ld, pivots, (inverse := Columns(a, kind)).pointers(), inverse.ld, info, 2
        )
        self.close(inverse, np.linalg.inv(a), kind)
        self.assertEqual([*info.get(), *status, pivots.get()[0, 0]], [0, 0, 0, 3])

    def test_singular(self):
        da, info = Columns(np.array([[[1.0, 2], [2, 4]], [[1, 0], [0, 1]]]), S), Device([9, 9], INT)
        blas.SgetrfBatched(handle, 2, da.pointers(), da.ld, None, info, 2)
        self.assertEqual(list(info.get()), [2, 0])

    @each(kind=KINDS)
    def test_qr(self, kind):
        a, b, status = well_conditioned(kind, 2, 7, 4), kind.random(2, 7, 2), np.ones(1, np.int32)
        da, tau = Columns(a, kind), Columns(np.zeros((2, 4, 1)), kind)
        routine(kind, "geqrfBatched")(7, 4, da.pointers(), da.ld, tau.pointers(), status, 2)
        reflectors, taus = np.linalg.qr(a, "raw")
        self.close(da, op(reflectors, 1), kind)
        self.close(tau, taus[..., None], kind)
        da, db, info = Columns(a, kind), Columns(b, kind), Device([9, 9], INT)
        routine(kind, "gelsBatched")(0, 7, 4, 2, da.pointers(), da.ld, db.pointers(), db.ld, status, info, 2)
        self.close(db.get()[:, :4], np.linalg.pinv(a) @ b, kind)
        self.assertEqual([*info.get(), *status], [0, 0, 0])


class HostMatrices(Case):
    """cuBLASXt. NumPy's rows are its columns, so every matrix is transposed on the way."""

    def setUp(self):
        self.handle = blas.new("XtCreate")
        self.addCleanup(blas.XtDestroy, self.handle)
        self.fails(
            K.STATUS_NOT_INITIALIZED, self.call, S, "gemm", 0, 0, 0, 0, 0, *[None, None, 1, None, 1, None, None, 1]
        )
        blas.XtDeviceSelect(self.handle, 1, np.zeros(1, np.int32))

    def call(self, kind, name, *arguments):
        """Gives the last matrix afterwards."""
        given = []
        for each_one in arguments:
            if np.ndim(each_one) == 2:
                given += [last := kind.stored(np.pad(each_one, ((0, 1), (0, 0))).T).copy(), len(each_one) + 1]
            else:
                given.append(each_one)
        getattr(blas, f"Xt{kind.letter}{name}")(self.handle, *given)
        return last.T[:-1]

    @each(kind=chosen(S, Z))
    def test_routines(self, kind):
        (alpha, beta, pa, pb), a, b, c = factors(kind), kind.random(4, 3), kind.random(4, 3), kind.random(4, 4)
        square, triangle = mirrored(kind, 3, False), np.tril(well_conditioned(kind, 4, 4))
        self.close(self.call(kind, "gemm", 0, 1, 4, 4, 3, pa, a, b, pb, c), alpha * a @ b.T + beta * c, kind)
        for name, stored in (("symm", half(square, LOWER)), ("spmm", kind.stored(pack(square, LOWER)))):
            self.close(self.call(kind, name, 1, LOWER, 4, 3, pa, stored, b, pb, a), alpha * b @ square + beta * a, kind)
        for name, given, product in (("k", [a], a @ a.T), ("kx", [a, b], a @ b.T), ("2k", [a, b], a @ b.T + b @ a.T)):
            got = self.call(kind, "syr" + name, LOWER, 1, 4, 3, pa, *(x.T for x in given), pb, c)
            self.close(got, half(alpha * product + beta * c, LOWER, c), kind)
        self.close(self.call(kind, "trmm", 0, LOWER, 0, 0, 4, 3, pa, triangle, a, b), alpha * triangle @ a, kind)
        self.close(triangle @ self.call(kind, "trsm", 0, LOWER, 0, 0, 4, 3, pa, triangle, a), alpha * a, kind)


class Interface(Case):
    def test_bad_arguments(self):
        one, a = S.scalar(1), Device(np.ones(64), S)
        good = [handle, 0, 0, 4, 4, 4, one, a, 4, a, 4, one, Device(np.ones(16), S), 4]
        for position, value in ((1, 5), (3, -1), (5, -1), (6, None), (7, None), (8, 3), (10, 3), (13, 0)):
            self.fails(K.STATUS_INVALID_VALUE, blas.Sgemm, *good[:position], value, *good[position + 1 :])
        self.fails(K.STATUS_NOT_INITIALIZED, blas.Sgemm, None, *good[1:])
        self.fails(K.STATUS_INVALID_VALUE, blas.Sgemv, handle, 0, 4, 4, one, a, 4, a, 0, one, a, 1)
        self.fails(K.STATUS_INVALID_VALUE, blas.Ssyrk, handle, 2, 0, 4, 4, one, a, 4, one, a, 4)
        self.fails(K.STATUS_INVALID_VALUE, blas.SetPointerMode, handle, 2)
        self.fails(K.STATUS_NOT_SUPPORTED, blas.GemmEx, *good[:8], 2, 4, a, 0, 4, one, a, 0, 4, K.COMPUTE_32F, -1)
        self.fails(K.STATUS_NOT_SUPPORTED, blas.SetLoggerCallback, None)
        self.fails(
            K.STATUS_INVALID_VALUE, blas.SgetrsBatched, handle, 0, 4, 1, a, 3, a, a, 4, info := np.zeros(1, np.int32), 1
        )
        self.assertEqual(info[0], -5)
        self.close(good[12], np.ones(16), S)

    def test_transfers(self):
        host, device, back = S.stored(S.random(4, 6)), Device(np.zeros((4, 5)), S), S.stored(np.zeros(10))
        blas.SetMatrix(3, 4, 4, host, 6, device, 5)
        blas.GetVector(4, 4, device, 5, back, 3)
        self.close(device.get()[:, :3], host[:, :3], S)
        self.close(back[::3], host[:, 0], S)

    @each(lends_workspace=BOTH)
    def test_capture(self, lends_workspace):
        own, stream, workspace = blas.new("Create"), cuda_new("cuStreamCreate", 1), Device(np.zeros(4096))
        a, c = S.random(20, 20), S.random(20, 20)
        da, dc, factor, norm = Columns(a, S, 0), Columns(c, S, 0), Device([0.5], S), Device([0], S)
        blas.SetStream(own, stream)
        blas.SetWorkspace(own, workspace, 4096 * lends_workspace)
        blas.SetPointerMode(own, 1)
        with captured(stream):
            blas.Sgemm(own, 0, 0, 20, 20, 20, factor, da, 20, da, 20, factor, dc, 20)
            blas.Strmv(own, LOWER, 0, 0, 20, da, 20, dc, 1)
            blas.Snrm2(own, 400, dc, 1, norm)
        for _ in range(2):
            c = 0.5 * a @ a + 0.5 * c
            c[:, 0] = np.tril(a) @ c[:, 0]
        self.close(dc, c, S)
        self.close(norm, [np.linalg.norm(c)], S)
        blas.Destroy(own)
        cuda("cuStreamDestroy_v2", stream)

    def test_older_interface(self):
        a = S.random(4, 4)
        da, dc = Columns(a, S, 0), Columns(a, S, 0)
        blas.Init()
        blas.exactly("cublasSgemm")(b"t", b"N", 4, 4, 4, 2, da, 4, da, 4, 1, dc, 4)
        self.close(dc, 2 * a.T @ a + a, S)
        self.close(blas.exactly("cublasSdot")(16, da, 1, da, 1), (a * a).sum(), S)
        blas.exactly("cublasSgemm")(b"x", b"N", 4, 4, 4, 2, da, 4, da, 4, 1, dc, 4)
        self.fails(K.STATUS_INVALID_VALUE, blas.GetError)
        blas.GetError()


if __name__ == "__main__":
    unittest.main()
