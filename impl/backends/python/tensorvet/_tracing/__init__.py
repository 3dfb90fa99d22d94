"""PyTorch code as a spec. Only a worker imports this, since it needs torch."""

from tensorvet._errors import UnstatedError

# Each of these adds its family of operators to the table.
from tensorvet._tracing import elementwise, indexing, layers, movement, reductions
from tensorvet._tracing.table import TABLE
from tensorvet._tracing.tracer import Traced, ValueDependenceError, trace

__all__ = [
    "TABLE",
    "Traced",
    "UnstatedError",
    "ValueDependenceError",
    "elementwise",
    "indexing",
    "layers",
    "movement",
    "reductions",
    "trace",
]
