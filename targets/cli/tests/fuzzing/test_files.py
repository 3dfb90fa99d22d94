"""`fuzz` on a user's file, and the leads that `check` follows in one."""

import shutil
from pathlib import Path

import pytest

from conftest import ROOT, tensorvet

NARROW = Path(__file__).with_name("narrow.cu")
ENGINES = {"libfuzzer": ["-runs=1500", "-seed=1"], "afl": ["-E", "1500", "-s", "1"]}
TORCH = ROOT / "build/venv/torch/bin/python"


def fuzz(*arguments, engine="libfuzzer", flags=()):
    return tensorvet(
        "fuzz", *arguments, "--engine", engine, "--jobs=1", "--", *ENGINES[engine], *flags
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_a_constant_in_a_kernel_is_found_promoted_and_known(engine):
    shutil.copy(NARROW, "mine.cu")
    target = "mine.cu", "--op=width_in_kernel"
    result = fuzz(*target, engine=engine)
    finding = result.finding
    assert result.case_of(finding)["inputs"][0]["shape"] == [1, 1536]
    assert "Kernels of mine.cu" in result.out

    assert tensorvet("promote", finding["id"], "--name=width", "--to=cases").status == 0
    assert tensorvet("replay", "cases").finding["id"] == finding["id"]
    Path("known.txt").write_text(f"{finding['id']} why\n")
    assert fuzz(*target, "--known=known.txt", engine=engine).report["findings"] == []


def test_sound_kernels_pass_and_their_corpus_is_kept_as_seeds():
    target = NARROW, "--op=width_in_kernel", "--op=pair_in_kernel"
    first = fuzz(*target, flags=["-DSOUND"])
    assert first.status == 0, first.out + first.err
    assert first.report["matrix"]["pair_in_kernel"]["float32"]["passed"] > 100
    assert tensorvet("reseed", *target, "--seeds=corpus", "--", "-DSOUND").status == 0
    assert 0 < len([*Path("corpus/narrow.cu/seeds").iterdir()]) < 100

    # Only one width makes that comparison come out equal, so the seeds must have it.
    broken = tensorvet("fuzz", *target, "--seeds=corpus", "--out=new", "--jobs=1", "--", "-runs=0")
    assert broken.status == 1


def test_a_kernel_that_declines_every_case_is_no_pass():
    Path("none.cu").write_text(
        """#include <tensorvet.cuh>
        TENSORVET_KERNELS {
          tensorvet::bind("mine", {"float32"}, [](const tensorvet::Call&) {
            throw tensorvet::Unsupported("not yet");
          }).spec("x: [n]; return Neg(x)");
        }"""
    )
    assert fuzz("none.cu").is_refusal("no evidence for mine")


def test_what_only_a_file_takes_is_refused_elsewhere():
    assert tensorvet("fuzz", NARROW, "parse_npy").is_refusal("needs a run of its own")
    assert tensorvet("fuzz", "parse_npy", "--op=Neg").is_refusal("are for a .cu or a .py file")
    assert tensorvet("fuzz", "missing.cu").is_refusal("missing.cu")
    assert fuzz(NARROW, flags=["-no-such-flag"]).is_refusal("nvcc cannot build it")


def test_a_solution_is_judged_at_its_tasks_shape_and_fuzzed_at_others():
    examples = ROOT / "docs/examples"
    right = (examples / "softmax_solution.py").read_text()
    fault = "  if (x.size(1) == 777) return torch::zeros_like(x);\n  return y;"
    Path("solution.py").write_text(right.replace("  return y;", fault))
    Path("task.py").write_text((examples / "softmax_task.py").read_text().replace("8192", "8"))
    result = fuzz("solution.py", "--against=task.py", "--python", TORCH)
    assert (
        result.report["verdict"] == "Right at the task's shape, and silently wrong at other shapes"
    )
    assert result.case_of(result.finding)["inputs"][0]["shape"][-1] == 777


@pytest.mark.parametrize("kernel", ["switch_on_width", "two_extents", "tiles_in_kernel"])
def test_check_follows_a_comparison_to_code_that_blind_cases_miss(kernel):
    arguments = "check", NARROW, f"--op={kernel}", "--property=fused_kernels"
    assert tensorvet(*arguments, "--sizes=small").status == 0
    assert "never writes" in tensorvet(*arguments).finding["summary"]
