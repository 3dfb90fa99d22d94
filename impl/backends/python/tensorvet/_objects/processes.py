"""Processes in which the user's file has just been loaded, and nothing of it has run."""

import multiprocessing
import os
import pickle
from collections.abc import Callable
from typing import Any

from tensorvet._errors import FaultError, Unsupported
from tensorvet._patience import clock
from tensorvet._values import RefusedError, refusal_of

_HUNG_UP = 77


class Nursery:
    """A copy of the worker from before its first case. It has one child at a time."""

    def __init__(self, answer: Callable[..., Any]) -> None:
        self._answer = answer
        self._pipe, theirs = multiprocessing.Pipe()
        if os.fork() == 0:
            self._pipe.close()
            self._pipe = theirs
            if clock.channel:
                clock.channel.close()
            clock.channel = None
            try:
                self._breed()
            finally:
                os._exit(0)
        theirs.close()

    def ask(self, *question: object) -> Any:
        self._send(question)
        answer, error = pickle.loads(self._pipe.recv_bytes())
        if error:
            raise error
        return answer

    def replace_the_child(self) -> None:
        self._send(())

    def _send(self, message: object) -> None:
        # The pipe's own pickler would put torch's tensors into shared memory.
        self._pipe.send_bytes(pickle.dumps(message))

    def _breed(self) -> None:
        while True:
            if os.fork() == 0:
                os._exit(self._serve())
            status = os.waitstatus_to_exitcode(os.wait()[1])
            if status == _HUNG_UP:
                return
            if status:
                self._send(
                    (None, FaultError("crash", f"its new process ended with status {status}"))
                )

    def _serve(self) -> int:
        while True:
            try:
                question = pickle.loads(self._pipe.recv_bytes())
            except (EOFError, OSError):
                return _HUNG_UP
            if not question:
                return 0
            try:
                self._send((self._answer(*question), None))
            except Unsupported as reason:
                self._send((None, Unsupported(str(reason))))
            except Exception as error:  # noqa: BLE001
                self._send((None, RefusedError(refusal_of(error))))
