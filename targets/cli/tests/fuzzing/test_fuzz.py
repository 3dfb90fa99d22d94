import json
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from conftest import PROGRAM, ROOT, processes_in, tensorvet


def corpus_files():
    return {path: path.stat().st_mtime_ns for path in (ROOT / "corpus").rglob("*")}


@pytest.mark.parametrize(
    ("engine", "limit"), [("libfuzzer", ["-runs=100"]), ("afl", ["-E", "100"])]
)
def test_each_engine_runs_every_target_and_leaves_the_corpus_alone(engine, limit):
    before = corpus_files()
    # The tests of the corpus run the seeds. AFL++ sleeps through most of so short a run.
    Path("none").mkdir()
    flags = ["--seeds", "none", "--jobs", 6 if engine == "afl" else 2]
    result = tensorvet("fuzz", "--engine", engine, *flags, "--time", 600, "--", *limit)
    assert result.status == 0, result.out + result.err
    targets = result.report["targets"]
    assert [each["name"] for each in targets] == tensorvet("list", "targets").out.split()
    for target in targets:
        assert target["executions"] >= 100
        assert target["edges"] > (5 if target["name"].startswith("parse_") else 50)
        assert target["name"] in result.out
    assert corpus_files() == before
    assert result.report["matrix"]["graph_modes"]["float32"]["passed"] > 0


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
        while run.poll() is None and not [*out.glob("*/*/found/*"), *out.rglob("fuzzer_stats")]:
            time.sleep(0.05)
        run.send_signal(signal.SIGINT)
    assert run.returncode == 2
    report = json.loads((out / "report.json").read_text())
    assert (report["complete"], report["findings"]) == (False, [])
    assert not processes_in(tmp_path)


# Stands for libFuzzer. Its first four starts fail on one input, which fails alone too.
RELAPSING = """#!/bin/sh
[ $# = 1 ] && exit 1
echo >>starts
echo "#2 $STAGE cov: 9"
[ "$(wc -l <starts)" -gt 4 ] && exit 0
for flag; do
  case $flag in -artifact_prefix=*) printf x >"${flag#*=}crash-1" ;; esac
done
exit 1
"""


@pytest.mark.parametrize(("stage", "starts"), [("INITED", 5), ("pulse", 2)])
def test_the_same_failure_again_ends_a_run_only_if_it_is_in_the_corpus(stage, starts, monkeypatch):
    monkeypatch.setenv("STAGE", stage)
    Path("target").write_text(RELAPSING)
    Path("target").chmod(0o755)
    assert tensorvet("fuzz", "./target", "--jobs", 1, "--time", 1000).finding["kind"] == "crash"
    assert len(Path("starts").read_text()) == starts


def test_a_broken_property_is_shrunk_and_reported_as_check_reports_it(monkeypatch):
    checked = tensorvet(
        "check", "faulty", "--set=fault=empty_offsets_always_read", "--property=cursor_resume"
    )
    monkeypatch.setenv("TENSORVET_FAULT", "empty_offsets_always_read")
    fuzzed = tensorvet("fuzz", "cursor_resume", "--jobs", 1, "--", "-runs=500")
    assert fuzzed.finding["id"] == checked.finding["id"]
    assert tensorvet("replay", fuzzed.folder).finding["id"] == checked.finding["id"]


def test_a_known_finding_is_matched_by_its_stored_case_as_check_matches_it(monkeypatch):
    monkeypatch.setenv("TENSORVET_FAULT", "negative_index_clamped")
    Path("known.txt").write_text("gather-value-00000000 accepted under another id\n")
    for name in "none", "known":
        Path(name).mkdir()
    fuzz = "fuzz", "operator_values", "--seeds=none", "--jobs=1", "--known=known.txt"
    first = tensorvet(*fuzz, "--", "-runs=20000", "-seed=1")
    found = first.finding["id"]
    shutil.copytree(first.folder / "findings" / found, "known/gather-value-00000000")
    again = tensorvet(*fuzz, "--", "-runs=0")
    assert again.status == 0, again.out
    assert [each["id"] for each in again.report["known"]] == [found]


# Stands for a parser's target, which fails on one input of its corpus.
PARSER = """#!/bin/sh
[ $# = 1 ] && exec grep -qv bad "$1"
for flag; do
  case $flag in -artifact_prefix=*) prefix=${flag#*=} ;; */corpus) corpus=$flag ;; esac
done
grep -qs bad "$corpus"/* && printf bad >"${prefix}crash-1" && exit 1
echo "#2 INITED cov: 9"
echo "#500 DONE cov: 12"
"""


def test_a_failing_input_in_a_parsers_corpus_does_not_end_its_run():
    Path("parse_npy").write_text(PARSER)
    Path("parse_npy").chmod(0o755)
    Path("seeds/parse_npy/seeds").mkdir(parents=True)
    for name in "bad", "good":
        Path("seeds/parse_npy/seeds", name).write_text(name)
    result = tensorvet("fuzz", "./parse_npy", "--seeds=seeds", "--jobs=1", "--", "-runs=500")
    assert result.finding["kind"] == "crash"
    assert result.report["targets"][0]["executions"] == 500


def test_a_parsers_target_has_no_other_codes_counters():
    def counters(name):
        log = subprocess.run(
            [ROOT / "build/asan/fuzz" / name, "-runs=0"], capture_output=True, text=True, check=True
        )
        return int(re.search(r"(\d+) inline 8-bit counters", log.stderr)[1])

    assert 0 < counters("parse_shape_record") < counters("parse_ptx") / 5


def test_a_parsers_input_is_promoted_under_its_targets_name():
    folder = Path("findings/parse_npy-memory-12345678")
    folder.mkdir(parents=True)
    (folder / "input").write_bytes(b"\x93NUMPY")
    assert tensorvet("promote", folder, "--name", "short", "--to", "mine").status == 0
    assert Path("mine/short.parse_npy").read_bytes() == b"\x93NUMPY"


def test_the_checked_in_corpus_is_small():
    assert sum(path.stat().st_size for path in corpus_files()) < 5_000_000
