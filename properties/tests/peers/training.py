"""Follows the runs that trajectories_test.cpp leaves in a folder, with another library's optimizer.

Run N is N.json, its settings, and N.npz: the weights w0 and w1, and for each step T the gradient
gT, its key keyT, and rowsT if it is row-sparse. N.out.npz gets T.0, the weight after step T, and
T.1 onward, the state.
"""

import json
import sys
from pathlib import Path

import numpy as np


def follow_runs(make_trainer):
    for path in Path(sys.argv[1]).glob("*.json"):
        run = dict(np.load(path.with_suffix(".npz")))
        trainer = make_trainer(json.loads(path.read_text()), [run["w0"], run["w1"]])
        results = {}
        step = 0
        while f"g{step}" in run:
            after = trainer.step(int(run[f"key{step}"]), run[f"g{step}"], run.get(f"rows{step}"))
            results.update({f"{step}.{i}": array for i, array in enumerate(after)})
            step += 1
        np.savez(path.with_suffix(".out.npz"), **results)
