"""`tensorvet run`. All but one of these share a build, through the cache."""

import shlex
import subprocess
from pathlib import Path

import pytest

from conftest import PROGRAM, tensorvet

SOURCE = Path(__file__).with_name("program.cu")


def line_of(words):
    return next(n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if words in line)


def run(*arguments, options=()):
    return tensorvet("run", *options, "--set", "flags=-lcublas", SOURCE, *arguments)


def test_a_sound_program_passes_with_its_own_arguments_and_output():
    result = run("none", "--strict", "--", "[a,b]", "check")
    assert result.status == 0, result.out + result.err
    assert result.out.startswith("argument --strict\nargument --\nargument [a,b]\nargument check\n")
    assert "first is 31" in result.err
    assert (result.report["launches"], result.report["clean"]) == (1, True)


def test_a_kernel_may_free_only_what_a_kernel_has_allocated():
    Path("main.cu").write_text("""
        __global__ void own() { free(malloc(4)); }
        __global__ void hosts(int* x) { free(x); }
        int main() { int* x; cudaMalloc(&x, 4); own<<<1, 1>>>(); hosts<<<1, 1>>>(x); }
    """)
    assert tensorvet("run", "main.cu").finding["summary"].startswith("in kernel hosts:")


def test_it_lists_the_lines_that_never_ran():
    result = run()
    lines = result.report["lines"][str(SOURCE)]
    assert line_of("__syncthreads") in lines["run"]
    assert {line_of("void last_wins"), line_of("while (*flag")} <= set(lines["never_run"])
    assert f"lines ran; never {line_of('void last_wins')}-" in result.out
    assert "lines ran; never" in (result.folder / "summary.md").read_text()


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        ("overrun", "memory", f"in kernel reverse: at program.cu:{line_of('y[threadIdx.x] =')}"),
        ("race", "race", "in kernel last_wins"),
        ("hang", "hang", f"program.cu:{line_of('while (*flag')}"),
        ("abort", "crash", "the program ended with SIGABRT"),
        ("unwritten", "memory", "exit status 3, and the likely cause is in kernel reverse"),
    ],
)
def test_a_fault_is_one_finding(fault, kind, words):
    finding = run(fault).finding
    assert finding["id"].startswith(f"program-{kind}-")
    assert words in finding["summary"]


def test_a_finding_gives_the_command_that_shows_it_again():
    result = run("race", "two words")
    [command] = [line for line in result.out.splitlines() if line.startswith("  tensorvet run")]
    again = tensorvet(*shlex.split(command)[1:])
    assert again.out.startswith("argument two words\n")
    assert again.finding["id"] in result.out


def test_an_accepted_race_does_not_hide_a_failure():
    Path("known.txt").write_text(run("race").finding["id"] + "  Any writer will do.\n")
    known = ("--known", "known.txt")
    assert run("race", options=known).status == 0
    assert "exit status 3" in run("race_and_failure", options=known).finding["summary"]


def test_what_was_not_checked_is_no_pass():
    assert run("idle").is_refusal("no kernel ran")
    assert run("vendor").is_refusal("cublasCreate_v2")
    assert run("sleep", options=("--memory-limit", 1)).is_refusal("--memory-limit")


def test_an_executable_runs_under_a_script():
    Path("stub.c").write_text("int cublasCreate_v2(void** handle) { return 0; }")
    subprocess.run(["nvcc", "-arch=sm_80", SOURCE, "stub.c", "-o", "built"], check=True)
    assert tensorvet("run", "built").status == 0
    script = "read -r fault; ./built; ./built $fault"
    done = subprocess.run(
        [PROGRAM, "run", "sh", "-c", script], input=b"race\n", capture_output=True, check=False
    )
    assert (done.returncode, b"3 kernels launched" in done.stdout) == (1, True), done


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["train.py"], "train.py"),
        (["main.CU"], "is not executable, and its name ends in neither .cu nor .py"),
        (["absent.cu"], "cannot read absent.cu"),
        (["./absent"], "cannot run ./absent"),
        (["--set", "flags=-O3", "true"], "flags are for the compiler of a .cu file"),
        (["--set", "device=cuda", SOURCE], "run is for cuda-host"),
        (["--set", "arch=90", SOURCE], "arch is a GPU such as sm_90"),
        (["--set", "arch=sm_80", "--set", "flags=-arch=sm_90", SOURCE], "no code that sm_80 can"),
        (["--stict", SOURCE], "--strict"),
    ],
)
def test_a_mistake_is_refused(arguments, words):
    Path("main.CU").touch()
    assert tensorvet("run", *arguments).is_refusal(words)


def test_cub_and_cooperative_groups_raise_no_alarm_unless_they_are_misused():
    source = SOURCE.with_name("libraries.cu")
    for seed in range(6):
        result = tensorvet("run", "--seed", seed, source)
        assert (result.status, result.out.count(" is right")) == (0, 7), result.out + result.err
    assert "race" in {each["kind"] for each in tensorvet("run", source, "no barrier").findings}
