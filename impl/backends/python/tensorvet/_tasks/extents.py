"""Finds which of a task's numbers are extents, and how small they can be, by changing them."""

import bisect
from collections.abc import Callable, Mapping
from dataclasses import dataclass

Shapes = dict[str, tuple[int, ...]]

_STEPS = (1, 2, 4, 8, 16, 32, 64, 128)

# A number that sizes only parameters and is no larger is a window's size, or the like.
_LARGEST_WINDOW = 11


@dataclass
class Extent:
    numbers: list[str]  # Those that must stay equal. The first names it.
    low: int
    high: int
    step: int


def find_extents(
    numbers: Mapping[str, int],
    shapes_at: Callable[[Mapping[str, int]], tuple[Shapes, Shapes] | None],
) -> list[Extent]:
    """`shapes_at` gives those of the arguments and of the model, or None if the task then fails."""
    own = shapes_at({})
    assert own

    def ranks(shapes: tuple[Shapes, Shapes]) -> list[dict[str, int]]:
        return [{name: len(shape) for name, shape in each.items()} for each in shapes]

    def fitting(changes: Mapping[str, int]) -> tuple[Shapes, Shapes] | None:
        shapes = shapes_at(changes)
        return shapes if shapes and ranks(shapes) == ranks(own) else None

    def first_change(group: list[str]) -> tuple[int, tuple[Shapes, Shapes]] | None:
        value = numbers[group[0]]
        steps = [
            it for it in sorted({*_STEPS, *numbers.values()}) if it < value and value % it == 0
        ]
        for step in steps:
            if shapes := fitting(dict.fromkeys(group, value - step)):
                return step, shapes
        return None

    extents: list[Extent] = []
    lows: dict[str, int] = {}
    settled: set[str] = set()
    for name, value in numbers.items():
        if name in settled:
            continue
        group = [name]
        if not (change := first_change(group)):
            group = [other for other, it in numbers.items() if it == value and other not in settled]
            change = first_change(group) if len(group) > 1 else None
        if not change:
            continue
        settled.update(group)
        step, shapes = change
        if shapes[0] == own[0] and (shapes[1] == own[1] or value <= _LARGEST_WINDOW):
            continue
        values = range(step, value + 1, step)

        # With the others at their least, so that the smallest call is valid.
        def fits(low: int, group: list[str] = group) -> bool:
            return fitting(lows | dict.fromkeys(group, low)) is not None

        first = 0 if fits(step) else bisect.bisect_left(values, True, 1, len(values) - 1, key=fits)
        lows.update(dict.fromkeys(group, values[first]))
        if values[first] < value:
            extents.append(Extent(group, values[first], value, step))
    return extents
