"""Bind Python functions to operators and steps, and have tensorvet check them."""

from tensorvet._check import CouldNotRunError, FindingsError, check
from tensorvet._dtypes import dtype
from tensorvet._errors import Unsupported
from tensorvet._functions import (
    against,
    fused,
    gradient,
    graph,
    loader,
    onnx_model,
    op,
    optimizer,
    step,
)
from tensorvet._registry import Argument, Domain, Graph, Node, Sparse, settings

__all__ = [
    "Argument",
    "CouldNotRunError",
    "Domain",
    "FindingsError",
    "Graph",
    "Node",
    "Sparse",
    "Unsupported",
    "against",
    "check",
    "dtype",
    "fused",
    "gradient",
    "graph",
    "loader",
    "onnx_model",
    "op",
    "optimizer",
    "settings",
    "step",
]
