# mypy: ignore-errors
"""Kernels of the kinds that Triton is used for. Matrices are dense, row by row."""

import triton
import triton.language as tl


@triton.jit
def add(a, b, out, count, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = index < count
    tl.store(out + index, tl.load(a + index, inside) + tl.load(b + index, inside), inside)


@triton.jit
def softmax(rows, out, width, BLOCK: tl.constexpr):
    index, inside = tl.program_id(0) * width + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < width
    row = tl.load(rows + index, inside, -float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(out + index, weights / tl.sum(weights), inside)


@triton.jit
def tile(matrix, width, row, column, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return matrix + (row + tl.arange(0, ROWS))[:, None] * width + (column + tl.arange(0, COLUMNS))[None, :]


@triton.jit
def multiply(a, b, out, size: tl.constexpr, BLOCK: tl.constexpr, STEP: tl.constexpr):
    row, column = tl.program_id(0) * BLOCK, tl.program_id(1) * BLOCK
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for k in range(0, size, STEP):
        left, right = tile(a, size, row, k, BLOCK, STEP), tile(b, size, k, column, STEP, BLOCK)
        total = tl.dot(tl.load(left), tl.load(right), total)
    tl.store(tile(out, size, row, column, BLOCK, BLOCK), total)


@triton.jit
def attend(queries, keys, values, out, length: tl.constexpr, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0) * BLOCK
    query = tl.load(tile(queries, WIDTH, row, 0, BLOCK, WIDTH))
    peak, weight = tl.full((BLOCK,), -float("inf"), tl.float32), tl.zeros((BLOCK,), tl.float32)
    total = tl.zeros((BLOCK, WIDTH), tl.float32)
    for start in range(0, length, BLOCK):
        scores = tl.dot(query, tl.load(tile(keys, WIDTH, start, 0, BLOCK, WIDTH)).T) * WIDTH**-0.5
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        block = tl.load(tile(values, WIDTH, start, 0, BLOCK, WIDTH))
        total = tl.dot(weights.to(block.dtype), block, total * decay[:, None])
        peak, weight = higher, weight * decay + tl.sum(weights, 1)
    tl.store(tile(out, WIDTH, row, 0, BLOCK, WIDTH), total / weight[:, None])
