"""A 64 MiB input through shared memory, beside tritonclient's fastest ways through a socket."""

import os
import tempfile
from pathlib import Path

import onnx
import tritonclient.grpc
import tritonclient.http

from tests.bench import programs, timing
from tests.onnx_models.support import floats, parse


def _caller(api, address, x, region=None):
    """The input is serialized, or lies in the region, before the timing begins."""
    client, given = api.InferenceServerClient(address), api.InferInput("x", x.shape, "FP32")
    if region:
        client.register_system_shared_memory("x", region.name, x.nbytes)
        given.set_shared_memory("x", x.nbytes)
    else:
        given.set_data_from_numpy(x)

    def call():
        assert client.infer("m", [given]).as_numpy("y").item() == expected

    expected = x.max()
    return call


def measure(options):
    x = floats(16, 1 << 20)
    flags = ["--allow_shared_memory", "--http_listen=127.0.0.1:0"]
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.NamedTemporaryFile(dir="/dev/shm") as file,
    ):
        onnx.save(
            parse("(float[n,m] x) => (y) { y = ReduceMax(x) }"), os.path.join(folder, "m.onnx")
        )
        x.tofile(file.name)
        with programs.tensord(f"--models={folder}", *flags) as server:
            ours, grpc, http = timing.medians(
                options.rounds,
                _caller(tritonclient.grpc, server.address, x, Path(file.name)),
                _caller(tritonclient.grpc, server.address, x),
                _caller(tritonclient.http, server.http_address, x),
            )
    yield {"name": "The largest of 64 MiB", "ours": ours, "peers": {"gRPC": grpc, "HTTP": http}}
