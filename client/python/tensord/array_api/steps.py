"""What the namespace's functions are written with."""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from tensord.errors import InvalidArgumentError
from tensord.resident import Device, Resident

# A tensor or a value. Its operators are defined on top of this package.
Array: TypeAlias = Any
Axes: TypeAlias = int | Sequence[int] | None

INDEX = np.dtype("<i8")

# What to flip for int64 to do the same: sums wrap alike, and order hangs on the top bit.
_LACK_UINT64 = dict.fromkeys(["BatchMatMul", "Cumprod", "Cumsum", "Prod", "Sum"], 0)
_LACK_UINT64 |= dict.fromkeys(["ArgMax", "ArgMin", "Max", "Min", "SearchSorted", "TopK"], -(2**63))


def call(kernel: str, inputs: dict[str, Any], **attrs: Any) -> Array:
    for value in inputs.values():
        if not isinstance(value, Resident):
            continue
        is_uint64 = value._dtype is not None and value._dtype == np.uint64
        if kernel in _LACK_UINT64 and is_uint64 and all(map(_is_unsigned, inputs.values())):
            return _through_int64(kernel, inputs, attrs)
        return value.device._apply(kernel, inputs, attrs)
    raise TypeError(f"{kernel} needs a tensor of a session or a value of a graph; see asarray")


def _is_unsigned(x: Any) -> bool:
    return isinstance(x, Resident) and x._is_of("u")


def _through_int64(kernel: str, inputs: dict[str, Array], attrs: dict[str, Any]) -> Array:
    flip = _LACK_UINT64[kernel]
    y = call(kernel, {name: cast(x, INDEX) ^ flip for name, x in inputs.items()}, **attrs)
    if kernel in ("ArgMax", "ArgMin", "SearchSorted"):
        return y
    return (cast(y[0] ^ flip, "<u8"), y[1]) if kernel == "TopK" else cast(y ^ flip, "<u8")


def positions(device: Device, count: int) -> Array:
    return device._apply("Range", {}, {"start": 0, "stop": max(count, 0), "dtype": INDEX})


def cast(x: Array, dtype: Any) -> Array:
    dtype = np.dtype(dtype)
    return x if x._dtype is not None and x._dtype == dtype else converted(x, dtype)


def converted(x: Array, dtype: np.dtype[Any]) -> Array:
    if dtype.kind == "b" and x._is_of("c"):  # Cast would see the real part alone.
        return x != 0
    return call("Cast", {"x": x}, dtype=dtype)


def widened(x: Array) -> Array:
    """Integers and bools in 64 bits, and anything else as it is."""
    if x._is_of("biu"):
        return cast(x, "<u8" if x._is_of("u") else INDEX)
    # The server promotes what a graph does not know.
    return x * x.device._take(1, INDEX) if x._dtype is None else x


def fractional(x: Array) -> Array:
    """Integers and bools as float64, as NumPy takes them where a result has a fraction."""
    if x._is_of("biu"):
        return cast(x, "<f8")
    return widened(x) / 1 if x._dtype is None else x


def reshaped(x: Array, shape: Sequence[int]) -> Array:
    return call("Reshape", {"x": x}, shape=[operator.index(size) for size in shape])


def flat(x: Array) -> Array:
    return x if x._ndim == 1 else reshaped(x, [-1])


def ranked(x: Array, ndim: int | None) -> Array:
    """Notes the rank of a new result."""
    x._ndim = ndim if x._shape is None else len(x._shape)
    return x


def as_tuple(numbers: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, numbers if isinstance(numbers, Sequence) else [numbers]))


def axis_in(ndim: int, axis: int) -> int:
    if not -ndim <= axis < ndim:
        raise AxisError(f"axis must be from {-ndim} to {ndim - 1}, got {axis}")
    return axis % ndim


class AxisError(InvalidArgumentError, IndexError):
    pass
