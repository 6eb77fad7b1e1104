"""The bearer token."""

import threading

import pytest
from grpc import StatusCode

from tests.support.programs import wait_until
from tests.system.raw_client import COMPUTE, SERVING, RawClient, methods, status_of, try_call

TOKEN = "open-sesame"


@pytest.fixture
def token_file(tmp_path):
    path = tmp_path / "token"
    path.write_text(f"{TOKEN}\n", encoding="utf-8-sig", newline="\r\n")
    return path


@pytest.fixture
def guarded(start_server, token_file):
    return start_server(f"--token_file={token_file}", "--log_level=debug")


@pytest.mark.parametrize("token", [None, "wrong", TOKEN[:-1], TOKEN + "x"])
def test_every_method_needs_the_token(guarded, token):
    with RawClient(guarded.address, token=token) as client:
        for name in methods(COMPUTE):
            call = client.stream(COMPUTE, name, [{}])
            assert call.code() == StatusCode.UNAUTHENTICATED, name
            assert TOKEN not in call.details()


def test_the_token_lets_a_call_in(guarded):
    assert try_call(guarded.address, token=TOKEN) == StatusCode.OK


def test_health_needs_no_token(guarded):
    with RawClient(guarded.address) as client:
        assert client.health() == SERVING


def test_the_refusal_does_not_wait_for_the_body(guarded):
    refused = threading.Event()

    def held_back():
        refused.wait()
        yield {}

    with RawClient(guarded.address) as client:
        code = status_of(lambda: list(client.stream(COMPUTE, "Execute", held_back())))
        refused.set()
    assert code == StatusCode.UNAUTHENTICATED


def test_a_new_token_is_picked_up(guarded, token_file):
    token_file.write_text("rotated\n")
    wait_until(lambda: try_call(guarded.address, token="rotated") == StatusCode.OK, "the new token")
    assert try_call(guarded.address, token=TOKEN) == StatusCode.UNAUTHENTICATED


def test_losing_the_file_does_not_open_the_server(guarded, token_file):
    token_file.unlink()

    def noticed():
        assert try_call(guarded.address) == StatusCode.UNAUTHENTICATED
        assert try_call(guarded.address, token=TOKEN) == StatusCode.OK
        return "keeping the last token" in guarded.log

    wait_until(noticed, "the server to miss the file")


def test_no_token_reaches_the_log(guarded):
    try_call(guarded.address, token=TOKEN)
    try_call(guarded.address, token="mistyped")
    guarded.stop()
    assert TOKEN not in guarded.log
    assert "mistyped" not in guarded.log


@pytest.mark.parametrize(
    ("host", "guard", "warns"),
    [
        ("127.0.0.1", "nothing", False),
        ("localhost", "nothing", False),
        ("0.0.0.0", "nothing", True),
        ("0.0.0.0", "tls", True),
        ("0.0.0.0", "token", False),
        ("0.0.0.0", "client certificates", False),
    ],
)
def test_an_open_server_warns(start_server, certs, token_file, host, guard, warns):
    flags = {
        "nothing": [],
        "tls": certs.server_flags,
        "token": [f"--token_file={token_file}"],
        "client certificates": [*certs.server_flags, f"--tls_client_ca={certs.ca}"],
    }
    server = start_server(f"--listen={host}:0", *flags[guard])
    server.stop()
    assert ("no authentication" in server.log) == warns
