"""Drives an object as a training script would. A reproducer has a copy of these classes."""

import inspect
import io
import pickle
import random
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


class Script:
    """It seeds the global generators as it starts, and keeps them in its checkpoints."""

    parts: list[Any]

    def start(self) -> None:
        random.seed(0)
        np.random.seed(0)
        if torch := sys.modules.get("torch"):
            torch.default_generator.manual_seed(0)

    def state(self) -> dict[str, Any]:
        return {"parts": [part.state_dict() for part in self.parts]}

    def load(self, state: dict[str, Any]) -> None:
        for part, own in zip(self.parts, state["parts"], strict=True):
            part.load_state_dict(own)

    def checkpoint(self) -> bytes:
        file, torch = io.BytesIO(), sys.modules.get("torch")
        state = self.state()
        generators = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()
        (torch.save if torch else pickle.dump)((state, generators), file)
        return file.getvalue()

    def resume(self, checkpoint: bytes) -> None:
        self.start()
        file, torch = io.BytesIO(checkpoint), sys.modules.get("torch")
        state, generators = torch.load(file, weights_only=False) if torch else pickle.load(file)
        self.load(state)
        random.setstate(generators[0])
        np.random.set_state(generators[1])
        if torch:
            torch.set_rng_state(generators[2])


class Training(Script):
    def __init__(
        self,
        make: Callable[..., Any],
        weights: Sequence[Any],
        groups: Sequence[int] = (),
        frozen: Sequence[int] = (),
    ) -> None:
        self.make, self.weights, self.groups, self.frozen = make, weights, groups, frozen

    def start(self) -> None:
        super().start()
        self.params = [
            sys.modules["torch"].nn.Parameter(weight.clone(), requires_grad=at not in self.frozen)
            for at, weight in enumerate(self.weights)
        ]
        rest = iter(self.params)
        groups = [{"params": [next(rest) for _ in range(size)]} for size in self.groups]
        made = self.make(groups or [*self.params])
        self.parts = [*made] if isinstance(made, tuple | list) else [made]

    def state(self) -> dict[str, Any]:
        return super().state() | {"params": [(p.detach(), p.requires_grad) for p in self.params]}

    def load(self, state: dict[str, Any]) -> None:
        for param, (value, is_trained) in zip(self.params, state["params"], strict=True):
            param.requires_grad_(is_trained).data.copy_(value)
        super().load(state)

    def train(self, gradients: Sequence[Any], repeats: range, sparse: bool = False) -> list[Any]:
        scaler = next((it for it in self.parts if hasattr(it, "unscale_")), None)
        optimizers = [it for it in self.parts if hasattr(it, "param_groups")]
        schedulers = [it for it in self.parts if it is not scaler and it not in optimizers]
        wants_more = [_needs_an_argument(it.step) for it in optimizers + schedulers]
        for repeat in repeats:
            # With a constant gradient, Adam's step would hide the loss of its state.
            scale = (1, -0.5, 2)[repeat % 3]
            pairs = [
                (p, g * scale) for p, g in zip(self.params, gradients, strict=True) if g is not None
            ]
            for param in self.params:
                param.grad = None
            for param, gradient in pairs:
                scaled = scaler.scale(gradient) if scaler else gradient
                is_sparse = sparse and gradient.dim() > 0
                param.requires_grad_().grad = (
                    scaled.to_sparse(1)
                    if is_sparse
                    else param.new_empty_strided(param.shape, param.stride()).copy_(scaled)
                )
            for part, is_wanting in zip(optimizers, wants_more, strict=False):
                if scaler:
                    scaler.step(part)
                else:
                    part.step(*[lambda pairs=pairs: _loss_of(pairs)] * is_wanting)
            if scaler:
                scaler.update()
            for part, is_wanting in zip(schedulers, wants_more[len(optimizers) :], strict=True):
                part.step(*[sum(g.sum().item() for _, g in pairs)] * is_wanting)
        return [param.detach().clone() for param in self.params]


def _needs_an_argument(step: Callable[..., Any]) -> bool:
    """A closure, as LBFGS does, or a metric, as ReduceLROnPlateau does."""
    first = next(iter(inspect.signature(step).parameters.values()), None)
    return first is not None and first.kind < first.VAR_POSITIONAL and first.default is first.empty


def _loss_of(pairs: Sequence[tuple[Any, Any]]) -> Any:
    for param, gradient in pairs:
        param.grad = gradient + param.detach()
    return sum((p.detach() * (g + p.detach() / 2)).sum() for p, g in pairs)


class Loading(Script):
    def __init__(self, make: Callable[..., Any], records: int) -> None:
        self.make, self.records = make, records

    def start(self) -> None:
        super().start()
        self.parts = [self.make([*range(self.records)])]
        self.iterator: Any = None

    def next_batch(self) -> Any:
        """StopIteration stands for the end of an epoch."""
        if self.iterator is None:
            self.iterator = iter(self.parts[0])
        batch = next(self.iterator, StopIteration)
        if batch is StopIteration:
            self.iterator = None
        return batch
