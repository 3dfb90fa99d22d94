"""Ten of liger-kernel's kernels, forward and backward, against their definitions in PyTorch."""

import functools

import torch.nn.functional as F
from liger_kernel.transformers import functional as liger

import tensorvet

X, N = ["rows", "n"], ["n"]
against = functools.partial(
    tensorvet.against,
    extents={"rows": range(1, 65), "n": range(1, 1025)},
    dtypes=["float32", "bfloat16"],
    gradients=True,
    fast_math=True,
    flush_to_zero=True,
    tensors="torch:cuda",
)


@against(lambda x, y: F.silu(x) * y, shapes={"x": X, "y": X})
def swiglu(x, y):
    return liger.liger_swiglu(x, y)


@against(lambda x, y: F.gelu(x, approximate="tanh") * y, shapes={"x": X, "y": X})
def geglu(x, y):
    return liger.liger_geglu(x, y)


@against(lambda x, w: F.rms_norm(x, w.shape, w, 1e-6), shapes={"x": X, "w": N})
def rms_norm(x, w):
    return liger.liger_rms_norm(x, w, 1e-6)


@against(lambda x, w, b: F.layer_norm(x, w.shape, w, b), shapes={"x": X, "w": N, "b": N})
def layer_norm(x, w, b):
    return liger.liger_layer_norm(x, w, b, 1e-5)


@against(lambda x: x.softmax(-1), shapes={"x": X})
def softmax(x):
    return liger.liger_softmax(x)


@against(lambda x, a, w, b: (a * x).tanh() * w + b, shapes={"x": X, "a": [1], "w": N, "b": N})
def dyt(x, a, w, b):
    return liger.liger_dyt(x, a, w, b)


@against(lambda x: F.relu(x).square(), shapes={"x": X})
def relu_squared(x):
    return liger.liger_relu_squared(x)


@against(
    lambda x, r, w: (F.rms_norm(x + r, w.shape, w, 1e-6), x + r), shapes={"x": X, "r": X, "w": N}
)
def add_rms_norm(x, r, w):
    return liger.liger_fused_add_rms_norm(x, r, w, 1e-6)


@against(lambda x, y: (y.exp() * (y - x)).sum() / len(x), shapes={"x": X, "y": X}, no_gradient="y")
def kl_div(x, y):
    return liger.liger_kl_div(x, y, reduction="batchmean", log_target=True).to(x.dtype)


@against(lambda x, y: F.cross_entropy(x, y, None), shapes={"x": X, "y": "int64[rows] below n"})
def cross_entropy(x, y):
    return liger.liger_cross_entropy(x, y)
