import sys
from pathlib import Path

import pytest

from conftest import AMPLE_TIME, ROOT, check_adapter, tensorvet

SOFTMAX = """
    @tensorvet.op("Softmax", dtypes=["float32"])
    def softmax(x, *, axis):
        e = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
        return e / e.sum(axis, keepdims=True)
"""
UNSHIFTED = SOFTMAX.replace("x - x.max(axis, keepdims=True, initial=-np.inf)", "x")


def test_without_a_backend_it_checks_the_kernels_and_every_property():
    result = tensorvet("check", "--cases", 2000)
    assert result.status == 0
    assert "own kernels on cuda-host" in result.err
    report = result.report
    assert (report["format"], report["backend"], report["seed"]) == (1, "cuda-host", 0)
    assert sum(report["cases"].values()) == 2000
    assert all(tally["passed"] for tally in report["subjects"].values())
    operators = set(tensorvet("list", "ops").out.split())
    # An operator need not have a kernel, but none may lose the one that it has.
    assert len(operators & report["subjects"].keys()) >= 98
    assert report["subjects"].keys() - operators == {
        *("shape_round_trip", "tensor_round_trip", "case_round_trip", "graph_modes"),
        *("optimizer_values", "optimizer_resume", "cursor_resume", "device_round_trip"),
        *("symbol_round_trip", "executor_modes", "executor_sequences", "custom_op"),
        *("fused_kernels", "call_sequences", "trainer_resume", "loader_resume"),
    }


def test_the_kernels_on_a_gpu():
    result = tensorvet("check", "cuda", "--strict")
    if "no usable CUDA device" in result.err:
        assert result.status == 2
        pytest.skip("there is no GPU")
    assert result.status == 0, result.out


def test_a_sound_softmax_passes():
    result = check_adapter(SOFTMAX, "--cases", 10_000, "--strict", AMPLE_TIME)
    assert result.status == 0
    assert result.report["cases"]["passed"] == 10_000


def test_numpy_agrees_with_the_reference_on_the_operators_that_it_binds():
    adapter = Path(__file__).parent / "adapters/numpy_ops.py"
    result = tensorvet("check", adapter, "--python", sys.executable, "--cases", 43_500)
    assert result.status == 0, result.out
    subjects = result.report["subjects"]
    # A newer operator has its second opinion from ONNX's own tests, in test_onnx_nodes.py.
    assert len(subjects) >= 103
    for tally in subjects.values():
        assert tally["unsupported"] == 0
        assert tally["passed"] > 280


def test_an_unshifted_softmax_is_one_small_finding_that_replays():
    result = check_adapter(UNSHIFTED, "--cases", 100)
    finding = result.finding
    assert (finding["kind"], finding["ops"]) == ("value", ["Softmax"])
    assert (finding["dtypes"], finding["repeats"]) == (["float32"], True)
    assert result.case_of(finding)["inputs"][0]["shape"] == [1]

    case = result.folder / finding["case"]
    assert f"tensorvet replay {case}" in result.out
    assert tensorvet("replay", case, "--python", sys.executable).finding["id"] == finding["id"]
    assert tensorvet("replay", result.folder, "--backend", "reference").status == 0


def test_findings_do_not_depend_on_jobs_and_their_ids_not_on_the_seed():
    one = check_adapter(UNSHIFTED, "--cases", 300, AMPLE_TIME, "--out", "one")
    two = check_adapter(UNSHIFTED, "--cases", 300, AMPLE_TIME, "--out", "two", "--jobs", 2)
    assert one.report["findings"] == two.report["findings"]
    assert one.report["cases"] == two.report["cases"]
    assert check_adapter(UNSHIFTED, "--cases", 300, "--seed", 5).finding["id"] == one.finding["id"]


@pytest.mark.parametrize("block", [1024, 4096])
@pytest.mark.parametrize(
    ("op", "fold"), [("ReduceSum", "sum("), ("ReduceMax", "max(initial=-np.inf,")]
)
def test_a_default_run_finds_a_tail_lost_from_a_long_axis(op, fold, block):
    source = f"""
        @tensorvet.op("{op}", dtypes=["float32"])
        def fold(x, axes, *, keepdims):
            axes = [a % x.ndim for a in (range(x.ndim) if axes is None or not len(axes) else axes)]
            x = x[tuple(slice({block} if a in axes else None) for a in range(x.ndim))]
            return x.{fold} axis=tuple(axes), keepdims=bool(keepdims))
    """
    assert "a long axis" in check_adapter(source).findings[0]["needs"]


def test_a_convention_fails_only_under_strict():
    ignores_nan = 'tensorvet.op("Max", dtypes=["float32"])(lambda a, b: np.fmax(a, b))'
    lenient = check_adapter(ignores_nan)
    assert lenient.status == 0
    assert {each["kind"] for each in lenient.report["findings"]} == {"convention"}
    assert check_adapter(ignores_nan, "--strict").status == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--op", "softmax"], "unknown operator 'softmax'"),
        (["--op", "RotaryEmbedding"], "the backend has no RotaryEmbedding"),
        (["--op", "Add", "--dtype", "uint64"], "the backend has no Add for uint64"),
        (["--dtype", "float"], "unknown dtype 'float'"),
        (["--property", "values"], "unknown property 'values'"),
        (["--seed", "x"], "--seed takes a whole number"),
        (["--time", "nan"], "not a positive number"),
        (["--time", "5s"], "with no unit"),
        (["--cases", "-1"], "not a positive number"),
        (["--set", "fast"], "--set takes KEY=VALUE"),
        (["--set", "a=b"], "cuda-host has no setting 'a'"),
        (["--out", "/dev/null/x"], "cannot make the folder"),
        (["torhc"], "unknown backend 'torhc'"),
        (["missing.py"], "cannot read missing.py: No such file"),
        (["onnxruntime", "--python", "/no/python"], "cannot run /no/python"),
        (["onnxruntime", "--python", sys.executable], "needs the module onnxruntime"),
    ],
)
def test_what_cannot_run_says_why(arguments, words):
    assert tensorvet("check", *arguments).is_refusal(words)


def test_lists_are_one_name_a_line():
    properties = tensorvet("list", "properties").out.splitlines()
    targets = tensorvet("list", "targets").out.splitlines()
    assert "operator_values" in properties
    assert set(properties) < set(targets)
    assert {*targets, "known", "regressions"} == {path.name for path in ROOT.glob("corpus/*/")}
    assert {"cuda-host", "onnxruntime"} < set(tensorvet("list", "backends").out.splitlines())
