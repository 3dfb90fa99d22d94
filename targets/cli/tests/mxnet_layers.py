"""Holds each layer to MXNet, in inference and in training. Run it with MXNet's interpreter.

Usage: mxnet_layers.py PROGRAM DEVICE. It prints each disagreement, and then the operators compared.
"""

import itertools
import json
import re
import sys
from pathlib import Path

import mxnet as mx
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
from against_mxnet import compare, on_mxnet, seeded_run

RANDOM = np.random.default_rng(0)
CASES = []


def layer(op, *inputs, **choices):
    """An input is a shape or an array. A list stands for each of its values."""
    lists = {key: each if isinstance(each, list) else [each] for key, each in choices.items()}
    for values in itertools.product(*lists.values()):
        attributes = dict(zip(lists, values, strict=True))
        make = getattr(mx.sym, op, None) or getattr(mx.sym._internal, op)
        symbol = make(*(mx.sym.var(f"x{i}") for i in range(len(inputs))), name="it", **attributes)
        if not inputs:
            symbol, inputs_given = mx.sym.broadcast_add(mx.sym.var("x0"), symbol), [(1,)]
        else:
            inputs_given = inputs
        arrays = {
            f"arg:x{i}": RANDOM.standard_normal(each) if isinstance(each, tuple) else each
            for i, each in enumerate(inputs_given)
        }
        CASES.append((f"{op} {attributes}", symbol.tojson(), arrays))


def classes(*shape):
    return RANDOM.integers(0, 3, shape)


BOTH = [False, True]
CUBE = (2, 3, 4)
IMAGE = (2, 4, 7, 6)
POSITIVE = 0.5 + RANDOM.random(CUBE)
TIES = np.array([[0, 1, 1, -1], [2, 0, 2, 0.0]])

for name in ("negative", "_copy", "square", "tanh", "sigmoid", "exp", "Flatten", "BlockGrad"):
    layer(name, CUBE)
for name in ("sqrt", "log"):
    layer(name, POSITIVE)
for name in ("relu", "abs"):
    layer(name, TIES)
for name in ("plus", "minus", "rminus", "mul", "div", "rdiv"):
    layer(f"_{name}_scalar", POSITIVE, scalar=1.5)
for name in ("_maximum_scalar", "_minimum_scalar"):
    layer(name, TIES, scalar=1)
for name in ("add", "sub", "mul", "div"):
    layer(f"elemwise_{name}", CUBE, POSITIVE)
    layer(f"broadcast_{name}", (3, 1), POSITIVE)
layer("add_n", CUBE, CUBE, CUBE)
layer("Activation", CUBE, act_type=["relu", "sigmoid", "tanh", "softrelu", "softsign"])
layer("LeakyReLU", CUBE, act_type=["leaky", "prelu", "elu", "selu", "gelu"], slope=0.3)
layer("LeakyReLU", CUBE, (1,), act_type="prelu")
layer("Cast", CUBE, dtype="float32")
layer("cast_storage", CUBE, stype="default")
layer("_zeros", shape=(2, 3))
layer("_ones", shape=(2, 3))
layer("_arange", start=1, stop=[None, 6], step=[1, 1.5], repeat=[1, 2])

layer("Reshape", CUBE, shape=[(4, 0, 2), (6, 1, -1), (2, -2, 1), (-3, 4), (-4, 1, 2, -2), (0, -3)])
layer("Reshape", CUBE, shape=[(2, -4, -1, 3, -2), (-1,)])
layer("Reshape", (10, 5, 4), shape=(-1, 0), reverse=BOTH)
layer("Reshape", CUBE, target_shape=(2, 0), keep_highest=BOTH)
layer("expand_dims", CUBE, axis=[0, 2, -1])
layer("transpose", CUBE, axes=[(), (1, 2, 0)])
layer("Concat", CUBE, (2, 1, 4), dim=[1, -2])
layer("SliceChannel", CUBE, num_outputs=3, squeeze_axis=BOTH)
layer("SliceChannel", CUBE, num_outputs=2, axis=-1)
layer("slice", CUBE, begin=(None, 1), end=(1, None))
layer("slice", CUBE, begin=(0, None, 0), end=(2, None, -1), step=(1, -1, 2))
layer("slice_axis", CUBE, axis=[1, -1], begin=[1, -2], end=[None, -1])
layer("slice_like", CUBE, (1, 2, 3), axes=[(), (0, -1)])
layer("tile", (2, 3), reps=[(2,), (2, 1), (2, 1, 3)])
layer("repeat", CUBE, repeats=2, axis=[None, 0, -1])
layer("broadcast_to", (2, 1, 1), shape=[(0, 3, 4), (2, 0, 3)])

for name in ("sum", "mean", "prod", "max", "min"):
    layer(name, CUBE, axis=[None, (), 1, (0, -1)], keepdims=BOTH, exclude=BOTH)
layer("max", TIES, axis=1)
for name in ("argmax", "argmin"):
    layer(name, CUBE, axis=[1, -1], keepdims=BOTH)
for name in ("softmax", "log_softmax"):
    layer(name, CUBE, axis=[1, -1], temperature=[None, 2.0])
layer("SoftmaxActivation", IMAGE, mode=["instance", "channel"])
layer("L2Normalization", IMAGE, mode=["instance", "channel", "spatial"])

layer("FullyConnected", CUBE, num_hidden=5, no_bias=BOTH, flatten=BOTH)
layer("Convolution", IMAGE, kernel=(3, 2), num_filter=6, num_group=[1, 2], stride=[(), (2, 1)])
layer("Convolution", IMAGE, kernel=(2, 2), num_filter=2, dilate=(2, 3), pad=(1, 2), no_bias=BOTH)
layer("Convolution", CUBE, kernel=(2,), num_filter=2)
POOLS = ["max", "avg", "sum"]
layer("Pooling", IMAGE, pool_type=POOLS, global_pool=True)
layer("Pooling", CUBE, kernel=(3,), stride=[(1,), (2,)], pad=(0, 0, 0), pooling_convention="same")
layer("Pooling", TIES.reshape(1, 1, 2, 4), kernel=(2, 2))
for counts in BOTH:
    window = {"kernel": (3, 3), "stride": (2, 2), "pad": [(0, 0), (1, 1)]}
    layer(
        "Pooling",
        IMAGE,
        pool_type=POOLS if counts else "avg",
        count_include_pad=counts,
        pooling_convention=["valid", "full"],
        **window,
    )
layer("BatchNorm", IMAGE, fix_gamma=BOTH, use_global_stats=BOTH, axis=[1, -1], momentum=0.7)
layer("Dropout", CUBE, p=0)
layer("Embedding", np.array([[0, 2, 2], [1, 0, 3.0]]), input_dim=4, output_dim=3)

LOSS = {"normalization": ["null", "batch", "valid"], "use_ignore": BOTH, "ignore_label": 1}
layer("SoftmaxOutput", (5, 3), classes(5), grad_scale=2, smooth_alpha=[0, 0.2], **LOSS)
layer("SoftmaxOutput", CUBE, classes(2, 3), preserve_shape=True, **LOSS)
layer("SoftmaxOutput", IMAGE, classes(2, 42), multi_output=True, **LOSS)
layer("SoftmaxOutput", IMAGE, classes(2, 7, 6), multi_output=True)
layer("SoftmaxOutput", IMAGE, classes(2, 1, 7, 6), multi_output=True)
layer("SoftmaxOutput", CUBE, POSITIVE, grad_scale=2, multi_output=BOTH)
for name in ("Linear", "Logistic", "MAE"):
    layer(f"{name}RegressionOutput", CUBE, grad_scale=2)
    layer(f"{name}RegressionOutput", (4, 1))
layer("MakeLoss", CUBE, grad_scale=2, valid_thresh=0.5, normalization=["null", "batch", "valid"])


# docs/findings.md has these. The gradient is held to differences of MXNet's own outputs instead.
WRONG_IN_MXNET = [
    "LeakyReLU.*selu.*training True",
    "SoftmaxActivation.*instance.*training True",
    r"Pooling.*avg.*include_pad': True.*full.*pad': \(0, 0\).*training True",
]


def differences(run, step=1e-2):
    x = run.arrays["arg:x0"]
    gradient = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        for sign in (1, -1):
            moved = x.copy()
            moved[index] += sign * step
            output = on_mxnet(run.text, {"arg:x0": moved})["out:0"].astype(float)
            gradient[index] += sign * (output * run.arrays["head:0"]).sum() / (2 * step)
    return gradient


def main(program, device):
    # oneDNN, which MXNet uses for float32, has no pooling of the convention "same".
    runs = [
        seeded_run(
            f"{name}, training {trains}",
            text,
            arrays,
            trains=trains,
            dtype="float64" if "same" in name else "float32",
        )
        for name, text, arrays in CASES
        for trains in BOTH
    ]
    for outcome in compare(program, device, runs):
        name = outcome.run.name
        limit = 1e-5
        if any(re.match(pattern, name) for pattern in WRONG_IN_MXNET):
            assert outcome.distance("grad:") > 1e-2, f"MXNet now has {name} right"
            outcome.theirs["grad:x0"], limit = differences(outcome.run), 1e-3
        if outcome.refusal or not outcome.writes_as_mxnet or outcome.distance() > limit:
            distances = [outcome.distance(kind) for kind in ("out:", "aux:", "grad:")]
            print(name, outcome.refusal, outcome.writes_as_mxnet, distances)
    print(
        *sorted({node["op"] for run in runs for node in json.loads(run.text)["nodes"]} - {"null"})
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
