"""The messages between the harness and this worker. impl/harness/wire.hpp is the other end."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from tensorvet._dtypes import Array, dtype, name_of
from tensorvet._registry import Binding, bindings, gradient_bindings, graph_runners

T = TypeVar("T")
_StepHead = tuple[str, dict[str, Any], list[str], list[str], list[str], list[str]]

_NUMBER = struct.Struct("<q")
_REAL = struct.Struct("<d")

_VALUES, _UNSUPPORTED, _FAULT = range(3)
_LEFT_OFF, _TENSOR, _BYTES, _REFUSAL = range(4)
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
    dtype: str
    steering: tuple[int, ...]  # For each input, omitted ones included: 1 if it steers shapes.
    attributes: dict[str, Any]
    changed: list[str]
    output_types: list[tuple[str, tuple[int, ...]]]


@dataclass
class Request:
    property: str
    variant: int
    inputs: list[Input]
    steps: list[Step]
    observe: list[str]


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
        return self.raw().decode()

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
        kind, steering = self.text(), self.numbers()
        attributes, changed = self.attributes(), self.each(self.text)
        output_types = self.each(lambda: (self.text(), self.numbers()))
        return Step(*head, kind, steering, attributes, changed, output_types)


def decode_request(message: bytes) -> Request:
    read = _Reader(message)
    law, variant = read.text(), read.number()
    inputs = [read.input(position) for position in range(read.number())]
    heads = read.each(read.step_head)
    observe = read.each(read.text)
    read.each(read.text)  # A case that must be refused is never sent.
    return Request(law, variant, inputs, [read.step(head) for head in heads], observe)


def _raw(data: bytes) -> bytes:
    return _NUMBER.pack(len(data)) + data


def _text(text: str) -> bytes:
    return _raw(text.encode(errors="backslashreplace"))


def _list(items: Sequence[bytes]) -> bytes:
    return _NUMBER.pack(len(items)) + b"".join(items)


def _binding(binding: Binding) -> bytes:
    arithmetic = binding.arithmetic
    return (
        _text(binding.op)
        + _list([_text(name) for name in binding.dtypes])
        + _text(arithmetic.accumulate)
        + struct.pack("<dqq", arithmetic.ulps, arithmetic.flush_to_zero, arithmetic.tf32)
    )


def encode_greeting(error: str, description: str) -> bytes:
    operators, gradients = (_list([*map(_binding, each)]) for each in (bindings, gradient_bindings))
    # The two zeros: not in place on request, and not the project's own code.
    offers = struct.pack("<qqq", 0, 0, bool(graph_runners))
    return _raw(_text(error) + _text(description) + operators + offers + gradients)


def _value(value: Array | Refusal | None) -> bytes:
    if value is None:
        return _NUMBER.pack(_LEFT_OFF)
    if isinstance(value, Refusal):
        return _NUMBER.pack(_REFUSAL) + _text(value.message)
    shape = _list([_NUMBER.pack(extent) for extent in value.shape])
    return _NUMBER.pack(_TENSOR) + _text(name_of(value.dtype)) + shape + _raw(value.tobytes())


def _reply(remark: str, tag: int, body: bytes) -> bytes:
    # The two zeros: no suspicion, and no need of a new worker.
    return _raw(_text(remark) + _NUMBER.pack(tag) + body + struct.pack("<qq", 0, 0))


def encode_values(remark: str, values: Sequence[Array | Refusal | None]) -> bytes:
    return _reply(remark, _VALUES, _list([_value(each) for each in values]))


def encode_unsupported(reason: str) -> bytes:
    return _reply("", _UNSUPPORTED, _text(reason))


def encode_fault(kind: str, summary: str) -> bytes:
    # With no signature of its own, and at no cost of a worker.
    return _reply("", _FAULT, _text(kind) + _text(summary) + _text("") + _NUMBER.pack(0))
