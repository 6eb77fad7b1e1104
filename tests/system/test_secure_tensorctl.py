"""TLS and the token from the side of tensorctl, and so of the C++ client."""

import json

import pytest

OK, REFUSED, UNREACHABLE = 0, 1, 3


@pytest.fixture
def settings(certs, tmp_path):
    """What a client needs to get into `fortress`."""
    (tmp_path / "token").write_text("secret\n", encoding="utf-8-sig", newline="\r\n")
    identity = {"tls_cert": certs.client.cert, "tls_key": certs.client.key}
    return {"tls_ca": certs.ca, **identity, "token_file": tmp_path / "token"}


@pytest.fixture
def fortress(start_server, certs, settings):
    guards = [f"--tls_client_ca={certs.ca}", f"--token_file={settings['token_file']}"]
    return start_server(*certs.server_flags, *guards)


def test_each_missing_or_wrong_credential_is_refused(
    tensorctl, fortress, settings, other_certs, tmp_path
):
    (tmp_path / "wrong").write_text("guess")
    stranger = {"tls_cert": other_certs.client.cert, "tls_key": other_certs.client.key}
    cases = [
        ("everything right", {}, OK),
        ("no token", {"token_file": None}, REFUSED),
        ("wrong token", {"token_file": tmp_path / "wrong"}, REFUSED),
        ("wrong authority", {"tls_ca": other_certs.ca}, UNREACHABLE),
        ("wrong server name", {"tls_server_name": "other.test"}, UNREACHABLE),
        ("no client certificate", {"tls_cert": None, "tls_key": None}, UNREACHABLE),
        ("a stranger's certificate", stranger, UNREACHABLE),
        ("plaintext", {"tls_ca": None, "tls_cert": None, "tls_key": None}, UNREACHABLE),
    ]
    for name, changes, status in cases:
        flags = [f"--{flag}={value}" for flag, value in (settings | changes).items() if value]
        connection = [f"--address={fortress.address}", "--max_attempts=1", *flags]
        result = tensorctl("run", "Relu", "x=[-1,2]", *connection)
        assert result.returncode == status, f"{name}: {result.stderr}"
        if status == OK:
            assert json.loads(result.stdout)["values"] == [0, 2]


def test_the_image_s_health_check_works_from_the_environment(tensorctl, fortress, settings):
    del settings["token_file"]
    env = {f"TENSORD_{name.upper()}": value for name, value in settings.items()}
    result = tensorctl("health", env={"TENSORD_ADDRESS": fortress.address, **env})
    assert result.returncode == OK, result.stderr
