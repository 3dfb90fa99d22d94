import numpy as np
import onnx

HEADER = '<ir_version: 10, opset_import: ["": 21]>'
GRAPH = "relu (float[n] x) => (float[n] y) { y = Relu(x) }"
onnx.save(onnx.parser.parse_model(HEADER + GRAPH), "model.onnx")
np.savez("x.npz", x=np.arange(-2, 3, dtype="float32"))
