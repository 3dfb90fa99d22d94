import sys
from pathlib import Path

from conftest import tensorvet
from onnx_nodes import all_node_tests


def test_onnxs_own_answers_lie_within_the_references_bounds():
    operators = tensorvet("list", "ops").out.split()
    Path("cases").mkdir()
    for number, test in enumerate(all_node_tests()):
        if test.is_in_scope(operators):
            Path(f"cases/{test.folder.name}.json").write_text(test.case(number))
    adapter = Path(__file__).parent / "adapters/onnx_answers.py"
    result = tensorvet(
        "replay", "cases", "--backend", adapter, "--python", sys.executable, "--strict"
    )
    assert result.status == 0, result.out + result.err
    assert result.report["cases"]["passed"] == len(list(Path("cases").iterdir())), result.out
    assert sorted(result.report["subjects"]) == sorted(operators)
