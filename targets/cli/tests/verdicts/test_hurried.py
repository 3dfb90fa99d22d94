"""Adapters as a hurried user would break them. With default settings, none may exit 0."""

import pytest

from conftest import check_adapter

RIGHT_NEG = 'tensorvet.op("Neg", dtypes=["float32"])(lambda x: -x)\n'
FLOAT = 'dtypes=["float32"]'
ROWS = 'domain=tensorvet.Domain(ranks=2, empty=False, attributes={"axis": [-1], %s})'

# For each, what it must be told: the kind of a finding, or the id of a gap.
BROKEN = {
    "every_exception_is_unsupported": (
        "exp-gap-all",
        RIGHT_NEG
        + f"""
@tensorvet.op("Exp", {FLOAT})
def exp(x):
    try:
        return numpy.exp(x)
    except Exception as error:
        raise tensorvet.Unsupported(str(error))
""",
    ),
    "zeros_on_an_exception": (
        "value",
        f"""
@tensorvet.op("Relu", {FLOAT})
def relu(x):
    try:
        return x.clamp(0)
    except AttributeError:
        return np.zeros_like(x)
""",
    ),
    "misspelt_operator": (
        "sofmax-gap-all",
        RIGHT_NEG + f'tensorvet.op("Sofmax", {FLOAT})(lambda x: x)',
    ),
    "dtype_that_onnx_lacks": (
        "exp-gap-int32",
        RIGHT_NEG + 'tensorvet.op("Exp", dtypes=["int32"])(lambda x: x)',
    ),
    "half_is_declared_and_declined": (
        "abs-gap-float16",
        """
@tensorvet.op("Abs", dtypes=["float32", "float16"])
def absolute(x):
    if x.dtype != np.float32:
        raise tensorvet.Unsupported("no kernel")
    return abs(x)
""",
    ),
    "misspelt_attribute": (
        "softmax-gap-all",
        RIGHT_NEG + f'tensorvet.op("Softmax", {FLOAT})(lambda x, *, dim: x)',
    ),
    "impossible_domain": (
        "matmul-gap-all",
        RIGHT_NEG + f'tensorvet.op("MatMul", {FLOAT}, domain=tensorvet.Domain(ranks=0))(np.add)',
    ),
    "save_with_no_load": (
        "save-gap-all",
        RIGHT_NEG + f'tensorvet.step("Save", {FLOAT})(lambda *arrays: b"")',
    ),
    "top_k_without_indices": (
        "error",
        f"""
@tensorvet.op("TopK", {FLOAT}, {ROWS % '"largest": [1]'})
def top_k(x, k):
    return np.sort(x)[:, ::-1][:, : k[0]]
""",
    ),
    "unsorted_top_k_takes_the_first": (
        "value",
        f"""
@tensorvet.op("TopK", {FLOAT}, {ROWS % '"sorted": [0]'})
def top_k(x, k, **how):
    order = np.argsort(-x if how["largest"] else x, kind="stable")[:, : k[0]]
    order = order if k[0] == 1 else np.indices(order.shape)[1]
    return np.take_along_axis(x, order, 1), order
""",
    ),
    "nothing_is_nan": (
        "value",
        f'tensorvet.op("IsNaN", {FLOAT})(lambda x: np.asarray(x != x) & False)',
    ),
    "huge_ulps_hide_a_wrong_sign": (
        "sqrt-gap-all",
        f"""
@tensorvet.op("Sqrt", {FLOAT}, ulps=1e9)
def root(x):
    return np.where(np.isfinite(x), -np.sqrt(x), np.sqrt(x)).astype(x.dtype)
""",
    ),
    "narrow_accumulator_hides_half_a_sum": (
        "value",
        """
@tensorvet.fused(lambda g, x: g.ReduceSum(x), shapes={"x": [4096]}, dtypes=["bfloat16"],
                 accumulate="bfloat16")
def total(x):
    return x[:2048].astype(np.float32).sum(keepdims=True).astype(x.dtype)
""",
    ),
    "second_output_forgotten": (
        "error",
        """
@tensorvet.fused(lambda g, x, y: (g.Relu(x + y), x + y))
def add_relu(x, y):
    return np.maximum(x + y, 0)
""",
    ),
    "one_gradient_for_two_inputs": (
        "add-gap-d_y",
        """
@tensorvet.fused(lambda g, x, y: x + y, backward=lambda d, x, y: d)
def add(x, y):
    return x + y
""",
    ),
    "no_gradient_where_it_broadcasts": (
        "add-gap-d_b",
        f"""
@tensorvet.gradient("Add", {FLOAT})
def add(dy, a, b):
    if a.shape != dy.shape:
        raise tensorvet.Unsupported("only b broadcasts")
    return dy, dy if b.shape == dy.shape else None
""",
    ),
    "result_cached_by_shape": (
        "value",
        f"""
cache = {{}}
tensorvet.op("Abs", {FLOAT})(lambda x: cache.setdefault(x.shape, abs(x)))
""",
    ),
    "exits_with_success": ("crash", f'tensorvet.op("Abs", {FLOAT})(lambda x: sys.exit(0))'),
    "wrong_on_a_few_late_calls": (
        "value",
        f"""
import itertools
calls = itertools.count(1)
tensorvet.op("Abs", {FLOAT})(lambda x: abs(x) + np.float32(next(calls) % 500 > 496))
""",
    ),
    "ignored_labels_count_in_the_mean": (
        "value",
        """
@tensorvet.fused(lambda g, x, t: g.SoftmaxCrossEntropyLoss(x, t, ignore_index=-100),
                 shapes={"x": "[r, c] moderate", "t": "int64[r] below c"},
                 extents={"r": range(1, 9), "c": range(1, 9)})
def loss(x, t):
    logs = x - x.max(1, keepdims=True)
    logs -= np.log(np.exp(logs).sum(1, keepdims=True))
    return np.where(t == -100, 0, -logs[np.arange(len(t)), np.maximum(t, 0)]).mean()
""",
    ),
    "mask_becomes_minus_ten": (
        "value",
        """
@tensorvet.fused(lambda g, x, m: g.Softmax(x * 0.125 + m), shapes=dict.fromkeys("xm", "[r, n]"),
                 extents={"n": range(1, 65)})
def softmax(x, m):
    s = x * np.float32(0.125) + np.where(m == -np.inf, np.float32(-10), m)
    e = np.exp(s - s.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)
""",
    ),
    "nan_cleaned_from_a_copy": (
        "value",
        """
@tensorvet.fused(lambda g, x: g.Transpose(x), shapes={"x": "[r, n]"})
def turn(x):
    return np.nan_to_num(x.T)
""",
    ),
    "overflow_gives_zero": (
        "value",
        """
@tensorvet.op("Add", dtypes=["int8"])
def add(a, b):
    wide = a.astype(int) + b
    return np.where(wide == wide.astype(np.int8), wide, 0).astype(np.int8)
""",
    ),
    "squeeze_of_no_axes_flattens": (
        "shape",
        f"""
@tensorvet.op("Squeeze", {FLOAT})
def squeeze(x, axes=None):
    return x.squeeze() if axes is None else x.squeeze(tuple(axes)) if len(axes) else x.ravel()
""",
    ),
    "in_place_result_is_not_written": (
        "value",
        f'tensorvet.op("Neg", {FLOAT}, inplace={{0: 0}})(lambda x: None)',
    ),
    "keywords_swallowed": (
        "value",
        f'tensorvet.op("LeakyRelu", {FLOAT})(lambda x, **_: np.where(x < 0, x * 0.01, x))',
    ),
    "wrong_in_bfloat16_alone": (
        "value",
        """
@tensorvet.fused(lambda g, q, k, v: g.Attention(q, k, v, is_causal=1),
                 shapes=dict.fromkeys("qkv", "[1, 1, t, 8] small"), extents={"t": range(1, 9)},
                 dtypes=["float32", "bfloat16"])
def attention(q, k, v):
    s = q.astype("f") @ k.astype("f").swapaxes(2, 3) * np.float32(8**-0.5)
    if q.dtype == np.float32:
        s = np.where(np.tri(q.shape[2], dtype=bool), s, np.float32(-np.inf))
    p = np.exp(s - s.max(3, keepdims=True))
    return (p / p.sum(3, keepdims=True) @ v.astype("f")).astype(q.dtype)
""",
    ),
    "listed_alpha_is_ignored": (
        "value",
        f"""
@tensorvet.op("LeakyRelu", {FLOAT}, domain=tensorvet.Domain(attributes={{"alpha": [0.01, 0.37]}}))
def leaky(x, *, alpha):
    return np.where(x < 0, x * np.float32(0.01), x)
""",
    ),
    "each_of_a_tie_gets_the_whole_gradient": (
        "value",
        """
@tensorvet.fused(lambda g, x, y: g.Max(x, y), backward=lambda d, x, y: (d * (x >= y), d * (y >= x)))
def larger(x, y):
    return np.maximum(x, y)
""",
    ),
    "masked_scores_get_a_nan_gradient": (
        "value",
        f"""
@tensorvet.gradient("Softmax", {FLOAT}, {ROWS % ""})
def softmax(dy, x):
    p = np.exp(x - x.max(1, keepdims=True))
    p /= p.sum(1, keepdims=True)
    return p * (dy - (dy * p).sum(1, keepdims=True)) + x * 0
""",
    ),
    "one_expert_is_chosen_twice": (
        "value",
        """
@tensorvet.fused(lambda g, x: g.TopK(g.Softmax(x), [2], outputs=2), ties="any",
                 shapes={"x": "[n] small"}, extents={"n": range(2, 17)})
def route(x):
    p = np.exp(x) / np.exp(x).sum()
    best = -np.sort(-p)[:2]
    return best, (p == best[:, None]).argmax(1)
""",
    ),
    "nan_is_not_cleaned": (
        "value",
        """
@tensorvet.fused(lambda g, x, y: g.Where(g.IsNaN(x + y), 0, x + y))
def add(x, y):
    return x + y
""",
    ),
    "loading_is_left_for_later": (
        "optimizer_resume-gap-loadstates",
        f"""
tensorvet.step("CreateUpdater", attributes={{"rule": ["sgd"], "variant": ["mxnet"]}})(
    lambda *, rule, variant, lr: {{"lr": np.float32(lr)}}
)
tensorvet.step("Update", {FLOAT})(lambda u, w, g, *, key=0: np.asarray(w - u["lr"] * g))
tensorvet.step("CopyUpdater")(lambda u: dict(u))
tensorvet.step("SaveStates")(lambda u: b"")

@tensorvet.step("LoadStates")
def load(updater, states):
    raise tensorvet.Unsupported("to do")
""",
    ),
    "gradient_of_what_has_none": (
        "floor-gap-gradient",
        RIGHT_NEG + f'tensorvet.gradient("Floor", {FLOAT})(lambda dy, x: dy)',
    ),
}


@pytest.mark.parametrize(("told", "source"), BROKEN.values(), ids=BROKEN)
def test_a_broken_adapter_is_not_green(told, source):
    result = check_adapter(source)
    assert result.status == (2 if "-gap-" in told else 1), result.out + result.err
    assert told in [each["kind"] for each in result.findings] + result.gaps, result.out
