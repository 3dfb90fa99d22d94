"""Whatever a backend does, the run ends with a whole report and no process left."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from conftest import PROGRAM, check_adapter, processes_in, wait_until, write_adapter


def misbehaving(action, when="True"):
    return f"""
        tensorvet.op("Neg", dtypes=["float32"])(lambda x: -x)

        @tensorvet.op("Abs", dtypes=["float32"])
        def absolute(x):
            if {when}:
                {action}
            return np.abs(x)
    """


def test_printing_is_harmless_and_kept_within_a_limit():
    action = "print('chatter' * 1000); os.write(1, b'\\xff'); sys.stdin.read()"
    result = check_adapter(misbehaving(action), "--cases", 600)
    assert result.status == 0
    assert "chatter" not in result.out + result.err
    log = (result.folder / "backend.log").read_bytes()
    assert log.startswith(b"chatter")
    assert len(log) == 1 << 20


@pytest.mark.parametrize(
    ("action", "kind", "words"),
    [
        ("ctypes.string_at(0)", "crash", "SIGSEGV"),
        ("os._exit(7)", "crash", "exit status 7"),
        ("os.write(3, b'\\xff' * 8)", "crash", "sent nonsense"),
        ("os.fork() or time.sleep(1000); os.abort()", "crash", "SIGABRT"),
        ("time.sleep(1000)", "hang", "no answer in 5 s"),
        ("while True: print('still here')", "hang", "no answer in 5 s"),
        ("[bytes([n % 256]) * 2**20 for n in range(2000)]", "memory", "more than 200 MB"),
    ],
)
def test_a_worker_that_is_lost_is_one_finding_and_the_run_goes_on(action, kind, words, tmp_path):
    limits = ("--case-timeout", 0.8, "--memory-limit", 200)
    result = check_adapter(misbehaving(action), "--cases", 350, *limits)
    assert (result.finding["kind"], result.finding["ops"]) == (kind, ["Abs"])
    assert words in result.finding["summary"]
    subjects = result.report["subjects"]
    assert subjects["Neg"]["passed"] == 150
    assert subjects["Abs"]["passed"] == 0
    assert subjects["Abs"]["skipped"] > 100
    wait_until(lambda: not processes_in(tmp_path))


@pytest.mark.parametrize(("when", "shape"), [("x.size == 0", [0]), ("x.ndim == 0", [])])
def test_a_crash_is_shrunk_and_spares_the_cases_unlike_it(when, shape):
    result = check_adapter(misbehaving("os.abort()", when), "--cases", 600)
    assert result.case_of(result.finding)["inputs"][0]["shape"] == shape
    assert "adapter.py" in result.finding["output"]
    assert result.report["subjects"]["Abs"]["passed"] > 200


def test_an_import_that_hangs_is_given_up():
    result = check_adapter("time.sleep(1000)", "--case-timeout", 0.1)
    assert result.is_refusal("gave no answer in 5 s as it started")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_a_whole_report_and_no_worker(how, tmp_path):
    adapter = write_adapter(misbehaving("return -x - 1"))
    report = Path("tensorvet-out/check/report.json")
    with subprocess.Popen([PROGRAM, "check", *adapter, "--time", "1000", "--jobs", "2"]) as run:
        wait_until(lambda: report.exists() and json.loads(report.read_text())["findings"])
        run.send_signal(how)
    assert run.returncode == (-how if how == signal.SIGKILL else 1)
    stored = json.loads(report.read_text())
    assert not stored["complete"]
    assert (report.parent / stored["findings"][0]["case"]).exists()
    wait_until(lambda: not processes_in(tmp_path))


def test_an_interrupted_run_is_not_called_clean(tmp_path):
    adapter = write_adapter(misbehaving("open('busy', 'w'); time.sleep(1000)"))
    with subprocess.Popen([PROGRAM, "check", *adapter, "--case-timeout", "1000"]) as run:
        wait_until(Path("busy").exists)
        run.send_signal(signal.SIGINT)
    assert run.returncode == 2
    assert not processes_in(tmp_path)


def test_a_crash_that_an_earlier_case_prepared_accuses_no_operator():
    source = """
        damage = []
        tensorvet.op("Neg", dtypes=["float32"])(lambda x: damage.append(1) or -x)
        tensorvet.op("Abs", dtypes=["float32"])(lambda x: os.abort() if damage else abs(x))
    """
    result = check_adapter(source, "--cases", 8)
    assert result.finding["id"] == "worker-crash-00000000"
    assert "an earlier one may have damaged" in result.finding["summary"]


@pytest.mark.parametrize(
    "when",
    [
        "not sys.__dict__.get('compiled') and not setattr(sys, 'compiled', True)",
        "x.size > 100 and not os.path.exists('stalled') and open('stalled', 'w')",
    ],
    ids=["first call", "one stall"],
)
def test_a_delay_that_does_not_repeat_is_no_hang(when):
    result = check_adapter(misbehaving("time.sleep(2)", when), "--cases=300", "--case-timeout=0.8")
    assert (result.status, result.findings) == (0, []), result.out


def test_a_sticky_error_blames_only_the_call_that_caused_it():
    source = """
        errors = []

        def on_device(result):
            if errors:
                raise RuntimeError("an illegal memory access")
            return result

        @tensorvet.op("Neg", dtypes=["float32"])
        def neg(x):
            if x.ndim == 3:
                errors.append(x)
            return on_device(-x)

        tensorvet.op("Abs", dtypes=["float32"])(lambda x: on_device(abs(x)))
    """
    result = check_adapter(source, "--cases", 490)
    assert (result.finding["ops"], result.report["subjects"]["Abs"]["passed"]) == (["Neg"], 210)


def test_a_finding_keeps_the_traceback_and_says_why_it_has_no_reproducer():
    source = """
        def innermost(depth):
            return 1 / 0 if depth == 0 else outer(depth - 1)

        def outer(depth):
            return innermost(depth)

        def bind(depth):
            tensorvet.op("Abs", dtypes=["float32"])(lambda x: outer(depth))

        bind(40)
    """
    result = check_adapter(source, "--cases", 20)
    output = (result.folder / result.finding["case"]).with_name("output.txt").read_text()
    assert (output.count("in innermost"), output.count("in <lambda>")) == (41, 1)
    assert "not defined at the top" in result.finding["why_no_reproducer"]
    assert "no reproducer: " in result.out


def test_a_hang_that_time_cuts_short_is_a_gap():
    adapter = misbehaving("time.sleep(1000)")
    result = check_adapter(adapter, "--time", 1, "--case-timeout", 1000)
    assert (result.status, result.gaps) == (2, ["abs-gap-all"])
