"""The harness's speed, as ratios that are measured side by side. docs/benchmarks.md has the method.

throughput.py [PART...]
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from baselines import run_hypothesis
from numpy_tests import Source
from planted import BUILD, PROGRAM, catalogue
from reduce_sum_adapter import reduce_sum

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
CORES = len(os.sched_getaffinity(0))
FUZZ_SECONDS = 8

# What was measured, and whether it meets its target.
Figures = Iterator[tuple[str, bool]]


def check(*arguments: str | Path) -> dict[str, Any]:
    """The report, with the count of all cases and the command's own seconds."""
    with tempfile.TemporaryDirectory() as out:
        start = time.monotonic()
        subprocess.run(
            [PROGRAM, "check", *arguments, "--out", out], capture_output=True, check=False
        )
        seconds = time.monotonic() - start
        report = json.loads(Path(out, "report.json").read_bytes())
    return {**report, "count": sum(report["cases"].values()), "wall": seconds}


def hypothesis_rate() -> float:
    cases = 0

    def test(draw: Source) -> None:
        nonlocal cases
        x = draw.array(draw.shape(), "float32")
        axes = [axis for axis in range(x.ndim) if draw.pick([False, True])]
        keepdims = draw.pick([0, 1])
        actual = reduce_sum(x, axes, keepdims=keepdims, noop_with_empty_axes=0)
        # The verdict is dropped, since a fixed tolerance would end the run on a false alarm.
        np.allclose(actual, x.astype(np.float64).sum(tuple(axes) or None, keepdims=bool(keepdims)))
        cases += 1

    start = time.monotonic()
    with np.errstate(all="ignore"):
        run_hypothesis(test, 2000)
    return cases / (time.monotonic() - start)


def small_cases() -> Figures:
    include = ROOT / "impl/backends/plugin/include"
    subprocess.run(
        [
            "clang-19",
            "-O2",
            "-shared",
            "-fPIC",
            f"-I{include}",
            HERE / "reduce_sum_plugin.c",
            "-o",
            "plugin.so",
        ],
        check=True,
    )
    adapter: list[str | Path] = [HERE / "reduce_sum_adapter.py", "--python", sys.executable]
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    baseline = hypothesis_rate()
    yield f"Hypothesis: {baseline:,.0f} cases a second", True
    for name, backend, wanted in ("C", ["plugin.so"], 100), ("Python", adapter, 10):
        for kind, flags in ("small", ["--sizes=tiny"]), ("default", ["--sizes=small"]):
            report = check(*backend, "--property=operator_values", "--time=5", *flags)
            rate = report["count"] / report["seconds"]
            is_met = not report["findings"] and (kind != "small" or rate >= wanted * baseline)
            yield (
                f"{name}, {kind} cases: {rate:,.0f} a second, {rate / baseline:.0f} times that",
                is_met,
            )
    os.sched_setaffinity(0, cores)


def product() -> Figures:
    extents, most = (512, 1024, 512), 5
    a, b = np.random.default_rng(0).random((2, *extents[:2]))
    with threadpool_limits(1):
        plain = statistics.median(timeit.repeat(lambda: a @ b.T, number=1, repeat=7))
    program = BUILD / "release/bin/tensorvet_product_bench"
    ratio = float(subprocess.check_output([program, *map(str, extents)])) / plain
    yield f"a bounded product: {ratio:.1f} times NumPy's {plain * 1000:.0f} ms", ratio <= most


def tensor_cores() -> Figures:
    side, most_seconds = 1024, 15
    a, b = np.random.default_rng(0).random((2, side, side))
    with threadpool_limits(1):
        plain = statistics.median(timeit.repeat(lambda: a @ b, number=1, repeat=7))
    source = HERE.parent / "cli/tests/tensor_cores/ampere.cu"
    Path("product.cu").write_text(f'#define EXTENTS "m: 16; n: 16; k: 32"\n#include "{source}"\n')
    reports = [check("product.cu", "--op=none", "--cases=1", "--jobs=1") for _ in range(3)]
    seconds = statistics.median(each["seconds"] for each in reports)
    is_whole = reports[0]["elements"]["judged"] == side * side
    yield (
        f"1024³ on tensor cores: {seconds:.2f} s, {seconds / plain:.0f} times NumPy's "
        f"{plain * 1000:.0f} ms",
        is_whole and seconds < most_seconds,
    )


def share() -> Figures:
    python = BUILD / "venv/onnxruntime/bin/python"
    report = check(
        HERE / "timed_onnxruntime.py", "--python", python, "--set=log=calls", "--time=90"
    )
    lines = Path("calls").read_text().splitlines()
    inside, loading = (
        sum(float(each.split()[1]) for each in lines if each.startswith(word))
        for word in ("call", "import")
    )
    ours, most = 1 - (inside + loading) / report["wall"], 0.25
    yield (
        f"check onnxruntime: {ours:.0%} of {report['wall']:.0f} s is the harness's,"
        f" and {loading:.0f} s is loading the runtime",
        ours <= most,
    )


def jobs() -> Figures:
    least = 1.8
    for backend in (
        ["cuda-host", "--cases=40000"],
        ["numpy", "--python", sys.executable, "--strict", "--cases=60000"],
    ):
        one, two = (check(*backend, f"--jobs={count}") for count in (1, 2))
        ratio, agree = one["wall"] / two["wall"], one["findings"] == two["findings"]
        findings = f"{'the same' if agree else 'other'} {len(two['findings'])} findings"
        yield (
            f"{backend[0]}: two jobs are {ratio:.2f} times as fast, with {findings}",
            ratio >= least and agree,
        )


def targets() -> list[str]:
    return subprocess.check_output([PROGRAM, "list", "targets"], text=True).split()


def libfuzzer() -> Figures:
    def rate(program: Path, *seeds: Path) -> float:
        flags = [
            f"-max_total_time={FUZZ_SECONDS}",
            "-seed=1",
            "-max_len=4096",
            "-entropic_scale_per_exec_time=1",
        ]
        with tempfile.TemporaryDirectory() as corpus:
            log = subprocess.run(
                [program, *flags, corpus, *seeds], capture_output=True, check=True
            ).stderr
        runs, seconds = re.findall(rb"Done (\d+) runs in (\d+) second", log)[0]
        return int(runs) / int(seconds)

    empty = rate(BUILD / "asan/bin/tensorvet_empty_target")
    yield f"libFuzzer, an empty target: {empty:,.0f} a second", True
    with ThreadPoolExecutor(CORES) as pool:
        rates = pool.map(
            lambda name: rate(BUILD / "asan/fuzz" / name, ROOT / "corpus" / name / "seeds"),
            targets(),
        )
        for name, each in zip(targets(), rates, strict=True):
            most = {"parse": 20, "operator": 200}.get(name.partition("_")[0], 2000)
            yield f"{name}: {each:,.0f} a second, 1/{empty / each:.0f}", empty / each <= most


def stability() -> Figures:
    least = 98
    fuzz: list[str | Path] = [
        PROGRAM,
        "fuzz",
        "--engine=afl",
        f"--time={FUZZ_SECONDS * len(targets()) / CORES}",
        "--out=afl",
    ]
    subprocess.run(fuzz, capture_output=True, check=True)
    for name in targets():
        stats = Path("afl", name, "afl-1/default/fuzzer_stats").read_text()
        percent = float(re.findall(r"stability +: ([\d.]+)", stats)[0])
        yield f"AFL++ on {name}: {percent}% stable", percent >= least


def false_alarms() -> Figures:
    ways = catalogue()[1]
    each = -(-1_000_000 // len(ways))
    with ThreadPoolExecutor(CORES) as pool:
        reports = [
            *pool.map(lambda way: check("sound", f"--set=way={way}", f"--cases={each}"), ways)
        ]
    total = {kind: sum(report["cases"][kind] for report in reports) for kind in reports[0]["cases"]}
    wrong = [way for way, report in zip(ways, reports, strict=True) if not report["clean"]]
    yield (
        f"{len(ways)} sound backends: {total}; false alarms in {', '.join(wrong) or 'none'}",
        not wrong,
    )


def memory() -> Figures:
    most, samples = 200, []
    with psutil.Popen(
        [PROGRAM, "check", "--time=600", "--sizes=small", "--out=memory"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        while process.poll() is None:
            samples.append(process.memory_info().rss / 1e6)
            time.sleep(0.2)
    fifth = len(samples) // 5
    peaks = [max(samples[i * fifth : (i + 1) * fifth]) for i in range(5)]
    shown = ", ".join(f"{each:.0f}" for each in peaks)
    yield (
        f"ten minutes of check: peaks of {shown} MB by fifths; exit status {process.returncode}",
        max(peaks) < most and process.returncode == 0,
    )


PARTS: dict[str, Callable[[], Figures]] = {
    part.__name__: part
    for part in (
        small_cases,
        product,
        tensor_cores,
        share,
        jobs,
        libfuzzer,
        stability,
        false_alarms,
        memory,
    )
}


def main(names: list[str]) -> int:
    if unknown := set(names) - PARTS.keys():
        sys.exit(f"there is no part {min(unknown)}; the parts are {', '.join(PARTS)}")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in names or PARTS:
            for text, is_met in PARTS[name]():
                print(text + ("" if is_met else "  MISSED"), flush=True)
                missed |= not is_met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
