"""The kernels that models need, against their formulas in float64."""

import itertools
import math

import numpy as np
import pytest


def normal(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, "f4")


def softmax(x, axis=-1):
    powers = np.exp(x.astype("f8") - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


@pytest.mark.parametrize(("queries", "past"), [(1, 0), (1, 70), (37, 0), (300, 400)])
@pytest.mark.parametrize("mask", [None, "bool", "float"])
@pytest.mark.parametrize("causal", [False, True])
def test_attention(client, queries, past, mask, causal):
    total = past + queries
    query, key, value = normal(2, 4, queries, 24), normal(2, 2, total, 24), normal(2, 2, total, 9)
    scores = query.astype("f8") @ key.repeat(2, 1).swapaxes(2, 3) / math.sqrt(24)
    inputs = {"query": query, "key": key[:, :, past:], "value": value[:, :, past:]}
    if past:
        inputs |= {"pastKey": key[:, :, :past], "pastValue": value[:, :, :past]}
    if mask == "float":
        inputs["mask"] = normal(2, 1, queries, total)
        scores += inputs["mask"]
    if mask == "bool":
        inputs["mask"] = np.arange(total) % 3 != 1
        scores[..., ~inputs["mask"]] = -np.inf
    if causal:
        scores[..., ~np.tri(queries, total, past, bool)] = -np.inf
    got = client.run("Attention", causal=causal, **inputs)
    np.testing.assert_allclose(got, softmax(scores) @ value.repeat(2, 1), atol=1e-5)


@pytest.mark.parametrize("dtypes", itertools.product(["i1", "u1"], repeat=2))
@pytest.mark.parametrize(("m", "k", "n"), [(1, 1, 1), (3, 77, 5), (70, 1025, 50)])
def test_integer_products_are_exact(client, dtypes, m, k, n):
    rng = np.random.default_rng(0)
    a, a_zero = (rng.integers(256, size=s).astype(dtypes[0]) for s in [(2, m, k), ()])
    b, b_zero = (rng.integers(256, size=s).astype(dtypes[1]) for s in [(k, n), n])
    got = client.run("MatMulInteger", a=a, b=b, aZeroPoint=a_zero, bZeroPoint=b_zero)
    np.testing.assert_array_equal(got, (a.astype("i8") - a_zero) @ (b.astype("i8") - b_zero))


@pytest.mark.parametrize("dtype", ["i1", "u1"])
@pytest.mark.parametrize(("m", "k", "n"), [(1, 5, 3), (70, 600, 150)])
def test_integer_products_are_finished_and_quantized(client, dtype, m, k, n):
    """Powers of two keep all of it exact."""
    rng = np.random.default_rng(0)
    a, b = rng.integers(16, size=(m, k), dtype="u1"), rng.integers(-8, 8, (k, n), "i1")
    scale = 2 ** -rng.integers(4, size=n).astype("f4")
    bias, residual = (rng.integers(-99, 99, size).astype("f4") for size in [n, (m, n)])
    inputs = {"a": a, "b": b, "scale": scale, "bias": bias, "residual": residual}
    inputs |= {"aZeroPoint": np.uint8(8), "activation": "relu"}
    want = np.maximum((a.astype("i8") - 8) @ b * scale + bias + residual, 0)
    np.testing.assert_array_equal(client.run("MatMulInteger", **inputs), want)
    got = client.run("MatMulInteger", **inputs, yScale=np.float32(2), yZeroPoint=np.array(5, dtype))
    assert got.dtype == dtype
    np.testing.assert_array_equal(got, np.minimum(np.round(want / 2) + 5, np.iinfo(dtype).max))


@pytest.mark.parametrize("dtype", ["i1", "u1"])
@pytest.mark.parametrize("scales", [(0.5, 0.25, 1), (0.013, 0.07, 0.031)])
def test_every_quantized_sum(client, dtype, scales):
    a, b = np.stack(np.divmod(np.arange(256 * 256 + 5), 256)).astype(dtype)
    s, limits = np.array(scales, "f4"), np.iinfo(dtype)
    want = np.round(((a.astype("f4") - 3) * s[0] + (b.astype("f4") - 120) * s[1]) / s[2]) + 21
    got = client.run("AddQuantized", a=a, b=b, scales=scales, zeroPoints=[3, 120, 21])
    assert got.dtype == dtype
    np.testing.assert_array_equal(got, want.clip(limits.min, limits.max))


@pytest.mark.parametrize("sizes", [(20,), (9, 8), (5, 6, 7)])
@pytest.mark.parametrize(("groups", "inputs", "outputs"), [(1, 3, 5), (3, 4, 2), (6, 1, 1)])
def test_grouped_convolution(client, sizes, groups, inputs, outputs):
    rank = len(sizes)
    x, kernel = normal(2, *sizes, groups * inputs), normal(*[3] * rank, inputs, groups * outputs)
    windows = np.lib.stride_tricks.sliding_window_view(x, [3] * rank, range(1, rank + 1))
    windows = windows.astype("f8").reshape(*windows.shape[: rank + 1], groups, inputs, -1)
    want = np.einsum("...git,tigo->...go", windows, kernel.reshape(-1, inputs, groups, outputs))
    got = client.run("Convolution", x=x, filter=kernel, groups=groups, strides=1, pad="valid")
    np.testing.assert_allclose(got, want.reshape(*want.shape[:-2], -1), atol=2e-5)


@pytest.mark.parametrize("width", [1, 7, 384, 5000])
def test_normalizations(client, width):
    x, scale, bias = normal(3, width) + 3, normal(width), normal(width)[::-1]
    exact = x.astype("f8")
    centred = exact - exact.mean(1, keepdims=True)
    want = centred / np.sqrt(exact.var(1, keepdims=True) + 1e-5) * scale + bias
    got = client.run("LayerNormalization", x=x, scale=scale, bias=bias)
    np.testing.assert_allclose(got, want, atol=1e-5)
    want = exact / np.sqrt((exact**2).mean(1, keepdims=True) + 1e-5) * scale
    np.testing.assert_allclose(client.run("RMSNormalization", x=x, scale=scale), want, atol=1e-5)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_softmax_on_any_axis(client, axis):
    x = normal(5, 33, 18)
    np.testing.assert_allclose(
        client.run("Softmax", logits=x, dim=axis), softmax(x, axis), rtol=1e-5
    )
