"""Runs one case's call on cuda-host, and says what the machine saw."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from tensorvet._codec import Record
from tensorvet._cuda_host import memory, tensors
from tensorvet._cuda_host.runtime import Listener, library
from tensorvet._errors import FaultError, Unsupported
from tensorvet._torch import dtype_name, to_numpy
from tensorvet._wire import tensor_record

# As in impl/gpu/bindings/host_device.cpp.
STEPS_A_SECOND = 10**7
ELEMENTS_OF_A_LARGE_CALL = 1 << 12
EVERY_STEP = 2**64 - 1

# Of a result that is sent in part.
_MOST_ELEMENTS = 1 << 21
_STRETCHES = 32

_NOTES = ("suspicion", "convention", "remark")


@dataclass
class Session:
    """Of the machine. A small call runs on past a fault, and so leaves no state half changed."""

    name: str
    seed: int
    tolerated: Sequence[str]
    launch_steps: int
    launch_seconds: float
    keeps_history: bool = True
    notes: Record = field(default_factory=dict)  # Fields of the outcome.
    faults: list[Record] = field(default_factory=list)
    blocks: int = 0
    blocks_run: int = 0
    is_undetermined = False

    def _hear(self, kind_bytes: bytes, signature: bytes, text: bytes) -> bool:
        kind = kind_bytes.decode()
        fault = {"kind": kind, "signature": signature.decode(errors="replace")}
        said = text.decode(errors="replace")
        if kind == "remark":
            self.notes.setdefault(kind, said)
        elif kind in _NOTES:
            own = {"kind": "memory" if kind == "suspicion" else kind}
            self.notes.setdefault(kind, fault | own | {"summary": f"{self.name} {said}"})
        elif kind == "undetermined" or (kind in ("race", "hang") and not self.keeps_history):
            self.is_undetermined = True
        elif kind != "race" or fault["signature"] not in self.tolerated:
            self.faults.append(fault | {"summary": f"{self.name} {said}"})
        return not self.is_undetermined and not (self.faults and self.launch_steps != EVERY_STEP)

    def run(self, work: Callable[[], Sequence[Any]]) -> tuple[Sequence[Any], Exception | None]:
        listener = Listener(self._hear)
        tensors.state.is_large = self.launch_steps != EVERY_STEP
        tensors.state.has_read_the_unknown = False
        library().tensorvet_begin(
            listener, self.seed, self.launch_steps, self.launch_seconds, self.keeps_history
        )
        try:
            return work(), None
        except Exception as error:  # noqa: BLE001
            return [], error
        finally:
            done = json.loads(library().tensorvet_finish())
            library().tensorvet_begin(_IDLE, 0, EVERY_STEP, math.inf, True)
            self.is_undetermined |= tensors.state.has_read_the_unknown
            self.blocks, self.blocks_run = done["blocks"], done["blocks_run"]
            self.notes["inexact"] = done["inexact"]
            self.notes["coverage"] = {
                file: {int(line): has_run for line, has_run in lines.items()}
                for file, lines in done["coverage"].items()
            }

    def raise_its_fault(self) -> None:
        """What the machine saw is the cause of whatever the caller saw."""
        for fault in self.faults[:1]:
            if fault["kind"] == "unsupported":
                raise Unsupported(fault["summary"].removeprefix(f"{self.name} "))
            raise FaultError(fault["kind"], fault["summary"], fault["signature"])


_IDLE = Listener(lambda *_: True)


def _spread(stretches: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """No more elements than are worth sending, from the first to the last."""
    if sum(length for _, length in stretches) <= _MOST_ELEMENTS:
        return stretches
    longest = _MOST_ELEMENTS // _STRETCHES
    parts = [
        (at, min(longest, begin + length - at))
        for begin, length in stretches
        for at in range(begin, begin + length, longest)
    ]
    count = len(parts) * _MOST_ELEMENTS // sum(length for _, length in parts)
    return [parts[at] for at in np.unique(np.linspace(0, len(parts) - 1, max(count, 2), dtype=int))]


def known_elements(name: str, result: Any, dtype: str, shape: tuple[int, ...]) -> Record:
    """Of a result that is too large to send, or of which only some blocks ran."""
    if not isinstance(result, torch.Tensor):
        raise FaultError("error", f"no tensor came back for {name}")
    if tuple(result.shape) != shape:
        raise FaultError(
            "shape", f"{name} has shape {[*result.shape]}, expected {[*shape]}", "shape"
        )
    if dtype_name(result.dtype) != dtype:
        raise FaultError("dtype", f"{name} has dtype {dtype_name(result.dtype)}, expected {dtype}")
    known, stretches = memory.known_bytes(result), [(0, result.numel())]
    if known is not None:
        width, first = result.element_size(), result.storage_offset()
        ends = [(-(-begin // width) - first, end // width - first) for begin, end in known]
        clipped = [(max(begin, 0), min(end, result.numel())) for begin, end in ends]
        stretches = [(begin, end - begin) for begin, end in clipped] * result.is_contiguous()
    stretches = _spread([(begin, length) for begin, length in stretches if length > 0])
    flat = to_numpy(result.reshape(-1))
    values = np.concatenate([flat[:0], *(flat[at : at + length] for at, length in stretches)])
    return {
        "begins": [begin for begin, _ in stretches],
        "lengths": [length for _, length in stretches],
        "values": tensor_record(values),
    }
