"""Hatchling's hook, which builds the toolkit and puts it in the wheel with the Clang and LLVM that it uses."""

import json
import os
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Every machine has these, in a version that the wheel's tag promises.
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread|resolv|util)\.so")


def output(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def needed(program: Path) -> dict[str, Path]:
    """The libraries that a program loads, by the names that it knows them by."""
    found = re.findall(r"^\s*(\S+) => (/.*) \(0x", output("ldd", program), re.MULTILINE)
    return {name: Path(path) for name, path in found if not GLIBC.match(name)}


def copy_notices(files: list[Path], to: Path) -> None:
    """The licences of those files that come from Debian's packages. NOTICE names the others'."""
    to.mkdir(parents=True)
    names = {f"/{file.resolve().name}\n" for file in files}
    for listing in Path("/var/lib/dpkg/info").glob("*lib*.list"):
        package, text = listing.stem.split(":")[0], listing.read_text(errors="replace")
        notice = Path("/usr/share/doc", package, "copyright")
        if any(name in text for name in names) and notice.exists():
            shutil.copy(notice, to / package)


def add_llvm(toolkit: Path) -> None:
    clang, generator, llvm = (
        (toolkit / "libexec/clang").resolve(),
        toolkit / "libexec/warpline-codegen",
        toolkit / "llvm",
    )
    openmp = clang.parents[1] / "lib/libomp.so"
    libraries = {**needed(clang), **needed(generator)}
    headers = Path(output(clang, "-print-resource-dir").strip())
    shutil.copytree(headers / "include", llvm / "lib/clang" / headers.name / "include")
    for folder in "bin", "needs":
        (llvm / folder).mkdir()
    shutil.copy(clang, llvm / "bin/clang")
    copies = [Path(shutil.copy(path, llvm / "needs" / name)) for name, path in libraries.items()]
    for file in generator, llvm / "bin/clang", *copies:
        output("patchelf", "--set-rpath", Path("$ORIGIN", os.path.relpath(llvm / "needs", file.parent)), file)
    # A program that uses OpenMP searches its folder, which is why the other libraries have their own.
    name = output("patchelf", "--print-soname", openmp).strip()
    shutil.copy(openmp, llvm / "lib" / name)
    if name != openmp.name:
        (llvm / "lib" / openmp.name).symlink_to(name)
    (toolkit / "libexec/clang").unlink()
    (toolkit / "libexec/clang").symlink_to("../llvm/bin/clang")
    copy_notices([openmp, *libraries.values()], toolkit / "share/doc/warpline/bundled")


def list_links(toolkit: Path) -> None:
    """A wheel holds no links, so `warpline.toolkit` makes them."""
    links = {str(path.relative_to(toolkit)): os.readlink(path) for path in toolkit.rglob("*") if path.is_symlink()}
    for name in links:
        (toolkit / name).unlink()
        (toolkit / name).touch()
    (toolkit / "links.json").write_text(json.dumps(links, sort_keys=True))


class Hook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        dev = Path(self.root, "dev")
        self.scratch = tempfile.TemporaryDirectory()
        if version == "editable":
            subprocess.run([dev, "build"], check=True)
            return
        toolkit = Path(self.scratch.name, "toolkit")
        subprocess.run([dev, "install", toolkit], check=True)
        add_llvm(toolkit)
        list_links(toolkit)
        build_data["force_include"][str(toolkit)] = "warpline/toolkit"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-manylinux_{platform.libc_ver()[1].replace('.', '_')}_{platform.machine()}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
