"""Binds each of OpInfo's operators to itself, so that torch in float64 is held to the table.

A sample's tensors are constants of the reference, and so keep their values. `--set samples=N` takes
so many of each operator's, evenly spread.
"""

import contextlib
import re
import sys
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

import tensorvet
from tensorvet import _tracing

warnings.simplefilter("ignore")
MOST = int(tensorvet.settings.get("samples", "1000"))
ONLY = tensorvet.settings.get("only", "")

# Their results are unwritten or random by design.
OPEN = ("empty", "new_empty", "nn.functional.dropout", "nn.functional.alpha_dropout")


def results_of(info, sample):
    """On copies, since a norm updates its running statistics."""
    first, args, kwargs = tree_map_only(
        torch.Tensor, torch.clone, (sample.input, sample.args, sample.kwargs)
    )
    return tree_leaves(info.op(first, *args, **kwargs))


def is_stated(info, sample):
    """Some float must come of it, or torch has worked it all out as a constant."""
    with contextlib.suppress(Exception):
        results = results_of(info, sample)
        traced = _tracing.trace(lambda: results_of(info, sample), {}, torch.float64)
        has_steps = any("Identity" not in line for line in traced.steps[:-1])
        return has_steps and all(torch.is_tensor(x) and not x.is_complex() for x in results)
    return False


def bind(info):
    torch.manual_seed(0)
    samples = [*info.sample_inputs("cpu", torch.float64)]
    samples = [it for it in samples[:: -(-len(samples) // MOST) or 1] if is_stated(info, it)]
    if not samples:
        return

    def call(unused, *, sample):
        return results_of(info, samples[sample])

    name = re.sub(r"\W", "_", f"torch_{info.name}_{info.variant_test_name}").strip("_")
    scalars = {"sample": [*range(len(samples))]}
    keywords = {"shapes": {"unused": []}, "scalars": scalars, "dtypes": "float64", "name": name}
    tensorvet.against(call, **keywords)(call)
    print(f"{name}: {len(samples)} samples", file=sys.stderr)


for info in op_db:
    is_wanted = info.name in ONLY.split(",") if ONLY else not info.name.startswith(OPEN)
    if is_wanted and torch.float64 in info.supported_dtypes("cpu"):
        bind(info)
