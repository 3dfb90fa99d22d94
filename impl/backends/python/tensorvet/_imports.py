"""Changes a module of someone else's as soon as it is imported, and never imports it for that."""

import importlib.abc
import importlib.util
import sys
from collections.abc import Callable
from typing import Any


class _Watch(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, then: Callable[[Any], object]) -> None:
        self._name, self._then = name, then

    def find_spec(self, name: str, path: object, target: object = None) -> Any:
        if name != self._name:
            return None
        sys.meta_path.remove(self)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            # Code may only be asking whether there is such a module.
            sys.meta_path.insert(0, self)
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_tell(module: Any) -> None:
                execute(module)
                self._then(module)

            spec.loader.exec_module = execute_and_tell
        return spec


def after_import(name: str, then: Callable[[Any], object]) -> None:
    """Of several for one module, the earliest comes first."""
    if name in sys.modules:
        then(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Watch(name, then))
