"""--known: only new findings fail."""

import json
import math
import shutil
from pathlib import Path

import pytest

from conftest import check_adapter, tensorvet

NEG = 'tensorvet.op("Neg", dtypes=["float32"])(lambda x: %s)\n'
ABS = 'tensorvet.op("Abs", dtypes=["float32"])(lambda x: %s)\n'
WRONG_NEG, WRONG_ABS = NEG % "-x[None] if x.ndim else -x", ABS % "abs(x[None])"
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


def accept(result, kind=""):
    lines = [f"{each['id']} why\n" for each in result.findings if kind in each["kind"]]
    Path("known.txt").write_text("".join(lines))
    shutil.move(result.folder / "findings", "known")


def test_a_defect_in_a_tail_does_not_cover_whole_tiles():
    tail = NEG % "-x + np.float32(x.ndim == 1 and x.size % 8 > 0)"
    first = check_adapter(tail, "--cases", 300)
    assert first.finding["tails"] == ["x.shape[0] no multiple of 8"]
    accept(first)
    Path("known", first.finding["id"], "passing.txt").unlink()
    assert check_adapter(tail, *KNOWN, "--seed", 3).status == 0
    assert check_adapter(NEG % "-x + np.float32(x.ndim == 1)", *KNOWN).status == 1


def test_a_defect_that_reaches_cases_which_passed_is_new():
    rarely = NEG % "-x + np.float32(x.size not in (%s))"
    first = check_adapter(rarely % "2, 3, 5", "--cases", 300)
    accept(first)
    assert check_adapter(rarely % "2, 3, 5", *KNOWN).status == 0
    result = check_adapter(rarely % "2, 5", *KNOWN)
    assert result.finding["id"] == first.finding["id"]
    assert "it has spread" in result.out
    spread = json.loads((result.folder / result.finding["spread_to"]).read_text())
    assert math.prod(spread["inputs"][0]["shape"]) == 3

    Path("known", first.finding["id"], "passing.txt").write_text("format 1\nnonsense\n")
    assert check_adapter(rarely % "2, 5", *KNOWN).is_refusal("passing.txt: line 2")


def test_an_accepted_race_does_not_hide_a_wrong_value():
    Path("kernel.cu").write_text("""
        #include <tensorvet.cuh>
        __global__ void copy(const float* x, float* y) {
          y[threadIdx.x] = SIGN x[threadIdx.x];
          (void)*(volatile float*)&y[31 - threadIdx.x];
        }
        TENSORVET_KERNELS {
          tensorvet::bind("negate", {"float32"}, [](const tensorvet::Call& call) {
            cudaMemset(call.output().data<float>(), 0, 128);
            copy<<<1, 32>>>(call.input(0).data<float>(), call.output().data<float>());
          }).spec("x: [32] moderate; return Neg(x)");
        }
    """)
    check = "check", "kernel.cu", "--cases=60"
    accept(tensorvet(*check, "--", "-DSIGN=-"), "race")
    assert tensorvet(*check, "--known=known.txt", "--", "-DSIGN=-").status == 0
    assert tensorvet(*check, "--known=known.txt", "--", "-DSIGN=+").finding["kind"] == "value"


def test_the_manuals_line_accepts_a_fast_gelu():
    Path("known.txt").write_text("gelu-accuracy-*  We ship the fast form.")
    source = """
        @tensorvet.op("Gelu", dtypes=["float32"])
        def gelu(x):
            return x / (1 + np.exp(np.float32(-1.702) * x))
    """
    result = check_adapter(source, "--known", "known.txt")
    assert (result.status, bool(result.report["known"])) == (0, True), result.out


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
