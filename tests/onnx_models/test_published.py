"""Published models give what ONNX Runtime gives."""

import numpy as np
import onnx
import pytest
import tensord
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from tests.onnx_models import published
from tests.onnx_models.support import assert_same, oracle

pytestmark = pytest.mark.published


def nudged(path):
    """The model with each of its float32 vectors one ulp larger."""
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) == 1:
            larger = np.nextafter(onnx.numpy_helper.to_array(tensor), np.float32(np.inf))
            tensor.CopyFrom(onnx.numpy_helper.from_array(larger, tensor.name))
    return model


@pytest.mark.parametrize("name", published.NAMES)
def test_outputs_agree_within_their_conditioning(start_server, tmp_path, name):
    """Conditioning shows in how far ONNX Runtime moves when its optimizer reorders the sums.

    A quantized model moves only once a value rounds to another byte, and the further the earlier
    that is. Reordering leaves its first layers alone, so it is nudged as well.
    """
    published.link_into(tmp_path, name)
    server = start_server(f"--models={tmp_path}")
    assert "cannot load" not in server.log
    path = published.FOLDER / f"{name}.onnx"
    plain, variants = oracle(path), [oracle(path, optimize=True)]
    if name.endswith("int8"):
        variants.append(oracle(nudged(path)))
    with tensord.Client(server.address) as client:
        for inputs in published.samples(name):
            got, others = client.run_model(name, inputs), [it(inputs) for it in variants]
            for output, expected in plain(inputs).items():
                moved = max(np.abs(other[output] - expected).max() for other in others)
                bound = max(1e-4 * np.abs(expected).max(), 2 * moved)
                assert_same({output: got[output]}, {output: expected}, 0, bound)


def test_a_quantized_model_agrees_closely_from_each_rounding_to_the_next(serve):
    model = onnx.load(published.FOLDER / "minilm_int8.onnx")
    graph, inputs = model.graph, published.samples("minilm_int8")[0]
    roundings = [node for node in graph.node if node.op_type == "DynamicQuantizeLinear"]
    assert len(roundings) >= 24
    rounded = [name for node in roundings for name in node.output]
    graph.output.extend(onnx.ValueInfoProto(name=node.input[0]) for node in roundings)
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in rounded)
    expected = oracle(model)(inputs)

    del graph.output[-len(rounded) :]
    for node in roundings:
        graph.node.remove(node)
    for name in rounded:
        inputs[name] = value = expected.pop(name)
        dtype = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        graph.input.append(onnx.helper.make_tensor_value_info(name, dtype, value.shape))
    assert_same(serve(model)(inputs), expected)


class MaxPool(OpRun):
    """ONNX's own takes a minute."""

    def _run(self, x, kernel_shape, pads, strides, **_):
        padded = np.pad(x, [(0, 0), (0, 0), pads[::2], pads[1::2]], constant_values=-np.inf)
        windows = np.lib.stride_tricks.sliding_window_view(padded, kernel_shape, (2, 3))
        return (windows[:, :, :: strides[0], :: strides[1]].max((-2, -1)),)


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_winograd_errs_at_most_twice_as_much_on_a_whole_model(serve, name):
    model, inputs = onnx.load(published.FOLDER / f"{name}.onnx"), published.samples(name)[0]
    fast = serve(model)(inputs)["logits"]

    # Filters that come with the call are not taken to Winograd's points.
    for tensor in model.graph.initializer:
        inputs[tensor.name] = onnx.numpy_helper.to_array(tensor)
        model.graph.input.append(
            onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        )
    del model.graph.initializer[:]
    plain = serve(model)(inputs)["logits"]
    wide = {key: x.astype("f8") for key, x in inputs.items()}
    (exact,) = ReferenceEvaluator(model, new_ops=[MaxPool]).run(["logits"], wide)

    errors = [np.linalg.norm(y - exact) / np.linalg.norm(exact) for y in (fast, plain)]
    print(f"{name}: {errors[0]:.2g} against {errors[1]:.2g} with plain sums")
    assert exact.dtype == np.float64
    assert not np.array_equal(fast, plain)
    assert errors[0] <= 2 * errors[1]
