"""Reproducers for an optimizer or a loader: the same script, with and without interruptions."""

import ast
import inspect

from tensorvet._errors import require
from tensorvet._objects import runs
from tensorvet._objects.hooks import strided_tensor
from tensorvet._registry import adapter
from tensorvet._reproducers.code import Code, assignment
from tensorvet._reproducers.script import Script
from tensorvet._reproducers.source import copy_source
from tensorvet._reproducers.torch_script import Literals
from tensorvet._runner import Run

_IMPORTS = [f"import {it}" for it in ("inspect", "io", "pickle", "random", "sys", "numpy as np")]
_ONLY_IN_ITS_STATE = "only in its state"  # kOnlyInItsState in impl/triage/cause.hpp.


def _copy_driver(script: Script, *definitions: object) -> None:
    for each in definitions:
        tree = ast.parse(inspect.getsource(each))  # type: ignore[arg-type]
        script.names.reserve(tree.body[0].name)  # type: ignore[attr-defined]
        script.lines += [ast.unparse(tree), ""]


def write_object(run: Run, script: Script) -> None:
    creation, *steps = run.request.steps
    given = creation.attributes
    require("new_processes" not in given, "it needs new processes")
    require(script.claim.kind != "convention", "it is a matter of convention")
    require(not script.claim.signature.endswith(_ONLY_IN_ITS_STATE), "no result shows it yet")
    kind, make = adapter.objects[given["binding"]]
    script.imports = ["from __future__ import annotations", *_IMPORTS]
    copy_source(script, [make])
    literals, names = Literals(script), script.names
    if kind == "optimizer":
        script.imports.append("import torch")
        _copy_driver(script, runs.Script, runs.Training, runs._needs_an_argument, runs._loss_of)
        for spec in run.request.inputs:
            value, strides = (
                literals.of(run.values[spec.name]),
                strided_tensor(run.values[spec.name].copy("K")).stride(),
            )
            if strides != spec.strides or not run.values[spec.name].flags.c_contiguous:
                value = (
                    Code("torch")
                    .empty_strided(spec.shape, strides, dtype=Code(f"torch.{spec.dtype}"))
                    .copy_(value)
                )
            script.lines.append(assignment(names[spec.name], value))
        layout = {key: given[key] for key in ("groups", "frozen") if key in given}
        made = Code("Training")(
            script.functions[make], [names[it] for it in creation.inputs], **layout
        )
    else:
        _copy_driver(script, runs.Script, runs.Loading)
        made = Code("Loading")(script.functions[make], given["records"])
    body = [f"it, seen = {made}, []", "it.start()"]
    for step in steps:
        if step.op == "Train":
            gradients = [names[name] if name else None for name in step.inputs[1:]]
            repeats = Code("range")(step.attributes.get("times", 1))
            call = Code("it").train(gradients, repeats, *[True] * ("sparse" in step.attributes))
            body.append(f"seen += {call}")
        elif step.op == "NextBatches":
            body.append(f"seen += [it.next_batch() for _ in range({step.attributes['count']})]")
        elif step.op != "DescribeState":
            action = "it.resume(it.checkpoint())" if step.op == "Resume" else "it.checkpoint()"
            body += ["if is_interrupted:", f"    {action}"]
    if kind == "loader":
        # The end of an epoch may have been passed over at each resume.
        body.append(
            f"seen += [it.next_batch() for _ in range({len(steps)} * (not is_interrupted))]"
        )
    shown = "x.tolist()" if kind == "optimizer" else "x"
    body.append(f"return [repr({shown}) for x in seen if x is not StopIteration]")
    function = names.fresh("results")
    script.lines += ["", f"def {function}(is_interrupted):", *(f"    {line}" for line in body), ""]
    script.lines += [
        f"for expected, actual in zip({function}(False), {function}(True)):",
        "    assert actual == expected, f'{actual}, and without the interruption {expected}'",
    ]
    literals.finish()
