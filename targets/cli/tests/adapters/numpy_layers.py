"""The operators of whole layers, in plain NumPy. numpy_ops.py brings them in."""

import math

import numpy as np
from numpy_support import bind, cast, is_float, wide, widened

import tensorvet


def split_padding(total, auto_pad):
    small, large = max(total, 0) // 2, (max(total, 0) + 1) // 2
    return (small, large) if auto_pad == "SAME_UPPER" else (large, small)


def window_reads(shape, how):
    """For each spatial axis, [stops, cells] of coordinates, and where its padding ends."""
    reads, ends = [], []
    for axis, extent in enumerate(shape[2:]):
        kernel, stride, dilation = (how[k][axis] for k in ("kernel_shape", "strides", "dilations"))
        span = (kernel - 1) * dilation + 1
        before, after = how["pads"][axis :: len(shape) - 2]
        if how["auto_pad"].startswith("SAME"):
            total = (math.ceil(extent / stride) - 1) * stride + span - extent
            before, after = split_padding(total, how["auto_pad"])
        starts = np.arange(-before, extent + after - span + 1, stride)
        if how.get("ceil_mode") and how["auto_pad"] == "NOTSET":
            starts = np.arange(-before, min(extent, extent + after - span + stride), stride)
        reads.append(starts[:, None] + np.arange(kernel) * dilation)
        ends.append(extent + after)
    return reads, ends


def windows(x, how, filler):
    """[batch, channels, *stops, cells], each cell's place, and whether it is within padding."""
    reads, ends = window_reads(x.shape, how)
    stops, cells = zip(*(each.shape for each in reads), strict=True)
    place, inside, counted = 0, True, True
    for axis, (read, end, extent) in enumerate(zip(reads, ends, x.shape[2:], strict=True)):
        shape = [1] * 2 * len(reads)
        shape[axis :: len(reads)] = read.shape
        at = read.reshape(shape)
        place, counted = place * extent + at, counted & (at < end)
        inside = inside & (at >= 0) & (at < extent)
    place = np.where(inside, place, -1).reshape(*stops, math.prod(cells))
    flat = x.reshape(*x.shape[:2], math.prod(x.shape[2:]))
    flat = np.concatenate([flat, np.full((*x.shape[:2], 1), filler, x.dtype)], -1)
    return flat[:, :, place], place, counted.reshape(place.shape)


def per_channel(values, rank):
    return values.reshape(len(values), *[1] * (rank - 2))


def conv(x, w, b=None, **how):
    cells, *_ = windows(x, how, 0)
    group, (batch, _, *stops, count) = how["group"], cells.shape
    cells = cells.reshape(batch, group, w.shape[1], math.prod(stops), count)
    filters = w.reshape(group, len(w) // group, w.shape[1], count)
    y = np.einsum("ngcsk,gmck->ngms", cells, filters).reshape(batch, len(w), *stops)
    return y if b is None else y + per_channel(b, x.ndim)


def conv_transpose(x, w, b=None, *, output_shape=None, **how):
    group, strides, dilations = how["group"], how["strides"], how["dilations"]
    spatial = range(x.ndim - 2)
    ends = [(x.shape[2 + i] - 1) * strides[i] + 1 for i in spatial]
    full = [
        ends[i] + (w.shape[2 + i] - 1) * dilations[i] + how["output_padding"][i] for i in spatial
    ]
    if output_shape is None and how["auto_pad"].startswith("SAME"):
        output_shape = [x.shape[2 + i] * strides[i] for i in spatial]
    if output_shape is None:
        starts = how["pads"]
        output_shape = [full[i] - sum(starts[i :: len(full)]) for i in spatial]
    else:
        starts = [split_padding(full[i] - output_shape[i], how["auto_pad"])[0] for i in spatial]
    y = np.zeros((len(x), group * w.shape[1], *np.maximum(full, output_shape)), x.dtype)
    rows = x.reshape(len(x), group, x.shape[1] // group, *x.shape[2:])
    for cell in np.ndindex(w.shape[2:]):
        filters = w[(..., *cell)].reshape(group, len(w) // group, w.shape[1])
        first = np.multiply(cell, dilations)
        part = y[(..., *(slice(first[i], first[i] + ends[i], strides[i]) for i in spatial))]
        part += np.einsum("ngc...,gcm->ngm...", rows, filters).reshape(part.shape)
    y = y[(..., *(slice(starts[i], starts[i] + output_shape[i]) for i in spatial))]
    return y if b is None else y + per_channel(b, x.ndim)


@tensorvet.op("MaxPool")
def max_pool(x, **how):
    cells, place, _ = windows(x.astype(float), how, -np.inf)
    y = cells.max(-1)
    wins = ((cells == y[..., None]) | np.isnan(cells)) & (place >= 0)
    best = np.take_along_axis(np.broadcast_to(place, cells.shape), wins.argmax(-1)[..., None], -1)
    best, plane = best[..., 0].clip(0), x.shape[2:]
    if how["storage_order"]:
        best = np.arange(math.prod(plane)).reshape(plane, order="F").ravel()[best]
    channels = np.arange(len(x) * x.shape[1]).reshape(*x.shape[:2], *[1] * len(plane))
    return y.clip(None if is_float(x) else np.iinfo(x.dtype).min, np.inf).astype(x.dtype), (
        best + channels * math.prod(plane)
    )


def average_pool(x, **how):
    cells, place, counted = windows(x, how, 0)
    counts = (counted if how["count_include_pad"] else place >= 0).sum(-1)
    return cells.sum(-1) / counts.astype(x.dtype)


def mean(x, axes):
    return x.sum(axes, keepdims=True) / x.dtype.type(math.prod(x.shape[i] for i in axes))


def standardized(x, axes, epsilon):
    centre = mean(x, axes)
    variance = mean((x - centre) ** 2, axes)
    return (x - centre) / np.sqrt(variance + epsilon), centre, variance


@tensorvet.op("LayerNormalization")
def layer_norm(x, scale, b=None, *, axis, epsilon, stash_type):
    y, centre, variance = standardized(wide(x), tuple(range(x.ndim))[axis:], epsilon)
    y = y.astype(x.dtype) * scale
    statistics = (centre, 1 / np.sqrt(variance + epsilon))
    return y if b is None else y + b, *(s.astype(tensorvet.dtype(stash_type)) for s in statistics)


@tensorvet.op("RMSNormalization")
def rms_norm(x, scale, *, axis, epsilon, **_):
    y = wide(x) / np.sqrt(mean(wide(x) ** 2, tuple(range(x.ndim))[axis:]) + epsilon)
    return (y * wide(scale)).astype(scale.dtype)


def group_norm(x, scale, bias, *, epsilon, num_groups=None, **_):
    groups = num_groups or x.shape[1]
    rows = x.reshape(len(x) * groups, math.prod(x.shape[1:]) // max(groups, 1))
    y = standardized(rows, (1,), epsilon)[0].reshape(x.shape)
    return y * per_channel(scale, x.ndim) + per_channel(bias, x.ndim)


@tensorvet.op("BatchNormalization")
def batch_norm(x, *parameters, epsilon, momentum, training_mode):
    """As x·s + (b - mean·s)."""
    data = wide(x if x.ndim > 1 else x[:, None])
    scale, b, centre, variance = (per_channel(wide(each), data.ndim) for each in parameters)
    running = ()
    if training_mode:
        _, *current = standardized(data, (0, *range(2, data.ndim)), epsilon)
        running = [
            (old * momentum + new * (1 - momentum)).ravel().astype(parameters[2].dtype)
            for old, new in zip((centre, variance), current, strict=True)
        ]
        centre, variance = current
    factor = scale / np.sqrt(variance + epsilon)
    return (data * factor + (b - centre * factor)).reshape(x.shape).astype(x.dtype), *running


@tensorvet.op("SoftmaxCrossEntropyLoss")
def cross_entropy(scores, labels, weights=None, *, reduction, ignore_index=None):
    shifted = wide(scores) - wide(scores).max(1, keepdims=True)
    log_prob = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    counts = labels != ignore_index
    labels = np.where(counts, labels, 0)
    weights = np.ones(scores.shape[1], log_prob.dtype) if weights is None else wide(weights)
    weights = np.where(counts, weights[labels], 0)
    loss = np.where(counts, -np.take_along_axis(log_prob, labels[:, None], 1)[:, 0] * weights, 0)
    loss = {"none": loss, "sum": loss.sum(), "mean": loss.sum() / weights.sum()}[reduction]
    return loss.astype(scores.dtype), log_prob.astype(scores.dtype)


def unpack(x, heads):
    if x.ndim == 4:
        return x
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def pack(x, rank):
    batch, heads, tokens, size = x.shape
    return x if rank == 4 else x.swapaxes(1, 2).reshape(batch, tokens, heads * size)


@tensorvet.op("RotaryEmbedding")
def rotary(x, cos, sin, ids=None, **how):
    y = np.array(unpack(x, how.get("num_heads")))
    cos, sin = ((each if ids is None else each[ids])[:, None] for each in (cos, sin))
    half = cos.shape[-1]
    turned = y[..., : 2 * half]
    a, b = (turned[..., ::2], turned[..., 1::2]) if how["interleaved"] else np.split(turned, 2, -1)
    a[...], b[...] = cos * a - sin * b, sin * a + cos * b
    return pack(y, x.ndim)


def attention_bias(shape, past, mask, lengths, is_causal):
    bias, keys = np.zeros(shape), np.arange(shape[3])
    if mask is not None:
        mask = np.where(mask, 0, -np.inf) if mask.dtype == bool else mask.astype(float)
        bias[..., : mask.shape[-1]] += mask
        bias[..., mask.shape[-1] :] = -np.inf
    if is_causal:
        earlier = past if lengths is None else lengths.reshape(-1, 1, 1, 1) - shape[2]
        bias = np.where(keys > np.arange(shape[2])[:, None] + earlier, -np.inf, bias)
    if lengths is not None:
        bias = np.where(keys < lengths.reshape(-1, 1, 1, 1), bias, -np.inf)
    return bias


@tensorvet.op("Attention")
def attention(q, k, v, *optional, **how):
    """Scales after the product, and divides after the sum, as fused kernels do."""
    mask, past_key, past_value, lengths = (*optional, None, None, None, None)[:4]
    rows = wide(unpack(q, how.get("q_num_heads")))
    k, v = (unpack(each, how.get("kv_num_heads")) for each in (k, v))
    past = 0 if past_key is None else past_key.shape[2]
    if past_key is not None:
        k, v = np.concatenate([past_key, k], 2), np.concatenate([past_value, v], 2)
    keys, values = (wide(each).repeat(rows.shape[1] // k.shape[1], 1) for each in (k, v))
    stages = [rows @ keys.swapaxes(2, 3) * how["scale"]]
    bias = attention_bias(stages[0].shape, past, mask, lengths, how["is_causal"])
    cap = how["softcap"]
    stages.append(cap * np.tanh(stages[0] / cap) if cap else stages[0])
    stages.append(stages[1] + bias.astype(rows.dtype))
    e = np.exp(stages[2] - stages[2].max(-1, keepdims=True, initial=-np.inf))
    stages.append(e / e.sum(-1, keepdims=True))
    y = e @ values / (e.sum(-1, keepdims=True) if k.shape[2] else 1)
    shown = stages[how["qk_matmul_output_mode"]]
    return pack(y, q.ndim).astype(q.dtype), k, v, shown.astype(q.dtype)


def spread(x, each, how):
    """A scale or a zero point, for every element of x."""
    if each is None or each.size == 1:
        return np.float32(0 if each is None else each.item())
    if how["block_size"]:
        blocks = np.arange(x.shape[how["axis"]]) // how["block_size"]
        return each.astype(np.float32).take(blocks, how["axis"])
    return each.astype(np.float32).reshape(len(each), *[1] * (x.ndim - 1 - how["axis"] % x.ndim))


@tensorvet.op("QuantizeLinear")
def quantize(x, scale, zero=None, **how):
    kind = tensorvet.dtype(how["output_dtype"] or 2) if zero is None else zero.dtype
    steps = x.astype(np.float32) / spread(x, scale, how)
    if "float" in kind.name:
        return cast(np.asarray(steps), kind, how["saturate"])
    levels = np.rint(np.where(np.isnan(steps), 0, steps)) + spread(x, zero, how)
    return np.clip(levels, np.iinfo(kind).min, np.iinfo(kind).max).astype(kind)


@tensorvet.op("DequantizeLinear")
def dequantize(x, scale, zero=None, **how):
    y = (x.astype(np.float32) - spread(x, zero, how)) * spread(x, scale, how)
    return y.astype(tensorvet.dtype(how["output_dtype"]) if how["output_dtype"] else scale.dtype)


bind("Conv", widened(conv))
bind("ConvTranspose", widened(conv_transpose))
bind("AveragePool", widened(average_pool))
bind("GlobalAveragePool", widened(lambda x: mean(x, tuple(range(2, x.ndim)))))
bind("GroupNormalization", widened(group_norm))
bind("InstanceNormalization", widened(group_norm))
