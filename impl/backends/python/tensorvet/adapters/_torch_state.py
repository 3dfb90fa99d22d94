"""torch.save, and PyTorch's optimizers. The case's variant picks the form of a step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tensorvet._errors import require
from tensorvet._reproducers.code import Code, assignment
from tensorvet.adapters._dialect import FLOATS, SIGNED, UNSIGNED, Dialect, Program, Unpacked, Value

_TORCH, _IO = Code("torch"), Code("io")
_STORED = (*FLOATS, *SIGNED, *UNSIGNED, "bool")
# It updates a 16-bit weight in that dtype, one operation after another.
_TRAINED = ("float32", "float64")
_RULES = ["sgd", "nag", "adam", "adamw", "adagrad", "adadelta", "rmsprop"]
_SETTINGS = ("lr", "wd", "momentum", "dampening", "beta1", "beta2", "epsilon", "rho", "centered")


@dataclass
class _Optimizer:
    made: Code  # The call that makes a new one.
    keys: list[int]  # In the order of its parameters.
    slots: list[str]


def _definition(s: dict[str, Any]) -> tuple[str, dict[str, Any], list[str]]:
    """The class, its own arguments, and the names of its state."""
    momentum = s.get("momentum", 0)
    buffer = ["momentum_buffer"] if momentum else []
    match s["rule"]:
        case "sgd":
            return "SGD", {"momentum": momentum, "dampening": s["dampening"]}, buffer
        case "nag":
            return "SGD", {"momentum": momentum, "nesterov": momentum > 0}, buffer
        case "adagrad":
            return "Adagrad", {"eps": s["epsilon"]}, ["sum"]
        case "adadelta":
            return "Adadelta", {"rho": s["rho"], "eps": s["epsilon"]}, ["square_avg", "acc_delta"]
        case "rmsprop":
            own = {"alpha": s["rho"], "eps": s["epsilon"], "momentum": momentum}
            slots = ["square_avg", *["grad_avg"] * s["centered"], *buffer]
            return "RMSprop", own | {"centered": bool(s["centered"])}, slots
    own = {"betas": (float(s["beta1"]), float(s["beta2"])), "eps": s["epsilon"]}
    return "Adam" if s["rule"] == "adam" else "AdamW", own, ["exp_avg", "exp_avg_sq"]


def _first_weights(program: Program) -> dict[int, Value]:
    """An optimizer is made with its parameters, which a case names only as it goes."""
    weights: dict[int, Value] = {}
    for step in program.run.request.steps:
        keys = [step.attributes.get("key", 0)] if step.op == "Update" else []
        keys = step.attributes.get("keys", []) if step.op == "SaveCheckpoint" else keys
        for key, name in zip(keys, step.inputs[1:], strict=False):
            if name in program.values:
                weights.setdefault(key, program.values[name])
    require(weights, "an optimizer needs a parameter")
    return weights


def _create(*, program: Program, **settings: Any) -> Value:
    name, own, slots = _definition(settings)
    forms = ["single-tensor", "foreach", *["fused"] * (name not in ("Adadelta", "RMSprop"))]
    form = program.run.remark = forms[program.run.request.variant % len(forms)]
    own |= {"foreach": False} if form == "single-tensor" else {form: True}
    weights = _first_weights(program)
    parameters = [weight.clone() for weight in weights.values()]
    made = getattr(_TORCH.optim, name)(
        parameters, settings["lr"], weight_decay=settings["wd"], **own
    )
    return Value(made, note=_Optimizer(made, [*weights], slots))


def _parameter(updater: Value, key: int, program: Program) -> Code:
    require(key in updater.note.keys, "an optimizer needs its parameter")
    return program.let("p", updater.param_groups[0]["params"][updater.note.keys.index(key)])


def _state(updater: Value, parameter: Code) -> tuple[Code, ...]:
    return tuple(updater.state[parameter][slot].clone() for slot in updater.note.slots)


def _update(
    updater: Value, weight: Value, gradient: Value, *, key: int = 0, program: Program
) -> tuple[Code, ...]:
    parameter = _parameter(updater, key, program)
    program.do(f"{parameter.copy_(weight)}; {assignment(parameter.grad, gradient.clone())}")
    program.do(f"{updater.step()}; {updater.zero_grad()}")
    return parameter.clone(), *_state(updater, parameter)


def _get_state(updater: Value, *, key: int = 0, program: Program) -> tuple[Code, ...]:
    return _state(updater, _parameter(updater, key, program))


def _set_state(
    updater: Value, *tensors: Value, key: int = 0, steps: int = 0, program: Program
) -> Value:
    parameter = _parameter(updater, key, program)
    copies = [_TORCH.empty_like(parameter).copy_(tensor) for tensor in tensors]
    state = dict(zip(updater.note.slots, copies, strict=True))
    count = _TORCH.tensor(float(steps))
    state["step"] = count.to(parameter.device) if program.run.remark == "fused" else count
    program.do(assignment(updater.state[parameter], state))
    return updater


def _saved(contents: object, program: Program) -> Code:
    file = program.let("file", _IO.BytesIO())
    program.do(_TORCH.save(contents, file))
    return file.getvalue()


def _save_checkpoint(
    updater: Value, *weights: Value, keys: Sequence[int], program: Program
) -> Value:
    contents = [updater.state_dict(), dict(zip(keys, weights, strict=True))]
    return Value(_saved(contents, program), note=updater.note)


def _load_checkpoint(file: Value, *, keys: Sequence[int], program: Program) -> tuple[Code, ...]:
    loaded = program.let("loaded", _TORCH.load(_IO.BytesIO(file)))
    updater = program.let("resumed", file.note.made)
    program.do(updater.load_state_dict(loaded[0]))
    return Value(updater, note=file.note), *(loaded[1][key] for key in keys)


def _save(*arrays: Value, names: Sequence[str] = (), program: Program) -> Code:
    return _saved(dict(zip(names, arrays, strict=True)) if names else list(arrays), program)


def _load(file: Value, *, names: Sequence[str] = (), program: Program) -> Any:
    require(len(set(names)) == len(names), "a dict has each name once")
    loaded = program.let("loaded", _TORCH.load(_IO.BytesIO(file)))
    return tuple(loaded[name] for name in names) if names else Unpacked(str(loaded))


def hook(dialect: Dialect) -> None:
    dialect.hook("Save", _STORED)(_save)
    dialect.hook("Load", _STORED)(_load)
    limits: dict[str, Sequence[object]] = dict.fromkeys(_SETTINGS, ())
    dialect.hook("CreateUpdater", _TRAINED, rule=_RULES, variant=["torch"], **limits)(_create)
    dialect.hook("Update", _TRAINED)(_update)
    dialect.hook("GetState", _TRAINED)(_get_state)
    dialect.hook("SetState", _TRAINED)(_set_state)
    dialect.hook("CopyUpdater", _TRAINED)(lambda it: Value(Code("copy").deepcopy(it), note=it.note))
    dialect.hook("SaveCheckpoint", _TRAINED)(_save_checkpoint)
    dialect.hook("LoadCheckpoint", _TRAINED)(_load_checkpoint)
