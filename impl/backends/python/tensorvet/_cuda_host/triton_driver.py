"""A driver under which Triton compiles as for a GPU, and launches its PTX on cuda-host."""

import ctypes
import itertools
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase
from triton.runtime import _allocation

from tensorvet._cuda_host import graphs, memory, runtime, streams, tensors
from tensorvet._frames import users_line
from tensorvet._pytorch.autotuning import run_once

_INTEGERS = {
    f"{sign}{bits}": getattr(ctypes, f"c_{'u' * (sign == 'u')}int{max(bits, 8)}")
    for sign in "iu"
    for bits in (1, 8, 16, 32, 64)
}
_FLOATS = {"fp32": ctypes.c_float, "f32": ctypes.c_float, "fp64": ctypes.c_double}
_SHORT_FLOATS = {"fp16": torch.float16, "bf16": torch.bfloat16}
# LLVM counts each line of such a block as one more of the source.
_INLINE_ASSEMBLY = re.compile(rb"// begin inline asm.*?// end inline asm", re.DOTALL)
_LOCATION = re.compile(rb"^\s*\.loc\s.*$", re.MULTILINE)
_TensorMap = ctypes.c_uint64 * 16


def _leaves(types: Any, values: Any) -> Iterator[tuple[str, Any]]:
    for kind, value in zip(types, values, strict=True):
        if isinstance(kind, tuple):
            yield from _leaves(kind, value)
        elif kind != "constexpr":
            yield kind, value


def _pointer(value: Any) -> Any:
    if value is None or isinstance(value, int):
        return ctypes.c_uint64(value or 0)
    if not isinstance(value, torch.Tensor):
        return ctypes.c_uint64(value.data_ptr())
    if not tensors.is_cuda(value) and value.numel() > 0:
        raise ValueError("Pointer argument cannot be accessed from Triton (cpu tensor?)")
    return ctypes.c_uint64(memory.address_of(value))


def _parameter(kind: str, value: Any) -> Any:
    if kind.startswith("*"):
        return _pointer(value)
    if kind in _SHORT_FLOATS:
        return ctypes.c_int16(
            torch.tensor(value, dtype=_SHORT_FLOATS[kind]).view(torch.int16).item()
        )
    return value if kind == "nvTmaDesc" else (_INTEGERS.get(kind) or _FLOATS[kind])(value)


class _Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self._types = [*source.signature.values()]
        self._metadata = metadata

    def _parameters(self, arguments: Sequence[Any]) -> Iterator[Any]:
        layouts = iter(getattr(self._metadata, "tensordesc_meta", None) or itertools.repeat(None))
        for kind, value in _leaves(self._types, arguments):
            if not kind.startswith("tensordesc"):
                yield _parameter(kind, value)
                continue
            from triton.backends.nvidia.driver import expand_signature, make_tensordesc_arg  # noqa: PLC0415

            layout = next(layouts)
            kinds = expand_signature([kind], layout and [layout], "nvTmaDesc")
            yield from map(_parameter, kinds, make_tensordesc_arg(value, layout, None))

    def __call__(self, x: int, y: int, z: int, stream: int, kernel: int, *rest: Any) -> None:
        _, _, _, _, *arguments = rest  # Metadata, and the hooks of a profiler.
        it, scratch = self._metadata, None
        if x * y * z == 0:
            return
        if size := x * y * z * it.num_ctas * it.global_scratch_size:
            scratch = _allocation._allocator.get()(size, it.global_scratch_align, stream)
        parameters = [*self._parameters(arguments), _pointer(scratch), _pointer(None)]
        sizes = (ctypes.c_uint32 * 6)(x, y, z, 32 * it.num_warps, it.num_ctas, it.shared)
        place = users_line(traceback.walk_stack(sys._getframe())).encode(errors="replace")

        # A graph's replay needs the tensors that the parameters point into.
        def launch(held: object = (arguments, scratch)) -> None:
            addresses = (ctypes.c_void_p * len(parameters))(*map(ctypes.addressof, parameters))
            runtime.require_success(
                runtime.library().tensorvet_launch(
                    kernel, sizes, it.launch_cooperative_grid, it.launch_pdl, addresses, place
                )
            )

        if graphs.is_capturing():
            graphs.record(launch)
        else:
            launch()


class _Utilities:
    """As the module that Triton's own driver builds against libcuda."""

    def __init__(self) -> None:
        self._ptx = b""
        self._is_gluon = False  # Its author lays out the threads, and answers for their races.

    def note_ptx(self, module: object, function: object, name: str, files: Any, key: str) -> None:
        """Triton hands over only a cubin."""
        ptx = Path(next(it for file, it in files.items() if file.endswith(".ptx"))).read_bytes()
        self._ptx = _INLINE_ASSEMBLY.sub(lambda found: _LOCATION.sub(b"", found[0]), ptx)

        self._is_gluon = any(file.endswith(".glir") for file in files)

    def load_binary(self, name: str, cubin: bytes, shared: int, device: int) -> tuple[int, ...]:
        kernel = runtime.library().tensorvet_add_kernel(
            name.encode(), self._ptx, cubin, len(cubin), not self._is_gluon
        )
        return kernel, kernel, 0, 0, runtime.properties()["max_threads_per_block"]

    def unload_module(self, module: int) -> None:
        """A module lasts as long as the machine."""

    def get_device_properties(self, device: int) -> dict[str, int]:
        it = runtime.properties()
        return {
            "max_shared_mem": it["shared_memory_per_block_optin"],
            "max_num_regs": it["regs_per_multiprocessor"],
            "multiprocessor_count": it["multi_processor_count"],
            "warpSize": it["warp_size"],
        }

    def fill_tma_descriptor_tiled(  # noqa: PLR0917
        self,
        address: int,
        swizzle: int,
        width: int,
        dtype: int,
        box: Sequence[int],
        shape: Sequence[int],
        strides: Sequence[int],
        padding: int,
    ) -> Any:
        def inner_first(kind: Any, values: Sequence[int]) -> Any:
            return (kind * len(shape))(*reversed(values))

        room = ctypes.create_string_buffer(2 * ctypes.sizeof(_TensorMap))
        encoded = _TensorMap.from_buffer(room, -ctypes.addressof(room) % ctypes.sizeof(_TensorMap))
        error = runtime.library().cuTensorMapEncodeTiled(
            encoded,
            dtype,
            len(shape),
            ctypes.c_void_p(address),
            inner_first(ctypes.c_uint64, shape),
            inner_first(ctypes.c_uint64, [width * stride for stride in strides[:-1]]),
            inner_first(ctypes.c_uint32, box),
            inner_first(ctypes.c_uint32, [1] * len(shape)),
            0,
            swizzle,
            0,
            padding,
        )
        if error:
            raise RuntimeError(f"CUDA refuses the tensor descriptor, with error {error}")
        return encoded


class _Driver(DriverBase):  # type: ignore[misc]
    launcher_cls = _Launcher
    utils = _Utilities()

    @classmethod
    def is_active(cls) -> bool:
        return True

    def map_python_to_cpp_type(self, kind: str) -> str:
        raise NotImplementedError("cuda-host builds no launcher")

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", runtime.architecture(), 32)

    def get_active_torch_device(self) -> Any:
        return memory.GPU

    def get_benchmarker(self) -> Callable[..., Any]:
        return run_once  # No time here says which configuration a GPU would choose.

    def get_device_interface(self) -> Any:
        return torch.cuda

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: int) -> None:
        """There is only one."""

    def get_current_stream(self, device: int | None = None) -> int:
        return streams.current_handle()

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return divmod(runtime.architecture(), 10)

    def get_empty_cache_for_benchmark(self) -> None:
        return None

    def clear_cache(self, cache: None) -> None:
        """The machine has none."""


def install() -> None:
    triton.runtime.driver.set_active(_Driver())
    triton.knobs.runtime.kernel_load_start_hook.add(_Driver.utils.note_ptx)
