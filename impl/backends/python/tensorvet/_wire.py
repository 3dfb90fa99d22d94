"""The messages between the harness and this worker. impl/harness/wire.hpp is the other end."""

import io
import mmap
import os
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tensorvet import _encode as put
from tensorvet._dtypes import Array, dtype
from tensorvet._registry import Binding, Hook, Sparse, adapter

T = TypeVar("T")
_StepHead = tuple[str, dict[str, Any], list[str], list[str], list[str], list[str]]

_unpack_number = struct.Struct("<q").unpack

_VALUES, _UNSUPPORTED, _FAULT = range(3)
_LEFT_OFF, _TENSOR, _BYTES, _REFUSAL, _SPARSE, _HANDLE = range(6)
_ANY_LAYOUT, _NO_NEGATIVE_STRIDES, _CONTIGUOUS = range(3)
_UNDECLARED, _UNKNOWN_RANK, _EXTENTS = range(3)
_WRITES_ANY_INPUT = 0


@dataclass
class Input:
    name: str
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # In elements, as is the offset.
    offset: int
    owner: int  # The first input that has this storage.
    storage: bytes | memoryview  # Empty unless this input is the owner.
    place: tuple[str, int] | None  # The file and the offset, if the storage is mapped from one.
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

    def arguments(self) -> list[str]:
        """The names of what its function takes by position: head gradients, and then inputs."""
        return [*filter(None, self.heads), *self.inputs]


@dataclass
class Claim:
    """What a reproducer is to show."""

    kind: str
    summary: str
    signature: str
    # The dtype, what is expected, its bound, and what other conventions give.
    outputs: dict[str, tuple[str, Array, Array, list[Array]]]


@dataclass
class Request:
    property: str
    variant: int
    inputs: list[Input]
    steps: list[Step]
    observe: list[str]
    claim: Claim | None
    opset: int
    is_fused: bool  # Its one step is a fused kernel's call.

    def has_state(self) -> bool:
        return not all(step.dtype for step in self.steps)


@dataclass
class Refusal:
    message: str
    traceback: str = ""


class _Reader:
    """A case has some 70 fields, so the small readers do not call each other."""

    def __init__(self, message: bytes) -> None:
        self._read = io.BytesIO(message).read

    def number(self) -> int:
        value: int = _unpack_number(self._read(8))[0]
        return value

    def real(self) -> float:
        value: float = struct.unpack("<d", self._read(8))[0]
        return value

    def raw(self) -> bytes:
        return self._read(_unpack_number(self._read(8))[0])

    def text(self) -> str:
        return self._read(_unpack_number(self._read(8))[0]).decode("utf-8", "replace")

    def numbers(self) -> tuple[int, ...]:
        count = _unpack_number(self._read(8))[0]
        return struct.unpack(f"<{count}q", self._read(8 * count))

    def each(self, item: Callable[[], T]) -> list[T]:
        count = _unpack_number(self._read(8))[0]
        return [item() for _ in range(count)] if count else []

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

    def storage(self) -> tuple[bytes | memoryview, tuple[str, int] | None]:
        if not (spelling := self.raw()):
            return self.raw(), None
        path, offset, size = os.fsdecode(spelling), self.number(), self.number()
        with Path(path).open("rb") as file:
            mapping = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY, offset=offset)
        return memoryview(mapping), (path, offset)

    def input(self, position: int) -> Input:
        name, kind, shape, strides = self.text(), self.text(), self.numbers(), self.numbers()
        offset, owner = self.number(), self.number()
        storage, place = self.storage() if owner == position else (b"", None)
        declared = self.number()
        extents = [e if e >= 0 else None for e in self.numbers()] if declared == _EXTENTS else None
        told = declared != _UNDECLARED, extents, bool(self.number())
        return Input(name, kind, shape, strides, offset, owner, storage, place, *told)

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
        tensor = self.tensor
        outputs = self.each(
            lambda: (self.text(), (self.text(), tensor(), tensor(), self.each(tensor)))
        )
        return Claim(kind, summary, signature, dict(outputs))


def decode_request(message: bytes) -> Request:
    read = _Reader(message)
    law, variant = read.text(), read.number()
    inputs = [read.input(position) for position in range(read.number())]
    heads = read.each(read.step_head)
    observe = read.each(read.text)
    read.each(read.text)  # A case that must be refused is never sent.
    opset = read.number()
    read.each(lambda: (read.text(), read.text(), read.numbers()))  # The steps have these types too.
    if is_fused := bool(read.number()):
        heads = [read.step_head()]
        read.text(), read.attributes()  # The dtype comes again, and the extents are in the shapes.
    read.each(read.text)  # Only a kernel on cuda-host has races to be tolerated.
    claim = read.claim() if read.number() else None
    steps = [read.step(head) for head in heads]
    return Request(law, variant, inputs, steps, observe, claim, opset, is_fused)


def _attribute_limits(limits: Mapping[str, Sequence[object]]) -> bytes:
    def spelled(value: object) -> str:
        if isinstance(value, list | tuple):
            return f"[{','.join(map(spelled, value))}]"
        return str(int(value) if isinstance(value, bool) else value)

    return put.items(
        [put.text(name) + put.texts([*map(spelled, each)]) for name, each in limits.items()]
    )


def _pairs(numbers: Mapping[int, int]) -> bytes:
    return put.items([struct.pack("<qq", *pair) for pair in numbers.items()])


def _binding(binding: Binding, *, backward: bool = False) -> bytes:
    arithmetic, domain = binding.arithmetic, binding.domain
    ranks, multiple = domain.rank_range(), domain.multiple_of
    every, by_axis = (multiple, {}) if isinstance(multiple, int) else (1, multiple)
    layouts = _NO_NEGATIVE_STRIDES if binding.tensors.startswith("torch") else _ANY_LAYOUT
    layouts = _CONTIGUOUS if domain.contiguous else layouts
    return (
        put.text(binding.op)
        + put.texts(binding.dtypes)
        + put.text(arithmetic.accumulate)
        + struct.pack("<dqq", arithmetic.ulps, arithmetic.flush_to_zero, arithmetic.tf32)
        + put.number(arithmetic.has_free_ties)
        + struct.pack("<qqq", ranks.start, ranks.stop if domain.ranks is None else ranks[-1], every)
        + _pairs(by_axis)
        + struct.pack("<qqq", bool(domain.empty), bool(domain.broadcast), layouts)
        + _attribute_limits(domain.attributes)
        + put.number(_WRITES_ANY_INPUT)
        + _pairs(binding.inplace if backward or not binding.spec else {})
        + put.numbers(binding.no_gradient)
        + put.text(binding.spec)
    )


def _hook(hook: Hook) -> bytes:
    limits = _attribute_limits({**dict.fromkeys(hook.parameters, ()), **hook.limits})
    return put.text(hook.step) + put.texts(hook.dtypes) + limits + put.number(hook.takes_others)


def encode_greeting(error: str, description: str) -> bytes:
    return put.raw(
        put.text(error)
        + put.text(description)
        + put.items([*map(_binding, adapter.operators)])
        # The two zeros: not in place on request, and not the project's own code.
        + struct.pack("<qqq", 0, 0, adapter.run_graph is not None)
        + put.items([_binding(each, backward=True) for each in adapter.gradients])
        + put.items([*map(_hook, adapter.hooks)])
        + put.real(adapter.slowness)
        + put.number(adapter.takes_onnx)
        + put.number(0)  # It lacks the operators' definitions.
    )


def encode_files(files: Mapping[str, bytes], why_none: str = "") -> bytes:
    entries = [put.text(name) + put.raw(contents) for name, contents in files.items()]
    return put.raw(put.text(why_none) + put.items(entries))


def _value(value: object) -> bytes:
    if isinstance(value, np.ndarray):
        return put.number(_TENSOR) + put.tensor(value)
    if isinstance(value, Refusal):
        return put.number(_REFUSAL) + put.text(value.message) + put.text(value.traceback)
    if isinstance(value, bytes):
        return put.number(_BYTES) + put.raw(value)
    if isinstance(value, Sparse):
        parts = put.tensor(value.values) + put.items([*map(put.tensor, value.indices)])
        return put.number(_SPARSE) + put.text(value.storage) + put.numbers(value.shape) + parts
    return put.number(_LEFT_OFF if value is None else _HANDLE)


def _reply(remark: str, tag: int, body: bytes) -> bytes:
    # The two zeros: no suspicion, and no need of a new worker.
    return put.raw(put.text(remark) + put.number(tag) + body + struct.pack("<qq", 0, 0))


def encode_values(remark: str, values: Sequence[object]) -> bytes:
    return _reply(remark, _VALUES, put.items([_value(each) for each in values]))


def encode_unsupported(reason: str) -> bytes:
    return _reply("", _UNSUPPORTED, put.text(reason))


def encode_fault(kind: str, summary: str) -> bytes:
    # With no signature of its own, and at no cost of a worker.
    return _reply("", _FAULT, put.text(kind) + put.text(summary) + put.text("") + put.number(0))
