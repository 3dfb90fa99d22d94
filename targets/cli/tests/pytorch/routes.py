"""What the tests of the PyTorch routes share."""

import os
import subprocess
from pathlib import Path

from conftest import PROGRAM, ROOT, tensorvet

HERE = Path(__file__).parent
TORCH = ROOT / "build/venv/torch/bin/python"


def check(file, *arguments):
    return tensorvet("check", file, "--python", TORCH, "--case-timeout=30", *arguments)


def findings_by_kernel(result):
    """The first of each. Every other kernel has evidence, and no finding."""
    assert (result.status, result.gaps) == (1, []), result.out + result.err
    return {each["id"].split("-")[0]: each for each in reversed(result.findings)}


def kinds_of(findings):
    return {name: finding["kind"] for name, finding in findings.items()}


def line_with(file, text):
    lines = Path(file).read_text().splitlines()
    return f"{Path(file).name}:{next(at for at, line in enumerate(lines, 1) if text in line)}"


def run_pytest(file):
    environment = os.environ | {"TENSORVET_PROGRAM": str(PROGRAM)}
    environment["PYTHONPATH"] = str(ROOT / "impl/backends/python")
    command = [TORCH, "-m", "pytest", "-q", "-p", "no:cacheprovider", file]
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
