"""Runs one case on the bound functions."""

from typing import Any

import numpy as np

from tensorvet._callers import as_tuple
from tensorvet._codec import Record
from tensorvet._errors import FaultError, Unsupported
from tensorvet._memory import GuardedStorage, storage_of
from tensorvet._pytorch.calls import SampledError, TorchCall
from tensorvet._registry import Argument, Call, Graph, Node, adapter
from tensorvet._sequences import Sequence
from tensorvet._values import as_output, as_value, refusal_of
from tensorvet._wire import Refusal, Request, Step

Value = Any  # An array, None, a Refusal, or what a hook gave.


class Run:
    def __init__(self, request: Request) -> None:
        self.request = request
        self._inputs = {spec.name: spec for spec in request.inputs}
        self.storages = {
            spec.owner: storage_of(spec)
            for position, spec in enumerate(request.inputs)
            if spec.owner == position
        }
        self.values: dict[str, Value] = {
            spec.name: self.storages[spec.owner].view(spec) for spec in request.inputs
        }
        self.remark = ""
        self.notes: Record = {}  # What cuda-host has seen, as fields of the outcome.
        self.sequence = Sequence() if request.is_a_sequence else None

    def is_one_graph(self) -> bool:
        """A graph with a step that another function is bound to runs step by step."""
        if adapter.run_graph is None or self.request.property != "graph_modes":
            return False
        return not any(
            binding.covers(step.op, step.dtype)
            for binding in adapter.operators
            if getattr(binding.run, "run_graph", None) != adapter.run_graph and not binding.spec
            for step in self.request.steps
        )

    def run(self) -> None:
        if self.is_one_graph():
            self._as_one_graph()
        else:
            for step in self.request.steps:
                self._step(step)

    def require_unchanged_inputs(self, complaint: str) -> None:
        if not all(storage.is_unchanged() for storage in self.storages.values()):
            raise FaultError("memory", complaint)

    def pass_again(self, step: Step) -> None:
        """Puts the values of each input that reuses a tensor into that."""
        for spec in (self._inputs[name] for name in step.arguments() if name):
            if spec.reuses:
                holder = self.storages[spec.owner] = self.storages[self._inputs[spec.reuses].owner]
                assert isinstance(holder, GuardedStorage)
                if self.sequence and spec.reuses in self.sequence.tensors:
                    self.sequence.tensors[spec.name] = self.sequence.tensor_again(
                        spec.reuses, self.values[spec.name]
                    )
                holder.refill(spec.storage)
                self.values[spec.name] = self.values[spec.reuses]

    def _step(self, step: Step) -> None:
        """A backward pass gives only its gradients."""
        if any(name and name not in self.values for name in step.inputs):
            raise Unsupported("a backward pass gives no output for a later step")
        names = step.gradients or step.outputs
        outputs: list[Value] = [None] * len(names)
        refusals = [self.values[n] for n in step.inputs if isinstance(self.values.get(n), Refusal)]
        if refusals:
            outputs = [refusals[0]] * len(outputs)
        else:
            results = (self._call(step) if step.dtype else self._hook(step))[: len(outputs)]
            outputs[: len(results)] = results
        self.values.update(pair for pair in zip(names, outputs, strict=True) if pair[0])

    def _hook(self, step: Step) -> list[Value]:
        # Copies, so that a hook may update a weight in place and return it.
        inputs = [self.values.get(name) for name in step.inputs]
        inputs = [x.copy("K") if isinstance(x, np.ndarray) else x for x in inputs]
        hook = adapter.hook_for(step.op)
        try:
            result = hook.function(
                *inputs, **hook.keywords(step.attributes, outputs=len(step.outputs))
            )
        except (Unsupported, FaultError):
            raise
        except Exception as error:  # noqa: BLE001
            return [refusal_of(error)] * len(step.outputs)
        return [as_value(step.op, each) for each in as_tuple(result)]

    def graph(self) -> Graph:
        request = self.request
        dtypes = {spec.name: spec.dtype for spec in request.inputs}
        for step in request.steps:
            # A node that the reference lacks has no types.
            dtypes.update(zip(step.outputs, (kind for kind, _ in step.output_types), strict=False))
        arguments = {name: self._argument(name, steers=False) for name in self._inputs}
        return Graph(
            {name: argument for name, argument in arguments.items() if argument},
            [
                Node(
                    step.op,
                    step.given,
                    step.inputs,
                    step.outputs,
                    step.attributes,
                    step.domain,
                    step.since,
                )
                for step in request.steps
            ],
            dtypes,
            request.observe,
            request.variant,
            opset=request.opset,
        )

    def _as_one_graph(self) -> None:
        assert adapter.run_graph
        request, graph = self.request, self.graph()
        results: list[Value]
        try:
            results = [as_output("the graph", result) for result in adapter.run_graph(graph)]
        except (Unsupported, FaultError):
            raise
        except Exception as error:  # noqa: BLE001
            results = [refusal_of(error)] * len(request.observe)
        self.remark = graph.remark
        if len(results) != len(request.observe):
            raise FaultError("error", "the graph gave another count of outputs than it observes")
        self.values.update(zip(request.observe, results, strict=True))
        self.require_unchanged_inputs("the graph wrote to an input")

    def _argument(self, name: str, *, steers: bool) -> Argument | None:
        array, spec = self.values.get(name), self._inputs.get(name)
        if not isinstance(array, np.ndarray):
            return None
        if spec is None:
            return Argument(array, steers)
        return Argument(array, steers, spec.declared, spec.extents, spec.constant, spec.place)

    def call_of(self, step: Step) -> Call:
        names = step.inputs + [""] * (len(step.steering) - len(step.inputs))
        arguments = [
            self._argument(name, steers=bool(steers))
            for name, steers in zip(names, step.steering, strict=True)
        ]
        heads = [self._argument(name, steers=False) for name in step.heads]
        return Call(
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
            self.request.variant,
            heads=[each.array if each else None for each in heads],
            wanted=tuple(map(bool, step.gradients)),
            is_fused=step.is_fused,
            opset=self.request.opset,
            domain=step.domain,
            since=step.since,
            extents=step.extents,
            kept=self.sequence.kept if self.sequence else {},
        )

    def _excuse_writes(self, names: set[str]) -> None:
        """A later step of a graph reads the input as it was. One of a sequence has its own."""
        for spec in map(self._inputs.__getitem__, names):
            storage = self.storages[spec.owner]
            if self.sequence and isinstance(storage, GuardedStorage):
                storage.accept(spec)
            else:
                storage.restore(spec)

    def _call(self, step: Step) -> list[Value]:
        binding = adapter.binding_for(step.op, step.dtype, backward=bool(step.gradients))
        if self.sequence:
            self.pass_again(step)
        call = adapter.call = self.call_of(step)
        targets = {result: self._inputs[name] for result, name in binding.targets_in(step).items()}
        try:
            if binding.tensors == "numpy":
                results = list(binding.run(call))
            else:
                case = self.request, step, call, self.values, self.storages
                results = TorchCall(binding, *case, self.notes, self.sequence).run()
        except (Unsupported, FaultError, SampledError):
            raise
        except Exception as error:  # noqa: BLE001
            return [refusal_of(error)] * len(step.gradients or step.outputs)
        finally:
            self.remark, adapter.call = call.remark, None
        for output, spec in targets.items():
            results += [None] * (output + 1 - len(results))
            if results[output] is None:
                results[output] = (self.sequence.tensors if self.sequence else {}).get(
                    spec.name, self.values[spec.name]
                )
        outputs: list[Value] = [as_output(step.op, result) for result in results]
        for output, spec in targets.items():
            storage, result = self.storages[spec.owner], outputs[output]
            if isinstance(result, np.ndarray) and result.tobytes() != storage.view(spec).tobytes():
                raise FaultError("memory", f"{step.op} did not leave its result in the input")
        self._excuse_writes(binding.written_by(step))
        if self.sequence:
            given = self.values | self.sequence.tensors
            named = dict(zip(step.gradients or step.outputs, results, strict=False))
            arguments = {name: given[name] for name in step.arguments() if name}
            self.sequence.after_a_call(named, arguments, binding.written_by(step))
        where = "outside its output" if targets else "to an input, and declares no inplace"
        self.require_unchanged_inputs(f"{step.op} wrote {where}")
        return outputs
