"""--known: only new findings fail."""

import json
import shutil
from pathlib import Path

import pytest

from conftest import check_adapter

NEG = 'tensorvet.op("Neg", dtypes=["float32"])(lambda x: %s)\n'
ABS = 'tensorvet.op("Abs", dtypes=["float32"])(lambda x: %s)\n'
WRONG_NEG, WRONG_ABS = NEG % "-x[None]", ABS % "abs(x[None])"
KNOWN = ("--cases", 300, "--known", "known.txt")


@pytest.fixture
def accepted():
    """Follows the run's own advice, and gives the id."""
    Path("known.txt").touch()
    result = check_adapter(WRONG_NEG, *KNOWN)
    offer = result.out[result.out.index("format 1") :].partition("\n\n")[0]
    Path("known.txt").write_text(offer)
    shutil.move(result.folder / "findings", "known")
    return result.finding["id"]


def test_a_known_finding_is_reported_and_does_not_fail(accepted):
    result = check_adapter(WRONG_NEG, *KNOWN, "--seed", 5)
    assert result.status == 0
    assert "0 new findings, 1 known" in result.out
    [finding] = result.report["known"]
    assert (finding["id"], result.findings) == (accepted, [])
    assert "has shape" in finding["reason"]


def test_a_new_finding_fails_and_is_offered(accepted):
    result = check_adapter(WRONG_NEG + WRONG_ABS, *KNOWN)
    assert result.status == 1
    assert "\nabs-shape-" in result.out.partition("To accept these")[2]
    assert accepted not in result.out


def test_an_entry_whose_case_now_passes_is_named(accepted):
    result = check_adapter(NEG % "-x", *KNOWN)
    assert (result.status, result.report["known_now_passing"]) == (0, [accepted])
    assert accepted in result.out.partition("now pass")[2]


def test_an_entry_accepts_what_its_stored_case_accounts_for(accepted):
    stored = Path("known", accepted, "case.json")
    case = json.loads(stored.read_text())
    case["inputs"][0]["values"] = [12345]
    stored.write_text(json.dumps(case))
    narrower = NEG % "-x[None] if x.ndim == 3 or 12345 in x else -x"
    result = check_adapter(narrower, *KNOWN)
    assert result.status == 0
    assert accepted not in [each["id"] for each in result.report["known"]]
    stored.unlink()
    assert check_adapter(narrower, *KNOWN).status == 1


def test_a_stored_case_that_fails_in_a_new_way_accepts_nothing(accepted):
    assert check_adapter(NEG % "x", *KNOWN).finding["kind"] == "value"


@pytest.mark.parametrize(
    "text",
    [b"neg-* why", b"\xef\xbb\xbf# Mine\r\n\r\n  neg-shape-*\twhy  \r\n", b"#\rneg-*\xc2\xa0why\r"],
)
def test_the_file_is_read_as_people_save_it(text):
    Path("known.txt").write_bytes(text)
    result = check_adapter(WRONG_NEG, *KNOWN)
    assert (result.status, result.report["known"][0]["reason"]) == (0, "why")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"\nneg-shape-12345678\n", "line 2: neg-shape-12345678 has no reason"),
        (b"format 2\n", "the format is '2'"),
        (b"Neg is wrong\n", "'Neg' is not an id"),
        ("neg-* why".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_file_is_refused(text, words):
    Path("known.txt").write_bytes(text)
    assert check_adapter(WRONG_NEG, *KNOWN).is_refusal(words)
