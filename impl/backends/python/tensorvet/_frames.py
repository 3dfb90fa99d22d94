"""Finds the user's own code in a stack."""

import re
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

_OURS = f"{Path(__file__).parent}/", f"{Path(__file__).parents[1]}/worker.py"
_LIBRARY = re.compile(r"-packages/(torch|triton)/|/contextlib\.py$|^<")


def users_line(frames: Iterable[tuple[FrameType, int]]) -> str:
    """As "kernels.py:12", of the first that is not ours, torch's or Triton's. Empty if none is."""
    for frame, line in frames:
        file = frame.f_code.co_filename
        if not file.startswith(_OURS) and not _LIBRARY.search(file):
            return f"{Path(file).name}:{line}"
    return ""


def innermost_line(error: BaseException) -> str:
    return users_line(reversed([*traceback.walk_tb(error.__traceback__)]))
