"""Functions that move elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensord.array_api.steps import (
    INDEX,
    Array,
    Axes,
    as_tuple,
    axis_in,
    call,
    cast,
    flat,
    positions,
    ranked,
    reshaped,
)
from tensord.errors import InvalidArgumentError

__all__ = [
    "broadcast_arrays",
    "broadcast_to",
    "concat",
    "expand_dims",
    "flip",
    "matrix_transpose",
    "moveaxis",
    "permute_dims",
    "repeat",
    "reshape",
    "roll",
    "squeeze",
    "stack",
    "tile",
    "unstack",
]


def along(x: Array, axis: int, index: Any) -> Array:
    """Indexes one axis."""
    return x[
        (slice(None),) * axis + (index, ...)
        if axis >= 0
        else (..., index) + (slice(None),) * (-1 - axis)
    ]


def broadcast_to(x: Array, /, shape: Sequence[int]) -> Array:
    sizes = as_tuple(shape)
    if x._shape is not None and np.broadcast_shapes(x._shape, sizes) != sizes:
        raise InvalidArgumentError(
            f"x has the shape {x._shape}, which does not broadcast to {sizes}"
        )
    return ranked(call("BroadcastTo", {"x": x}, shape=sizes), len(sizes))


def broadcast_arrays(*arrays: Array) -> list[Array]:
    shape = np.broadcast_shapes(*(x.shape for x in arrays))
    return [broadcast_to(x, shape) for x in arrays]


def concat(arrays: Sequence[Array], /, *, axis: int | None = 0) -> Array:
    parts = {str(i): flat(x) if axis is None else x for i, x in enumerate(arrays)}
    return call("Concat", parts, axis=axis or 0)


def expand_dims(x: Array, /, axis: int = 0) -> Array:
    return call(
        "ExpandDims", {"input": x}, dim=axis if x._ndim is None else axis_in(x._ndim + 1, axis)
    )


def stack(arrays: Sequence[Array], /, *, axis: int = 0) -> Array:
    return concat([expand_dims(x, axis) for x in arrays], axis=axis)


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    return tuple(along(x, axis, i) for i in range(x.shape[axis]))


def flip(x: Array, /, *, axis: Axes = None) -> Array:
    return call("Reverse", {"x": x}, dims=axis)


def permute_dims(x: Array, /, axes: Sequence[int]) -> Array:
    return call("Transpose", {"x": x}, perm=list(axes))


def moveaxis(x: Array, source: Any, destination: Any, /) -> Array:
    sources, targets = ([axis_in(x.ndim, i) for i in as_tuple(it)] for it in (source, destination))
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for target, axis in sorted(zip(targets, sources, strict=True)):
        order.insert(target, axis)
    return permute_dims(x, order)


def matrix_transpose(x: Array, /) -> Array:
    return moveaxis(x, -1, -2)


def reshape(x: Array, /, shape: Any, *, copy: bool | None = None) -> Array:
    return reshaped(x, as_tuple(shape))


def squeeze(x: Array, /, axis: Any) -> Array:
    axes = [axis_in(x.ndim, i) for i in as_tuple(axis)]
    if any(x.shape[i] != 1 for i in axes):
        raise InvalidArgumentError(f"axis must name sizes of 1 in {x.shape}, got {axis}")
    return reshaped(x, [size for i, size in enumerate(x.shape) if i not in axes])


def tile(x: Array, repetitions: Sequence[int], /) -> Array:
    missing = len(repetitions) - x.ndim
    y = call("Tile", {"x": x[(None,) * missing]}, reps=[1] * -missing + list(repetitions))
    return ranked(y, max(x.ndim, len(repetitions)))


def roll(x: Array, /, shift: Any, *, axis: Axes = None) -> Array:
    if axis is None:
        return reshaped(roll(flat(x), shift, axis=0), x.shape)
    y = +x
    for steps, one in np.broadcast(as_tuple(shift), as_tuple(axis)):
        cut = -int(steps) % max(x.shape[one], 1)
        y = concat([along(y, one, slice(cut, None)), along(y, one, slice(cut))], axis=int(one))
    return y


def repeat(x: Array, repeats: Any, /, *, axis: int | None = None) -> Array:
    x, axis = (flat(x), 0) if axis is None else (x, axis)
    size = x.shape[axis]
    if isinstance(repeats, int | np.integer):
        _check_count(int(repeats))
        sources = positions(x.device, size * int(repeats)) // max(int(repeats), 1)
    else:
        counts = broadcast_to(cast(repeats, INDEX), [size])
        ends = call("Cumsum", {"x": counts})
        _check_count(int(counts.min()) if size else 0)
        places = positions(x.device, int(ends[-1]) if size else 0)
        sources = call("SearchSorted", {"sortedSequence": ends, "values": places}, side="right")
    return ranked(call("GatherV2", {"x": x, "indices": sources}, axis=axis), x.ndim)


def _check_count(count: int) -> None:
    if count < 0:
        raise InvalidArgumentError(f"repeats must not be negative, got {count}")
