"""What exporters and quantizers really write."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from small_models import check, is_all_judged, normal, save

from conftest import write_adapter

BRANCHES = """
    total = ReduceSum<keepdims = 0>(x)
    zero = Constant<value = float {0}>()
    is_positive = Greater(total, zero)
    y = If(is_positive) <then_branch = yes () => (float[] t) { t = Neg(x) },
                         else_branch = no () => (float[] f) { f = Exp(x) }>
    """
LOOP = """
    turns = Constant<value = int64 {3}>()
    last, y = Loop(turns, "", x) <body = turn (int64 i, bool on, float[] s) =>
        (bool still, float[] next, float[] each)
        { still = Identity(on) next = Tanh(s) each = Exp(next) }>
    """
SEQUENCE = """
    parts = SplitToSequence<axis = 1>(x)
    mapped = SequenceMap(parts) <body = each (float[] part) => (float[] out) { out = Exp(part) }>
    y = ConcatFromSequence<axis = 0>(mapped)
    """


def check_with_fault(fault, *arguments):
    """ONNX Runtime, where `fault` changes the results of a model with the operators `ops`."""
    adapter, *_ = write_adapter(f"""
        import onnx, onnxruntime

        @tensorvet.onnx_model()
        def run(data, feeds):
            model = onnx.load_from_string(data)
            ops = [node.op_type for node in model.graph.node]
            opset = next(each.version for each in model.opset_import if not each.domain)
            results = onnxruntime.InferenceSession(data).run(None, feeds)
            return [y + 1 for y in results] if {fault} else results
        """)
    return check(*arguments, backend=adapter)


@pytest.mark.parametrize("body", [BRANCHES, LOOP, SEQUENCE], ids=["If", "Loop", "SequenceMap"])
def test_nodes_inside_control_flow_are_judged(body):
    save("(float[n, 4] x) => (float[] y)", body)
    assert is_all_judged(check())
    assert check_with_fault("ops == ['Exp']").finding["ops"] == ["Exp"]


def test_a_wrong_branch_is_a_finding_though_each_node_is_right_alone():
    save("(float[n, 4] x) => (float[] y)", BRANCHES)
    result = check_with_fault("'If' in ops")
    assert result.status == 1
    assert all("/y" in each["nodes"] for each in result.findings)


def test_the_backend_gets_a_node_at_the_models_own_opset():
    """Before opset 13, Softmax ran over all the axes from its own on."""
    save("(float[2, 3, 4] x) => (float[2, 3, 4] y)", "y = Softmax<axis = 1>(x)", opset=11)
    assert is_all_judged(check())
    assert check_with_fault("opset == 11").status == 1
    assert check_with_fault("opset != 11").status == 0


def save_decoder():
    save(
        "(float[1, past, 4] cache, float[1, new, 4] x, float[1, total, 1] mask) => (float[] y)",
        "all = Concat<axis = 1>(cache, x) y = Mul(all, mask)",
    )


def test_an_extent_that_is_the_sum_of_two_others_is_found():
    save_decoder()
    result = check()
    assert is_all_judged(result)
    assert "its extents were drawn with 'total' = 'past' + 'new'" in result.report["model"]["notes"]


def test_an_extent_can_be_fixed():
    save_decoder()
    inputs = check("--extent", "past=40").report["model"]["inputs"]
    assert len(inputs) > 3
    assert all("past=40" in each for each in inputs)
    assert check("--extent", "pats=40").is_refusal("pats")
    assert check("--extent", "past=1", "--extent", "past=2").is_refusal("two values")


def test_an_initializer_that_is_also_an_input_may_be_given_or_not():
    save("(float[2] x, float[2] d) => (float[2] y)", "y = Div(x, d)", {"d": normal(2)})
    for arrays in ({"x": normal(2)}, {"x": normal(2), "d": np.ones(2, np.float32)}):
        np.savez("x.npz", **arrays)
        assert is_all_judged(check("--inputs", "x.npz"))


def test_weights_may_lie_behind_a_link():
    options = {"save_as_external_data": True, "location": "weights.bin"}
    save("(float[n, 64] x) => (float[] y)", "y = MatMul(x, w)", {"w": normal(64, 64)}, **options)
    Path("blobs").mkdir()
    Path("weights.bin").rename("blobs/0123")
    Path("weights.bin").symlink_to("blobs/0123")
    assert is_all_judged(check("--cases", 2))


def test_an_unknown_attribute_leaves_only_its_node_unjudged():
    save("(float[4] x) => (float[4] y)", "a = Neg(x) b = Exp(a) y = Abs(b)")
    model = onnx.load("model.onnx")
    model.graph.node[1].attribute.append(onnx.helper.make_attribute("flavour", 1))
    onnx.save(model, "model.onnx")
    model = check("--cases", 1, backend="cuda-host").report["model"]
    assert (model["judged_nodes"], model["nodes"]) == (2, 3)


def test_a_wrong_quantized_product_is_pinned_to_its_node():
    save(
        "(float[n, 32] x) => (float[] y)",
        "q, scale, zero = DynamicQuantizeLinear(x) p = MatMulInteger(q, w, zero)"
        " f = Cast<to = 1>(p) y = Mul(f, scale)",
        {"w": (normal(32, 8) * 50).astype(np.int8)},
    )
    assert is_all_judged(check())
    assert check_with_fault("ops == ['MatMulInteger']").finding["nodes"] == ["/p"]
