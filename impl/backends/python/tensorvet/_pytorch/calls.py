"""Calls a function of torch tensors: on the CPU, on a GPU or on cuda-host."""

import gc
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tensorvet import _sequences as sequences
from tensorvet import _torch
from tensorvet._codec import Record
from tensorvet._errors import FaultError, Unsupported
from tensorvet._frames import innermost_line
from tensorvet._memory import GuardedStorage, MappedStorage, stop_filling_the_heap
from tensorvet._patience import taking_long
from tensorvet._pytorch.gpus import gpu
from tensorvet._registry import BY_THE_TASK, OTHER_SHAPES, TASK_SHAPE, Binding, Call
from tensorvet._wire import Request, Step

# Of a case's time, for one launch. The machine then says where a hang is, and the worker lives.
_SHARE_OF_A_LAUNCH = 0.8

# Where a sample of a task's own shape shows too little, the call runs again for its values alone.
# A launch may then take so many times a case's limit.
_LIMITS_OF_A_WHOLE_LAUNCH = 12


class SampledError(Exception):
    """Only some of the results are known, and the notes have those."""


@dataclass
class TorchCall:
    binding: Binding
    request: Request
    step: Step
    call: Call
    values: Mapping[str, Any]
    storages: Mapping[int, GuardedStorage | MappedStorage]
    notes: Record  # Fields of the outcome.
    sequence: "sequences.Sequence | None"

    def run(self) -> list[object]:
        is_by_the_task = self.binding.is_of_a_task and BY_THE_TASK in self.call.given
        kind = "torch" if is_by_the_task and gpu.is_imitated else self.binding.tensors
        if not (gpu.is_imitated and kind.startswith("torch:cuda")):
            bridge = self._bridge(kind)
            results = self.binding.run(self._with(self._tensors(bridge)))
            return self._brought_back(bridge, results)
        if self.binding.source != TASK_SHAPE:
            return self._watched()
        with taking_long():
            stop_filling_the_heap()
            try:
                return self._watched()
            except SampledError:
                if self._has_reached_the_ends():
                    raise
            gc.collect()  # An exception's frames hold the sample's tensors.
            return self._watched(is_for_values=True)

    def _bridge(self, kind: str, *, copies: bool = False) -> _torch.Bridge:
        bridge = _torch.Bridge(kind, copies=copies)
        if self.sequence:
            bridge = self.sequence.bridge = self.sequence.bridge or bridge
        return bridge

    def _has_reached_the_ends(self) -> bool:
        """If not, torch has read what the sample left unknown, or the grid may be too small."""
        results = self.notes["sample"]["results"]
        return bool(results) and all(
            it["begins"][:1] == [0] and it["begins"][-1] + it["lengths"][-1] == math.prod(shape)
            for it, (_, shape) in zip(results, self.step.output_types, strict=True)
        )

    def _with(self, tensors: Mapping[str, Any]) -> Call:
        self.call.arguments = [
            each and replace(each, array=tensors[self.step.inputs[i]])
            for i, each in enumerate(self.call.arguments)
        ]
        self.call.heads = [tensors.get(name) for name in self.step.heads]
        return self.call

    def _tensors(self, bridge: _torch.Bridge) -> dict[str, Any]:
        inputs = {spec.name: spec for spec in self.request.inputs}
        tensors = {}
        known = self.sequence.tensors if self.sequence else {}
        for name in filter(None, self.step.arguments()):
            spec = inputs.get(name)
            if spec and spec.repeated_to:
                tensors[name] = self._giant(spec.repeated_to, self.values[name])
            elif name in known:
                tensors[name] = known[name]
            else:
                storage = self.storages[spec.owner].with_guards() if spec else None
                tensors[name] = bridge.tensor(self.values[name], storage)
        known.update(tensors)
        return tensors

    @staticmethod
    def _giant(shape: tuple[int, ...], pattern: Any) -> Any:
        from tensorvet._cuda_host import memory  # noqa: PLC0415

        return memory.vast(shape, _torch.torch_dtype(pattern.dtype.name), pattern.tobytes())

    @staticmethod
    def _brought_back(bridge: _torch.Bridge, results: Sequence[Any]) -> list[object]:
        bridge.write_back()
        return [*results]

    def _move_in(self, tensors: Mapping[str, Any]) -> None:
        from tensorvet._cuda_host import memory  # noqa: PLC0415

        written = self.binding.written_by(self.step)
        aliases: dict[int, list[str]] = {}
        for name, tensor in tensors.items():
            aliases.setdefault(id(memory.storage_of(tensor)), []).append(name)
        for names in aliases.values():
            if not memory.residence_of(tensors[names[0]]):
                memory.move_in(tensors[names[0]])
            is_input = not any(name in written for name in names)
            memory.mark_operand(names[0], [tensors[name] for name in names], is_input=is_input)

    def _session(self, *, is_for_values: bool) -> Any:
        from tensorvet._cuda_host import calls  # noqa: PLC0415

        request, is_the_tasks = self.request, self.binding.source == TASK_SHAPE
        elements = sum(math.prod(spec.repeated_to or spec.shape) for spec in request.inputs)
        # Its size is not to make the sample of a task's shape any larger.
        seconds = request.usual_seconds if is_the_tasks else request.seconds
        steps = calls.STEPS_A_SECOND * seconds * (_LIMITS_OF_A_WHOLE_LAUNCH if is_for_values else 1)
        return calls.Session(
            self.step.op,
            request.variant + (self.sequence.calls if self.sequence else 0),
            request.tolerated,
            int(steps) if elements >= calls.ELEMENTS_OF_A_LARGE_CALL else calls.EVERY_STEP,
            seconds * (_LIMITS_OF_A_WHOLE_LAUNCH if is_the_tasks else _SHARE_OF_A_LAUNCH),
            keeps_history=not is_for_values,
        )

    def _watched(self, *, is_for_values: bool = False) -> list[object]:
        from tensorvet._cuda_host import tensors, torch_cuda  # noqa: PLC0415

        session = self._session(is_for_values=is_for_values)
        bridge = self._bridge("torch", copies=True)
        arguments = self._tensors(bridge)
        self._move_in(arguments)
        with tensors.imitating():
            results, error = session.run(lambda: self._run_to_the_end(arguments))
        earlier = self.notes.pop("sample", None)
        self.notes |= session.notes
        self.notes["may_be_spoilt"] = bool(earlier) or session.blocks_run < session.blocks
        if self.binding.is_of_a_task:
            _excuse_a_solution(self.binding.source, session, error)
        session.raise_its_fault()
        if error and not session.is_undetermined:
            raise torch_cuda.unless_ours(error)
        is_partial = session.is_undetermined or session.blocks_run < session.blocks
        if not (self.request.is_giant or is_partial):
            return self._brought_back(bridge, results)
        known = [] if session.is_undetermined else self._known(results, arguments)
        counts = {"blocks": session.blocks, "blocks_run": session.blocks_run}
        is_no_better = earlier and session.blocks_run < session.blocks
        self.notes["sample"] = earlier if is_no_better else counts | {"results": known}
        raise SampledError

    def _run_to_the_end(self, arguments: Mapping[str, Any]) -> Sequence[Any]:
        """Its caller would go on with the results, on the stream that is then current."""
        from tensorvet._cuda_host import streams, tensors  # noqa: PLC0415

        results = self.binding.run(self._with(arguments))
        if streams.are_in_use() and not tensors.state.is_large:
            streams.touch("clone", [*filter(_torch.is_tensor, results)], ())
        return results

    def _known(self, results: Sequence[Any], arguments: Mapping[str, Any]) -> list[Record]:
        from tensorvet._cuda_host import calls  # noqa: PLC0415

        step = self.step
        if step.outputs != self.request.observe:
            return []
        given = dict(zip(step.outputs, results, strict=False))
        given |= {name: arguments[target] for name, target in step.in_place.items()}
        return [
            calls.known_elements(name, given.get(name), *kind)
            for name, kind in zip(step.outputs, step.output_types, strict=True)
        ]


def refusal_of_a_shape(error: Exception | None) -> Unsupported:
    line = error and innermost_line(error)
    how = f", with {type(error).__name__} at {line}" if line else ""
    return Unsupported(f"it refuses other shapes{how}")


def _excuse_a_solution(source: str, session: Any, error: Exception | None) -> None:
    from tensorvet._cuda_host.extensions import build_errors  # noqa: PLC0415

    kinds = {fault["kind"] for fault in session.faults}
    # A launch that CUDA refuses is a clean refusal too, if the solution checks for that.
    has_refused = (error and kinds <= {"error"}) or kinds == {"crash"}
    is_its_own = not isinstance(error, Unsupported | FaultError) and not session.is_undetermined
    if source == OTHER_SHAPES and has_refused and is_its_own:
        raise refusal_of_a_shape(error)
    if source == TASK_SHAPE and any(
        "time has run out" in it["summary"] for it in session.faults[:1]
    ):
        raise Unsupported("one of its blocks has too much work for the CPU")
    if not kinds and not error and session.blocks == 0:
        why = f"; its extension was not built: {build_errors[-1]}" if build_errors else ""
        raise Unsupported(f"no kernel of its own ran{why}")
