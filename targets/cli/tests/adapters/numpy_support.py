"""What the NumPy adapters share."""

import ml_dtypes
import numpy as np

import tensorvet


def bind(name, function):
    tensorvet.op(name)(function)


def is_float(x):
    return "float" in x.dtype.name


def wide(x):
    return x.astype(np.float32) if x is not None and is_float(x) and x.itemsize < 4 else x


def widened(function):
    """Computes 16-bit operands in float32, and gives the first operand's dtype."""
    return lambda *xs, **how: np.asarray(function(*map(wide, xs), **how)).astype(xs[0].dtype)


def cast(x, dtype, saturate):
    if "float8" in dtype.name:
        largest = float(ml_dtypes.finfo(dtype).max) if saturate else np.inf
        x = np.clip(x.astype(np.float64), -largest, largest)
    return (wide(x) if x.itemsize == 1 else x).astype(dtype)
