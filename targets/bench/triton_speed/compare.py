"""A default run of each kernel on cuda-host, beside the same under TRITON_INTERPRET=1.

usage: compare.py TENSORVET
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET = 5


def run(program: str, kernel: str, *flags: str, is_interpreted: bool) -> tuple[float, int]:
    """Its seconds, and its count of cases that passed."""
    with tempfile.TemporaryDirectory() as out:
        command = [program, "check", str(Path(__file__).with_name("kernels.py")), f"--op={kernel}"]
        command += ["--python", sys.executable, "--case-timeout=120", "--out", out, *flags]
        command += [] if is_interpreted else ["--set=device=cuda-host"]
        environment = os.environ | {"TRITON_INTERPRET": str(int(is_interpreted))}
        subprocess.run(command, env=environment, capture_output=True, check=True)
        report = json.loads((Path(out) / "report.json").read_text())
    return report["seconds"], report["cases"]["passed"]


def seconds_a_case(program: str, kernel: str, *, is_interpreted: bool) -> float:
    """Less the first few, in which Triton hashes its own files to find what it has compiled."""
    start, first = run(program, kernel, "--cases=9", is_interpreted=is_interpreted)
    seconds, cases = run(program, kernel, is_interpreted=is_interpreted)
    return (seconds - start) / (cases - first)


def main(program: str) -> int:
    ratios = []
    for kernel in ("swiglu", "softmax", "product"):
        run(program, kernel, is_interpreted=False)  # It compiles.
        ours, theirs = (seconds_a_case(program, kernel, is_interpreted=it) for it in (False, True))
        ratios.append(theirs / ours)
        verdict = "" if ratios[-1] >= TARGET else f"  Missed: the target is {TARGET}."
        print(f"{kernel}: {1000 * ours:.1f} ms a case, {ratios[-1]:.1f} times as fast{verdict}")
    return int(min(ratios) < TARGET)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
