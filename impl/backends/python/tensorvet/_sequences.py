"""Watches calls in a row: what their results share, and that earlier ones stay as they were."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from tensorvet import _torch
from tensorvet._errors import FaultError


def _bytes_of(result: Any) -> bytes:
    return (_torch.to_numpy(result) if _torch.is_tensor(result) else result).tobytes()


def _lies_in(result: Any, argument: Any) -> bool:
    """Each input has a storage of its own."""
    if _torch.is_tensor(result) and _torch.is_tensor(argument):
        return bool(result.untyped_storage().data_ptr() == argument.untyped_storage().data_ptr())
    first, second = [
        _torch.to_numpy(it) if _torch.is_tensor(it) else it for it in (result, argument)
    ]
    return bool(np.may_share_memory(first, second))


class Sequence:
    def __init__(self) -> None:
        self.shared: dict[str, str] = {}
        self.tensors: dict[str, Any] = {}  # Of the inputs, if the function takes torch's.
        self.bridge: _torch.Bridge | None = None
        self.kept: dict[str, Any] = {}  # For a binding of ours, from one call to the next.
        self.calls = 0
        self._results: dict[str, tuple[Any, bytes]] = {}

    def tensor_again(self, holder: str, values: Any) -> Any:
        tensor = self.tensors[holder]
        # torch counts each write, and a sound cache may go by that.
        if _bytes_of(tensor) != values.tobytes():
            tensor.copy_(_torch.from_numpy(values))
        return tensor

    def after_a_call(
        self, results: Mapping[str, Any], arguments: Mapping[str, Any], written: Container[str] = ()
    ) -> None:
        self.calls += 1
        for name, (result, contents) in self._results.items():
            if _bytes_of(result) != contents:
                summary = f"{name} had been returned, and call {self.calls} wrote over it"
                raise FaultError("memory", summary, "an earlier result is overwritten")
        for name, result in results.items():
            if (
                not (isinstance(result, np.ndarray) or _torch.is_tensor(result))
                or 0 in result.shape
            ):
                continue
            holder = next((it for it, x in arguments.items() if _lies_in(result, x)), None)
            if holder is None:
                self._results[name] = result, _bytes_of(result)
            elif holder not in written:
                self.shared[name] = holder
