"""Checks FOLDER/ours with the safetensors library, and writes its own to FOLDER/theirs."""

import sys
from pathlib import Path

import ml_dtypes
from safetensors import safe_open
from safetensors.numpy import save_file

from samples import assert_same, samples

folder = Path(sys.argv[1])
codes = ["f4", "f8", "f2", "i4", "i8", "i2", "i1", "u4", "u8", "u2", "u1", "?"]
arrays = samples([*codes, ml_dtypes.bfloat16])
arrays['größe "π"\n'] = arrays["float32-5"]
metadata = {"note": "tab\t, π"}


def opened(name):
    with safe_open(folder / "ours" / name, "np") as file:
        return {key: file.get_tensor(key) for key in file.offset_keys()}, file.metadata()


tensors, found = opened("all.safetensors")
assert_same(tensors, arrays)
assert found == metadata
assert opened("empty.safetensors") == ({}, None)
save_file(arrays, folder / "theirs/all.safetensors", metadata)
save_file({}, folder / "theirs/empty.safetensors")

# Loading and saving a checkpoint with the library must leave a checkpoint.
tensors, found = opened("checkpoint.safetensors")
save_file(tensors, folder / "theirs/checkpoint.safetensors", found | {"format": "np"})
