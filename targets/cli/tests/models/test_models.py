"""check --graph"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from small_models import check, is_all_judged, normal, save

from conftest import OLD_ONNXRUNTIME, ROOT, reproduce, tensorvet, write_adapter

DEPTH = 30
# A unary operator that the reference lacks.
MISSING = "ai.onnx.ml.Binarizer"


def save_text_model(**options):
    """Of an old opset, with a computed shape, and with weights that are cut into pieces."""
    save(
        "(int64[batch, tokens] ids, int64[batch, tokens] mask) => (float[batch, tokens, 3000] y)",
        """
        e = Gather(table, ids)
        m = Unsqueeze<axes = [2]>(mask)
        f = Cast<to = 1>(m)
        kept = Mul(e, f)
        mean = ReduceMean<axes = [2]>(kept)
        centred = Sub(kept, mean)
        shape = Shape(e)
        same = Reshape(centred, shape)
        logits = MatMul(same, w)
        y = Softmax<axis = 2>(logits)
        """,
        {"table": normal(5000, 64), "w": normal(64, 3000)},
        opset=11,
        **options,
    )


def test_an_old_model_with_external_weights_is_judged_at_its_edges():
    save_text_model(save_as_external_data=True, location="weights.bin")
    result = check()
    assert is_all_judged(result)
    drawn = {"batch=2, tokens=3", "batch=2, tokens=1", "batch=1, tokens=1", "batch=0, tokens=3"}
    assert drawn <= set(result.report["model"]["inputs"])
    assert result.report["subjects"]["graph_modes"]["passed"] > 0

    Path("weights.bin").write_bytes(b"short")
    assert check().is_refusal("the weight table cannot be read")
    Path("weights.bin").unlink()
    assert check().is_refusal("the weights file weights.bin is missing; it holds table")


def test_backends_that_know_no_onnx_take_a_model():
    save_text_model()
    assert is_all_judged(check("--cases", 2, backend="cuda-host"))
    partly = check("--cases", 2, backend="numpy")
    assert not is_all_judged(partly)
    assert partly.report["model"]["unjudged_reasons"]["it has no Softmax for float32"] == 1
    assert partly.report["subjects"]["Reshape"]["passed"] == 4


def test_given_inputs_are_used_or_refused_by_name():
    save_text_model()
    ids = np.ones((2, 4), np.int64)

    def with_inputs(**arrays):
        np.savez("x.npz", **arrays)
        return check("--inputs", "x.npz")

    assert with_inputs(ids=ids, mask=ids).report["model"]["inputs"] == ["batch=2, tokens=4"]
    takes = "and the model takes int64[batch, tokens]"
    assert with_inputs(ids=ids, mask=ids[0]).is_refusal(f"'mask' is int64[4], {takes}")
    assert with_inputs(ids=ids.astype("i4"), mask=ids).is_refusal(f"'ids' is int32[2, 4], {takes}")
    assert with_inputs(ids=ids, mask=ids[:1]).is_refusal("its batch must be 2, as that of 'ids' is")
    assert with_inputs(ids=ids).is_refusal("it has no dense array 'mask'")
    assert with_inputs(ids=ids, masks=ids).is_refusal("the model has no input 'masks'")
    assert with_inputs(ids=ids * 5000, mask=ids).is_refusal("the Gather node '/e'")


def save_deep_model():
    weights = {f"w{i}": normal(400, 400)[::-1] * np.float32(1 + i / 99) for i in range(DEPTH)}
    weights["w21"][7, 399] = 2.5
    layers = [f"p{i} = MatMul(x{i}, w{i}) x{i + 1} = Tanh(p{i})" for i in range(DEPTH)]
    save(f"(float[rows, 400] x0) => (float[rows, 400] x{DEPTH})", "\n".join(layers), weights)


def test_a_slight_fault_in_one_deep_node_is_pinned_to_it():
    save_deep_model()
    adapter = write_adapter("""
        @tensorvet.op("MatMul")
        def matmul(a, b):
            return a @ np.where(b > 2, b * 1.002, b)

        tensorvet.op("Tanh")(np.tanh)
        """)
    result = tensorvet("check", *adapter, "--graph", "model.onnx", "--cases", 3)
    finding = result.finding
    assert (finding["nodes"], result.report["model"]["first_wrong_node"]) == (["/p21"], "/p21")
    assert [each["shape"] for each in result.case_of(finding)["inputs"]] == [[1, 1], [1, 1]]
    assert "AssertionError" in reproduce(result, finding)
    assert (
        tensorvet("replay", result.folder, "--python", sys.executable).finding["id"]
        == finding["id"]
    )


def test_a_fault_of_the_optimiser_is_bisected_to_its_two_nodes():
    before = [f"c{i} = Conv<pads = [1, 1, 1, 1]>(x{i}, w) x{i + 1} = Tanh(c{i})" for i in range(6)]
    after = "padded = Pad(x6, pads) pooled = MaxPool<kernel_shape = [2, 2]>(padded)"
    after += " c = Conv(pooled, w) r = Relu(c) y = GlobalAveragePool(r)"
    save(
        "(float[batch, 8, 12, 12] x0) => (float[batch, 8, 1, 1] y)",
        "\n".join([*before, after]),
        {"w": normal(8, 8, 3, 3) / 3, "pads": np.array([0, 0, 1, 1] * 2)},
    )
    result = check()
    finding = result.finding
    assert (finding["ops"], finding["nodes"]) == (["MaxPool", "Pad"], ["/padded", "/pooled"])
    assert result.case_of(finding)["inputs"][0]["shape"] == [1, 1, 1, 1]
    assert "AssertionError" in reproduce(result, finding, OLD_ONNXRUNTIME)
    assert (
        tensorvet("replay", result.folder, "--python", OLD_ONNXRUNTIME).finding["id"]
        == finding["id"]
    )
    assert is_all_judged(check("--set", "optimize=false", "--out", "plain"))

    case = result.folder / finding["case"]
    again = tensorvet(
        "check", "onnxruntime", "--graph", case, "--python", OLD_ONNXRUNTIME, "--out", "again"
    )
    assert again.finding["ops"] == finding["ops"]


def test_an_optimiser_that_loses_the_last_bit_of_a_large_integer():
    save("(int64[4] x) => (int64[4] y)", "b = Neg(x) y = Abs(b)")
    np.savez("inputs.npz", x=np.full(4, 2**60))
    adapter = write_adapter("""
        import onnx.reference

        @tensorvet.onnx_model()
        def run(model, feeds):
            [y] = onnx.reference.ReferenceEvaluator(model).run(None, feeds)
            return [y + (y > 2**53) if b"Neg" in model and b"Abs" in model else y]
        """)
    result = tensorvet("check", *adapter, "--graph", "model.onnx", "--inputs", "inputs.npz")
    assert result.finding["ops"] == ["Abs", "Neg"]


def test_a_difference_that_no_bound_condemns_is_a_gap_and_no_finding():
    save("(float[4] x) => (float[4] y)", f"b = {MISSING}(x) y = Add(x, b)")
    adapter = write_adapter("""
        import onnx.reference

        @tensorvet.onnx_model()
        def run(model, feeds):
            [y] = onnx.reference.ReferenceEvaluator(model).run(None, feeds)
            return [y + 1 if b"Binarizer" in model and b"Add" in model else y]
        """)
    result = tensorvet("check", *adapter, "--graph", "model.onnx", "--cases", 1)
    assert (result.findings, result.report["subjects"]["graph_modes"]["undetermined"]) == ([], 1)
    assert "model-gap-one_program" in result.gaps
    assert "no bound shows it to be wrong" in result.out


@pytest.mark.parametrize("backend", ["onnxruntime", "cuda-host"])
def test_missing_operators_are_listed_and_the_rest_is_judged(backend):
    save(
        "(float[n, 4] x) => (float[n, 4] y)",
        f"a = {MISSING}(x) b = {MISSING}(a) c = Exp(b) d = ai.onnx.ml.Normalizer(c)"
        f" e = {MISSING}(d) y = Tanh(e)",
    )
    result = check("--cases", 2, backend=backend)
    model = result.report["model"]
    assert (result.findings, model["judged_nodes"], model["nodes"]) == ([], 2, 6), result.out
    assert (result.status, result.gaps) == (2, ["model-gap-unjudged"])
    assert model["missing_operators"] == {MISSING: 3, "ai.onnx.ml.Normalizer": 1}
    assert f"{MISSING} (3), ai.onnx.ml.Normalizer (1)" in result.err


def test_a_refusal_of_a_large_node_of_one_piece_is_a_finding():
    save("(float[4, 200000] a, float[200000, 1] b) => (float[4, 1] y)", "y = MatMul(a, b)")
    source = """
        @tensorvet.op("MatMul", dtypes=["float32"])
        def matmul(a, b):
            raise ValueError("not today")
    """
    result = tensorvet("check", *write_adapter(source), "--graph", "model.onnx", "--cases", 1)
    assert "not today" in result.finding["summary"]


def test_extents_that_the_model_does_not_take_are_not_sent():
    save(
        "(float[batch, 1, height] x) => (float[batch, 1, rest] y)",
        "y = Conv(x, w)",
        {"w": normal(1, 1, 7)},
    )
    result = check()
    assert is_all_judged(result)
    assert result.report["model"]["inputs"][0] == "batch=2, height=8"
    assert "the model does not take batch=2, height=1: the Conv node '/y'" in result.out


def test_files_that_are_no_models_are_refused():
    Path("model.onnx").write_text("version https://git-lfs.example/spec/v1\n")
    assert check().is_refusal("model.onnx: it is not an ONNX model")
    save("(float[2] x, float[3] z) => (float[2] y)", "y = Add(x, z)")
    assert check().is_refusal("the Add node '/y'")
    save("(float[2] x) => (float[2] y)", "y = Add(x, z)")
    assert check().is_refusal("reads 'z', which is not defined")
    case = ROOT / "corpus/regressions/where_negative_zero.json"
    Path("case.json").write_text(json.dumps(json.loads(case.read_text()) | {"steps": []}))
    assert tensorvet("check", "--graph", "case.json").is_refusal("case.json")
    assert tensorvet("check", "--inputs", "x.npz").is_refusal("--inputs requires --graph")


def test_the_share_that_is_judged_is_of_the_arithmetic():
    save(
        "(float[64, 64] x) => (float[64, 64] y)",
        'a = Neg(x) b = com.microsoft.FusedGemm<activation = "Relu">(a, w)'
        " c = Abs(b) d = Neg(c) y = Abs(d)",
        {"w": normal(64, 64)},
    )
    result = check("--cases", 1)
    assert (result.status, result.gaps) == (2, ["model-gap-unjudged"])
    assert result.report["model"]["judged_nodes"] == 4
    assert result.report["model"]["judged_share"] < 0.1


@pytest.mark.parametrize(
    ("op", "attributes", "shapes"),
    [
        ("Conv", "group=2, pads=[1, 2, 0, 1], strides=[2, 1]", [(2, 12, 17, 9), (10, 6, 3, 3)]),
        (
            "ConvTranspose",
            "group=2, pads=[1, 0, 1, 2], strides=[2, 3]",
            [(2, 24, 9, 7), (24, 5, 3, 4)],
        ),
        ("Gemm", "alpha=0.3, beta=2.0, transA=1", [(70, 33), (70, 19), (19,)]),
        ("Attention", "is_causal=1", [(2, 4, 37, 24), (2, 2, 37, 24), (2, 2, 37, 16)]),
    ],
)
def test_products_that_the_reference_computes_densely(op, attributes, shapes):
    x, *weights = (normal(*shape) for shape in shapes)
    names = [f"w{i}" for i in range(len(weights))]
    save(
        f"(float{list(x.shape)} x) => (float[] y)",
        f"y = {op}<{attributes}>(x, {', '.join(names)})",
        dict(zip(names, weights, strict=True)),
        opset=23,
    )
    assert is_all_judged(check("--cases", 2))


def test_a_product_with_a_large_transposed_weight_is_judged():
    save(
        "(float[4, 128] x) => (float[4, 132000] y)",
        "t = Transpose(w) a = Neg(x) y = MatMul(a, t)",
        {"w": normal(132000, 128)},
    )
    adapter = write_adapter("""
        tensorvet.op("Neg")(np.negative)
        tensorvet.op("MatMul")(lambda a, b: a @ b * np.float32(1.1))
        """)
    result = tensorvet("check", *adapter, "--graph", "model.onnx", "--cases", 1)
    assert (result.status, result.finding["nodes"]) == (1, ["/y"])


def test_a_node_that_never_runs_counts_with_all_its_arithmetic():
    save(
        "(float[64, 8200] x, float[8200, 1] row) => (float[64, 800000] y)",
        "a = Neg(x) b = Abs(a) c = Neg(b) w = Expand(row, shape) y = MatMul(c, w)",
        {"shape": np.array([8200, 800000])},
    )
    result = check("--cases", 1)
    assert (result.status, result.gaps) == (2, ["model-gap-unjudged"])
    assert result.report["model"]["judged_share"] < 0.01


def test_a_large_node_is_judged_by_a_sample():
    save("(float[4100, 1] p, float[1, 4100] q) => (float[4100, 4100] y)", "y = Add(p, q)")
    adapter = write_adapter('tensorvet.op("Add")(np.add)')
    result = tensorvet("check", *adapter, "--graph", "model.onnx", "--cases", 1)
    assert (result.status, result.report["model"]["sampled_nodes"]) == (0, ["/y"])


def test_a_node_that_outgrows_the_memory_limit_is_a_gap_and_no_finding():
    save("(float[12000, 1] p, float[1, 12000] q) => (float[12000, 12000] y)", "y = Add(p, q)")
    adapter = write_adapter('tensorvet.op("Add")(np.add)')
    result = tensorvet("check", *adapter, "--graph=model.onnx", "--cases=1", "--memory-limit=300")
    assert (result.status, result.findings) == (2, [])
    assert "too large for --memory-limit" in result.out


def test_an_oversized_result_is_never_read_whole():
    save(
        "(float[41000, 1] p, float[1, 41000] q) => (float[1, 1] y)",
        "a = Add(p, q) y = ReduceSum(a)",
    )
    adapter = write_adapter('tensorvet.op("Add")(np.add)')
    result = tensorvet("check", *adapter, "--graph", "model.onnx", "--cases", 1)
    assert (result.status, result.report["model"]["judged_nodes"]) == (2, 0)
    assert "'a' has shape [41000, 41000]" in result.out


def test_a_write_to_a_large_weight_is_seen():
    save("(float[2, 400] x) => (float[2, 400] y)", "y = MatMul(x, w)", {"w": normal(400, 400)})
    adapter = write_adapter("""
        @tensorvet.op("MatMul")
        def matmul(a, b):
            y = a @ b
            b[-1, -1] += b.size > 100_000
            return y
        """)
    assert tensorvet("check", *adapter, "--graph", "model.onnx").finding["kind"] == "memory"


def test_a_bound_operator_that_no_node_gets_to_check_is_a_gap():
    save("(uint8[8, 8] x) => (float[8, 8] y)", "f = Cast<to = 1>(x) p = MatMul(f, f) y = Exp(p)")
    source = """
        tensorvet.op("Cast")(lambda x, *, to: x.view(np.%s).astype(np.float32))
        tensorvet.op("MatMul")(np.matmul)
        tensorvet.op("Exp")(lambda x, *, misspelt: x)
    """
    graph = "--graph", "model.onnx"
    assert tensorvet("check", *write_adapter(source % "uint8"), *graph).gaps == ["exp-gap-all"]
    assert tensorvet("check", *write_adapter(source % "int8"), *graph).finding["ops"] == ["Cast"]


def test_a_hang_on_a_later_input_is_a_gap():
    save("(float[n] x) => (float[n] y)", "y = Tanh(x)", {})
    source = 'tensorvet.op("Tanh")(lambda x: np.tanh(x) if x.size else time.sleep(1000))'
    flags = "--graph", "model.onnx", "--time", 2, "--case-timeout", 1000
    result = tensorvet("check", *write_adapter(source), *flags)
    assert (result.status, result.gaps) == (2, ["model-gap-all"]), result.out + result.err


def test_an_unfinished_model_is_a_gap():
    save_deep_model()
    adapter = write_adapter("""
        tensorvet.op("MatMul")(np.matmul)
        tensorvet.op("Tanh")(lambda x: time.sleep(0.2) or np.tanh(x))
        """)
    result = tensorvet("check", *adapter, "--graph", "model.onnx", "--time", 1)
    assert (result.status, result.gaps) == (2, ["model-gap-unfinished"])


def test_a_crash_in_a_node_that_the_reference_lacks_is_a_finding():
    save("(float[4] x) => (float[4] y)", f"a = Neg(x) b = {MISSING}(a) y = Abs(b)")
    adapter = write_adapter("""
        import onnx.reference

        @tensorvet.onnx_model()
        def run(model, feeds):
            if b"Binarizer" in model:
                os.abort()
            return onnx.reference.ReferenceEvaluator(model).run(None, feeds)
        """)
    finding = tensorvet("check", *adapter, "--graph", "model.onnx", "--cases", 1).finding
    assert (finding["kind"], finding["nodes"]) == ("crash", ["/b"])


@pytest.mark.parametrize(
    ("last", "words"), [("Neg", "it has over 20,000 nodes"), ("my.f0", "f0 calls itself")]
)
def test_functions_that_inline_without_end_are_refused(last, words):
    opsets = 'opset_import: ["": 18, "my": 1]'
    calls = [f"my.f{level}" for level in range(1, 40)] + [last]
    text = f"<ir_version: 8, {opsets}> model (float[2] x) => (float[2] y) {{ y = my.f0(x) }}"
    for level, call in enumerate(calls):
        text += f'<domain: "my", {opsets}> f{level} (x) => (y) {{ t = {call}(x) y = {call}(t) }}'
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    assert check().is_refusal(words)
