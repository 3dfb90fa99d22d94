"""The node tests that come with the onnx package, as cases."""

import json
import re
import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx
from onnx import helper, numpy_helper, version_converter
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

OPSET = 25
# In the names of the tests of what the reference lacks: Attention's windows, and later opsets.
BEYOND_THE_REFERENCE = re.compile(
    "(local|bidirectional)_window|gemm_(linear|high_rank)|nd_.*int32_indices|mod_float.*fmod_0"
    "|onehot_with_bfloat16|range_b?float16|scatter.*_mean"
)
FLOATS = ["float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"]
DTYPES = [*FLOATS, "bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]


@dataclass
class NodeTest:
    test: TestCase

    def tensors(self, side):
        """0 for its inputs, and 1 for its outputs."""
        return [
            numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)
            for x in self.test.data_sets[0][side]
        ]

    def is_in_scope(self, operators):
        """Made of these operators, on plain tensors of known dtypes, as our opset has them."""
        graph = self.test.model.graph
        if any(node.op_type not in operators or node.domain for node in graph.node):
            return False
        codes = [value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]]
        if not all(code and helper.tensor_dtype_to_np_dtype(code).name in DTYPES for code in codes):
            return False
        return not BEYOND_THE_REFERENCE.search(self.test.name)

    @cached_property
    def graph(self):
        model = self.test.model
        [version] = [each.version for each in model.opset_import if not each.domain]
        newest = max(onnx.defs.get_schema(n.op_type, OPSET).since_version for n in model.graph.node)
        return (
            version_converter.convert_version(model, OPSET) if version < newest else model
        ).graph

    def case(self, variant):
        graph = self.graph
        arrays = dict(zip([x.name for x in graph.input], self.tensors(0), strict=True))
        arrays |= {x.name: numpy_helper.to_array(x) for x in graph.initializer}
        case = {"format": 1, "property": "operator_values", "variant": variant}
        case["inputs"] = [{"name": name} | as_tensor(array) for name, array in arrays.items()]
        case["steps"] = [*map(as_step, graph.node)]
        return json.dumps(case | {"observe": [x.name for x in graph.output]}, default=bytes.decode)

    def answers(self):
        """For each step, its outputs. Only the graph's own are known."""
        known = dict(zip([x.name for x in self.graph.output], self.tensors(1), strict=True))
        return [[known.get(name) for name in node.output] for node in self.graph.node]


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
    with warnings.catch_warnings(action="ignore"):  # Some overflow on purpose.
        return [NodeTest(test) for test in collect_testcases()]
