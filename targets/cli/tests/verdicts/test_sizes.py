"""Default runs reach real sizes, and say how far they got."""

import re

import pytest

from conftest import check_adapter, python_with, reproduce, tensorvet

DOUBLE = """
    @tensorvet.fused(lambda g, x: x + x, shapes={"x": ["rows", "n"]}, extents={%s})
    def double(x):
        out = x + x
        %s
        return out
"""

RMS_NORM = """
    @tensorvet.fused(
        lambda g, x: x / g.Sqrt(g.ReduceMean(x * x, [-1]) + 1e-3),
        shapes={"x": ["rows", "n"]}, extents={"rows": range(1, 65), "n": range(1, 513)}, %s
    )
    def norm(x):
        wide = x.astype(np.float32)
        squares = (%s).astype(np.float32)
        return (wide / np.sqrt(squares.mean(-1, keepdims=True) + 1e-3)).astype(x.dtype)
"""


def test_a_failure_that_needs_two_long_axes_shrinks_to_them():
    result = check_adapter(DOUBLE % ("", "out[128:, 256:] = 0"), "--sizes=large", "--cases=15")
    assert result.case_of(result.finding)["inputs"][0]["shape"] == [129, 257]
    assert "rows of 129 or more, n of 257 or more" in result.finding["explanation"]


@pytest.mark.parametrize(
    ("extents", "wrong"), [("[8, 1000, 3072]", 3072), ("range(24, 6001, 24)", 6000)]
)
def test_declared_extents_are_drawn(extents, wrong):
    source = DOUBLE % (f'"rows": range(1, 5), "n": {extents}', f"out *= x.shape[1] != {wrong}")
    result = check_adapter(source)
    assert result.case_of(result.finding)["inputs"][0]["shape"] == [1, wrong]


def test_a_kernel_that_is_too_large_for_a_sequence_is_called_in_a_row():
    source = """
        @tensorvet.fused(
            lambda g, x, w: x @ w,
            shapes={"x": ["rows", "h"], "w": ["h", "v"]},
            extents={"rows": range(1, 3), "h": 2048, "v": 20000},
        )
        def head(x, w):
            return x @ w
    """
    result = check_adapter(source)
    assert (result.status, result.report["cases"]["passed"] > 1) == (0, True), result.out
    only_sequences = check_adapter(source, "--property=call_sequences")
    assert only_sequences.is_refusal("call_sequences has no case")


def test_a_failure_past_a_million_elements_replays():
    source = """
        @tensorvet.op("Neg", dtypes=["float32"])
        def negate(x):
            out = np.ascontiguousarray(-x)
            out.reshape(-1)[2**20 :] = 0
            return out
    """
    result = check_adapter(source, "--sizes=large", "--property=operator_values")
    case = result.folder / result.finding["case"]
    assert tensorvet("replay", case, "--python", python_with("numpy")).status == 1
    assert "AssertionError" in reproduce(result, result.finding)


def test_a_pass_says_how_strong_it_was():
    result = check_adapter(RMS_NORM % ('dtypes=["float16"]', "wide * wide"))
    strength = result.report["strength"]["norm"]
    assert (result.status, strength["longest_axis"]) == (0, 512)
    assert 2**-11 < strength["typical_bound"]["float16"] < 0.1
    assert 0 < strength["largest_error"] < 1
    assert strength["undetermined"]["a NaN or an infinity in an input"] > 0
    assert re.search(r"norm: inputs up to \[\d+, \d+\], axes up to 512", result.out)


@pytest.mark.parametrize(("declared", "is_found"), [("", True), ('accumulate="float16"', False)])
def test_a_square_must_not_overflow_float16(declared, is_found):
    source = RMS_NORM % (f'dtypes=["float16"], {declared}', "x * x")
    assert check_adapter(source, "--sizes=small").status == is_found


def test_a_small_bias_in_bfloat16_is_found_by_its_typical_error():
    source = RMS_NORM % ('dtypes=["bfloat16"]', "wide * wide * 1.04")
    result = check_adapter(source, "--sizes=large")
    assert "typical error" in result.finding["summary"]
    assert "assert typical_error <=" in reproduce(result, result.finding)
    script = (result.folder / result.finding["case"]).with_name("reproduce.py")
    script.write_text(script.read_text().replace("wide * 1.04", "wide"))
    assert reproduce(result, result.finding) == ""


def test_a_size_that_is_too_slow_is_listed_and_fails_nothing():
    source = DOUBLE % ('"rows": range(1, 1025), "n": range(1, 1025)', "time.sleep(x.size / 2e6)")
    result = check_adapter(source, "--sizes=large", "--cases=27", "--case-timeout=0.5")
    assert result.status == 0, result.out
    assert result.report["strength"]["double"]["too_slow"]
    assert "Too slow or too large for the backend: double at float32[" in result.out


def test_a_hang_that_needs_a_second_tile_is_a_finding():
    source = DOUBLE % ('"rows": 1, "n": range(1, 1025)', "time.sleep(99 * (x.size > 64))")
    result = check_adapter(source, "--sizes=large", "--cases=1", "--case-timeout=0.3")
    assert result.finding["kind"] == "hang"
