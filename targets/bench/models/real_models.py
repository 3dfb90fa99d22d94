"""Checks real models on ONNX Runtime, with and without planted faults, and measures the cost.

real_models.py PROGRAM PYTHON FOLDER, where PYTHON has onnxruntime. The models go into FOLDER.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import model_zoo as zoo
import numpy as np
import onnx
import psutil

MEGABYTE = 1e6
MAX_SECONDS = 60
MAX_MEMORY_RATIO = 4


def activation_bytes(path: Path, inputs: dict[str, np.ndarray]) -> int:
    """Of the results whose shapes ONNX can infer, so never too many."""
    model = onnx.load(path, load_external_data=False)
    for value in model.graph.input:
        for dim, extent in zip(
            value.type.tensor_type.shape.dim, inputs[value.name].shape, strict=True
        ):
            dim.dim_value = extent
    del model.graph.value_info[:]
    made = {name for node in model.graph.node for name in node.output}
    values = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.value_info
    types = [value.type.tensor_type for value in values if value.name in made]
    return sum(4 * int(np.prod([dim.dim_value for dim in each.shape.dim])) for each in types)


def peak_of(command: list[str | Path], log: Path) -> tuple[int, float, int]:
    """The exit status, the seconds, and the most that all of its processes held together."""
    start, peak = time.monotonic(), 0
    with log.open("w") as file, psutil.Popen(command, stdout=file, stderr=file) as process:
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
            except psutil.Error:
                continue
            time.sleep(0.05)
    return process.returncode, time.monotonic() - start, peak


class Checker:
    def __init__(self, program: str, python: str, folder: Path) -> None:
        self.command: list[str | Path] = [program, "check", "--python", python]
        self.folder = folder

    def run(self, title: str, *words: str | Path) -> tuple[int, float, int, dict[str, Any]]:
        out = self.folder / title
        command = [*self.command, *words, "--out", out]
        status, seconds, peak = peak_of(command, self.folder / f"{title}.log")
        report = json.loads((out / "report.json").read_bytes())
        model = report["model"]
        print(
            f"{title}: {model['judged_nodes']} of {model['nodes']} nodes judged on"
            f" {len(model['inputs'])} inputs, {len(report['findings'])} findings, {seconds:.1f} s,"
            f" {peak / MEGABYTE:.0f} MB, exit status {status}",
            *model["notes"],
            sep="\n  ",
            flush=True,
        )
        return status, seconds, peak, report

    def judges_all(self, title: str, path: Path) -> bool:
        status, seconds, _, report = self.run(title, "onnxruntime", "--graph", path)
        model = report["model"]
        return status == 0 and model["judged_nodes"] == model["nodes"] and seconds < MAX_SECONDS

    def fits_in_memory(self, title: str, path: Path, inputs: dict[str, np.ndarray]) -> bool:
        file = self.folder / f"{title}.npz"
        np.savez(file, allow_pickle=False, **inputs)
        status, _, peak, _ = self.run(title, "onnxruntime", "--graph", path, "--inputs", file)
        size = sum(each.stat().st_size for each in path.parent.glob(f"{path.name}*"))
        activations = activation_bytes(path, inputs)
        ratio = (peak - activations) / size
        print(
            f"  less {activations / MEGABYTE:.0f} MB of activations,"
            f" that is {ratio:.1f} times the model's {size / MEGABYTE:.0f} MB"
        )
        return status == 0 and ratio <= MAX_MEMORY_RATIO

    def pins_a_wrong_product(self) -> bool:
        path = zoo.minilm("model_quantized")
        model = onnx.load(path)
        node = zoo.node_named(model, f"{zoo.FEED_FORWARD}_quant")
        [weights] = [each for each in model.graph.initializer if each.name == node.input[1]]
        setting = f"--set=sum={onnx.numpy_helper.to_array(weights).sum()}"
        adapter = Path(__file__).with_name("faulty_product.py")
        *_, report = self.run("wrong-product", adapter, "--graph", path, setting, "--cases=1")
        return [each["nodes"] for each in report["findings"]] == [[node.name]]

    def blames(self, path: Path, original: Path, node: str, cause: str) -> bool:
        """The first of the nodes that add the most error."""
        words = ("onnxruntime", "--graph", path, "--against", original, "--cases=2")
        status, *_, report = self.run(path.stem, *words, "--max-error=0.05")
        worst = max(
            report["model"]["drift"]["nodes"],
            key=lambda each: np.inf if each["added"] is None else each["added"],
        )
        print(f"  {worst['node']} adds {worst['added']}: {worst['cause']}")
        return status == 1 and worst["node"] == node and cause in worst["cause"]


def main(program: str, python: str, folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    checker = Checker(program, python, folder)
    models = {"minilm": zoo.minilm(), "minilm_int8": zoo.minilm("model_quantized")}
    models["piper"] = zoo.piper()
    for make in (
        zoo.minilm_float16,
        zoo.minilm_4_bits,
        zoo.minilm_optimised,
        zoo.distilgpt2,
        zoo.resnet18,
    ):
        models[make.__name__] = zoo.made(folder, make)
    results = {name: checker.judges_all(name, path) for name, path in models.items()}

    random = np.random.default_rng(0)
    ids = random.integers(0, 30522, (1, 16))
    text = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    image = {"image": random.standard_normal((1, 3, 224, 224), np.float32)}
    overflowing, amplified, badly_scaled = (
        zoo.made(folder, make)
        for make in (zoo.minilm_overflowing, zoo.minilm_amplified, zoo.minilm_badly_scaled)
    )
    results |= {
        "minilm's memory": checker.fits_in_memory("minilm-given", models["minilm"], text),
        "resnet18's memory": checker.fits_in_memory("resnet18-given", models["resnet18"], image),
        "the wrong product": checker.pins_a_wrong_product(),
        "the overflow": checker.blames(overflowing, amplified, zoo.FEED_FORWARD, "overflows"),
        "the bad scale": checker.blames(badly_scaled, models["minilm"], zoo.FEED_FORWARD, ""),
    }
    if failed := [name for name, is_good in results.items() if not is_good]:
        print(f"Failed: {', '.join(failed)}. The logs are in {folder}.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
