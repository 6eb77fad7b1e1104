"""The kernel cases, and how each peer does the same work in its best ordinary form.

A peer's function takes its library and the inputs as its own arrays, and `out`, which is None on
the first call and that call's result afterwards. So outputs are preallocated where the peer allows.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

M = 1 << 20


@dataclass
class Case:
    name: str
    family: str
    nodes: list  # (kernel, {input: value}, attrs); the nodes' values are n0, n1, ...
    inputs: dict  # Name to a function from a random generator to an array.
    numpy: Callable | None = None
    torch: Callable | None = None
    packed: Callable | None = None  # From PyTorch and the inputs to work on packed weights.
    onnx: list | None = None  # (operator, [value], attrs), where a value may be a constant array.
    weights: tuple = ()  # Inputs that stay the same from call to call.
    # How PyTorch and ONNX Runtime want an input's axes, and the output's. Set for NHWC kernels.
    peer_axes: dict = field(default_factory=dict)
    tolerance: float = 1e-4  # Of the largest value.


def real(*shape, low=-2.0, high=2.0, dtype="f4"):
    return lambda random: random.uniform(low, high, shape).astype(dtype)


def positive(*shape):
    return real(*shape, low=0.01, high=4)


def integers(high, *shape):
    return lambda random: random.integers(0, high, shape, dtype="i4")


def single(name, family, kernel, inputs, attrs=None, onnx=None, **options):
    """One kernel. `onnx` is an operator, with further inputs and attributes after it in a tuple."""
    if onnx is not None:
        operator, more, onnx_attrs = (onnx, [], {}) if isinstance(onnx, str) else onnx
        onnx = [(operator, [*inputs, *more], onnx_attrs)]
    node = (kernel, {key: key for key in inputs}, attrs or {})
    return Case(name, family, [node], inputs, onnx=onnx, **options)


def calls(function, **fixed):
    """A function of the library that takes the inputs in order, and `out`."""
    return lambda lib, *inputs, out: getattr(lib, function)(*inputs, out=out, **fixed)


def elementwise(kernel, size, inputs, numpy, torch, onnx):
    numpy, torch = (calls(f) if isinstance(f, str) else f for f in (numpy, torch))
    return single(
        f"{kernel} {size}", "elementwise", kernel, inputs, None, onnx, numpy=numpy, torch=torch
    )


def relu(size, count):
    return elementwise(
        "Relu",
        size,
        {"x": real(count)},
        lambda np, x, out: np.maximum(x, np.float32(0), out=out),
        calls("clamp_min", min=0),
        "Relu",
    )


def pair(a, b):
    return {"a": real(*a), "b": real(*b)}


def reduction(kernel, shape, axis):
    numpy, torch = {"Sum": ("sum", "sum"), "Max": ("max", "amax"), "Mean": ("mean", "mean")}[kernel]
    return single(
        f"{kernel} {'x'.join(map(str, shape))} axis {axis}",
        "reduce",
        kernel,
        {"x": real(*shape)},
        {"reductionIndices" if kernel == "Max" else "axis": axis},
        (f"Reduce{kernel}", [np.array(axis, "i8", ndmin=1)], {"keepdims": 0}),
        numpy=calls(numpy, axis=axis),
        torch=calls(torch, dim=axis),
    )


def softmax(*shape):
    return single(
        f"Softmax {'x'.join(map(str, shape))}",
        "reduce",
        "Softmax",
        {"logits": real(*shape)},
        {"dim": -1},
        "Softmax",
        torch=calls("softmax", dim=-1),
    )


def top_k(shape, k):
    return single(
        f"TopK {'x'.join(map(str, shape))} k {k}",
        "reduce",
        "TopK",
        {"x": real(*shape)},
        {"k": k, "sorted": True},
        ("TopK", [np.array([k])], {}),
        numpy=lambda np, x, out: np.sort(np.partition(x, -k)[..., -k:])[..., ::-1],
        torch=calls("topk", k=k),
    )


def transpose(shape, perm):
    def by_numpy(np, x, out):
        if out is None:
            return np.ascontiguousarray(x.transpose(perm))
        np.copyto(out, x.transpose(perm))
        return out

    return single(
        f"Transpose {'x'.join(map(str, shape))}",
        "layout",
        "Transpose",
        {"x": real(*shape)},
        {"perm": perm},
        ("Transpose", [], {"perm": perm}),
        numpy=by_numpy,
        torch=lambda _, x, out: (
            x.permute(perm).contiguous() if out is None else out.copy_(x.permute(perm))
        ),
    )


def concat(shape, axis):
    return single(
        f"Concat 2 of {'x'.join(map(str, shape))} axis {axis}",
        "layout",
        "Concat",
        {"0": real(*shape), "1": real(*shape)},
        {"axis": axis},
        ("Concat", [], {"axis": axis}),
        numpy=lambda np, *xs, out: np.concatenate(xs, axis, out=out),
        torch=lambda torch, *xs, out: torch.cat(xs, axis, out=out),
    )


def gather(shape, count):
    return single(
        f"GatherV2 {count} of {'x'.join(map(str, shape))}",
        "index",
        "GatherV2",
        {"x": real(*shape), "indices": integers(shape[0], count)},
        {"axis": 0},
        "Gather",
        # With `out`, the default mode copies twice.
        numpy=calls("take", axis=0, mode="clip"),
        torch=lambda torch, x, indices, out: torch.index_select(x, 0, indices, out=out),
    )


def packed_matmul(torch, a, b):
    weights = torch.ops.mkldnn._reorder_linear_weight(b.T.contiguous(), len(a))
    return lambda: torch.ops.mkldnn._linear_pointwise(a, weights, None, "none", [], "")


def matmul(a, b, weights=()):
    return single(
        f"BatchMatMul {'x'.join(map(str, a))} by {'x'.join(map(str, b))}",
        "linalg",
        "BatchMatMul",
        pair(a, b),
        None,
        "MatMul",
        numpy=calls("matmul"),
        torch=calls("matmul"),
        packed=packed_matmul if weights else None,
        weights=weights,
    )


NCHW = (0, 3, 1, 2)


def convolution(size, channels, outputs, window, stride=1):
    """Depthwise if `outputs` is None."""
    groups = 1 if outputs else channels
    pad = window // 2
    kernel = "Conv2D" if outputs else "DepthwiseConv2dNative"

    def packed(torch, x, w):
        settings = [pad] * 2, [stride] * 2, [1, 1], groups
        w = torch.ops.mkldnn._reorder_convolution_weight(w, *settings, x.shape)
        return lambda: torch.ops.mkldnn._convolution_pointwise(
            x, w, None, *settings, "none", [], ""
        )

    return single(
        f"{kernel} {window}x{window}/{stride} on {size}x{size}x{channels}"
        + (f" to {outputs}" if outputs else ""),
        "nn",
        kernel,
        {
            "x": real(1, size, size, channels),
            "filter": real(window, window, channels, outputs or 1),
        },
        {"strides": stride, "pad": [[0, 0], [pad, pad], [pad, pad], [0, 0]]},
        ("Conv", [], {"strides": [stride] * 2, "pads": [pad] * 4, "group": groups}),
        torch=lambda torch, x, w, out: torch.conv2d(x, w, None, stride, pad, 1, groups),
        packed=packed,
        weights=("filter",),
        peer_axes={"x": NCHW, "filter": (3, 2, 0, 1) if outputs else (2, 3, 0, 1), "out": NCHW},
    )


def pool(kernel, shape, window, stride):
    function, operator = {
        "MaxPool": ("max_pool2d", "MaxPool"),
        "AvgPool": ("avg_pool2d", "AveragePool"),
    }[kernel]
    return single(
        f"{kernel} {window}x{window}/{stride} on {'x'.join(map(str, shape))}",
        "nn",
        kernel,
        {"x": real(1, *shape)},
        {"filterSize": window, "strides": stride, "pad": "valid"},
        (operator, [], {"kernel_shape": [window] * 2, "strides": [stride] * 2}),
        torch=lambda torch, x, out: getattr(torch.nn.functional, function)(x, window, stride),
        peer_axes={"x": NCHW, "out": NCHW},
    )


def resize(shape, size):
    return single(
        f"ResizeBilinear {'x'.join(map(str, shape))} to {size}x{size}",
        "image",
        "ResizeBilinear",
        {"images": real(1, *shape)},
        {"size": [size, size], "halfPixelCenters": True},
        ("Resize", ["", "", np.array([1, shape[2], size, size])], {"mode": "linear"}),
        torch=lambda torch, x, out: torch.nn.functional.interpolate(
            x, (size, size), mode="bilinear"
        ),
        peer_axes={"images": NCHW, "out": NCHW},
        tolerance=1e-3,
    )


def fft(rows, length):
    def signal(random):
        return real(rows, 2 * length)(random).view("c8")

    def by_library(lib, x, out):
        return lib.fft.fft(x, out=out)

    return single(
        f"FFT {rows}x{length}",
        "signal",
        "FFT",
        {"input": signal},
        numpy=by_library,
        torch=by_library,
    )


def chain(size, count):
    def by_numpy(np, x, y, c, out):
        result, scratch = out or (None, np.empty_like(x))
        with np.errstate(divide="ignore"):
            np.log(np.maximum(x, np.float32(0), out=scratch), out=scratch)
        return np.less_equal(np.minimum(scratch, c, out=scratch), y, out=result), scratch

    def by_torch(torch, x, y, c, out):
        result, scratch = out or (None, torch.empty_like(x))
        torch.clamp_min(x, 0, out=scratch).log_().clamp_max_(c)
        return torch.le(scratch, y, out=result), scratch

    nodes = [
        ("Relu", {"x": "x"}, {}),
        ("Log", {"x": "n0"}, {}),
        ("Minimum", {"a": "n1", "b": "c"}, {}),
        ("LessEqual", {"a": "n2", "b": "y"}, {}),
    ]
    onnx = [
        ("Relu", ["x"], {}),
        ("Log", ["n0"], {}),
        ("Min", ["n1", "c"], {}),
        ("LessOrEqual", ["n2", "y"], {}),
    ]
    inputs = {"x": real(count), "y": real(count), "c": lambda _: np.array(0.5, "f4")}
    return Case(f"Chain of 4 on {size}", "graph", nodes, inputs, by_numpy, by_torch, onnx=onnx)


def segment_sum(torch, data, indices, segments, out):
    offsets = torch.searchsorted(
        segments, torch.arange(int(segments[-1]) + 1, dtype=torch.int32), out_int32=True
    )
    return torch.nn.functional.embedding_bag(indices, data, offsets, mode="sum")


CASES = [
    relu("2^20", M),
    elementwise("Log", "2^20", {"x": positive(M)}, "log", "log", "Log"),
    elementwise("LessEqual", "2^20", pair([M], [M]), "less_equal", "le", "LessOrEqual"),
    elementwise("Minimum", "2^20", pair([M], [M]), "minimum", "minimum", "Min"),
    relu("2^14", 1 << 14),
    relu("2^24", 16 * M),
    elementwise("Add", "2^24", pair([16 * M], [16 * M]), "add", "add", "Add"),
    elementwise("Add", "512x512x3 + 3", pair([512, 512, 3], [3]), "add", "add", "Add"),
    elementwise(
        "Multiply", "1000x1 * 1x1000", pair([1000, 1], [1, 1000]), "multiply", "mul", "Mul"
    ),
    elementwise(
        "RealDiv", "100003x7 / 100003x1", pair([100003, 7], [100003, 1]), "divide", "div", "Div"
    ),
    elementwise("Exp", "2^16", {"x": real(1 << 16)}, "exp", "exp", "Exp"),
    elementwise("Tanh", "2^20", {"x": real(M)}, "tanh", "tanh", "Tanh"),
    elementwise("Sigmoid", "2^20", {"x": real(M)}, None, "sigmoid", "Sigmoid"),
    elementwise("Erf", "2^20", {"x": real(M)}, None, "erf", "Erf"),
    elementwise("Sin", "2^20", {"x": real(M)}, "sin", "sin", "Sin"),
    elementwise("Pow", "2^22", {"a": positive(4 * M), "b": real(4 * M)}, "power", "pow", "Pow"),
    elementwise(
        "Select",
        "2^20",
        {"condition": lambda random: random.random(M) < 0.5, "t": real(M), "e": real(M)},
        lambda np, *inputs, out: np.where(*inputs),
        "where",
        "Where",
    ),
    chain("2^20", M),
    chain("2^24", 16 * M),
    reduction("Sum", [1024, 1024], 0),
    reduction("Sum", [1024, 1024], 1),
    reduction("Max", [1024, 1024], 0),
    reduction("Max", [1024, 1024], 1),
    reduction("Sum", [4096, 4096], 1),
    reduction("Mean", [333333, 3], 1),
    single(
        "ArgMax 1024x1000",
        "reduce",
        "ArgMax",
        {"x": real(1024, 1000)},
        {"axis": 1},
        ("ArgMax", [], {"axis": 1, "keepdims": 0}),
        numpy=calls("argmax", axis=1),
        torch=calls("argmax", dim=1),
    ),
    single(
        "Cumsum 1024x1024",
        "reduce",
        "Cumsum",
        {"x": real(1024, 1024)},
        {"axis": 1},
        ("CumSum", [np.array(1)], {}),
        numpy=calls("cumsum", axis=1),
        torch=calls("cumsum", dim=1),
    ),
    softmax(1024, 1000),
    softmax(100000, 10),
    top_k([1024, 1000], 5),
    top_k([M], 1000),
    transpose([1024, 1024], [1, 0]),
    transpose([4096, 4099], [1, 0]),
    transpose([8, 224, 224, 3], [0, 3, 1, 2]),
    concat([1024, 512], 1),
    concat([200000, 3], 1),
    single(
        "PadV2 112x112x96",
        "layout",
        "PadV2",
        {"x": real(112, 112, 96)},
        {"paddings": [[1, 1], [1, 1], [0, 0]]},
        ("Pad", [np.array([1, 1, 0, 1, 1, 0])], {}),
        numpy=lambda np, x, out: np.pad(x, [[1, 1], [1, 1], [0, 0]]),
        torch=lambda torch, x, out: torch.nn.functional.pad(x, [0, 0, 1, 1, 1, 1]),
    ),
    gather([50000, 256], 4096),
    gather([M], M),
    single(
        "SearchSorted 2^18 in 2^16",
        "index",
        "SearchSorted",
        {
            "sortedSequence": lambda random: np.sort(real(1, 1 << 16)(random)),
            "values": real(1, 1 << 18),
        },
        {"side": "left"},
        numpy=lambda np, a, v, out: np.searchsorted(a[0], v[0]),
        torch=calls("searchsorted"),
    ),
    matmul([256, 256], [256, 256]),
    matmul([1024, 1024], [1024, 1024]),
    matmul([48, 128, 64], [48, 64, 128]),
    matmul([1, 1280], [1280, 1000], weights=("b",)),
    convolution(224, 3, 32, 3, 2),
    convolution(56, 64, 64, 3),
    convolution(14, 256, 256, 3),
    convolution(56, 24, 144, 1),
    convolution(7, 960, 320, 1),
    convolution(112, 32, None, 3),
    convolution(56, 144, None, 3, 2),
    convolution(14, 576, None, 3),
    pool("MaxPool", [112, 112, 64], 3, 2),
    pool("AvgPool", [56, 56, 128], 2, 2),
    resize([480, 640, 3], 224),
    resize([64, 64, 64], 128),
    fft(256, 1024),
    fft(16, 10007),
    single(
        "SparseSegmentSum 40000 of 50000x64",
        "sparse",
        "SparseSegmentSum",
        {
            "data": real(50000, 64),
            "indices": integers(50000, 40000),
            "segmentIds": lambda _: np.arange(40000, dtype="i4") // 10,
        },
        torch=segment_sum,
    ),
]
