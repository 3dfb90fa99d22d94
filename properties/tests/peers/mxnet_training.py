"""MXNet's own optimizers, for training.py."""

import os
import warnings

import mxnet as mx
import numpy as np

from training import follow_runs

warnings.simplefilter("ignore")
os.environ["MXNET_STORAGE_FALLBACK_LOG_VERBOSE"] = "0"

# SGLD's noise is another generator's, so only its drift is compared.
mx.optimizer.optimizer.normal = lambda *_, shape, dtype, **__: mx.nd.zeros(shape, dtype=dtype)

LIMITS = {"clip": "clip_gradient"} | {x: x for x in ["clip_weights", "lower_bound", "upper_bound"]}
BETAS = {x: x for x in ["beta1", "beta2", "epsilon"]}
ARGUMENTS = {
    "sgd": {"momentum": "momentum", "lazy": "lazy_update"},
    "nag": {"momentum": "momentum"},
    "adam": BETAS | {"lazy": "lazy_update"},
    "adamw": {},
    "adagrad": {"epsilon": "eps"},
    "adadelta": {"rho": "rho", "epsilon": "epsilon"},
    "rmsprop": {
        "rho": "gamma1",
        "momentum": "gamma2",
        "epsilon": "epsilon",
        "centered": "centered",
    },
    "ftrl": {"lambda": "lamda1", "beta": "beta"},
    "signum": {"momentum": "momentum", "wd_lh": "wd_lh"},
    "lamb": BETAS | {"bias_correction": "bias_correction"},
    "dcasgd": {"momentum": "momentum", "lambda": "lamda"},
    "sgld": {},
}


class Present(mx.nd.NDArray):
    """DCASGD asks `if mom:`, which raises for an array of several elements."""

    __slots__ = ()

    def __bool__(self):
        return True


@mx.optimizer.register
class AdamW(mx.optimizer.Optimizer):
    """MXNet 1.9 has the operator, and no class for it."""

    def create_state(self, index, weight):
        return mx.nd.zeros_like(weight), mx.nd.zeros_like(weight)

    def update(self, index, weight, grad, state):
        self._update_count(index)
        mx.nd.contrib.adamw_update(
            weight,
            grad.tostype("default"),
            *state,
            self.rescale_grad,
            lr=self._get_lr(index),
            wd=self._get_wd(index),
            clip_gradient=self.clip_gradient or -1,
            out=weight,
            **{name: self.settings[name] for name in [*BETAS, "eta"]},
        )


def schedule_of(s):
    common = {"base_lr": s["lr"], "warmup_steps": s["warmup_steps"]}
    common["warmup_begin_lr"] = s["warmup_lr"]
    made = mx.lr_scheduler
    match s["schedule"]:
        case "step":
            return made.FactorScheduler(
                s["decay_steps"], s["decay_factor"], s["final_lr"], **common
            )
        case "milestones" if s["milestones"]:
            return made.MultiFactorScheduler(s["milestones"], s["decay_factor"], **common)
        case "polynomial":
            common["pwr"] = s["decay_power"]
            return made.PolyScheduler(s["decay_steps"], final_lr=s["final_lr"], **common)
        case "cosine":
            return made.CosineScheduler(s["decay_steps"], final_lr=s["final_lr"], **common)
    return made.FactorScheduler(10**9, **common)


def flattened(state):
    if isinstance(state, tuple):
        return [array for part in state for array in flattened(part)]
    return [] if state is None else [state]


class Trainer:
    def __init__(self, settings, weights):
        self.rule = settings["rule"]
        arguments = {theirs: settings[ours] for ours, theirs in ARGUMENTS[self.rule].items()}
        arguments |= {LIMITS[x]: settings[x] for x in LIMITS if settings.get(x, -1) >= 0}
        self.optimizer = mx.optimizer.create(
            self.rule,
            learning_rate=settings["lr"],
            wd=settings["wd"],
            rescale_grad=settings["rescale"],
            multi_precision=settings["master_weights"],
            lr_scheduler=schedule_of(settings),
            **arguments,
        )
        self.optimizer.settings = settings
        self.optimizer.set_lr_mult({key: settings.get(f"lr_mult.{key}", 1) for key in (0, 1)})
        self.optimizer.set_wd_mult({key: settings.get(f"wd_mult.{key}", 1) for key in (0, 1)})
        self.weights = [mx.nd.array(w, dtype=w.dtype) for w in weights]
        self.states = {}

    def step(self, key, gradient, rows):
        weight = self.weights[key]
        if key not in self.states:
            self.states[key] = self.optimizer.create_state_multi_precision(key, weight)
        state = self.states[key]
        has_master = self.optimizer.multi_precision and weight.dtype == np.float16
        arrays = flattened(state)
        if has_master and self.rule not in ("sgd", "nag"):
            arrays = arrays[1:] + arrays[:1]
        if self.rule == "dcasgd" and self.optimizer.momentum:
            arrays[0].__class__ = Present

        if rows is None:
            grad = mx.nd.array(gradient, dtype=gradient.dtype)
        else:
            parts = (gradient, rows)
            grad = mx.nd.sparse.row_sparse_array(parts, weight.shape, dtype=gradient.dtype)
        self.update(key, weight, grad, state, arrays)
        return [array.asnumpy() for array in [weight, *arrays]]

    def update(self, key, weight, grad, state, arrays):
        if self.rule == "ftrl" and grad.stype == "row_sparse":
            # Its lazy kernel takes only a sparse weight and state, with every row stored.
            every_row = np.arange(weight.shape[0])
            dense = [weight, *arrays]
            sparse = [mx.nd.sparse.row_sparse_array((x, every_row), x.shape) for x in dense]
            self.optimizer.update(key, sparse[0], grad, tuple(sparse[1:]))
            for source, target in zip(sparse, dense, strict=True):
                source.tostype("default").copyto(target)
        elif self.rule == "lamb":
            # Its own kernel for master weights never updates them, so take the general way.
            mx.optimizer.Optimizer.update_multi_precision(self.optimizer, key, weight, grad, state)
        else:
            self.optimizer.update_multi_precision(key, weight, grad, state)


follow_runs(Trainer)
