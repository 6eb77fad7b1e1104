"""Every binary kernel on every pair of special numbers, compared with NumPy."""

import numpy as np
import pytest
import tensord


def ordered(extreme, pick_sign):
    """TensorFlow.js puts -0 below 0, while NumPy's answer depends on the order."""

    def compute(a, b):
        zero = np.where(pick_sign(np.signbit(a), np.signbit(b)), -0.0, 0.0).astype(a.dtype)
        return np.where((a == 0) & (b == 0), zero, extreme(a, b))

    return compute


REFERENCES = {
    "Add": np.add,
    "Sub": np.subtract,
    "Multiply": np.multiply,
    "RealDiv": np.divide,
    "FloorDiv": np.floor_divide,
    "Mod": np.mod,
    "TruncateMod": np.fmod,
    "Pow": np.power,
    "Atan2": np.arctan2,
    "CopySign": np.copysign,
    "Hypot": np.hypot,
    "LogAddExp": np.logaddexp,
    "NextAfter": np.nextafter,
    "SquaredDifference": lambda a, b: np.square(a - b),
    "Minimum": ordered(np.minimum, np.logical_or),
    "Maximum": ordered(np.maximum, np.logical_and),
    "Equal": np.equal,
    "NotEqual": np.not_equal,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
}


def test_every_binary_kernel_on_floats_has_a_reference(client):
    float32 = 1
    binary = {
        kernel.name
        for kernel in client.kernels()
        if kernel.family == "elementwise"
        and [it.name for it in kernel.inputs] == ["a", "b"]
        and float32 in kernel.inputs[0].dtypes
    }
    assert binary <= set(REFERENCES)
    assert "FloorDiv" in binary


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("kernel", REFERENCES)
def test_special_values(client, kernel, dtype):
    info = np.finfo(dtype)
    sizes = [0, 1, 2.5, np.inf, info.smallest_subnormal, info.tiny, info.max]
    grid = np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)
    a, b = (it.ravel() for it in np.meshgrid(grid, grid))
    if (kernel, dtype) == ("NextAfter", np.float16):
        with pytest.raises(
            tensord.InvalidArgumentError, match="float32 or float64, but has float16"
        ):
            client.run(kernel, a=a, b=b)
        return
    with np.errstate(all="ignore"):
        expected = REFERENCES[kernel](a, b)
        actual = client.run(kernel, a=a, b=b)
        assert actual.dtype == expected.dtype
        if expected.dtype == bool:
            same = actual == expected
        else:
            ordinary = np.isfinite(expected) & (expected != 0)
            close = np.abs(actual - expected) <= 2 * info.eps * np.abs(expected)
            same = (actual == expected) | (ordinary & close)
            same &= np.signbit(actual) == np.signbit(expected)
            same |= np.isnan(actual) & np.isnan(expected)
    assert not list(zip(a[~same], b[~same], actual[~same], expected[~same], strict=True))
