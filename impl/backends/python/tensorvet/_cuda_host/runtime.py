"""cuda-host's runtime library. impl/gpu/runtime/preload/embedding.cpp has its functions."""

import ctypes
import json
import os
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_double, c_int, c_int64, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

Listener = ctypes.CFUNCTYPE(c_bool, c_char_p, c_char_p, c_char_p)

# The result, and then the parameters.
_SIGNATURES: dict[str, list[Any]] = {
    "imitate": [c_char_p, c_int],
    "properties": [c_char_p],
    "lend": [c_uint64, c_void_p, c_uint64, c_char_p, c_bool],
    "take_back": [None, c_uint64],
    "mark_operand": [None, c_uint64, c_uint64, c_uint64, c_char_p, c_int64, c_bool, c_bool],
    "mark_written": [None, c_uint64],
    "known_bytes": [c_char_p, c_uint64],
    "begin": [None, Listener, c_uint64, c_uint64, c_double, c_bool],
    "current_stream": [ctypes.POINTER(c_void_p)],
    "pooled_stream": [c_void_p],
    "has_streams": [c_bool],
    "touch": [None, c_uint64, c_uint64, c_bool, c_char_p],
    "has_sampled": [c_bool],
    "holds_a_kernels_writes": [c_bool],
    "finish": [c_char_p],
    "begin_feedback": [None],
    "end_feedback": [c_char_p],
    "add_kernel": [c_void_p, c_char_p, c_char_p, c_char_p, c_uint64, c_bool],
    "launch": [c_int, c_void_p, c_void_p, c_bool, c_bool, c_void_p, c_char_p],
}


def installation() -> Path:
    return Path(os.environ["TENSORVET_INSTALLATION"])


@cache
def library() -> ctypes.CDLL:
    # Under `tensorvet run` it logs what it finds. A worker listens for itself.
    os.environ.setdefault("TENSORVET_RUN_LOG", os.devnull)
    loaded = ctypes.CDLL(str(installation() / "lib/tensorvet/libtensorvet_cudart.so"))
    for name, (result, *parameters) in _SIGNATURES.items():
        function = getattr(loaded, f"tensorvet_{name}")
        function.restype, function.argtypes = result, parameters
    loaded.cudaGetErrorString.restype = c_char_p
    return loaded


def imitate(architecture: int) -> None:
    if problem := library().tensorvet_imitate(architecture):
        raise ValueError(problem.decode())
    properties.cache_clear()


@cache
def properties() -> dict[str, Any]:
    """By the names that torch gives them."""
    described: dict[str, Any] = json.loads(library().tensorvet_properties())
    return described


def architecture() -> int:
    number: int = 10 * properties()["major"] + properties()["minor"]
    return number


def with_feedback(run: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The outcome that `run` gives, with what its kernels and launchers did."""
    library().tensorvet_begin_feedback()
    try:
        outcome = run()
    finally:
        feedback = json.loads(library().tensorvet_end_feedback())
    return outcome | {"feedback": feedback}


def require_success(error: int) -> None:
    if error:
        raise RuntimeError(f"CUDA error: {library().cudaGetErrorString(error).decode()}")
