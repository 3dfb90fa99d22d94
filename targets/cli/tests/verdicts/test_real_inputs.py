"""Inputs that real code meets are drawn, and those that it rightly excludes are not."""

import pytest

from conftest import AMPLE_TIME, check_adapter, reproduce

TILED_SOFTMAX = """
    rows = tensorvet.Domain(ranks=2, empty=False, attributes={"axis": [-1]})

    @tensorvet.op("Softmax", dtypes=["float32"], domain=rows)
    def softmax(x):
        top, total = np.full_like(x[:, :1], -np.inf), np.zeros_like(x[:, :1])
        for start in range(0, x.shape[1], 16):
            tile = x[:, start : start + 16]
            new = np.maximum(top, tile.max(1, keepdims=True))
            shift = %s
            total = total * np.exp(top - shift) + np.exp(tile - shift).sum(1, keepdims=True)
            top = new
        return np.exp(x - top) / total
"""

EMBEDDING = """
    @tensorvet.fused(
        lambda g, table, ids, rows: g.ScatterND(table, ids, rows, reduction="add"),
        shapes={"table": "[v] moderate", "ids": "int64[t, 1] below v %s", "rows": "[t] moderate"},
        extents={"v": range(4, 17), "t": range(1, 9)},
    )
    def add_rows(table, ids, rows):
        result = table.copy()
        result[ids[:, 0]] += rows
        return result
"""

TOP_TWO = """
    @tensorvet.fused(
        lambda g, x: g.TopK(x, [2], outputs=2),
        shapes={"x": "[n] moderate %s"}, extents={"n": range(2, 9)}, %s
    )
    def top_two(x):
        order = np.argsort(x, kind="stable")[::-1][%s]
        return x[order], order
"""

DOUBLE = """
    def back(dy, x):
        dy *= 2
        return dy

    @tensorvet.fused(lambda g, x: x + x, backward=back, %s)
    def double(x):
        return x + x
"""


def kinds(source):
    result = check_adapter(source)
    assert result.status == bool(result.findings), result.out + result.err
    for finding in result.findings:
        assert not finding["reproducer"] or "AssertionError" in reproduce(result, finding)
    return {each["kind"] for each in result.findings}


def test_a_whole_tile_is_masked():
    assert kinds(TILED_SOFTMAX % "new") == {"value"}
    assert kinds(TILED_SOFTMAX % "np.where(new == -np.inf, np.float32(0), new)") == set()


@pytest.mark.parametrize(("weights", "found"), [("p", set()), ("softmax(x)", {"value"})])
def test_a_gradient_is_judged_through_a_mask(weights, found):
    source = f"""
        def softmax(x):
            e = np.exp(x - x.max(1, keepdims=True))
            return e / e.sum(1, keepdims=True)

        def back(dy, x, mask):
            p = masked(x, mask)
            return p * (dy - (dy * {weights}).sum(1, keepdims=True)), None

        @tensorvet.fused(
            lambda g, x, mask: g.Softmax(g.Where(mask, x, -np.inf)), backward=back,
            shapes={{"x": "[r, n]", "mask": "bool[r, n]"}}, extents={{"n": range(1, 40)}},
        )
        def masked(x, mask):
            return softmax(np.where(mask, x, np.float32(-np.inf)))
    """
    assert kinds(source) == found


def test_a_key_is_no_mask():
    source = """
        @tensorvet.fused(lambda g, q, k: g.Softmax(q @ k), shapes={"q": "[2, 4]", "k": "[4, 32]"})
        def scores(q, k):
            is_masked = (k == -np.inf).sum() > 16 and np.isfinite(k[k != -np.inf]).all()
            print("masked" if is_masked and len(np.unique(k)) > 4 else "plain")
            raise tensorvet.Unsupported("only looking")
    """
    assert {*(check_adapter(source).folder / "backend.log").read_text().split()} == {"plain"}


def test_indices_repeat_unless_they_are_distinct():
    assert kinds(EMBEDDING % "") == {"value"}
    assert kinds(EMBEDDING % "distinct") == set()


@pytest.mark.parametrize(
    ("word", "keyword", "taken", "found"),
    [
        ("", "", ":2", {"value"}),
        ("distinct", "", ":2", set()),
        ("", 'ties="any"', ":2", set()),
        ("", 'ties="any"', "[0, 0]", {"value"}),
        ("", 'ties="any"', "[0, -1]", {"value"}),
    ],
)
def test_the_order_of_ties_can_be_left_free(word, keyword, taken, found):
    assert kinds(TOP_TWO % (word, keyword, taken)) == found


def test_a_backward_pass_can_be_declared_in_place():
    assert kinds(DOUBLE % "") == {"memory"}
    assert kinds(DOUBLE % "backward_inplace={0: 0}") == set()


@pytest.mark.parametrize(("tie", "found"), [("np.round(v)", set()), ("-99", {"value"})])
def test_a_quantizer_is_held_to_the_neighbouring_levels(tie, found):
    source = f"""
        def spec(g, x):
            scale = g.Max(g.ReduceMax(g.Abs(x), [1]), 1e-8) / 120
            return g.Cast(g.Round(x / scale), to="int8")

        @tensorvet.fused(spec, shapes={{"x": "[r, n] moderate"}}, extents={{"n": range(1, 65)}},
                         dtypes=["float32", "bfloat16"])
        def quantize(x):
            wide = x.astype(np.float32)
            v = wide * (120 / np.maximum(abs(wide).max(1, keepdims=True), np.float32(1e-8)))
            return np.where(v % 1 == 0.5, {tie}, np.round(v)).astype(np.int8)
    """
    assert kinds(source) == found


@pytest.mark.parametrize(("reach", "found"), [(7, set()), (6, {"value"})])
def test_a_listed_kernel_is_drawn(reach, found):
    source = f"""
        kernels = tensorvet.Domain(ranks=4, attributes={{"kernel_shape": [[2, 2], [7, 7]]}})

        @tensorvet.op("MaxPool", dtypes=["float32"], domain=kernels)
        def pool(x, *, kernel_shape):
            windows = np.lib.stride_tricks.sliding_window_view(x, kernel_shape, (2, 3))
            return windows[..., :{reach}].max((4, 5))
    """
    assert kinds(source) == found


def test_moving_data_is_never_undetermined():
    source = """
        @tensorvet.fused(lambda g, x: g.Transpose(g.Concat(x, x, axis=0)), shapes={"x": "[r, n]"})
        def twice(x):
            return np.concatenate([x, x]).T
    """
    assert check_adapter(source, "--cases", 300, AMPLE_TIME).report["cases"]["passed"] == 300


@pytest.mark.parametrize(("dtype", "constant"), [("int8", 300), ("uint8", -1), ("float16", 1e9)])
def test_a_constant_must_fit_its_dtype(dtype, constant):
    source = f'tensorvet.fused(lambda g, x: x + {constant}, dtypes=["{dtype}"], name="f")(abs)'
    assert check_adapter(source).is_refusal(f"does not fit in {dtype}")
