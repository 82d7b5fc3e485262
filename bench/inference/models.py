"""The five models that inference is tested and timed on, and their export to ONNX.

python3 bench/inference/models.py FOLDER [NAME...]
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]

SOURCES = {
    "resnet50": ("microsoft/resnet-50", "ResNetForImageClassification", {"num_labels": 1000}),
    "vit": ("google/vit-base-patch16-224", "ViTForImageClassification", {"num_labels": 1000}),
    "bert": ("google-bert/bert-base-uncased", "BertModel", {}),
    "minilm": (
        "sentence-transformers/all-MiniLM-L6-v2",
        "BertModel",
        {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536},
    ),
    "gpt2": ("openai-community/gpt2", "GPT2LMHeadModel", {}),
}
PAST = [f"past_{layer}_{part}" for layer in range(12) for part in ("key", "value")]


class Model(torch.nn.Module):  # type: ignore[misc]
    """One of them, with plain tensors as its inputs and outputs."""

    def __init__(self, name: str, pretrained: bool = True) -> None:
        super().__init__()
        source, kind, sizes = SOURCES[name]
        made = getattr(transformers, kind)
        self.name, self.sees = name, kind.endswith("ImageClassification")
        self.inner = made.from_pretrained(source) if pretrained else made(made.config_class(**sizes))
        self.eval().requires_grad_(False)
        # A new model's biases are zeros and its scales ones, which an exporter would leave out.
        for vector in (each for each in self.parameters() if each.ndim == 1 and not pretrained):
            vector.add_(torch.randn_like(vector), alpha=0.02)

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        if self.sees:
            return (self.inner(*inputs).logits,)
        tokens, mask, *past = inputs
        if not past:
            return (self.inner(tokens, mask).last_hidden_state,)
        cache = transformers.DynamicCache()
        for layer in range(12):
            cache.update(past[2 * layer][:, :, :0], past[2 * layer + 1][:, :, :0], layer)
            cache.layers[layer].keys, cache.layers[layer].values = past[2 * layer : 2 * layer + 2]
        logits = self.inner(tokens, attention_mask=mask, past_key_values=cache, use_cache=True).logits
        return (logits, *(part for layer in cache.layers for part in (layer.keys, layer.values)))

    def inputs(self, batch: int, length: int = 128, past: int = 128) -> dict[str, Any]:
        """Random ones. Some of a batch's texts are padded."""
        like = next(self.parameters())
        if self.sees:
            return {"images": torch.randn(batch, 3, 224, 224).to(like)}
        total = length + past * (self.name == "gpt2")
        mask = torch.ones(batch, total, dtype=torch.int64, device=like.device)
        mask[1::2, total // 2 + 1 : total * 3 // 4] = 0
        inputs = {"tokens": torch.randint(1000, 30000, (batch, length), device=like.device), "mask": mask}
        return inputs | {name: torch.randn(batch, 12, past, 64).to(like) for name in PAST if self.name == "gpt2"}

    def ranges(self, batch: int = 1) -> dict[str, tuple[int, int, int]]:
        """The shapes that its plan takes. GPT-2's is tuned for one new token."""
        texts = {"length": (1, 128, 512)}
        if self.name == "gpt2":
            texts = {"length": (1, 1, 512), "past": (0, 128, 512), "total": (1, 129, 1024)}
        return {"batch": (1, batch, 32), **({} if self.sees else texts)}

    def export(self, path: Path, dynamo: bool = True) -> None:
        inputs = self.inputs(2, 5, 7)
        total = "total" if self.name == "gpt2" else "length"
        named = {"images": {}, "tokens": {1: "length"}, "mask": {1: total}} | {name: {2: "past"} for name in PAST}
        axes = {name: {0: "batch", **named[name]} for name in inputs}
        outputs = ["output"] + [name.replace("past", "present") for name in inputs if name in PAST]
        shapes = {"dynamic_shapes": (tuple(axes.values()),)} if dynamo else {"dynamic_axes": axes, "opset_version": 14}
        arguments = tuple(inputs.values())
        torch.onnx.export(
            self,
            arguments,
            path,
            input_names=list(inputs),
            output_names=outputs,
            dynamo=dynamo,
            verbose=False,
            **shapes,
        )


if __name__ == "__main__":
    for chosen in sys.argv[2:] or SOURCES:
        Model(chosen).export(Path(sys.argv[1], f"{chosen}.onnx"))
