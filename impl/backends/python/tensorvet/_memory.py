"""Memory that shows what a function did to it."""

import ctypes
import itertools
import mmap
import zlib
from typing import cast

import numpy as np

from tensorvet._dtypes import Array, dtype
from tensorvet._torch import fill_free_gpu_memory
from tensorvet._wire import Input

POISON = 0xCB  # kPoisonByte in impl/runner/device.hpp.
_GUARD = 64  # Also the alignment, so that only a case's offset misaligns an input.
_GUARD_BYTES = bytes([POISON]) * _GUARD
_M_MMAP_THRESHOLD, _M_PERTURB = -3, -6  # From glibc's malloc.h.


class GuardedStorage:
    """A copy of a case's storage, with poison on either side."""

    def __init__(self, contents: bytes) -> None:
        self._before = bytearray(_GUARD_BYTES + contents + _GUARD_BYTES)
        room = bytearray(len(self._before) + _GUARD)
        start = -ctypes.addressof(ctypes.c_char.from_buffer(room)) % _GUARD
        self._memory = memoryview(room)[start : start + len(self._before)]
        self._memory[:] = self._before

    def view(self, spec: Input) -> Array:
        return self._view_of(self._memory, spec)

    def elements(self, kind: str) -> Array:
        """All of the case's storage, without the guards."""
        return self.with_guards()[_GUARD:-_GUARD].view(dtype(kind))

    def with_guards(self) -> Array:
        return np.frombuffer(self._memory, np.uint8)

    def restore(self, spec: Input) -> None:
        """Undoes a write to these elements, which was allowed."""
        self.view(spec)[...] = self._view_of(memoryview(self._before), spec)

    def accept(self, spec: Input) -> None:
        """Leaves such a write where it is."""
        self._view_of(memoryview(self._before), spec)[...] = self.view(spec)

    def refill(self, contents: bytes | memoryview) -> None:
        self._before[_GUARD:-_GUARD] = self._memory[_GUARD:-_GUARD] = contents

    def is_unchanged(self) -> bool:
        return self._memory.tobytes() == self._before

    @staticmethod
    def _view_of(memory: memoryview, spec: Input) -> Array:
        kind = dtype(spec.dtype)
        strides = [stride * kind.itemsize for stride in spec.strides]
        return np.ndarray(spec.shape, kind, memory, _GUARD + spec.offset * kind.itemsize, strides)


class MappedStorage:
    """A model's large weight. Guarding it would take two copies, so a checksum shows a write."""

    def __init__(self, contents: bytes | memoryview) -> None:
        self._bytes = np.frombuffer(contents, np.uint8)
        self._mapping = cast("mmap.mmap", memoryview(contents).obj)
        self._checksum: int | None = zlib.crc32(contents)
        self._release()

    def view(self, spec: Input) -> Array:
        return self.elements(spec.dtype).reshape(spec.shape)

    def elements(self, kind: str) -> Array:
        return self._bytes.view(dtype(kind))

    def with_guards(self) -> Array:
        return self._bytes

    def restore(self, spec: Input) -> None:
        """The mapping is private, and lasts for one case."""
        self._checksum = None

    def is_unchanged(self) -> bool:
        if self._checksum is None:
            return True
        is_same = zlib.crc32(self._mapping) == self._checksum
        if is_same:
            self._release()
        return is_same

    def _release(self) -> None:
        """A runtime may read the file itself, and these pages would then be a second copy."""
        self._mapping.madvise(mmap.MADV_DONTNEED)


def storage_of(spec: Input) -> GuardedStorage | MappedStorage:
    return MappedStorage(spec.storage) if spec.place else GuardedStorage(bytes(spec.storage))


class HeapFiller:
    """Has malloc fill new memory: mostly with poison, and now and then with zeros.

    A result that comes from unwritten memory is then wrong on most runs and not on a lucky few, and
    still shows that it depends on what the heap held.
    """

    def __init__(self) -> None:
        self._mallopt = ctypes.CDLL(None).mallopt
        # Left to adapt, glibc would keep the freed copies of a model's weights.
        self._mallopt(_M_MMAP_THRESHOLD, 1 << 20)
        self._fills = itertools.cycle([POISON, POISON, POISON, 0])

    def advance(self) -> None:
        fill = next(self._fills)
        self._mallopt(_M_PERTURB, fill ^ 0xFF)  # glibc fills with the complement.
        fill_free_gpu_memory(fill)


def stop_filling_the_heap() -> None:
    """Until the next case. Filling would take up the gigabytes that a sample never touches."""
    ctypes.CDLL(None).mallopt(_M_PERTURB, 0)
