"""The node tests that come with the onnx package, as cases."""

import json
import re
import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

from tensorvet._dtypes import ONNX_CODES
from tensorvet._onnx.opsets import current_name, subgraphs_of, upgrade

OUT_OF_SCOPE = re.compile("string|strnorm|regex|image_decoder|complex", re.IGNORECASE)
CONTROL_STEP = re.compile("If|Loop|Scan|Sequence|Optional|(ConcatFrom|SplitTo)Sequence")
NAMES = {code: name for name, code in ONNX_CODES.items()}


def nodes_in(graph):
    for node in graph.node:
        yield node
        for inner in subgraphs_of(node):
            yield from nodes_in(inner)


def as_array(value):
    is_proto = isinstance(value, onnx.TensorProto)
    return numpy_helper.to_array(value) if is_proto else np.asarray(value)


class TensorsOnly:
    """A graph that builds its sequences and optionals from tensors, and takes them apart again."""

    def __init__(self, graph, inputs, outputs):
        self.arrays = {x.name: numpy_helper.to_array(x) for x in graph.initializer}
        self.answers, self.nodes = {}, []
        for value, given in zip(graph.input, inputs, strict=True):
            self.build(value.name, value.type, given)
        self.nodes += graph.node
        for value, given in zip(graph.output, outputs, strict=True):
            self.take_apart(value.name, value.type, given)

    def add(self, op, inputs, output):
        self.nodes.append(helper.make_node(op, inputs, [output]))
        return output

    def build(self, name, kind, value):
        if kind.HasField("optional_type"):
            inner = kind.optional_type.elem_type
            held = [] if value is None else [self.build(f"{name}.held", inner, value)]
            return self.add("Optional", held, name)
        if kind.HasField("sequence_type"):
            inner = kind.sequence_type.elem_type
            items = [self.build(f"{name}.{i}", inner, x) for i, x in enumerate(value)]
            return self.add("SequenceConstruct", items, name)
        self.arrays[name] = as_array(value)
        return name

    def take_apart(self, name, kind, value):
        if kind.HasField("optional_type"):
            self.answers[self.add("OptionalHasElement", [name], f"{name}.has")] = np.array(
                value is not None
            )
            if value is not None:
                held = self.add("OptionalGetElement", [name], f"{name}.got")
                self.take_apart(held, kind.optional_type.elem_type, value)
        elif kind.HasField("sequence_type"):
            self.answers[self.add("SequenceLength", [name], f"{name}.length")] = np.array(
                len(value)
            )
            for i, item in enumerate(value):
                self.arrays[f"{name}.at{i}"] = np.array(i)
                self.answers[self.add("SequenceAt", [name, f"{name}.at{i}"], f"{name}.item{i}")] = (
                    as_array(item)
                )
        else:
            self.answers[name] = as_array(value)


@dataclass
class NodeTest:
    test: TestCase

    def is_in_scope(self):
        """Of ONNX's own domain, and not on strings, images or complex numbers."""
        graph = self.test.model.graph
        types = "".join(str(value.type) for value in [*graph.input, *graph.output])
        codes = set(map(int, re.findall(r"elem_type: (\d+)", types)))
        is_own = not any(node.domain for node in nodes_in(graph))
        return is_own and codes <= NAMES.keys() and not OUT_OF_SCOPE.search(self.test.name)

    def operators(self):
        return {current_name(node.op_type) for node in nodes_in(self.test.model.graph)}

    @cached_property
    def plain(self):
        model = onnx.shape_inference.infer_shapes(self.test.model)
        [opset] = [each.version for each in model.opset_import if not each.domain]
        upgrade(model.graph, opset, {}, lambda _: True)
        return TensorsOnly(model.graph, *self.test.data_sets[0])

    def has_control_steps(self):
        return any(CONTROL_STEP.match(node.op_type) for node in self.plain.nodes)

    def answers(self):
        """With the names of the steps' outputs, unless it runs only as a whole."""
        steps = [[*node.output] for node in self.plain.nodes]
        return [] if self.has_control_steps() else steps, self.plain.answers

    def case(self, variant):
        plain = self.plain
        property_name = "graph_modes" if self.has_control_steps() else "operator_values"

        case = {"format": 2, "property": property_name, "variant": variant}
        case["inputs"] = [{"name": name} | as_tensor(array) for name, array in plain.arrays.items()]
        case |= {"steps": [*map(as_step, plain.nodes)], "observe": [*plain.answers]}
        return json.dumps(case, default=bytes.decode)


def as_step(node):
    outputs = [node.output[0] or f"{node.output[-1]}.first", *node.output[1:]]
    attributes = {x.name: as_attribute(x) for x in node.attribute if x.type != x.TYPE_PROTO}
    return {
        "op": node.op_type,
        "inputs": [*node.input],
        "outputs": outputs,
        "attributes": attributes,
    }


def as_attribute(attribute):
    value = helper.get_attribute_value(attribute)
    if attribute.type == attribute.GRAPH:
        return {
            "inputs": [{"name": x.name} for x in value.input],
            "steps": [*map(as_step, value.node)],
            "outputs": [x.name for x in value.output],
            "constants": [{"name": x.name} | as_tensor(as_array(x)) for x in value.initializer],
        }
    return as_tensor(as_array(value)) if attribute.type == attribute.TENSOR else value


def as_tensor(array):
    values = array.ravel().tolist()
    if "float" in array.dtype.name:
        values = [float(x) if np.isfinite(float(x)) else str(float(x)) for x in values]
    return {"dtype": array.dtype.name, "shape": array.shape, "values": values}


def all_node_tests():
    with warnings.catch_warnings(action="ignore"):  # Some overflow on purpose.
        return [NodeTest(test) for test in collect_testcases()]
