"""What tritonclient can ask, through both doors."""

import asyncio
import queue

import grpc
import numpy as np
import pytest
import tritonclient.grpc.aio
import tritonclient.http.aio
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import np_to_triton_dtype

from tests.inference.support import Door, plus
from tests.onnx_models.support import parse
from tests.support import programs

X = np.arange(6, dtype="f4").reshape(2, 3)
ONNX_TYPES = {
    "bool": "?", "int8": "i1", "int16": "i2", "int32": "i4", "int64": "i8", "uint8": "u1",
    "uint16": "u2", "uint32": "u4", "uint64": "u8", "float16": "f2", "float": "f4", "double": "f8",
    "string": "O",
}  # fmt: skip
ECHOES = {
    f"{name}.onnx": parse(f"({name}[n] x) => ({name}[n] y) {{ y = Identity(x) }}")
    for name in [*ONNX_TYPES, "bfloat16"]
}


def extremes(code):
    if code == "O":
        return np.array([b"", 'é\n"\\\0'.encode(), b"x" * 70000], object)
    if code == "?":
        return np.array([True, False])
    if code[0] == "f":
        limits = np.finfo(code)
        return np.array([limits.min, limits.smallest_subnormal, 0.1, np.nan, -np.inf], code)
    return np.array([np.iinfo(code).min, np.iinfo(code).max], code)


@pytest.mark.parametrize("kind", ["grpc", "http", "json"])
def test_every_datatype_comes_back(door):
    client = door(ECHOES)
    for name, code in ONNX_TYPES.items():
        for x in (extremes(code), np.zeros(0, code)):
            y = client.run(name, {"x": x})
            if code == "O":
                y = np.array(
                    [text.encode() if isinstance(text, str) else text for text in y], object
                )
            np.testing.assert_array_equal(y, x, strict=True)


def infer(server, **fields):
    with grpc.insecure_channel(server.address) as channel:
        stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
        return stub.ModelInfer(service_pb2.ModelInferRequest(**fields), timeout=programs.TIMEOUT)


def typed(datatype, count, **contents):
    return [{"name": "x", "datatype": datatype, "shape": [count], "contents": contents}]


def test_typed_contents(serve):
    server = serve(ECHOES)
    fields = {"?": "bool", "i8": "int64", "u8": "uint64", "f4": "fp32", "f8": "fp64", "O": "bytes"}
    for name, code in ONNX_TYPES.items():
        if code == "f2":
            continue
        x, field = extremes(code), fields.get(code, "int" if code[0] == "i" else "uint")
        inputs = typed(np_to_triton_dtype(x.dtype), len(x), **{f"{field}_contents": x.tolist()})
        result = tritonclient.grpc.InferResult(infer(server, model_name=name, inputs=inputs))
        np.testing.assert_array_equal(result.as_numpy("y"), x, strict=True)
    reply = infer(
        server, model_name="bfloat16", inputs=typed("BF16", 1), raw_input_contents=[b"\xc0?"]
    )
    assert (reply.outputs[0].datatype, reply.raw_output_contents) == ("BF16", [b"\xc0?"])


def test_contents_that_break_a_rule(serve):
    server = serve(ECHOES)
    for model, inputs, raw, message in [
        ("int8", typed("INT8", 1, int_contents=[128]), [], "element 0 must fit INT8, got 128"),
        (
            "float",
            typed("FP32", 2, fp32_contents=[1]),
            [],
            "needs 2 values in fp32_contents, got 1",
        ),
        ("float16", typed("FP16", 1), [], "FP16 must come in raw_input_contents"),
        ("float", typed("FP32", 1, fp32_contents=[1]), [b"1234"], "must have no contents"),
        ("float", typed("FP32", 1), [b"123"], "needs 4 bytes, got 3"),
        ("float", typed("FP32", -1), [b""], "-1"),
        ("float", typed("F32", 1), [b"1234"], 'datatype must be BOOL, .* got "F32"'),
        ("float", typed("INT32", 1), [b"1234"], "datatype must be FP32, got INT32"),
        ("bool", typed("BOOL", 2), [b"\1\2"], "0 or 1, got 2 at element 1"),
        ("string", typed("BYTES", 1), [b"\5\0\0\0abc"], "string 0 of 1 ends past the data"),
        ("string", typed("BYTES", 1), [b"\1\0\0\0abc"], "2 bytes follow"),
        ("string", typed("BYTES", 1 << 40), [b""], "four bytes for the length of each"),
    ]:
        with pytest.raises(grpc.RpcError, match=f'(?s)INVALID_ARGUMENT.*input "x": .*{message}'):
            infer(server, model_name=model, inputs=inputs, raw_input_contents=raw)
    with pytest.raises(grpc.RpcError, match="needs 1 entries"):
        infer(
            server, model_name="float", inputs=typed("FP32", 1), raw_input_contents=[b"1234", b""]
        )


def test_health_metadata_and_configuration(door, refused):
    client = door({"m/3/model.onnx": plus(1)})
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("m", "3")
    assert not client.is_model_ready("m", "2")
    assert {"classification", "statistics"} < set(client.ask("get_server_metadata")["extensions"])
    metadata = client.ask("get_model_metadata", "m")
    assert (metadata["versions"], metadata["platform"]) == (["3"], "onnxruntime_onnx")
    (output,) = metadata["outputs"]
    assert (output["name"], output["datatype"], list(map(int, output["shape"]))) == (
        "y",
        "FP32",
        [-1, -1],
    )
    config = client.ask("get_model_config", "m")
    config = config.get("config", config)
    assert (config["max_batch_size"], config["input"][0]["data_type"]) == (4, "TYPE_FP32")
    with refused(client, "NOT_FOUND", 'unknown model "mm"; did you mean "m"'):
        client.get_model_metadata("mm")


def test_outputs_are_chosen_and_the_id_is_echoed(door, refused):
    client = door({"m.onnx": parse("(float[n,3] x) => (y, z) { y = Neg(x) z = Abs(y) }")})
    for asked, expected in [(None, ["y", "z"]), (["z", "y"], ["z", "y"]), (["z"], ["z"])]:
        outputs = asked and [client.output(name) for name in asked]
        result = client.infer("m", client.inputs({"x": X}), outputs=outputs, request_id='é"1')
        reply = (
            result.get_response(as_json=True) if client.kind == "grpc" else result.get_response()
        )
        assert [output["name"] for output in reply["outputs"]] == expected
        assert (reply["id"], reply["model_name"], reply["model_version"]) == ('é"1', "m", "1")
        assert (result.as_numpy("z") == X).all()
    with refused(client, "INVALID_ARGUMENT", 'unknown output "w"'):
        client.run("m", {"x": X}, "w")
    with refused(client, "INVALID_ARGUMENT", r'input "x": its shape must be \[-1,3\], got \[3,2\]'):
        client.run("m", {"x": X.T})
    with refused(client, "INVALID_ARGUMENT", 'missing input "x"'):
        client.run("m", {})


def test_classification(door):
    config = 'max_batch_size: 2 output { name: "y" label_filename: "labels.txt" }'
    client = door(
        {
            "m/1/model.onnx": plus(0.5),
            "m/config.pbtxt": config,
            "m/labels.txt": "\ufeffcat\r\nsea lion\r\n",
            "flat.onnx": parse("(int32[2,2] x) => (y) { y = Neg(x) }"),
        }
    )
    x = np.array([[3, 1, 2], [0, 5, -1]], "f4")
    assert client.run("m", {"x": x}, class_count=2).tolist() == [
        [b"3.500000:0:cat", b"2.500000:2"],
        [b"5.500000:1:sea lion", b"0.500000:0:cat"],
    ]
    x = np.array([[3, 1], [2, 4]], "i4")
    assert client.run("flat", {"x": x}, class_count=9).tolist() == [
        b"-1:1",
        b"-2:2",
        b"-3:0",
        b"-4:3",
    ]


def test_statistics_count_rows_and_failures(door, refused):
    client = door({"m.onnx": plus(1)})
    for _ in range(3):
        client.run("m", {"x": X})
    with refused(client, "INVALID_ARGUMENT", "shape"):
        client.run("m", {"x": X[0]})
    (model,) = client.ask("get_inference_statistics", "m")["model_stats"]
    calls = model["inference_stats"]
    assert (int(model["inference_count"]), int(model["execution_count"])) == (6, 3)
    assert [int(calls[key]["count"]) for key in ("success", "queue", "fail")] == [3, 3, 1]
    assert 0 < int(calls["compute_infer"]["ns"]) < int(calls["success"]["ns"])


def test_a_stream_answers_in_order_and_outlasts_an_error(serve):
    client, answers = Door("grpc", serve({"m.onnx": plus(1)})), queue.Queue()
    client.start_stream(lambda result, error: answers.put((result, error)))
    large = np.ones((1000, 1000), "f4")
    for number, (model, x) in enumerate([("m", X), ("nobody", X), ("m", large)]):
        client.async_stream_infer(model, client.inputs({"x": x}), request_id=str(number))
    client.stop_stream()
    (first, _), (_, error), (last, _) = (answers.get_nowait() for _ in range(3))
    assert (first.as_numpy("y") == X + 1).all()
    assert 'unknown model "nobody"' in error.message()
    assert (last.as_numpy("y") == 2).all()
    assert last.get_response().id == "2"
    assert last.get_response().parameters["triton_final_response"].bool_param


def test_asyncio(door):
    client = door({"m.onnx": plus(1)})
    address = client.server.address if client.kind == "grpc" else client.server.http_address

    async def main():
        async with client.api.aio.InferenceServerClient(address) as aio:
            assert await aio.is_server_ready()
            calls = [aio.infer("m", client.inputs({"x": X + i})) for i in range(40)]
            return [result.as_numpy("y")[0, 0] for result in await asyncio.gather(*calls)]

    assert asyncio.run(main()) == list(range(1, 41))


def test_grpcurl_finds_the_service_by_reflection(serve):
    grpcurl, address = programs.find_tool("grpcurl"), serve({"m.onnx": plus(1)}).address
    assert (
        "inference.GRPCInferenceService"
        in programs.run(grpcurl, "-plaintext", address, "list").stdout
    )
    method = "inference.GRPCInferenceService/ModelMetadata"
    assert (
        '"FP32"'
        in programs.run(grpcurl, "-plaintext", "-d", '{"name":"m"}', address, method).stdout
    )
