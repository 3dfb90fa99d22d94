"""MXNet 1.9: operators through mx.np and mx.npx, and its files, optimizers and Executor."""

import os
import re
import warnings
from typing import Any

# A crash is then the worker's own, and an error comes from the call that caused it.
os.environ["MXNET_ENGINE_TYPE"] = "NaiveEngine"

import mxnet as mx
import numpy as np

from tensorvet._dtypes import name_of_code
from tensorvet._errors import require
from tensorvet._registry import Domain, Sparse
from tensorvet._reproducers.code import Code
from tensorvet._reproducers.script import numpy_view
from tensorvet._wire import Input
from tensorvet.adapters import _mxnet_executor, _mxnet_state, _numpy_like, _shapes
from tensorvet.adapters._dialect import ByDesign, Dialect, Program, Value, constant

VERSIONS = f"mxnet {mx.__version__}"

_FLOATS = ("float32", "float64")
_DTYPES = (*_FLOATS, "float16", "int32", "int64", "int8", "uint8")

BY_DESIGN = [
    ByDesign(
        "Load", "a file loads only in the shape mode that saved it", words="np shape semantics"
    ),
    ByDesign(
        "Save", "NumPy mode has no sparse array", words="only allow serializing ndarray of default"
    ),
    ByDesign(
        "Cast",
        "it has no such dtype",
        lambda c: name_of_code(c.attributes["to"]) not in (*_DTYPES, "bool"),
    ),
    ByDesign(
        "MatMul", "on a CPU it takes only float32 and float64", lambda c: c.dtype not in _FLOATS
    ),
    ByDesign("Round", "it has no kernel for this dtype", words="Do not support `float16`"),
    ByDesign(
        "Slice", "an index has 32 bits", words="Invalid Parameter format for (begin|end|step)"
    ),
    ByDesign(
        "*",
        "it has a limit on the rank",
        words="MAX_DIM|ndim=.too large|Too many (reduction|broadcast)",
    ),
    ByDesign(
        "ReduceMax ReduceMin", "an extreme of nothing is refused", words="which has no identity"
    ),
    ByDesign(
        "ReshapeExecutor",
        "an array that grows is left unwritten",
        lambda c: c.given.get("allow_up_sizing"),
    ),
    ByDesign("Sparse", "a sparse array has no empty row", words="ValueError: invalid shape"),
    ByDesign("CreateUpdater", "a clip of 0 means none", lambda c: c.attributes["clip"] == 0),
    ByDesign("Apply", "Dropout's masks are its own", lambda c: c.given["op"] == "Dropout"),
    ByDesign(
        "Apply",
        "BatchNorm's statistics move in the backward pass",
        lambda c: c.given["op"] == "BatchNorm",
    ),
]

_MX = Code("mx")
_NP, _NPX = _MX.np, _MX.npx


class _MxNet(Dialect):
    def opening(self, program: Program) -> None:
        request = program.run.request
        saves = [step.attributes["mode"] for step in request.steps if step.op == "Save"]
        is_numpy = not request.has_state() or saves[:1] == ["numpy"]
        is_spelt = all(spec.shape and 0 not in spec.shape for spec in request.inputs)
        require(is_numpy or is_spelt, "legacy shapes have no scalar and no empty array")
        program.do(_MX.set_np_shape(is_numpy))

    def tensor(self, array: Code, spec: Input, program: Program) -> Code:
        module = _MX.nd if program.run.request.has_state() else _NP
        return module.array(array, dtype=spec.dtype)

    def view(self, storage: Code, spec: Input, program: Program) -> Code:
        return self.tensor(numpy_view(storage, spec).copy(), spec, program)

    def overwrite(self, target: Code, source: Code) -> Code:
        return source.copyto(target)

    def to_numpy(self, value: Any) -> object:
        if not isinstance(value, mx.nd.NDArray):
            return value
        if isinstance(value, mx.nd.sparse.BaseSparseNDArray):
            indices = [value.indptr, value.indices] if value.stype == "csr" else [value.indices]
            parts = [np.asarray(each.asnumpy()) for each in indices]
            return Sparse(value.stype, value.shape, value.data.asnumpy(), parts)
        return value.asnumpy()

    def readable(self, value: Code, dtype: str) -> Code:
        return value.asnumpy()

    def message_of(self, error: Exception) -> str:
        """Its last line, less the time and the stack."""
        lines = [
            x for x in str(error).splitlines() if x.strip() and not re.match(r"\s+(\[bt\]|File)", x)
        ]
        text = re.sub(r"\[\d\d:\d\d:\d\d\] ", "", lines[-1] if lines else "")
        return text if text.startswith("MXNetError") else f"{type(error).__name__}: {text}"


def _clip(x: Value, low: Value | None, high: Value | None) -> Code:
    bounds = [constant(low), constant(high)]
    given = [abs(each) for each in bounds if each is not None]
    is_held = all(each == np.float32(each) and not 0 < each < np.finfo("f4").tiny for each in given)
    require(given and is_held, "it needs a bound, which it reads as a normal float32")
    return _NP.clip(x, *bounds)


def _position(function: Code) -> Any:
    def mapping(x: Value, *, axis: int, keepdims: int) -> Code:
        require(not keepdims, "it drops the axis")
        return function(x, axis)

    return mapping


def _conv(x: Value, w: Value, b: Value | None, **how: Any) -> Code:
    window = {"stride": tuple(how["strides"]), "dilate": tuple(how["dilations"])}
    window |= {"kernel": w.shape[2:], "pad": _shapes.even_padding(how)}
    counts = {"num_filter": w.shape[0], "num_group": how["group"], "no_bias": b is None}
    return _NPX.convolution(x, w, *[] if b is None else [b], **window, **counts)


def _pool(kind: str) -> Any:
    def mapping(x: Value, **how: Any) -> Code:
        require(max(how["dilations"]) == 1, "its pooling has no dilation")
        window = {"kernel": tuple(how["kernel_shape"]), "stride": tuple(how["strides"])}
        counts = {"count_include_pad": bool(how["count_include_pad"])} if kind == "avg" else {}
        return _NPX.pooling(x, pool_type=kind, pad=_shapes.even_padding(how), **window, **counts)

    return mapping


def _layer_norm(x: Value, scale: Value, b: Value | None, *, axis: int, epsilon: float) -> Code:
    require(
        b is not None and scale.shape == b.shape == x.shape[axis:], "it needs a scale and a bias"
    )
    require(scale.ndim == 1, "it normalises one axis")
    return _NPX.layer_norm(x, scale, b, axis=-1, eps=epsilon)


def _batch_norm(
    x: Value, scale: Value, b: Value, mean: Value, var: Value, *, epsilon: float
) -> Code:
    require(x.ndim > 1, "it needs channels")
    return _NPX.batch_norm(x, scale, b, mean, var, eps=epsilon, fix_gamma=False)


warnings.simplefilter("ignore")
_ENGINE = "os.environ['MXNET_ENGINE_TYPE'] = 'NaiveEngine'"
_mxnet = _MxNet(
    ["import os", "import pickle", "import tempfile", _ENGINE, "import mxnet as mx"], BY_DESIGN
)
run_case, write_case = _mxnet.run_case, _mxnet.write_case

_SHARED = _numpy_like.elementwise(_NP) | _numpy_like.sums(_NP) | _numpy_like.movements(_NP)
_SHARED |= _numpy_like.selections(_NP)
# mx.np lacks these, or has them only as calls of NumPy's own.
for _op in ("And", "Or", "Xor", "Not", "GatherElements", "Trilu", "Pad", "Unsqueeze", "Mod"):
    del _SHARED[_op]
_SHARED |= {
    "Mod": lambda a, b: _NP.mod(a, b),
    "Clip": _clip,
    "Round": lambda x: _NP.around(x),  # Its rint documents that a half goes down.
    "Gather": lambda x, indices, *, axis: _NP.take(x, indices, axis, "wrap"),
    "ArgMax": _position(_NP.argmax),
    "ArgMin": _position(_NP.argmin),
}
_PLAIN = Domain(contiguous=True)
_mxnet.bind(_SHARED, _DTYPES, _PLAIN)
_mxnet.bind(
    {
        **_numpy_like.of_floats(_NP),
        **_numpy_like.plain_calls(_NPX, "Relu Sigmoid Erf", 1),
        "Softplus": lambda x: _NPX.activation(x, "softrelu"),
        "LeakyRelu": lambda x, *, alpha: _NPX.leaky_relu(x, act_type="leaky", slope=alpha),
        "Elu": lambda x, *, alpha: _NPX.leaky_relu(x, act_type="elu", slope=alpha),
        "Selu": lambda x: _NPX.leaky_relu(x, act_type="selu"),
        "Softsign": lambda x: _NPX.activation(x, "softsign"),
        "Einsum": _numpy_like.products(_NP)["Einsum"],
        "Gelu": lambda x: _NPX.leaky_relu(x, act_type="gelu"),
        "Softmax": lambda x, *, axis: _NPX.softmax(x, axis=axis),
        "LogSoftmax": lambda x, *, axis: _NPX.log_softmax(x, axis=axis),
        "ReduceMean": _numpy_like.reduction(_NP.mean),
        "LayerNormalization": _layer_norm,
        "BatchNormalization": _batch_norm,
    },
    _FLOATS,
    _PLAIN,
)
_WINDOW = Domain(contiguous=True, ranks=range(3, 6), attributes={"auto_pad": ["NOTSET"]})
_mxnet.bind({"Conv": _conv}, _FLOATS, _WINDOW)
_POOL = Domain(
    contiguous=True, ranks=range(3, 6), attributes={"auto_pad": ["NOTSET"], "ceil_mode": [0]}
)
_mxnet.bind({"MaxPool": _pool("max"), "AveragePool": _pool("avg")}, _FLOATS, _POOL)
_mxnet_state.hook(_mxnet, _DTYPES)
_mxnet_executor.hook(_mxnet)
