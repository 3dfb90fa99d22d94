"""The operators that PyTorch has a function for."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorvet._dtypes import name_of_code
from tensorvet._errors import require
from tensorvet._registry import Domain
from tensorvet._reproducers.code import Code
from tensorvet.adapters import _shapes
from tensorvet.adapters._dialect import FLOATS, SIGNED, Dialect, Value, constant
from tensorvet.adapters._numpy_like import Mappings, plain_calls

TORCH, F = Code("torch"), Code("F")

# Its documentation gives the wider unsigned types only limited support.
DTYPES = (*FLOATS, *SIGNED, "uint8", "bool")

_UNARY = "Abs Neg Sign Ceil Floor Round Reciprocal Sqrt Exp Log Sin Cos Tanh Erf Relu Sigmoid"
_UNARY += " Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Expm1 Log1p BitwiseNot=bitwise_not"
_UNARY += " IsNaN IsInf Not=logical_not Identity=clone"
_BINARY = "Add Sub Mul Equal=eq Less=lt LessOrEqual=le Greater=gt GreaterOrEqual=ge"
_BINARY += " And=logical_and Or=logical_or Xor=logical_xor"
_BINARY += " BitwiseAnd=bitwise_and BitwiseOr=bitwise_or BitwiseXor=bitwise_xor"


def _same_dtype(*xs: Value | None) -> None:
    require(len({x.dtype for x in xs if x is not None}) == 1, "it takes operands of one dtype")


def _index(indices: Value, extent: int) -> Code:
    """Its gathers and scatters take no negative index."""
    is_natural = indices.known is not None and (indices.known >= 0).all()
    wide = indices if indices.dtype == "int64" else indices.long()
    return wide if is_natural else wide % extent


def _reduction(function: Callable[[Value, tuple[int, ...], bool], Code]) -> Callable[..., Code]:
    def mapping(x: Value, axes: Value | None, *, keepdims: int, noop_with_empty_axes: int) -> Code:
        dims = _shapes.reduced_axes(x, axes, noop_with_empty_axes)
        require(dims or not x.ndim, "an empty list of axes means all of them")
        return function(x, dims, bool(keepdims))

    return mapping


def _typed(x: Value) -> dict[str, Code]:
    """It would widen integers."""
    return {} if "float" in x.dtype else {"dtype": getattr(TORCH, x.dtype)}


def _product(x: Value, dims: tuple[int, ...], keep: bool) -> Code:
    require(len(dims) == 1, "its product is over one axis")
    return x.prod(dims[0], keep, **_typed(x))


def _power(x: Value, y: Value) -> Code:
    _same_dtype(x, y)
    return TORCH.pow(x, y)


def _clip(x: Value, low: Value | None, high: Value | None) -> Code:
    require(low is not None or high is not None, "it needs a bound")
    return TORCH.clamp(x, low, high)


def _prelu(x: Value, slope: Value) -> Code:
    aligned = (1,) * (x.ndim - slope.ndim) + slope.shape
    require(all(n == 1 or i == 1 for i, n in enumerate(aligned)), "its slope is for each channel")
    return F.prelu(x, slope.flatten())


def _gemm(a: Value, b: Value, c: Value | None, **how: Any) -> Code:
    factors = a.T if how["transA"] else a, b.T if how["transB"] else b
    if c is None:
        require(how["alpha"] == 1, "its plain product has no factor")
        return TORCH.mm(*factors)
    require("float" in a.dtype or how["alpha"] == how["beta"] == 1, "integers take no real factor")
    return TORCH.addmm(c, *factors, **{k: how[k] for k in ("alpha", "beta") if how[k] != 1})


def _layer_norm(x: Value, scale: Value, b: Value | None, *, axis: int, epsilon: float) -> Code:
    shape = x.shape[axis:]
    require(all(p is None or p.shape == shape for p in (scale, b)), "its scale does not broadcast")
    return F.layer_norm(x, shape, scale, b, epsilon)


def _rms_norm(x: Value, scale: Value, *, axis: int, epsilon: float) -> Code:
    _same_dtype(x, scale)
    require(scale.shape == x.shape[axis:], "its scale does not broadcast")
    return F.rms_norm(x, scale.shape, scale, epsilon)


def _batch_norm(x: Value, scale: Value, b: Value, mean: Value, var: Value, **how: Any) -> Code:
    _same_dtype(x, scale, b, mean, var)
    require(x.ndim > 1, "it needs channels")
    if how["training_mode"]:  # Its running variance is the unbiased one, so that is left off.
        return F.batch_norm(x, None, None, scale, b, True, eps=how["epsilon"])
    return F.batch_norm(x, mean, var, scale, b, eps=how["epsilon"])


def _cross_entropy(scores: Value, labels: Value, weights: Value | None, **how: Any) -> Code:
    return F.cross_entropy(scores, labels.long(), weights, **how)


def _attention(
    q: Value, k: Value, v: Value, mask: Value | None = None, *, is_causal: int, scale: float
) -> Code:
    _same_dtype(q, k, v)
    if mask is not None:
        require(not is_causal and mask.dtype in ("bool", q.dtype), "it has no such mask")
        require(mask.ndim > 1 and mask.shape[-1] == k.shape[2], "it does not pad a mask")
    shared = {"enable_gqa": True} if q.shape[1] != k.shape[1] else {}
    return F.scaled_dot_product_attention(
        q, k, v, mask, is_causal=bool(is_causal), scale=scale, **shared
    )


def _scatter(x: Value, indices: Value, updates: Value, *, axis: int, reduction: str) -> Code:
    index = _index(indices, x.shape[axis])
    if reduction == "none":
        return x.scatter(axis, index, updates)
    how = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}[reduction]
    return x.scatter_reduce(axis, index, updates, how)


def _scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: str) -> Code:
    require(reduction in ("none", "add") and indices.shape[-1], "index_put only sets or adds")
    return x.index_put(_shapes.components(indices), updates, accumulate=reduction == "add")


def _slice(x: Value, *operands: Value | None) -> Code:
    index = _shapes.slices(x, *operands)
    require(all(each.step is None or each.step > 0 for each in index), "it has no negative step")
    return x[index]


def _split(x: Value, lengths: Value | None, *, axis: int, num_outputs: int | None = None) -> Any:
    sizes = _shapes.split_lengths(x, lengths, axis, num_outputs)
    return tuple(x.split(sizes, axis)[i] for i in range(len(sizes)))


def _pad(x: Value, pads: Value, value: Value | None, axes: Value | None, *, mode: str) -> Code:
    pairs = _shapes.pad_pairs(x, pads, axes)
    if mode == "constant":
        filler = constant(value, 0)
        require("float" in x.dtype or abs(filler) <= 2**53, "its filler is a double")
        return F.pad(x, [n for pair in reversed(pairs) for n in pair], value=filler)
    require(2 <= x.ndim <= 4 and pairs[0] == (0, 0), "it reflects only the axes after the first")
    require(min(map(min, pairs)) >= 0, "it documents cropping only with a constant")
    amounts = [n for pair in reversed(pairs[1:]) for n in pair]
    return F.pad(x, amounts, {"edge": "replicate", "wrap": "circular"}.get(mode, mode))


def _unsqueeze(x: Value, axes: Value) -> Code:
    result: Code = x
    for axis in sorted(each % (x.ndim + axes.shape[0]) for each in constant(axes)):
        result = result.unsqueeze(axis)
    return result


def _unique(x: Value, *, axis: int | None = None) -> tuple[Code | None, ...]:
    parts = TORCH.unique(x.flatten() if axis is None else x, True, True, True, axis)
    return parts[0], None, parts[1], parts[2]


def _response_norm(x: Value, *, size: int, alpha: float, beta: float, bias: float) -> Code:
    require(size % 2, "its longer side is the earlier one")
    return F.local_response_norm(x, size, alpha, beta, bias)


def _top_k(x: Value, k: Value, *, axis: int, largest: int) -> tuple[Code, Code]:
    result = x.topk(constant(k)[0], axis, bool(largest))
    return result.values, result.indices


_ANY_DTYPE: Mappings = {
    **plain_calls(TORCH, _UNARY, 1),
    **plain_calls(TORCH, _BINARY, 2),
    "Div": lambda a, b: TORCH.div(a, b, **{} if "float" in a.dtype else {"rounding_mode": "trunc"}),
    "Mod": lambda a, b, *, fmod: (TORCH.fmod if fmod else TORCH.remainder)(a, b),
    "Pow": _power,
    "Max": _shapes.folded(TORCH.maximum),
    "Min": _shapes.folded(TORCH.minimum),
    "Clip": _clip,
    "Where": lambda condition, x, y: TORCH.where(condition, x, y),
    "Cast": lambda x, *, to: x.to(getattr(TORCH, name_of_code(to))),
    "ReduceSum": _reduction(lambda x, dims, keep: x.sum(dims, keep, **_typed(x))),
    "ReduceProd": _reduction(_product),
    "ReduceMax": _reduction(TORCH.amax),
    "ReduceMin": _reduction(TORCH.amin),
    "ArgMax": lambda x, *, axis, keepdims: x.argmax(axis, bool(keepdims)),
    "ArgMin": lambda x, *, axis, keepdims: x.argmin(axis, bool(keepdims)),
    "CumSum": lambda x, axis: x.cumsum(_shapes.only(axis), **_typed(x)),
    "CumProd": lambda x, axis: x.cumprod(_shapes.only(axis), **_typed(x)),
    "BitShift": lambda x, y, *, direction: getattr(x, f"bitwise_{direction.lower()}_shift")(y),
    "Einsum": lambda *xs, equation: TORCH.einsum(equation, *xs),
    "Unique": _unique,
    "Reshape": lambda x, shape, *, allowzero: x.reshape(_shapes.reshaped(x, shape, allowzero)),
    "Flatten": lambda x, *, axis: x.reshape(_shapes.flattened(x, axis)),
    "Transpose": lambda x, *, perm: x.permute(perm),
    "Expand": lambda x, to: x.expand(np.broadcast_shapes(x.shape, tuple(constant(to)))),
    "Concat": lambda *xs, axis: TORCH.cat(list(xs), axis),
    "Squeeze": lambda x, axes: x.squeeze() if axes is None else x.squeeze(constant(axes)),
    "Unsqueeze": _unsqueeze,
    "Tile": lambda x, repeats: x.tile(constant(repeats)),
    "Slice": _slice,
    "Split": _split,
    "Pad": _pad,
    "Trilu": lambda x, k, *, upper: (x.triu if upper else x.tril)(constant(k, 0)),
    "Gather": lambda x, at, *, axis: x[(*[slice(None)] * (axis % x.ndim), at)],
    "GatherElements": lambda x, at, *, axis: x.gather(axis, _index(at, x.shape[axis])),
    "GatherND": lambda x, indices: x[_shapes.components(indices)],
    "ScatterElements": _scatter,
    "ScatterND": _scatter_nd,
    "NonZero": lambda x: x.nonzero().T,
    "MatMul": lambda a, b: TORCH.matmul(a, b),
    "Gemm": _gemm,
}

_FLOATS_ONLY: Mappings = {
    "Softplus": lambda x: F.softplus(x, threshold=40),
    "LeakyRelu": lambda x, *, alpha: F.leaky_relu(x, alpha),
    "PRelu": _prelu,
    "Elu": lambda x, *, alpha: F.elu(x, alpha),
    "HardSwish": lambda x: F.hardswish(x),
    "Gelu": lambda x, *, approximate: F.gelu(x, approximate=approximate),
    "Softmax": lambda x, *, axis: x.softmax(axis),
    "LogSoftmax": lambda x, *, axis: x.log_softmax(axis),
    "ReduceMean": _reduction(TORCH.mean),
    "ReduceL1": _reduction(lambda x, dims, keep: TORCH.linalg.vector_norm(x, 1, dims, keep)),
    "ReduceL2": _reduction(lambda x, dims, keep: TORCH.linalg.vector_norm(x, 2, dims, keep)),
    "ReduceLogSumExp": _reduction(TORCH.logsumexp),
    "LayerNormalization": _layer_norm,
    "RMSNormalization": _rms_norm,
    "GroupNormalization": lambda x, scale, bias, *, num_groups, epsilon: F.group_norm(
        x, num_groups, scale, bias, epsilon
    ),
    "InstanceNormalization": lambda x, scale, bias, *, epsilon: F.instance_norm(
        x, weight=scale, bias=bias, eps=epsilon
    ),
    "BatchNormalization": _batch_norm,
    "SoftmaxCrossEntropyLoss": _cross_entropy,
    "NegativeLogLikelihoodLoss": lambda scores, labels, weights, **how: F.nll_loss(
        scores, labels.long(), weights, **how
    ),
    **plain_calls(F, "Selu Softsign Mish Swish=silu", 1),
    "Celu": lambda x, *, alpha: F.celu(x, alpha),
    "ThresholdedRelu": lambda x, *, alpha: F.threshold(x, alpha, 0),
    "Shrink": lambda x, *, lambd: F.hardshrink(x, lambd),
    "LogCumSumExp": lambda x, *, axis: x.logcumsumexp(axis),
    "LRN": _response_norm,
    "Bernoulli": lambda x: TORCH.bernoulli(x),
    "RandomNormalLike": lambda x, *, mean, scale: TORCH.empty_like(x).normal_(mean, scale),
    "RandomUniformLike": lambda x, *, low, high: TORCH.empty_like(x).uniform_(low, high),
}

_SHUFFLES: Mappings = {
    "DepthToSpace": lambda x, **how: F.pixel_shuffle(x, how["blocksize"]),
    "SpaceToDepth": lambda x, **how: F.pixel_unshuffle(x, how["blocksize"]),
}


def bind(dialect: Dialect) -> None:
    dialect.bind(_ANY_DTYPE, DTYPES, gradients=True)
    # It documents that the indices of a tie are not stable.
    dialect.bind({"TopK": _top_k}, DTYPES, gradients=True, has_free_ties=True)
    dialect.bind(_FLOATS_ONLY, FLOATS, gradients=True)
    dialect.bind({"Det": lambda x: TORCH.linalg.det(x)}, ("float32", "float64"), gradients=True)
    dialect.bind(_SHUFFLES, DTYPES, Domain(attributes={"mode": ["CRD"]}, opset=29), gradients=True)
    plain = Domain(ranks=4, attributes={"softcap": [0], "qk_matmul_output_mode": [0]})
    dialect.bind({"Attention": _attention}, FLOATS, plain, gradients=True)
