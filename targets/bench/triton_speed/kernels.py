"""Three Triton kernels, for its interpreter and for cuda-host alike."""

import os

import torch
import triton
import triton.language as tl

import tensorvet

TENSORS = "torch" if os.environ.get("TRITON_INTERPRET") == "1" else "torch:cuda"
SOFTMAX = {"shapes": {"x": ["rows", "n"]}, "extents": {"rows": range(1, 257), "n": range(1, 513)}}
PRODUCT = {
    "shapes": {"a": ["m", "k"], "b": ["k", "n"]},
    "extents": dict.fromkeys("mnk", range(1, 257)),
}


@triton.jit
def _swiglu(x, y, out, n):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    gate = tl.load(x + i, mask=i < n)
    tl.store(out + i, gate * tl.sigmoid(gate) * tl.load(y + i, mask=i < n), mask=i < n)


@tensorvet.fused(
    lambda g, x, y: x * g.Sigmoid(x) * y,
    shapes={"x": ["n"], "y": ["n"]},
    extents={"n": range(1, 65537)},
    contiguous=True,
    fast_math=True,
    flush_to_zero=True,
    tensors=TENSORS,
)
def swiglu(x, y):
    out = torch.empty_like(x)
    _swiglu[(triton.cdiv(len(x), 256),)](x, y, out, len(x))
    return out


@triton.jit
def _softmax(x, out, n):
    i = tl.arange(0, 512)
    row = tl.load(x + tl.program_id(0) * n + i, mask=i < n, other=-float("inf"))
    e = tl.exp(row - tl.max(row))
    tl.store(out + tl.program_id(0) * n + i, e / tl.sum(e), mask=i < n)


@tensorvet.fused(
    lambda g, x: g.Softmax(x),
    **SOFTMAX,
    contiguous=True,
    fast_math=True,
    flush_to_zero=True,
    tensors=TENSORS,
)
def softmax(x):
    out = torch.empty_like(x)
    _softmax[(len(x),)](x, out, x.shape[1])
    return out


@triton.jit
def _product(a, b, c, m, n, k):
    rows = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None]
    columns = tl.program_id(1) * 32 + tl.arange(0, 32)[None, :]
    total = tl.zeros((32, 32), tl.float32)
    for first in range(0, k, 32):
        i = first + tl.arange(0, 32)
        x = tl.load(a + rows * k + i[None, :], mask=(rows < m) & (i[None, :] < k), other=0)
        y = tl.load(b + i[:, None] * n + columns, mask=(i[:, None] < k) & (columns < n), other=0)
        total += tl.dot(x, y)
    tl.store(c + rows * n + columns, total, mask=(rows < m) & (columns < n))


@tensorvet.fused(
    lambda g, a, b: a @ b, **PRODUCT, dtypes="float16", contiguous=True, tensors=TENSORS
)
def product(a, b):
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    _product[(triton.cdiv(m, 32), triton.cdiv(n, 32))](a, b, c, m, n, k)
    return c
