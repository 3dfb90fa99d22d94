"""Optimizers, schedulers and loaders that are none of ours. ci/release checks them."""

import functools
import tempfile

import pytorch_optimizer
import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import (
    get_optimizer_state_dict,
    set_optimizer_state_dict,
)
from torch.optim import lr_scheduler as schedulers
from torchdata.stateful_dataloader import StatefulDataLoader

import tensorvet


def bind(decorator, name, make):
    named = functools.partial(make)
    named.__name__ = name
    decorator(named)


OWN_SETTINGS = {
    "SGD": {"momentum": 0.9},
    "RMSprop": {"momentum": 0.9, "centered": True},
    "Adam": {"amsgrad": True},
    "Adagrad": {"lr_decay": 0.1},
    "ASGD": {"t0": 3},
    "LBFGS": {"lr": 0.1, "max_iter": 2, "history_size": 3},
}
for name, kind in vars(torch.optim).items():
    if isinstance(kind, type) and kind is not torch.optim.Optimizer:
        bind(tensorvet.optimizer, name, functools.partial(kind, **OWN_SETTINGS.get(name, {})))

SCHEDULERS = {
    "LambdaLR": lambda it: schedulers.LambdaLR(it, lambda step: 1 / (1 + step)),
    "MultiplicativeLR": lambda it: schedulers.MultiplicativeLR(it, lambda _: 0.99),
    "StepLR": lambda it: schedulers.StepLR(it, 30),
    "MultiStepLR": lambda it: schedulers.MultiStepLR(it, [3, 100]),
    "ConstantLR": schedulers.ConstantLR,
    "LinearLR": schedulers.LinearLR,
    "ExponentialLR": lambda it: schedulers.ExponentialLR(it, 0.99),
    "SequentialLR": lambda it: schedulers.SequentialLR(
        it, [schedulers.LinearLR(it), schedulers.CosineAnnealingLR(it, 20)], [5]
    ),
    "CosineAnnealingLR": lambda it: schedulers.CosineAnnealingLR(it, 10),
    "ChainedScheduler": lambda it: schedulers.ChainedScheduler(
        [schedulers.ConstantLR(it), schedulers.ExponentialLR(it, 0.99)]
    ),
    "ReduceLROnPlateau": lambda it: schedulers.ReduceLROnPlateau(it, patience=1, cooldown=1),
    "CyclicLR": lambda it: schedulers.CyclicLR(it, 0.01, 0.1, 4, mode="triangular2"),
    "CosineAnnealingWarmRestarts": lambda it: schedulers.CosineAnnealingWarmRestarts(it, 3, 2),
    "OneCycleLR": lambda it: schedulers.OneCycleLR(it, 0.1, total_steps=200),
    "PolynomialLR": lambda it: schedulers.PolynomialLR(it, 50, 2),
    "SWALR": lambda it: torch.optim.swa_utils.SWALR(it, 0.01),
}
assert {*schedulers.__all__} - {*SCHEDULERS} == {"LRScheduler"}


def scheduled(make, params):
    optimizer = torch.optim.SGD(params, lr=0.1, momentum=0.9)
    return optimizer, make(optimizer)


for name, make in SCHEDULERS.items():
    bind(tensorvet.optimizer, name, functools.partial(scheduled, make))


@tensorvet.optimizer
def grad_scaler(params):
    return torch.optim.AdamW(params), torch.amp.GradScaler("cpu", 8.0, growth_interval=3)


class Distributed:
    """An optimizer whose state goes through torch.distributed.checkpoint's files."""

    def __init__(self, params, make):
        self.optimizer = make(params)
        self.step, self.param_groups = self.optimizer.step, self.optimizer.param_groups
        self.model = torch.nn.ParameterList(p for it in self.param_groups for p in it["params"])

    def state_dict(self):
        return get_optimizer_state_dict(self.model, self.optimizer)

    def load_state_dict(self, saved):
        with tempfile.TemporaryDirectory() as folder:
            dcp.save(saved, checkpoint_id=folder, no_dist=True)
            loaded = self.state_dict()
            try:
                dcp.load(loaded, checkpoint_id=folder, no_dist=True)
            except dcp.CheckpointException as error:
                # Its own message is a traceback, whose paths would be part of the finding's id.
                raise error.failures[0][0] from None
        set_optimizer_state_dict(self.model, self.optimizer, loaded)


@tensorvet.optimizer
def distributed_checkpoint(params):
    return Distributed(params, torch.optim.AdamW)


PACKAGED = (
    "AdaBelief",
    "AdamP",
    "Adan",
    "Lamb",
    "Lion",
    "MADGRAD",
    "Prodigy",
    "Ranger",
    "SOAP",
    "Ranger21",
)
for name in PACKAGED:
    settings = {"num_iterations": 10_000} if name == "Ranger21" else {}
    bind(tensorvet.optimizer, name, functools.partial(getattr(pytorch_optimizer, name), **settings))


@tensorvet.loader
def stateful_in_order(dataset):
    return StatefulDataLoader(dataset, batch_size=4)


@tensorvet.loader
def stateful_shuffled(dataset):
    return StatefulDataLoader(dataset, batch_size=4, shuffle=True)


@tensorvet.loader
def stateful_with_a_generator(dataset):
    generator = torch.Generator().manual_seed(1)
    return StatefulDataLoader(dataset, batch_size=4, shuffle=True, generator=generator)


@tensorvet.loader
def stateful_with_workers(dataset):
    return StatefulDataLoader(dataset, batch_size=16, num_workers=2, persistent_workers=True)
