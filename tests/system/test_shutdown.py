"""What a signal does to health and to the calls in flight."""

import signal

import numpy as np
import pytest
from grpc import StatusCode

from tests.support.programs import TIMEOUT, wait_until
from tests.system.raw_client import HEALTH, NOT_SERVING, SERVING, RawClient, status_of, values_of

# Their sum is 128 MiB, far more than gRPC sends ahead of a reader.
COLUMN = np.arange(8192, dtype=np.float32).reshape(-1, 1)
ROW = np.arange(4096, dtype=np.float32)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_call_in_flight_is_finished(start_server, how):
    server = start_server()
    with RawClient(server.address) as client:
        health = client.stream(HEALTH, "Watch", [{}])
        assert next(health).status == SERVING
        chunks = client.start("Add", a=COLUMN, b=ROW)
        first = next(chunks)

        server.process.send_signal(how)
        assert next(health).status == NOT_SERVING
        assert server.process.poll() is None
        assert np.array_equal(values_of([first, *chunks]), (COLUMN + ROW).ravel())
    assert server.process.wait(TIMEOUT) == 0


def test_a_call_that_outlasts_the_grace_period_is_cut_off(start_server):
    server = start_server("--drain_timeout=1s", "--stall_timeout=1h")
    with RawClient(server.address) as client:
        chunks = client.start("Add", a=COLUMN, b=ROW)
        next(chunks)
        assert server.stop() == 0
        assert status_of(lambda: list(chunks)) in (StatusCode.UNAVAILABLE, StatusCode.CANCELLED)


def test_idle_connections_and_health_watchers_do_not_hold_the_server(start_server):
    server = start_server("--drain_timeout=1h", "--metrics_listen=127.0.0.1:0")
    with RawClient(server.address) as idle, RawClient(server.address) as watcher:
        idle.check()
        health = watcher.stream(HEALTH, "Watch", [{}])
        next(health)
        server.process.terminate()
        # Sooner than the watch's own deadline.
        assert server.process.wait(TIMEOUT / 2) == 0


def test_new_calls_are_served_during_the_drain_delay(start_server):
    server = start_server("--drain_delay=1h")
    server.process.terminate()
    with RawClient(server.address) as client:
        wait_until(lambda: client.health() == NOT_SERVING, "health to turn")
        client.check()
