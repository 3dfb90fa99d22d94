"""PyTorch's autograd, as a second opinion on the reference's gradients."""

import math

import numpy as np
import torch
import torch.nn.functional as F

import tensorvet

VERSIONS = f"torch {torch.__version__}"


def tensor_of(array):
    """Pow's exponent may be a bfloat16, which from_numpy lacks and float32 holds exactly."""
    return torch.from_numpy(np.array(array, "f4" if array.dtype.name == "bfloat16" else None))


def bind(name, forward):
    @tensorvet.gradient(name, dtypes=["float32", "float64"])
    def backward(head, *inputs, wanted, **attributes):
        tensors = [None if x is None else tensor_of(x) for x in inputs]
        leaves = [x.requires_grad_() for x, flag in zip(tensors, wanted, strict=False) if flag]
        outputs = forward(*tensors, **attributes)
        heads = [torch.from_numpy(np.array(h)) for h in (head if name == "Split" else [head])]
        found = iter(torch.autograd.grad(outputs, leaves, heads, materialize_grads=True))
        pairs = zip(inputs, wanted, strict=False)
        return tuple(next(found).numpy().astype(x.dtype) if flag else None for x, flag in pairs)


def require(condition, reason):
    if not condition:
        raise tensorvet.Unsupported(reason)


def folded(function):
    def forward(first, *others):
        for other in others:
            first = function(first, other)
        return first.clone()

    return forward


def reduction(function):
    def forward(x, axes=None, *, keepdims, noop_with_empty_axes):
        axes = [] if axes is None else axes.tolist()
        require(x.numel() and x.ndim, "torch reduces nothing in its own way")
        if not axes and noop_with_empty_axes:
            return function(x[None], [0], False)
        return function(x, axes or [*range(x.ndim)], bool(keepdims))

    return forward


def product(x, axes, keep):
    for axis in sorted((each % x.ndim for each in axes), reverse=True):
        x = x.prod(axis, keep)
    return x


def gemm(a, b, c=None, **how):
    y = how["alpha"] * (a.T if how["transA"] else a) @ (b.T if how["transB"] else b)
    return y if c is None else y + how["beta"] * c


def window(x, how, *, transposed=False):
    """The strides, padding and dilations, where torch can say them."""
    rank = x.ndim - 2
    require(rank <= 3 and x.numel() and how["auto_pad"] == "NOTSET", "torch has no such window")
    require(how["pads"][:rank] == how["pads"][rank:], "torch pads both ends alike")
    require(not transposed or "output_shape" not in how, "torch has no output_shape")
    return {"stride": how["strides"], "padding": how["pads"][:rank], "dilation": how["dilations"]}


def conv(x, w, b=None, **how):
    require(w.numel(), "torch needs weights")
    settings = window(x, how)
    return getattr(F, f"conv{x.ndim - 2}d")(x, w, b, groups=how["group"], **settings)


def conv_transpose(x, w, b=None, **how):
    require(w.numel() and not any(how["output_padding"]), "torch needs weights")
    settings = window(x, how, transposed=True)
    return getattr(F, f"conv_transpose{x.ndim - 2}d")(x, w, b, groups=how["group"], **settings)


def pool(kind, x, how, **more):
    settings = window(x, how) | more
    kernel = how["kernel_shape"]
    require(all(2 * p <= k for p, k in zip(how["pads"], kernel, strict=False)), "too much padding")
    require(all(k <= n for k, n in zip(kernel, x.shape[2:], strict=True)), "too large a kernel")
    if kind == "avg":
        require(max(settings.pop("dilation")) == 1, "torch has no such window")
    run = getattr(F, f"{kind}_pool{x.ndim - 2}d")
    return run(x, kernel, ceil_mode=bool(how["ceil_mode"]), **settings)


def layer_norm(x, scale, b=None, *, axis, epsilon, **_):
    y = F.layer_norm(x, x.shape[axis:], eps=epsilon) * scale
    return y if b is None else y + b


def group_norm(x, scale, bias, *, epsilon, num_groups=None, **_):
    require(x.numel(), "torch needs elements")
    return torch.group_norm(x, num_groups or x.shape[1], scale, bias, epsilon)


def batch_norm(x, scale, b, mean, var, **how):
    require(x.ndim > 1 and x.numel(), "torch needs channels")
    require(not mean.requires_grad and not var.requires_grad, "torch has no such gradient")
    training = bool(how["training_mode"])
    return torch.batch_norm(x, scale, b, mean, var, training, 0.0, how["epsilon"], False)


def cross_entropy(scores, labels, weights=None, *, reduction, ignore_index=-100):
    require(weights is None or not weights.requires_grad, "torch has no such gradient")
    how = {"reduction": reduction, "ignore_index": ignore_index}
    return F.cross_entropy(scores, labels.long(), weights, **how)


def attention(q, k, v, mask=None, *more, **how):
    require(q.ndim == 4 and not more and not how["softcap"], "torch has no such attention")
    require(q.numel() and k.numel() and v.numel(), "torch needs elements")
    if mask is not None:
        require(not how["is_causal"] and mask.shape[-1] == k.shape[2], "torch has no such mask")
        mask = mask.expand(*q.shape[:3], k.shape[2])
    settings = {"is_causal": bool(how["is_causal"]), "scale": how["scale"], "enable_gqa": True}
    return F.scaled_dot_product_attention(q, k, v, mask, **settings)


def scatter(x, indices, updates, *, axis, reduction):
    require(indices.numel(), "torch needs indices")
    indices = indices.long() % x.shape[axis]
    if reduction == "none":
        return x.scatter(axis, indices, updates)
    how = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}[reduction]
    return x.scatter_reduce(axis, indices, updates, how)


def split(x, lengths=None, *, axis, num_outputs=None):
    require(x.shape[axis], "torch splits nothing in its own way")
    return x.split(
        lengths.tolist() if num_outputs is None else -(-x.shape[axis] // num_outputs), axis
    )


def clip(x, low=None, high=None):
    x = x if low is None else torch.maximum(x, low)
    return x.clone() if high is None else torch.minimum(x, high)


for name in ("Add", "Sub", "Mul", "Div", "Neg", "Abs", "Exp", "Log", "Sqrt", "Reciprocal", "Sin"):
    bind(name, getattr(torch, name.lower()))
for name in ("Cos", "Tanh", "Erf", "Relu", "Sigmoid", "Where", "MatMul"):
    bind(name, getattr(torch, name.lower()))
for name, function in {
    "Max": folded(torch.maximum),
    "Min": folded(torch.minimum),
    "Sum": folded(torch.add),
    "Mean": lambda *xs: folded(torch.add)(*xs) / len(xs),
    "Mod": lambda a, b, **_: torch.fmod(a, b),
    "Pow": lambda x, y: x.pow(y.to(x.dtype)),
    "Softplus": lambda x: F.softplus(x, threshold=40),
    "LeakyRelu": lambda x, *, alpha: F.leaky_relu(x, alpha),
    "PRelu": lambda x, slope: torch.where(x > 0, x, slope * x),
    "Elu": lambda x, *, alpha: F.elu(x, alpha),
    "HardSigmoid": lambda x, *, alpha, beta: (alpha * x + beta).clamp(0, 1),
    "HardSwish": F.hardswish,
    "Gelu": F.gelu,
    "Clip": clip,
    "Softmax": lambda x, *, axis: x.softmax(axis),
    "LogSoftmax": lambda x, *, axis: x.log_softmax(axis),
    "ReduceSum": reduction(torch.sum),
    "ReduceMean": reduction(torch.mean),
    "ReduceMax": reduction(torch.amax),
    "ReduceMin": reduction(torch.amin),
    "ReduceProd": reduction(product),
    "ReduceL1": reduction(lambda x, axes, keep: torch.linalg.vector_norm(x, 1, axes, keep)),
    "ReduceL2": reduction(lambda x, axes, keep: torch.linalg.vector_norm(x, 2, axes, keep)),
    "ReduceSumSquare": reduction(lambda x, axes, keep: x.square().sum(axes, keep)),
    "ReduceLogSumExp": reduction(torch.logsumexp),
    "TopK": lambda x, k, *, axis, largest, **_: x.topk(int(k[0]), axis, bool(largest)).values,
    "Transpose": lambda x, *, perm: x.permute(perm),
    "Concat": lambda *xs, axis: torch.cat(xs, axis),
    "Tile": lambda x, repeats: x.tile(repeats.tolist()),
    "Split": split,
    "Gather": lambda x, at, *, axis: x[(slice(None),) * (axis % x.ndim) + (at.long(),)],
    "ScatterElements": scatter,
    "Gemm": gemm,
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "MaxPool": lambda x, **how: pool("max", x, how),
    "AveragePool": lambda x, **how: pool(
        "avg", x, how, count_include_pad=bool(how["count_include_pad"])
    ),
    "GlobalAveragePool": lambda x: x.sum([*range(2, x.ndim)], True) / math.prod(x.shape[2:]),
    "LayerNormalization": layer_norm,
    "RMSNormalization": lambda x, scale, *, axis, epsilon, **_: (
        F.rms_norm(x, x.shape[axis:], eps=epsilon) * scale
    ),
    "GroupNormalization": group_norm,
    "InstanceNormalization": group_norm,
    "BatchNormalization": batch_norm,
    "SoftmaxCrossEntropyLoss": cross_entropy,
    "Attention": attention,
}.items():
    bind(name, function)
