"""`check kernels.cu`, and the bundle for a GPU."""

import shutil
import subprocess
from pathlib import Path

import pytest

from conftest import ROOT, tensorvet

KERNELS = Path(__file__).parent / "kernels"
FAULTS = [line.split(maxsplit=3) for line in (KERNELS / "faults.txt").read_text().splitlines()[1:]]
# The one fault that needs a long axis is reached late in the sweep.
CASES = {"tall_grid": 600}

NEGATE = """
#include <tensorvet.cuh>

__global__ void negate(const float* x, float* y, int64_t count) {
  for (int64_t i = threadIdx.x; i < count; i += blockDim.x) y[i] = -x[i];
}

TENSORVET_KERNELS {
  tensorvet::bind("Neg", {"float32"}, [](const tensorvet::Call& call) {
    const tensorvet::Tensor y = call.output();
    negate<<<1, 32>>>(call.input(0).data<float>(), y.data<float>(), y.size());
  });
}
"""


def check_source(source, *arguments, name="kernels.cu"):
    Path(name).write_text(source)
    return tensorvet("check", name, "--cases", 60, *arguments)


@pytest.mark.parametrize(("fault", "op", "kind", "words"), FAULTS, ids=[row[0] for row in FAULTS])
def test_a_planted_fault_is_found_as_its_kind(fault, op, kind, words):
    selection = ("--op", op, "--cases", CASES.get(fault, 300))
    result = tensorvet("check", KERNELS / "planted.cu", *selection, "--", f"-DFAULT={fault}")
    assert result.status == 1, result.out + result.err
    assert {each["kind"] for each in result.findings} == {kind}
    assert any(words in each["summary"] for each in result.findings), result.out
    if fault == "shuffle_from_absent_task":
        assert "which took no part" in result.findings[0]["remark"]


@pytest.mark.parametrize(
    ("path", "cases"),
    [
        (KERNELS / "planted.cu", 2000),
        (KERNELS / "idioms.cu", 3000),
        (ROOT / "docs/examples/softmax.cu", 300),
    ],
    ids=lambda each: getattr(each, "stem", None),
)
def test_sound_kernels_raise_no_alarm(path, cases):
    result = tensorvet("check", path, "--cases", cases, "--jobs", 2)
    assert result.status == 0, result.out + result.err
    assert all(tally["passed"] > 10 for tally in result.report["subjects"].values())


def test_a_finding_names_its_line_and_replays_with_its_flags():
    Path("my headers").mkdir()
    Path("my headers/limit.cuh").write_text("#define LIMIT(count) (count + SPARE)\n")
    source = '#include "limit.cuh"' + NEGATE.replace("i < count", "i < LIMIT(count)")
    flags = ("-I", "my headers", "-DSPARE=1", "-O3", "-arch=sm_90", "-Xcompiler", "-Wall")
    flags += ("--ftz", "true", "-prec-div=false")
    result = check_source(source, "--", *flags, name="it's mine.cu")
    finding = result.findings[0]
    assert "in kernel negate: at it's mine.cu:5, thread" in finding["summary"]
    case = result.folder / finding["case"]
    assert tensorvet("replay", case).finding["id"] == finding["id"]
    assert tensorvet("replay", case, "--", "-Imy headers", "-DSPARE=0").status == 0


def test_a_declaration_loosens_the_bound():
    source = NEGATE.replace('"Neg"', '"Reciprocal"').replace(
        "-x[i]", "nextafterf(1 / x[i], 1 / x[i] / 2)"
    )
    assert check_source(source).findings[0]["kind"] == "accuracy"
    assert check_source(source.replace("  });", "  }).ulps(2);")).status == 0


def test_a_lock_that_is_never_released_is_found():
    source = NEGATE.replace("<<<1, 32>>>", "<<<2, 1>>>").replace(
        "__global__", "__device__ int lock;\n__global__"
    )
    source = source.replace("  for (", "  while (atomicCAS(&lock, 0, 1) != 0) {}\n  for (")
    assert "no other thread is left" in check_source(source, "--op", "Neg").out


def test_a_kernel_that_never_ends_is_a_hang():
    source = NEGATE.replace("i += blockDim.x", "i += count < 4 ? blockDim.x : 0").replace(
        "y[i] =", "((volatile float*)y)[i] ="
    )
    assert check_source(source, "--case-timeout", 0.3).findings[0]["kind"] == "hang"


def test_a_stopped_kernel_leaves_no_state_for_the_next_case():
    source = NEGATE.replace("__global__", "__device__ int busy;\n__global__").replace(
        "y[i] = -x[i];",
        """y[i] = -x[i];
        if (threadIdx.x != 0) return;
        if (busy++ != 0 || count == 3) y[count] = 0;
        busy = 0;""",
    )
    result = check_source(source)
    assert result.case_of(result.finding)["inputs"][0]["shape"] == [3]
    assert result.report["cases"]["failed"] < 10


def test_a_device_variable_is_watched():
    source = NEGATE.replace("__global__", "__device__ int calls;\n__global__")
    finding = check_source(source.replace("  for (", "  ++calls;\n  for (")).findings[0]
    assert (finding["kind"], " of calls, " in finding["summary"]) == ("race", True)


def test_a_fault_is_told_though_the_launcher_loops_on_it():
    source = NEGATE.replace("i < count", "i <= count").replace("negate<<<", "for (;;) negate<<<")
    assert {each["kind"] for each in check_source(source).findings} == {"memory"}


def test_static_shared_memory_counts_toward_the_limit():
    source = NEGATE.replace("  for (", "  __shared__ int a[10000];\n  a[threadIdx.x] = 1;\n  for (")
    finding = check_source(source.replace("32>>>", "32, 40000>>>")).findings[0]
    assert "above the limit of 9152" in finding["summary"]


def test_a_failed_assertion_leaves_the_run_going():
    result = check_source(NEGATE.replace("y[i] = -x[i];", "{ assert(i != 2); y[i] = -x[i]; }"))
    assert result.findings[0]["kind"] == "crash"
    assert result.report["cases"]["passed"] > 0


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("#include <mma.h>" + NEGATE, "<mma.h> is for tensor cores"),
        ("#include <cublas_v2.h>" + NEGATE, "<cublas_v2.h> is for cuBLAS"),
        ("#include <cub/cub.cuh>" + NEGATE, "<cub/cub.cuh> is for CUB"),
        ('#include "absent.h"' + NEGATE, "'absent.h' file not found"),
        (
            NEGATE.replace("y[i] = -x[i];", 'asm("neg.f32 %0, %1;" : "=f"(y[i]) : "f"(x[i]));'),
            "inline PTX",
        ),
        (NEGATE.replace("-x[i]", "-z[i]"), "kernels.cu:5:"),
        (NEGATE.replace(">>>(", ">>("), "kernels.cu:11:"),
        (
            NEGATE.split("TENSORVET_KERNELS", maxsplit=1)[0],
            "needs #include <tensorvet.cuh> and a TENSORVET_KERNELS",
        ),
        (NEGATE.replace('"Neg"', '"neg"'), "the binding of 'neg': unknown operator"),
        (NEGATE.replace('"float32"', '"float"'), "the binding of 'Neg': unknown dtype 'float'"),
    ],
    ids=lambda each: "" if "\n" in each else each,
)
def test_what_cannot_be_built_is_refused_by_name(source, words):
    assert check_source(source).is_refusal(words)


def test_settings_are_checked_before_the_build():
    assert check_source(NEGATE, "--set", "device=gpu").is_refusal("cuda-host or cuda, not 'gpu'")
    assert check_source(NEGATE, "--set", "fast=1").is_refusal("no setting 'fast'")
    assert tensorvet("check", "missing.cu").is_refusal("cannot read missing.cu")
    assert tensorvet("check", "--", "-O3").is_refusal("is for the compiler of a .cu file")


needs_nvcc = pytest.mark.skipif(shutil.which("nvcc") is None, reason="there is no nvcc")


def check_on_a_gpu(*arguments):
    result = tensorvet("check", *arguments)
    if "no usable CUDA device" in result.err or "no CUDA toolkit" in result.err:
        assert result.status == 2
        pytest.skip("nvcc builds it, but there is no GPU")
    return result


@needs_nvcc
@pytest.mark.parametrize(
    "path",
    sorted([*KERNELS.glob("*.cu"), *ROOT.glob("docs/examples/*.cu")]),
    ids=lambda path: path.stem,
)
def test_sound_kernels_on_a_gpu(path):
    result = check_on_a_gpu(path, "--set", "device=cuda", "--", "-arch=compute_80")
    assert result.status == 0, result.out + result.err


@needs_nvcc
@pytest.mark.parametrize(
    ("fault", "kind"),
    [("none", ""), ("past_the_end", "memory"), ("null_input", "memory"), ("large_block", "error")],
)
def test_a_plugin_on_a_gpu(fault, kind):
    include = ROOT / "impl/backends/plugin/include"
    build = ["nvcc", "-shared", "-Xcompiler=-fPIC", "-arch=compute_80", "-I", include]
    subprocess.run([*build, KERNELS.parent / "plugins/on_gpu.cu", "-o", "plugin.so"], check=True)
    result = check_on_a_gpu("./plugin.so", "--set", f"fault={fault}", "--cases", 400)
    assert result.status == bool(kind), result.out + result.err
    assert {each["kind"] for each in result.findings} == set(kind.split())


def test_the_bundle_runs_from_another_folder():
    subprocess.run([ROOT / "ci/gpu", "pack"], check=True)
    shutil.unpack_archive(ROOT / "build/tensorvet-gpu.tar.gz", "else where")
    done = subprocess.run(
        ["else where/tensorvet-gpu/run", "rehearse"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "of the copy" in done.stdout
    libraries = subprocess.check_output(
        ["ldd", "else where/tensorvet-gpu/bin/tensorvet"], text=True
    )
    assert "tensorvet-gpu/bin/../lib/libzip" in libraries
