import pickle
import sys
from pathlib import Path

from conftest import tensorvet
from onnx_nodes import all_node_tests

# Its stored answer has four decimal places.
ROUNDED = "test_averagepool_2d_ceil_last_window_starts_on_pad"
# Its divisor counts cells beyond the padding. onnx 1.21, ONNX Runtime and PyTorch do not.
OVERHANGING = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def test_onnxs_own_answers_lie_within_the_references_bounds():
    operators = tensorvet("list", "ops").out.split()
    Path("cases").mkdir()
    tests = [test for test in all_node_tests() if test.is_in_scope(operators)]
    for number, test in enumerate(tests):
        Path(f"cases/{test.test.name}.json").write_text(test.case(number))
    Path("answers.pickle").write_bytes(pickle.dumps([test.answers() for test in tests]))
    assert {test.graph.node[-1].op_type for test in tests} == set(operators)
    adapter = Path(__file__).parent / "adapters/onnx_answers.py"
    result = tensorvet(
        "replay", "cases", "--backend", adapter, "--python", sys.executable, "--strict"
    )
    overhanging, rounded = result.findings
    assert ROUNDED in result.out
    assert "y[0, 0, 0, 0] is 0.1511, expected 0.15105554" in rounded["summary"]
    assert OVERHANGING in result.out
    assert "217 of 729 elements differ" in overhanging["summary"]
    # Two tests divide a rounding error by nearly zero.
    counts = {
        "passed": len(tests) - 4,
        "failed": 2,
        "undetermined": 2,
        "unsupported": 0,
        "skipped": 0,
    }
    assert result.report["cases"] == counts
    assert len(tests) >= 1063
