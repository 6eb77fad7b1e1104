"""Sorting, searching and sets."""

import math
from typing import Any, NamedTuple

import numpy as np

from tensord.array_api.creation import asarray, ones
from tensord.array_api.elementwise import where
from tensord.array_api.indexing import nonzero
from tensord.array_api.manipulation import concat, flip, moveaxis
from tensord.array_api.reductions import cumulative_sum, diff
from tensord.array_api.steps import INDEX, Array, call, cast, flat, ranked, reshaped

__all__ = [
    "argsort",
    "searchsorted",
    "sort",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]


def _sorted(x: Array, axis: int, descending: bool, output: int) -> Array:
    """TopK is a stable descending sort, and between two reversals an ascending one."""
    rows = x if axis == -1 else moveaxis(x, axis, -1)
    count = rows._size(-1)
    y = call("TopK", {"x": rows if descending else flip(rows, axis=-1)}, k=count)[output]
    if output == 1:
        y._dtype, y._ndim = np.dtype("<i4"), x._ndim
        y = y if descending else count - 1 - y
    y = y if descending else flip(y, axis=-1)
    y = cast(y, INDEX) if output == 1 else y  # Last, so that the passes before it are narrow.
    return y if axis == -1 else moveaxis(y, -1, axis)


def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    return _sorted(x, axis, descending, 0)


def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    return _sorted(x, axis, descending, 1)


def searchsorted(x1: Array, x2: Any, /, *, side: str = "left", sorter: Array = None) -> Array:
    x2 = asarray(x2, device=x1.device)
    ordered, values = x1 if sorter is None else x1[sorter], flat(x2)
    places = _search(ordered, values, side)
    if values.dtype.kind == "f":  # NaN comes after infinity, where the kernel puts it first.
        infinity = asarray([math.inf], dtype=values.dtype, device=x1.device)
        last = _search(ordered, infinity, "right") if side == "left" else ordered._size(0)
        places = where(values == values, places, last)
    return places if x2._ndim == 1 else reshaped(places, x2.shape)


def _search(ordered: Array, values: Array, side: str) -> Array:
    places = call("SearchSorted", {"sortedSequence": ordered, "values": values}, side=side)
    return ranked(cast(places, INDEX), 1)


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def _firsts(ordered: Array) -> Array:
    """Which elements differ from the one before."""
    first = ones(min(ordered.size, 1), dtype=bool, device=ordered.device)
    return concat([first, ordered[1:] != ordered[:-1]])


def unique_values(x: Array, /) -> Array:
    ordered = sort(flat(x))
    return ordered[_firsts(ordered)]


def unique_all(x: Array, /) -> UniqueAll:
    order = argsort(flat(x))
    ordered = flat(x)[order]
    firsts = _firsts(ordered)
    (starts,) = nonzero(firsts)
    groups = {"tensor": order, "indices": order[:, None], "updates": cumulative_sum(firsts) - 1}
    inverse = reshaped(call("TensorScatterUpdate", groups), x.shape)
    counts = diff(starts, append=asarray([x.size], device=x.device))
    return UniqueAll(ordered[starts], order[starts], inverse, counts)


def unique_counts(x: Array, /) -> UniqueCounts:
    found = unique_all(x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: Array, /) -> UniqueInverse:
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)
