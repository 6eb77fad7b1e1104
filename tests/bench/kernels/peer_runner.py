"""`peer_runner.py numpy|torch|packed|onnx THREADS` is kernel_runner.cc for a peer."""

import sys
import tempfile
import time
from functools import partial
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


def torch_work(case, inputs, threads, packed=False):
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    arrays = [torch.from_numpy(array) for array in inputs.values()]
    if case.peer_axes:
        arrays = [array.contiguous(memory_format=torch.channels_last) for array in arrays]
    if not packed:
        return library_work(torch, case.torch, arrays)
    work = case.packed(torch, *arrays)
    return np.asarray(work()), work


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


def without_reorders(model, fed, start):
    """Inside a network, ONNX Runtime's images stay in its blocked layout from layer to layer."""
    import onnx

    graph = model.graph
    for node in [node for node in graph.node if node.op_type == "ReorderOutput"]:
        graph.output[0].CopyFrom(onnx.ValueInfoProto(name=node.input[0]))
        graph.node.remove(node)
    for node in [node for node in graph.node if node.op_type == "ReorderInput"]:
        graph.output.append(onnx.ValueInfoProto(name=node.output[0]))
        blocked = start(model).run(node.output, fed)[0]
        graph.output.pop()
        graph.node.remove(node)
        graph.input[0].CopyFrom(
            onnx.helper.make_tensor_value_info(node.output[0], 1, blocked.shape)
        )
        fed = {node.output[0]: blocked}
    return start(model), fed


def onnx_work(case, inputs, threads):
    import onnx
    import onnxruntime

    def start(model, optimized=""):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.optimized_model_filepath = optimized
        return onnxruntime.InferenceSession(model.SerializeToString(), options)

    inputs = {name: array.copy(order="C") for name, array in inputs.items()}
    fed = {name: array for name, array in inputs.items() if name not in case.weights}
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        (result,) = start(onnx_model(case, inputs), file.name).run(None, fed)
        session, fed = without_reorders(onnx.load(file.name), fed, start)
    binding = session.io_binding()
    for name, array in fed.items():
        binding.bind_cpu_input(name, array)
    output = onnxruntime.OrtValue.ortvalue_from_numpy(session.run(None, fed)[0])
    binding.bind_ortvalue_output(session.get_outputs()[0].name, output)
    return result, lambda keep=(fed, output): session.run_with_iobinding(binding)


def load(peer, threads, folder):
    case = next(case for case in CASES if case.name == (folder / "name").read_text())
    inputs = {name: np.load(folder / f"{name}.npy") for name in case.inputs}
    inputs = {
        name: x.transpose(case.peer_axes.get(name, range(x.ndim))) for name, x in inputs.items()
    }
    prepare = {
        "numpy": numpy_work,
        "torch": torch_work,
        "packed": partial(torch_work, packed=True),
        "onnx": onnx_work,
    }[peer]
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
