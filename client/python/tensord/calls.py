"""What a call computes and on which inputs, whichever way it then travels."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

from tensord import wire
from tensord.arrays import DTYPES, DType, is_plain, to_array
from tensord.codec import encode_attrs, encode_tensor
from tensord.errors import InvalidArgumentError
from tensord.resident import Resident
from tensord.v1 import compute_pb2 as pb

T = TypeVar("T")


@dataclasses.dataclass
class Call:
    source: pb.Command.Call
    inputs: dict[str, Any]  # Arrays, and in a session its tensors too.

    def request(self) -> tuple[str, wire.Parts]:
        """The stateless method that runs this call, and its request."""
        source = self.source
        head: Any
        if source.HasField("kernel"):
            method, head = "Execute", pb.ExecuteRequest(kernel=source.kernel, attrs=source.attrs)
        elif source.HasField("graph"):
            method, head = "ExecuteGraph", pb.ExecuteGraphRequest(graph=source.graph)
        else:
            method, head = "ExecuteGraph", pb.ExecuteGraphRequest(model=source.model)
        head.encoding = pb.ENCODING_RAW
        parts: wire.Parts = [head.SerializeToString()]
        for name, array in self.inputs.items():
            if isinstance(array, Resident):
                raise InvalidArgumentError(f"{name} belongs to a session or a graph: run it there")
            entry = wire.nested(1, [name.encode()]) + wire.nested(2, encode_tensor(array))
            parts += wire.nested(head.INPUTS_FIELD_NUMBER, entry)
        return method, parts


def kernel_call(info: pb.KernelInfo, positional: Sequence[Any], named: Mapping[str, Any]) -> Call:
    """Sorts the arguments into inputs and attributes. None stands for one that is left out."""
    declared = {declared.name: declared for declared in info.inputs}
    attr_names = {attr.name for attr in info.attrs}
    inputs: dict[str, Any] = {}
    attrs: dict[str, Any] = {}
    accepted: dict[str, Collection[DType]] = {}
    for name, value in _name_arguments(info, positional, named).items():
        owner = declared.get(name.rstrip("0123456789").rstrip(".")) or declared.get(name)
        if value is None:
            continue
        if name in attr_names or (owner is None and is_plain(value)):
            attrs[name] = value
            continue
        is_list = name in declared and declared[name].arity == pb.KernelInfo.Input.ARITY_LIST
        items = {f"{name}.{i}": item for i, item in enumerate(value)} if is_list else {name: value}
        inputs |= items
        numbers = [*owner.dtypes, *owner.more_dtypes] if owner else DTYPES
        dtypes = [DTYPES[number] for number in numbers if number in DTYPES]
        accepted |= dict.fromkeys(items, dtypes)
    source = pb.Command.Call(kernel=info.name, attrs=encode_attrs(attrs))
    return Call(source, _to_operands(inputs, accepted))


def graph_call(
    source: pb.Command.Call, declared: Sequence[pb.Graph.Input], inputs: Mapping[str, Any]
) -> Call:
    """A plain value takes the dtype that is declared for it."""
    dtypes = {input_.name: [DTYPES[input_.dtype]] for input_ in declared if input_.dtype}
    operands = {
        name: value if isinstance(value, Resident) else to_array(name, value, dtypes.get(name, ()))
        for name, value in inputs.items()
    }
    return Call(source, operands)


def kernel_result(info: pb.KernelInfo, outputs: Sequence[T]) -> T | tuple[T, ...]:
    return outputs[0] if len(info.outputs) == 1 else tuple(outputs)


def _name_arguments(
    info: pb.KernelInfo, positional: Sequence[Any], named: Mapping[str, Any]
) -> dict[str, Any]:
    names = [declared.name for declared in info.inputs]
    if names == [""]:
        names = [str(position) for position in range(len(positional))]
    if len(positional) > len(names):
        raise InvalidArgumentError(
            f"{info.name} takes {len(names)} inputs, got {len(positional)}; attributes need names"
        )
    arguments = dict(zip(names, positional, strict=False))
    if twice := arguments.keys() & named.keys():
        raise InvalidArgumentError(f"{info.name}: input {min(twice)} is given twice")
    return arguments | dict(named)


def _to_operands(inputs: dict[str, Any], accepted: dict[str, Collection[DType]]) -> dict[str, Any]:
    """Inputs that take the same dtypes are each other's peers: indices are no peers of data."""
    typed: dict[str, Any] = {
        name: value if isinstance(value, Resident) else to_array(name, value)
        for name, value in inputs.items()
        if not is_plain(value)
    }
    operands = dict(typed)
    for name in inputs.keys() - typed.keys():
        peers = [value.dtype for other, value in typed.items() if accepted[other] == accepted[name]]
        operands[name] = to_array(name, inputs[name], peers, accepted[name])
    return {name: operands[name] for name in inputs}
