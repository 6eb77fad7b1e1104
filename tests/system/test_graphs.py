"""ExecuteGraph: the same results as its kernels one by one, and clear errors."""

import numpy as np
import pytest
import tensord
from numpy.testing import assert_allclose

from tests.support.programs import wait_until

UNARY = [
    "Relu",
    "Neg",
    "Abs",
    "Exp",
    "Log",
    "Sqrt",
    "Tanh",
    "Sigmoid",
    "Floor",
    "Sin",
    "Square",
    "Elu",
    "Erf",
    "Tan",
]
BINARY = ["Add", "Sub", "Multiply", "RealDiv", "Minimum", "Maximum", "Pow", "SquaredDifference"]


def random_elementwise(random, inputs):
    """Steps of (kernel, inputs, attributes), where inputs are positions among the values so far."""
    steps = []

    def add(kernel, attrs=None, **operands):
        steps.append((kernel, operands, attrs or {}))
        return inputs + len(steps) - 1

    floats = list(range(inputs))

    def pick():
        return floats[-1] if random.random() < 0.6 else random.choice(floats)

    for _ in range(random.integers(2, 25)):
        kind = random.integers(8)
        if kind < 3:
            floats.append(add(random.choice(UNARY), x=pick()))
        elif kind < 6:
            floats.append(add(random.choice(BINARY), a=pick(), b=random.choice(floats)))
        elif kind == 6:
            condition = add("Less", a=pick(), b=random.choice(floats))
            floats.append(add("Select", condition=condition, t=pick(), e=pick()))
        else:
            narrow = add("Cast", {"dtype": random.choice(["int32", "float16", "uint8"])}, x=pick())
            floats.append(add("Cast", {"dtype": "float32"}, x=add("Add", a=narrow, b=narrow)))
    return steps


def random_network(random):
    """Layers of the kinds that get folded together, and their inputs; the first is the image."""
    channels = int(random.choice([3, 8, 20]))
    arrays = [random.uniform(-1, 1, (2, 13, 11, channels))]
    layers = []

    def weights(*shape, low=-0.3):
        arrays.append(random.uniform(low, 0.4, shape))
        return len(arrays) - 1

    for _ in range(random.integers(1, 5)):
        before, pad = len(layers), "same"
        if random.random() < 0.4:
            layers.append(("PadV2", "x", {}, {"paddings": [[0, 0], [1, 1], [0, 2], [0, 0]]}))
            pad = "valid"
        window = {"strides": 1, "pad": pad}
        kind = random.integers(3) if pad == "same" else random.integers(2)
        layers.append(
            [
                lambda w=window: ("Conv2D", "x", {"filter": weights(3, 3, channels, channels)}, w),
                lambda w=window: (
                    "DepthwiseConv2dNative",
                    "x",
                    {"filter": weights(3, 3, channels, 1)},
                    w,
                ),
                lambda: ("BatchMatMul", "a", {"b": weights(channels, channels)}, {}),
            ][kind]()
        )
        if random.random() < 0.5:
            layers.append(("Add", "a", {"b": weights(channels)}, {}))
        if random.random() < 0.5:
            statistics = {"mean": weights(channels), "variance": weights(channels, low=0.2)}
            layers.append(("FusedBatchNorm", "x", {**statistics, "scale": weights(channels)}, {}))
        if random.random() < 0.5:
            main, other = map(str, random.permutation(["a", "b"]))
            scale = [(), (channels,), (1, channels), (2, 1, 1, channels)][random.integers(4)]
            layers.append(("Multiply", main, {other: weights(*scale)}, {}))
            layers.append(("Add", other, {main: weights(channels)}, {}))
        if random.random() < 0.4:
            layers.append(("Add", "b", {"a": -before - 1}, {}))
        if random.random() < 0.7:
            layers.append((random.choice(["Relu", "Relu6", "Elu", "Sigmoid", "Tanh"]), "x", {}, {}))

    def output_of(layer):
        return len(arrays) + layer if layer >= 0 else 0

    steps = []
    for position, (kernel, main, others, attrs) in enumerate(layers):
        operands = {k: v if v >= 0 else output_of(-v - 2) for k, v in others.items()}
        steps.append((kernel, {main: output_of(position - 1), **operands}, attrs))
    return [array.astype("f4") for array in arrays], steps


def evaluate(run, values, steps):
    values = list(values)
    for kernel, operands, attrs in steps:
        values.append(run(str(kernel), **{k: values[v] for k, v in operands.items()}, **attrs))
    return values


def build(arrays, steps, wanted, inputs):
    """The first `inputs` arrays become inputs, and the others constants."""
    graph = tensord.Graph()
    sources = [graph.input(f"x{i}", a.dtype, a.shape) for i, a in enumerate(arrays[:inputs])]
    values = evaluate(graph.run, sources + [graph.constant(a) for a in arrays[inputs:]], steps)
    graph.output(**{f"y{i}": values[position] for i, position in enumerate(wanted)})
    return graph, {f"x{i}": array for i, array in enumerate(arrays[:inputs])}


def three_ways(client, arrays, steps, wanted, inputs):
    separate = evaluate(client.run, arrays, steps)
    fused = client.run_graph(*build(arrays, steps, wanted, inputs))
    with client.session() as session:
        # Dropping the other values at once lets the server reuse their memory.
        resident = evaluate(session.run, map(session.put, arrays), steps)
        resident = [resident[position] for position in wanted]
        queued = [tensor.numpy() for tensor in resident]
    return [separate[position] for position in wanted], list(fused.values()), queued


@pytest.mark.parametrize("seed", range(60))
def test_fusing_elementwise_kernels_changes_no_bit(client, seed):
    random = np.random.default_rng(seed)
    shape = [(5,), (33, 3), (7, 1, 129), (40, 50, 61)][seed % 4]
    shapes = [shape, shape[-1:], (), [size if random.random() < 0.5 else 1 for size in shape]]
    arrays = [np.asarray(random.normal(size=tuple(s)), "f4") for s in shapes]
    steps = random_elementwise(random, len(arrays))
    wanted = [-1, random.integers(len(arrays) + len(steps))]
    for separate, *others in zip(*three_ways(client, arrays, steps, wanted, 2), strict=True):
        for other in others:
            assert (other.dtype, other.shape) == (separate.dtype, separate.shape)
            assert other.tobytes() == separate.tobytes()


def test_folding_into_products_changes_only_rounding(start_server, tmp_path):
    networks = [random_network(np.random.default_rng(seed)) for seed in range(60)]
    for seed, (arrays, steps) in enumerate(networks):
        build(arrays, steps, [-1], 1)[0].save(tmp_path / f"{seed}.binpb")
    with tensord.Client(start_server(f"--models={tmp_path}").address) as client:
        for seed, (arrays, steps) in enumerate(networks):
            [separate], [fused], [queued] = three_ways(client, arrays, steps, [-1], 1)
            for other in fused, queued, client.run_model(str(seed), x0=arrays[0])["y0"]:
                assert_allclose(other, separate, atol=1e-5 * np.abs(separate).max(), rtol=0)
        assert len(client.models()) == len(networks)


def test_folding_keeps_the_digits_of_float64(start_server, tmp_path):
    x, third = np.ones((1, 1)), np.full((1, 1), 1 / 3, "f4")
    steps = [
        ("BatchMatMul", {"a": 0, "b": 1}, {}),
        ("Multiply", {"a": 4, "b": 2}, {}),
        ("Add", {"a": 5, "b": 3}, {}),
    ]
    build([x, third, third.copy(), third.copy()], steps, [-1], 1)[0].save(tmp_path / "wide.binpb")
    with tensord.Client(start_server(f"--models={tmp_path}").address) as client:
        assert client.run_model("wide", x0=x)["y0"] == x * third * third + third


def graph_of(nodes, outputs):
    graph = tensord.Graph()
    for name, kernel, inputs in nodes:
        graph.proto.nodes.add(name=name, kernel=kernel, inputs=inputs)
    graph.proto.outputs.extend(outputs)
    return graph


def test_nodes_come_in_any_order_and_unneeded_ones_do_not_run(client):
    nodes = [
        ("y", "Neg", {"x": "distinct"}),
        ("fails", "FloorDiv", {"a": "x", "b": "x"}),
        ("distinct", "Unique", {"x": "x"}),
    ]
    outputs = client.run_graph(graph_of(nodes, ["y", "distinct:1", "x"]), x=np.int32([3, 0, 3]))
    assert [y.tolist() for y in outputs.values()] == [[-3, 0], [0, 1, 0], [3, 0, 3]]


@pytest.mark.parametrize(
    ("nodes", "outputs", "message"),
    [
        ([("a", "Neg", {"x": "b"}), ("b", "Neg", {"x": "a"})], ["a"], 'node "[ab]".*cycle'),
        ([("a", "Neg", {"x": "a"})], ["a"], 'node "a".*cycle'),
        ([("a", "Neg", {"x": "nothing"})], ["a"], 'node "a".*"nothing"'),
        ([("a", "Neg", {"x": "x"})] * 2, ["a"], 'duplicate name "a"'),
        ([("x", "Neg", {"x": "x"})], ["x"], 'duplicate name "x"'),
        ([("a", "Neg", {"x": "x"})], ["a:1"], '"a".*position'),
        ([("a", "Neg", {"x": "x"})], ["a:-1"], '"a'),
        ([("a", "Neg", {"x": "x"})], ["b"], '"b"'),
        ([("a", "Neg", {"x": "x"})], [], "no outputs"),
        ([("a", "Add", {"a": "x"})], ["a"], 'node "a".*missing input "b"'),
        ([("a", "neg", {"x": "x"})], ["a"], 'node "a".*Neg'),
        ([("a", "BatchMatMul", {"a": "x", "b": "x"})], ["a"], r'node "a" \(BatchMatMul\)'),
        ([("a", "Mod", {"a": "x", "b": "x"}), ("b", "Neg", {"x": "a"})], ["b"], 'node "a".*zero'),
    ],
)
def test_a_wrong_graph(client, nodes, outputs, message):
    with pytest.raises((tensord.InvalidArgumentError, tensord.NotFoundError), match=message):
        client.run_graph(graph_of(nodes, outputs), x=np.int32([0, 1]))


def chain(length, kernels):
    names = ["x", *map(str, range(length))]
    nodes = [(names[i + 1], kernels[i % len(kernels)], {"x": names[i]}) for i in range(length)]
    return graph_of(nodes[::-1], names[-1:])


@pytest.mark.parametrize("kernels", [["Neg"], ["Reverse", "Neg"]])
def test_a_very_long_chain(client, kernels):
    assert client.run_graph(chain(100_000, kernels), x=[1.0, 2.0])["99999"].tolist() == [1, 2]


def test_too_many_nodes(client):
    limit = client.server_info().max_graph_nodes
    with pytest.raises(tensord.Error, match=f"the most is {limit}"):
        client.run_graph(chain(limit + 1, ["Neg"]), x=1.0)


@pytest.mark.parametrize("kernels", [["Neg"], ["Reverse", "Neg"]])
def test_values_are_freed_after_their_last_use(start_server, kernels):
    with tensord.Client(start_server("--memory_limit=64MiB").address) as client:
        x = np.arange(4 << 20, dtype="f4")
        assert (client.run_graph(chain(100, kernels), x=x)["99"] == x).all()
        wait_until(lambda: client.server_info().memory_used_bytes == 0, "the budget to empty")
