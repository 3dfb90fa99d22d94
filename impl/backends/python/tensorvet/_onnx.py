"""A graph as an ONNX model, at any opset that can express it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tensorvet._dtypes import ONNX_CODES, Array, name_of
from tensorvet._registry import FOREIGN_STEP, Argument, Graph, Node

OPSETS = range(25, 17, -1)

_VARIADIC = onnx.defs.OpSchema.FormalParameterOption.Variadic


def _schema_type(dtype: str) -> str:
    return f"tensor({onnx.TensorProto.DataType.Name(ONNX_CODES[dtype]).lower()})"


@cache
def _opsets_with(
    op: str,
    inputs: tuple[str | None, ...],
    outputs: tuple[str | None, ...],
    attributes: tuple[str, ...],
) -> set[int]:
    def can_express(opset: int) -> bool:
        if not onnx.defs.has(op, opset):
            return False
        schema = onnx.defs.get_schema(op, opset)
        bound: dict[str, str] = {}
        for formals, dtypes in (schema.inputs, inputs), (schema.outputs, outputs):
            for position, name in enumerate(dtypes):
                formal = formals[min(position, len(formals) - 1)]
                if name and (
                    (position >= len(formals) and formal.option != _VARIADIC)
                    or _schema_type(name) not in formal.types
                    or bound.setdefault(formal.type_str, name) != name
                ):
                    return False
        return all(name in schema.attributes for name in attributes)

    return set(filter(can_express, OPSETS))


def opsets_for(graph: Graph, usable: list[int]) -> list[int]:
    """Those of `usable` whose definitions have the graph's types, attributes and meaning."""
    for node in (each for each in graph.nodes if not each.domain):
        inputs, outputs = (
            tuple(graph.dtypes[name] if name else None for name in names)
            for names in (node.inputs, node.outputs)
        )
        able = _opsets_with(node.op, inputs, outputs, tuple(node.given))
        usable = [opset for opset in usable if opset in able and opset >= node.since]
    return usable


def _sparse(dense: Array) -> onnx.SparseTensorProto:
    places = np.flatnonzero(dense.view(f"u{dense.itemsize}"))
    values = numpy_helper.from_array(dense.ravel()[places], "values")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(places), dense.shape)


def _attribute(name: str, value: Any) -> onnx.AttributeProto:
    if isinstance(value, np.ndarray):
        tensor = _sparse(value) if name == "sparse_value" else numpy_helper.from_array(value)
        return helper.make_attribute(name, tensor)
    # An empty list has no type of its own.
    kind = onnx.AttributeProto.INTS if value == [] else None
    return helper.make_attribute(name, value, attr_type=kind)


def _node(node: Node) -> onnx.NodeProto:
    inputs = list(node.inputs)
    while inputs and not inputs[-1]:
        inputs.pop()
    proto = onnx.NodeProto(op_type=node.op, input=inputs, output=node.outputs)
    if node.domain:
        proto.domain = node.domain
    proto.attribute.extend(_attribute(name, value) for name, value in node.given.items())
    return proto


def _initializer(name: str, x: Argument, *, external: bool) -> onnx.TensorProto:
    if not (external and x.place):
        return numpy_helper.from_array(x.array, name)
    proto = onnx.TensorProto(
        name=name,
        dims=x.array.shape,
        data_type=ONNX_CODES[name_of(x.array.dtype)],
        data_location=onnx.TensorProto.EXTERNAL,
    )
    where = {"location": Path(x.place[0]).name, "offset": x.place[1], "length": x.array.nbytes}
    for key, value in where.items():
        proto.external_data.add(key=key, value=str(value))
    return proto


def _declare(value: onnx.ValueInfoProto, kind: str, extents: Sequence[int | None] | None) -> None:
    tensor = value.type.tensor_type
    tensor.elem_type = ONNX_CODES[kind]
    if extents is not None:
        tensor.shape.SetInParent()
        for extent in extents:
            tensor.shape.dim.add(dim_value=extent)


def model_of(graph: Graph, opset: int, *, external: bool = False) -> bytes:
    """Filled in place, since onnx.helper's copies would take a tenth of a case's time."""
    model = onnx.ModelProto()
    proto = model.graph
    proto.name = "case"
    constants, opsets = {}, {"": opset}
    for name, x in graph.inputs.items():
        if x.constant:
            constants[name] = _initializer(name, x, external=external)
        else:
            extents = x.extents if x.declared else x.array.shape
            _declare(proto.input.add(name=name), graph.dtypes[name], extents)
    for node in graph.nodes:
        if node.op != FOREIGN_STEP:
            proto.node.append(_node(node))
            opsets.setdefault(node.domain, max(node.since, 1))
            continue
        # A model of the one node, with those of its weights whose types we lack.
        carried = onnx.load_from_string(node.given["model"].tobytes())
        proto.node.extend(carried.graph.node)
        constants |= {each.name: each for each in carried.graph.initializer}
        opsets = {each.domain: each.version for each in carried.opset_import} | opsets
    proto.initializer.extend(constants.values())
    # The outputs are left untyped, so that the runtime is told nothing of the right answer.
    for name in graph.observe:
        proto.output.add(name=name)
    for domain, version in opsets.items():
        model.opset_import.add(domain=domain, version=version)
    model.ir_version = helper.find_min_ir_version_for(model.opset_import, ignore_unknown=True)
    return bytes(model.SerializeToString())
