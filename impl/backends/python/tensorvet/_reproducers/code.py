"""Python source, built by writing what looks like it: `Code("np").add(x, 1)` is "np.add(x, 1)"."""

import keyword
import math
import re
from typing import Any

import numpy as np

from tensorvet._dtypes import NOT_IN_NUMPY, Array, name_of

_IN_A_REPRODUCER = """np io copy torch jax jnp lax mx ort f data actual expected bound session
    sum type F options ml_dtypes ctypes Path as_tensor list len range print float isinstance
    shares typical_error"""


class Code:
    """An expression that binds as tightly as a name does."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text

    def __getattr__(self, name: str) -> "Code":
        if name.startswith("__"):
            raise AttributeError(name)
        return Code(f"{self}.{name}")

    def __call__(self, *arguments: object, **keywords: object) -> "Code":
        parts = [*map(spelled, arguments)]
        for name, value in keywords.items():
            is_plain = name.isidentifier() and not keyword.iskeyword(name)
            parts.append(f"{name}={spelled(value)}" if is_plain else f"**{spelled({name: value})}")
        return Code(f"{self}({', '.join(parts)})")

    def __getitem__(self, index: object) -> "Code":
        parts = index if isinstance(index, tuple) and index else [index]
        return Code(f"{self}[{', '.join(map(_subscript, parts))}]")

    __iter__ = None  # Or __getitem__ would make it endless.

    def __mod__(self, other: object) -> "Code":
        return Code(f"({self} % {spelled(other)})")


NP = Code("np")


def _subscript(part: object) -> str:
    if not isinstance(part, slice):
        return spelled(part)
    ends = ["" if each is None else spelled(each) for each in (part.start, part.stop, part.step)]
    return ":".join(ends).removesuffix(":")


def _real(value: Any) -> str:
    if math.isfinite(value):
        return str(value)
    return "np.nan" if math.isnan(value) else "np.inf" if value > 0 else "-np.inf"


def spelled(value: object) -> str:
    if isinstance(value, np.ndarray):
        return str(array_code(value))
    if isinstance(value, float | np.floating):
        return _real(value)
    if isinstance(value, list | tuple):
        items = ", ".join(map(spelled, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{spelled(k)}: {spelled(v)}' for k, v in value.items())}}}"
    return str(value) if isinstance(value, Code | np.generic) else repr(value)


def dtype_code(name: str) -> Code:
    return Code(f"ml_dtypes.{name}" if name in NOT_IN_NUMPY else repr(name))


def array_code(array: Array) -> Code:
    name = name_of(array.dtype)
    if not array.size:
        return NP.zeros(array.shape, dtype_code(name))

    def nested(part: Any) -> object:
        return [*map(nested, part)] if part.ndim else part[()]

    return NP.array(nested(array.astype("f4") if name in NOT_IN_NUMPY else array), dtype_code(name))


class Names:
    """Identifiers for a case's names, which may be any text."""

    def __init__(self, taken: str = _IN_A_REPRODUCER) -> None:
        self._taken = set(taken.split())
        self._given: dict[str, Code] = {}

    def __getitem__(self, name: str) -> Code:
        if name not in self._given:
            self._given[name] = self.fresh(name)
        return self._given[name]

    def reserve(self, name: str) -> None:
        self._taken.add(name)

    def fresh(self, stem: str) -> Code:
        name = re.sub(r"^(?=\d|$)|\W", "_", stem, flags=re.ASCII)
        while name in self._taken or keyword.iskeyword(name):
            name += "_"
        self._taken.add(name)
        return Code(name)


def assignment(targets: object, value: object) -> str:
    return f"{targets} = {spelled(value)}"
