"""The programs in client/examples. Node's are run by the npm package's own tests."""

import json
import os
import re
import sys

import pytest

from tests.support import programs

EXAMPLES = programs.ROOT / "client/examples"


@pytest.fixture
def output_of(server):
    def run(*command, path=()):
        environment = {
            "TENSORD_ADDRESS": server.address,
            "PYTHONPATH": programs.ROOT / "client/python",
            "PATH": os.pathsep.join([*map(os.path.dirname, path), os.environ["PATH"]]),
        }
        result = programs.run(*command, env=environment, timeout=600)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


def test_cpp(output_of):
    promised = re.findall(r"std::cout.*// (.*)", (EXAMPLES / "cpp/example.cc").read_text())
    assert output_of("tensord_example").splitlines() == promised


def test_python(output_of):
    printed = output_of(sys.executable, EXAMPLES / "python/example.py")
    numbers = [int(number) for number in re.findall(r"-?\d+", printed)]
    assert numbers == [1, 2, 2, -4, 0, 2, -3, 5, 5, 4, 0, 0, 2, 4, 0, 0, 2]


def test_grpcurl(output_of):
    printed = output_of(EXAMPLES / "grpcurl/example.sh", path=[programs.find_tool("grpcurl")])
    values = re.findall(r'"float_?val": (\[.*?\])', printed, re.DOTALL | re.IGNORECASE)
    assert list(map(json.loads, values)) == [[1, 2, 2], [4]]


def test_go(output_of):
    programs.find_tool("protoc-gen-go-grpc")
    assert output_of(EXAMPLES / "go/run.sh") == "[1 2 2]\n"


@pytest.mark.java
def test_java(output_of):
    assert output_of(EXAMPLES / "java/run.sh") == "[1.0, 2.0, 2.0]\n"
