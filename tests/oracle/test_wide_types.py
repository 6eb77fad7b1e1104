"""float64 and int64, which TensorFlow.js lacks, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

# The last two are split across workers.
SHAPES = [(), (1,), (7, 3), (2, 1, 3, 5, 1, 9), (5, 0, 3), (301, 67, 11), (3, 70_001)]

FLOAT_UNARY = {
    "Abs": np.abs, "Acos": np.arccos, "Acosh": np.arccosh, "Asin": np.arcsin, "Asinh": np.arcsinh,
    "Atan": np.arctan, "Atanh": np.arctanh, "Ceil": np.ceil, "Cos": np.cos, "Cosh": np.cosh,
    "Exp": np.exp, "Expm1": np.expm1, "Floor": np.floor, "Log": np.log, "Log1p": np.log1p,
    "Neg": np.negative, "Reciprocal": np.reciprocal, "Round": np.rint, "Sign": np.sign,
    "Sin": np.sin, "Sinh": np.sinh, "Sqrt": np.sqrt, "Square": np.square, "Tan": np.tan,
    "Tanh": np.tanh, "Softplus": lambda x: np.logaddexp(x, 0),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)), "Rsqrt": lambda x: 1 / np.sqrt(x),
}  # fmt: skip
INTEGER_UNARY = {"Abs": np.abs, "Neg": np.negative, "Sign": np.sign, "Square": np.square}
BINARY = {
    "Add": np.add, "Sub": np.subtract, "Multiply": np.multiply, "RealDiv": np.true_divide,
    "FloorDiv": np.floor_divide, "Mod": np.mod, "Minimum": np.minimum, "Maximum": np.maximum,
    "Equal": np.equal, "NotEqual": np.not_equal, "Less": np.less, "LessEqual": np.less_equal,
    "Greater": np.greater, "GreaterEqual": np.greater_equal, "Atan2": np.arctan2,
    "SquaredDifference": lambda a, b: np.square(a - b),
}  # fmt: skip
REDUCTIONS = {"Sum": np.sum, "Prod": np.prod, "Mean": np.mean, "Min": np.min, "Max": np.max}


@pytest.fixture
def random():
    with np.errstate(all="ignore"):
        yield np.random.default_rng(1)


@pytest.fixture(params=["f8", "i8"])
def draw(request, random):
    """Numbers that neither float32 nor, for integers, float64 can hold."""
    if request.param == "f8":
        return lambda shape: random.uniform(-3, 3, shape)
    return lambda shape: random.integers(-(2**60), 2**60, shape) | 1


def check(actual, expected, rtol=1e-14, atol=0):
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        assert_allclose(actual, expected, rtol, atol)
    else:
        assert_array_equal(actual, expected)


@pytest.mark.parametrize("kernel", FLOAT_UNARY)
def test_unary_floats(client, random, kernel):
    for shape in SHAPES:
        x = np.asarray(random.uniform(-3, 3, shape))
        check(client.run(kernel, x), FLOAT_UNARY[kernel](x))


@pytest.mark.parametrize("kernel", INTEGER_UNARY)
def test_unary_integers(client, random, kernel):
    x = random.integers(-(2**62), 2**62, SHAPES[-1])
    check(client.run(kernel, x), INTEGER_UNARY[kernel](x))


@pytest.mark.parametrize("kernel", BINARY)
def test_binary(client, random, draw, kernel):
    for shape in SHAPES:
        other = [size if random.random() < 0.6 else 1 for size in shape][random.integers(2) :]
        a, b = np.asarray(draw(shape)), np.asarray(draw(other))
        check(client.run(kernel, a, b), BINARY[kernel](a, b))


def test_pow(client, random, draw):
    a = np.abs(draw(1000))
    b = random.uniform(-9, 9, 1000) if a.dtype.kind == "f" else random.integers(0, 99, 1000)
    check(client.run("Pow", a, b), a**b)


@pytest.mark.parametrize("kernel", REDUCTIONS)
def test_reductions(client, random, draw, kernel):
    for shape in filter(all, SHAPES[1:]):
        x = draw(shape)
        if kernel == "Prod" and x.dtype.kind == "f":
            x = 1 + x / 1000
        for _ in range(3):
            axes = tuple(random.permutation(x.ndim)[: 1 + random.integers(x.ndim)])
            name = "reductionIndices" if kernel == "Max" else "axis"
            expected = REDUCTIONS[kernel](x, axes)
            rounding = 1e-12 * float(np.abs(x).max()) if kernel in ("Sum", "Mean") else 0
            check(client.run(kernel, x, **{name: axes}), expected, 1e-11, rounding)


def test_positions_and_scans(client, draw):
    for shape in filter(all, SHAPES[1:]):
        x = draw(shape)
        for axis in range(x.ndim):
            check(client.run("ArgMax", x, axis=axis), x.argmax(axis).astype("i4"))
            check(client.run("ArgMin", x, axis=axis), x.argmin(axis).astype("i4"))
            check(client.run("Cumsum", x, axis=axis), x.cumsum(axis), atol=1e-10)
        k = min(shape[-1], 500)
        check(client.run("TopK", x, k=k)[0], np.flip(np.sort(x), -1)[..., :k])


@pytest.mark.parametrize(
    ("a", "b"), [((1, 1), (1, 1)), ((2, 1, 5, 7), (3, 7, 2)), ((257, 130), (130, 191))]
)
def test_products(client, draw, a, b):
    a, b = draw(a), draw(b)
    check(client.run("BatchMatMul", a, b), a @ b, atol=1e-12)
    check(client.run("BatchMatMul", a, b.swapaxes(-1, -2), transposeB=True), a @ b, atol=1e-12)
