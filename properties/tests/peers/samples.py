"""The arrays that crossing_test.cpp also makes, so that neither side trusts the other's reader."""

import numpy as np

SHAPES = [(), (0,), (5,), (2, 3), (0, 4), (2, 0, 1), (2, 3, 4)]


def sample(dtype, shape):
    """Every byte differs from its neighbours, so a wrong order of any kind shows."""
    dtype = np.dtype(dtype)
    raw = (np.arange(int(np.prod(shape)) * dtype.itemsize) * 37 + 1) % 251
    return (raw % 2 if dtype == np.bool_ else raw).astype(np.uint8).view(dtype).reshape(shape)


def samples(dtypes, scalars=True):
    return {
        f"{np.dtype(dtype).name}-{'x'.join(map(str, shape))}": sample(dtype, shape)
        for dtype in dtypes
        for shape in SHAPES
        if shape or scalars
    }


def assert_same(actual, expected):
    assert sorted(actual) == sorted(expected), sorted(set(actual) ^ set(expected))
    for name, array in expected.items():
        other = actual[name]
        if not other.dtype.isnative:
            other = other.byteswap().view(other.dtype.newbyteorder())
        assert (other.dtype, other.shape) == (array.dtype, array.shape), name
        assert other.tobytes() == array.tobytes(), name
