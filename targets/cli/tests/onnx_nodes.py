"""The node tests that come with the onnx package, as cases."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper, version_converter

OPSET = 25
FOLDER = Path(onnx.__file__).parent / "backend/test/data/node"
FLOATS = ["float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"]
DTYPES = [*FLOATS, "bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]


@dataclass
class NodeTest:
    folder: Path

    def model(self):
        return onnx.load(self.folder / "model.onnx")

    def tensors(self, kind):
        files = sorted((self.folder / "test_data_set_0").glob(f"{kind}_*.pb"))
        return [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]

    def is_in_scope(self, operators):
        """Made of these operators, on plain tensors of known dtypes."""
        graph = self.model().graph
        if any(node.op_type not in operators or node.domain for node in graph.node):
            return False
        codes = [value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]]
        return all(code and helper.tensor_dtype_to_np_dtype(code).name in DTYPES for code in codes)

    @cached_property
    def graph(self):
        model = self.model()
        [version] = [each.version for each in model.opset_import if not each.domain]
        newest = max(onnx.defs.get_schema(n.op_type, OPSET).since_version for n in model.graph.node)
        return (
            version_converter.convert_version(model, OPSET) if version < newest else model
        ).graph

    def case(self, variant):
        graph = self.graph
        arrays = dict(zip([x.name for x in graph.input], self.tensors("input"), strict=True))
        arrays |= {x.name: numpy_helper.to_array(x) for x in graph.initializer}
        case = {"format": 1, "property": "operator_values", "variant": variant}
        case["inputs"] = [{"name": name} | as_tensor(array) for name, array in arrays.items()]
        case["steps"] = [*map(as_step, graph.node)]
        return json.dumps(case | {"observe": [x.name for x in graph.output]}, default=bytes.decode)


def as_step(node):
    step = {"op": node.op_type, "inputs": [*node.input], "outputs": [*node.output]}
    return step | {"attributes": {x.name: as_attribute(x) for x in node.attribute}}


def as_attribute(attribute):
    value = helper.get_attribute_value(attribute)
    return as_tensor(numpy_helper.to_array(value)) if attribute.type == attribute.TENSOR else value


def as_tensor(array):
    values = array.ravel().tolist()
    if array.dtype.name in FLOATS:
        values = [float(x) if np.isfinite(float(x)) else str(float(x)) for x in values]
    return {"dtype": array.dtype.name, "shape": array.shape, "values": values}


def all_node_tests():
    return [NodeTest(folder) for folder in sorted(FOLDER.iterdir())]
