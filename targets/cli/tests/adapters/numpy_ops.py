"""Every operator in plain NumPy: arithmetic that the reference does not share."""

from functools import reduce

import numpy as np

import tensorvet

FLOATS = ["float16", "bfloat16", "float32", "float64"]


def bind(name, function, **declarations):
    tensorvet.op(name, **declarations)(function)


def wide(x):
    return x.astype(np.float32) if x.dtype.name in ("float16", "bfloat16") else x


def is_float(x):
    return x.dtype.name in FLOATS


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
bind("Cast", lambda x, *, to: x.astype(tensorvet.dtype(to)))
bind("MatMul", lambda a, b: np.matmul(wide(a), wide(b)).astype(a.dtype))
bind("Transpose", lambda x, *, perm: x.transpose(perm))
bind("Expand", lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape))))
bind("Concat", lambda *xs, axis: np.concatenate(xs, axis))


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
    count = x.dtype.type(np.prod([x.shape[axis] for axis in how["axis"]]))
    return total(x, **how) / count if is_float(x) else truncating_divide(total(x, **how), count)


def maximum(x, **how):
    lowest = -np.inf if is_float(x) else False if x.dtype == bool else np.iinfo(x.dtype).min
    return x.max(initial=lowest, **how)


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
