"""torch's streams and events. Its operators take their place on a stream, as copies do."""

import contextlib
import ctypes
import re
import sys
import time
import traceback
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

from tensorvet._cuda_host import memory
from tensorvet._cuda_host.runtime import library, require_success
from tensorvet._frames import users_line

# These may touch only a part of their first operand, or only its shape.
_SELECTIVE = re.compile(
    r"index|index_select|_?unsafe_index|gather|masked_select|take|_?embedding\w*|new_\w+|\w+_like"
    r"|_?(index|scatter|masked|put)(_\w+)?_"  # In place. The other forms copy all of it.
)


def current_handle() -> int:
    handle: int = library().tensorvet_current_stream()[0] or 0
    return handle


class Stream:
    device = memory.GPU
    device_index = 0

    def __init__(self, *_: object, **__: object) -> None:
        self.cuda_stream: int = library().tensorvet_pooled_stream()
        self._outer: list[Stream] = []

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and other.cuda_stream == self.cuda_stream

    def __hash__(self) -> int:
        return self.cuda_stream

    def __enter__(self) -> "Stream":
        self._outer.append(current_stream())
        set_stream(self)
        return self

    def __exit__(self, *_: object) -> None:
        set_stream(self._outer.pop())

    def record_event(self, event: "Event | None" = None) -> "Event":
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: "Event") -> None:
        require_success(
            library().cudaStreamWaitEvent(ctypes.c_void_p(self.cuda_stream), event.handle, 0)
        )

    def wait_stream(self, stream: "Stream") -> None:
        self.wait_event(stream.record_event())

    def synchronize(self) -> None:
        require_success(library().cudaStreamSynchronize(ctypes.c_void_p(self.cuda_stream)))

    def query(self) -> bool:
        self.synchronize()
        return True


class ExternalStream(Stream):
    def __init__(self, stream_ptr: int, *_: object, **__: object) -> None:
        self.cuda_stream, self._outer = stream_ptr, []


class Event:
    def __init__(self, *_: object, **__: object) -> None:
        self.handle = ctypes.c_void_p()
        require_success(library().cudaEventCreate(ctypes.byref(self.handle)))
        weakref.finalize(self, library().cudaEventDestroy, self.handle).atexit = False
        self._recorded = 0.0

    def record(self, stream: Stream | None = None) -> None:
        handle = (stream or current_stream()).cuda_stream
        require_success(library().cudaEventRecord(self.handle, ctypes.c_void_p(handle)))
        self._recorded = time.perf_counter()

    def wait(self, stream: Stream | None = None) -> None:
        (stream or current_stream()).wait_event(self)

    def synchronize(self) -> None:
        require_success(library().cudaEventSynchronize(self.handle))

    def query(self) -> bool:
        self.synchronize()
        return True

    def elapsed_time(self, end: "Event") -> float:
        return 1000 * (end._recorded - self._recorded)


def current_stream(device: object = None) -> Stream:
    return ExternalStream(current_handle())


def default_stream(device: object = None) -> Stream:
    return ExternalStream(0)


def set_stream(stream: Stream) -> None:
    library().tensorvet_current_stream()[0] = stream.cuda_stream


@contextlib.contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    with stream or current_stream():
        yield


def synchronize(device: object = None) -> None:
    require_success(library().cudaDeviceSynchronize())


def are_in_use() -> bool:
    """Until then all work is in one order, and need not be followed."""
    return bool(library().tensorvet_has_streams())


def touch(name: str, read: Sequence[Any], written: Sequence[Any]) -> None:
    """The operator has done so on the current stream. A view with gaps is left out."""
    if _SELECTIVE.fullmatch(name) and read:
        first, *read = read
        written = [each for each in written if each is not first]
    place = users_line(traceback.walk_stack(sys._getframe())) or "the end of the call"
    for tensors, writes in (read, False), (written, True):
        for tensor in tensors:
            if memory.residence_of(tensor) and (span := memory.dense_span(tensor)):
                library().tensorvet_touch(*span, writes, place.encode(errors="replace"))
