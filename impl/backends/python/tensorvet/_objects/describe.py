"""An object's state and its batches as lines of text, which the harness compares."""

import hashlib
import inspect
import numbers
import random
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tensorvet._torch import dtype_name, is_tensor

_SHOWN = 60
_DEEPEST = 10


def shortened(text: str) -> str:
    """What follows a tab is compared, and not shown."""
    if len(text) <= _SHOWN:
        return text
    return f"{text[:_SHOWN]}...\t{hashlib.sha256(text.encode()).hexdigest()[:16]}"


def plain(value: Any, depth: int = 0) -> Any:
    """Numbers, strings, lists and dicts. A whole number is an int, whatever held it."""
    if depth > _DEEPEST:
        return ...
    if hasattr(value, "__array__") or hasattr(value, "__array_interface__"):
        # Flags become numbers, as loading may make them.
        dense = value.to_dense() if is_tensor(value) else np.asarray(value)
        value = (dense * 1 if dtype_name(dense.dtype) == "bool" else dense).tolist()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, Mapping):
        return {str(key): plain(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple | deque):
        return [plain(each, depth + 1) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    return plain(vars(value), depth + 1) if hasattr(value, "__dict__") else value


def _state_of_a_generator(value: Any) -> Any:
    if isinstance(value, random.Random):
        return value.getstate()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    is_one = isinstance(value, np.random.RandomState) or type(value).__name__ == "Generator"
    return value.get_state() if is_one and hasattr(value, "get_state") else None


def _is_simple(value: object) -> bool:
    if isinstance(value, list | tuple | deque):
        return all(isinstance(each, numbers.Number | str) for each in value)
    return is_tensor(value) or isinstance(
        value, numbers.Number | str | bytes | set | frozenset | np.ndarray | np.generic | None
    )


class Describer:
    def __init__(self, names: Mapping[int, str], *, tells_dtypes: bool) -> None:
        """`names` are those of objects, by their ids, that are described elsewhere."""
        self._names, self._tells_dtypes = names, tells_dtypes
        self._open: set[int] = set()

    def text(self, roots: Mapping[str, Any]) -> bytes:
        lines = [line for name, root in roots.items() for line in self._lines(name, root)]
        return "".join(lines).encode(errors="replace")

    def _lines(self, path: str, value: Any) -> Iterator[str]:
        if (generator := _state_of_a_generator(value)) is not None:
            digest = hashlib.sha256(repr(plain(generator)).encode()).hexdigest()
            yield f"{path}\tthe generator's state {digest[:6]}\t{digest}\n"
        elif _is_simple(value):
            kind = f"{dtype_name(value.dtype)} " if self._tells_dtypes and is_tensor(value) else ""
            yield f"{path}\t{kind}{shortened(repr(plain(value)))}\n"
        elif id(value) not in self._open and len(self._open) < _DEEPEST:
            self._open.add(id(value))
            for name, each in self._members(value):
                if id(each) not in self._names:
                    yield from self._lines(path + name, each)
            self._open.remove(id(value))

    def _members(self, value: Any) -> list[tuple[str, Any]]:
        if isinstance(value, Mapping):
            return [(self._key(key), each) for key, each in value.items()]
        if isinstance(value, list | tuple | deque):
            items = [(f"[{at}]", each) for at, each in enumerate(value)]
            return [*items, (".maxlen", value.maxlen)] if isinstance(value, deque) else items
        if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
            return []
        return self._members(getattr(value, "__dict__", {}))

    def _key(self, key: object) -> str:
        if isinstance(key, str) and key.isidentifier():
            return f".{key}"
        return f"[{self._names.get(id(key)) or repr(plain(key))}]"
