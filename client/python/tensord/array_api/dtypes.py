"""Dtypes, which are NumPy's, and what a device can do."""

import dataclasses
import functools
from typing import Any

import numpy as np

from tensord.array_api.steps import INDEX, Array, converted
from tensord.arrays import DType
from tensord.resident import Device, Resident

__all__ = ["astype", "can_cast", "finfo", "iinfo", "isdtype", "result_type"]

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = {name: np.dtype(name) for name in ["bool", *_INTEGERS, "float32", "float64", "complex64"]}

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}
_FAMILIES = {"u": "i", "c": "f"}


def _dtype_of(source: Any) -> DType:
    return source.dtype if isinstance(source, Resident | np.ndarray) else np.dtype(source)


def astype(x: Array, dtype: Any, /, *, copy: bool = True, device: Device | None = None) -> Array:
    if device is not None:
        x = x.to_device(device)
    dtype = np.dtype(dtype)
    return x if not copy and x.dtype == dtype else converted(x, dtype)


def can_cast(from_: Any, to: Any, /) -> bool:
    source, target = _dtype_of(from_), np.dtype(to)
    families = {_FAMILIES.get(dtype.kind, dtype.kind) for dtype in (source, target)}
    return len(families) == 1 and bool(np.can_cast(source, target))


@dataclasses.dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


def finfo(type: Any, /) -> FloatInfo:
    info = np.finfo(_dtype_of(type))
    eps, most, least, tiny = map(float, (info.eps, info.max, info.min, info.tiny))
    return FloatInfo(info.bits, eps, most, least, tiny, info.dtype)


def iinfo(type: Any, /) -> Any:
    return np.iinfo(_dtype_of(type))


def isdtype(dtype: Any, kind: Any) -> bool:
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if not isinstance(kind, str):
        return bool(dtype == kind)
    if kind not in _KINDS:
        raise ValueError(f"kind must be one of {', '.join(_KINDS)}, got {kind!r}")
    return np.dtype(dtype).kind in _KINDS[kind]


def result_type(*arrays_and_dtypes: Any) -> DType:
    scalars = [x for x in arrays_and_dtypes if type(x) in (bool, int, float, complex)]
    dtypes = [_dtype_of(x) for x in arrays_and_dtypes if type(x) not in map(type, scalars)]
    if not dtypes:
        raise ValueError("result_type needs an array or a dtype")
    return np.result_type(functools.reduce(np.promote_types, dtypes), *scalars)


class Info:
    def __init__(self, device: Device) -> None:
        self._device = device

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 16}

    def default_device(self) -> Device:
        return self._device

    def devices(self) -> list[Device]:
        return [self._device]

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, DType]:
        floats = {"real floating": DTYPES["float64"], "complex floating": DTYPES["complex64"]}
        return floats | {"integral": INDEX, "indexing": INDEX}

    def dtypes(self, *, device: Device | None = None, kind: Any = None) -> dict[str, DType]:
        return {name: it for name, it in DTYPES.items() if kind is None or isdtype(it, kind)}
