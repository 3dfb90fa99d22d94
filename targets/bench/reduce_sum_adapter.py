"""The function that the throughput benchmark drives, through an adapter and from Hypothesis."""

from typing import Any

import numpy as np


def reduce_sum(x: Any, axes: Any = None, *, keepdims: int, noop_with_empty_axes: int) -> Any:
    listed = () if axes is None else tuple(axes)
    return np.sum(x, listed if listed or noop_with_empty_axes else None, keepdims=bool(keepdims))


if __name__ == "tensorvet_adapter":
    import tensorvet

    tensorvet.op("ReduceSum", dtypes=["float32"])(reduce_sum)
