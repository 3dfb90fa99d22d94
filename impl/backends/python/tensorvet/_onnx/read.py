"""Unpacks an ONNX model for the harness. impl/models/model.cpp reads what this writes."""

import mmap
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import external_data_helper, helper, numpy_helper

from tensorvet._codec import Record
from tensorvet._dtypes import NAMES_BY_CODE, Array, name_of
from tensorvet._onnx.export import MISPLACED, OPSETS
from tensorvet._onnx.opsets import ONNX_DOMAINS, current_name, subgraphs_of, upgrade
from tensorvet._registry import CONTRIB_DOMAIN, FOREIGN_STEP
from tensorvet._wire import codec, tensor_record

_MAPPED_BYTES = 1 << 16  # A weight this large goes into the file that is mapped.
_MAX_NODES = 20_000  # kMaxModelNodes in impl/models/model.hpp.
_MAX_NESTING = 100
_IR_WITH_DEFAULTS = 4  # Until then every weight was listed as an input, and none could be given.
_Attribute = onnx.AttributeProto
# In the order of Attribute's alternatives in impl/ir/attributes.hpp.
_ATTRIBUTE_TYPES = [
    _Attribute.INT,
    _Attribute.FLOAT,
    _Attribute.STRING,
    _Attribute.INTS,
    _Attribute.STRINGS,
    _Attribute.FLOATS,
    _Attribute.TENSOR,
    _Attribute.GRAPH,
]
_WHOLE, _SYMBOL = 0, 2  # Of Quantity's, there too.


class ModelError(Exception):
    """What is wrong with the model, for its user."""


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        raise ModelError("it is not an ONNX model, or is cut short") from None
    if not model.graph.node:
        raise ModelError("it has no nodes")
    if model.graph.sparse_initializer:
        raise ModelError("it has sparse initializers, which tensorvet does not read")
    return model


def _opset_of(model: onnx.ModelProto) -> int:
    versions = [each.version for each in model.opset_import if each.domain in ONNX_DOMAINS]
    return max(versions, default=min(OPSETS))


def _reads(node: onnx.NodeProto) -> list[str]:
    """Its inputs, and what its subgraphs take from outside."""
    names = [*node.input]
    for graph in subgraphs_of(node):
        own = {each.name for each in [*graph.input, *graph.initializer]}
        own.update(name for inner in graph.node for name in inner.output)
        names += [name for inner in graph.node for name in _reads(inner) if name not in own]
        names += [each.name for each in graph.output if each.name not in own]
    return [name for name in dict.fromkeys(names) if name]


class _Weights:
    """Takes the large weights out of a model one at a time, so that rewriting it copies none."""

    def __init__(self, source: Path, file: BinaryIO) -> None:
        self._folder = source.parent
        self._file = file
        self.entries: dict[str, Record] = {}
        self._inputs: set[str] = set()  # The weights that a caller may override.

    def whole(self, tensor: onnx.TensorProto) -> onnx.TensorProto:
        if not external_data_helper.uses_external_data(tensor):
            return tensor
        loaded = onnx.TensorProto()
        loaded.CopyFrom(tensor)
        try:
            location = Path(external_data_helper.ExternalDataInfo(tensor).location)
            if location.is_absolute() or ".." in location.parts:
                raise ModelError(f"the weight {tensor.name} lies outside its folder, in {location}")
            if not (file := self._folder / location).exists():
                raise ModelError(f"the weights file {file} is missing; it holds {tensor.name}")
            # onnx follows no link, and Hugging Face's cache is made of them.
            file = file.resolve()
            next(it for it in loaded.external_data if it.key == "location").value = file.name
            external_data_helper.load_external_data_for_tensor(loaded, str(file.parent))
        except (OSError, ValueError, onnx.checker.ValidationError) as error:
            raise ModelError(f"the weight {tensor.name} cannot be read: {error}") from None
        loaded.ClearField("external_data")
        loaded.ClearField("data_location")
        return loaded

    def array(self, tensor: onnx.TensorProto) -> Array:
        try:
            return numpy_helper.to_array(self.whole(tensor))
        except ValueError as error:
            raise ModelError(f"the weight {tensor.name} is damaged: {error}") from None

    def add(self, name: str, array: Array) -> None:
        tensor: Record = {"dtype": name_of(array.dtype), "shape": array.shape}
        if array.nbytes < _MAPPED_BYTES:
            tensor["bytes"] = array.tobytes()
        else:
            offset = self._file.seek(-self._file.tell() % mmap.ALLOCATIONGRANULARITY, os.SEEK_CUR)
            self._file.write(array.reshape(-1).view(np.uint8).data)
            path = os.fsencode(self._file.name)
            tensor["place"] = {"path": path, "offset": offset, "size": array.nbytes}
        self.entries[name] = {"name": name, "tensor": tensor, "constant": name not in self._inputs}

    def lightened(self, model: onnx.ModelProto) -> onnx.ModelProto:
        graph = model.graph
        tensors = {each.name: each for each in graph.initializer}
        if model.ir_version >= _IR_WITH_DEFAULTS:
            self._inputs = tensors.keys() & {each.name for each in graph.input}
        nodes = []
        for node in graph.node:
            if node.op_type == "Constant" and [each.name for each in node.attribute] == ["value"]:
                tensors[node.output[0]] = node.attribute[0].t
            else:
                nodes.append(node)
        inputs = [each for each in graph.input if each.name not in tensors]
        light = helper.make_graph(nodes, "model", inputs, [*graph.output])
        for name, tensor in tensors.items():
            if tensor.data_type in NAMES_BY_CODE and np.prod(tensor.dims) >= _MAPPED_BYTES / 8:
                self.add(name, self.array(tensor))
                light.input.append(
                    helper.make_tensor_value_info(name, tensor.data_type, tensor.dims)
                )
            else:
                light.initializer.append(self.whole(tensor))
                light.initializer[-1].name = name
        for node in light.node:
            self._load_within(node)
        return helper.make_model(light, opset_imports=model.opset_import, functions=model.functions)

    def _load_within(self, node: onnx.NodeProto) -> None:
        tensors = [each.t for each in node.attribute if each.type == _Attribute.TENSOR]
        for graph in subgraphs_of(node):
            tensors += graph.initializer
            for inner in graph.node:
                self._load_within(inner)
        for tensor in filter(external_data_helper.uses_external_data, tensors):
            tensor.CopyFrom(self.whole(tensor))


def _require_few_nodes(model: onnx.ModelProto) -> None:
    """Counts what inlining would make, which doubles with each level of nested functions."""
    bodies = {(each.domain, each.name, each.overload): each.node for each in model.functions}
    counts: dict[tuple[str, str, str], int | None] = {}

    def count(nodes: Iterable[onnx.NodeProto], depth: int) -> int:
        if depth > _MAX_NESTING:
            raise ModelError(f"its functions and subgraphs nest deeper than {_MAX_NESTING}")
        total = 0
        for node in nodes:
            key = node.domain, node.op_type, node.overload
            if key in bodies and key not in counts:
                counts[key] = None
                counts[key] = count(bodies[key], depth + 1)
            if (own := counts.get(key, 1)) is None:
                raise ModelError(f"its function {node.op_type} calls itself")
            # A body may use a graph that it is passed in each of its nodes.
            within = sum(count(each.node, depth + 1) for each in subgraphs_of(node))
            total += max(own, 1) * (1 + within)
            if total > _MAX_NODES:
                raise ModelError(f"with its functions inlined, it has over {_MAX_NODES:,} nodes")
        return total

    count(model.graph.node, 0)


def _inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """With the types that onnx can infer, which an old opset's meaning may depend on."""
    try:
        if model.functions:
            _require_few_nodes(model)
            typed = onnx.shape_inference.infer_shapes(model)
            model = onnx.inliner.inline_local_functions(typed, convert_version=True)
        return onnx.shape_inference.infer_shapes(model) if _opset_of(model) < min(OPSETS) else model
    except (RuntimeError, onnx.shape_inference.InferenceError) as error:
        raise ModelError(f"onnx cannot inline its functions or infer its types: {error}") from None


def _input(value: onnx.ValueInfoProto) -> Record:
    kind = value.type.tensor_type
    if kind.elem_type not in NAMES_BY_CODE or not kind.HasField("shape"):
        raise ModelError(f"its input {value.name} must be a tensor of numbers, with a known rank")
    extents = [
        (_WHOLE, dim.dim_value)
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else (_SYMBOL, dim.dim_param or f"{value.name}[{axis}]")
        for axis, dim in enumerate(kind.shape.dim)
    ]
    return {
        "name": value.name,
        "dtype": NAMES_BY_CODE[kind.elem_type],
        "has_leading_axes": False,
        "shape": [[[extent]] for extent in extents],
    }


def _parameter(value: onnx.ValueInfoProto) -> Record:
    """Of a subgraph, whose caller gives the extents."""
    kind = value.type.tensor_type
    if kind.elem_type not in NAMES_BY_CODE:
        return {"name": value.name}
    rank = (
        {"has_leading_axes": False, "shape": [[]] * len(kind.shape.dim)}
        if kind.HasField("shape")
        else {}
    )
    return {"name": value.name, "dtype": NAMES_BY_CODE[kind.elem_type]} | rank


def _name_of(node: onnx.NodeProto) -> str:
    if node.domain in ONNX_DOMAINS:
        return f"{CONTRIB_DOMAIN}.{MISPLACED}" if node.op_type == MISPLACED else node.op_type
    return f"{node.domain}.{node.op_type}"


class Steps:
    """Turns nodes into the harness's steps. `operators` are the reference's, as NAME:SINCE."""

    def __init__(self, model: onnx.ModelProto, operators: list[str]) -> None:
        self._imports = model.opset_import
        self._odd = {t.name: t for t in model.graph.initializer if t.data_type not in NAMES_BY_CODE}
        pairs = (each.split(":") for each in operators)
        self._operators = {name for name, since in pairs if int(since) <= _opset_of(model)}

    def is_known(self, node: onnx.NodeProto) -> bool:
        return (
            current_name(_name_of(node)) in self._operators
            and self._odd.keys().isdisjoint(node.input)
            and all(map(self._is_plain, node.attribute))
        )

    def _is_plain(self, it: onnx.AttributeProto) -> bool:
        tensors = [it.t] if it.type == _Attribute.TENSOR else it.g.initializer
        return (
            (it.type in _ATTRIBUTE_TYPES or it.type == _Attribute.TYPE_PROTO)
            and all(each.data_type in NAMES_BY_CODE for each in tensors)
            and all(map(self.is_known, it.g.node))
        )

    def step(self, node: onnx.NodeProto) -> Record:
        op, inputs, outputs, attributes = (
            _name_of(node),
            [*node.input],
            [*node.output],
            [*node.attribute],
        )
        if not self.is_known(node):
            odd = [self._odd[name] for name in _reads(node) if name in self._odd]
            graph = onnx.GraphProto(node=[node], initializer=odd)
            carried = onnx.ModelProto(graph=graph, opset_import=self._imports).SerializeToString()
            attributes = [
                helper.make_attribute("op", op),
                helper.make_attribute("carried", _bytes_as_tensor(carried)),
            ]
            op, inputs = FOREIGN_STEP, [name for name in _reads(node) if name not in self._odd]
        while outputs and not outputs[-1]:
            outputs.pop()
        if outputs and not outputs[0] and op != FOREIGN_STEP:
            outputs[0] = f"{outputs[-1]}/first"  # A step always gives its first output.
        named = {each.name: self._attribute(each) for each in attributes}
        return {
            "op": op,
            "inputs": inputs,
            "outputs": outputs,
            "attributes": named,
            "name": node.name,
        }

    def _attribute(self, it: onnx.AttributeProto) -> tuple[int, Any]:
        if it.type == _Attribute.TYPE_PROTO:
            it = helper.make_attribute(it.name, _bytes_as_tensor(it.tp.SerializeToString()))
        value = helper.get_attribute_value(it)
        if it.type == _Attribute.TENSOR:
            value = {"tensor": tensor_record(numpy_helper.to_array(value))}
        elif it.type == _Attribute.GRAPH:
            value = {
                "inputs": [*map(_parameter, value.input)],
                "steps": [*map(self.step, value.node)],
                "outputs": [each.name for each in value.output],
                "constants": [
                    {"name": each.name, "tensor": tensor_record(numpy_helper.to_array(each))}
                    for each in value.initializer
                ],
            }
        return _ATTRIBUTE_TYPES.index(it.type), value


def _bytes_as_tensor(contents: bytes) -> onnx.TensorProto:
    return numpy_helper.from_array(np.frombuffer(contents, "u1"))


def unpack(path: Path, folder: Path, operators: list[str]) -> None:
    """Writes `model`, and `weights` that it refers to. `operators` are those of the reference."""
    with (folder / "weights").open("wb") as file:
        weights = _Weights(path, file)
        model = _inlined(weights.lightened(_load(path)))
        graph, steps = model.graph, Steps(model, operators)
        upgrade(graph, _opset_of(model), {}, steps.is_known)
        for tensor in graph.initializer:
            if tensor.data_type in NAMES_BY_CODE:
                weights.add(tensor.name, weights.array(tensor))
    inputs = [_input(each) for each in graph.input if each.name not in weights.entries]
    extents = [size[0][0] for each in inputs for size in each["shape"]]
    symbols = dict.fromkeys(name for kind, name in extents if kind == _SYMBOL)
    unpacked = {
        "inputs": inputs,
        "steps": [*map(steps.step, graph.node)],
        "outputs": [each.name for each in graph.output],
        "constants": [*weights.entries.values()],
        "symbols": [{"name": name} for name in symbols],
        "opset": _opset_of(model),
    }
    (folder / "model").write_bytes(codec().encode("Graph", unpacked))
