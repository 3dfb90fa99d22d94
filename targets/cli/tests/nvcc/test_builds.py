"""How a CUDA file reaches nvcc: its flags, its other sources, the cache, and NVIDIA's wheels."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from conftest import PROGRAM, ROOT, tensorvet

# It prints what the device made of VALUE.
PRINTER = """
#include <cstdio>
%s
__global__ void show() { printf("value %%d\\n", VALUE); }
int main() { show<<<1, 1>>>(); return cudaDeviceSynchronize(); }
"""


def printed(*options, prelude=""):
    Path("main.cu").write_text(PRINTER % prelude)
    result = tensorvet("run", *options, "main.cu")
    assert result.status == 0, result.out + result.err
    return int(result.out.split()[1]), result


@pytest.fixture
def compiles(monkeypatch):
    """Counts nvcc's compiles, with a cache that starts empty."""
    spy = Path("spy/nvcc").absolute()
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\necho "$*" >>{spy}.log\nexec {shutil.which("nvcc")} "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", f"{spy.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    return lambda: Path("spy/nvcc.log").read_text().count(" -c ")


def test_the_cache_follows_every_dependency(compiles):
    def value():
        flags = "flags=-I 'first one' -I 'second one'"
        return printed("--set", flags, prelude="#include <value.h>")[0], compiles()

    Path("first one").mkdir()
    Path("second one").mkdir()
    Path("second one/value.h").write_text("#define VALUE 1\n")
    assert value() == (1, 1)
    assert value() == (1, 1)
    Path("second one/value.h").write_text("#define VALUE 2\n")
    assert value() == (2, 2)

    stale = Path("cache/tensorvet/objects/stale.o")
    with stale.open("wb") as sparse:
        sparse.truncate(512 << 20)
    os.utime(stale, (0, 0))
    Path("first one/value.h").write_text("#define VALUE 3\n")
    assert value() == (3, 3)
    assert (stale.exists(), len(list(stale.parent.iterdir()))) == (False, 3)


@pytest.mark.parametrize(
    ("settings", "gpu", "code"),
    [
        ([], 80, 800),
        (["arch=sm_90"], 90, 900),
        (["flags=-gencode arch=compute_75,code=sm_86"], 86, 750),
        (["flags=-arch sm_80", "arch=sm_90"], 90, 800),
    ],
)
def test_the_flags_or_the_setting_pick_the_gpu(settings, gpu, code):
    prelude = "#ifdef __CUDA_ARCH__\n#define VALUE __CUDA_ARCH__\n#else\n#define VALUE 0\n#endif"
    value, result = printed(*(f"--set={each}" for each in settings), prelude=prelude)
    assert (value, result.report["description"].count(f"as sm_{gpu},")) == (code, 1)


def test_several_sources_are_linked_on_the_device_too():
    Path("part.cu").write_text("__device__ int twice(int x) { return 2 * x; }")
    prelude = "__device__ int twice(int);\n#define VALUE twice(21)"
    value, result = printed("--set", "flags=-rdc=true part.cu -lcudart", prelude=prelude)
    assert value == 42
    assert {Path(file).name for file in result.report["lines"]} == {"main.cu", "part.cu"}


def test_a_name_that_nvccs_shell_would_run_is_refused():
    name = "$(touch made).cu"
    Path(name).write_text(PRINTER % "#define VALUE 7")
    assert tensorvet("run", name).is_refusal("nvcc hands a path to a shell")
    assert not Path("made").exists()


def test_without_a_toolkit_the_scripts_use_nvidias_wheels(monkeypatch):
    folders = os.environ["PATH"].split(":")
    monkeypatch.setenv("PATH", ":".join(it for it in folders if not Path(it, "nvcc").exists()))
    if not shutil.which("g++"):
        pytest.skip("nvcc shares its folder with the system's programs")
    Path("main.cu").write_text(PRINTER % "#define VALUE 7")
    assert tensorvet("run", "main.cu").is_refusal("pip install 'tensorvet[cuda]'")
    script = 'source "$0"; need_nvcc; "$1" run main.cu'
    command = ["bash", "-c", script, ROOT / "ci/setup.sh", PROGRAM]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout[:7]) == (0, "value 7"), done.stderr


def test_a_header_that_the_toolkit_lacks_comes_from_its_wheel(monkeypatch):
    prelude = "#include <cublas_of_no_toolkit.h>"
    Path("main.cu").write_text(PRINTER % prelude)
    assert tensorvet("run", "main.cu").is_refusal("pip install 'nvidia-cublas==")

    installer = Path("prepare").absolute()
    installer.write_text("""#!/bin/sh
        mkdir "$2" && echo '#define VALUE 5' >"$2/cublas_of_no_toolkit.h" && echo "$PWD/$2"
    """)
    installer.chmod(0o755)
    monkeypatch.setenv("TENSORVET_PREPARE", str(installer))
    assert printed(prelude=prelude)[0] == 5
