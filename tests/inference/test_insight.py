"""What an operator can see."""

import json
import re

import grpc
import numpy as np
from tritonclient.grpc import service_pb2, service_pb2_grpc

from tests.inference.support import Door, fetch, json_input, plus
from tests.onnx_models.support import floats, parse
from tests.support.programs import ROOT, wait_until
from tests.system.metrics_page import total

TRACE = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
TIMING = r"queue;dur=\d+\.\d{3}, compute;dur=\d+\.\d{3}"
REQUEST = {"inputs": [json_input("x", "FP32", [1, 1], [1])]}

LAYER = parse(
    """(float[batch,64] x) => (y) {
        scaled = Mul(w, two)
        a = MatMul(x, scaled)
        b = Add(a, bias)
        c = Relu(b)
        d = Sin(c)
        y = Cos(d) }""",
    w=floats(64, 32),
    two=np.float32(2),
    bias=floats(32),
)


def test_metrics_go_by_tritons_names(serve):
    name = 'a "b"\\é'
    server = serve({f"{name}/2/model.onnx": LAYER}, "--metrics_listen=127.0.0.1:0")
    for kind in ("grpc", "http"):
        Door(kind, server).run(name, {"x": floats(3, 64)})
    labels = {"model": r"a \"b\"\\é", "version": "2"}
    for metric, value in [
        ("request_success", 2),
        ("count", 6),
        ("exec_count", 2),
        ("request_failure", 0),
    ]:
        assert total(server, f"nv_inference_{metric}", **labels) == value
    assert (
        total(server, "nv_inference_request_duration_us")
        > total(server, "nv_inference_compute_infer_duration_us")
        > 0
    )
    assert total(server, "tensord_model_memory_bytes", **labels) > 64 * 32 * 4
    assert total(server, "nv_model_load_duration_secs", **labels) > 0
    assert [total(server, "tensord_model_batch_size_bucket", le=bound) for bound in (2, 4)] == [
        0,
        6,
    ]

    page = fetch(server, "/metrics").body.decode()
    dashboard = json.loads((ROOT / "docker/grafana/dashboard.json").read_text())
    queries = " ".join(
        target["expr"] for panel in dashboard["panels"] for target in panel["targets"]
    )
    charted = set(re.findall(r"(?:nv|tensord|process)_\w+", queries))
    assert len(charted) > 8
    assert charted <= set(re.findall(r"^\w+", page, re.MULTILINE))


def test_the_access_log_and_the_timing_of_a_call(serve):
    server = serve({"m.onnx": plus(1)}, "--access_log", "--log_level=info")
    response = fetch(server, "/v2/models/m/infer", REQUEST, {"traceparent": TRACE})
    assert re.fullmatch(TIMING, response.headers["Server-Timing"])
    with grpc.insecure_channel(server.address) as channel:
        x = {"name": "x", "datatype": "FP32", "shape": [1, 1], "contents": {"fp32_contents": [1]}}
        _, call = service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer.with_call(
            service_pb2.ModelInferRequest(model_name="m", inputs=[x]),
            metadata=[("traceparent", TRACE)],
        )
    assert re.fullmatch(TIMING, dict(call.trailing_metadata())["server-timing"])
    line = rf'method=ModelInfer model="m" status=OK .* peer=".*127.0.0.1.*" traceparent={TRACE}\n'
    wait_until(lambda: len(re.findall(line, server.log)) == 2, "both calls in the log")
    fetch(server, "/v2/models/nobody/infer", REQUEST, {"traceparent": "x status=OK"})
    server.wait_for_log(r'status=NOT_FOUND .* peer="[^"]*"\n')


def test_there_is_no_access_log_by_default(serve):
    server = serve({"m.onnx": plus(1)})
    fetch(server, "/v2/models/m/infer", REQUEST, {"traceparent": TRACE})
    assert server.stop() == 0
    assert TRACE not in server.log


def test_explain(serve, tensorctl):
    printed = tensorctl(
        "explain", "m", env={"TENSORD_ADDRESS": serve({"m.onnx": LAYER}).address}
    ).stdout
    assert printed.startswith("2 steps")
    assert re.search(r"folded constant +[1-9]\n", printed)
    assert re.search(
        r'b=float32\[64,32\]\(packed\) bias=float32\[32\] activation="relu"',
        printed,
    )
    assert "Sin+Cos" in printed


def test_profile(serve, tensorctl, tmp_path):
    env = {"TENSORD_ADDRESS": serve({"m.onnx": LAYER}).address}
    printed = tensorctl("profile", "m", "batch=100", "-o", tmp_path / "trace.json", env=env).stdout
    assert re.search(r"ms +[\d.]+% +[\d.]+ GFLOP/s +_FusedMatMul +float32\[100,32\]", printed)
    assert re.search(r"GB/s +Sin\+Cos", printed)
    product, chain = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert product["args"]["operations"] == 2 * 100 * 64 * 32
    assert chain["args"]["bytes"] == 2 * 100 * 32 * 4
    assert chain["ts"] == product["dur"] > 0
    assert "float32[7,32]" in tensorctl("profile", "m", "x=float32[7,64]:1", env=env).stdout
    assert (
        'unknown axis "bach"; did you mean "batch"'
        in tensorctl("profile", "m", "bach=2", env=env).stderr
    )
    assert tensorctl("profile", "m", f"batch={1 << 40}", env=env).returncode == 1
