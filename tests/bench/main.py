"""Measures tensord beside its peers, and prints Markdown tables. Run it through scripts/bench."""

import argparse
import json
import re
import statistics
from functools import partial

from tests.bench import chart
from tests.bench.clients import arrays, python_client, tfjs
from tests.bench.kernels import compare as kernels
from tests.bench.models import compare as models
from tests.bench.models import onnx_models
from tests.bench.service import batching, engine, shared_memory
from tests.bench.service import compare as service

# Each yields rows: {"name", "ours", "peers": {name: figure}}, in seconds unless "unit" is "bytes".
# The rows of a "group" are averaged.
PARTS = {
    "onnx1": ("Whole models on one thread", partial(onnx_models.measure, threads=1)),
    "onnx2": ("Whole models on two threads", partial(onnx_models.measure, threads=2)),
    "onnx-bfloat16": (
        "Whole models in bfloat16 on two threads",
        partial(onnx_models.measure, threads=2, precision="bfloat16"),
    ),
    "onnx-start": ("Starting, and new sizes", onnx_models.measure_start),
    "kernels1": ("Kernels on one thread", partial(kernels.measure, threads=1)),
    "kernels2": ("Kernels on two threads", partial(kernels.measure, threads=2)),
    "avx2": ("Kernels on one thread, held to AVX2", partial(kernels.measure, threads=1, avx2=True)),
    "workers": ("Two workers", kernels.measure_workers),
    "service": ("Over loopback", service.measure),
    "footprint": ("Footprint", service.measure_footprint),
    "turns": ("Fair turns", engine.measure_turns),
    "loads": ("Loads and new sizes", engine.measure_loads),
    "batching": ("Many callers, in time for each query", batching.measure),
    "shared-memory": ("Shared memory", shared_memory.measure),
    "python": ("From Python", python_client.measure),
    "arrays": ("NumPy programs", arrays.measure),
    "mobilenet": ("A stored model, network included", models.measure),
    "tfjs-models": ("TensorFlow.js programs", tfjs.measure_models),
    "tfjs-kernels": ("Every kernel", lambda options: tfjs.measure_kernels(options, "cpu")),
    "scaling": ("Ten times the work", lambda o: tfjs.measure_kernels(o, "a tenth", "--scaling")),
}


def ratio(row):
    return row["ours"] / min(row["peers"].values())


def figure(value, unit):
    if unit == "bytes":
        return f"{value / (1 << 20):.1f} MiB"
    scale, name = (1e6, "µs") if value < 1e-3 else (1e3, "ms") if value < 1 else (1, "s")
    return f"{value * scale:.3g} {name}"


def fraction(value):
    return f"{value:.2f}" if value >= 0.1 else f"1/{1 / value:.0f}"


def print_table(title, rows):
    print(f"\n### {title}\n\n| Work | tensord | Peers, the best first | tensord / best |")
    print("| --- | --- | --- | --- |")
    printed = []
    for row in rows:
        unit = row.get("unit")
        peers = sorted(row["peers"].items(), key=lambda peer: peer[1])
        others = ", ".join(f"{name} {figure(value, unit)}" for name, value in peers)
        versus = fraction(ratio(row)) if peers else ""
        versus += f"; {row['note']}" if row.get("note") else ""
        print(f"| {row['name']} | {figure(row['ours'], unit)} | {others} | {versus} |", flush=True)
        printed.append(row)
    return printed


def print_mean(ratios, peer):
    if ratios:
        speed = 1 / statistics.geometric_mean(ratios)
        print(f"\nGeometric mean of {len(ratios)}: {speed:.2f} times as fast as {peer}.")


def main():
    parser = argparse.ArgumentParser("scripts/bench")
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--only", type=re.compile, default=re.compile(""))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json")
    parser.add_argument("--chart")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}; see --help")

    results = {}
    for part in options.parts or PARTS:
        title, measure = PARTS[part]
        results[part] = rows = print_table(title, measure(options))
        for group in filter(None, dict.fromkeys(row.get("group") for row in rows)):
            print_mean(
                [ratio(row) for row in rows if row.get("group") == group],
                f"the best peer ({group})",
            )
        if part == "tfjs-kernels":
            print_mean([ratio(row) for row in rows], "the best peer")
        if part == "tfjs-models":
            inferences = [row for row in rows if "wasm" in row["peers"]]
            for peer in "wasm", "cpu":
                print_mean([row["ours"] / row["peers"][peer] for row in inferences], peer)
    if options.json:
        with open(options.json, "w", encoding="utf-8") as file:
            json.dump(results, file, indent=1)
    if options.chart:
        series = {
            PARTS[part][0]: results[part] for part in ("kernels1", "kernels2") if part in results
        }
        chart.draw(
            {
                title: {row["name"]: 1 / ratio(row) for row in rows}
                for title, rows in series.items()
            },
            options.chart,
        )


if __name__ == "__main__":
    main()
