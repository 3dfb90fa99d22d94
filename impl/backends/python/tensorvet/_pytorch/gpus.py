"""What "cuda" means in this worker: a GPU where there is one, and otherwise cuda-host."""

import contextlib
import importlib
import re
from collections.abc import Iterator
from typing import Any

from tensorvet._imports import after_import
from tensorvet._registry import settings
from tensorvet._torch import require_device


class Gpu:
    def __init__(self) -> None:
        self.is_chosen = False
        self.is_imitated = False
        self.description = ""
        self._loading = contextlib.ExitStack()

    def choose(self, tensors: str = "torch:cuda") -> None:
        import torch  # noqa: PLC0415

        if self.is_chosen:
            return
        # An adapter may have a meaning of its own for any other value.
        asked = settings.get("device")
        if asked == "cuda-host" or (asked != "cuda" and not torch.cuda.is_available()):
            self._imitate()
        else:
            require_device(tensors)
            self.description = torch.cuda.get_device_name()
        self.is_chosen = True
        after_import(
            "triton", lambda _: importlib.import_module("tensorvet._pytorch.autotuning").install()
        )

    def _imitate(self) -> None:
        from tensorvet import _cuda_host  # noqa: PLC0415

        _cuda_host.install()
        self.is_imitated = True
        self._runtime: Any = _cuda_host.runtime
        if arch := settings.get("arch"):
            if not (number := re.fullmatch(r"sm_(\d+)[af]?", arch)):
                raise ValueError(f"arch is a GPU such as sm_90, not {arch!r}")
            self._runtime.imitate(int(number[1]))
        self._loading.enter_context(_cuda_host.tensors.imitating())

    @contextlib.contextmanager
    def loading(self, source: bytes) -> Iterator[None]:
        """A file may build an extension, or put a tensor on the GPU, before its first binding."""
        with self._loading:
            if b"torch:cuda" in source:
                after_import("torch", lambda _: self.choose())
            yield
        if self.is_imitated:
            from tensorvet._cuda_host.extensions import compilers  # noqa: PLC0415

            hardware = f"cuda-host, on the CPU as sm_{self._runtime.architecture()}"
            self.description = ", ".join([hardware, *compilers])

    def holds_a_kernels_writes(self) -> bool:
        return bool(self._runtime.library().tensorvet_holds_a_kernels_writes())


gpu = Gpu()
