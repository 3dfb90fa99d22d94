"""JAX on the CPU: jax.numpy, jax.nn and jax.lax, and their gradients.

Settings: `jit=true` or `jit=false`. Otherwise the case's variant picks one.
"""

import itertools
from typing import Any

import jax
import numpy as np

from tensorvet._errors import require
from tensorvet._registry import Domain, flag, settings
from tensorvet._reproducers.code import NP, Code, assignment, dtype_code
from tensorvet._wire import Input, Step
from tensorvet.adapters import _numpy_like, _shapes
from tensorvet.adapters._dialect import (
    FLOATS,
    SIGNED,
    UNSIGNED,
    ByDesign,
    Dialect,
    Program,
    Value,
    constant,
    define_function,
)

VERSIONS = f"jax {jax.__version__}"

BY_DESIGN = [
    ByDesign(
        "ReduceMax ReduceMin", "an extreme of nothing is refused", words="which has no identity"
    ),
    ByDesign("Reshape", "an empty array's extent cannot be inferred", words="by zero"),
    ByDesign("MaxPool ScatterND", "it has no such gradient", words="^NotImplementedError"),
]

_JAX, _JNP, _LAX = Code("jax"), Code("jnp"), Code("jax.lax")
_ALL = (*FLOATS, *SIGNED, *UNSIGNED, "bool")
_JIT = flag("jit", default=True) if "jit" in settings else None
_CASES_BETWEEN_CLEARINGS = 200  # Its caches keep every program that it compiles.


class _Jax(Dialect):
    can_overwrite = False
    _cases = itertools.count(1)

    def opening(self, program: Program) -> None:
        if next(self._cases) % _CASES_BETWEEN_CLEARINGS == 0:
            jax.clear_caches()

    def tensor(self, array: Code, spec: Input, program: Program) -> Code:
        return _JNP.asarray(array)

    def to_numpy(self, value: Any) -> object:
        return np.asarray(value)

    def compiled(self, function: Code, program: Program) -> Code | None:
        request = program.run.request
        jit = (
            request.variant % 2 == 1 or request.property == "graph_modes" if _JIT is None else _JIT
        )
        program.run.remark = "jit" if jit else "no jit"
        return _JAX.jit(function) if jit else None

    def backward(self, step: Step, program: Program, lines: list[str]) -> None:
        names = program.names
        outputs = [name for name, head in zip(step.outputs, step.heads, strict=True) if head]
        parameters = define_function(program, lines, outputs)
        function = self.compiled(Code("f"), program) or Code("f")
        pull_back = _JAX.vjp(function, *[names[name] for name in parameters])[1]
        gradients = program.let(
            "gradients", pull_back([names[head] for head in step.heads if head])
        )
        for name, gradient in zip(step.inputs, step.gradients, strict=True):
            if gradient:
                require(name in parameters, "it takes that input as a Python value")
                program.do(assignment(names[gradient], gradients[parameters.index(name)]))


def _conv(x: Value, w: Value, b: Value | None = None, **how: Any) -> Code:
    padding = _shapes.window_padding(how)
    window = {"rhs_dilation": tuple(how["dilations"]), "feature_group_count": how["group"]}
    require(b is None, "its convolution has no bias")
    return _LAX.conv_general_dilated(x, w, tuple(how["strides"]), padding, **window)


def _max_pool(x: Value, **how: Any) -> Code:
    kernel, strides, dilations = ((1, 1, *how[k]) for k in ("kernel_shape", "strides", "dilations"))
    padding = [(0, 0), (0, 0), *_shapes.window_padding(how)]
    lowest = NP.array(-np.inf, dtype_code(x.dtype))
    return _LAX.reduce_window(x, lowest, _LAX.max, kernel, strides, padding, None, dilations)


def _top_k(x: Value, k: Value, *, axis: int) -> tuple[Code, Code]:
    result = _LAX.top_k(x, constant(k)[0], axis=axis % x.ndim)
    return result[0], result[1].astype("int64")


def _scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: str) -> Code:
    method = {"none": "set", "mul": "multiply"}.get(reduction, reduction)
    result: Code = getattr(x.at[_shapes.components(indices)], method)(updates)
    return result


def _gather_nd(x: Value, indices: Value) -> Code:
    return x[_shapes.components(indices)]


_jax = _Jax(
    [
        "import jax",
        "import jax.numpy as jnp",
        "jax.config.update('jax_enable_x64', True)",
    ],
    BY_DESIGN,
)
run_case, write_case = _jax.run_case, _jax.write_case
if _JIT is not False:
    _jax.offer_graphs()

_NN = _JAX.nn
_WINDOW: dict[str, list[object]] = {"auto_pad": ["NOTSET"], "ceil_mode": [0]}


def _bind(
    mappings: _numpy_like.Mappings,
    dtypes: tuple[str, ...],
    domain: Domain | None = None,
    **more: str,
) -> None:
    # Its documentation says that XLA flushes subnormals on the CPU.
    _jax.bind(mappings, dtypes, domain, gradients=True, flush_to_zero=True, **more)


_bind(_numpy_like.elementwise(_JNP) | _numpy_like.sums(_JNP), _ALL)
_bind(_numpy_like.selections(_JNP) | _numpy_like.movements(_JNP), _ALL)
_bind(_numpy_like.bitwise(_JNP) | _numpy_like.products(_JNP), _ALL)
# The sizes of the other two's results depend on values, which a jitted function does not know.
_bind({op: _numpy_like.rearrangements(_JNP)[op] for op in ("BitCast", "EyeLike")}, _ALL)
_bind(_numpy_like.of_wide_floats(_JNP), ("float32", "float64"))
_bind({"ScatterND": _scatter_nd, "GatherND": _gather_nd, "TopK": _top_k}, _ALL)
_bind(_numpy_like.plain_calls(_NN, "Relu", 1), _ALL)
_bind(_numpy_like.of_floats(_JNP) | _numpy_like.plain_calls(_LAX, "Erf", 1), FLOATS)
_bind({"ReduceMean": _numpy_like.reduction(_JNP.mean)}, FLOATS)
_bind({"Conv": _conv}, FLOATS, Domain(attributes={"auto_pad": ["NOTSET"]}))
_bind({"MaxPool": _max_pool}, FLOATS, Domain(attributes=_WINDOW))
# These are formulas over jax.numpy, whose every step has its operands' dtype.
_bind(
    {
        **_numpy_like.plain_calls(_NN, "Sigmoid Softplus HardSwish=hard_swish", 1),
        **_numpy_like.plain_calls(_NN, "Selu Softsign=soft_sign Mish Swish", 1),
        "Celu": lambda x, *, alpha: _NN.celu(x, alpha),
        "LogCumSumExp": lambda x, *, axis: _LAX.cumlogsumexp(x, axis % x.ndim),
        "Gelu": lambda x, *, approximate: _NN.gelu(x, approximate == "tanh"),
        "Elu": lambda x, *, alpha: _NN.elu(x, alpha),
        "LeakyRelu": lambda x, *, alpha: _NN.leaky_relu(x, alpha),
        "Softmax": lambda x, *, axis: _NN.softmax(x, axis),
        "LogSoftmax": lambda x, *, axis: _NN.log_softmax(x, axis),
        "ReduceLogSumExp": _numpy_like.reduction(_NN.logsumexp),
    },
    FLOATS,
    accumulate="float16",
)
