import sys
from pathlib import Path

import pytest

from conftest import AMPLE_TIME, check_adapter, python_with, tensorvet

MUL = """
    def summed_to(x, shape):
        x = x.sum(tuple(range(x.ndim - len(shape))))
        return x.sum(tuple(i for i, n in enumerate(shape) if n == 1), keepdims=True)

    @tensorvet.gradient("Mul", dtypes=["float32"])
    def mul(dy, a, b, wanted):
        return summed_to(dy * b, a.shape), summed_to(dy * a, b.shape) if wanted[1] else None
"""


def test_a_sound_gradient_passes():
    result = check_adapter(MUL, "--strict", AMPLE_TIME)
    assert (result.status, result.report["cases"]["passed"]) == (0, 509)


def test_a_broadcast_that_is_not_summed_is_one_finding():
    finding = check_adapter(MUL.replace("summed_to(dy * a, b.shape)", "dy * a")).findings[0]
    assert (finding["kind"], finding["property"]) == ("shape", "operator_gradients")
    assert "the gradient" in finding["needs"]


def test_a_product_gradient_that_divides_by_zero_is_found():
    source = """
        @tensorvet.gradient("ReduceProd", dtypes=["float64"])
        def prod(dy, x, axes=None):
            axes = tuple(range(x.ndim) if axes is None or not len(axes) else axes)
            return dy * x.prod(axes, keepdims=True) / x
    """
    result = check_adapter(source)
    assert result.finding["details"] == ["a zero"]
    replayed = tensorvet("replay", result.folder, "--python", sys.executable)
    assert replayed.finding["id"] == result.finding["id"]


LONG_MEAN = """
    def backward(dy, x):
        n, wide = x.shape[-1], dy.astype(np.float32)
        return np.broadcast_to((%s).astype(np.float16), x.shape)

    @tensorvet.fused(
        lambda g, x: g.GlobalAveragePool(x),
        shapes={"x": "[1, 2, n]"},
        dtypes=["float16"],
        extents={"n": [%d]},
        backward=backward,
    )
    def pool(x):
        return x.mean(-1, np.float64, keepdims=True).astype(np.float16)
"""


@pytest.mark.parametrize("count", [30_000, 60_000, 200_000])
@pytest.mark.parametrize(
    ("formula", "kinds"),
    [("wide / n * 1.02", ["accuracy"]), ("wide / n", []), ("dy * np.float16(1 / n)", [])],
)
def test_a_small_float16_gradient_is_judged(formula, kinds, count):
    result = check_adapter(LONG_MEAN % (formula, count), "--cases", 20, AMPLE_TIME)
    assert result.status == len(kinds), result.out + result.err
    assert [each["kind"] for each in result.findings] == kinds


def test_torch_agrees_with_the_references_gradients():
    python = python_with("torch")
    adapter = Path(__file__).parent / "adapters/torch_gradients.py"
    result = tensorvet("check", adapter, "--python", python, "--jobs", 2)
    assert result.status == 0, result.out
    assert all(tally["passed"] > 20 for tally in result.report["subjects"].values())
