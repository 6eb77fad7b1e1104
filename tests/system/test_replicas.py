"""Replicas come and go under load, and the C++ client loses no call."""

import contextlib
import json
import queue
import signal
import subprocess
import time

import pytest

from tests.support.programs import BIN_DIR, TIMEOUT, environment, wait_until
from tests.system.metrics_page import total
from tests.system.nginx import nginx_in_front_of
from tests.system.raw_client import COMPUTE, RawClient

METRICS = "--metrics_listen=127.0.0.1:0"
SMALL, LARGE = ("Relu", "x=[1,2,3]"), ("Log", "x=float32[4194304]:1")


@contextlib.contextmanager
def load_without_failures(address, call):
    """Keeps `tensorctl bench` calling, then checks that every call succeeded."""
    options = [f"--address={address}", "--concurrency=3", f"--duration={3 * TIMEOUT}s"]
    command = [BIN_DIR / "tensorctl", "bench", *call, *options]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as bench:
        try:
            yield
            assert bench.poll() is None, "the load ended early"
            bench.send_signal(signal.SIGINT)
            report = json.loads(bench.communicate(timeout=TIMEOUT)[0])
        finally:
            bench.kill()
    assert report["calls"] > 0
    assert report["failed"] == 0, report["first_error"]


def wait_for_more_calls(servers, *calls):
    def served(server, kernel):
        return total(server, "tensord_calls_total", kernel=kernel, status="OK")

    goals = {(server, k): served(server, k) + 3 for server in servers for k, _ in calls}
    wait_until(lambda: all(served(*key) >= goal for key, goal in goals.items()), "calls to arrive")


@pytest.fixture
def replicas(start_server):
    return [start_server(METRICS, "--workers=1", "--memory_limit=512MiB") for _ in range(3)]


@pytest.fixture(params=["direct", "nginx"])
def address(request, replicas, tmp_path):
    if request.param == "direct":
        yield "ipv4:" + ",".join(replica.address for replica in replicas)
    else:
        with nginx_in_front_of(replicas, tmp_path) as proxy:
            yield proxy


def terminate(server):
    assert server.stop() == 0


def kill(server):
    # While it is frozen calls collect on it, so that some are certain to break.
    server.process.send_signal(signal.SIGSTOP)
    time.sleep(1)
    server.stop(signal.SIGKILL)


@pytest.mark.parametrize("lose", [terminate, kill])
def test_losing_a_replica_loses_no_call(replicas, address, lose):
    with load_without_failures(address, SMALL), load_without_failures(address, LARGE):
        wait_for_more_calls(replicas, SMALL, LARGE)
        lose(replicas[0])
        wait_for_more_calls(replicas[1:], SMALL, LARGE)


def test_a_replica_that_returns_gets_calls_again(start_server, replicas, address):
    with load_without_failures(address, SMALL):
        wait_for_more_calls(replicas, SMALL)
        terminate(replicas[0])
        wait_for_more_calls(replicas[1:], SMALL)
        wait_for_more_calls([start_server(METRICS, f"--listen={replicas[0].address}")], SMALL)


def test_old_connections_make_way_for_a_new_replica(start_server, tmp_path):
    # The link stands for a balancer of connections, such as a Kubernetes Service.
    link = tmp_path / "service"
    old = start_server(METRICS, f"--listen=unix:{tmp_path}/old", "--max_connection_age=1s")
    new = start_server(METRICS, f"--listen=unix:{tmp_path}/new")
    link.symlink_to("old")
    with load_without_failures(f"unix:{link}", SMALL):
        wait_for_more_calls([old], SMALL)
        (tmp_path / "next").symlink_to("new")
        (tmp_path / "next").replace(link)
        wait_for_more_calls([new], SMALL)


def test_a_session_outlives_its_connection_s_age(start_server):
    requests = queue.Queue()
    with RawClient(start_server("--max_connection_age=200ms").address) as client:
        session = client.stream(COMPUTE, "Session", iter(requests.get, None))
        for _ in range(3):
            requests.put({"commands": [{"sync": {}}]})
            assert next(session).replies[0].HasField("synced")
            time.sleep(0.7)
        requests.put(None)
        assert list(session) == []
