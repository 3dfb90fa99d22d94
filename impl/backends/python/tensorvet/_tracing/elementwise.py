"""ATen's elementwise operators."""

import math
from collections.abc import Callable
from typing import Any

import torch

from tensorvet._errors import UnstatedError
from tensorvet._spec import Symbol
from tensorvet._tracing.table import Operand, TensorType, Writer, aten

_FORMULAS: dict[str, Callable[[Writer, Any], Any]] = {
    "neg": lambda g, x: -x if x.dtype.is_signed else 0 - x,
    "exp": lambda g, x: g.Exp(x),
    "exp2": lambda g, x: g.Exp(x * math.log(2)),
    "expm1": lambda g, x: g.Exp(x) - 1,
    "log": lambda g, x: g.Log(x),
    "log2": lambda g, x: g.Log(x) / math.log(2),
    "log10": lambda g, x: g.Log(x) / math.log(10),
    "log1p": lambda g, x: g.Log(x + 1),
    "sqrt": lambda g, x: g.Sqrt(x),
    "rsqrt": lambda g, x: g.Reciprocal(g.Sqrt(x)),
    "reciprocal": lambda g, x: g.Reciprocal(x),
    "sin": lambda g, x: g.Sin(x),
    "cos": lambda g, x: g.Cos(x),
    "tan": lambda g, x: g.Sin(x) / g.Cos(x),
    "sinh": lambda g, x: (g.Exp(x) - g.Exp(-x)) / 2,
    "cosh": lambda g, x: (g.Exp(x) + g.Exp(-x)) / 2,
    "tanh": lambda g, x: g.Tanh(x),
    "erf": lambda g, x: g.Erf(x),
    "erfc": lambda g, x: 1 - g.Erf(x),
    "sigmoid": lambda g, x: g.Sigmoid(x),
    "log_sigmoid": lambda g, x: -g.Softplus(-x),
    "silu": lambda g, x: x * g.Sigmoid(x),
    "mish": lambda g, x: x * g.Tanh(g.Softplus(x)),
    "sign sgn": lambda g, x: x if x.dtype == torch.bool else g.Sign(x),
    "floor": lambda g, x: g.Floor(x) if x.dtype.is_floating_point else x,
    "ceil": lambda g, x: g.Ceil(x) if x.dtype.is_floating_point else x,
    "round": lambda g, x: g.Round(x) if x.dtype.is_floating_point else x,
    "trunc": lambda g, x: _truncated(g, x) if x.dtype.is_floating_point else x,
}
for _names, _formula in _FORMULAS.items():
    aten(_names, promotes=True)(_formula)


def _truncated(g: Writer, x: Any) -> Any:
    return g.Sign(x) * g.Floor(g.Abs(x))


def _like(g: Writer, value: Any) -> Any:
    """A number or a tensor, in the result's dtype."""
    return g.cast(value, g.result.dtype)


def _from_flags(g: Writer, flags: Symbol) -> Any:
    """In the result's dtype, which in place or with `out` need not be bool."""
    return _like(g, Operand(flags, TensorType(torch.bool, g.result.shape)))


def _scaled(g: Writer, x: Any, factor: float) -> Any:
    if not isinstance(x, Symbol):
        return _like(g, x * factor)
    return x if factor == 1 else x * _like(g, factor)


def _takes_torchs_side(g: Writer, *operands: Any) -> bool:
    """At a kink. A computed value may be rounded to either side, and there any slope is right."""
    return g.for_gradient and all(x.is_exact for x in operands if isinstance(x, Operand))


@aten("add", promotes=True)
def _add(g: Writer, x: Any, other: Any, alpha: float = 1) -> Any:
    if g.result.dtype == torch.bool:
        return g.Or(x, _like(g, other)) if alpha else x
    return _like(g, x) + _scaled(g, other, alpha)


@aten("sub", promotes=True)
def _sub(g: Writer, x: Any, other: Any, alpha: float = 1) -> Any:
    return _like(g, x) - _scaled(g, other, alpha)


@aten("rsub", promotes=True)
def _rsub(g: Writer, x: Any, other: Any, alpha: float = 1) -> Any:
    return _like(g, other) - _scaled(g, x, alpha)


@aten("mul", promotes=True)
def _mul(g: Writer, x: Any, other: Any) -> Any:
    return (g.And if g.result.dtype == torch.bool else g.Mul)(_like(g, x), _like(g, other))


@aten("div", promotes=True)
def _div(g: Writer, x: Any, other: Any, rounding_mode: str | None = None) -> Any:
    x, other = _like(g, x), _like(g, other)
    if rounding_mode is None:
        return x / other
    if g.result.dtype.is_floating_point:
        return g.Floor(x / other) if rounding_mode == "floor" else _truncated(g, x / other)
    return (x - g.Mod(x, other) if rounding_mode == "floor" else x) / other


aten("floor_divide", promotes=True)(lambda g, x, other: _div(g, x, other, "floor"))
aten("fmod", promotes=True)(lambda g, x, other: g.Mod(x, _like(g, other), fmod=1))


@aten("remainder", promotes=True)
def _remainder(g: Writer, x: Any, other: Any) -> Any:
    x, other = _like(g, x), _like(g, other)
    if not g.result.dtype.is_floating_point:
        return g.Mod(x, other)
    rest = g.Mod(x, other, fmod=1)
    return g.Where(g.Less(g.Sign(rest) * g.Sign(other), 0), rest + other, rest)


@aten("pow", promotes=True)
def _pow(g: Writer, x: Any, exponent: Any) -> Any:
    if not isinstance(exponent, Symbol) and exponent in (1, 2, 3):
        return math.prod([x] * (int(exponent) - 1), start=x)
    return g.Pow(_like(g, x), _like(g, exponent))


@aten("addcmul", promotes=True)
def _addcmul(g: Writer, x: Any, tensor1: Any, tensor2: Any, value: float = 1) -> Any:
    return x + _scaled(g, tensor1 * tensor2, value)


@aten("addcdiv", promotes=True)
def _addcdiv(g: Writer, x: Any, tensor1: Any, tensor2: Any, value: float = 1) -> Any:
    return x + _scaled(g, tensor1 / tensor2, value)


@aten("lerp", promotes=True)
def _lerp(g: Writer, x: Any, end: Any, weight: Any) -> Any:
    # Its bound holds the form with a difference too.
    return x - x * _like(g, weight) + end * _like(g, weight)


@aten("abs", promotes=True)
def _abs(g: Writer, x: Operand) -> Any:
    return x * g.Sign(x) if _takes_torchs_side(g, x) else g.Abs(x)


def _extreme(g: Writer, x: Any, other: Any, *, is_largest: bool) -> Any:
    if g.result.dtype == torch.bool:
        return (g.Or if is_largest else g.And)(x, other)
    chosen = (g.Max if is_largest else g.Min)(x, other)
    if _takes_torchs_side(g, x, other):
        return g.Where(g.Equal(x, other), x / 2 + other / 2, chosen)
    return chosen


aten("maximum", promotes=True)(lambda g, x, other: _extreme(g, x, other, is_largest=True))
aten("minimum", promotes=True)(lambda g, x, other: _extreme(g, x, other, is_largest=False))


def _slope_of_a_clamp(bound: Any) -> float:
    x = torch.zeros(1, requires_grad=True)
    with torch.enable_grad():
        return float(torch.autograd.grad(x.clamp(min=bound), x)[0])


# At the bound, for a number and for a tensor. torch's releases differ.
_SLOPES_OF_A_CLAMP = _slope_of_a_clamp(0), _slope_of_a_clamp(torch.zeros(1))


@aten("clamp clamp_min clamp_max", promotes=True)
def _clamp(g: Writer, x: Any, min: Any = None, max: Any = None) -> Any:
    is_at_a_kink = _takes_torchs_side(g, x, min, max)
    for bound, extreme, within in (min, g.Max, g.Greater), (max, g.Min, g.Less):
        if bound is None:
            continue
        limit, slope = _like(g, bound), _SLOPES_OF_A_CLAMP[isinstance(bound, Operand)]
        if is_at_a_kink:
            tie = limit if slope == 0 else x if slope == 1 else x / 2 + limit / 2
            x = g.Where(within(x, limit), x, g.Where(g.Equal(x, limit), tie, limit))
        else:
            x = extreme(x, limit)
    return x


@aten("hardtanh", promotes=True)
def _hardtanh(g: Writer, x: Any, min_val: float, max_val: float) -> Any:
    low, high = _like(g, min_val), _like(g, max_val)
    if _takes_torchs_side(g, x):
        return g.Where(g.LessOrEqual(x, low), low, g.Where(g.Less(x, high), x, high))
    return g.Min(g.Max(x, low), high)


@aten("relu", promotes=True)
def _relu(g: Writer, x: Operand) -> Any:
    if not x.dtype.is_signed:
        return x
    return g.Where(g.Greater(x, 0), x, 0) if _takes_torchs_side(g, x) else g.Relu(x)


@aten("_prelu_kernel", promotes=True)
def _leaky(g: Writer, x: Operand, weight: Any) -> Any:
    return (
        g.Where(g.Greater(x, 0), x, x * weight) if _takes_torchs_side(g, x) else g.PRelu(x, weight)
    )


@aten("leaky_relu", promotes=True)
def _leaky_relu(g: Writer, x: Operand, negative_slope: float) -> Any:
    return _leaky(g, x, _like(g, negative_slope))


@aten("elu", promotes=True)
def _elu(g: Writer, x: Operand, alpha: float, scale: float, input_scale: float) -> Any:
    if _takes_torchs_side(g, x):
        is_above = g.Greater(x, 0)
        below = g.Exp(_scaled(g, g.Where(is_above, 0, x), input_scale)) - 1
        return _scaled(g, g.Where(is_above, x, _scaled(g, below, alpha)), scale)
    if input_scale == 1 and x.dtype != torch.float64:  # An attribute is a float32.
        return _scaled(g, g.Elu(x, alpha=float(alpha)), scale)
    below = _scaled(g, g.Exp(_scaled(g, g.Min(x, 0), input_scale)) - 1, alpha)
    return _scaled(g, g.Relu(x) + below, scale)


aten("celu", promotes=True)(lambda g, x, alpha: _elu(g, x, alpha, 1, 1 / alpha))


@aten("hardsigmoid", promotes=True)
def _hardsigmoid(g: Writer, x: Operand) -> Any:
    line = x * _like(g, 1 / 6) + 0.5
    if _takes_torchs_side(g, x):
        return g.Where(g.LessOrEqual(x, -3), 0, g.Where(g.Less(x, 3), line, 1))
    return g.Clip(line, 0, 1)


@aten("hardswish", promotes=True)
def _hardswish(g: Writer, x: Operand) -> Any:
    return x * _hardsigmoid(g, x) if _takes_torchs_side(g, x) else g.HardSwish(x)


@aten("gelu", promotes=True)
def _gelu(g: Writer, x: Operand, approximate: str) -> Any:
    return g.Gelu(x, approximate=approximate)


@aten("softplus", promotes=True)
def _softplus(g: Writer, x: Operand, beta: float, threshold: float) -> Any:
    scaled = _scaled(g, x, beta)
    smooth = g.Softplus(scaled) if beta == 1 else g.Softplus(scaled) / _like(g, beta)
    # Past such a threshold, the line is the curve to within rounding.
    if threshold > 0 and math.exp(-threshold) < torch.finfo(x.dtype).eps:
        return smooth
    return g.Where(g.Greater(scaled, _like(g, threshold)), x, smooth)


@aten("where")
def _where(g: Writer, condition: Operand, self: Any, other: Any) -> Any:
    return g.Where(g.cast(condition, torch.bool), _like(g, self), _like(g, other))


@aten("masked_fill")
def _masked_fill(g: Writer, x: Operand, mask: Operand, value: Any) -> Any:
    return g.Where(mask, _like(g, value), x)


def _comparison(name: str, op: str, *, negated: bool = False) -> None:
    @aten(name)
    def compare(g: Writer, x: Operand, other: Any) -> Any:
        def blank(it: Any) -> Any:
            is_a_tensor = isinstance(it, Operand)
            return torch.empty(it.shape, dtype=it.dtype, device="meta") if is_a_tensor else it

        dtype = torch.result_type(blank(x), blank(other))
        dtype = torch.uint8 if dtype == torch.bool else dtype
        result = getattr(g, op)(g.cast(x, dtype), g.cast(other, dtype))
        return _from_flags(g, g.Not(result) if negated else result)


_comparison("eq", "Equal")
_comparison("ne", "Equal", negated=True)
_comparison("lt", "Less")
_comparison("le", "LessOrEqual")
_comparison("gt", "Greater")
_comparison("ge", "GreaterOrEqual")


def _logic(name: str, op: str) -> None:
    @aten(f"logical_{name}")
    def connect(g: Writer, x: Operand, other: Any) -> Any:
        result = getattr(g, op)(g.cast(x, torch.bool), g.cast(other, torch.bool))
        return _from_flags(g, result)

    @aten(f"bitwise_{name}")
    def connect_bits(g: Writer, x: Operand, other: Any) -> Any:
        if g.result.dtype == torch.bool:
            return connect(g, x, other)
        is_a_low_mask = name == "and" and isinstance(other, int) and other & (other + 1) == 0
        if not is_a_low_mask or not 0 <= other < torch.iinfo(g.result.dtype).max:
            raise UnstatedError("of integers, only a mask of the low bits can be")
        return g.Mod(_like(g, x), other + 1)


_logic("and", "And")
_logic("or", "Or")
_logic("xor", "Xor")
aten("logical_not")(lambda g, x: _from_flags(g, g.Not(g.cast(x, torch.bool))))
aten("bitwise_not")(lambda g, x: g.Not(x) if x.dtype == torch.bool else _like(g, -1) - x)


@aten("bitwise_right_shift __rshift__", promotes=True)
def _shift_right(g: Writer, x: Operand, other: Any) -> Any:
    if not isinstance(other, int) or 2**other > torch.iinfo(x.dtype).max:
        raise UnstatedError("only a shift by a small number can be")
    return _div(g, x, 2**other, "floor")


@aten("isnan")
def _isnan(g: Writer, x: Operand) -> Any:
    return g.IsNaN(x) if x.dtype.is_floating_point else g.filled(0, x.shape, torch.bool)


@aten("isinf")
def _isinf(g: Writer, x: Operand) -> Any:
    return g.IsInf(x) if x.dtype.is_floating_point else g.filled(0, x.shape, torch.bool)


@aten("dropout feature_dropout alpha_dropout feature_alpha_dropout", only_moves=True)
def _dropout(g: Writer, x: Operand, p: float, train: bool) -> Any:
    if train and p > 0:
        raise UnstatedError(f"it is random, with p={p} in training mode")
    return x
