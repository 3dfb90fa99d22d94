"""The onnxruntime adapter, which also logs the seconds that the runtime takes."""

import importlib
import time
from pathlib import Path
from typing import Any

import tensorvet

_LOG = Path(tensorvet.settings["log"]).open("a", buffering=1)  # noqa: SIM115


def _timed(word: str, function: Any) -> Any:
    def timed(*arguments: Any) -> Any:
        start = time.perf_counter()
        try:
            return function(*arguments)
        finally:
            print(word, time.perf_counter() - start, file=_LOG)

    return timed


# It is loaded again after each crash.
_caller = _timed("import", importlib.import_module)("tensorvet.adapters.onnxruntime")._CALLER
_caller.function = _timed("call", _caller.function)
