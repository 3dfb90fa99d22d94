"""Stops the harness's clock while a worker is at something that rightly takes long."""

import contextlib
import socket
import time
from collections.abc import Iterator

from tensorvet._codec import framed

_SECONDS_BETWEEN_RESTARTS = 0.1


class _Clock:
    def __init__(self) -> None:
        self.channel: socket.socket | None = None  # To the harness, in a worker.
        self._depth = 0
        self._restarted = 0.0

    def stop(self) -> None:
        self._depth += 1
        self._tell_if(self._depth == 1)

    def resume(self) -> None:
        self._depth -= 1
        self._tell_if(self._depth == 0)

    def restart(self) -> None:
        """For work that is long, and is seen to go on."""
        if time.monotonic() > self._restarted + _SECONDS_BETWEEN_RESTARTS:
            self.stop()
            self.resume()
            self._restarted = time.monotonic()

    def _tell_if(self, has_changed: bool) -> None:
        if has_changed and self.channel:
            self.channel.sendall(framed(b""))


clock = _Clock()


@contextlib.contextmanager
def taking_long() -> Iterator[None]:
    clock.stop()
    try:
        yield
    finally:
        clock.resume()
