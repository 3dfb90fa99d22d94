"""Ten of liger-kernel's kernels, forward and backward, against their definitions in PyTorch."""

import functools

import torch.nn.functional as F
from liger_kernel.transformers import functional as liger

import tensorvet

ROWS = {"x": ["rows", "n"]}
against = functools.partial(
    tensorvet.against,
    extents={"rows": range(1, 65), "n": range(1, 1025)},
    dtypes=["float32", "bfloat16"],
    gradients=True,
    fast_math=True,
    flush_to_zero=True,
    tensors="torch:cuda",
)


@against(lambda x, y: F.silu(x) * y, shapes={**ROWS, "y": ["rows", "n"]})
def swiglu(x, y):
    return liger.liger_swiglu(x, y)


@against(lambda x, y: F.gelu(x, approximate="tanh") * y, shapes={**ROWS, "y": ["rows", "n"]})
def geglu(x, y):
    return liger.liger_geglu(x, y)


@against(lambda x, w: F.rms_norm(x, w.shape, w, 1e-6), shapes={**ROWS, "w": ["n"]})
def rms_norm(x, w):
    return liger.liger_rms_norm(x, w, 1e-6)


@against(lambda x, w, b: F.layer_norm(x, w.shape, w, b), shapes={**ROWS, "w": ["n"], "b": ["n"]})
def layer_norm(x, w, b):
    return liger.liger_layer_norm(x, w, b, 1e-5)


@against(lambda x: x.softmax(-1), shapes=ROWS)
def softmax(x):
    return liger.liger_softmax(x)


@against(
    lambda x, a, w, b: (a * x).tanh() * w + b, shapes={**ROWS, "a": [1], "w": ["n"], "b": ["n"]}
)
def dyt(x, a, w, b):
    return liger.liger_dyt(x, a, w, b)


@against(lambda x: F.relu(x).square(), shapes=ROWS)
def relu_squared(x):
    return liger.liger_relu_squared(x)


@against(
    lambda x, r, w: (F.rms_norm(x + r, w.shape, w, 1e-6), x + r),
    shapes={**ROWS, "r": ["rows", "n"], "w": ["n"]},
)
def add_rms_norm(x, r, w):
    return liger.liger_fused_add_rms_norm(x, r, w, 1e-6)


@against(
    lambda x, y: F.kl_div(x, y, reduction="batchmean", log_target=True),
    shapes={**ROWS, "y": "[rows, n] small"},
    no_gradient="y",
)
def kl_div(x, y):
    return liger.liger_kl_div(x, y, reduction="batchmean", log_target=True).to(x.dtype)


@against(
    lambda x, labels: F.cross_entropy(x, labels, reduction="mean"),
    shapes={**ROWS, "labels": "int64[rows] below n"},
)
def cross_entropy(x, labels):
    return liger.liger_cross_entropy(x, labels)
