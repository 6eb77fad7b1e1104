"""Builds graphs, which need no server until they run."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from google.protobuf import json_format

from tensord import array_api
from tensord.arrays import DType, data_type_of, is_plain, known_dtype, to_array
from tensord.codec import encode_attrs, encode_shape, encode_tensor
from tensord.errors import InvalidArgumentError
from tensord.foresight import foresee, foresee_shape
from tensord.operators import Operand
from tensord.resident import Device
from tensord.v1 import compute_pb2 as pb

_FORMAT_VERSION = 1  # Until a node needs 2.


class Value(Operand):
    """An input, a constant or a node's output. What only the server can tell of it is not known."""

    def __init__(
        self,
        graph: "Graph",
        name: str,
        dtype: DType | None = None,
        ndim: int | None = None,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        super().__init__(dtype, ndim, shape)
        self.graph = graph
        self.name = name

    @property
    def device(self) -> "Graph":
        return self.graph

    def output(self, position: int) -> "Value":
        """Another output of the same node."""
        return Value(self.graph, f"{self.name.partition(':')[0]}:{position}")

    def __repr__(self) -> str:
        return f"<tensord.Value {self.name}>"

    def __int__(self) -> int:
        raise TypeError(f"the value of {self.name} is not known before the graph runs")

    def _learn(self, what: str) -> None:
        raise TypeError(
            f"the {what} of {self.name} is not known before the graph runs: "
            "astype gives a dtype, and reshape a rank and sizes"
        )

    def _become(self, other: "Value") -> None:
        self.name = other.name

    def _is_of(self, kinds: str) -> bool:
        return self._dtype is not None and self._dtype.kind in kinds

    def _is_vector(self) -> bool:
        return self._ndim == 1

    def _sizes(self) -> Any:
        return self.graph._apply("Shape", {"x": self}, {}) if self._shape is None else self._shape


class Graph(Device):
    """Kernels that run together in one call. `Client.run_graph` runs it, and `save` stores it."""

    def __init__(self) -> None:
        self.proto = pb.Graph(format_version=_FORMAT_VERSION)
        self._names: set[str] = set()

    @property
    def namespace(self) -> Any:
        """The array API standard's functions, which add nodes here."""
        return array_api.namespace_of(self)

    def input(self, name: str, dtype: npt.DTypeLike, shape: Sequence[int | None]) -> Value:
        """A size of None or -1 takes any size."""
        known = known_dtype(name, dtype)
        sizes = encode_shape([-1 if size is None else size for size in shape])
        self.proto.inputs.add(name=self._claim(name), dtype=data_type_of(known), shape=sizes)
        return Value(self, name, known, len(shape), _if_fixed(shape))

    def constant(self, value: Any, dtype: npt.DTypeLike = None) -> Value:
        array = to_array("a constant", value if dtype is None else np.asarray(value, dtype))
        name = self._new_name("constant")
        self.proto.constants[name].ParseFromString(b"".join(encode_tensor(array)))
        return Value(self, name, array.dtype, shape=array.shape)

    def run_model(
        self, name: str, inputs: Mapping[str, Any] | None = None, /, **named: Any
    ) -> Value:
        """Adds a node for a model of the server, and returns its first output."""
        sources = {key: self._own(key, x).name for key, x in {**(inputs or {}), **named}.items()}
        self.proto.format_version = 2
        node = self.proto.nodes.add(name=self._new_name("model"), model=name, inputs=sources)
        return Value(self, node.name)

    def table(self, name: str, position: int = 0) -> Value:
        """A .npy file of the server's model folder, or a tensor of a .safetensors file there."""
        return self.run_model(name).output(position)

    def run(self, kernel: str, /, *tensors: Any, **arguments: Any) -> Value:
        """Adds a node for any kernel, and returns its first output.

        Values and arrays are inputs, and so is a list of values. Anything else is an attribute.
        Positional arguments are for the kernels that take any number of tensors.
        """
        inputs = {str(position): tensor for position, tensor in enumerate(tensors)}
        attrs = {}
        for name, value in arguments.items():
            if isinstance(value, list | tuple) and any(isinstance(v, Value) for v in value):
                inputs |= {f"{name}.{position}": item for position, item in enumerate(value)}
            elif (
                value is None or is_plain(value) or isinstance(value, np.generic | np.dtype | type)
            ):
                attrs[name] = value
            else:
                inputs[name] = value
        return self._add_node(kernel, inputs, attrs)

    def output(self, **values: Value) -> None:
        """Makes each value an output of the graph, under its keyword."""
        for name, value in values.items():
            source = self._own(name, value).name
            if source != name:
                self.proto.nodes.add(
                    name=self._claim(name), kernel="Identity", inputs={"x": source}
                )
            self.proto.outputs.append(name)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a model file. A server that watches the folder never sees half of it."""
        target = Path(path)
        if target.suffix not in (".binpb", ".json"):
            raise InvalidArgumentError(f"path must end in .binpb or .json, got {str(target)!r}")
        if not self.proto.outputs:
            raise InvalidArgumentError("the graph has no outputs: name them with Graph.output")
        if target.suffix == ".json":
            content = json_format.MessageToJson(self.proto).encode()
        else:
            content = self.proto.SerializeToString(deterministic=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(content)
            draft.replace(target)

    def _take(self, value: Any, dtype: npt.DTypeLike = None) -> Value:
        return self.constant(value, dtype)

    def _apply(self, kernel: str, inputs: dict[str, Any], attrs: dict[str, Any]) -> Any:
        peers = [x for name, x in inputs.items() if name != "condition" and not is_plain(x)]
        operands = {
            name: self._beside(name, x, peers) if is_plain(x) else self._own(name, x)
            for name, x in inputs.items()
        }
        fed = {name: x for name, x in attrs.items() if isinstance(x, Value)}
        fixed = {name: x for name, x in attrs.items() if name not in fed}
        y = self._add_node(kernel, operands | fed, fixed)
        y._dtype, y._ndim = foresee(kernel, [(x._dtype, x._ndim) for x in operands.values()], fixed)
        if fed:
            self.proto.format_version = 2
        else:
            y._shape = foresee_shape(kernel, [x._shape for x in operands.values()], fixed)
            if y._shape is None and kernel in ("BroadcastTo", "Reshape"):
                y._shape = _if_fixed(fixed["shape"])
            y._ndim = y._ndim if y._shape is None else len(y._shape)
        if kernel != "TopK":
            return y
        return y, Value(self, y.output(1).name, shape=y._shape)

    def _beside(self, name: str, plain: Any, peers: list[Any]) -> Value:
        """A constant in the dtype of its peers, which the server finds out if need be."""
        unknown = [x for x in peers if isinstance(x, Value) and x._dtype is None]
        if not unknown:
            return self.constant(to_array(name, plain, [x.dtype for x in peers]))
        constant = self.constant(to_array(name, plain))
        y = self._add_node("CastLike", {"x": constant, "like": unknown[0]}, {})
        y._ndim, y._shape = constant.ndim, constant.shape
        self.proto.format_version = 2
        return y

    def _add_node(self, kernel: str, inputs: dict[str, Any], attrs: dict[str, Any]) -> Value:
        sources = {name: self._own(name, value).name for name, value in inputs.items()}
        name = self._new_name(kernel)
        self.proto.nodes.add(name=name, kernel=kernel, inputs=sources, attrs=encode_attrs(attrs))
        return Value(self, name)

    def _own(self, name: str, value: Any) -> Value:
        if not isinstance(value, Operand):
            return self.constant(to_array(name, value))
        if not isinstance(value, Value) or value.graph is not self:
            raise InvalidArgumentError(f"{name} must be a value of this graph, but is {value!r}")
        return value

    def _claim(self, name: str) -> str:
        if name in self._names:
            raise InvalidArgumentError(f"the name {name!r} is already taken in this graph")
        self._names.add(name)
        return name

    def _new_name(self, stem: str) -> str:
        return self._claim(f"{stem}#{len(self._names)}")


def _if_fixed(shape: Sequence[Any]) -> tuple[int, ...] | None:
    return None if any(size is None or size < 0 for size in shape) else tuple(shape)
