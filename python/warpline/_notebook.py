"""The `%%cuda` cell."""

import argparse
import codecs
import importlib
import os
import selectors
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from warpline._toolkit import command

# IPython shows this error as one line, without a traceback.
UsageError: type[Exception] = importlib.import_module("IPython.core.error").UsageError

# The flags of `warpline run`, and the variables through which the compiler learns of them too.
SETTINGS = {"device": "WARPLINE_DEVICE", "devices": "WARPLINE_CPU_DEVICES", "arch": "WARPLINE_ARCH"}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"%%cuda: {message}")


def _show(words: Sequence[str], environment: Mapping[str, str], folder: str, what: str) -> None:
    """Runs a command, and passes on its output as it comes, without the name of the folder that holds the cell."""
    pipe = subprocess.PIPE
    with (
        subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
        ) as child,
        selectors.DefaultSelector() as selector,
    ):
        for source, sink in (child.stdout, sys.stdout), (child.stderr, sys.stderr):
            assert source
            selector.register(source, selectors.EVENT_READ, (sink, codecs.getincrementaldecoder("utf-8")("replace")))
        try:
            while selector.get_map():
                for key, _ in selector.select():
                    (sink, decoder), data = key.data, os.read(key.fd, 1 << 16)
                    print(decoder.decode(data, not data).replace(f"{folder}/", ""), end="", file=sink, flush=True)
                    if not data:
                        selector.unregister(key.fileobj)
        except KeyboardInterrupt:
            os.killpg(child.pid, signal.SIGKILL)
            raise
    if child.returncode:
        ending = signal.strsignal(-child.returncode) if child.returncode < 0 else f"exit status {child.returncode}"
        raise UsageError(f"%%cuda: {what} failed: {ending}")


def cuda(line: str, cell: str) -> None:
    """Compile this cell as a CUDA program, and run it.

    %%cuda [--check | --profile] [--device auto|cpu|gpu] [--devices N] [--arch sm_XX] [NVCC FLAG...] [-- ARGUMENT...]
    """
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise UsageError(f"%%cuda: {error}") from None
    end = words.index("--") if "--" in words else len(words)
    parser = Parser(add_help=False, allow_abbrev=False)
    tools = parser.add_mutually_exclusive_group()
    for tool in "check", "profile":
        tools.add_argument(f"--{tool}", dest="tool", action="store_const", const=tool, default="run")
    for name in SETTINGS:
        parser.add_argument(f"--{name}")
    options, flags = parser.parse_known_args(words[:end])
    given = {name: value for name in SETTINGS if (value := getattr(options, name))}
    environment = {**os.environ, **{SETTINGS[name]: value for name, value in given.items()}}
    if options.tool == "check" or given.keys() - {"device"}:
        environment["WARPLINE_DEVICE"] = "cpu"
    if not any(flag.startswith(("-arch", "-gencode", "--gpu-architecture", "--generate-code")) for flag in flags):
        flags.append("-arch=native")
    with tempfile.TemporaryDirectory() as folder:
        source, program = f"{folder}/cell.cu", f"{folder}/cell"
        # The first line stands for `%%cuda`, so that messages count lines as the notebook does.
        Path(source).write_text(f"\n{cell}", encoding="utf-8")
        usual = ["-O2", "-lineinfo", "--extended-lambda", "-lcuda", "-I.", *["-g"] * (options.tool == "check")]
        _show(command("cc", *usual, source, *flags, "-o", program), environment, folder, "compiling")
        settings = (f"--{name}={value}" for name, value in given.items())
        launch = command(options.tool, *settings, "--", program, *words[end + 1 :])
        _show(launch, environment, folder, "the check" if options.tool == "check" else "the program")
