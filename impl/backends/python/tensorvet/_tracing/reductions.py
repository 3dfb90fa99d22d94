"""ATen's reductions, scans and losses."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from tensorvet._errors import UnstatedError
from tensorvet._tracing.table import Operand, Writer, aten, axis_of

Dim = int | Sequence[int] | None
_MEAN, _SUM = 1, 2  # ATen's numbers for the reduction of a loss.


def _axes(x: Operand, dim: Dim) -> list[int]:
    listed = [dim] if isinstance(dim, int) else dim or range(x.rank)
    return sorted(axis_of(x, each) for each in listed) if x.rank > 0 else []


def _reduce(g: Writer, op: str, x: Any, axes: list[int], keepdim: bool) -> Any:
    return getattr(g, op)(x, axes, keepdims=int(keepdim), noop_with_empty_axes=int(not axes))


def _reduction(names: str, op: str) -> None:
    @aten(names, promotes=True)
    def reduce(g: Writer, x: Operand, dim: Dim = None, keepdim: bool = False) -> Any:
        return _reduce(g, op, x, _axes(x, dim), keepdim)


_reduction("sum", "ReduceSum")
_reduction("mean", "ReduceMean")
_reduction("prod", "ReduceProd")
_reduction("logsumexp", "ReduceLogSumExp")


def _extreme(name: str, op: str, position: str) -> None:
    @aten(f"a{name}")
    def extreme(g: Writer, x: Operand, dim: Dim = None, keepdim: bool = False) -> Any:
        axes = _axes(x, dim)
        if not (g.for_gradient and x.is_exact):
            return _reduce(g, op, x, axes, keepdim)
        # torch shares a gradient evenly among ties.
        wins = g.cast(g.Equal(x, _reduce(g, op, x, axes, True)), x.dtype)
        return _reduce(
            g, "ReduceSum", x * wins / _reduce(g, "ReduceSum", wins, axes, True), axes, keepdim
        )

    @aten(f"arg{name}")
    def where(g: Writer, x: Operand, dim: int | None = None, keepdim: bool = False) -> Any:
        numbers = g.cast(x, torch.uint8) if x.dtype == torch.bool else x
        if dim is not None and x.rank > 0:
            return getattr(g, position)(numbers, axis=dim, keepdims=int(keepdim))
        found = getattr(g, position)(g.reshape(numbers, x.shape, [math.prod(x.shape)]), axis=0)
        return g.reshape(found, [1], g.result.shape)

    @aten(name)
    def both(
        g: Writer, x: Operand, dim: int | None = None, keepdim: bool = False, other: Any = None
    ) -> Any:
        if other is not None:
            return NotImplemented
        if dim is None:
            return extreme(g, x)
        if x.rank == 0:
            return x, g.number(0, torch.int64)
        if not (g.for_gradient and x.is_exact):
            return extreme(g, x, dim, keepdim), where(g, x, dim, keepdim)
        # And here it gives all of it to the first.
        value = g.GatherElements(x, where(g, x, dim, keepdim=True), axis=dim)
        return value if keepdim else g.Squeeze(value, [dim]), where(g, x, dim, keepdim)


_extreme("max", "ReduceMax", "ArgMax")
_extreme("min", "ReduceMin", "ArgMin")


def _quantifier(name: str, op: str) -> None:
    @aten(name)
    def quantify(g: Writer, x: Operand, dim: Dim = None, keepdim: bool = False) -> Any:
        axes = [] if dim == [] else _axes(x, dim)
        return g.cast(_reduce(g, op, g.cast(x, torch.bool), axes, keepdim), g.result.dtype)


_quantifier("any", "ReduceMax")
_quantifier("all", "ReduceMin")


def _moments(name: str) -> None:
    @aten(name)
    def moments(
        g: Writer,
        x: Operand,
        dim: Dim = None,
        keepdim: bool = False,
        correction: float | None = None,
        unbiased: bool = True,
    ) -> Any:
        axes = _axes(x, dim)
        count = math.prod(x.shape[axis] for axis in axes)
        lost = int(unbiased) if correction is None else correction
        squares = _reduce(
            g, "ReduceSumSquare", x - _reduce(g, "ReduceMean", x, axes, True), axes, keepdim
        )
        spread = squares / g.number(max(count - lost, 0), x.dtype)
        spread = g.Sqrt(spread) if name.startswith("std") else spread
        return (spread, _reduce(g, "ReduceMean", x, axes, keepdim)) if "mean" in name else spread


for _name in ("var", "std", "var_mean", "std_mean"):
    _moments(_name)


@aten("linalg_vector_norm norm", promotes=True)
def _norm(
    g: Writer,
    x: Operand,
    ord: float = 2,
    p: float | None = None,
    dim: Dim = None,
    keepdim: bool = False,
) -> Any:
    power, axes = ord if p is None else p, _axes(x, dim)
    if power in (1, 2):
        return _reduce(g, f"ReduceL{int(power)}", x, axes, keepdim)
    if math.isinf(power):
        return _reduce(g, "ReduceMax" if power > 0 else "ReduceMin", g.Abs(x), axes, keepdim)
    if power == 0:
        return _reduce(g, "ReduceSum", g.Abs(g.Sign(x)), axes, keepdim)
    total = _reduce(g, "ReduceSum", g.Pow(g.Abs(x), g.number(power, x.dtype)), axes, keepdim)
    return g.Pow(total, g.number(1 / power, x.dtype))


def _normalizing(names: str, op: str) -> None:
    @aten(names, promotes=True)
    def normalize(g: Writer, x: Operand, dim: int, half_to_float: bool = False) -> Any:
        shape = x.shape or (1,)
        return g.reshape(getattr(g, op)(g.reshape(x, x.shape, shape), axis=dim), shape, x.shape)


_normalizing("softmax _softmax", "Softmax")
_normalizing("log_softmax _log_softmax", "LogSoftmax")


@aten("cumsum", promotes=True)
def _cumsum(g: Writer, x: Operand, dim: int) -> Any:
    return g.CumSum(x, dim) if x.rank > 0 else x


@aten("cumprod", promotes=True)
def _cumprod(g: Writer, x: Operand, dim: int) -> Any:
    """As one product for each result, whose bound holds for any order."""
    if x.rank == 0:
        return x
    axis = axis_of(x, dim)
    trailing = (1,) * (x.rank - 1 - axis)
    positions = torch.arange(x.shape[axis])
    last, factor = (g.constant(positions.view(-1, *ones, *trailing)) for ones in ((1,), ()))
    factors = g.Where(g.LessOrEqual(factor, last), g.Unsqueeze(x, [axis]), 1)
    return _reduce(g, "ReduceProd", factors, [axis + 1], keepdim=False)


@aten("topk")
def _topk(g: Writer, x: Operand, k: int, dim: int, largest: bool, sorted: bool) -> Any:
    if not sorted:
        raise UnstatedError("with sorted=False, its order is open")
    if x.rank == 0:
        return x, g.number(0, torch.int64)
    g.has_free_ties = True
    return g.TopK(x, [k], axis=dim, largest=int(largest), outputs=2)


@aten("sort")
def _sort(g: Writer, x: Operand, dim: int, descending: bool, stable: bool | None = None) -> Any:
    if x.rank == 0 or x.shape[dim] == 0:
        return x, g.filled(0, x.shape, torch.int64)
    g.has_free_ties = g.has_free_ties or not stable
    return g.TopK(x, [x.shape[dim]], axis=dim, largest=int(descending), outputs=2)


def _loss(g: Writer, each: Any, reduction: int) -> Any:
    ops = {_MEAN: g.ReduceMean, _SUM: g.ReduceSum}
    return ops[reduction](each, keepdims=0) if reduction in ops else each


@aten("mse_loss", promotes=True)
def _mse_loss(g: Writer, x: Operand, target: Operand, reduction: int) -> Any:
    error = x - target
    return _loss(g, error * error, reduction)


def _huber(g: Writer, x: Operand, target: Operand, delta: float) -> Any:
    """With no comparison, which rounding could leave open."""
    error = g.Abs(x - target)
    near = g.Min(error, g.number(delta, x.dtype))
    return near * (error - near / 2)


@aten("huber_loss", promotes=True)
def _huber_loss(g: Writer, x: Operand, target: Operand, reduction: int, delta: float) -> Any:
    return _loss(g, _huber(g, x, target, delta), reduction)


@aten("smooth_l1_loss", promotes=True)
def _smooth_l1_loss(g: Writer, x: Operand, target: Operand, reduction: int, beta: float) -> Any:
    each = _huber(g, x, target, beta) / g.number(beta, x.dtype) if beta else g.Abs(x - target)
    return _loss(g, each, reduction)


@aten("cross_entropy_loss")
def _cross_entropy(
    g: Writer,
    x: Operand,
    target: Operand,
    weight: Operand | None,
    reduction: int,
    ignore_index: int,
    label_smoothing: float,
) -> Any:
    if label_smoothing or target.dtype.is_floating_point or x.rank == 1:
        return NotImplemented
    how = {_MEAN: "mean", _SUM: "sum"}.get(reduction, "none")
    return g.SoftmaxCrossEntropyLoss(x, target, weight, ignore_index=ignore_index, reduction=how)
