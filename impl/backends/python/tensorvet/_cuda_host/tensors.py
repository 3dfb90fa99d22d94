"""The two modes under which a CPU tensor passes for one on the GPU."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from tensorvet._cuda_host import graphs, memory, streams
from tensorvet._cuda_host.memory import GPU
from tensorvet._cuda_host.runtime import library
from tensorvet._errors import Unsupported
from tensorvet._pytorch.modes import OperatorMode, names_the_gpu

_CPU = torch.device("cpu")
_Tensor = torch._C.TensorBase
_CUDA_KEY = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd

_UNWRITTEN = frozenset("empty empty_like empty_strided new_empty new_empty_strided".split())  # noqa: SIM905
_ZEROS = frozenset("zeros zeros_like new_zeros".split())  # noqa: SIM905
_READING_BACK = frozenset({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape})
_BYTES_OF_A_VAST_TENSOR = 32 << 20

# What Python is told of a tensor on the device.
_ANSWERS: dict[Any, Callable[[Any], object]] = {
    _Tensor.is_cuda.__get__: lambda _: True,
    _Tensor.is_cpu.__get__: lambda _: False,
    _Tensor.device.__get__: lambda _: GPU,
    _Tensor.get_device: lambda _: 0,
    _Tensor.data_ptr: memory.address_of,
}


class _State(threading.local):
    makes_on_the_device = False  # The call of torch's that is running.
    is_large = False  # The case, so that launches may be sampled.
    has_read_the_unknown = False


state = _State()


class UnknownValuesError(Exception):
    """torch is to read what a sample of a launch's blocks has left unknown."""


def _tensors_among(arguments: Any) -> list[Any]:
    found = []
    for each in arguments:
        if isinstance(each, torch.Tensor):
            found.append(each)
        elif isinstance(each, list | tuple):
            found += _tensors_among(each)
    return found


def is_cuda(tensor: Any) -> bool:
    return memory.residence_of(tensor) is not None


@contextlib.contextmanager
def _making(*, on_the_device: bool) -> Iterator[None]:
    before, state.makes_on_the_device = state.makes_on_the_device, on_the_device
    try:
        yield
    finally:
        state.makes_on_the_device = before


def _to(tensor: Any, *arguments: Any, copy: bool = False, **keywords: Any) -> Any:
    other = arguments[0] if arguments else keywords.get("other")
    device, dtype, _, layout = torch._C._nn._parse_to(*arguments, **keywords)
    if isinstance(other, torch.Tensor) and is_cuda(other):
        device = GPU
    on_the_device = is_cuda(tensor) if device is None else device.type == "cuda"
    copy = copy or on_the_device != is_cuda(tensor)
    with _making(on_the_device=on_the_device):
        return tensor.to(
            _CPU if on_the_device else device,
            dtype,
            copy=copy,
            memory_format=layout or torch.preserve_format,
        )


_MOVES: dict[Any, Callable[..., Any]] = {
    _Tensor.to: _to,
    _Tensor.cuda: lambda x, *_, **__: _to(x, GPU),
    _Tensor.cpu: lambda x, *_, **__: _to(x, _CPU),
    _Tensor.type_as: lambda x, other: _to(x, other),  # noqa: PLW0108
    _Tensor.pin_memory: lambda x: x,
    _Tensor.record_stream: lambda *_: None,
}


class _Devices(TorchFunctionMode):  # type: ignore[misc]
    """Hears of each call from Python. torch's own code, within one, sees only the CPU."""

    def __torch_function__(
        self, function: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if answer := _ANSWERS.get(function):
            return answer(args[0]) if is_cuda(args[0]) else function(*args)
        if move := _MOVES.get(function):
            return move(*args, **kwargs)
        device = kwargs.get("device")
        if device is None:
            on_the_device = any(map(is_cuda, _tensors_among([*args, *kwargs.values()])))
        elif on_the_device := names_the_gpu(device):
            kwargs = {**kwargs, "device": _CPU}
        if kwargs.get("pin_memory"):
            kwargs = {**kwargs, "pin_memory": False}
        with _making(on_the_device=on_the_device):
            result = function(*args, **kwargs)
        if device is None or not isinstance(result, torch.Tensor) or result.is_meta:
            return result
        if is_cuda(result) == on_the_device:
            return result
        # torch.tensor makes its result without an operator, and as_tensor may make none.
        if function is torch.tensor:
            memory.move_in(result)
            return result
        return _to(result, device)


class _Memory(OperatorMode):
    """Hears of each operator, those of autograd too, and follows what it makes and writes."""

    def __torch_dispatch__(
        self, op: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        on_the_device = state.makes_on_the_device
        if (device := kwargs.get("device")) is not None and device.type == "cuda":
            kwargs, on_the_device = {**kwargs, "device": _CPU}, True
        given = _tensors_among([*args, *kwargs.values()])
        if op.namespace not in ("aten", "prims", "prim", "profiler") and any(map(is_cuda, given)):
            with imitating():
                return op.redispatch(_CUDA_KEY, *args, **kwargs)
        if _may_copy(op):
            with self:
                return op._op_dk(_COMPOSITE, *args, **kwargs)
        name = op.overloadpacket.__name__
        is_blank = name in _UNWRITTEN or name in _ZEROS
        if state.is_large and not is_blank and not op.is_view:
            _require_known(given)
        result = _vast(op, args, kwargs) if state.is_large and is_blank and on_the_device else None
        if result is not None:
            memory.move_in(result, is_written=name in _ZEROS)
            return result
        result = _run(op, args, kwargs)
        if op._schema.is_mutable:
            for residence in filter(None, map(memory.residence_of, _written_by(op, args, kwargs))):
                residence.mark_written()
        elif on_the_device and not op.is_view:
            _move_in_the_new(result, given, is_written=name not in _UNWRITTEN)
        if streams.are_in_use() and not op.is_view and name not in _UNWRITTEN:
            _order(op, given, _written_by(op, args, kwargs), result)
        if graphs.is_capturing() and not op.is_view and name not in _UNWRITTEN:
            graphs.record(lambda: op(*args, **kwargs), result)
        return result


def _order(op: Any, given: list[Any], changed: list[Any], result: Any) -> None:
    made = _tensors_among([result])
    if not state.is_large:
        streams.touch(op.overloadpacket.__name__, given, changed or made)
    # The host waits for a copy to or from its own memory, and for a shape that values decide.
    sides = {is_cuda(x) for x in given + made if x.dim() > 0 or x is result}
    is_read_back = not _READING_BACK.isdisjoint(op.tags) and any(map(is_cuda, given))
    if is_read_back or len({*sides, *map(is_cuda, given[:1])}) > 1:
        streams.current_stream().synchronize()


def _require_known(given: list[Any]) -> None:
    if library().tensorvet_has_sampled() and any(memory.known_bytes(x) is not None for x in given):
        state.has_read_the_unknown = True
        raise UnknownValuesError


def _move_in_the_new(result: Any, given: list[Any], *, is_written: bool) -> None:
    old = {id(memory.storage_of(tensor)) for tensor in given}
    for tensor in _tensors_among([result]):
        if id(memory.storage_of(tensor)) not in old and not tensor.is_meta:
            memory.move_in(tensor, is_written=is_written)
            if not is_written:
                memory.poison(tensor)


@functools.cache
def _may_copy(op: Any) -> bool:
    """Where autograd is off, such as reshape arrive whole. They are views only when they can be."""
    return bool(
        op.is_view and torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), _COMPOSITE)
    )


def _run(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    try:
        return op(*args, **kwargs)
    except NotImplementedError as error:
        if not state.makes_on_the_device:
            raise
        raise Unsupported(f"torch cannot run {op.name()} on the CPU as it is called") from error


def _written_by(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    declared = op._schema.arguments
    given = {it.name: each for it, each in zip(declared, args, strict=False)} | kwargs
    return _tensors_among(given.get(it.name) for it in declared if it.is_write)


def _vast(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    blank = op(*args, **{**kwargs, "device": "meta"})
    if blank.nbytes < _BYTES_OF_A_VAST_TENSOR or not blank.is_contiguous():
        return None
    return memory.vast(tuple(blank.shape), blank.dtype)


def is_imitating() -> bool:
    return any(isinstance(mode, _Memory) for mode in _get_current_dispatch_mode_stack())


@contextlib.contextmanager
def imitating() -> Iterator[None]:
    """torch leaves the modes while it runs an operator or a backward pass, so those enter again."""
    with contextlib.ExitStack() as entered:
        if not any(isinstance(mode, _Devices) for mode in _get_current_function_mode_stack()):
            entered.enter_context(_Devices())
        if not is_imitating():
            entered.enter_context(_Memory())
        yield
