"""Each engine hunts one fault, from an empty corpus, and says when it first met it."""

import os
import re
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from planted import BUILD, Fault, findings_in

CHECK_SECONDS = 60
ENGINE_SECONDS = 10


@dataclass
class Hunt:
    """The seconds count from the start of the command. They are None if nothing was found."""

    seconds: float | None
    cases: int


def _number_after(pattern: str, text: str) -> int:
    numbers = re.findall(pattern + r"(\d+)", text)
    return int(numbers[-1]) if numbers else 0


def check(fault: Fault, seed: int, folder: Path) -> Hunt:
    """It is told nothing, and the time includes shrinking."""
    flags = [f"--seed={seed}", f"--time={CHECK_SECONDS}", f"--out={folder}"]
    start, seconds = time.monotonic(), None
    with subprocess.Popen(
        [*fault.check(), *flags], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        for line in process.stderr or ():
            if seconds is None and re.match(r"[\d.]+ s: \w+-(?!convention)\w+-\w+: ", line):
                seconds = time.monotonic() - start
                process.send_signal(signal.SIGINT)
    if seconds is None:
        return Hunt(None, 0)
    return Hunt(seconds, min(each["first_case"] for each in findings_in(folder)))


def _run(
    command: list[str | Path], fault: Fault, folder: Path, **variables: str
) -> tuple[float | None, str]:
    """The seconds, unless it had to be stopped, and what it printed."""
    environment = os.environ | variables | {"TENSORVET_FAULT": fault.name}
    start = time.monotonic()
    done = subprocess.run(
        ["timeout", "--signal=INT", "--kill-after=5", str(ENGINE_SECONDS), *command],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    seconds = time.monotonic() - start
    return seconds if seconds < ENGINE_SECONDS else None, done.stdout + done.stderr


# Symbolizing a crash would take longer than most hunts do.
_ASAN_OPTIONS = "abort_on_error=1:symbolize=0:detect_leaks=0"


def libfuzzer(fault: Fault, target: str, folder: Path) -> Hunt:
    flags = [
        "-seed=1",
        "-max_len=4096",
        "-entropic_scale_per_exec_time=1",
        "-print_final_stats=1",
        "-print_funcs=0",
    ]
    seconds, log = _run(
        [BUILD / "asan/fuzz" / target, *flags], fault, folder, ASAN_OPTIONS=_ASAN_OPTIONS
    )
    is_found = any(folder.glob("crash-*"))
    return Hunt(seconds if is_found else None, _number_after(r"number_of_executed_units: ", log))


def afl(fault: Fault, target: str, folder: Path) -> Hunt:
    # It cannot start from nothing. One zero makes the simplest case, as no bytes do.
    (folder / "in").mkdir()
    (folder / "in/zero").write_bytes(b"\0")
    switches = [
        "NO_UI",
        "SKIP_CPUFREQ",
        "NO_AFFINITY",
        "I_DONT_CARE_ABOUT_MISSING_CRASHES",
        "FAST_CAL",
        "BENCH_UNTIL_CRASH",
        "CUSTOM_MUTATOR_ONLY",
        "DISABLE_TRIM",
    ]
    seconds, log = _run(
        [
            "afl-fuzz",
            "-i",
            "in",
            "-o",
            "out",
            "-t",
            "25000",
            "-G",
            "4096",
            "--",
            BUILD / "afl/fuzz" / target,
        ],
        fault,
        folder,
        AFL_CUSTOM_MUTATOR_LIBRARY=str(BUILD / "release/lib/tensorvet/afl_mutator.so"),
        **{f"AFL_{name}": "1" for name in switches},
    )
    if "results in a crash" in log:
        return Hunt(seconds, 1)
    crashes = sorted(folder.glob("out/default/crashes/id*"))
    if crashes:
        return Hunt(seconds, _number_after("execs:", crashes[0].name))
    return Hunt(
        None, _number_after(r"execs_done +: ", (folder / "out/default/fuzzer_stats").read_text())
    )


def rapidcheck(fault: Fault, target: str, folder: Path) -> Hunt:
    command: list[str | Path] = [
        BUILD / "asan/bin/tensorvet_tests",
        f"--gtest_filter=Laws.{target}",
    ]
    settings = "seed=1 max_success=1000000 noshrink=1"
    seconds, log = _run(command, fault, folder, RC_PARAMS=settings, ASAN_OPTIONS=_ASAN_OPTIONS)
    is_found = "[ RUN " in log and "[  PASSED  ] 1 " not in log
    return Hunt(seconds if is_found else None, _number_after("Falsifiable after ", log))
