"""Which storages are on the imitated device, and at what address."""

import ctypes
import json
import math
import mmap
import tempfile
import weakref
from typing import Any

import torch

from tensorvet._cuda_host.runtime import library
from tensorvet._memory import POISON
from tensorvet._torch import dtype_name

GPU = torch.device("cuda", 0)

_MAP_FIXED = 0x10  # From Linux's mman.h.


class Residence:
    """A storage keeps one as an attribute. Most never meet a kernel, and get no address."""

    def __init__(self, *, is_written: bool) -> None:
        self._is_written = is_written
        self._lent = (0, 0)
        self._take_back: Any = None
        self.address = 0

    def lend(self, storage: Any, tensor: Any) -> int:
        # A storage moves when it grows.
        if self._lent != (bytes_ := (storage.data_ptr(), storage.nbytes())):
            if self._take_back:
                self._take_back()
            name = f"a {dtype_name(tensor.dtype)}{[*tensor.shape]} tensor".encode()
            self.address = library().tensorvet_lend(*bytes_, name, self._is_written)
            if not self.address:
                raise torch.OutOfMemoryError("the imitated device has no addresses left")
            self._lent = bytes_
            self._take_back = weakref.finalize(self, library().tensorvet_take_back, self.address)
            self._take_back.atexit = False
        return self.address

    def mark_written(self) -> None:
        if self.address and not self._is_written:
            library().tensorvet_mark_written(self.address)
        self._is_written = True


def storage_of(tensor: Any) -> Any:
    """Asked so that no mode and no subclass hears of it."""
    with torch._C.DisableTorchFunction():
        has_one = tensor.layout == torch.strided and not tensor.is_meta
        return tensor.untyped_storage() if has_one else None


def residence_of(tensor: Any) -> Residence | None:
    return getattr(storage_of(tensor), "_tensorvet", None)


def move_in(tensor: Any, *, is_written: bool = True) -> None:
    storage = storage_of(tensor)
    if storage is None:
        return
    storage._tensorvet = Residence(is_written=is_written)


def poison(tensor: Any) -> None:
    storage = storage_of(tensor)
    ctypes.memset(storage.data_ptr(), POISON, storage.nbytes())


def address_of(tensor: Any) -> int:
    """On the device, unless the tensor is the host's."""
    residence = residence_of(tensor)
    with torch._C.DisableTorchFunction():
        if residence is None or tensor.numel() == 0:
            own: int = tensor.data_ptr()
            return own
        offset: int = tensor.storage_offset() * tensor.element_size()
        return residence.lend(tensor.untyped_storage(), tensor) + offset


def mark_operand(name: str, views: list[Any], *, is_input: bool) -> None:
    """Kernels may touch no more of a storage than these span, and only read an input."""
    spans = [_span_of(view) for view in views if view.numel() > 0]
    if not spans:
        return
    first = views[0]
    residence = residence_of(first)
    assert residence
    library().tensorvet_mark_operand(
        residence.lend(storage_of(first), first),
        min(begin for begin, _ in spans),
        max(end for _, end in spans),
        name.encode(),
        first.element_size(),
        first.dim() == 1 and first.is_contiguous(),
        is_input,
    )


def _span_of(view: Any) -> tuple[int, int]:
    reach = sum((n - 1) * stride for n, stride in zip(view.shape, view.stride(), strict=True))
    first, width = view.storage_offset(), view.element_size()
    return first * width, (first + reach + 1) * width


def dense_span(tensor: Any) -> tuple[int, int] | None:
    """Its address on the device and its bytes, unless it has gaps or no elements."""
    with torch._C.DisableTorchFunction():
        begin, end = _span_of(tensor)
        is_dense = tensor.numel() > 0 and end - begin == tensor.nbytes
    return (address_of(tensor), end - begin) if is_dense else None


def known_bytes(tensor: Any) -> list[list[int]] | None:
    """The stretches of its storage that are known, unless a sample of blocks has left it all so."""
    residence = residence_of(tensor)
    text = residence and residence.address and library().tensorvet_known_bytes(residence.address)
    return json.loads(text) if text else None


def vast(shape: tuple[int, ...], dtype: Any, pattern: bytes = b"") -> Any:
    """It repeats the pattern, or else holds zeros. It takes room only where it is touched."""
    size = math.prod(shape) * dtype.itemsize
    period = math.lcm(len(pattern) or 1, mmap.PAGESIZE)
    memory = mmap.mmap(-1, -(-size // period) * period, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    tensor = torch.frombuffer(memory, dtype=torch.uint8, count=size)
    if pattern:
        with tempfile.TemporaryFile(buffering=0) as file:
            file.write(pattern * (period // len(pattern)))
            _map_over(storage_of(tensor).data_ptr(), len(memory), period, file.fileno())
    return tensor.view(dtype).view(shape)


def _map_over(address: int, size: int, period: int, file: int) -> None:
    map_at = ctypes.CDLL(None).mmap
    map_at.restype = ctypes.c_void_p
    map_at.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
    access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | _MAP_FIXED
    for at in range(address, address + size, period):
        if map_at(at, period, access, flags, file, 0) != at:
            raise MemoryError("a giant input cannot be mapped")
