#!/usr/bin/env python3
"""Print the seconds that OpenBLAS and FFTW take for the work of programs/libraries.cu, on all cores."""

import functools
import importlib
import os
import timeit
from collections.abc import Callable

import numpy as np


def report(name: str, work: Callable[[], object]) -> None:
    """The best of at least five runs, over about half a second."""
    runs = max(5, int(0.5 / timeit.timeit(work, number=1)))
    print(name, min(timeit.repeat(work, number=1, repeat=runs)))


def main() -> None:
    fftw = importlib.import_module("pyfftw")
    for name, n, rank in ("256", 256, 1), ("1000", 1000, 1), ("4096", 4096, 1), ("2048 x 2048", 2048, 2):
        x, y = (fftw.empty_aligned(((1 << 22) // n, n), "complex64") for _ in range(2))
        plan = fftw.FFTW(x, y, axes=(0, 1)[-rank:], threads=len(os.sched_getaffinity(0)), planning_timelimit=10)
        x[:] = 1
        report(f"FFT of {name}", plan.execute)
    for name, kind in ("SGEMM", "f4"), ("DGEMM", "f8"):
        a, b, c = np.random.default_rng(0).random((3, 2048, 2048)).astype(kind)
        report(name, functools.partial(np.matmul, a, b, out=c))
    for n in 1, 4, 32, 256:
        m = 3072 if n > 4 else 50304
        a, b, c = (np.random.default_rng(0).random(shape, "f4") for shape in ((n, 768), (768, m), (n, m)))
        for name, weights in ("columns", b), ("rows", np.asfortranarray(b)):
            report(f"SGEMM of {n} tokens, by {name}", functools.partial(np.matmul, a, weights, out=c))


if __name__ == "__main__":
    main()
