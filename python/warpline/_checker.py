"""Turns the checker on for this process and its children, and says what it finds as they go."""

import ctypes
import os
import subprocess
import tempfile
from collections.abc import Iterable

from warpline._toolkit import command


def _wait_for_devices() -> None:
    """Waits for the current context and every primary one, if this process uses CUDA."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return
    count, flags, is_active, context = ctypes.c_int(), ctypes.c_uint(), ctypes.c_int(), ctypes.c_void_p()
    driver.cuCtxSynchronize()
    driver.cuDeviceGetCount(ctypes.byref(count))
    for device in range(count.value):
        driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(is_active))
        if is_active and not driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device):
            driver.cuCtxPushCurrent_v2(context)
            driver.cuCtxSynchronize()
            driver.cuCtxPopCurrent_v2(None)
            driver.cuDevicePrimaryCtxRelease_v2(device)


class Checker:
    """It must be made before CUDA is initialised."""

    def __init__(self, suppressions: Iterable[str]) -> None:
        self._journal, self._seen = tempfile.NamedTemporaryFile(prefix="warpline-"), 0
        self._flags = [f"--suppressions={os.path.abspath(path)}" for path in suppressions]
        os.environ["WARPLINE_INTERNAL_CHECK"] = self._journal.name
        self._findings(0)

    def _findings(self, end: int) -> str:
        words = command("findings", self._journal.name, str(self._seen), str(end), *self._flags)
        ran = subprocess.run(words, capture_output=True, encoding="utf-8", errors="replace", check=False)
        if ran.returncode:
            raise ValueError(ran.stderr.strip().removeprefix("warpline: error: "))
        self._seen = end
        return ran.stdout.strip()

    def news(self) -> str:
        """The faults that have happened since the last call, even if they had happened before."""
        _wait_for_devices()
        end = os.fstat(self._journal.fileno()).st_size
        return self._findings(end) if end > self._seen else ""

    def close(self) -> None:
        self._journal.close()
