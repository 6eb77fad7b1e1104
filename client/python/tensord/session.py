"""Tensors that stay on the server."""

import itertools
import operator
import weakref
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from tensord import array_api, wire
from tensord.arrays import DTYPES, STRING, Array, DType, data_type_of, to_array
from tensord.calls import Call, Kernel, graph_call
from tensord.codec import decode_shape, encode_shape, encode_tensor
from tensord.errors import InvalidArgumentError
from tensord.foresight import foresee
from tensord.graph import Graph
from tensord.operators import Operand
from tensord.resident import Device
from tensord.stream import Stream
from tensord.v1 import compute_pb2 as pb

# Ids lie this far apart, which leaves room for all the outputs that one call can have.
_ID_STEP = 1 << 17

# What a command takes besides its values.
_COMMAND_BYTES = 256


class Catalog(Protocol):
    """What a session asks of its client."""

    def kernel(self, name: str) -> Kernel: ...
    def model_call(self, name: str, inputs: dict[str, Any]) -> Call: ...


class Tensor(Operand):
    """A tensor in a session. The server frees it once it is released or no longer referred to.

    Its `dtype`, `ndim` and `shape` may wait for the server.
    """

    def __init__(
        self,
        session: "Session",
        id_: int,
        dtype: DType | None = None,
        ndim: int | None = None,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        super().__init__(dtype, ndim, shape)
        self.session = session
        self._own(id_)

    @property
    def device(self) -> "Session":
        return self.session

    def numpy(self, timeout: float | None = None) -> Array:
        """Waits for the values, and raises the error of whatever failed to compute them."""
        read = pb.Command.Read(id=self._id, encoding=pb.ENCODING_RAW)
        array: Array = self.session._ask(_command(pb.Command.READ_FIELD_NUMBER, read), timeout)
        return array

    def release(self) -> None:
        self._finalizer()

    def item(self) -> Any:
        if self.size != 1:
            raise TypeError(
                f"only one element is a number, or true or false, and this has {self.size}"
            )
        return self.numpy().item()

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        return operator.index(self.item())

    def __array__(self, dtype: npt.DTypeLike = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("copy=False cannot be met: the values are on the server")
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: bool | None = None,
    ) -> Any:
        if copy is False:
            raise BufferError("copy=False cannot be met: the values are on the server")
        options = {"stream": stream, "max_version": max_version, "dl_device": dl_device}
        return self.numpy().__dlpack__(**{k: v for k, v in options.items() if v is not None})

    def __dlpack_device__(self) -> Any:
        return np.empty(0).__dlpack_device__()

    def __repr__(self) -> str:
        return f"<tensord.Tensor {self._id}>"

    def _own(self, id_: int) -> None:
        self._id = id_
        self._finalizer: Any = weakref.finalize(self, self.session._stream.release, id_)

    def _become(self, other: "Tensor") -> None:
        self.release()
        other._finalizer.detach()
        self._own(other._id)

    def _learn(self, what: str) -> None:
        command = _command(pb.Command.DESCRIBE_FIELD_NUMBER, pb.Command.Describe(ids=[self._id]))
        self._note(*self.session._ask(command).description.tensors)

    def _note(self, spec: Any) -> None:
        self._dtype = DTYPES[spec.dtype]
        self._shape = decode_shape(spec.tensor_shape.SerializeToString())
        self._ndim = len(self._shape)


class Session(Device):
    """From `Client.session`. Commands are sent without waiting; reading a result waits for it."""

    def __init__(self, catalog: Catalog, stream: Stream, timeout: float | None) -> None:
        self._catalog = catalog
        self._stream = stream
        self._timeout = timeout
        self._ids = itertools.count(_ID_STEP, _ID_STEP)
        self._finalizer = weakref.finalize(self, stream.close)

    @property
    def namespace(self) -> Any:
        """The array API standard's functions, which make their arrays here."""
        return array_api.namespace_of(self)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees every tensor, and drops the work that is still queued."""
        self._finalizer()

    def put(self, value: Any, dtype: npt.DTypeLike = None) -> Tensor:
        """Uploads a copy of `value`, which may be of any size."""
        array = to_array("value", value if dtype is None else np.asarray(value, dtype))
        id_ = next(self._ids)
        for command in _upload_commands(id_, array, self._stream.batch_bytes - _COMMAND_BYTES):
            self._stream.tell(command)
        return Tensor(self, id_, array.dtype, shape=array.shape)

    def run(self, kernel: str, /, *tensors: Any, **arguments: Any) -> Any:
        """As `Client.run`, but inputs may be Tensors, and the result is one or a tuple of them."""
        known = self._catalog.kernel(kernel)
        call = known.call(tensors, arguments)
        if not known.output_count:
            return tuple(tensor for _, tensor in self._execute(call))
        ids = [next(self._ids) for _ in range(known.output_count)]
        inputs = self._resident_inputs(call)
        self._stream.tell(_run_command(call, inputs, outputs=ids))
        foreseen = foresee(kernel, [(x._dtype, x._ndim) for x in inputs], call.attrs)
        return known.result([Tensor(self, ids[0], *foreseen), *(Tensor(self, i) for i in ids[1:])])

    def table(self, name: str, tensor: str | None = None) -> Tensor:
        """A .npy file of the server's model folder, or one tensor of a .safetensors file there."""
        tensors = self.run_model(name)
        if tensor is None and len(tensors) == 1:
            (tensor,) = tensors
        if tensor is None or tensor not in tensors:
            raise InvalidArgumentError(
                f"tensor must be one of {', '.join(tensors):.200}, got {tensor!r}"
            )
        return tensors[tensor]

    def run_graph(
        self, graph: Graph, inputs: Mapping[str, Any] | None = None, /, **named: Any
    ) -> dict[str, Tensor]:
        """Waits until the graph has run."""
        return dict(self._execute(graph_call(graph.proto, {**(inputs or {}), **named})))

    def run_model(
        self, name: str, inputs: Mapping[str, Any] | None = None, /, **named: Any
    ) -> dict[str, Tensor]:
        """Waits until the model has run."""
        return dict(self._execute(self._catalog.model_call(name, {**(inputs or {}), **named})))

    def sync(self, timeout: float | None = None) -> None:
        """Waits for every command so far, and raises the first error that has gone unreported."""
        self._ask(_command(pb.Command.SYNC_FIELD_NUMBER, pb.Command.Sync()), timeout)
        if error := self._stream.take_failure():
            raise error

    def _take(self, value: Any, dtype: npt.DTypeLike = None) -> Tensor:
        return self.put(value, dtype)

    def _apply(self, kernel: str, inputs: dict[str, Any], attrs: dict[str, Any]) -> Any:
        return self.run(kernel, **inputs, **attrs)

    def _execute(self, call: Call) -> list[tuple[str, Tensor]]:
        """Waits to learn how many outputs there are."""
        inputs = self._resident_inputs(call)
        first = Tensor(self, next(self._ids))  # If the call fails, this id holds the error.
        command = _run_command(
            call, inputs, outputs=[first._id], consecutive_outputs=True, describe=True
        )
        description = self._ask(command).description
        outputs = []
        for i, (name, spec) in enumerate(zip(description.names, description.tensors, strict=True)):
            tensor = Tensor(self, first._id + i) if i > 0 else first
            tensor._note(spec)
            outputs.append((name, tensor))
        if not outputs:
            first._finalizer.detach()
        return outputs

    def _resident_inputs(self, call: Call) -> list[Tensor]:
        for name, value in call.inputs.items():
            if not isinstance(value, np.ndarray) and value.device is not self:
                raise InvalidArgumentError(f"{name} must belong to this session, but is {value!r}")
        return [self.put(x) if isinstance(x, np.ndarray) else x for x in call.inputs.values()]

    def _ask(self, command: wire.Parts, timeout: float | None = None) -> Any:
        return self._stream.ask(command, self._timeout if timeout is None else timeout)


def _command(number: int, message: Any, *more: bytes | memoryview) -> wire.Parts:
    """A Command whose field `number` is `message`, with `more` fields that are serialized."""
    return wire.nested(number, [message.SerializeToString(), *more])


def _run_command(call: Call, inputs: list[Tensor], **fields: Any) -> wire.Parts:
    run = pb.Command.Run(inputs=[tensor._id for tensor in inputs], **fields)
    target = wire.nested(pb.Command.Run.CALL_FIELD_NUMBER, call.in_session())
    return _command(pb.Command.RUN_FIELD_NUMBER, run, *target)


def _upload_commands(id_: int, array: Array, max_bytes: int) -> Iterator[wire.Parts]:
    flat = array.ravel()
    starts = list(_chunk_starts(flat, max_bytes))
    if len(starts) <= 1:
        tensor = wire.nested(pb.Command.Put.TENSOR_FIELD_NUMBER, encode_tensor(array))
        yield _command(pb.Command.PUT_FIELD_NUMBER, pb.Command.Put(id=id_), *tensor)
        return
    shape = encode_shape(array.shape)
    allocate = pb.Command.Allocate(id=id_, dtype=data_type_of(array.dtype), shape=shape)
    yield _command(pb.Command.ALLOCATE_FIELD_NUMBER, allocate)
    for start, stop in itertools.pairwise([*starts, flat.size]):
        write = pb.Command.Write(id=id_, offset=start)
        values = wire.nested(pb.Command.Write.VALUES_FIELD_NUMBER, encode_tensor(flat[start:stop]))
        yield _command(pb.Command.WRITE_FIELD_NUMBER, write, *values)


def _chunk_starts(flat: Array, max_bytes: int) -> Iterator[int]:
    if flat.dtype != STRING:
        yield from range(0, flat.size, max_bytes // flat.itemsize)
        return
    room = 0
    for position, string in enumerate(flat):
        taken = len(string) + 6  # With its tag and length.
        if taken > room:
            yield position
            room = max_bytes
        room -= taken
