"""An installation, an outside project that uses it, and the life of that project's corpus."""

import json
import math
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import conftest
from conftest import ROOT, contents_of, processes_in, tensorvet, wait_until

ENGINES = {"libfuzzer": ["-runs=3000", "-seed=1"], "afl": ["-E", "4000", "-s", "1"]}


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    compilers = os.environ | {"CC": "clang-19", "CXX": "clang++-19"}
    prefix = folder / "moved prefix"
    subprocess.run(
        ["cmake", "--install", ROOT / "build/release", "--prefix", folder / "first"],
        check=True,
        capture_output=True,
    )
    (folder / "first").rename(prefix)
    source = Path(__file__).parents[1] / "outside"
    configure = [
        "cmake",
        "-S",
        source,
        "-B",
        folder,
        "-G",
        "Ninja",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    ]
    subprocess.run(configure, env=compilers, check=True)
    subprocess.run(["cmake", "--build", folder], check=True)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def fuzz(built, monkeypatch):
    def run(engine, fault=""):
        monkeypatch.setenv("PLANTED_FAULT", fault)
        target = built / f"planted_{engine}"
        return tensorvet("fuzz", target, "--engine", engine, "--jobs", 1, "--", *ENGINES[engine])

    return run


def test_the_installed_command_has_its_own_files(built, monkeypatch):
    monkeypatch.setattr(conftest, "PROGRAM", built / "moved prefix/bin/tensorvet")
    assert tensorvet("check", built / "libplugin.so", "--cases", 100).status == 0
    assert (
        conftest.check_adapter(
            'tensorvet.op("Neg", dtypes=["float32"])(lambda x: -x)', "--cases", 50
        ).status
        == 0
    )
    assert tensorvet("check", ROOT / "docs/examples/softmax.cu", "--cases", 20).status == 0
    assert tensorvet("fuzz", "parse_npy", "--", "-runs=100").status == 0
    assert tensorvet("promote", ".").is_refusal("--to must name")


@pytest.mark.parametrize("engine", ENGINES)
def test_an_outside_project_fuzzes_its_own_cuda_file(engine, built, monkeypatch):
    monkeypatch.setattr(conftest, "PROGRAM", built / "moved prefix/bin/tensorvet")
    shutil.copy(Path(__file__).with_name("narrow.cu"), "mine.cu")
    flags = "--op=one_width", "--engine", engine, "--jobs=1", "--", *ENGINES[engine]
    result = tensorvet("fuzz", "mine.cu", *flags)
    assert result.case_of(result.finding)["inputs"][0]["shape"] == [1, 3072]


def test_a_plugins_fuzzer_has_optimizers_and_no_executor(built):
    symbols = subprocess.check_output(["nm", "--demangle", built / "planted_libfuzzer"], text=True)
    assert "tensorvet::Updater::" in symbols
    assert "tensorvet::Executor::" not in symbols


def test_the_library_checks_a_linked_plugin(built):
    def run(fault, *arguments):
        environment = os.environ | {"PLANTED_FAULT": fault}
        return subprocess.run(
            [built / "in_process", *arguments],
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )

    assert run("").returncode == 0
    found = run("tail")
    assert found.returncode == 1
    assert "never written" in found.stdout
    shutil.move("in-process/findings", "cases")
    assert (run("tail", "cases").returncode, run("", "cases").returncode) == (1, 0)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_wrong_result_is_shrunk_promoted_and_reported_until_it_is_fixed(engine, fuzz, built):
    result = fuzz(engine, "tail")
    assert result.status == 1, result.out + result.err
    for finding in result.findings:
        # The engine picks the input, and one of several axes may shrink to 3 by 2.
        assert math.prod(result.case_of(finding)["inputs"][0]["shape"]) <= 8
        assert (finding["backend"], finding["reproducer"]) == ("a linked plugin", ["reproduce.c"])
    assert result.report["targets"][0]["findings"] == len(result.findings)
    assert "<figure" in (result.folder / "report.html").read_text()

    first = result.findings[0]["id"]
    assert tensorvet("promote", first, "--name", "five", "--to", "my cases").status == 0
    assert tensorvet("replay", "my cases").is_refusal("failed in a linked plugin")
    replay = "replay", "my cases", "--backend", built / "libplugin.so"
    replayed = tensorvet(*replay)
    assert replayed.finding["id"] == first
    assert 'name="five"><failure' in (replayed.folder / "junit.xml").read_text()

    again = tensorvet("fuzz", built / "planted_libfuzzer", "--jobs", 1, "--", "-runs=0")
    assert first in [each["id"] for each in again.findings]
    assert fuzz(engine).status == 0
    assert tensorvet(*replay).status == 0


@pytest.mark.parametrize("engine", ENGINES)
def test_a_sanitizers_crash_is_minimised_decoded_and_grouped(engine, fuzz, built):
    result = fuzz(engine, "scratch")
    finding = result.finding
    assert finding["kind"] == "memory"
    assert "heap-buffer-overflow in run planted.c:" in finding["summary"]
    case = result.case_of(finding)
    # The engine picks the property, and a sequence has two calls at the least.
    assert len(case["steps"]) == (2 if case.get("is_a_sequence") else 1)
    assert 6 <= max(math.prod(each["shape"]) for each in case["inputs"]) <= 8
    if engine == "afl":
        assert finding["failing_cases"] > 1

    assert finding["id"].startswith("planted-memory-")
    assert "TENSORVET_GIVEN_CASE=" in tensorvet("promote", finding["id"], "--name=a", "--to=.").out
    for fault, fails in ("scratch", True), ("", False):
        variables = os.environ | {"TENSORVET_GIVEN_CASE": "a.json", "PLANTED_FAULT": fault}
        rerun = subprocess.run([built / "planted_libfuzzer", "-runs=0"], env=variables, check=False)
        assert (rerun.returncode != 0) == fails


@pytest.mark.parametrize(("fault", "count"), [("tail", "failed"), ("scratch", "skipped")])
def test_libfuzzer_goes_on_past_a_finding_which_may_be_known(
    fault, count, built, fuzz, monkeypatch
):
    # The corpus of a sound plugin has the inputs that fail, so that luck plays no part.
    assert fuzz("libfuzzer").status == 0
    monkeypatch.setenv("PLANTED_FAULT", fault)
    Path("known.txt").write_text("*-value-* why\nplanted-memory-* why\n")
    target = built / "planted_libfuzzer"
    command = [conftest.PROGRAM, "fuzz", target, "--jobs=1", "--time=1000", "--known=known.txt"]
    log = Path("tensorvet-out/fuzz/planted/libfuzzer-1.log")
    report_file = Path("tensorvet-out/fuzz/report.json")

    def has_gone_on():
        was_found = json.loads(report_file.read_text())["known"]
        printed = log.read_text(errors="replace")
        return was_found and "INITED" in printed and "stat::" not in printed

    with subprocess.Popen(command) as run:
        wait_until(lambda: run.poll() is not None or has_gone_on())
        run.send_signal(signal.SIGINT)
    report = json.loads(report_file.read_text())
    assert not report["complete"]
    assert report["known"]
    assert report["findings"] == []
    # More than those that stopped the engine, and were examined.
    assert report["cases"][count] > sum(each["failing_cases"] for each in report["known"])


@pytest.mark.parametrize("engine", ENGINES)
def test_a_second_run_resumes_from_the_corpus_of_the_first(engine, fuzz, built):
    first = fuzz("libfuzzer")
    corpus = contents_of(first.folder / "planted/corpus")
    flags = ["-runs=0"] if engine == "libfuzzer" else ["-E", "1"]
    second = tensorvet(
        "fuzz", built / f"planted_{engine}", "--engine", engine, "--jobs", 1, "--", *flags
    )
    assert second.report["cases"]["passed"] >= len(corpus) > 50
    assert corpus.items() <= contents_of(first.folder / "planted/corpus").items()


def test_reseed_keeps_every_edge_in_fewer_inputs(fuzz, built):
    target = built / "planted_libfuzzer"
    whole = fuzz("libfuzzer")
    edges = whole.report["targets"][0]["edges"]
    seeds = Path("corpus/planted/seeds")
    seeds.mkdir(parents=True)
    (seeds / "mine").write_bytes(b"\0\0")
    (seeds / "empty").touch()
    (seeds / ("0" * 16)).write_bytes(b"\0\0\0")
    assert tensorvet("reseed", "--seeds", "corpus").is_refusal("name the targets that were fuzzed")
    assert tensorvet("reseed", target, "--seeds", "corpus").status == 0
    assert (seeds / "mine").exists()
    assert (seeds / "empty").exists()
    assert not (seeds / ("0" * 16)).exists()
    assert len([*seeds.iterdir()]) < len([*whole.folder.glob("planted/corpus/*")])
    pruned = tensorvet(
        "fuzz", target, "--seeds", "corpus", "--jobs", 1, "--out", "new", "--", "-runs=0"
    )
    # Code that runs once is credited to whichever input comes first.
    assert pruned.report["targets"][0]["edges"] >= 0.99 * edges


@pytest.mark.parametrize("engine", ENGINES)
def test_a_killed_run_loses_no_input_and_leaves_no_engine(engine, built, fuzz, tmp_path):
    out = Path("tensorvet-out/fuzz/planted")
    command = [
        conftest.PROGRAM,
        "fuzz",
        built / f"planted_{engine}",
        "--engine",
        engine,
        "--time",
        "1000",
    ]

    def found():
        return [*out.glob("*/found/*"), *out.glob("*/default/queue/id*")]

    with subprocess.Popen(command) as run:
        wait_until(lambda: len(found()) > 20)
        run.send_signal(signal.SIGKILL)
    wait_until(lambda: not processes_in(tmp_path))
    inputs = {path.read_bytes() for path in found()}
    assert fuzz("libfuzzer").status == 0
    assert inputs <= set(contents_of(out / "corpus").values())


def test_a_program_is_refused_with_the_other_engine(built):
    assert tensorvet("fuzz", built / "planted_afl").is_refusal(
        "is for afl, and the engine is libfuzzer"
    )
    assert tensorvet("fuzz", "./missing").is_refusal("cannot run ./missing")
    assert tensorvet("fuzz", built / "libplugin.so").is_refusal("is a plugin")
