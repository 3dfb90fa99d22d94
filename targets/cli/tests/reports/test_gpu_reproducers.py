"""reproduce.sh builds for a GPU. What it has built then runs on cuda-host."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from conftest import AMPLE_TIME, tensorvet

FLAGS = "-DTEXT=a b;c", "-x", "cu"
SMALL = "--sizes=small", "--cases=400"


def script_of(result):
    return result.folder / "findings" / result.report["findings"][0]["id"] / "reproduce.sh"


@pytest.mark.parametrize(
    ("op", "flags", "words"),
    [
        ("stride", SMALL, ", expected "),
        ("scalar", SMALL, ", expected "),
        ("Neg", (*SMALL, "--strict"), "is 0, expected -0"),
        ("spoils", SMALL, "the input x was written to"),
        ("order", SMALL, ", and out"),
        ("far", ("--sizes=large", "--cases=2"), "out[4299999] is 0"),
    ],
    ids=lambda it: it if str(it).isalpha() else "",
)
def test_it_fails_just_while_the_fault_is_there(op, flags, words, monkeypatch):
    name = shutil.copy(Path(__file__).with_name("faults.cu"), "it's; mine.cu")
    result = tensorvet("check", name, f"--op={op}", *flags, AMPLE_TIME, "--", *FLAGS)
    assert result.status == 1, result.out + result.err
    script = script_of(result)
    built = subprocess.run(["sh", script], capture_output=True, text=True, check=False)
    program = script.with_name("reproduce")
    assert program.exists(), built.stderr
    assert words in tensorvet("run", program).out
    monkeypatch.setenv("FIXED", "1")
    assert tensorvet("run", program).status == 0


def test_a_programs_race_runs_under_the_sanitizer_with_its_arguments(monkeypatch):
    Path("main.cu").write_text("""
        __global__ void k(int* x) { *x = threadIdx.x; }
        int main() { int* x; cudaMalloc(&x, 4); k<<<1, 2>>>(x); cudaDeviceSynchronize(); }
    """)
    script = script_of(tensorvet("run", "main.cu", "a b", "$(touch made)"))
    stand_in = Path("compute-sanitizer")
    stand_in.write_text("#!/bin/sh\nprintf '%s|' \"$@\"; exit 1\n")
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    done = subprocess.run(["sh", script], capture_output=True, text=True, check=False)
    program = script.with_name("reproduce")
    assert done.stdout == f"--tool|racecheck|--error-exitcode|1|{program}|a b|$(touch made)|"
    assert (done.returncode, program.exists()) == (1, True)
