"""Model folders that were made for Triton, and what the server says of them."""

import json
import time

import numpy as np
import pytest
import tensord

from tests.inference.support import Door, counting, fetch, plus, save
from tests.onnx_models.support import parse
from tests.support import programs
from tests.support.programs import wait_until

ZERO = {"x": np.zeros((1, 1), "f4")}
VERSIONS = {f"m/{version}/model.onnx": plus(version) for version in (1, 2, 10)}

TUNED = """\ufeff# As Triton's users write it.\r
name: "m"\r
backend: "onnxruntime"
max_batch_size: 8
input [ { name: "x", data_type: TYPE_FP32, dims: [ 2, -1 ], reshape: { shape: [ -1, 2 ] } } ]
output [ { name: "y" data_type: TYPE_FP32 dims: 1 reshape { shape: [] } } ]
default_model_filename: "net.bin"
instance_group [ { count: 2 kind: KIND_GPU gpus: [0, 1] } ]
dynamic_batching { preferred_batch_size: [ 4, 8 ] default_queue_policy { max_queue_size: 9 } }
optimization { graph: { level: 1 }
  execution_accelerators { cpu_execution_accelerator [ { name: "openvino" } ] } }
parameters { key: "intra_op_thread_count" value: { string_value: "1" } }
response_cache { enable: true }
model_transaction_policy { decoupled: false }
"""


def ready_versions(client):
    return sorted(
        int(version) for (_, version), (state, _) in client.index().items() if state == "READY"
    )


def test_a_tuned_configuration_works_unchanged(door, refused):
    net = parse(
        "(float[n,m,2] x) => (float[n] y, z) { y = ReduceSum<keepdims=0>(x, axes) z = Neg(x) }",
        axes=[1, 2],
    )
    client = door({"m/config.pbtxt": TUNED, "m/1/net.bin": net})
    assert client.run("m", {"x": np.ones((3, 2, 5), "f4")}).tolist() == [[10]] * 3
    assert [output["name"] for output in client.ask("get_model_metadata", "m")["outputs"]] == ["y"]
    with refused(client, "INVALID_ARGUMENT", r"at most 8 rows \(max_batch_size\), got 9"):
        client.run("m", {"x": np.ones((9, 2, 5), "f4")})


def test_a_batch_of_scalars_has_tritons_shape_only_in_its_layout(door):
    net = parse("(float[n] x) => (float[n] y) { y = Neg(x) }")
    client = door({"m/1/model.onnx": net, "plain.onnx": net})
    x = np.ones(9, "f4")
    assert client.run("m", {"x": x[:, None]}).shape == client.run("m", {"x": x}).shape == (9, 1)
    assert client.run("plain", {"x": x}).shape == (9,)


@pytest.mark.parametrize(
    ("policy", "served"),
    [
        ("", [10]),
        ("all {}", [1, 2, 10]),
        ("latest { num_versions: 2 }", [2, 10]),
        ("specific { versions: [1, 2] }", [1, 2]),
    ],
)
def test_version_policies(door, refused, policy, served):
    ignored = {"m/011/model.onnx": plus(11), "m/old/model.onnx": plus(0)}
    client = door(VERSIONS | ignored | {"m/config.pbtxt": f"version_policy {{ {policy} }}"})
    assert ready_versions(client) == served
    assert (
        client.run("m", ZERO)
        == tensord.Client(client.server.address).run_model("m", ZERO)["y"]
        == served[-1]
    )
    assert [
        client.run("m", ZERO, model_version=str(version)).item() for version in served
    ] == served
    with refused(client, "NOT_FOUND", 'serves no version "11"'):
        client.run("m", ZERO, model_version="11")


def test_a_version_serves_until_a_better_one_can(serve, folder):
    client = Door("grpc", serve(VERSIONS))
    save(folder, "m/11/model.onnx", b"broken")
    wait_until(lambda: client.index().get(("m", "11"), [""])[0] == "UNAVAILABLE", "the failure")
    assert client.run("m", ZERO) == 10
    save(folder, "m/11/model.onnx", plus(11))
    wait_until(lambda: ready_versions(client) == [11], "the new version")
    save(folder, "m/config.pbtxt", "version_policy { specific")
    wait_until(lambda: ("m", "") in client.index(), "the broken configuration")
    assert client.run("m", ZERO) == 11
    save(folder, "m/config.pbtxt", "version_policy { specific { versions: 2 } }")
    wait_until(lambda: client.run("m", ZERO) == 2, "the policy")


def test_each_failure_has_its_reason_everywhere(serve, tensorctl, refused, folder):
    warm_up = 'model_warmup { name: "w" inputs { key: "x" value { dims: 2 %s } } }'
    reasons = {
        'platform: "ensemble" ensemble_scheduling { step [] }': "does not support ensembles",
        "sequence_batching { }": "does not support sequence state",
        'backend: "python"': 'backend must be "onnxruntime", got "python"',
        'name: "other"': "name must be that of the folder",
        "max_bach_size: 1": "line 1, column 14",
        'input { name: "x" data_type: TYPE_INT8 }': "TYPE_INT8, and the model has TYPE_FP32",
        'max_batch_size: 2 input { name: "x" dims: [-1, 3] }': "[-1,-1,3] with the axis",
        'output { name: "z" }': 'unknown output "z"',
        'output { name: "y" label_filename: "../notes.txt" }': "must be a path below",
        "version_policy { specific { versions: 7 } }": "has no model file",
        warm_up % 'input_data_file: "short"': '"w": input "x": float32[1,2] needs 8 bytes',
    }
    files = {
        "notes.txt": "",
        "empty/readme": "",
        "good/1/any_name.onnx": plus(1),
        "good/warmup/x": bytes(8),
    }
    files["good/config.pbtxt"] = warm_up % 'input_data_file: "x"' + warm_up % "random_data: true"
    for number, config in enumerate(reasons):
        files |= {
            f"m{number}/config.pbtxt": config,
            f"m{number}/1/model.onnx": plus(1),
            f"m{number}/warmup/short": "abc",
        }
    server = serve(files)
    client, listing = (
        Door("http", server),
        tensorctl("models", env={"TENSORD_ADDRESS": server.address}).stdout,
    )
    index = {name: reason for (name, _), (_, reason) in client.index().items()}
    for number, reason in enumerate(reasons.values()):
        assert reason in index[f"m{number}"]
        assert reason in listing
        assert reason in tensorctl("check", folder / f"m{number}").stderr
        assert not client.is_model_ready(f"m{number}")
        with pytest.raises(tensord.Error) as caught:
            tensord.Client(server.address).run_model(f"m{number}", ZERO)
        assert reason in str(caught.value)
    with refused(client, "NOT_FOUND", "failed to load: .*ensembles"):
        client.run("m0", ZERO)
    lines = [" ".join(line.split()) for line in listing.splitlines()]
    assert lines[0].endswith("(x: float32[-1,-1]) -> y: float32[-1,-1]")
    assert (
        "notes.txt ignored a model file's name ends in .onnx, .binpb, .pb or .json, "
        "and a table's in .npy or .safetensors"
    ) in lines
    assert any(line.startswith("empty ignored the folder has no") for line in lines)
    assert client.is_server_ready()


def test_a_server_is_live_but_not_ready_while_it_loads(folder, tmp_path, tensorctl):
    save(folder, "a.onnx", plus(1))
    save(folder, "slow/1/model.onnx", counting())
    save(folder, "slow/warmup/n", np.int64(3 * 10**6).tobytes())
    save(
        folder,
        "slow/config.pbtxt",
        'model_warmup { inputs { key: "n" value { dims: 1 input_data_file: "n" } } }',
    )
    server = programs.Server(tmp_path / "log", [f"--models={folder}", "--http_listen=127.0.0.1:0"])
    try:
        address = server.wait_for_log(r"gRPC on (\S+)\s")[1]
        client = Door("http", server)
        assert client.run("a", ZERO) == 1
        assert tensorctl("health", env={"TENSORD_ADDRESS": address}).stdout == "NOT_SERVING\n"
        assert (client.is_server_live(), client.is_server_ready()) == (True, False)
        assert client.index()["slow", "1"] == ("LOADING", "")
        assert client.run("slow", {"n": np.array([3])}) == 3
        wait_until(client.is_server_ready, "readiness")
    finally:
        assert server.stop() == 0


def test_loading_by_request_is_off(door, refused):
    client = door({"m.onnx": plus(1)})
    for action in (client.load_model, client.unload_model):
        with refused(client, "UNAVAILABLE", "--allow_model_control"):
            action("m")
    assert client.is_model_ready("m")


def test_loading_by_request(door, refused, folder):
    client = door({"m.onnx": plus(1)}, "--allow_model_control")
    client.unload_model("m")
    time.sleep(1)
    assert client.index() == {("m", ""): ("UNAVAILABLE", "unloaded")}
    assert tensord.Client(client.server.address).server_info().memory_used_bytes == 0
    save(folder, "m.onnx", plus(2))
    client.load_model("m")
    assert client.run("m", ZERO) == 2
    save(folder, "m.onnx", b"broken")
    with refused(client, "INVALID_ARGUMENT", "failed to load"):
        client.load_model("m")
    assert client.run("m", ZERO) == 2

    save(folder.parent, "outside.onnx", plus(3))
    with refused(client, "INVALID_ARGUMENT", "only as it lies in the model folder"):
        client.load_model("new", config="{}", files={"file:1/model.onnx": b"bytes"})
    response = fetch(client.server, "/v2/repository/models/..%2Foutside/load", b"")
    assert (response.status, "unknown model" in json.loads(response.body)["error"]) == (404, True)
