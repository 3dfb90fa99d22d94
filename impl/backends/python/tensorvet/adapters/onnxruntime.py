"""ONNX Runtime on the CPU. A graph becomes one model, and any other step a model of one node.

Settings: `optimize=false` switches the graph optimiser off. `opset=N` exports at that opset only.
"""

import ctypes

import numpy as np
import onnx
import onnxruntime as ort
from onnx import numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors

from tensorvet._dtypes import NOT_IN_NUMPY, ONNX_CODES, PACKED, Array, dtype, name_of
from tensorvet._errors import unsupported_on
from tensorvet._graphs import OnnxCaller
from tensorvet._onnx.export import model_of
from tensorvet._registry import (
    CONTRIB_DOMAIN,
    EVERY_OPERATOR,
    Argument,
    Binding,
    Domain,
    Graph,
    Node,
    adapter,
    flag,
)
from tensorvet._reproducers.code import NP, Code, assignment, dtype_code, spelled
from tensorvet._reproducers.functions import write_model
from tensorvet._reproducers.script import Script
from tensorvet._runner import Run

VERSIONS = f"onnxruntime {ort.__version__}, onnx {onnx.__version__}"

# Words of the errors by which it says that it does not offer something.
BY_DESIGN = {
    "NOT_IMPLEMENTED": "it has no kernel for this",
    "data type is not supported with Scatter": "Scatter has no reduction in this dtype",
    "Unsupported pooling size": "it pools at most three axes",
    "Unsupported kernel dimension": "it pools at most three axes",
    "Dilation not supported for AutoPadType": "it has no dilation with SAME padding",
    "may be too large for stride": "its output_padding is less than the stride",
    "Pad reflect": "it reflects only once",
    "QuantizeLinear only supports precision": "it quantizes in float32 or float16",
    "layout_ == 0 was false": "its recurrent layers have no batch-first layout",
    "does not support double yet": "it has no kernel for this",
    "Non per-tensor quantization": "it has one zero point for this operand",
    "zero point must be a scalar or 1D tensor of size 1": "it has one zero point for this operand",
    "Input X must be 4D (N, C, H, W)": "it takes only images here",
    "X_shape.NumDimensions() == 4 was false": "it takes only images here",
    "Only 4-D or 5-D tensor is supported": "it samples two or three axes",
    "Cubic mode in 4-D cases": "it samples two axes in cubic mode",
    "size_ % 2 == 1 was false": "its LRN has an odd size",
    "mode only supports": "it does not resize these axes in this mode",
    "exclude_outside can be set to 1 when": "it has no exclude_outside in this mode",
    "mel triangle filter bank that is out of range": "its filters end below the last bin",
    "8-bit weights with floating-point zero points": "its 8-bit weights have whole zero points",
    "tensor type 27 is not supported": "it has no 6-bit floats",
    "tensor type 28 is not supported": "it has no 6-bit floats",
    "is not currently registered or supported": "it has no 6-bit floats",
    "Subgraph must have the shape set": "it must know the shapes of a Scan's results",
    "(EmbedLayerNormalization) [ShapeInferenceError]": "it must know the shapes of the embeddings",
    "[ShapeInferenceError] bias shape must be": "it must know the shape of this bias",
    # With no kernel it expands ONNX's function, which takes fewer dtypes than the schema does.
    "Type parameter (T) of Optype": "it has no kernel for this",
    "of input parameter (_inlfunc_": "it has no kernel for this",
}

_FATAL_ONLY = 4
_WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"
_LEVEL = "ORT_ENABLE_ALL" if flag("optimize", default=True) else "ORT_DISABLE_ALL"


def _session(model: bytes, folder: str = "") -> ort.InferenceSession:
    options = ort.SessionOptions()
    if folder:
        options.add_session_config_entry(_WEIGHTS_FOLDER, folder)
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, _LEVEL)
    # The arena would hand out memory that the worker's heap filler has not seen.
    options.enable_cpu_mem_arena = False
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _is_accepted(opset: int) -> bool:
    inputs = {"x": Argument(np.zeros((), np.float32), steers=False)}
    graph = Graph(inputs, [Node("Abs", {}, ["x"], ["y"])], {"x": "float32"}, ["y"], 0)
    try:
        _session(model_of(graph, opset))
    except (ValueError, ort_errors.Fail, ort_errors.InvalidArgument):
        return False
    return True


# The NumPy interface has no bfloat16 or 8-bit floats, so tensors cross as OrtValues.
def _to_ort(array: Array) -> ort.OrtValue:
    name = name_of(array.dtype)
    if name not in NOT_IN_NUMPY:
        return ort.OrtValue.ortvalue_from_numpy(array)
    bits = np.array(array, order="C").view(f"u{array.itemsize}")
    if name in PACKED:  # It takes the shape from the array, and reads only its first bytes.
        bits = np.resize(np.frombuffer(numpy_helper.from_array(array).raw_data, "u1"), array.shape)
    return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, ONNX_CODES[name])


def _from_ort(value: ort.OrtValue) -> Array:
    result = np.empty(value.shape(), dtype(value.element_type()))
    if result.size and name_of(result.dtype) in PACKED:
        packed = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
        tensor = onnx.TensorProto(
            data_type=value.element_type(), dims=result.shape, raw_data=packed
        )
        return numpy_helper.to_array(tensor)
    if result.size:
        ctypes.memmove(result.ctypes.data, value.data_ptr(), result.nbytes)
    return result


def _execute(model: bytes, feeds: dict[str, Array], folder: str = "") -> list[Array]:
    with unsupported_on(BY_DESIGN):
        values = {name: _to_ort(array) for name, array in feeds.items()}
        return [*map(_from_ort, _session(model, folder).run_with_ort_values(None, values))]


def write_case(run: Run, script: Script) -> None:
    feeds, outputs = write_model(run, script, _CALLER)
    script.imports.append("import onnxruntime as ort")
    script.lines += [
        "options = ort.SessionOptions()",
        f"options.graph_optimization_level = ort.GraphOptimizationLevel.{_LEVEL}",
        "options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False",
        f"session = ort.InferenceSession({script.beside('model.onnx')}, options)",
    ]
    targets = spelled(outputs)
    dtypes = {str(script.names[name]): kind for name, kind in run.graph().dtypes.items()}
    if not any(kind in NOT_IN_NUMPY for kind in dtypes.values()):
        script.lines.append(assignment(targets, Code("session").run(None, feeds)))
        script.add_assertions(lambda value, _: value)
        return

    def as_value(array: Code) -> Code:
        kind = dtypes[str(array)]
        bits = NP.array(array, order="C").view(f"u{dtype(kind).itemsize}")
        if kind in PACKED:
            packed = Code("onnx").numpy_helper.from_array(array).raw_data
            bits = NP.resize(NP.frombuffer(packed, "u1"), array.shape)
        return Code("ort").OrtValue.ortvalue_from_numpy_with_onnx_type(bits, ONNX_CODES[kind])

    def readable(value: Code, kind: str) -> Code:
        contents = Code("ctypes").string_at(value.data_ptr(), value.tensor_size_in_bytes())
        if kind in PACKED:
            tensor = Code("onnx").TensorProto(
                data_type=ONNX_CODES[kind], dims=value.shape(), raw_data=contents
            )
            return Code("onnx").numpy_helper.to_array(tensor)
        return NP.frombuffer(contents, dtype_code(kind)).reshape(value.shape())

    script.imports += [
        "import ctypes",
        *["import onnx"] * any(it in PACKED for it in dtypes.values()),
    ]
    values = {name: as_value(array) for name, array in feeds.items()}
    script.lines.append(assignment(targets, Code("session").run_with_ort_values(None, values)))
    script.add_assertions(readable)


_CALLER = OnnxCaller(_execute, _is_accepted, takes_folder=True)
adapter.operators += [
    Binding(pattern, tuple(ONNX_CODES), _CALLER, domain=Domain(opset=_CALLER.newest))
    for pattern in (EVERY_OPERATOR, f"{CONTRIB_DOMAIN}.*")
]
_CALLER.offer_graphs()
