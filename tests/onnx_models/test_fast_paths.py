"""What a model's constant weights allow: Winograd's method, integers, bfloat16 and flat trees."""

import numpy as np
import onnx
import pytest
import tensord

from tests.onnx_models.support import RNG, floats, parse, single


@pytest.mark.parametrize(
    ("image", "outputs", "taps", "attributes"),
    [
        ((2, 32, 13, 18), 32, (3, 3), {"pads": [1, 1, 1, 1]}),
        ((1, 40, 9, 30), 80, (3, 3), {"pads": [0, 2, 1, 0]}),
        ((3, 136, 11, 7), 208, (3, 3), {}),
        ((1, 32, 20, 20), 32, (3, 3), {"dilations": [2, 2]}),
        ((2, 33, 301), 48, (3,), {"pads": [1, 1]}),
        ((1, 64, 500), 64, (7,), {"pads": [9, 9], "dilations": [3]}),
        ((1, 32, 200), 48, (11,), {"dilations": [5]}),
    ],
)
def test_winograd_agrees_and_keeps_infinities_to_their_windows(
    agrees, image, outputs, taps, attributes
):
    inputs = [floats(*image), floats(outputs, image[1], *taps) / 20, floats(outputs)]
    model, feed = single("Conv", inputs, **attributes)
    spoilt = feed["x0"].copy()
    spoilt.flat[[5, spoilt.size // 2, -9]] = np.inf, np.nan, -np.inf
    agrees(model, feed, {"x0": spoilt}, atol=3e-5)


@pytest.mark.parametrize(
    ("channels", "taps"), [(32, (3, 3)), (128, (3, 3)), (160, (3, 3)), (32, (1, 3)), (64, (1, 7))]
)
def test_winograd_errs_at_most_twice_as_much_as_plain_sums(serve, channels, taps):
    exact = x = floats(1, channels, 36, 40)
    scale = (2 / channels / np.prod(taps)) ** 0.5
    weights = {f"w{i}": (floats(channels, channels, *taps) * scale).astype("f4") for i in range(4)}
    for w in weights.values():
        windows = np.lib.stride_tricks.sliding_window_view(exact[0].astype("f8"), taps, (1, 2))
        exact = np.maximum(np.tensordot(w, windows, [(1, 2, 3), (0, 3, 4)]), 0)[None]
    layers = "".join(f"c{i} = Conv(x{i}, w{i}) x{i + 1} = Relu(c{i}) " for i in range(4))
    text = f"float{list(x.shape)} x0) => (float[] x4) {{{layers}}}"
    # Filters that come with the call are not taken to Winograd's points.
    inputs = "".join(f"float{list(w.shape)} {name}, " for name, w in weights.items())
    plain = serve(parse(f"({inputs}{text}"))({"x0": x, **weights})["x4"]
    fast = serve(parse(f"({text}", **weights))({"x0": x})["x4"]
    assert not np.array_equal(fast, plain)
    assert np.linalg.norm(fast - exact) <= 2 * np.linalg.norm(plain - exact)


@pytest.mark.parametrize("dtypes", ["BB", "Bb", "bb"])
@pytest.mark.parametrize(("m", "k", "n"), [(1, 7, 4), (37, 2100, 50), (130, 65, 300)])
def test_packed_bytes_never_saturate(serve, dtypes, m, k, n):
    a, a_zero = (RNG.choice([0, 127, 128, 255], size).astype(dtypes[0]) for size in [(m, k), ()])
    b, b_zero = (RNG.choice([0, 127, 128, 255], size).astype(dtypes[1]) for size in [(k, n), n])
    model, feed = single("MatMulInteger", [a, b, a_zero, b_zero])
    want = (a.astype("i8") - a_zero) @ (b.astype("i8") - b_zero)
    np.testing.assert_array_equal(serve(model)(feed)["y0"], want)


@pytest.fixture
def with_settings(start_server, tmp_path):
    def start(model, settings):
        onnx.save(model, tmp_path / "m.onnx")
        (tmp_path / "m.settings").write_bytes(settings)
        return tensord.Client(start_server(f"--models={tmp_path}").address)

    return start


@pytest.mark.parametrize(
    ("operator", "shapes"),
    [
        ("MatMul", [(1, 33), (33, 20)]),
        ("MatMul", [(70, 1100), (1100, 90)]),
        ("Conv", [(2, 5, 9, 9), (20, 5, 3, 3)]),
    ],
)
def test_bfloat16_loses_only_its_rounding(with_settings, serve, operator, shapes):
    model, feed = single(operator, [floats(*shape) for shape in shapes])
    exact = serve(model)(feed)["y0"]
    rounded = with_settings(model, b"precision = bfloat16").run_model("m", feed)["y0"]
    assert 2**-12 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 2**-8


@pytest.mark.parametrize("channels", [33, 160])
def test_bfloat16_with_winograd_loses_a_few_roundings(with_settings, serve, channels):
    model, feed = single("Conv", [floats(2, channels, 13, 18), floats(144, channels, 3, 3)])
    exact = serve(model)(feed)["y0"]
    rounded = with_settings(model, b"precision = bfloat16").run_model("m", feed)["y0"]
    assert np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 2**-6


THIRDS, ONE = single("MatMul", [np.eye(1, 4, dtype="f4"), np.full((4, 4), 1 / 3, "f4")])


@pytest.mark.parametrize(
    ("settings", "third"),
    [
        (b"", np.float32(1 / 3)),
        (b"# precision = bfloat16\nprecision=float32\n", np.float32(1 / 3)),
        (b'\xef\xbb\xbf\r\n\tprecision = "bfloat16"  # Faster.\r\n', 171 / 512),
    ],
)
def test_settings_as_people_type_them(with_settings, settings, third):
    assert with_settings(THIRDS, settings).run_model("m", ONE)["y0"][0, 0] == third


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (b"\nprecision = bf16", 'line 2 must be .* got "precision = bf16"'),
        ("precision = bfloat16".encode("utf-16"), "UTF-16"),
    ],
)
def test_bad_settings_fail_their_model(with_settings, settings, cause):
    with pytest.raises(tensord.Error, match=f"m.settings.*{cause}"):
        with_settings(THIRDS, settings).run_model("m", ONE)


@pytest.mark.parametrize("mode", ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"])
@pytest.mark.parametrize("gaps_hold", [0, 1])
def test_trees_at_their_thresholds_and_gaps(agrees, mode, gaps_hold):
    x = np.array([-np.inf, -1, -1e-45, -0.0, 0, 1e-45, np.nan, 2, np.inf] * 3, "f4")[:, None]
    nodes = {
        "treeids": [0] * 5,
        "nodeids": range(5),
        "featureids": [0] * 5,
        "modes": [f"BRANCH_{mode}", "LEAF"] * 2 + ["LEAF"],
        "values": [0.0, 0.0, -1.0, 0.0, 0.0],
        "truenodeids": [1, 0, 3, 0, 0],
        "falsenodeids": [2, 0, 4, 0, 0],
        "missing_value_tracks_true": [gaps_hold, 0, 1 - gaps_hold, 0, 0],
    }
    targets = {"treeids": [0] * 3, "nodeids": [1, 3, 4], "ids": [0] * 3, "weights": [1.0, 2.0, 3.0]}
    attributes = {f"nodes_{name}": it for name, it in nodes.items()}
    attributes |= {f"target_{name}": it for name, it in targets.items()}
    agrees(*single("ai.onnx.ml.TreeEnsembleRegressor", [x], n_targets=1, **attributes))
