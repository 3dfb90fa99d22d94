"""ATen's operators that make, view and rearrange tensors."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from tensorvet._errors import UnstatedError
from tensorvet._tracing.table import Operand, Writer, aten, axis_of

_RELABELLING = """view _unsafe_view reshape _reshape_alias view_as reshape_as flatten unflatten
    squeeze unsqueeze"""


@aten(_RELABELLING, only_moves=True)
def _relabel(
    g: Writer,
    x: Operand,
    size: object = None,
    sizes: object = None,
    shape: object = None,
    stride: object = None,
    dim: object = None,
    start_dim: object = None,
    end_dim: object = None,
    other: object = None,
) -> Any:
    """The result's shape says all that the arguments do."""
    if g.result.dtype != x.dtype:
        raise UnstatedError("it reads the bits of one dtype as another")
    return g.reshape(x, x.shape, g.result.shape)


@aten("clone alias contiguous lift_fresh lift_fresh_copy resolve_conj resolve_neg", only_moves=True)
def _same(g: Writer, x: Operand) -> Any:
    return x


@aten("detach", only_moves=True)
def _detach(g: Writer, x: Operand) -> Any:
    if g.for_gradient and x.name not in g.constants:
        raise UnstatedError("no operator of the reference stops a gradient")
    return x


@aten("to _to_copy type_as")
def _to(g: Writer, x: Operand, other: object = None, copy: bool = False) -> Any:
    return g.cast(x, g.result.dtype)


@aten("copy")
def _copy(g: Writer, x: Operand, src: Any) -> Any:
    return _fill(g, x, src)


@aten("fill")
def _fill(g: Writer, x: Operand, value: Any) -> Any:
    if not isinstance(value, Operand):
        return g.filled(value, x.shape, x.dtype)
    shape = value.shape[max(value.rank - x.rank, 0) :]
    return g.broadcast(g.reshape(g.cast(value, x.dtype), value.shape, shape), shape, x.shape)


def _factory(names: str, number: float) -> None:
    @aten(names)
    def make(
        g: Writer,
        first: object,
        size: object = None,
        stride: object = None,
        fill_value: Any = number,
    ) -> Any:
        return g.filled(fill_value, g.result.shape, g.result.dtype)


# What a reference leaves unwritten, it must not return.
_factory("zeros zeros_like new_zeros zero empty empty_like new_empty empty_strided", 0)
_factory("ones ones_like new_ones full full_like new_full", 1)


@aten("expand expand_as broadcast_to", only_moves=True)
def _expand(
    g: Writer, x: Operand, size: object = None, other: object = None, implicit: bool = False
) -> Any:
    return g.broadcast(x, x.shape, g.result.shape)


@aten("repeat", only_moves=True)
def _repeat(g: Writer, x: Operand, repeats: list[int]) -> Any:
    padded = (1,) * (len(repeats) - x.rank) + x.shape
    return g.Tile(g.reshape(x, x.shape, padded), [*repeats]) if repeats else x


@aten("repeat_interleave", only_moves=True)
def _repeat_interleave(
    g: Writer, x: Operand, repeats: Any = None, dim: int | None = None, output_size: object = None
) -> Any:
    if not isinstance(repeats, int):
        raise UnstatedError("its repeats are a tensor")
    shape = (math.prod(x.shape),) if dim is None else x.shape
    axis = axis_of(x, dim or 0)
    positions = g.constant(torch.arange(shape[axis]).repeat_interleave(repeats))
    return g.Gather(g.reshape(x, x.shape, shape), positions, axis=axis)


@aten("permute", only_moves=True)
def _permute(g: Writer, x: Operand, dims: Sequence[int]) -> Any:
    order = [axis_of(x, dim) for dim in dims]
    return x if order == sorted(order) else g.Transpose(x, perm=order)


@aten("transpose t", only_moves=True)
def _transpose(g: Writer, x: Operand, dim0: int = 0, dim1: int = -1) -> Any:
    order = [*range(x.rank)]
    if order:
        order[dim0], order[dim1] = order[dim1], order[dim0]
    return _permute(g, x, order)


@aten("slice", only_moves=True)
def _slice(g: Writer, x: Operand, dim: int, start: int | None, end: int | None, step: int) -> Any:
    if g.result.shape == x.shape:
        return x
    return g.slice(x, dim, *slice(start, end, step).indices(x.shape[dim]))


@aten("select", only_moves=True)
def _select(g: Writer, x: Operand, dim: int, index: int) -> Any:
    index %= x.shape[dim]
    return g.Squeeze(g.slice(x, dim, index, index + 1), [dim])


@aten("split split_with_sizes unsafe_split unsafe_split_with_sizes", only_moves=True)
def _split(
    g: Writer, x: Operand, dim: int, split_size: object = None, split_sizes: object = None
) -> Any:
    parts, start = [], 0
    for part in g.result:
        parts.append(g.slice(x, dim, start, start := start + part.shape[dim]))
    return parts


@aten("unbind", only_moves=True)
def _unbind(g: Writer, x: Operand, dim: int) -> Any:
    return [_select(g, x, dim, index) for index in range(x.shape[dim])]


@aten("cat", promotes=True)
def _cat(g: Writer, tensors: list[Operand], dim: int) -> Any:
    # torch passes over an empty vector, whatever the others' rank.
    parts = [x for x in tensors if x.shape != (0,)] or tensors[:1]
    return g.Concat(*parts, axis=dim % parts[0].rank)


@aten("stack", promotes=True)
def _stack(g: Writer, tensors: list[Operand], dim: int) -> Any:
    return g.Concat(*[g.Unsqueeze(x, [dim]) for x in tensors], axis=dim)


@aten("flip", only_moves=True)
def _flip(g: Writer, x: Operand, dims: list[int]) -> Any:
    flipped = x
    for dim in dims if x.rank > 0 and 0 not in x.shape else []:
        flipped = g.slice(flipped, dim, -1, -x.shape[dim] - 1, -1)
    return flipped


@aten("constant_pad_nd")
def _pad(g: Writer, x: Operand, pad: list[int], value: float) -> Any:
    padded = x
    for i, (before, after) in enumerate(zip(pad[::2], pad[1::2], strict=True)):
        axis = x.rank - 1 - i
        if before < 0 or after < 0:
            padded = g.slice(padded, axis, max(-before, 0), x.shape[axis] + min(after, 0))
        if before > 0 or after > 0:
            padded = g.Pad(
                padded, [max(before, 0), max(after, 0)], g.number(value, x.dtype), [axis]
            )
    return padded


def _positions(g: Writer, rows: int, columns: int, diagonal: int) -> tuple[Operand, Operand]:
    """As a mask, and not as Trilu, since a large case can be cut along both of its axes."""
    return g.constant(torch.arange(rows)[:, None] + diagonal), g.constant(torch.arange(columns))


@aten("triu", only_moves=True)
def _triu(g: Writer, x: Operand, diagonal: int) -> Any:
    is_kept = g.LessOrEqual(*_positions(g, x.shape[-2], x.shape[-1], diagonal))
    return g.Where(is_kept, x, g.number(0, x.dtype))


@aten("tril", only_moves=True)
def _tril(g: Writer, x: Operand, diagonal: int) -> Any:
    is_kept = g.GreaterOrEqual(*_positions(g, x.shape[-2], x.shape[-1], diagonal))
    return g.Where(is_kept, x, g.number(0, x.dtype))


@aten("diag_embed", only_moves=True)
def _diag_embed(g: Writer, x: Operand, offset: int, dim1: int, dim2: int) -> Any:
    rank = x.rank + 1
    if (offset, dim1 % rank, dim2 % rank) != (0, rank - 2, rank - 1):
        return NotImplemented
    is_kept = g.Equal(*_positions(g, x.shape[-1], x.shape[-1], 0))
    return g.Where(is_kept, g.Unsqueeze(x, [-1]), g.number(0, x.dtype))
