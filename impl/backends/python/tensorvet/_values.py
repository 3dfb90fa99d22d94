"""What comes back from an adapter's code: results and exceptions."""

import traceback
from pathlib import Path

import numpy as np

from tensorvet import _torch
from tensorvet._dtypes import ONNX_CODES, Array, name_of
from tensorvet._errors import FaultError
from tensorvet._registry import Sparse
from tensorvet._wire import Refusal

# kMaxElementsInACase in impl/case/case.hpp: no right answer is larger.
_MAX_ELEMENTS = 1 << 30
_MAX_RANK = 32
MAX_MESSAGE = 2000
_MAX_TRACEBACK = 1 << 16
_PACKAGE = Path(__file__).parent


class RefusedError(Exception):
    """Carries the Refusal that another process has made of an exception."""


def refusal_of(error: BaseException) -> Refusal:
    """The exception, the line of the user's adapter that it came through, and its traceback."""
    if isinstance(error, RefusedError):
        refusal: Refusal = error.args[0]
        return refusal
    message = f"{type(error).__name__}: {' '.join(str(error)[:MAX_MESSAGE].split())}"
    whole = "".join(traceback.format_exception(error))[-_MAX_TRACEBACK:]
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = Path(frame.f_code.co_filename)
        if file.parent == _PACKAGE / "adapters":
            break
        if not file.is_relative_to(_PACKAGE) and "/torch/" not in file.as_posix():
            return Refusal(f"{message} ({file.name}:{line})", whole)
    return Refusal(message, whole)


def as_array(op: str, result: object) -> Array:
    if _torch.is_tensor(result):
        result = _torch.to_numpy(result)
    if not isinstance(result, np.ndarray | np.generic):
        raise FaultError("error", f"{op} returned no NumPy array ({type(result).__name__})")
    array = np.asarray(result)
    if name_of(array.dtype) not in ONNX_CODES:
        raise FaultError("dtype", f"{op} returned an array of the wrong dtype ({array.dtype})")
    if array.size > _MAX_ELEMENTS or array.ndim > _MAX_RANK:
        raise FaultError("shape", f"{op} returned a huge array {list(array.shape)}")
    # A copy, since the result may be a view of an input that is about to be restored.
    return array.astype(array.dtype.newbyteorder("="), order="C")


def as_output(op: str, result: object) -> Array | None:
    return None if result is None else as_array(op, result)


def as_value(step: str, result: object) -> object:
    """Of a hook, which may also give bytes, sparse arrays and objects."""
    if isinstance(result, np.ndarray | np.generic) or _torch.is_tensor(result):
        return as_array(step, result)
    if isinstance(result, Sparse):
        indices = [as_array(step, each) for each in result.indices]
        return Sparse(result.storage, tuple(result.shape), as_array(step, result.values), indices)
    return bytes(result) if isinstance(result, bytearray | memoryview) else result
