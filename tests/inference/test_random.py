"""Seeded random graphs, which try the fusion of functions, views and reductions in every order."""

import math
import os

import numpy
import pytest
from graphs import Graph, compare

SEEDS = range(int(os.environ.get("SEEDS", 60)))


def grow(g, values):
    """Adds an operator on one of the latest values, and returns its name and shape."""
    random = g.random
    x, shape = values[-min(int(random.geometric(0.6)), len(values))]
    rank, axis = len(shape), int(random.integers(len(shape)))
    size, changed = shape[axis], lambda new: [*shape[:axis], new, *shape[axis + 1 :]]
    fits = [name for name, other in values if len(other) == rank and all(a in (1, b) for a, b in zip(other, shape))]
    kind = random.integers(14) if math.prod(shape) < 20000 else random.choice([3, 4])
    if kind == 0:
        return getattr(g, random.choice(["Relu", "Tanh", "Sigmoid", "Gelu", "Neg", "Erf"]))(x), shape
    if kind in (1, 2):
        return getattr(g, random.choice(["Add", "Sub", "Max"]))(str(random.choice(fits)), x), shape
    if kind == 3:
        axes = sorted({axis, int(random.integers(rank))})
        operator = getattr(g, random.choice(["ReduceMean", "ReduceMax", "ReduceMin"]))
        return operator(x, axes), [1 if at in axes else each for at, each in enumerate(shape)]
    if kind == 4:
        start, step = int(random.integers(size)), int(random.choice([1, 1, 2, -1]))
        end = size if step > 0 else -size - 1
        return g.Slice(x, [start], [end], [axis], [step]), changed(len(range(size)[start:end:step]))
    if kind == 5:
        order = random.permutation(rank).tolist()
        return g.Transpose(x, perm=order), [shape[at] for at in order]
    if kind == 6:
        new, left = [], math.prod(shape)
        for _ in range(random.integers(4)):
            new.append(int(random.choice([each for each in range(1, 65) if left % each == 0])))
            left //= new[-1]
        return g.Reshape(x, [*new, left]), [*new, left]
    if kind == 7:
        pads, mode = random.integers(size if size < 4 else 4, size=2), random.choice(["constant", "edge", "reflect"])
        return g.Pad(x, pads, 0.5, [axis], mode=mode), changed(size + int(sum(pads)))
    if kind == 8:
        other = str(random.choice([name for name, other in values if other == shape]))
        return g.Concat(x, other, axis=axis), changed(2 * size)
    if kind == 9:
        count = int(random.integers(1, 20))
        return g.Gather(x, random.integers(-size, size, count), axis=axis), changed(count)
    if kind == 10:
        return g.Softmax(x, axis=axis), shape
    if kind == 11:
        return g.Mul(g.Sub(x, g.ReduceMean(x, [axis])), g.weights(shape[-1])), shape
    if kind == 12 or rank < 2 or shape[-2] > 200:
        columns = int(random.choice([1, 8, 24, 70]))
        return g.MatMul(x, g.weights(shape[-1], columns, scale=shape[-1] ** -0.5)), [*shape[:-1], columns]
    swapped = g.Transpose(g.Tanh(x), perm=[*range(rank - 2), rank - 1, rank - 2])
    return g.Mul(g.MatMul(x, swapped), 1 / shape[-1]), [*shape[:-1], shape[-2]]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(seed, tmp_path):
    g = Graph(seed)
    shape = [int(g.random.choice([1, 2, 3, 5, 8, 16])) for _ in range(g.random.integers(3))]
    shape.append(int(g.random.choice([4, 7, 32, 48, 256, 1000])))
    values = [(g.input(name, shape), shape) for name in "xy"]
    for _ in range(14):
        values.append(grow(g, values))
    model = g.save(tmp_path, *(name for name, _ in values[-1:1:-5]))
    inputs = {name: g.random.standard_normal(shape, numpy.float32) for name in "xy"}
    compare(model, inputs, precision="fp16" if seed % 3 == 0 else "fp32")
