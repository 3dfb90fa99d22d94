"""A case's arrays as torch tensors, with the same strides, aliases and guards."""

import contextlib
import sys
import types
from typing import Any

import numpy as np

from tensorvet._dtypes import NOT_IN_NUMPY, Array, dtype, name_of


def require_device(tensors: str) -> None:
    import torch  # noqa: PLC0415

    if not tensors.startswith("torch:cuda"):
        return
    if not torch.cuda.is_available():
        raise ValueError(f"torch {torch.__version__} finds no CUDA device here")
    # The allocator has a pool for each size. The first case too is to get filled memory from them.
    for size in (1, 2 << 20):
        torch.empty(size, dtype=torch.uint8, device=tensors.partition(":")[2])


def dtype_name(torch_dtype: Any) -> str:
    return str(torch_dtype).removeprefix("torch.")


def torch_dtype(name: str) -> Any:
    import torch  # noqa: PLC0415

    return getattr(torch, name)


def from_numpy(array: Array) -> Any:
    return Bridge("torch").tensor(array, None)


def fill_free_gpu_memory(byte: int) -> None:
    """torch hands out freed blocks as they are, and one may hold an earlier run's right answer."""
    torch = sys.modules.get("torch")
    if not torch or not torch.cuda.is_initialized():
        return
    # A lost device is for the next call to report, and another allocator has no snapshot.
    with contextlib.suppress(RuntimeError):
        for segment in torch.cuda.memory_snapshot():
            for block in segment["blocks"]:
                if block["state"] == "inactive":
                    free = _gpu_bytes(block["address"], block["size"])
                    torch.as_tensor(free, device=f"cuda:{segment['device']}").fill_(byte)
        torch.cuda.synchronize()


def _gpu_bytes(address: int, size: int) -> object:
    interface = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}
    return types.SimpleNamespace(__cuda_array_interface__=interface)


def storage_bytes(tensor: Any) -> Array:
    import torch  # noqa: PLC0415

    return to_numpy(tensor.new_empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()))


def is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def to_numpy(tensor: Any) -> Array:
    import torch  # noqa: PLC0415

    name = dtype_name(tensor.dtype)
    tensor = tensor.detach().cpu().resolve_neg()
    if name not in NOT_IN_NUMPY:
        return np.asarray(tensor.numpy())
    bits = tensor.view(torch.int16 if name == "bfloat16" else torch.int8)
    return np.asarray(bits.numpy().view(dtype(name)))


class Bridge:
    """Sends each storage to the device once, and brings back what a function did to it."""

    def __init__(self, tensors: str, *, copies: bool = False) -> None:
        import torch  # noqa: PLC0415

        self._torch = torch
        self._copies = copies  # Even to the CPU.
        self._device = tensors.partition(":")[2] or "cpu"
        self._sent: dict[int, tuple[Any, Any]] = {}

    def tensor(self, array: Array, storage: Array | None) -> Any:
        """`storage` is the bytes that the array is a view of, if it is one of the case's inputs."""
        if storage is None:
            array = np.array(array, order="C")
            storage = array.reshape(-1).view(np.uint8)
        kind = torch_dtype(name_of(array.dtype))
        if not storage.size:
            return self._torch.empty(array.shape, dtype=kind, device=self._device)
        if storage.ctypes.data not in self._sent:
            host = self._torch.from_numpy(storage)
            self._sent[storage.ctypes.data] = host, host.to(self._device, copy=self._copies)
        strides = [stride // array.itemsize for stride in array.strides]
        offset = (array.ctypes.data - storage.ctypes.data) // array.itemsize
        return (
            self._sent[storage.ctypes.data][1].view(kind).as_strided(array.shape, strides, offset)
        )

    def write_back(self) -> None:
        for host, sent in self._sent.values():
            if sent is not host:
                host.copy_(sent)
