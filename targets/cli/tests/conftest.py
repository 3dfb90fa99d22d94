"""These tests run the built command as a user would. ci/test builds what they need."""

import json
import os
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
PROGRAM = Path(os.environ.get("TENSORVET_PROGRAM", ROOT / "build/release/bin/tensorvet"))
OLD_ONNXRUNTIME = ROOT / "build/venv/onnxruntime-1.24/bin/python"
FAULTY = "check", "faulty", "--set=fault=lost_tail", "--op=Relu", "--cases=400"

# For a test that counts cases: on a busy machine, a large one could be skipped as too slow.
AMPLE_TIME = "--case-timeout=120"


def python_with(runtime):
    python = os.environ.get(f"TENSORVET_{runtime.upper()}_PYTHON")
    return python or pytest.skip(f"TENSORVET_{runtime.upper()}_PYTHON is not set")


@dataclass
class Result:
    status: int
    out: str
    err: str
    folder: Path

    @property
    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    @property
    def findings(self):
        return [each for each in self.report["findings"] if each["kind"] != "convention"]

    @property
    def gaps(self):
        return [each["id"] for each in self.report["gaps"]]

    @property
    def finding(self):
        assert (self.status, len(self.findings)) == (1, 1), self.out + self.err
        return self.findings[0]

    def case_of(self, finding):
        return json.loads((self.folder / finding["case"]).read_text())

    def is_refusal(self, words):
        assert self.status == 2, self.out + self.err
        assert words in self.err
        return True


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TENSORVET_PREPARE", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(ROOT / "build/cache"))


def tensorvet(*arguments):
    done = subprocess.run(
        [PROGRAM, *map(str, arguments)], capture_output=True, text=True, timeout=600, check=False
    )
    folder = arguments[arguments.index("--out") + 1] if "--out" in arguments else None
    folder = Path(folder or f"tensorvet-out/{arguments[0]}")
    return Result(done.returncode, done.stdout, done.stderr, folder)


def public_file(name):
    if "TENSORVET_PUBLIC_FILES" not in os.environ:
        pytest.skip("TENSORVET_PUBLIC_FILES is not set")
    return Path(os.environ["TENSORVET_PUBLIC_FILES"]) / "mxnet" / name


def write_adapter(source):
    header = "import ctypes, os, sys, time\nimport numpy as np\nimport tensorvet\n"
    Path("adapter.py").write_text(header + textwrap.dedent(source))
    return ["adapter.py", "--python", sys.executable]


def check_adapter(source, *arguments):
    return tensorvet("check", *write_adapter(source), *arguments)


def processes_in(folder):
    """Those that work in this folder, other than the tests' own."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").resolve() == folder and process != Path("/proc/self").resolve():
                found.append((process / "cmdline").read_text())
        except OSError:
            continue
    return found


def reproduce(result, finding, python=sys.executable):
    """What the finding's reproducer complains of, where tensorvet cannot be imported."""
    script = (result.folder / finding["case"]).with_name("reproduce.py")
    done = subprocess.run([python, "-I", script], capture_output=True, text=True, check=False)
    return done.stderr if done.returncode else ""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def contents_of(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
