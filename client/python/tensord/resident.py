"""What a session's tensors and a graph's values have in common, below their operators."""

import abc
import weakref
from typing import Any, TypeVar

import numpy.typing as npt

from tensord.arrays import DType

Self = TypeVar("Self", bound="Resident")


class Device(abc.ABC):
    """A session or a graph: where values live, and kernels run on them."""

    _namespace: weakref.ref[Any] | None = None

    @abc.abstractmethod
    def _take(self, value: Any, dtype: npt.DTypeLike = None) -> Any:
        """A value of this device, from one of NumPy or Python."""

    @abc.abstractmethod
    def _apply(self, kernel: str, inputs: dict[str, Any], attrs: dict[str, Any]) -> Any:
        """The kernel's output, or a tuple of TopK's. Plain inputs take their peers' dtype."""


class Resident(abc.ABC):
    def __init__(
        self, dtype: DType | None, ndim: int | None, shape: tuple[int, ...] | None = None
    ) -> None:
        # Each is None unless it is certain.
        self._dtype = dtype
        self._ndim = ndim if shape is None else len(shape)
        self._shape = shape

    @property
    @abc.abstractmethod
    def device(self) -> Device: ...

    @abc.abstractmethod
    def _learn(self, what: str) -> None:
        """Fills in the dtype and shape, or raises an error that says `what` is not known."""

    @abc.abstractmethod
    def _become(self: Self, other: Self) -> None:
        """Takes the place of `other`, which nobody else refers to."""

    def _is_of(self, kinds: str) -> bool:
        """Whether the dtype is known to be of one of NumPy's `kinds`."""
        return self.dtype.kind in kinds

    def _is_vector(self) -> bool:
        """Whether it is known to have one axis."""
        return self.ndim == 1

    def _size(self, axis: int) -> Any:
        """An int, or else a scalar that may stand for one in inputs and attributes."""
        return self._sizes()[axis]

    def _sizes(self) -> Any:
        """The shape, or else a vector that may stand for it."""
        return self.shape

    @property
    def dtype(self) -> DType:
        if self._dtype is None:
            self._learn("dtype")
        assert self._dtype is not None
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        if self._shape is None:
            self._learn("shape")
        assert self._shape is not None
        return self._shape

    @property
    def ndim(self) -> int:
        if self._ndim is None:
            self._learn("rank")
        assert self._ndim is not None
        return self._ndim
