"""Runs symbols on MXNet and on the reference's Executor, and says how far apart they are."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np

os.environ["MXNET_SUBGRAPH_VERBOSE"] = "0"

Arrays = dict[str, Any]


@dataclass
class Run:
    """The arrays are called arg:NAME, aux:NAME and head:POSITION. With a head it trains."""

    name: str
    text: str
    arrays: Arrays


@dataclass
class Outcome:
    run: Run
    refusal: str = ""
    writes_as_mxnet: bool = False
    ours: Arrays = field(default_factory=dict)
    theirs: Arrays = field(default_factory=dict)

    def distance(self, prefix: str = "") -> float:
        """The largest difference, as a part of the largest element of any array of that kind."""
        worst = 0.0
        for kind in ("out:", "aux:", "grad:"):
            names = [name for name in self.theirs if name.startswith(kind)]
            if not names or not kind.startswith(prefix):
                continue
            if any(self.ours[name].shape != self.theirs[name].shape for name in names):
                return np.inf
            ours, theirs = (
                np.concatenate([side[name].ravel() for name in names]).astype(float)
                for side in (self.ours, self.theirs)
            )
            apart = np.abs(ours - theirs).max() / max(np.abs(theirs).max(), 1e-30)
            worst = max(worst, np.inf if np.isnan(apart) else float(apart))
        return worst


def seeded_run(name: str, text: str, given: Arrays, *, trains: bool, dtype: str = "float32") -> Run:
    """Draws what `given` lacks, at scales that keep a deep network's values near 1."""
    symbol = mx.sym.load_json(text)
    shapes = {key[4:]: value.shape for key, value in given.items() if key.startswith("arg:")}
    arguments, outputs, states = symbol.infer_shape(**shapes)
    random = np.random.default_rng(0)
    arrays = {}
    for prefix, names, sizes in (
        ("arg:", symbol.list_arguments(), arguments),
        ("aux:", symbol.list_auxiliary_states(), states),
        ("head:", [str(i) for i in range(len(outputs))], outputs if trains else []),
    ):
        for each, shape in zip(names, sizes, strict=False):
            values = random.standard_normal(shape)
            if each.endswith("weight"):
                values *= np.sqrt(2 / np.prod(shape[1:]))
            elif each.endswith(("var", "gamma")):
                values = 0.5 + random.random(shape) / 2
            elif each.endswith("label"):
                values = random.integers(0, 2, shape)
            arrays[prefix + each] = given.get(prefix + each, values).astype(dtype)
    return Run(name, text, arrays)


def with_prelu_taken_apart(text: str) -> str:
    """MXNet spoils the gradient of a PReLU's slope when it computes the data's in place.

    docs/findings.md has the case. So each is left to a PReLU of its own: a + (b - BlockGrad(b)).
    """
    graph = json.loads(text)
    nodes = graph["nodes"]

    def add(op: str, *inputs: list[int], **attributes: str) -> list[int]:
        nodes.append({"op": op, "name": f"part{len(nodes)}", "attrs": attributes, "inputs": inputs})
        return [len(nodes) - 1, 0, 0]

    for node in list(nodes):
        if node["op"] == "LeakyReLU" and node["attrs"]["act_type"] == "prelu":
            data, slope = node["inputs"]
            a = add("LeakyReLU", add("BlockGrad", data), slope, act_type="prelu")
            b = add("LeakyReLU", data, add("BlockGrad", slope), act_type="prelu")
            zero = add("elemwise_sub", b, add("BlockGrad", b))
            node.update(op="elemwise_add", attrs={}, inputs=[a, zero])
    return json.dumps(graph)


def on_mxnet(text: str, arrays: Arrays) -> Arrays:
    symbol = mx.sym.load_json(with_prelu_taken_apart(text) if "head:0" in arrays else text)
    held = {name: mx.nd.array(values, dtype=values.dtype) for name, values in arrays.items()}
    heads = [array for name, array in held.items() if name.startswith("head:")]
    arguments = {name: held["arg:" + name] for name in symbol.list_arguments()}
    states = {name: held["aux:" + name] for name in symbol.list_auxiliary_states()}
    gradients = {name: mx.nd.zeros_like(array) for name, array in arguments.items() if heads}
    nodes = json.loads(text)["nodes"]
    for node in nodes:
        if node["op"] == "Embedding":  # MXNet refuses a gradient array for indices.
            gradients.pop(nodes[node["inputs"][0][0]]["name"], None)
    executor = symbol.bind(mx.cpu(), arguments, gradients or None, aux_states=states)
    outputs = executor.forward(is_train=bool(heads))
    results = {f"out:{i}": output.asnumpy() for i, output in enumerate(outputs)}
    if heads:
        executor.backward(heads)
        mx.nd.waitall()  # Backward updates the states, and does not tell the engine.
    for prefix, named in (("aux:", states), ("grad:", gradients)):
        results |= {prefix + name: array.asnumpy() for name, array in named.items()}
    return results


def is_as_mxnet_writes(original: str, ours: str) -> bool:
    """Byte for byte, less two things that a reader ignores and in which MXNet's builds differ."""
    theirs = mx.sym.load_json(original).tojson()
    if theirs == ours:
        return True
    first, second = json.loads(ours), json.loads(theirs)
    is_old = "attrs" not in json.loads(original)  # Added states get no version.
    has_pool = any(node["op"] == "Pooling" for node in first["nodes"])  # oneDNN's workspace.
    for graph in (first, second):
        if has_pool:
            del graph["node_row_ptr"]
        for node in graph["nodes"] if is_old else []:
            node["inputs"] = [entry[:2] for entry in node["inputs"]]
    return (is_old or has_pool) and first == second


def compare(program: Path, device: str, runs: Sequence[Run]) -> list[Outcome]:
    """MXNet runs the file that the reference wrote, which shows that it loads it too."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(i)) for i in range(len(runs))]
        for folder, run in zip(folders, runs, strict=True):
            folder.mkdir()
            (folder / "symbol.json").write_text(run.text)
            held = {name: mx.nd.array(each, dtype=each.dtype) for name, each in run.arrays.items()}
            mx.nd.save(str(folder / "in.params"), held)
        subprocess.run([program, "run", device, *folders], check=True)
        outcomes = [Outcome(run) for run in runs]
        for folder, outcome in zip(folders, outcomes, strict=True):
            written = folder / "ours.json"
            if written.exists():
                outcome.writes_as_mxnet = is_as_mxnet_writes(outcome.run.text, written.read_text())
            if (folder / "refusal.txt").exists():
                outcome.refusal = (folder / "refusal.txt").read_text()
                continue
            ours = mx.nd.load(str(folder / "ours.params"))
            outcome.ours = {name: array.asnumpy() for name, array in ours.items()}
            outcome.theirs = on_mxnet(written.read_text(), outcome.run.arrays)
        return outcomes
