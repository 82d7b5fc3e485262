"""Finds the toolkit, and gives an installed one the symbolic links that a wheel cannot hold."""

import functools
import hashlib
import json
import os
import shutil
import signal
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

PACKAGE = Path(__file__).resolve().parent


def _link(root: Path, links: dict[str, str]) -> None:
    """A wheel has an empty file in each link's place, so that uninstalling it removes the link."""
    for name, original in links.items():
        if not (root / name).is_symlink():
            with tempfile.TemporaryDirectory(dir=root) as scratch:
                os.symlink(original, partial := Path(scratch, "link"))
                partial.replace(root / name)


def _private_copy(root: Path, links: dict[str, str]) -> Path:
    """The user's own copy of a toolkit that only another user may change."""
    identity = hashlib.sha256(os.fsencode(f"{root} {(root / 'links.json').stat().st_mtime_ns}")).hexdigest()[:16]
    copy = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "warpline/toolkits", identity)
    if not copy.exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=copy.parent) as scratch:
            partial = Path(scratch, "toolkit")
            shutil.copytree(root, partial, symlinks=True)
            for folder, _, _ in os.walk(partial):
                os.chmod(folder, 0o755)
            _link(partial, links)
            try:
                partial.rename(copy)
            except OSError:
                # Another process may have got there first.
                if not copy.exists():
                    raise
    return copy


@functools.cache
def toolkit() -> Path:
    """The folder of the toolkit, which can serve as `CUDA_HOME`.

    It is the one that `WARPLINE_TOOLKIT` names, or the one in this package, or in a checkout the one that was built.
    """
    named, root = os.environ.get("WARPLINE_TOOLKIT"), PACKAGE / "toolkit"
    if named or not root.exists():
        root = Path(named or PACKAGE.parents[1] / "target/toolkit").resolve()
        if not (root / "bin/warpline").exists():
            raise FileNotFoundError(
                f"{root} holds no toolkit: {'check WARPLINE_TOOLKIT' if named else 'run ./dev build'}"
            )
        return root
    links = json.loads((root / "links.json").read_text())
    if not os.access(root, os.W_OK) and not all((root / name).is_symlink() for name in links):
        return _private_copy(root, links)
    _link(root, links)
    return root


def command(*arguments: str) -> list[str]:
    """The words that run `warpline`."""
    return [str(toolkit() / "bin/warpline"), *arguments]


def become(words: Sequence[str]) -> NoReturn:
    """Replaces this process with a command."""
    # Python ignores these, which the command would inherit.
    for ignored in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(words[0], list(words))
