from google.protobuf import struct_pb2 as _struct_pb2
from tensord.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
ENCODING_RAW: Encoding
ENCODING_TYPED: Encoding
ENCODING_UNSPECIFIED: Encoding

class Command(_message.Message):
    __slots__ = ["allocate", "describe", "prepare", "put", "read", "release", "run", "sync", "write"]
    class Allocate(_message.Message):
        __slots__ = ["dtype", "id", "shape"]
        DTYPE_FIELD_NUMBER: _ClassVar[int]
        ID_FIELD_NUMBER: _ClassVar[int]
        SHAPE_FIELD_NUMBER: _ClassVar[int]
        dtype: _tensor_pb2.DataType
        id: int
        shape: _tensor_pb2.TensorShapeProto
        def __init__(self, id: _Optional[int] = ..., dtype: _Optional[_Union[_tensor_pb2.DataType, str]] = ..., shape: _Optional[_Union[_tensor_pb2.TensorShapeProto, _Mapping]] = ...) -> None: ...
    class Call(_message.Message):
        __slots__ = ["attrs", "graph", "input_names", "kernel", "model"]
        ATTRS_FIELD_NUMBER: _ClassVar[int]
        GRAPH_FIELD_NUMBER: _ClassVar[int]
        INPUT_NAMES_FIELD_NUMBER: _ClassVar[int]
        KERNEL_FIELD_NUMBER: _ClassVar[int]
        MODEL_FIELD_NUMBER: _ClassVar[int]
        attrs: _struct_pb2.Struct
        graph: Graph
        input_names: _containers.RepeatedScalarFieldContainer[str]
        kernel: str
        model: str
        def __init__(self, kernel: _Optional[str] = ..., graph: _Optional[_Union[Graph, _Mapping]] = ..., model: _Optional[str] = ..., attrs: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., input_names: _Optional[_Iterable[str]] = ...) -> None: ...
    class Describe(_message.Message):
        __slots__ = ["ids"]
        IDS_FIELD_NUMBER: _ClassVar[int]
        ids: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, ids: _Optional[_Iterable[int]] = ...) -> None: ...
    class Prepare(_message.Message):
        __slots__ = ["call", "id"]
        CALL_FIELD_NUMBER: _ClassVar[int]
        ID_FIELD_NUMBER: _ClassVar[int]
        call: Command.Call
        id: int
        def __init__(self, id: _Optional[int] = ..., call: _Optional[_Union[Command.Call, _Mapping]] = ...) -> None: ...
    class Put(_message.Message):
        __slots__ = ["id", "tensor"]
        ID_FIELD_NUMBER: _ClassVar[int]
        TENSOR_FIELD_NUMBER: _ClassVar[int]
        id: int
        tensor: _tensor_pb2.TensorProto
        def __init__(self, id: _Optional[int] = ..., tensor: _Optional[_Union[_tensor_pb2.TensorProto, _Mapping]] = ...) -> None: ...
    class Read(_message.Message):
        __slots__ = ["encoding", "id"]
        ENCODING_FIELD_NUMBER: _ClassVar[int]
        ID_FIELD_NUMBER: _ClassVar[int]
        encoding: Encoding
        id: int
        def __init__(self, id: _Optional[int] = ..., encoding: _Optional[_Union[Encoding, str]] = ...) -> None: ...
    class Release(_message.Message):
        __slots__ = ["ids"]
        IDS_FIELD_NUMBER: _ClassVar[int]
        ids: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, ids: _Optional[_Iterable[int]] = ...) -> None: ...
    class Run(_message.Message):
        __slots__ = ["call", "consecutive_outputs", "describe", "inputs", "outputs", "prepared"]
        CALL_FIELD_NUMBER: _ClassVar[int]
        CONSECUTIVE_OUTPUTS_FIELD_NUMBER: _ClassVar[int]
        DESCRIBE_FIELD_NUMBER: _ClassVar[int]
        INPUTS_FIELD_NUMBER: _ClassVar[int]
        OUTPUTS_FIELD_NUMBER: _ClassVar[int]
        PREPARED_FIELD_NUMBER: _ClassVar[int]
        call: Command.Call
        consecutive_outputs: bool
        describe: bool
        inputs: _containers.RepeatedScalarFieldContainer[int]
        outputs: _containers.RepeatedScalarFieldContainer[int]
        prepared: int
        def __init__(self, call: _Optional[_Union[Command.Call, _Mapping]] = ..., prepared: _Optional[int] = ..., inputs: _Optional[_Iterable[int]] = ..., outputs: _Optional[_Iterable[int]] = ..., consecutive_outputs: bool = ..., describe: bool = ...) -> None: ...
    class Sync(_message.Message):
        __slots__ = []
        def __init__(self) -> None: ...
    class Write(_message.Message):
        __slots__ = ["id", "offset", "values"]
        ID_FIELD_NUMBER: _ClassVar[int]
        OFFSET_FIELD_NUMBER: _ClassVar[int]
        VALUES_FIELD_NUMBER: _ClassVar[int]
        id: int
        offset: int
        values: _tensor_pb2.TensorProto
        def __init__(self, id: _Optional[int] = ..., offset: _Optional[int] = ..., values: _Optional[_Union[_tensor_pb2.TensorProto, _Mapping]] = ...) -> None: ...
    ALLOCATE_FIELD_NUMBER: _ClassVar[int]
    DESCRIBE_FIELD_NUMBER: _ClassVar[int]
    PREPARE_FIELD_NUMBER: _ClassVar[int]
    PUT_FIELD_NUMBER: _ClassVar[int]
    READ_FIELD_NUMBER: _ClassVar[int]
    RELEASE_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    SYNC_FIELD_NUMBER: _ClassVar[int]
    WRITE_FIELD_NUMBER: _ClassVar[int]
    allocate: Command.Allocate
    describe: Command.Describe
    prepare: Command.Prepare
    put: Command.Put
    read: Command.Read
    release: Command.Release
    run: Command.Run
    sync: Command.Sync
    write: Command.Write
    def __init__(self, put: _Optional[_Union[Command.Put, _Mapping]] = ..., allocate: _Optional[_Union[Command.Allocate, _Mapping]] = ..., write: _Optional[_Union[Command.Write, _Mapping]] = ..., prepare: _Optional[_Union[Command.Prepare, _Mapping]] = ..., run: _Optional[_Union[Command.Run, _Mapping]] = ..., read: _Optional[_Union[Command.Read, _Mapping]] = ..., describe: _Optional[_Union[Command.Describe, _Mapping]] = ..., release: _Optional[_Union[Command.Release, _Mapping]] = ..., sync: _Optional[_Union[Command.Sync, _Mapping]] = ...) -> None: ...

class ExecuteGraphRequest(_message.Message):
    __slots__ = ["encoding", "graph", "inputs", "model"]
    class InputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.TensorProto
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.TensorProto, _Mapping]] = ...) -> None: ...
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    encoding: Encoding
    graph: Graph
    inputs: _containers.MessageMap[str, _tensor_pb2.TensorProto]
    model: str
    def __init__(self, graph: _Optional[_Union[Graph, _Mapping]] = ..., model: _Optional[str] = ..., inputs: _Optional[_Mapping[str, _tensor_pb2.TensorProto]] = ..., encoding: _Optional[_Union[Encoding, str]] = ...) -> None: ...

class ExecuteRequest(_message.Message):
    __slots__ = ["attrs", "encoding", "inputs", "kernel"]
    class InputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.TensorProto
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.TensorProto, _Mapping]] = ...) -> None: ...
    ATTRS_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    KERNEL_FIELD_NUMBER: _ClassVar[int]
    attrs: _struct_pb2.Struct
    encoding: Encoding
    inputs: _containers.MessageMap[str, _tensor_pb2.TensorProto]
    kernel: str
    def __init__(self, kernel: _Optional[str] = ..., inputs: _Optional[_Mapping[str, _tensor_pb2.TensorProto]] = ..., attrs: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., encoding: _Optional[_Union[Encoding, str]] = ...) -> None: ...

class GetServerInfoRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetServerInfoResponse(_message.Message):
    __slots__ = ["max_graph_nodes", "max_rank", "max_request_bytes", "memory_limit_bytes", "memory_used_bytes", "session_memory_limit_bytes", "sessions", "simd_target", "version", "workers"]
    MAX_GRAPH_NODES_FIELD_NUMBER: _ClassVar[int]
    MAX_RANK_FIELD_NUMBER: _ClassVar[int]
    MAX_REQUEST_BYTES_FIELD_NUMBER: _ClassVar[int]
    MEMORY_LIMIT_BYTES_FIELD_NUMBER: _ClassVar[int]
    MEMORY_USED_BYTES_FIELD_NUMBER: _ClassVar[int]
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    SESSION_MEMORY_LIMIT_BYTES_FIELD_NUMBER: _ClassVar[int]
    SIMD_TARGET_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    max_graph_nodes: int
    max_rank: int
    max_request_bytes: int
    memory_limit_bytes: int
    memory_used_bytes: int
    session_memory_limit_bytes: int
    sessions: int
    simd_target: str
    version: str
    workers: int
    def __init__(self, version: _Optional[str] = ..., workers: _Optional[int] = ..., simd_target: _Optional[str] = ..., memory_limit_bytes: _Optional[int] = ..., memory_used_bytes: _Optional[int] = ..., max_request_bytes: _Optional[int] = ..., session_memory_limit_bytes: _Optional[int] = ..., max_rank: _Optional[int] = ..., max_graph_nodes: _Optional[int] = ..., sessions: _Optional[int] = ...) -> None: ...

class Graph(_message.Message):
    __slots__ = ["constants", "format_version", "inputs", "nodes", "outputs", "weights"]
    class ConstantsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.TensorProto
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.TensorProto, _Mapping]] = ...) -> None: ...
    class Input(_message.Message):
        __slots__ = ["dtype", "name", "shape"]
        DTYPE_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        SHAPE_FIELD_NUMBER: _ClassVar[int]
        dtype: _tensor_pb2.DataType
        name: str
        shape: _tensor_pb2.TensorShapeProto
        def __init__(self, name: _Optional[str] = ..., dtype: _Optional[_Union[_tensor_pb2.DataType, str]] = ..., shape: _Optional[_Union[_tensor_pb2.TensorShapeProto, _Mapping]] = ...) -> None: ...
    class Node(_message.Message):
        __slots__ = ["attrs", "graphs", "inputs", "kernel", "model", "name"]
        class GraphsEntry(_message.Message):
            __slots__ = ["key", "value"]
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: Graph
            def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Graph, _Mapping]] = ...) -> None: ...
        class InputsEntry(_message.Message):
            __slots__ = ["key", "value"]
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: str
            def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
        ATTRS_FIELD_NUMBER: _ClassVar[int]
        GRAPHS_FIELD_NUMBER: _ClassVar[int]
        INPUTS_FIELD_NUMBER: _ClassVar[int]
        KERNEL_FIELD_NUMBER: _ClassVar[int]
        MODEL_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        attrs: _struct_pb2.Struct
        graphs: _containers.MessageMap[str, Graph]
        inputs: _containers.ScalarMap[str, str]
        kernel: str
        model: str
        name: str
        def __init__(self, name: _Optional[str] = ..., kernel: _Optional[str] = ..., inputs: _Optional[_Mapping[str, str]] = ..., attrs: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., graphs: _Optional[_Mapping[str, Graph]] = ..., model: _Optional[str] = ...) -> None: ...
    class Weights(_message.Message):
        __slots__ = ["dtype", "file", "offset", "shape"]
        DTYPE_FIELD_NUMBER: _ClassVar[int]
        FILE_FIELD_NUMBER: _ClassVar[int]
        OFFSET_FIELD_NUMBER: _ClassVar[int]
        SHAPE_FIELD_NUMBER: _ClassVar[int]
        dtype: _tensor_pb2.DataType
        file: str
        offset: int
        shape: _tensor_pb2.TensorShapeProto
        def __init__(self, dtype: _Optional[_Union[_tensor_pb2.DataType, str]] = ..., shape: _Optional[_Union[_tensor_pb2.TensorShapeProto, _Mapping]] = ..., file: _Optional[str] = ..., offset: _Optional[int] = ...) -> None: ...
    class WeightsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Graph.Weights
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Graph.Weights, _Mapping]] = ...) -> None: ...
    CONSTANTS_FIELD_NUMBER: _ClassVar[int]
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    constants: _containers.MessageMap[str, _tensor_pb2.TensorProto]
    format_version: int
    inputs: _containers.RepeatedCompositeFieldContainer[Graph.Input]
    nodes: _containers.RepeatedCompositeFieldContainer[Graph.Node]
    outputs: _containers.RepeatedScalarFieldContainer[str]
    weights: _containers.MessageMap[str, Graph.Weights]
    def __init__(self, nodes: _Optional[_Iterable[_Union[Graph.Node, _Mapping]]] = ..., constants: _Optional[_Mapping[str, _tensor_pb2.TensorProto]] = ..., outputs: _Optional[_Iterable[str]] = ..., weights: _Optional[_Mapping[str, Graph.Weights]] = ..., inputs: _Optional[_Iterable[_Union[Graph.Input, _Mapping]]] = ..., format_version: _Optional[int] = ...) -> None: ...

class KernelInfo(_message.Message):
    __slots__ = ["attrs", "data_dependent_shape", "doc", "example", "family", "inputs", "name", "outputs"]
    class Attr(_message.Message):
        __slots__ = ["choices", "default_value", "doc", "name", "required", "type"]
        CHOICES_FIELD_NUMBER: _ClassVar[int]
        DEFAULT_VALUE_FIELD_NUMBER: _ClassVar[int]
        DOC_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        REQUIRED_FIELD_NUMBER: _ClassVar[int]
        TYPE_FIELD_NUMBER: _ClassVar[int]
        choices: _containers.RepeatedScalarFieldContainer[str]
        default_value: _struct_pb2.Value
        doc: str
        name: str
        required: bool
        type: str
        def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., required: bool = ..., default_value: _Optional[_Union[_struct_pb2.Value, _Mapping]] = ..., doc: _Optional[str] = ..., choices: _Optional[_Iterable[str]] = ...) -> None: ...
    class Input(_message.Message):
        __slots__ = ["arity", "dtypes", "integer_values_matter", "more_dtypes", "name", "values_matter"]
        class Arity(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
            __slots__ = []
        ARITY_FIELD_NUMBER: _ClassVar[int]
        ARITY_LIST: KernelInfo.Input.Arity
        ARITY_OPTIONAL: KernelInfo.Input.Arity
        ARITY_REQUIRED: KernelInfo.Input.Arity
        ARITY_UNSPECIFIED: KernelInfo.Input.Arity
        DTYPES_FIELD_NUMBER: _ClassVar[int]
        INTEGER_VALUES_MATTER_FIELD_NUMBER: _ClassVar[int]
        MORE_DTYPES_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        VALUES_MATTER_FIELD_NUMBER: _ClassVar[int]
        arity: KernelInfo.Input.Arity
        dtypes: _containers.RepeatedScalarFieldContainer[_tensor_pb2.DataType]
        integer_values_matter: bool
        more_dtypes: _containers.RepeatedScalarFieldContainer[_tensor_pb2.DataType]
        name: str
        values_matter: bool
        def __init__(self, name: _Optional[str] = ..., arity: _Optional[_Union[KernelInfo.Input.Arity, str]] = ..., dtypes: _Optional[_Iterable[_Union[_tensor_pb2.DataType, str]]] = ..., more_dtypes: _Optional[_Iterable[_Union[_tensor_pb2.DataType, str]]] = ..., values_matter: bool = ..., integer_values_matter: bool = ...) -> None: ...
    ATTRS_FIELD_NUMBER: _ClassVar[int]
    DATA_DEPENDENT_SHAPE_FIELD_NUMBER: _ClassVar[int]
    DOC_FIELD_NUMBER: _ClassVar[int]
    EXAMPLE_FIELD_NUMBER: _ClassVar[int]
    FAMILY_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    attrs: _containers.RepeatedCompositeFieldContainer[KernelInfo.Attr]
    data_dependent_shape: bool
    doc: str
    example: str
    family: str
    inputs: _containers.RepeatedCompositeFieldContainer[KernelInfo.Input]
    name: str
    outputs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., doc: _Optional[str] = ..., family: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[KernelInfo.Input, _Mapping]]] = ..., attrs: _Optional[_Iterable[_Union[KernelInfo.Attr, _Mapping]]] = ..., outputs: _Optional[_Iterable[str]] = ..., data_dependent_shape: bool = ..., example: _Optional[str] = ...) -> None: ...

class ListKernelsRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class ListKernelsResponse(_message.Message):
    __slots__ = ["kernels"]
    KERNELS_FIELD_NUMBER: _ClassVar[int]
    kernels: _containers.RepeatedCompositeFieldContainer[KernelInfo]
    def __init__(self, kernels: _Optional[_Iterable[_Union[KernelInfo, _Mapping]]] = ...) -> None: ...

class ListModelsRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class ListModelsResponse(_message.Message):
    __slots__ = ["models", "problems"]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[ModelInfo]
    problems: _containers.RepeatedCompositeFieldContainer[ModelProblem]
    def __init__(self, models: _Optional[_Iterable[_Union[ModelInfo, _Mapping]]] = ..., problems: _Optional[_Iterable[_Union[ModelProblem, _Mapping]]] = ...) -> None: ...

class ModelInfo(_message.Message):
    __slots__ = ["digest", "inputs", "name", "output_types", "outputs", "version"]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_TYPES_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    digest: str
    inputs: _containers.RepeatedCompositeFieldContainer[Graph.Input]
    name: str
    output_types: _containers.RepeatedCompositeFieldContainer[Graph.Input]
    outputs: _containers.RepeatedScalarFieldContainer[str]
    version: int
    def __init__(self, name: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[Graph.Input, _Mapping]]] = ..., outputs: _Optional[_Iterable[str]] = ..., digest: _Optional[str] = ..., output_types: _Optional[_Iterable[_Union[Graph.Input, _Mapping]]] = ..., version: _Optional[int] = ...) -> None: ...

class ModelProblem(_message.Message):
    __slots__ = ["kind", "name", "reason", "version"]
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    KIND_FAILED: ModelProblem.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    KIND_IGNORED: ModelProblem.Kind
    KIND_LOADING: ModelProblem.Kind
    KIND_UNLOADED: ModelProblem.Kind
    KIND_UNSPECIFIED: ModelProblem.Kind
    NAME_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    kind: ModelProblem.Kind
    name: str
    reason: str
    version: str
    def __init__(self, name: _Optional[str] = ..., version: _Optional[str] = ..., kind: _Optional[_Union[ModelProblem.Kind, str]] = ..., reason: _Optional[str] = ...) -> None: ...

class OutputChunk(_message.Message):
    __slots__ = ["index", "name", "offset", "string_bytes", "string_part", "tensor"]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    STRING_BYTES_FIELD_NUMBER: _ClassVar[int]
    STRING_PART_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    index: int
    name: str
    offset: int
    string_bytes: int
    string_part: bytes
    tensor: _tensor_pb2.TensorProto
    def __init__(self, index: _Optional[int] = ..., name: _Optional[str] = ..., tensor: _Optional[_Union[_tensor_pb2.TensorProto, _Mapping]] = ..., offset: _Optional[int] = ..., string_part: _Optional[bytes] = ..., string_bytes: _Optional[int] = ...) -> None: ...

class ProfileModelRequest(_message.Message):
    __slots__ = ["inputs", "model", "runs", "sizes"]
    class InputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.TensorProto
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.TensorProto, _Mapping]] = ...) -> None: ...
    class SizesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    inputs: _containers.MessageMap[str, _tensor_pb2.TensorProto]
    model: str
    runs: int
    sizes: _containers.ScalarMap[str, int]
    def __init__(self, model: _Optional[str] = ..., runs: _Optional[int] = ..., inputs: _Optional[_Mapping[str, _tensor_pb2.TensorProto]] = ..., sizes: _Optional[_Mapping[str, int]] = ...) -> None: ...

class ProfileModelResponse(_message.Message):
    __slots__ = ["inputs", "rewrites", "steps"]
    class InputsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class RewritesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class Step(_message.Message):
        __slots__ = ["bytes", "details", "kernel", "node", "operations", "outputs", "seconds"]
        BYTES_FIELD_NUMBER: _ClassVar[int]
        DETAILS_FIELD_NUMBER: _ClassVar[int]
        KERNEL_FIELD_NUMBER: _ClassVar[int]
        NODE_FIELD_NUMBER: _ClassVar[int]
        OPERATIONS_FIELD_NUMBER: _ClassVar[int]
        OUTPUTS_FIELD_NUMBER: _ClassVar[int]
        SECONDS_FIELD_NUMBER: _ClassVar[int]
        bytes: int
        details: str
        kernel: str
        node: str
        operations: float
        outputs: str
        seconds: float
        def __init__(self, node: _Optional[str] = ..., kernel: _Optional[str] = ..., details: _Optional[str] = ..., outputs: _Optional[str] = ..., seconds: _Optional[float] = ..., operations: _Optional[float] = ..., bytes: _Optional[int] = ...) -> None: ...
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    REWRITES_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    inputs: _containers.ScalarMap[str, str]
    rewrites: _containers.ScalarMap[str, int]
    steps: _containers.RepeatedCompositeFieldContainer[ProfileModelResponse.Step]
    def __init__(self, steps: _Optional[_Iterable[_Union[ProfileModelResponse.Step, _Mapping]]] = ..., rewrites: _Optional[_Mapping[str, int]] = ..., inputs: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ["chunk", "command", "description", "error", "synced"]
    class Description(_message.Message):
        __slots__ = ["model_digest", "names", "tensors"]
        MODEL_DIGEST_FIELD_NUMBER: _ClassVar[int]
        NAMES_FIELD_NUMBER: _ClassVar[int]
        TENSORS_FIELD_NUMBER: _ClassVar[int]
        model_digest: str
        names: _containers.RepeatedScalarFieldContainer[str]
        tensors: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.TensorProto]
        def __init__(self, tensors: _Optional[_Iterable[_Union[_tensor_pb2.TensorProto, _Mapping]]] = ..., names: _Optional[_Iterable[str]] = ..., model_digest: _Optional[str] = ...) -> None: ...
    class Error(_message.Message):
        __slots__ = ["code", "message"]
        CODE_FIELD_NUMBER: _ClassVar[int]
        MESSAGE_FIELD_NUMBER: _ClassVar[int]
        code: int
        message: str
        def __init__(self, code: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...
    class Synced(_message.Message):
        __slots__ = ["bytes", "tensors"]
        BYTES_FIELD_NUMBER: _ClassVar[int]
        TENSORS_FIELD_NUMBER: _ClassVar[int]
        bytes: int
        tensors: int
        def __init__(self, tensors: _Optional[int] = ..., bytes: _Optional[int] = ...) -> None: ...
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    SYNCED_FIELD_NUMBER: _ClassVar[int]
    chunk: OutputChunk
    command: int
    description: Reply.Description
    error: Reply.Error
    synced: Reply.Synced
    def __init__(self, command: _Optional[int] = ..., error: _Optional[_Union[Reply.Error, _Mapping]] = ..., description: _Optional[_Union[Reply.Description, _Mapping]] = ..., chunk: _Optional[_Union[OutputChunk, _Mapping]] = ..., synced: _Optional[_Union[Reply.Synced, _Mapping]] = ...) -> None: ...

class SessionRequest(_message.Message):
    __slots__ = ["commands"]
    COMMANDS_FIELD_NUMBER: _ClassVar[int]
    commands: _containers.RepeatedCompositeFieldContainer[Command]
    def __init__(self, commands: _Optional[_Iterable[_Union[Command, _Mapping]]] = ...) -> None: ...

class SessionResponse(_message.Message):
    __slots__ = ["draining", "replies"]
    DRAINING_FIELD_NUMBER: _ClassVar[int]
    REPLIES_FIELD_NUMBER: _ClassVar[int]
    draining: bool
    replies: _containers.RepeatedCompositeFieldContainer[Reply]
    def __init__(self, replies: _Optional[_Iterable[_Union[Reply, _Mapping]]] = ..., draining: bool = ...) -> None: ...

class Encoding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
