"""Which tensor of a solution's model stands for which of the task's."""

from typing import Any

import torch

from tensorvet._tasks.task import slots_of

# Two ways to write one initialization, such as sqrt(5) and 2.236, agree so far.
_TOLERANCE = 1e-3


def _is_random(values: Any) -> bool:
    if values.numel() <= 1:
        return bool((values * 1024).frac().any())
    return bool((values != values[0]).any())


def _are_close(a: Any, b: Any) -> bool:
    return bool(a.shape == b.shape and torch.allclose(a, b, rtol=_TOLERANCE, atol=0))


def pair(solution: Any, reference: Any) -> tuple[dict[str, str], bool]:
    """Both were built with one seed. The flag says that the solution has no float left over.

    Such a one may have been worked out from a parameter, and would not follow a new value of it.
    """
    mine, theirs = slots_of(solution), slots_of(reference)

    def values(slot: Any) -> Any:
        return slot.tensor.detach().cpu().flatten().float()

    def alike(path: str) -> list[str]:
        kind = mine[path].tensor.shape, mine[path].tensor.dtype
        return [other for other, it in theirs.items() if (it.tensor.shape, it.tensor.dtype) == kind]

    sources: dict[str, str] = {}
    for path, slot in mine.items():
        own = values(slot)
        # Its own name first.
        candidates = sorted(alike(path), key=lambda other: other != path)
        same = (other for other in candidates if _are_close(own, values(theirs[other])))
        source = next(same, None) if _is_random(own) else None
        if source or path in candidates:
            sources[path] = source or path
    # A random parameter that has another name and other values goes by its place.
    for path, slot in mine.items():
        if path in sources or not slot.is_parameter or not _is_random(values(slot)):
            continue
        for other in alike(path):
            is_free = theirs[other].is_parameter and other not in sources.values()
            is_rearranged = _are_close(values(slot).sort()[0], values(theirs[other]).sort()[0])
            if is_free and not is_rearranged and _is_random(values(theirs[other])):
                sources[path] = other
                break
    is_complete = all(it in sources or not mine[it].tensor.is_floating_point() for it in mine)
    # One in another dtype gets the task's own values, as load_state_dict would give them.
    for path in sorted((mine.keys() & theirs.keys()) - sources.keys()):
        if mine[path].tensor.shape == theirs[path].tensor.shape:
            sources[path] = path
    return sources, is_complete
