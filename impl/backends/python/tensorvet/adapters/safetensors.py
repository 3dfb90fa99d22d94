"""safetensors, through its NumPy interface."""

from collections.abc import Sequence

import safetensors

from tensorvet._reproducers.code import Code
from tensorvet.adapters._dialect import SIGNED, UNSIGNED, Dialect, Program, Value

VERSIONS = f"safetensors {safetensors.__version__}"

_DTYPES = ("float32", "float64", "float16", *SIGNED, *UNSIGNED, "bool")
_MODULE = Code("safetensors").numpy

_safetensors = Dialect(["import safetensors.numpy"])
run_case, write_case = _safetensors.run_case, _safetensors.write_case


def _keys(names: Sequence[str], count: int) -> Sequence[str]:
    return names or [f"arr_{i}" for i in range(count)]


@_safetensors.hook("Save", _DTYPES, format=["safetensors"])
def _save(*arrays: Value, names: Sequence[str] = ()) -> Code:
    return _MODULE.save(dict(zip(_keys(names, len(arrays)), arrays, strict=True)))


@_safetensors.hook("Load", _DTYPES, format=["safetensors"])
def _load(
    file: Value, *, names: Sequence[str] = (), results: list[str], program: Program
) -> tuple[Code, ...]:
    loaded = program.let("loaded", _MODULE.load(file))
    return tuple(loaded[key] for key in _keys(names, len(results)))
