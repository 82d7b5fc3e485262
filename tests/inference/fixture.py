"""Writes the model and tensors of tests/fixtures/inference, from which a new version's plans are built."""

from pathlib import Path

import numpy
import onnx  # type: ignore[import-not-found]
import safetensors.numpy  # type: ignore[import-not-found]
from graphs import Graph, reference

folder, g = Path(__file__).parents[1] / "fixtures/inference", Graph()


def quantised(x: str) -> str:
    return str(g.DequantizeLinear(g.QuantizeLinear(x, 0.04, numpy.int8(-20)), 0.04, numpy.int8(-20)))


def of_bytes(*shape: int, axis: int) -> str:
    scales = g.random.uniform(1e-3, 2e-3, shape[axis]).astype(numpy.float32)
    return str(g.DequantizeLinear(g.random.integers(-127, 128, shape, numpy.int8), scales, axis=axis))


image = g.input("image", ["batch", 16, 6, 6])
plain = g.Conv(image, g.weights(8, 16, 3, 3, scale=0.1), strides=[2, 2])
plain = g.Relu(g.BatchNormalization(plain, *(g.weights(8) for _ in range(3)), 1 + g.weights(8) ** 2))
small = g.Conv(quantised(image), of_bytes(8, 16, 3, 3, axis=0), g.weights(8), pads=[1] * 4)
rows = g.Gather(g.weights(40, 16), g.input("tokens", ["batch", 5], onnx.TensorProto.INT64))
keys = g.MatMul(quantised(rows), of_bytes(16, 16, axis=1))
mixed = g.MatMul(g.Softmax(g.MatMul(rows, g.Transpose(keys, perm=[0, 2, 1]))), rows)
text = g.Gelu(g.MatMul(g.LayerNormalization(mixed, g.weights(16), g.weights(16)), g.weights(16, 3)))

inputs = {"image": g.weights(2, 16, 6, 6), "tokens": g.random.integers(40, size=(2, 5))}
outputs = reference(g.save(folder, plain, small, text)).run(None, inputs)
safetensors.numpy.save_file(inputs, folder / "inputs.safetensors")
safetensors.numpy.save_file(dict(zip([plain, small, text], outputs)), folder / "outputs.safetensors")
