"""Whatever ends a run, what earlier runs stored stays whole."""

import json
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from conftest import (
    FAULTY,
    PROGRAM,
    contents_of,
    processes_in,
    tensorvet,
    wait_until,
    write_adapter,
)


def with_room_for(size, *arguments):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return subprocess.run(
        [PROGRAM, *arguments], preexec_fn=limit, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize("size", [0, 1000, 5000])
@pytest.mark.parametrize("command", [FAULTY, ("fuzz", "parse_npy", "--jobs=1", "--time=1")])
def test_a_full_disk_is_named_and_damages_nothing(command, size):
    tensorvet(*FAULTY, "--out", "out")
    tensorvet("fuzz", "parse_npy", "--out", "out", "--", "-runs=200")
    before = contents_of("out/findings") | contents_of("out/parse_npy/corpus")
    done = with_room_for(size, *command, "--out", "out")
    assert done.returncode == 2
    assert "cannot write" in done.stderr
    assert before.items() <= contents_of("out").items()
    assert not any(json.loads(it.read_bytes())["clean"] for it in Path("out").glob("report.json"))
    assert not [*Path("out").rglob("*.part")]


def test_findings_are_printed_though_they_cannot_be_stored():
    Path("out").mkdir()
    Path("out/findings").touch()
    result = tensorvet(*FAULTY, "--out", "out")
    assert result.is_refusal("cannot make the folder out/findings")
    assert "= Relu(" in result.out


@pytest.mark.parametrize("command", [FAULTY, ("fuzz", "parse_npy")])
def test_an_unwritable_folder_is_refused_at_once(command, tmp_path):
    # Permissions would not stop root.
    assert tensorvet(*command, "--out", "/proc/self").is_refusal(
        "cannot write /proc/self/report.json"
    )
    assert not processes_in(tmp_path)


def test_a_kill_leaves_nothing_that_a_worker_started(tmp_path):
    source = """
        import subprocess
        subprocess.Popen(["sleep", "1000"])
        tensorvet.op("Neg", dtypes=["float32"])(lambda x: open("busy", "w") and time.sleep(1000))
    """
    with subprocess.Popen([PROGRAM, "check", *write_adapter(source), "--case-timeout=1000"]) as run:
        wait_until(Path("busy").exists)
        run.send_signal(signal.SIGKILL)
    wait_until(lambda: not processes_in(tmp_path))


def test_a_kill_at_any_moment_leaves_every_file_whole(tmp_path):
    finding = tensorvet(*FAULTY).finding
    for hundredths in range(1, 40, 3):
        subprocess.run(
            ["timeout", "--signal=KILL", f"{hundredths / 100}", PROGRAM, *FAULTY],
            capture_output=True,
            check=False,
        )
        assert json.loads(Path("tensorvet-out/check/report.json").read_bytes())["format"] == 1
        assert tensorvet("replay", "tensorvet-out/check").finding["id"] == finding["id"]
    wait_until(lambda: not processes_in(tmp_path))


def test_a_run_that_cannot_start_voids_the_last_verdict_and_keeps_its_findings():
    shard = "--shard=1/1", "--out", "out"
    tensorvet(*FAULTY, *shard)
    assert tensorvet("check", "reference", "--op=Neg", "--cases=50", *shard).report["clean"]
    findings = contents_of("out/findings")
    result = tensorvet("check", *write_adapter("import nothing_like_it"), *shard)
    assert (result.status, result.report["clean"]) == (2, False)
    for name in "report.json", "junit.xml", "summary.md", "report.html":
        assert "nothing_like_it" in Path("out", name).read_text()
    assert contents_of("out/findings") == findings
    assert tensorvet("merge", "out", "--out", "merged").is_refusal("there is no out/shard.ledger")


def test_a_folder_takes_one_run_at_a_time():
    tensorvet("check", "reference", "--op=Neg", "--cases=50")
    adapter = write_adapter('open("loading", "w"); time.sleep(1000)')
    with subprocess.Popen([PROGRAM, "check", *adapter]) as run:
        wait_until(Path("loading").exists)
        second = tensorvet(*FAULTY)
        run.kill()
    assert second.is_refusal("another run")
    assert (second.report["complete"], second.report["clean"]) == (False, False)
    assert tensorvet(*FAULTY).status == 1
