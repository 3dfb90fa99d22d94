"""Bind Python functions to operators, so that `tensorvet check adapter.py` can check them."""

from tensorvet._dtypes import dtype
from tensorvet._errors import Unsupported
from tensorvet._functions import gradient, op
from tensorvet._registry import settings

__all__ = ["Unsupported", "dtype", "gradient", "op", "settings"]
