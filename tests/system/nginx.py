"""Real nginx with the compose file's configuration, moved to loopback ports."""

import contextlib
import socket
import subprocess

from tests.support.programs import ROOT, find_tool, free_port, wait_until

TEMPORARY_PATHS = ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"]


def _replace_once(text, old, new):
    assert text.count(old) == 1, f"docker/nginx.conf should have one {old!r}"
    return text.replace(old, new)


@contextlib.contextmanager
def nginx_in_front_of(servers, folder):
    """Yields nginx's address."""
    program = find_tool("nginx")
    port = free_port()
    site = (ROOT / "docker/nginx.conf").read_text()
    site = _replace_once(site, "listen 50051", f"listen 127.0.0.1:{port}")
    for number, server in enumerate(servers, 1):
        site = _replace_once(site, f"tensord-{number}:50051", server.address)
    paths = "".join(f"{name}_temp_path {name};" for name in TEMPORARY_PATHS)
    config = folder / "nginx.conf"
    main = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}"
    config.write_text(f"{main} http {{ {paths}\n{site} }}")

    with subprocess.Popen([program, "-p", folder, "-c", config, "-e", "stderr"]) as process:

        def is_listening():
            assert process.poll() is None, "nginx exited"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            wait_until(is_listening, "nginx")
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()
