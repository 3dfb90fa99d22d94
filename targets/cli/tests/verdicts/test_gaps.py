"""A run is green only with evidence. test_hurried.py has more ways to lack it."""

import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from conftest import ROOT, check_adapter, tensorvet, write_adapter

NEG = 'tensorvet.op("Neg", dtypes=["float32"])(lambda x: -x)\n'
ABS = """
@tensorvet.op("Abs", dtypes=["float32"])
def absolute(x):
    if %s:
        raise tensorvet.Unsupported("not today")
    return abs(x)
"""
DECLINED = NEG + ABS % "True"


def test_each_report_names_the_gap_its_reason_and_its_remedy():
    result = check_adapter(DECLINED)
    assert (result.status, result.gaps, result.report["clean"]) == (2, ["abs-gap-all"], False)
    files = "report.json", "junit.xml", "summary.md", "report.html"
    for text in [result.out, *((result.folder / name).read_text() for name in files)]:
        assert all(words in text for words in ("abs-gap-all", "not today", "stop declaring it"))
    junit = ElementTree.parse(result.folder / "junit.xml")
    assert junit.find(".//testcase[@name='abs-gap-all']/error") is not None


@pytest.mark.parametrize("when", ["x.size", "x.any()"])
def test_a_pass_that_zeros_would_get_is_no_evidence(when):
    result = check_adapter(NEG + ABS % when)
    assert result.report["subjects"]["Abs"]["passed"] > 0
    assert (result.status, result.gaps) == (2, ["abs-gap-all"])


@pytest.mark.parametrize(("ulps", "gaps"), [(4, []), (20, ["neg-gap-all"])])
def test_a_pass_that_slightly_larger_results_would_get_is_no_evidence(ulps, gaps):
    result = check_adapter(
        f'tensorvet.op("Neg", dtypes="bfloat16", ulps={ulps})(lambda x: -x)', "--sizes=small"
    )
    assert result.gaps == gaps
    assert ("5% too large would have passed" in result.out) == bool(gaps)


@pytest.mark.parametrize(
    ("line", "status"), [("abs-gap-all", 0), ("abs-gap-*", 0), ("abs-*", 2), ("neg-gap-*", 2)]
)
def test_only_a_line_for_gaps_accepts_one(line, status):
    Path("known.txt").write_text(f"{line} It needs a GPU.")
    result = check_adapter(DECLINED, "--known", "known.txt", "--cases", 300)
    assert result.status == status
    reasons = [each["reason"] for each in result.report["known_gaps"]]
    assert reasons == ([] if status else ["It needs a GPU."])


def test_known_findings_that_leave_no_pass_are_a_gap():
    Path("known.txt").write_text("neg-* why")
    result = check_adapter(NEG.replace("-x", "x[None]"), "--known", "known.txt", "--cases", 300)
    assert (result.status, result.findings, result.gaps) == (2, [], ["neg-gap-all"])


def test_what_a_short_run_never_reached_is_listed():
    result = tensorvet("check", "reference", "--cases", 20)
    assert (result.status, result.gaps) == (0, [])
    assert "Not reached: " in result.out
    assert len(result.report["not_reached"]) > 50


def test_a_kernel_that_is_mostly_undetermined_is_a_gap():
    source = """
        def spec(g, x):
            is_open = g.Less(g.Sigmoid(x), g.Sigmoid(x))
            return g.Concat(x, g.Where(is_open, 0, x), g.Where(is_open, 1, x), axis=0)

        @tensorvet.fused(spec, shapes={"x": "[8] small"})
        def thrice(x):
            return np.concatenate([x, x + 12345, x + 12345])
    """
    result = check_adapter(source, "--cases", 200)
    assert (result.status, result.findings, result.gaps) == (2, [], ["thrice-gap-float32"])
    assert "mostly undetermined" in result.out


def test_a_gap_shows_when_its_shards_are_merged():
    flags = *write_adapter(DECLINED), "--cases=400"
    for number in 1, 2:
        tensorvet("check", *flags, f"--shard={number}/2", "--out", str(number))
    merged = tensorvet("merge", "1", "2", "--out", "merged")
    assert (merged.status, merged.gaps) == (2, ["abs-gap-all"])


def test_a_replayed_file_that_is_declined_is_a_gap():
    Path("cases").mkdir()
    for name in "matmul_empty_by_vector", "where_negative_zero":
        shutil.copy(ROOT / f"corpus/regressions/{name}.json", "cases")
    write_adapter('tensorvet.op("Where")(np.where)')
    result = tensorvet("replay", "cases", "--backend", "adapter.py", "--python", sys.executable)
    assert result.report["cases"]["passed"] == 1
    assert (result.status, result.gaps) == (2, ["matmul_empty_by_vector-gap-all"])


@pytest.mark.parametrize(("declared", "gaps"), [("", ["mul-gap-d_b"]), ("no_gradient=[1]", [])])
def test_a_missing_gradient_is_a_gap_unless_it_is_declared(declared, gaps):
    source = f"""
        alike = tensorvet.Domain(broadcast=False)

        @tensorvet.gradient("Mul", dtypes=["float32"], domain=alike, {declared})
        def mul(dy, a, b):
            return dy * b, None
    """
    result = check_adapter(source)
    assert (result.status, result.gaps) == (2 if gaps else 0, gaps), result.out


def test_a_step_that_is_wrong_alone_fails_a_run_of_graphs():
    source = NEG + 'tensorvet.op("Abs", dtypes=["float32"])(lambda x: abs(x) + 1)'
    result = check_adapter(source, "--property", "graph_modes", "--cases", 100)
    assert (result.finding["ops"], result.finding["kind"]) == (["Abs"], "value")


def test_the_projects_own_specs_have_no_gap():
    assert tensorvet("check", "reference", "--property", "fused_kernels", "--seed=4").status == 0
