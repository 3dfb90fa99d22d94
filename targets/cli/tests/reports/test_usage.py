import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

from conftest import FAULTY, PROGRAM, ROOT, tensorvet


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("chekc", "check"),
        ("check --shrad=1/2", "--shard"),
        ("check onxruntime", "onnxruntime"),
        ("check --op reduce_sum", "ReduceSum"),
        ("check --property infrence", "inference"),
        ("check --dtype flaot32", "float32"),
        ("check faulty --set fault=lost_tale", "lost_tail"),
        ("fuzz parse_nyp", "parse_npy"),
    ],
)
def test_a_near_name_is_offered(typed, meant):
    assert tensorvet(*typed.split()).is_refusal(f"(did you mean '{meant}'?)")


def test_a_far_name_is_not():
    result = tensorvet("check", "--op", "Fourier")
    assert result.is_refusal("Fourier")
    assert "did you mean" not in result.err


@pytest.mark.parametrize(
    "command", ["", "check", "replay", "merge", "fuzz", "promote", "reseed", "inspect", "list"]
)
def test_help_has_examples(command):
    result = tensorvet(*command.split(), "--help")
    assert result.status == 0
    assert f"Examples:\n  tensorvet {command}" in result.out


def test_the_version_is_the_projects():
    version = re.search(r"tensorvet VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert tensorvet("--version").out == f"tensorvet {version}\n"


@pytest.mark.parametrize(("no_color", "has_escapes"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_no_color_is_set(no_color, has_escapes):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([PROGRAM, *FAULTY], stdout=theirs, stderr=theirs, env=environment, check=False)
    shown = os.read(ours, 1 << 16)
    assert b"relu-" in shown
    assert (b"\x1b[1;31m" in shown, b"\x1b" in shown) == (has_escapes, has_escapes)


def test_a_promoted_finding_keeps_its_backend_and_replaces_no_other_test():
    result = tensorvet(*FAULTY)
    finding = result.finding
    promote = "promote", result.folder / finding["case"], "--to", "cases"
    assert tensorvet(*promote).status == tensorvet(*promote).status == 0
    assert [path.stem for path in Path("cases").iterdir()] == [finding["id"].replace("-", "_")]
    assert tensorvet("replay", "cases").finding["id"] == finding["id"]
    Path("cases/other.json").write_text("{}")
    assert tensorvet(*promote, "--name", "other").is_refusal("is another test")
    assert tensorvet(*promote, "--name", "../up").is_refusal("cannot name a test")
    assert tensorvet("promote", finding["id"][:-1]).is_refusal(f"did you mean '{finding['id']}'")


def test_a_case_is_read_as_people_save_it():
    result = tensorvet(*FAULTY)
    case = dict(reversed(result.case_of(result.finding).items()))
    text = "\ufeff" + json.dumps(case, indent="\t").replace("\n", "\r\n")
    Path("my cases").mkdir()
    Path("my cases/a case.json").write_bytes(text.encode())
    assert tensorvet("replay", "my cases").finding["id"] == result.finding["id"]
