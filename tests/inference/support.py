"""Model folders, and tritonclient through each door."""

import http.client
import json
import ssl

import numpy as np
import onnx
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import np_to_triton_dtype

from tests.onnx_models.support import parse
from tests.support.programs import TIMEOUT

# The status of each gRPC code over HTTP.
HTTP_STATUS = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "ALREADY_EXISTS": 400,
    "UNAUTHENTICATED": 401,
    "NOT_FOUND": 404,
    "RESOURCE_EXHAUSTED": 413,
    "UNAVAILABLE": 503,
}


def plus(number):
    return parse("(float[n,m] x) => (float[n,m] y) { y = Add(x, k) }", k=np.float32(number))


def counting():
    """Takes about a microsecond for each of its `n` turns, and gives `n` back."""
    return parse("""(int64[1] n) => (int64[1] y) {
        zero = Sub(n, n)
        y = Loop(n, , zero) <body = b (int64 i, bool c, int64[1] s) => (bool d, int64[1] t) {
            d = Identity(c)
            one = Constant<value = int64[1] {1}>()
            t = Add(s, one) }> }""")


def save(folder, path, content):
    """Puts a model, text or bytes at `path` in one move."""
    target = folder / path
    target.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, onnx.ModelProto):
        content = content.SerializeToString()
    draft = target.with_name(".draft")
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    draft.replace(target)


class Door:
    """A tritonclient: "grpc", "http" with binary tensors, or "json"."""

    def __init__(self, kind, server, **options):
        self.kind = kind
        if kind == "grpc":
            self.api = tritonclient.grpc
            self.client = self.api.InferenceServerClient(server.address, **options)
        else:
            self.api = tritonclient.http
            self.client = self.api.InferenceServerClient(server.http_address, **options)

    def __getattr__(self, name):
        return getattr(self.client, name)

    def inputs(self, arrays):
        options = {"binary_data": False} if self.kind == "json" else {}
        return [
            self.api.InferInput(name, x.shape, np_to_triton_dtype(x.dtype)).set_data_from_numpy(
                x, **options
            )
            for name, x in arrays.items()
        ]

    def output(self, name, **options):
        options |= {"binary_data": False} if self.kind == "json" else {}
        return self.api.InferRequestedOutput(name, **options)

    def run(self, model, arrays, output="y", class_count=0, **options):
        outputs = [self.output(output, class_count=class_count)]
        return self.client.infer(model, self.inputs(arrays), outputs=outputs, **options).as_numpy(
            output
        )

    def ask(self, question, *args):
        """The answer as a dict. Over gRPC, 64-bit integers are strings."""
        return getattr(self.client, question)(
            *args, **({"as_json": True} if self.kind == "grpc" else {})
        )

    def index(self):
        index = self.ask("get_model_repository_index")
        entries = index.get("models", []) if self.kind == "grpc" else index
        return {
            (e["name"], e.get("version", "")): (e["state"], e.get("reason", "")) for e in entries
        }

    def status(self, code):
        return f"StatusCode.{code}" if self.kind == "grpc" else str(HTTP_STATUS[code])


def tls_context(ca, identity=None):
    context = ssl.create_default_context(cafile=ca)
    if identity:
        context.load_cert_chain(identity.cert, identity.key)
    return context


def connect(server, context=None):
    if context:
        return http.client.HTTPSConnection(server.http_address, timeout=TIMEOUT, context=context)
    return http.client.HTTPConnection(server.http_address, timeout=TIMEOUT)


def fetch(server, path, body=None, headers=None, context=None):
    """The response to a GET, or to a POST of bytes or JSON, with its `body`."""
    connection = connect(server, context)
    try:
        content = json.dumps(body) if isinstance(body, dict | list) else body
        connection.request("GET" if body is None else "POST", path, content, headers or {})
        response = connection.getresponse()
        response.body = response.read()
        return response
    finally:
        connection.close()


def json_input(name, datatype, shape, data):
    return {"name": name, "datatype": datatype, "shape": shape, "data": data}
