"""Between arrays and attributes on one side, and the protocol's messages on the other."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf import struct_pb2

from tensord import wire
from tensord.arrays import DTYPES, STRING, Array, DType, data_type_of, known_dtype
from tensord.errors import Error, InvalidArgumentError
from tensord.v1 import tensor_pb2
from tensord.v1.compute_pb2 import OutputChunk
from tensord.v1.tensor_pb2 import TensorProto, TensorShapeProto

_CONTENT = TensorProto.TENSOR_CONTENT_FIELD_NUMBER
_NOTHING = memoryview(b"")


def encode_shape(shape: Sequence[int]) -> TensorShapeProto:
    return TensorShapeProto(dim=[TensorShapeProto.Dim(size=size) for size in shape])


@functools.lru_cache(maxsize=1024)
def decode_shape(encoded: bytes) -> tuple[int, ...]:
    return tuple(dim.size for dim in TensorShapeProto.FromString(encoded).dim)


@functools.lru_cache(maxsize=1024)
def _encode_spec(dtype: DType, shape: tuple[int, ...]) -> bytes:
    spec = TensorProto(dtype=data_type_of(dtype), tensor_shape=encode_shape(shape))
    encoded: bytes = spec.SerializeToString()
    return encoded


def encode_tensor(array: Array) -> wire.Parts:
    """A TensorProto that borrows the memory of `array`, which comes from `to_array`."""
    spec = _encode_spec(array.dtype, array.shape)
    if array.dtype == STRING:
        return [spec, TensorProto(string_val=list(array.flat)).SerializeToString()]
    return [spec, wire.prefix(_CONTENT, array.nbytes), array.ravel().view(np.uint8).data]


def encode_attrs(attrs: Mapping[str, Any]) -> struct_pb2.Struct:
    struct = struct_pb2.Struct()
    struct.update({name: _to_json(name, value) for name, value in attrs.items()})
    return struct


def _to_json(name: str, value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [_to_json(name, item) for item in value]
    if isinstance(value, np.dtype | type):
        dtype = known_dtype(name, value)
        return "string" if dtype == STRING else dtype.name
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, int) and abs(value) > 1 << 53:
        return str(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise InvalidArgumentError(
        f"attribute {name} must be a number, bool, string, dtype or list, but is {value!r:.60}"
    )


class Collector:
    """Copies each raw OutputChunk straight into the array that the caller gets."""

    _flat: Array  # Of the latest output.
    _is_bfloat16: bool

    def __init__(self) -> None:
        self._outputs: list[tuple[str, Array]] = []
        self._filled = self._size = 0

    @property
    def is_whole(self) -> bool:
        return self._filled == self._size

    def add(self, encoded: memoryview) -> None:
        chunk = dict(wire.fields(encoded))
        fields = wire.fields(chunk.get(OutputChunk.TENSOR_FIELD_NUMBER, _NOTHING))
        tensor = dict(fields)
        if self.is_whole:
            self._begin(str(chunk.get(OutputChunk.NAME_FIELD_NUMBER, b""), "utf-8"), tensor)
        content = tensor.get(_CONTENT, _NOTHING)
        values: Array
        if self._flat.dtype == STRING:
            number = TensorProto.STRING_VAL_FIELD_NUMBER
            values = np.array([bytes(it) for its, it in fields if its == number], STRING)
        elif self._is_bfloat16:
            values = (np.frombuffer(content, "<u2").astype("<u4") << 16).view("<f4")
        else:
            values = np.frombuffer(content, self._flat.dtype)
        start, self._filled = self._filled, self._filled + len(values)
        self._flat[start : self._filled] = values

    def finish(self) -> list[tuple[str, Array]]:
        if not self.is_whole:
            raise Error(f"the server sent {self._filled} of {self._size} elements")
        return self._outputs

    def _begin(self, name: str, tensor: dict[int, Any]) -> None:
        data_type = tensor[TensorProto.DTYPE_FIELD_NUMBER]
        shape = decode_shape(bytes(tensor.get(TensorProto.TENSOR_SHAPE_FIELD_NUMBER, b"")))
        array = np.empty(shape, DTYPES[data_type])
        self._outputs.append((name, array))
        self._flat, self._filled, self._size = array.ravel(), 0, array.size
        self._is_bfloat16 = data_type == tensor_pb2.DT_BFLOAT16
