"""A result's dtype, rank and shape where they are certain, so that nobody asks the server."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensord.arrays import DType


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PREDICATES = _names(
    "Equal NotEqual Less LessEqual Greater GreaterEqual IsFinite IsInf IsNan SignBit "
    "LogicalAnd LogicalNot LogicalOr"
)
_OF_NUMBERS = _names(
    "Abs Add BitwiseAnd BitwiseOr BitwiseXor Ceil Floor FloorDiv LeftShift Maximum Minimum Mod "
    "Multiply Neg Pow Relu RightShift Round Select Sign Square Sub Trunc"
)
_OF_FLOATS = _names(
    "Acos Acosh Asin Asinh Atan Atan2 Atanh CopySign Cos Cosh Exp Expm1 Hypot Log Log10 Log1p Log2 "
    "LogAddExp NextAfter RealDiv Reciprocal Sigmoid Sin Sinh Softmax Sqrt Tan Tanh"
)
_REDUCTIONS = _names("All Any Max Mean Min Prod Sum")
_MOVES = _names(
    "BroadcastTo ExpandDims GatherNd GatherV2 Identity Max Min Reshape Reverse StridedSlice "
    "TensorScatterUpdate Tile Transpose"
)
_FIXED = {"ArgMax": "<i4", "ArgMin": "<i4", "Shape": "<i8", "Where": "<i8"}
_FIXED |= dict.fromkeys(_PREDICATES | {"All", "Any"}, "bool")

# The dtypes, by kind and size, that these kernels promote to and keep.
_KEPT: dict[str, tuple[str, ...]] = dict.fromkeys(_OF_FLOATS | {"Mean"}, ("f",))
_KEPT |= dict.fromkeys(_OF_NUMBERS, ("f", "i", "u"))
_KEPT |= dict.fromkeys(("Concat", "Select"), ("b", "f", "i", "u"))
_KEPT |= dict.fromkeys(("BatchMatMul", "Cumprod", "Cumsum", "Prod", "Sum"), ("f", "i8", "u8"))

_BROADCASTS = _PREDICATES | _OF_NUMBERS | _OF_FLOATS
_BROADCASTS |= _names("Cast ComplexAbs Cumprod Cumsum Identity Imag Real Reverse")
_KEEP_RANK = _BROADCASTS | _names("BatchMatMul Concat TopK Transpose")
_GROWTH = dict.fromkeys(_KEEP_RANK, 0) | {"ArgMax": -1, "ArgMin": -1, "ExpandDims": 1}
_FIXED_RANKS = {"Range": 1, "Shape": 1, "Where": 2}


def foresee(
    kernel: str, inputs: Sequence[tuple[DType | None, int | None]], attrs: dict[str, Any]
) -> tuple[DType | None, int | None]:
    """Of the first output. `inputs` are in the kernel's order."""
    dtypes = [dtype for dtype, _ in inputs[1 if kernel == "Select" else 0 :]]
    return _dtype(kernel, dtypes, attrs), _rank(kernel, [rank for _, rank in inputs], attrs)


def _dtype(kernel: str, inputs: list[Any], attrs: dict[str, Any]) -> DType | None:
    if kernel in _FIXED:
        return np.dtype(_FIXED[kernel])
    if kernel in ("Cast", "Range"):
        named = attrs.get("dtype")
        return named if isinstance(named, np.dtype) and named.kind in "biufc" else None
    if not inputs or any(dtype is None for dtype in inputs):
        return None
    first: DType = inputs[0]
    if kernel in _MOVES or kernel == "TopK":
        return first
    if kernel not in _KEPT or any(dtype.kind != first.kind for dtype in inputs):
        return None
    widest: DType = max(inputs, key=lambda dtype: dtype.itemsize)
    return widest if widest.str[1:].startswith(_KEPT[kernel]) else None


def _rank(kernel: str, inputs: list[Any], attrs: dict[str, Any]) -> int | None:
    if kernel == "Reshape":
        shape = attrs.get("shape")
        return len(shape) if isinstance(shape, list | tuple) else None
    if kernel in _FIXED_RANKS:
        return _FIXED_RANKS[kernel]
    if not inputs or None in inputs:
        return None
    rank: int = max(inputs)
    if kernel in _REDUCTIONS:
        axis = attrs.get("axis", attrs.get("reductionIndices"))
        if attrs.get("keepDims"):
            return rank
        return 0 if axis is None else rank - 1 if isinstance(axis, int) else None
    return rank + _GROWTH[kernel] if kernel in _GROWTH else None


Shape = tuple[int, ...]


def foresee_shape(kernel: str, inputs: list[Any], attrs: dict[str, Any]) -> Shape | None:
    """Of the first output. Arguments that make no sense are left for the server to refuse."""
    if None in inputs:
        return None
    try:
        if kernel in _BROADCASTS:
            return np.broadcast_shapes(*inputs)
        return tuple(_SHAPES[kernel](*inputs, **attrs))
    except (KeyError, IndexError, TypeError, ValueError):
        return None


def stand_in(shape: Shape) -> Any:
    """An array of no memory, by which NumPy tells the shapes of views."""
    return np.broadcast_to(False, shape)


def _spliced(x: Shape, axis: int, sizes: Shape) -> Shape:
    axis = range(len(x))[axis]
    return x[:axis] + sizes + x[axis + 1 :]


def _reduced(x: Shape, axis: Any = None, keepDims: bool = False, **named: Any) -> Shape:
    axis = named.get("reductionIndices", axis)
    axes = range(len(x)) if axis is None else [range(len(x))[i] for i in np.ravel(axis)]
    return tuple(1 if i in axes else size for i, size in enumerate(x) if keepDims or i not in axes)


_SHAPES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_REDUCTIONS | {"ArgMax", "ArgMin"}, _reduced),
    "BatchMatMul": lambda a, b: (*np.broadcast_shapes(a[:-2], b[:-2]), a[-2], b[-1]),
    "BroadcastTo": lambda x, shape: shape,
    "Concat": lambda *xs, axis: _spliced(xs[0], axis, (sum(x[axis] for x in xs),)),
    "ExpandDims": lambda x, dim: np.expand_dims(stand_in(x), dim).shape,
    "GatherNd": lambda x, indices: indices[:-1] + x[indices[-1] :],
    "GatherV2": lambda x, indices, axis: _spliced(x, axis, indices),
    "Range": lambda start, stop, dtype: (stop - start,),
    "Reshape": lambda x, shape: stand_in(x).reshape(shape).shape,
    "TopK": lambda x, k: (*x[:-1], k),
    "Transpose": lambda x, perm: stand_in(x).transpose(perm).shape,
}
