"""Reproducers that need only torch, for kernels whose reference is PyTorch code."""

import ast
import io
import math
import sys
from typing import Any

import numpy as np

from tensorvet._dtypes import Array, dtype, name_of
from tensorvet._errors import Unsupported
from tensorvet._registry import Binding
from tensorvet._reproducers.code import Code, assignment, spelled
from tensorvet._reproducers.script import MAX_SPELLED_ELEMENTS, Script, is_plain
from tensorvet._reproducers.source import copy_source
from tensorvet._runner import Run
from tensorvet._torch import from_numpy
from tensorvet._wire import Step

_TORCH = Code("torch")


def _numbers(values: Any) -> object:
    if isinstance(values, list):
        return [*map(_numbers, values)]
    return values if math.isfinite(values) else Code(f"float('{values}')")


class Literals:
    """Tensors as code. A large one goes into data.pt."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self._stored: dict[str, Any] = {}

    def of(self, array: Array) -> Code:
        tensor = from_numpy(array)
        if array.size > MAX_SPELLED_ELEMENTS:
            self._stored[key := f"a{len(self._stored)}"] = tensor
            return Code("data")[key]
        kind = getattr(_TORCH, name_of(array.dtype))
        if not array.size:
            return _TORCH.empty(array.shape, dtype=kind)
        return _TORCH.tensor(_numbers(tensor.tolist()), dtype=kind)

    def finish(self) -> None:
        if self._stored:
            archive = io.BytesIO()
            sys.modules["torch"].save(self._stored, archive)
            self._script.files["data.pt"] = archive.getvalue()
            self._script.lines.insert(0, f"data = torch.load({self._script.beside('data.pt')})")


class _Writer:
    def __init__(self, run: Run, script: Script, binding: Binding) -> None:
        self._run, self._script, self._binding = run, script, binding
        self._device = binding.tensors.partition(":")[2] or "cpu"
        self._bound: Any = binding.run  # A Solution, or a Caller.
        self._literals = Literals(script)
        self._model: tuple[object, Code] | None = None  # What it was made from, and its name.

    def _define_inputs(self) -> None:
        request = self._run.request
        for spec in request.inputs:
            flat = np.frombuffer(request.inputs[spec.owner].storage, dtype(spec.dtype))
            if spec.repeated_to:
                count = math.prod(spec.repeated_to)
                pattern = self._literals.of(flat).to(self._device)
                value = pattern.repeat(-(-count // flat.size))[:count].view(spec.repeated_to)
            elif is_plain(spec, request):
                value = self._literals.of(flat.reshape(spec.shape)).to(self._device)
            else:
                storage = self._literals.of(flat).to(self._device)
                value = storage.as_strided(spec.shape, spec.strides, spec.offset)
            self._script.lines.append(assignment(self._script.names[spec.name], value))

    def _call_of_a_solution(self, step: Step) -> Code:
        script, solution = self._script, self._bound
        model_class = solution.model_class
        script.files["solution.py"] = solution.path.read_bytes()
        loading = f"from solution import {model_class.__name__}"
        if borrowed := solution.borrowed_at(step.extents):
            script.imports.append("import builtins")
            script.lines += [f"vars(builtins).update({_plain(borrowed)})", loading]
        else:
            script.imports.append(loading)
        init, held, arguments = solution.recipe(step.extents)
        suffix = "".join(step.outputs[0].partition("@")[1:])
        recipe = step.extents, [self._run.values[name + suffix].tobytes() for name in held.values()]
        if not self._model or self._model[0] != recipe:
            self._model = recipe, (model := script.names.fresh("model"))
            script.lines.append(f"torch.manual_seed({solution.SEED})")
            script.lines.append(
                assignment(model, Code(model_class.__name__)(*map(_plain, init)).cuda())
            )
            for path, name in held.items():
                module, _, key = path.rpartition(".")
                owner = model.get_submodule(module) if module else model
                script.lines.append(
                    f"getattr({owner}, {key!r}).data.copy_({script.names[name + suffix]})"
                )
        return self._model[1](
            *[script.names[name + suffix] if name else _plain(it) for name, it in arguments]
        )

    def _call_of_a_kernel(self, step: Step) -> Code:
        function = self._bound.function
        names = self._script.names
        for name, gradient in zip(step.inputs, step.gradients, strict=False):
            self._script.lines += [f"{names[name]}.requires_grad_()"] * bool(gradient)
        return self._script.functions[function](
            *[names[name] for name in step.inputs], **step.attributes
        )

    def write(self) -> None:
        script = self._script
        script.imports = ["import torch", "from torch.utils._pytree import tree_leaves"]
        if not self._binding.is_of_a_task:
            copy_source(script, [self._bound.function])
        self._define_inputs()
        for step in self._run.request.steps:
            script.pass_again(step, "{}.data.copy_({})" if step.gradients else "{}.copy_({})")
            self._call(step)
        self._assertions()
        self._literals.finish()

    def _call(self, step: Step) -> None:
        script, is_a_task = self._script, self._binding.is_of_a_task
        call = self._call_of_a_solution(step) if is_a_task else self._call_of_a_kernel(step)
        results = script.names.fresh("results")
        script.lines.append(f"{results} = [x for x in tree_leaves({call}) if x is not None]")
        for at, name in enumerate(step.outputs):
            target = step.in_place.get(name)
            script.lines.append(
                assignment(script.names[name], script.names[target] if target else results[at])
            )
        if step.gradients:
            self._backward(step)

    def _backward(self, step: Step) -> None:
        def among(names: list[str], chosen: list[str]) -> list[Code]:
            return [self._script.names[it] for it, flag in zip(names, chosen, strict=True) if flag]

        outputs, heads = among(step.outputs, step.heads), among(step.heads, step.heads)
        inputs, gradients = (
            among(step.inputs, step.gradients),
            among(step.gradients, step.gradients),
        )
        call = _TORCH.autograd.grad(outputs, inputs, heads, materialize_grads=True)
        self._script.lines.append(assignment(spelled(gradients), call))

    def _assertions(self) -> None:
        script = self._script
        if script.claim.kind in ("memory", "race") and self._device != "cpu":
            script.lines.append("# A GPU may hide this fault. compute-sanitizer shows it.")
        if script.assert_of_a_sequence(lambda value, _: value.detach().cpu()):
            return
        for output in script.outputs_to_assert():
            claimed = script.claim.outputs[output]
            wanted = f"(torch.{claimed.dtype}, {claimed.expected.shape})"
            script.lines += [
                assignment("actual", script.claimed_part_of(output)),
                f"assert (actual.dtype, actual.shape) == {wanted}",
                "actual = actual.detach().cpu().double()",
                assignment("expected", self._literals.of(claimed.expected.astype(np.float64))),
                assignment("bound", self._literals.of(claimed.bound)),
            ]
            if script.claim.typical_limit is not None:
                script.assert_typical_error()
                continue
            script.lines += [
                "is_near = (actual == expected) | ((actual - expected).abs() <= bound)",
                "is_open = bound.isinf() | (actual.isnan() & expected.isnan())",
                "assert (is_near | is_open).all(), actual",
            ]


def _plain(value: object) -> Code:
    try:
        ast.literal_eval(repr(value))
    except (ValueError, SyntaxError):
        raise Unsupported(
            f"the task passes a {type(value).__name__}, which has no literal"
        ) from None
    return Code(repr(value))


def write_traced(run: Run, script: Script, binding: Binding) -> None:
    _Writer(run, script, binding).write()
