"""Measures loading, inspecting and many keys, side by side, and prints Markdown. ci/bench runs it.

Usage: state.py BINARIES MXNET_PYTHON. The exit status is 1 if a target is missed.
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

ROUNDS = 7
MAX_MEMORY_RATIO = 1.1
MAX_INSPECT_BYTES = 100e6
MAX_KEYS_RATIO = 15  # Ten, with room for a logarithm and for caches.

MXNET_LOAD = """
import sys, time, mxnet
mxnet.nd.zeros(1).wait_to_read()
start = time.perf_counter()
arrays = mxnet.nd.load(sys.argv[1])
mxnet.nd.waitall()
print(time.perf_counter() - start)
"""


@dataclass
class Measure:
    output: str
    peak_bytes: int


def measure(*command: str | Path) -> Measure:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Measure(output, usage.ru_maxrss * 1024)


def row(*cells: str, met: bool = True) -> bool:
    print("| " + " | ".join(cells) + (" |" if met else " (missed) |"), flush=True)
    return met


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def loading(binaries: Path, python: str, file: Path) -> list[bool]:
    bench = binaries / "tensorvet_bench"
    heading("1 GiB MXNet file", "Load", "MXNet's load", "Ratio", "Memory over size")
    met = []
    for kind, title in [
        ("mxnet-one", "One array"),
        ("mxnet", "256 arrays"),
        ("mxnet-small", "16,384 arrays"),
    ]:
        measure(bench, "write", kind, file)
        # In turns, so that a change in the machine's load falls on both.
        pairs = [
            (measure(bench, "load", file), measure(python, "-c", MXNET_LOAD, file))
            for _ in range(ROUNDS)
        ]
        ours, theirs = (median(float(pair[i].output) for pair in pairs) for i in (0, 1))
        memory = max(pair[0].peak_bytes for pair in pairs) / file.stat().st_size
        cells = [f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}", f"{memory:.3f}"]
        met.append(row(title, *cells, met=ours <= theirs and memory <= MAX_MEMORY_RATIO))
    return met


def inspecting(binaries: Path, file: Path) -> list[bool]:
    heading("`inspect` on 1 GiB", "Peak memory")
    met = []
    for kind in [
        "mxnet",
        "mxnet-small",
        "mxnet-sparse",
        "npy",
        "npz",
        "npz-deflated",
        "safetensors",
    ]:
        measure(binaries / "tensorvet_bench", "write", kind, file)
        peak = measure(binaries / "tensorvet", "inspect", file).peak_bytes
        met.append(row(kind, f"{peak / 1e6:.0f} MB", met=peak < MAX_INSPECT_BYTES))
    return met


def many_keys(binaries: Path) -> list[bool]:
    heading("Save and load", "10,000 keys", "100,000 keys", "Ratio")
    met = []
    for kind in ["mxnet", "npz", "safetensors", "scala", "checkpoint"]:
        command = (binaries / "tensorvet_bench", "keys", kind)
        pairs = [(measure(*command, "10000"), measure(*command, "100000")) for _ in range(ROUNDS)]
        few, many = (median(float(pair[i].output) for pair in pairs) for i in (0, 1))
        cells = [f"{few:.3f} s", f"{many:.2f} s", f"{many / few:.1f}"]
        met.append(row(kind, *cells, met=many / few <= MAX_KEYS_RATIO))
    return met


def main() -> int:
    binaries, python = Path(sys.argv[1]), sys.argv[2]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "arrays"
        met = [*loading(binaries, python, file), *inspecting(binaries, file), *many_keys(binaries)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
