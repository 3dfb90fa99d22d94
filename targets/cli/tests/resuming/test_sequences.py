"""Calls in a row, and the same bits where a binding promises them."""

import sys
from pathlib import Path

import pytest

from conftest import ROOT, check_adapter, reproduce, tensorvet

SMALL = "--sizes=small", "--cases=600"
TORCH = ROOT / "build/venv/torch/bin/python"

STATEFUL = {
    "one buffer": """
        pool = {}
        @tensorvet.op("Neg", dtypes="float32")
        def neg(x):
            return np.negative(x, out=pool.setdefault(x.shape, np.empty(x.shape, x.dtype)))
        """,
    "keyed on the object": """
        cache = {}
        @tensorvet.op("Neg", dtypes="float32")
        def neg(x):
            return -cache.setdefault(id(x), (x, x.copy()))[1]
        """,
    "keyed on the shape": """
        first = {}
        @tensorvet.fused(lambda g, x: g.Neg(x), shapes={"x": ["n"]})
        def neg(x):
            return -first.setdefault(x.shape, x)
        """,
    "the fifth call": """
        calls = []
        @tensorvet.op("Neg", dtypes="float32")
        def neg(x):
            calls.append(None)
            return -x + np.float32(len(calls) > 4)
        """,
}


@pytest.mark.parametrize("fault", STATEFUL)
def test_a_failure_is_stored_with_the_calls_that_it_needs(fault):
    result = check_adapter(STATEFUL[fault], *SMALL)
    assert len(result.case_of(result.finding)["steps"]) == (5 if "fifth" in fault else 2), (
        result.out
    )
    again = tensorvet("replay", result.folder / result.finding["case"], "--python", sys.executable)
    assert again.finding["id"] == result.finding["id"]
    assert "AssertionError" in reproduce(result, result.finding)


def test_a_result_may_be_a_view_or_its_input_and_not_a_part_of_it():
    source = """
        tensorvet.op("Transpose", dtypes="float32")(lambda x, *, perm=None: x.transpose(perm))
        tensorvet.op("Abs", dtypes="float32")(lambda x: abs(x) if np.signbit(x).any() else x)

        @tensorvet.op("Neg", dtypes="float32", inplace={0: 0})
        def neg(x):
            return np.multiply(x, -1, out=x)

        @tensorvet.fused(lambda g, x: g.ReduceMax(x), shapes={"x": "[5] moderate"})
        def largest(x):
            return x[x.argmax() :][:1]
        """
    result = check_adapter(source, "--sizes=small", "--cases=2500")
    assert result.finding["id"].startswith("largest-memory-")
    assert "AssertionError" in reproduce(result, result.finding)


def test_a_cache_may_go_by_torchs_count_of_writes():
    Path("adapter.py").write_text("""
import tensorvet

def cached(key):
    cache = {}
    return lambda x: cache.setdefault(key(x), (x, -x))[1].clone()

for name, key in {"sound": lambda x: (id(x), x._version), "stale": lambda x: x.data_ptr()}.items():
    for device in "cpu", "cuda":
        where = {"tensors": f"torch:{device}", "name": f"{name}_{device}"}
        tensorvet.against(lambda x: -x, **where)(cached(key))
""")
    result = tensorvet(
        "check", "adapter.py", "--python", TORCH, "--property=call_sequences", "--cases=200"
    )
    assert sorted(it["id"].split("-")[0] for it in result.findings) == ["stale_cpu", "stale_cuda"]


SUMS = """
@tensorvet.fused(
    lambda g, x: g.ReduceSum(x, axes=[1], keepdims=0),
    shapes={"x": "[rows, n] moderate"},
    same_bits=%r,
)
def total(x):
    order = np.arange(x.shape[1])
    calls.append(None)
    return np.float32([sum(row, np.float32(0)) for row in x[:, order[::-1] if %s else order]])

calls = []
"""
BREACHES = {"runs": "len(calls) % 2", "rows": "len(x) == 1", "layouts": "not x.flags.c_contiguous"}


@pytest.mark.parametrize("promise", BREACHES)
def test_a_promise_of_the_same_bits_is_held_to_no_tolerance(promise):
    flags = "--sizes=small", "--property=invariances", "--cases=150"
    result = check_adapter(SUMS % (promise, BREACHES[promise]), *flags)
    assert result.finding["kind"] == "nondeterminism"
    assert "AssertionError" in reproduce(result, result.finding)
    assert check_adapter(SUMS % ([*BREACHES], False), *flags).status == 0


def test_what_is_not_promised_is_not_demanded():
    assert check_adapter(SUMS % ("layouts", BREACHES["rows"]), *SMALL).status == 0


def test_a_promise_that_no_case_can_test_is_a_gap():
    source = """
        @tensorvet.fused(lambda g, x: g.Neg(x), shapes={"x": [1, 1]}, same_bits="rows")
        def one(x):
            return -x
        """
    assert check_adapter(source, *SMALL).gaps == ["one-gap-same_bits_rows"]


ATOMIC_SUM = """
#include <tensorvet.cuh>
__global__ void add_up(const float* x, float* total) { atomicAdd(total, x[blockIdx.x]); }
__global__ void in_order(const float* x, float* total, int n) {
  for (int i = 0; i < n; ++i) *total += x[i];
}
__global__ void negate(const float* x, float* y) { y[blockIdx.x] = -x[blockIdx.x]; }

TENSORVET_KERNELS {
  for (const bool is_atomic : {true, false}) {
    const char* name = is_atomic ? "atomic" : "ordered";
    tensorvet::bind(name, {"float32"}, [=](const tensorvet::Call& call) {
      const float* x = call.input(0).data<float>();
      const int n = call.input(0).size();
      cudaMemset(call.output().data<float>(), 0, 4);
      if (is_atomic) add_up<<<n, 1>>>(x, call.output().data<float>());
      if (!is_atomic) in_order<<<1, 1>>>(x, call.output().data<float>(), n);
    }).spec("x: [n] moderate; n: 1..40; return ReduceSum(x)").same_bits("runs");
  }
  tensorvet::bind("packed", {"float32"}, [](const tensorvet::Call& call) {
    static const float* source = nullptr;
    static float* packed = nullptr;
    if (packed == nullptr) cudaMalloc(&packed, 16);
    const float* x = call.input(0).data<float>();
    if (x != source) cudaMemcpy(packed, source = x, 16, cudaMemcpyDeviceToDevice);
    negate<<<4, 1>>>(packed, call.output().data<float>());
  }).spec("x: [4]; return Neg(x)");
}
"""


def test_on_cuda_host_atomics_come_in_other_orders_and_memory_is_passed_again():
    Path("kernels.cu").write_text(ATOMIC_SUM)
    result = tensorvet("check", "kernels.cu", *SMALL)
    found = {(it["id"].split("-")[0], it["kind"], it["property"]) for it in result.findings}
    assert found == {
        ("atomic", "nondeterminism", "invariances"),
        ("packed", "value", "call_sequences"),
    }, result.out
