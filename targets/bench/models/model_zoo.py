"""Fetches, converts and exports the models that real_models.py checks. Each is made once."""

from collections.abc import Callable
from pathlib import Path

import onnx
import timm
import torch
from huggingface_hub import hf_hub_download
from onnx import numpy_helper
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel
from onnxruntime.transformers.optimizer import optimize_model
from safetensors.torch import load_file
from torch.nn import functional

GPT2_LAYERS, GPT2_HEADS, GPT2_WIDTH = 6, 12, 768
# The first layer's widening product.
FEED_FORWARD = "/encoder/layer.0/intermediate/dense/MatMul"


def minilm(name: str = "model") -> Path:
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx"))


def piper() -> Path:
    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    return Path(hf_hub_download("rhasspy/piper-voices", name))


def made(folder: Path, make: Callable[[Path], None]) -> Path:
    path = folder / f"{make.__name__}.onnx"
    if not path.exists():
        make(path)
    return path


def resnet18(path: Path) -> None:
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    example, dynamic = (torch.zeros(2, 3, 224, 224),), ({0: "batch"},)
    torch.onnx.export(model, example, path, input_names=["image"], dynamic_shapes=dynamic)


def minilm_float16(path: Path) -> None:
    save_in_float16(onnx.load(minilm()), path)


def minilm_4_bits(path: Path) -> None:
    quantizer = MatMulNBitsQuantizer(onnx.load(minilm()), block_size=32, is_symmetric=True)
    quantizer.process()
    quantizer.model.save_model_to_file(path)


def minilm_optimised(path: Path) -> None:
    optimize_model(str(minilm()), "bert", 12, 384, opt_level=0).save_model_to_file(str(path))


def minilm_amplified(path: Path) -> None:
    """One product gives numbers that only float32 has room for."""
    model = onnx.load(minilm())
    scale(model, node_named(model, FEED_FORWARD).input[1], 30000)
    onnx.save(model, path)


def minilm_overflowing(path: Path) -> None:
    save_in_float16(onnx.load(made(path.parent, minilm_amplified)), path)


def minilm_badly_scaled(path: Path) -> None:
    model = onnx.load(minilm("model_quantized"))
    weights = node_named(model, f"{FEED_FORWARD}_quant").input[1]
    scale(model, weights.removesuffix("_quantized") + "_scale", 2)
    onnx.save(model, path)


def save_in_float16(model: onnx.ModelProto, path: Path) -> None:
    # This sorts the casts that the converter appends.
    OnnxModel(convert_float_to_float16(model, keep_io_types=True)).save_model_to_file(str(path))


def node_named(model: onnx.ModelProto, name: str) -> onnx.NodeProto:
    found: onnx.NodeProto = next(node for node in model.graph.node if node.name == name)
    return found


def scale(model: onnx.ModelProto, name: str, factor: int) -> None:
    tensor = next(each for each in model.graph.initializer if each.name == name)
    tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) * factor, name))


class CachedGpt2(torch.nn.Module):  # type: ignore[misc]
    """With the inputs of the usual exports: a mask as long as the past and the new tokens."""

    def __init__(self) -> None:
        super().__init__()
        stored = load_file(hf_hub_download("distilbert/distilgpt2", "model.safetensors"))
        self.weights = {name.removeprefix("transformer."): it for name, it in stored.items()}

    def layer(self, name: str, x: torch.Tensor) -> torch.Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        if "ln_" in name:
            return functional.layer_norm(x, [GPT2_WIDTH], weight, bias)
        return x @ weight + bias

    def forward(
        self, ids: torch.Tensor, mask: torch.Tensor, past: list[torch.Tensor]
    ) -> list[torch.Tensor]:
        start = past[0].shape[2]
        places = torch.arange(start + ids.shape[1])
        x = self.weights["wte.weight"][ids] + self.weights["wpe.weight"][places[start:]]
        is_seen = (places <= places[start:, None]) & (mask[:, None, None] > 0)
        present: list[torch.Tensor] = []
        for i in range(GPT2_LAYERS):
            mixed = self.layer(f"h.{i}.attn.c_attn", self.layer(f"h.{i}.ln_1", x))
            q, k, v = mixed.unflatten(-1, (3, GPT2_HEADS, -1)).permute(2, 0, 3, 1, 4)
            k, v = torch.cat([past[2 * i], k], 2), torch.cat([past[2 * i + 1], v], 2)
            present += [k, v]
            scores = torch.where(is_seen, q @ k.transpose(2, 3) / 8, torch.finfo().min).softmax(-1)
            x = x + self.layer(f"h.{i}.attn.c_proj", (scores @ v).transpose(1, 2).flatten(2))
            wide = self.layer(f"h.{i}.mlp.c_fc", self.layer(f"h.{i}.ln_2", x))
            x = x + self.layer(f"h.{i}.mlp.c_proj", functional.gelu(wide, approximate="tanh"))
        return [self.layer("ln_f", x) @ self.weights["wte.weight"].T, *present]


def distilgpt2(path: Path) -> None:
    past = [torch.zeros(2, GPT2_HEADS, 3, 64) for _ in range(2 * GPT2_LAYERS)]
    example = (torch.ones(2, 4, dtype=torch.int64), torch.ones(2, 7, dtype=torch.int64), past)
    axes = {"ids": {0: "batch", 1: "new"}, "mask": {0: "batch", 1: "total"}}
    axes |= {f"past{i}": {0: "batch", 2: "past"} for i in range(len(past))}
    torch.onnx.export(
        CachedGpt2(), example, path, input_names=[*axes], dynamic_axes=axes, dynamo=False
    )
