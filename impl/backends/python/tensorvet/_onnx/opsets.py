"""A node as the newest opset spells it, which the reference takes, and as an older one does."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tensorvet._dtypes import Array

ONNX_DOMAINS = ("", "ai.onnx")  # Two spellings of its own.

# For an operator: the opset that changed or added a default, and what it was until then.
_OLD_DEFAULTS: dict[str, tuple[int, dict[str, Any]]] = {
    "DFT": (20, {"axis": 1}),
    "HammingWindow": (29, {"alpha": 25 / 46, "beta": 21 / 46}),
    "Resize": (11, {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}),
    "RoiAlign": (16, {"coordinate_transformation_mode": "output_half_pixel"}),
}
# The opset that replaced an operator, and the name that it had.
_OLD_NAMES = {"Resize": (10, "Upsample"), "ScatterElements": (11, "Scatter")}
_OLD_MODES = {b"linear": b"bilinear", b"cubic": b"bicubic"}  # GridSample's.
# Attributes that became an input of another name.
_INPUT_NAMES = {("Pad", "value"): "constant_value", ("TopK", "k"): "K"}
_OVER_THE_REST = ("Softmax", "LogSoftmax", "Hardmax")  # Before opset 13: all axes from `axis` on.

Types = Mapping[str, onnx.TypeProto]


def subgraphs_of(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.type == attribute.GRAPH else attribute.graphs


@cache
def _became_inputs(op: str, opset: int) -> dict[str, int]:
    """The attributes that it had then, each with its position among today's inputs."""
    old_name = _OLD_NAMES[op][1] if op in _OLD_NAMES and opset < _OLD_NAMES[op][0] else op
    if not onnx.defs.has(old_name, opset):
        return {}
    new = onnx.defs.get_schema(op)
    inputs = [each.name for each in new.inputs]
    return {
        name: inputs.index(spelt)
        for name in onnx.defs.get_schema(old_name, opset).attributes
        if name not in new.attributes and (spelt := _INPUT_NAMES.get((op, name), name)) in inputs
    }


def _attribute(node: onnx.NodeProto, name: str) -> onnx.AttributeProto | None:
    return next((each for each in node.attribute if each.name == name), None)


def _pop(node: onnx.NodeProto, name: str) -> Any:
    if (found := _attribute(node, name)) is None:
        return None
    value = helper.get_attribute_value(found)
    node.attribute.remove(found)
    return value


def _set_default(node: onnx.NodeProto, name: str, value: Any) -> None:
    if _attribute(node, name) is None:
        node.attribute.append(helper.make_attribute(name, value))


def _set_input(node: onnx.NodeProto, position: int, name: str) -> None:
    node.input.extend([""] * (position + 1 - len(node.input)))
    node.input[position] = name


def _as_input(node: onnx.NodeProto, name: str, value: Any, types: Types) -> Array:
    array = np.array([value] if name == "k" else value)
    if array.dtype.kind != "f" or array.size == 0:
        return array.astype(np.int64)
    has_its_dtype = node.op_type in ("Clip", "Pad") and node.input[0] in types
    code = types[node.input[0]].tensor_type.elem_type if has_its_dtype else 0
    with np.errstate(over="ignore"):  # Clip's old defaults are float32's ends.
        return array.astype(helper.tensor_dtype_to_np_dtype(code or onnx.TensorProto.FLOAT))


def _flattened(node: onnx.NodeProto, types: Types) -> list[onnx.NodeProto]:
    axis = _pop(node, "axis")
    axis = 1 if axis is None else axis
    x, y = node.input[0], node.output[0]
    if axis == -1 or (x in types and len(types[x].tensor_type.shape.dim) == axis + 1):
        _set_default(node, "axis", axis)
        return [node]
    node.input[0], node.output[0] = f"{y}/rows", f"{y}/of_rows"
    _set_default(node, "axis", 1)
    return [
        helper.make_node("Shape", [x], [f"{y}/shape"]),
        helper.make_node("Flatten", [x], node.input, axis=axis),
        node,
        helper.make_node("Reshape", [*node.output, f"{y}/shape"], [y]),
    ]


def _respell(node: onnx.NodeProto, opset: int) -> None:
    for new, (since, old) in _OLD_NAMES.items():
        if node.op_type == old and opset <= since:
            node.op_type = new
    op = node.op_type
    since, defaults = _OLD_DEFAULTS.get(op, (0, {}))
    for name, value in defaults.items() if opset < since else ():
        _set_default(node, name, value)
    if op == "Resize" and opset < 11:  # noqa: PLR2004
        node.input.insert(1, "")
    if op == "GridSample" and (mode := _attribute(node, "mode")):
        mode.s = {old: new for new, old in _OLD_MODES.items()}.get(mode.s, mode.s)
    if op == "BatchNormalization" and (spatial := _attribute(node, "spatial")) and spatial.i:
        node.attribute.remove(spatial)


def upgrade(
    graph: onnx.GraphProto, opset: int, outer: Types, is_known: Callable[[onnx.NodeProto], bool]
) -> None:
    """Rewrites the nodes that the reference knows, in place."""
    types = {
        **outer,
        **{it.name: it.type for it in [*graph.input, *graph.value_info, *graph.output]},
    }
    nodes = []
    for node in graph.node:
        if (
            node.domain not in ONNX_DOMAINS
            or not onnx.defs.has(node.op_type, opset)
            or not is_known(node)
        ):
            nodes.append(node)
            continue
        for inner in subgraphs_of(node):
            upgrade(inner, opset, types, is_known)
        _respell(node, opset)
        for name, position in _became_inputs(node.op_type, opset).items():
            if (value := _pop(node, name)) is not None:
                _set_input(node, position, f"{node.output[0]}/{name}")
                array = _as_input(node, name, value, types)
                graph.initializer.append(numpy_helper.from_array(array, node.input[position]))
        if node.op_type == "Split" and not any(node.input[1:]):
            _set_default(node, "num_outputs", len(node.output))
        is_old = node.op_type in _OVER_THE_REST and opset < 13  # noqa: PLR2004
        nodes += _flattened(node, types) if is_old else [node]
    upgraded = onnx.GraphProto(node=nodes)
    graph.ClearField("node")
    graph.node.extend(upgraded.node)


def downgrade(node: onnx.NodeProto, opset: int, constants: Mapping[str, Array]) -> None:
    """Undoes `upgrade`, in place."""
    op = node.op_type
    if node.domain or not onnx.defs.has(op):
        return
    for name, position in sorted(_became_inputs(op, opset).items(), key=lambda it: -it[1]):
        if position < len(node.input) and node.input[position] in constants:
            array = constants[node.input[position]]
            value = array.item() if array.ndim == 0 or name == "k" else array.tolist()
            kind = onnx.AttributeProto.INTS if value == [] else None
            node.attribute.append(helper.make_attribute(name, value, attr_type=kind))
            del node.input[position:]
        elif op == "DFT":
            _set_default(node, "axis", -2)
    since, defaults = _OLD_DEFAULTS.get(op, (0, {}))
    for name, value in defaults.items() if opset < since and op != "DFT" else ():
        if _attribute(node, name) == helper.make_attribute(name, value):
            _pop(node, name)
    if op == "Resize" and opset < 11:  # noqa: PLR2004
        del node.input[1:2]
    if op == "GridSample" and opset < 20 and (mode := _attribute(node, "mode")):  # noqa: PLR2004
        mode.s = _OLD_MODES.get(mode.s, mode.s)
    if op == "Split" and opset < 18:  # noqa: PLR2004
        _pop(node, "num_outputs")
    if op in _OLD_NAMES and opset < _OLD_NAMES[op][0]:
        node.op_type = _OLD_NAMES[op][1]


def is_spelt_otherwise(op: str, opset: int, name: str) -> bool:
    """Whether `downgrade` takes this attribute away."""
    since, defaults = _OLD_DEFAULTS.get(op, (0, {}))
    return opset < since and name in defaults


def current_name(op: str) -> str:
    return next((new for new, (_, old) in _OLD_NAMES.items() if old == op), op)
