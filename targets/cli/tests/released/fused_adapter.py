"""Two fused kernels, each wrong on purpose."""

import numpy as np

import tensorvet


def no_scale(head, x, weight, *, eps):
    return head * weight, (head * x).sum(0)


@tensorvet.fused(
    lambda g, x, weight, eps: (x * weight + eps) * 0.3,
    shapes={"x": ["rows", "n"], "weight": ["n"]},
    scalars={"eps": [1e-5, 1e-3]},
    backward=no_scale,
)
def scale(x, weight, *, eps):
    return (x * weight + np.float32(eps)) * np.float32(0.3)


@tensorvet.fused(
    lambda g, x, ids: g.TopK(g.Gather(x, ids, axis=-1), [1], outputs=2),
    shapes={"x": [..., "n"], "ids": "int64[k] below n"},
    extents={"k": range(1, 9)},
)
def least(x, ids):
    taken = x[..., ids]
    return taken.min(-1, keepdims=True), taken.argmin(-1, keepdims=True)
