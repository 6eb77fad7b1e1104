"""`runner.py RUNTIME THREADS PRECISION CASE FOLDER` times one model, as its input asks.

"first" loads it, calls it, saves the result in FOLDER, and gives the seconds and the peak bytes.
"time" gives the median seconds of a round of calls, and "operations" what tensord counts in one.
"""

import contextlib
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from tests.bench import programs
from tests.bench.models.cases import CASES
from tests.onnx_models import published

ROUND_SECONDS = 0.25


class Runtime:
    """`run` gives outputs as the runtime holds them, which may be inputs again."""

    process = None


class Tensord(Runtime):
    def __init__(self):
        import tensord

        self.tensord, self.stack = tensord, contextlib.ExitStack()

    def load(self, case, threads, precision, folder):
        (folder := folder / "models").mkdir()
        published.link_into(folder, case.model)
        if precision != "float32":
            (folder / f"{case.model}.settings").write_text(f"precision = {precision}")
        self.process = self.stack.enter_context(
            programs.tensord(f"--models={folder}", f"--workers={threads}")
        )
        client = self.tensord.Client(self.process.address)
        caller = client.session() if case.tokens else client
        self.run = lambda inputs: list(caller.run_model(case.model, inputs).values())


class OnnxRuntime(Runtime):
    def __init__(self):
        import onnxruntime

        self.api = onnxruntime

    def load(self, case, threads, _precision, _folder):
        options = self.api.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        session = self.api.InferenceSession(published.FOLDER / f"{case.model}.onnx", options)
        self.run = lambda inputs: session.run(None, inputs)


class OpenVino(Runtime):
    def __init__(self):
        sys.modules["openvino_telemetry"] = None  # It would report to its makers.
        import openvino

        self.core = openvino.Core()

    def load(self, case, threads, precision, _folder):
        model = self.core.read_model(published.FOLDER / f"{case.model}.onnx")
        if not case.tokens:
            model.reshape({name: x.shape for name, x in case.inputs().items()})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": {"float32": "f32", "bfloat16": "bf16"}[precision],
        }
        request = self.core.compile_model(model, "CPU", settings).create_infer_request()
        shared = {"share_inputs": True, "share_outputs": not case.tokens}
        self.run = lambda inputs: list(request.infer(inputs, **shared).values())


RUNTIMES = {"tensord": Tensord, "ONNX Runtime": OnnxRuntime, "OpenVINO": OpenVino}


def generate(runtime, inputs, tokens):
    for _ in range(tokens):
        logits, *past = runtime.run(inputs)
        logits = np.asarray(logits)
        inputs = {f"past_{i}": x for i, x in enumerate(past)} | {
            "input_ids": logits.argmax(-1),
            "attention_mask": np.pad(inputs["attention_mask"], [(0, 0), (0, 1)], "edge"),
            "position_ids": inputs["position_ids"] + 1,
        }
    return logits


def count_operations(runtime, case, inputs, folder):
    for name, x in inputs.items():
        np.save(folder / name, x)
    words = [f"{name}=@{folder / name}.npy" for name in inputs]
    command = [
        "profile",
        case.model,
        *words,
        "--runs=1",
        "--format=json",
        f"--address={runtime.process.address}",
    ]
    profile = json.loads(subprocess.check_output([programs.BIN_DIR / "tensorctl", *command]))
    return sum(step["operations"] for step in profile["steps"]) * max(case.tokens, 1)


def main(name, threads, precision, case_name, folder):
    case, folder = next(case for case in CASES if case.name == case_name), Path(folder)
    runtime, inputs = RUNTIMES[name](), case.inputs()

    def work():
        return generate(runtime, inputs, case.tokens) if case.tokens else runtime.run(inputs)[-1]

    for command in map(str.strip, sys.stdin):
        start, times = time.perf_counter(), []
        if command == "first":
            runtime.load(case, int(threads), precision, folder)
            result = work()
            answer = [time.perf_counter() - start, programs.memory_bytes(runtime.process, "VmHWM")]
            np.save(folder / name, result)
        elif command == "operations":
            answer = count_operations(runtime, case, inputs, folder)
        else:
            while (before := time.perf_counter()) < start + ROUND_SECONDS:
                work()
                times.append(time.perf_counter() - before)
            answer = statistics.median(times)
        print(json.dumps(answer), flush=True)
    if runtime.process:
        runtime.stack.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
