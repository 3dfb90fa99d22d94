"""Runs PyTorch code on tensors that have no values, and writes down what it computes."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from tensorvet._codec import Record
from tensorvet._errors import UnstatedError
from tensorvet._pytorch.modes import OperatorMode, WithoutGpu
from tensorvet._spec import Symbol
from tensorvet._torch import dtype_name, to_numpy
from tensorvet._tracing import indexing
from tensorvet._tracing.table import TABLE, Operand, Writer
from tensorvet._wire import tensor_record

# What these say shows in the result's type, or changes no value.
_WITHOUT_EFFECT = frozenset(
    "dtype layout device pin_memory memory_format non_blocking cudnn_enabled out".split()  # noqa: SIM905
)
_READING_VALUES = ("_local_scalar_dense", "item", "is_nonzero", "equal", "nonzero")
_MOST_STEPS = 10_000  # kMaxInputsOrSteps in impl/case/case.hpp.
_META, _CPU = torch.device("meta"), torch.device("cpu")


class ValueDependenceError(UnstatedError):
    """The code reads a tensor's values, as with `.item()`."""


@dataclass
class Traced:
    steps: list[str]  # The lines of a spec that follow its declarations.
    constants: dict[str, Any]
    is_empty: bool  # Some output has no elements.

    def record(self, inputs: Mapping[str, Any], with_own_dtypes: Collection[str]) -> Record:
        """As a TracedSpec. The other inputs have the dtype of the call."""
        declarations = [
            f"{name}: {dtype_name(x.dtype) * (name in with_own_dtypes)}{[*x.shape]}"
            for name, x in inputs.items()
        ]
        constants = [
            {"name": name, "tensor": tensor_record(to_numpy(x))}
            for name, x in self.constants.items()
        ]
        return {"spec": "\n".join(declarations + self.steps), "constants": constants}


@dataclass(eq=False)
class _Value:
    """What a tensor holds at present."""

    tensor: Any
    operand: Operand | None  # None for a result that has no statement.
    # Of a view: what it is of, and how. It is stated again after a write to what it shares.
    base: "_Value | None" = None
    call: "_Call | None" = None
    position: int = 0  # Among the call's results.
    views: list["_Value"] = field(default_factory=list)
    is_stale: bool = False


@dataclass
class _Call:
    op: Any
    arguments: dict[str, Any]  # By their names in the schema, with the defaults filled in.
    result: Any = None

    @property
    def name(self) -> str:
        """That of its entry, which an operator in place shares."""
        name: str = self.op.overloadpacket.__name__
        return name if name.endswith("__") else name.removesuffix("_")

    def written(self) -> list[Any]:
        declared = self.op._schema.arguments
        return _tensors_in([self.arguments[it.name] for it in declared if it.is_write])

    def run(self, change: Callable[[Any], Any], device: Any, first: Any = None) -> Any:
        arguments = tree_map_only(torch.Tensor, change, self.arguments)
        if "device" in arguments:
            arguments["device"] = device
        if first is not None:
            arguments[next(iter(arguments))] = first
        declared = self.op._schema.arguments
        return self.op(
            *[arguments[it.name] for it in declared if not it.kwarg_only],
            **{it.name: arguments[it.name] for it in declared if it.kwarg_only},
        )


@cache
def _decompositions() -> Mapping[Any, Callable[..., Any]]:
    from torch._decomp import _core_aten_decompositions_post_autograd  # noqa: PLC0415

    table: Mapping[Any, Callable[..., Any]] = _core_aten_decompositions_post_autograd()
    return table


def _tensors_in(tree: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class _Literals(TorchFunctionMode):  # type: ignore[misc]
    """Keeps the values of such as `torch.tensor(2.0, device=x.device)`, where x has none."""

    def __torch_function__(
        self, function: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is torch.Tensor.new_tensor and not _tensors_in(args[1:]):
            function, args, kwargs = torch.tensor, args[1:], {"dtype": args[0].dtype} | kwargs
        if function in (torch.tensor, torch.as_tensor, torch.asarray) and not _tensors_in(args):
            kwargs = kwargs | {"device": _CPU}
        return function(*args, **kwargs)


class _Tracer(OperatorMode):
    """A tensor on the meta device is a value of the spec, and any other is a constant.

    torch works out constant integers and flags, which are exact. Every real number is stated.
    """

    def __init__(self, g: Writer) -> None:
        super().__init__()
        self._g = g
        self._values: dict[int, _Value] = {}

    def define(self, tensor: Any, operand: Operand | None) -> _Value:
        value = self._values[id(tensor)] = _Value(tensor, operand)
        return value

    def operand_of(self, tensor: Any) -> Operand:
        value = self._values.get(id(tensor))
        if value is None and tensor.is_meta:
            raise UnstatedError("it uses a tensor that was made outside it, with no values")
        if value is None:
            constant = self._g.constant(tensor)
            # torch may yet change an integer in place.
            return (
                self._read(self.define(tensor, constant))
                if tensor.is_floating_point()
                else constant
            )
        return self._read(value)

    def _read(self, value: _Value) -> Operand:
        if value.is_stale:
            assert value.call
            value.operand, value.is_stale = self._state(value.call)[value.position], False
        if value.operand is None:
            raise UnstatedError("it uses the indices of a pool")
        return value.operand

    def __torch_dispatch__(
        self, op: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        declared = op._schema.arguments
        arguments = {it.name: it.default_value for it in declared}
        arguments |= dict(zip(arguments, args, strict=False)) | (kwargs or {})
        call = _Call(op, arguments)
        try:
            result = self._without_statement(call)
            if result is NotImplemented:
                result = self._stated(call)
            if result is NotImplemented:
                result = self._decomposed(op, args, kwargs or {})
        except UnstatedError as error:
            if not error.args[0].startswith("it calls"):
                error.args = (
                    f"it calls {op.name().partition('.')[0]}, which cannot be stated: {error}",
                )
            raise
        return result

    def _without_statement(self, call: _Call) -> Any:
        """Its result, if that is a constant or no tensor."""
        tensors = _tensors_in(call.arguments)
        if any(tensor.is_meta for tensor in tensors):
            if call.name in _READING_VALUES:
                raise ValueDependenceError("what follows depends on a tensor's values")
            gives_a_tensor = any("Tensor" in str(it.type) for it in call.op._schema.returns)
            return NotImplemented if gives_a_tensor or call.written() else call.run(_blank, _META)
        # What is made empty is there to be written, and may be given any values.
        is_filled = call.name in TABLE and (
            "empty" in call.name or (not tensors and call.run(_blank, _META).is_floating_point())
        )
        is_random = torch.Tag.nondeterministic_seeded in call.op.tags
        if is_filled or is_random or any(tensor.is_floating_point() for tensor in call.written()):
            return NotImplemented
        result = call.run(lambda tensor: tensor, _CPU)
        if not any(tensor.is_floating_point() for tensor in _tensors_in(result)):
            return result
        if tensors and call.name != "lift_fresh":
            return NotImplemented
        return self.define(_blank(result), self._g.constant(result)).tensor

    def _stated(self, call: _Call) -> Any:
        if call.name not in TABLE and call.name not in indexing.REARRANGING:
            return NotImplemented
        if len(self._g._calls) > _MOST_STEPS:
            raise UnstatedError(f"the reference has more than {_MOST_STEPS:,} steps by then")
        written = call.written()
        call.result = call.run(_blank, _META)
        operands = self._state(call)
        if operands is NotImplemented:
            return NotImplemented
        updates, self._g.updates = self._g.updates, []
        for before, after in updates:
            for value in [it for it in self._values.values() if it.operand is before]:
                self._write(value, Operand(after, before))
        results = _tensors_in(call.result)
        if call.op.overloadpacket.__name__ in ("squeeze_", "unsqueeze_", "transpose_", "t_"):
            raise UnstatedError("it changes a tensor's shape in place")
        for position, (tensor, operand) in enumerate(zip(results, operands, strict=True)):
            first = next(iter(call.arguments.values()))
            if written and not written[position].is_meta:
                raise UnstatedError("it writes to a tensor that it did not make and was not given")
            if written:
                self._write(self._values[id(tensor)], operand)
            elif tensor is not first:
                value = self.define(tensor, operand)
                if _shares_memory(tensor, first):
                    value.base, value.call, value.position = self._values[id(first)], call, position
                    value.base.views.append(value)
        return call.result

    def _state(self, call: _Call) -> Any:
        """An operand for each result."""
        g, results = self._g, _tensors_in(call.result)
        g.result = call.result
        first, *others = tree_map_only(torch.Tensor, self.operand_of, call.arguments).items()
        entry = TABLE.get(call.name)
        stated = NotImplemented
        if entry:
            defaults = {it.name: it.default_value for it in call.op._schema.arguments}
            outputs = {it.name for it in call.op._schema.arguments if it.is_out}
            given = {name: it for name, it in others if name in entry.parameters}
            for name, it in others:
                if name not in {*given, *outputs, *_WITHOUT_EFFECT} and it != defaults[name]:
                    raise UnstatedError(f"the table has no {name}={it!r} for it")
            arguments = first[1], given
            if entry.promotes:
                arguments = tree_map_only(Operand, lambda x: g.cast(x, results[0].dtype), arguments)
            stated = entry.state(g, arguments[0], **arguments[1])
        if stated is NotImplemented and call.name in indexing.REARRANGING:
            numbers = call.run(lambda it: it, _CPU, indexing.numbered(first[1].shape))
            stated = indexing.taken(g, first[1], numbers)
        if stated is NotImplemented:
            return NotImplemented
        moves = not entry or entry.only_moves
        is_exact = moves and first[1].is_exact
        is_short = (moves or entry is TABLE["to"]) and first[1].is_short
        symbols = stated if isinstance(stated, tuple | list) else [stated]
        return [
            None
            if symbol is None
            else Operand(symbol, tensor, is_exact=is_exact, is_short=is_short)
            for symbol, tensor in zip(symbols, results, strict=True)
        ]

    def _decomposed(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        is_random = torch.Tag.nondeterministic_seeded in op.tags
        with self:
            result = op.decompose(*args, **kwargs)
            if result is NotImplemented and not is_random and op in _decompositions():
                # It may insist that all of its tensors are on one device.
                args, kwargs = tree_map_only(torch.Tensor, self._as_a_value, (args, kwargs))
                result = _decompositions()[op](*args, **kwargs)
        if result is NotImplemented:
            raise UnstatedError("it is random" if is_random else "the table lacks it")
        return result

    def _as_a_value(self, tensor: Any) -> Any:
        if tensor.is_meta:
            return tensor
        with _disable_current_modes():
            return self.define(_blank(tensor), self.operand_of(tensor)).tensor

    def _write(self, value: _Value, operand: Operand) -> None:
        if value.base:
            self._write(value.base, Operand(self._put_back(value, operand), value.base.tensor))
            value.operand, value.is_stale = operand, False
            return
        value.operand = operand
        views = [*value.views]
        for view in views:
            view.is_stale = True
            views += view.views

    def _put_back(self, view: _Value, operand: Operand) -> Any:
        """What the view's base holds once the view holds that."""
        assert view.base
        assert view.call
        g, base, arguments = self._g, self._read(view.base), view.call.arguments
        is_whole = view.tensor.numel() == view.base.tensor.numel()
        if (view.tensor.shape, view.tensor.stride()) == (base.shape, view.base.tensor.stride()):
            return operand
        if is_whole and view.tensor.is_contiguous() and view.base.tensor.is_contiguous():
            return g.reshape(operand, operand.shape, base.shape)
        if view.call.name == "select":
            index = arguments["index"] % base.shape[arguments["dim"]]
            line = g.Unsqueeze(operand, [arguments["dim"] % base.rank])
            return indexing.put_slice(g, base, arguments["dim"], range(index, index + 1), line)
        if view.call.name == "slice":
            span = range(base.shape[arguments["dim"]])[
                slice(*map(arguments.get, ("start", "end", "step")))
            ]
            return indexing.put_slice(g, base, arguments["dim"], span, operand) if span else base
        numbers = view.call.run(lambda it: it, _CPU, indexing.numbered(base.shape))
        return indexing.put(g, base, _tensors_in(numbers)[view.position], operand)


def _blank(tensor: Any) -> Any:
    if tensor.is_meta:
        return tensor
    # autograd takes a view of a parameter for one, and would fail on a tensor of inference.
    with torch.inference_mode(tensor.is_inference()):
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=_META)


def _shares_memory(tensor: Any, other: Any) -> bool:
    is_a_tensor = isinstance(other, torch.Tensor)
    return is_a_tensor and tensor.untyped_storage()._cdata == other.untyped_storage()._cdata


def trace(
    function: Callable[..., Any],
    inputs: Mapping[str, Any],
    dtype: Any,
    *,
    for_gradient: bool = False,
    in_place: Mapping[int, str] | None = None,
    unjudged: Collection[str] = (),
    has_free_ties: bool = False,
) -> Traced:
    """The outputs are the tensors that it returns, and then the other inputs that it changes.

    Args:
        function: Takes the tensors by position.
        inputs: By name, on the meta device. One that is not stands as a constant.
        dtype: Of the call.
        for_gradient: A kink is to have torch's own slope.
        in_place: Outputs that a kernel writes over an input, though the function does not.
        unjudged: Inputs whose changes are no outputs.
        has_free_ties: Any of equal elements may be chosen.
    """
    g = Writer(dtype, for_gradient=for_gradient)
    g.has_free_ties = has_free_ties
    tracer = _Tracer(g)
    # Without autograd in the way, an operator such as layer_norm arrives whole.
    with torch.inference_mode():
        tensors = {name: x.clone() if x.is_meta else x for name, x in inputs.items()}
        given = {
            name: tracer.define(x, Operand(Symbol(g, name), x, is_exact=True))
            for name, x in tensors.items()
            if x.is_meta
        }
        with WithoutGpu(), _Literals(), tracer:
            results = _tensors_in(function(*tensors.values()))
        changed = {
            id(value.tensor): name
            for name, value in given.items()
            if value.operand is not None and value.operand.name != name and name not in unjudged
        }
        results += [tensors[name] for key, name in changed.items() if key not in map(id, results)]
        operands = [tracer.operand_of(result) for result in results]
    if not results:
        raise UnstatedError("it returns no tensor")
    targets = {i: changed[id(x)] for i, x in enumerate(results) if id(x) in changed}
    targets |= in_place or {}
    outputs = [g.Identity(x) if _is_no_result(g, x, operands) else x for x in operands]
    return Traced(*_written_down(g, outputs, targets), any(0 in x.shape for x in operands))


def _is_no_result(g: Writer, x: Operand, outputs: list[Operand]) -> bool:
    is_made = any(x.name == result.name for results, *_ in g._calls for result in results)
    return not is_made or sum(other.name == x.name for other in outputs) > 1


def _written_down(
    g: Writer, outputs: list[Symbol], targets: Mapping[int, str]
) -> tuple[list[str], dict[str, Any]]:
    names = {x.name: "out" if len(outputs) == 1 else f"out{i}" for i, x in enumerate(outputs)}
    needed, kept = set(names), []
    for call in reversed(g._calls):
        if any(result.name in needed for result in call[0]):
            needed.update(each.name for each in call[2] if isinstance(each, Symbol))
            kept.append(call)
    g._calls = kept[::-1]
    returned = [
        f"{name} in {targets[i]}" if i in targets else name for i, name in enumerate(names.values())
    ]
    lines = ["ties: any"] * g.has_free_ties + g.lines(names) + [f"return {', '.join(returned)}"]
    return lines, {name: it for name, it in g.constants.items() if name in needed}
