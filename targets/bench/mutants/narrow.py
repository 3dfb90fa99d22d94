"""Faults behind narrow conditions: how soon each engine finds each, and whether blind search does.

narrow.py [ENGINE...]
"""

import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from mutants import CORES, FUZZERS, PROGRAM, ROOT, Row, hunt, is_killed

SOURCE = ROOT / "targets/cli/tests/fuzzing/narrow.cu"

# With either of those sizes alone, `check` follows no lead.
ENGINES = {
    **{name: [["fuzz", f"--engine={name}", "--jobs=1", "--time=60"]] for name in FUZZERS},
    "check": [["check"]],
    "blind": [["check", "--sizes=large", "--time=20"], ["check", "--sizes=small", "--time=40"]],
}


def measure(fault: str, engine: str) -> Row:
    for command in ENGINES[engine]:
        with tempfile.TemporaryDirectory() as out:
            row = hunt([PROGRAM, *command, SOURCE, f"--op={fault}", f"--out={out}"])
        if is_killed(row):
            break
    return row


def main(engines: list[str]) -> int:
    faults = re.findall(r'^  add[<\w>]*\("(\w+)"', SOURCE.read_text(), re.MULTILINE)
    is_met = True
    for engine in engines or ENGINES:
        with ThreadPoolExecutor(CORES) as pool:
            rows = dict(zip(faults, pool.map(measure, faults, [engine] * len(faults)), strict=True))
        found = {name: row["seconds"] for name, row in rows.items() if is_killed(row)}
        print(f"{engine}: {len(found)} of {len(faults)}, in seconds: {found}", flush=True)
        is_met &= engine not in FUZZERS or len(found) == len(faults)
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
