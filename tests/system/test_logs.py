"""What the log holds, and what a caller cannot put in it."""

import json
import re
from datetime import datetime

from tests.support import programs
from tests.system.raw_client import RawClient, status_of, try_call

AWKWARD_NAME = 'x"}\n{"level":"forged"} \x1b[2J {} %s \\'


def records(log):
    parsed = [json.loads(line) for line in log.splitlines()]
    for record in parsed:
        assert record.keys() == {"time", "level", "message"}
        assert record["level"] in ("debug", "info", "warning", "error")
        datetime.strptime(record["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
    return parsed


def log_of_awkward_calls(start_server, *flags):
    server = start_server("--log_level=debug", *flags)
    with RawClient(server.address) as client:
        client.run("Relu", x=[123456.0])
        status_of(lambda: client.run("Add", a=[123456.0] * 2, b=[123456.0] * 3))
        status_of(lambda: client.run(AWKWARD_NAME))
        status_of(lambda: client.run("Relu", **{AWKWARD_NAME: [1]}))
    server.stop()
    return server.log


def test_json_is_one_record_per_line(start_server):
    log = log_of_awkward_calls(start_server, "--log_format=json")
    assert any("listening on" in record["message"] for record in records(log))


def test_text_is_one_record_per_line(start_server):
    log = log_of_awkward_calls(start_server)
    assert "\x1b" not in log
    for line in log.splitlines():
        assert re.match(r"\S+Z (debug|info|warning|error) ", line)


def test_no_tensor_data_is_logged(start_server):
    assert "123456" not in log_of_awkward_calls(start_server)


def test_grpc_s_own_messages_are_json_too(start_server, certs):
    # To current gRPC, a failed handshake is routine.
    server = start_server("--log_format=json", "--log_level=debug", *certs.server_flags)
    try_call(server.address)
    server.wait_for_log("grpc: .*[Hh]andshake")
    server.stop()
    assert records(server.log)


def test_a_failed_start_is_json_too():
    result = programs.run("tensord", "--log_format=json", "--token_file=/no/such/file")
    assert records(result.stderr)[-1]["level"] == "error"
