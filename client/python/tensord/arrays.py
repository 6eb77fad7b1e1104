"""Turns what users have into arrays of the dtypes that the server knows."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import numpy.typing as npt

from tensord.errors import InvalidArgumentError
from tensord.v1 import tensor_pb2

Array = npt.NDArray[Any]
DType = np.dtype[Any]

STRING = np.dtype(object)
DATA_TYPES: dict[DType, Any] = {
    np.dtype("bool"): tensor_pb2.DT_BOOL,
    np.dtype("int8"): tensor_pb2.DT_INT8,
    np.dtype("uint8"): tensor_pb2.DT_UINT8,
    np.dtype("<i2"): tensor_pb2.DT_INT16,
    np.dtype("<u2"): tensor_pb2.DT_UINT16,
    np.dtype("<i4"): tensor_pb2.DT_INT32,
    np.dtype("<u4"): tensor_pb2.DT_UINT32,
    np.dtype("<u8"): tensor_pb2.DT_UINT64,
    np.dtype("<i8"): tensor_pb2.DT_INT64,
    np.dtype("<f2"): tensor_pb2.DT_HALF,
    np.dtype("<f4"): tensor_pb2.DT_FLOAT,
    np.dtype("<f8"): tensor_pb2.DT_DOUBLE,
    np.dtype("<c8"): tensor_pb2.DT_COMPLEX64,
    STRING: tensor_pb2.DT_STRING,
}
# NumPy has no bfloat16, and float32 holds every value of it.
DTYPES = {v: k for k, v in DATA_TYPES.items()} | {tensor_pb2.DT_BFLOAT16: np.dtype("<f4")}

_NUMBERS = DATA_TYPES.keys() - {STRING}
_PLAIN = (bool, int, float, complex, str, bytes, list, tuple, range)
_KIND_ORDER = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}
_NARROW = {"b": "bool", "i": "<i4", "f": "<f4", "c": "<c8"}


def known_dtype(name: str, dtype: npt.DTypeLike) -> DType:
    """`dtype` as the protocol has it: little-endian, and objects for every kind of string."""
    given = np.dtype(dtype)
    result = STRING if given.kind in "OSUT" else given.newbyteorder("<")
    if result in DATA_TYPES:
        return result
    if given.name == "bfloat16":  # That of the ml_dtypes package. NumPy is slow to give a name.
        return given
    names = ", ".join(known.name for known in DATA_TYPES if known != STRING)
    raise InvalidArgumentError(f"{name} must be of {names} or strings, but is {given.name}")


def data_type_of(dtype: DType) -> Any:
    """The protocol's number for a dtype that `known_dtype` gave."""
    return DATA_TYPES.get(dtype, tensor_pb2.DT_BFLOAT16)


def is_plain(value: object) -> bool:
    """Whether `value` is Python's own, and so has no dtype yet."""
    return isinstance(value, _PLAIN) and not isinstance(value, np.generic)


def to_array(
    name: str, value: Any, peers: Iterable[DType] = (), accepted: Collection[DType] = DATA_TYPES
) -> Array:
    """A C-ordered array of a known dtype, which shares `value`'s memory if it can.

    A plain value takes a dtype of its `peers` unless its own kind is higher. Failing that it takes
    NumPy's default if that is `accepted`, and otherwise 32 bits.
    """
    if type(value) is np.ndarray and value.dtype in _NUMBERS and value.flags.c_contiguous:
        return value
    array = _as_numpy(name, value)
    if is_plain(value) and array.dtype.kind in _KIND_ORDER:
        array = _choose_dtype(name, array, peers, accepted)
    dtype = known_dtype(name, array.dtype)
    if dtype == STRING:
        items = array if isinstance(value, np.ndarray) else np.array(value, STRING)
        strings = [_to_bytes(name, item) for item in items.flat]
        return np.array(strings, STRING).reshape(array.shape)
    return np.asarray(array, dtype, order="C")


def _as_numpy(name: str, value: Any) -> Array:
    if type(value).__module__.startswith("torch"):
        widened = value.float() if str(value.dtype) == "torch.bfloat16" else value
        value = widened.numpy(force=True)
    try:
        return np.asarray(value)
    except UnicodeDecodeError:  # Text beside bytes.
        return np.array(value, STRING)
    except ValueError as error:
        raise InvalidArgumentError(f"{name} must be a rectangular array: {error}") from None


def _choose_dtype(
    name: str, array: Array, peers: Iterable[DType], accepted: Collection[DType]
) -> Array:
    kind = array.dtype.kind
    order = _KIND_ORDER[kind] if array.size else 0
    hosts = [p for p in peers if p in accepted and _KIND_ORDER.get(p.kind, -1) >= order]
    if hosts:
        dtype = max(hosts, key=lambda host: (_KIND_ORDER[host.kind], host.itemsize))
        if array.ndim > 0 and not _fits(array, dtype):
            dtype = array.dtype
    elif array.dtype in accepted:
        dtype = array.dtype
    else:
        usable = (np.dtype(_NARROW[k]) for k in _NARROW if _KIND_ORDER[k] >= order)
        dtype = next((d for d in usable if d in accepted), np.dtype(_NARROW.get(kind, "<i8")))
    if not _fits(array, dtype):
        worst = max(array.min(), array.max(), key=lambda number: abs(int(number)))
        raise InvalidArgumentError(f"{name} must fit {dtype.name}, but holds {worst}")
    return array.astype(dtype, copy=False)


def _fits(array: Array, dtype: DType) -> bool:
    if dtype.kind not in "iu" or array.size == 0:
        return True
    limits = np.iinfo(dtype)
    return limits.min <= int(array.min()) and int(array.max()) <= limits.max


def _to_bytes(name: str, item: object) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes):
        return bytes(item)
    raise InvalidArgumentError(
        f"{name} must hold only numbers of up to 64 bits or only strings, but holds {item!r:.60}"
    )
