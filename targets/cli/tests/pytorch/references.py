"""Kernels in torch, on the CPU. Those whose names begin with `wrong` have a fault each."""

import torch
import torch.nn.functional as F

import tensorvet

PAIR = {"x": ["rows", "n"], "y": ["rows", "n"]}
SMALL = {"rows": range(1, 9), "n": range(1, 41)}


def gate_with(slope):
    class Gate(torch.autograd.Function):
        @staticmethod
        def forward(context, x, y):
            context.save_for_backward(x, y)
            return x * x.sigmoid() * y

        @staticmethod
        def backward(context, d):
            x, y = context.saved_tensors
            return d * y * slope(x, x.sigmoid()), d * x * x.sigmoid()

    return Gate.apply


@tensorvet.against(lambda x, y: F.silu(x) * y, shapes=PAIR, gradients=True)
def gate(x, y):
    return gate_with(lambda x, s: s + x * s * (1 - s))(x, y)


@tensorvet.against(lambda x, y: F.silu(x) * y, shapes=PAIR, gradients=True)
def wrong_gradient(x, y):
    return gate_with(lambda x, s: s)(x, y)


def kinks(x, y):
    flat = F.relu(x), x.abs(), x.clamp(0, 1), F.hardtanh(x), F.leaky_relu(x), F.elu(x, 2.0)
    ties = torch.maximum(x, y), x.clamp(min=y), x.amax(-1), x.max(-1).values
    return *flat, *ties, F.hardswish(x), F.hardsigmoid(x)


tensorvet.against(kinks, shapes=PAIR, extents=SMALL, gradients=True)(kinks)


@tensorvet.against(lambda x: x.relu(), gradients=True)
def wrong_kink(x):
    return torch.where(x >= 0, x, 0)


scaled_sum = tensorvet.against(
    lambda x, y, alpha: x.add_(y, alpha=alpha),
    shapes={"x": ["n"], "y": "float16[n]"},
    scalars={"alpha": [1, 0.3]},
)


@scaled_sum
def in_place(x, y, *, alpha):
    x.add_(y.float() * alpha)


@scaled_sum
def wrong_alpha(x, y, *, alpha):
    return x.add_(y)


@scaled_sum
def wrong_place(x, y, *, alpha):
    return x + y.float() * alpha


def contracted(x, y):
    return torch.einsum("bijl,klb->jkbi", x, y)


tensorvet.against(
    contracted,
    shapes={"x": [2, 3, "m", "n"], "y": [4, "n", 2]},
    gradients=True,
    extents=dict.fromkeys("mn", range(1, 6)),
)(contracted)


def literals(x):
    order = torch.as_tensor([2, 0, 1], device=x.device)
    shifted = x * torch.tensor(2.5, device=x.device) + x.new_tensor([1, 2, 3])
    return shifted.index_add(0, order, x)


tensorvet.against(literals, shapes={"x": [3]})(literals)


def scale_the_second(x, y):
    y.mul_(x.exp())


tensorvet.against(scale_the_second, shapes=PAIR, extents=SMALL, gradients=True)(scale_the_second)


def through_views(x, ids):
    out = x.new_zeros(len(ids), 2, x.shape[1])
    first = out[:, 0]
    out[:, 0] = x[ids]
    out[:, 1, ::2] = 1
    out.transpose(0, 2)[0] *= 2
    return out, first + ids[:, None]


tensorvet.against(
    through_views, shapes={"x": ["rows", "n"], "ids": "int64[k] below rows"}, extents=SMALL
)(through_views)


# The square overflows float16 in the reference too.
@tensorvet.against(lambda x: (x * x).sqrt(), dtypes="float16")
def overflow(x):
    return (x * x).sqrt()


@tensorvet.against(lambda x: (x.float() * x.float()).sqrt().half(), dtypes="float16")
def wrong_overflow(x):
    return (x * x + 1e-3).sqrt().where(x.abs() > 200, x.abs())


def widened_attention(q, k, v):
    return ((q.float() @ k.float().t()).softmax(-1) @ v.float()).to(q.dtype)


# As a tensor core would have them, the weights are rounded.
@tensorvet.against(
    widened_attention,
    shapes={"q": "[rows, 4] small", "k": "[n, 4] small", "v": "[n, 4] small"},
    extents=SMALL,
    dtypes="bfloat16",
)
def attention(q, k, v):
    return (q.float() @ k.float().t()).softmax(-1).to(q.dtype) @ v


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = torch.nn.Parameter(torch.randn(4, 4))
        self.conv = torch.nn.Conv1d(4, 4, 3, padding=1)
        self.norm = torch.nn.GroupNorm(2, 4)

    def forward(self, x):
        return F.max_pool1d(self.norm(self.conv(self.mix.t() @ x)), 2)


torch.manual_seed(0)
block = Block()
of_a_block = {"shapes": {"x": "[batch, 4, n] small"}, "extents": {"n": range(4, 33)}}
tensorvet.against(block, **of_a_block, name="module")(block)
