"""The operators and methods that a session's tensors and a graph's values share."""

import abc
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt

from tensord.arrays import DType

Self = TypeVar("Self", bound="Operand")
Axes = int | Sequence[int] | None

_COMPARISONS = {"Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"}
_KEEP_ANY = {"Reshape", "Transpose", "Minimum", "Maximum", "Min", "Max", "LogicalNot"}
_KEEP_ANY |= {"LogicalAnd", "LogicalOr"}
_KEEP_NUMBERS = {"Add", "Sub", "Multiply", "FloorDiv", "Mod", "Pow", "Neg", "Abs", "Relu"}
_KEEP_FLOATS = {"RealDiv", "BatchMatMul", "Exp", "Log", "Sqrt", "Tanh", "Sigmoid", "Softmax"}
_KEEP_FLOATS |= {"Sum", "Mean"}


def result_dtype(kernel: str, inputs: Sequence[DType | None]) -> DType | None:
    """The dtype of an operator's result where that is plain to see, and None elsewhere."""
    if kernel in _COMPARISONS:
        return np.dtype(bool)
    dtypes = set(inputs)
    if len(dtypes) != 1 or (dtype := dtypes.pop()) is None:
        return None
    kept = (
        kernel in _KEEP_ANY
        or (kernel in _KEEP_NUMBERS and dtype.kind in "iuf")
        or (kernel in _KEEP_FLOATS and dtype.kind == "f")
    )
    return dtype if kept else None


def _unary(kernel: str, name: str = "x") -> Callable[[Self], Self]:
    return lambda self: self._apply(kernel, {name: self}, {})


def _binary(kernel: str) -> Callable[[Self, Any], Self]:
    return lambda self, other: self._apply(kernel, {"a": self, "b": other}, {})


def _reflected(kernel: str) -> Callable[[Self, Any], Self]:
    return lambda self, other: self._apply(kernel, {"a": other, "b": self}, {})


class Operand(abc.ABC):
    # Makes `array + operand` come here, and not loop over the array.
    __array_ufunc__ = None

    @property
    @abc.abstractmethod
    def dtype(self) -> DType: ...

    @abc.abstractmethod
    def _apply(self: Self, kernel: str, inputs: dict[str, Any], attrs: dict[str, Any]) -> Self: ...

    __add__, __radd__ = _binary("Add"), _reflected("Add")
    __sub__, __rsub__ = _binary("Sub"), _reflected("Sub")
    __mul__, __rmul__ = _binary("Multiply"), _reflected("Multiply")
    __truediv__, __rtruediv__ = _binary("RealDiv"), _reflected("RealDiv")
    __floordiv__, __rfloordiv__ = _binary("FloorDiv"), _reflected("FloorDiv")
    __mod__, __rmod__ = _binary("Mod"), _reflected("Mod")
    __pow__, __rpow__ = _binary("Pow"), _reflected("Pow")
    __matmul__, __rmatmul__ = _binary("BatchMatMul"), _reflected("BatchMatMul")
    __and__, __rand__ = _binary("LogicalAnd"), _reflected("LogicalAnd")
    __or__, __ror__ = _binary("LogicalOr"), _reflected("LogicalOr")
    __lt__, __le__ = _binary("Less"), _binary("LessEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterEqual")
    __neg__, __abs__, __invert__ = _unary("Neg"), _unary("Abs"), _unary("LogicalNot")
    minimum, maximum = _binary("Minimum"), _binary("Maximum")
    exp, log, sqrt = _unary("Exp"), _unary("Log"), _unary("Sqrt")
    relu, tanh, sigmoid = _unary("Relu"), _unary("Tanh"), _unary("Sigmoid")
    softmax = _unary("Softmax", "logits")

    def __eq__(self: Self, other: Any) -> Self:  # type: ignore[override]
        return self._apply("Equal", {"a": self, "b": other}, {})

    def __ne__(self: Self, other: Any) -> Self:  # type: ignore[override]
        return self._apply("NotEqual", {"a": self, "b": other}, {})

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise TypeError("this value is not here to be true or false: read it, or use & and |")

    def sum(self: Self, axis: Axes = None, keepdims: bool = False) -> Self:
        return self._apply("Sum", {"x": self}, {"axis": axis, "keepDims": keepdims})

    def mean(self: Self, axis: Axes = None, keepdims: bool = False) -> Self:
        return self._apply("Mean", {"x": self}, {"axis": axis, "keepDims": keepdims})

    def min(self: Self, axis: Axes = None, keepdims: bool = False) -> Self:
        return self._apply("Min", {"x": self}, {"axis": axis, "keepDims": keepdims})

    def max(self: Self, axis: Axes = None, keepdims: bool = False) -> Self:
        return self._apply("Max", {"x": self}, {"reductionIndices": axis, "keepDims": keepdims})

    def reshape(self: Self, *shape: int | Sequence[int]) -> Self:
        return self._apply("Reshape", {"x": self}, {"shape": np.array(shape, int).reshape(-1)})

    def transpose(self: Self, *axes: int | Sequence[int]) -> Self:
        """With no axes, reverses them all."""
        return self._apply("Transpose", {"x": self}, {"perm": np.ravel(axes) if axes else None})

    def astype(self: Self, dtype: npt.DTypeLike) -> Self:
        return self._apply("Cast", {"x": self}, {"dtype": np.dtype(dtype)})
