"""The guides and the README, after `pip install` of the wheel or of a git URL, with no toolkit."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from conftest import GIT_URL, ROOT, package, run
from pages import GUIDES, follow

# ci/release makes both: Debian 11, with glibc 2.31, and an interpreter that runs there too.
OLD_SYSTEM = ROOT / "build/old-system"
PYTHON = ROOT / "build/old-python/bin/python"

NO_NVCC = {"PATH": "/usr/bin:/bin"}

TEST = """
import pytest
import tensorvet

@tensorvet.op("Neg", dtypes=["bfloat16"])
def neg(x):
    return -x

@tensorvet.op("Abs", dtypes=["float32"])
def absolute(x):
    return x

def test_both():
    assert tensorvet.check(neg, cases=100)["cases"]["passed"] == 100
    with pytest.raises(tensorvet.FindingsError):
        tensorvet.check(absolute, cases=100)
"""


@pytest.fixture(scope="session")
def wheel_from_git(tmp_path_factory):
    folder = tmp_path_factory.mktemp("git")
    run(
        PYTHON,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--wheel-dir",
        folder,
        f"git+{GIT_URL}",
        **NO_NVCC,
    )
    return next(folder.glob("*.whl"))


@pytest.fixture(params=["wheel", "older glibc", "git"])
def shell(request, tmp_path):
    """Runs commands in a new virtual environment. $WHEEL is what stands for tensorvet."""
    wheel = request.getfixturevalue("wheel_from_git") if request.param == "git" else package(".whl")
    run(PYTHON, "-m", "venv", "venv")
    variables = {"PATH": f"{tmp_path}/venv/bin:{NO_NVCC['PATH']}", "WHEEL": str(wheel)}
    is_old = request.param == "older glibc"
    chroot = ["bwrap", "--bind", OLD_SYSTEM, "/", "--proc", "/proc", "--dev", "/dev"]
    for folder in PYTHON.parents[1], wheel.parent, tmp_path:
        chroot += ["--bind", folder, folder]

    def run_there(command):
        # The old system has no network.
        installs = command.startswith("pip install")
        if installs:
            command = command.replace("tensorvet", str(wheel))
        done = subprocess.run(
            [*chroot * (is_old and not installs), "bash", "-c", command],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            check=False,
        )
        return done.returncode, done.stdout + done.stderr

    assert ("2.31" in run_there("getconf GNU_LIBC_VERSION")[1]) == is_old
    assert run_there("command -v nvcc")[0] != 0
    return run_there


@pytest.mark.parametrize("guide", GUIDES, ids=lambda it: it.name)
def test_a_guide(guide, shell):
    follow(guide, shell)


def test_the_readme(shell):
    shutil.copy(ROOT / "docs/examples/softmax_solution.py", "solution.py")
    shutil.copy(ROOT / "docs/examples/softmax_task.py", "reference.py")
    follow(ROOT / "README.md", shell)


def test_from_pytest(shell):
    Path("test_mine.py").write_text(TEST)
    takes_its_tag = 'python -m pip install --dry-run --force-reinstall --no-deps "$WHEEL"'
    for command in "pip install pytest tensorvet", takes_its_tag, "pytest test_mine.py":
        status, printed = shell(command)
        assert status == 0, printed


def test_what_is_missing_is_named_with_its_command(shell):
    shell("pip install 'tensorvet[cuda]'")
    Path("main.cu").write_text("int main() {}")
    for command, words in {
        "tensorvet fuzz": "apt install ./tensorvet",
        "tensorvet fuzz main.cu --engine afl": "apt install ./tensorvet",
        "tensorvet check openvino": "-m pip install openvino onnx",
        "PATH=${PATH%%:*} tensorvet run main.cu": "apt install g++",
    }.items():
        status, printed = shell(command)
        assert (status, words in printed) == (2, True), printed
