"""Sums, statistics and their running forms."""

import math
from typing import Any

import numpy as np

from tensord.array_api.creation import full
from tensord.array_api.manipulation import along, concat, expand_dims
from tensord.array_api.steps import (
    INDEX,
    Array,
    Axes,
    as_tuple,
    call,
    cast,
    flat,
    fractional,
    reshaped,
    widened,
)

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "cumulative_prod",
    "cumulative_sum",
    "diff",
    "max",
    "mean",
    "min",
    "prod",
    "std",
    "sum",
    "var",
]


def reduce(kernel: str, x: Array, axis: Axes, keepdims: bool) -> Array:
    name = "reductionIndices" if kernel == "Max" else "axis"
    return call(kernel, {"x": x}, **{name: axis}, keepDims=keepdims)


def _accumulate(step: Any, x: Array, dtype: Any) -> Array:
    """Integers add up in 64 bits unless `dtype` says otherwise."""
    return step(widened(x)) if dtype is None else cast(step(cast(x, dtype)), dtype)


def sum(x: Array, /, *, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> Array:
    return _accumulate(lambda x: reduce("Sum", x, axis, keepdims), x, dtype)


def prod(x: Array, /, *, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> Array:
    return _accumulate(lambda x: reduce("Prod", x, axis, keepdims), x, dtype)


def max(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return reduce("Max", x, axis, keepdims)


def min(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return reduce("Min", x, axis, keepdims)


def mean(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return reduce("Mean", fractional(x), axis, keepdims)


def all(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return reduce("All", cast(x, bool), axis, keepdims)


def any(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return reduce("Any", cast(x, bool), axis, keepdims)


def count_nonzero(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return sum(cast(x, bool), axis=axis, keepdims=keepdims)


def var(
    x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    x = fractional(x)
    squares = call("Square", {"x": x - mean(x, axis=axis, keepdims=True)})
    variance = mean(squares, axis=axis, keepdims=keepdims)
    if correction == 0:
        return variance
    count = x.size if axis is None else math.prod(x.shape[i] for i in as_tuple(axis))
    return variance * (count / (count - correction) if count > correction else math.nan)


def std(
    x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    return call("Sqrt", {"x": var(x, axis=axis, correction=correction, keepdims=keepdims)})


def _position(kernel: str, x: Array, axis: int | None, keepdims: bool) -> Array:
    y = cast(call(kernel, {"x": flat(x) if axis is None else x}, axis=axis or 0), INDEX)
    if not keepdims:
        return y
    return reshaped(y, [1] * x.ndim) if axis is None else expand_dims(y, axis)


def argmax(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return _position("ArgMax", x, axis, keepdims)


def argmin(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return _position("ArgMin", x, axis, keepdims)


def _running(kernel: str, x: Array, axis: int | None, dtype: Any, first: int | None) -> Array:
    if axis is None and x.ndim > 1:
        raise ValueError(f"axis must be given, since x has {x.ndim} axes")
    axis = axis or 0
    y = _accumulate(lambda x: call(kernel, {"x": x}, axis=axis), x, dtype)
    if first is None:
        return y
    shape = np.array(y.shape)
    shape[axis] = 1
    return concat([full(shape.tolist(), first, dtype=y.dtype, device=y.device), y], axis=axis)


def cumulative_sum(
    x: Array, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    return _running("Cumsum", x, axis, dtype, 0 if include_initial else None)


def cumulative_prod(
    x: Array, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    return _running("Cumprod", x, axis, dtype, 1 if include_initial else None)


def diff(
    x: Array, /, *, axis: int = -1, n: int = 1, prepend: Array = None, append: Array = None
) -> Array:
    x = concat([part for part in (prepend, x, append) if part is not None], axis=axis)
    for _ in range(n):
        x = along(x, axis, slice(1, None)) - along(x, axis, slice(-1))
    return x
