"""The packages as a user gets them, far from the checkout. ci/release runs these after ci/package.

Those from a git URL build the last commit.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GIT_URL = ROOT.as_uri()


@pytest.fixture(autouse=True)
def _far_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in [*os.environ]:
        if name.startswith(("TENSORVET_", "PYTHON")):
            monkeypatch.delenv(name)
    yield
    shutil.rmtree(tmp_path)


def run(*command, status=0, **variables):
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, errors="replace", check=False
    )
    printed = done.stdout + done.stderr
    assert done.returncode == status, printed[-5000:]
    return printed


def package(suffix):
    [path] = ROOT.glob(f"build/packages/*{suffix}")
    return path
