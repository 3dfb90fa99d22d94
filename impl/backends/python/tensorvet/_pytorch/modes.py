"""What the tracer, tasks and cuda-host share of torch's modes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode


class OperatorMode(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Or its first operator would import torch.compile, which takes seconds."""
        return False


def names_the_gpu(device: object) -> bool:
    is_named = isinstance(device, str | torch.device) and torch.device(device).type == "cuda"
    return is_named or type(device) is int


class WithoutGpu(TorchFunctionMode):  # type: ignore[misc]
    """Leaves each tensor where it is. A reference may say `.cuda()`, and is never run there."""

    def __torch_function__(
        self, function: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = {
            name: it
            for name, it in (kwargs or {}).items()
            if name != "device" or not names_the_gpu(it)
        }
        if function is torch.Tensor.cuda:
            return args[0]
        if function is torch.Tensor.to and len(args) > 1 and names_the_gpu(args[1]):
            args = args[0], args[0].device, *args[2:]
        return function(*args, **kwargs)
