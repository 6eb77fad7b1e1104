"""The server over loopback beside a bare echo, and its footprint."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.bench import programs

PAYLOAD = "x=float32[16777216]:2"
PAYLOAD_BYTES = 64 << 20


def measure(options):
    with programs.tensord() as server, programs.echo() as echo:
        command = [
            programs.TOOL_DIR / "service_bench",
            f"--tensord={server.address}",
            f"--echo={echo}",
            f"--rounds={options.rounds}",
            f"--only={options.only.pattern}",
        ]
        for line in subprocess.check_output(command, text=True).splitlines():
            row = json.loads(line)
            yield {
                "name": row["name"],
                "ours": row["seconds"],
                "peers": {"echo": row["echo_seconds"]},
            }


def tensorctl(server, *arguments):
    command = [programs.BIN_DIR / "tensorctl", *arguments, f"--address={server.address}"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def processor_seconds(process):
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def start_up_seconds():
    start = time.perf_counter()
    with programs.tensord():
        return time.perf_counter() - start


def peak_above_idle(*arguments):
    with programs.tensord() as server, tempfile.TemporaryDirectory() as folder:
        idle = programs.memory_bytes(server, "VmRSS")
        for _ in range(3):
            tensorctl(server, *arguments, "-o", f"{folder}/y.npy")
        return programs.memory_bytes(server, "VmHWM") - idle


def chain_peak_above_idle(length):
    names = ["x", *(f"n{position}" for position in range(length))]
    nodes = [
        {"name": name, "kernel": ("Neg", "Abs", "Sqrt")[i % 3], "inputs": {"x": names[i]}}
        for i, name in enumerate(names[1:])
    ]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump({"nodes": nodes, "outputs": names[-1:]}, file)
        file.flush()
        return peak_above_idle("graph", file.name, PAYLOAD)


def measure_footprint(options):
    start_up = statistics.median(start_up_seconds() for _ in range(options.rounds))
    yield {"name": "From start to listening", "ours": start_up, "peers": {}}
    with programs.tensord() as server:
        tensorctl(server, "run", "Log", "x=1")
        time.sleep(4)
        before = processor_seconds(server)
        time.sleep(5)
        yield {
            "name": "Processor time per idle second",
            "ours": (processor_seconds(server) - before) / 5,
            "peers": {},
        }
        yield {
            "name": "Idle memory",
            "ours": programs.memory_bytes(server, "VmRSS"),
            "peers": {},
            "unit": "bytes",
        }
    single = peak_above_idle("run", "Log", PAYLOAD)
    yield {
        "name": "Peak above idle, Log on 64 MiB",
        "ours": single,
        "peers": {"payload": PAYLOAD_BYTES},
        "unit": "bytes",
    }
    yield {
        "name": "Peak above idle, 100 nodes on 64 MiB",
        "ours": chain_peak_above_idle(100),
        "peers": {"one kernel": single},
        "unit": "bytes",
    }
