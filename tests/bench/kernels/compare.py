"""Times the kernel cases in process: tensord, NumPy, PyTorch and ONNX Runtime, taking turns."""

import contextlib
import json
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.bench.kernels.cases import CASES
from tests.bench.programs import TOOL_DIR
from tests.bench.turns import Runner

PEERS = {"numpy": "NumPy", "torch": "PyTorch", "packed": "PyTorch, packed", "onnx": "ONNX Runtime"}
DTYPES = {
    "float32": "DT_FLOAT",
    "int32": "DT_INT32",
    "bool": "DT_BOOL",
    "complex64": "DT_COMPLEX64",
}
ROUND_SECONDS = 0.015

# ONNX Runtime and NumPy's OpenBLAS have no such switch, so they sit out or keep their advantage.
AVX2_ONLY = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def start(name, threads, avx2):
    if name == "tensord":
        command = [TOOL_DIR / "kernel_runner", threads, *(["avx2"] if avx2 else [])]
    else:
        command = [sys.executable, "-m", "tests.bench.kernels.peer_runner", name, threads]
    return contextlib.closing(Runner(command, threads, AVX2_ONLY if avx2 else {}))


def write_case(case, folder):
    random = np.random.default_rng(0)
    request = {"inputs": {}, "graph": {"constants": {}, "outputs": [f"n{len(case.nodes) - 1}"]}}
    request["graph"]["nodes"] = [
        {"name": f"n{position}", "kernel": kernel, "inputs": inputs, "attrs": attrs}
        for position, (kernel, inputs, attrs) in enumerate(case.nodes)
    ]
    for name, make in case.inputs.items():
        array = make(random)
        np.save(folder / f"{name}.npy", array)
        array.tofile(folder / f"{name}.bin")
        tensors = request["graph"]["constants"] if name in case.weights else request["inputs"]
        tensors[name] = {
            "dtype": DTYPES[array.dtype.name],
            "tensorShape": {"dim": [{"size": size} for size in array.shape]},
        }
    (folder / "request.json").write_text(json.dumps(request))
    (folder / "name").write_text(case.name)


def check_agreement(case, folder, peer):
    theirs = np.load(folder / f"{peer}.out.npy").ravel()
    ours = np.fromfile(folder / "tensord.out", "i4" if theirs.dtype == "i8" else theirs.dtype)
    if theirs.dtype == bool:
        # A comparison may fall either way where its sides differ only by rounding.
        agrees = np.count_nonzero(ours != theirs) <= 1e-6 * theirs.size
    else:
        agrees = np.abs(ours - theirs).max() <= case.tolerance * np.abs(theirs).max()
    if not agrees:
        sys.exit(f"{case.name}: the result differs from {PEERS[peer]}'s")


def time_case(case, runners, folder, rounds):
    repeats = {}
    for name, runner in runners.items():
        if name != "tensord" and getattr(case, name) is None:
            continue
        if (answer := runner.ask(f"load {folder}")) != "ok":
            sys.exit(f"{case.name}: {name} failed: {answer}")
        if name != "tensord":
            check_agreement(case, folder, name)
        repeats[name] = max(1, round(ROUND_SECONDS / float(runner.ask("time 1", "time 1"))))
    times = {name: [] for name in repeats}
    for _ in range(rounds):
        for name, count in repeats.items():
            # The first run of a turn brings the data back into the cache.
            times[name].append(float(runners[name].ask("time 1", f"time {count}")))
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def measure(options, threads, avx2=False):
    """Yields a row for each case."""
    names = ["tensord", *(peer for peer in PEERS if not (avx2 and peer == "onnx"))]
    with contextlib.ExitStack() as stack:
        runners = {name: stack.enter_context(start(name, threads, avx2)) for name in names}
        for case in CASES:
            if not options.only.search(case.name):
                continue
            with tempfile.TemporaryDirectory() as folder:
                write_case(case, Path(folder))
                seconds = time_case(case, runners, Path(folder), options.rounds)
            ours = seconds.pop("tensord")
            yield {
                "name": case.name,
                "group": "products" if case.packed or case.family == "linalg" else "other kernels",
                "ours": ours,
                "peers": {PEERS[name]: time for name, time in seconds.items()},
            }


def measure_workers(options):
    """A compute-bound kernel on two workers, beside itself on one."""
    (case,) = (case for case in CASES if case.name == "Pow 2^22")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_case(case, folder)
        runners = [stack.enter_context(start("tensord", n, False)) for n in (2, 1)]
        for runner in runners:
            runner.ask(f"load {folder}")
        rounds = [
            [float(r.ask("time 1", "time 5")) for r in runners] for _ in range(options.rounds)
        ]
    two, one = map(statistics.median, zip(*rounds, strict=True))
    yield {"name": case.name, "ours": two, "peers": {"one worker": one}}
