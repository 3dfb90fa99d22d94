"""Finds the command."""

import os
import shutil
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

# Only a wheel has this.
PACKAGED = _PACKAGE / "_native/bin/tensorvet"


def find_program() -> str | None:
    launcher = _PACKAGE.joinpath("../../../../ci/tensorvet").resolve()
    found = (shutil.which(str(each)) for each in (PACKAGED, "tensorvet", launcher))
    return os.environ.get("TENSORVET_PROGRAM") or next(filter(None, found), None)
