"""What a call computes and on which inputs, whichever way it then travels."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar

import numpy as np

from tensord import wire
from tensord.arrays import DATA_TYPES, DTYPES, DType, is_plain, to_array
from tensord.codec import encode_attrs, encode_tensor
from tensord.errors import InvalidArgumentError
from tensord.resident import Resident
from tensord.v1 import compute_pb2 as pb

T = TypeVar("T")

_RAW = wire.integer(pb.ExecuteRequest.ENCODING_FIELD_NUMBER, pb.ENCODING_RAW)  # In both requests.

# A source's field in the request of its stateless method, and in a session's Command.Call.
_SOURCE_FIELDS = {
    "kernel": (pb.ExecuteRequest.KERNEL_FIELD_NUMBER, pb.Command.Call.KERNEL_FIELD_NUMBER),
    "graph": (pb.ExecuteGraphRequest.GRAPH_FIELD_NUMBER, pb.Command.Call.GRAPH_FIELD_NUMBER),
    "model": (pb.ExecuteGraphRequest.MODEL_FIELD_NUMBER, pb.Command.Call.MODEL_FIELD_NUMBER),
}


@dataclasses.dataclass
class Call:
    kind: Literal["kernel", "graph", "model"]
    source: bytes  # A name, or a serialized graph.
    inputs: dict[str, Any]  # Arrays, and in a session its tensors too.
    attrs: dict[str, Any] = dataclasses.field(default_factory=dict)

    def request(self) -> tuple[str, wire.Parts]:
        """The stateless method that runs this call, and its request."""
        if self.kind == "kernel":
            method, inputs_number = "Execute", pb.ExecuteRequest.INPUTS_FIELD_NUMBER
        else:
            method, inputs_number = "ExecuteGraph", pb.ExecuteGraphRequest.INPUTS_FIELD_NUMBER
        parts = self._head(_SOURCE_FIELDS[self.kind][0], pb.ExecuteRequest.ATTRS_FIELD_NUMBER)
        for name, array in self.inputs.items():
            if not isinstance(array, np.ndarray):
                raise InvalidArgumentError(f"{name} belongs to a session or a graph: run it there")
            entry = [wire.field(1, name.encode()), *wire.nested(2, encode_tensor(array))]
            parts += wire.nested(inputs_number, entry)
        return method, [*parts, _RAW]

    def in_session(self) -> wire.Parts:
        """As a Command.Call."""
        head = self._head(_SOURCE_FIELDS[self.kind][1], pb.Command.Call.ATTRS_FIELD_NUMBER)
        return [*head, pb.Command.Call(input_names=list(self.inputs)).SerializeToString()]

    def _head(self, source_number: int, attrs_number: int) -> wire.Parts:
        parts = wire.nested(source_number, [self.source])
        if self.attrs:
            parts.append(wire.field(attrs_number, encode_attrs(self.attrs).SerializeToString()))
        return parts


class Kernel:
    """What a call needs of a KernelInfo, whose own fields are slow to read."""

    def __init__(self, info: pb.KernelInfo) -> None:
        self.info = info
        self.name: str = info.name
        self.output_count = len(info.outputs)  # 0 stands for any number.
        self._attrs = {attr.name for attr in info.attrs}
        self._lists = {x.name for x in info.inputs if x.arity == pb.KernelInfo.Input.ARITY_LIST}
        self._dtypes: dict[str, Collection[DType]] = {
            x.name: [DTYPES[it] for it in (*x.dtypes, *x.more_dtypes) if it in DTYPES]
            for x in info.inputs
        }

    def call(self, positional: Sequence[Any], named: Mapping[str, Any]) -> Call:
        """Sorts the arguments into inputs and attributes. None stands for one that is left out."""
        inputs: dict[str, Any] = {}
        attrs: dict[str, Any] = {}
        for name, value in self._name_arguments(positional, named).items():
            if value is None:
                continue
            if name in self._attrs or (is_plain(value) and self._declared(name) is None):
                attrs[name] = value
            elif name in self._lists:
                inputs |= {f"{name}.{i}": item for i, item in enumerate(value)}
            else:
                inputs[name] = value
        return Call("kernel", self.name.encode(), self._to_operands(inputs), attrs)

    def result(self, outputs: Sequence[T]) -> T | tuple[T, ...]:
        return outputs[0] if self.output_count == 1 else tuple(outputs)

    def _declared(self, name: str) -> Collection[DType] | None:
        """The dtypes that an input takes, or an item of a list of inputs."""
        stem = name.rstrip("0123456789").rstrip(".")
        return self._dtypes.get(stem, self._dtypes.get(name))

    def _name_arguments(
        self, positional: Sequence[Any], named: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        """Declared inputs come first, in the kernel's order."""
        names = list(self._dtypes)
        if names == [""]:
            names = [str(position) for position in range(len(positional))]
        if len(positional) > len(names):
            raise InvalidArgumentError(
                f"{self.name} takes {len(names)} inputs, got {len(positional)}; "
                "attributes need names"
            )
        arguments = dict(zip(names, positional, strict=False))
        if twice := arguments.keys() & named.keys():
            raise InvalidArgumentError(f"{self.name}: input {min(twice)} is given twice")
        return {**dict.fromkeys(names), **arguments, **named}

    def _to_operands(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """Inputs that take the same dtypes are each other's peers: indices are no peers of data."""
        typed = {name: _to_operand(name, x) for name, x in inputs.items() if not is_plain(x)}
        operands = inputs | typed
        for name in inputs.keys() - typed.keys():
            accepted = self._declared(name)
            peers = [x.dtype for other, x in typed.items() if self._declared(other) == accepted]
            operands[name] = to_array(name, inputs[name], peers, accepted or DATA_TYPES)
        return operands


def graph_call(graph: pb.Graph, inputs: Mapping[str, Any]) -> Call:
    return Call("graph", graph.SerializeToString(), _to_declared(graph.inputs, inputs))


def model_call(name: str, declared: Iterable[pb.Graph.Input], inputs: Mapping[str, Any]) -> Call:
    return Call("model", name.encode(), _to_declared(declared, inputs))


def _to_declared(declared: Iterable[pb.Graph.Input], inputs: Mapping[str, Any]) -> dict[str, Any]:
    """A plain value takes the dtype that is declared for it."""
    dtypes = {input_.name: [DTYPES[input_.dtype]] for input_ in declared if input_.dtype}
    return {name: _to_operand(name, x, dtypes.get(name, ())) for name, x in inputs.items()}


def _to_operand(name: str, value: Any, peers: Iterable[DType] = ()) -> Any:
    return value if isinstance(value, Resident) else to_array(name, value, peers)
