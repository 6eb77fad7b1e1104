"""The operators and methods that a session's tensors and a graph's values share."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from tensord import array_api
from tensord.array_api import (
    creation,
    dtypes,
    elementwise,
    indexing,
    manipulation,
    products,
    reductions,
    steps,
)
from tensord.array_api.elementwise import binary, unary
from tensord.array_api.steps import call
from tensord.resident import Device, Resident


def _both_ways(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    return function, lambda self, other: function(other, self)


def _with_axis(function: Any) -> Any:
    """NumPy's methods take the axis by position too."""
    return lambda self, axis=None, **named: function(self, axis=axis, **named)


def _reduction(kernel: str) -> Any:
    return lambda self, axis=None, keepdims=False: reductions.reduce(kernel, self, axis, keepdims)


class Operand(Resident):
    # Makes `array + operand` come here, and not loop over the array.
    __array_ufunc__ = None

    __add__, __radd__ = _both_ways(binary("Add"))
    __sub__, __rsub__ = _both_ways(binary("Sub"))
    __mul__, __rmul__ = _both_ways(binary("Multiply"))
    __truediv__, __rtruediv__ = _both_ways(binary("RealDiv"))
    __floordiv__, __rfloordiv__ = _both_ways(binary("FloorDiv"))
    __mod__, __rmod__ = _both_ways(binary("Mod"))
    __pow__, __rpow__ = _both_ways(binary("Pow"))
    __matmul__, __rmatmul__ = _both_ways(products.product)
    __and__, __rand__ = _both_ways(elementwise.bitwise_and)
    __or__, __ror__ = _both_ways(elementwise.bitwise_or)
    __xor__, __rxor__ = _both_ways(elementwise.bitwise_xor)
    __lshift__, __rlshift__ = _both_ways(binary("LeftShift"))
    __rshift__, __rrshift__ = _both_ways(binary("RightShift"))
    __lt__, __le__ = binary("Less"), binary("LessEqual")
    __gt__, __ge__ = binary("Greater"), binary("GreaterEqual")
    __eq__, __ne__ = binary("Equal"), binary("NotEqual")
    __pos__, __neg__ = unary("Identity"), unary("Neg")
    __abs__, __invert__ = elementwise.abs, elementwise.bitwise_invert
    __getitem__ = indexing.get
    __hash__ = object.__hash__

    minimum, maximum, clip = binary("Minimum"), binary("Maximum"), elementwise.clip
    exp, log, sqrt = unary("Exp"), unary("Log"), unary("Sqrt")
    relu, tanh, sigmoid = unary("Relu"), unary("Tanh"), unary("Sigmoid")
    sum, mean, min, max = map(_reduction, ("Sum", "Mean", "Min", "Max"))
    all, any, prod = map(_with_axis, (reductions.all, reductions.any, reductions.prod))
    argmax, argmin = map(_with_axis, (reductions.argmax, reductions.argmin))
    std, var = map(_with_axis, (reductions.std, reductions.var))
    copy = __copy__ = unary("Identity")
    mT = property(manipulation.matrix_transpose)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        if api_version is not None and not "2021.12" <= api_version <= array_api.VERSION:
            raise ValueError(
                f"api_version must be at most {array_api.VERSION}, got {api_version!r}"
            )
        return array_api.namespace_of(self.device)

    def __deepcopy__(self, memo: object) -> Any:
        return self.copy()

    def __setitem__(self, key: Any, value: Any) -> None:
        self._become(indexing.updated(self, key, value))

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("a scalar has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        raise TypeError("this value is not here to be true or false: use where, & and |")

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Any:
        return self.transpose()

    def to_device(self, device: Device, /, *, stream: None = None) -> Any:
        return creation.asarray(self, device=device)

    def softmax(self, axis: int = -1) -> Any:
        return call("Softmax", {"logits": self}, dim=axis)

    def reshape(self, *shape: int | Sequence[int]) -> Any:
        return steps.reshaped(self, np.array(shape, int).reshape(-1).tolist())

    def transpose(self, *axes: int | Sequence[int]) -> Any:
        """With no axes, reverses them all."""
        return call("Transpose", {"x": self}, perm=np.ravel(axes) if axes else None)

    def astype(self, dtype: npt.DTypeLike) -> Any:
        return dtypes.astype(self, dtype)
