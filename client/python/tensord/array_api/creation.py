"""New arrays. Only those that come from the caller's own values are sent."""

import math
from typing import Any

import numpy as np

from tensord.array_api.dtypes import astype
from tensord.array_api.elementwise import where
from tensord.array_api.manipulation import broadcast_arrays
from tensord.array_api.steps import Array, as_tuple, call, cast, positions, ranked, reshaped
from tensord.resident import Device, Resident

# These take the namespace's device by default.
FROM_NOTHING = [
    "arange",
    "asarray",
    "empty",
    "empty_like",
    "eye",
    "from_dlpack",
    "full",
    "full_like",
    "linspace",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]
__all__ = ["meshgrid", "tril", "triu"]
__all__ += FROM_NOTHING


def _dtype(given: Any, *values: Any) -> Any:
    chosen = np.dtype(given) if given is not None else np.result_type(*map(type, values))
    return np.dtype("<c8") if given is None and chosen.kind == "c" else chosen


def asarray(
    obj: Any, /, *, dtype: Any = None, device: Any = None, copy: bool | None = None
) -> Array:
    stays = isinstance(obj, Resident) and obj.device is device
    if copy is False and not (stays and (dtype is None or obj.dtype == dtype)):
        raise ValueError("copy=False cannot be met: the values must be sent or converted")
    if stays and dtype is None:
        return call("Identity", {"x": obj}) if copy else obj
    if stays:
        return astype(obj, dtype, copy=bool(copy))
    values = np.asarray(obj, dtype)
    is_python_complex = values.dtype.kind == "c" and not hasattr(obj, "dtype")
    return device._take(values, _dtype(dtype, 0j) if is_python_complex else None)


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Array:
    return asarray(x if isinstance(x, Resident) else np.from_dlpack(x), device=device, copy=copy)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: Any = None,
    device: Any = None,
) -> Array:
    start, stop = (0, start) if stop is None else (start, stop)
    own = _dtype(None, start, stop, step)
    dtype = _dtype(dtype, start, stop, step)
    count = (
        len(range(int(start), int(stop), int(step)))
        if own.kind != "f"
        else math.ceil((stop - start) / step)
    )
    if dtype.kind == "f" or own.kind == "f":
        return cast(cast(positions(device, count), "<f8") * float(step) + float(start), dtype)
    # Integers wrap, so int64 gives the right bits of any other.
    start, step = ((int(x) + 2**63) % 2**64 - 2**63 for x in (start, step))
    return cast(positions(device, count) * step + start, dtype)


def linspace(
    start: float,
    stop: float,
    /,
    num: int,
    *,
    dtype: Any = None,
    device: Any = None,
    endpoint: bool = True,
) -> Array:
    places, dtype = positions(device, num), _dtype(dtype, 0.0)
    y = cast(places, "<f8") * ((stop - start) / max(num - endpoint, 1)) + float(start)
    if endpoint and num > 1:
        y = call("Select", {"condition": places < num - 1, "t": y, "e": float(stop)})
    return cast(call("Floor", {"x": y}) if dtype.kind in "iu" else y, dtype)


def full(shape: Any, fill_value: Any, *, dtype: Any = None, device: Any = None) -> Array:
    sizes = as_tuple(shape)
    scalar = asarray(fill_value, dtype=dtype, device=device)
    return ranked(call("BroadcastTo", {"x": scalar}, shape=sizes), len(sizes))


def zeros(shape: Any, *, dtype: Any = None, device: Any = None) -> Array:
    return full(shape, 0.0, dtype=dtype, device=device)


def ones(shape: Any, *, dtype: Any = None, device: Any = None) -> Array:
    return full(shape, 1.0, dtype=dtype, device=device)


def full_like(x: Array, /, fill_value: Any, *, dtype: Any = None, device: Any = None) -> Array:
    return full(x.shape, fill_value, dtype=x.dtype if dtype is None else dtype, device=device)


def zeros_like(x: Array, /, *, dtype: Any = None, device: Any = None) -> Array:
    return full_like(x, 0, dtype=dtype, device=device)


def ones_like(x: Array, /, *, dtype: Any = None, device: Any = None) -> Array:
    return full_like(x, 1, dtype=dtype, device=device)


empty, empty_like = zeros, zeros_like


def _diagonals(device: Device, rows: int, columns: int) -> Array:
    """Which one each element of a matrix is on."""
    return positions(device, columns) - reshaped(positions(device, rows), [rows, 1])


def eye(
    n_rows: int, n_cols: int | None = None, /, *, k: int = 0, dtype: Any = None, device: Any = None
) -> Array:
    return cast(
        _diagonals(device, n_rows, n_rows if n_cols is None else n_cols) == k, _dtype(dtype, 0.0)
    )


def tril(x: Array, /, *, k: int = 0) -> Array:
    return where(_diagonals(x.device, *x.shape[-2:]) <= k, x, False)


def triu(x: Array, /, *, k: int = 0) -> Array:
    return where(_diagonals(x.device, *x.shape[-2:]) >= k, x, False)


def meshgrid(*arrays: Array, indexing: str = "xy") -> list[Array]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f'indexing must be "xy" or "ij", got {indexing!r}')
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    shapes = [
        [x.size if axis == own else 1 for axis in sorted(axes)]
        for x, own in zip(arrays, axes, strict=True)
    ]
    return broadcast_arrays(*map(reshaped, arrays, shapes))
