"""Reflection and health, through the real grpcurl."""

import functools
import json

import pytest

from tests.support import programs

MINIMUM = '{"kernel":"Minimum","inputs":{"a":{"floatVal":[1,5,3]},"b":{"floatVal":[2]}}}'
EXECUTE = "tensord.v1.Compute/Execute"


@pytest.fixture(scope="module")
def grpcurl():
    return functools.partial(programs.run, programs.find_tool("grpcurl"))


def values(result):
    assert result.returncode == 0, result.stderr
    tensor = json.loads(result.stdout)["tensor"]
    return tensor.get("float_val") or tensor["floatVal"]  # grpcurl's versions differ.


def test_the_services_are_listed_and_described(grpcurl, server):
    services = grpcurl("-plaintext", server.address, "list").stdout.split()
    assert {"tensord.v1.Compute", "grpc.health.v1.Health"} <= set(services)
    description = grpcurl("-plaintext", server.address, "describe", "tensord.v1.Compute.Execute")
    assert "returns ( stream .tensord.v1.OutputChunk )" in description.stdout


@pytest.mark.parametrize("service", ["", "tensord.v1.Compute"])
def test_health(grpcurl, server, service):
    request = json.dumps({"service": service})
    result = grpcurl("-plaintext", "-d", request, server.address, "grpc.health.v1.Health/Check")
    assert json.loads(result.stdout) == {"status": "SERVING"}


def test_a_call(grpcurl, server):
    assert values(grpcurl("-plaintext", "-d", MINIMUM, server.address, EXECUTE)) == [1, 2, 2]


def test_reflection_needs_no_token_but_a_call_does(grpcurl, start_server, certs, tmp_path):
    (tmp_path / "token").write_text("secret\n")
    server = start_server(*certs.server_flags, f"--token_file={tmp_path / 'token'}")
    trusting = functools.partial(grpcurl, "-cacert", certs.ca)
    call = ["-d", MINIMUM, server.address, EXECUTE]
    assert "tensord.v1.Compute" in trusting(server.address, "list").stdout
    assert "Unauthenticated" in trusting(*call).stderr
    assert values(trusting("-H", "authorization: Bearer secret", *call)) == [1, 2, 2]
