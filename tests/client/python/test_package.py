"""The package as users install it, with old and new dependencies."""

import shutil
import subprocess
import sys

import pytest
import tensord
from google.protobuf import descriptor_pb2
from tensord.v1 import compute_pb2, tensor_pb2

from tests.support import programs

EXAMPLE = programs.ROOT / "client/examples/python/example.py"
PYTORCH = """
import tensord, torch
x = torch.arange(6.0, requires_grad=True).reshape(2, 3).T
for tensor in x, x.bfloat16(), torch.nn.Parameter(x):
    assert tensord.Client().run("Neg", x=tensor).tolist() == (-x).tolist()
"""


def succeed(*command, **options):
    result = programs.run(*command, timeout=600, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_stubs_are_current(tmp_path):
    """If not, run scripts/update-python-stubs."""
    command = ["protoc", f"-o{tmp_path}/set", "tensord/v1/tensor.proto", "tensord/v1/compute.proto"]
    subprocess.run(command, cwd=programs.ROOT / "proto", check=True)
    files = descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file

    def forget_json_names(messages):
        for message in messages:
            forget_json_names(message.nested_type)
            for field in message.field:
                field.ClearField("json_name")

    for file, module in zip(files, [tensor_pb2, compute_pb2], strict=True):
        forget_json_names(file.message_type)
        assert file == descriptor_pb2.FileDescriptorProto.FromString(
            module.DESCRIPTOR.serialized_pb
        )


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_runs_outside_the_checkout(start_server, tmp_path, source):
    (tmp_path / "models").mkdir()
    graph = tensord.Graph()
    graph.output(y=-graph.input("x", "f4", [None]))
    graph.save(tmp_path / "models/negate.binpb")
    server = start_server(f"--models={tmp_path / 'models'}")
    copy = tmp_path / "repository"
    shutil.copytree(programs.ROOT / "client/python", copy / "client/python")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    if source == "wheel":
        succeed(*pip, "wheel", *offline, "--wheel-dir", tmp_path, copy / "client/python")
        (target,) = tmp_path.glob("*.whl")
    else:
        git = [
            shutil.which("git"),
            "-C",
            copy,
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@test",
        ]
        for command in ["init"], ["add", "."], ["commit", "--message=test"]:
            succeed(*git, *command)
        target = f"git+{copy.as_uri()}#subdirectory=client/python"
    succeed(*pip, "install", *offline, "--target", tmp_path / "site", target)
    assert (tmp_path / "site/tensord/py.typed").exists()
    environment = {"PYTHONPATH": tmp_path / "site", "TENSORD_ADDRESS": server.address}
    succeed(sys.executable, EXAMPLE, env=environment, cwd=tmp_path)
    program = "import tensord; assert tensord.Client().run_model('negate', x=[2])['y'] == -2"
    succeed(sys.executable, "-c", program, env=environment, cwd=tmp_path)


@pytest.mark.parametrize("arguments", [[EXAMPLE], ["-c", PYTORCH]], ids=["example", "pytorch"])
def test_with_the_newest_dependencies(server, arguments):
    python = programs.CACHE / "peers/bin/python"
    if not python.exists():
        pytest.skip("needs conda-forge's Python packages")
    environment = {"PYTHONPATH": programs.ROOT / "client/python", "TENSORD_ADDRESS": server.address}
    succeed(python, "-W", "error::DeprecationWarning:tensord", *arguments, env=environment)
