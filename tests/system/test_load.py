"""More work than fits, callers that leave or stall, and memory over many calls."""

import collections
import contextlib
import itertools
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from google.protobuf import struct_pb2

from tests.support.network import Relay
from tests.support.programs import TIMEOUT, wait_until
from tests.system.raw_client import (
    COMPUTE,
    HEALTH,
    SERVING,
    RawClient,
    serialize,
    status_of,
    tensor,
    values_of,
)
from tests.system.unfinished import unfinished_messages

Code = grpc.StatusCode
REFLECTION = "grpc.reflection.v1alpha.ServerReflection"
MIB = 1 << 20
LIMIT = 256 * MIB
MEMORY_BOUND = 1.25 * LIMIT + 100e6


def request(kernel, attrs=None, **inputs):
    struct = struct_pb2.Struct()
    struct.update(attrs or {})
    fields = {"kernel": kernel, "inputs": inputs, "attrs": struct, "encoding": "ENCODING_RAW"}
    return serialize(COMPUTE, "Execute", fields)


def filled(value, *dims):
    shape = {"dim": [{"size": size} for size in dims]}
    return {"dtype": "DT_FLOAT", "tensor_shape": shape, "float_val": [value]}


def start(client, message, declared=None, timeout=TIMEOUT):
    headers = [("tensord-request-bytes", str(declared))] if declared else []
    return client.stream(COMPUTE, "Execute", [message], headers, timeout)


def endless_work():
    """About 10^13 operations on 30 MB."""
    attrs = {"strides": 1, "pad": "same"}
    return request("Conv2D", attrs, x=filled(1, 1, 2000, 2000, 1), filter=filled(1, 999, 999, 1, 1))


def wait_for_empty_budget(client):
    wait_until(lambda: client.info().memory_used_bytes == 0, "the budget to empty")


def flood(server, message, *, callers, declared, shared, expected):
    """Counts the codes that the calls end with, and checks each result and health meanwhile."""

    def one_call(client):
        try:
            correct = [
                (
                    values_of([chunk])
                    == expected(chunk.offset, len(chunk.tensor.tensor_content) // 4)
                ).all()
                for chunk in start(client, message, declared)
            ]
        except grpc.RpcError as error:
            return error.code()
        assert len(correct) >= 32
        assert all(correct)
        return Code.OK

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(callers) as threads:
        count = 1 if shared else callers
        clients = [stack.enter_context(RawClient(server.address)) for _ in range(count)]
        calls = [threads.submit(one_call, clients[i % count]) for i in range(callers)]
        probe = stack.enter_context(RawClient(server.address))
        while not all(call.done() for call in calls):
            assert probe.health() == SERVING
            time.sleep(0.05)
        wait_for_empty_budget(probe)
        probe.check()
        return collections.Counter(call.result() for call in calls)


@pytest.mark.parametrize("shared", [False, True], ids=["own connections", "one connection"])
@pytest.mark.parametrize("declare", [False, True], ids=["unannounced", "announced"])
def test_ten_times_the_limit_in_requests(start_server, declare, shared):
    server = start_server(f"--memory_limit={LIMIT}", "--queue_timeout=50s")
    x = np.arange(8 * MIB, dtype="f4")
    message = request("Neg", x=tensor(x))
    codes = flood(
        server,
        message,
        callers=80,
        declared=len(message) if declare else None,
        shared=shared,
        expected=lambda offset, count: -x[offset : offset + count],
    )
    print(codes, server.status("VmHWM") >> 10, "MiB")
    assert server.status("VmHWM") * 1024 < MEMORY_BOUND
    assert codes[Code.OK] >= (80 if declare else 1)
    assert set(codes) <= {Code.OK, Code.UNAVAILABLE}


def test_announced_calls_that_wait_their_turn_are_not_shed_under_a_large_limit(start_server):
    server = start_server("--memory_limit=2GiB", "--queue_timeout=50s")
    x = np.arange(8 * MIB, dtype="f4")
    message = request("Neg", x=tensor(x))
    codes = flood(
        server,
        message,
        callers=120,
        declared=len(message),
        shared=True,
        expected=lambda offset, count: -x[offset : offset + count],
    )
    assert codes == {Code.OK: 120}
    assert server.status("VmHWM") * 1024 < 2.25 * 1024 * MIB


def test_announced_calls_are_not_shed_for_the_spare_buffers_of_many_connections(start_server):
    limit = 128 * MIB
    server = start_server(f"--memory_limit={limit}", "--queue_timeout=50s")
    message = request("Neg", x=tensor(np.ones(2 * MIB)))

    def one_call(client):
        return status_of(lambda: list(start(client, message, len(message))))

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(240) as threads:
        clients = [stack.enter_context(RawClient(server.address)) for _ in range(240)]
        assert collections.Counter(threads.map(one_call, clients)) == {Code.OK: 240}
    assert server.status("VmHWM") * 1024 < 1.25 * limit + 100e6


def test_ten_times_the_limit_in_results_of_tiny_requests(start_server):
    server = start_server(f"--memory_limit={LIMIT}", "--queue_timeout=50s")
    message = request("Neg", x=filled(2, 16 * MIB))
    codes = flood(server, message, callers=40, declared=None, shared=False, expected=lambda *_: -2)
    assert codes == {Code.OK: 40}
    assert server.status("VmHWM") * 1024 < MEMORY_BOUND


READING_METHODS = pytest.mark.parametrize(
    ("service", "method"), [(COMPUTE, "Execute"), (COMPUTE, "Session"), (HEALTH, "Check")]
)


@READING_METHODS
def test_a_large_result_takes_the_place_of_unfinished_messages(start_server, service, method):
    server = start_server(f"--memory_limit={LIMIT}")
    with unfinished_messages(server, service, method, 8), RawClient(server.address) as client:
        code = status_of(lambda: list(start(client, request("Neg", x=filled(2, 56 * MIB)))))
    assert server.status("VmHWM") * 1024 < MEMORY_BOUND
    # Where the server cannot tell who is to blame, gRPC picks.
    assert code in ([Code.OK] if method == "Execute" else [Code.OK, Code.RESOURCE_EXHAUSTED])


def test_shedding_spares_idle_connections(start_server):
    server = start_server(f"--memory_limit={LIMIT}")
    with Relay(server.address) as relay, RawClient(relay.address) as bystander:
        bystander.check()
        with unfinished_messages(server, COMPUTE, "Execute", 8) as calls:
            with RawClient(server.address) as client:
                assert values_of(start(client, request("Neg", x=filled(2, 56 * MIB)))).max() == -2
            wait_until(lambda: any(call.done() for call in calls), "a call to be shed")
            assert {call.code() for call in calls if call.done()} == {Code.UNAVAILABLE}
        bystander.check()
        assert relay.connections == 1


@READING_METHODS
@pytest.mark.parametrize("held", [1, 224], ids=["empty budget", "full budget"])
@pytest.mark.parametrize(
    "headers", [[], [("tensord-request-bytes", "10")]], ids=["silent", "lying"]
)
def test_one_message_far_past_every_limit(start_server, service, method, held, headers):
    server = start_server(f"--memory_limit={LIMIT}")
    with RawClient(server.address) as holder, RawClient(server.address) as client:
        unread = start(holder, request("Neg", x=filled(2, held * MIB // 4)))
        next(unread)
        code = status_of(lambda: list(client.stream(service, method, [bytes(1024 * MIB)], headers)))
    assert code in (Code.RESOURCE_EXHAUSTED, Code.UNAVAILABLE)
    assert server.status("VmHWM") * 1024 < MEMORY_BOUND
    with RawClient(server.address) as client:
        client.check()


@pytest.mark.parametrize(
    ("service", "method"), [(HEALTH, "Check"), (REFLECTION, "ServerReflectionInfo")]
)
def test_a_server_at_rest_bounds_what_grpc_serves_itself(start_server, service, method):
    server = start_server(f"--memory_limit={LIMIT}")
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        time.sleep(4)
        call = channel.stream_stream(f"/{service}/{method}")(iter([bytes(1024 * MIB)]), TIMEOUT)
        assert call.code() in (Code.RESOURCE_EXHAUSTED, Code.UNAVAILABLE)
    assert server.status("VmHWM") * 1024 < MEMORY_BOUND


DECLARATIONS = {
    "too little": (10, Code.INVALID_ARGUMENT, "says 10"),
    "past the limit": (1 << 40, Code.RESOURCE_EXHAUSTED, "--max_request_size"),
    "negative": (-1, Code.INVALID_ARGUMENT, "must be a number"),
    "no number": ("big", Code.INVALID_ARGUMENT, '"big"'),
}


@pytest.mark.parametrize(("declared", "code", "text"), DECLARATIONS.values(), ids=DECLARATIONS)
def test_a_wrong_declared_size(server, declared, code, text):
    with RawClient(server.address) as client:
        call = start(client, request("Neg", x=tensor([1, 2, 3])), declared)
        assert call.code() == code
        assert text in call.details()


@pytest.mark.parametrize(
    ("flag", "text"),
    [("--max_queued_calls=0", "already wait"), ("--queue_timeout=100ms", "waited too long")],
)
def test_the_queue_is_bounded(start_server, flag, text):
    message = request("Neg", x=filled(2, 40 * MIB))
    with RawClient(start_server(f"--memory_limit={LIMIT}", flag).address) as client:
        unread = start(client, message)
        next(unread)
        refused = start(client, message)
        assert refused.code() == Code.UNAVAILABLE
        assert text in refused.details()
        client.check()


READER = """
import os, signal, sys
from tests.system import test_load as load
with load.RawClient(sys.argv[1]) as client:
    call = load.start(client, load.request("Neg", x=load.filled(2, 24 * load.MIB)))
    next(call)
    os.kill(os.getpid(), signal.SIGSTOP)
    print(load.status_of(lambda: list(call)), call.details())
"""


def test_a_stopped_reader_frees_its_result_and_is_told_why(start_server):
    server = start_server("--stall_timeout=1s", "--memory_limit=128MiB", "--queue_timeout=8s")
    command = [sys.executable, "-c", READER, server.address]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as reader:
        try:
            os.waitpid(reader.pid, os.WUNTRACED)
            with RawClient(server.address) as client:
                assert values_of(start(client, request("Neg", x=filled(2, 24 * MIB)))).min() == -2
                wait_for_empty_budget(client)
        finally:
            reader.send_signal(signal.SIGCONT)
        assert re.match(r"StatusCode.DEADLINE_EXCEEDED .*--stall_timeout", reader.stdout.read())


def test_a_caller_that_never_sends_loses_its_reservation(start_server):
    def silence():
        time.sleep(5)
        yield from ()

    with RawClient(start_server("--stall_timeout=1s").address) as client:
        call = client.stream(COMPUTE, "Execute", silence(), [("tensord-request-bytes", "1000000")])
        assert call.code() == Code.DEADLINE_EXCEEDED
        assert "--stall_timeout" in call.details()
        wait_for_empty_budget(client)


@pytest.mark.parametrize("how", ["cancel", "deadline"])
def test_work_stops_when_its_caller_leaves_and_small_calls_pass_meanwhile(start_server, how):
    with RawClient(start_server("--workers=1").address) as client:
        timeout = 3 if how == "deadline" else TIMEOUT
        running, queued = (start(client, endless_work(), timeout=timeout) for _ in range(2))
        wait_until(lambda: client.info().memory_used_bytes > 60 * MIB, "both to be admitted")
        x = np.ones(100_000)
        assert client.run("Neg", x=x).sum() == -x.size
        if how == "cancel":
            assert not running.done()
            queued.cancel()
            wait_until(lambda: client.info().memory_used_bytes < 60 * MIB, "the queued one to go")
            running.cancel()
        wait_for_empty_budget(client)


def mixed_calls(client, count):
    messages = itertools.cycle(
        [
            (request("Log", x=tensor(np.ones(16))), Code.OK),
            (request("Add", a=tensor(np.ones(5000)), b=tensor(1)), Code.OK),
            (request("Sum", x=filled(1, 300, 300)), Code.OK),
            (request("BatchMatMul", a=filled(1, 40, 40), b=filled(1, 40, 40)), Code.OK),
            (request("Add", a=tensor([1, 2]), b=tensor([1, 2, 3])), Code.INVALID_ARGUMENT),
            (request("Nothing"), Code.NOT_FOUND),
            (request("Neg", x=filled(1, 1 << 50)), Code.RESOURCE_EXHAUSTED),
            (request("Exp", x=filled(1, 50_000)), Code.CANCELLED),
        ]
    )
    for message, code in itertools.islice(messages, count):
        call = start(client, message)
        if code == Code.CANCELLED:
            call.cancel()
        else:
            assert status_of(lambda call=call: list(call)) == code


@pytest.mark.huge
def test_memory_stays_flat_over_many_calls(start_server):
    server = start_server()
    with RawClient(server.address) as client:
        mixed_calls(client, 10_000)
        early = server.status("VmRSS")
        mixed_calls(client, 90_000)
        print(early, server.status("VmRSS"), "KiB")
        assert server.status("VmRSS") < 1.1 * early
        wait_for_empty_budget(client)
