"""ATen's operators that take or put elements by their positions."""

import math
from typing import Any

import torch

from tensorvet._errors import UnstatedError
from tensorvet._spec import Symbol
from tensorvet._tracing.table import Operand, Writer, aten, axis_of

# Each result is one of the first argument's elements, or zero, at a place that no value decides.
# Run on the elements' positions, such an operator says for itself what it does.
REARRANGING = frozenset(
    """roll unfold diagonal diag_embed pixel_shuffle pixel_unshuffle channel_shuffle im2col rot90
    reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d
    replication_pad3d upsample_nearest1d upsample_nearest2d upsample_nearest3d""".split()  # noqa: SIM905
)
_MOST_POSITIONS = 1 << 24


def numbered(shape: tuple[int, ...]) -> Any:
    """From 1, and as floats, which every operator takes."""
    if math.prod(shape) > _MOST_POSITIONS:
        raise UnstatedError(f"it is stated element by element, and {[*shape]} has too many")
    return torch.arange(1, math.prod(shape) + 1, dtype=torch.float64).view(shape)


def _flat(g: Writer, x: Operand) -> Any:
    return g.reshape(x, x.shape, [math.prod(x.shape)])


def taken(g: Writer, x: Operand, numbers: Any) -> Any:
    with_zero = g.Concat(g.filled(0, [1], x.dtype), _flat(g, x), axis=0)
    return g.Gather(with_zero, g.constant(numbers.long()))


def put(g: Writer, x: Operand, numbers: Any, values: Symbol) -> Any:
    count = numbers.numel()
    positions = g.constant(numbers.long().reshape(count) - 1)
    whole = g.ScatterElements(_flat(g, x), positions, g.reshape(values, numbers.shape, [count]))
    return g.reshape(whole, [math.prod(x.shape)], x.shape)


def put_slice(g: Writer, x: Operand, axis: int, span: range, values: Symbol) -> Any:
    if span.step == 1:
        before, after = g.slice(x, axis, 0, span.start), g.slice(x, axis, span.stop, x.shape[axis])
        return g.Concat(before, values, after, axis=axis)
    sources = torch.arange(x.shape[axis])
    sources[span.start : span.stop : span.step] = x.shape[axis] + torch.arange(len(span))
    return g.Gather(g.Concat(x, values, axis=axis), g.constant(sources), axis=axis)


def _as_index(g: Writer, index: Operand) -> Any:
    return index if index.dtype in (torch.int64, torch.int32) else g.cast(index, torch.int64)


@aten("embedding", only_moves=True)
def _embedding(g: Writer, weight: Operand, indices: Operand, padding_idx: int, sparse: bool) -> Any:
    if g.for_gradient and padding_idx >= 0:
        raise UnstatedError("its padding_idx stops a gradient")
    return g.Gather(weight, indices)


@aten("index_select", only_moves=True)
def _index_select(g: Writer, x: Operand, dim: int, index: Operand) -> Any:
    return g.Gather(x, _flat(g, index), axis=dim) if x.rank > 0 else x


def _within(g: Writer, x: Operand, shape: tuple[int, ...], but: int | None = None) -> Any:
    """torch lets an index be shorter than the tensor beside it."""
    cut = x
    for axis, extent in enumerate(shape):
        if axis != but and extent != x.shape[axis]:
            cut = g.slice(cut, axis, 0, extent)
    return cut


@aten("gather", only_moves=True)
def _gather(g: Writer, x: Operand, dim: int, index: Operand, sparse_grad: bool) -> Any:
    if x.rank == 0 or x.rank != index.rank:
        raise UnstatedError("its operands differ in rank, or have none")
    return g.GatherElements(
        _within(g, x, index.shape, axis_of(x, dim)), _as_index(g, index), axis=dim
    )


def _scattering(name: str, reduction: str) -> None:
    @aten(name)
    def scatter(
        g: Writer, x: Operand, dim: int, index: Operand, src: Any = None, value: Any = None
    ) -> Any:
        if x.rank == 0 or x.rank != index.rank:
            raise UnstatedError("its operands differ in rank, or have none")
        is_a_number = src is None
        updates = (
            g.filled(value, index.shape, x.dtype) if is_a_number else _within(g, src, index.shape)
        )
        return g.ScatterElements(x, _as_index(g, index), updates, axis=dim, reduction=reduction)


_scattering("scatter", "none")
_scattering("scatter_add", "add")


def _joined(g: Writer, x: Operand, indices: list[Operand | None]) -> tuple[list[int], Any, Any]:
    """The axes that are indexed, the indices along one last axis, and the shape before that."""
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    given = [index for index in indices if index is not None]
    if any(index.dtype in (torch.bool, torch.uint8) for index in given):
        raise UnstatedError("a mask decides its shape")
    shape = [*torch.broadcast_shapes(*[index.shape for index in given])]
    columns = [g.Unsqueeze(g.Expand(g.cast(it, torch.int64), shape), [-1]) for it in given]
    return axes, g.Concat(*columns, axis=-1), shape


def _first(axes: list[int], rank: int) -> list[int]:
    return [*axes, *(axis for axis in range(rank) if axis not in axes)]


def _in_place_of(axes: list[int], count: int, rank: int) -> list[int]:
    """Puts the indices' axes where torch does: where they were, if they were side by side."""
    before = axes[0] if axes[-1] - axes[0] + 1 == len(axes) else 0
    return [*range(count, count + before), *range(count), *range(count + before, rank)]


@aten("index _unsafe_index", only_moves=True)
def _index(g: Writer, x: Operand, indices: list[Operand | None]) -> Any:
    given = [(axis, index) for axis, index in enumerate(indices) if index is not None]
    if len(given) == 1 and given[0][1].dtype not in (torch.bool, torch.uint8):
        return g.Gather(x, _as_index(g, given[0][1]), axis=given[0][0])
    axes, joined, shape = _joined(g, x, indices)
    gathered = g.GatherND(g.Transpose(x, perm=_first(axes, x.rank)), joined)
    order = _in_place_of(axes, len(shape), g.result.dim())
    return g.Transpose(gathered, perm=order) if order else gathered


@aten("index_put")
def _index_put(
    g: Writer, x: Operand, indices: list[Operand | None], values: Operand, accumulate: bool
) -> Any:
    mask = indices[0]
    if len(indices) == 1 and mask is not None and mask.dtype == torch.bool and values.rank == 0:
        spread = g.reshape(mask, mask.shape, mask.shape + (1,) * (x.rank - mask.rank))
        return g.Where(spread, x + values if accumulate else values, x)
    axes, joined, shape = _joined(g, x, indices)
    first = _first(axes, x.rank)
    ours = [*shape, *(x.shape[axis] for axis in first[len(axes) :])]
    order = _in_place_of(axes, len(shape), len(ours))
    updates = g.Expand(g.cast(values, x.dtype), [ours[axis] for axis in order])
    if order:
        updates = g.Transpose(updates, perm=[order.index(axis) for axis in range(len(order))])
    reduction = "add" if accumulate else "none"
    whole = g.ScatterND(g.Transpose(x, perm=first), joined, updates, reduction=reduction)
    return g.Transpose(whole, perm=[first.index(axis) for axis in range(x.rank)])


@aten("one_hot")
def _one_hot(g: Writer, x: Operand, num_classes: int) -> Any:
    classes = g.constant(torch.arange(num_classes))
    return g.Cast(g.Equal(g.Unsqueeze(x, [-1]), classes), to="int64")
