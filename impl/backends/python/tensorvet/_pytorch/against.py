"""Binds a kernel to the PyTorch code that says what it should compute."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tensorvet._callers import Caller, parameters_of
from tensorvet._codec import Record
from tensorvet._errors import Unsupported
from tensorvet._imports import after_import
from tensorvet._patience import clock
from tensorvet._registry import Call
from tensorvet._torch import torch_dtype

# torch.compile makes code for each kind of shape and layout, in seconds.
_MOST_COMPILATIONS = 24


def tensor_parameters(
    reference: Callable[..., Any], shapes: Mapping[str, object] | None, scalars: Sequence[str]
) -> list[str]:
    """Those that it must be given, or that have a shape, in its own order."""
    parameters = parameters_of(getattr(reference, "forward", reference))
    if any(it.kind == it.VAR_POSITIONAL for it in parameters):
        if shapes is None:
            raise TypeError("the reference does not name its tensors, so shapes must")
        return [*shapes]
    return [
        it.name
        for it in parameters
        if it.kind != it.VAR_KEYWORD and it.name not in scalars
        if it.default is inspect.Parameter.empty or it.name in (shapes or {})
    ]


class Reference:
    def __init__(
        self,
        function: Callable[..., Any],
        declarations: Mapping[str, str],
        scalars: Sequence[str],
        inplace: Mapping[int, int],
        *,
        has_free_ties: bool,
    ) -> None:
        self._function, self._declarations, self._scalars = function, declarations, scalars
        self._in_place = {output: [*declarations][at] for output, at in inplace.items()}
        self._has_free_ties = has_free_ties

    def __call__(self, request: Record) -> Record:
        import torch  # noqa: PLC0415

        from tensorvet import _tracing  # noqa: PLC0415

        inputs = {
            name: torch.empty(it["shape"], dtype=torch_dtype(it["dtype"]), device="meta")
            for name, it in zip(self._declarations, request["inputs"], strict=True)
        }
        scalars = {name: request["symbols"][name] for name in self._scalars}
        own = [name for name, text in self._declarations.items() if not text.startswith("[")]
        traced = _tracing.trace(
            lambda *tensors: self._function(*tensors, **scalars),
            inputs,
            next(x.dtype for name, x in inputs.items() if name not in own),
            for_gradient="is_backward" in request,
            in_place=self._in_place,
            has_free_ties=self._has_free_ties,
        )
        return traced.record(inputs, with_own_dtypes=own)


class ForwardCaller(Caller):
    def __call__(self, call: Call) -> Sequence[Any]:
        return _returned(self.function, *self.arguments(call))


class AutogradCaller(Caller):
    """Runs the kernel, and then the backward pass that it has given autograd."""

    def __call__(self, call: Call) -> Sequence[Any]:
        import torch  # noqa: PLC0415

        leaves = [
            each.array.detach().requires_grad_(is_wanted)
            for each, is_wanted in zip(filter(None, call.arguments), call.wanted, strict=True)
        ]
        # autograd lets no leaf be written in place.
        inputs = [_written_through(x) if x.requires_grad else x for x in leaves]
        versions = [x._version for x in inputs]
        outputs = _returned(self.function, inputs, self._keywords(call))
        changed = [x for x, version in zip(inputs, versions, strict=True) if x._version != version]
        outputs += [x for x in changed if not any(x is output for output in outputs)]
        pairs = [
            (output, head)
            for output, head in zip(outputs, call.heads, strict=False)
            if head is not None and output.requires_grad
        ]
        wanted = [x for x in leaves if x.requires_grad]
        found = [None] * len(wanted)
        if pairs:
            results, heads = zip(*pairs, strict=True)
            found = torch.autograd.grad(results, wanted, heads, allow_unused=True)
        gradients = iter(found)
        # To autograd, none is zeros.
        return [_or_zeros(next(gradients), x) if x.requires_grad else None for x in leaves]


def _or_zeros(gradient: Any, x: Any) -> Any:
    return x.new_zeros(x.shape) if gradient is None else gradient


def _written_through(leaf: Any) -> Any:
    """The same memory, as the result of a step, such as a layer's activation is."""
    return _identity().apply(leaf)


@functools.cache
def _identity() -> Any:
    import torch  # noqa: PLC0415

    class Identity(torch.autograd.Function):  # type: ignore[misc]
        forward = staticmethod(lambda _, x: x.data)
        backward = staticmethod(lambda _, gradient: gradient)

    return Identity


def _returned(function: Callable[..., Any], inputs: Any, keywords: Mapping[str, Any]) -> list[Any]:
    from torch.utils._pytree import tree_leaves  # noqa: PLC0415

    try:
        return [each for each in tree_leaves(function(*inputs, **keywords)) if each is not None]
    except Exception as error:
        if type(error).__name__ != "FailOnRecompileLimitHit":
            raise
        raise Unsupported(f"torch.compile has made {_MOST_COMPILATIONS} programs of it") from None


@functools.cache
def wait_for_torch_compile() -> None:
    def watch(dynamo: Any) -> None:
        dynamo.on_compile_start(lambda _: clock.stop())
        dynamo.on_compile_end(lambda _: clock.resume())
        # Past its limit it would quietly run the function as it is.
        dynamo.config.recompile_limit = _MOST_COMPILATIONS
        dynamo.config.fail_on_recompile_limit_hit = True

    after_import("torch._dynamo", watch)
