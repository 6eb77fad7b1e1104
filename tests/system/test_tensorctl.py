"""tensorctl's commands, options and exit codes, and the C++ example."""

import json
import os
import pty
import re
import signal
import subprocess
from contextlib import suppress

import pytest

from tests.support import programs

CLAMP = {
    "inputs": [{"name": "x", "dtype": "DT_FLOAT", "shape": {"dim": [{"size": -1}]}}],
    "constants": {"limit": {"floatVal": [2]}},
    "nodes": [{"name": "y", "kernel": "Minimum", "inputs": {"a": "x", "b": "limit"}}],
    "outputs": ["y"],
    "formatVersion": 1,
}


@pytest.fixture
def ctl(tensorctl, server, tmp_path):
    def run(*args, **options):
        return tensorctl(*args, env={"TENSORD_ADDRESS": server.address}, cwd=tmp_path, **options)

    return run


def values(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line)["values"] for line in result.stdout.splitlines()]


def on_terminal(server, *args, typed=""):
    ours, theirs = pty.openpty()
    command = [programs.BIN_DIR / "tensorctl", "-a", server.address, *args]
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    shown = b""
    with subprocess.Popen(command, env=programs.environment(), **streams):
        os.close(theirs)
        os.write(ours, typed.encode())
        with suppress(OSError):  # How a terminal says that its other side has closed.
            while block := os.read(ours, 65536):
                shown += block
    os.close(ours)
    return shown.decode().replace("\r\n", "\n")


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("Minimum a=[1,5,3] b=2", [[1, 2, 2]]),
        ("TopK x=[1,5,3] k=2", [[5, 3], [1, 2]]),
        ("Concat 0=[1] 1=[2,3] axis=0", [[1, 2, 3]]),
        ("Einsum 0=[1,2] 1=[3,4] equation=i,i->", [11]),
        ("Log x=[0,-1]", [["-Infinity", "NaN"]]),
        ("Identity x=int64:9007199254740993", [9007199254740993]),
        ('StaticRegexReplace x="a1" pattern=[0-9] rewrite=7 replaceGlobal=true', ["a7"]),
    ],
)
def test_run(ctl, call, expected):
    assert values(ctl("run", *call.split())) == expected


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("", 2, "Usage:"),
        ("rnu Relu", 2, 'did you mean "run"'),
        ("run", 2, "name the kernel"),
        ("run Relu x=1 --adress=a", 2, 'did you mean "address"'),
        ("run Relu x=1 -o", 2, "-o needs a value"),
        ("run Relu x=1 --timeout=soon", 2, "--timeout: must be a time"),
        ("run Relu x=1 --format=xml", 2, "unknown format"),
        ("run Relu x=[1, 2]", 2, "needs quotes"),
        ("run Relu x=1 x=2", 2, "given twice"),
        ("run Relu z=1", 2, 'unknown input or attribute "z"'),
        ("run Relu x=[[1,2],[3]]", 2, "x: line 1, column 8: ragged"),
        ("run Relu x=@none.npy", 2, "none.npy: No such file"),
        ("run Relu x=some.npy", 2, "write @some.npy"),
        ("run Add a=@- b=@-", 2, "only once"),
        ("run Relu x=1 -o y.txt", 2, ".npy or .json"),
        ("run Relu x=1 -o no/y.npy", 2, "no folder"),
        ("run TopK x=[1] k=1 -o y.npy", 2, "values, indices"),
        ("health now", 2, "unexpected argument"),
        ("bench Relu x=1 -c 0", 2, "from 1 to"),
        ("graph none.json", 2, "No such file"),
        ("run relu x=1", 1, 'did you mean "Relu"'),
        ("run Add a=[1,2] b=[1,2,3]", 1, "INVALID_ARGUMENT"),
        ("bench Add a=[1,2] b=[1,2,3]", 1, "INVALID_ARGUMENT"),
        ("model none x=1", 1, "NOT_FOUND"),
        ("health --address=unix:no-socket", 3, "cannot reach unix:no-socket"),
        ("run Relu x=1 --timeout=1ns", 3, "DEADLINE_EXCEEDED"),
    ],
)
def test_failures(ctl, tmp_path, words, code, message):
    result = ctl(*words.split(), input="1")
    assert (result.returncode, result.stdout) == (code, "")
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "pattern"),
    [
        ("--help", r"--tls_ca=FILE"),
        ("--version", r"^tensorctl \d+\.\d+\.\d+$"),
        ("health", r"^SERVING$"),
        ("info", r"^largest message +256 MiB$"),
        ("info --format=json", r'"max_request_bytes":"268435456"'),
        ("kernels", r"^Minimum +\w"),
        ("kernels TopK", r"^  k +integer"),
        ("kernels Relu --format=json", r'^{"name":"Relu"'),
        ("run Abs x=int8:[-1,2] --format=literal", r"^int8\[2\]:\[1,2\]$"),
    ],
)
def test_prints(ctl, words, pattern):
    result = ctl(*words.split())
    assert result.returncode == 0, result.stderr
    assert re.search(pattern, result.stdout, re.MULTILINE), result.stdout


@pytest.mark.parametrize("kernel", ["Conv2D", "StringSplit", "Einsum"])
def test_a_shell_runs_the_example_of_a_kernel(ctl, server, kernel):
    example = ctl("kernels", kernel).stdout.splitlines()[-1]
    path = {"PATH": programs.BIN_DIR, "TENSORD_ADDRESS": server.address}
    assert values(programs.run("/bin/sh", "-c", example, env=path))


def test_graphs_and_models(ctl, start_server, tmp_path):
    (tmp_path / "clamp.json").write_text(json.dumps(CLAMP))
    address = f"--address={start_server(f'--models={tmp_path}').address}"
    assert values(ctl("graph", "clamp.json", "x=[1,5]")) == [[1, 2]]
    assert values(ctl("model", "clamp", "x=[1,5]", address)) == [[1, 2]]
    assert "(x: float32[-1]) -> y" in ctl("models", address).stdout
    script = "y = model clamp x=[1,5]\nz = graph clamp.json x=y\nread z"
    assert values(ctl("session", address, input=script)) == [[1, 2]]


def test_session(ctl, tmp_path):
    script = """\ufeff# As Windows saves it.
        x = put [1, 5, 3]
        x = Add a=x b=1  # The name moves on.
        best, where = TopK x=x k=2
        release x
        read best
        read where where.json
        describe where
        text = put ["a # b", "c\\" ]"]
        read text
    """
    (tmp_path / "script").write_text(script, newline="\r\n")
    best, where, text = map(json.loads, ctl("session", "script").stdout.splitlines())
    assert best["values"] == [6, 4]
    assert where == {"name": "where", "dtype": "int32", "shape": [2]}
    assert text["values"] == ["a # b", 'c" ]']
    assert json.loads((tmp_path / "where.json").read_text())["values"] == [1, 2]


@pytest.mark.parametrize(
    ("statement", "code", "message"),
    [
        ("y = Add a=x b=[1,2,3]", 1, "line 2: "),
        ("y = Relu x=z", 2, 'line 2: x: unknown tensor "z"'),
        ("y, z = Relu x=x", 2, "2 names"),
        ("Relu x=x", 2, "expected one of"),
        ("read", 2, "expected one of"),
        ("release x x", 2, "unknown tensor"),
    ],
)
def test_a_script_stops_at_its_first_failure(ctl, statement, code, message):
    result = ctl("session", input=f"x = put [1,2]\n{statement}\nread x\n")
    assert (result.returncode, result.stdout) == (code, "")
    assert message in result.stderr


def test_a_session_on_a_terminal_goes_on_after_a_failure(server):
    shown = on_terminal(server, "session", typed="x = Nope\nx = Neg x=7\nread x\n\x04")
    assert "NOT_FOUND" in shown
    assert "x: float32[]\n-7\n" in shown


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("Identity x=[[1,-2.5],[30,4]]", "y: float32[2,2]\n[[   1, -2.5],\n [  30,    4]]\n"),
        ('Identity x=["é","\\u001b"]', 'y: string[2]\n[     "é", "\\u001b"]\n'),
        (
            "Range start=0 stop=1000 step=1 dtype=int32",
            "y: int32[1000]\n[  0,   1,   2, ..., 997, 998, 999]\n",
        ),
    ],
)
def test_a_terminal_gets_an_aligned_array(server, call, expected):
    assert on_terminal(server, "run", *call.split()) == expected


def test_a_terminal_gets_a_progress_bar_and_a_short_result(server):
    shown = on_terminal(server, "run", "Identity", f"x=float32[{','.join(['4'] * 12)}]:1")
    assert re.search(r"receiving \[#* +\] .* of 64 MiB", shown)
    assert shown.count("\n") < 200


def test_bench(ctl):
    result = ctl("bench", "Log", "x=float32[256]:1", "--concurrency=2", "--duration=200ms")
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert (report["failed"], report["first_error"]) == (0, None)
    assert report["calls_per_second"] == pytest.approx(report["calls"] / report["seconds"], 0.02)
    assert report["bytes_per_second"] == pytest.approx(2048 * report["calls_per_second"], 0.02)
    latency = report["latency_ms"]
    assert 0 < latency["p50"] <= latency["p90"] <= latency["p99"] <= latency["max"]


def test_bench_counts_failures_and_ends_on_an_interrupt(start_server):
    server = start_server()
    command = ["bench", "Log", "x=1", "-c", "50", "-d", "60s", "--max_attempts=1"]
    command = [programs.BIN_DIR / "tensorctl", "-a", server.address, *command]
    with subprocess.Popen(command, env=programs.environment(), stdout=subprocess.PIPE) as bench:
        threads = f"/proc/{bench.pid}/task"
        programs.wait_until(lambda: len(os.listdir(threads)) > 50, "the callers to start")
        server.stop(signal.SIGKILL)
        bench.send_signal(signal.SIGINT)
        report = json.loads(bench.stdout.read())
    assert bench.returncode == 3
    assert 0 < report["failed"] <= report["calls"]
    assert report["seconds"] < 60


def test_tls_and_token(tensorctl, start_server, certs, other_certs, tmp_path):
    token, wrong = tmp_path / "token", tmp_path / "wrong"
    token.write_text("secret\r\n")
    wrong.write_text("guess")
    guards = [*certs.server_flags, f"--tls_client_ca={certs.ca}", f"--token_file={token}"]
    good = {
        "TENSORD_ADDRESS": start_server(*guards).address,
        "TENSORD_TLS_CA": certs.ca,
        "TENSORD_TLS_CERT": certs.client.cert,
        "TENSORD_TLS_KEY": certs.client.key,
        "TENSORD_TOKEN_FILE": token,
    }
    for options, code in [
        ([], 0),
        (["--tls_server_name=localhost"], 0),
        ([f"--token_file={wrong}"], 1),
        (["--tls_server_name=another"], 3),
        ([f"--tls_ca={other_certs.ca}"], 3),
    ]:
        assert tensorctl("info", *options, env=good).returncode == code, options
    assert tensorctl("info", "-a", good["TENSORD_ADDRESS"]).returncode == 3
    mismatched = tensorctl("info", f"--tls_key={other_certs.client.key}", env=good)
    assert mismatched.returncode == 2 and "must be the unencrypted key" in mismatched.stderr


def test_the_cpp_example_prints_what_its_comments_say(server):
    source = (programs.ROOT / "client/examples/cpp/example.cc").read_text()
    result = programs.run("tensord_example", env={"TENSORD_ADDRESS": server.address})
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == re.findall(r";  // (\S+)", source)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("mod", ["model ", "models "]),
        ("run --form", ["--format "]),
        ("run Minim", ["Minimum "]),
        ("run TopK x=1 s", ["sorted="]),
        ("run TopK x=", []),
        ("-a unix:/nonexistent run Minim", []),
    ],
)
def test_completion(tensorctl, server, typed, offered):
    assert "-C 'tensorctl --complete' tensorctl" in tensorctl("completion").stdout
    line = f"tensorctl {typed}"
    environment = {
        "COMP_LINE": f"{line} more",
        "COMP_POINT": str(len(line)),
        "TENSORD_ADDRESS": server.address,
    }
    result = tensorctl("--complete", "tensorctl", env=environment)
    assert (result.stdout.splitlines(), result.stderr) == (offered, "")


def test_completion_within_the_program_name(tensorctl):
    environment = {"COMP_LINE": "tensorctl run", "COMP_POINT": "4"}
    result = tensorctl("--complete", "tensorctl", env=environment)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
