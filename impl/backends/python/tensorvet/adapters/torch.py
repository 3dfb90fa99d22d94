"""PyTorch: operators, autograd, torch.save, and optimizers with their state_dict.

Settings: `device=cuda`; `compile=true`, or the name of a backend of torch.compile.
"""

import warnings
from typing import Any

import torch

from tensorvet import _torch
from tensorvet._dtypes import NOT_IN_NUMPY
from tensorvet._errors import require
from tensorvet._registry import adapter, settings
from tensorvet._reproducers.code import Code, assignment, spelled
from tensorvet._reproducers.functions import readable_torch
from tensorvet._reproducers.script import numpy_view
from tensorvet._runner import Run
from tensorvet._wire import Input, Step
from tensorvet.adapters import _torch_operators, _torch_state, _torch_windows
from tensorvet.adapters._dialect import ByDesign, Dialect, Program

_DEVICE = settings.get("device", "cpu")
_torch.require_device(f"torch:{_DEVICE}")
if _DEVICE.partition(":")[0] not in ("cpu", "cuda"):
    raise ValueError(f"device is cpu or cuda, not {_DEVICE!r}")
_COMPILER = {"true": "inductor", "1": "inductor", "false": "", "0": ""}.get(
    settings.get("compile", "false").lower(), settings.get("compile", "")
)
if _COMPILER not in ("", "inductor", "aot_eager", "eager"):
    raise ValueError(f"compile is true, false, aot_eager or eager, not {_COMPILER!r}")

VERSIONS = f"torch {torch.__version__}"
if _DEVICE != "cpu":
    VERSIONS += f" on {torch.cuda.get_device_name(_DEVICE)}"

_NORMS = "BatchNormalization GroupNormalization InstanceNormalization"
_POOLS = "MaxPool AveragePool LpPool"
BY_DESIGN = [
    ByDesign("*", "it has no kernel for this dtype", words="not implemented for '"),
    ByDesign(_NORMS, "statistics need two values", words="Expected more than 1 (value|spatial)"),
    ByDesign("GroupNormalization", "no group may be empty", words="to be greater than 0, got 0"),
    ByDesign(
        "BatchNormalization",
        "statistics have no gradient",
        words="not (differentiable|require grad)",
    ),
    ByDesign("Resize", "only the batch may be empty", words="Non-empty .D|than 0, but got"),
    ByDesign("Unique", "no other axis may be empty", words="(0|zero) sized dimensions"),
    ByDesign("AffineGrid", "a grid may not be empty", words="Expected non-zero, positive output"),
    ByDesign(
        "SoftmaxCrossEntropyLoss NegativeLogLikelihoodLoss",
        "weights have no gradient",
        words="not differentiable",
    ),
    ByDesign(_POOLS, "a pad is at most half of the kernel", words="half of (effective )?kernel"),
    ByDesign(
        f"{_POOLS} Pad Col2Im",
        "only the batch may be empty",
        words="non-zero size for non-batch|(optional 0 dim|possibly 0) batch size",
    ),
    ByDesign(
        "Conv ConvTranspose",
        "neither the weights nor a spatial axis may be empty",
        words="weight to be at least [0-9]+ at|non-empty .* weight|Only zero batch or zero channel",
    ),
    ByDesign(
        "Pad", "it reflects or wraps only once", words="should be less than the|more than once"
    ),
    ByDesign(
        "ReduceMax ReduceMin",
        "an extreme of nothing is refused",
        words="have non-zero size|without identity",
    ),
]

_TORCH = Code("torch")


class _Torch(Dialect):
    tensors = "torch"

    def opening(self, program: Program) -> None:
        if _COMPILER:
            torch.compiler.reset()  # Or each case would count as a recompilation of the last.

    def tensor(self, array: Code, spec: Input, program: Program) -> Code:
        if spec.dtype in NOT_IN_NUMPY:
            bits = _TORCH.from_numpy(array.view("i2" if spec.dtype == "bfloat16" else "i1"))
            tensor = bits.view(getattr(_TORCH, spec.dtype))
        else:
            tensor = _TORCH.from_numpy(array)
        if 0 in spec.shape and not spec.storage:
            tensor = _TORCH.empty(spec.shape, dtype=getattr(_TORCH, spec.dtype))
        return tensor if _DEVICE == "cpu" else tensor.to(_DEVICE)

    def view(self, storage: Code, spec: Input, program: Program) -> Code:
        if min(spec.strides, default=0) < 0:
            return self.tensor(numpy_view(storage, spec).copy(), spec, program)
        return self.tensor(storage, spec, program).as_strided(spec.shape, spec.strides, spec.offset)

    def overwrite(self, target: Code, source: Code) -> Code:
        return target.copy_(source)

    def write_back(self, value: Any, spec: Input, run: Run) -> None:
        # An empty tensor, or one with a negative stride, is not a view of the whole storage.
        if _DEVICE == "cpu" or value is None or 0 in spec.shape or min([0, *spec.strides]) < 0:
            return
        storage, sent = run.storages[spec.owner].elements("uint8"), _torch.storage_bytes(value)
        # Each alias has a copy of its own, and an untouched one must not undo another's write.
        if sent.tobytes() != bytes(run.request.inputs[spec.owner].storage):
            storage[:] = sent

    def to_numpy(self, value: Any) -> object:
        return _torch.to_numpy(value) if _torch.is_tensor(value) else value

    def readable(self, value: Code, dtype: str) -> Code:
        return readable_torch(value, dtype)

    def message_of(self, error: Exception) -> str:
        """The compiler adds a traceback, whose paths would make an id differ between machines."""
        text, traceback, _ = str(error).partition("from user code:")
        return f"{type(error).__name__}: {' '.join(text.split())}" if traceback else text

    def compiled(self, function: Code, program: Program) -> Code | None:
        backend = {} if _COMPILER == "inductor" else {"backend": _COMPILER}
        return _TORCH.compile(function, **backend) if _COMPILER else None

    def backward(self, step: Step, program: Program, lines: list[str]) -> None:
        names = program.names
        wanted = {names[n]: names[g] for n, g in zip(step.inputs, step.gradients, strict=True) if g}
        text = " ".join(lines)
        require(all(str(name) in text for name in wanted), "it takes that input as a Python value")
        outputs = [name for name, head in zip(step.outputs, step.heads, strict=True) if head]
        program.do(*(leaf.requires_grad_() for leaf in wanted))
        self.call_as_function(program, lines, outputs)
        heads = [names[head] for head in step.heads if head]
        gradients = _TORCH.autograd.grad(
            [names[n] for n in outputs], [*wanted], heads, materialize_grads=True
        )
        program.do(assignment(spelled([*wanted.values()]), gradients))


warnings.simplefilter("ignore")
_dialect = _Torch(["import copy", "import torch", "import torch.nn.functional as F"], BY_DESIGN)
run_case, write_case = _dialect.run_case, _dialect.write_case
_torch_operators.bind(_dialect)
_torch_windows.bind(_dialect, on_gpu=_DEVICE != "cpu")
if _COMPILER:
    _dialect.offer_graphs()
    adapter.slowness = 24  # The first case also builds the compiler's own C++.
else:
    _torch_state.hook(_dialect)
