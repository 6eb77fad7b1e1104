"""`x[key]` and `x[key] = value`, as in NumPy."""

import operator
from types import EllipsisType
from typing import Any

import numpy as np

from tensord.array_api.creation import arange, asarray
from tensord.array_api.elementwise import where
from tensord.array_api.manipulation import broadcast_arrays, broadcast_to, moveaxis, stack
from tensord.array_api.steps import INDEX, Array, axis_in, call, cast, flat, ranked, reshaped
from tensord.foresight import stand_in
from tensord.resident import Resident

__all__ = ["nonzero", "take", "take_along_axis"]

_WHOLE = slice(None)
_MASKS = ("beginMask", "endMask", "ellipsisMask", "newAxisMask", "shrinkAxisMask")


def _is_array(entry: Any) -> bool:
    return isinstance(entry, Resident | np.ndarray | np.bool_ | list | bool)


def _slice(x: Array, key: list[Any]) -> Array:
    """By integers, slices, None and an ellipsis."""
    begin, end, strides = [0] * len(key), [0] * len(key), [1] * len(key)
    masks = dict.fromkeys(_MASKS, 0)
    for i, entry in enumerate(key):
        if isinstance(entry, slice):
            for bounds, bound, mask in (
                (begin, entry.start, "beginMask"),
                (end, entry.stop, "endMask"),
            ):
                bounds[i] = 0 if bound is None else operator.index(bound)
                masks[mask] |= (bound is None) << i
            strides[i] = 1 if entry.step is None else operator.index(entry.step)
        elif entry is None or entry is ...:
            masks["newAxisMask" if entry is None else "ellipsisMask"] |= 1 << i
        else:
            begin[i] = operator.index(entry)
            masks["shrinkAxisMask"] |= 1 << i
    # Raises IndexError now, and not at a read.
    shape = None if x._shape is None else stand_in(x._shape)[tuple(key)].shape
    y = call("StridedSlice", {"x": x}, begin=begin, end=end, strides=strides, **masks)
    y._shape = shape
    growth = masks["newAxisMask"].bit_count() - masks["shrinkAxisMask"].bit_count()
    return ranked(y, None if x._ndim is None else x._ndim + growth)


def _from_start(x: Array, axis: int, indices: Array) -> Array:
    if indices.dtype.kind in "fc":
        raise IndexError(f"an index must hold integers or bools, got {indices.dtype}")
    indices = cast(indices, INDEX)
    return where(indices < 0, indices + x._size(axis), indices)


def take(x: Array, indices: Array, /, *, axis: int | None = None) -> Array:
    x, axis = (flat(x), 0) if axis is None else (x, axis)
    indices = _from_start(x, axis, asarray(indices, device=x.device))
    y = call("GatherV2", {"x": x, "indices": indices}, axis=axis)
    return ranked(y, None if None in (x._ndim, indices._ndim) else x.ndim + indices.ndim - 1)


def take_along_axis(x: Array, indices: Array, /, *, axis: int = -1) -> Array:
    if indices.ndim != x.ndim:
        raise ValueError(f"indices must have the {x.ndim} axes of x, but has {indices.ndim}")
    key = [
        reshaped(arange(size, device=x.device), [size] + [1] * (x.ndim - 1 - i))
        for i, size in enumerate(x.shape)
    ]
    key[axis_in(x.ndim, axis)] = indices
    return get(x, tuple(key))


def nonzero(x: Array, /) -> tuple[Array, ...]:
    if x.ndim == 0:
        raise ValueError("x must have an axis, but is a scalar")
    places = call("Where", {"condition": cast(x, bool)})
    return tuple(places[:, axis] for axis in range(x.ndim))


def _fitted(mask: Array, x: Array, axis: int) -> Array:
    """The mask, if it has the sizes of `x` from `axis` on."""
    given, wanted = mask._sizes(), x._sizes()[axis : axis + mask.ndim]
    if not isinstance(given, tuple) or not isinstance(wanted, tuple):
        # Only the server can tell: one of these refuses other sizes, and one another count.
        a, b = (call(kernel, {"x": mask}, shape=wanted) for kernel in ("BroadcastTo", "Reshape"))
        return ranked(a & b, mask.ndim)
    if given != wanted:
        raise IndexError(f"a mask of shape {given} does not fit {x.shape} at axis {axis}")
    return mask


def _split(x: Array, key: list[Any]) -> tuple[list[Any], dict[int, Array]]:
    """The key without its arrays, and the indices into the axes of what that gives."""
    masks = {i: it for i, it in enumerate(key) if isinstance(it, Resident) and it.dtype == bool}
    taken = [
        masks[i].ndim if i in masks else it is not None and it is not ...
        for i, it in enumerate(key)
    ]
    plain: list[Any] = []
    indices: dict[int, Array] = {}
    axis = 0
    for i, entry in enumerate(key):
        count = x.ndim - sum(taken) if entry is ... else taken[i]
        if i in masks:
            mask = _fitted(entry, x, axis) if count else flat(entry)
            indices |= dict(enumerate(nonzero(mask), len(plain)))
            plain += [_WHOLE] * count or [None]
        elif entry is None or isinstance(entry, slice):
            plain.append(entry)
        else:
            if entry is not ...:
                indices[len(plain)] = asarray(entry, device=x.device)
            plain += [_WHOLE] * count
        axis += count
    return plain, indices


def _as_index(x: Array, entry: Any) -> Array:
    is_empty = isinstance(entry, list) and np.size(entry) == 0
    return asarray(entry, dtype=INDEX if is_empty else None, device=x.device)


def _together(indices: list[Array]) -> list[Array]:
    if all(it._shape is not None for it in indices):
        return broadcast_arrays(*indices)
    zeros = sum(it * 0 for it in indices)  # The server broadcasts them.
    return [it + zeros for it in indices]


def get(x: Array, key: Any) -> Array:
    entries = list(key) if isinstance(key, tuple) else [key]
    if not any(map(_is_array, entries)):
        return _slice(x, entries)
    entries = [_as_index(x, it) if _is_array(it) else it for it in entries]
    plain, indices = _split(x, entries)
    x, axes = _slice(x, plain), list(indices)
    if len(axes) == 1:
        return take(x, indices[axes[0]], axis=axes[0])
    together = _together([_from_start(x, axis, it) for axis, it in indices.items()])
    front = moveaxis(x, axes, range(len(axes)))
    y = call("GatherNd", {"params": front, "indices": stack(together, axis=-1)})
    count = together[0].ndim
    y = ranked(y, x.ndim - len(axes) + count)
    # Indices that stand side by side keep their place.
    places = [i for i, it in enumerate(entries) if not isinstance(it, slice | EllipsisType | None)]
    first = axes[0] if places[-1] - places[0] < len(places) else 0
    return moveaxis(y, range(count), range(first, first + count))


def updated(x: Array, key: Any, value: Any) -> Array:
    """What `x[key] = value` makes of `x`."""
    value = asarray(value, dtype=x.dtype, device=x.device)
    if value.ndim == 0 and isinstance(key, Resident) and key._is_of("b") and key.shape == x.shape:
        return where(key, value, x)
    places = get(reshaped(arange(x.size, device=x.device), x.shape), key)
    if value.ndim > places.ndim:
        value = reshaped(value, value.shape[value.ndim - places.ndim :])
    inputs = {"tensor": flat(x), "indices": reshaped(places, [places.size, 1])}
    updates = flat(broadcast_to(value, places.shape))
    return reshaped(call("TensorScatterUpdate", inputs | {"updates": updates}), x.shape)
