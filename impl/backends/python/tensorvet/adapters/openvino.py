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
from tensorvet._reproducers.code import Code, assignment
from tensorvet._reproducers.script import Script
from tensorvet._reproducers.source import write_model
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
    "Failed to set tensor for input with precision": "its Python interface takes no 8-bit floats",
}

# Its CPU plugin documents that it computes in no wider type.
_DTYPES = ("float32", "float16", "int64", "int32", "int8", "uint8", "bool")
_CONFIG = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
_CORE = ov.Core()


def _execute(model: bytes, feeds: dict[str, Array]) -> list[Array]:
    wide = [array for array in feeds.values() if array.dtype == np.int64]
    require(all((it == it.astype(np.int32)).all() for it in wide), "it holds an int64 in 32 bits")
    with unsupported_on(BY_DESIGN):
        compiled = _CORE.compile_model(_CORE.read_model(model), "CPU", _CONFIG)
        # It drops an input that nothing reads.
        names = {name for port in compiled.inputs for name in port.names}
        return [*compiled({name: feeds[name] for name in names & feeds.keys()}).to_tuple()]


def write_case(run: Run, script: Script) -> None:
    feeds, outputs = write_model(run, script, _CALLER)
    script.imports.append("import sys")
    script.lines += [
        "sys.modules['openvino.tools.ovc'] = None  # It would send a usage report.",
        "import openvino as ov",
        f"compiled = ov.compile_model({script.beside('model.onnx')}, 'CPU', {_CONFIG})",
        assignment("feeds", feeds),
        "names = {name for port in compiled.inputs for name in port.names} & feeds.keys()",
        assignment(
            f"[{', '.join(map(str, outputs))}]",
            Code("compiled({name: feeds[name] for name in names})").to_tuple(),
        ),
    ]
    script.add_assertions(lambda value, _: value)


_CALLER = OnnxCaller(_execute)
adapter.operators.append(Binding(EVERY_OPERATOR, _DTYPES, _CALLER))
adapter.run_graph = _CALLER.run_graph
adapter.takes_onnx = True
