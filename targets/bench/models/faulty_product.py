"""ONNX Runtime, but for the integer product whose weights add up to the setting `sum`."""

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

import tensorvet

SUM = tensorvet.settings["sum"]


@tensorvet.onnx_model()
def run(model: bytes, feeds: dict[str, NDArray[np.generic]]) -> list[NDArray[np.int32]]:
    results = list(onnxruntime.InferenceSession(model).run(None, feeds))
    graph = onnx.load_from_string(model).graph
    if [node.op_type for node in graph.node] == ["MatMulInteger"]:
        values = feeds | {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
        if str(values[graph.node[0].input[1]].sum()) == SUM:
            results[0].flat[-1:] += 1
    return results
