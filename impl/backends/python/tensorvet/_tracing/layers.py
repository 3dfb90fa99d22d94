"""ATen's products, convolutions, pools, norms and attention."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch

from tensorvet._errors import UnstatedError
from tensorvet._tracing.table import Operand, Writer, aten

_MATRIX, _HEADS = 2, 4  # Ranks.


@aten("matmul mm bmm mv dot", promotes=True)
def _matmul(
    g: Writer, x: Operand, other: Any = None, mat2: Any = None, vec: Any = None, tensor: Any = None
) -> Any:
    return g.factor(x) @ g.factor(next(it for it in (other, mat2, vec, tensor) if it is not None))


@aten("einsum", promotes=True)
def _einsum(g: Writer, equation: str, tensors: list[Operand], path: object) -> Any:
    """Of two factors and one summed axis. torch would merge axes, along which a case can be cut."""
    parsed = re.fullmatch(r"(\w+),(\w+)->(\w+)", equation.replace(" ", ""))
    if not parsed or any(len({*labels}) < len(labels) for labels in parsed.groups()):
        return NotImplemented
    left, right, result = parsed.groups()
    rows, columns = (
        [it for it in own if it not in left or it not in right] for own in (left, right)
    )
    summed = [it for it in left + right if it not in result]
    if not (rows and columns and summed == summed[:1] * 2 and summed):
        return NotImplemented
    if tensors[0].shape[left.index(summed[0])] != tensors[1].shape[right.index(summed[0])]:
        return NotImplemented
    batch = [it for it in result if it not in (rows[-1], columns[-1])]

    def arranged(x: Operand, labels: str, wanted: list[str]) -> Any:
        moved = g.Transpose(g.factor(x), perm=[labels.index(it) for it in wanted if it in labels])
        lacking = [at for at, it in enumerate(wanted) if it not in labels]
        return g.Unsqueeze(moved, lacking) if lacking else moved

    x = arranged(tensors[0], left, [*batch, rows[-1], summed[0]])
    y = arranged(tensors[1], right, [*batch, summed[0], columns[-1]])
    return g.Transpose(x @ y, perm=[[*batch, rows[-1], columns[-1]].index(it) for it in result])


@aten("addmm baddbmm addmv", promotes=True)
def _addmm(
    g: Writer,
    x: Operand,
    beta: float,
    alpha: float,
    mat1: Any = None,
    batch1: Any = None,
    mat: Any = None,
    mat2: Any = None,
    batch2: Any = None,
    vec: Any = None,
) -> Any:
    a, b = (g.factor(each) for each in (mat1, batch1, mat, mat2, batch2, vec) if each is not None)
    if a.rank == b.rank == _MATRIX and alpha == beta == 1:
        return g.Gemm(a, b, x)
    product = a @ b if alpha == 1 else (a @ b) * g.number(alpha, x.dtype)
    return product if beta == 0 else product + (x if beta == 1 else x * g.number(beta, x.dtype))


@aten("linear", promotes=True)
def _linear(g: Writer, x: Operand, weight: Operand, bias: Operand | None) -> Any:
    x, weight = g.factor(x), g.factor(weight)
    if x.rank == weight.rank == _MATRIX:
        return g.Gemm(x, weight, bias, transB=1)
    product = x @ (g.Transpose(weight) if weight.rank == _MATRIX else weight)
    return product if bias is None else product + bias


def _each(values: int | Sequence[int], axes: int) -> list[int]:
    listed = [values] if isinstance(values, int) else [*values]
    return listed * axes if len(listed) == 1 else listed


@aten("convolution", promotes=True)
def _convolution(
    g: Writer,
    x: Operand,
    weight: Operand,
    bias: Operand | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Any:
    x, weight, axes = g.factor(x), g.factor(weight), x.rank - 2
    window = {
        "strides": _each(stride, axes),
        "pads": _each(padding, axes) * 2,
        "dilations": _each(dilation, axes),
        "group": groups,
    }
    if not transposed:
        return g.Conv(x, weight, bias, **window)
    return g.ConvTranspose(x, weight, bias, output_padding=_each(output_padding, axes), **window)


def _batched(g: Writer, x: Operand, axes: int, pool: Callable[[Any], Any]) -> Any:
    return pool(x) if x.rank == axes + 2 else g.Squeeze(pool(g.Unsqueeze(x, [0])), [0])


def _window(axes: int, kernel: list[int], stride: list[int], padding: list[int]) -> dict[str, Any]:
    return {
        "kernel_shape": _each(kernel, axes),
        "strides": _each(stride or kernel, axes),
        "pads": _each(padding, axes) * 2,
    }


def _adaptive(g: Writer, x: Operand, axes: int, reduce: str, pool: str) -> Any:
    first = x.rank - axes
    result = g.result[0] if isinstance(g.result, tuple) else g.result
    pairs = [*zip(x.shape[first:], result.shape[first:], strict=True)]
    if all(count == 1 for _, count in pairs):
        return getattr(g, reduce)(x, [*range(first, x.rank)])
    if all(count and extent % count == 0 for extent, count in pairs):
        kernel = [extent // count for extent, count in pairs]
        return _batched(g, x, axes, lambda x: getattr(g, pool)(x, **_window(axes, kernel, [], [0])))
    pooled = x
    for axis, (extent, count) in enumerate(pairs, first):
        spans = [(i * extent // count, -(-(i + 1) * extent // count)) for i in range(count)]
        parts = [getattr(g, reduce)(g.slice(pooled, axis, *span), [axis]) for span in spans]
        pooled = g.Concat(*parts, axis=axis) if parts else g.slice(pooled, axis, 0, 0)
    return pooled


def _pools(axes: int) -> None:
    @aten(f"max_pool{axes}d")
    def max_pool(
        g: Writer,
        x: Operand,
        kernel_size: list[int],
        stride: list[int],
        padding: list[int],
        dilation: list[int],
        ceil_mode: bool,
    ) -> Any:
        window = _window(axes, kernel_size, stride, padding)
        window |= {"dilations": _each(dilation, axes), "ceil_mode": int(ceil_mode)}
        return _batched(g, x, axes, lambda x: g.MaxPool(x, **window))

    @aten(f"avg_pool{axes}d")
    def avg_pool(
        g: Writer,
        x: Operand,
        kernel_size: list[int],
        stride: list[int],
        padding: list[int],
        ceil_mode: bool,
        count_include_pad: bool,
    ) -> Any:
        window = _window(axes, kernel_size, stride, padding)
        window |= {"ceil_mode": int(ceil_mode), "count_include_pad": int(count_include_pad)}
        return _batched(g, x, axes, lambda x: g.AveragePool(x, **window))

    @aten(f"adaptive_avg_pool{axes}d _adaptive_avg_pool{axes}d")
    def adaptive_avg_pool(g: Writer, x: Operand, output_size: object) -> Any:
        return _adaptive(g, x, axes, "ReduceMean", "AveragePool")

    @aten(f"adaptive_max_pool{axes}d")
    def adaptive_max_pool(g: Writer, x: Operand, output_size: object) -> Any:
        return _adaptive(g, x, axes, "ReduceMax", "MaxPool"), None


for _axes in (1, 2, 3):
    _pools(_axes)


def _or_constant(g: Writer, given: Any, value: float, shape: Sequence[int], x: Operand) -> Any:
    if given is None:
        return g.constant(torch.full([*shape], value, dtype=x.dtype))
    return g.cast(given, x.dtype)


def _affine(g: Writer, x: Operand, weight: Any, bias: Any, shape: Sequence[int]) -> list[Any]:
    return [_or_constant(g, weight, 1, shape, x), _or_constant(g, bias, 0, shape, x)]


def _in_float64(g: Writer, x: Any, axes: Sequence[int], eps: float, *, centred: bool = True) -> Any:
    """ONNX's own norms may compute in float32, and hold their epsilon as one."""
    x = x - g.ReduceMean(x, [*axes]) if centred else x
    return x / g.Sqrt(g.ReduceMean(x * x, [*axes]) + eps)


def _by_channel(g: Writer, x: Operand, values: Operand) -> Any:
    return g.reshape(values, values.shape, values.shape + (1,) * (x.rank - 2))


def _scaled_by_channel(g: Writer, x: Operand, normed: Any, parameters: list[Operand]) -> Any:
    gain, shift = (_by_channel(g, x, each) for each in parameters)
    return normed * gain + shift


@aten("layer_norm")
def _layer_norm(
    g: Writer, x: Operand, normalized_shape: list[int], weight: Any, bias: Any, eps: float
) -> Any:
    (gain, shift), axis = _affine(g, x, weight, bias, normalized_shape), -len(normalized_shape)
    if x.dtype == torch.float64:
        return _in_float64(g, x, range(axis, 0), eps) * gain + shift
    return g.LayerNormalization(x, gain, shift, axis=axis, epsilon=float(eps))


@aten("rms_norm")
def _rms_norm(
    g: Writer, x: Operand, normalized_shape: list[int], weight: Any, eps: float | None
) -> Any:
    eps = torch.finfo(torch.promote_types(x.dtype, torch.float32)).eps if eps is None else eps
    gain, axis = _or_constant(g, weight, 1, normalized_shape, x), -len(normalized_shape)
    if x.dtype == torch.float64:
        return _in_float64(g, x, range(axis, 0), eps, centred=False) * gain
    return g.RMSNormalization(x, gain, axis=axis, epsilon=float(eps))


@aten("group_norm")
def _group_norm(g: Writer, x: Operand, num_groups: int, weight: Any, bias: Any, eps: float) -> Any:
    parameters = _affine(g, x, weight, bias, x.shape[1:2])
    if x.dtype == torch.float64:
        groups = (x.shape[0], num_groups, math.prod(x.shape[1:]) // num_groups)
        normed = _in_float64(g, g.reshape(x, x.shape, groups), [2], eps)
        return _scaled_by_channel(g, x, g.reshape(normed, groups, x.shape), parameters)
    shape = x.shape if x.rank > _MATRIX else (*x.shape, 1)
    normed = g.GroupNormalization(
        g.reshape(x, x.shape, shape), *parameters, num_groups=num_groups, epsilon=float(eps)
    )
    return g.reshape(normed, shape, x.shape)


def _track(
    g: Writer, x: Operand, axes: list[int], running: Sequence[Operand | None], momentum: float
) -> None:
    """The running mean and variance, of statistics over these axes."""
    count = math.prod(x.shape[axis] for axis in axes)
    mean = g.ReduceMean(x, axes)
    variance = g.ReduceSumSquare(x - mean, axes) / g.number(count - 1, x.dtype)
    for before, now in zip(running, (mean, variance), strict=True):
        if before is not None:
            others = g.cast(g.ReduceMean(now, [0, *range(2, x.rank)], keepdims=0), before.dtype)
            g.updates.append((before, before * (1 - momentum) + others * momentum))


@aten("batch_norm")
def _batch_norm(
    g: Writer,
    x: Operand,
    weight: Any,
    bias: Any,
    running_mean: Any,
    running_var: Any,
    training: bool,
    momentum: float,
    eps: float,
) -> Any:
    parameters = _affine(g, x, weight, bias, x.shape[1:2])
    if not training:
        running = [g.cast(each, x.dtype) for each in (running_mean, running_var)]
        if x.dtype == torch.float64:
            mean, variance = (_by_channel(g, x, each) for each in running)
            return _scaled_by_channel(g, x, (x - mean) / g.Sqrt(variance + eps), parameters)
        return g.BatchNormalization(x, *parameters, *running, epsilon=float(eps))
    _track(g, x, axes := [0, *range(2, x.rank)], (running_mean, running_var), momentum)
    if x.dtype == torch.float64:
        return _scaled_by_channel(g, x, _in_float64(g, x, axes, eps), parameters)
    unused = _affine(g, x, None, None, x.shape[1:2])
    return g.BatchNormalization(x, *parameters, *unused, epsilon=float(eps), training_mode=1)


@aten("instance_norm")
def _instance_norm(
    g: Writer,
    x: Operand,
    weight: Any,
    bias: Any,
    running_mean: Any,
    running_var: Any,
    use_input_stats: bool,
    momentum: float,
    eps: float,
) -> Any:
    if not use_input_stats:
        return _batch_norm(g, x, weight, bias, running_mean, running_var, False, momentum, eps)
    _track(g, x, axes := [*range(2, x.rank)], (running_mean, running_var), momentum)
    parameters = _affine(g, x, weight, bias, x.shape[1:2])
    if x.dtype == torch.float64:
        return _scaled_by_channel(g, x, _in_float64(g, x, axes, eps), parameters)
    return g.InstanceNormalization(x, *parameters, epsilon=float(eps))


def _attention_by_steps(
    g: Writer,
    query: Operand,
    key: Operand,
    value: Operand,
    mask: Operand | None,
    is_causal: bool,
    scale: float | None,
) -> Any:
    def for_each_head(x: Operand) -> Any:
        heads, own = (it.shape[-3] if it.rank > _MATRIX else 1 for it in (query, x))
        if own in (1, heads) or heads == 1:
            return g.factor(x)
        groups = g.constant(torch.arange(heads) // (heads // own))
        return g.Gather(g.factor(x), groups, axis=-3)

    keys = g.Transpose(for_each_head(key), perm=[*range(key.rank - 2), key.rank - 1, key.rank - 2])
    factor = query.shape[-1] ** -0.5 if scale is None else scale
    scores = (g.factor(query) @ keys) * g.number(factor, query.dtype)
    if is_causal:
        rows, columns = torch.arange(query.shape[-2])[:, None], torch.arange(key.shape[-2])
        scores = g.Where(g.GreaterOrEqual(g.constant(rows), g.constant(columns)), scores, -math.inf)
    if mask is not None and mask.dtype == torch.bool:
        scores = g.Where(mask, scores, -math.inf)
    elif mask is not None:
        scores = scores + g.cast(mask, query.dtype)
    return g.factor(Operand(g.Softmax(scores), query)) @ for_each_head(value)


@aten("scaled_dot_product_attention")
def _attention(
    g: Writer,
    query: Operand,
    key: Operand,
    value: Operand,
    attn_mask: Operand | None,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> Any:
    if dropout_p > 0:
        raise UnstatedError(f"it is random, with dropout_p={dropout_p}")
    is_usual = query.rank == key.rank == value.rank == _HEADS and query.shape[0] == key.shape[0]
    if (
        not is_usual
        or key.shape[:2] != value.shape[:2]
        or query.dtype != g.dtype
        or query.dtype == torch.float64
    ):
        return _attention_by_steps(g, query, key, value, attn_mask, is_causal, scale)
    mask: Any = attn_mask
    if attn_mask is not None:
        mask = attn_mask if attn_mask.dtype == torch.bool else g.cast(attn_mask, query.dtype)
        if attn_mask.rank < _MATRIX or attn_mask.shape[-1] != key.shape[2]:
            mask = g.Expand(mask, [query.shape[2], key.shape[2]])
    scaling = {} if scale is None else {"scale": float(scale)}
    return g.Attention(query, key, value, mask, is_causal=int(is_causal), **scaling)
