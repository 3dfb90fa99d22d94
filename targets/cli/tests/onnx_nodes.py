"""The node tests that come with the onnx package, as cases."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper, version_converter

OPSET = 25
FOLDER = Path(onnx.__file__).parent / "backend/test/data/node"
FLOATS = ["float16", "bfloat16", "float32", "float64"]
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
        """One node of these operators, on plain tensors of known dtypes."""
        graph = self.model().graph
        if len(graph.node) != 1 or graph.node[0].op_type not in operators or graph.node[0].domain:
            return False
        codes = [value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]]
        return all(code and helper.tensor_dtype_to_np_dtype(code).name in DTYPES for code in codes)

    def case(self, variant):
        model = self.model()
        arrays = dict(zip([x.name for x in model.graph.input], self.tensors("input"), strict=True))
        [version] = [each.version for each in model.opset_import]
        if version < onnx.defs.get_schema(model.graph.node[0].op_type, OPSET).since_version:
            model = version_converter.convert_version(model, OPSET)
        # An upgrade turns some attributes into constant inputs.
        *constants, node = model.graph.node
        arrays |= {x.output[0]: numpy_helper.to_array(x.attribute[0].t) for x in constants}
        arrays |= {x.name: numpy_helper.to_array(x) for x in model.graph.initializer}
        attributes = {x.name: helper.get_attribute_value(x) for x in node.attribute}
        step = {"op": node.op_type, "inputs": [*node.input], "outputs": [*node.output]}
        case = {"format": 1, "property": "operator_values", "variant": variant}
        case["inputs"] = [as_input(name, array) for name, array in arrays.items()]
        case["steps"] = [step | {"attributes": attributes}]
        return json.dumps(case | {"observe": step["outputs"]}, default=bytes.decode)


def as_input(name, array):
    values = array.ravel().tolist()
    if array.dtype.name in FLOATS:
        values = [float(x) if np.isfinite(float(x)) else str(float(x)) for x in values]
    return {"name": name, "dtype": array.dtype.name, "shape": array.shape, "values": values}


def all_node_tests():
    return [NodeTest(folder) for folder in sorted(FOLDER.iterdir())]
