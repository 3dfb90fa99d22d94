"""A kernel's spec may name one of the reference's update rules."""

import subprocess
from pathlib import Path

import pytest

from conftest import ROOT, check_adapter, tensorvet

ADAMW = (ROOT / "docs/examples/adamw.cu").read_text()


def check_adamw(old="", new=""):
    assert old in ADAMW
    Path("adamw.cu").write_text(ADAMW.replace(old, new, 1))
    return tensorvet("check", "adamw.cu", "--sizes=small", "--cases=400")


def test_the_example_passes():
    result = check_adamw()
    assert (result.status, result.report["cases"]["passed"] > 200) == (0, True), result.out


def test_an_epsilon_before_the_correction_is_found():
    result = check_adamw(
        "(root + s.epsilon)", "(root + s.epsilon / sqrtf(1 - powf(s.beta2, s.step)))"
    )
    assert result.status == 1
    assert tensorvet("replay", result.folder).status == 1


PLUGIN = """
#include <tensorvet_plugin.h>
static tensorvet_status sgd(tensorvet_call* call) {
  float *w = call->outputs[0]->data, *m = call->outputs[1]->data;
  const float* g = call->inputs[1]->data;
  for (int i = 0; i < 3; ++i) w[i] -= 0.1f * (m[i] = MOMENTUM * m[i] + g[i]);
  return TENSORVET_OK;
}
TENSORVET_PLUGIN(registry) {
  registry->bind(registry, &(tensorvet_binding){"sgd", "float32", sgd, .same_bits = "runs", .spec =
      "w, g, m: [3]; a, b = UpdateRule(w, g, m, rule='sgd', lr=0.1, momentum=0.9, step=2);"
      "return a in w, b in m"});
}
"""


@pytest.mark.parametrize(("momentum", "status"), [("0.9f", 0), ("0.9001f", 1)])
def test_a_plugin_binds_to_a_rule(momentum, status):
    Path("sgd.c").write_text(PLUGIN)
    include = ROOT / "impl/backends/plugin/include"
    flags = ["-shared", "-fPIC", f"-DMOMENTUM={momentum}", f"-I{include}"]
    subprocess.run(["clang-19", *flags, "sgd.c", "-o", "sgd.so"], check=True)
    assert tensorvet("check", "sgd.so", "--cases=200").status == status


def test_a_spec_with_the_wrong_state_is_refused():
    source = """
        @tensorvet.fused(lambda g, w, dw: g.UpdateRule(w, dw, rule="adam"))
        def adam(w, dw): ...
        """
    assert check_adapter(source).is_refusal("takes a weight, a gradient and mean, variance")
