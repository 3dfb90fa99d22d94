"""The operators that NumPy has a function for, in any module that imitates it."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorvet._dtypes import name_of_code
from tensorvet._errors import require
from tensorvet._reproducers.code import Code, dtype_code
from tensorvet.adapters import _shapes
from tensorvet.adapters._dialect import Value, constant

Mappings = dict[str, Callable[..., Any]]

_UNARY = "Abs Neg=negative Sign Ceil Floor Round=rint Reciprocal Sqrt Exp Log Sin Cos Tanh"
_UNARY += " Tan Asin=arcsin Acos=arccos Atan=arctan Sinh Cosh Asinh=arcsinh Acosh=arccosh"
_UNARY += " Atanh=arctanh Expm1 Log1p IsNaN IsInf Not=logical_not Identity=copy"
_BINARY = "Add Sub=subtract Mul=multiply MatMul Equal Less LessOrEqual=less_equal Greater"
_BINARY += " GreaterOrEqual=greater_equal And=logical_and Or=logical_or Xor=logical_xor"


def plain_calls(module: Code, table: str, inputs: int) -> Mappings:
    """From "Abs Neg=negative": without a name of its own, the function is the operator's."""

    def call(function: Code) -> Callable[..., Code]:
        return (lambda x: function(x)) if inputs == 1 else (lambda a, b: function(a, b))

    pairs = (entry.partition("=") for entry in table.split())
    return {op: call(getattr(module, name or op.lower())) for op, _, name in pairs}


def reduction(function: Code, *, keeps_dtype: bool = False) -> Callable[..., Code]:
    def mapping(x: Value, axes: Value | None, *, keepdims: int, noop_with_empty_axes: int) -> Code:
        typed = {"dtype": dtype_code(x.dtype)} if keeps_dtype and "float" not in x.dtype else {}
        axis = _shapes.reduced_axes(x, axes, noop_with_empty_axes)
        return function(x, axis=axis, keepdims=bool(keepdims), **typed)

    return mapping


def running(function: Code) -> Callable[..., Code]:
    return lambda x, axis: function(x, _shapes.only(axis), dtype_code(x.dtype))


def elementwise(xp: Code) -> Mappings:
    def power(x: Value, y: Value) -> Code:
        require(x.dtype == y.dtype, "it would promote the base")
        return xp.power(x, y)

    def clip(x: Value, low: Value | None = None, high: Value | None = None) -> Code:
        require(low is not None or high is not None, "it needs a bound")
        return xp.clip(x, low, high)

    return {
        **plain_calls(xp, _UNARY, 1),
        **plain_calls(xp, _BINARY, 2),
        "Max": _shapes.folded(xp.maximum),
        "Min": _shapes.folded(xp.minimum),
        "Mod": lambda a, b, *, fmod: (xp.fmod if fmod else xp.mod)(a, b),
        "Pow": power,
        "Clip": clip,
        "Where": lambda condition, x, y: xp.where(condition, x, y),
        "Cast": lambda x, *, to: x.astype(dtype_code(name_of_code(to))),
    }


def of_floats(xp: Code) -> Mappings:
    """Its integer forms round another way than ONNX's."""
    return plain_calls(xp, "Div=true_divide", 2)


def bitwise(xp: Code) -> Mappings:
    table = "BitwiseAnd=bitwise_and BitwiseOr=bitwise_or BitwiseXor=bitwise_xor"
    return {
        **plain_calls(xp, table, 2),
        **plain_calls(xp, "BitwiseNot=bitwise_not", 1),
        "BitShift": lambda x, y, *, direction: getattr(xp, f"{direction.lower()}_shift")(x, y),
    }


def products(xp: Code) -> Mappings:
    return {
        "CumProd": running(xp.cumprod),
        "Einsum": lambda *xs, equation: xp.einsum(equation, *xs),
    }


def of_wide_floats(xp: Code) -> Mappings:
    def dft(x: Value, length: Value | None, axis: Value | None, **how: int) -> Code:
        result = _shapes.fourier(xp.fft, x, length, axis, **how)
        if how["inverse"] and how["onesided"]:
            return xp.expand_dims(result, -1)
        return xp.stack([result.real, result.imag], -1)

    return {"DFT": dft, "Det": lambda x: xp.linalg.det(x)}


def rearrangements(xp: Code) -> Mappings:
    def unique(x: Value, *, axis: int | None = None) -> tuple[Code, ...]:
        parts = xp.unique(x.ravel() if axis is None else x, True, True, True, axis)
        return tuple(parts[i] for i in range(4))

    def eye_like(x: Value, *, k: int, dtype: int | None = None) -> Code:
        return xp.eye(*x.shape, k, dtype_code(name_of_code(dtype) if dtype else x.dtype))

    return {
        "BitCast": lambda x, *, to: x.view(dtype_code(name_of_code(to))),
        "Compress": lambda x, condition, *, axis=None: xp.compress(condition, x, axis),
        "Unique": unique,
        "EyeLike": eye_like,
    }


def sums(xp: Code) -> Mappings:
    return {
        "ReduceSum": reduction(xp.sum, keeps_dtype=True),
        "ReduceProd": reduction(xp.prod, keeps_dtype=True),
        "CumSum": running(xp.cumsum),
    }


def selections(xp: Code) -> Mappings:
    def position(function: Code) -> Callable[..., Code]:
        return lambda x, *, axis, keepdims: function(
            x, axis, **{"keepdims": True} if keepdims else {}
        )

    return {
        "ReduceMax": reduction(xp.max),
        "ReduceMin": reduction(xp.min),
        "ArgMax": position(xp.argmax),
        "ArgMin": position(xp.argmin),
    }


def movements(xp: Code) -> Mappings:
    def split(x: Value, lengths: Value | None, *, axis: int, num_outputs: int | None = None) -> Any:
        cuts = [*itertools.accumulate(_shapes.split_lengths(x, lengths, axis, num_outputs))]
        return tuple(xp.split(x, cuts[:-1], axis)[i] for i in range(len(cuts)))

    def pad(x: Value, pads: Value, value: Value | None, axes: Value | None, *, mode: str) -> Code:
        pairs = _shapes.pad_pairs(x, pads, axes)
        require(pairs and min(map(min, pairs)) >= 0, "its pad neither crops nor takes a scalar")
        filler = {"constant_values": value} if value is not None and mode == "constant" else {}
        return xp.pad(x, tuple(pairs), mode, **filler)

    def gather_elements(x: Value, indices: Value, *, axis: int) -> Code:
        others = [i for i in range(x.ndim) if i != axis % x.ndim]
        require(
            all(x.shape[i] == indices.shape[i] for i in others), "it would broadcast the indices"
        )
        return xp.take_along_axis(x, indices, axis)

    def squeeze(x: Value, axes: Value | None) -> Code:
        return xp.squeeze(x) if axes is None else xp.squeeze(x, tuple(constant(axes)))

    return {
        "Reshape": lambda x, shape, *, allowzero: x.reshape(_shapes.reshaped(x, shape, allowzero)),
        "Flatten": lambda x, *, axis: x.reshape(_shapes.flattened(x, axis)),
        "Transpose": lambda x, *, perm: xp.transpose(x, tuple(perm)),
        "Expand": lambda x, to: xp.broadcast_to(
            x, np.broadcast_shapes(x.shape, tuple(constant(to)))
        ),
        "Concat": lambda *xs, axis: xp.concatenate(list(xs), axis),
        "Squeeze": squeeze,
        "Unsqueeze": lambda x, axes: xp.expand_dims(x, tuple(constant(axes))),
        "Tile": lambda x, repeats: xp.tile(x, tuple(constant(repeats))),
        "Slice": lambda x, *operands: x[_shapes.slices(x, *operands)],
        "Split": split,
        "Pad": pad,
        "Trilu": lambda x, k, *, upper: (xp.triu if upper else xp.tril)(x, constant(k, 0)),
        "Gather": lambda x, indices, *, axis: xp.take(x, indices, axis),
        "GatherElements": gather_elements,
    }
