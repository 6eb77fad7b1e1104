"""Products of matrices and vectors."""

import math
from typing import Any

import numpy as np

from tensord.array_api.manipulation import moveaxis
from tensord.array_api.reductions import reduce
from tensord.array_api.steps import Array, as_tuple, call, cast, reshaped
from tensord.arrays import is_plain
from tensord.errors import InvalidArgumentError
from tensord.resident import Resident

__all__ = ["matmul", "tensordot", "vecdot"]


def _is_vector(x: Any) -> bool:
    return x._is_vector() if isinstance(x, Resident) else np.ndim(x) == 1


def _with_axis(vector: Any, axis: int) -> Any:
    if isinstance(vector, Resident):
        return call("ExpandDims", {"input": vector}, dim=axis)
    wider = np.expand_dims(vector, axis)
    return wider.tolist() if is_plain(vector) else wider


def product(x1: Any, x2: Any) -> Array:
    """As matmul, but narrow integers give the int32 that they are summed in."""
    is_row, is_column = _is_vector(x1), _is_vector(x2)
    inputs = {"a": _with_axis(x1, 0) if is_row else x1, "b": _with_axis(x2, 1) if is_column else x2}
    y = call("BatchMatMul", inputs)
    return (
        y[..., 0 if is_row else slice(None), 0 if is_column else slice(None)]
        if is_row or is_column
        else y
    )


def _narrowed(y: Array, *factors: Any) -> Array:
    if all(isinstance(x, Resident) and x._is_of("iu") for x in factors):
        return cast(y, np.result_type(*(x.dtype for x in factors)))
    return y


def matmul(x1: Any, x2: Any, /) -> Array:
    return _narrowed(product(x1, x2), x1, x2)


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    if x1.shape[axis] != x2.shape[axis]:
        raise InvalidArgumentError(
            f"x1 and x2 must agree on axis {axis}, got {x1.shape} and {x2.shape}"
        )
    return _narrowed(
        reduce("Sum", moveaxis(x1, axis, -1) * moveaxis(x2, axis, -1), -1, False), x1, x2
    )


def tensordot(x1: Array, x2: Array, /, *, axes: Any = 2) -> Array:
    summed1, summed2 = (
        (range(-axes, 0), range(axes)) if isinstance(axes, int) else map(as_tuple, axes)
    )
    count = len(summed1)
    left, right = moveaxis(x1, summed1, range(-count, 0)), moveaxis(x2, summed2, range(count))
    rows, depth, columns = left.shape[: left.ndim - count], right.shape[:count], right.shape[count:]
    if left.shape[len(rows) :] != depth:
        raise InvalidArgumentError(
            f"x1 and x2 must agree on the axes {axes}, got {x1.shape} and {x2.shape}"
        )
    m, k, n = map(math.prod, (rows, depth, columns))
    return reshaped(matmul(reshaped(left, [m, k]), reshaped(right, [k, n])), rows + columns)
