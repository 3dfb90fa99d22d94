"""ONNX Runtime on the CPU. Each step becomes a model of one node.

Settings: `opset=N` exports at that opset only. Otherwise the case's variant picks one.
"""

import ctypes
from collections.abc import Sequence
from functools import cache

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors

from tensorvet._dtypes import ONNX_CODES, Array, dtype, name_of
from tensorvet._errors import Unsupported
from tensorvet._registry import EVERY_OPERATOR, Argument, Binding, Call, bind, settings

VERSIONS = f"onnxruntime {ort.__version__}, onnx {onnx.__version__}"

_OPSETS = range(25, 17, -1)
_FIRST_WITH_WRAP = 19  # A schema does not list the values that an attribute may take.
_FATAL_ONLY = 4


def _model(graph: onnx.GraphProto, opset: int) -> bytes:
    imports = [helper.make_opsetid("", opset)]
    model = helper.make_model(graph, opset_imports=imports)
    model.ir_version = helper.find_min_ir_version_for(imports)
    return bytes(model.SerializeToString())


def _session(model: bytes) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    # The arena would hand out memory that the worker's heap filler has not seen.
    options.enable_cpu_mem_arena = False
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _is_accepted(opset: int) -> bool:
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, []) for name in "xy")
    graph = helper.make_graph([helper.make_node("Abs", ["x"], ["y"])], "probe", [x], [y])
    try:
        _session(_model(graph, opset))
    except (ValueError, ort_errors.Fail, ort_errors.InvalidArgument):
        return False
    return True


def _usable_opsets() -> list[int]:
    accepted = [opset for opset in _OPSETS if _is_accepted(opset)]
    wanted = settings.get("opset")
    chosen = [opset for opset in accepted if wanted in (None, str(opset))]
    if not chosen:
        raise ValueError(f"opset must be one that {VERSIONS} accept: {sorted(accepted)}")
    return chosen


_USABLE_OPSETS = _usable_opsets()


@cache
def _opsets_for(op: str, dtypes: tuple[str | None, ...], attributes: tuple[str, ...]) -> list[int]:
    """Those whose definition of the operator has these input types and these attributes."""
    spelling = {"float32": "float", "float64": "double"}

    def can_express(opset: int) -> bool:
        if not onnx.defs.has(op, opset):
            return False
        schema = onnx.defs.get_schema(op, opset)
        return all(name in schema.attributes for name in attributes) and all(
            f"tensor({spelling.get(name, name)})"
            in schema.inputs[min(position, len(schema.inputs) - 1)].types
            for position, name in enumerate(dtypes)
            if name is not None
        )

    return [opset for opset in _USABLE_OPSETS if can_express(opset)]


def _graph(call: Call, arguments: dict[str, Argument], constants: set[str]) -> onnx.GraphProto:
    names = [f"x{i}" if argument else "" for i, argument in enumerate(call.arguments)]
    while names and not names[-1]:
        names.pop()
    outputs = [f"y{i}" for i in range(call.outputs)]
    node = helper.make_node(call.op, names, outputs)
    node.attribute.extend(
        # An empty list has no type of its own.
        helper.make_attribute(k, v, attr_type=onnx.AttributeProto.INTS if v == [] else None)
        for k, v in call.given.items()
    )
    inputs = [
        helper.make_tensor_value_info(
            name,
            ONNX_CODES[name_of(argument.array.dtype)],
            argument.extents if argument.declared else argument.array.shape,
        )
        for name, argument in arguments.items()
        if name not in constants
    ]
    initializers = [numpy_helper.from_array(arguments[name].array, name) for name in constants]
    # The outputs are left untyped, so that the runtime is told nothing of the right answer.
    untyped = [onnx.ValueInfoProto(name=name) for name in outputs]
    return helper.make_graph([node], "case", inputs, untyped, initializers)


# The NumPy interface has no bfloat16, so tensors cross as OrtValues.
def _to_ort(array: Array) -> ort.OrtValue:
    if name_of(array.dtype) != "bfloat16":
        return ort.OrtValue.ortvalue_from_numpy(array)
    bits = np.array(array, order="C").view(np.uint16)
    return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, ONNX_CODES["bfloat16"])


def _from_ort(value: ort.OrtValue) -> Array:
    result = np.empty(value.shape(), dtype(value.element_type()))
    if result.size:
        ctypes.memmove(result.ctypes.data, value.data_ptr(), result.nbytes)
    return result


def _run(call: Call) -> Sequence[Array]:
    arguments = {f"x{i}": argument for i, argument in enumerate(call.arguments) if argument}
    dtypes = tuple(name_of(each.array.dtype) if each else None for each in call.arguments)
    opsets = _opsets_for(call.op, dtypes, tuple(call.given))
    if call.op == "Pad" and call.attributes["mode"] == "wrap":
        opsets = [opset for opset in opsets if opset >= _FIRST_WITH_WRAP]
    if not opsets:
        raise Unsupported(f"no usable opset can express this {call.op}")
    # Axes and shapes are usually constants, and take another path through the runtime when not.
    variant, feed_all = divmod(call.variant, 2)
    steering = {name for name, each in arguments.items() if each.steers and not each.declared}
    constants = set() if feed_all else steering
    opset = opsets[variant % len(opsets)]
    call.remark = f"opset {opset}" + (", no constants" if steering and feed_all else "")
    try:
        session = _session(_model(_graph(call, arguments, constants), opset))
        feeds = {
            name: _to_ort(each.array) for name, each in arguments.items() if name not in constants
        }
        return [_from_ort(value) for value in session.run_with_ort_values(None, feeds)]
    except ort_errors.NotImplemented:
        raise Unsupported(f"it has no {call.op} kernel for {call.dtype}") from None
    except ort_errors.RuntimeException as error:
        # The scatter kernels are registered for every dtype, and only here say which they lack.
        if "data type is not supported with Scatter" not in str(error):
            raise
        raise Unsupported(f"it has no such {call.op} reduction for {call.dtype}") from None


bind(Binding(EVERY_OPERATOR, tuple(ONNX_CODES), _run))
