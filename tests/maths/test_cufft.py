"""cuFFT against NumPy."""

import os
import unittest

import numpy as np
from libraries import REAL_OF, C, Case, Device, H, Library, S, Z, captured, chosen, constants, cuda_new, each

fft = Library("cufft", 11 if os.environ.get("MATHS_BLAS_VERSION") == "12" else 12)
K = constants("CUFFT_", "cufft.h")
KINDS = [kind for kind in (C, Z) if REAL_OF[kind] in chosen(REAL_OF[kind])]
NAMES = {C: ("C2C", "R2C", "C2R"), Z: ("Z2Z", "D2Z", "Z2D")}
SIZES = [(1,), (2,), (8,), (64,), (840,), (11,), (67,), (4, 1), (6, 13), (17, 4, 5)]
SIZES += [(10007,), (1 << 17,)] * bool(os.environ.get("MATHS_LARGE"))


def plan(name, size, batch, layouts=(None, 0, 0) * 2):
    return fft.new("PlanMany", len(size), np.int32(size), *layouts, getattr(K, name), batch)


class Transforms(Case):
    @each(kind=KINDS, size=SIZES, in_place=(False, True))
    def test_complex(self, kind, size, in_place):
        x, axes, name = kind.random(3, *size), range(1, 1 + len(size)), NAMES[kind][0]
        given, handle = Device(x, kind), plan(name, size, 3)
        result = given if in_place else Device(x * np.nan, kind)
        getattr(fft, "Exec" + name)(handle, given, result, -1)
        self.close(result, np.fft.fftn(x, axes=axes), kind)
        self.close(given, result.get() if in_place else x, kind)
        getattr(fft, "Exec" + name)(handle, result, given, 1)
        self.close(given.get() / np.prod(size), x, kind)
        fft.Destroy(handle)

    @each(kind=KINDS, size=SIZES, in_place=(False, True))
    def test_real(self, kind, size, in_place):
        real, (_, forward, inverse) = REAL_OF[kind], NAMES[kind]
        x = real.random(2, *size[:-1], size[-1] // 2 * 2 + 2 if in_place else size[-1])
        expected, given = np.fft.rfftn(x[..., : size[-1]], axes=range(1, 1 + len(size))), Device(x, real)
        result = given if in_place else Device(expected * np.nan, kind)
        getattr(fft, "Exec" + forward)(plan(forward, size, 2), given, result)
        self.close(result.get().view(complex), expected, kind)
        getattr(fft, "Exec" + inverse)(plan(inverse, size, 2), result, given)
        self.close(given.get()[..., : size[-1]] / np.prod(size), x[..., : size[-1]], kind)

    def test_interleaved_and_embedded_in_a_graph(self):
        x, y, stream = S.random(5, 8, 2), C.random(2, 6, 7), cuda_new("cuStreamCreate", 1)
        given, result = Device(x, S), Device(y, C)
        handle = plan("R2C", (4, 6), 2, (np.int32([5, 8]), 2, 1, np.int32([6, 7]), 1, 42))
        fft.SetStream(handle, stream)
        with captured(stream):
            fft.ExecR2C(handle, given, result)
        y[:, :4, :4] = np.fft.rfft2(np.moveaxis(x[:4, :6], 2, 0))
        self.close(result, y, C)

    def test_halves(self):
        x, handle, complex_half = H.random(32, 2), fft.new("Create"), 6
        fft.XtMakePlanMany(
            handle, 1, np.int64([32]), None, 1, 1, complex_half, None, 1, 1, complex_half, 1, np.zeros(1), complex_half
        )
        fft.XtExec(handle, given := Device(x, H), given, -1)
        self.close(given.get().view(complex).ravel(), np.fft.fft(x.view(complex).ravel()), H)

    def test_bad_arguments(self):
        handle, data = plan("C2C", (4,), 1), Device(np.zeros(4), C)
        self.fails(K.INVALID_SIZE, plan, "C2C", (0,), 1)
        self.fails(K.NOT_SUPPORTED, plan, "C2C", (1 << 15, 1 << 15), 1)
        self.fails(K.INVALID_TYPE, fft.new, "Plan1d", 4, 0, 1)
        self.fails(K.INVALID_VALUE, fft.ExecC2C, handle, data, data, 0)
        self.fails(K.INVALID_VALUE, fft.ExecZ2Z, handle, data, data, 1)
        fft.Destroy(handle)
        self.fails(K.INVALID_PLAN, fft.ExecC2C, handle, data, data, 1)


if __name__ == "__main__":
    unittest.main()
