"""Checks the files in FOLDER/ours with NumPy, and writes NumPy's own to FOLDER/theirs."""

import itertools
import sys
from pathlib import Path

import numpy as np

from samples import assert_same, samples

folder = Path(sys.argv[1])
arrays = samples(["f4", "f8", "f2", "i4", "i8", "i2", "i1", "u4", "u8", "u2", "u1", "?"])

for name, array in arrays.items():
    for version, order, endian in itertools.product([1, 2, 3], "CF", ["little", "big"]):
        file = f"{name}.{version}{order}{endian}.npy"
        assert_same({name: np.load(folder / "ours" / file)}, {name: array})
        stored = array.copy(order)
        if endian == "big":
            stored = stored.byteswap().view(stored.dtype.newbyteorder())
        with (folder / "theirs" / file).open("wb") as out:
            np.lib.format.write_array(out, stored, (version, 0))

arrays["größe/π"] = arrays["float32-5"]
for file, save in [("stored.npz", np.savez), ("deflated.npz", np.savez_compressed)]:
    assert_same(dict(np.load(folder / "ours" / file)), arrays)
    save(folder / "theirs" / file, **arrays)
assert dict(np.load(folder / "ours/empty.npz")) == {}
np.savez(folder / "theirs/empty.npz")
