"""Functions of single elements. Most are one kernel, which also broadcasts and promotes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tensord.array_api.steps import Array, call
from tensord.resident import Resident

_UNARY = {
    "acos": "Acos",
    "acosh": "Acosh",
    "asin": "Asin",
    "asinh": "Asinh",
    "atan": "Atan",
    "atanh": "Atanh",
    "ceil": "Ceil",
    "cos": "Cos",
    "cosh": "Cosh",
    "exp": "Exp",
    "expm1": "Expm1",
    "floor": "Floor",
    "isfinite": "IsFinite",
    "isinf": "IsInf",
    "isnan": "IsNan",
    "log": "Log",
    "log10": "Log10",
    "log1p": "Log1p",
    "log2": "Log2",
    "logical_not": "LogicalNot",
    "negative": "Neg",
    "positive": "Identity",
    "reciprocal": "Reciprocal",
    "round": "Round",
    "signbit": "SignBit",
    "sin": "Sin",
    "sinh": "Sinh",
    "sqrt": "Sqrt",
    "square": "Square",
    "tan": "Tan",
    "tanh": "Tanh",
    "trunc": "Trunc",
}
_BINARY = {
    "add": "Add",
    "atan2": "Atan2",
    "bitwise_left_shift": "LeftShift",
    "bitwise_right_shift": "RightShift",
    "copysign": "CopySign",
    "divide": "RealDiv",
    "equal": "Equal",
    "floor_divide": "FloorDiv",
    "greater": "Greater",
    "greater_equal": "GreaterEqual",
    "hypot": "Hypot",
    "less": "Less",
    "less_equal": "LessEqual",
    "logaddexp": "LogAddExp",
    "logical_and": "LogicalAnd",
    "logical_or": "LogicalOr",
    "maximum": "Maximum",
    "minimum": "Minimum",
    "multiply": "Multiply",
    "nextafter": "NextAfter",
    "not_equal": "NotEqual",
    "pow": "Pow",
    "remainder": "Mod",
    "subtract": "Sub",
}

__all__ = [
    "abs",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_or",
    "bitwise_xor",
    "clip",
    "conj",
    "imag",
    "logical_xor",
    "real",
    "sign",
    "where",
]
__all__ += [*_UNARY, *_BINARY]


def unary(kernel: str) -> Callable[[Array], Array]:
    def function(x: Array, /) -> Array:
        return call(kernel, {"x": x})

    return function


def binary(kernel: str) -> Callable[[Any, Any], Array]:
    def function(x1: Any, x2: Any, /) -> Array:
        return call(kernel, {"a": x1, "b": x2})

    return function


globals().update({name: unary(kernel) for name, kernel in _UNARY.items()})
globals().update({name: binary(kernel) for name, kernel in _BINARY.items()})


def logical_xor(x1: Any, x2: Any, /) -> Array:
    """NotEqual alone would take numbers too, and compare them."""
    either, differ = binary("LogicalOr")(x1, x2), binary("NotEqual")(x1, x2)
    return binary("LogicalAnd")(either, differ)


def _bitwise(
    of_integers: str, of_bools: Callable[[Any, Any], Array]
) -> Callable[[Any, Any], Array]:
    def function(x1: Any, x2: Any, /) -> Array:
        are_integers = any(isinstance(x, Resident) and x._is_of("iu") for x in (x1, x2))
        return (binary(of_integers) if are_integers else of_bools)(x1, x2)

    return function


bitwise_and = _bitwise("BitwiseAnd", binary("LogicalAnd"))
bitwise_or = _bitwise("BitwiseOr", binary("LogicalOr"))
bitwise_xor = _bitwise("BitwiseXor", logical_xor)


def abs(x: Array, /) -> Array:
    return call("ComplexAbs" if x._is_of("c") else "Abs", {"x": x})


def real(x: Array, /) -> Array:
    return call("Real", {"input": x}) if x.dtype.kind == "c" else +x


def imag(x: Array, /) -> Array:
    return call("Imag", {"input": x})


def conj(x: Array, /) -> Array:
    return call("Complex", {"real": real(x), "imag": -imag(x)}) if x.dtype.kind == "c" else +x


def bitwise_invert(x: Array, /) -> Array:
    return x ^ ~np.zeros((), x.dtype) if x._is_of("iu") else call("LogicalNot", {"x": x})


def sign(x: Array, /) -> Array:
    return where(x == x, call("Sign", {"x": x}), x)


def where(condition: Array, x1: Any, x2: Any, /) -> Array:
    return call("Select", {"condition": condition, "t": x1, "e": x2})


def clip(x: Array, /, min: Any = None, max: Any = None) -> Array:
    y = +x
    for kernel, bound in ("Maximum", min), ("Minimum", max):
        y = y if bound is None else call(kernel, {"a": y, "b": bound})
    return y
