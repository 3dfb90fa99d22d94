"""The exceptions that mean something other than "the runtime refused this case"."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager


class Unsupported(Exception):
    """For a case that the function does not claim to handle. It never counts as a pass."""


class UnstatedError(Exception):
    """The reference's operators cannot say what some PyTorch code computes."""


class FaultError(Exception):
    """The worker itself saw the function go wrong, in a way that has its own kind of finding."""

    def __init__(self, kind: str, summary: str, signature: str = "") -> None:
        super().__init__(summary)
        self.kind = kind
        self.signature = signature

    def __reduce__(self) -> tuple[type, tuple[str, ...]]:
        return FaultError, (self.kind, str(self), self.signature)


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Unsupported(reason)


@contextmanager
def unsupported_on(reasons: Mapping[str, str]) -> Iterator[None]:
    """An error that has the words of a key becomes Unsupported, for that key's reason."""
    try:
        yield
    except Exception as error:
        for words, reason in reasons.items():
            if words in str(error):
                raise Unsupported(reason) from None
        raise
