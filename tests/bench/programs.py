"""Starts the programs that are measured."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN_DIR = Path(os.environ.get("TENSORD_BIN_DIR", ROOT / "build" / "bin"))
TOOL_DIR = Path(os.environ.get("TENSORD_TOOL_DIR", ROOT / "build" / "tests" / "bin"))


@contextlib.contextmanager
def _running(command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def tensord(*flags):
    """A server's process, with its `address`."""
    command = [BIN_DIR / "tensord", "--listen=127.0.0.1:0", *flags]
    with _running(command, stderr=subprocess.PIPE) as process:
        for line in process.stderr:
            if found := re.search(r"HTTP on (\S+)", line):
                process.http_address = found[1]
            if found := re.search(r"listening on (\S+)", line):
                process.address = found[1]
                break
        yield process


@contextlib.contextmanager
def echo():
    """The echo's address."""
    with _running([TOOL_DIR / "echo_server"], stdout=subprocess.PIPE) as process:
        yield f"127.0.0.1:{process.stdout.readline().strip()}"


def memory_bytes(process, field):
    """VmRSS or VmHWM, of this process if `process` is None."""
    status = Path(f"/proc/{process.pid if process else 'self'}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) * 1024
