"""Finds the user's own code in a stack."""

import re
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

_OURS = f"{Path(__file__).parent}/", f"{Path(__file__).parents[1]}/worker.py"
_LIBRARY = re.compile(r"-packages/(torch|triton)/|/contextlib\.py$|^<")


def _is_users(file: str) -> bool:
    return not file.startswith(_OURS) and not _LIBRARY.search(file)


def definition_of(function: object) -> tuple[str, int] | None:
    """The file and the first line of a user's function, or of a module's `forward`."""
    code = getattr(getattr(function, "forward", function), "__code__", None)
    return (code.co_filename, code.co_firstlineno) if code and _is_users(code.co_filename) else None


def users_line(frames: Iterable[tuple[FrameType, int]]) -> str:
    """As "kernels.py:12", of the first that is not ours, torch's or Triton's. Empty if none is."""
    for frame, line in frames:
        file = frame.f_code.co_filename
        if _is_users(file):
            return f"{Path(file).name}:{line}"
    return ""


def innermost_line(error: BaseException) -> str:
    return users_line(reversed([*traceback.walk_tb(error.__traceback__)]))
