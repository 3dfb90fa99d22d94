"""The messages between the harness and this worker. impl/runner/worker/wire.hpp lists them."""

import mmap
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tensorvet._codec import SCHEMA_VARIABLE, Codec, Record, framed
from tensorvet._dtypes import Array, dtype, name_of
from tensorvet._frames import definition_of
from tensorvet._registry import DEFAULT_OPSET, Binding, Hook, Node, Sparse, Subgraph, adapter

# The alternatives of Value in impl/case/value.hpp.
_LEFT_OFF, _TENSOR, _BYTES, _REFUSAL, _SPARSE, _HANDLE = range(6)
_USUAL_SECONDS = 5  # kUsualCaseSeconds in impl/runner/device.hpp.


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
    repeated_to: tuple[int, ...] | None  # The shape of a giant, of which this is the pattern.
    reuses: str  # An earlier call's input, in whose tensor it is passed.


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
    domain: str = ""
    since: int = 0  # The first opset that has its meaning, where ONNX's schemas do not show that.
    is_fused: bool = False
    in_place: dict[str, str] = field(default_factory=dict)
    extents: dict[str, Any] = field(default_factory=dict)  # Of a fused call.

    def arguments(self) -> list[str]:
        """The names of what its function takes by position: head gradients, and then inputs."""
        return [*filter(None, self.heads), *self.inputs]


@dataclass
class ClaimedOutput:
    dtype: str
    expected: Array
    bound: Array
    others: list[Array]  # What other conventions give.
    block: tuple[slice, ...]  # Of the output, that those are. Empty if they are all of it.


@dataclass
class Claim:
    """What a reproducer is to show."""

    kind: str
    summary: str
    signature: str
    outputs: dict[str, ClaimedOutput]
    typical_limit: float | None  # As in Failure, in impl/runner/outcome.hpp.
    twins: list[tuple[str, tuple[int, ...]]]  # Two elements that should have the same bits.


@dataclass
class Request:
    property: str
    variant: int
    inputs: list[Input]
    steps: list[Step]
    observe: list[str]
    claim: Claim | None
    opset: int
    tolerated: list[str]  # The signatures of races.
    seconds: float  # That it may take.
    usual_seconds: float  # That a small case may.
    is_giant: bool
    is_a_sequence: bool

    def has_state(self) -> bool:
        return not all(step.dtype for step in self.steps)


@dataclass
class Refusal:
    message: str
    traceback: str = ""


@cache
def codec() -> Codec:
    """Takes the variable away, since an adapter may start another release's tensorvet."""
    return Codec(os.environ.pop(SCHEMA_VARIABLE))


def tensor_record(array: Array) -> Record:
    return {"dtype": name_of(array.dtype), "shape": array.shape, "bytes": array.tobytes()}


def row_major_strides(shape: Sequence[int]) -> tuple[int, ...]:
    strides, step = [], 1
    for extent in reversed(shape):
        strides.append(step)
        step *= extent or 1
    return tuple(reversed(strides))


def _array(tensor: Record) -> Array:
    """Of a tensor that is plain."""
    flat = np.frombuffer(tensor.get("bytes", b""), dtype(tensor["dtype"]))
    return flat.reshape(tensor["shape"]).copy()


def _subgraph(graph: Record) -> Subgraph:
    return Subgraph(
        {
            it["name"]: (
                it.get("dtype"),
                None if it.get("has_leading_axes", True) else len(it.get("shape", ())),
            )
            for it in graph["inputs"]
        },
        [
            Node(it["op"], _attributes(it.get("attributes", {})), it["inputs"], it["outputs"])
            for it in graph["steps"]
        ],
        graph["outputs"],
        {it["name"]: _array(it["tensor"]) for it in graph.get("constants", ())},
    )


def _attribute(value: Any) -> Any:
    if type(value) is not dict:
        return value
    return _array(value["tensor"]) if "tensor" in value else _subgraph(value)


def _attributes(given: Record) -> dict[str, Any]:
    return {name: _attribute(value) for name, value in given.items()}


def _input(position: int, given: Record) -> Input:
    tensor = given["tensor"]
    shape = tuple(tensor["shape"])
    storage, place = tensor.get("bytes", b""), None
    if where := tensor.get("place"):
        place = os.fsdecode(where["path"]), where.get("offset", 0)
        with Path(place[0]).open("rb") as file:
            mapped = mmap.mmap(
                file.fileno(), where["size"], access=mmap.ACCESS_COPY, offset=place[1]
            )
        storage = memoryview(mapped)
    return Input(
        name=given["name"],
        dtype=tensor["dtype"],
        shape=shape,
        strides=tuple(tensor["strides"]) if "strides" in tensor else row_major_strides(shape),
        offset=tensor.get("offset", 0),
        # The inputs are a request's first tensors.
        owner=tensor.get("view_of", position),
        storage=storage,
        place=place,
        declared="declared" in given,
        extents=given.get("declared"),
        constant="constant" in given,
        repeated_to=tuple(given["repeated_to"]) if "repeated_to" in given else None,
        reuses=given.get("reuses", ""),
    )


def _step(given: Record, definition: Record) -> Step:
    return Step(
        op=given["op"],
        given=_attributes(given.get("attributes", {})),
        inputs=given["inputs"],
        outputs=given["outputs"],
        heads=given.get("heads", []),
        gradients=given.get("gradients", []),
        attributes=_attributes(definition.get("attributes", {})),
        dtype=definition.get("dtype", ""),
        steering=tuple(definition.get("steering", ())),
        changed=definition.get("changed", []),
        output_types=[
            (it["dtype"], tuple(it["shape"])) for it in definition.get("output_types", ())
        ],
        domain=definition.get("domain", ""),
        since=definition.get("since", 0),
        is_fused="body" in given,
        in_place=given.get("in_place", {}),
        extents={it["name"]: it["listed"][0] for it in given.get("body", {}).get("symbols", ())},
    )


def _claimed_output(given: Record) -> ClaimedOutput:
    expected = _array(given["expected"])
    corners = zip(given.get("origin", ()), expected.shape, strict=False)
    return ClaimedOutput(
        dtype=given["dtype"],
        expected=expected,
        bound=_array(given["bound"]),
        others=[*map(_array, given["others"])],
        block=tuple(slice(begin, begin + extent) for begin, extent in corners),
    )


def _claim(given: Record) -> Claim:
    failure = given["failure"]
    return Claim(
        kind=failure["kind"],
        summary=failure["summary"],
        signature=failure["signature"],
        outputs={it["name"]: _claimed_output(it) for it in given["outputs"]},
        typical_limit=failure.get("typical_limit"),
        twins=[(it["name"], tuple(it["index"])) for it in failure.get("twins", ())],
    )


def request_of(request: Record) -> Request:
    case = request["the_case"]
    return Request(
        property=case["property"],
        variant=case.get("variant", 0),
        inputs=[_input(position, each) for position, each in enumerate(case["inputs"])],
        steps=[*map(_step, case["steps"], request["definitions"])],
        observe=case["observe"],
        claim=_claim(request["claim"]) if "claim" in request else None,
        opset=case.get("opset", 0),
        tolerated=request.get("tolerated", []),
        seconds=request.get("seconds", _USUAL_SECONDS) * request.get("size_factor", 1),
        usual_seconds=request.get("seconds", _USUAL_SECONDS),
        is_giant="is_giant" in case,
        is_a_sequence="is_a_sequence" in case,
    )


def _attribute_limits(limits: Mapping[str, Sequence[object]]) -> dict[str, list[str]]:
    def spelled(value: object) -> str:
        if isinstance(value, list | tuple):
            return f"[{','.join(map(spelled, value))}]"
        return str(int(value) if isinstance(value, bool) else value)

    return {name: [*map(spelled, values)] for name, values in limits.items()}


def _binding(binding: Binding, *, backward: bool = False) -> Record:
    domain = binding.domain
    ranks = domain.rank_range()
    layouts = "no_negative_strides" if binding.tensors.startswith("torch") else "any"
    limits = {
        "min_rank": ranks.start,
        "max_rank": ranks.stop if domain.ranks is None else ranks[-1],
        "multiple" if isinstance(domain.multiple_of, int) else "multiples": domain.multiple_of,
        "empty": bool(domain.empty),
        "broadcast": bool(domain.broadcast),
        "layouts": "contiguous" if domain.contiguous else layouts,
        "attributes": _attribute_limits(domain.attributes),
        "overwrites": binding.inplace if backward or not binding.spec else {},
        "no_gradient": binding.no_gradient,
        "opset": max(domain.opset, DEFAULT_OPSET),
    }
    return {
        "op": binding.op,
        "dtypes": binding.dtypes,
        "arithmetic": asdict(binding.arithmetic),
        "limits": limits,
        "spec": binding.spec,
        "source": binding.source,
        "takes_giants": binding.takes_giants,
        "same_bits": binding.same_bits,
    }


def _hook(hook: Hook) -> Record:
    return {
        "name": hook.step,
        "dtypes": hook.dtypes,
        "attributes": _attribute_limits({**dict.fromkeys(hook.parameters, ()), **hook.limits}),
        "takes_others": hook.takes_others,
    }


def _definitions() -> dict[str, Record]:
    functions = {it.op: getattr(it.run, "function", None) for it in adapter.gradients}
    functions |= {it.op: getattr(it.run, "function", None) for it in adapter.operators}
    functions |= {name: make for name, (_, make) in adapter.objects.items()}
    places = {subject: definition_of(function) for subject, function in functions.items()}
    return {subject: {"file": it[0], "number": it[1]} for subject, it in places.items() if it}


def encode_greeting(error: str, description: str, *, watches_accesses: bool) -> bytes:
    capabilities = {
        "description": description,
        "operators": [*map(_binding, adapter.operators)],
        "graphs": adapter.run_graph is not None,
        "gradients": [_binding(each, backward=True) for each in adapter.gradients],
        "steps": [*map(_hook, adapter.hooks)],
        "slowness": adapter.slowness,
        "onnx": adapter.takes_onnx,
        "watches_accesses": watches_accesses,
        "definitions": _definitions(),
    }
    return framed(codec().encode("Greeting", {"error": error, "capabilities": capabilities}))


def encode_files(files: Mapping[str, bytes], why_none: str = "") -> bytes:
    return framed(codec().encode("Reproducer", {"files": files, "why_none": why_none}))


def _value(value: object) -> tuple[int, object]:
    if isinstance(value, np.ndarray):
        return _TENSOR, tensor_record(value)
    if isinstance(value, Refusal):
        return _REFUSAL, vars(value)
    if isinstance(value, bytes):
        return _BYTES, value
    if isinstance(value, Sparse):
        parts = {
            "values": tensor_record(value.values),
            "indices": [*map(tensor_record, value.indices)],
        }
        return _SPARSE, {"storage": value.storage, "shape": value.shape, **parts}
    return _LEFT_OFF if value is None else _HANDLE, {}


def values_record(values: Sequence[object]) -> Record:
    return {"values": [*map(_value, values)]}


def encode_outcome(outcome: Record) -> bytes:
    return framed(codec().encode("Outcome", outcome))


def encode_trace(trace: Record) -> bytes:
    return framed(codec().encode("TracedSpec", trace))
