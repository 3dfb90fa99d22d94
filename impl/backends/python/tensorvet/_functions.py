"""The decorators: each calls a plain function with the arguments that it takes."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from tensorvet._dtypes import FLOAT8S, ONNX_CODES, checked_name
from tensorvet._errors import Unsupported
from tensorvet._registry import Arithmetic, Binding, Call, bind, gradient_bindings

Function = TypeVar("Function", bound=Callable[..., Any])
Parameter = inspect.Parameter


def _parameters_of(function: Callable[..., Any]) -> list[Parameter]:
    if isinstance(function, np.ufunc):
        # One more argument would be taken for `out`.
        return [Parameter(f"x{i}", Parameter.POSITIONAL_ONLY) for i in range(function.nin)]
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        # Compiled functions may have no signature. They get the inputs and nothing else.
        return [Parameter("inputs", Parameter.VAR_POSITIONAL)]


class _Caller:
    """Fits a step's inputs and attributes to a function's signature."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._name = getattr(function, "__name__", "the function")
        self._parameters = _parameters_of(function)
        kinds = {parameter.kind for parameter in self._parameters}
        self._takes_any_input = Parameter.VAR_POSITIONAL in kinds
        self._takes_any_attribute = Parameter.VAR_KEYWORD in kinds
        self._names = {parameter.name for parameter in self._parameters}
        self._positional = [p for p in self._parameters if p.kind < Parameter.VAR_POSITIONAL]

    def __call__(self, call: Call) -> Sequence[object]:
        keywords = self._keywords(call)
        if call.wanted and "wanted" in self._names:
            keywords = {**keywords, "wanted": call.wanted}
        result = self._function(*self._inputs(call), **keywords)
        return result if isinstance(result, tuple) else (result,)

    def _inputs(self, call: Call) -> list[object]:
        by_keyword = [*call.attributes, "wanted"] if call.wanted else call.attributes
        slots = [p for p in self._positional if p.name not in by_keyword]
        required = sum(slot.default is Parameter.empty for slot in slots)
        inputs: list[object] = [each and each.array for each in call.arguments]
        if call.heads:
            inputs.insert(0, tuple(call.heads) if call.op == "Split" else call.heads[0])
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


def _checked_dtypes(
    name: object, dtypes: Iterable[object] | str | None, tensors: str
) -> tuple[str, ...]:
    if not isinstance(name, str):
        raise TypeError('op needs the name of an operator, as in @tensorvet.op("Softmax")')
    if tensors != "numpy":
        raise ValueError(f"tensors={tensors!r} is not available: functions get NumPy arrays")
    spellings = ONNX_CODES if dtypes is None else [dtypes] if isinstance(dtypes, str) else dtypes
    return tuple(map(checked_name, spellings))


def _checked_arithmetic(
    accumulate: object, ulps: float, *, flush_to_zero: bool, tf32: bool
) -> Arithmetic:
    if not 0 <= ulps < float("inf"):
        raise ValueError(f"ulps is {ulps}, not a finite number of 0 or more")
    name = checked_name(accumulate)
    if "float" not in name or name in FLOAT8S:
        raise ValueError(f"accumulate is {name}, not a floating type of 16 bits or more")
    return Arithmetic(name, ulps, flush_to_zero, tf32)


def op(  # noqa: PLR0913
    name: str,
    *,
    dtypes: Iterable[object] | str | None = None,
    inplace: Mapping[int, int] | None = None,
    accumulate: object = "float32",
    ulps: float = 0,
    flush_to_zero: bool = False,
    tf32: bool = False,
    tensors: str = "numpy",
) -> Callable[[Function], Function]:
    """Binds a function to the ONNX operator of this name, and returns the function unchanged.

    Inputs arrive by position, as writable arrays with the case's strides. Attributes arrive by
    keyword, with their defaults filled in. The function returns an array, or a tuple of them.

    Args:
        name: The operator, as `tensorvet list ops` spells it.
        dtypes: Those of the data operands. The default is all that the operator has.
        inplace: For each output that is written over an input, the positions of the two.
        accumulate: "float16" or "bfloat16" if 16-bit operands are not widened to float32.
        ulps: The error allowed to each result, where that is more than the derived bound.
        flush_to_zero: Subnormal operands and results may be taken as zero.
        tf32: float32 matrix products keep only 11 bits of each factor.
        tensors: The kind of array that the function takes.
    """
    names = _checked_dtypes(name, dtypes, tensors)
    arithmetic = _checked_arithmetic(accumulate, ulps, flush_to_zero=flush_to_zero, tf32=tf32)
    targets = dict(inplace or {})
    if not all(isinstance(at, int) and at >= 0 for pair in targets.items() for at in pair):
        raise ValueError(f"inplace is {inplace}, not positions such as {{0: 0}}")

    def decorate(function: Function) -> Function:
        bind(Binding(name, names, _Caller(function), arithmetic, targets))
        return function

    return decorate


def gradient(  # noqa: PLR0913
    name: str,
    *,
    dtypes: Iterable[object] | str | None = None,
    accumulate: object = "float32",
    ulps: float = 0,
    flush_to_zero: bool = False,
    tf32: bool = False,
    tensors: str = "numpy",
) -> Callable[[Function], Function]:
    """Binds a function to the gradient of an operator. The keywords are those of `op`.

    The function takes the gradient of the first output, and then what the operator takes. For Split
    that is a tuple, with one for each output. It returns a gradient for each input, in order; None
    stands for one that it does not give. A parameter `wanted` gets a flag for each input.
    """
    names = _checked_dtypes(name, dtypes, tensors)
    arithmetic = _checked_arithmetic(accumulate, ulps, flush_to_zero=flush_to_zero, tf32=tf32)

    def decorate(function: Function) -> Function:
        bind(Binding(name, names, _Caller(function), arithmetic), gradient_bindings)
        return function

    return decorate
