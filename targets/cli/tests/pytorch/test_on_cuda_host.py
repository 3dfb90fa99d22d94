"""Triton kernels and extensions, under `check` and under `run`."""

from pathlib import Path

from routes import HERE, TORCH, check, findings_by_kernel, kinds_of, line_with

from conftest import tensorvet


def test_triton_runs_through_its_compiler(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    file = HERE / "triton_kernels.py"
    result = check(file, "--cases=3600", "--set=device=cuda-host")
    found = findings_by_kernel(result)
    assert kinds_of(found) == {
        "wrong_load": "memory",
        "wrong_for_one_configuration": "value",
        "wrong_bits_in_another_batch": "nondeterminism",
        "wrong_without_a_barrier": "value",
        "wrong_between_programs": "race",
        "wrong_without_a_fork": "race",
        "wrong_masking_without_a_join": "race",
        "wrong_without_a_join": "race",
        "wrong_zeros_of_another_stream": "race",
    }
    assert f"at {line_with(file, '# The load.')}, " in found["wrong_load"]["summary"]
    assert "_negate was tuned to BLOCK=32" in result.out
    assert "cuda-host" in result.report["description"]


DESCRIBED = """
import torch, triton, triton.language as tl, tensorvet
from triton.tools.tensor_descriptor import TensorDescriptor

@triton.jit
def _widen(x, bias, y):
    i = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)
    own = tl.make_tensor_descriptor(bias, [16, 16], [16, 1], [16, 16])
    tl.store(y + i, x.load([0, 0]).to(tl.float32) + own.load([0, 0]).to(tl.float32))

@tensorvet.against(lambda x, bias: x.float() + bias.float(), dtypes=["bfloat16"], contiguous=True,
                   shapes={"x": [16, 16], "bias": [16, 16]}, tensors="torch:cuda")
def widen(x, bias):
    y = torch.empty_like(x, dtype=torch.float32)
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    _widen[(1,)](TensorDescriptor.from_tensor(x.clone(), [16, 16]), bias.clone(), y)
    return y
"""


def test_descriptors_from_the_host_and_from_the_kernel_and_blackwells_mixed_sums():
    Path("described.py").write_text(DESCRIBED)
    result = check("described.py", "--cases=60", "--set=arch=sm_100")
    assert result.status == 0, result.out


def test_an_extension_is_built_unmodified():
    found = findings_by_kernel(check(HERE / "extension.py", "--cases=3000", "--sizes=small"))
    assert kinds_of(found) == {
        "wrong_tail": "value",
        "wrong_device": "error",
        "wrong_rank": "error",
        "wrong_host_read": "memory",
        "wrong_stream": "race",
    }
    assert found["wrong_tail"]["summary"].endswith("never written")
    assert "x.dim() == 2" in found["wrong_rank"]["summary"]
    assert "x must be on the GPU, not cpu" in found["wrong_device"]["summary"]
    assert line_with(HERE / "operators.cu", "double first(") in found["wrong_host_read"]["summary"]


SCRIPT = """
import sys, torch, triton, triton.language as tl

@triton.jit
def fill(y):
    tl.store(y + tl.arange(0, 8), 1.0)

def test_fill(n=6):
    assert torch.cuda.is_available()
    y = torch.nn.Linear(n, n).cuda()(torch.zeros(n, device="cuda")).detach()
    fill[(1,)](y)
    assert (y.device.type, y.cpu().is_cuda, y.sum().item()) == ("cuda", False, n)

if __name__ == "__main__":
    test_fill(int(sys.argv[1]))
"""


def test_run_watches_a_script_and_a_pytest_run():
    Path("test_fill.py").write_text(SCRIPT)
    assert tensorvet("run", "--python", TORCH, "test_fill.py", 8).status == 0
    finding = tensorvet("run", TORCH.with_name("pytest"), "-q", "test_fill.py").finding
    assert finding["kind"] == "memory"
    assert "at test_fill.py:6" in finding["summary"]
    assert "a float32[6] tensor" in finding["summary"]
