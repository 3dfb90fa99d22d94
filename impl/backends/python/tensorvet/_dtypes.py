"""The harness's dtypes, as NumPy's."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from tensorvet._errors import Unsupported

Array = npt.NDArray[Any]

# The harness's own table: a row's name, kind, number in ONNX and code in NumPy.
_ROWS = re.findall(
    r'^TV_DTYPE\(\w+, +"(\w+)", +\d+, +(\w+), +\(.*\), +(\d+),.*"(\w*)"\)$',
    Path(__file__).with_name("dtypes.inc").read_text(),
    re.MULTILINE,
)
ONNX_CODES: dict[str, int] = {name: int(code) for name, _, code, _ in _ROWS}
FLOAT8S: tuple[str, ...] = tuple(name for name in ONNX_CODES if name.startswith("float8"))
NARROW: tuple[str, ...] = tuple(name for name, kind, _, _ in _ROWS if kind.startswith("narrow"))
# kDefaultDTypes in impl/tensor/dtype.hpp.
DEFAULT_DTYPES = (*(it for it in ONNX_CODES if it not in NARROW), "float8_e4m3fn", "float8_e5m2")
PACKED: tuple[str, ...] = tuple(name for name in NARROW if name not in FLOAT8S)
NOT_IN_NUMPY: tuple[str, ...] = tuple(name for name, _, _, in_numpy in _ROWS if not in_numpy)
NAMES_BY_CODE = {code: name for name, code in ONNX_CODES.items()}


@cache
def dtype(name_or_code: str | int) -> np.dtype[Any]:
    """The NumPy dtype for a name, or for an ONNX number such as Cast's `to`."""
    name = name_or_code if isinstance(name_or_code, str) else NAMES_BY_CODE[name_or_code]
    if name not in NOT_IN_NUMPY:
        return np.dtype(name)
    try:
        import ml_dtypes  # noqa: PLC0415
    except ModuleNotFoundError:
        raise Unsupported(f"{name} needs `pip install ml_dtypes`") from None
    extra: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return extra


def name_of_code(code: int) -> str:
    return NAMES_BY_CODE[code]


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
