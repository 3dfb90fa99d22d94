"""torch.utils.cpp_extension's `load` and `load_inline`, for cuda-host."""

import collections
import fcntl
import functools
import hashlib
import inspect
import json
import os
import re
import shlex
import subprocess
import sys
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tensorvet._cuda_host import runtime
from tensorvet._cuda_host.forwarding import Extension
from tensorvet._errors import Unsupported
from tensorvet._patience import taking_long
from tensorvet._registry import settings

# Each stands for all of torch.
_HEADERS = """
    torch/extension.h torch/types.h torch/torch.h torch/all.h torch/library.h torch/script.h
    torch/python.h torch/cuda.h ATen/ATen.h ATen/AccumulateType.h ATen/Dispatch.h ATen/Functions.h
    ATen/OpMathType.h ATen/Operators.h ATen/TensorUtils.h ATen/core/Tensor.h ATen/cuda/Atomic.cuh
    ATen/cuda/CUDAContext.h ATen/cuda/CUDAContextLight.h ATen/cuda/Exceptions.h
    ATen/cuda/EmptyTensor.h c10/core/ScalarType.h
    c10/cuda/CUDAException.h c10/cuda/CUDAFunctions.h c10/cuda/CUDAGuard.h c10/cuda/CUDAStream.h
    c10/macros/Macros.h c10/util/BFloat16.h c10/util/Exception.h c10/util/Float8_e4m3fn.h
    c10/util/Half.h c10/util/Optional.h pybind11/pybind11.h pybind11/stl.h""".split()  # noqa: SIM905

_loaded: dict[Path, Extension] = {}
compilers: set[str] = set()  # As in "nvcc 13.0.88".
build_errors: list[str] = []  # Code may catch one, and go on without its kernel.


class BuildError(Unsupported, RuntimeError):
    """The source may be at fault, or use more of torch than our headers have."""


def _listed(given: Any) -> list[str]:
    return (
        [os.fspath(given)]
        if isinstance(given, str | os.PathLike)
        else [*map(os.fspath, given or [])]
    )


def _folder_for(*parts: object) -> Path:
    """The same in every run, since the cache of objects goes by a source's path too."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "tensorvet/extensions" / hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _write(path: Path, text: str) -> str:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        part = path.with_name(f"{path.name}.{os.getpid()}")
        part.write_text(text, encoding="utf-8")
        part.replace(path)
    return str(path)


@functools.cache
def _include_flags() -> list[str]:
    folder = _folder_for(_HEADERS)
    for header in _HEADERS:
        _write(folder / header, "#include <tensorvet_torch/all.hpp>\n")
    return [f"-I{folder}", f"-I{Path(__file__).resolve().with_name('include')}"]


def _flags(name: str, options: dict[str, Any]) -> list[str]:
    from torch.utils.cpp_extension import COMMON_NVCC_FLAGS  # noqa: PLC0415

    def words(option: str) -> list[str]:
        # torch hands them to a shell.
        return shlex.split(" ".join(_listed(options.get(option))))

    flags = [*_include_flags(), f"-DTORCH_EXTENSION_NAME={name}", *COMMON_NVCC_FLAGS]
    flags += [f"-I{Path(each).absolute()}" for each in _listed(options.get("extra_include_paths"))]
    flags += [each for each in words("extra_cflags") if each.startswith(("-D", "-I", "-U"))]
    flags += words("extra_cuda_cflags")
    flags += [each for each in words("extra_ldflags") if each.startswith(("-l", "-L"))]
    if not any(each.startswith(("-std", "--std")) for each in flags):
        flags.append("-std=c++17")
    if not _name_a_gpu(flags):
        for gpu in re.findall(r"\d+\.\d[af]?", os.environ.get("TORCH_CUDA_ARCH_LIST", "")):
            flags.append("-gencode=arch=compute_{0},code=compute_{0}".format(gpu.replace(".", "")))
    return [*flags, "-Xlinker=--wrap=__assert_fail,--wrap=exit"]


def _name_a_gpu(flags: list[str]) -> bool:
    return any(each.startswith(("-arch", "-gencode", "--gpu-arch", "--generate")) for each in flags)


def _build(sources: Sequence[str], flags: list[str]) -> Path:
    """Once in a run, by whichever process first needs it."""
    asked = settings.get("arch")
    wanted = asked or (not _name_a_gpu(flags) and f"sm_{runtime.architecture()}")
    arch = [f"arch={wanted}"] if wanted else []
    contents = [Path(source).read_bytes() for source in sources]
    stem = Path(os.environ["TENSORVET_SCRATCH"]) / _folder_for(sources, contents, flags, arch).name
    library, result = stem.with_suffix(".so"), stem.with_suffix(".json")
    with taking_long(), stem.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not result.exists():
            program = runtime.installation() / "bin/tensorvet"
            command = [str(program), "extension", "--", sources[0], str(library)]
            command += [f"flags={shlex.join([*flags, *sources[1:]])}", *arch]
            done = subprocess.run(command, capture_output=True, errors="replace", check=False)
            result.write_text(json.dumps([done.returncode, done.stdout, done.stderr]))
    status, answer, complaint = json.loads(result.read_text())
    if status != 0:
        build_errors.append(complaint.removeprefix("tensorvet: ").strip())
        raise BuildError(build_errors[-1])
    architecture, compiler = answer.splitlines()
    compilers.add(compiler)
    runtime.imitate(int(architecture))
    return library


def _load(name: str, sources: Sequence[str], options: dict[str, Any]) -> Any:
    library = _build([str(Path(each).absolute()) for each in sources], _flags(name, options))
    if library not in _loaded:
        try:
            _loaded[library] = Extension(name, library)
        except OSError as error:
            raise ImportError(str(error).removeprefix(f"{library}: ")) from None
    return _loaded[library].module if options["is_python_module"] else str(library)


def _with_its_lines(source: str, caller: types.FrameType) -> str:
    """Findings then name the line of the Python file that the source stands in."""
    path = Path(caller.f_code.co_filename).absolute()
    if not path.is_file() or not str(path).isprintable() or set(str(path)) & set('"\\'):
        return source
    places = collections.defaultdict(list)
    for number, line in enumerate(path.read_text(errors="replace").splitlines(), 1):
        places[line.strip()].append(number)
    lines = [(at, line.strip()) for at, line in enumerate(source.splitlines()) if line.strip()]
    firsts = collections.Counter(number - at for at, line in lines for number in places[line])
    first, matches = max(firsts.items(), key=lambda it: it[1], default=(0, 0))
    # An f-string or an escape changes some lines, and a part from elsewhere moves all that follow.
    return (
        f'#line {first} "{path}"\n{source}' if matches > 0.8 * len(lines) and first > 0 else source
    )


def _load_inline(options: dict[str, Any], caller: types.FrameType) -> Any:
    is_bare = options.get("no_implicit_headers")
    host = ["#include <torch/extension.h>"] * (not is_bare) + _listed(options["cpp_sources"])
    if options["functions"] is not None:
        host.append("PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {")
        host += [f'  m.def("{name}", {name});' for name in _listed(options["functions"])]
        host.append("}")
    device = ["#include <torch/types.h>", "#include <cuda.h>", "#include <cuda_runtime.h>"] * (
        not is_bare
    )
    device += [_with_its_lines(source, caller) for source in _listed(options["cuda_sources"])]
    folder = _folder_for(host, device)
    files = {"cuda.cu": device, "main.cpp": host}
    sources = [_write(folder / name, "\n".join([*parts, ""])) for name, parts in files.items()]
    return _load(options["name"], sources, options)


def _replacing(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def load(*arguments: Any, **keywords: Any) -> Any:
        bound = inspect.signature(original).bind(*arguments, **keywords)
        bound.apply_defaults()
        options = bound.arguments
        sources = _listed(options.get("sources"))
        if options.get("cuda_sources"):
            return _load_inline(options, sys._getframe(1))
        if any(source.endswith(".cu") for source in sources):
            return _load(options["name"], sources, options)
        with taking_long():
            return original(*arguments, **keywords)

    return load


def install(cpp_extension: Any) -> None:
    cpp_extension.load = _replacing(cpp_extension.load)
    cpp_extension.load_inline = _replacing(cpp_extension.load_inline)
