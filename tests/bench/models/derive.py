"""Usage: python -m tests.bench.models.derive. Adds the benchmark's other models to $ONNX_MODELS."""

import numpy as np
import onnx
import skl2onnx
from onnxruntime import quantization
from sklearn.ensemble import RandomForestClassifier

from tests.onnx_models import published
from tests.onnx_models.support import floats, parse

FOLDER = published.FOLDER


def whisper_encoder(path):
    nodes = onnx.load(FOLDER / "whisper.onnx").graph.node
    (last,) = (node for node in nodes if "/encoder/layer_norm/" in node.name)
    onnx.utils.extract_model(FOLDER / "whisper.onnx", path, ["input_features"], last.output)


def bert_int8(path):
    quantization.quantize_dynamic(FOLDER / "bert.onnx", path, per_channel=True, reduce_range=True)


def resnet50_qdq(path):
    class Images(quantization.CalibrationDataReader):
        left = iter([{"pixel_values": floats(1, 3, 224, 224)} for _ in range(4)])

        def get_next(self):
            return next(self.left, None)

    # Unsigned activations and 7-bit weights are what ONNX Runtime is both fast and right with.
    options = {"activation_type": quantization.QuantType.QUInt8, "reduce_range": True}
    quantization.quantize_static(
        FOLDER / "resnet50.onnx", path, Images(), per_channel=True, **options
    )


def forest(path):
    x = floats(2000, 30)
    y = x[:, :5].sum(1) + x[:, 5] * x[:, 6] + floats(2000) > 0
    trees = RandomForestClassifier(500, max_depth=10, random_state=0).fit(x, y.astype(int))
    onnx.save(skl2onnx.to_onnx(trees, x[:1], options={"zipmap": False}), path)


def small_cnn(path):
    model = parse(
        """(float[n,1,28,28] x) => (float[n,10] y) {
            a = Conv<pads=[1,1,1,1]>(x, w1, b1) b = Relu(a)
            c = MaxPool<kernel_shape=[2,2], strides=[2,2]>(b)
            d = Conv<pads=[1,1,1,1]>(c, w2, b2) e = Relu(d)
            f = MaxPool<kernel_shape=[2,2], strides=[2,2]>(e)
            g = Flatten(f) h = Gemm(g, w3, b3) y = Softmax(h) }""",
        w1=floats(8, 1, 3, 3),
        b1=floats(8),
        w2=floats(16, 8, 3, 3) / 8,
        b2=floats(16),
        w3=floats(784, 10) / np.float32(50),
        b3=floats(10),
    )
    onnx.save(model, path)


if __name__ == "__main__":
    for make in (whisper_encoder, bert_int8, resnet50_qdq, forest, small_cnn):
        if not (target := FOLDER / f"{make.__name__}.onnx").exists():
            make(FOLDER / ".draft.onnx")
            (FOLDER / ".draft.onnx").rename(target)
