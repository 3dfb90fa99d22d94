"""Deep networks, whose radii are estimated. One whose name begins with `wrong` has a fault."""

import functools

import torch
import torch.nn.functional as F

import tensorvet

WIDTH = 16
against = functools.partial(
    tensorvet.against,
    shapes={"x": ["rows", WIDTH], "w": f"[6, {WIDTH}, {WIDTH}] small"},
    extents={"rows": range(1, 40)},
    dtypes=["float32", "float16", "bfloat16"],
)


def perceptron(x, w, activation=torch.tanh):
    for layer in w:
        x = activation(x @ layer / 4)
    return x


def residual(x, w):
    for layer in w:
        x = x + F.gelu(F.layer_norm(x, [WIDTH]) @ layer / 4)
    return x.softmax(-1), x.mean()


def attention(x, w):
    for q, k, v in w.view(2, 3, WIDTH, WIDTH) / 4:
        x = F.rms_norm(x + ((x @ q) @ (x @ k).T / 4).softmax(-1) @ (x @ v), [WIDTH], eps=1e-3)
    return x


def rectified(x, w):
    return perceptron(x, w, torch.relu)


for network in perceptron, residual, attention, rectified:
    against(network)(network)


@against(perceptron)
def in_another_order(x, w):
    return perceptron(x.flip(1).float(), w.flip(1, 2).float()).flip(1).to(x.dtype)


@against(residual, dtypes=["float32"])
def wrong_gelu(x, w):
    for layer in w:
        x = x + F.gelu(F.layer_norm(x, [WIDTH]) @ layer / 4, approximate="tanh")
    return x.softmax(-1), x.mean()


@against(perceptron, dtypes=["bfloat16"])
def wrong_layer(x, w):
    return perceptron(x, w[[0, 1, 2, 2, 4, 5]])


@against(attention, dtypes=["bfloat16"])
def wrong_scale(x, w):
    return attention(x, w) * 1.1
