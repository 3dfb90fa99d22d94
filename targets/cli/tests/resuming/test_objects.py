"""@tensorvet.optimizer and @tensorvet.loader."""

import sys
from pathlib import Path

import pytest

from conftest import ROOT, check_adapter, reproduce, tensorvet

TORCH = ROOT / "build/venv/torch/bin/python"

LOADER = """
import random

class Shuffled:
    def __init__(self, records):
        self.records, self.epoch, self.at = records, 0, 0

    def __iter__(self):
        order = random.Random(self.epoch).sample(self.records, len(self.records))
        while self.at < len(order):
            self.at += 8
            yield np.array(order[self.at - 8 : self.at])
        self.epoch, self.at = self.epoch + 1, 0

    def state_dict(self):
        return {"at": self.at, "epoch": self.epoch}

    def load_state_dict(self, state):
        self.at, self.epoch = state["at"], state["epoch"]

@tensorvet.loader
def shuffled(dataset):
    return Shuffled(dataset)
"""


def check_loader(old="", new="", *flags):
    assert old in LOADER
    return check_adapter(LOADER.replace(old, new, 1), "--cases=150", *flags)


def test_each_fault_of_an_optimizer_is_found_and_named():
    file = Path(__file__).with_name("optimizers.py")
    result = tensorvet("check", file, "--python", TORCH, "--cases=420")
    found = {each["id"].split("-")[0]: each for each in result.findings}
    assert (len(found), result.gaps) == (len(result.findings), []), result.out
    words = {
        "wrong_generator": "loses optimizer.generator,",
        "wrong_schedule": "loses scheduler.last_epoch,",
        "wrong_only_much_later": "the parameters agree so far",
        "wrong_in_a_new_process": "may be global",
        "wrong_checkpoint": "optimizer.param_groups[0].lr, which was 0.1 and is 0.05",
    }
    assert found.keys() == words.keys(), result.out
    assert all(words[name] in each["summary"] for name, each in found.items()), result.out
    assert "without the interruption" in reproduce(result, found["wrong_generator"], TORCH)


def test_a_sound_loader_passes():
    result = check_loader("", "", "--strict")
    assert (result.status, result.report["subjects"]["shuffled"]["passed"]) == (0, 150), result.out


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ('"epoch": self.epoch}', '"epoch": 0}', "loader.epoch, which was 1 and is 0"),
        ('state["at"],', 'state["at"] % max(len(self.records), 1),', "loader.at"),
        ('{"at": self.at,', '{"at": min(self.at, len(self.records) // 8 * 8),', "loader.at"),
    ],
    ids=["epoch", "after the last batch", "short batch"],
)
def test_what_a_loader_loses_is_named_replayed_and_reproduced(old, new, lost):
    result = check_loader(old, new)
    assert lost in result.finding["summary"]
    assert (
        tensorvet("replay", result.folder, "--python", sys.executable).finding["id"]
        == result.finding["id"]
    )
    assert "without the interruption" in reproduce(result, result.finding)


def test_a_state_that_cannot_tell_an_epochs_end_is_a_convention():
    at_the_end = 'state["epoch"]\n        if self.at >= len(self.records) > 0:\n'
    result = check_loader(
        'state["epoch"]\n', at_the_end + "            self.at, self.epoch = 0, self.epoch + 1\n"
    )
    assert (result.status, [it["kind"] for it in result.report["findings"]]) == (0, ["convention"])


def test_a_history_that_it_refuses_anyway_is_no_gap_unless_all_are():
    result = check_loader("return Shuffled(", "assert len(dataset) > 9\n    return Shuffled(")
    assert (result.status, result.report["cases"]["unsupported"] > 30) == (0, True)
    assert check_loader("return Shuffled(", "assert not dataset\n    return Shuffled(").gaps == [
        "shuffled-gap-all"
    ]


def test_a_loader_that_never_repeats_is_a_gap_and_no_finding():
    result = check_loader("Random(self.epoch)", "SystemRandom()")
    assert "two runs of one history differ" in result.out
    assert (result.status, result.gaps) == (2, ["shuffled-gap-all"]), result.out


def test_batches_that_all_look_alike_are_no_evidence():
    result = check_loader("np.array(order[self.at - 8 : self.at])", "type('Opaque', (), {})()")
    assert result.gaps == ["shuffled-gap-all"]


def test_a_checkpoint_that_cannot_be_saved_is_an_error():
    finding = check_loader('{"at": self.at,', '{"order": (x for x in ()), "at": self.at,').finding
    assert (finding["kind"], "cannot pickle" in finding["summary"]) == ("error", True)
