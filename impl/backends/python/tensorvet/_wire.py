"""The messages between the harness and this worker. impl/harness/wire.hpp is the other end."""

import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from tensorvet._dtypes import Array, dtype, name_of
from tensorvet._registry import Binding, Hook, Sparse, adapter

T = TypeVar("T")
_StepHead = tuple[str, dict[str, Any], list[str], list[str], list[str], list[str]]

_NUMBER = struct.Struct("<q")
_REAL = struct.Struct("<d")

_VALUES, _UNSUPPORTED, _FAULT = range(3)
_LEFT_OFF, _TENSOR, _BYTES, _REFUSAL, _SPARSE, _HANDLE = range(6)
_ANY_LAYOUT, _NO_NEGATIVE_STRIDES, _CONTIGUOUS = range(3)
_UNDECLARED, _UNKNOWN_RANK, _EXTENTS = range(3)


@dataclass
class Input:
    name: str
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # In elements, as is the offset.
    offset: int
    owner: int  # The first input that has this storage.
    storage: bytes  # Empty unless this input is the owner.
    declared: bool
    extents: list[int | None] | None
    constant: bool


@dataclass
class Step:
    op: str
    given: dict[str, Any]
    inputs: list[str]
    outputs: list[str]
    heads: list[str]
    gradients: list[str]
    # The harness works out the rest from the operator's definition.
    attributes: dict[str, Any]
    dtype: str = ""  # Empty for a step that is no operator.
    steering: tuple[int, ...] = ()  # For each input, omitted ones included: 1 if it steers shapes.
    changed: list[str] = field(default_factory=list)
    output_types: list[tuple[str, tuple[int, ...]]] = field(default_factory=list)


@dataclass
class Claim:
    """What a reproducer is to show."""

    kind: str
    summary: str
    signature: str
    outputs: dict[str, tuple[str, Array, Array]]  # The dtype, what is expected, and the bound.


@dataclass
class Request:
    property: str
    variant: int
    inputs: list[Input]
    steps: list[Step]
    observe: list[str]
    claim: Claim | None

    def has_state(self) -> bool:
        return not all(step.dtype for step in self.steps)


@dataclass
class Refusal:
    message: str


class _Reader:
    def __init__(self, message: bytes) -> None:
        self._message = message
        self._at = 0

    def number(self) -> int:
        self._at += 8
        value: int = _NUMBER.unpack_from(self._message, self._at - 8)[0]
        return value

    def real(self) -> float:
        self._at += 8
        value: float = _REAL.unpack_from(self._message, self._at - 8)[0]
        return value

    def raw(self, item_size: int = 1) -> bytes:
        size = self.number() * item_size
        self._at += size
        return self._message[self._at - size : self._at]

    def text(self) -> str:
        return self.raw().decode(errors="replace")

    def numbers(self) -> tuple[int, ...]:
        return tuple(memoryview(self.raw(8)).cast("q"))

    def each(self, item: Callable[[], T]) -> list[T]:
        return [item() for _ in range(self.number())]

    def tensor(self) -> Array:
        kind, shape = dtype(self.text()), self.numbers()
        return np.frombuffer(self.raw(), kind).reshape(shape).copy()

    def attribute(self) -> tuple[str, Any]:
        name = self.text()
        readers: tuple[Callable[[], Any], ...] = (
            self.number,
            self.real,
            self.text,
            lambda: list(self.numbers()),
            lambda: self.each(self.text),
            lambda: self.each(self.real),
            self.tensor,
        )
        return name, readers[self.number()]()

    def attributes(self) -> dict[str, Any]:
        return dict(self.each(self.attribute))

    def input(self, position: int) -> Input:
        name, kind, shape, strides = self.text(), self.text(), self.numbers(), self.numbers()
        offset, owner = self.number(), self.number()
        storage = self.raw() if owner == position else b""
        declared = self.number()
        extents = [e if e >= 0 else None for e in self.numbers()] if declared == _EXTENTS else None
        told = declared != _UNDECLARED, extents, bool(self.number())
        return Input(name, kind, shape, strides, offset, owner, storage, *told)

    def step_head(self) -> _StepHead:
        head = self.text(), self.attributes(), self.each(self.text), self.each(self.text)
        self.each(lambda: (self.text(), self.text()))  # In place on request is never offered.
        return *head, self.each(self.text), self.each(self.text)

    def step(self, head: _StepHead) -> Step:
        if not self.number():
            return Step(*head, self.attributes())
        kind, steering = self.text(), self.numbers()
        attributes, changed = self.attributes(), self.each(self.text)
        output_types = self.each(lambda: (self.text(), self.numbers()))
        return Step(*head, attributes, kind, steering, changed, output_types)

    def claim(self) -> Claim:
        kind, summary, signature, _ = self.text(), self.text(), self.text(), self.number()
        outputs = self.each(lambda: (self.text(), (self.text(), self.tensor(), self.tensor())))
        return Claim(kind, summary, signature, dict(outputs))


def decode_request(message: bytes) -> Request:
    read = _Reader(message)
    law, variant = read.text(), read.number()
    inputs = [read.input(position) for position in range(read.number())]
    heads = read.each(read.step_head)
    observe = read.each(read.text)
    read.each(read.text)  # A case that must be refused is never sent.
    claim = read.claim() if read.number() else None
    return Request(law, variant, inputs, [read.step(head) for head in heads], observe, claim)


def _raw(data: bytes) -> bytes:
    return _NUMBER.pack(len(data)) + data


def _text(text: str) -> bytes:
    return _raw(text.encode(errors="backslashreplace"))


def _list(items: Sequence[bytes]) -> bytes:
    return _NUMBER.pack(len(items)) + b"".join(items)


def _texts(texts: Sequence[str]) -> bytes:
    return _list([_text(each) for each in texts])


def _attribute_limits(limits: Mapping[str, Sequence[object]]) -> bytes:
    def spelled(value: object) -> str:
        if isinstance(value, list | tuple):
            return f"[{','.join(map(spelled, value))}]"
        return str(int(value) if isinstance(value, bool) else value)

    return _list([_text(name) + _texts([*map(spelled, each)]) for name, each in limits.items()])


def _binding(binding: Binding) -> bytes:
    arithmetic, domain = binding.arithmetic, binding.domain
    ranks, multiple = domain.rank_range(), domain.multiple_of
    every, by_axis = (multiple, {}) if isinstance(multiple, int) else (1, multiple)
    layouts = _NO_NEGATIVE_STRIDES if binding.tensors.startswith("torch") else _ANY_LAYOUT
    layouts = _CONTIGUOUS if domain.contiguous else layouts
    return (
        _text(binding.op)
        + _texts(binding.dtypes)
        + _text(arithmetic.accumulate)
        + struct.pack("<dqq", arithmetic.ulps, arithmetic.flush_to_zero, arithmetic.tf32)
        + struct.pack("<qqq", ranks.start, ranks.stop if domain.ranks is None else ranks[-1], every)
        + _list([struct.pack("<qq", *pair) for pair in by_axis.items()])
        + struct.pack("<qqq", bool(domain.empty), bool(domain.broadcast), layouts)
        + _attribute_limits(domain.attributes)
    )


def _hook(hook: Hook) -> bytes:
    limits = _attribute_limits({**dict.fromkeys(hook.parameters, ()), **hook.limits})
    return _text(hook.step) + _texts(hook.dtypes) + limits + _NUMBER.pack(hook.takes_others)


def encode_greeting(error: str, description: str) -> bytes:
    return _raw(
        _text(error)
        + _text(description)
        + _list([*map(_binding, adapter.operators)])
        # The two zeros: not in place on request, and not the project's own code.
        + struct.pack("<qqq", 0, 0, adapter.run_graph is not None)
        + _list([*map(_binding, adapter.gradients)])
        + _list([*map(_hook, adapter.hooks)])
        + _REAL.pack(adapter.slowness)
    )


def encode_files(files: Mapping[str, bytes]) -> bytes:
    return _raw(_list([_text(name) + _raw(contents) for name, contents in files.items()]))


def _shape(shape: Sequence[int]) -> bytes:
    return _list([_NUMBER.pack(extent) for extent in shape])


def _tensor(array: Array) -> bytes:
    return _text(name_of(array.dtype)) + _shape(array.shape) + _raw(array.tobytes())


def _value(value: object) -> bytes:
    if isinstance(value, np.ndarray):
        return _NUMBER.pack(_TENSOR) + _tensor(value)
    if isinstance(value, Refusal):
        return _NUMBER.pack(_REFUSAL) + _text(value.message)
    if isinstance(value, bytes):
        return _NUMBER.pack(_BYTES) + _raw(value)
    if isinstance(value, Sparse):
        parts = _tensor(value.values) + _list([*map(_tensor, value.indices)])
        return _NUMBER.pack(_SPARSE) + _text(value.storage) + _shape(value.shape) + parts
    return _NUMBER.pack(_LEFT_OFF if value is None else _HANDLE)


def _reply(remark: str, tag: int, body: bytes) -> bytes:
    # The two zeros: no suspicion, and no need of a new worker.
    return _raw(_text(remark) + _NUMBER.pack(tag) + body + struct.pack("<qq", 0, 0))


def encode_values(remark: str, values: Sequence[object]) -> bytes:
    return _reply(remark, _VALUES, _list([_value(each) for each in values]))


def encode_unsupported(reason: str) -> bytes:
    return _reply("", _UNSUPPORTED, _text(reason))


def encode_fault(kind: str, summary: str) -> bytes:
    # With no signature of its own, and at no cost of a worker.
    return _reply("", _FAULT, _text(kind) + _text(summary) + _text("") + _NUMBER.pack(0))
