"""Tensors past 2^31 elements. The guide to a CUDA file has a read that wraps."""

from pathlib import Path

from conftest import AMPLE_TIME, tensorvet

SOURCE = Path(__file__).with_name("giants.cu")


def check(*ops):
    return tensorvet("check", SOURCE, *(f"--op={op}" for op in ops), "--sizes=large", AMPLE_TIME)


def test_an_index_of_32_bits_is_found_and_replayed():
    result = check("table", "table_signed", "table_unsigned")
    assert {each["id"].split("-")[0] for each in result.findings} == {
        "table_signed",
        "table_unsigned",
    }
    for finding in result.findings:
        assert "a giant tensor" in finding["needs"]
        stored = result.folder / finding["case"]
        assert stored.stat().st_size < 1 << 20
        assert tensorvet("replay", stored).status == 1


def test_what_depends_on_a_skipped_block_raises_no_alarm():
    result = check("twice", "read_back")
    assert result.status == 0, result.out + result.err
    assert "of the blocks ran" in result.out


def test_an_open_extent_is_never_giant():
    assert check("open").status == 0
