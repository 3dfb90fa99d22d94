"""Tests of operators as people write them: draw arguments, compute in NumPy, compare."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np


class Source(Protocol):
    """Where a test's arguments come from."""

    def pick(self, options: Sequence[Any]) -> Any: ...
    def extent(self) -> int: ...
    def shape(self, min_rank: int = 0) -> tuple[int, ...]: ...
    def partner(self, shape: tuple[int, ...]) -> tuple[int, ...]: ...
    def array(self, shape: tuple[int, ...], dtype: str) -> Any: ...


# The inputs, the attributes, and the right result.
Trial = tuple[list[Any], dict[str, int], Any]
Test = Callable[[Source], Trial]

FLOATS = ("float32", "float64", "float16")
NUMBERS = (*FLOATS, "int32", "int64")


def wide(x: Any) -> Any:
    return x.astype(np.float64) if x.dtype.kind == "f" else x


def unary(function: Callable[[Any], Any]) -> Test:
    def test(draw: Source) -> Trial:
        x = draw.array(draw.shape(), draw.pick(FLOATS))
        return [x], {}, function(wide(x))

    return test


def binary(function: Callable[[Any, Any], Any]) -> Test:
    def test(draw: Source) -> Trial:
        shape, dtype = draw.shape(), draw.pick(NUMBERS)
        a, b = draw.array(shape, dtype), draw.array(draw.partner(shape), dtype)
        return [a, b], {}, function(wide(a), wide(b))

    return test


def along_an_axis(function: Callable[[Any, int], Any], form: str) -> Test:
    def test(draw: Source) -> Trial:
        x = draw.array(draw.shape(1), draw.pick(FLOATS))
        axis = draw.pick(range(-x.ndim, x.ndim))
        inputs = {"axes": [x, np.array([axis])], "scalar": [x, np.array(axis)], "attribute": [x]}
        return inputs[form], {"axis": axis} if form == "attribute" else {}, function(wide(x), axis)

    return test


def reducing(function: Callable[..., Any], form: str = "axes") -> Test:
    return along_an_axis(lambda x, axis: function(x, axis, keepdims=True), form)


def log_softmax(x: Any, axis: int) -> Any:
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def divide(a: Any, b: Any) -> Any:
    if a.dtype.kind == "f":
        return a / b
    if not b.all():
        raise ValueError("an integer is divided by zero")
    return (a - np.fmod(a, b)) // b


def product(draw: Source) -> Trial:
    rows, inner, columns = draw.extent(), draw.extent(), draw.extent()
    dtype = draw.pick(FLOATS)
    a, b = draw.array((rows, inner), dtype), draw.array((inner, columns), dtype)
    return [a, b], {}, wide(a) @ wide(b)


def matmul(draw: Source) -> Trial:
    a = draw.array(draw.shape(1), draw.pick(FLOATS))
    b = draw.array(a.shape[-1:] + draw.pick([(draw.extent(),), ()]), a.dtype.name)
    return [a, b], {}, wide(a) @ wide(b)


def normalising(*, centred: bool) -> Test:
    def test(draw: Source) -> Trial:
        x = draw.array(draw.shape(1), draw.pick(FLOATS))
        scale = draw.array(x.shape[-1:], x.dtype.name)
        rest = wide(x) - (wide(x).mean(-1, keepdims=True) if centred else 0)
        return [x, scale], {}, rest / np.sqrt((rest**2).mean(-1, keepdims=True) + 1e-5) * scale

    return test


def where(draw: Source) -> Trial:
    shape, dtype = draw.shape(), draw.pick(FLOATS)
    inputs = [draw.array(shape, "float32") > 0, draw.array(shape, dtype), draw.array(shape, dtype)]
    return inputs, {}, np.where(*inputs)


def gather(draw: Source) -> Trial:
    x = draw.array(draw.shape(1), "float32")
    indices = np.array([draw.pick(range(-len(x), len(x)) or [0]) for _ in range(3)])
    return [x, indices], {}, x[indices]


def concat(draw: Source) -> Trial:
    rest = draw.shape()
    parts = [draw.array((draw.extent(), *rest), "float32") for _ in range(2)]
    return parts, {"axis": 0}, np.concatenate(parts)


def tile(draw: Source) -> Trial:
    x = draw.array(draw.shape(1), "float32")
    repeats = np.array([draw.pick([1, 2]) for _ in x.shape])
    return [x, repeats], {}, np.tile(x, repeats)


def arg_max(draw: Source) -> Trial:
    x, last = draw.array(draw.shape(1), draw.pick(NUMBERS)), draw.pick([0, 1])
    index = len(x) - 1 - x[::-1].argmax(0, keepdims=True) if last else x.argmax(0, keepdims=True)
    return [x], {"select_last_index": last}, index


def flatten(draw: Source) -> Trial:
    x = draw.array(draw.shape(1), "float32")
    return [x], {}, x.reshape(len(x), np.prod(x.shape[1:], dtype=int))


TESTS: dict[str, Test] = {
    "Abs": unary(np.abs),
    "Exp": unary(np.exp),
    "Identity": unary(np.copy),
    "Neg": unary(np.negative),
    "Relu": unary(lambda x: np.maximum(x, 0)),
    "Round": unary(np.rint),
    "Sigmoid": unary(lambda x: 1 / (1 + np.exp(-x))),
    "Transpose": unary(np.transpose),
    "Div": binary(divide),
    "Equal": binary(np.equal),
    "Max": binary(np.maximum),
    "Mul": binary(np.multiply),
    "Sub": binary(np.subtract),
    "ArgMin": reducing(np.argmin, "attribute"),
    "ReduceMax": reducing(np.max),
    "ReduceMean": reducing(np.mean),
    "ReduceMin": reducing(np.min),
    "ReduceSum": reducing(np.sum),
    "ReduceSumSquare": along_an_axis(lambda x, axis: (x * x).sum(axis, keepdims=True), "axes"),
    "CumSum": along_an_axis(np.cumsum, "scalar"),
    "LogSoftmax": along_an_axis(log_softmax, "attribute"),
    "Softmax": along_an_axis(lambda x, axis: np.exp(log_softmax(x, axis)), "attribute"),
    "LayerNormalization": normalising(centred=True),
    "RMSNormalization": normalising(centred=False),
    "ArgMax": arg_max,
    "Concat": concat,
    "Flatten": flatten,
    "Gather": gather,
    "Gemm": product,
    "MatMul": matmul,
    "Tile": tile,
    "Where": where,
}
