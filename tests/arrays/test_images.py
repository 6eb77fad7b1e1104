"""JPEG and PNG files, beside Pillow."""

import io
import json
import struct
import zlib

import numpy as np
import pytest
import tensord
from PIL import Image

PIXELS = np.random.default_rng(0).integers(256, size=(21, 34, 4), dtype="u1")


def saved(kind, mode, **options):
    file = io.BytesIO()
    image = Image.fromarray(PIXELS)
    (image if "A" in mode else image.convert("RGB")).convert(mode).save(file, kind, **options)
    return file.getvalue()


JPEG, PNG = saved("JPEG", "RGB"), saved("PNG", "RGB")


@pytest.mark.parametrize(
    ("kind", "mode", "options", "own"),
    [
        ("JPEG", "RGB", {}, 3),
        ("JPEG", "RGB", {"progressive": True}, 3),
        ("JPEG", "L", {}, 1),
        ("JPEG", "CMYK", {}, 3),
        ("PNG", "RGBA", {}, 4),
        ("PNG", "RGB", {}, 3),
        ("PNG", "LA", {}, 2),
        ("PNG", "1", {}, 1),
        ("PNG", "P", {}, 3),
        ("PNG", "P", {"transparency": 0}, 4),
    ],
)
def test_decoding(client, kind, mode, options, own):
    file = saved(kind, mode, **options)
    for channels in range(5):
        want = (
            Image.open(io.BytesIO(file))
            .convert("RGBA")
            .convert(["L", "LA", "RGB", "RGBA"][(channels or own) - 1])
        )
        got = client.run("DecodeImage", contents=file, channels=channels)
        assert got.dtype == "u1"
        # Grey and inks are rounded in other ways.
        rounding = (channels in (1, 2) and own > 2) or mode == "CMYK"
        np.testing.assert_allclose(
            got, np.atleast_3d(want).astype(int), atol=rounding, strict=False
        )
        assert got.shape == np.atleast_3d(want).shape


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("compression", [0, 9])
def test_encoding_loses_nothing(client, channels, compression):
    file = client.run("EncodePng", image=PIXELS[..., :channels], compression=compression).item()
    np.testing.assert_array_equal(
        np.atleast_3d(Image.open(io.BytesIO(file))), PIXELS[..., :channels]
    )


def claiming(side):
    header = b"IHDR" + struct.pack(">II", side, side) + PNG[24:29]
    return PNG[:12] + header + struct.pack(">I", zlib.crc32(header)) + PNG[33:]


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"", "JPEG or PNG"),
        (b"GIF89a", 'begins with "GIF89a"'),
        (JPEG[:-300], "Premature end"),
        (PNG[:-300], "damaged"),
        (claiming(9000), "9000 by 9000"),
        (JPEG.replace(struct.pack(">HH", 21, 34), b"\xf0\0\xf0\0", 1), "61440 by 61440"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_bad_files(client, file, cause):
    with pytest.raises(tensord.InvalidArgumentError, match=f"contents: .*{cause}"):
        client.run("DecodeImage", contents=file)


@pytest.mark.parametrize("file", [JPEG, saved("JPEG", "RGB", progressive=True), PNG], ids=range(3))
def test_any_changed_byte_gives_pixels_or_an_error(client, file):
    refused = 0
    for position in range(0, min(len(file), 700), 3):
        changed = np.frombuffer(file, "u1").copy()
        changed[position] ^= 0x15
        try:
            assert client.run("DecodeImage", contents=changed, channels=3).shape[2] == 3
        except tensord.InvalidArgumentError:
            refused += 1
    assert refused > 10


def test_pixels_count_against_the_budget(start_server):
    with (
        tensord.Client(start_server("--memory_limit=64MiB").address) as client,
        pytest.raises(tensord.ResourceExhaustedError),
    ):
        client.run("DecodeImage", contents=claiming(8000))


def test_tensorctl_sends_pixels_or_the_file(tensorctl, server, tmp_path):
    (tmp_path / "a.png").write_bytes(PNG)
    for call in (
        ["Identity", "x=@a.png"],
        ["Identity", "x=float32:@a.png"],
        ["DecodeImage", "contents=string:@a.png"],
    ):
        printed = json.loads(tensorctl("run", *call, "-a", server.address, cwd=tmp_path).stdout)
        assert printed["dtype"] == ("float32" if "float32" in call[1] else "uint8")
        np.testing.assert_array_equal(
            np.reshape(printed["values"], printed["shape"]), PIXELS[..., :3]
        )
