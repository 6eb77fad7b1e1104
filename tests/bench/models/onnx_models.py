"""Whole models over loopback, beside ONNX Runtime and OpenVINO in process."""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tensord

from tests.bench import programs
from tests.bench.models import cases
from tests.bench.turns import Runner
from tests.onnx_models import published

PEERS = ("ONNX Runtime", "OpenVINO")
MAX_BFLOAT16_ERROR = 0.1


def peak(threads):
    """The operations and the bytes that these cores can do and read in a second."""
    return json.loads(subprocess.check_output([programs.TOOL_DIR / "peak", str(threads)]))


@contextlib.contextmanager
def _loaded(case, threads, precision="float32"):
    """Gives the runners that could load it, each with its `first` answer."""
    with contextlib.ExitStack() as stack:
        folder, runners = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        for name in ("tensord", *PEERS):
            command = [sys.executable, "-m", "tests.bench.models.runner", name, threads, precision]
            runner = Runner([*command, case.name, folder], threads)
            stack.callback(runner.close)
            if answer := runner.ask("first"):
                runners[name], runner.first = runner, json.loads(answer)
        ours, theirs = np.load(folder / "tensord.npy"), np.load(folder / f"{PEERS[0]}.npy")
        error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
        if precision == "float32" and not error <= case.tolerance:
            sys.exit(f"{case.name}: the result differs from ONNX Runtime's by {error:.2g}")
        runners["tensord"].error = error
        yield runners


def _row(name, figures, **more):
    return {"name": name, "ours": figures.pop("tensord"), "peers": figures, **more}


def measure(options, threads, precision="float32"):
    limits = peak(threads)
    for case in cases.CASES if precision == "float32" else cases.FLOAT32:
        if not options.only.search(case.name):
            continue
        with _loaded(case, threads, precision) as runners:
            rounds = [
                {name: float(it.ask("time")) for name, it in runners.items()}
                for _ in range(options.rounds)
            ]
            operations = float(runners["tensord"].ask("operations"))
        seconds = {name: statistics.median(turn[name] for turn in rounds) for name in runners}
        group = case.group
        if precision != "float32":
            note = f"errs by {runners['tensord'].error:.2%}"
            if not runners["tensord"].error <= MAX_BFLOAT16_ERROR:
                group, note = "", f"{note}, which is too much to count"
        elif case.tokens:
            size = (published.FOLDER / f"{case.model}.onnx").stat().st_size * case.tokens
            note = f"{size / seconds['tensord'] / limits['bytes']:.0%} of the bandwidth"
        else:
            note = (
                f"{operations / seconds['tensord'] / limits['operations']:.0%} of the peak"
                if operations
                else ""
            )
        yield _row(case.name, seconds, group=group, note=note)


def measure_start(options):
    case, rounds = next(case for case in cases.CASES if case.model == "bert"), []
    for _ in range(options.rounds):
        with _loaded(case, 2) as runners:
            rounds.append({name: runner.first for name, runner in runners.items()})
    for position, (name, unit) in enumerate(
        [("To BERT-base's first answer", None), ("Its peak memory", "bytes")]
    ):
        yield _row(
            name,
            {it: statistics.median(turn[it][position] for turn in rounds) for it in rounds[0]},
            unit=unit,
        )

    with tempfile.TemporaryDirectory() as folder:
        published.link_into(folder, "minilm")
        with (
            programs.tensord(f"--models={folder}") as server,
            tensord.Client(server.address) as client,
        ):
            first, again = [], []
            for length in range(8, 136):
                inputs = cases.text(1, length)()
                for times in (first, again):
                    start = time.perf_counter()
                    client.run_model("minilm", inputs)
                    times.append(time.perf_counter() - start)
    yield _row(
        "MiniLM at a new length",
        {"tensord": statistics.median(first), "again": statistics.median(again)},
    )
