"""Real models against ONNX Runtime, across the shapes that their plans take. RANDOM_WEIGHTS=1 fetches nothing."""

import os
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "bench/inference"))

# PyTorch comes first, since it may bring a newer C++ library.
from models import SOURCES, Model  # isort: skip
from graphs import error, kernels, reference
from warpline import infer

TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2, "bf16": 8e-2}
# Batches, lengths, and lengths of the cache.
SHAPES = [(1, 1, 0), (1, 128, 0), (3, 1, 128), (2, 37, 5), (32, 2, 3), (1, 512, 512)]


@pytest.mark.parametrize(("name", "dynamo"), [*((name, True) for name in SOURCES), ("minilm", False), ("gpt2", False)])
def test_model(name, dynamo, tmp_path):
    model, path = Model(name, pretrained="RANDOM_WEIGHTS" not in os.environ), tmp_path / "model.onnx"
    model.export(path, dynamo)
    shapes = [(1,), (3,), (32,)] if model.sees else SHAPES
    runs = [{key: x.numpy() for key, x in model.inputs(*shape).items()} for shape in shapes]
    session = reference(path)
    wanted = [session.run(None, inputs) for inputs in runs]
    for precision, tolerance in TOLERANCES.items():
        infer.build(path, tmp_path / "model.plan", precision=precision, shapes=model.ranges())
        engine = infer.Engine(tmp_path / "model.plan")
        worst = max(error(*pair) for inputs, its in zip(runs, wanted) for pair in zip(engine.run(inputs).values(), its))
        print(f"{name} in {precision} differs by {worst:.1e}")
        assert worst < tolerance
    layers = sum(work.startswith("attention") for work in kernels(tmp_path / "model.plan"))
    assert layers == getattr(model.inner.config, "num_hidden_layers", 0)
