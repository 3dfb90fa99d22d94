import json
import sys
from pathlib import Path

import pytest

from conftest import AMPLE_TIME, contents_of, tensorvet, write_adapter

TWO_FAULTS = """
    tensorvet.op("Neg", dtypes=["float32", "int32"])(lambda x: -x if x.ndim < 3 else x)
    tensorvet.op("Abs", dtypes=["float32"])(lambda x: abs(x) if x.size else x.ravel())
    tensorvet.op("Relu", dtypes=["float64"])(lambda x: np.maximum(x, 0))
"""


def shards(count, *flags):
    folders = [f"shard {number}" for number in range(1, count + 1)]
    for number, folder in enumerate(folders, 1):
        result = tensorvet("check", *flags, "--shard", f"{number}/{count}", "--out", folder)
        assert result.status in (0, 1), result.err
    return folders


def findings_files(folder):
    return {
        path.relative_to(folder): data for path, data in contents_of(folder / "findings").items()
    }


@pytest.mark.parametrize("count", [1, 2, 7])
@pytest.mark.parametrize("backend", ["adapter", "operator", "state"])
def test_merged_shards_give_the_report_of_the_whole_run(backend, count):
    flags = {
        "adapter": [*write_adapter(TWO_FAULTS), "--cases=1201"],
        "operator": ["faulty", "--set=fault=lost_tail", "--op=Relu", "--cases=500"],
        "state": [
            "faulty",
            "--set=fault=zero_extent_becomes_unknown",
            "--property=tensor_round_trip",
            "--property=shape_round_trip",
            "--cases=500",
        ],
    }[backend] + [AMPLE_TIME]
    whole = tensorvet("check", *flags)
    merged = tensorvet("merge", *reversed(shards(count, *flags)), "--out", "merged")
    assert whole.status == merged.status == 1
    assert merged.report | {"seconds": 0} == whole.report | {"seconds": 0}
    assert findings_files(merged.folder) == findings_files(whole.folder)


def test_shards_are_equal_and_do_not_overlap():
    source = """
        @tensorvet.op("Neg", dtypes=["float32"])
        def neg(x):
            with open("log", "a") as log:
                print(x.shape, x.strides, hash(x.tobytes()), file=log)
            return -x
    """
    flags = *write_adapter(source), "--cases=300", AMPLE_TIME
    tensorvet("check", *flags)
    whole = sorted(Path("log").read_text().splitlines())
    Path("log").unlink()
    reports = [json.loads(Path(each, "report.json").read_bytes()) for each in shards(4, *flags)]
    assert sorted(Path("log").read_text().splitlines()) == whole
    assert [sum(report["cases"].values()) for report in reports] == [75] * 4


def test_a_known_finding_stays_known():
    Path("known.txt").write_text("neg-* why\nabs-* why\n")
    folders = shards(2, *write_adapter(TWO_FAULTS), "--cases=600", "--known=known.txt")
    merged = tensorvet("merge", *folders, "--out", "merged")
    assert (merged.status, merged.findings) == (0, [])
    assert merged.report["known"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--shard=2/2", "--seed=1"], "--seed is '0' in the first and '1' in the second"),
        (["--shard=2/2", "--dtype=float32"], "--dtype is"),
        (["--shard=2/2", "--strict"], "--strict is"),
        (["--shard=2/3"], "the count of shards is '2' in the first and '3'"),
        (["--shard=1/2"], "a and b are both shard 1/2"),
        ([], "there is no b/shard.ledger"),
    ],
)
def test_shards_of_other_runs_are_refused(flags, words):
    run = "check", "reference", "--op=Neg", "--cases=20"
    tensorvet(*run, "--shard=1/2", "--out", "a")
    tensorvet(*run, "--shard=2/2", "--out", "b")
    tensorvet(*run, *flags, "--out", "b")
    assert tensorvet("merge", "a", "b", "--out", "merged").is_refusal(words)
    assert not json.loads(Path("merged/report.json").read_bytes())["clean"]


def test_an_edited_adapter_is_another_run():
    flags = "adapter.py", "--python", sys.executable, "--cases=20"
    for number, edit in (1, ""), (2, "    # Fixed"):
        write_adapter(TWO_FAULTS + edit)
        tensorvet("check", *flags, f"--shard={number}/2", "--out", str(number))
    assert tensorvet("merge", "1", "2", "--out", "merged").is_refusal("backend's file")


def test_missing_damaged_and_newer_shards_are_named():
    first, _, third, _ = shards(4, "reference", "--op=Neg", "--cases=40")
    assert tensorvet("merge", first, third, "--out", "m").is_refusal("missing 2 shards: 2/4, 4/4")
    ledger = Path(first, "shard.ledger")
    text = ledger.read_text()
    ledger.write_text(text[:100])
    assert tensorvet("merge", first, "--out", "m").is_refusal("shard.ledger: not JSON")
    ledger.write_text(text + "\0more")
    assert tensorvet("merge", first, "--out", "m").is_refusal("is a NUL")
    ledger.write_text(text.replace('"format": 3', '"format": 4'))
    assert tensorvet("merge", first, "--out", "m").is_refusal("has format 4")


@pytest.mark.parametrize("shard", ["0/2", "3/2", "2", "1/2/3", "a/b", "1/0", "1/999999"])
def test_a_shard_counts_from_one(shard):
    assert tensorvet("check", "--shard", shard).is_refusal("--shard takes I/N")


def test_shards_need_one_seed():
    assert tensorvet("check", "--shard=1/2", "--seed=random").is_refusal("need one seed")
