"""The harness's dtypes, as NumPy's."""

from functools import cache
from typing import Any

import numpy as np
import numpy.typing as npt

from tensorvet._errors import Unsupported

Array = npt.NDArray[Any]

# The numbers are those of ONNX's TensorProto.DataType.
ONNX_CODES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
    "bfloat16": 16,
    "float8_e4m3fn": 17,
    "float8_e5m2": 19,
}
FLOAT8S = ("float8_e4m3fn", "float8_e5m2")
NOT_IN_NUMPY = ("bfloat16", *FLOAT8S)
_NAMES = {code: name for name, code in ONNX_CODES.items()}


@cache
def dtype(name_or_code: str | int) -> np.dtype[Any]:
    """The NumPy dtype for a name, or for an ONNX number such as Cast's `to`."""
    name = name_or_code if isinstance(name_or_code, str) else _NAMES[name_or_code]
    if name not in NOT_IN_NUMPY:
        return np.dtype(name)
    try:
        import ml_dtypes  # noqa: PLC0415
    except ModuleNotFoundError:
        raise Unsupported(f"{name} needs the ml_dtypes package") from None
    extra: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return extra


def name_of_code(code: int) -> str:
    return _NAMES[code]


@cache
def name_of(numpy_dtype: np.dtype[Any]) -> str:
    """Cached, since NumPy works a dtype's name out anew each time."""
    return numpy_dtype.name


def checked_name(spelling: object) -> str:
    """The harness's name for a dtype that is given by name or as a NumPy type."""
    name = spelling if isinstance(spelling, str) else np.dtype(spelling).name  # type: ignore[call-overload]
    if name not in ONNX_CODES:
        raise ValueError(f"unknown dtype {name!r}; the dtypes are {', '.join(ONNX_CODES)}")
    return name
