import pickle
import re
import sys
from pathlib import Path

from conftest import tensorvet
from onnx_nodes import all_node_tests

# docs/operators.md gives the reason for each of these three lists.
REFUSED = re.compile("test_scan_sum|test_range_b?float(16)?_type_positive_delta_expanded")
DIFFERENT = re.compile(
    "test_averagepool_(2d_ceil_last_window_starts_on_pad|3d_dilations_large_.*_is_1_.*_is_True)"
    "|test_roialign_aligned_|test_(mish|selu|softplus).*_expanded_ver29"
)
UNDETERMINED = re.compile(
    "test_(bernoulli|training_dropout|logcumsumexp.*_expanded|mvn_zero_variance"
    "|dynamicquantizelinear_zero_input|nonmaxsuppression_(identical_boxes|iou_threshold_boundary))"
)
WITHOUT_A_TEST = {
    "ConcatFromSequence",
    "MaxRoiPool",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "SequenceErase",
}


def replayed(tests):
    folder = Path(f"cases-{len(tests)}")
    folder.mkdir()
    for number, test in enumerate(tests):
        (folder / f"{test.test.name}.json").write_text(test.case(number))
    Path("answers.pickle").write_bytes(pickle.dumps([test.answers() for test in tests]))
    adapter = Path(__file__).parent / "adapters/onnx_answers.py"
    return tensorvet("replay", folder, "--backend", adapter, "--python", sys.executable, "--strict")


def test_onnxs_own_answers_lie_within_the_references_bounds():
    tests = [test for test in all_node_tests() if test.is_in_scope()]
    operators = {name for name in tensorvet("list", "ops").out.split() if "." not in name}
    assert set().union(*(test.operators() for test in tests)) == operators - WITHOUT_A_TEST

    taken = [test for test in tests if not REFUSED.match(test.test.name)]
    assert (len(tests), len(taken)) == (2171, 2167)
    result = replayed([test for test in taken if not DIFFERENT.match(test.test.name)])
    assert result.findings == []
    assert all(UNDETERMINED.match(gap["id"]) for gap in result.report["gaps"])
    assert {op for each in result.report["findings"] for op in each["ops"]} == {"Cast", "CastLike"}
    counts = {"passed": 2122, "failed": 12, "undetermined": 23, "unsupported": 0, "skipped": 0}
    assert result.report["cases"] == counts

    result = replayed([test for test in taken if DIFFERENT.match(test.test.name)])
    assert (result.report["cases"]["failed"], result.report["cases"]["passed"]) == (10, 0)
    [overhanging] = [each for each in result.findings if each["kind"] == "value"]
    assert "217 of 729 elements differ" in overhanging["summary"]
    assert {each["kind"] for each in result.findings} == {"value", "accuracy"}
