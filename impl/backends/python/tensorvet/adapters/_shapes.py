"""ONNX's axes, shapes and windows, as the plain numbers that runtimes take."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

from tensorvet._errors import require
from tensorvet._reproducers.code import Code
from tensorvet.adapters._dialect import Value, constant


def folded(function: Code) -> Callable[..., Code]:
    return lambda *xs: reduce(function, xs)


def only(value: Value) -> int:
    """Of a scalar, or a list of one."""
    given = constant(value)
    return int(given[0] if value.ndim else given)


def reduced_axes(x: Value, axes: Value | None, noop_with_empty_axes: int) -> tuple[int, ...]:
    given = tuple(constant(axes, []))
    return given if given or noop_with_empty_axes else tuple(range(x.ndim))


def reshaped(x: Value, shape: Value, allowzero: int) -> tuple[int, ...]:
    return tuple(
        x.shape[i] if n == 0 and not allowzero else n for i, n in enumerate(constant(shape))
    )


def flattened(x: Value, axis: int) -> tuple[int, int]:
    return math.prod(x.shape[:axis]), math.prod(x.shape[axis:])


def slices(x: Value, *operands: Value | None) -> tuple[slice, ...]:
    """ONNX clamps a start into the axis, where Python would take nothing."""
    given: list[Any] = [*map(constant, operands), None, None]
    starts, ends, axes, steps = given[:4]
    index = [slice(None)] * x.ndim
    for i, axis in enumerate(range(len(starts)) if axes is None else axes):
        step = 1 if steps is None else steps[i]
        require(step > 0 or starts[i] >= -x.shape[axis], "a Python slice starts elsewhere")
        index[axis] = slice(starts[i], ends[i], None if step == 1 else step)
    return tuple(index)


def components(indices: Value) -> tuple[Code, ...]:
    """GatherND's and ScatterND's indices, as one array for each axis."""
    return tuple(indices[Code("..."), i] for i in range(indices.shape[-1]))


def split_lengths(x: Value, lengths: Value | None, axis: int, count: int | None) -> list[int]:
    if count is None:
        return list(constant(lengths))
    most = -(-x.shape[axis] // count)
    return [max(min(most, x.shape[axis] - i * most), 0) for i in range(count)]


def pad_pairs(x: Value, pads: Value, axes: Value | None) -> list[tuple[int, int]]:
    amounts, pairs = constant(pads), [(0, 0)] * x.ndim
    for i, axis in enumerate(constant(axes, range(x.ndim))):
        pairs[axis] = amounts[i], amounts[i + len(amounts) // 2]
    return pairs


def fourier(
    fft: Code, x: Value, length: Value | None, axis: Value | None, inverse: int, onesided: int
) -> Code:
    """ONNX keeps the parts of a number along the last axis."""
    real, imaginary = (x[Code("..."), part] for part in (0, 1))
    signal = real if x.shape[-1] == 1 else Code(f"({real} + 1j * {imaginary})")
    function: Code = getattr(fft, f"{'i' * inverse}{'r' * onesided}fft")
    return function(signal, constant(length), constant(axis, -2) % x.ndim)


def window_padding(how: dict[str, Any]) -> list[tuple[int, int]]:
    rank = len(how["pads"]) // 2
    return list(zip(how["pads"][:rank], how["pads"][rank:], strict=True))


def even_padding(how: dict[str, Any]) -> tuple[int, ...]:
    pairs = window_padding(how)
    require(all(before == after for before, after in pairs), "it pads both ends of an axis alike")
    return tuple(before for before, _ in pairs)
