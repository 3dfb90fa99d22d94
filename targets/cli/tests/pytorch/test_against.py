"""@tensorvet.against, on the CPU."""

import re
from pathlib import Path

from routes import HERE, TORCH, check, findings_by_kernel, kinds_of, run_pytest

from conftest import reproduce, tensorvet

HEADER = "import torch, tensorvet\n"


def test_each_fault_is_found_and_each_sound_kernel_passes():
    result = check(HERE / "references.py", "--sizes=small", "--cases=6000")
    found = findings_by_kernel(result)
    assert kinds_of(found) == {
        "wrong_gradient": "value",
        "wrong_kink": "value",
        "wrong_alpha": "value",
        "wrong_place": "memory",
        "wrong_overflow": "value",
    }
    assert found["wrong_kink"]["summary"].endswith("expected 0")
    assert "is inf" in found["wrong_overflow"]["summary"]

    script = (result.folder / found["wrong_gradient"]["case"]).with_name("reproduce.py").read_text()
    assert set(re.findall(r"^(?:import|from) (\w+)", script, re.M)) == {"torch"}
    assert "AssertionError" in reproduce(result, found["wrong_gradient"], TORCH)
    replayed = tensorvet("replay", result.folder / found["wrong_alpha"]["case"], "--python", TORCH)
    assert replayed.finding["id"] == found["wrong_alpha"]["id"]


def test_an_operator_that_cannot_be_stated_is_named_with_its_line():
    Path("k.py").write_text(HEADER + "tensorvet.against(lambda x: x.lgamma())(torch.lgamma)")
    assert check("k.py").is_refusal(
        "aten::lgamma, which cannot be stated: the table lacks it (k.py:2)"
    )


def test_a_compiled_module_is_checked_against_itself():
    Path("k.py").write_text(
        HEADER
        + """
def doubling(graph, inputs):
    return lambda *x: [2 * y for y in graph(*x)]

model = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.GELU())
for name, backend in ("sound", "aot_eager"), ("wrong", doubling):
    bind = tensorvet.against(model, shapes={"input": ["n", 4]}, contiguous=True, name=name)
    bind(torch.compile(model, backend=backend))
"""
    )
    assert kinds_of(findings_by_kernel(check("k.py", "--cases=300"))) == {"wrong": "value"}


def test_it_works_from_pytest():
    Path("test_mine.py").write_text(
        HEADER
        + """
@tensorvet.against(lambda x: x.abs())
def magnitude(x):
    return x

def test_magnitude():
    tensorvet.check(magnitude, cases=100)
"""
    )
    assert "FindingsError" in run_pytest("test_mine.py").stdout


def test_the_table_agrees_with_torch_in_float64_on_opinfos_samples():
    result = check(HERE / "opinfo.py", "--set=samples=3", "--sizes=small", "--cases=4000")
    assert not result.findings, result.out
    assert result.report["cases"]["passed"] > 3800
    assert (result.folder / "backend.log").read_text().count(" samples\n") > 300


def test_a_deep_network_passes_in_any_order_and_a_slight_fault_in_it_does_not():
    found = findings_by_kernel(check(HERE / "networks.py", "--sizes=small", "--cases=630"))
    assert kinds_of(found) == {
        "wrong_gelu": "accuracy",
        "wrong_layer": "value",
        "wrong_scale": "accuracy",
    }
