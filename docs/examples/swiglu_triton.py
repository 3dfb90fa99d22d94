"""SwiGLU in Triton, with its backward pass.

tensorvet check swiglu_triton.py

Without a GPU it runs on cuda-host, or with TRITON_INTERPRET=1 in Triton's interpreter.
"""

import os

import torch
import triton
import triton.language as tl

import tensorvet

BLOCK = 128
DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"


@triton.jit
def forward_kernel(gate, up, out, size, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    x = tl.load(gate + at, mask=at < size).to(tl.float32)
    y = tl.load(up + at, mask=at < size).to(tl.float32)
    tl.store(out + at, x * tl.sigmoid(x) * y, mask=at < size)


@triton.jit
def backward_kernel(d_out, gate, up, d_gate, d_up, size, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    d = tl.load(d_out + at, mask=at < size).to(tl.float32)
    x = tl.load(gate + at, mask=at < size).to(tl.float32)
    y = tl.load(up + at, mask=at < size).to(tl.float32)
    s = tl.sigmoid(x)
    tl.store(d_gate + at, d * y * s * (1 + x * (1 - s)), mask=at < size)
    tl.store(d_up + at, d * x * s, mask=at < size)


def grid_for(size):
    return (triton.cdiv(size, BLOCK),)


def swiglu_backward(d_out, gate, up):
    d_gate, d_up = torch.empty_like(gate), torch.empty_like(up)
    backward_kernel[grid_for(gate.numel())](d_out, gate, up, d_gate, d_up, gate.numel(), BLOCK)
    return d_gate, d_up


@tensorvet.fused(
    lambda g, gate, up: gate * g.Sigmoid(gate) * up,
    shapes={"gate": ["rows", "n"], "up": ["rows", "n"]},
    dtypes=["float32", "float16"],
    backward=swiglu_backward,
    contiguous=True,
    tensors=f"torch:{DEVICE}",
)
def swiglu(gate, up):
    out = torch.empty_like(gate)
    forward_kernel[grid_for(gate.numel())](gate, up, out, gate.numel(), BLOCK)
    return out
