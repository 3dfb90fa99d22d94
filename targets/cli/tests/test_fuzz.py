import json
import signal
import subprocess
import time
from pathlib import Path

import pytest

from conftest import PROGRAM, ROOT, processes_in, tensorvet


def corpus_files():
    return {path: path.stat().st_mtime_ns for path in (ROOT / "corpus").rglob("*")}


@pytest.mark.parametrize(
    ("engine", "limit"), [("libfuzzer", ["-runs=300"]), ("afl", ["-E", "2000"])]
)
def test_each_engine_runs_every_target_and_leaves_the_corpus_alone(engine, limit):
    before = corpus_files()
    result = tensorvet("fuzz", "--engine", engine, "--time", 600, "--", *limit)
    assert result.status == 0, result.out + result.err
    targets = result.report["targets"]
    assert [each["name"] for each in targets] == tensorvet("list", "targets").out.split()
    for target in targets:
        assert target["executions"] >= 300
        assert target["edges"] > 50
        assert target["name"] in result.out
    assert corpus_files() == before


def test_an_input_that_fails_is_kept_with_its_case():
    # No input can run within this limit.
    result = tensorvet("fuzz", "operator_values", "--jobs", 1, "--", "-rss_limit_mb=1")
    finding = result.finding
    assert (finding["kind"], finding["property"]) == ("memory", "operator_values")
    assert (result.folder / finding["input"]).exists()
    assert result.case_of(finding)["steps"][0]["op"] == finding["ops"][0]
    assert tensorvet("replay", result.folder / finding["case"]).report["findings"] == []


def test_an_engine_that_does_not_run_is_no_pass():
    result = tensorvet("fuzz", "inference", "--engine", "afl", "--", "-Y-no-such-flag")
    assert result.is_refusal("the engine ended with")
    assert tensorvet("fuzz", "inferense").is_refusal("unknown target 'inferense'")
    assert tensorvet("fuzz", "--out", ROOT / "corpus/new").is_refusal("checked-in corpus")


@pytest.mark.parametrize("engine", ["libfuzzer", "afl"])
def test_an_interrupt_leaves_a_report_and_no_engine(engine, tmp_path):
    command = [PROGRAM, "fuzz", "parse_mxnet_arrays", "--engine", engine, "--time", "1000"]
    out = Path("tensorvet-out/fuzz")
    with subprocess.Popen(command) as run:
        while run.poll() is None and not [*out.glob("*/corpus/*"), *out.rglob("fuzzer_stats")]:
            time.sleep(0.05)
        run.send_signal(signal.SIGINT)
    assert run.returncode == 2
    report = json.loads((out / "report.json").read_text())
    assert (report["complete"], report["findings"]) == (False, [])
    assert not processes_in(tmp_path)
