"""A case's arrays as torch tensors, with the same strides, aliases and guards."""

import sys
from typing import Any

import numpy as np

from tensorvet._dtypes import NOT_IN_NUMPY, Array, dtype, name_of


def require_device(tensors: str) -> None:
    import torch  # noqa: PLC0415

    if tensors.startswith("torch:cuda") and not torch.cuda.is_available():
        raise ValueError(f"torch {torch.__version__} finds no CUDA device here")


def is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def to_numpy(tensor: Any) -> Array:
    import torch  # noqa: PLC0415

    name = str(tensor.dtype).removeprefix("torch.")
    tensor = tensor.detach().cpu().resolve_neg()
    if name not in NOT_IN_NUMPY:
        return np.asarray(tensor.numpy())
    bits = tensor.view(torch.int16 if name == "bfloat16" else torch.int8)
    return np.asarray(bits.numpy().view(dtype(name)))


class Bridge:
    """Sends each storage to the device once, and brings back what a function did to it."""

    def __init__(self, tensors: str) -> None:
        import torch  # noqa: PLC0415

        self._torch = torch
        self._device = tensors.partition(":")[2] or "cpu"
        self._sent: dict[int, tuple[Any, Any]] = {}

    def tensor(self, array: Array, storage: Array | None) -> Any:
        """`storage` is the bytes that the array is a view of, if it is one of the case's inputs."""
        if storage is None:
            array = np.array(array, order="C")
            storage = array.reshape(-1).view(np.uint8)
        kind = getattr(self._torch, name_of(array.dtype))
        if not storage.size:
            return self._torch.empty(array.shape, dtype=kind, device=self._device)
        if storage.ctypes.data not in self._sent:
            host = self._torch.from_numpy(storage)
            self._sent[storage.ctypes.data] = host, host.to(self._device)
        strides = [stride // array.itemsize for stride in array.strides]
        offset = (array.ctypes.data - storage.ctypes.data) // array.itemsize
        return (
            self._sent[storage.ctypes.data][1].view(kind).as_strided(array.shape, strides, offset)
        )

    def write_back(self) -> None:
        for host, sent in self._sent.values():
            if sent is not host:
                host.copy_(sent)
