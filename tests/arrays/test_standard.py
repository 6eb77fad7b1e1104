"""Every function of the array API standard beside array-api-strict, on seeded inputs."""

import inspect
import operator
import zlib

import array_api_strict as strict
import numpy as np
import pytest
import tensord

ROUNDS = 12
FLOATS = ["f4", "f8"]
INTEGERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
REALS = FLOATS + INTEGERS
ALL = [*REALS, "?"]
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 0.5, 2.5]


class Draw:
    def __init__(self, name, seed):
        self.rng = np.random.default_rng([zlib.crc32(name.encode()), seed])

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def number(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def shape(self, ranks=(0, 3), least=0):
        return tuple(self.number(least, 4) for _ in range(self.number(*ranks)))

    def array(self, dtypes=ALL, shape=None, low=-9, high=9, special=False):
        dtype, shape = np.dtype(self.pick(dtypes)), self.shape() if shape is None else shape
        if dtype.kind not in "fc":
            low, high = (
                (0, 1) if dtype.kind == "b" else (low if dtype.kind == "i" else max(low, 0), high)
            )
            return np.asarray(self.rng.integers(low, high + 1, shape), dtype)
        x = self.rng.uniform(low, high, shape) / self.pick([1, 9])
        if dtype.kind == "c":
            x = x + 1j * self.rng.uniform(low, high, shape)
        if special:
            x = np.where(self.rng.random(shape) < 0.3, self.rng.choice(SPECIAL, shape), x)
        return np.asarray(x, dtype)

    def pair(self, dtypes, **second):
        """They broadcast, and have one kind."""
        x = self.array(dtypes, special=True)
        shape = [self.pick([1, size]) for size in x.shape[self.number(0, x.ndim) :]]
        return x, self.array(
            [it for it in dtypes if it[0] == x.dtype.str[1] or it == "?" == x.dtype.char],
            shape,
            special=True,
            **second,
        )

    def with_axis(self, dtypes=ALL, least=0, **options):
        x = self.array(dtypes, self.shape((1, 3), least), **options)
        return x, self.number(-x.ndim, x.ndim - 1)

    def axes(self, x):
        return tuple(self.rng.permutation(x.ndim)[: self.number(0, x.ndim)].tolist())


def call(*arguments, **named):
    return arguments, named


def reduction(dtypes, least=0, **options):
    def draw(d):
        x, axis = d.with_axis(dtypes, least)
        return call(
            x,
            axis=d.pick([None, axis, d.axes(x)]),
            keepdims=d.pick([False, True]),
            **{name: d.pick(it) for name, it in options.items()},
        )

    return draw


def along(dtypes, least=0, **options):
    def draw(d):
        x, axis = d.with_axis(dtypes, least)
        return call(x, axis=axis, **{name: d.pick(it) for name, it in options.items()})

    return draw


def joined(d):
    x, axis = d.with_axis()
    return call([x, d.array([x.dtype], x.shape)], axis=axis)


def taken(d):
    x, axis = d.with_axis(least=1)
    return call(
        x, d.array(["i4", "i8"], [d.number(0, 5)], -x.shape[axis], x.shape[axis] - 1), axis=axis
    )


def taken_along(d):
    x, axis = d.with_axis(least=1)
    return call(x, d.array(["i8"], x.shape, -x.shape[axis], x.shape[axis] - 1), axis=axis)


def repeated(d):
    x, axis = d.with_axis()
    return call(x, d.pick([d.number(0, 3), d.array(["i8"], [x.shape[axis]], 0, 3)]), axis=axis)


def multiplied(d):
    dtype, k = [d.pick(REALS)], d.number(0, 4)
    return call(
        d.array(dtype, d.pick([[k], [2, k], [3, 2, k]])),
        d.array(dtype, d.pick([[k], [k, 4], [3, k, 1]])),
    )


def names(text, draw):
    return dict.fromkeys(text.split(), draw)


BOTH = [False, True]
CALLS = {
    **names(
        "acos acosh asin asinh atan atanh cos cosh exp expm1 log log10 log1p log2 "
        "reciprocal signbit sin sinh sqrt tan tanh",
        lambda d: call(d.array(FLOATS, special=True)),
    ),
    **names(
        "ceil floor isfinite isinf isnan negative positive round sign square trunc",
        lambda d: call(d.array(REALS, special=True)),
    ),
    **names("abs conj real", lambda d: call(d.array([*FLOATS, "c8"]))),
    "imag": lambda d: call(d.array(["c8"])),
    **names("atan2 copysign divide hypot logaddexp nextafter", lambda d: call(*d.pair(FLOATS))),
    **names(
        "add equal greater greater_equal less less_equal maximum minimum multiply "
        "not_equal subtract",
        lambda d: call(*d.pair(REALS)),
    ),
    **names("floor_divide pow remainder", lambda d: call(*d.pair(REALS, low=1, high=3))),
    **names("bitwise_and bitwise_or bitwise_xor", lambda d: call(*d.pair([*INTEGERS, "?"]))),
    **names("bitwise_left_shift bitwise_right_shift", lambda d: call(*d.pair(INTEGERS, low=0))),
    **names("logical_and logical_or logical_xor", lambda d: call(*d.pair(["?"]))),
    "bitwise_invert": lambda d: call(d.array([*INTEGERS, "?"])),
    "logical_not": lambda d: call(d.array(["?"])),
    "clip": lambda d: call(d.array(REALS, special=True), d.pick([None, 1]), d.pick([None, 5])),
    "where": lambda d: call(d.array(["?"], [1]), *d.pair(ALL)),
    **names("all any count_nonzero", reduction(ALL)),
    **names("sum prod", reduction(REALS)),
    **names("max min", reduction(REALS, 1)),
    "mean": reduction(FLOATS),
    **names("std var", reduction(FLOATS, 2, correction=[0, 0.5])),
    **names("argmax argmin", along(REALS, 1, keepdims=BOTH)),
    **names("cumulative_prod cumulative_sum", along(REALS, include_initial=BOTH)),
    "diff": along(REALS, n=[1, 2]),
    **names("argsort sort", along(REALS, descending=BOTH)),
    **names("expand_dims flip unstack", along(ALL)),
    **names("concat stack", joined),
    **names("unique_all unique_counts unique_inverse unique_values", lambda d: call(d.array())),
    **names("matrix_transpose", lambda d: call(d.array(ALL, d.shape((2, 3))))),
    **names("tril triu", lambda d: call(d.array(ALL, d.shape((2, 3))), k=d.number(-2, 2))),
    **names(
        "ones_like zeros_like", lambda d: call(d.array(), dtype=d.pick([None, np.dtype("i2")]))
    ),
    **names("ones zeros", lambda d: call(d.shape(), dtype=d.pick([None, *map(np.dtype, ALL)]))),
    **names("empty", lambda d: call((*d.shape(), 0))),
    "empty_like": lambda d: call(d.array(ALL, (*d.shape(), 0))),
    "full": lambda d: call(d.shape(), d.pick([True, -(2**60) - 1, 0.1])),
    "full_like": lambda d: call(d.array(REALS), 7),
    "arange": lambda d: call(d.number(-5, 5), d.number(-9, 9), d.pick([1, -2, 3, 0.25])),
    "linspace": lambda d: call(d.number(-5, 5), 2.5, d.number(0, 6), endpoint=d.pick(BOTH)),
    "eye": lambda d: call(d.number(0, 4), d.pick([None, 3]), k=d.number(-2, 2)),
    "asarray": lambda d: call(d.pick([d.array(), d.array(["?", "i8", "f8"]).tolist()])),
    "from_dlpack": lambda d: call(d.array()),
    "astype": lambda d: call(d.array(low=0), np.dtype(d.pick(ALL))),
    "meshgrid": lambda d: call(
        *(d.array(["f4"], [n]) for n in d.shape((1, 3))), indexing=d.pick(["xy", "ij"])
    ),
    "broadcast_arrays": lambda d: call(*d.pair(ALL)),
    "broadcast_to": lambda d: call(x := d.array(), (2, *(3 if n == 1 else n for n in x.shape))),
    "moveaxis": lambda d: call(x := d.array(), axes := d.axes(x), tuple(-1 - i for i in axes)),
    "permute_dims": lambda d: call(x := d.array(), tuple(d.rng.permutation(x.ndim).tolist())),
    "reshape": lambda d: call(x := d.array(), d.pick([(-1,), x.shape[::-1]])),
    "roll": lambda d: call(
        x := d.array(ALL, d.shape((1, 3))),
        d.number(-5, 5),
        axis=d.pick([None, -1, tuple(range(x.ndim))]),
    ),
    "squeeze": lambda d: call(d.array()[None, ..., None], d.pick([0, -1, (0, -1)])),
    "tile": lambda d: call(d.array(), d.shape()),
    "repeat": repeated,
    "take": taken,
    "take_along_axis": taken_along,
    "nonzero": lambda d: call(d.with_axis()[0]),
    "searchsorted": lambda d: call(
        x := np.sort(d.array(REALS, [5])), d.array([x.dtype]), side=d.pick(["left", "right"])
    ),
    "matmul": multiplied,
    "tensordot": lambda d: call(
        x := d.array(REALS, [2, 3, 4]),
        d.array([x.dtype], [3, 4, 2]),
        axes=d.pick([0, 2, ((0, 2), (2, 1))]),
    ),
    "vecdot": lambda d: call(
        x := d.array(REALS, [2, 3, 4]), d.array([x.dtype], [3, 4]), axis=d.pick([-1, -2])
    ),
    "can_cast": lambda d: call(np.dtype(d.pick(ALL)), np.dtype(d.pick(ALL))),
    "isdtype": lambda d: call(
        np.dtype(d.pick(ALL)), d.pick(["integral", "numeric", ("bool", "real floating")])
    ),
    "result_type": lambda d: call(*d.pair(ALL)),
    "finfo": lambda d: call(d.array(FLOATS)),
    "iinfo": lambda d: call(d.array(INTEGERS)),
}


def matrices(d, dtypes=FLOATS, least=0):
    return d.array(dtypes, d.shape((2, 4), least))


def near_identity(d):
    n = d.number(1, 4)
    x = d.array(FLOATS, [*d.shape((0, 2)), n, n], -1, 1)
    return x / 8 + np.eye(n, dtype=x.dtype)


def of_low_rank(d):
    x = matrices(d, least=1)
    x[..., -1] = x[..., 0]
    return call(x, rtol=d.pick([None, 0.3, d.array([x.dtype], x.shape[:-2], 0.1, 0.9)]))


CALLS_OF_LINALG = {
    "cross": lambda d: call(
        x := d.array(REALS, [2, 3, 3], -1, 3), d.array([x.dtype], [3, 3]), axis=d.pick([-1, -2])
    ),
    "diagonal": lambda d: call(matrices(d, ALL), offset=d.number(-3, 3)),
    "trace": lambda d: call(
        matrices(d, REALS), offset=d.number(-2, 2), dtype=d.pick([None, np.dtype("f8")])
    ),
    "matrix_norm": lambda d: call(
        matrices(d, least=1),
        keepdims=d.pick(BOTH),
        ord=d.pick(["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]),
    ),
    "matrix_power": lambda d: call(near_identity(d), d.number(-3, 6)),
    "matrix_rank": of_low_rank,
}


def converted(xp, value):
    if isinstance(value, np.ndarray):
        return xp.asarray(value)
    if isinstance(value, np.dtype):
        return getattr(xp, value.name)
    if isinstance(value, tuple | list):
        return type(value)(converted(xp, item) for item in value)
    return value


def run(xp, name, arguments, named):
    with np.errstate(all="ignore"):
        return operator.attrgetter(name)(xp)(
            *converted(xp, arguments), **{k: converted(xp, v) for k, v in named.items()}
        )


def assert_same(got, want, call):
    if isinstance(want, tuple | list):
        assert getattr(got, "_fields", None) == getattr(want, "_fields", None)
        for pair in zip(got, want, strict=True):
            assert_same(*pair, call)
    elif hasattr(want, "bits"):
        assert (got.bits, got.min, got.max) == (want.bits, want.min, want.max)
    elif not hasattr(want, "shape"):
        assert converted(strict, got) == want, call
    else:
        want = np.from_dlpack(want)
        # What the client foresaw, and then what the server has.
        assert (got.dtype, got.ndim) == (want.dtype, want.ndim), call
        assert (got.numpy().dtype, got.shape) == (want.dtype, want.shape), call
        if want.dtype.kind in "fc":
            tolerance = 30 * np.finfo(want.dtype).eps
            np.testing.assert_allclose(got, want, tolerance, tolerance, err_msg=str(call))
        else:
            np.testing.assert_array_equal(got, want, str(call))


@pytest.fixture
def xp(client):
    with client.session() as session:
        strict.set_array_api_strict_flags(api_version=session.namespace.__array_api_version__)
        yield session.namespace


def test_no_function_is_left_out(xp):
    functions = {name for name in strict.__all__ if inspect.isfunction(getattr(strict, name, None))}
    later = {"broadcast_shapes", "eig", "eigvals", "isin"}  # Than the namespace's version.
    assert {it for it in functions - later if "array_" not in it} == set(CALLS)
    assert set(strict.linalg.__all__) - later == set(xp.linalg.__all__)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", CALLS)
def test_function(xp, name):
    for seed in range(ROUNDS):
        drawn = CALLS[name](Draw(name, seed))
        want = run(strict, name, *drawn)
        if name == "unique_values":  # The standard leaves their order open.
            want = np.sort(np.from_dlpack(want))
        assert_same(run(xp, name, *drawn), want, drawn)


@pytest.mark.parametrize("name", CALLS_OF_LINALG)
def test_function_of_linalg(xp, name):
    for seed in range(4 * ROUNDS):
        drawn = CALLS_OF_LINALG[name](Draw(name, seed))
        assert_same(*(run(it, f"linalg.{name}", *drawn) for it in (xp, strict)), drawn)


@pytest.mark.parametrize(
    "name",
    [
        "acos",
        "acosh",
        "asin",
        "asinh",
        "atan",
        "atanh",
        "cos",
        "cosh",
        "exp",
        "expm1",
        "isfinite",
        "isinf",
        "isnan",
        "log",
        "log10",
        "log1p",
        "log2",
        "negative",
        "reciprocal",
        "sin",
        "sinh",
        "sqrt",
        "square",
        "tan",
        "tanh",
        "add",
        "subtract",
        "multiply",
        "divide",
        "equal",
        "not_equal",
    ],
)
def test_function_of_complex_numbers(xp, name):
    draw, count = Draw(name, 0), len(inspect.signature(getattr(strict, name)).parameters)
    for scale in 1, 1e-6:
        drawn = call(*(draw.array(["c8"], [50]) * scale for _ in range(count)))
        got, want = run(xp, name, *drawn).numpy(), np.from_dlpack(run(strict, name, *drawn))
        assert got.dtype == want.dtype
        if name == "log1p":  # NumPy's loses the digits of small numbers in complex64.
            want = np.log1p(drawn[0][0].astype("c16"))
        np.testing.assert_allclose(got, want, 1e-5)


def test_a_complex_number_is_true_unless_both_parts_are_zero(xp):
    x = xp.asarray(np.array([1j, 0, 2, complex(0, np.nan)], "c8"))
    assert xp.astype(x, xp.bool).numpy().tolist() == [True, False, True, True]
    assert xp.nonzero(x)[0].numpy().tolist() == [0, 2, 3]
    assert (int(xp.count_nonzero(x)), bool(xp.any(x[:2])), bool(xp.all(x[::2]))) == (3, True, True)


X = np.arange(24.0).reshape(2, 3, 4)
KEYS = (
    np.s_[1, -1, :],
    np.s_[::-1, 1:],
    np.s_[..., None, ::2],
    np.s_[5:],
    (),
    X > 7,
    X[..., 0] > 7,
    np.s_[:, [2, -1, 0]],
    np.s_[[0, 1], :, [3, -4]],
    np.s_[:, [[0], [2]], [1, 2]],
    np.s_[0, :, [1, 2]],
    np.s_[..., X[0, 0] > 1],
    np.s_[None, [1]],
    np.s_[:, [0, 1, 2], ..., [0, 1, 3]],
    np.s_[:, []],
    True,
)


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_indexing_is_numpys(xp, key):
    x, changed = xp.asarray(X), X.copy()
    assert_same(x[converted(xp, key)], X[key].copy(), key)
    before = x[...]
    for value in -1, -X[key]:
        x[converted(xp, key)] = changed[key] = value
        assert_same(x, changed, key)
    assert_same(before, X, key)


def test_numbers_and_wrong_indices(xp):
    x = xp.asarray(X)
    assert (len(x), x.size, x.T.shape, x.mT.shape) == (2, 24, (4, 3, 2), (2, 4, 3))
    assert (float(x[1, 2, 3]), operator.index(x.argmax()), bool(xp.any(x > 23))) == (23, 23, False)
    assert [row.sum().item() for row in x] == [66, 210]
    for key in 2, (0, 0, 0, 0), X[0] > 1, X:
        with pytest.raises(IndexError):
            x[key]
    with pytest.raises(tensord.InvalidArgumentError):
        x[[2]].numpy()


def test_a_read_is_always_a_copy(xp):
    with pytest.raises(ValueError, match="copy=False"):
        np.asarray(xp.asarray(X), copy=False)


def test_uint64_never_truncates_a_float_beside_it(xp):
    whole, halves = xp.asarray(np.ones(2, "u8")), np.full(2, 0.5)
    for other in halves, xp.asarray(halves):
        with pytest.raises(tensord.InvalidArgumentError, match="uint64"):
            (whole @ other).numpy()


def ranking(xp, x):
    scores = xp.where(x > 2, x, 0.1) @ np.arange(4.0)
    order = xp.argsort(-xp.clip(scores, 1, 100), axis=-1)
    return xp.concat([scores[:, ::2], xp.astype(order[..., -1:], xp.float64)], axis=1)[
        [-1, 0]
    ].T - xp.std(x)


def test_a_graph_runs_the_same_code_for_any_size(client):
    graph = tensord.Graph()
    graph.output(y=ranking(graph.namespace, graph.input("x", "f8", [None, 3, 4])))
    for x in X, X[:1]:
        np.testing.assert_allclose(client.run_graph(graph, x=x)["y"], ranking(np, x))


GIVE_NO_ARRAY = {"can_cast", "finfo", "iinfo", "isdtype", "result_type"}


def in_a_graph(client, function):
    """The arrays that `function` makes of a graph, which must have foreseen nothing wrong."""
    graph = tensord.Graph()
    made = function(graph)
    values = list(made) if isinstance(made, tuple | list) else [made]
    graph.output(**{f"y{i}": it for i, it in enumerate([*values, graph.constant(0)])})
    results = client.run_graph(graph)
    for i, value in enumerate(values):
        got = results[f"y{i}"]
        assert value._shape in (None, got.shape)
        assert value._ndim in (None, got.ndim)
        assert value._dtype is None or value._dtype == got.dtype
    return [results[f"y{i}"] for i in range(len(values))]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", [it for it in CALLS if it not in GIVE_NO_ARRAY])
def test_function_in_a_graph(client, xp, name):
    for seed in range(ROUNDS):
        drawn = CALLS[name](Draw(name, seed))
        if name == "repeat" and isinstance(drawn[0][1], np.ndarray):
            with pytest.raises(TypeError, match="not known before the graph runs"):
                run(tensord.Graph().namespace, name, [X[0, 0], np.arange(4)], {})
            continue
        want = run(xp, name, *drawn)
        got = in_a_graph(client, lambda graph, drawn=drawn: run(graph.namespace, name, *drawn))
        for one, other in zip(got, want if isinstance(want, tuple | list) else [want], strict=True):
            assert_same(other, one, drawn)


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_indexing_in_a_graph(client, key):
    [got] = in_a_graph(client, lambda graph: graph.constant(X)[converted(graph.namespace, key)])
    np.testing.assert_array_equal(got, X[key], strict=True)


def test_a_mask_must_fit_even_if_it_is_computed(client, xp):
    with pytest.raises(IndexError, match=r"\(3,\) does not fit \(4,\)"):
        xp.arange(4)[xp.arange(3) > 0]
    graph = tensord.Graph()
    x, mask = graph.input("x", "f8", [None, None]), graph.input("mask", bool, [None, None])
    graph.output(y=x[..., None][mask.any(axis=1)], z=graph.constant(X)[mask])
    fitting = X[..., 0] > 7
    np.testing.assert_array_equal(client.run_graph(graph, x=X[:, 0], mask=fitting)["z"], X[fitting])
    for x, mask in (X[0], fitting), (X[0], fitting.T), (X[:, 0], fitting[:, :1]):
        with pytest.raises(tensord.InvalidArgumentError):
            client.run_graph(graph, x=x, mask=mask)


def test_a_graph_does_not_guess_a_dtype_that_it_does_not_know(client):
    def unknown(graph, values, dtype):
        return graph.run("Identity", x=np.array(values, dtype))

    def computed(graph):
        xp, large = graph.namespace, unknown(graph, [2**30] * 3, "i4")
        return xp.sum(large), xp.linalg.vector_norm(large), xp.sum(unknown(graph, [0.5, 1], "f4"))

    total, norm, floats = in_a_graph(client, computed)
    assert (total, norm) == (3 * 2**30, pytest.approx(3**0.5 * 2**30))
    assert (floats, floats.dtype) == (1.5, "f4")
    with pytest.raises(TypeError, match="astype"):
        in_a_graph(client, lambda graph: graph.constant(X)[unknown(graph, [True, False], bool)])
    with pytest.raises(tensord.InvalidArgumentError, match="bool"):
        in_a_graph(client, lambda graph: unknown(graph, [12, 10], "i4") ^ 6)


@pytest.mark.parametrize(
    "function",
    [
        lambda xp: xp.linalg.vector_norm(xp.asarray([200, 100], dtype=xp.uint8)),
        lambda xp: xp.linalg.matrix_norm(xp.asarray([[-128, 100]], dtype=xp.int8), ord=1),
        lambda xp: xp.std(xp.asarray([1700000001, 1700000002, 1700000003], dtype=xp.int32)),
        lambda xp: xp.mean(xp.asarray([1700000001, 1700000002], dtype=xp.int32)),
        lambda xp: xp.linspace(1, 10, 10, dtype=xp.int64),
        lambda xp: xp.linspace(-1, 0, 3, dtype=xp.int64),
        lambda xp: xp.linspace(3, 3, 50) == 3,
        lambda xp: xp.searchsorted(xp.asarray([1, np.inf, np.nan]), xp.asarray([np.nan, 2])),
        lambda xp: xp.searchsorted(xp.asarray([1, np.nan]), xp.asarray([np.nan]), side="right"),
    ],
)
def test_what_the_standard_leaves_open_is_as_in_numpy(xp, function):
    assert_same(function(xp), np.asarray(function(np)), None)


def test_what_numpy_refuses_is_refused(xp):
    x = xp.asarray([[1, 2], [3, 4]])
    for repeats in -1, xp.asarray([2, -1]):
        with pytest.raises(tensord.InvalidArgumentError, match="negative, got -1"):
            xp.repeat(x, repeats, axis=0)
    with pytest.raises(ValueError, match="2 axes"):
        xp.take_along_axis(x, x[0])
    with pytest.raises(tensord.InvalidArgumentError, match="bool"):
        xp.logical_xor(x, x).numpy()
