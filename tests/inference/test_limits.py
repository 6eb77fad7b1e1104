"""The budget, the token, TLS and the drain hold at both doors."""

import collections
import contextlib
import json
import signal
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensord
from tritonclient.utils import InferenceServerException

from tests.inference.support import (
    Door,
    connect,
    counting,
    fetch,
    json_input,
    plus,
    save,
    tls_context,
)
from tests.onnx_models.support import parse
from tests.support.programs import wait_until
from tests.system.metrics_page import total
from tests.system.raw_client import COMPUTE
from tests.system.unfinished import unfinished_messages

MIB = 1 << 20
X = {"x": np.ones((1, 2), "f4")}
ENDLESS = {"n": np.array([10**15])}
METRICS = "--metrics_listen=127.0.0.1:0"
FILLING = parse("(int64[1] n) => (y) { y = ConstantOfShape(n) }")


def wait_for_calls(server, count):
    wait_until(lambda: total(server, "tensord_active_calls") == count, f"{count} calls")


def test_what_can_never_fit_is_refused(door, refused):
    client = door(
        {"m.onnx": plus(1), "fill.onnx": FILLING}, "--max_request_size=1MiB", "--memory_limit=64MiB"
    )
    with refused(client, "RESOURCE_EXHAUSTED", "1048576|1 MiB"):
        client.run("m", {"x": np.ones((4, MIB), "f4")})
    with refused(client, "RESOURCE_EXHAUSTED", "64 MiB"):
        client.run("fill", {"n": np.array([1 << 40])})
    assert (client.run("m", X) == 2).all()


def test_ten_times_the_limit(serve, kind):
    limit, x = 128 * MIB, np.ones((4, MIB), "f4")
    server = serve({"m.onnx": plus(1)}, f"--memory_limit={limit}", "--queue_timeout=50s")

    def call(_):
        try:
            assert (Door(kind, server).run("m", {"x": x}) == 2).all()
        except InferenceServerException as error:
            return error.status()
        return "OK"

    with ThreadPoolExecutor(80) as threads:
        outcomes = collections.Counter(threads.map(call, range(80)))
    # HTTP announces its size, and so waits its turn.
    assert outcomes["OK"] >= (80 if kind == "http" else 1)
    assert set(outcomes) <= {"OK", "StatusCode.UNAVAILABLE"}
    assert server.status("VmHWM") * 1024 < 1.25 * limit + 100e6


def test_a_body_that_is_yet_to_come_sheds_nobody(serve):
    server = serve({"m.onnx": plus(1)}, "--memory_limit=256MiB", METRICS)
    with unfinished_messages(server, COMPUTE, "Execute", 8) as calls:
        posting = connect(server)
        posting.putrequest("POST", "/v2/models/m/infer")
        posting.putheader("Content-Length", 100 * MIB)
        posting.endheaders()
        wait_until(lambda: total(server, "tensord_memory_used_bytes") > 100 * MIB, "its room")
        time.sleep(0.5)
        assert not any(call.done() for call in calls)
        posting.close()


def test_loading_a_weight_of_most_of_the_budget_sheds_nobody(serve, folder):
    server = serve({}, "--memory_limit=256MiB")
    model = parse("(int64[n] i) => (y) { y = Gather(w, i) }", w=np.ones((45, MIB), "f4"))
    with (
        unfinished_messages(server, COMPUTE, "Execute", 1) as (call,),
        tensord.Client(server.address) as client,
    ):
        save(folder, "m.onnx", model)
        wait_until(client.models, "the model to load")
        assert not call.done()


def test_a_caller_that_leaves_stops_its_work(serve, kind):
    server = serve({"m.onnx": counting()}, METRICS)
    if kind == "grpc":
        client = Door(kind, server)
        leave = client.async_infer("m", client.inputs(ENDLESS), lambda result, error: None).cancel
    else:
        connection = connect(server)
        connection.request(
            "POST",
            "/v2/models/m/infer",
            json.dumps({"inputs": [json_input("n", "INT64", [1], [10**15])]}),
        )
        leave = connection.close
    wait_until(lambda: total(server, "tensord_busy_workers") > 0, "the work")
    leave()
    wait_for_calls(server, 0)
    assert total(server, "nv_inference_request_failure", reason="CANCELED") == 1


def test_a_caller_that_stops_reading_gives_its_memory_back(serve):
    server = serve({"m.onnx": FILLING}, METRICS, "--stall_timeout=1s")
    request = {
        "inputs": [json_input("n", "INT64", [1], [16 * MIB])],
        "parameters": {"binary_data_output": True},
    }
    with contextlib.closing(connect(server)) as connection:
        connection.request("POST", "/v2/models/m/infer", json.dumps(request))
        wait_until(lambda: total(server, "tensord_memory_used_bytes") > 64 * MIB, "the result")
        wait_until(lambda: total(server, "tensord_memory_used_bytes") < MIB, "the memory")


def test_the_token(serve, kind, tmp_path, refused):
    (tmp_path / "token").write_text("secret")
    server = serve({"m.onnx": plus(1)}, f"--token_file={tmp_path / 'token'}")
    client = Door(kind, server)
    assert client.is_server_live()
    assert client.is_server_ready()
    for headers in (None, {"authorization": "Bearer wrong"}):
        with refused(client, "UNAUTHENTICATED", "token"):
            client.run("m", {"x": np.ones((4, MIB), "f4")}, headers=headers)
        with refused(client, "UNAUTHENTICATED", "token"):
            client.get_model_repository_index(headers=headers)
    assert (client.run("m", X, headers={"authorization": "Bearer secret"}) == 2).all()
    assert fetch(server, "/metrics").status == fetch(server, "/v1/kernels/Neg", b"{}").status == 401


def test_tls_and_client_certificates(serve, certs, other_certs):
    server = serve({"m.onnx": plus(1)}, *certs.server_flags, f"--tls_client_ca={certs.ca}")
    files = {
        "root_certificates": certs.ca,
        "private_key": certs.client.key,
        "certificate_chain": certs.client.cert,
    }
    assert (Door("grpc", server, ssl=True, **files).run("m", X) == 2).all()
    request = {"inputs": [json_input("x", "FP32", [1, 100000], [1] * 100000)]}
    response = fetch(
        server, "/v2/models/m/infer", request, context=tls_context(certs.ca, certs.client)
    )
    assert json.loads(response.body)["outputs"][0]["data"] == [2] * 100000
    for context in (None, tls_context(certs.ca), tls_context(certs.ca, other_certs.client)):
        with pytest.raises((ssl.SSLError, ConnectionError)):
            fetch(server, "/v2", context=context)


def test_https_follows_new_certificates(serve, certs, other_certs, tmp_path):
    def install(authority):
        (tmp_path / "both.pem").write_bytes(
            authority.server.key.read_bytes() + authority.server.cert.read_bytes()
        )

    def is_trusted():
        with contextlib.suppress(ssl.SSLError):
            return fetch(server, "/v2", context=tls_context(other_certs.ca)).status == 200

    install(certs)
    server = serve({}, f"--tls_cert={tmp_path / 'both.pem'}", f"--tls_key={tmp_path / 'both.pem'}")
    assert not is_trusted()
    install(other_certs)
    wait_until(is_trusted, "the new certificate")


def test_the_drain_lets_a_call_finish(serve, kind):
    config = "max_batch_size: 9 dynamic_batching { max_queue_delay_microseconds: 3000000 }"
    server = serve(
        {"m/1/model.onnx": plus(1), "m/config.pbtxt": config}, METRICS, "--drain_delay=1s"
    )
    with ThreadPoolExecutor(1) as threads, contextlib.closing(connect(server)) as idle:
        idle.connect()
        call = threads.submit(lambda: Door(kind, server).run("m", X))
        wait_until(lambda: total(server, "nv_inference_pending_request_count") == 1, "the call")
        server.process.send_signal(signal.SIGTERM)
        wait_until(lambda: not Door(kind, server).is_server_ready(), "the drain")
        assert (call.result() == 2).all()
        assert server.process.wait(15) == 0
    assert "drain timeout" not in server.log


def test_the_drain_timeout_ends_a_call(serve, kind, refused):
    server = serve({"m.onnx": counting()}, METRICS, "--drain_timeout=300ms")
    with ThreadPoolExecutor(1) as threads:
        call = threads.submit(lambda: Door(kind, server).run("m", ENDLESS))
        wait_for_calls(server, 1)
        client = Door(kind, server)
        assert server.stop() == 0
        with refused(client, "UNAVAILABLE", "shutting down"):
            call.result()


def test_the_doors_share_the_limit_on_connections(serve):
    server = serve({}, "--max_connections=50", METRICS)
    host, _, port = server.http_address.rpartition(":")
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_connection((host, int(port)))) for _ in range(51)
        ]
        assert sockets[-1].recv(1) == b""
        assert total(server, "tensord_connections") == 50
    wait_until(lambda: total(server, "tensord_connections") == 0, "the connections to close")
    assert fetch(server, "/v2").status == 200
    assert tensord.Client(server.address).run("Neg", x=1.0) == -1


def test_an_idle_server_is_small(serve):
    server = serve({})
    assert fetch(server, "/v2").status == 200
    time.sleep(0.5)
    assert server.status("VmRSS") < 40 << 10
