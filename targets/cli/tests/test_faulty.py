"""Every planted fault is found, shrunk and replayed, and no sound backend has a finding."""

import pytest

from conftest import AMPLE_TIME, tensorvet
from planted import OBLIGATORY, catalogue, findings_in

FAULTS, WAYS = catalogue()

# The cases of a fault's tasks that seed 0 needs, where that is more than the usual count.
USUAL_CASES = 800
MORE_CASES = {
    "mean_overflows": 3000,
    "scatter_not_atomic": 3000,
    "transposes_cancelled": 12500,
    "scale_moved_past_relu": 1200,
    "relu_lost_in_clip": 5000,
    "last_warp_lost": 1200,
    "cast_chain_removed": 1200,
    "tall_grid": 1200,
}

# The steps and elements that are reached, where the fault needs less.
NOT_SHRUNK_IN_FULL = {
    "one_byte_offsets": (7, 1),
    "storage_of_input_zero": (3, 0),
    "mean_overflows": (1, 1302),
    "one_count_for_all": (5, 1),
    "epoch_repeated": (5, 0),
}


def test_there_are_enough():
    assert len(FAULTS) >= 60
    assert len(WAYS) >= 15
    assert set(OBLIGATORY) <= {fault.name for fault in FAULTS}


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_a_fault_is_found_shrunk_and_replayed(fault):
    tasks = f"--op={fault.op}" if fault.op else f"--property={fault.property}"
    cases = MORE_CASES.get(fault.name, USUAL_CASES if fault.area != "executor" else 100)
    result = tensorvet("check", "faulty", f"--set=fault={fault.name}", tasks, f"--cases={cases}")
    assert result.status == 1, result.out + result.err

    findings = findings_in(result.folder)
    steps, elements = NOT_SHRUNK_IN_FULL.get(fault.name, (fault.steps, fault.elements))
    assert any(it["steps"] <= steps and it["elements"] <= elements for it in findings), result.out

    again = tensorvet("replay", result.folder / findings[0]["case"])
    assert again.finding["id"] == findings[0]["id"]
    assert tensorvet("replay", result.folder, "--backend", "reference").status == 0


@pytest.mark.parametrize(
    ("fault", "law"),
    [
        ("checkpoint_counts_a_step", "trainer_resume"),
        ("copy_shares_state", "optimizer_resume"),
        ("negative_zero_not_stored", "tensor_round_trip"),
    ],
)
def test_a_default_run_gives_one_finding_for_one_fault_of_state(fault, law):
    result = tensorvet("check", "faulty", f"--set=fault={fault}", f"--property={law}")
    assert len(result.findings) == 1, result.out


@pytest.mark.parametrize("way", WAYS)
def test_a_sound_backend_has_no_finding(way):
    result = tensorvet("check", "sound", f"--set=way={way}", "--cases=2000", "--sizes=small")
    assert (result.status, result.findings) == (0, []), result.out
    assert result.report["cases"]["passed"] > 1600


def test_a_fault_must_be_named():
    assert tensorvet("check", "faulty").is_refusal("faulty needs --set fault=NAME")
    assert tensorvet("check", "faulty", "--set=fault=tail").is_refusal("the faults are lost_tail, ")
    assert tensorvet("check", "sound", "--set=fault=tail").is_refusal(
        "sound has no setting 'fault'"
    )


def test_two_jobs_give_the_findings_of_one():
    flags = "--set=fault=equal_bits", "--op=Equal", "--op=Less", "--cases=5000", AMPLE_TIME
    one, two = (tensorvet("check", "faulty", *flags, "--jobs", n, "--out", n) for n in "12")
    assert one.findings
    assert (one.findings, one.report["cases"]) == (two.findings, two.report["cases"])
