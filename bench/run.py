#!/usr/bin/env python3
"""Run benchmarks on the CPU device: all of them, or those named. `./dev bench` runs this with what it needs.

Every benchmark checks its results. Figures are printed beside their targets and added to results.json, from
which chart.py draws the README's chart. Use an idle machine.
"""

from __future__ import annotations

import argparse
import json
import os
import pathlib
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Callable

HERE = pathlib.Path(__file__).parent
# The peers compile before they are timed, too. `first` measures what compiling costs.
COMPILED = {"WARPLINE_ENGINE": "jit"}
# Channels, side, filters, taps, stride and groups.
LAYERS = (
    "3,224,64,7,2,1",
    "64,56,64,3,1,1",
    "64,56,256,1,1,1",
    "128,56,128,3,2,1",
    "128,28,128,3,1,1",
    "256,14,256,3,1,1",
    "1024,14,256,1,1,1",
    "512,7,512,3,1,1",
    "144,56,144,3,1,144",
)


@dataclass
class Figure:
    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        target = ""
        if self.at_least is not None:
            target = f"target >= {self.at_least:g}" + ("" if self.value >= self.at_least else ", MISSED")
        if self.at_most is not None:
            target = f"target <= {self.at_most:g}" + ("" if self.value <= self.at_most else ", MISSED")
        return f"  {self.name:46}{self.value:10.4g} {self.unit:8}{target}".rstrip()


@dataclass
class Bench:
    toolkit: pathlib.Path
    clang: pathlib.Path
    torch: pathlib.Path
    scratch: pathlib.Path
    rounds: int

    def output(self, *command: object, **variables: object) -> str:
        defaults = {"WARPLINE_DEVICE": "cpu", "WARPLINE_CACHE": self.scratch / "cache", "PYOPENCL_NO_CACHE": 1}
        environment = {**os.environ, **{name: str(value) for name, value in {**defaults, **variables}.items()}}
        # This would hold OpenBLAS to the kernels of an older CPU.
        environment.pop("OPENBLAS_CORETYPE", None)
        return subprocess.check_output([str(word) for word in command], env=environment, text=True)

    def numbers(self, *command: object, **variables: object) -> dict[str, float]:
        """Runs a program that prints lines of a name and a number."""
        lines = (line.rsplit(None, 1) for line in self.output(*command, **variables).splitlines())
        return {name: float(number) for name, number in lines}

    def build(self, source: str, *flags: str) -> pathlib.Path:
        path = HERE / source
        built = self.scratch / (f"{path.parent.name}.ptx" if "-ptx" in flags else path.stem)
        if not built.exists():
            self.output(self.toolkit / "bin/nvcc", "-O3", "-arch=sm_90", path, "-o", built, *flags)
        return built

    def loops(self) -> tuple[pathlib.Path, pathlib.Path]:
        """The same loops as kernels and with OpenMP."""
        openmp = self.scratch / "openmp"
        flags = (
            "-x",
            "c++",
            "-O3",
            "-march=native",
            "-Werror=pass-failed",
            "-fopenmp",
            f"-Wl,-rpath,{self.clang.parents[1]}/lib",
        )
        self.output(self.clang, *flags, HERE / "programs/loops.cu", "-o", openmp)
        return self.build("programs/loops.cu", "--extended-lambda"), openmp

    def suite(self, name: str, *flags: str) -> dict[str, list[float]]:
        """Each kernel's milliseconds, ours first."""
        launcher = self.toolkit / "bin/warpline", "run", "--device", "cpu", "--"
        script = sys.executable, HERE / "speed/speed.py", "--suite", HERE / name, "--rounds", self.rounds
        table = self.output(*launcher, *script, "--ptx", self.build(f"{name}/kernels.cu", "-ptx"), *flags, **COMPILED)
        print(table)
        rows = (line.replace("WRONG", "inf").split() for line in table.splitlines()[1:-1])
        return {kernel: [float(cell) for cell in cells] for kernel, *cells, _ in rows}


def against_opencl(bench: Bench, suite: str, mean: float, each: float) -> Iterator[Figure]:
    ratios = {kernel: min(peers) / ours for kernel, (ours, *peers) in bench.suite(suite).items()}
    yield from (Figure(kernel, ratio, "x OpenCL", each) for kernel, ratio in ratios.items())
    yield Figure("geometric mean", statistics.geometric_mean(ratios.values()), "x", mean)


def speed(bench: Bench) -> Iterator[Figure]:
    """Twelve everyday kernels against the faster of Intel's OpenCL and PoCL."""
    return against_opencl(bench, "speed", 1.7, 0.85)


def kernels(bench: Bench) -> Iterator[Figure]:
    """Twelve kernels of other kinds, likewise."""
    return against_opencl(bench, "kernels", 1.5, 0.8)


def warps(bench: Bench) -> Iterator[Figure]:
    """Kernels of warp operations, which have no peer."""
    yield from (Figure(kernel, times[0], "ms") for kernel, times in bench.suite("warps", "--no-peers").items())


def streaming(bench: Bench) -> Iterator[Figure]:
    """Memory bandwidth against OpenMP loops with huge pages and the better kind of store."""
    ours, theirs = (bench.numbers(program, "streaming") for program in bench.loops())
    for loop in ours:
        yield Figure(loop, ours[loop], "GB/s")
        yield Figure(f"{loop} against OpenMP", 100 * ours[loop] / theirs[loop], "%", 90)


def tensor(bench: Bench) -> Iterator[Figure]:
    """A WMMA product of 1024 x 1024 halves against OpenBLAS's SGEMM."""
    setup = "import numpy, timeit; a, b = numpy.random.rand(2, 1024, 1024).astype('f4')"
    peer = f"{setup}; print(2e-9 * 1024**3 / min(timeit.repeat(lambda: a @ b, number=1, repeat=30)))"
    program, ours, theirs = bench.build("programs/tensor_gemm.cu"), 0.0, 0.0
    for _ in range(bench.rounds):
        ours = max(ours, bench.numbers(program, **COMPILED)["gflops"])
        theirs = max(theirs, float(bench.output(sys.executable, "-c", peer)))
    yield Figure("WMMA", ours, "GFLOP/s")
    yield Figure("against SGEMM", 100 * ours / theirs, "%", 35)


def libraries(bench: Bench) -> Iterator[Figure]:
    """cuBLAS against OpenBLAS, and cuFFT against FFTW."""
    commands = [bench.build("programs/libraries.cu", "-lcublas", "-lcufft")], [sys.executable, HERE / "peers.py"]
    runs = [[bench.numbers(*command) for command in commands] for _ in range(bench.rounds)]
    for name in runs[0][0]:
        ours, theirs = (min(run[side][name] for run in runs) for side in (0, 1))
        yield Figure(name, theirs / ours, "x", 0.95 if "GEMM" in name else 0.9)


def convolutions(bench: Bench) -> Iterator[Figure]:
    """cuDNN against PyTorch's CPU build, on eight layers of ResNet-50 and a depthwise one, with eight images."""
    layers = [f"8,{layer}" for layer in LAYERS]
    commands = [bench.build("programs/convolutions.cu", "-lcudnn")], [bench.torch, HERE / "convolutions.py"]
    runs = [[bench.numbers(*command, *layers) for command in commands] for _ in range(bench.rounds)]
    ratios: dict[str, list[float]] = {}
    for name in runs[0][0]:
        ours, theirs = (min(run[side][name] for run in runs) for side in (0, 1))
        print(f"  {name:46}{1e3 * ours:8.2f} ms against {1e3 * theirs:.2f}")
        ratios.setdefault(name.split(":")[0], []).append(theirs / ours)
    for name, each in ratios.items():
        yield Figure(f"{name}, geometric mean", statistics.geometric_mean(each), "x", 0.8)
        yield Figure(f"{name}, least", min(each), "x")


def collectives(bench: Bench) -> Iterator[Figure]:
    """NCCL's all-reduce between two processes against Open MPI's, both over UCX."""
    includes = (f"-I{folder}" for folder in bench.output("mpicxx", "--showme:incdirs").split())
    libraries = (f"-L{folder}" for folder in bench.output("mpicxx", "--showme:libdirs").split())
    program = bench.build("programs/all_reduce.cu", *includes, *libraries, "-DOMPI_SKIP_MPICXX", "-lmpi", "-lnccl")
    peer = {"OMPI_MCA_pml": "ucx", "OMPI_MCA_opal_common_ucx_tls": "any", "OMPI_MCA_opal_common_ucx_devices": "any"}
    launcher = "mpirun", "--allow-run-as-root", "--bind-to", "core", "-n", 2, program
    for path, transports in ("shared memory", "all"), ("TCP", "tcp,self"):
        local = {"NCCL_SOCKET_IFNAME": "lo", "UCX_NET_DEVICES": "lo", "UCX_TLS": transports}
        found = bench.numbers(*launcher, **peer, **local, **COMPILED)
        for size in (name.removeprefix("MPI ") for name in found if name.startswith("MPI ")):
            yield Figure(f"{size} by {path}", 1e6 * found[f"NCCL {size}"], "us")
            yield Figure(f"{size} by {path}, against MPI", found[f"MPI {size}"] / found[f"NCCL {size}"], "x", 0.9)


def against_simulator(bench: Bench, client: str, variable: str, target: float) -> Iterator[Figure]:
    script = pathlib.Path(sys.prefix).with_name("clients-with-torch") / "bin/python3", HERE / "clients.py", client
    launcher = bench.toolkit / "bin/warpline", "run", "--device", "cpu", "--"
    # Numba's simulator, too, asks for the runtime's version.
    ours, theirs = (bench.numbers(*launcher, *script, **variables) for variables in (COMPILED, {variable: "1"}))
    for name in ours:
        yield Figure(name, 1e3 * ours[name], "ms")
        yield Figure(f"{name} against {variable}", theirs[name] / ours[name], "x", target)


def numba(bench: Bench) -> Iterator[Figure]:
    """A Numba kernel against Numba's simulator."""
    return against_simulator(bench, "numba", "NUMBA_ENABLE_CUDASIM", 1000)


def triton(bench: Bench) -> Iterator[Figure]:
    """Four Triton kernels against Triton's interpreter."""
    return against_simulator(bench, "triton", "TRITON_INTERPRET", 10)


def pytorch(bench: Bench) -> Iterator[Figure]:
    """PyTorch's first CUDA operation; GPT-2's generation and ResNet-18's training against its own on the CPU."""
    python = pathlib.Path(sys.prefix).with_name("cuda-torch") / "bin/python3"
    launcher = bench.toolkit / "bin/warpline", "run", "--device", "cpu", "--", python
    found, steps = (bench.numbers(*launcher, HERE / script) for script in ("pytorch.py", "resnet.py"))
    yield Figure("first operation, over the import", found["seconds"], "s", at_most=3)
    yield Figure("its memory, over the import", found["megabytes"], "MiB", at_most=500)
    yield Figure("a token of GPT-2", 1e3 * found["cuda"], "ms")
    yield Figure("a token of GPT-2, in PyTorch's CPU time", found["cuda"] / found["cpu"], "x", at_most=2)
    for layout in "NCHW", "NHWC":
        ratio = steps[f"{layout} cuda"] / steps[f"{layout} cpu"]
        yield Figure(f"a step of ResNet-18 in {layout}, likewise", ratio, "x", at_most=2)


def inference(bench: Bench) -> Iterator[Figure]:
    """Five models at a batch of one, in floats, against ONNX Runtime."""
    python = pathlib.Path(sys.prefix).with_name("cuda-torch") / "bin/python3"
    table = bench.output(python, HERE / "inference/speed.py", "cpu", WARPLINE_TOOLKIT=bench.toolkit, **COMPILED)
    print(table)
    times = re.findall(r"^(\w+): ([\d.]+) ms; ONNX Runtime ([\d.]+) ms$", table, re.MULTILINE)
    ratios = {name: float(theirs) / float(ours) for name, ours, theirs in times}
    yield from (Figure(name, ratio, "x") for name, ratio in ratios.items())
    yield Figure("geometric mean", statistics.geometric_mean(ratios.values()), "x", 0.8)


def threads(bench: Bench) -> Iterator[Figure]:
    """A compute-bound loop on two threads against one."""

    def gain(program: pathlib.Path) -> float:
        one, two = (bench.numbers(program, "compute", WARPLINE_THREADS=n, OMP_NUM_THREADS=n) for n in (1, 2))
        return one["compute"] / two["compute"]

    ours, theirs = map(gain, bench.loops())
    yield Figure("OpenMP", theirs, "x")
    yield Figure("Warpline", ours, "x", min(1.8, round(theirs, 2)))


def launch(bench: Bench) -> Iterator[Figure]:
    """The cost of empty launches and of small copies."""
    targets = {"launch": 2, "launch and synchronise": 10}
    for name, cost in bench.numbers(bench.build("overhead.cu")).items():
        yield Figure(name, cost, "us", at_most=targets.get(name))


def first(bench: Bench) -> Iterator[Figure]:
    """First launches in the JIT, with an empty cache and then with a full one."""
    suite = bench.build("programs/first_launch.cu", "-lcuda"), bench.build("speed/kernels.cu", "-ptx")
    variables = {"WARPLINE_ENGINE": "jit", "WARPLINE_CACHE": bench.scratch / "empty"}
    for name, target in ("compiled", 150), ("from the cache", 5):
        median = statistics.median(bench.numbers(*suite, **variables).values())
        yield Figure(f"median kernel, {name}", 1e3 * median, "ms", at_most=target)
    sort = bench.build("programs/cub_sort.cu")
    yield Figure("all kernels of a CUB sort, compiled", bench.numbers(sort, **variables)["first call"], "s", at_most=3)
    yield Figure(
        "all kernels of a CUB sort, from the cache", 1e3 * bench.numbers(sort, **variables)["first call"], "ms"
    )


def module(bench: Bench) -> Iterator[Figure]:
    """Loading 50 MB of PTX and launching one of its kernels."""
    ptx = bench.build("speed/kernels.cu", "-ptx").read_text()
    header, body = re.split(r"(?<=\.address_size 64\n)", ptx)
    names = re.compile("|".join(re.findall(r"\.entry (\w+)", body)))
    copies = (names.sub(rf"\g<0>{copy}", body) for copy in range(50_000_000 // len(body) + 1))
    (large := bench.scratch / "large.ptx").write_text(header + "".join(copies))
    program = bench.build("programs/first_launch.cu", "-lcuda")
    best = min(bench.numbers(program, large, "saxpy100")["saxpy100"] for _ in range(bench.rounds))
    yield Figure("load and launch", best, "s", at_most=0.3)


def scaling(bench: Bench) -> Iterator[Figure]:
    """Time for ten times the work, memory growth, and idling."""
    runs = [bench.numbers(bench.build("programs/scaling.cu")) for _ in range(bench.rounds)]
    found = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
    yield from (
        Figure(f"ten times the {name}", found[name], "x", at_most=11) for name in ("grid", "launches", "allocations")
    )
    yield Figure("growth for each of a million launches", found["bytes per launch"], "bytes", at_most=1)
    yield Figure("CPU use while idle", 100 * found["idle"], "%", at_most=0.1)


def start(bench: Bench) -> Iterator[Figure]:
    """A whole run of examples/vector_add.cu."""
    program, times, sizes = bench.build("../examples/vector_add.cu"), [], []
    environment = {**os.environ, "WARPLINE_DEVICE": "cpu", "WARPLINE_CACHE": str(bench.scratch / "start")}
    for _ in range(21):
        began = time.perf_counter()
        child = subprocess.Popen([program], env=environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, program)
        times.append(time.perf_counter() - began)
        sizes.append(usage.ru_maxrss)
    yield Figure("with an empty cache", 1e3 * times[0], "ms", at_most=50)
    yield Figure("median of the next 20", 1e3 * statistics.median(times[1:]), "ms", at_most=50)
    yield Figure("median peak of resident memory", statistics.median(sizes) / 1024, "MiB", at_most=50)


BENCHMARKS: dict[str, Callable[[Bench], Iterator[Figure]]] = {
    it.__name__: it
    for it in (
        start,
        speed,
        kernels,
        warps,
        streaming,
        tensor,
        threads,
        launch,
        first,
        module,
        scaling,
        libraries,
        convolutions,
        collectives,
        numba,
        triton,
        pytorch,
        inference,
    )
}


def machine() -> str:
    info = pathlib.Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", info)
    vectors = "AVX-512" if "avx512f" in info else "AVX2" if "avx2" in info else "no AVX2"
    return f"{model[1] if model else 'Unknown CPU'}, {len(os.sched_getaffinity(0))} threads, {vectors}"


def main() -> int:
    listing = "\n".join(f"  {name:11}{benchmark.__doc__}" for name, benchmark in BENCHMARKS.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=listing, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--toolkit", type=pathlib.Path, required=True)
    parser.add_argument("--clang", type=pathlib.Path, required=True, help="a clang++ with OpenMP")
    parser.add_argument("--torch", type=pathlib.Path, required=True, help="a Python with PyTorch's CPU build")
    parser.add_argument("--results", type=pathlib.Path, required=True, help="the JSON file to update")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(unknown)}; there are:\n{listing}")

    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    options.results.parent.mkdir(parents=True, exist_ok=True)
    failed = []
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.toolkit.resolve(), options.clang, options.torch, pathlib.Path(scratch), options.rounds)
        # In this order, since a child's peak of memory counts this process's, which `module` raises.
        for name in filter((options.names or BENCHMARKS).__contains__, BENCHMARKS):
            print(f"{name}: {BENCHMARKS[name].__doc__}", flush=True)
            try:
                figures = list(BENCHMARKS[name](bench))
            except subprocess.CalledProcessError as error:
                print(f"{error.output or ''}  FAILED: {error}")
                failed.append(name)
                results.pop(name, None)
            else:
                print(*figures, sep="\n")
                results[name] = {"machine": machine(), "figures": [asdict(figure) for figure in figures]}
            (partial := options.results.with_suffix(".partial")).write_text(json.dumps(results, indent=1))
            partial.replace(options.results)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
