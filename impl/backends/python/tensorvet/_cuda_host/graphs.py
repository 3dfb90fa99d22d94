"""torch's CUDA graphs. A capture runs its work and notes it, and a replay does that work again."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from tensorvet._cuda_host import streams

Work = tuple[Callable[[], object], object]

_capture: list[list[Work] | None] = [None]


def is_capturing() -> bool:
    return _capture[0] is not None


def record(repeat: Callable[[], object], result: object = None) -> None:
    """At a replay, `result` gets the values of what `repeat` returns."""
    if _capture[0] is not None:
        _capture[0].append((repeat, result))


@contextlib.contextmanager
def as_one_piece() -> Iterator[None]:
    """The work within it is left for its caller to record."""
    before, _capture[0] = _capture[0], None
    try:
        yield
    finally:
        _capture[0] = before


class CUDAGraph:
    def __init__(self, *_: object, **__: object) -> None:
        self._work: list[Work] = []

    def capture_begin(self, *_: object, **__: object) -> None:
        # On a GPU the captured work does not run, and so can race with nothing.
        streams.synchronize()
        _capture[0] = self._work

    def capture_end(self) -> None:
        _capture[0] = None
        streams.synchronize()

    def replay(self) -> None:
        with torch.inference_mode():
            for repeat, result in self._work:
                for kept, new in zip(tree_leaves(result), tree_leaves(repeat()), strict=False):
                    if isinstance(kept, torch.Tensor) and kept.data_ptr() != new.data_ptr():
                        kept.copy_(new)

    def reset(self) -> None:
        self._work = []

    def pool(self) -> None:
        return None


@contextlib.contextmanager
def graph(cuda_graph: CUDAGraph, *_: Any, **__: Any) -> Iterator[None]:
    cuda_graph.capture_begin()
    try:
        yield
    finally:
        cuda_graph.capture_end()
