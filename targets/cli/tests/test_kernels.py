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
    if fault == "shuffle_from_absent_lane":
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
    # A read that only guards an atomic maximum is a convention, and so is not counted as passed.
    tallies = result.report["subjects"]
    assert all(
        it["undetermined" if op == "ReduceMax" else "passed"] > 10 for op, it in tallies.items()
    )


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


def test_a_kernel_that_never_ends_is_a_hang_with_its_line():
    # It never repeats itself, so only the clock can end it.
    spin = "  for (volatile int64_t n = 0; count > 3 && n >= 0;) n = n + 1;\n"
    result = check_source(NEGATE.replace("  for (", spin + "  for ("), "--case-timeout", 0.3)
    assert result.finding["kind"] == "hang"
    assert "negate: thread 0 of block 0 is in the loop at kernels.cu:5" in result.finding["summary"]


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
    source = NEGATE.replace(
        "  for (", "  volatile __shared__ int a[10000];\n  a[threadIdx.x] = 1;\n  for ("
    )
    finding = check_source(source.replace("32>>>", "32, 40000>>>")).findings[0]
    assert "above the limit of 9152" in finding["summary"]


def test_a_failed_assertion_leaves_the_run_going():
    result = check_source(NEGATE.replace("y[i] = -x[i];", "{ assert(i != 2); y[i] = -x[i]; }"))
    assert result.findings[0]["kind"] == "crash"
    assert result.report["cases"]["passed"] > 0


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ('#include "absent.h"' + NEGATE, "absent.h: No such file"),
        (NEGATE.replace("-x[i]", "-z[i]"), 'kernels.cu(5): error: identifier "z"'),
        (
            NEGATE.split("TENSORVET_KERNELS", maxsplit=1)[0],
            "needs #include <tensorvet.cuh> and a TENSORVET_KERNELS",
        ),
        (NEGATE.replace('"Neg"', '"neg"'), "the binding of 'neg': unknown operator"),
    ],
    ids=lambda each: "" if "\n" in each else each,
)
def test_what_cannot_be_built_is_refused_by_name(source, words):
    assert check_source(source).is_refusal(words)


def test_what_cannot_run_is_declined_only_when_it_is_reached():
    source = 'extern "C" int cublasCreate_v2(void**);' + NEGATE.replace(
        "    negate<<<", "    if (y.size() == 2) cublasCreate_v2(nullptr);\n    negate<<<"
    ).replace("  for (", "  if (count == 3) y[0] = tex1Dfetch<float>(0, 0);\n  for (")
    result = check_source(source, "--", "-lcublas", "-lcudnn")
    reasons = " ".join(result.report["unsupported_reasons"])
    assert "cublasCreate_v2" in reasons
    assert "kernels.cu:5" in reasons
    assert result.report["cases"]["passed"] > 10


SHIFT = """
#include <tensorvet.cuh>

__global__ void shift(const float* x, float* y, bool* flags, int rows, int n, int reach) {
  const int row = blockIdx.x;
  for (int i = threadIdx.x; i < n; i += blockDim.x) y[row * n + i] = x[row * n + (i + reach) % n];
  if (reach == 7)
    y[row * n] = x[rows * n];
  if (threadIdx.x == 0 && (reach != 8 || row != 1)) flags[row] = true;
}

int main() { return 1; }

void bind_shift(const char* name, int reach) {
  tensorvet::bind(name, {"float32"}, [=](const tensorvet::Call& call) {
    const tensorvet::Tensor x = call.input(0);
    shift<<<x.extent(0), 1>>>(x.data<float>(), call.output(0).data<float>(),
                              call.output(1).data<bool>(), x.extent(0), x.extent(1), reach);
  }).spec("x: [rows, n]; rows: 2..4; n: 3..9; return [rows, n], bool[rows]");
}

TENSORVET_KERNELS {
  bind_shift("sound", 1);
  bind_shift("overruns", 7);
  bind_shift("forgets", 8);
}
"""


def test_a_kernel_with_no_reference_is_judged_by_its_accesses():
    result = check_source(SHIFT, "--op", "sound", "--property=fused_kernels")
    assert result.status == 0, result.out + result.err
    assert "sound: no reference, so no value was judged" in result.out
    assert result.report["strength"]["sound"]["without_reference"] == 60

    assert "reads x.flat[6]" in check_source(SHIFT, "--op", "overruns").finding["summary"]
    result = check_source(SHIFT, "--op", "forgets")
    assert "never writes out1[1]" in result.finding["summary"]
    case = result.folder / result.finding["case"]
    assert tensorvet("replay", case).finding["id"] == result.finding["id"]
    assert tensorvet("replay", case, "--backend", "reference").status == 2


def test_lines_never_run_are_merged_over_shards():
    def never_run(result):
        [lines] = result.report["lines"].values()
        return lines["never_run"]

    assert never_run(check_source(SHIFT, "--op", "sound", "--jobs", 2)) == [8]
    both = "--op", "sound", "--op", "overruns"
    shards = [check_source(SHIFT, *both, "--shard", f"{n}/2", "--out", f"{n}") for n in (1, 2)]
    assert any(8 in never_run(each) for each in shards)
    assert never_run(tensorvet("merge", "1", "2", "--out", "merged")) == []


def test_a_convention_hides_no_wrong_value():
    source = """
        #include <tensorvet.cuh>
        __global__ void highest(const int* x, int* y, int count) {
          if (threadIdx.x < count && x[threadIdx.x] > *y) atomicMax(y, x[threadIdx.x]);
        }
        void bind_highest(const char* name, int lost) {
          tensorvet::bind(name, {"int32"}, [=](const tensorvet::Call& call) {
            const int* x = call.input(0).data<int>();
            const int lowest = INT_MIN;
            cudaMemcpy(call.output().data<int>(), &lowest, 4, cudaMemcpyHostToDevice);
            highest<<<1, 32>>>(x, call.output().data<int>(), 8 - lost);
          }).spec("x: [8]; return ReduceMax(x)");
        }
        TENSORVET_KERNELS { bind_highest("right", 0); bind_highest("wrong", 1); }
    """
    assert check_source(source, "--op", "right").status == 0
    strict = check_source(source, "--op", "right", "--strict")
    assert (strict.status, strict.report["findings"][0]["kind"]) == (1, "convention")
    assert check_source(source, "--op", "wrong").finding["kind"] == "value"


def test_settings_are_checked_before_the_build():
    assert check_source(NEGATE, "--set", "device=gpu").is_refusal("cuda-host or cuda, not 'gpu'")
    assert check_source(NEGATE, "--set", "fast=1").is_refusal("no setting 'fast'")
    assert tensorvet("check", "missing.cu").is_refusal("cannot read missing.cu")
    assert tensorvet("check", "--", "-O3").is_refusal("is for the compiler of a .cu file")


def check_on_a_gpu(*arguments):
    result = tensorvet("check", *arguments)
    if "no usable CUDA device" in result.err:
        assert result.status == 2
        pytest.skip("there is no GPU")
    return result


@pytest.mark.parametrize(
    "path",
    sorted([*KERNELS.glob("*.cu"), *ROOT.glob("docs/examples/*.cu")]),
    ids=lambda path: path.stem,
)
def test_sound_kernels_on_a_gpu(path):
    if path.stem != "softmax":  # One is built even where there is no GPU.
        check_on_a_gpu("cuda", "--cases", 1)
    result = check_on_a_gpu(path, "--set", "device=cuda", "--", "-arch=compute_80")
    assert result.status == 0, result.out + result.err


@pytest.mark.parametrize(
    ("fault", "kind"),
    [("none", ""), ("past_the_end", "memory"), ("null_input", "memory"), ("large_block", "error")],
)
def test_a_plugin_on_a_gpu(fault, kind):
    if fault != "none":
        check_on_a_gpu("cuda", "--cases", 1)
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
    command = ["else where/tensorvet-gpu/bin/tensorvet", "run", "--set", "flags=-lcublas"]
    subprocess.run([*command, KERNELS.parent / "nvcc/program.cu"], check=True)
