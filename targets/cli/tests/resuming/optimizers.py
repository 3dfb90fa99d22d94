"""One whose name begins with `wrong` does not resume as it should."""

import torch
from torch.optim.lr_scheduler import MultiStepLR, ReduceLROnPlateau, StepLR

import tensorvet


class Noisy(torch.optim.Optimizer):
    def __init__(self, params, generator=None):
        super().__init__(params, {"lr": 0.1})
        self.generator = generator

    def rate(self, group):
        return group["lr"]

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in group["params"]:
                if p.grad is not None:
                    noise = torch.randn(p.shape, generator=self.generator)
                    p.sub_(self.rate(group) * (p.grad.to_dense() + noise))


@tensorvet.optimizer
def with_global_noise(params):
    return Noisy(params)


@tensorvet.optimizer
def wrong_generator(params):
    return Noisy(params, torch.Generator().manual_seed(1))


@tensorvet.optimizer
def with_a_scheduler_and_a_scaler(params):
    optimizer = torch.optim.SGD(params, 0.1, momentum=0.9)
    return torch.amp.GradScaler("cpu", 4.0), optimizer, ReduceLROnPlateau(optimizer, patience=0)


class Restarting(StepLR):
    def load_state_dict(self, state):
        pass


@tensorvet.optimizer
def wrong_schedule(params):
    optimizer = torch.optim.SGD(params, 0.1)
    return optimizer, Restarting(optimizer, 30)


class Late(MultiStepLR):
    def load_state_dict(self, state):
        super().load_state_dict(state | {"last_epoch": 0})


@tensorvet.optimizer
def wrong_only_much_later(params):
    optimizer = torch.optim.SGD(params, 0.1)
    return optimizer, Late(optimizer, [100_000])


class WarmingUp(Noisy):
    steps = 0

    def rate(self, group):
        WarmingUp.steps += 1
        return group["lr"] * min(1, WarmingUp.steps / 10)


@tensorvet.optimizer
def wrong_in_a_new_process(params):
    return WarmingUp(params)


class Flushing(Noisy):
    def state_dict(self):
        self.param_groups[0]["lr"] /= 2
        return super().state_dict()


@tensorvet.optimizer
def wrong_checkpoint(params):
    return Flushing(params)
