"""torch's CUDA, on cuda-host. Only a process that is to imitate a GPU imports this.

A tensor "on the GPU" is a CPU tensor whose storage has an address on the imitated device too. So
torch's own operators run on the CPU, and kernels run on the machine, over the same bytes.
"""

import atexit
import contextlib
import importlib
from functools import cache

from tensorvet._cuda_host import extensions, runtime, tensors, torch_cuda
from tensorvet._imports import after_import

_for_ever = contextlib.ExitStack()


@cache
def install() -> None:
    """Code then finds a GPU in torch.cuda. It can use it within `tensors.imitating()`."""
    runtime.library()
    torch_cuda.install()
    after_import("torch.utils.cpp_extension", extensions.install)
    after_import("triton", lambda _: importlib.import_module(f"{__name__}.triton_driver").install())


def install_for_a_program() -> None:
    """For `tensorvet run`: the modes last as long as the main thread does."""
    install()
    _for_ever.enter_context(tensors.imitating())
    atexit.register(_for_ever.close)
