"""Triton kernels. Those whose names begin with `wrong` have a fault each."""

import functools

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

import tensorvet

against = functools.partial(tensorvet.against, contiguous=True, tensors="torch:cuda")
of_a_vector = functools.partial(against, shapes={"x": ["n"]}, extents={"n": range(1, 300)})
jit = functools.partial(triton.jit, do_not_specialize=["n", "m", "k"])


@jit
def _tanh(x, y, n, LOAD_ALL: tl.constexpr):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    v = tl.load(x + i) if LOAD_ALL else tl.load(x + i, mask=i < n)  # The load.
    tl.store(y + i, libdevice.tanh(v.to(tl.float32)), mask=i < n)


def _launch_tanh(x, *, load_all):
    y = torch.empty_like(x)
    _tanh[(triton.cdiv(len(x), 128),)](x, y, len(x), load_all)
    return y


@of_a_vector(lambda x: x.tanh(), dtypes=["float32", "bfloat16"])
def tanh(x):
    return _launch_tanh(x, load_all=False)


@of_a_vector(lambda x: x.tanh())
def wrong_load(x):
    return _launch_tanh(x, load_all=True)


@jit
def _dot(a, b, c, m, n, k):
    rows, columns, inner = tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :], tl.arange(0, 32)
    x = tl.load(a + rows * k + inner[None, :], mask=(rows < m) & (inner[None, :] < k), other=0)
    y = tl.load(
        b + inner[:, None] * n + columns, mask=(inner[:, None] < k) & (columns < n), other=0
    )
    tl.store(c + rows * n + columns, tl.dot(x, y), mask=(rows < m) & (columns < n))


@against(
    lambda a, b: a @ b,
    shapes={"a": ["m", "k"], "b": ["k", "n"]},
    extents=dict.fromkeys("mnk", range(1, 33)),
    dtypes="bfloat16",
)
def dot(a, b):
    c = a.new_empty(len(a), b.shape[1])
    _dot[(1,)](a, b, c, len(a), b.shape[1], len(b))
    return c


# Its lanes come to sums that differ in their rounding, and all store them in one place.
@jit
def _squares(x, y, n):
    i = tl.arange(0, 512)
    v = tl.load(x + i, mask=i < n, other=0)
    tl.store(y, tl.sum(v * v))


@of_a_vector(lambda x: (x * x).sum())
def squares(x):
    y = torch.empty((), device="cuda")
    _squares[(1,)](x, y, len(x))
    return y


@triton.autotune([triton.Config({"BLOCK": size}) for size in (32, 64, 128)], key=[])
@jit
def _negate(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, -tl.load(x + i, mask=i < n), mask=i < n)


@of_a_vector(lambda x: -x)
def wrong_for_one_configuration(x):
    y = torch.empty_like(x)
    _negate[(triton.cdiv(len(x), 64),)](x, y, len(x))
    return y


@triton.autotune([triton.Config({"BLOCK": size}) for size in (4, 8)], key=["m"])
@jit
def _row_sums(x, y, m, BLOCK: tl.constexpr):
    total = 0.0
    for first in range(0, 8, BLOCK):
        total += tl.sum(tl.load(x + tl.program_id(0) * 8 + first + tl.arange(0, BLOCK)))
    tl.store(y + tl.program_id(0), total)


@against(lambda x: x.sum(1), shapes={"x": ["m", 8]}, extents={"m": range(1, 5)}, same_bits="rows")
def wrong_bits_in_another_batch(x):
    y = x.new_empty(len(x))
    _row_sums[(len(x),)](x, y, len(x))
    return y


@jit
def _last(x, y, n):
    tl.store(y, tl.load(x + tl.program_id(0)))


@of_a_vector(lambda x: x[-1:].clone())
def wrong_between_programs(x):
    y = x.new_empty(1)
    _last[(len(x),)](x, y, len(x))
    return y


@jit
def _reverse(x, scratch, y, WAITS: tl.constexpr):
    i = tl.arange(0, 128)
    tl.store(scratch + i, tl.load(x + i))
    if WAITS:
        tl.debug_barrier()
    tl.store(y + i, tl.load(scratch + 127 - i))


def _launch_reverse(x, *, waits):
    y = torch.empty_like(x)
    _reverse[(1,)](x, torch.zeros_like(x), y, waits)
    return y


@against(lambda x: x.flip(0), shapes={"x": [128]})
def through_memory(x):
    return _launch_reverse(x, waits=True)


@against(lambda x: x.flip(0), shapes={"x": [128]})
def wrong_without_a_barrier(x):
    return _launch_reverse(x, waits=False)


class _Tanh(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return tanh(x)

    @staticmethod
    def backward(context, d):
        assert d.is_cuda
        return d * (1 - tanh(*context.saved_tensors) ** 2)


@of_a_vector(lambda x: x.tanh(), gradients=True)
def with_autograd(x):
    return _Tanh.apply(x)


def _beside(x, *, forks, joins):
    side, doubled = torch.cuda.Stream(), 2 * x
    if forks:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        y = tanh(doubled)
        if joins == "on the host":
            y.sum().item()
    if joins == "on the device":
        torch.cuda.current_stream().wait_stream(side)
    return y


@of_a_vector(lambda x: (2 * x).tanh())
def on_another_stream(x):
    return _beside(x, forks=True, joins="on the device" if len(x) % 2 else "on the host")


@of_a_vector(lambda x: (2 * x).tanh())
def wrong_without_a_fork(x):
    return _beside(x, forks=False, joins="on the device")


@of_a_vector(lambda x: (2 * x).tanh())
def wrong_without_a_join(x):
    return _beside(x, forks=True, joins=None)


@of_a_vector(lambda x: x.tanh())
def wrong_zeros_of_another_stream(x):
    with torch.cuda.stream(torch.cuda.Stream()):
        zeros = torch.zeros_like(x)
    return tanh(x) + zeros


@of_a_vector(lambda x: x.tanh())
def wrong_masking_without_a_join(x):
    with torch.cuda.stream(side := torch.cuda.Stream()):
        side.wait_stream(torch.cuda.default_stream())
        y = tanh(x)
    return y.masked_fill(torch.zeros_like(x, dtype=torch.bool), 0)


@jit
def _signum(w, g, m, n, momentum):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    mean = momentum * tl.load(m + i, mask=i < n) - (1 - momentum) * tl.load(g + i, mask=i < n)
    sign = (mean > 0).to(tl.float32) - (mean < 0).to(tl.float32)
    tl.store(m + i, mean, mask=i < n)
    tl.store(w + i, tl.load(w + i, mask=i < n) + 0.01 * sign, mask=i < n)


@tensorvet.fused(
    lambda g, w, dw, m: g.UpdateRule(w, dw, m, rule="signum", variant="mxnet", outputs=2),
    shapes=dict.fromkeys(["w", "dw", "m"], "[n] moderate"),
    extents={"n": range(1, 300)},
    inplace={0: 0, 1: 2},
    contiguous=True,
    tensors="torch:cuda",
)
def signum(w, dw, m):
    _signum[(triton.cdiv(len(w), 128),)](w, dw, m, len(w), 0.9)


@of_a_vector(lambda x: x.tanh())
def in_a_graph(x):
    kept, graph = torch.zeros_like(x), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = tanh(kept + 0)
    kept.copy_(x)
    graph.replay()
    return y
