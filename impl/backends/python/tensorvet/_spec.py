"""A fused kernel's spec, from a lambda to the notation that impl/case/fused_kernel.hpp reads."""

import inspect
import numbers
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tensorvet._dtypes import checked_name

Shape = str | Sequence[object]
Choices = range | Sequence[float] | float


def _operator(op: str, *, reflected: bool = False) -> Callable[["Symbol", object], Any]:
    def apply(mine: "Symbol", other: object) -> Any:
        return getattr(mine.builder, op)(*((other, mine) if reflected else (mine, other)))

    return apply


class Symbol:
    """An input, a result, a scalar or an extent, while a spec is being written down."""

    def __init__(self, builder: "Builder", name: str) -> None:
        self.builder = builder
        self.name = name

    def __bool__(self) -> bool:
        raise TypeError(f"{self.name} has no value yet, so a spec cannot branch on it; use g.Where")

    def __iter__(self) -> Any:
        raise TypeError(f"{self.name} is one value; ask an operator for several with outputs=N")

    def __neg__(self) -> Any:
        return self.builder.Neg(self)

    __add__, __radd__ = _operator("Add"), _operator("Add", reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)
    __pow__, __rpow__ = _operator("Pow"), _operator("Pow", reflected=True)
    __matmul__ = _operator("MatMul")


class Builder:
    """The `g` of a spec. Each attribute is the operator of that name."""

    def __init__(self) -> None:
        self._calls: list[tuple[list[Symbol], str, tuple[object, ...], dict[str, object]]] = []

    def __getattr__(self, op: str) -> Callable[..., Any]:
        if op.startswith("_"):
            raise AttributeError(op)

        def call(*inputs: object, outputs: int = 0, **attributes: Any) -> Any:
            count = outputs or attributes.get("num_outputs", 1)
            results = [Symbol(self, f"{op}_{len(self._calls)}" + "_" * i) for i in range(count)]
            self._calls.append((results, op, inputs, attributes))
            return results[0] if count == 1 else tuple(results)

        return call

    def lines(self, renamed: Mapping[str, str]) -> list[str]:
        def spelled(value: object) -> str:
            return (
                renamed.get(value.name, value.name)
                if isinstance(value, Symbol)
                else _spelled(value)
            )

        lines = []
        for results, op, arguments, attributes in self._calls:
            passed = [
                *map(spelled, arguments),
                *(f"{k}={spelled(v)}" for k, v in attributes.items()),
            ]
            lines.append(f"{', '.join(map(spelled, results))} = {op}({', '.join(passed)})")
        return lines


def _spelled(value: Any) -> str:
    if isinstance(value, Symbol):
        return value.name
    if value is None:
        return "_"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spelled, value))}]"
    if isinstance(value, numbers.Real):
        return str(int(value)) if isinstance(value, numbers.Integral) else repr(float(value))
    if isinstance(value, str | type):
        return repr(value if isinstance(value, str) else checked_name(value))
    raise TypeError(f"a spec takes its own values, numbers, lists and strings, not {value!r}")


def _shape(shape: Shape) -> str:
    if not isinstance(shape, str):
        shape = ", ".join("..." if axis is ... else str(axis) for axis in shape)
    return shape if "[" in shape else f"[{shape}]"


def _choices(name: str, values: Choices) -> str:
    listed = [values] if isinstance(values, int | float) else values
    if not listed or (isinstance(values, range) and values.step < 0):
        raise ValueError(f"{name} needs a number, a list or a rising range, not {values!r}")
    if isinstance(values, range):
        return f"{values.start}..{values[-1]} step {values.step}"
    return " | ".join(map(_spelled, listed))


def _inputs(
    parameters: list[str], shapes: Mapping[str, Shape] | None, named: Sequence[str]
) -> dict[str, str]:
    """Those of the parameters that are tensors, with their types."""
    if shapes is None:
        return {name: "[...]" for name in parameters if name not in named}
    types = {name: _shape(shape) for name, shape in shapes.items()}
    words = {word for text in types.values() for word in re.findall(r"\w+", text)}
    if strangers := types.keys() - parameters:
        raise ValueError(f"shapes names {min(strangers)}, which the spec does not take")
    if bare := [name for name in parameters if name not in {*types, *words, *named}]:
        raise ValueError(f"the spec takes {bare[0]}, which has no shape and is no scalar")
    return {name: types[name] for name in parameters if name in types}


def declare(
    parameters: list[str],
    shapes: Mapping[str, Shape] | None,
    extents: Mapping[str, Choices],
    scalars: Mapping[str, Choices],
) -> tuple[list[str], list[str]]:
    """A spec's first lines, and the names of its tensors."""
    inputs = _inputs(parameters, shapes, [*extents, *scalars])
    if idle := extents.keys() - set(re.findall(r"\w+", " ".join(inputs.values()))):
        raise ValueError(f"extents names {min(idle)}, which is in no shape")
    lines = [f"{name}: {text}" for name, text in inputs.items()]
    lines += [f"{name}: {_choices(name, each)}" for name, each in {**extents, **scalars}.items()]
    return lines, [*inputs]


def write_spec(
    spec: Callable[..., Any],
    shapes: Mapping[str, Shape] | None,
    extents: Mapping[str, Choices],
    scalars: Mapping[str, Choices],
    inplace: Mapping[int, int],
) -> tuple[str, list[str]]:
    """The text, and the names of its tensors."""
    parameters = [*inspect.signature(spec).parameters][1:]
    lines, inputs = declare(parameters, shapes, extents, scalars)
    g = Builder()
    returned = spec(g, **{name: Symbol(g, name) for name in parameters})
    outputs = [*returned] if isinstance(returned, tuple | list) else [returned]
    made = [each for results, *_ in g._calls for each in results]
    for position, output in enumerate(outputs):
        if output not in made:
            raise ValueError(f"output {position} of the spec is not the result of an operator")
        output.name = "out" if len(outputs) == 1 else f"out{position}"
    lines += g.lines({})
    names = [output.name for output in outputs]
    for output, position in inplace.items():
        if output >= len(names) or position >= len(inputs):
            raise ValueError(f"inplace is {inplace}, past the spec's outputs or inputs")
        names[output] += f" in {inputs[position]}"
    return "\n".join([*lines, f"return {', '.join(names)}"]), inputs
