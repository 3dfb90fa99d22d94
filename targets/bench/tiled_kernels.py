"""Tiled kernels in NumPy, with their gradients. They are right, and mutations.py breaks them.

Settings: tile=N, order=reversed for the tiles of a reduction, and steps=narrow to round what a
kernel for tensor cores would. A parameter `like` has the call's dtype, which some mutants round to.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

import tensorvet

Array = Any
TILE = int(tensorvet.settings.get("tile", "64"))
IS_REVERSED = tensorvet.settings.get("order") == "reversed"
ROUNDS_STEPS = tensorvet.settings.get("steps") == "narrow"
DTYPES = ["float32", "float16", "bfloat16"]
EPSILON = 1e-5


def tiles(extent: int, length: int = TILE) -> Iterator[slice]:
    starts = range(0, extent, length)
    for start in reversed(starts) if IS_REVERSED else starts:
        yield slice(start, min(start + length, extent))


def wide(*arrays: Array) -> list[Array]:
    return [each.astype(np.float32) for each in arrays]


def rounded(x: Array, like: Array) -> Array:
    return x.astype(like.dtype).astype(np.float32)


def step(x: Array, like: Array) -> Array:
    return rounded(x, like) if ROUNDS_STEPS else x


def product(a: Array, b: Array, like: Array) -> Array:
    out = np.zeros((a.shape[0], b.shape[1]), np.float32)
    for rows in tiles(a.shape[0], 2 * TILE):
        for columns in tiles(b.shape[1], 2 * TILE):
            total = np.zeros_like(out[rows, columns])
            for inner in tiles(a.shape[1]):
                total += a[rows, inner] @ b[inner, columns]
            out[rows, columns] = total
    return out


def linear_backward(head: Array, x: Array, w: Array, bias: Array) -> tuple[Array, ...]:
    g, a, b = wide(head, x, w)
    d_bias = np.zeros(bias.shape, np.float32)
    for part in tiles(g.shape[0]):
        d_bias += g[part].sum(0)
    d_x, d_w = product(g, b.T, x), product(a.T, g, x)
    return d_x.astype(x.dtype), d_w.astype(x.dtype), d_bias.astype(x.dtype)


@tensorvet.fused(
    lambda g, x, w, bias: x @ w + bias,
    shapes={"x": ["m", "k"], "w": ["k", "n"], "bias": ["n"]},
    extents={"m": range(1, 1025), "k": range(1, 4097), "n": range(1, 1025)},
    dtypes=DTYPES,
    backward=linear_backward,
)
def linear(x: Array, w: Array, bias: Array) -> Array:
    a, b, c = wide(x, w, bias)
    return (product(a, b, x) + c).astype(x.dtype)


def scores_of(q: Array, k: Array, keys: slice) -> Array:
    scores = q @ k[:, :, keys].swapaxes(-1, -2) * np.float32(q.shape[-1] ** -0.5)
    is_seen = np.arange(keys.start, keys.stop) <= np.arange(q.shape[-2])[:, None]
    return np.where(is_seen, scores, -np.inf)


def attend(q: Array, k: Array, v: Array, like: Array) -> tuple[Array, Array, Array]:
    top = np.full((*q.shape[:-1], 1), -np.inf, np.float32)
    mass, mixed = np.zeros_like(top), np.zeros_like(q)
    for keys in tiles(k.shape[-2]):
        scores = scores_of(q, k, keys)
        raised = np.maximum(top, scores.max(-1, keepdims=True))
        shift = np.where(raised == -np.inf, 0, raised)
        weights, rescale = np.exp(scores - shift), np.exp(top - shift)
        mass = mass * rescale + weights.sum(-1, keepdims=True)
        mixed = mixed * rescale + step(weights, like) @ v[:, :, keys]
        top = raised
    return mixed / mass, top, mass


def attention_backward(head: Array, *inputs: Array) -> tuple[Array, ...]:
    g, q, k, v = wide(head, *inputs)
    out, top, mass = attend(q, k, v, head)
    delta = (g * out).sum(-1, keepdims=True)
    d_q, d_k, d_v = np.zeros_like(q), np.zeros_like(k), np.zeros_like(v)
    for block in tiles(k.shape[-2]):
        p = np.exp(scores_of(q, k, block) - top) / mass
        d_v[:, :, block] = step(p, head).swapaxes(-1, -2) @ g
        d_scores = p * (g @ v[:, :, block].swapaxes(-1, -2) - delta)
        d_scores *= np.float32(k.shape[-1] ** -0.5)
        d_q += d_scores @ k[:, :, block]
        d_k[:, :, block] = d_scores.swapaxes(-1, -2) @ q
    return d_q.astype(head.dtype), d_k.astype(head.dtype), d_v.astype(head.dtype)


@tensorvet.fused(
    lambda g, q, k, v: g.Attention(q, k, v, is_causal=1),
    shapes=dict.fromkeys("qkv", ("batch", "heads", "tokens", "size")),
    extents={
        "batch": range(1, 5),
        "heads": range(1, 5),
        "tokens": range(1, 1025),
        "size": [16, 64, 128],
    },
    dtypes=DTYPES,
    backward=attention_backward,
)
def attention(q: Array, k: Array, v: Array) -> Array:
    queries, keys, values = wide(q, k, v)
    return attend(queries, keys, values, q)[0].astype(q.dtype)


def row_sum(x: Array, like: Array) -> Array:
    summed = np.zeros((x.shape[0], 1), np.float32)
    for stretch in tiles(x.shape[1], 4 * TILE):
        summed += x[:, stretch].sum(1, keepdims=True)
    return summed


def column_sum(x: Array, like: Array) -> Array:
    gathered = np.zeros(x.shape[1], np.float32)
    for band in tiles(x.shape[0]):
        gathered += x[band].sum(0)
    return gathered.astype(like.dtype)


def standardized(x: Array, like: Array) -> tuple[Array, Array]:
    n = x.shape[1]
    mean = row_sum(x, like) / n
    variance = row_sum((x - mean) ** 2, like) / n
    inverse = 1 / np.sqrt(variance + np.float32(EPSILON))
    return (x - mean) * inverse, inverse


def layer_norm_backward(head: Array, x: Array, weight: Array, bias: Array) -> tuple[Array, ...]:
    g, values, gain = wide(head, x, weight)
    unit, inverse = standardized(values, x)
    scaled, width = g * gain, x.shape[1]
    along, level = row_sum(scaled * unit, x) / width, row_sum(scaled, x) / width
    d_x = (scaled - unit * along - level) * inverse
    return d_x.astype(x.dtype), column_sum(g * unit, x), column_sum(g, x)


ROWS: dict[str, Any] = {"rows": range(1, 1025), "n": range(1, 8193)}


@tensorvet.fused(
    lambda g, x, weight, bias: g.LayerNormalization(x, weight, bias, epsilon=EPSILON),
    shapes={"x": ["rows", "n"], "weight": ["n"], "bias": ["n"]},
    extents=ROWS,
    dtypes=DTYPES,
    backward=layer_norm_backward,
)
def layer_norm(x: Array, weight: Array, bias: Array) -> Array:
    values, gain, offset = wide(x, weight, bias)
    return (step(standardized(values, x)[0], x) * gain + offset).astype(x.dtype)


def inverse_rms(x: Array, like: Array) -> Array:
    return 1 / np.sqrt(row_sum(x * x, like) / x.shape[1] + np.float32(EPSILON))


def rms_norm_backward(head: Array, x: Array, weight: Array) -> tuple[Array, ...]:
    g, values, gain = wide(head, x, weight)
    r = inverse_rms(values, x)
    projection = row_sum(g * gain * values, x) / values.shape[1]
    d_values = g * gain * r - values * r**3 * projection
    return d_values.astype(x.dtype), column_sum(g * values * r, x)


@tensorvet.fused(
    lambda g, x, weight: x / g.Sqrt(g.ReduceMean(x * x, [-1]) + EPSILON) * weight,
    shapes={"x": ["rows", "n"], "weight": ["n"]},
    extents=ROWS,
    dtypes=DTYPES,
    backward=rms_norm_backward,
)
def rms_norm(x: Array, weight: Array) -> Array:
    values, gain = wide(x, weight)
    return (step(values * inverse_rms(values, x), x) * gain).astype(x.dtype)


def shares(x: Array, like: Array) -> Array:
    peak = np.full((x.shape[0], 1), -np.inf, np.float32)
    whole = np.zeros_like(peak)
    for chunk in tiles(x.shape[1], 4 * TILE):
        higher = np.maximum(peak, x[:, chunk].max(1, keepdims=True))
        base = np.where(higher == -np.inf, 0, higher)
        whole = whole * np.exp(peak - base) + np.exp(x[:, chunk] - base).sum(1, keepdims=True)
        peak = higher
    return np.exp(x - peak) / whole


def softmax_backward(head: Array, x: Array) -> Array:
    g, logits = wide(head, x)
    y = step(shares(logits, x), x)
    return (y * (g - row_sum(g * y, x))).astype(x.dtype)


@tensorvet.fused(
    lambda g, x: g.Softmax(x),
    shapes={"x": ["rows", "n"]},
    extents=ROWS,
    dtypes=DTYPES,
    backward=softmax_backward,
)
def softmax(x: Array) -> Array:
    return shares(wide(x)[0], x).astype(x.dtype)


def padded(x: Array) -> Array:
    return np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1)))


def by_channel(x: Array) -> Array:
    """For `@`, since `tensordot` can lose a NaN: see docs/findings.md."""
    return x.swapaxes(0, 1).reshape(x.shape[1], -1)


def correlate(x: Array, w: Array, like: Array) -> Array:
    height, width = x.shape[2:]
    image, result = padded(x), np.zeros((len(x), len(w), height, width), np.float32)
    for channels in tiles(x.shape[1], TILE // 2):
        for i, j in np.ndindex(3, 3):
            window = image[:, channels, i : i + height, j : j + width]
            term = w[:, channels, i, j] @ by_channel(window)
            result += np.moveaxis(term.reshape(len(w), len(x), height, width), 0, 1)
    return result


def conv_backward(head: Array, x: Array, w: Array) -> tuple[Array, ...]:
    g, pixels, filters = wide(head, x, w)
    d_pixels = correlate(g, filters.swapaxes(0, 1)[:, :, ::-1, ::-1], x)
    framed, d_filters = padded(pixels), np.zeros_like(filters)
    for lines in tiles(x.shape[2], TILE // 4):
        for row, column in np.ndindex(3, 3):
            seen = framed[:, :, lines.start + row : lines.stop + row, column : column + x.shape[3]]
            d_filters[:, :, row, column] += by_channel(g[:, :, lines]) @ by_channel(seen).T
    return d_pixels.astype(x.dtype), d_filters.astype(x.dtype)


@tensorvet.fused(
    lambda g, x, w: g.Conv(x, w, pads=[1, 1, 1, 1]),
    shapes={"x": ["batch", "inputs", "height", "width"], "w": ["outputs", "inputs", 3, 3]},
    extents={
        "batch": range(1, 5),
        "inputs": range(1, 257),
        "outputs": range(1, 257),
        "height": range(1, 113),
        "width": range(1, 113),
    },
    dtypes=DTYPES,
    backward=conv_backward,
)
def conv(x: Array, w: Array) -> Array:
    pixels, filters = wide(x, w)
    return correlate(pixels, filters, x).astype(x.dtype)
