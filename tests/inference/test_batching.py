"""Calls share passes over the weights, and nothing else."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensord
from tritonclient.utils import InferenceServerException

from tests.inference.support import Door
from tests.onnx_models.support import floats, oracle, parse

CALLERS = 12
PATIENT = "dynamic_batching { max_queue_delay_microseconds: %d preferred_batch_size: %d }"


def mixing(dtype="f4"):
    """Between its products, every row depends on all the others of its call."""
    return parse(
        """(int64[n,m] ids) => (float[n,m,300] y) {
            x = Gather(table, ids)
            w = Cast<to=1>(narrow)
            a = MatMul(x, w)
            b = Add(a, bias)
            c = Relu(b)
            d = Softmax<axis=0>(c)
            q, scale, zero = DynamicQuantizeLinear(x)
            e = DequantizeLinear(q, scale, zero)
            f = MatMul(d, back)
            y = Add(f, e) }""",
        table=floats(50, 300),
        narrow=(floats(300, 5000) / 20).astype(dtype),
        bias=floats(5000),
        back=floats(5000, 300) / 70,
    )


def ids_of(caller):
    return {"ids": np.random.default_rng(caller).integers(0, 50, (1 + caller % 3, 1 + 2 * caller))}


def counts(server, model="m"):
    (totals,) = Door("http", server).ask("get_inference_statistics", model)["model_stats"]
    return totals["inference_stats"]["success"]["count"], totals["execution_count"]


def caller_of(server, number):
    """A function from inputs to "y", through each door in turn."""
    if number % 4 < 2:
        door = Door(["grpc", "http"][number % 4], server)
        return lambda inputs: door.run("m", inputs)
    client = tensord.Client(server.address)
    if number % 4 == 2:
        return lambda inputs: client.run_model("m", inputs)["y"]
    session = client.session()
    return lambda inputs: session.run_model("m", inputs)["y"].numpy()


def together(work):
    with ThreadPoolExecutor(CALLERS) as threads:
        return list(threads.map(work, range(CALLERS)))


@pytest.mark.parametrize(("dtype", "workers"), [("f4", 2), ("f2", 1), ("f4", 8)])
def test_a_result_does_not_depend_on_company(serve, dtype, workers):
    model = mixing(dtype)
    # Without a delay, a fast server would answer each call before the next had come.
    files = {"m/1/model.onnx": model, "m/config.pbtxt": PATIENT % (20_000, 8)}
    server = serve(files, f"--workers={workers}")
    alone = [caller_of(server, number)(ids_of(number)) for number in range(CALLERS)]
    assert counts(server) == (CALLERS, CALLERS)
    np.testing.assert_allclose(alone[5], oracle(model)(ids_of(5))["y"], atol=1e-4)

    def call(number):
        run = caller_of(server, number)
        for _ in range(10):
            np.testing.assert_array_equal(run(ids_of(number)), alone[number])

    together(call)
    calls, batches = counts(server)
    assert batches < 0.8 * calls


def test_a_caller_joins_a_long_pass_in_the_middle(serve):
    table = floats(64, 200_001)
    server = serve(
        {"m.onnx": parse("(float[n,64] x) => (y) { y = MatMul(x, table) }", table=table)}
    )
    queries = [floats(1 + number % 2, 64) for number in range(CALLERS)]
    expected = [x @ table for x in queries]

    def call(number):
        run = caller_of(server, number)
        for _ in range(15):
            assert np.abs(run({"x": queries[number]}) - expected[number]).max() < 1e-4

    together(call)
    calls, batches = counts(server)
    assert batches < 0.9 * calls


def test_bad_input_and_deadlines_touch_nobody_else(serve):
    server = serve({"m.onnx": mixing()})
    alone = [Door("grpc", server).run("m", ids_of(number)) for number in range(CALLERS)]

    def settled_bytes():
        time.sleep(0.5)  # A reply is freed a moment after it has arrived.
        return tensord.Client(server.address).server_info().memory_used_bytes

    idle_bytes = settled_bytes()

    def call(number):
        door, errors = Door("grpc", server), []
        inputs = {"ids": ids_of(number)["ids"] + (99 if number % 3 == 0 else 0)}
        for attempt in range(20):
            timeout = 0.0005 * (1 + attempt) if number % 3 == 1 else None
            try:
                np.testing.assert_array_equal(
                    door.run("m", inputs, client_timeout=timeout), alone[number]
                )
            except InferenceServerException as error:
                errors.append(error.status().removeprefix("StatusCode."))
        return errors

    errors = together(call)
    assert errors[0::3] == [["INVALID_ARGUMENT"] * 20] * 4
    assert "DEADLINE_EXCEEDED" in errors[10]
    assert errors[2::3] == [[]] * 4
    assert settled_bytes() == idle_bytes


def test_a_delay_waits_until_the_batch_is_full(serve):
    server = serve({"m/1/model.onnx": mixing(), "m/config.pbtxt": PATIENT % (50_000_000, CALLERS)})
    together(lambda number: caller_of(server, number)({"ids": np.ones((1, 1 + number), "i8")}))
    assert counts(server) == (CALLERS, 1)


def test_a_delay_ends_and_can_be_cancelled(serve):
    server = serve({"m/1/model.onnx": mixing(), "m/config.pbtxt": PATIENT % (500_000, 64)})
    door = Door("grpc", server)
    with pytest.raises(InferenceServerException, match="DEADLINE_EXCEEDED"):
        door.run("m", ids_of(0), client_timeout=0.05)
    time.sleep(0.1)
    start = time.monotonic()
    door.run("m", ids_of(0))
    assert time.monotonic() - start >= 0.5
