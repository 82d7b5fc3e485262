"""The layers of real models, in small: they are right at every shape, and become the kernels that they should."""

import math

import numpy
import onnx
import pytest
from graphs import Graph, compare, kernels

PRECISIONS = ["fp32", "fp16", "bf16"]


def linear(g, x, terms, columns):
    return g.Add(g.MatMul(x, g.weights(terms, columns, scale=terms**-0.5)), g.weights(columns))


def spelled_gelu(g, x, by_tanh):
    if by_tanh:
        curve = g.Tanh(g.Mul(math.sqrt(2 / math.pi), g.Add(x, g.Mul(0.044715, g.Pow(x, 3.0)))))
        return g.Mul(g.Mul(0.5, x), g.Add(1.0, curve))
    return g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, math.sqrt(2))), 1.0)), 0.5)


def spelled_norm(g, x, width):
    centred = g.Sub(x, g.ReduceMean(x, [-1]))
    deviation = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), [-1]), 1e-5))
    return g.Add(g.Mul(g.Div(centred, deviation), g.weights(width)), g.weights(width))


def transformer(g, head, is_causal):
    """A block with two heads and a cache, and its outputs."""
    width = 2 * head
    x = g.Gather(g.weights(50, width), g.input("tokens", ["batch", "length"], onnx.TensorProto.INT64))
    mask = g.Unsqueeze(g.input("mask", ["batch", "total"]), [1, 2])
    normal = g.LayerNormalization(x, g.weights(width, scale=0.5), g.weights(width, scale=0.1))
    q, k, v = (
        g.Transpose(g.Reshape(linear(g, normal, width, width), [0, 0, 2, head]), perm=[0, 2, 1, 3]) for _ in "qkv"
    )
    k, v = (g.Concat(g.input(name, ["batch", 2, "past", head]), new, axis=2) for name, new in [("k", k), ("v", v)])
    scores = g.Div(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), math.sqrt(head))
    if is_causal:
        length, total = (g.Gather(g.Shape(each), 2) for each in (q, k))
        places = g.Unsqueeze(g.Range(g.Sub(total, length), total, 1), [1])
        scores = g.Where(g.LessOrEqual(g.Range(0, total, 1), places), scores, -3e38)
    weights = g.Softmax(g.Add(scores, g.Mul(g.Sub(1.0, mask), -1e30)))
    mixed = g.Reshape(g.Transpose(g.MatMul(weights, v), perm=[0, 2, 1, 3]), [0, 0, -1])
    x = spelled_norm(g, g.Add(x, linear(g, mixed, width, width)), width)
    x = g.Add(linear(g, spelled_gelu(g, linear(g, x, width, 72), is_causal), 72, width), x)
    return linear(g, x, width, 13), k, v


@pytest.mark.parametrize(("head", "precision"), [(64, "fp32"), (64, "fp16"), (24, "bf16"), (80, "fp16")])
def test_transformer(head, precision, tmp_path):
    g = Graph()
    model = g.save(tmp_path, *transformer(g, head, is_causal=head == 64))

    def inputs(batch, length, past):
        mask = (g.random.random((batch, length + past)) < 0.8).astype(numpy.float32)
        mask[:, 0] = 1
        cache = {name: g.weights(batch, 2, past, head) for name in "kv"}
        return {"tokens": g.random.integers(50, size=(batch, length)), "mask": mask, **cache}

    shapes = {"batch": (1, 2, 3), "length": (1, 5, 70), "past": (0, 3, 130), "total": (1, 8, 200)}
    runs = [inputs(1, 1, 0), inputs(2, 5, 3), inputs(1, 70, 0), inputs(3, 1, 130)]
    work = kernels(compare(model, *runs, precision=precision, shapes=shapes))
    products = [each.partition(" + ")[2] for each in work if each.startswith("product")]
    assert products[:4] == ["bias", "bias + residual", f"bias + Gelu{'ByTanh' * (head == 64)}", "bias + residual"]
    assert "attention to 8 keys" in work
    assert sum("ReduceMean" in each for each in work) == 1


def convolution(g, x, channels, filters, side, **attributes):
    weights = g.weights(filters, channels // attributes.get("group", 1), side, side, scale=(channels * side**2) ** -0.5)
    x = g.Conv(x, weights, pads=[side // 2] * 4, **attributes)
    return g.BatchNormalization(x, *(g.weights(filters) for _ in range(3)), 1 + g.weights(filters) ** 2)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_residual_network(precision, tmp_path):
    g = Graph()
    x = g.Relu(convolution(g, g.input("x", ["batch", 3, "height", "width"]), 3, 32, 7, strides=[2, 2]))
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    inner = g.Relu(convolution(g, x, 32, 40, 3, strides=[2, 2]))
    x = g.Relu(g.Add(convolution(g, inner, 40, 72, 1), convolution(g, x, 32, 72, 1, strides=[2, 2])))
    x = g.Clip(convolution(g, x, 72, 72, 3, group=72), 0.0, 6.0)
    model = g.save(
        tmp_path, g.Gemm(g.Flatten(g.GlobalAveragePool(x)), g.weights(10, 72), g.weights(10), transB=1), inner
    )
    runs = [{"x": g.weights(*shape)} for shape in [(1, 3, 1, 1), (2, 3, 32, 32), (3, 3, 45, 20)]]
    work = kernels(
        compare(model, *runs, precision=precision, shapes={"x": [(1, 3, 1, 1), (2, 3, 32, 32), (3, 3, 45, 45)]})
    )
    endings = sorted(each.partition(" + ")[2] for each in work if each.startswith("convolution"))
    assert endings == ["bias", "bias + Relu", "bias + Relu", "bias + residual + Relu"]
    assert not any("BatchNormalization" in each for each in work)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_patches(precision, tmp_path):
    g = Graph()
    x = g.Conv(g.input("x", [2, 3, 32, 48]), g.weights(20, 3, 16, 16, scale=0.04), g.weights(20), strides=[16, 16])
    x = g.Concat(g.weights(2, 1, 20), g.Transpose(g.Reshape(x, [2, 20, 6]), perm=[0, 2, 1]), axis=1)
    compare(g.save(tmp_path, g.Add(x, g.weights(7, 20))), {"x": g.weights(2, 3, 32, 48)}, precision=precision)


def test_what_is_nearly_gelu_is_left_alone(tmp_path):
    g = Graph()
    x = g.input("x", [100])
    compare(g.save(tmp_path, g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 1.41)), 1.0)), 0.5)), {"x": g.weights(100)})


@pytest.mark.parametrize("zero", [numpy.int8(0), numpy.int8(-20), numpy.uint8(100)], ids=str)
def test_quantised(zero, tmp_path):
    g = Graph()

    def quantised(x):
        return g.DequantizeLinear(g.QuantizeLinear(x, 0.04, zero), 0.04, zero)

    def weights(*shape, axis):
        scales = g.random.uniform(5e-4, 1e-3, shape[axis]).astype(numpy.float32)
        return g.DequantizeLinear(g.random.integers(-127, 128, shape, numpy.int8), scales, axis=axis)

    x = g.Relu(
        g.Conv(quantised(g.input("x", [2, 80, 9, 9])), weights(32, 80, 3, 3, axis=0), g.weights(32), pads=[1] * 4)
    )
    rows = quantised(g.Reshape(g.Transpose(x, perm=[0, 2, 3, 1]), [-1, 32]))
    outputs = x, g.Gemm(rows, weights(24, 32, axis=0), g.weights(24), transB=1), g.MatMul(rows, weights(32, 9, axis=1))
    model, inputs = g.save(tmp_path, *outputs), {"x": g.weights(2, 80, 9, 9)}
    assert sum("scales" in each for each in kernels(compare(model, inputs, precision="int8"))) == 3
    assert not any("scales" in each for each in kernels(compare(model, inputs, precision="fp16")))
