"""The TensorFlow.js backend beside the stock ones. The programs are in client/node/bench."""

import json
import subprocess

from tests.bench import programs


def _rows(program, options, *flags):
    command = ["node", f"build/bench/{program}.js", f"--only={options.only.pattern}", *flags]
    folder = programs.ROOT / "client/node"
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        yield from (json.loads(line) for line in process.stdout if line.startswith("{"))
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)


def measure_models(options):
    """With one worker, since the WebAssembly backend has one thread under Node."""
    for row in _rows("models", options, f"--rounds={options.rounds}", "--workers=1"):
        seconds = {backend: ms / 1e3 for backend, ms in row["ms"].items()}
        yield {"name": row["name"], "ours": seconds.pop("tensord"), "peers": seconds}


def measure_kernels(options, peer, *flags):
    """With three rounds, since the CPU backend takes seconds for some."""
    for row in _rows("kernels", options, "--rounds=3", *flags):
        yield {"name": row["name"], "ours": row["ms"] / 1e3, "peers": {peer: row["peerMs"] / 1e3}}
