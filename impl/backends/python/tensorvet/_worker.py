"""Loads an adapter, and answers the harness until it hangs up."""

import faulthandler
import importlib
import platform
import signal
import socket
import sys
import traceback
import types
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tensorvet import _wire
from tensorvet._memory import HeapFiller
from tensorvet._registry import bindings, gradient_bindings, settings
from tensorvet._runner import reply_to

_CHANNEL = 3  # kWorkerChannel in impl/harness/wire.hpp.


def _load_file(path: Path) -> types.ModuleType:
    """Not imported, so that no cached bytecode can stand in for a file that was just edited."""
    module = types.ModuleType("tensorvet_adapter")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.parent))
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)  # noqa: S102
    return module


def _load(adapter: str) -> types.ModuleType:
    if adapter.endswith(".py"):
        return _load_file(Path(adapter).absolute())
    return importlib.import_module(f"tensorvet.adapters.{adapter}")


def _why_it_did_not_load(adapter: str, error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        return (
            f"{adapter} needs the module {error.name}, which {sys.executable} does not have; "
            "install it, or choose another interpreter with --python"
        )
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if Path(frame.filename).parent != Path(__file__).parent]
    lines = traceback.format_list(theirs) + traceback.format_exception_only(error)
    return f"{adapter} raised an exception as it was loaded:\n{''.join(lines).rstrip()}"


def _start(adapter: str) -> tuple[str, str]:
    """An error or nothing, and the backend's description."""
    try:
        module = _load(adapter)
    except (Exception, SystemExit) as error:  # noqa: BLE001
        return _why_it_did_not_load(adapter, error), ""
    if not bindings and not gradient_bindings:
        return f'{adapter} binds no operator; decorate a function with @tensorvet.op("NAME")', ""
    if unread := settings._unread():
        return f"{adapter} read no setting {unread[0]!r} as it was loaded", ""
    versions = [f"NumPy {np.__version__}", f"Python {platform.python_version()}"]
    if hasattr(module, "VERSIONS"):
        versions.insert(0, str(module.VERSIONS))
    return "", ", ".join(versions)


def main(adapter: str, setting_pairs: Sequence[str]) -> None:
    channel = socket.socket(fileno=_CHANNEL)
    channel.set_inheritable(False)
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGUSR1, all_threads=False, chain=True)  # Sent before a kill.
    np.seterr(all="ignore")  # Cases overflow on purpose.
    sys.argv = [adapter]
    settings._assign(setting_pairs)
    error, description = _start(adapter)
    channel.sendall(_wire.encode_greeting(error, description))
    heap = HeapFiller()
    with channel.makefile("rb") as requests:
        while header := requests.read(8):
            message = requests.read(int.from_bytes(header, "little"))
            heap.advance()
            channel.sendall(reply_to(message))
