"""`check solution.py --against reference.py`."""

from pathlib import Path

import pytest
from routes import TORCH, line_with

from conftest import ROOT, tensorvet

TASK = (ROOT / "docs/examples/softmax_task.py").read_text()
SOLUTION = (ROOT / "docs/examples/softmax_solution.py").read_text()
SMALL_TASK = TASK.replace("8192", "64")
CALL = "return extension.run(x, self.gain)"


def changed(text, *changes):
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return text


def check_solution(*changes, task=SMALL_TASK):
    Path("solution.py").write_text(changed(SOLUTION, *changes))
    Path("task.py").write_text(task)
    return tensorvet("check", "solution.py", "--against=task.py", "--python", TORCH, "--cases=400")


def verdict_of(result):
    assert result.report["verdict"] + "." in result.out
    return result.status, result.report["verdict"] + "."


def test_a_right_solution_passes_at_its_own_shape_by_a_sample():
    result = check_solution(task=TASK)
    assert verdict_of(result)[0] == 0, result.out
    assert verdict_of(result)[1].startswith("Right at the task's shape")
    assert "task_shape: inputs up to [8192, 1024]" in result.out


@pytest.mark.parametrize(
    "fault",
    [
        ("<<<x.size(0),", "<<<65535,"),
        ("x += size_t(blockIdx.x)", "x += size_t(blockIdx.x % 65535)"),
    ],
    ids=["unwritten", "wrong"],
)
def test_a_last_row_is_judged_at_the_tasks_shape_though_it_is_sampled(fault):
    Path("solution.py").write_text(changed(SOLUTION, fault))
    Path("task.py").write_text(changed(TASK, ("8192", "65536")))
    flags = "--against=task.py", "--op=task_shape", "--cases=1", "--python", TORCH
    result = tensorvet("check", "solution.py", *flags)
    assert verdict_of(result) == (1, "Wrong at the task's shape.")


def test_the_rows_of_the_tasks_shape_differ_in_their_statistics():
    task = changed(TASK, ("(x * self.gain).softmax(-1)", "x - x.mean(-1, keepdim=True)"))
    task = changed(task, ("= 8192", "= 64"), ("= 1024", "= 1021 * 128"))
    call = "assert x.shape == (64, 1021 * 128)\n        extension.run(x[:1, :1] + 0, self.gain)\n"
    result = check_solution((CALL, call + "        return x - x[0].mean()"), task=task)
    assert verdict_of(result) == (1, "Wrong at the task's shape.")


def test_a_parameter_is_drawn_and_a_reproducer_needs_only_torch():
    ignoring = CALL, "return extension.run(x, torch.ones_like(self.gain))"
    result = check_solution(ignoring, task=TASK)
    assert verdict_of(result) == (1, "Wrong at the task's shape.")
    for kernel in "other_shapes", "task_shape":  # The second is a giant.
        finding = next(each for each in result.findings if each["id"].startswith(kernel))
        script = (result.folder / finding["case"]).with_name("reproduce.py")
        assert "numpy" not in script.read_text()
        assert "assert (is_near" in tensorvet("run", "--python", TORCH, script).err


WHOLE_WARPS = ("i < n; i += 32) y[i] /= sum", "i < (n + 31) / 32 * 32; i += 32) y[i] /= sum")


def test_other_shapes_may_be_refused_but_not_silently_wrong():
    result = check_solution(WHOLE_WARPS)
    assert verdict_of(result) == (
        1,
        "Right at the task's shape, and silently wrong at other shapes.",
    )
    assert line_with("solution.py", "/ 32 * 32") in result.findings[0]["summary"]
    refusing = check_solution(WHOLE_WARPS, (CALL, f"assert x.shape == (64, 1024)\n        {CALL}"))
    assert verdict_of(refusing) == (0, "Right at the task's shape.")


def test_what_is_wrong_only_for_nan_or_infinity_is_a_convention():
    task = changed(TASK, ("(x * self.gain).softmax(-1)", "x.relu()"), ("8192", "64"))
    call = "extension.run(x, self.gain)\n        return x.where(x > 0, 0)"
    result = check_solution((CALL, call), task=task)
    assert verdict_of(result) == (
        0,
        "Right at the task's shape, and wrong only for NaN or infinite inputs.",
    )


def test_the_structure_of_a_tasks_inputs_is_kept():
    task = changed(
        TASK, ("features)]\n\n\ndef get_init", "features).cuda().triu()]\n\n\ndef get_init")
    )
    result = check_solution(
        (CALL, CALL.replace("(x,", "(x.triu(),")), task=task.replace("8192", "64")
    )
    assert result.status == 0, result.out


NETWORK = """
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        block = lambda: [nn.Conv1d(24, 24, 3, padding=1), nn.BatchNorm1d(24), nn.ReLU()]
        self.layers = nn.Sequential(*[layer for _ in range(12) for layer in block()])
        self.gain = nn.Parameter(torch.ones(20))

    def forward(self, x):
        return (self.layers(x).flatten(0, 1) * self.gain).softmax(-1)

def get_inputs():
    return [torch.randn(4, 24, 20)]

def get_init_inputs():
    return []
"""


@pytest.mark.parametrize(("epsilon", "status"), [("1e-5", 0), ("1e-2", 1)])
def test_a_deep_network_is_held_to_an_estimated_bound(epsilon, status):
    solution = SOLUTION[: SOLUTION.index("class ModelNew")] + changed(
        NETWORK,
        ("class Model", "class ModelNew"),
        ("BatchNorm1d(24)", f"BatchNorm1d(24, eps={epsilon})"),
        (
            "(self.layers(x).flatten(0, 1) * self.gain).softmax(-1)",
            "extension.run(self.layers(x).flatten(0, 1), self.gain)",
        ),
    )
    Path("solution.py").write_text(solution)
    Path("task.py").write_text(NETWORK)
    flags = "--against=task.py", "--op=task_shape", "--cases=7", "--python", TORCH
    result = tensorvet("check", "solution.py", *flags)
    assert result.status == status, result.out


FLOAT8_TASK = """
import torch

class Model(torch.nn.Module):
    def forward(self, x, w):
        return x.float() @ w.float()

def get_inputs():
    return [x.to(torch.float8_e4m3fn) for x in (torch.randn(32, 4096), torch.randn(4096, 32))]

def get_init_inputs():
    return []
"""


@pytest.mark.parametrize(("terms", "status"), [(4096, 0), (4032, 1)])
def test_a_long_product_in_8_bits_is_judged_on_sparse_inputs(terms, status):
    Path("solution.py").write_text(
        SOLUTION[: SOLUTION.index("class ModelNew")]
        + changed(
            FLOAT8_TASK,
            ("class Model", "class ModelNew"),
            (
                "return x.float() @ w.float()",
                "extension.run(x[:1].float(), w[:, 0].float())\n        "
                f"return x.float()[:, :{terms}] @ w.float()[:{terms}]",
            ),
        )
    )
    Path("task.py").write_text(FLOAT8_TASK)
    flags = "--against=task.py", "--op=task_shape", "--cases=1", "--python", TORCH
    result = tensorvet("check", "solution.py", *flags)
    assert result.status == status, result.out


def test_a_solution_may_use_its_tasks_globals_at_each_shape():
    call = "return extension.run(x.view(-1, features), self.gain)"
    result = check_solution((CALL, call), task=TASK.replace("8192", "64"))
    assert result.status == 0, result.out
    assert "unsupported: " not in result.out


def test_a_solution_is_not_blamed_where_torch_gets_the_task_wrong_too():
    # It has values only where it is not traced.
    faulty = "x + (not x.is_meta and len(x) == 1)"
    task = changed(TASK, ("(x * self.gain).softmax(-1)", faulty), ("8192", "64"))
    result = check_solution(
        (CALL, f"extension.run(x, self.gain)\n        return {faulty}"), task=task
    )
    assert result.status == 0, result.out
    assert "unsupported: torch's own run of the task is wrong there too" in result.out


def test_a_parameter_in_another_dtype_gets_the_tasks_values():
    unset = "torch.ones(features)", "torch.zeros(features, dtype=torch.float16)"
    widened = CALL, CALL.replace("gain", "gain.float()")
    result = check_solution(unset, widened, task=TASK.replace("8192", "64"))
    assert result.status == 0, result.out


def test_a_part_of_cuda_that_is_not_imitated_is_no_finding():
    result = check_solution((CALL, f"torch.cuda.get_device_properties(0).uuid\n        {CALL}"))
    assert result.is_refusal("no evidence for task_shape")
    assert "cuda-host lacks what it needs" in result.out


def test_a_fallback_to_torch_is_no_pass():
    fallback = "try:\n            return extension.run(x)\n        except TypeError:\n"
    result = check_solution((CALL, fallback + "            return (x * self.gain).softmax(-1)"))
    assert result.is_refusal("no evidence for task_shape")
    assert "no kernel of its own ran" in result.out


@pytest.mark.parametrize(
    "noise", ["torch.dropout(x, 0.5, self.training)", "x + torch.rand_like(x)"]
)
def test_a_random_reference_is_refused_by_name(noise):
    result = check_solution(task=changed(TASK, ("(x * self.gain)", f"({noise})")))
    assert result.is_refusal("it is random")
    assert ("dropout" if "dropout" in noise else "rand_like") in result.err
