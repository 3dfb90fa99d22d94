"""Two usual ways of testing, against a planted fault. Each is told the operator.

A failure counts only if the reference passes the same test; otherwise it is a false alarm. As a
program: baselines.py normal|hypothesis FAULT OPERATOR, which prints what it found as JSON.
"""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any

import hypothesis
import hypothesis.extra.numpy as hnp
import numpy as np
from hypothesis import strategies

from engines import ENGINE_SECONDS
from numpy_tests import TESTS, Source, Trial
from planted import PROGRAM
from tensorvet._codec import Codec, framed
from tensorvet._wire import tensor_record

# torch.testing.assert_close's relative tolerances. Its absolute one is 1e-5, or 1e-7 for float64.
TOLERANCES = {"float16": (1e-3, 1e-5), "float32": (1.3e-6, 1e-5), "float64": (1e-7, 1e-7)}


class Worker:
    """A built-in backend, spoken to as impl/runner/worker/wire.hpp describes."""

    def __init__(self, *arguments: str) -> None:
        ours, theirs = socket.socketpair()
        # A worker's channel is descriptor 3.
        command = ["sh", "-c", 'exec "$@" 3<&0', "sh", str(PROGRAM), "worker", "--", *arguments]
        subprocess.Popen(command, stdin=theirs.fileno())
        theirs.close()
        self._channel = ours.makefile("rwb")
        self._codec = Codec(subprocess.check_output([PROGRAM, "worker", "schema"], text=True))
        self._receive()

    def _receive(self) -> bytes:
        return self._channel.read(int.from_bytes(self._channel.read(8), "little"))

    def run(self, op: str, inputs: list[Any], attributes: dict[str, int]) -> Any:
        """None unless a tensor came back."""
        named = {f"x{i}": x for i, x in enumerate(inputs)}
        integers = {name: (0, value) for name, value in attributes.items()}
        case = {
            "inputs": [{"name": name, "tensor": tensor_record(x)} for name, x in named.items()],
            "steps": [{"op": op, "inputs": [*named], "outputs": ["out"], "attributes": integers}],
            "observe": ["out"],
        }
        self._channel.write(framed(self._codec.encode("Request", {"the_case": case})))
        self._channel.flush()
        out = self._codec.decode("Outcome", self._receive()).get("values", [{}])[0]
        if "dtype" not in out:
            return None
        return np.frombuffer(out.get("bytes", b""), out["dtype"]).reshape(out["shape"])


def passes(worker: Worker, op: str, trial: Trial) -> bool:
    inputs, attributes, expected = trial
    actual = worker.run(op, inputs, attributes)
    if actual is None or actual.shape != np.shape(expected):
        return False
    expected = np.asarray(expected).astype(actual.dtype)
    if actual.dtype.name not in TOLERANCES:
        return bool(np.array_equal(actual, expected))
    return bool(np.allclose(actual, expected, *TOLERANCES[actual.dtype.name], equal_nan=True))


class Normal:
    """Up to three axes of 1 to 64 elements, with normally distributed values."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)

    def pick(self, options: Sequence[Any]) -> Any:
        return options[int(self._random.integers(len(options)))]

    def extent(self) -> int:
        return int(2 ** self._random.uniform(0, 6) + 0.5)

    def shape(self, min_rank: int = 0) -> tuple[int, ...]:
        return tuple(self.extent() for _ in range(self.pick(range(max(min_rank, 1), 4))))

    def partner(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape

    def array(self, shape: tuple[int, ...], dtype: str) -> Any:
        return self._random.normal(0, 1 if dtype in TOLERANCES else 100, shape).astype(dtype)


class Drawn:
    """Hypothesis's own strategies, up to rank 4 and extent 6, with any values."""

    def __init__(self, data: Any) -> None:
        self._draw = data.draw

    def pick(self, options: Sequence[Any]) -> Any:
        return self._draw(strategies.sampled_from(options))

    def extent(self) -> int:
        return int(self._draw(strategies.integers(0, 6)))

    def shape(self, min_rank: int = 0) -> tuple[int, ...]:
        return tuple(
            self._draw(hnp.array_shapes(min_dims=min_rank, max_dims=4, min_side=0, max_side=6))
        )

    def partner(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        shapes = hnp.broadcastable_shapes(shape, max_dims=len(shape), min_side=0, max_side=6)
        return tuple(self._draw(shapes))

    def array(self, shape: tuple[int, ...], dtype: str) -> Any:
        return self._draw(hnp.arrays(dtype, shape))


def run_hypothesis(test: Any, examples: int) -> None:
    settings = hypothesis.settings(
        max_examples=examples,
        deadline=None,
        database=None,
        derandomize=True,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    settings(hypothesis.given(strategies.data())(lambda data: test(Drawn(data))))()


def main(baseline: str, fault: str, op: str) -> None:
    faulty, reference = Worker("faulty", "", f"fault={fault}"), Worker("reference")
    start, counts = time.monotonic(), {"cases": 0, "false_alarms": 0}

    def finish(seconds: float | None) -> None:
        print(json.dumps({"seconds": seconds, **counts}), flush=True)
        os._exit(0)  # Hypothesis would go on to shrink.

    def test(source: Source) -> None:
        if time.monotonic() - start > ENGINE_SECONDS:
            finish(None)
        try:
            trial = TESTS[op](source)
        except (ValueError, IndexError):
            return  # NumPy has no answer, as for the maximum of nothing.
        counts["cases"] += 1
        if passes(faulty, op, trial):
            return
        if passes(reference, op, trial):
            finish(time.monotonic() - start)
        counts["false_alarms"] += 1

    if baseline == "hypothesis":
        run_hypothesis(test, 10**9)
    source = Normal()
    while True:
        test(source)


if __name__ == "__main__":
    np.seterr(all="ignore")
    main(*sys.argv[1:])
