"""The whole models that are timed, and their inputs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tests.onnx_models import published


@dataclass
class Case:
    name: str
    group: str
    model: str
    inputs: Callable
    tolerance: float = 1e-3  # For the norm of the difference, as a share of the result's.
    tokens: int = 0  # If set, so many calls in a row, each given the last one's past.


def normal(name, *shape):
    return lambda: {name: np.random.default_rng(0).standard_normal(shape, "f4")}


def text(batch, length):
    ids = np.random.default_rng(0).integers(1000, 9000, (batch, length))
    return lambda: {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}


def images(batch):
    return normal("pixel_values", batch, 3, 224, 224)


def sample(model):
    return lambda: published.samples(model)[0]


FLOAT32 = [
    *(
        Case(f"MiniLM {b}×{n}", "float32", "minilm", text(b, n))
        for b, n in [(1, 16), (1, 128), (32, 128)]
    ),
    *(Case(f"BERT-base 1×{n}", "float32", "bert", text(1, n)) for n in (128, 384)),
    Case("ViT-base", "float32", "vit", images(1)),
    *(
        Case(f"ResNet-{d} ×{b}", "float32", f"resnet{d}", images(b))
        for d in (18, 50)
        for b in (1, 16)
    ),
    Case("MobileNetV2", "float32", "mobilenetv2", images(1)),
    Case(
        "Whisper-tiny's encoder",
        "float32",
        "whisper_encoder",
        normal("input_features", 1, 80, 3000),
    ),
    Case("A piper voice", "float32", "piper", sample("piper")),
]
# A value that rounds the other way changes a quantized model's result by far more than an ulp.
CASES = [
    *FLOAT32,
    Case("MiniLM 1×128, int8", "int8", "minilm_int8", text(1, 128), 0.3),
    Case("BERT-base 1×128, int8", "int8", "bert_int8", text(1, 128), 0.5),
    Case("ResNet-50, QDQ", "int8", "resnet50_qdq", images(1), 0.1),
    Case("distilgpt2, 16 tokens", "", "distilgpt2", sample("distilgpt2"), tokens=16),
    Case("500 trees ×1,000", "", "forest", normal("X", 1000, 30)),
    Case("A small CNN ×32", "", "small_cnn", normal("x", 32, 1, 28, 28)),
]
