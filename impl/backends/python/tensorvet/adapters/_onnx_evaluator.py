"""ONNX's own evaluator. It is never judged, and fills in for nodes that nothing else runs."""

from typing import Any

import onnx
from onnx.reference import ReferenceEvaluator

import tensorvet
from tensorvet._dtypes import ONNX_CODES, Array


@tensorvet.onnx_model(dtypes=ONNX_CODES)
def evaluate(model: bytes, feeds: dict[str, Array]) -> Any:
    return ReferenceEvaluator(onnx.load_from_string(model)).run(None, feeds)
