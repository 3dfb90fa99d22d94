"""`tensorvet run` puts this folder on the path of a Python program, and of those that it starts."""

import os
import sys
from pathlib import Path


def _imitate(torch: object) -> None:
    from tensorvet import _cuda_host  # noqa: PLC0415

    _cuda_host.install_for_a_program()


if "TENSORVET_RUN_LOG" in os.environ:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from tensorvet._imports import after_import

    del sys.path[0]
    after_import("torch", _imitate)
