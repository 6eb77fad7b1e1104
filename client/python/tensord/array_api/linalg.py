"""A part of the standard's extension. Factorisations are read, and run on NumPy's LAPACK."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tensord.array_api.elementwise import abs as _abs
from tensord.array_api.manipulation import matrix_transpose
from tensord.array_api.products import matmul, tensordot, vecdot
from tensord.array_api.reductions import reduce
from tensord.array_api.steps import Array, Axes, cast

__all__ = [
    "cholesky",
    "det",
    "eigh",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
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
    sizes = _abs(x)
    if np.isinf(ord):
        return reduce("Max" if ord > 0 else "Min", sizes, axis, keepdims)
    if ord == 0:
        return reduce("Sum", cast(sizes != 0, sizes.dtype), axis, keepdims)
    return reduce("Sum", sizes**ord, axis, keepdims) ** (1 / ord)
