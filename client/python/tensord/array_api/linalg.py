"""The standard's extension. Factorisations are read, and run on NumPy's LAPACK."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tensord.array_api import reductions
from tensord.array_api.creation import eye
from tensord.array_api.elementwise import abs as _abs
from tensord.array_api.manipulation import broadcast_to, matrix_transpose, stack, unstack
from tensord.array_api.products import matmul, tensordot, vecdot
from tensord.array_api.reductions import reduce
from tensord.array_api.steps import Array, Axes, cast, fractional, reshaped
from tensord.errors import InvalidArgumentError

__all__ = [
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eigh",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]


def _by_lapack(function: Callable[..., Any]) -> Callable[..., Any]:
    def run(*arrays: Array, **options: Any) -> Any:
        take = arrays[0].device._take
        result = function(*map(np.asarray, arrays), **options)
        if not isinstance(result, tuple):
            return take(result)
        return getattr(type(result), "_make", tuple)(map(take, result))

    return run


cholesky = _by_lapack(np.linalg.cholesky)
det = _by_lapack(np.linalg.det)
eigh = _by_lapack(np.linalg.eigh)
eigvalsh = _by_lapack(np.linalg.eigvalsh)
inv = _by_lapack(np.linalg.inv)
pinv = _by_lapack(np.linalg.pinv)
qr = _by_lapack(np.linalg.qr)
slogdet = _by_lapack(np.linalg.slogdet)
solve = _by_lapack(np.linalg.solve)
svd = _by_lapack(np.linalg.svd)
svdvals = _by_lapack(lambda x: np.linalg.svd(x, compute_uv=False))


def outer(x1: Array, x2: Array, /) -> Array:
    return x1[:, None] * x2


def vector_norm(x: Array, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Array:
    sizes = _abs(fractional(x))
    if np.isinf(ord):
        return reduce("Max" if ord > 0 else "Min", sizes, axis, keepdims)
    if ord == 0:
        return reduce("Sum", cast(sizes != 0, sizes.dtype), axis, keepdims)
    return reduce("Sum", sizes**ord, axis, keepdims) ** (1 / ord)


def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    if x1.shape[axis] != 3 or x2.shape[axis] != 3:
        raise InvalidArgumentError(
            f"x1 and x2 must have the size 3 on axis {axis}, got {x1.shape} and {x2.shape}"
        )
    a, b = unstack(x1, axis=axis), unstack(x2, axis=axis)
    return stack([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)], axis=axis)


def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    *batch, rows, columns = x.shape
    count = max(min(rows, columns, rows + offset, columns - offset), 0)
    start, step = max(offset, -offset * columns, 0), columns + 1
    return reshaped(x, [*batch, rows * columns])[..., start : start + count * step : step]


def trace(x: Array, /, *, offset: int = 0, dtype: Any = None) -> Array:
    return reductions.sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)


def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: float | str = "fro") -> Array:
    if ord == "fro":
        return vector_norm(x, axis=(-2, -1), keepdims=keepdims)
    if ord in ("nuc", 2, -2):
        sizes = svdvals(x)
    elif ord in (1, -1, np.inf, -np.inf):
        sizes = reduce("Sum", _abs(fractional(x)), -2 if ord in (1, -1) else -1, False)
    else:
        raise InvalidArgumentError(f'ord must be "fro", "nuc", ±1, ±2 or ±inf, got {ord!r}')
    y = reduce("Sum" if isinstance(ord, str) else "Max" if ord > 0 else "Min", sizes, -1, False)
    return y[..., None, None] if keepdims else y


def matrix_power(x: Array, n: int, /) -> Array:
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise InvalidArgumentError(f"x must hold square matrices, but has the shape {x.shape}")
    if n == 0:
        return broadcast_to(eye(x.shape[-1], dtype=x.dtype, device=x.device), x.shape)
    x = inv(x) if n < 0 else x
    y = +x
    for bit in f"{abs(n):b}"[1:]:
        y = matmul(matmul(y, y), x) if bit == "1" else matmul(y, y)
    return y


def matrix_rank(x: Array, /, *, rtol: Any = None) -> Array:
    sizes = svdvals(x)  # The largest comes first.
    if rtol is None:
        rtol = max(x.shape[-2:]) * float(np.finfo(sizes.dtype).eps)
    least = sizes[..., :1] * (rtol[..., None] if getattr(rtol, "ndim", 0) else rtol)
    return reductions.count_nonzero(sizes > least, axis=-1)
