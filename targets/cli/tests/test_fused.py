"""Fused kernels, from Python, C and CUDA."""

import subprocess
import sys
from pathlib import Path

import pytest

from conftest import ROOT, check_adapter, python_with, reproduce, tensorvet

EXAMPLES = ROOT / "docs/examples"
PYTHON = ("--python", sys.executable)


def with_fault(example, right, wrong):
    source = (EXAMPLES / example).read_text()
    assert source.count(right) == 1
    Path(example).write_text(source.replace(right, wrong))
    return example


def passes(result, at_least):
    assert result.status == 0, result.out + result.err
    return result.report["cases"]["passed"] >= at_least


def plainest(result):
    assert result.status == 1, result.out + result.err
    return min(
        result.findings, key=lambda each: (len(each["needs"]), each["dtypes"] != ["float32"])
    )


def test_the_examples_pass():
    assert passes(tensorvet("check", EXAMPLES / "add_rms_norm.cu", "--cases", 900), 600)
    assert passes(tensorvet("check", EXAMPLES / "tiled_attention.py", *PYTHON, "--cases", 600), 280)


def test_a_lost_tail_of_a_sum_is_named():
    loop = "i < n; i += kThreads)\n    squares"
    file = with_fault("add_rms_norm.cu", loop, loop.replace("n;", "(n > 32 ? n / 32 * 32 : n);"))
    finding = plainest(tensorvet("check", file, "--cases", 300, "--dtype", "float32"))
    assert "n of 33 or more, n no multiple of 32" in finding["explanation"]
    assert "out[0, 0] ignores x[0, 32]" in finding["explanation"]


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("total * rescale", "total", "tokens of 17 or more"),
        ("total * rescale", "total", "reversed along tokens"),
        ("keys <= queries", "keys <= queries + 1", "out[0, 0, 0, 0] depends on "),
        ("keys <= queries", "keys < queries", "out[0, 0, 0, 0] ignores v[0, 0, 0, 0]"),
    ],
)
def test_faults_of_attention_are_explained(right, wrong, words):
    file = with_fault("tiled_attention.py", right, wrong)
    result = tensorvet("check", file, *PYTHON, "--cases", 100, "--dtype", "float32")
    finding = plainest(result)
    assert words in finding["explanation"]
    assert "AssertionError" in reproduce(result, finding)
    assert finding["id"] in [
        each["id"] for each in tensorvet("replay", result.folder, *PYTHON).findings
    ]
    assert tensorvet("replay", result.folder, "--backend", "reference").status == 0


def test_triton_under_its_interpreter_with_torch(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    python = ("--python", python_with("torch"))
    assert passes(tensorvet("check", EXAMPLES / "swiglu_triton.py", *python, "--cases", 2600), 2000)
    file = with_fault("swiglu_triton.py", "triton.cdiv(size, BLOCK)", "max(size // BLOCK, 1)")
    finding = plainest(tensorvet("check", file, *python, "--cases", 100, "--dtype", "float32"))
    assert "128 elements or more" in finding["explanation"]


GATED = """
def backward(heads, x, residual, *, scale):
    d_out, d_sum = heads
    total = d_sum + d_out * scale * (1 - np.tanh(x + residual) ** 2)
    return total, total

def spec(g, x, residual, scale):
    total = x + residual
    return g.Tanh(total) * scale, total

@tensorvet.fused(spec, scalars={"scale": [0.1, 3]}, inplace={1: 1}, backward=backward)
def gated(x, residual, *, scale):
    residual += x
    return np.tanh(residual) * scale, residual
"""


def test_outputs_scalars_in_place_and_backward():
    assert passes(check_adapter(GATED, "--op", "gated"), 2700)


@pytest.mark.parametrize(
    ("right", "wrong", "kind", "words"),
    [
        ("d_sum + ", "", "value", "d_x"),
        ("residual += x", "residual = residual + x", "memory", "did not leave its result"),
        ("np.tanh(residual) * scale", "np.tanh(residual) * 3", "value", "out0"),
        (", inplace={1: 1}", "", "memory", "declares no inplace"),
    ],
)
def test_each_part_of_a_binding_is_held_to(right, wrong, kind, words):
    result = check_adapter(GATED.replace(right, wrong), "--cases", 200)
    assert {each["kind"] for each in result.findings} - {"accuracy"} == {kind}
    assert words in plainest(result)["summary"]


@pytest.mark.parametrize(
    "body",
    [
        "(x * np.float16(0.7) + y) * x - y",
        "((x.astype('f8') * 0.7 + y) * x - y).astype(x.dtype)",
    ],
)
def test_intermediates_may_be_rounded_or_kept_wide(body):
    source = f"""
        small = dict.fromkeys("xy", "[...] small")  # Rounding is admitted, and overflow is not.

        @tensorvet.fused(lambda g, x, y: (x * 0.7 + y) * x - y, shapes=small, dtypes="float16")
        def blend(x, y):
            return {body}
        """
    assert passes(check_adapter(source), 1100)


def test_a_number_may_stand_on_the_left_of_an_operator():
    source = """
        @tensorvet.fused(lambda g, x: 1 - 2 ** g.Tanh(x), dtypes="float64")
        def falling(x):
            return 1 - 2 ** np.tanh(x)
        """
    assert passes(check_adapter(source, "--cases", 100), 80)


def test_shapes_keep_to_their_ranges_multiples_and_indices():
    source = """
        @tensorvet.fused(
            lambda g, ids, table, n: g.Reshape(g.Gather(table, ids), [-1, 2, n]),
            shapes={"ids": "int32[rows] below words", "table": ["words", "2*n"]},
            extents={"n": range(8, 65, 8), "rows": [1, 7]},
            contiguous=True,
        )
        def lookup(ids, table):
            assert len(ids) in (1, 7) and table.shape[1] in range(16, 129, 16)
            assert table.flags.c_contiguous and ids.min() >= 0
            print("width", table.shape[1])
            return table[ids].reshape(len(ids), 2, -1)
        """
    result = check_adapter(source)
    assert passes(result, 1200)
    assert len(set((result.folder / "backend.log").read_text().splitlines())) == 8


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (
            "x + w, shapes=dict(x='rows, n', w='m')",
            "n=4, m=5: Add(x: float32[3, 4], w: float32[5])",
        ),
        ("x @ w, shapes=dict(x='rows, n', w='k, m')", "MatMul(x: float32[3, 4], w: float32[5, 6])"),
        ("x + w, shapes=dict(x='n')", "the spec takes w, which has no shape"),
        ("x + w, extents=dict(n=4)", "extents names n, which is in no shape"),
        ("g.Squish(x)", "Squish"),
        ("g.Softmax(x, dim=0)", "Softmax has no attribute or input dim"),
        ("g.Sigmoid(x), dtypes='int32'", "Sigmoid(x: int32[2])"),
        ("g.ReduceSum(x), inplace={0: 1}", "cannot be written over w: float32[2]"),
        ("x if w else w", "a spec cannot branch"),
        ("x + w, name='Loop'", "Loop is taken"),
        ("x + w, name='../up'", "letters, digits and _"),
    ],
)
def test_a_bad_spec_names_its_culprit(arguments, words):
    source = f"@tensorvet.fused(lambda g, x, w: {arguments})\ndef f(x, w):\n    return x\n"
    assert check_adapter(source).is_refusal(words)


PLUGIN = """
#include <math.h>
#include <tensorvet_plugin.h>

static tensorvet_status run(tensorvet_call* call) {
  const float *x = call->inputs[0]->data, *bias = call->inputs[1]->data;
  float* y = call->outputs[0]->data;
  const float scale = tensorvet_find(call->attributes, "scale")->real;
  for (int64_t i = 0; i < tensorvet_size(call->outputs[0]); ++i)
    y[i] = tanhf(x[i] + bias[i % COLUMNS]) * scale;
  return TENSORVET_OK;
}

TENSORVET_PLUGIN(registry) {
  registry->bind(registry, &(tensorvet_binding){"bias_tanh", "float32", run, .spec =
    "x: [..., n]; bias: [n]; scale: 2 | 0.1; return Mul(Tanh(Add(x, bias)), scale) in x"});
}
"""


def test_a_plugin_binds_to_a_spec():
    Path("plugin.c").write_text(PLUGIN)
    include = ("-I", ROOT / "impl/backends/plugin/include")

    def check(columns):
        flags = [f"-DCOLUMNS={columns}", "-shared", "-fPIC", "-o", "plugin.so", "-lm"]
        subprocess.run(["clang-19", "plugin.c", *include, *flags], check=True)
        return tensorvet("check", "plugin.so")

    def reproducer_status():
        subprocess.run(["clang-19", "-w", source, *include, "./plugin.so", "-lm"], check=True)
        return subprocess.run(["./a.out"], capture_output=True, check=False).returncode

    result = check("1")
    finding = plainest(result)
    assert "depends on bias[0], and should not" in finding["explanation"]
    source = (result.folder / finding["case"]).with_name("reproduce.c")
    assert reproducer_status() == 1
    assert passes(check("call->inputs[1]->shape[0]"), 1200)
    assert reproducer_status() == 0
