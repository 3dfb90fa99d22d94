"""Kernels whose operands are packed into bytes."""

from pathlib import Path

import pytest

from conftest import ROOT, tensorvet

NVFP4 = (ROOT / "docs/examples/fp4_gemv.cu").read_text()
# MXFP4 differs in its scales: a power of two for each 32.
MXFP4 = (
    NVFP4.replace("__nv_fp8_e4m3", "__nv_fp8_e8m0")
    .replace("float8_e4m3fn", "float8_e8m0fnu")
    .replace("16", "32")
    .replace("8*blocks", "16*blocks")
)


def check(source):
    Path("gemv.cu").write_text(source)
    return tensorvet("check", "gemv.cu", "--sizes", "small", "--cases", 150)


@pytest.mark.parametrize("source", [NVFP4, MXFP4], ids=["nvfp4", "mxfp4"])
def test_a_right_kernel_passes(source):
    result = check(source)
    assert result.status == 0, result.out + result.err
    assert result.report["cases"]["passed"] > 50


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("at % 2 * 4", "4 - at % 2 * 4"), ("scales[at / kBlock]", "scales[i / kBlock]")],
    ids=["swapped_halves", "first_rows_scales"],
)
def test_a_wrong_unpacking_is_found(right, wrong):
    assert right in NVFP4
    assert check(NVFP4.replace(right, wrong)).finding["kind"] == "value"


def test_an_operand_under_a_byte_is_not_passed_unpacked():
    source = NVFP4.replace("uint8[n, 8*blocks]", "uint4[n, 16*blocks]")
    result = check(source.replace("Unpack(codes, Mul(16, blocks), bits=4)", "codes"))
    assert result.status == 2
    assert "must be declared as uint8, and go through Unpack" in result.out
