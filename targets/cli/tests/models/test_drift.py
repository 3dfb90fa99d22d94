"""check --graph MODEL --against ORIGINAL"""

import re

import numpy as np
import pytest
from small_models import check, normal, save

SIGNATURE = "(float[64, 32] x) => (float[64, 32] y)"
AGAINST = ("--against", "original.onnx", "--cases", 1)


def save_original(gain=1):
    weights = {"v": normal(32, 32) * gain, "w": normal(32, 32).T / gain}
    save(SIGNATURE, "p = MatMul(x, v) r = Relu(p) y = MatMul(r, w)", weights, file="original.onnx")
    np.savez("x.npz", x=normal(64, 32) * 8)
    return weights


def save_in_float16(weights):
    body = "h = Cast<to = 10>(x) p = MatMul(h, v) r = Relu(p) o = MatMul(r, w) y = Cast<to = 1>(o)"
    save(SIGNATURE, body, {name: it.astype(np.float16) for name, it in weights.items()})


def save_quantized(weights, scale):
    save(
        SIGNATURE,
        "p = MatMul(x, v) q = QuantizeLinear(p, scale, zero) d = DequantizeLinear(q, scale, zero)"
        " r = Relu(d) y = MatMul(r, w)",
        weights | {"scale": np.array(scale, np.float32), "zero": np.array(0, np.int8)},
    )


def compare(*arguments):
    result = check(*AGAINST[:2], "--inputs", "x.npz", *arguments)
    drift = result.report["model"]["drift"]
    return result, {each["node"]: each for each in drift["nodes"]}, drift["output_errors"]["y"]


def test_a_sound_conversion_passes_and_its_error_can_be_limited():
    save_in_float16(save_original())
    result, nodes, error = compare()
    assert result.status == 0
    assert 1e-4 < error < 2e-3
    assert nodes["/r"]["added"] == 0 < nodes["/r"]["error"]
    assert "<svg" in (result.folder / "report.html").read_text()
    assert compare("--max-error", 0.01)[0].status == 0
    limited = compare("--max-error", 1e-5)[0]
    assert "above --max-error" in limited.finding["summary"]
    assert re.search(r"tensorvet check .* --against \S+ --max-error=1e-05", limited.out)


def test_an_overflow_is_a_finding_at_its_node():
    save_in_float16(save_original(gain=40000))
    result, _, _ = compare()
    assert result.finding["nodes"] == ["/p"]
    assert "past float16's 65504" in result.finding["summary"]

    alone = check("--inputs", "x.npz")
    assert alone.findings == []
    assert any("overflows" in note for note in alone.report["model"]["notes"])


@pytest.mark.parametrize(("scale", "words"), [(0.004, "'/q' saturates"), (2, "'/q' uses only")])
def test_a_bad_scale_is_named(scale, words):
    weights = save_original()
    save_quantized(weights, 0.05)
    _, nodes, sound_error = compare()
    assert not any(each["cause"] for each in nodes.values())

    save_quantized(weights, scale)
    result, nodes, error = compare()
    assert error > 10 * sound_error
    worst = max(nodes.values(), key=lambda each: each["added"])
    assert worst["node"] == "/r"
    assert words in worst["cause"]
    assert words in result.out


def test_models_that_have_nothing_in_common_are_refused():
    save_original()
    save("(float[4] z) => (float[4] y)", "y = Neg(z)")
    assert check(*AGAINST).is_refusal("no input like the original's 'x'")
    save("(float[64, 32] x) => (float[64, 32] z)", "z = Neg(x)")
    assert check(*AGAINST).is_refusal("none of the original's outputs")
