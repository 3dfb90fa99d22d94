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
    steers: bool  # Its values decide the output's shape.
    declared: bool = False  # Inference is told less than its whole shape and values.
    extents: list[int | None] | None = None  # What it is told then. None is an unknown rank.
    constant: bool = False


@dataclass
class Call:
    """One step of a case."""

    op: str
    dtype: str
    arguments: list[Argument | None]  # None for an omitted optional input.
    given: dict[str, Any]  # The attributes that the case spells out.
    attributes: dict[str, Any]  # With the defaults filled in.
    changed: list[str]  # The attributes that differ from their defaults.
    outputs: list[str | None]  # Their dtypes. None for an optional one that is not asked for.
    variant: int  # Any number; it may steer how the step runs, and never the answer.
    remark: str = ""  # For the function to say how it took the variant.
    heads: list[Array | None] = field(default_factory=list)  # For each output, in a backward pass.
    wanted: tuple[bool, ...] = ()  # Likewise, for each input.


@dataclass
class Node:
    op: str
    given: dict[str, Any]
    inputs: list[str]  # An empty name is an omitted input or output.
    outputs: list[str]


@dataclass
class Graph:
    """A whole case, for a backend that builds one program of it."""

    inputs: dict[str, Argument]
    nodes: list[Node]
    dtypes: dict[str, str]  # Of every value.
    observe: list[str]
    variant: int
    remark: str = ""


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
gradient_bindings: list[Binding] = []
graph_runners: list[Callable[[Graph], Sequence[object]]] = []  # One at most.


def bind(binding: Binding, into: list[Binding] = bindings) -> None:
    for earlier in into:
        shared = [name for name in binding.dtypes if name in earlier.dtypes]
        if earlier.op == binding.op and shared:
            raise ValueError(f"{binding.op} is bound twice for {', '.join(shared)}")
    into.append(binding)
