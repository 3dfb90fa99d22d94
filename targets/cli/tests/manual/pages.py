"""Follows a page of the manual as its reader would, in the current folder.

| Block | Is |
|---|---|
| Code whose first line is a comment with a file's name | Saved as that file |
| `diff` | Applied to the saved file that has its old lines |
| `sh` | Run, a line at a time. Each exits 0, but the last exits 1 if its `text` has a finding. |
| `text` | Lines that the last command prints, in this order. `...` stands for anything. |
"""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[4]
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
FINDING = re.compile(r"\w+-[a-z]+-([0-9a-f]{8}|\.\.\.)")


@dataclass
class Block:
    language: str
    text: str

    @property
    def file(self):
        named = re.match(r"(?:#|//) (\S+\.\w+)\n", self.text)
        return named and Path(named[1])


def blocks_of(page):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)
    return [Block(*each) for each in found]


def run_in_a_shell(command):
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


def apply(diff, files):
    old, new = (
        "".join(line[1:] for line in diff.splitlines(keepends=True) if line[0] != other)
        for other in "+-"
    )
    [file] = [each for each in files if old in each.read_text()]
    file.write_text(file.read_text().replace(old, new))


def assert_has_in_order(printed, shown):
    lines = iter(printed.splitlines())
    for line in shown.splitlines():
        pattern = re.escape(line).replace(r"\.\.\.", ".*")
        assert any(re.fullmatch(pattern, each) for each in lines), f"no {line!r} in:\n{printed}"


def follow(page, run=run_in_a_shell):
    blocks = [it for it in blocks_of(page) if it.file or it.language in ("sh", "diff", "text")]
    files = []
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        if block.file:
            files.append(block.file)
            block.file.write_text(block.text)
        elif block.language == "diff":
            apply(block.text, files)
        elif block.language == "sh":
            shown = following.text if following and following.language == "text" else ""
            commands = block.text.replace("\\\n", "").splitlines()
            for command in commands:
                status, printed = run(command)
                is_a_finding = command is commands[-1] and FINDING.match(shown)
                assert status == (1 if is_a_finding else 0), f"{command}\n{printed}"
            assert_has_in_order(printed, shown)
