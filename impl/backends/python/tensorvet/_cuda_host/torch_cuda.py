"""What takes the place of torch.cuda. There is one GPU."""

import contextlib
import functools
import re
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from tensorvet._cuda_host import graphs, runtime, streams, tensors
from tensorvet._errors import Unsupported

_torchs_compile = torch.compile
_WITHOUT_EFFECT = """_lazy_init init set_device empty_cache manual_seed
    manual_seed_all reset_peak_memory_stats graph_pool_handle"""
_OF_STREAMS = """Event ExternalStream Stream current_stream default_stream set_stream stream
    synchronize"""


class _Properties(types.SimpleNamespace):
    """Our own type, by which `unless_ours` knows that a missing property is our lack."""


class _Device(contextlib.nullcontext[None]):
    def __init__(self, *_: object) -> None:
        super().__init__()


def _giving(value: object) -> Callable[..., object]:
    return lambda *_, **__: value


def _compile(model: Any = None, **options: Any) -> Any:
    if model is None:
        return functools.partial(_compile, **options)
    compiled = functools.cache(lambda: _torchs_compile(model, **options))

    def call(*arguments: Any, **keywords: Any) -> Any:
        # Under the modes it would run the function as it is, and so pass for nothing.
        if tensors.is_imitating():
            raise Unsupported("torch.compile makes no GPU code on cuda-host")
        return compiled()(*arguments, **keywords)

    return call


def _within_the_modes(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def enter(*arguments: Any, **keywords: Any) -> Any:
        if not tensors.state.makes_on_the_device:
            return function(*arguments, **keywords)
        with tensors.imitating():
            return function(*arguments, **keywords)

    return enter


def unless_ours(error: Exception) -> Exception:
    """Code that needs more of CUDA than is imitated may well be right."""
    innermost = traceback.extract_tb(error.__traceback__)[-1].filename
    is_lacking = (
        type(getattr(error, "obj", None)).__module__.startswith(__package__)
        or innermost.startswith(str(Path(torch.cuda.__file__).parent))
        or re.search(r"CUDA driver|NVIDIA driver|No CUDA GPUs|libcuda\.so", str(error))
    )
    return Unsupported(f"cuda-host lacks what it needs: {error}") if is_lacking else error


def install() -> None:
    replacements = {
        "is_available": _giving(True),
        "device_count": _giving(1),
        "current_device": _giving(0),
        "get_device_name": lambda device=None: runtime.properties()["name"],
        "get_device_capability": lambda device=None: divmod(runtime.architecture(), 10),
        "get_device_properties": lambda device=None: _Properties(**runtime.properties()),
        "mem_get_info": lambda device=None: (runtime.properties()["total_memory"],) * 2,
        "is_bf16_supported": _giving(True),
        **{name: getattr(streams, name) for name in _OF_STREAMS.split()},
        "CUDAGraph": graphs.CUDAGraph,
        "graph": graphs.graph,
        "is_current_stream_capturing": graphs.is_capturing,
        "device": _Device,
        "device_of": _Device,
        **{
            name: _giving(0)
            for name in ("memory_allocated", "max_memory_allocated", "memory_reserved")
        },
        **{name: _giving(None) for name in _WITHOUT_EFFECT.split()},
    }
    for name, replacement in replacements.items():
        setattr(torch.cuda, name, replacement)
    torch._C._cuda_getCurrentRawStream = lambda device: streams.current_handle()
    node = torch.autograd.function.BackwardCFunction
    for name in vars(node).keys() & {"apply", "apply_boxed"}:
        setattr(node, name, _within_the_modes(getattr(node, name)))
    torch.compile = _compile
