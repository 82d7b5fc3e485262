"""relay.py SUITE COMMAND...: runs tests/isa/isa.py with its kernels in a build of forms.c, for any platform."""

import importlib
import struct
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "isa"))
isa = importlib.import_module("isa")
suite, *command = sys.argv[1:]


class Driver:
    def __init__(self) -> None:
        self.child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def run(self, ptx: str, rows: list[list[int]], outputs: int) -> list[int]:
        assert self.child.stdin and self.child.stdout
        text, data = ptx.encode(), b"".join(struct.pack(f"<{isa.THREADS}Q", *row) for row in rows)
        answer = struct.Struct(f"<I{outputs * isa.THREADS}Q")
        self.child.stdin.write(struct.pack("<4I", len(text), len(data), answer.size - 4, isa.THREADS) + text + data)
        self.child.stdin.flush()
        status, *results = answer.unpack(self.child.stdout.read(answer.size))
        if status:
            raise RuntimeError(f"the driver returned {status}")
        return results


vars(isa)["Driver"], sys.argv[1:] = Driver, ["--suite", suite]
isa.main()
