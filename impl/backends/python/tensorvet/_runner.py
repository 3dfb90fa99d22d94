"""Runs one case on the bound functions."""

import math
import traceback
from pathlib import Path

import numpy as np

from tensorvet import _wire
from tensorvet._dtypes import ONNX_CODES, Array, name_of
from tensorvet._errors import FaultError, Unsupported
from tensorvet._memory import GuardedStorage
from tensorvet._registry import (
    EVERY_OPERATOR,
    Argument,
    Binding,
    Call,
    Graph,
    Node,
    bindings,
    gradient_bindings,
    graph_runners,
)
from tensorvet._wire import Input, Refusal, Request, Step

# kMaxEvaluatedElements in impl/ops/operator.hpp: no right answer is larger.
_MAX_ELEMENTS = 1 << 24
_MAX_RANK = 32
_MAX_MESSAGE = 2000
_PACKAGE = Path(__file__).parent

Value = Array | Refusal | None


def _describe(error: BaseException) -> str:
    """The exception, and the line of the adapter that it came through."""
    message = " ".join(str(error)[:_MAX_MESSAGE].split())
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = Path(frame.f_code.co_filename)
        if file.parent == _PACKAGE / "adapters":
            break
        if file.parent != _PACKAGE:
            return f"{type(error).__name__}: {message} ({file.name}:{line})"
    return f"{type(error).__name__}: {message}"


def _as_output(op: str, result: object) -> Array | None:
    if result is None:
        return None
    if not isinstance(result, np.ndarray | np.generic):
        raise FaultError("error", f"{op} returned no NumPy array ({type(result).__name__})")
    array = np.asarray(result)
    if name_of(array.dtype) not in ONNX_CODES:
        raise FaultError("dtype", f"{op} returned an array of the wrong dtype ({array.dtype})")
    if array.size > _MAX_ELEMENTS or array.ndim > _MAX_RANK:
        raise FaultError("shape", f"{op} returned a huge array {list(array.shape)}")
    # A copy, since the result may be a view of an input that is about to be restored.
    return array.astype(array.dtype.newbyteorder("="), order="C")


def _overlaps_itself(spec: Input) -> bool:
    offsets = np.zeros((), np.int64)
    for extent, stride in zip(spec.shape, spec.strides, strict=True):
        offsets = np.add.outer(offsets, np.arange(extent) * stride)
    return len(np.unique(offsets)) < math.prod(spec.shape)


class _Run:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._inputs = {spec.name: spec for spec in request.inputs}
        self._storages = {
            spec.owner: GuardedStorage(spec.storage)
            for position, spec in enumerate(request.inputs)
            if spec.owner == position
        }
        self.values: dict[str, Value] = {
            spec.name: self._storages[spec.owner].view(spec) for spec in request.inputs
        }
        self.remark = ""

    def step(self, step: Step) -> None:
        """A backward pass gives only its gradients."""
        offered = gradient_bindings if step.gradients else bindings
        binding = next(
            b for b in offered if b.op in (step.op, EVERY_OPERATOR) and step.dtype in b.dtypes
        )
        if any(name and name not in self.values for name in step.inputs):
            raise Unsupported("a backward pass gives no output for a later step")
        names = step.gradients or step.outputs
        outputs: list[Value] = [None] * len(names)
        refusals = [self.values[n] for n in step.inputs if isinstance(self.values.get(n), Refusal)]
        if refusals:
            outputs = [refusals[0]] * len(outputs)
        else:
            results = self._call(binding, step)[: len(outputs)]
            outputs[: len(results)] = results
        self.values.update(pair for pair in zip(names, outputs, strict=True) if pair[0])

    def as_one_graph(self) -> None:
        request = self._request
        dtypes = {spec.name: spec.dtype for spec in request.inputs}
        for step in request.steps:
            dtypes.update(zip(step.outputs, (kind for kind, _ in step.output_types), strict=True))
        arguments = {name: self._argument(name, steers=False) for name in self._inputs}
        graph = Graph(
            {name: argument for name, argument in arguments.items() if argument},
            [Node(step.op, step.given, step.inputs, step.outputs) for step in request.steps],
            dtypes,
            request.observe,
            request.variant,
        )
        results: list[Value]
        try:
            results = [_as_output("the graph", result) for result in graph_runners[0](graph)]
        except (Unsupported, FaultError):
            raise
        except Exception as error:  # noqa: BLE001
            results = [Refusal(_describe(error))] * len(request.observe)
        self.remark = graph.remark
        self.values.update(zip(request.observe, results, strict=True))
        if not all(storage.is_unchanged() for storage in self._storages.values()):
            raise FaultError("memory", "the graph wrote to an input")

    def _argument(self, name: str, *, steers: bool) -> Argument | None:
        array, spec = self.values.get(name), self._inputs.get(name)
        if not isinstance(array, np.ndarray):
            return None
        if spec is None:
            return Argument(array, steers)
        return Argument(array, steers, spec.declared, spec.extents, spec.constant)

    def _call(self, binding: Binding, step: Step) -> list[Value]:
        names = step.inputs + [""] * (len(step.steering) - len(step.inputs))
        arguments = [
            self._argument(name, steers=bool(steers))
            for name, steers in zip(names, step.steering, strict=True)
        ]
        heads = [self._argument(name, steers=False) for name in step.heads]
        call = Call(
            step.op,
            step.dtype,
            arguments,
            step.given,
            step.attributes,
            step.changed,
            [
                kind if name else None
                for name, (kind, _) in zip(step.outputs, step.output_types, strict=True)
            ],
            self._request.variant,
            heads=[each.array if each else None for each in heads],
            wanted=tuple(map(bool, step.gradients)),
        )
        targets = {out: self._target(step, out, at) for out, at in binding.inplace.items()}
        try:
            results = list(binding.run(call))
        except Unsupported:
            raise
        except Exception as error:  # noqa: BLE001
            return [Refusal(_describe(error))] * len(step.gradients or step.outputs)
        finally:
            self.remark = call.remark
        for output, spec in targets.items():
            results += [None] * (output + 1 - len(results))
            if results[output] is None:
                results[output] = self.values[spec.name]
        outputs: list[Value] = [_as_output(step.op, result) for result in results]
        for output, spec in targets.items():
            storage, result = self._storages[spec.owner], outputs[output]
            if isinstance(result, np.ndarray) and result.tobytes() != storage.view(spec).tobytes():
                raise FaultError("memory", f"{step.op} did not leave its result in the input")
            storage.restore(spec)
        if not all(storage.is_unchanged() for storage in self._storages.values()):
            where = "outside its output" if targets else "to an input, and declares no inplace"
            raise FaultError("memory", f"{step.op} wrote {where}")
        return outputs

    def _target(self, step: Step, output: int, position: int) -> Input:
        """The input that an output is written over, if this case has room for it there."""
        spec = self._inputs.get(step.inputs[position]) if position < len(step.inputs) else None
        if spec is None or step.output_types[output : output + 1] != [(spec.dtype, spec.shape)]:
            raise Unsupported("in place needs an input of the output's dtype and shape")
        if sum(other.owner == spec.owner for other in self._request.inputs) > 1:
            raise Unsupported("in place needs an input that has no alias")
        if _overlaps_itself(spec):
            raise Unsupported("in place needs an input that does not overlap itself")
        return spec


def reply_to(message: bytes) -> bytes:
    try:
        request = _wire.decode_request(message)
        run = _Run(request)
        if graph_runners and request.property == "graph_modes":
            run.as_one_graph()
        else:
            for step in request.steps:
                run.step(step)
    except Unsupported as reason:
        return _wire.encode_unsupported(str(reason)[:_MAX_MESSAGE] or "it raised Unsupported")
    except FaultError as fault:
        return _wire.encode_fault(fault.kind, str(fault))
    return _wire.encode_values(run.remark, [run.values.get(name) for name in request.observe])
