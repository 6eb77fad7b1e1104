"""The Python client beside a Python gRPC echo of the same bytes."""

import functools

import grpc
import numpy as np
import tensord

from tests.bench import programs, timing


def measure(options):
    with programs.tensord() as server, programs.echo() as address:
        client = tensord.Client(server.address)
        channel = grpc.insecure_channel(address, [("grpc.max_receive_message_length", -1)])
        echo = channel.unary_unary("/echo/Echo")
        for mebibytes in 1, 64:
            x = np.full(mebibytes << 18, 2, "f4")
            log = functools.partial(client.run, "Log", x=x)
            np.testing.assert_allclose(log(), np.log(x), rtol=1e-6)
            ours, theirs = timing.medians(options.rounds, log, functools.partial(echo, x.tobytes()))
            yield {"name": f"Log on {mebibytes} MiB", "ours": ours, "peers": {"echo": theirs}}
