"""Small mutations of tiled kernels, under tensorvet and under assert_close. ci/bench runs it.

Usage: mutations.py PROGRAM [found | sound [SMALL LARGE]]. The exit status is 1 if a target is
missed. SMALL and LARGE are the counts of cases for the unmutated kernels.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from os import cpu_count
from pathlib import Path
from statistics import median
from typing import Any

import ml_dtypes
import numpy as np

KERNELS = Path(__file__).with_name("tiled_kernels.py")
LEAST_SHARE_FOUND = 0.98
SOUND_CASES = {"small": 1_000_000, "large": 3000}

# torch.testing.assert_close's relative tolerances. Its absolute one is 1e-5.
TOLERANCES = {"float32": 1.3e-6, "float16": 1e-3, "bfloat16": 1.6e-2}

# assert_close gets two shapes of each kernel: one in whole tiles, and one with remainders.
ROWS = [(256, 4096), (301, 5003)]
SHAPES: dict[str, list[list[tuple[int, ...]]]] = {
    "linear": [[(m, k), (k, n), (n,)] for m, k, n in [(512, 4096, 512), (601, 1101, 301)]],
    "attention": [[shape] * 3 for shape in [(1, 2, 512, 128), (2, 2, 577, 64)]],
    "layer_norm": [[shape, shape[1:], shape[1:]] for shape in ROWS],
    "rms_norm": [[shape, shape[1:]] for shape in ROWS],
    "softmax": [[shape] for shape in ROWS],
    "conv": [[(1, 128, 56, 56), (128, 128, 3, 3)], [(1, 131, 65, 67), (133, 131, 3, 3)]],
}

WAYS = [
    ["tile=64"],
    ["tile=128", "steps=narrow"],
    ["tile=32", "order=reversed"],
    ["tile=64", "order=reversed", "steps=narrow"],
]


@dataclass(frozen=True)
class Mutant:
    kernel: str
    old: str
    new: str
    dtype: str

    def source(self) -> str:
        text = KERNELS.read_text()
        if text.count(self.old) != 1:
            raise ValueError(f"{self.old!r} is in {KERNELS.name} {text.count(self.old)} times")
        return text.replace(self.old, self.new)


def mutants() -> list[Mutant]:
    found, kernel = [], ""
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
        old, arrow, new = line.partition(" => ")
        if line in SHAPES:
            kernel = line
        elif arrow and not line.startswith("#"):
            dtypes = [each for each in TOLERANCES if each != "float32" or "rounded(" not in new]
            found += [Mutant(kernel, old, new, dtype) for dtype in dtypes]
    return found


def results_of(source: str, kernel: str, dtype_name: str) -> list[Any]:
    """The result and the gradients, on normal inputs of each shape."""
    names: dict[str, Any] = {}
    exec(source, names)  # noqa: S102
    random = np.random.default_rng(0)
    dtype = ml_dtypes.bfloat16 if dtype_name == "bfloat16" else dtype_name
    every = []
    for shapes in SHAPES[kernel]:
        inputs = [random.standard_normal(shape, np.float32).astype(dtype) for shape in shapes]
        with np.errstate(all="ignore"):
            out = names[kernel](*inputs)
            head = random.standard_normal(out.shape, np.float32).astype(dtype)
            gradients = names[f"{kernel}_backward"](head, *inputs)
        every += [out, *(gradients if isinstance(gradients, tuple) else [gradients])]
    return [each.astype(np.float32) for each in every]


@cache
def right_results(kernel: str, dtype: str) -> list[Any]:
    return results_of(KERNELS.read_text(), kernel, dtype)


def fails_assert_close(mutant: Mutant) -> bool:
    """Against the unmutated kernel, which leaves it no rounding of its own to allow for."""
    given = results_of(mutant.source(), mutant.kernel, mutant.dtype)
    return not all(
        np.allclose(each, right, TOLERANCES[mutant.dtype], 1e-5)
        for each, right in zip(given, right_results(mutant.kernel, mutant.dtype), strict=True)
    )


def check(program: str, file: Path, out: Path, *options: str) -> list[str]:
    return [program, "check", str(file), "--python", sys.executable, "--out", str(out), *options]


def seconds_to_find(program: str, mutant: Mutant) -> float | None:
    """Of a default run, which is stopped at its first finding."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, KERNELS.name)
        file.write_text(mutant.source())
        options = ["--op", mutant.kernel, "--dtype", mutant.dtype]
        command, start = check(program, file, Path(folder, "out"), *options), time.monotonic()
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as run:
            for line in run.stderr or []:
                if found := re.match(
                    rf"[\d.]+ s: {mutant.kernel}-(value|accuracy|error)-(.*)", line
                ):
                    run.terminate()
                    if found[1] == "error":
                        raise ValueError(f"{mutant} does not run: {found[2]}")
                    return time.monotonic() - start
    return None


def found(program: str) -> bool:
    every = mutants()
    with ThreadPoolExecutor(cpu_count()) as pool:
        ours = list(pool.map(lambda mutant: seconds_to_find(program, mutant), every))
        theirs = list(pool.map(fails_assert_close, every))
    print(
        "| Kernel | Mutants | tensorvet | assert_close | Only assert_close |\n" + "|---" * 5 + "|"
    )
    rows = list(zip(every, ours, theirs, strict=True))
    for kernel in [*SHAPES, "All"]:
        own = [(bool(a), b) for mutant, a, b in rows if kernel in {mutant.kernel, "All"}]
        counts = len(own), sum(a for a, _ in own), sum(b for _, b in own), own.count((False, True))
        print(f"| {kernel} | {' | '.join(map(str, counts))} |")
    times = [each for each in ours if each]
    print(f"\n{len({(it.kernel, it.old, it.new) for it in every})} mutations.", end=" ")
    print(f"The median is found in {median(times):.1f} s, and the last in {max(times):.0f} s.")
    missed = [(mutant, is_theirs) for mutant, seconds, is_theirs in rows if not seconds]
    for mutant, is_theirs in missed:
        print(f"Missed{', unlike assert_close' * is_theirs}: {mutant}")
    return len(times) >= LEAST_SHARE_FOUND * len(every) and not any(it for _, it in missed)


def sound(program: str, cases: dict[str, int]) -> bool:
    is_quiet = True
    for sizes, count in cases.items():
        totals: Counter[str] = Counter()
        for seed, way in enumerate(WAYS):
            options = [f"--sizes={sizes}", f"--cases={count // len(WAYS)}", f"--seed={seed}"]
            options += [f"--jobs={cpu_count()}", *(f"--set={each}" for each in way)]
            with tempfile.TemporaryDirectory() as out:
                command = check(program, KERNELS, Path(out), *options)
                run = subprocess.run(command, check=False, capture_output=True, text=True)
                totals.update(json.loads(Path(out, "report.json").read_text())["cases"])
            if run.returncode != 0:
                is_quiet = False
                print(f"{' '.join(way)}: exit status {run.returncode}\n{run.stdout}")
        print(f"Unmutated, {sizes}: {', '.join(f'{n:,} {what}' for what, n in totals.items())}")
    return is_quiet


def main(program: str, part: str = "", *counts: str) -> int:
    cases = SOUND_CASES | dict(zip(SOUND_CASES, map(int, counts), strict=False))
    met = [part == "sound" or found(program), part == "found" or sound(program, cases)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
