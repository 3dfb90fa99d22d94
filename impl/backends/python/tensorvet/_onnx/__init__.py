"""Reading and writing ONNX models. Only these modules need the onnx package."""
