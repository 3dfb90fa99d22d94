"""ONNX Runtime on the CPU. A graph becomes one model, and any other step a model of one node.

Settings: `opset=N` exports at that opset only. Otherwise the case's variant picks one.
"""

import ctypes
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime as ort
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors

from tensorvet._dtypes import NOT_IN_NUMPY, ONNX_CODES, Array, dtype, name_of
from tensorvet._errors import Unsupported
from tensorvet._onnx import OPSETS, model_of, opsets_for
from tensorvet._registry import (
    EVERY_OPERATOR,
    Argument,
    Binding,
    Call,
    Graph,
    Node,
    bind,
    graph_runners,
    settings,
)

VERSIONS = f"onnxruntime {ort.__version__}, onnx {onnx.__version__}"

_FATAL_ONLY = 4

# Words of errors that say that a kernel is missing, though it is not the lookup that fails.
_NOT_OFFERED = (
    "data type is not supported with Scatter",
    "Unsupported pooling size",
    "Unsupported kernel dimension",
    "Dilation not supported for AutoPadType",
    # With no kernel it expands ONNX's function, which takes fewer dtypes than the schema does.
    "Type parameter (T) of Optype",
    "of input parameter (_inlfunc_",
)


def _session(graph: Graph, opset: int) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    # The arena would hand out memory that the worker's heap filler has not seen.
    options.enable_cpu_mem_arena = False
    return ort.InferenceSession(model_of(graph, opset), options, providers=["CPUExecutionProvider"])


def _is_accepted(opset: int) -> bool:
    inputs = {"x": Argument(np.zeros((), np.float32), steers=False)}
    try:
        _session(Graph(inputs, [Node("Abs", {}, ["x"], ["y"])], {"x": "float32"}, ["y"], 0), opset)
    except (ValueError, ort_errors.Fail, ort_errors.InvalidArgument):
        return False
    return True


def _usable_opsets() -> list[int]:
    accepted = [opset for opset in OPSETS if _is_accepted(opset)]
    wanted = settings.get("opset")
    chosen = [opset for opset in accepted if wanted in (None, str(opset))]
    if not chosen:
        raise ValueError(f"opset must be one that {VERSIONS} accept: {sorted(accepted)}")
    return chosen


_USABLE_OPSETS = _usable_opsets()


def _opsets_for(graph: Graph, subject: str) -> list[int]:
    opsets = opsets_for(graph, _USABLE_OPSETS)
    if not opsets:
        raise Unsupported(f"no usable opset can express this {subject}")
    return opsets


# The NumPy interface has no bfloat16 or 8-bit floats, so tensors cross as OrtValues.
def _to_ort(array: Array) -> ort.OrtValue:
    name = name_of(array.dtype)
    if name not in NOT_IN_NUMPY:
        return ort.OrtValue.ortvalue_from_numpy(array)
    bits = np.array(array, order="C").view(f"u{array.itemsize}")
    return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, ONNX_CODES[name])


def _from_ort(value: ort.OrtValue) -> Array:
    result = np.empty(value.shape(), dtype(value.element_type()))
    if result.size:
        ctypes.memmove(result.ctypes.data, value.data_ptr(), result.nbytes)
    return result


def _execute(graph: Graph, opset: int, subject: str) -> list[Array]:
    if any("sparse_value" in n.given and n.outputs[0] in graph.observe for n in graph.nodes):
        raise Unsupported("it gives a sparse constant as a sparse tensor")
    feeds = {name: _to_ort(x.array) for name, x in graph.inputs.items() if not x.constant}
    try:
        return [*map(_from_ort, _session(graph, opset).run_with_ort_values(None, feeds))]
    except Exception as error:
        is_missing = isinstance(error, ort_errors.NotImplemented)
        if is_missing or any(words in str(error) for words in _NOT_OFFERED):
            raise Unsupported(f"it has no kernel for {subject}") from None
        raise


def _run_step(call: Call) -> Sequence[Array | None]:
    # Axes and shapes are usually constants, and take another path through the runtime when not.
    variant, feed_all = divmod(call.variant, 2)
    arguments = {f"x{i}": argument for i, argument in enumerate(call.arguments) if argument}
    steering = {name for name, x in arguments.items() if x.steers and not x.declared}
    inputs = {
        name: replace(x, constant=x.constant or (name in steering and not feed_all))
        for name, x in arguments.items()
    }
    outputs = {f"y{i}": kind for i, kind in enumerate(call.outputs) if kind}
    node = Node(
        call.op,
        call.given,
        [f"x{i}" if argument else "" for i, argument in enumerate(call.arguments)],
        [f"y{i}" if kind else "" for i, kind in enumerate(call.outputs)],
    )
    dtypes = {name: name_of(x.array.dtype) for name, x in inputs.items()} | outputs
    graph = Graph(inputs, [node], dtypes, [*outputs], variant)
    opsets = _opsets_for(graph, call.op)
    opset = opsets[variant % len(opsets)]
    call.remark = f"opset {opset}" + (", no constants" if steering and feed_all else "")
    results = iter(_execute(graph, opset, f"{call.op} in {call.dtype}"))
    return [next(results) if kind else None for kind in call.outputs]


def _run_graph(graph: Graph) -> Sequence[Array]:
    # Optimiser passes list the opsets that they know, and lag behind: the oldest meets the most. A
    # step alone must get the opset that its graph got, so the only other choice is the newest.
    opsets = _opsets_for(graph, "graph")
    variant, takes_oldest = divmod(graph.variant, 2)
    wanted = _USABLE_OPSETS[-1 if takes_oldest else variant % len(_USABLE_OPSETS)]
    opset = wanted if wanted in opsets else opsets[0]
    graph.remark = f"opset {opset}"
    return _execute(graph, opset, "a step of this graph")


bind(Binding(EVERY_OPERATOR, tuple(ONNX_CODES), _run_step))
graph_runners.append(_run_graph)
