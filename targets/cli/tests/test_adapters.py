"""What a function is given, and what it may return."""

import sys

import pytest

from conftest import check_adapter, tensorvet

FEW = ("--cases", 300)


def test_inputs_are_writable_views_with_the_cases_layout():
    source = """
        @tensorvet.op("Neg", dtypes=[np.int32])
        def neg(x):
            assert x.flags.writeable
            return x if x.size > 1 and min(x.strides) < 0 else -x
    """
    assert "a strided input" in check_adapter(source).finding["needs"]


def test_a_signature_narrows_what_is_supported():
    source = """
        @tensorvet.op("ReduceSum", dtypes=["int64"])
        def total(x, *, keepdims):
            return np.asarray(x.sum(keepdims=bool(keepdims)))
    """
    result = check_adapter(source)
    assert result.status == 0
    assert result.report["cases"]["passed"] > 0
    assert set(result.report["unsupported_reasons"]) == {
        "total cannot be called with 2 inputs",
        "total has no parameter for the attribute noop_with_empty_axes",
    }


def test_unsupported_is_never_a_pass():
    source = """
        tensorvet.op("Abs")(np.abs)

        @tensorvet.op("Neg")
        def neg(x):
            raise tensorvet.Unsupported("not today")
    """
    both = check_adapter(source, *FEW)
    assert both.is_refusal("no evidence for Neg")
    assert "150 unsupported: not today" in both.out
    assert check_adapter(source, *FEW, "--op", "Abs").status == 0


def test_writing_to_an_input_needs_inplace():
    source = """
        @tensorvet.op("Add", dtypes=["float32"]{})
        def add(a, b):
            if a.shape != np.broadcast_shapes(a.shape, b.shape):
                return a + b
            a += b
            return a
    """
    undeclared = check_adapter(source.format(""), "--property", "operator_values").finding
    assert (undeclared["kind"], "declares no inplace" in undeclared["summary"]) == ("memory", True)
    declared = check_adapter(source.format(", inplace={0: 0}"))
    assert declared.status == 0
    assert declared.report["cases"]["passed"] > 1000


def test_inplace_must_leave_the_result_in_the_input():
    source = 'tensorvet.op("Neg", dtypes=["int8"], inplace={0: 0})(lambda x: -x)'
    assert "did not leave its result" in check_adapter(source, *FEW).finding["summary"]


def test_a_ufunc_never_gets_an_input_as_its_out():
    result = check_adapter('tensorvet.op("Max", dtypes=["int8"])(np.maximum)', *FEW)
    assert result.status == 0
    assert "maximum cannot be called with 3 inputs" in result.report["unsupported_reasons"]


def test_a_declaration_admits_what_it_names():
    source = """
        @tensorvet.op("ReduceSum", dtypes=["float16"]{})
        def total(x, axes, *, keepdims):
            axes = tuple(range(x.ndim) if axes is None or not len(axes) else axes)
            for axis in axes:
                last = np.cumsum(x, axis).take([-1] if x.shape[axis] else [], axis)
                x = last.sum(axis, keepdims=True)
            return x if keepdims else x.squeeze(axes)
    """
    narrow = check_adapter(source.format("")).findings[-1]
    assert narrow["kind"] == "accuracy"
    assert 'accumulate="float16"' in narrow["summary"]
    assert check_adapter(source.format(', accumulate="float16"')).status == 0


@pytest.mark.parametrize(
    ("result", "kind", "words"),
    [
        ("None", "error", "no tensor came back"),
        ("[np.abs(x)]", "error", "no NumPy array (list)"),
        ("np.abs(x).astype('float64')", "dtype", "has dtype float64"),
        ("np.abs(x).astype('complex64')", "dtype", "complex64"),
        ("np.broadcast_to(np.float32(0), (10**6, 10**6))", "shape", "a huge array"),
        ("1 / 0", "error", "ZeroDivisionError: division by zero (adapter.py:4)"),
    ],
)
def test_a_wrong_kind_of_result_is_one_finding(result, kind, words):
    source = f'tensorvet.op("Abs", dtypes=["float32"])(lambda x: {result})'
    finding = check_adapter(source, *FEW).finding
    assert finding["kind"] == kind
    assert words in finding["summary"]


def test_a_message_cannot_drive_the_terminal():
    source = """
        @tensorvet.op("Abs", dtypes=["float32"])
        def absolute(x):
            raise ValueError("\\x1b[2J \\udc80 größe")
    """
    result = check_adapter(source, *FEW)
    assert "\x1b[2J" in result.finding["summary"]
    assert "\\x1b[2J \\udc80 größe" in result.out
    assert "\x1b" not in result.out + result.err


def test_settings_reach_the_adapter_and_its_findings():
    source = """
        SCALE = int(tensorvet.settings.get("scale", "1"))
        tensorvet.op("Neg", dtypes=["int8"])(lambda x: x * np.int8(-SCALE))
    """
    assert check_adapter(source, *FEW, "--set", "scael=2").is_refusal("read no setting 'scael'")
    result = check_adapter(source, *FEW, "--set", "scale=2")
    replay = ("replay", result.folder / result.finding["case"], "--python", sys.executable)
    assert tensorvet(*replay).status == 1
    assert tensorvet(*replay, "--set", "scale=1").status == 0


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("", "binds no operator"),
        ("raise RuntimeError('no licence')", "RuntimeError: no licence"),
        ("def broken(:", "SyntaxError"),
        ("import no_such_runtime", "needs the module no_such_runtime"),
        ("sys.exit(0)", "SystemExit"),
        ("print('last words'); os.abort()", "SIGABRT as it started. It printed:\nlast words"),
        ("tensorvet.op('Abs', dtypes=['f32'])", "unknown dtype 'f32'"),
        ("tensorvet.op('Abz')(abs)", "the reference has no operator 'Abz'"),
        ("tensorvet.op('Abs')(tensorvet.op('Abs')(abs))", "Abs is bound twice"),
    ],
)
def test_an_adapter_that_cannot_start_says_why(source, words):
    assert check_adapter(source).is_refusal(words)


def test_a_cast_that_cannot_saturate_gets_no_8_bit_floats():
    source = 'tensorvet.op("Cast")(lambda x, *, to: x.astype(tensorvet.dtype(to)))'
    result = check_adapter(source)
    assert result.status == 0, result.out
    assert not any("float8" in dtype for dtype in result.report["matrix"]["Cast"])
