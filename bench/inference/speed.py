"""Times inference beside its peers, with outputs compared. Each time is the median of calls that wait.

python3 bench/inference/speed.py gpu    # halves and random weights, against eager and compiled PyTorch
python3 bench/inference/speed.py cpu    # floats and trained weights, against ONNX Runtime
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[2] / "python"))

from warpline import infer  # noqa: E402

NAMES = ["resnet50", "vit", "bert", "minilm", "gpt2"]


def timed(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def medians(calls: list[Callable[[], Any]], seconds: float) -> list[float]:
    """The calls take three turns each, with a pause in which the last one's threads go to sleep."""
    times: list[list[float]] = [[] for _ in calls]
    for call, its in 3 * list(zip(calls, times)):
        time.sleep(seconds / 5)
        call()
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            its.append(timed(call))
    return [statistics.median(its) for its in times]


def check(found: Any, wanted: Any, tolerance: float) -> None:
    error = (((found - wanted) ** 2).sum() / (wanted**2).sum()) ** 0.5
    assert error < tolerance, f"the outputs differ by {error}"


def on_gpu(name: str, folder: Path, together: Any, turn: Any) -> list[list[float]]:
    """PyTorch compiles each model in a process of its own, all at once. Builds and timings then take turns."""
    for variable in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH"):
        os.environ[variable] = str(folder / f"{name}-{variable}")
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = str(max((os.cpu_count() or 1) // len(NAMES), 1))
    try:
        import torch  # type: ignore[import-not-found]
        from models import Model

        torch.set_num_threads(2)
        torch.backends.cudnn.benchmark = True
        model, rows = Model(name, pretrained=False).half(), []
        model.export(folder / f"{name}.onnx")
        model.cuda().to(memory_format=torch.channels_last)
        compiled = torch.compile(model, mode="reduce-overhead", dynamic=False)
        batches = {batch: model.inputs(batch, 1 if name == "gpt2" else 128) for batch in (1, 32)}

        def call(module: Any, inputs: dict[str, Any]) -> Callable[[], Any]:
            tensors = [x.contiguous(memory_format=torch.channels_last) if model.sees else x for x in inputs.values()]
            for tensor in tensors:
                torch._dynamo.mark_static_address(tensor, guard=False)

            def run() -> Any:
                torch.compiler.cudagraph_mark_step_begin()
                with torch.no_grad():
                    outputs = module(*tensors)
                torch.cuda.synchronize()
                return outputs

            return run

        peers = {batch: [call(model, inputs), call(compiled, inputs)] for batch, inputs in batches.items()}
        compiles = {batch: sum(timed(calls[1]) for _ in range(3)) for batch, calls in peers.items()}
    finally:
        together.wait()
    with turn:
        for batch, inputs in batches.items():
            plan, start = folder / f"{name}.plan", time.perf_counter()
            infer.build(folder / f"{name}.onnx", plan, precision="fp16", shapes=model.ranges(batch))
            build, engine = time.perf_counter() - start, infer.Engine(plan)
            check(torch.from_dlpack(engine.run(inputs)["output"]).float(), peers[batch][0]()[0].float(), 1e-2)
            times = medians([lambda engine=engine, inputs=inputs: engine.run(inputs), *peers[batch]], 0.1)  # type: ignore[misc]
            rows.append([times[1] / times[0], times[2] / times[0], compiles[batch] / build])
            ours, eager, graphs = (f"{1e3 * each:.3f} ms" for each in times)
            print(f"{name} at {batch}: {ours}; eager {eager}, compiled {graphs};", end=" ")
            print(f"built in {build:.1f} s, compiled in {compiles[batch]:.1f} s", flush=True)
    return rows


def on_cpu(name: str, folder: Path) -> list[list[float]]:
    from models import Model  # isort: skip (PyTorch comes first, since it may bring a newer C++ library)
    import onnxruntime  # type: ignore[import-not-found]

    model, path = Model(name), folder / f"{name}.onnx"
    if not path.exists():
        model.export(path)
    inputs = {key: x.numpy() for key, x in model.inputs(1, 1 if name == "gpt2" else 128).items()}
    infer.build(path, path.with_suffix(".plan"), shapes=model.ranges())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    engine, session = infer.Engine(path.with_suffix(".plan")), onnxruntime.InferenceSession(path, options)
    check(engine.run(inputs)["output"], session.run(None, inputs)[0], 1e-4)
    ours, theirs = medians([lambda: engine.run(inputs), lambda: session.run(None, inputs)], 0.5)
    print(f"{name}: {1e3 * ours:.1f} ms; ONNX Runtime {1e3 * theirs:.1f} ms", flush=True)
    return [[theirs / ours]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("device", choices=["cpu", "gpu"])
    parser.add_argument("names", nargs="*", default=NAMES, metavar="MODEL", help=", ".join(NAMES))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where exported models stay for the next time")
    arguments = parser.parse_args()
    os.environ["WARPLINE_DEVICE"] = arguments.device
    with tempfile.TemporaryDirectory() as temporary:
        folder, names, context = (
            arguments.keep or Path(temporary),
            arguments.names,
            multiprocessing.get_context("spawn"),
        )
        if arguments.device == "cpu":
            results, peers = [on_cpu(name, folder) for name in names], ["ONNX Runtime"]
        else:
            from concurrent.futures import ProcessPoolExecutor

            with context.Manager() as manager, ProcessPoolExecutor(len(names), context) as pool:
                shared = folder, manager.Barrier(len(names)), manager.Lock()
                results = [job.result() for job in [pool.submit(on_gpu, name, *shared) for name in names]]
            peers = ["eager PyTorch", "torch.compile", "its time to compile"]
    for peer, ratios in zip(peers, zip(*(row for rows in results for row in rows))):
        print(f"Against {peer}: {statistics.geometric_mean(ratios):.2f}x, and at least {min(ratios):.2f}x")


if __name__ == "__main__":
    main()
