"""How soon each engine finds each planted fault. docs/benchmarks.md has the method.

detection.py FOLDER [--gate] [ENGINE...]. Results are added to FOLDER/results.jsonl as they
come, and a second run does only what is missing. The tables and the plot go beside them.
With --gate, the exit status is that of ci/release's lower bar.
"""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

import engines
from numpy_tests import TESTS
from planted import OBLIGATORY, Fault, catalogue, findings_in

Row = dict[str, Any]

SEEDS = range(5)
FUZZERS = {"libFuzzer": engines.libfuzzer, "AFL++": engines.afl, "RapidCheck": engines.rapidcheck}
BASELINES = ("normal", "hypothesis")
ENGINES = ("check", *FUZZERS, *BASELINES)
GROUPING = "grouping"  # A default run of the fault's tasks, for its findings and their sizes.
MEDIAN_SECONDS, SINGLE_SHARE = 2, 0.9


def can_express(fault: Fault) -> bool:
    return fault.op in TESTS and fault.area != "gradients"


class Benchmark:
    def __init__(self, folder: Path) -> None:
        self.faults = catalogue()[0]
        self.obligatory = [fault for fault in self.faults if fault.name in OBLIGATORY]
        self.log = folder / "results.jsonl"
        self.log.touch()
        # A line that an interruption cut short is measured again.
        lines = [line for line in self.log.read_text().splitlines() if line.endswith("}")]
        self.rows: list[Row] = [*map(json.loads, lines)]
        self.log.write_text("".join(f"{line}\n" for line in lines))

    def of(self, fault: Fault, engine: str) -> list[Row]:
        return [row for row in self.rows if (row["fault"], row["engine"]) == (fault.name, engine)]

    def property_of(self, fault: Fault) -> str:
        """A fuzzer has a target for each property, and gets the one that shows the fault best."""
        findings = self.of(fault, GROUPING)[0]["findings"]
        return fault.property or (findings[0]["property"] if findings else "operator_values")

    def measure(self, fault: Fault, engine: str, seed: int) -> Row:
        with tempfile.TemporaryDirectory() as scratch:
            if engine == "check":
                return asdict(engines.check(fault, seed, Path(scratch)))
            if engine in FUZZERS:
                return asdict(FUZZERS[engine](fault, self.property_of(fault), Path(scratch)))
            if engine in BASELINES:
                script = Path(__file__).with_name("baselines.py")
                command = [sys.executable, "-Wignore", str(script), engine, fault.name, fault.op]
                return dict(json.loads(subprocess.check_output(command, cwd=scratch)))
            subprocess.run(
                [*fault.check(), *fault.tasks(), f"--out={scratch}"],
                capture_output=True,
                check=False,
            )
            kept = ("property", "steps", "elements")
            return {
                "findings": [
                    {key: each[key] for key in kept} for each in findings_in(Path(scratch))
                ]
            }

    def run(self, engine: str) -> None:
        jobs = [
            (fault, engine, seed)
            for fault in self.faults
            for seed in (SEEDS if engine == "check" else [0])
            if (engine not in BASELINES or can_express(fault))
            and all(row["seed"] != seed for row in self.of(fault, engine))
        ]
        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        try:
            running = {pool.submit(self.measure, *job): job for job in jobs}
            for done in as_completed(running):
                fault, _, seed = running[done]
                self.rows.append(
                    {"fault": fault.name, "engine": engine, "seed": seed, **done.result()}
                )
                with self.log.open("a") as log:
                    print(json.dumps(self.rows[-1]), file=log)
                print(self.rows[-1], file=sys.stderr)
        finally:
            pool.shutdown(cancel_futures=True)

    def times(self, engine: str, faults: Iterable[Fault] | None = None) -> list[float]:
        rows = [row for fault in faults or self.faults for row in self.of(fault, engine)]
        return [math.inf if row["seconds"] is None else row["seconds"] for row in rows]

    def is_single(self, fault: Fault) -> bool:
        return len(self.of(fault, GROUPING)[0]["findings"]) == 1

    def is_shrunk(self, fault: Fault) -> bool:
        findings = self.of(fault, GROUPING)[0]["findings"]
        return any(
            it["steps"] <= fault.steps and it["elements"] <= fault.elements for it in findings
        )


def table(rows: list[list[Any]]) -> str:
    rows.insert(1, ["---"] * len(rows[0]))
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in rows)


def seconds_text(seconds: float) -> str:
    return "missed" if math.isinf(seconds) else f"{seconds:.1f} s"


def engine_table(results: Benchmark) -> str:
    rows: list[list[Any]] = [
        ["Engine", "Hunts", "Found", "Within 10 s", "Median", "Slowest obligatory", "False alarms"]
    ]
    for engine in ENGINES:
        if times := results.times(engine):
            alarms = [
                row.get("false_alarms", 0) > 0 for row in results.rows if row["engine"] == engine
            ]
            is_baseline = engine in BASELINES
            rows.append(
                [
                    engine,
                    len(times),
                    sum(map(math.isfinite, times)),
                    sum(each <= engines.ENGINE_SECONDS for each in times),
                    seconds_text(statistics.median(times)),
                    ""
                    if is_baseline
                    else seconds_text(max(results.times(engine, results.obligatory))),
                    f"in {sum(alarms)} hunts" if is_baseline else "",
                ]
            )
    return table(rows)


def fault_table(results: Benchmark) -> str:
    def cell(fault: Fault, engine: str) -> str:
        if not (times := results.times(engine, [fault])):
            return ""
        median = statistics.median_high(times)
        cases = results.of(fault, engine)[times.index(median)]["cases"]
        worst = f" (worst: {seconds_text(max(times))})" if len(times) > 1 else ""
        return seconds_text(median) + (f", {cases:,}" if math.isfinite(median) else "") + worst

    rows: list[list[Any]] = [["Fault", "Area", *ENGINES, "Findings, as steps and elements"]]
    for fault in results.faults:
        sizes = [
            f"{it['steps']} and {it['elements']:,}"
            for it in results.of(fault, GROUPING)[0]["findings"]
        ]
        rows.append(
            [
                f"`{fault.name}`",
                fault.area,
                *(cell(fault, each) for each in ENGINES),
                "; ".join(sizes),
            ]
        )
    return table(rows)


def plot(results: Benchmark, path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tensorvet"})
    figure, axes = plt.subplots(figsize=(7.5, 4), layout="constrained")
    for engine in ENGINES:
        if not (times := sorted(results.times(engine))):
            continue
        is_check = engine == "check"
        found = [each for each in times if math.isfinite(each)]
        counts = [count / (len(SEEDS) if is_check else 1) for count in range(len(found) + 1)]
        end = engines.CHECK_SECONDS if is_check else engines.ENGINE_SECONDS
        told = "nothing" if is_check else "the property" if engine in FUZZERS else "the operator"
        style = "--" if engine in BASELINES else "-"
        axes.step(
            [0, *found, end],
            [*counts, counts[-1]],
            style,
            where="post",
            label=f"{engine}, told {told}",
        )
    axes.axhline(len(results.faults), color="grey", linewidth=0.5)
    axes.set(
        xscale="log",
        xlim=(0.1, engines.CHECK_SECONDS),
        xlabel="Seconds",
        ylabel=f"Faults found, of {len(results.faults)}",
    )
    axes.set_xticks([0.1, 1, 10, 60], ["0.1", "1", "10", "60"])
    axes.legend(loc="upper left")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main(folder: Path, wanted: list[str], *, is_gate: bool) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    results = Benchmark(folder)
    for engine in (GROUPING, *(wanted or ENGINES)):
        results.run(engine)
    (folder / "faults.md").write_text(fault_table(results))
    plot(results, folder / "detection.svg")
    print(engine_table(results))

    def lacking(holds: Callable[[Fault], bool], what: str) -> int:
        names = [fault.name for fault in results.faults if not holds(fault)]
        total = len(results.faults)
        print(f"{what}: {total - len(names)} of {total}. Not: {', '.join(names) or 'none'}")
        return len(names)

    several, unshrunk = (
        lacking(results.is_single, "One finding"),
        lacking(results.is_shrunk, "Shrunk in full"),
    )
    is_grouped = several <= (1 - SINGLE_SHARE) * len(results.faults)
    if is_gate:
        soonest = (min(results.times("check", [fault])) for fault in results.faults)
        return 0 if is_grouped and all(map(math.isfinite, soonest)) else 1
    times = results.times("check")
    is_met = (
        max(times, default=math.inf) <= engines.CHECK_SECONDS
        and statistics.median(times) < MEDIAN_SECONDS
        and all(
            each <= engines.ENGINE_SECONDS
            for it in ("check", *FUZZERS)
            for each in results.times(it, results.obligatory)
        )
        and is_grouped
        and unshrunk == 0
    )
    return 0 if is_met else 1


if __name__ == "__main__":
    names = [each for each in sys.argv[2:] if each != "--gate"]
    if unknown := set(names) - {GROUPING, *ENGINES}:
        sys.exit(f"there is no engine {min(unknown)}; the engines are {', '.join(ENGINES)}")
    sys.exit(main(Path(sys.argv[1]), names, is_gate="--gate" in sys.argv))
