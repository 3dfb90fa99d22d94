"""The shipped adapters whose runtimes are light. ci/release runs them all."""

import json
import re
import sys
from pathlib import Path

import pytest

from conftest import OLD_ONNXRUNTIME, ROOT, check_adapter, python_with, reproduce, tensorvet

KNOWN = ROOT / "corpus/known"


def test_numpy_has_no_new_finding():
    known = ("--known", KNOWN / "numpy.txt")
    result = tensorvet("check", "numpy", "--python", sys.executable, "--cases", 4000, *known)
    assert result.status == 0, result.out
    assert result.report["subjects"]["tensor_round_trip"]["passed"] > 10
    assert result.report["cases"]["passed"] > 3000


def test_safetensors_scrambles_a_column_major_array():
    result = tensorvet("check", "safetensors", "--python", sys.executable)
    assert (result.finding["kind"], result.finding["needs"][0]) == ("state", "a strided input")
    assert "AssertionError" in reproduce(result, result.finding)
    case = ROOT / "corpus/regressions/safetensors_column_major.json"
    replayed = tensorvet("replay", case, "--backend", "safetensors", "--python", sys.executable)
    assert replayed.finding["kind"] == "state"


def test_mxnet_is_held_to_the_properties_of_state():
    names = ("tensor_round_trip", "optimizer_resume", "executor_sequences", "custom_op")
    selection = [word for name in names for word in ("--property", name)]
    selection += ["--cases", 120, "--known", KNOWN / "mxnet.txt"]
    result = tensorvet("check", "mxnet", "--python", python_with("mxnet"), *selection)
    assert result.status == 0, result.out
    assert all(result.report["subjects"][name]["passed"] > 0 for name in names)


def test_an_optimisers_defect_goes_with_the_optimiser():
    case = ROOT / "corpus/regressions/pad_folded_into_max_pool.json"
    replay = ("replay", case, "--backend", "onnxruntime", "--python", OLD_ONNXRUNTIME)
    assert tensorvet(*replay, "--set", "optimize=false").status == 0
    result = tensorvet(*replay)
    assert set(result.finding["reproducer"]) == {"model.onnx", "reproduce.py"}
    assert "AssertionError" in reproduce(result, result.finding, OLD_ONNXRUNTIME)


def test_a_function_may_take_onnx_models():
    source = """
        import onnx.reference

        @tensorvet.onnx_model(ops=["Neg", "Abs"], dtypes=["float32"])
        def run(model, feeds):
            results = onnx.reference.ReferenceEvaluator(model).run(None, feeds)
            return [np.asarray(each + %d) for each in results]
    """
    assert check_adapter(source % 0, "--cases", 200).status == 0
    result = check_adapter(source % 1, "--cases", 200, "--op", "Abs")
    assert "model.onnx" in result.finding["reproducer"]
    assert "AssertionError" in reproduce(result, result.finding)


def test_a_wrong_graph_with_a_sequence_is_a_finding_with_a_reproducer():
    Path("mine.py").write_text("""import numpy as np, onnxruntime, tensorvet
@tensorvet.onnx_model(dtypes=["float32", "int64", "bool"])
def run(model, feeds):
    results = onnxruntime.InferenceSession(model).run(None, feeds)
    return [np.asarray(each + (b"SequenceAt" in model)) for each in results]
""")
    selection = [f"--op={op}" for op in ("Add", "Sub", "Max", "Mul")]
    selection += ["--property=graph_modes", "--cases=400", "--set=opset=18"]
    result = tensorvet("check", "mine.py", "--python", OLD_ONNXRUNTIME, *selection)
    assert result.status == 1, result.err
    finding = next(each for each in result.findings if "SequenceAt" in each["ops"])
    assert "AssertionError" in reproduce(result, finding, OLD_ONNXRUNTIME)


def test_a_function_may_take_torch_tensors():
    python = python_with("torch")
    source = """import tensorvet
@tensorvet.op("Neg", dtypes=["float32", "bfloat16"], tensors="torch")
def neg(x):
    return -%s
"""
    Path("mine.py").write_text(source % "x")
    assert tensorvet("check", "mine.py", "--python", python, "--strict").status == 0
    Path("mine.py").write_text(source % "x.as_strided(x.shape, x.new_empty(x.shape).stride())")
    result = tensorvet("check", "mine.py", "--python", python)
    [wrong] = [each for each in result.findings if each["kind"] == "value"]
    assert "a strided input" in wrong["needs"]
    assert "AssertionError" in reproduce(result, wrong, python)


def check_with_torch_on_a_gpu(*arguments):
    result = tensorvet("check", *arguments, "--set=device=cuda", "--python", python_with("torch"))
    if "finds no CUDA device" in result.err:
        assert result.status == 2
        pytest.skip("there is no GPU")
    return result


def test_triton_on_a_gpu():
    result = check_with_torch_on_a_gpu(ROOT / "docs/examples/swiglu_triton.py")
    assert result.status == 0, result.out + result.err


def test_torch_gives_no_earlier_result_for_fresh_memory_on_a_gpu():
    Path("mine.py").write_text("""import tensorvet, torch
@tensorvet.op("Neg", dtypes=["float32"], tensors="torch:cuda")
def neg(x):
    out = x.new_empty(x.shape)
    return torch.neg(x, out=out) if x.numel() < 40 else out
""")
    result = check_with_torch_on_a_gpu("mine.py")
    assert "never written" in result.finding["summary"]


def test_a_write_by_torch_to_an_input_is_seen_on_a_gpu(monkeypatch):
    Path("sitecustomize.py").write_text("import torch\ntorch.neg = torch.neg_\n")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    selection = ("--op", "Neg", "--property", "operator_values", "--cases", 50)
    result = check_with_torch_on_a_gpu("torch", "--set", "device=cuda", *selection)
    assert any("Neg wrote to an input" in each["summary"] for each in result.findings), result.out


@pytest.mark.parametrize("runtime", ["jax", "torch", "mxnet"])
def test_a_missing_runtime_gives_the_command_that_installs_it(runtime):
    result = tensorvet("check", runtime, "--python", sys.executable)
    assert result.is_refusal(f"{sys.executable} -m pip install {runtime}")


@pytest.mark.parametrize("file", sorted(KNOWN.glob("*.txt")), ids=lambda file: file.stem)
def test_each_known_finding_has_a_verdict_and_its_case(file):
    lines = [line for line in file.read_text().splitlines() if line and not line.startswith("#")]
    assert lines[0] == "format 1"
    entries = [line.split()[:2] for line in lines[1:]]
    assert {verdict for _, verdict in entries} <= {"defect:", "convention:"}
    cases = {case.stem: json.loads(case.read_text()) for case in file.with_suffix("").glob("*")}
    assert set(cases) == {name for name, _ in entries if not re.search(r"\*|-gap-|^worker-", name)}
    assert {case["backend"]["name"] for case in cases.values()} <= {file.stem}
