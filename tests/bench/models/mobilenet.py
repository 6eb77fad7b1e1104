"""MobileNetV2 as a stored model over loopback, beside the same frozen graph in TensorFlow.

Runs in a Python that has TensorFlow, and prints one row as JSON: mobilenet.py THREADS ROUNDS
"""

import json
import os
import sys
import tempfile

import numpy as np
import tensord
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from tests.bench import programs, timing

SHAPE = (1, 224, 224, 3)
BINARY = {
    "AddV2": "Add",
    "BiasAdd": "Add",
    "Mul": "Multiply",
    "Sub": "Sub",
    "MatMul": "BatchMatMul",
}


def frozen_network(random):
    """With random weights that keep the activations near 1, as trained ones do."""
    model = tf.keras.applications.MobileNetV2(weights=None)
    for weight in model.weights:
        shape = tuple(weight.shape)
        if len(shape) > 1:
            terms = np.prod(shape[:2] if shape[-1] == 1 else shape[:-1])
            weight.assign(random.normal(0, np.sqrt(1.4 / terms), shape))
        else:
            weight.assign(np.abs(weight.numpy() + random.normal(0, 0.05, shape)))
    traced = tf.function(model).get_concrete_function(tf.TensorSpec(SHAPE))
    return convert_variables_to_constants_v2(traced)


def convert(function):
    """One node for each of TensorFlow's, with nothing merged beforehand."""
    graph = tensord.Graph()
    values = {}
    for op in function.graph.get_operations():
        if op.outputs:
            values[op.name] = convert_op(graph, op, [values[x.op.name] for x in op.inputs])
    graph.output(y=values[function.outputs[0].op.name])
    return graph


def convert_op(graph, op, inputs):
    if op.type in BINARY:
        return graph.run(BINARY[op.type], a=inputs[0], b=inputs[1])
    match op.type:
        case "Placeholder":
            return graph.input("x", "f4", SHAPE)
        case "Const":
            return tf.make_ndarray(op.get_attr("value"))
        case "Identity":
            return inputs[0]
        case "Relu6" | "Rsqrt":
            return graph.run(op.type, x=inputs[0])
        case "Softmax":
            return graph.run("Softmax", logits=inputs[0])
        case "Pad":
            return graph.run("PadV2", x=inputs[0], paddings=inputs[1].tolist())
        case "Mean":
            return graph.run("Mean", x=inputs[0], axis=inputs[1].tolist())
        case "Conv2D" | "DepthwiseConv2dNative":
            strides, pad = op.get_attr("strides")[1:3], op.get_attr("padding").decode().lower()
            return graph.run(op.type, x=inputs[0], filter=inputs[1], strides=strides, pad=pad)
        case "FusedBatchNormV3":
            named = dict(zip(["x", "scale", "offset", "mean", "variance"], inputs, strict=True))
            return graph.run("FusedBatchNorm", **named, varianceEpsilon=op.get_attr("epsilon"))
    raise NotImplementedError(op.type)


def main(threads, rounds):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    random = np.random.default_rng(0)
    function = frozen_network(random)
    x = random.uniform(-1, 1, SHAPE).astype("f4")
    with tempfile.TemporaryDirectory() as folder:
        convert(function).save(f"{folder}/mobilenet.binpb")
        with programs.tensord(f"--models={folder}", f"--workers={threads}") as server:
            client = tensord.Client(server.address)
            resident = tf.constant(x)

            def ours():
                return client.run_model("mobilenet", x=x)["y"]

            def theirs():
                return function(resident)[0].numpy()

            np.testing.assert_allclose(ours(), theirs(), rtol=1e-3, atol=1e-8)
            seconds = timing.medians(rounds, ours, theirs)
    name = f"MobileNetV2, threads: {threads}"
    print(json.dumps({"name": name, "ours": seconds[0], "peers": {"TensorFlow": seconds[1]}}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
