"""MXNet's array files, in either shape mode, and its optimizers."""

from collections.abc import Sequence
from typing import Any

from tensorvet._errors import require
from tensorvet._reproducers.code import Code
from tensorvet.adapters._dialect import Dialect, Program, Unpacked, Value

_MX = Code("mx")
# Several of its optimizers keep a float32 state whatever the weight.
_TRAINED = ("float32",)
_BETAS = {"beta1": "beta1", "beta2": "beta2", "epsilon": "epsilon"}

# For each rule, the settings that its class takes, and its names for them.
_ARGUMENTS = {
    "sgd": {"momentum": "momentum", "lazy": "lazy_update"},
    "nag": {"momentum": "momentum"},
    "adam": _BETAS | {"lazy": "lazy_update"},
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
    "lamb": _BETAS | {"bias_correction": "bias_correction"},
    "dcasgd": {"momentum": "momentum", "lambda": "lamda"},
}
_COMMON = {"lr": "learning_rate", "wd": "wd", "rescale": "rescale_grad"}


def _sparse(values: Value, *indices: Value, storage: str, shape: Sequence[int]) -> Value:
    make = _MX.nd.sparse.csr_matrix if storage == "csr" else _MX.nd.sparse.row_sparse_array
    return Value(make((values, *reversed(indices)), tuple(shape), dtype=values.dtype), note=storage)


def _save(*arrays: Value, mode: str, names: Sequence[str] = (), program: Program) -> Code:
    require(len(set(names)) == len(names), "a dict has each name once")
    require(not any("\0" in name for name in names), "its names are C strings")
    file = program.let("file", Code("tempfile").NamedTemporaryFile())
    contents = dict(zip(names, arrays, strict=True)) if names else list(arrays)
    program.do(_MX.nd.save(file.name, contents))
    return file.read()


def _load(file: Value, *, mode: str, names: Sequence[str] = (), program: Program) -> Any:
    program.do(_MX.set_np_shape(mode == "numpy"))
    loaded = program.let("loaded", _MX.nd.load_frombuffer(file))
    return tuple(loaded[name] for name in names) if names else Unpacked(str(loaded))


def _create(**settings: Any) -> Value:
    names = _COMMON | _ARGUMENTS[settings["rule"]]
    arguments = {theirs: settings[ours] for ours, theirs in names.items()}
    if settings["clip"] >= 0:
        arguments["clip_gradient"] = settings["clip"]
    made = _MX.optimizer.get_updater(_MX.optimizer.create(settings["rule"], **arguments))
    return Value(made, note=(made, settings))


def _state(updater: Value, key: int, program: Program) -> str:
    state = program.let("state", updater.states[key])
    slots = f"({state} if isinstance({state}, tuple) else [{state}])"
    return f"[x.copy() for x in {slots} if x is not None]"


def _update(
    updater: Value,
    weight: Value,
    gradient: Value,
    *,
    key: int = 0,
    results: list[str],
    program: Program,
) -> Code:
    is_lazy_as_asked = "lazy" in _ARGUMENTS[updater.note[1]["rule"]]
    require(gradient.note is None or is_lazy_as_asked, "only SGD and Adam can be told to be lazy")
    new = program.let("weight", weight.copy())
    program.do(updater(key, gradient.copy(), new))
    return new if len(results) == 1 else Unpacked(f"[{new}] + {_state(updater, key, program)}")


def _get_state(updater: Value, *, key: int = 0, program: Program) -> Code:
    return Unpacked(_state(updater, key, program))


def _save_checkpoint(updater: Value, *weights: Value, keys: Sequence[int]) -> Value:
    contents = [updater.get_states(dump_optimizer=True), dict(zip(keys, weights, strict=True))]
    return Value(Code("pickle").dumps(contents), note=updater.note)


def _load_checkpoint(file: Value, *, keys: Sequence[int], program: Program) -> tuple[Code, ...]:
    loaded = program.let("loaded", Code("pickle").loads(file))
    updater = program.let("resumed", file.note[0])
    program.do(updater.set_states(loaded[0]))
    return Value(updater, note=file.note), *(loaded[1][key] for key in keys)


def _load_states(updater: Value, states: Value, *, program: Program) -> Value:
    program.do(updater.set_states(states))
    return updater


def hook(dialect: Dialect, dtypes: Sequence[str]) -> None:
    dialect.hook("Sparse", dtypes)(_sparse)
    dialect.hook("ToSparse", dtypes)(lambda x, *, storage: Value(x.tostype(storage), note=storage))
    dialect.hook("ToDense", dtypes)(lambda x: x.tostype("default"))
    dialect.hook("Save", dtypes, format=["mxnet"])(_save)
    dialect.hook("Load", dtypes, format=["mxnet"])(_load)
    taken = {"clip", *_COMMON}.union(*_ARGUMENTS.values())
    limits: dict[str, Sequence[object]] = dict.fromkeys(taken, ())
    dialect.hook("CreateUpdater", _TRAINED, rule=[*_ARGUMENTS], variant=["mxnet"], **limits)(
        _create
    )
    dialect.hook("Update", _TRAINED)(_update)
    dialect.hook("GetState", _TRAINED)(_get_state)
    dialect.hook("SaveCheckpoint", _TRAINED)(_save_checkpoint)
    dialect.hook("LoadCheckpoint", _TRAINED)(_load_checkpoint)
    dialect.hook("SaveStates", _TRAINED)(lambda updater: updater.get_states())
    dialect.hook("LoadStates", _TRAINED)(_load_states)
