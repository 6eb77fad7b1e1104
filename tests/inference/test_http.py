"""HTTP as curl, browsers and hand-written clients speak it."""

import gzip
import json
import socket
import zlib

import numpy as np
import pytest

from tests.inference.support import Door, connect, fetch, json_input, plus
from tests.onnx_models.support import parse
from tests.support.programs import TIMEOUT

INFER = "/v2/models/m/infer"
REQUEST = {"inputs": [json_input("x", "FP32", [2, 2], [[1, 2], [3, 4]])]}
BODY = json.dumps(REQUEST).encode()


@pytest.fixture
def server(serve):
    return serve({"m.onnx": plus(1)}, "--max_request_size=1MiB", "--stall_timeout=1s")


def data_of(response):
    assert response.status == 200, response.body
    return json.loads(response.body)["outputs"][0]["data"]


def error_of(response):
    return response.status, json.loads(response.body)["error"]


def dial(server):
    host, _, port = server.http_address.rpartition(":")
    return socket.create_connection((host, int(port)), TIMEOUT)


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def test_json_as_people_write_it(server):
    data_first = (
        b'{"inputs":[{"data" :\r\n [1,2.0,3e0,"4"],"shape":[1,4],"datatype":"FP32","name":"x"}]}'
    )
    extras = json.dumps(
        REQUEST | {"parameters": {"a": [1], "b": None}, "outputs": None, "c": {"data": 1}}
    )
    for body in (BODY, b"\xef\xbb\xbf" + BODY + b"\r\n", data_first, extras):
        assert data_of(fetch(server, INFER, body)) == [2, 3, 4, 5]
    assert data_of(fetch(server, "/v2/models/%6d/versions/1/infer?x=1", BODY)) == [2, 3, 4, 5]


def test_json_that_breaks_a_rule(server):
    def one(**changes):
        return {"inputs": [REQUEST["inputs"][0] | changes]}

    for body, message in [
        (b"", "the body is not JSON at byte 0"),
        (BODY[:-1], f"the body is not JSON at byte {len(BODY) - 1}"),
        (BODY.decode().encode("utf-16"), "UTF-16"),
        (b'{"id":"\xff"}', "Invalid encoding"),
        (b"[" * 100000, "nest 32 deep"),
        (b"[]", "must be an object"),
        ({"parameters": {"a": [0] * 100000}}, "too much besides the data"),
        (one(data=[1, 2, 3]), 'input "x": float32[2,2] needs 4 values in data, got 3'),
        (
            one(data=[1, 2, "three", 4]),
            'input "x": element 2 of data must be a value of FP32, got "three"',
        ),
        (one(data=[1, 2, None, 4]), "got null"),
        (one(shape=[2, "2"]), 'inputs: "x": shape: it must be a list of integers'),
        (one(parameters={"binary_data_size": 16}), "and has both"),
        (one(parameters={"binary_data_size": "16"}), "must be an integer"),
        ({"inputs": REQUEST["inputs"] * 2}, 'input "x" is given twice'),
    ]:
        status, error = error_of(fetch(server, INFER, body))
        assert (status, message in error) == (400, True), error


def test_binary_data_is_measured(server):
    x = {"name": "x", "datatype": "FP32", "shape": [1, 2], "parameters": {"binary_data_size": 8}}
    head = json.dumps({"inputs": [x]}).encode()

    def post(tail, length):
        return fetch(server, INFER, head + tail, {"Inference-Header-Content-Length": length})

    assert data_of(post(bytes(8), len(head))) == [1, 1]
    assert "7 bytes are left" in error_of(post(bytes(7), len(head)))[1]
    assert "1 bytes of the body belong to no input" in error_of(post(bytes(9), len(head)))[1]
    assert "must be from 0 to" in error_of(post(bytes(8), 9999))[1]


def test_a_body_without_json_is_the_one_input(serve):
    text = parse("(string[1] x) => (y) { y = Identity(x) }")
    server = serve({"m.onnx": plus(1), "text.onnx": text})
    for model, body, expected in [
        ("m", np.arange(3, dtype="f4").tobytes(), np.arange(1, 4, dtype="f4").tobytes()),
        ("text", b"\xffabc", b"\4\0\0\0\xffabc"),
    ]:
        response = fetch(
            server, f"/v2/models/{model}/infer", body, {"Inference-Header-Content-Length": 0}
        )
        assert response.body[int(response.headers["Inference-Header-Content-Length"]) :] == expected


def test_kernels(server):
    request = {"inputs": [json_input("x", "INT32", [3], [1, 5, 3])], "attrs": {"k": 2}}
    outputs = json.loads(fetch(server, "/v1/kernels/TopK", request).body)["outputs"]
    assert [(output["name"], output["data"]) for output in outputs] == [
        ("values", [5, 3]),
        ("indices", [1, 2]),
    ]
    assert error_of(fetch(server, "/v1/kernels/topk", request)) == (
        404,
        'unknown kernel "topk"; did you mean "TopK"?',
    )
    assert error_of(fetch(server, "/v1/kernels/Neg", request))[0] == 400


def test_paths_and_methods(server):
    assert error_of(fetch(server, "/v3"))[0] == 404
    assert error_of(fetch(server, "/v2/models/%ff%00"))[0] == 400
    assert error_of(fetch(server, "/v2/models/nobody/ready"))[0] == 404
    response = fetch(server, INFER)
    assert (response.status, response.headers["Allow"]) == (405, "POST")


@pytest.mark.parametrize("coding", ["gzip", "deflate"])
def test_compression_both_ways(server, coding):
    x = np.random.default_rng(0).random((300, 300), "f4")
    options = {"request_compression_algorithm": coding, "response_compression_algorithm": coding}
    assert (Door("http", server).run("m", {"x": x}, **options) == x + 1).all()
    response = fetch(server, INFER, BODY, {"Accept-Encoding": f"br, {coding};q=0.5"})
    assert response.headers["Content-Encoding"] == coding
    assert json.loads(zlib.decompress(response.body, 47))["outputs"][0]["data"] == [2, 3, 4, 5]
    assert data_of(fetch(server, INFER, BODY, {"Accept-Encoding": f"{coding}; q=0"})) == [
        2,
        3,
        4,
        5,
    ]


def test_an_inflated_body_is_bounded(server):
    headers = {"Content-Encoding": "gzip"}
    status, error = error_of(fetch(server, INFER, gzip.compress(bytes(200 << 20)), headers))
    assert (status, "once inflated" in error) == (413, True)
    assert server.status("VmHWM") < 60 << 10
    assert "cut short" in error_of(fetch(server, INFER, gzip.compress(BODY)[:-9], headers))[1]
    assert (
        "must be gzip or deflate"
        in error_of(fetch(server, INFER, BODY, {"Content-Encoding": "br"}))[1]
    )


def test_one_connection_takes_many_requests_whole_or_in_chunks(server):
    connection = connect(server)
    ports = set()
    for body, status in [(BODY, 200), (b"{", 400), (iter([BODY[:9], BODY[9:]]), 200), (BODY, 200)]:
        connection.request("POST", INFER, body)
        response = connection.getresponse()
        assert (response.status, bool(response.read())) == (status, True)
        ports.add(connection.sock.getsockname())
    assert len(ports) == 1
    assert error_of(fetch(server, INFER, iter([bytes(1 << 16)] * 100)))[0] == 413


def test_pipelining_and_100_continue(server):
    head = f"POST {INFER} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(BODY)}\r\n".encode()
    with dial(server) as connection:
        connection.sendall(head + b"Expect: 100-continue\r\n\r\n")
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(BODY + (head + b"\r\n" + BODY) * 300 + b"HEAD /v2 HTTP/1.0\r\n\r\n")
        answers = read_to_end(connection)
    assert answers.count(b"[2,3,4,5]") == 301
    assert answers.endswith(b"Connection: close\r\n\r\n")


@pytest.mark.parametrize(
    ("sent", "start"),
    [
        (b"\x16\x03\x01 no HTTP\r\n\r\n", b"HTTP/1.1 400"),
        (b"GET /v2 HTTP/1.1\r\nA: " + b"a" * 100000, b"HTTP/1.1 431"),
        (
            f"POST {INFER} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nxyz\r\n".encode(),
            b"HTTP/1.1 400",
        ),
        (f"POST {INFER} HTTP/1.1\r\nContent-Length: {2**64 - 1}\r\n\r\n".encode(), b"HTTP/1.1 4"),
        (f"POST {INFER} HTTP/1.1\r\nContent-Length: 10\r\n\r\nabc".encode(), b"HTTP/1.1 408"),
        (b"GET /v2 HT", b""),
    ],
    ids=["garbage", "long header", "bad chunk", "huge length", "stalled body", "stalled header"],
)
def test_a_broken_request_ends_its_connection(server, sent, start):
    with dial(server) as connection:
        connection.sendall(sent)
        assert read_to_end(connection).startswith(start)
    assert data_of(fetch(server, INFER, BODY)) == [2, 3, 4, 5]


def test_a_web_page_cannot_call(server):
    rebound = {"Host": "page.example:8000"}
    for path, body, headers in [
        (INFER, BODY, {"Origin": "https://page.example", "Content-Type": "text/plain"}),
        (INFER, BODY, {"Origin": "null"}),
        (INFER, BODY, {"Origin": "http://127.0.0.1:1"}),
        (INFER, BODY, rebound | {"Origin": "http://page.example:8000"}),
        ("/v2/models/m", None, rebound),
    ]:
        response = fetch(server, path, body, headers)
        assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (403, None)
    for host in ("localhost:8000", "[::1]:8000", "127.0.0.1"):
        assert data_of(fetch(server, INFER, BODY, {"Host": host})) == [2, 3, 4, 5]
