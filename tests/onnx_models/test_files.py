"""Model folders as people fill them, bad files, and bad calls."""

import subprocess

import numpy as np
import onnx
import pytest
import tensord

from tests.onnx_models.support import floats, parse
from tests.support.programs import BIN_DIR, wait_until

X = np.ones(300, "f4")


def adding(number):
    return parse("(float[n] x) => (float[300] y) {y = Add(x, w)}", w=X * number)


def save(path, model, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, format="protobuf", **options)
    return path


def with_data(path, number=1):
    return save(path, adding(number), save_as_external_data=True, location="data.bin")


def check(path):
    return subprocess.run(
        [BIN_DIR / "tensorctl", "check", path],
        capture_output=True,
        text=True,
        check=False,
        timeout=60,
    )


def refusal(path):
    result = check(path)
    assert result.returncode == 1
    return result.stderr


@pytest.fixture
def added(start_server, tmp_path):
    """Starts a server, and gives a function from a model's name to what it adds."""

    def start():
        client = tensord.Client(start_server(f"--models={tmp_path / 'models'}").address)
        return lambda name: client.run_model(name, x=X)["y"][0] - 1

    return start


def test_every_layout(added, tmp_path):
    places = {
        "a": "a.onnx",
        "B": "B.ONNX",
        "c.v1": "c.v1/model.onnx",
        "d": "d/onnx/model.onnx",
        "e": "e/10/model.onnx",
        "f": "f/1/model.onnx/model.onnx",
    }
    save(tmp_path / "models/e/9/model.onnx", adding(-1))
    for number, place in enumerate(places.values()):
        save(tmp_path / "models" / place, adding(number))
    assert list(map(added(), places)) == list(range(len(places)))


def test_a_download_cache_and_a_kubernetes_volume(added, tmp_path):
    with_data(tmp_path / "blobs/1234", 1)
    (tmp_path / "blobs/data.bin").rename(tmp_path / "blobs/5678")
    (tmp_path / "models/hub/onnx").mkdir(parents=True)
    with_data(tmp_path / "models/..2026/mounted.onnx", 2)
    links = {
        "hub/onnx/model.onnx": "../../../blobs/1234",
        "hub/onnx/data.bin": "../../../blobs/5678",
        "..data": "..2026",
        "mounted.onnx": "..data/mounted.onnx",
        "data.bin": "..data/data.bin",
    }
    for name, target in links.items():
        (tmp_path / "models" / name).symlink_to(target)
    assert list(map(added(), ["hub", "mounted"])) == [1, 2]


def test_a_new_version_takes_over_unless_it_is_broken(start_server, tmp_path):
    save(tmp_path / "m/1/model.onnx", adding(1))
    server = start_server(f"--models={tmp_path}")
    client = tensord.Client(server.address)
    save(tmp_path / "m/2/model.onnx", parse("(float x) => (float y) {y = Frobnicate(x)}"))
    wait_until(lambda: "Frobnicate" in server.log, "the refusal")
    assert client.run_model("m", x=X)["y"][0] == 2
    save(tmp_path / "m/3/model.onnx", adding(3))
    with client.session() as session:
        wait_until(lambda: session.run_model("m", x=X)["y"].numpy()[0] == 4, "the new version")


def test_check_prints_inputs_and_outputs(tmp_path):
    result = check(save(tmp_path / "m.onnx", adding(1)))
    assert (result.returncode, result.stdout) == (
        0,
        "input   x  float32[n]\noutput  y  float32[300]\n",
    )


def test_all_missing_operators_are_named_together(tmp_path):
    text = """(bool x) => (bool y) {
        a = com.microsoft.Unheard(x)
        y = If<then_branch = t () => (bool r) {r = Frobnicate(a)},
               else_branch = e () => (bool r) {r = Not(a)}>(x)
    }"""
    message = refusal(save(tmp_path / "m.onnx", parse(text)))
    assert '"Frobnicate" (domain "ai.onnx", opset 21)' in message
    assert '"Unheard" (domain "com.microsoft", opset 1)' in message


WHOLE = adding(1).SerializeToString()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "Git LFS pointer"),
        (WHOLE[: len(WHOLE) // 2], "cut short"),
        (WHOLE[:2], "cut short"),
        (b"", "empty"),
        (b"<!DOCTYPE html>", "not an ONNX file"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_what_is_no_model_is_named(tmp_path, content, cause):
    (tmp_path / "m.onnx").write_bytes(content)
    assert cause in refusal(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("location", "gone.bin", "missing"),
        ("location", "../secret.bin", "below the model's folder"),
        ("location", "{}/secret.bin", "below the model's folder"),
        ("location", "link.bin", "outside the model's folder"),
        ("offset", "4", "data.bin"),
        ("offset", "-4", "data.bin"),
        ("length", "4", "needs 1200 bytes"),
    ],
)
def test_external_data_stays_within_the_models_files(tmp_path, key, value, cause):
    path = with_data(tmp_path / "folder/m.onnx")
    X.tofile(tmp_path / "secret.bin")
    (tmp_path / "folder/link.bin").symlink_to("../secret.bin")
    model = onnx.load(path, load_external_data=False)
    next(
        it for it in model.graph.initializer[0].external_data if it.key == key
    ).value = value.format(tmp_path)
    path.write_bytes(model.SerializeToString())
    assert cause in refusal(path)


@pytest.mark.parametrize(("operator", "name"), [("TopK", "k"), ("ConstantOfShape", "value")])
def test_a_graph_in_place_of_a_tensor_is_refused(tmp_path, operator, name):
    graph = "g () => (float r) {r = Constant<value_float = 1.0>()}"
    model = parse(f"(int64[2] x) => (float[] y) {{y = {operator}<{name} = {graph}>(x)}}")
    assert f"attribute {name} has the wrong type" in refusal(save(tmp_path / "m.onnx", model))


def test_a_declared_size_that_no_tensor_can_have_is_refused(tmp_path):
    inputs = f"float[2, 3, 3] x, float[1, 15, 3] w, float[1, 15, {2**63 - 1}] r"
    model = parse(f"({inputs}) => (float[] y) {{y = GRU(x, w, r)}}")
    assert f"to {2**58}, got {2**63 - 1}" in refusal(save(tmp_path / "m.onnx", model))


def function(name, body):
    return f'<domain: "local", opset_import: ["": 21, "local": 1]> {name} (a) => (b) {{{body}}}'


DOUBLING = function("f20", "b = Neg(a)") + "".join(
    function(f"f{i}", f"c = local.f{i + 1}(a) b = local.f{i + 1}(c)") for i in range(20)
)


@pytest.mark.parametrize(
    ("functions", "cause"),
    [(function("f0", "b = local.f0(a)"), "cannot call itself"), (DOUBLING, "at most")],
    ids=["recursion", "doubling"],
)
def test_functions_are_bounded(tmp_path, functions, cause):
    assert cause in refusal(
        save(tmp_path / "m.onnx", parse("(float x) => (float y) {y = local.f0(x)}", 21, functions))
    )


def test_an_endless_loop_and_a_huge_constant_end_as_errors(serve):
    text = """(float x) => (float y) {
        y = Loop<body = b (int64 i, bool go, float a) => (bool go, float c) {
            c = Neg(a)
        }>("", yes, x)
    }"""
    with pytest.raises(tensord.DeadlineExceededError):
        serve(parse(text, yes=True))({"x": np.float32(1)}, timeout=0.3)
    text = "(float x) => (float[] y) {z = ConstantOfShape(shape) y = Add(x, z)}"
    with pytest.raises(tensord.ResourceExhaustedError):
        serve(parse(text, shape=[1 << 20, 1 << 17]))({"x": np.float32(1)})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"other": X}, '"other"; expected "x" or "at"'),
        ({"x": np.ones((2, 3), "f8")}, "float32.*float64"),
        ({"x": floats(2)}, r"\[batch,3\]"),
        ({"x": floats(2, 4)}, r"\[batch,3\]"),
        ({"x": floats(5, 3)}, "batch"),
        ({"at": np.int64([0, 3])}, "3"),
        ({"at": np.int64([0, -4])}, "-4"),
    ],
)
def test_a_wrong_call_is_told_what_the_model_expects(serve, change, message):
    run = serve(
        parse("(float[batch, 3] x, int64[batch] at) => (float[] y) {y = Gather<axis=1>(x, at)}")
    )
    with pytest.raises(tensord.InvalidArgumentError, match=message):
        run({"x": floats(2, 3), "at": np.int64([0, -3])} | change)


@pytest.mark.published
def test_a_model_above_2_gib_is_mapped(start_server, tmp_path):
    rows = 600 << 10
    with open(tmp_path / "data.bin", "wb") as data:
        data.seek((rows - 1) * 4096)
        np.arange(1024, dtype="f4").tofile(data)
    model = parse("(int64 at) => (float[1024] y) {y = Gather(w, at)}")
    table = model.graph.initializer.add(name="w", data_type=1, dims=[rows, 1024], data_location=1)
    table.external_data.add(key="location", value="data.bin")
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    server = start_server(f"--models={tmp_path}", "--memory_limit=4GiB")
    assert tensord.Client(server.address).run_model("m", at=-1)["y"].tolist() == list(range(1024))
    assert server.status("RssAnon") < 200 << 10
