"""The steps of docs/resuming.md, for the objects that an adapter has bound."""

import importlib
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from tensorvet._callers import hook_of
from tensorvet._dtypes import DEFAULT_DTYPES, Array
from tensorvet._errors import require
from tensorvet._objects.describe import Describer, plain, shortened
from tensorvet._objects.processes import Nursery
from tensorvet._objects.runs import Loading, Script, Training
from tensorvet._patience import clock
from tensorvet._registry import adapter
from tensorvet._torch import from_numpy
from tensorvet._values import RefusedError, refusal_of

END_OF_AN_EPOCH = "the end of an epoch"  # kEndOfAnEpoch in impl/state/objects/objects.hpp.

# A case has its time anew after so many steps or batches, since a long history is no hang.
_STRETCH = 16


def _role_of(part: Any) -> str:
    if hasattr(part, "__iter__"):
        return "loader"
    if hasattr(part, "unscale_"):
        return "scaler"
    return "optimizer" if hasattr(part, "param_groups") else "scheduler"


class _Host:
    """Holds the one object that is in use in this process."""

    script: Any = None

    def __call__(self, question: str, *arguments: Any) -> Any:
        with warnings.catch_warnings():
            # Each new object would give its warnings again.
            warnings.simplefilter("ignore")
            try:
                return (getattr(self, question, None) or getattr(self.script, question))(*arguments)
            except (Exception, KeyboardInterrupt, SystemExit):
                raise
            except BaseException as error:  # noqa: BLE001
                # torch.distributed.checkpoint raises one that is no Exception.
                raise RefusedError(refusal_of(error)) from None

    def create(self, name: str, arguments: Sequence[Any], checkpoint: bytes | None) -> None:
        kind, make = adapter.objects[name]
        script: Script = (Training if kind == "optimizer" else Loading)(make, *arguments)
        self.script = script
        if checkpoint:
            script.resume(checkpoint)
            return
        script.start()
        for part in script.parts:
            for method in "state_dict", "load_state_dict":
                require(
                    hasattr(part, method),
                    f"it returns a {type(part).__name__}, which has no {method}",
                )

    def batches(self, count: int, epochs: int) -> list[str]:
        lines: list[str] = []
        while len(lines) < count and lines.count(END_OF_AN_EPOCH) < epochs:
            batch = self.script.next_batch()
            lines.append(
                END_OF_AN_EPOCH if batch is StopIteration else shortened(repr(plain(batch)))
            )
        return lines

    def describe(self, of: str) -> bytes:
        parts: dict[str, Any] = {}
        for part in self.script.parts:
            role = _role_of(part)
            parts[f"{role}{len(parts)}" if role in parts else role] = part
        names = {id(it): f"w{at}" for at, it in enumerate(getattr(self.script, "params", ()))}
        names |= {id(part): name for name, part in parts.items()}
        if of == "state_dict":
            parts = {name: it.state_dict() for name, it in parts.items()}
        else:
            parts |= {names[id(it)]: it for it in getattr(self.script, "params", ())}
        return Describer(names, tells_dtypes=of != "state_dict").text(parts)


_host = _Host()
_nurseries: list[Nursery] = []


class _Handle:
    def __init__(self, name: str, arguments: Sequence[Any], *, has_new_processes: bool) -> None:
        self._recipe, self._has_new_processes = (name, arguments), has_new_processes
        self.ask: Callable[..., Any] = _nurseries[0].ask if has_new_processes else _host
        self.begin(None)

    def begin(self, checkpoint: bytes | None) -> None:
        if self._has_new_processes:
            _nurseries[0].replace_the_child()
        self.ask("create", *self._recipe, checkpoint)


def _create_trainer(
    *weights: Array,
    binding: str,
    groups: Sequence[int] = (),
    frozen: Sequence[int] = (),
    new_processes: int = 0,
) -> _Handle:
    return _Handle(
        binding,
        ([*map(strided_tensor, weights)], groups, frozen),
        has_new_processes=bool(new_processes),
    )


def strided_tensor(array: Array) -> Any:
    """It keeps the order of the array's axes in memory."""
    order = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
    return from_numpy(array.transpose(order)).permute([*map(order.index, range(array.ndim))])


def _train(
    it: _Handle, *gradients: Array | None, times: int = 1, sparse: int = 0
) -> tuple[Any, ...]:
    tensors = [None if each is None else from_numpy(each) for each in gradients]
    for first in range(0, times, _STRETCH):
        clock.restart()
        weights = it.ask("train", tensors, range(first, min(first + _STRETCH, times)), bool(sparse))
    return tuple(weights)


def _create_loader(*, binding: str, records: int, new_processes: int = 0) -> _Handle:
    return _Handle(binding, (records,), has_new_processes=bool(new_processes))


def _next_batches(it: _Handle, *, count: int = 1, epochs: int = 1 << 30, until: str = "") -> bytes:
    require(not until, "the harness turns `until` into a count")
    lines: list[str] = []
    while len(lines) < count and epochs > 0:
        clock.restart()
        more = it.ask("batches", min(count - len(lines), _STRETCH), epochs)
        epochs -= more.count(END_OF_AN_EPOCH)
        lines += more
    return "".join(f"{line}\n" for line in lines).encode(errors="replace")


def _take_checkpoint(it: _Handle) -> _Handle:
    it.ask("checkpoint")
    return it


def _resume(it: _Handle) -> _Handle:
    it.begin(it.ask("checkpoint"))
    return it


def _describe_state(it: _Handle, *, of: str) -> bytes:
    lines: bytes = it.ask("describe", of)
    return lines


def bind_the_objects() -> None:
    """Once the adapter is loaded."""
    own_steps: dict[str, dict[str, Callable[..., Any]]] = {
        "optimizer": {"CreateTrainer": _create_trainer, "Train": _train},
        "loader": {"CreateLoader": _create_loader, "NextBatches": _next_batches},
    }
    steps: dict[str, Callable[..., Any]] = {
        "TakeCheckpoint": _take_checkpoint,
        "Resume": _resume,
        "DescribeState": _describe_state,
    }
    for kind, own in own_steps.items():
        if names := [name for name, (its, _) in adapter.objects.items() if its == kind]:
            for step, function in own.items():
                limits = {"binding": names} if step.startswith("Create") else {}
                adapter.hooks.append(hook_of(step, function, DEFAULT_DTYPES, limits))
        if names and kind == "optimizer":
            # torch's optimizers import it as they are made, which takes a new process seconds.
            importlib.import_module("torch._dynamo")
    adapter.hooks += [hook_of(step, it, DEFAULT_DTYPES, {}) for step, it in steps.items()]
    _nurseries.append(Nursery(_host))
