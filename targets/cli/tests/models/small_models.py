"""Writes models in ONNX's text form, and checks them."""

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

from conftest import OLD_ONNXRUNTIME, tensorvet


def save(signature, body, weights=None, opset=18, file="model.onnx", **options):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "ai.onnx.ml": 1]>'
    model = onnx.parser.parse_model(f"{header} model {signature} {{ {body} }}")
    model.graph.initializer.extend(
        numpy_helper.from_array(x, n) for n, x in (weights or {}).items()
    )
    for node in model.graph.node:
        node.name = f"/{node.output[0]}"
    onnx.save(model, file, **options)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32) / np.float32(
        shape[0] ** 0.5
    )


def check(*arguments, backend="onnxruntime"):
    return tensorvet(
        "check", backend, "--graph", "model.onnx", "--python", OLD_ONNXRUNTIME, *arguments
    )


def is_all_judged(result):
    assert (result.status, result.report["findings"]) == (0, []), result.out + result.err
    return result.report["model"]["judged_share"] == 1
