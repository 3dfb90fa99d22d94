"""Runs the public MXNet models beside MXNet, and measures the Executor. ci/bench runs it.

Usage: models.py PROGRAM FOLDER [--small]. The exit status is 1 if a target is missed.
"""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import mxnet as mx
import numpy as np

from against_mxnet import Outcome, Run, compare, seeded_run
from state import row

MAX_OUTPUT_DISTANCE = 1e-4
MAX_GRADIENT_DISTANCE = 1e-3
MAX_FORWARD_SECONDS = 5
MAX_CHAIN_RATIO = 15  # Ten, with room for a logarithm and for caches.


@dataclass
class Model:
    symbol: str
    data: tuple[int, ...]
    weights: str = ""
    refused_for: str = ""
    is_large: bool = False
    training_batch: int = 4  # BatchNorm over fewer is ill-conditioned.


MODELS = [
    Model("linreg-symbol", (1, 2), "linreg-0000"),
    Model("save_000800", (1, 200)),
    Model("mnist_2020-symbol", (1, 784)),
    Model("mnist_gluon-symbol", (1, 784), "mnist_gluon"),
    Model("mnist_module-symbol", (1, 1, 28, 28), "mnist_module-0000"),
    Model("mtcnn_det1-symbol", (1, 3, 15, 17), "mtcnn_det1-0001"),
    Model("mtcnn_det2-symbol", (1, 3, 24, 24), "mtcnn_det2-0001"),
    Model("mtcnn_det4-symbol", (1, 15, 24, 24)),
    Model("lffd_plate_small-symbol", (1, 3, 160, 160), "lffd_plate_small", is_large=True),
    Model("squeezenet_v1.1-symbol", (1, 3, 64, 64), is_large=True),
    Model("mobileface_id_v1-symbol", (1, 1, 100, 100), is_large=True),
    Model("mobileface_id_v3-symbol", (1, 3, 112, 112), is_large=True),
    Model("mkldnn_model1-symbol", (1, 3, 32, 32), is_large=True, training_batch=2),
    Model("lstm_ptb-symbol", (1, 5), refused_for="RNN"),
    Model("mobilefacedet_v1-symbol", (1, 64, 64, 3), refused_for="_contrib_box_nms"),
]


def without_dropout(text: str) -> str:
    """No two generators draw the same mask."""
    graph = json.loads(text)
    for node in graph["nodes"]:
        if node["op"] == "Dropout":
            node["param"]["p"] = "0"
    return json.dumps(graph)


def runs_of(model: Model, folder: Path) -> list[Run]:
    """Inference at batch 1. And one pass of training."""
    text = (folder / f"{model.symbol}.json").read_text()
    random = np.random.default_rng(1)
    if model.refused_for:
        return [Run(model.symbol, text, {"arg:data": np.zeros(model.data, "float32")})]
    saved = mx.nd.load(str(folder / f"{model.weights}.params")) if model.weights else {}
    weights = {key if ":" in key else "arg:" + key: each.asnumpy() for key, each in saved.items()}
    scale = 255 if model.symbol.startswith(("lffd", "mobileface")) else 1
    one, several = (
        weights | {"arg:data": scale * random.random((batch, *model.data[1:]))}
        for batch in (1, model.training_batch)
    )
    return [
        seeded_run(model.symbol, text, one, trains=False),
        seeded_run(model.symbol, without_dropout(text), several, trains=True),
    ]


def report(model: Model, outcomes: list[Outcome]) -> bool:
    is_written = outcomes[0].writes_as_mxnet
    written = "yes" if is_written else "no"
    if model.refused_for or any(outcome.refusal for outcome in outcomes):
        refusal = outcomes[-1].refusal or outcomes[0].refusal
        is_right = bool(model.refused_for) and f"loads {model.refused_for}, but" in refusal
        return row(model.symbol, written, refusal, "", met=is_written and is_right)
    outputs = max(outcome.distance(kind) for outcome in outcomes for kind in ("out:", "aux:"))
    gradients = outcomes[1].distance("grad:")
    agrees = outputs <= MAX_OUTPUT_DISTANCE and gradients <= MAX_GRADIENT_DISTANCE
    return row(
        model.symbol, written, f"{outputs:.0e}", f"{gradients:.0e}", met=is_written and agrees
    )


def numbers_from(*command: str | Path) -> list[float]:
    return [float(word) for word in subprocess.check_output(command).split()]


def measure(program: Path, folder: Path) -> list[bool]:
    squeezenet = folder / "squeezenet_v1.1-symbol.json"
    planned, unplanned, seconds = numbers_from(program, "memory", squeezenet, "224")
    rounds = [[numbers_from(program, "chain", n)[0] for n in ("10000", "100000")] for _ in range(5)]
    short, long = (median(times) for times in zip(*rounds, strict=True))
    print("\n| Measure | Result |\n|---|---|")
    memory = f"{planned / 1e6:.1f} MB of {unplanned / 1e6:.1f} MB: {planned / unplanned:.2f}"
    chains = f"{long:.2f} s over {short:.2f} s: {long / short:.1f}"
    return [
        row("SqueezeNet's planned memory", memory, met=2 * planned <= unplanned),
        row("Its forward pass", f"{seconds:.1f} s", met=seconds <= MAX_FORWARD_SECONDS),
        row("100,000 nodes over 10,000", chains, met=long / short <= MAX_CHAIN_RATIO),
    ]


def main(program: Path, folder: Path, *, small_only: bool) -> bool:
    print("| Model | Written as MXNet does | Outputs | Gradients |\n|---|---|---|---|")
    met = [
        report(model, compare(program, "reference", runs_of(model, folder)))
        for model in MODELS
        if not (small_only and model.is_large)
    ]
    return all(met + ([] if small_only else measure(program, folder)))


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), Path(sys.argv[2]), small_only="--small" in sys.argv))
