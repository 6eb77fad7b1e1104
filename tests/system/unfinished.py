"""Memory that the server's budget cannot see."""

import contextlib

import grpc

from tests.support.network import Relay
from tests.support.programs import TIMEOUT, wait_until

MIB = 1 << 20
OWN_CONNECTION = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]


@contextlib.contextmanager
def unfinished_messages(server, service, method, count):
    """Calls that stall when the server has 30 MiB of each one's message."""
    resident = server.status("VmRSS") * 1024 + count * 27 * MIB
    with contextlib.ExitStack() as stack:
        relay = stack.enter_context(Relay(server.address, allowance=30 * MIB))
        calls = []
        for _ in range(count):
            channel = stack.enter_context(grpc.insecure_channel(relay.address, OWN_CONNECTION))
            start = channel.stream_stream(f"/{service}/{method}")
            calls.append(start(iter([bytes(32 * MIB)]), TIMEOUT))
        wait_until(lambda: server.status("VmRSS") * 1024 > resident, "the messages' first parts")
        yield calls
