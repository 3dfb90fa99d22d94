"""One cause in several operators is one finding, and the most harmful comes first."""

import sys
from pathlib import Path

from conftest import check_adapter, tensorvet

BIND = """
FUNCTIONS = dict(Abs=np.abs, Neg=np.negative, Sqrt=np.sqrt, Identity=np.copy)
def bind(names, dtype, wrap):
    for name in names.split():
        tensorvet.op(name, dtypes=[dtype])(wrap(FUNCTIONS[name]))
def in_float32(f): return lambda x: np.asarray(f(x.astype("f")), "d")
def in_int32(f): return lambda x: np.asarray(f(x.astype("i4")), "i8")
def without_strides(f): return lambda x: f(x if x.flags.c_contiguous else x * 0 + 1)
def doubled(f): return lambda x: f(x) * np.float64(2)
"""
NARROW = BIND + 'bind("Abs Neg Sqrt", "float64", in_float32)\n'


def test_float64_in_float32_is_one_finding_that_lists_its_operators():
    result = check_adapter(NARROW, "--cases", 600)
    assert result.status == 1
    assert "\n1 finding" in result.out
    assert "cause: it computes float64 in float32\n  in: Abs, Neg, Sqrt\n" in result.out
    (group,) = result.report["groups"]
    assert group["findings"] == [each["id"] for each in result.report["findings"]]
    assert all((result.folder / each["case"]).exists() for each in result.findings)
    assert (result.folder / "summary.md").read_text().count("```text") == 1


def test_a_result_that_stops_at_the_ends_of_float32_has_that_cause():
    clamped = "lambda f: lambda x: np.asarray(f(x).clip(np.finfo('f').min, np.finfo('f').max))"
    result = check_adapter(BIND + f'bind("Abs Neg", "float64", {clamped})', "--cases", 600)
    assert [group["ops"] for group in result.report["groups"]] == [["Abs", "Neg"]]
    assert "\n1 finding" in result.out


def test_the_same_wrong_dtype_in_every_operator_is_one_finding():
    widened = "lambda f: lambda x: np.asarray(f(x), 'f')"
    result = check_adapter(BIND + f'bind("Abs Neg Sqrt", "float16", {widened})', "--cases", 300)
    (group,) = result.report["groups"]
    assert group["cause"] == "each gives a result that has dtype float32, expected float16"


def test_int64_in_int32_is_diagnosed_too():
    result = check_adapter(BIND + 'bind("Abs Neg Identity", "int64", in_int32)', "--cases", 600)
    assert [group["id"] for group in result.report["groups"]] == ["int64_in_int32-cause-all"]


def test_accepting_a_cause_hides_no_other_defect():
    Path("known.txt").write_text("float64_in_float32-cause-all  It has no float64 kernels.\n")
    known = "--cases", 600, "--known", "known.txt"
    assert check_adapter(NARROW, *known).status == 0
    assert (
        tensorvet("replay", "tensorvet-out/check", "--python", sys.executable, *known[2:]).status
        == 0
    )
    broken = NARROW + 'bind("Identity", "float64", lambda f: doubled(in_float32(f)))'
    assert {each["ops"][0] for each in check_adapter(broken, *known).findings} == {"Identity"}


def test_a_layout_that_every_operator_gets_wrong_is_one_finding():
    result = check_adapter(
        BIND + 'bind("Abs Neg Identity", "float32", without_strides)', "--cases", 1500
    )
    (group,) = result.report["groups"]
    assert group["ops"] == ["Abs", "Identity", "Neg"]
    assert "a strided input" in group["cause"]
    assert "id" not in group  # A guess cannot be accepted as a whole.


def test_unrelated_defects_stay_apart():
    result = check_adapter(BIND + 'bind("Abs Neg Sqrt", "float64", doubled)', "--cases", 300)
    assert result.report["groups"] == []
    assert "\n3 findings" in result.out


def test_a_crash_comes_before_a_wrong_value_and_that_before_an_ulp():
    source = """
    tensorvet.op("Abs", dtypes="float32")(lambda x: np.abs(x) * np.float32(1 + 2**-22))
    tensorvet.op("Neg", dtypes="float32")(lambda x: x.copy())
    tensorvet.op("Relu", dtypes="float32")(lambda x: os.abort())
    """
    result = check_adapter(source, "--cases", 30)
    firsts = [result.out.index(f"\n{name}") for name in ("relu-crash", "neg-value", "abs-accuracy")]
    assert firsts == sorted(firsts)
    kinds = [each["kind"] for each in result.findings]
    assert [*dict.fromkeys(kinds)] == ["crash", "value", "accuracy"]


def test_a_models_headline_is_the_node_that_matters():
    Path("model.json").write_text("""{
      "format": 1, "property": "graph_modes", "observe": ["broken"],
      "inputs": [{"name": "x", "dtype": "float32", "shape": [2], "values": [3, -5]}],
      "steps": [{"op": "Abs", "inputs": ["x"], "outputs": ["an_ulp_off"]},
                {"op": "Sqrt", "inputs": ["an_ulp_off"], "outputs": ["broken"]}]}""")
    source = """
    tensorvet.op("Abs", dtypes="float32")(lambda x: np.nextafter(np.abs(x), np.float32(99)))
    tensorvet.op("Sqrt", dtypes="float32")(lambda x: x.copy())
    """
    result = check_adapter(source, "--graph", "model.json")
    assert result.report["model"]["first_wrong_node"] == "broken"
    assert "The node that matters is broken\n  an_ulp_off comes before it" in result.out
