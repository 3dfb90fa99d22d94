"""Causal attention that takes the keys a tile at a time, with an online softmax.

tensorvet check tiled_attention.py
"""

import numpy as np

import tensorvet

TILE = 16


@tensorvet.fused(
    lambda g, q, k, v: g.Attention(q, k, v, is_causal=1),
    shapes=dict.fromkeys("qkv", ("batch", "heads", "tokens", "size")),
    extents={"heads": range(1, 5), "size": range(1, 129)},
    dtypes=["float32", "float16"],
)
def attention(q, k, v):
    dtype, (tokens, size) = q.dtype, q.shape[-2:]
    q, k, v = (each.astype(np.float32) for each in (q, k, v))
    queries = np.arange(tokens)[:, None]
    highest = np.full((*q.shape[:-1], 1), -np.inf, np.float32)
    total = np.zeros_like(highest)
    out = np.zeros_like(v)
    for start in range(0, tokens, TILE):
        keys = np.arange(start, min(start + TILE, tokens))
        scores = q @ k[..., keys, :].swapaxes(-1, -2) * size**-0.5
        scores = np.where(keys <= queries, scores, -np.inf)
        raised = np.maximum(highest, scores.max(-1, keepdims=True))
        weights, rescale = np.exp(scores - raised), np.exp(highest - raised)
        total = total * rescale + weights.sum(-1, keepdims=True)
        out = out * rescale + weights @ v[..., keys, :]
        highest = raised
    return (out / total).astype(dtype)
