"""Many callers of one model. Each figure is the time for one query: the inverse of a throughput."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import tensord

from tests.bench import programs, timing
from tests.onnx_models import published
from tests.onnx_models.support import floats, parse

CALLERS = 16
SECONDS = 2


def _search():
    return parse(
        "(float[n,384] query) => (best, at) { all = MatMul(query, table) best, at = TopK(all, k) }",
        table=floats(384, 100_000),
        k=[10],
    )


def _bench_command(server, rows, callers, seconds):
    with tempfile.NamedTemporaryFile(
        suffix=".npy", dir=server.folder, prefix=".", delete=False
    ) as file:
        np.save(file, floats(rows, 384))
    options = [f"--address={server.address}", f"--concurrency={callers}", f"--duration={seconds}"]
    return [
        programs.BIN_DIR / "tensorctl",
        "bench",
        "model",
        "search",
        f"query=@{file.name}",
        "--format=json",
        *options,
    ]


def _per_query(server, rows, callers):
    report = json.loads(subprocess.check_output(_bench_command(server, rows, callers, SECONDS)))
    return 1 / (rows * report["calls_per_second"])


def _medians(rounds, *measures):
    table = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*table, strict=True)]


def _searches(server, rounds):
    ours, by_hand = _medians(
        rounds, partial(_per_query, server, 1, CALLERS), partial(_per_query, server, CALLERS, 1)
    )
    yield {
        "name": "16 callers search 100,000 × 384",
        "ours": ours,
        "peers": {"batched by hand": by_hand},
    }


def _sentence(length):
    ids = np.random.default_rng(length).integers(1000, 20000, (1, length))
    given = {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }
    return {name: given[name] for name in published.samples("minilm")[0]}


def _per_sentence(run, callers):
    """The callers share out four sentences of each length from 8 to 64."""
    sentences = [
        _sentence(length)
        for length in np.random.default_rng(0).permutation(np.arange(8, 65).repeat(4))
    ]
    with ThreadPoolExecutor(callers) as threads:
        start = time.perf_counter()
        list(threads.map(run, sentences))
        return (time.perf_counter() - start) / len(sentences)


def _peer(threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return partial(
        onnxruntime.InferenceSession(published.FOLDER / "minilm.onnx", options).run, None
    )


def _sentences(server, rounds):
    cores = len(os.sched_getaffinity(0))
    ours, side_by_side, in_turn = _medians(
        rounds,
        partial(
            _per_sentence, partial(tensord.Client(server.address).run_model, "minilm"), CALLERS
        ),
        partial(_per_sentence, _peer(1), cores),
        partial(_per_sentence, _peer(cores), 1),
    )
    peers = {"ONNX Runtime, a call on each core": side_by_side, "one call on all": in_turn}
    yield {"name": "16 callers of MiniLM, 8 to 64 tokens", "ours": ours, "peers": peers}


def _neighbour(server, rounds):
    call = partial(tensord.Client(server.address).run_model, "minilm", _sentence(32))

    def flooded():
        with subprocess.Popen(
            _bench_command(server, 1, CALLERS, 60), stdout=subprocess.DEVNULL
        ) as flood:
            time.sleep(0.3)
            seconds = timing.medians(2, call)[0]
            flood.terminate()
        return seconds

    ours, alone = _medians(rounds, flooded, lambda: timing.medians(2, call)[0])
    yield {"name": "MiniLM beside a flood of searches", "ours": ours, "peers": {"alone": alone}}


def measure(options):
    cases = {"search": _searches, "minilm": _sentences, "flood": _neighbour}
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(_search(), Path(folder, "search.onnx"))
        published.link_into(folder, "minilm")
        with programs.tensord(f"--models={folder}") as server:
            server.folder = folder
            for name in filter(options.only.search, cases):
                yield from cases[name](server, options.rounds)
