"""Warpline runs CUDA programs on any CPU and on NVIDIA GPUs. This package holds its toolkit."""

from typing import Any

from warpline._toolkit import toolkit

__all__ = ["load_ipython_extension", "toolkit"]


def load_ipython_extension(shell: Any) -> None:
    """Adds the `%%cuda` cell to IPython, which calls this for `%load_ext warpline`."""
    from warpline import _notebook

    shell.register_magic_function(_notebook.cuda, "cell", "cuda")
