# mypy: ignore-errors
"""Compare PyTorch's operators on `cuda` and `cpu`, over the samples of their OpInfo.

    warpline run --device cpu -- python opinfo.py [OPTION...]

Fails unless 90% of the operators pass, apart from those that need cuSPARSE or cuSOLVER. A worker process takes the
operators in turn, and another takes over if one crashes or loses its context.
"""

import argparse
import collections
import json
import pathlib
import random
import re
import signal
import subprocess
import sys
import tempfile
import warnings

# That of PyTorch's own `test_compare_cpu`. Types of 16 bits get eight units in their last place.
TOLERANCE = 1e-3
TARGET = 0.9


def may_differ(op):
    """PyTorch marks the operators whose results are random, unspecified or meant to differ."""
    is_marked = any(getattr(mark, "test_name", None) == "test_compare_cpu" for mark in op.decorators)
    # Its own test leaves factories on `cuda` on both sides, so it need not mark the random ones.
    return is_marked or op.name in ("randn", "randint")


def evaluate(op, sample, arguments, keywords):
    """The results, and then the gradients of any inputs that ask for them."""
    import torch
    from torch.utils._pytree import tree_leaves

    def differentiable(tree):
        return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor) and leaf.requires_grad]

    # This takes out what is not unique, such as the signs of eigenvectors.
    results = tree_leaves(sample.output_process_fn_grad(op(*arguments, **keywords)))
    inputs, outputs = differentiable((arguments, keywords)), differentiable(results)
    if inputs and outputs:
        weights = [(torch.arange(it.numel()) % 5 - 1).reshape(it.shape).to(it) for it in outputs]
        results += torch.autograd.grad(outputs, inputs, weights, allow_unused=True)
    return results


def compare(op, options):
    import torch
    from torch.utils._pytree import tree_map

    def on_cpu(value):
        if isinstance(value, torch.Tensor):
            return value.detach().cpu().requires_grad_(value.requires_grad)
        return "cpu" if isinstance(value, (str, torch.device)) and str(value).startswith("cuda") else value

    dtype = getattr(torch, options.dtype)
    supported = op.supported_backward_dtypes if options.gradients else op.supported_dtypes
    is_for_one = op.name.startswith("jiterator") or op.full_name == "sparse.mm.reduce"
    if is_for_one or not all(dtype in supported(device) for device in ("cuda", "cpu")):
        return "skipped", "a device lacks it for this type"
    torch.manual_seed(0)
    samples = list(op.sample_inputs("cuda:0", dtype, requires_grad=options.gradients))
    if not samples:
        return "skipped", "no samples"
    tolerance, has_differed = max(TOLERANCE, 8 * torch.finfo(dtype).eps if dtype.is_floating_point else 0), False
    for sample in random.Random(0).sample(samples, min(options.samples, len(samples))):
        given = (sample.input, *sample.args), sample.kwargs
        copied = tree_map(on_cpu, given)
        found = tree_map(on_cpu, evaluate(op, sample, *given))
        try:
            expected = evaluate(op, sample, *copied)
            torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance, equal_nan=True)
        except (AssertionError, RuntimeError):
            if not may_differ(op):
                raise
            has_differed = True
    if has_differed or "empty" in op.name:
        return "skipped", "it runs, and PyTorch expects it to differ from the CPU"
    return "passed", ""


def read(results):
    """The last line about each operator."""
    return {entry["name"]: entry for entry in map(json.loads, results.read_text().splitlines())}


def work(options):
    import torch
    from torch.testing._internal.common_methods_invocations import op_db

    warnings.simplefilter("ignore")
    done = read(options.results)
    with options.results.open("a", buffering=1) as results:
        for op in op_db:
            if op.full_name in done or not re.search(options.only, op.full_name):
                continue

            def record(outcome, cause, name=op.full_name):
                print(json.dumps({"name": name, "outcome": outcome, "cause": cause}), file=results)

            record("failed", "the process crashed or ran out of time")
            signal.alarm(options.timeout)
            try:
                record(*compare(op, options))
            except Exception as error:
                is_absent = re.search("cusolver error|CUSPARSE_STATUS", str(error))
                record("set aside" if is_absent else "failed", str(error).strip()[:400])
                torch.cuda.synchronize()
    signal.alarm(0)


def report(entries):
    groups = collections.defaultdict(list)
    for entry in entries:
        cause = re.sub(r"\b\d[\d.e+-]*", "N", entry["cause"].split("\n")[0].split("(")[0])
        groups[entry["outcome"], cause].append(entry["name"])
    for (outcome, cause), names in sorted(groups.items()):
        if outcome != "passed":
            print(f"{outcome}, {len(names)}: {cause}\n    {' '.join(names)}")
    counts = collections.Counter(entry["outcome"] for entry in entries)
    print(", ".join(f"{counts[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped", "set aside")))
    return counts["passed"] > 0 and counts["passed"] >= TARGET * (counts["passed"] + counts["failed"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--samples", type=int, default=sys.maxsize, help="at most this many for each operator")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--gradients", action="store_true", help="compare those too")
    parser.add_argument("--only", default="", help="the operators whose names match")
    parser.add_argument("--results", type=pathlib.Path, help="keep the outcomes here, and go on from those it has")
    parser.add_argument("--timeout", type=int, default=300, help="seconds for each operator")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return work(options)
    with tempfile.TemporaryDirectory() as scratch:
        results = options.results or pathlib.Path(scratch, "results")
        results.touch()
        count = len(read(results))
        while subprocess.call([sys.executable, *sys.argv, "--worker", "--results", results]):
            count, before = len(read(results)), count
            if count == before:
                return "the worker does not start"
        return not report(list(read(results).values()))


if __name__ == "__main__":
    sys.exit(main())
