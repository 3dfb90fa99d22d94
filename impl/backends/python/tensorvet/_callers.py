"""Calls a plain function with the arguments that it takes."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tensorvet._dtypes import FLOAT8S
from tensorvet._errors import Unsupported
from tensorvet._registry import Call, Hook

Parameter = inspect.Parameter


def as_tuple(result: object) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def parameters_of(function: Callable[..., Any]) -> list[Parameter]:
    if isinstance(function, np.ufunc):
        # One more argument would be taken for `out`.
        return [Parameter(f"x{i}", Parameter.POSITIONAL_ONLY) for i in range(function.nin)]
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        # Compiled functions may have no signature. They get the inputs and nothing else.
        return [Parameter("inputs", Parameter.VAR_POSITIONAL)]


class Caller:
    """Fits a step's inputs and attributes to a function's signature."""

    def __init__(self, function: Callable[..., Any], name: str = "") -> None:
        self.function = function
        self._name = name or getattr(function, "__name__", "the function")
        self._parameters = parameters_of(function)
        kinds = {parameter.kind for parameter in self._parameters}
        self._takes_any_input = Parameter.VAR_POSITIONAL in kinds
        self._takes_any_attribute = Parameter.VAR_KEYWORD in kinds
        self._names = {parameter.name for parameter in self._parameters}
        self._required_keywords = {
            p.name for p in self._parameters if p.kind == p.KEYWORD_ONLY and p.default is p.empty
        }
        self._positional = [p for p in self._parameters if p.kind < Parameter.VAR_POSITIONAL]

    def __call__(self, call: Call) -> Sequence[Any]:
        inputs, keywords = self.arguments(call)
        return as_tuple(self.function(*inputs, **keywords))

    def arguments(self, call: Call) -> tuple[list[object], dict[str, Any]]:
        keywords = self._keywords(call)
        if call.wanted and "wanted" in self._names:
            keywords = {**keywords, "wanted": call.wanted}
        if missing := self._required_keywords - keywords.keys():
            offered = ", ".join(call.attributes) or "none"
            raise Unsupported(
                f"{self._name} needs {min(missing)}, and the attributes are: {offered}"
            )
        return self._inputs(call), keywords

    def _inputs(self, call: Call) -> list[object]:
        by_keyword = [*call.attributes, "wanted"] if call.wanted else call.attributes
        slots = [p for p in self._positional if p.name not in by_keyword]
        required = sum(slot.default is Parameter.empty for slot in slots)
        inputs: list[object] = [each and each.array for each in call.arguments]
        if call.heads:
            has_several = call.op == "Split" or (call.is_fused and len(call.heads) > 1)
            inputs.insert(0, tuple(call.heads) if has_several else call.heads[0])
        while len(inputs) > required and inputs[-1] is None:
            inputs.pop()
        if len(inputs) < required or (len(inputs) > len(slots) and not self._takes_any_input):
            raise Unsupported(f"{self._name} cannot be called with {len(inputs)} inputs")
        return inputs

    def _keywords(self, call: Call) -> dict[str, Any]:
        # NumPy's casts never saturate, which for 8-bit floats is not ONNX's default.
        has_float8 = any(name in FLOAT8S for name in (call.dtype, *call.outputs))
        knows = "saturate" in self._names or (self._takes_any_attribute and call.op != "Cast")
        if has_float8 and "saturate" in call.attributes and not knows:
            raise Unsupported(f"{self._name} has no parameter saturate, which 8-bit floats need")
        if self._takes_any_attribute:
            return call.attributes
        # A function that does not name an attribute gets the cases that leave it at its default.
        for name in call.changed:
            if name not in self._names:
                raise Unsupported(f"{self._name} has no parameter for the attribute {name}")
        return {name: value for name, value in call.attributes.items() if name in self._names}


def hook_of(
    step: str,
    function: Callable[..., Any],
    dtypes: tuple[str, ...],
    attributes: Mapping[str, Sequence[object]],
    *,
    closed: bool = False,
) -> Hook:
    parameters = parameters_of(function)
    named = frozenset(p.name for p in parameters if p.kind == p.KEYWORD_ONLY)
    takes_any = any(p.kind == p.VAR_KEYWORD for p in parameters)
    return Hook(step, dtypes, function, named, takes_any, attributes, takes_any and not closed)
