"""The planted faults, and what `check` makes of each. ci/test uses this too."""

import json
import math
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[2] / "build"
PROGRAM = BUILD / "release/bin/tensorvet"

OBLIGATORY = (
    "null_states_not_written",
    "empty_offsets_always_read",
    "zero_extent_becomes_unknown",
    "storage_of_input_zero",
    "reshape_loses_dtype",
)

# Properties that have steps in common, so that one fault may break several.
KINDRED_PROPERTIES = (
    ("optimizer_values", "optimizer_resume", "device_round_trip"),
    ("executor_modes", "executor_sequences", "custom_op"),
)


@dataclass(frozen=True)
class Fault:
    name: str
    area: str
    op: str
    property: str
    steps: int
    elements: int

    def check(self) -> list[str | Path]:
        return [PROGRAM, "check", "faulty", "--set", f"fault={self.name}"]

    def tasks(self) -> list[str]:
        """Flags for all the tasks that it can show in. Their cases are those of a whole run."""
        if self.op:
            return [f"--op={self.op}"]
        names = next(
            (each for each in KINDRED_PROPERTIES if self.property in each), [self.property]
        )
        return [f"--property={name}" for name in names]


def catalogue() -> tuple[list[Fault], list[str]]:
    """The faults, and the sound backend's ways."""
    listed = json.loads(subprocess.check_output([BUILD / "release/bin/tensorvet_faults"]))
    return [Fault(**each) for each in listed["faults"]], listed["ways"]


def findings_in(folder: Path) -> list[dict[str, Any]]:
    """Without conventions, and with the size of each case."""
    report = json.loads((folder / "report.json").read_bytes())
    findings = [each for each in report["findings"] if each["kind"] != "convention"]
    for finding in findings:
        case = json.loads((folder / finding["case"]).read_bytes())
        finding["steps"] = len(case["steps"])
        finding["elements"] = max((math.prod(each["shape"]) for each in case["inputs"]), default=0)
    return findings
