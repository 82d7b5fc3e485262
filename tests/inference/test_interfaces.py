"""The command line and Python, with good input and bad."""

import json
import os
import zlib

import numpy
import onnx
import pytest
import safetensors.numpy
from graphs import Graph, command
from warpline import infer


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """Of `table[rows] + x` and its negative, in a folder whose name has a space."""
    (tmp_path / "my files").mkdir()
    monkeypatch.chdir(tmp_path / "my files")
    g = Graph()
    table = numpy.arange(12, dtype=numpy.float32).reshape(4, 3)
    total = g.Add(g.Gather(table, g.input("rows", ["n"], onnx.TensorProto.INT64)), g.input("x", ["n", 3]))
    onnx.save(g.model(total, g.Neg(total)), "model.onnx")
    assert command("build", "model.onnx", "-o", "model.plan", "--shape", "x=1x3:2x3:5x3").returncode == 0
    numpy.save("rows.npy", ROWS), numpy.save("x.npy", X)
    return "model.plan"


ROWS, X = numpy.array([3, -4]), numpy.array([[0, 1, 2], [10, 20, 30]], numpy.float32)
TOTAL = [[9, 11, 13], [10, 21, 32]]


def refuses(*arguments, saying):
    outcome = command(*arguments)
    assert outcome.returncode in (1, 2) and "panicked" not in outcome.stderr
    assert all(part in outcome.stderr for part in saying), outcome.stderr


@pytest.mark.parametrize("x", [X, numpy.asfortranarray(X), X.astype(">f4")], ids=["rows", "columns", "big-endian"])
def test_npy_files(plan, x):
    numpy.save("OTHER.npy", x)
    assert command("run", plan, "rows.npy", "x=OTHER.npy", "-o", "out/put").returncode == 0
    assert numpy.load("out/put/n1.npy").tolist() == (-numpy.load("out/put/n2.npy")).tolist() == TOTAL


def test_safetensors_files(plan):
    safetensors.numpy.save_file({"x": X, "rows": ROWS}, "in.safetensors")
    assert command("run", plan, "in.safetensors", "-o", "out.SafeTensors", "--device", "cpu").returncode == 0
    assert safetensors.numpy.load_file("out.SafeTensors")["n1"].tolist() == TOTAL
    assert "n1: float32 [2, 3]  9 11 13 10 21 32" in command("run", plan, "in.safetensors").stdout


def test_reports(plan):
    inspected, timed = (json.loads(command(verb, plan, "--json").stdout) for verb in ("inspect", "bench"))
    assert inspected["inputs"][0] == {"name": "rows", "type": "int64", "shapes": [[1], [2], [5]]}
    assert [(kernel["work"], kernel["node"]) for kernel in inspected["kernels"]] == [
        ("Gather + Add", "n1"),
        ("Neg", "n2"),
    ]
    assert 0 < timed["seconds"]["least"] <= timed["seconds"]["median"] <= timed["seconds"]["p99"]
    assert "Gather + Add (n1)" in command("inspect", plan, "rows.npy", "x.npy").stdout


def test_wrong_inputs(plan):
    for name, array in {
        "doubles": X.astype(float),
        "long": numpy.ones((6, 3), "f4"),
        "far": numpy.array([0, 4]),
    }.items():
        numpy.save(name, array)
    numpy.save("one", X[:1].repeat(3, 0)), numpy.savez("both", x=X), numpy.save("text", ["a"])
    open("short.npy", "wb").write(open("x.npy", "rb").read()[:-1])
    for words, saying in [
        (["rows.npy"], ["missing", '"x"']),
        (["rows.npy", "x=doubles.npy"], ["`x` is float64 [2, 3]", "float32 [1..5, 3]"]),
        (["rows.npy", "x=long.npy"], ["[6, 3]"]),
        (["rows.npy", "x=one.npy"], ["node `n1` (Add)", "[2, 3] and [3, 3]"]),
        (["rows=far.npy", "x.npy"], ["node `n0` (Gather)", "out of range"]),
        (["rows.npy", "x.npy", "y=x.npy"], ['no input "y"']),
        (["rows.npy", "x=short.npy"], ["short.npy", "24 bytes"]),
        (["rows.npy", "x=text.npy"], ["text.npy", "not supported"]),
        (["both.npz"], ["zip"]),
        (["rows.npy", "x.npy", "-o", "one.npy"], ["one tensor"]),
    ]:
        refuses("run", plan, *words, saying=saying)


def test_wrong_plans(plan):
    whole = open(plan, "rb").read()
    for damaged, saying in [
        (whole[:-5], "cut short"),
        (whole[:12], "cut short"),
        (whole[:-5] + b"12345", "checksum"),
        (whole[:8] + b"\x63" + whole[9:], "version 99"),
        (open("model.onnx", "rb").read(), "not a plan"),
    ]:
        open("bad.plan", "wb").write(damaged)
        refuses("inspect", "bad.plan", saying=["bad.plan", saying])


def test_a_plan_from_another_device_is_tuned_again(plan):
    whole, device = open(plan, "rb").read(), json.loads(command("inspect", plan, "--json").stdout)["device"]
    contents = whole[24:].replace(device.encode(), b"X" * len(device))
    open(plan, "wb").write(whole[:12] + zlib.crc32(contents).to_bytes(4, "little") + whole[16:24] + contents)
    assert contents != whole[24:] and json.loads(command("inspect", plan, "--json").stdout)["device"] == device


def test_wrong_models_leave_the_old_plan(plan):
    before = open(plan, "rb").read()

    def refused(model, *saying, flags=()):
        open("bad.onnx", "wb").write(model if isinstance(model, bytes) else model.SerializeToString())
        refuses("build", "bad.onnx", "-o", plan, *flags, saying=saying)

    def made(make, shape=(2, 3)):
        g = Graph()
        return g.model(make(g, g.input("x", shape)))

    good = open("model.onnx", "rb").read()
    refused(made(lambda g, x: g.NonZero(g.Det(g.NonZero(x)))), "Det, in `n1`", "NonZero, in `n0`, `n2`")
    refused(good[: len(good) // 2], "bad.onnx", "cut short")
    refused(b"", "not an ONNX model")
    refused(made(lambda g, x: g.Neg(g.Add(x, "n1"))), "cycle")
    refused(made(lambda g, x: g.Add(x, "nothing")), "`n0`", "`nothing`")
    refused(made(lambda g, x: g.Neg(x), (1 << 40, 1 << 40)), "input `x`", "too large")
    refused(made(lambda g, x: g.Add(x, g.ConstantOfShape([1 << 50, 1]))), "`n0`", "too large")
    refused(made(lambda g, x: g.MatMul(x, x)), "`n0`", "cannot be multiplied")
    refused(made(lambda g, x: g.Reshape(x, [5]), ("n", 3)), "`n0`", "usual shapes")
    refused(good, "int8 needs", flags=["--precision", "int8"])
    refused(good, "no input or dimension `m`", "n, rows, x", flags=["--shape", "m=1:2:3"])
    refused(good, "fixes axis 1", flags=["--shape", "x=2x4"])
    refused(good, "least to the greatest", flags=["--shape", "n=3:2:1"])
    refuses("build", "model.onnx", "-o", "model.onnx", saying=["replace the model"])

    open("../secret", "wb").write(bytes(48)), open("short", "wb").write(bytes(8)), os.symlink("../secret", "link")
    for location, saying in [
        ("../secret", "leaves"),
        (os.path.abspath("../secret"), "leaves"),
        ("link", "leaves"),
        ("short", "8"),
    ]:
        model = onnx.load("model.onnx")
        table = model.graph.initializer[0]
        table.data_location = onnx.TensorProto.EXTERNAL
        table.external_data.add(key="location", value=location)
        refused(model, "tensor `c0`", saying)
    assert open(plan, "rb").read() == before


class Foreign:
    """A tensor that has nothing but DLPack."""

    def __init__(self, inner):
        self.__dlpack__, self.__dlpack_device__ = inner.__dlpack__, inner.__dlpack_device__


def test_python(plan):
    engine = infer.Engine(plan)
    assert engine.inputs["x"] == infer.Port("float32", (1, 3), (2, 3), (5, 3)) and engine.outputs == ["n1", "n2"]
    assert engine.run({"x": numpy.asfortranarray(X), "rows": Foreign(ROWS)})["n1"].tolist() == TOTAL
    first = engine.run({"x": X, "rows": ROWS}, on_device=True)
    second = engine.run({"x": Foreign(first["n2"]), "rows": ROWS})["n2"]
    third = engine.run({"x": second, "rows": ROWS})["n1"]
    del engine
    assert second.numpy().tolist() == X.tolist() and third.numpy().tolist() == first["n1"].numpy().tolist() == TOTAL


def test_python_refusals(plan):
    engine = infer.Engine(plan)
    for inputs, saying in [
        ({"x": X}, "inputs are"),
        ({"x": X, "rows": [0, 9]}, "out of range"),
        ({"x": X, "rows": ["a", "b"]}, "no plan takes"),
        ({"x": Foreign(numpy.asfortranarray(X)), "rows": ROWS}, "`x`: it is not contiguous"),
    ]:
        with pytest.raises(infer.Error, match=saying):
            engine.run(inputs)
    assert engine.run({"x": X, "rows": ROWS})["n1"].tolist() == TOTAL
