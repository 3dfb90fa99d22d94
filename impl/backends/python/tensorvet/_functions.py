"""The decorators. Each returns its function unchanged."""

import importlib
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from tensorvet._callers import Caller, hook_of, parameters_of
from tensorvet._dtypes import DEFAULT_DTYPES, FLOAT8S, NARROW, checked_name
from tensorvet._graphs import USUAL_EXPORT_OPSET, GraphCaller, OnnxCaller
from tensorvet._pytorch.against import (
    AutogradCaller,
    ForwardCaller,
    Reference,
    tensor_parameters,
    wait_for_torch_compile,
)
from tensorvet._pytorch.gpus import gpu
from tensorvet._registry import DEFAULT_OPSET, EVERY_OPERATOR, Arithmetic, Binding, Domain, adapter
from tensorvet._spec import Choices, Shape, declare, write_spec

Function = TypeVar("Function", bound=Callable[..., Any])

IN_WORKER = "TENSORVET_WORKER"


def _is_wanted(function: Callable[..., Any]) -> bool:
    return adapter.only in ("", getattr(function, "__qualname__", None))


def _require_a_name(name: object) -> None:
    if not isinstance(name, str):
        raise TypeError('op needs the name of an operator, as in @tensorvet.op("Softmax")')


def _prepare_for(tensors: str) -> None:
    if not re.fullmatch(r"numpy|torch(:\w+(:\d+)?)?", tensors):
        raise ValueError(f'tensors is {tensors!r}, not "numpy", "torch" or "torch:cuda"')
    if tensors.startswith("torch:cuda") and os.environ.get(IN_WORKER):
        gpu.choose(tensors)
    elif tensors != "numpy" and os.environ.get(IN_WORKER):
        importlib.import_module("torch")  # So that its lack is told at once.


def _checked_dtypes(dtypes: Iterable[object] | str | None) -> tuple[str, ...]:
    spellings = (
        DEFAULT_DTYPES if dtypes is None else [dtypes] if isinstance(dtypes, str) else dtypes
    )
    return tuple(map(checked_name, spellings))


def _checked_arithmetic(
    accumulate: object, ulps: float, *, flush_to_zero: bool, tf32: bool, fast_math: bool
) -> Arithmetic:
    if not 0 <= ulps < float("inf"):
        raise ValueError(f"ulps is {ulps}, not a finite number of 0 or more")
    name = checked_name(accumulate)
    if "float" not in name or name in NARROW:
        raise ValueError(f"accumulate is {name}, not a floating type of 16 bits or more")
    return Arithmetic(name, ulps, flush_to_zero, tf32, fast_math=fast_math)


def _checked_targets(inplace: Mapping[int, int] | None) -> dict[int, int]:
    targets = dict(inplace or {})
    if not all(isinstance(at, int) and at >= 0 for pair in targets.items() for at in pair):
        raise ValueError(f"inplace is {inplace}, not positions such as {{0: 0}}")
    return targets


def _checked_promises(same_bits: Iterable[str] | str) -> tuple[str, ...]:
    promises = tuple(same_bits.split() if isinstance(same_bits, str) else same_bits)
    if not {*promises} <= {"runs", "rows", "layouts"}:
        raise ValueError(f'same_bits is {same_bits!r}, not any of "runs", "rows" and "layouts"')
    return promises


def _are_free(ties: str) -> bool:
    if ties not in ("first", "any"):
        raise ValueError(f'ties is {ties!r}, not "first" or "any"')
    return ties == "any"


def _checked_positions(no_gradient: Iterable[int | str], names: Sequence[str]) -> tuple[int, ...]:
    listed = [no_gradient] if isinstance(no_gradient, int | str) else no_gradient
    positions = tuple(names.index(each) if each in names else each for each in listed)
    if not all(isinstance(at, int) and at >= 0 for at in positions):
        among = f", or names among {', '.join(names)}" if names else ""
        raise ValueError(f"no_gradient is {no_gradient!r}, not positions of inputs{among}")
    return tuple(map(int, positions))


def op(
    name: str,
    *,
    dtypes: Iterable[object] | str | None = None,
    inplace: Mapping[int, int] | None = None,
    ties: str = "first",
    accumulate: object = "float32",
    ulps: float = 0,
    flush_to_zero: bool = False,
    tf32: bool = False,
    fast_math: bool = False,
    same_bits: Iterable[str] | str = (),
    tensors: str = "numpy",
    domain: Domain | None = None,
) -> Callable[[Function], Function]:
    """Binds a function to the ONNX operator of this name, and returns the function unchanged.

    Inputs arrive by position, as writable arrays with the case's strides. Attributes arrive by
    keyword, with their defaults filled in. The function returns an array, or a tuple of them.

    Args:
        name: The operator, as `tensorvet list ops` spells it.
        dtypes: Those of the data operands. The default is all that the operator has.
        inplace: For each output that is written over an input, the positions of the two.
        ties: "any" if it may choose any of equal elements, as in a TopK, and in any order.
        accumulate: "float16" or "bfloat16" if 16-bit operands are not widened to float32.
        ulps: The error allowed to each result, where that is more than the derived bound.
        flush_to_zero: Subnormal operands and results may be taken as zero.
        tf32: float32 matrix products keep only 11 bits of each factor.
        fast_math: It uses CUDA's fast intrinsics, such as __expf and __fdividef.
        same_bits: It gives the same bits for any of "runs", "rows" (in any batch) and "layouts".
        tensors: "torch" or "torch:cuda" for torch tensors, on that device.
        domain: The calls that the function takes, if not all.
    """
    _require_a_name(name)
    _prepare_for(tensors)
    names = _checked_dtypes(dtypes)
    arithmetic = _checked_arithmetic(
        accumulate, ulps, flush_to_zero=flush_to_zero, tf32=tf32, fast_math=fast_math
    )
    arithmetic = replace(arithmetic, has_free_ties=_are_free(ties))
    targets, promises = _checked_targets(inplace), _checked_promises(same_bits)

    def decorate(function: Function) -> Function:
        if _is_wanted(function):
            limits = domain or Domain()
            saturates = any(each.name == "saturate" for each in parameters_of(function))
            lacking = FLOAT8S if name == "Cast" and dtypes is None and not saturates else ()
            taken = tuple(each for each in names if each not in lacking)
            binding = Binding(name, taken, Caller(function), arithmetic, targets, limits, tensors)
            adapter.operators.append(replace(binding, same_bits=promises))
        return function

    return decorate


def gradient(
    name: str,
    *,
    dtypes: Iterable[object] | str | None = None,
    inplace: Mapping[int, int] | None = None,
    no_gradient: Iterable[int] = (),
    accumulate: object = "float32",
    ulps: float = 0,
    flush_to_zero: bool = False,
    tf32: bool = False,
    fast_math: bool = False,
    tensors: str = "numpy",
    domain: Domain | None = None,
) -> Callable[[Function], Function]:
    """Binds a function to the gradient of an operator. The keywords are those of `op`.

    The function takes the gradient of the first output, and then what the operator takes. For Split
    that is a tuple, with one for each output. It returns a gradient for each input, in order. A
    parameter `wanted` gets a flag for each input.

    Args:
        inplace: For each gradient that is written over an argument, the positions of its input and
            of that argument. The head gradients are the first arguments.
        no_gradient: The positions of the differentiable inputs for which it returns None.
    """
    targets, lacking = _checked_targets(inplace), _checked_positions(no_gradient, [])
    _require_a_name(name)
    _prepare_for(tensors)
    names = _checked_dtypes(dtypes)
    arithmetic = _checked_arithmetic(
        accumulate, ulps, flush_to_zero=flush_to_zero, tf32=tf32, fast_math=fast_math
    )

    def decorate(function: Function) -> Function:
        if _is_wanted(function):
            limits = domain or Domain()
            binding = Binding(name, names, Caller(function), arithmetic, targets, limits, tensors)
            adapter.gradients.append(replace(binding, no_gradient=lacking))
        return function

    return decorate


def fused(
    spec: Callable[..., Any],
    *,
    shapes: Mapping[str, Shape] | None = None,
    extents: Mapping[str, Choices] | None = None,
    scalars: Mapping[str, Choices] | None = None,
    dtypes: Iterable[object] | str = "float32",
    inplace: Mapping[int, int] | None = None,
    backward: Callable[..., Any] | None = None,
    backward_inplace: Mapping[int, int] | None = None,
    no_gradient: Iterable[int | str] = (),
    ties: str = "first",
    contiguous: bool = False,
    name: str | None = None,
    accumulate: object = "float32",
    ulps: float = 0,
    flush_to_zero: bool = False,
    tf32: bool = False,
    fast_math: bool = False,
    same_bits: Iterable[str] | str = (),
    tensors: str = "numpy",
) -> Callable[[Function], Function]:
    """Binds a function to a composition of operators. Other keywords are those of `op`.

    The function takes the spec's tensors by position and its scalars by keyword.

    Args:
        spec: As in `lambda g, x, y: g.Mul(g.Mul(x, g.Sigmoid(x)), y)`.
        shapes: For each tensor, as in `["rows", "n"]` or `"int64[rows] below n"`. Without it, all
            have one shape of any rank.
        extents: For a name in the shapes, its values: a number, a list or a range.
        scalars: Likewise, for each parameter of the spec that is a number.
        backward: Takes the output's gradient, or a tuple for several, and then what the function
            takes. It returns a gradient for each tensor.
        backward_inplace: As `inplace` of `gradient`.
        no_gradient: The tensors for which `backward` returns None, by name or position.
        contiguous: No input is strided.
        name: For findings and for --op. The default is the function's.
    """
    if not callable(spec):
        raise TypeError("fused needs a spec, as in @tensorvet.fused(lambda g, x: g.Relu(x))")
    _prepare_for(tensors)
    names = _checked_dtypes(dtypes)
    arithmetic = _checked_arithmetic(
        accumulate, ulps, flush_to_zero=flush_to_zero, tf32=tf32, fast_math=fast_math
    )
    targets, promises = _checked_targets(inplace), _checked_promises(same_bits)
    text, inputs = write_spec(spec, shapes, extents or {}, scalars or {}, targets)
    text = f"ties: any\n{text}" if _are_free(ties) else text
    overwritten, lacking = (
        _checked_targets(backward_inplace),
        _checked_positions(no_gradient, inputs),
    )

    def decorate(function: Function) -> Function:
        if _is_wanted(function):
            title = name or _title_of(function, "fused")
            domain = Domain(contiguous=contiguous)
            binding = Binding(
                title,
                names,
                Caller(function),
                arithmetic,
                targets,
                domain,
                tensors,
                text,
                same_bits=promises,
            )
            adapter.operators.append(binding)
            if backward:
                adapter.gradients.append(
                    binding.backward(run=Caller(backward), inplace=overwritten, no_gradient=lacking)
                )
        return function

    return decorate


def against(
    reference: Callable[..., Any],
    *,
    shapes: Mapping[str, Shape] | None = None,
    extents: Mapping[str, Choices] | None = None,
    scalars: Mapping[str, Choices] | None = None,
    dtypes: Iterable[object] | str = "float32",
    gradients: bool = False,
    inplace: Mapping[int, int] | None = None,
    no_gradient: Iterable[int | str] = (),
    ties: str = "first",
    contiguous: bool = False,
    name: str | None = None,
    accumulate: object = "float32",
    ulps: float = 0,
    flush_to_zero: bool = False,
    tf32: bool = False,
    fast_math: bool = False,
    same_bits: Iterable[str] | str = (),
    tensors: str = "torch",
) -> Callable[[Function], Function]:
    """Binds a kernel to the PyTorch code that says what it computes. The keywords are `fused`'s.

    Both take the tensors by position and the scalars by keyword.

    Args:
        reference: A function or an nn.Module. It is traced for each shape, and never run.
        gradients: The kernel's own autograd must give the reference's gradients too.
    """
    if not callable(reference):
        raise TypeError("against needs a reference, as in @tensorvet.against(lambda x: x.relu())")
    if not tensors.startswith("torch"):
        raise ValueError(f'tensors is {tensors!r}, not "torch" or "torch:cuda"')
    _prepare_for(tensors)
    names = _checked_dtypes(dtypes)
    arithmetic = _checked_arithmetic(
        accumulate, ulps, flush_to_zero=flush_to_zero, tf32=tf32, fast_math=fast_math
    )
    numbers, promises = [*(scalars or {})], _checked_promises(same_bits)
    parameters = tensor_parameters(reference, shapes, numbers)
    lines, inputs = declare(parameters, shapes, extents or {}, scalars or {})
    targets, lacking = _checked_targets(inplace), _checked_positions(no_gradient, inputs)
    if any(position >= len(inputs) for position in targets.values()):
        raise ValueError(f"inplace is {inplace}, past the reference's inputs")
    types = {each: line.partition(": ")[2] for each, line in zip(inputs, lines, strict=False)}
    trace = Reference(reference, types, numbers, targets, has_free_ties=_are_free(ties))

    def decorate(function: Function) -> Function:
        if _is_wanted(function) and os.environ.get(IN_WORKER):
            wait_for_torch_compile()
            binding = Binding(
                name or _title_of(function, type(function).__name__),
                names,
                ForwardCaller(function),
                arithmetic,
                domain=Domain(contiguous=contiguous),
                tensors=tensors,
                spec="\n".join(lines),
                source="trace",
                trace=trace,
                same_bits=promises,
            )
            adapter.operators.append(binding)
            # A backward pass may reuse what autograd has saved, and the gradient that it is given.
            backward = binding.backward(run=AutogradCaller(function), scratch=_Everything())
            adapter.gradients += [replace(backward, no_gradient=lacking)] * gradients
        return function

    return decorate


class _Everything:
    def __contains__(self, name: object) -> bool:
        return True


def _title_of(function: Callable[..., Any], otherwise: str) -> str:
    return re.sub(r"\W", "", getattr(function, "__name__", otherwise), flags=re.A)


def _bind_graphs(
    caller: Callable[[Callable[..., Any]], GraphCaller],
    ops: Iterable[str] | str | None,
    dtypes: Iterable[object] | str | None,
    arithmetic: Arithmetic,
    opset: int,
) -> Callable[[Function], Function]:
    domain = Domain(opset=opset)
    names = _checked_dtypes(dtypes)
    offered = [EVERY_OPERATOR] if ops is None else [ops] if isinstance(ops, str) else ops

    def decorate(function: Function) -> Function:
        if _is_wanted(function):
            run = caller(function)
            adapter.operators += [
                Binding(name, names, run, arithmetic, domain=domain) for name in offered
            ]
            run.offer_graphs()
        return function

    return decorate


def graph(
    *,
    ops: Iterable[str] | str | None = None,
    opset: int = DEFAULT_OPSET,
    dtypes: Iterable[object] | str | None = None,
    accumulate: object = "float32",
    ulps: float = 0,
    flush_to_zero: bool = False,
    tf32: bool = False,
    fast_math: bool = False,
) -> Callable[[Function], Function]:
    """Binds a function that takes a Graph, and returns an array for each name that it observes.

    It gets every case of those operators, by default all, with one step as a graph of one node.
    """
    arithmetic = _checked_arithmetic(
        accumulate, ulps, flush_to_zero=flush_to_zero, tf32=tf32, fast_math=fast_math
    )
    return _bind_graphs(GraphCaller, ops, dtypes, arithmetic, opset)


def onnx_model(
    *,
    ops: Iterable[str] | str | None = None,
    opset: int = USUAL_EXPORT_OPSET,
    dtypes: Iterable[object] | str | None = None,
    accumulate: object = "float32",
    ulps: float = 0,
    flush_to_zero: bool = False,
    tf32: bool = False,
    fast_math: bool = False,
) -> Callable[[Function], Function]:
    """As `graph`, for a function that takes a model's bytes and a dict of its inputs.

    Drawn cases are exported at the opsets from 18 to `opset`.
    """
    arithmetic = _checked_arithmetic(
        accumulate, ulps, flush_to_zero=flush_to_zero, tf32=tf32, fast_math=fast_math
    )
    caller = partial(OnnxCaller, accepts=lambda each: each <= opset)
    return _bind_graphs(caller, ops, dtypes, arithmetic, opset)


def step(
    name: str,
    *,
    dtypes: Iterable[object] | str | None = None,
    attributes: Mapping[str, Sequence[object]] | None = None,
) -> Callable[[Function], Function]:
    """Hooks a function to a step that is no operator, such as Save, Update, ReadNextBatch or Bind.

    Inputs arrive by position: arrays, Sparse arrays, bytes, or the objects that earlier hooks
    returned. Attributes arrive by keyword, and cases have only those that the function names. A
    parameter `outputs` gets their count. The function returns one value or a tuple.

    Args:
        name: The step.
        dtypes: Those of the arrays that it takes.
        attributes: For an attribute, the values that it may have.
    """
    _require_a_name(name)
    names = _checked_dtypes(dtypes)
    limits = Domain(attributes=attributes or {}).attributes

    def decorate(function: Function) -> Function:
        if _is_wanted(function):
            adapter.hooks.append(hook_of(name, function, names, limits))
        return function

    return decorate


def _bind_object(kind: str, make: Function) -> Function:
    if not callable(make):
        raise TypeError(f"put @tensorvet.{kind} above a function that makes one, with no arguments")
    if _is_wanted(make) and os.environ.get(IN_WORKER):
        name = _title_of(make, kind) or kind
        if name in adapter.objects:
            raise ValueError(f"two functions named {name} each make an optimizer or a loader")
        adapter.objects[name] = kind, make
    return make


def optimizer(make: Function) -> Function:
    """Holds a torch optimizer to resuming exactly as it would have gone on.

    The function takes a list of parameters, or of groups. It returns a new optimizer, or a tuple of
    optimizers, schedulers and a gradient scaler.
    """
    return _bind_object("optimizer", make)


def loader(make: Function) -> Function:
    """Likewise, for an iterable with `state_dict`. The function takes a list of records."""
    return _bind_object("loader", make)
