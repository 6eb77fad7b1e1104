"""Tensors into and out of tensorctl, checked against NumPy and Python's json."""

import io
import json
import resource

import numpy as np
import pytest

NUMBERS = ["?", "i1", "u1", "i2", "u2", "i4", "i8", "f2", "f4", "f8", "c8"]


@pytest.fixture
def echo(tensorctl, server, tmp_path):
    """Sends a file's content through the server."""

    def run(content, *args, source="@in", **options):
        (tmp_path / "in").write_bytes(content)
        call = ["run", "Identity", f"x={source}", "-a", server.address, *args]
        return tensorctl(*call, cwd=tmp_path, text=False, **options)

    return run


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def loaded(result):
    assert result.returncode == 0, result.stderr
    return np.load(io.BytesIO(result.stdout))


def random_bits(dtype, shape):
    size = np.dtype(dtype).itemsize * np.prod(shape, dtype=int)
    bits = np.random.default_rng(1).integers(0, 2 if dtype == "?" else 256, size, np.uint8)
    return bits.view(dtype).reshape(shape)


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize(
    ("order", "endian", "version"), [("C", "<", (1, 0)), ("F", "<", (2, 0)), ("F", ">", (3, 0))]
)
def test_npy_keeps_every_bit(echo, dtype, order, endian, version):
    array = random_bits(dtype, (2, 3, 5))
    stored = array.astype(array.dtype.newbyteorder(endian), order=order)
    assert echo(npy(stored, version), "--format=npy").stdout == npy(array)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,), (700, 1000)])
def test_npy_shapes_through_pipes(echo, shape):
    array = random_bits("i4", shape)
    result = loaded(echo(b"", "--format=npy", source="@-", input=npy(array)))
    assert (result.shape, result.tobytes()) == (shape, array.tobytes())


@pytest.mark.parametrize("dtype", ["<U4", ">U4", "S9"])
def test_npy_strings_become_utf8(echo, dtype):
    text = np.array([["", "a\0b"], ["é€😀", "four"]], order="F")
    utf8 = np.char.encode(text, "utf-8")
    stored = (utf8 if dtype == "S9" else text).astype(dtype, order="F")
    assert loaded(echo(npy(stored), "--format=npy")).tolist() == utf8.tolist()


@pytest.mark.parametrize(
    "array",
    [
        *(random_bits(dtype, (40, 25)) for dtype in NUMBERS),
        np.array([np.nan, np.inf, -np.inf, -0.0], "f4"),
        np.array(np.nan),
        np.zeros((2, 0, 3), "i2"),
        np.array([b"NaN", b'"\\x41}', "é\n".encode()]),
        np.array([b"\xff\xfe", b"plain"]),
    ],
    ids=lambda array: f"{array.dtype}{list(array.shape)}",
)
def test_json_is_strict_and_loses_nothing(echo, array):
    text = echo(npy(array)).stdout
    json.loads(text, parse_constant=pytest.fail)
    result = loaded(echo(text, "--format=npy"))
    assert (result.dtype, result.shape) == (array.dtype, array.shape)
    parts = "f4" if array.dtype == "c8" else array.dtype
    np.testing.assert_array_equal(result.view(parts), array.view(parts))


@pytest.mark.parametrize(
    "content",
    [
        b"[[1,NaN],[-Infinity,4]]",
        b"\xef\xbb\xbf[\r\n\t[1.0, NaN],\r\n\t[-Infinity, 4e0]\r\n]\r\n",
        b'\xef\xbb\xbf{"values": [[1, NaN], [-Infinity, 4]]}',
        b'{"values": [1, "NaN", "-Infinity", 4], "shape": [2, 2], "dtype": "float32"}',
    ],
)
def test_json_as_people_save_it(echo, content):
    expected = np.array([[1, np.nan], [-np.inf, 4]], "f4")
    assert echo(content, "--format=npy").stdout == npy(expected)


def test_a_dtype_before_a_file(echo):
    assert echo(b"[1, 2]", "--format=npy", source="int64:@in").stdout == npy([1, 2])
    assert b"holds int64, not int8" in echo(npy([1, 2]), source="int8:@in").stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the text ends"),
        (b"[[1, 2],\n [3]]", "line 2, column 2: ragged"),
        (b'{"dtype": "int8",\n "values": [1, 300]}', "line 2, column 16: expected a value"),
        (b'{"values": [[1, 2], [3', "column 23"),
        (b'{"value": [1]}', 'did you mean "values"'),
        (b'{"dtype": "int8"}', 'no "values"'),
        (b'{"shape": [3], "values": [1, 2]}', "do not fit shape [3]"),
        (b'{"values": 1}\n{"values": 2}', "a second tensor"),
        ("[1]".encode("utf-16"), "UTF-16"),
        (b"PK\x03\x04", ".npz"),
        (npy([1.0, 2.0])[:-1], "15 of the 16 bytes of float64[2]"),
        (npy([1.0])[:40], "cut short"),
        (npy([1.0]).replace(b"NUMPY\x01", b"NUMPY\x04"), "version"),
        (npy([1.0]).replace(b"(1,), ", b"(-1,),"), "-1"),
        (npy(np.array([{}])), '"|O" is not supported'),
        (npy(np.ones(1, "i4,f4")), "structured"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_fault(echo, content, message):
    result = echo(content)
    assert result.returncode == 2
    assert result.stderr.decode().startswith("tensorctl: x: in: ")
    assert message in result.stderr.decode()


def test_an_output_replaces_a_file_and_keeps_its_link_and_mode(echo, tmp_path):
    target = tmp_path / "old"
    target.touch(mode=0o600)
    (tmp_path / "y.npy").symlink_to(target)
    assert echo(npy([1]), "-o", "y.npy").returncode == 0
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (npy([1]), 0o600)


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (b"bfloat16:1", {}),
        (b'"a\\u0000"', {}),
        (b"float32[100000]:1", {"preexec_fn": limit_file_size}),
    ],
)
def test_a_failed_write_leaves_the_old_file(echo, tmp_path, content, options):
    (tmp_path / "y.npy").write_text("old")
    assert echo(content, "-o", "y.npy", **options).returncode != 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "y.npy"]
    assert (tmp_path / "y.npy").read_text() == "old"


def test_a_full_standard_output_is_an_error(echo):
    with open("/dev/full", "wb") as full:
        assert echo(b"1", capture_output=False, stdout=full).returncode == 2


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_the_array_of_the_inputs_name_or_its_only_one(echo, save):
    def send(change=bytes, **arrays):
        save(file := io.BytesIO(), **arrays)
        return echo(change(file.getvalue()), "--format=npy")

    x = random_bits("i4", (50, 3))
    np.testing.assert_array_equal(loaded(send(w=[1], x=x)), x)
    np.testing.assert_array_equal(loaded(send(other=x)), x)
    assert b'unknown array "x"' in send(first=x, second=x).stderr
    assert b"damaged" in send(lambda it: it[:400] + bytes([it[400] ^ 1]) + it[401:], x=x).stderr
