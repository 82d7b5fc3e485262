"""Runs the acceptance suites and the commands of one platform's toolkit: on that platform, or under an emulator."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE.with_name("programs")
ENGINES = ("interpreter", "jit")
Check = tuple[str, Callable[[], None]]


class Platform:
    """Starts a toolkit's programs on their own platform."""

    def __init__(self, toolkit: Path, folder: Path) -> None:
        self.folder, self.is_windows = folder, (toolkit / "bin/warpline.exe").exists()
        self.ending = ".exe" if self.is_windows else ""
        self.warpline = toolkit / f"bin/warpline{self.ending}"
        self.variables = {**os.environ, "WARPLINE_DEVICE": "cpu", "WARPLINE_CACHE": self.path(folder / "cache")}
        self.variables["PATH"] = f"{toolkit / 'bin'}{os.pathsep}{os.environ['PATH']}"
        # What starts one of its programs from here, and from another of them.
        self.launcher: list[str] = []
        self.inner_launcher: list[str] = []

    def path(self, path: Path) -> str:
        return str(path)

    def words(self, program: Path, *arguments: str | Path) -> list[str]:
        return [*self.launcher, str(program), *(self.path(it) if isinstance(it, Path) else it for it in arguments)]

    def run(self, program: Path, *arguments: str | Path, status: int = 0, engine: str = "auto") -> str:
        variables, words = {**self.variables, "WARPLINE_ENGINE": engine}, self.words(program, *arguments)
        ended = subprocess.run(words, env=variables, cwd=self.folder, capture_output=True, text=True, timeout=900)
        assert ended.returncode == status, f"status {ended.returncode}\n{ended.stdout}{ended.stderr}"
        assert "declined" not in ended.stderr, ended.stderr
        return ended.stdout

    def build(self, source: Path, *flags: str) -> Path:
        first, program = source.read_text().partition("\n")[0], self.folder / f"{source.stem}{self.ending}"
        own = first.split()[2:] if first.startswith("// flags:") else []
        self.run(self.warpline, "cc", source, "-D_USE_MATH_DEFINES", *own, *flags, "-o", program)
        return program


class Qemu(Platform):
    """Clang, g++ and the code generator run natively, and make code for Arm."""

    def __init__(self, toolkit: Path, folder: Path, native: Path) -> None:
        super().__init__(toolkit, folder)
        shutil.copy2(native / "libexec/warpline-codegen", toolkit / "libexec")
        (folder / "tools").mkdir()
        (folder / "tools/c++").symlink_to(shutil.which("aarch64-linux-gnu-g++") or "")
        self.variables["PATH"] = f"{folder / 'tools'}:{self.variables['PATH']}"
        self.inner_launcher = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", "neoverse-n1"]
        # QEMU keeps a table of every page that is reserved.
        self.launcher = ["prlimit", f"--as={32 << 30}", *self.inner_launcher]


class Wine(Platform):
    """Likewise, behind stand-ins."""

    def __init__(self, toolkit: Path, folder: Path, native: Path) -> None:
        super().__init__(toolkit, folder)
        (toolkit / "libexec").mkdir(exist_ok=True)
        for stand_in, program in [
            (toolkit / "libexec/clang.exe", native / "libexec/clang"),
            (toolkit / "libexec/warpline-codegen.exe", native / "libexec/warpline-codegen"),
            (folder / "c++.exe", Path(shutil.which("x86_64-w64-mingw32-g++") or "")),
        ]:
            flags = ["-O1", f'-DPROGRAM="{program.resolve()}"', "-o", str(stand_in)]
            subprocess.run(["x86_64-w64-mingw32-gcc", *flags, str(HERE / "native.c")], check=True)
        flags = ["-shared", "-o", str(folder / "bcryptprimitives.dll")]
        subprocess.run(["x86_64-w64-mingw32-gcc", *flags, str(HERE / "random.c")], check=True)
        self.launcher = ["wine"]
        self.variables |= {"WINEPREFIX": str(toolkit.with_name("wine")), "WINEDEBUG": "-all"}
        self.variables["WINEPATH"] = f"{self.path(toolkit / 'bin')};{self.path(folder)}"
        # Wine would put its own temporary folder, on drive C, in place of the usual variables.
        key = r"HKCU\Environment"
        for name in "TEMP", "TMP":
            words = ["wine", "reg", "add", key, "/v", name, "/d", self.path(folder), "/f"]
            subprocess.run(words, env=self.variables, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def path(self, path: Path) -> str:
        return "Z:" + str(path).replace("/", "\\")


def forms(platform: Platform, relay: Path, engine: str, suite: Path) -> None:
    words = [sys.executable, "-B", str(HERE / "relay.py"), str(suite), *platform.words(relay)]
    variables = {**platform.variables, "WARPLINE_ENGINE": engine}
    ended = subprocess.run(words, env=variables, capture_output=True, text=True, timeout=3600)
    assert ended.returncode == 0 and "declined" not in ended.stderr, ended.stdout + ended.stderr[-2000:]


def prints_its_recording(platform: Platform, source: Path, engines: Sequence[str]) -> None:
    program, recorded = platform.build(source), source.with_suffix(".out").read_text()
    for engine in engines:
        printed = platform.run(program, engine=engine)
        if platform.is_windows and source.name == "math.cu":
            # The program's own reference, MinGW's sinl, is wrong for large arguments.
            printed = re.sub(r"(?m)^sin: \d+", "sin: 0", printed)
        assert printed == recorded, f"under the {engine}: {printed}"


def runs_a_source(platform: Platform) -> None:
    (source := platform.folder / "my status.cu").write_text("int main(int count, char**) { return count; }")
    program = platform.build(source) if platform.inner_launcher else source
    platform.run(platform.warpline, "run", "--", *platform.inner_launcher, program, "a", "b c", status=3)


def checks(platform: Platform, source: Path) -> None:
    before, _, after = source.read_text().partition("// expect: ")
    program, report = platform.build(source, "-lineinfo"), platform.folder / f"{source.stem}.json"
    platform.run(platform.warpline, "check", "--json", report, "--", *platform.inner_launcher, program, status=1)
    place = f'{source.name}:{before.count(chr(10)) + 1}"'
    findings = json.loads(report.read_text())["findings"]
    assert any(it["kind"] == after.split()[0] and place in json.dumps(it) for it in findings), findings


def examines(platform: Platform) -> None:
    report = json.loads(platform.run(platform.warpline, "doctor", "--json", status=1))
    assert any(finding["topic"] == "CPU device" for finding in report["findings"]), report


def everything(platform: Platform) -> Iterator[Check]:
    def check(name: str, function: Callable[..., None], *arguments: object) -> Check:
        return name, lambda: function(platform, *arguments)

    relay = platform.build(HERE / "forms.c", "-lcuda")
    for engine in ENGINES:
        yield check(f"isa under the {engine}", forms, relay, engine, HERE.with_name("isa"))
    suites = (source for suite in ("core", "toolkit", "hopper") for source in sorted(PROGRAMS.glob(f"{suite}/*.cu")))
    for source in [HERE / "faults.cu", *suites]:
        yield check(source.name, prints_its_recording, source, ENGINES)
    for name in "blas", "dnn", "fft", "rand":
        yield check(f"{name}.cu", prints_its_recording, PROGRAMS / f"libraries/{name}.cu", ["auto"])
    for name in "global_overrun", "shared_race":
        yield check(f"check of {name}.cu", checks, PROGRAMS / f"faults/{name}.cu")
    yield check("run", runs_a_source)
    if platform.inner_launcher:
        print("doctor: skipped, since it starts itself, which this emulator cannot follow")
    else:
        yield check("doctor", examines)


def passes(check: Check) -> bool:
    name, function = check
    try:
        function()
    except (AssertionError, subprocess.SubprocessError) as error:
        print(f"{name}: FAILED, {str(error)[-2500:]}", flush=True)
        return False
    print(f"{name}: passed", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toolkit", type=Path, required=True)
    parser.add_argument("--emulate", choices=["aarch64-linux", "x86_64-windows"])
    parser.add_argument("--native", type=Path, help="this machine's toolkit, for an emulator")
    parser.add_argument("only", nargs="*", help="the checks whose names hold one of these")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        given = options.toolkit.resolve(), Path(folder)
        emulator = Wine if options.emulate == "x86_64-windows" else Qemu
        platform = emulator(*given, options.native.resolve()) if options.emulate else Platform(*given)
        chosen = [it for it in everything(platform) if any(word in it[0] for word in options.only or [""])]
        outcomes = list(pool.map(passes, chosen))
    print(f"{sum(outcomes)} passed, {outcomes.count(False)} failed")
    return not all(outcomes)


if __name__ == "__main__":
    sys.exit(main())
