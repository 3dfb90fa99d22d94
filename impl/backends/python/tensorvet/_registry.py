"""What an adapter has bound, and what a bound function is given."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tensorvet._dtypes import Array

# As the operator of a binding: each one that the harness knows.
EVERY_OPERATOR = "*"


@dataclass(frozen=True)
class Arithmetic:
    accumulate: str = "float32"
    ulps: float = 0
    flush_to_zero: bool = False
    tf32: bool = False


@dataclass
class Argument:
    array: Array
    steers: bool  # It holds axes, extents or bounds.
    declared: bool = False  # Inference is told less than its whole shape and values.
    extents: list[int | None] | None = None  # What it is told then. None is an unknown rank.


@dataclass
class Call:
    """One step of a case."""

    op: str
    dtype: str
    arguments: list[Argument | None]  # None for an omitted optional input.
    given: dict[str, Any]  # The attributes that the case spells out.
    attributes: dict[str, Any]  # With the defaults filled in.
    changed: list[str]  # The attributes that differ from their defaults.
    outputs: int
    variant: int  # Any number; it may steer how the step runs, and never the answer.
    remark: str = ""  # For the function to say how it took the variant.


@dataclass(frozen=True)
class Binding:
    op: str
    dtypes: tuple[str, ...]
    run: Callable[[Call], Sequence[object]]
    arithmetic: Arithmetic = Arithmetic()
    inplace: Mapping[int, int] = field(default_factory=dict)


class Settings(Mapping[str, str]):
    """The --set values. Those that an adapter never reads are refused, as likely typos."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._read: set[str] = set()

    def __getitem__(self, key: str) -> str:
        self._read.add(key)
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def _assign(self, pairs: Sequence[str]) -> None:
        self._values = dict(pair.split("=", 1) for pair in pairs)

    def _unread(self) -> list[str]:
        return sorted(self._values.keys() - self._read)


settings = Settings()
bindings: list[Binding] = []


def bind(binding: Binding) -> None:
    for earlier in bindings:
        shared = [name for name in binding.dtypes if name in earlier.dtypes]
        if earlier.op == binding.op and shared:
            raise ValueError(f"{binding.op} is bound twice for {', '.join(shared)}")
    bindings.append(binding)
