"""OpenVINO on the CPU, through its reader of ONNX, with one thread and in float32."""

import sys

# Its converter, which is not needed, sends a usage report as it is imported.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

import numpy as np
import onnx
import openvino as ov

from tensorvet._dtypes import Array
from tensorvet._errors import require, unsupported_on
from tensorvet._graphs import OnnxCaller
from tensorvet._registry import EVERY_OPERATOR, Binding, adapter
from tensorvet._reproducers.code import assignment, spelled
from tensorvet._reproducers.functions import write_model
from tensorvet._reproducers.script import Script
from tensorvet._runner import Run

VERSIONS = f"openvino {ov.__version__.partition('-')[0]}, onnx {onnx.__version__}"

# Words of the errors by which it says that it does not offer something.
_NEEDS_A_SHAPE = "it must know a shape or a constant that it is not told"
BY_DESIGN = {
    "No conversion rule found": "it does not read this operator",
    "Unsupported operation of type": "it has no kernel for this",
    "operation with dynamic rank": _NEEDS_A_SHAPE,
    "Cannot get length of dynamic dimension": _NEEDS_A_SHAPE,
    "to_shape was called on a dynamic shape": _NEEDS_A_SHAPE,
    "is_static()": _NEEDS_A_SHAPE,
    "::is_constant(": _NEEDS_A_SHAPE,
    "is_rank_compatible_any_of": "its windows have at most three axes",
    "is_two_elem_1d": "it takes only images here",
    "shape_rank.compatible(4)": "it takes only images here",
    "only supported for 4D input": "it takes only images here",
    "batch_size.get_length() > 0": "it takes no empty batch here",
    "channel_dim.get_length() >= 1": "it needs a channel here",
    "% block_size == 0": "it has no partial blocks",
    "coordinate transformation mode is not supported": "it lacks this mode of Resize",
    "channel_count.get_length() > 0": "it needs a channel here",
    "spatial_rank": "it takes only images here",
    "attribute is required if data and filter": _NEEDS_A_SHAPE,
    "Unknown activation function": "its recurrent layers lack this activation",
    "Unsupported activation function": "its recurrent layers lack this activation",
    "Unsupported padding mode": "it does not pad by wrapping",
    "Training mode is not supported": "it does not train",
    "Zero count of iteration not supported": "its loops run at least once",
    "input_et == element::f32": "it has no kernel for this",
}

# Its CPU plugin documents that it computes in no wider type.
_DTYPES = ("float32", "float16", "int64", "int32", "int8", "uint8", "bool")
_IN_NUMPY = {"boolean", "f16", "f32", "f64", *(f"{s}{n}" for s in "iu" for n in (8, 16, 32, 64))}
_CONFIG = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
_CORE = ov.Core()


def _execute(model: bytes, feeds: dict[str, Array]) -> list[Array]:
    wide = [array for array in feeds.values() if array.dtype == np.int64]
    require(all((it == it.astype(np.int32)).all() for it in wide), "it holds an int64 in 32 bits")
    with unsupported_on(BY_DESIGN):
        compiled = _CORE.compile_model(_CORE.read_model(model), "CPU", _CONFIG)
        # It drops an input that nothing reads, and renames one that becomes an output.
        names = {name for port in compiled.inputs for name in port.names} & feeds.keys()
        is_whole = len(compiled.inputs) == len(feeds)
        require(is_whole or len(compiled.inputs) == len(names), "its inputs cannot be told apart")
        ports = [*compiled.inputs, *compiled.outputs]
        require(
            all(port.element_type.get_type_name() in _IN_NUMPY for port in ports),
            "its Python interface has no such dtype",
        )
        given = [*feeds.values()] if is_whole else {name: feeds[name] for name in names}
        return [*compiled(given).to_tuple()]


def write_case(run: Run, script: Script) -> None:
    feeds, outputs = write_model(run, script, _CALLER)
    script.imports.append("import sys")
    script.lines += [
        "sys.modules['openvino.tools.ovc'] = None  # It would send a usage report.",
        "import openvino as ov",
        f"compiled = ov.compile_model({script.beside('model.onnx')}, 'CPU', {_CONFIG})",
        assignment("feeds", feeds),
        "if len(compiled.inputs) == len(feeds):",
        "    feeds = [*feeds.values()]",
        "else:  # It drops an input that nothing reads.",
        "    feeds = {it: feeds[it] for port in compiled.inputs for it in port.names & {*feeds}}",
        f"{spelled(outputs)} = compiled(feeds).to_tuple()",
    ]
    script.add_assertions(lambda value, _: value)


_CALLER = OnnxCaller(_execute)
adapter.operators.append(Binding(EVERY_OPERATOR, _DTYPES, _CALLER))
_CALLER.offer_graphs()
