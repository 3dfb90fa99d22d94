"""Scores `check`, allclose and both fuzzers on mechanical mutants, as docs/benchmarks.md says.

mutants.py FOLDER [COUNT [FUZZED]]. The mutants are numbered, and the first COUNT of them are a
random sample. Results are added to FOLDER/results.jsonl as they come, and a second run does only
what is missing. FOLDER/survivors.txt lists those that `check` passes.
"""

import collections
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ptx_edits import KINDS, Edit, edits_in

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / "build/release"
PROGRAM = BUILD / "bin/tensorvet"
CORES = len(os.sched_getaffinity(0))
SECONDS = 10
STATE = "optimizer_values"
FUZZERS = ("libfuzzer", "afl")

Row = dict[str, Any]
Words = Sequence[str | Path]


def output_of(command: Words) -> str:
    return subprocess.check_output(command, text=True)


def template_of(kernel: str) -> str:
    """A mangled name, up to its template's arguments."""
    return re.sub(r"I(?:[dfl]|Lb[01]E)EEv.*", "", kernel)


class OwnKernels:
    """They lie in the command, so a mutant is a copy of that."""

    def __init__(self, folder: Path) -> None:
        self.contents = PROGRAM.read_bytes()
        self.edits = edits_in(self.contents, lambda path: "impl/gpu/kernels" in path)
        self.edits = [it for it in self.edits if not it.lines[-1].startswith("kernels.cu:")]
        cache = folder / "users.json"
        if not cache.exists():
            cache.write_text(json.dumps(self._find_users()))
        self.users = {name: set(uses) for name, uses in json.loads(cache.read_text()).items()}
        self.unmutated: Words = [PROGRAM, ""]

    def _find_users(self) -> dict[str, list[str]]:
        kernels = sorted({edit.kernel for edit in self.edits})
        subjects = [*re.findall(r"^[A-Z]\w+", output_of([PROGRAM, "list", "ops"]), re.M), STATE]

        def uses(subject: str) -> list[str]:
            command: Words = [BUILD / "bin/tensorvet_kernel_users", subject, *kernels]
            return subprocess.run(
                command, capture_output=True, text=True, check=False
            ).stdout.split()

        with ThreadPoolExecutor(CORES) as pool:
            return dict(zip(subjects, pool.map(uses, subjects), strict=True))

    def subjects_for(self, edit: Edit) -> list[str]:
        """Those that launch its kernel, in any dtype."""
        template = template_of(edit.kernel)
        names = [name for name, uses in self.users.items() if template in map(template_of, uses)]
        return [name for name in names if name != STATE] or names

    def build(self, edit: Edit, folder: Path) -> tuple[Words, Words, Words]:
        """Its worker's program and library, its backend, and the flags that end a command."""
        program = folder / "bin/tensorvet"
        program.parent.mkdir()
        # A thread that forks while another has the file open would keep it from being run.
        subprocess.run(
            ["install", "/dev/stdin", program], input=edit.applied_to(self.contents), check=True
        )
        for name in ("lib", "share"):
            (folder / name).symlink_to(BUILD / name)
        flags = [f"--{'property' if it == STATE else 'op'}={it}" for it in self.subjects_for(edit)]
        return [program, ""], ["cuda-host", *flags], []


class Example:
    """A mutant is a copy of its object, which an empty source is linked with."""

    def __init__(self, source: Path, folder: Path) -> None:
        built = folder / f"{source.stem}.o"
        flags = "-lineinfo --no-compress -arch=sm_80 -Xcompiler=-fPIC,-g1".split()  # noqa: SIM905
        flags += [f"-Xcompiler=-fsanitize-coverage=trace-{it}" for it in ("pc", "cmp")]
        if not built.exists():
            output_of(
                ["nvcc", *flags, f"-I{ROOT}/impl/gpu/build/include", "-c", source, "-o", built]
            )
        self.empty = folder / "empty.cu"
        self.empty.touch()
        self.contents = built.read_bytes()
        self.edits = edits_in(self.contents, lambda path: path == str(source))
        self.hooks = re.findall(r"__sanitizer_cov_\w+", output_of(["nm", "-u", built]))
        self.unmutated: Words = [PROGRAM, self._linked(built)]

    def _linked(self, built: Path) -> Path:
        library = built.with_suffix(".so")
        output_of(
            ["g++", "-shared", built, "-o", library, *(f"-Wl,--wrap={it}" for it in self.hooks)]
        )
        return library

    def subjects_for(self, _edit: Edit) -> list[str]:
        return []

    def build(self, edit: Edit, folder: Path) -> tuple[Words, Words, Words]:
        built = folder / "mutant.o"
        built.write_bytes(edit.applied_to(self.contents))
        return [PROGRAM, self._linked(built)], [self.empty], [f"--set=flags={built}"]


@dataclass
class Mutant:
    source: OwnKernels | Example
    edit: Edit

    @property
    def name(self) -> str:
        edit = self.edit
        return f"{' from '.join(edit.lines)}: {edit.before} => {edit.after or 'nothing'}"


def drawn(sources: Sequence[OwnKernels | Example]) -> Iterator[Mutant]:
    """Each kind is as likely, and then each source line, however often it is inlined."""
    chance = random.Random(0)
    left: dict[str, dict[str, list[Mutant]]] = {
        kind: collections.defaultdict(list) for kind in KINDS
    }
    for source in sources:
        for edit in source.edits:
            left[edit.kind][edit.lines[0]].append(Mutant(source, edit))
    while kinds := [lines for lines in left.values() if lines]:
        lines = chance.choice(kinds)
        line = chance.choice(sorted(lines))
        yield lines[line].pop(chance.randrange(len(lines[line])))
        if not lines[line]:
            del lines[line]


def hunt(command: Words) -> Row:
    """It is stopped at its first finding that is no convention."""
    start, found = time.monotonic(), None
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as run:
        for line in run.stderr or ():
            if not found and (
                found := re.match(r"[\d.]+ s: [\w.]+-(?!convention)(\w+)-\w+: ", line)
            ):
                run.send_signal(signal.SIGINT)
    outcome = found[1] if found else {0: "passed", 1: "found"}.get(run.returncode, "no verdict")
    return {"outcome": outcome, "seconds": round(time.monotonic() - start, 1)}


def measure(mutant: Mutant, engine: str) -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        worker, backend, flags = mutant.source.build(mutant.edit, Path(scratch))
        if engine == "allclose":
            command: Words = [BUILD / "bin/tensorvet_allclose", *mutant.source.unmutated, *worker]
            status = subprocess.call([*command, *mutant.source.subjects_for(mutant.edit)])
            return {"outcome": {0: "passed", 1: "found"}.get(status, "no verdict")}
        verb = ["check"] if engine == "check" else ["fuzz", f"--engine={engine}", "--jobs=1"]
        limits = [f"--time={SECONDS}", "--case-timeout=2", f"--out={scratch}/out"]
        return hunt([worker[0], *verb, *backend, *limits, *flags])


def is_killed(row: Row) -> bool:
    return row["outcome"] not in ("passed", "no verdict")


def summary(mutants: Sequence[Mutant], rows: dict[tuple[int, str], Row]) -> str:
    engines = ("check", "allclose", *FUZZERS)
    lines = [f"| Kind | {' | '.join(engines)} |", "|---" * (len(engines) + 1) + "|"]
    for kind in (*KINDS, "all"):
        numbers = [at for at, it in enumerate(mutants) if kind in (it.edit.kind, "all")]
        cells = []
        for engine in engines:
            own = [rows[at, engine] for at in numbers if (at, engine) in rows]
            cells.append(f"{sum(map(is_killed, own))} of {len(own)}")
        lines.append(f"| {kind} | {' | '.join(cells)} |")
    return "\n".join(lines)


def main(folder: Path, count: int = 2500, fuzzed: int = 200) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    examples = [Example(it, folder) for it in sorted((ROOT / "docs/examples").glob("*.cu"))]
    mutants = [
        it for it, _ in zip(drawn([OwnKernels(folder), *examples]), range(count), strict=False)
    ]
    log = folder / "results.jsonl"
    log.touch()
    # One that an interruption cut short, or whose kernel has changed since, is measured again.
    rows = {
        (row["number"], row["engine"]): row
        for row in (json.loads(it) for it in log.read_text().splitlines() if it.endswith("}"))
        if row["number"] < count and row["mutant"] == mutants[row["number"]].name
    }
    jobs = [
        (at, engine)
        for at in range(count)
        for engine in ("check", "allclose", *FUZZERS * (at < fuzzed))
        if (at, engine) not in rows
    ]
    pool = ThreadPoolExecutor(CORES)
    try:
        running = {pool.submit(measure, mutants[at], engine): (at, engine) for at, engine in jobs}
        for done in as_completed(running):
            at, engine = running[done]
            rows[at, engine] = {
                "number": at,
                "engine": engine,
                "mutant": mutants[at].name,
            } | done.result()
            with log.open("a") as lines:
                print(f"\n{json.dumps(rows[at, engine])}", end="", file=lines)
    finally:
        pool.shutdown(cancel_futures=True)
    (folder / "survivors.txt").write_text(
        "".join(
            f"{at} {it.name} in {it.edit.kernel}, run by {it.source.subjects_for(it.edit)}\n"
            for at, it in enumerate(mutants)
            if not is_killed(rows[at, "check"])
        )
    )
    print(summary(mutants, rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
