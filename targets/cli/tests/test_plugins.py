"""The C interface."""

import subprocess
from pathlib import Path

import pytest

from conftest import AMPLE_TIME, ROOT, tensorvet

INCLUDE = ROOT / "impl/backends/plugin/include"
EXAMPLES = ROOT / "docs/examples"
PLANTED = Path(__file__).parent / "plugins/planted.c"


def compile_c(*arguments):
    subprocess.run(["clang-19", "-I", INCLUDE, *arguments, "-lm"], check=True)


def check_plugin(source, *arguments, flags=()):
    compile_c(
        "-std=gnu11", "-Wall", "-Werror", "-shared", "-fPIC", source, *flags, "-o", "plugin.so"
    )
    return tensorvet("check", "plugin.so", *arguments)


def test_a_whole_plugin_is_short_and_passes():
    source = EXAMPLES / "leaky_relu_plugin.c"
    assert len(source.read_text().splitlines()) < 40
    result = check_plugin(source, "--strict")
    assert result.status == 0, result.out
    assert result.report["cases"]["passed"] > 1000


def test_an_optimizer_that_drops_null_states_is_caught():
    sound = check_plugin(EXAMPLES / "sgd_plugin.c", "--strict")
    assert sound.status == 0, sound.out
    assert all(tally["passed"] > 200 for tally in sound.report["subjects"].values())

    result = check_plugin(EXAMPLES / "sgd_plugin.c", flags=["-DDROP_NULL_STATES"])
    assert result.finding["property"] == "optimizer_resume"
    assert "the file ends before its last state" in result.finding["summary"]
    creation = result.case_of(result.finding)["steps"][0]
    assert creation["attributes"].get("momentum", 0) == 0


def test_every_hook_is_sound_without_a_fault():
    result = check_plugin(PLANTED, "--strict")
    assert result.status == 0, result.out
    assert result.report["subjects"]["graph_modes"]["passed"] > 200


@pytest.mark.parametrize(
    ("fault", "kind"), [("tail", "value"), ("overrun", "memory"), ("refusal", "error")]
)
def test_the_reproducer_fails_just_while_the_fault_is_there(fault, kind):
    result = check_plugin(PLANTED, "--op", "Neg", "--set", f"fault={fault}")
    assert result.finding["kind"] == kind
    compile_c((result.folder / result.finding["case"]).with_name("reproduce.c"), "./plugin.so")
    statuses = [
        subprocess.run("./a.out", env={"fault": each}, check=False).returncode
        for each in (fault, "none")
    ]
    assert statuses == [1, 0]


@pytest.mark.parametrize(
    ("fault", "broken", "kind"),
    [("inference", "inference", "shape"), ("fusion", "graph_modes", "value")],
)
def test_a_faulty_hook_is_found(fault, broken, kind):
    result = check_plugin(PLANTED, "--set", f"fault={fault}")
    assert {(each["property"], each["kind"]) for each in result.findings} == {(broken, kind)}


def test_a_write_just_past_an_input_is_seen():
    result = check_plugin(PLANTED, "--op", "Neg", "--set", "fault=input_overrun")
    assert result.finding["kind"] == "memory"


def test_cases_are_drawn_inside_the_domain():
    result = check_plugin(PLANTED, "--set=fault=domain", "--property=operator_values", AMPLE_TIME)
    assert (result.status, result.report["cases"]["passed"]) == (0, 2 * 516)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("int other;", "has no symbol tensorvet_abi_version"),
        ("const unsigned tensorvet_abi_version = 1;", "has no symbol tensorvet_register"),
        (
            "const unsigned tensorvet_abi_version = 7;",
            "version 7 of tensorvet_plugin.h, and this tensorvet has version 2",
        ),
        ("void lost(void); void f(void) { lost(); }", "undefined symbol: lost"),
        ("#include <tensorvet_plugin.h>\nTENSORVET_PLUGIN(r) {}", "binds no operator"),
    ],
)
def test_a_plugin_that_cannot_be_used_is_told_why(source, words):
    Path("plugin.c").write_text(source)
    assert check_plugin("plugin.c").is_refusal(words)


def test_a_misspelt_operator_or_setting_is_refused():
    assert check_plugin(PLANTED, "--set", "fault=name").is_refusal("the binding of 'Negate'")
    assert check_plugin(PLANTED, "--set", "falt=tail").is_refusal("read no setting 'falt'")
