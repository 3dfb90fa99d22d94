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


@pytest.fixture(scope="module", params=["wheel", "git"])
def environment(request, tmp_path_factory):
    """An empty one, in which pip can find tensorvet."""
    folder = tmp_path_factory.mktemp(request.param)
    run(PYTHON, "-m", "venv", folder)
    if request.param == "git":
        run(folder / "bin/pip", "wheel", "--no-deps", "--wheel-dir", folder, f"git+{GIT_URL}")
    else:
        shutil.copy(package(".whl"), folder)
    # By its path, so that no index can offer another package of that name.
    [wheel] = folder.glob("*.whl")
    (folder / "constraints.txt").write_text(f"tensorvet @ {wheel.as_uri()}")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(params=["here", "on an older glibc"])
def shell(request, environment, tmp_path):
    is_old = request.param != "here"
    if is_old and not environment.name.startswith("wheel"):
        pytest.skip("a build from git is for the machine that made it")
    chroot = ["bwrap", "--bind", OLD_SYSTEM, "/", "--proc", "/proc", "--dev", "/dev"]
    for folder in PYTHON.parents[1], environment, tmp_path:
        chroot += ["--bind", folder, folder]
    variables = {
        "PATH": f"{environment}/bin:/usr/bin:/bin",
        "PIP_CONSTRAINT": str(environment / "constraints.txt"),
    }

    def run_there(command):
        # The old system has no network.
        prefix = chroot if is_old and not command.startswith("pip install") else []
        done = subprocess.run(
            [*prefix, "bash", "-c", command],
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


def test_from_pytest(shell, environment):
    Path("test_mine.py").write_text(TEST)
    [wheel] = environment.glob("*.whl")
    takes_its_tag = f"python -m pip install --dry-run --force-reinstall --no-deps {wheel}"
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
