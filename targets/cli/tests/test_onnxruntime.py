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


def wrong_graph(ops, cases):
    """The finding of a wrong value that needs all of these operators."""
    selection = [word for op in ops for word in ("--op", op)]
    selection += ["--property", "graph_modes", "--dtype", "float32", "--cases", cases]
    result = tensorvet("check", "onnxruntime", *PYTHON, *selection, "--jobs", 2, "--out", ops[0])
    return result, next(it for it in result.findings if (it["kind"], it["ops"]) == ("value", ops))


def test_graph_modes_finds_the_optimisers_defects():
    products, transposed = wrong_graph(["Add", "MatMul", "Transpose"], 1500)
    assert "a hidden intermediate" in transposed["explanation"]
    pools, padded = wrong_graph(["MaxPool", "Pad"], 500)
    assert "expected 0" in padded["summary"]
    assert "Pad" in pools.report["wrong_alone"]

    cases = [products.folder / transposed["case"], pools.folder / padded["case"]]
    assert tensorvet("replay", *cases, *PYTHON, "--set", "opset=21", "--out", "new").status == 0
