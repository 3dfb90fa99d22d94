"""Real defects of the pinned release, 1.24.2."""

from conftest import OLD_ONNXRUNTIME, ROOT, tensorvet

PYTHON = ("--python", OLD_ONNXRUNTIME)


def test_check_finds_the_defects_and_replay_reproduces_them():
    selection = ("--op", "ReduceSum", "--op", "MatMul", "--dtype", "float32")
    result = tensorvet("check", "onnxruntime", *PYTHON, *selection, "--cases", 8000, "--jobs", 2)
    assert result.status == 1

    def found(op, kind, edge):
        [finding] = [
            each
            for each in result.findings
            if (each["ops"], each["kind"]) == ([op], kind)
            and set(each["needs"]) == {"an empty input", edge}
        ]
        return finding["repeats"], [each["shape"] for each in result.case_of(finding)["inputs"]]

    assert found("ReduceSum", "shape", "a negative axis or index") == (True, [[0], [1]])
    assert found("MatMul", "error", "a vector operand") == (True, [[0, 1], [1]])
    assert found("MatMul", "value", "a vector operand") == (False, [[2, 0], [0]])

    replayed = tensorvet("replay", result.folder, *PYTHON)
    assert [each["id"] for each in replayed.findings] == [each["id"] for each in result.findings]


def test_each_stored_defect_still_shows():
    cases = [
        path
        for path in (ROOT / "corpus/regressions").glob("*.json")
        if "onnxruntime 1.24.2" in path.read_text()
    ]
    result = tensorvet("replay", *cases, "--backend", "onnxruntime", *PYTHON, "--case-timeout=1")
    assert result.report["cases"]["failed"] == len(cases) >= 13


def test_the_opset_can_be_fixed():
    case = ROOT / "corpus/regressions/where_negative_zero.json"
    replay = ("replay", case, "--backend", "onnxruntime", *PYTHON, "--set")
    assert tensorvet(*replay, "opset=18").finding["remark"] == "opset 18"
    assert tensorvet(*replay, "opset=9").is_refusal("opset must be one that")


def test_graph_modes_finds_the_optimisers_defects():
    operators = ("Pad", "MaxPool", "Transpose", "MatMul", "Add", "Relu")
    selection = [word for op in operators for word in ("--op", op)]
    selection += ["--property", "graph_modes", "--dtype", "float32", "--cases", 3000]
    result = tensorvet("check", "onnxruntime", *PYTHON, *selection, "--jobs", 2)
    wrong = {tuple(each["ops"]): each for each in result.findings if each["kind"] == "value"}
    assert "a hidden intermediate" in wrong["Add", "MatMul", "Transpose"]["explanation"]
    assert "expected 0" in wrong["MaxPool", "Pad"]["summary"]
    assert "Pad" in result.report["wrong_alone"]

    cases = [
        result.folder / wrong[ops]["case"]
        for ops in [("Add", "MatMul", "Transpose"), ("MaxPool", "Pad")]
    ]
    assert tensorvet("replay", *cases, *PYTHON, "--set", "opset=21", "--out", "new").status == 0
