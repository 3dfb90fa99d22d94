import sys
from pathlib import Path

from conftest import tensorvet
from onnx_nodes import all_node_tests

# Its stored answer has four decimal places.
ROUNDED = "test_averagepool_2d_ceil_last_window_starts_on_pad"


def test_onnxs_own_answers_lie_within_the_references_bounds():
    operators = tensorvet("list", "ops").out.split()
    Path("cases").mkdir()
    covered = set()
    for number, test in enumerate(all_node_tests()):
        if test.is_in_scope(operators):
            Path(f"cases/{test.folder.name}.json").write_text(test.case(number))
            covered.add(test.graph.node[-1].op_type)
    assert covered == set(operators)
    adapter = Path(__file__).parent / "adapters/onnx_answers.py"
    result = tensorvet(
        "replay", "cases", "--backend", adapter, "--python", sys.executable, "--strict"
    )
    assert ROUNDED in result.out
    assert "y[0, 0, 0, 0] is 0.1511, expected 0.15105554" in result.finding["summary"]
    # One test rounds a quotient that is within its bound of a half.
    counts = {"passed": 986, "failed": 1, "undetermined": 1, "unsupported": 0, "skipped": 0}
    assert result.report["cases"] == counts
