#!/usr/bin/env python3
"""Print the seconds that PyTorch's CPU build takes for the work of programs/convolutions.cu, with its arguments."""

import functools
import importlib
import sys
import timeit
from collections.abc import Callable

torch = importlib.import_module("torch")


def best_seconds(work: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 5 or sum(times) < 0.05:
        times.append(timeit.timeit(work, number=1))
    return min(times)


def measure(layer: str, layout: str, memory_format: object) -> None:
    images, channels, side, filters, taps, stride, groups = map(int, layer.split(","))
    x = torch.randn(images, channels, side, side).to(memory_format=memory_format)
    w = torch.randn(filters, channels // groups, taps, taps).to(memory_format=memory_format)
    geometry = None, [stride] * 2, [taps // 2] * 2, [1, 1], False, [0, 0], groups
    forward = functools.partial(torch.ops.aten.convolution, x, w, *geometry)
    backward = functools.partial(torch.ops.aten.convolution_backward, forward(), x, w, *geometry)
    print(f"forward, {layout}: {layer}", best_seconds(forward))
    print(f"data gradient, {layout}: {layer}", best_seconds(lambda: backward([True, False, False])))
    print(f"filter gradient, {layout}: {layer}", best_seconds(lambda: backward([False, True, False])))


if __name__ == "__main__":
    for layer in sys.argv[1:]:
        measure(layer, "NCHW", torch.contiguous_format)
        measure(layer, "NHWC", torch.channels_last)
