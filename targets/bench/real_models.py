"""Checks a transformer and a ResNet-18 on ONNX Runtime, and measures the time and the memory.

real_models.py PROGRAM PYTHON FOLDER, where PYTHON has onnxruntime. The models go into FOLDER.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import psutil
from huggingface_hub import hf_hub_download

MEGABYTE = 1e6
MAX_SECONDS = 60
MAX_MEMORY_RATIO = 4


def export_resnet(path: Path) -> None:
    import timm  # noqa: PLC0415
    import torch  # noqa: PLC0415

    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    example, dynamic = (torch.zeros(2, 3, 224, 224),), ({0: "batch"},)
    torch.onnx.export(model, example, path, input_names=["image"], dynamic_shapes=dynamic)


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


def peak_of(command: list[str | Path]) -> tuple[int, float, int]:
    """The exit status, the seconds, and the most that all of its processes held together."""
    start, peak = time.monotonic(), 0
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
            except psutil.Error:
                continue
            time.sleep(0.01)
        if process.returncode:
            print(process.stdout.read().decode())
    return process.returncode, time.monotonic() - start, peak


def check(command: list[str | Path], path: Path, inputs: dict[str, np.ndarray], out: Path) -> bool:
    np.savez(out.with_suffix(".npz"), allow_pickle=False, **inputs)
    command = [*command, "--graph", path, "--out", out]
    size = sum(each.stat().st_size for each in path.parent.glob(f"{path.name}*"))
    activations = activation_bytes(path, inputs)
    is_good = True
    for title, flags in {"one input": [f"--inputs={out}.npz"], "drawn": []}.items():
        status, seconds, peak = peak_of([*command, *flags])
        report = json.loads((out / "report.json").read_bytes())
        model, ratio = report["model"], (peak - activations) / size
        print(
            f"{out.name}, {title}: {model['judged_nodes']} of {model['nodes']} nodes judged on"
            f" {len(model['inputs'])}, {len(report['findings'])} findings, {seconds:.1f} s,"
            f" {peak / MEGABYTE:.0f} MB",
            *model["notes"],
            sep="\n  ",
        )
        is_good &= status == 0 and model["judged_share"] == 1
        if flags:
            print(
                f"  less {activations / MEGABYTE:.0f} MB of activations,"
                f" that is {ratio:.1f} times the model's {size / MEGABYTE:.0f} MB"
            )
            is_good &= seconds < MAX_SECONDS and ratio <= MAX_MEMORY_RATIO
    return is_good


def main(program: str, python: str, folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    transformer = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    resnet = folder / "resnet18.onnx"
    if not resnet.exists():
        export_resnet(resnet)
    random = np.random.default_rng(0)
    ids = random.integers(0, 30522, (1, 16))
    text = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    image = {"image": random.standard_normal((1, 3, 224, 224), np.float32)}
    command: list[str | Path] = [program, "check", "onnxruntime", "--python", python]
    results = [
        check(command, transformer, text, folder / "minilm"),
        check(command, resnet, image, folder / "resnet18"),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
