"""What release 550cc1e wrote or showed, kept in released/, still loads or runs.

Its checkpoint is with the fixtures of properties/tests, and its fuzz corpora are in corpus/.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import check_adapter, tensorvet
from test_known import NEG

RELEASED = Path(__file__).parent / "released"
REPORT = json.loads((RELEASED / "run/report.json").read_text())


@pytest.fixture
def adapter():
    shutil.copy(RELEASED / "fused_adapter.py", ".")
    return ["--python", sys.executable]


def test_its_known_findings_still_accept_their_defects():
    """Its id has no tail, and its case no passing.txt."""
    tail = NEG % "-x + np.float32(x.ndim == 1 and x.size % 8 > 0)"
    result = check_adapter(tail, "--known", RELEASED / "known.txt")
    assert (result.status, result.report["known"][0]["reason"]) == (0, "A tail."), result.out


def test_its_fused_cases_replay_as_the_same_findings(adapter):
    result = tensorvet("replay", RELEASED / "run", *adapter)
    told = ("id", "summary", "ops", "dtypes")
    found, stored = (
        sorted([each[key] for key in told] for each in report["findings"])
        for report in (result.report, REPORT)
    )
    assert found == stored
    assert len(found) >= 2


def test_its_fused_cases_are_right_on_the_reference():
    result = tensorvet("replay", RELEASED / "run", "--backend", "reference")
    assert result.status == 0, result.out + result.err
    assert result.report["cases"]["passed"] == len(REPORT["findings"])


def test_a_promoted_case_of_its_is_written_anew_and_fails_alike(adapter):
    finding = REPORT["findings"][0]
    promoted = tensorvet("promote", RELEASED / "run" / finding["case"], "--to", "kept")
    assert promoted.status == 0, promoted.err
    (path,) = Path("kept").iterdir()
    assert json.loads(path.read_text())["format"] == 2
    assert tensorvet("replay", path, *adapter).finding["id"] == finding["id"]


def test_a_report_has_every_key_that_its_report_had(adapter):
    report = tensorvet("check", "fused_adapter.py", *adapter, "--cases", 300).report
    assert report["format"] == REPORT["format"]
    for old, new in (REPORT, report), (REPORT["findings"][0], report["findings"][0]):
        assert {key: type(new.get(key)) for key in old} == {k: type(v) for k, v in old.items()}


@pytest.mark.parametrize("example", ["softmax.cu", "cursor_adapter.py"])
def test_its_examples_pass(example):
    path = RELEASED / "examples" / example
    result = tensorvet("check", path, "--python", sys.executable, "--cases", 300)
    assert result.status == 0, result.out + result.err


def test_a_plugin_that_is_built_with_its_header_passes():
    examples = RELEASED / "examples"
    source = examples / "leaky_relu_plugin.c"
    Path("tensorvet_plugin.h").symlink_to(examples / "interface_1.h")
    subprocess.run(["clang-19", "-I.", "-shared", "-fPIC", source, "-o", "p.so"], check=True)
    assert tensorvet("check", "p.so", "--strict").status == 0
