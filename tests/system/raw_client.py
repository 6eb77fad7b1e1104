"""A client made of nothing but grpcio and the .proto files, with no retries to hide a failure."""

import functools
import subprocess
import tempfile

import grpc
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from tests.support.programs import ROOT, TIMEOUT

COMPUTE = "tensord.v1.Compute"
HEALTH = "grpc.health.v1.Health"
SERVING, NOT_SERVING = 1, 2


@functools.cache
def _pool():
    """A pool of its own, so that the Python client's stubs can be loaded beside it."""
    files = ["tensord/v1/compute.proto", "health.proto"]
    paths = [f"-I{ROOT}/proto", f"-I{ROOT}/server/rpc"]
    with tempfile.NamedTemporaryFile() as out:
        subprocess.run(["protoc", *paths, "--include_imports", f"-o{out.name}", *files], check=True)
        descriptors = descriptor_pb2.FileDescriptorSet.FromString(out.read())
    pool = descriptor_pool.DescriptorPool()
    for file in descriptors.file:
        pool.Add(file)
    return pool


@functools.cache
def _message_class(descriptor):
    return message_factory.MessageFactory(_pool()).GetPrototype(descriptor)


def _build(descriptor, fields):
    """Protobuf 3.21's own constructors take no dicts as the values of a map."""

    def convert(field, value):
        kind = field.message_type
        if kind is None:
            return value
        if kind.GetOptions().map_entry:
            return {key: convert(kind.fields_by_name["value"], item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [convert(field, item) for item in value]
        if isinstance(value, dict):
            return _build(kind, value)
        return _message_class(kind).FromString(value.SerializeToString())  # From another pool.

    known = descriptor.fields_by_name
    return _message_class(descriptor)(**{k: convert(known[k], v) for k, v in fields.items()})


def methods(service):
    return _pool().FindServiceByName(service).methods_by_name


def serialize(service, name, request):
    """The bytes of a method's request, which is a dict of fields or those bytes already."""
    if isinstance(request, bytes):
        return request
    return _build(methods(service)[name].input_type, request).SerializeToString()


def tensor(values):
    array = np.asarray(values, "<f4")
    shape = {"dim": [{"size": size} for size in array.shape]}
    return {"dtype": "DT_FLOAT", "tensor_shape": shape, "tensor_content": array.tobytes()}


def values_of(chunks):
    return np.frombuffer(b"".join(chunk.tensor.tensor_content for chunk in chunks), "<f4")


def status_of(action):
    """The code that `action()` ends with."""
    try:
        action()
    except grpc.RpcError as error:
        return error.code()
    return grpc.StatusCode.OK


class RawClient:
    """One connection. `ca` turns TLS on, and `identity` is the client's certificate."""

    def __init__(self, address, *, ca=None, identity=None, token=None):
        self._metadata = [("authorization", f"Bearer {token}")] if token else []
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        if ca:
            files = [ca, identity.key, identity.cert] if identity else [ca]
            credentials = grpc.ssl_channel_credentials(*(file.read_bytes() for file in files))
            self._channel = grpc.secure_channel(address, credentials, options)
        else:
            self._channel = grpc.insecure_channel(address, options)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._channel.close()

    def stream(self, service, name, requests, headers=(), timeout=TIMEOUT):
        """Calls any method as a stream of requests, as for `serialize`, and of responses."""
        call = self._channel.stream_stream(
            f"/{service}/{name}",
            request_serializer=functools.partial(serialize, service, name),
            response_deserializer=_message_class(methods(service)[name].output_type).FromString,
        )
        return call(iter(requests), metadata=[*self._metadata, *headers], timeout=timeout)

    def start(self, kernel, **inputs):
        """Returns the chunks of the result as they are asked for."""
        tensors = {name: tensor(values) for name, values in inputs.items()}
        request = {"kernel": kernel, "inputs": tensors, "encoding": "ENCODING_RAW"}
        return self.stream(COMPUTE, "Execute", [request])

    def run(self, kernel, **inputs):
        return values_of(self.start(kernel, **inputs))

    def check(self):
        """Makes one small call and checks its result."""
        assert self.run("Minimum", a=[1, 5, 3], b=2).tolist() == [1, 2, 2]

    def info(self):
        (info,) = self.stream(COMPUTE, "GetServerInfo", [{}])
        return info

    def health(self):
        (response,) = self.stream(HEALTH, "Check", [{}])
        return response.status


def try_call(address, **options):
    """The code that a small call on a new connection ends with."""
    with RawClient(address, **options) as client:
        return status_of(client.check)
