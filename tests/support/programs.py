"""Starts the real programs for tests: tensord, tensorctl and other people's tools."""

import os
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BIN_DIR = Path(os.environ.get("TENSORD_BIN_DIR", ROOT / "build" / "bin")).resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tensord"

# For anything that should happen at once, on a slow and busy machine.
TIMEOUT = 60


def wait_until(condition, what):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def find_tool(name):
    """The path of a program that `scripts/test` installs. Skips the test if there is none."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", str(CACHE / "tools/bin")])
    return shutil.which(name, path=path) or pytest.skip(f"needs {name}")


def environment(extra=None):
    """This process's environment without the user's own settings for tensord."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("TENSORD_")}
    return inherited | {name: str(value) for name, value in (extra or {}).items()}


def run(program, *args, env=None, **options):
    """Runs `program`, which is a path or the name of one of ours, to its end."""
    options = {"capture_output": True, "text": True, "timeout": TIMEOUT, **options}
    command = [BIN_DIR / program, *map(str, args)]
    return subprocess.run(command, env=environment(env), check=False, **options)


class Server:
    """A running tensord. Unless told where to listen, it takes a free loopback port."""

    def __init__(self, log_file, flags, env=None, under=()):
        self._log_file = log_file
        with open(log_file, "wb") as log:
            self.process = subprocess.Popen(
                [*under, BIN_DIR / "tensord", *map(str, flags)],
                env=environment({"TENSORD_LISTEN": "127.0.0.1:0", **(env or {})}),
                stdin=subprocess.DEVNULL,
                stderr=log,
            )

    @property
    def log(self):
        return self._log_file.read_text(encoding="utf-8")

    def wait_for_log(self, pattern):
        def find():
            exited = self.process.poll() is not None
            match = re.search(pattern, self.log)
            assert match or not exited, f"the server exited:\n{self.log}"
            return match

        return wait_until(find, f"the server to log {pattern}")

    @property
    def address(self):
        return self.wait_for_log(r'listening on ([^\s",]+)[\s",]')[1]

    @property
    def port(self):
        return int(self.address.rpartition(":")[2])

    @property
    def metrics_address(self):
        return self.wait_for_log(r'metrics on ([^\s",]+)[\s",]')[1]

    @property
    def http_address(self):
        return self.wait_for_log(r'HTTP on ([^\s",]+)[\s",]')[1]

    def status(self, field):
        """A number from /proc/PID/status, where sizes are in KiB."""
        text = Path(f"/proc/{self.process.pid}/status").read_text(encoding="utf-8")
        return int(re.search(rf"^{field}:\s*(\d+)", text, re.MULTILINE)[1])

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        return self.process.wait(TIMEOUT)
