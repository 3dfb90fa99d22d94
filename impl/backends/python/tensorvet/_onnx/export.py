"""A graph as an ONNX model, at any opset that can express it."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tensorvet._dtypes import ONNX_CODES, PACKED, Array, name_of
from tensorvet._onnx.opsets import downgrade, is_spelt_otherwise
from tensorvet._registry import CONTRIB_DOMAIN, FOREIGN_STEP, Argument, Graph, Node, Subgraph

# kNewestOpset in impl/ops/core/limits.hpp is the first.
OPSETS = range(min(29, onnx.defs.onnx_opset_version()), 17, -1)

# ONNX Runtime registers this one of its own in ONNX's domain.
MISPLACED = "SimplifiedLayerNormalization"

_VARIADIC = onnx.defs.OpSchema.FormalParameterOption.Variadic


def _schema_type(dtype: str) -> str:
    names = {code: name for name, code in onnx.TensorProto.DataType.items()}
    return f"tensor({names.get(ONNX_CODES[dtype], '').lower()})"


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
        return all(
            it in schema.attributes or is_spelt_otherwise(op, opset, it) for it in attributes
        )

    return set(filter(can_express, OPSETS))


def opsets_for(graph: Graph, usable: list[int]) -> list[int]:
    """Those of `usable` whose definitions have the graph's types, attributes and meaning."""
    for node in (each for each in graph.nodes if not each.domain):
        inputs, outputs = (
            tuple(map(graph.dtypes.get, names)) for names in (node.inputs, node.outputs)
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
        is_a_type = name == "type"  # Optional's, which the reader has serialized.
        return helper.make_attribute(
            name, onnx.TypeProto.FromString(value.tobytes()) if is_a_type else tensor
        )
    # An empty list has no type of its own.
    kind = onnx.AttributeProto.INTS if value == [] else None
    return helper.make_attribute(name, value, attr_type=kind)


def _initializer(name: str, x: Argument, *, external: bool) -> onnx.TensorProto:
    if not (external and x.place) or name_of(x.array.dtype) in PACKED:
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


class _Writer:
    """Adds nodes at one opset, and notes the domains that they need."""

    def __init__(self, opset: int) -> None:
        self._opset = opset
        self.opsets = {"": opset}

    def add(self, node: Node, graph: onnx.GraphProto, constants: Mapping[str, Array]) -> None:
        op, given = node.op, dict(node.given)
        if op == FOREIGN_STEP and "carried" in given:
            # A model of the one node, with those of its weights whose types we lack.
            carried = onnx.load_from_string(given["carried"].tobytes())
            graph.node.extend(carried.graph.node)
            names = {each.name for each in graph.initializer}
            graph.initializer.extend(it for it in carried.graph.initializer if it.name not in names)
            self.opsets = {it.domain: it.version for it in carried.opset_import} | self.opsets
            return
        domain, _, op = (given.pop("op") if op == FOREIGN_STEP else op).rpartition(".")
        proto = graph.node.add(op_type=op, input=node.inputs, output=node.outputs)
        if domain and (domain, op) != (CONTRIB_DOMAIN, MISPLACED):
            proto.domain = domain
            self.opsets.setdefault(domain, 1)
        for name, value in given.items():
            if isinstance(value, Subgraph):
                self._fill(
                    proto.attribute.add(name=name, type=onnx.AttributeProto.GRAPH).g,
                    value,
                    constants,
                )
            else:
                proto.attribute.append(_attribute(name, value))
        downgrade(proto, self._opset, constants)
        # A Loop needs its two places, even if both are empty.
        while proto.input and not proto.input[-1] and op != "Loop":
            proto.input.pop()

    def _fill(self, proto: onnx.GraphProto, graph: Subgraph, outer: Mapping[str, Array]) -> None:
        proto.name = "body"
        for name, (kind, rank) in graph.inputs.items():
            value = proto.input.add(name=name)
            if kind:
                _declare(value, kind, None if rank is None else [None] * rank)
        proto.initializer.extend(
            numpy_helper.from_array(x, name) for name, x in graph.constants.items()
        )
        for node in graph.nodes:
            self.add(node, proto, {**outer, **graph.constants})
        for name in graph.outputs:
            proto.output.add(name=name)


def model_of(graph: Graph, opset: int, *, external: bool = False) -> bytes:
    """Filled in place, since onnx.helper's copies would take a tenth of a case's time."""
    model, writer = onnx.ModelProto(), _Writer(opset)
    proto = model.graph
    proto.name = "case"
    for name, x in graph.inputs.items():
        if x.constant:
            proto.initializer.append(_initializer(name, x, external=external))
        else:
            extents = x.extents if x.declared else x.array.shape
            _declare(proto.input.add(name=name), graph.dtypes[name], extents)
    arrays = {name: x.array for name, x in graph.inputs.items()}
    for node in graph.nodes:
        writer.add(node, proto, arrays)
    # The outputs are left untyped, so that the runtime is told nothing of the right answer.
    for name in graph.observe:
        proto.output.add(name=name)
    for domain, version in writer.opsets.items():
        model.opset_import.add(domain=domain, version=version)
    # Before version 4, each weight had to be an input too.
    model.ir_version = max(
        helper.find_min_ir_version_for(model.opset_import, ignore_unknown=True), 4
    )
    if any(node.op == "SequenceMap" for node in graph.nodes):
        # ONNX expands it by the types of its body's outputs, which only inference knows.
        typed = onnx.shape_inference.infer_shapes(model).graph
        for node, inferred in zip(proto.node, typed.node, strict=True):
            node.CopyFrom(inferred)
    return bytes(model.SerializeToString())
