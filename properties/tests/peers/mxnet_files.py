"""Checks the files in FOLDER/ours with MXNet, and writes MXNet's own to FOLDER/theirs."""

import sys
from pathlib import Path

import mxnet as mx
import numpy as np

from samples import assert_same, samples

folder = Path(sys.argv[1])
DTYPES = ["f4", "f8", "f2", "u1", "i4", "i1", "i8", "?"]
DENSE = np.array([[0, 1.5, 0], [0, 0, 0], [-2, 0, 3], [0, 0, 0]], np.float32)


def load(name):
    return mx.nd.load(str(folder / "ours" / name))


def refuses(name):
    try:
        load(name)
    except mx.MXNetError:
        return True
    return False


for mode, other in [("legacy", "numpy"), ("numpy", "legacy")]:
    with mx.np_shape(mode == "numpy"):
        arrays = samples(DTYPES, scalars=mode == "numpy")
        assert_same({name: x.asnumpy() for name, x in load(f"{mode}.nd").items()}, arrays)
        assert refuses(f"{other}.nd")
        made = {name: mx.nd.array(x, dtype=x.dtype) for name, x in arrays.items()}
        mx.nd.save(str(folder / f"theirs/{mode}.nd"), made)

sparse = {}
for stype in ["row_sparse", "csr"]:
    sparse[f"{stype}-some"] = mx.nd.array(DENSE).tostype(stype)
    sparse[f"{stype}-zeros"] = mx.nd.zeros(DENSE.shape).tostype(stype)
    for name, shape in [("never_filled", DENSE.shape), ("no_rows", (0, 3))]:
        handle = mx.nd.sparse._new_alloc_handle(
            stype, shape, mx.cpu(), True, np.float32, mx.nd.sparse._STORAGE_AUX_TYPES[stype]
        )
        sparse[f"{stype}-{name}"] = mx.nd.sparse._ndarray_cls(handle)
# Saved at once, an array that is still being computed gets an empty storage shape.
mx.nd.save(str(folder / "theirs/hurried.nd"), sparse)
mx.nd.waitall()
mx.nd.save(str(folder / "theirs/sparse.nd"), sparse)

loaded = load("sparse.nd")
assert list(loaded) == list(sparse)
for name, array in loaded.items():
    assert (array.stype, array.shape) == (sparse[name].stype, sparse[name].shape), name
    if name.endswith(("some", "zeros")):
        array.check_format()
    if array.shape[0] > 0:
        expected = DENSE if name.endswith("some") else np.zeros_like(DENSE)
        assert_same({name: array.asnumpy()}, {name: expected})
