"""Writes small ONNX models, and compares what Warpline makes of them with ONNX Runtime."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy
import onnx  # type: ignore[import-not-found]
import onnxruntime  # type: ignore[import-not-found]
from warpline import infer, toolkit

# The norm of the error, as a part of the result's.
TOLERANCES = {"fp32": 1e-5, "fp16": 5e-3, "bf16": 4e-2, "int8": 2e-2}


class Graph:
    """Calling an operator's name adds a node. Arrays and numbers among its inputs become constants."""

    def __init__(self, seed: int = 0) -> None:
        self.random = numpy.random.default_rng(seed)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []

    def input(self, name: str, shape: Sequence[int | str], element: int = onnx.TensorProto.FLOAT) -> str:
        self.inputs.append(onnx.helper.make_tensor_value_info(name, element, shape))
        return name

    def weights(self, *shape: int, scale: float = 1) -> Any:
        return (self.random.standard_normal(shape) * scale).astype(numpy.float32)

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = numpy.asarray(value, numpy.float32 if type(value) is float else None)
        self.constants.append(onnx.numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def __getattr__(self, operator: str) -> Any:
        def add(*inputs: Any, **attributes: Any) -> str:
            name = f"n{len(self.nodes)}"
            self.nodes.append(onnx.helper.make_node(operator, map(self._name, inputs), [name], name, **attributes))
            return name

        return add

    def model(self, *outputs: str) -> Any:
        ports = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = onnx.helper.make_graph(self.nodes, "test", self.inputs, ports, self.constants)
        return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 20)], ir_version=9)

    def save(self, folder: Path, *outputs: str) -> Path:
        onnx.save(self.model(*outputs), folder / "model.onnx")
        return folder / "model.onnx"


def reference(model: Path) -> Any:
    """A session that takes the model literally."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 3
    return onnxruntime.InferenceSession(model, options)


def error(found: Any, wanted: Any) -> float:
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    found, wanted = found.astype(float), wanted.astype(float)
    return float(numpy.linalg.norm(found - wanted) / max(float(numpy.linalg.norm(wanted)), 0.1))


def compare(model: Path, *runs: dict[str, Any], precision: str = "fp32", **options: Any) -> Path:
    """Builds a plan, checks it on each set of inputs, and returns it."""
    plan = model.with_suffix(".plan")
    infer.build(model, plan, precision=precision, **options)
    engine, session = infer.Engine(plan), reference(model)
    for inputs in runs:
        for (name, found), wanted in zip(engine.run(inputs).items(), session.run(None, inputs)):
            assert error(found, wanted) < TOLERANCES[precision], (name, {key: x.shape for key, x in inputs.items()})
    return plan


def command(*arguments: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [toolkit() / "bin/warpline", "infer", *arguments], capture_output=True, text=True, check=False
    )


def kernels(plan: Path) -> list[str]:
    return [kernel["work"] for kernel in json.loads(command("inspect", "--json", plan).stdout)["kernels"]]
