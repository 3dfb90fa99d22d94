"""Loads an adapter, and answers the harness until it hangs up."""

import faulthandler
import gc
import importlib
import os
import platform
import random
import shlex
import signal
import socket
import sys
import traceback
import types
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from tensorvet import _wire
from tensorvet._check import ONLY
from tensorvet._codec import Record
from tensorvet._errors import FaultError, UnstatedError, Unsupported
from tensorvet._frames import innermost_line
from tensorvet._functions import IN_WORKER
from tensorvet._imports import after_import
from tensorvet._memory import HeapFiller
from tensorvet._patience import clock
from tensorvet._pytorch.calls import SampledError
from tensorvet._pytorch.gpus import gpu
from tensorvet._registry import adapter, settings
from tensorvet._reproducers.functions import write_functions
from tensorvet._reproducers.script import Script
from tensorvet._runner import Run
from tensorvet._values import MAX_MESSAGE

_CHANNEL = 3  # kWorkerChannel in impl/runner/worker/wire.hpp.
_PACKAGE = Path(__file__).parent
_PACKAGES = {
    "onnxruntime": ["onnxruntime", "onnx"],
    "openvino": ["openvino", "onnx"],
    "mxnet": ["mxnet==1.9.1", "numpy<1.24"],
}
_USUAL_MODULES = "jax", "ml_dtypes", "onnx", "onnxruntime", "torch", "torchdata", "triton"


def _load_file(path: Path, predefined: Mapping[str, object] | None = None) -> types.ModuleType:
    """Not imported, so that no cached bytecode can stand in for a file that was just edited."""
    module = types.ModuleType("tensorvet_adapter")
    vars(module).update(predefined or {}, __file__=str(path))
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.parent))
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)  # noqa: S102
    return module


def _load_solution(path: Path, task: Path) -> types.ModuleType:
    gpu.choose()
    from tensorvet._tasks import solution  # noqa: PLC0415

    return solution.load(path, task, _load_file)


def _load(name: str) -> types.ModuleType:
    if not name.endswith(".py"):
        return importlib.import_module(f"tensorvet.adapters.{name}")
    module, _, adapter.only = settings.get(ONLY, "").partition(":")
    path = Path(name).absolute()
    # One worker traces a module and others run it, so each must draw the same parameters for it.
    random.seed(0)
    np.random.seed(0)
    after_import("torch", lambda torch: torch.default_generator.manual_seed(0))
    with gpu.loading(path.read_bytes()):
        if task := settings.get("against"):
            return _load_solution(path, Path(task))
        # A module in a package may have relative imports.
        return importlib.import_module(module) if "." in module else _load_file(path)


def _why_it_did_not_load(name: str, error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        lack = f"{name} needs the module {error.name}, which {sys.executable} does not have"
        missing = (error.name or "").partition(".")[0]
        # Any other name may be the user's own module, and a stranger's package.
        if name.endswith(".py") and missing not in _USUAL_MODULES:
            return f"{lack}; install it, or choose another interpreter with --python"
        packages = [missing] if name.endswith(".py") else _PACKAGES.get(name, [name])
        install = shlex.join([sys.executable, "-m", "pip", "install", *packages])
        return f"{lack}. Install it with\n  {install}\nor choose another interpreter with --python."
    if isinstance(error, Unsupported) or (
        not name.endswith(".py") and isinstance(error, ValueError)
    ):
        return f"{name}: {error}"
    if isinstance(error, UnstatedError) and "against" in settings:
        return f"{settings['against']} cannot be a reference: {_with_its_line(error)}"
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not Path(frame.filename).is_relative_to(_PACKAGE)]
    lines = traceback.format_list(theirs) + traceback.format_exception_only(error)
    return f"{name} raised an exception as it was loaded:\n{''.join(lines).rstrip()}"


def _with_its_line(error: BaseException) -> str:
    line = innermost_line(error)
    return f"{error} ({line})" if line else str(error)


def _traced(request: Record) -> Record:
    bindings = adapter.gradients if "is_backward" in request else adapter.operators
    trace = next(it.trace for it in bindings if it.op == request["kernel"] and it.trace)
    try:
        return trace(request)
    except Exception as error:  # noqa: BLE001
        is_ours = isinstance(error, UnstatedError | Unsupported)
        raised = "" if is_ours else f"it raises {type(error).__name__}: "
        return {"error": (raised + _with_its_line(error))[:MAX_MESSAGE]}


def _unsupported(reason: Unsupported) -> Record:
    return {"unsupported": str(reason)[:MAX_MESSAGE] or "it raised Unsupported"}


class _Worker:
    """A shipped adapter's module may replace `run_case` and `write_case` with its own."""

    def __init__(self, name: str) -> None:
        self.error = self.description = ""
        try:
            module = _load(name)
            if adapter.objects:
                from tensorvet._objects.hooks import bind_the_objects  # noqa: PLC0415

                bind_the_objects()
        except (Exception, SystemExit) as error:  # noqa: BLE001
            self.error = _why_it_did_not_load(name, error)
            return
        if why := adapter.why_unusable():
            self.error = f"{name} {why}"
        elif unread := settings._unread():
            self.error = f"{name} read no setting {unread[0]!r} as it was loaded"
        versions = [f"NumPy {np.__version__}", f"Python {platform.python_version()}"]
        if name.endswith(".py"):
            libraries = filter(None, map(sys.modules.get, ("torch", "triton")))
            versions[:0] = [f"{it.__name__} {it.__version__}" for it in libraries]
            versions[:0] = [gpu.description] * gpu.is_chosen
        if hasattr(module, "VERSIONS"):
            versions.insert(0, str(module.VERSIONS))
        self.description = ", ".join(versions)
        own = {} if name.endswith(".py") else vars(module)
        self._run_case = own.get("run_case", Run.run)
        self._write_case = own.get("write_case", write_functions)

    def reply_to(self, message: bytes) -> bytes:
        record = _wire.codec().decode("Request", message)
        if "trace" in record:
            return _wire.encode_trace(_traced(record["trace"]))
        try:
            request = _wire.request_of(record)
            if request.claim:
                return self._reproducer(request, request.claim)
            if "wants_feedback" in record and gpu.is_imitated:
                from tensorvet._cuda_host.runtime import with_feedback  # noqa: PLC0415

                outcome = with_feedback(lambda: self._outcome_of(Run(request)))
            else:
                outcome = self._outcome_of(Run(request))
        except Unsupported as reason:
            outcome = _unsupported(reason)
        if outcome.pop("may_be_spoilt", False):
            # A counter that a kernel resets at its end, say. The case's own tensors are gone.
            gc.collect()
            outcome["needs_new_worker"] = gpu.holds_a_kernels_writes()
        return _wire.encode_outcome(outcome)

    def _outcome_of(self, run: Run) -> Record:
        outcome: Record = {}
        try:
            self._run_case(run)
            outcome = _wire.values_record([run.values.get(name) for name in run.request.observe])
        except SampledError:
            pass
        except Unsupported as reason:
            outcome = _unsupported(reason)
        except FaultError as fault:
            failure = {"kind": fault.kind, "summary": str(fault), "signature": fault.signature}
            outcome = {"fault": failure}
        remarks = filter(None, (run.remark, run.notes.get("remark")))
        if run.sequence:
            outcome["shared"] = run.sequence.shared
        return run.notes | outcome | {"remark": "; ".join(remarks)}

    def _reproducer(self, request: _wire.Request, claim: _wire.Claim) -> bytes:
        script = Script(request, claim, self.description)
        try:
            self._write_case(Run(request), script)
        except Unsupported as reason:
            return _wire.encode_files({}, str(reason) or "the case cannot be written as a script")
        return _wire.encode_files(script.finish())


def main(name: str, setting_pairs: Sequence[str]) -> None:
    channel = socket.socket(fileno=_CHANNEL)
    channel.set_inheritable(False)
    clock.channel = channel
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGUSR1, all_threads=False, chain=True)  # Sent before a kill.
    np.seterr(all="ignore")  # Cases overflow on purpose.
    os.environ[IN_WORKER] = "1"
    sys.argv = [name]
    settings._assign(setting_pairs)
    _wire.codec()
    # A framework makes a million objects as it loads, and none is garbage.
    gc.disable()
    worker = _Worker(name)
    gc.freeze()
    gc.enable()
    channel.sendall(
        _wire.encode_greeting(worker.error, worker.description, watches_accesses=gpu.is_imitated)
    )
    heap = HeapFiller()
    with channel.makefile("rb") as requests:
        while header := requests.read(8):
            message = requests.read(int.from_bytes(header, "little"))
            heap.advance()
            channel.sendall(worker.reply_to(message))
