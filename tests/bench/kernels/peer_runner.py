"""`peer_runner.py numpy|torch|onnx THREADS` answers the commands of kernel_runner.cc for a peer."""

import sys
import time
from pathlib import Path

import numpy as np

from tests.bench.kernels.cases import CASES


def library_work(library, function, arrays):
    """The first result, and a function that computes it again."""
    result = function(library, *arrays, out=None)
    first = result[0] if isinstance(result, tuple) else result
    return np.asarray(first), lambda: function(library, *arrays, out=result)


def numpy_work(case, inputs, _threads):
    return library_work(np, case.numpy, list(inputs.values()))


def torch_work(case, inputs, threads):
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    arrays = [torch.from_numpy(array) for array in inputs.values()]
    if case.peer_axes:
        arrays = [array.contiguous(memory_format=torch.channels_last) for array in arrays]
    return library_work(torch, case.torch, arrays)


def onnx_model(case, inputs):
    from onnx import helper, numpy_helper

    constants = [numpy_helper.from_array(inputs[name], name) for name in case.weights]
    nodes = []
    for position, (operator, values, attrs) in enumerate(case.onnx):
        names = []
        for value in values:
            if not isinstance(value, str):
                constants.append(numpy_helper.from_array(value, f"constant{len(constants)}"))
            names.append(value if isinstance(value, str) else constants[-1].name)
        outputs = [f"n{position}"] + (["indices"] if operator == "TopK" else [])
        nodes.append(helper.make_node(operator, names, outputs, **attrs))
    fed = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
        if name not in case.weights
    ]
    output = helper.make_empty_tensor_value_info(nodes[-1].output[0])
    graph = helper.make_graph(nodes, "case", fed, [output], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


def onnx_work(case, inputs, threads):
    import onnxruntime

    inputs = {name: array.copy(order="C") for name, array in inputs.items()}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(onnx_model(case, inputs).SerializeToString(), options)
    fed = {name: array for name, array in inputs.items() if name not in case.weights}
    (result,) = session.run(None, fed)
    binding = session.io_binding()
    for name, array in fed.items():
        binding.bind_cpu_input(name, array)
    output = onnxruntime.OrtValue.ortvalue_from_numpy(result.copy())
    binding.bind_ortvalue_output(session.get_outputs()[0].name, output)
    return result, lambda keep=(fed, output): session.run_with_iobinding(binding)


def load(peer, threads, folder):
    case = next(case for case in CASES if case.name == (folder / "name").read_text())
    inputs = {name: np.load(folder / f"{name}.npy") for name in case.inputs}
    inputs = {
        name: x.transpose(case.peer_axes.get(name, range(x.ndim))) for name, x in inputs.items()
    }
    prepare = {"numpy": numpy_work, "torch": torch_work, "onnx": onnx_work}[peer]
    result, work = prepare(case, inputs, threads)
    if "out" in case.peer_axes:
        result = result.transpose(np.argsort(case.peer_axes["out"]))
    np.save(folder / f"{peer}.out.npy", result)
    return work


def main(peer, threads):
    for line in sys.stdin:
        command, argument = line.rstrip("\n").split(" ", 1)
        if command == "load":
            work = load(peer, int(threads), Path(argument))
            print("ok", flush=True)
        else:
            start = time.perf_counter()
            for _ in range(int(argument)):
                work()
            print((time.perf_counter() - start) / int(argument), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
