"""Every operator in plain NumPy: arithmetic that the reference does not share."""

import math
from functools import reduce

import numpy as np
import numpy_layers  # noqa: F401
from numpy_support import bind, cast, is_float, wide, widened

import tensorvet


def truncating_divide(a, b):
    quotient = a // b
    return quotient + ((quotient * b != a) & ((a < 0) != (b < 0))).astype(quotient.dtype)


bind("Add", lambda a, b: a + b)
bind("Sub", lambda a, b: a - b)
bind("Mul", lambda a, b: a * b)
bind("Div", lambda a, b: a / b if is_float(a) else truncating_divide(a, b))
bind("Max", lambda *xs: reduce(np.maximum, map(wide, xs)).astype(xs[0].dtype))
bind("Min", lambda *xs: reduce(np.minimum, map(wide, xs)).astype(xs[0].dtype))
bind("Neg", lambda x: -x)
bind("Abs", np.abs)
bind("Exp", lambda x: np.exp(wide(x)).astype(x.dtype))
bind("Relu", lambda x: np.maximum(wide(x), 0).astype(x.dtype))
bind("Sigmoid", lambda x: (1 / (1 + np.exp(-wide(x)))).astype(x.dtype))
bind("Where", np.where)
bind("Cast", lambda x, *, to, saturate: cast(x, tensorvet.dtype(to), saturate))
bind("MatMul", lambda a, b: np.matmul(wide(a), wide(b)).astype(a.dtype))
bind("Transpose", lambda x, *, perm: x.transpose(perm))
bind("Expand", lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape))))
bind("Concat", lambda *xs, axis: np.concatenate(xs, axis))


def erf(x):
    return np.vectorize(math.erf, otypes=[np.float64])(x).astype(x.dtype)


def gelu(x, *, approximate):
    if approximate == "tanh":
        return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return 0.5 * x * (1 + erf(x / math.sqrt(2)))


def power(x, y):
    if is_float(x):
        return np.power(x, y.astype(x.dtype))
    is_natural = (y >= 0) & (y < 2**53) & (y == np.floor(y)) if y.dtype.kind != "u" else y < 2**53
    whole = np.power(x.astype(np.int64), np.where(is_natural, y, 0).astype(np.int64))
    return np.where(is_natural, whole, np.power(x.astype(float), y.astype(float)).astype(np.int64))


def clip(x, low=None, high=None):
    result = wide(x) if low is None else np.maximum(wide(x), wide(low))
    return (result if high is None else np.minimum(result, wide(high))).astype(x.dtype)


for name, function in {
    "Sign": np.sign,
    "Ceil": np.ceil,
    "Floor": np.floor,
    "Round": np.rint,
    "Reciprocal": np.reciprocal,
    "Sqrt": np.sqrt,
    "Log": np.log,
    "Sin": np.sin,
    "Cos": np.cos,
    "Tanh": np.tanh,
    "Erf": erf,
    "Softplus": lambda x: np.logaddexp(x, 0),
    "LeakyRelu": lambda x, *, alpha: np.where(x < 0, alpha * x, x),
    "PRelu": lambda x, slope: np.where(x < 0, slope * x, x),
    "Elu": lambda x, *, alpha: np.where(x < 0, alpha * (np.exp(x) - 1), x),
    "HardSigmoid": lambda x, *, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    "HardSwish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "Gelu": gelu,
    "Mod": lambda a, b, *, fmod: np.fmod(a, b) if fmod else np.mod(a, b),
    "Pow": power,
    "Sum": lambda *xs: reduce(np.add, xs),
    "Mean": lambda *xs: reduce(np.add, xs) / len(xs),
}.items():
    bind(name, widened(function))

for name, function in {
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
    "Not": np.logical_not,
    "IsNaN": np.isnan,
    "Clip": clip,
    "Identity": lambda x: x,
    "Squeeze": lambda x, axes=None: x.squeeze(None if axes is None else tuple(axes)),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, tuple(axes)),
    "Flatten": lambda x, *, axis: x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])),
    "Tile": np.tile,
    "Shape": lambda x, *, start, end=None: np.array(x.shape[start:end], np.int64),
    "Trilu": lambda x, k=0, *, upper: (np.triu if upper else np.tril)(x, int(k)),
}.items():
    bind(name, function)


@tensorvet.op("IsInf")
def is_inf(x, *, detect_negative, detect_positive):
    return np.isinf(x) & np.where(x < 0, bool(detect_negative), bool(detect_positive))


def bind_reduction(name, fold):
    @tensorvet.op(name)
    def run(x, axes, *, keepdims, noop_with_empty_axes):
        axes = () if axes is None else tuple(axes)
        if not axes and not noop_with_empty_axes:
            axes = tuple(range(x.ndim))
        return np.asarray(fold(wide(x), axis=axes, keepdims=bool(keepdims))).astype(x.dtype)


def total(x, **how):
    return x.sum(dtype=x.dtype, **how)


def mean(x, **how):
    count = int(np.prod([x.shape[axis] for axis in how["axis"]]))
    if is_float(x):
        return total(x, **how) / x.dtype.type(count)
    exact = total(x.astype(object), **how)
    return np.frompyfunc(lambda n: abs(n) // count * (1 if n > 0 else -1), 1, 1)(exact)


def maximum(x, **how):
    lowest = -np.inf if is_float(x) else False if x.dtype == bool else np.iinfo(x.dtype).min
    return x.max(initial=lowest, **how)


def minimum(x, **how):
    highest = np.inf if is_float(x) else True if x.dtype == bool else np.iinfo(x.dtype).max
    return x.min(initial=highest, **how)


def log_sum_exp(x, **how):
    x = x if is_float(x) else x.astype(float)
    shift = maximum(x, axis=how["axis"], keepdims=True)
    shift = np.where(np.isfinite(shift), shift, 0)
    result = np.log(np.exp(x - shift).sum(**how))
    return result + shift.reshape(np.shape(result))


bind_reduction("ReduceMin", minimum)
bind_reduction("ReduceProd", lambda x, **how: x.prod(dtype=x.dtype, **how))
bind_reduction("ReduceL1", lambda x, **how: total(np.abs(x), **how))
bind_reduction("ReduceL2", lambda x, **how: np.sqrt(total(x * x, **how)))
bind_reduction("ReduceSumSquare", lambda x, **how: total(x * x, **how))
bind_reduction("ReduceLogSumExp", log_sum_exp)
bind_reduction("ReduceSum", total)
bind_reduction("ReduceMean", mean)
bind_reduction("ReduceMax", maximum)


@tensorvet.op("Softmax")
def softmax(x, *, axis):
    e = np.exp(wide(x) - wide(x).max(axis, keepdims=True, initial=-np.inf))
    return (e / e.sum(axis, keepdims=True)).astype(x.dtype)


@tensorvet.op("Reshape")
def reshape(x, shape, *, allowzero):
    return x.reshape([x.shape[i] if n == 0 and not allowzero else n for i, n in enumerate(shape)])


@tensorvet.op("Slice")
def slice_(x, starts, ends, axes=None, steps=None):
    index = [slice(None)] * x.ndim
    for i, axis in enumerate(range(len(starts)) if axes is None else axes):
        index[axis] = slice(int(starts[i]), int(ends[i]), 1 if steps is None else int(steps[i]))
    return x[tuple(index)]


@tensorvet.op("Gather")
def gather(x, indices, *, axis):
    return x[(slice(None),) * (axis % x.ndim) + (indices,)]


@tensorvet.op("LogSoftmax")
def log_softmax(x, *, axis):
    shifted = wide(x) - wide(x).max(axis, keepdims=True, initial=-np.inf)
    return (shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))).astype(x.dtype)


def bind_arg(name, find):
    @tensorvet.op(name)
    def run(x, *, axis, keepdims, select_last_index):
        found = find(np.flip(wide(x), axis) if select_last_index else wide(x), axis, keepdims=True)
        found = x.shape[axis] - 1 - found if select_last_index else found
        return found if keepdims else found.squeeze(axis)


bind_arg("ArgMax", np.argmax)
bind_arg("ArgMin", np.argmin)


@tensorvet.op("TopK")
def top_k(x, k, *, axis, largest, **_):
    # Reversed twice, so that of equal elements the first still comes first.
    order = np.argsort(np.flip(wide(x), axis) if largest else wide(x), axis, kind="stable")
    order = x.shape[axis] - 1 - np.flip(order, axis) if largest else order
    order = order.take(range(k[0]), axis)
    return np.take_along_axis(x, order, axis), order


@tensorvet.op("CumSum")
def cum_sum(x, axis, *, exclusive, reverse):
    lines = np.moveaxis(wide(x), int(axis), 0)[:: -1 if reverse else 1]
    sums = lines.cumsum(0, lines.dtype)
    if exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return np.moveaxis(sums[:: -1 if reverse else 1], 0, int(axis)).astype(x.dtype)


@tensorvet.op("Split")
def split(x, lengths=None, *, axis, num_outputs=None):
    if lengths is None:
        lengths = [math.ceil(x.shape[axis] / num_outputs)] * num_outputs
    return tuple(np.split(x, np.cumsum(lengths)[:-1], axis))


@tensorvet.op("Pad")
def pad(x, pads, value=None, axes=None, *, mode):
    axes = range(x.ndim) if axes is None else axes
    for axis, before, after in zip(axes, *pads.reshape(2, -1), strict=True):
        kept = np.arange(max(-before, 0), x.shape[axis] + min(after, 0))
        filler = {"constant_values": x.shape[axis]} if mode == "constant" else {}
        sources = np.pad(kept, (max(before, 0), max(after, 0)), mode, **filler)
        shape = list(x.shape)
        shape[axis] = 1
        extra = np.zeros(shape, x.dtype) if value is None else np.broadcast_to(value, shape)
        x = np.concatenate([x, extra], axis).take(sources, axis)
    return x


def element_index(indices, axis):
    index = list(np.indices(indices.shape, sparse=True))
    index[axis] = indices
    return tuple(index)


def slice_index(indices, batch_dims=0):
    batch = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
    return (*batch, *np.moveaxis(indices, -1, 0))


def scatter(x, index, updates, reduction):
    result = np.array(wide(x))
    if reduction == "none":
        result[index] = updates
    else:
        how = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}[reduction]
        how.at(result, index, wide(updates))
    return result.astype(x.dtype)


bind("GatherElements", lambda x, indices, *, axis: x[element_index(indices, axis)])
bind("GatherND", lambda x, indices, *, batch_dims: x[slice_index(indices, batch_dims)])
bind("ScatterND", lambda x, at, new, *, reduction: scatter(x, slice_index(at), new, reduction))


@tensorvet.op("ScatterElements")
def scatter_elements(x, indices, updates, *, axis, reduction):
    return scatter(x, element_index(indices, axis), updates, reduction)


@tensorvet.op("Gemm")
def gemm(a, b, c=None, **how):
    number = wide(a).dtype.type
    product = wide(a.T if how["transA"] else a) @ wide(b.T if how["transB"] else b)
    result = number(how["alpha"]) * product
    return (result if c is None else result + number(how["beta"]) * wide(c)).astype(a.dtype)


@tensorvet.op("NonZero")
def non_zero(x):
    return np.array(np.nonzero(x)) if x.ndim else np.zeros((0, int(x != 0)), np.int64)


@tensorvet.op("OneHot")
def one_hot(indices, depth, values, *, axis):
    depth, indices = int(depth.item()), indices.astype(np.int64)
    is_on = np.where(indices < 0, indices + depth, indices)[..., None] == np.arange(depth)
    return np.moveaxis(values[is_on.astype(int)], -1, axis)


@tensorvet.op("Constant")
def constant(**given):
    [(name, value)] = given.items()
    return np.asarray(value, np.float32 if "float" in name else None)


@tensorvet.op("Range")
def range_(start, limit, delta):
    if is_float(start):
        count = math.ceil((float(limit) - float(start)) / float(delta))
    else:
        count = len(range(int(start), int(limit), int(delta)))
    return start + np.arange(count).astype(start.dtype) * delta


bind("ConstantOfShape", lambda shape, *, value: np.broadcast_to(value.reshape(()), shape))
