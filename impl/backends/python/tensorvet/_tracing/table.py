"""The table of ATen's operators, and what an entry states one with."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from tensorvet._dtypes import ONNX_CODES
from tensorvet._errors import UnstatedError
from tensorvet._spec import Builder, Symbol
from tensorvet._torch import dtype_name

_BYTES_OF_A_SHORT = 2

# A case with a tensor of more is judged in pieces.
_ELEMENTS_OF_A_LARGE_TENSOR = 1 << 18

Statement = TypeVar("Statement", bound=Callable[..., Any])


@dataclass
class TensorType:
    dtype: Any
    shape: tuple[int, ...]


class Operand(Symbol):
    """A value of the spec that stands for a tensor, and so has a known type."""

    def __init__(
        self, symbol: Symbol, like: Any, *, is_exact: bool = False, is_short: bool = False
    ) -> None:
        super().__init__(symbol.builder, symbol.name)
        self.dtype = like.dtype
        self.shape: tuple[int, ...] = tuple(like.shape)
        self.rank = len(self.shape)
        self.is_exact = is_exact  # Its elements are an input's or a constant's, only moved.
        # They have at most 16 bits, whatever its dtype.
        self.is_short = is_short or self.dtype.itemsize <= _BYTES_OF_A_SHORT


class Writer(Builder):
    """The `g` of an entry."""

    def __init__(self, dtype: Any, *, for_gradient: bool) -> None:
        super().__init__()
        self.dtype = dtype  # Of the call.
        self.for_gradient = for_gradient
        self.has_free_ties = False
        self.constants: dict[str, Any] = {}
        self.result: Any = None  # What torch says the call gives, without values.
        self.updates: list[tuple[Operand, Symbol]] = []  # Of arguments that it changes besides.

    def constant(self, tensor: Any) -> Operand:
        name = f"constant_{len(self.constants)}"
        self.constants[name] = tensor.detach().cpu().contiguous()
        return Operand(Symbol(self, name), tensor, is_exact=True)

    def number(self, value: float, dtype: Any) -> Any:
        """A kernel may hold it wider than the data, which the bound of a cast admits."""
        if not dtype.is_floating_point:
            return self.constant(torch.tensor(value).to(dtype))
        wide = torch.tensor(value, dtype=torch.float64)
        narrow = wide.to(dtype)
        is_exact = math.isnan(value) or narrow.item() == value
        return self.cast(self.constant(narrow if is_exact else wide), dtype)

    def cast(self, x: Any, dtype: Any) -> Any:
        if not isinstance(x, Symbol):
            return self.number(x, dtype)
        if isinstance(x, Operand) and x.dtype == dtype:
            return x
        if dtype_name(dtype) not in ONNX_CODES:
            raise UnstatedError(f"the reference has no dtype {dtype_name(dtype)}")
        # torch's casts to 8 bits saturate only where the format has no infinity.
        saturates = {"saturate": 0} if dtype == torch.float8_e5m2 else {}
        cast = self.Cast(x, to=dtype_name(dtype), **saturates)
        if not isinstance(x, Operand):
            return cast
        return Operand(cast, TensorType(dtype, x.shape), is_short=x.is_short)

    def factor(self, x: Operand) -> Any:
        """A 16-bit kernel gives a tensor core 16 bits, though its reference has widened them."""
        if self.dtype not in (torch.float16, torch.bfloat16) or x.dtype != torch.float32:
            return x
        return x if x.is_short else self.cast(self.cast(x, self.dtype), x.dtype)

    def reshape(self, x: Symbol, before: Sequence[int], after: Sequence[int]) -> Any:
        """Spells out no extent that it need not, so that a large case can be cut along it."""
        if tuple(before) == tuple(after):
            return x
        if [n for n in before if n != 1] == [n for n in after if n != 1]:
            dropped, added = ([i for i, n in enumerate(s) if n == 1] for s in (before, after))
            x = self.Squeeze(x, dropped) if dropped else x
            return self.Unsqueeze(x, added) if added else x
        if 0 in after:
            return self.Reshape(x, [*after], allowzero=1)
        kept = 0
        while kept < min(len(before), len(after)) and before[kept] == after[kept]:
            kept += 1
        return self.Reshape(x, [0] * kept + [*after[kept:]])

    def filled(self, value: float, shape: Sequence[int], dtype: Any) -> Any:
        return self.broadcast(self.number(value, dtype), (), shape)

    def broadcast(self, x: Any, before: Sequence[int], after: Sequence[int]) -> Any:
        if tuple(before) == tuple(after):
            return x
        if math.prod(after) <= _ELEMENTS_OF_A_LARGE_TENSOR:
            return self.Expand(x, [*after])
        # Expand spells out its extents, and so could not be cut.
        padded = (1,) * (len(after) - len(before)) + tuple(before)
        for axis, (own, extent) in enumerate(zip(padded, after, strict=True)):
            if own != extent or (axis == 0 and len(before) < len(after)):
                line = torch.ones(extent, *[1] * (len(after) - 1 - axis), dtype=torch.bool)
                x = self.Where(self.constant(line), x, x)
        return x

    def slice(self, x: Symbol, axis: int, start: int, stop: int, step: int = 1) -> Any:
        return self.Slice(x, [start], [stop], [axis], [step])


@dataclass(frozen=True)
class Entry:
    """Its function takes `g`, the first argument, and then others by their names in ATen's schema.

    It returns a value for each result, or NotImplemented to have torch decompose the call.
    """

    state: Callable[..., Any]
    parameters: frozenset[str]
    promotes: bool  # Tensors arrive in the result's dtype.
    only_moves: bool


TABLE: dict[str, Entry] = {}


def aten(
    names: str, *, promotes: bool = False, only_moves: bool = False
) -> Callable[[Statement], Statement]:
    """An entry stands for every overload of these operators, in place and with `out` too."""

    def add(state: Statement) -> Statement:
        parameters = frozenset([*inspect.signature(state).parameters][2:])
        TABLE.update(dict.fromkeys(names.split(), Entry(state, parameters, promotes, only_moves)))
        return state

    return add


def axis_of(x: Operand, dim: int) -> int:
    return dim % max(x.rank, 1)
