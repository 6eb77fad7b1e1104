"""Resident tensors and graphs, which share their operators."""

import operator
import signal

import numpy as np
import pytest
import tensord
from numpy.testing import assert_allclose, assert_array_equal
from tensord.v1 import tensor_pb2

from tests.support.programs import wait_until

X = np.array([[1, 2, 3], [4, 5, 7]], "f4")
BINARY = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "lt",
    "le",
    "gt",
    "ge",
    "eq",
    "ne",
]

# Each works on arrays too, unless it comes with a version that does.
EXPRESSIONS = {
    **{name: lambda x, name=name: getattr(operator, name)(x, 2) for name in BINARY},
    **{f"r{name}": lambda x, name=name: getattr(operator, name)(X[0], x) for name in BINARY},
    "matmul": lambda x: x @ x.transpose(),
    "logic": lambda x: ~(x > 2) | (x > 4) & (x < 7),
    "unary": lambda x: abs(-x),
    "reductions": lambda x: x.sum(0) + x.mean(1, keepdims=True) - x.max() * x.min(axis=(0, 1)),
    "shapes": lambda x: x.reshape(3, -1).transpose(1, 0).reshape((6,)),
    "weak scalars": lambda x: (x.astype("u1") + 250) * 2,
    "float64": lambda x: (x.astype("f8") + 0.1) * 0.1,
    "functions": (
        lambda x: (x - 2).relu().sqrt().exp().log().minimum(2).maximum(1).tanh(),
        lambda x: np.tanh(np.clip(np.sqrt(np.maximum(x - 2, 0)), 1, 2)),
    ),
}


def in_session(client, expression):
    with client.session() as session:
        return expression(session.put(X)).numpy()


def in_graph(client, expression):
    graph = tensord.Graph()
    graph.output(y=expression(graph.input("x", "f4", [None, 3])))
    return client.run_graph(graph, x=X.tolist())["y"]


@pytest.mark.parametrize("evaluate", [in_session, in_graph])
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_operators_agree_with_numpy(client, evaluate, name):
    ours, theirs = np.broadcast_to(EXPRESSIONS[name], 2)
    actual, expected = evaluate(client, ours), theirs(X)
    assert actual.dtype == expected.dtype
    assert_allclose(actual, expected, rtol=1e-15 if actual.dtype == "f8" else 1e-6)


def test_put_takes_a_copy_of_any_size(client):
    x = np.arange(5_000_001, dtype="i4")
    with client.session() as session:
        resident = session.put(x)
        x[:] = 0
        assert_array_equal(resident, np.arange(x.size))


def test_dtype_and_shape_of_any_kernel(client):
    with client.session() as session:
        values, indices = session.run("TopK", x=X, k=2)
        assert (values.shape, indices.dtype) == ((2, 2), "i4")
        assert [row.numpy().tolist() for row in session.run("Unpack", values)] == [[3, 2], [7, 5]]


def test_an_operator_on_a_kernels_result_does_not_wait(start_server):
    server = start_server()
    with tensord.Client(server.address) as client, client.session(timeout=5) as session:
        client.kernels()
        server.process.send_signal(signal.SIGSTOP)
        y = session.run("Select", e=X, t=-X, condition=X > 2) * 2 @ X.T
        assert (y.dtype, y.ndim) == ("f4", 2)
        server.process.send_signal(signal.SIGCONT)
        assert_array_equal(y, np.where(X > 2, -X, X) * 2 @ X.T)
        with pytest.raises(tensord.InvalidArgumentError, match="shape"):
            session.run("Reshape", X).numpy()


def test_the_listing_has_output_types_and_problems(start_server, tmp_path):
    graph = tensord.Graph()
    graph.output(y=graph.input("x", "f4", [3]) > 0)
    graph.save(tmp_path / "good.json")
    with tensord.Client(start_server(f"--models={tmp_path}").address) as client:
        assert client.models()[0].output_types[0].dtype == tensor_pb2.DT_BOOL
        assert client.model_problems() == []
        (tmp_path / "bad.json").write_text("{")
        wait_until(client.model_problems, "the folder to be read again")
        assert [problem.name for problem in client.model_problems()] == ["bad"]


def test_tensors_are_freed_when_dropped(start_server):
    with tensord.Client(start_server().address) as client, client.session() as session:
        x = session.put(np.zeros(1 << 20, "f4"))
        for _ in range(100):
            x = x + 1
        assert x.numpy()[0] == 100
        assert client.server_info().memory_used_bytes < 9 << 20
        x.release()
        with pytest.raises(tensord.NotFoundError, match="released"):
            x.numpy()
        session.close()
        wait_until(lambda: client.server_info().memory_used_bytes == 0, "the budget to empty")
        with pytest.raises(tensord.Error, match="closed"):
            session.put(1)


def test_a_failure_shows_where_its_result_is_read_or_at_sync(client):
    with client.session() as session:
        x = session.put(X)
        with pytest.raises(tensord.InvalidArgumentError, match="BatchMatMul"):
            (x @ x).relu().numpy()
        session.sync()
        x.reshape(5)
        with pytest.raises(tensord.InvalidArgumentError, match="Reshape"):
            session.sync()
        assert_array_equal(x, X)


def test_a_lost_server_ends_the_session(start_server):
    server = start_server()
    with tensord.Client(server.address) as client, client.session() as session:
        x = session.put(X)
        server.process.kill()
        server.process.wait()
        with pytest.raises(tensord.UnavailableError, match=server.address):
            x.numpy()


def test_values_stay_where_they_belong(client):
    with client.session() as one, client.session() as other:
        x = one.put(X)
        with pytest.raises(tensord.InvalidArgumentError, match="b must belong to this session"):
            x + other.put(X)
        with pytest.raises(tensord.InvalidArgumentError, match="belongs to a session"):
            client.run("Neg", x=x)
        with pytest.raises(tensord.InvalidArgumentError, match="a value of this graph"):
            tensord.Graph().constant(1) + x
        with pytest.raises(TypeError, match="true or false"):
            bool(x > 0)


@pytest.mark.parametrize("suffix", ["binpb", "json"])
def test_a_saved_graph_is_a_model(start_server, tmp_path, suffix):
    graph = tensord.Graph()
    x = graph.input("the/input", np.float32, [None, 3])
    top = graph.run("TopK", x=graph.run("Concat", x, x * 2, axis=1), k=1)
    graph.output(best=top, place=top.output(1))
    graph.save(tmp_path / f"best.{suffix}")
    assert [file.name for file in tmp_path.iterdir()] == [f"best.{suffix}"]

    with tensord.Client(start_server(f"--models={tmp_path}").address) as client:
        assert list(client.models()[0].outputs) == ["best", "place"]
        outputs = client.run_model("best", {"the/input": [[1, 3, 2]]})
        assert {k: v.tolist() for k, v in outputs.items()} == {"best": [[6]], "place": [[4]]}
        with client.session() as session:
            inputs = {"the/input": session.put(X)}
            for outputs in session.run_model("best", inputs), session.run_graph(graph, inputs):
                assert outputs["place"].numpy().tolist() == [[5], [5]]


@pytest.mark.parametrize(
    ("dtype", "number", "result"),
    [
        ("f2", 0.1, "f2"),
        ("f8", 0.1, "f8"),
        ("u1", 255, "u1"),
        ("i4", 0.1, "f8"),
        ("u1", [1, 300, 1], "i8"),
        ("u1", 256, None),
    ],
)
def test_the_server_gives_a_number_the_dtype_that_the_client_cannot_know(
    client, dtype, number, result
):
    graph = tensord.Graph()
    unknown = graph.run("Identity", x=graph.constant(X, dtype))
    with pytest.raises(TypeError, match=r"dtype of Identity.* is not known"):
        _ = unknown.dtype
    graph.output(y=unknown * number)
    if result is None:
        with pytest.raises(tensord.InvalidArgumentError, match="must fit uint8, but holds 256"):
            client.run_graph(graph)
    else:
        y = client.run_graph(graph)["y"]
        assert y.dtype == result
        assert_array_equal(y, X.astype(result) * np.array(number, result))
