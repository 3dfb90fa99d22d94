"""NumPy's own functions, and its .npy and .npz files."""

from collections.abc import Sequence
from typing import Any

from tensorvet._dtypes import NOT_IN_NUMPY
from tensorvet._reproducers.code import NP, Code
from tensorvet.adapters import _numpy_like
from tensorvet.adapters._dialect import (
    SIGNED,
    UNSIGNED,
    ByDesign,
    Dialect,
    Program,
    Value,
    constant,
)

BY_DESIGN = [
    ByDesign(
        "Cast BitCast EyeLike",
        "it has no such dtype",
        lambda c: any(name in NOT_IN_NUMPY for name in c.outputs),
    ),
    ByDesign(
        "ReduceMax ReduceMin", "an extreme of nothing is refused", words="which has no identity"
    ),
    ByDesign("Pow", "an integer has no negative power", words="to negative integer powers"),
    ByDesign("Reshape", "an empty array's extent cannot be inferred", words="of size 0 into"),
    ByDesign("NonZero", "a scalar has no indices", words="on 0d arrays is not allowed"),
]

_FLOATS = ("float32", "float64", "float16")
_ALL = (*_FLOATS, *SIGNED, *UNSIGNED, "bool")
_IO = Code("io")

_numpy = Dialect([], BY_DESIGN)
run_case, write_case = _numpy.run_case, _numpy.write_case

_numpy.bind(
    _numpy_like.elementwise(NP) | _numpy_like.selections(NP) | _numpy_like.movements(NP), _ALL
)
_numpy.bind(_numpy_like.of_floats(NP) | {"ReduceMean": _numpy_like.reduction(NP.mean)}, _FLOATS)
# Its documentation of sum says that the accumulator is the dtype.
_RUNNING = {"LogCumSumExp": lambda x, *, axis: NP.logaddexp.accumulate(x, axis)}
_numpy.bind(_numpy_like.sums(NP) | _numpy_like.products(NP) | _RUNNING, _ALL, accumulate="float16")
_numpy.bind(_numpy_like.bitwise(NP) | _numpy_like.rearrangements(NP), _ALL)
_numpy.bind(_numpy_like.of_wide_floats(NP), ("float32", "float64"))
_numpy.bind(
    {
        "Softplus": lambda x: NP.logaddexp(x, 0),
        "NonZero": lambda x: NP.array(NP.nonzero(x)),
        "ConstantOfShape": lambda shape, *, value: NP.full(constant(shape), value.reshape(())),
    },
    _ALL,
)


@_numpy.hook("Save", _ALL, format=["npy", "npz"])
def _save(
    *arrays: Value, format: str, names: Sequence[str] = (), deflate: int = 0, program: Program
) -> Code:
    file = program.let("file", _IO.BytesIO())
    if format == "npy":
        program.do(NP.save(file, arrays[0]))
    else:
        save = NP.savez_compressed if deflate else NP.savez
        program.do(
            save(file, **dict(zip(names, arrays, strict=True))) if names else save(file, *arrays)
        )
    return file.getvalue()


@_numpy.hook("Load", _ALL, format=["npy", "npz"])
def _load(
    file: Value, *, format: str, names: Sequence[str] = (), results: list[str], program: Program
) -> Any:
    loaded = program.let("loaded", NP.load(_IO.BytesIO(file)))
    if format == "npy":
        return loaded
    return tuple(loaded[name] for name in names or [f"arr_{i}" for i in range(len(results))])
