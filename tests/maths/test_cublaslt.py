"""cuBLASLt against NumPy."""

import unittest

import numpy as np
from libraries import (
    BYTE,
    INT,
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
    cuda_new,
    each,
)

lt = Library("cublasLt", 13)
K = constants("CUBLASLT_", "cublas_api.h", "cublasLt.h")
handle, preference = lt.new("Create"), lt.new("MatmulPreferenceCreate")
COMPUTE = {S: K.CUBLAS_COMPUTE_32F, D: K.CUBLAS_COMPUTE_64F, INT: K.CUBLAS_COMPUTE_32I}
COMPUTE |= {C: COMPUTE[S], Z: COMPUTE[D]}


def set_attributes(setter, prefix, descriptor, **values):
    for name, value in values.items():
        value = np.array([value.address if isinstance(value, Device) else value])
        setter(descriptor, getattr(K, prefix + name), value, value.nbytes)
    return descriptor


class Matrix(Columns):
    def __init__(self, values, kind, by_rows=False):
        self.by_rows = by_rows
        super().__init__(values.swapaxes(-1, -2) if by_rows else values, kind)
        self.layout = lt.new("MatrixLayoutCreate", kind.cuda_type, *values.shape[-2:], self.ld)
        set_attributes(
            lt.MatrixLayoutSetAttribute,
            "MATRIX_LAYOUT_",
            self.layout,
            ORDER=np.int32(by_rows),
            BATCH_COUNT=np.int32(len(values) if values.ndim == 3 else 1),
            STRIDED_BATCH_OFFSET=self.stride,
        )

    def get(self):
        return super().get().swapaxes(-1, -2) if self.by_rows else super().get()


class Tiles(Device):
    """In one of the orders with tiles of 32 columns, as the header describes them."""

    def __init__(self, values, kind, order):
        # How a tile's rows and columns split, and in which order the parts lie.
        rows, columns, axes = {
            "COL32": ((1,), (32,), (0, 1)),
            "COL4_4R2_8C": ((4, 2), (8, 4), (1, 2, 0, 3)),
            "COL32_2R_4R4": ((4, 4, 2), (32,), (1, 0, 2, 3)),
        }[order]
        height = int(np.prod(rows))
        i, j = np.indices(values.shape)
        digits = np.unravel_index(i % height * 32 + j % 32, rows + columns)
        within = np.ravel_multi_index([digits[axis] for axis in axes], [(rows + columns)[axis] for axis in axes])
        ld = -(-len(values) // height) * height * 32 + 32
        self.places, stored = j // 32 * ld + i // height * height * 32 + within, np.zeros(ld * 3)
        stored[self.places] = values
        super().__init__(stored, kind)
        self.layout = lt.new("MatrixLayoutCreate", kind.cuda_type, *values.shape, ld)
        order = np.int32(getattr(K, "ORDER_" + order))
        set_attributes(lt.MatrixLayoutSetAttribute, "MATRIX_LAYOUT_", self.layout, ORDER=order)

    def get(self):
        return super().get()[self.places]


def multiplication(compute, factor, **attributes):
    descriptor = lt.new("MatmulDescCreate", COMPUTE[compute], factor.cuda_type)
    return set_attributes(lt.MatmulDescSetAttribute, "MATMUL_DESC_", descriptor, **attributes)


def matmul(descriptor, alpha, a, b, beta, c, d, stream=None):
    result, count = np.zeros(12, np.int64), np.zeros(1, np.int32)
    lt.MatmulAlgoGetHeuristic(handle, descriptor, a.layout, b.layout, c.layout, d.layout, preference, 1, result, count)
    assert count[0] == 1
    lt.Matmul(
        handle, descriptor, alpha, a, a.layout, b, b.layout, beta, c, c.layout, d, d.layout, result, None, 0, stream
    )
    lt.MatmulDescDestroy(descriptor)


def epilogue(name):
    return np.int32(getattr(K, "EPILOGUE_" + name))


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


class Products(Case):
    @each(types=[(k, k, k) for k in chosen(S, D, C, Z)] + [(H, H, S), (T, S, S), (BYTE, INT, INT)], orders=range(8))
    def test_layouts(self, types, orders):
        kind, result, factor = types
        a, b, c = kind.random(2, 17, 9), kind.random(9, 18), result.random(2, 17, 18)
        da, db = Matrix(a.swapaxes(1, 2), kind, orders & 1), Matrix(b, kind, orders >> 1 & 1)
        dc, dd = Matrix(c, result, orders >> 2), Matrix(c * 0, result, orders % 3 == 0)
        matmul(multiplication(factor, factor, TRANSA=np.int32(1)), factor.scalar(2), da, db, factor.scalar(-1), dc, dd)
        self.close(dd, 2 * a @ b - c, result)
        self.close(dc, c, result)

    @each(kind=chosen(S, D, H, T), name=("BIAS", "RELU", "RELU_BIAS", "GELU", "GELU_BIAS"), beta=(0, 1))
    def test_epilogues(self, kind, name, beta):
        factor = D if kind is D else S
        a, b, c, bias = kind.random(17, 9), kind.random(9, 5), kind.random(17, 5), kind.random(17, 1)
        descriptor = multiplication(factor, factor, EPILOGUE=epilogue(name), BIAS_POINTER=(kept := Device(bias, kind)))
        matmul(
            descriptor,
            factor.scalar(2),
            Matrix(a, kind),
            Matrix(b, kind),
            factor.scalar(beta),
            dc := Matrix(c, kind),
            dc,
        )
        value = 2 * a @ b + beta * c + kept.get() * ("BIAS" in name)
        self.close(dc, np.maximum(value, 0) if "RELU" in name else gelu(value) if "GELU" in name else value, kind)

    @each(name=("RELU", "GELU"))
    def test_forward_and_backward(self, name):
        a, b, gradient = S.random(13, 9), S.random(9, 5), S.random(9, 5)
        kept, sums, dd = Device(np.zeros((5, 128)), S), Device(np.zeros(13), S), Matrix(np.zeros((13, 5)), S)
        auxiliary = {"EPILOGUE_AUX_POINTER": kept, "EPILOGUE_AUX_LD": 128, "BIAS_POINTER": sums}
        for step, right in ((f"{name}_AUX", b), (f"D{name}_BGRAD", gradient)):
            matmul(
                multiplication(S, S, EPILOGUE=epilogue(step), **auxiliary),
                S.scalar(1),
                Matrix(a, S),
                Matrix(right, S),
                S.scalar(0),
                dd,
                dd,
            )
        slope = a @ b > 0 if name == "RELU" else (gelu(a @ b + 1e-6) - gelu(a @ b - 1e-6)) / 2e-6
        self.close(dd, a @ gradient * slope, S)
        self.close(sums, (a @ gradient * slope).sum(1), S)

    @each(name="AB")
    def test_bias_gradients(self, name):
        a, b, sums, dd = S.random(6, 9), S.random(9, 6), Device(np.zeros(6), S), Matrix(np.zeros((6, 6)), S)
        descriptor = multiplication(S, S, EPILOGUE=epilogue("BGRAD" + name), BIAS_POINTER=sums)
        matmul(descriptor, S.scalar(1), Matrix(a, S), Matrix(b, S), S.scalar(0), dd, dd)
        self.close(sums, a.sum(1) if name == "A" else b.sum(0), S)

    @each(mode=range(5))
    def test_pointer_modes_in_a_graph(self, mode):
        a, c, alpha, beta = S.random(6, 6), S.random(6, 6), S.random(6, 1), S.random(6, 1)
        factors = (Device(alpha, S) if mode else S.stored(alpha), S.stored(beta) if mode in (0, 4) else Device(beta, S))
        da, dc, dd, stream = Matrix(a, S), Matrix(c, S), Matrix(c, S), cuda_new("cuStreamCreate", 1)
        with captured(stream):
            matmul(multiplication(S, S, POINTER_MODE=np.int32(mode)), factors[0], da, da, factors[1], dc, dd, stream)
        self.close(dd, (alpha if mode > 1 else alpha[0]) * (a @ a) + {2: beta, 3: 0}.get(mode, beta[0]) * c, S)

    def test_bytes_saturate(self):
        a, dd = BYTE.random(8, 8), Matrix(np.zeros((8, 8)), BYTE)
        matmul(multiplication(INT, S), S.scalar(1 / 64), Matrix(a, BYTE), Matrix(a, BYTE), S.scalar(0), dd, dd)
        self.close(dd, np.clip(np.round(a @ a / 64), -128, 127), BYTE)

    @each(order=("COL4_4R2_8C", "COL32_2R_4R4"))
    def test_tiles(self, order):
        a, b, c, one = BYTE.random(5, 40), BYTE.random(45, 40), INT.random(5, 45), INT.scalar(1)
        given, db, dc = Matrix(b, BYTE), Tiles(b * 0, BYTE, order), Tiles(c, INT, "COL32")
        transform = lt.new("MatrixTransformDescCreate", 0)
        lt.MatrixTransform(handle, transform, S.scalar(1), given, given.layout, None, None, None, db, db.layout, None)
        self.close(db, b, BYTE)
        matmul(multiplication(INT, INT, TRANSB=np.int32(1)), one, Tiles(a, BYTE, "COL32"), db, one, dc, dc)
        self.close(dc, a @ b.T + c, INT)

    def test_transform(self):
        a, b = H.random(5, 7), S.random(7, 5)
        da, db, dc = Matrix(a, H), Matrix(b, S), Matrix(b * 0, S, by_rows=True)
        descriptor = lt.new("MatrixTransformDescCreate", 0)
        set_attributes(lt.MatrixTransformDescSetAttribute, "MATRIX_TRANSFORM_DESC_", descriptor, TRANSA=np.int32(1))
        lt.MatrixTransform(
            handle, descriptor, S.scalar(2), da, da.layout, S.scalar(3), db, db.layout, dc, dc.layout, None
        )
        self.close(dc, 2 * a.T + 3 * b, S)

    def test_attributes_and_bad_arguments(self):
        wide, value, size = Matrix(S.random(3, 4), S), np.zeros(1, np.int64), np.zeros(1, np.int64)
        lt.MatrixLayoutGetAttribute(wide.layout, K.MATRIX_LAYOUT_COLS, value, 8, size)
        self.assertEqual((value[0], size[0]), (4, 8))
        invalid, one = K.CUBLAS_STATUS_INVALID_VALUE, S.scalar(1)
        self.fails(invalid, lt.MatrixLayoutSetAttribute, wide.layout, K.MATRIX_LAYOUT_COLS, value, 4)
        self.fails(invalid, matmul, multiplication(S, S), one, wide, wide, one, wide, wide)
        square = Matrix(S.random(3, 3), S)
        self.fails(
            invalid, matmul, multiplication(S, S, EPILOGUE=epilogue("BIAS")), one, square, square, one, square, square
        )
        self.fails(
            K.CUBLAS_STATUS_NOT_SUPPORTED, matmul, multiplication(D, D), one, square, square, one, square, square
        )


if __name__ == "__main__":
    unittest.main()
