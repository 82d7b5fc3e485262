"""ONNX's own node tests, for every operator that docs/inference.md lists and every type of element that it does."""

import re
import warnings
from pathlib import Path

import ml_dtypes  # noqa: F401 (it teaches NumPy bfloat16)
import numpy
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases
from warpline import infer

PAGE = (Path(__file__).parents[2] / "docs/inference.md").read_text()
OPERATORS = set(re.findall(r"\w+", PAGE.split("## Operators")[1].split("```")[1])) - {"text"}
ELEMENTS = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16}
# Their results are random, and they are for training.
RANDOM = {f"test_training_dropout{ending}" for ending in ("", "_default", "_default_mask", "_mask")}
# It counts what a window overhangs beyond the padding. ONNX Runtime and PyTorch do not, and nor do we.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def is_listed(case):
    graph = case.model.graph
    elements = {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}
    elements |= {
        each.i for node in graph.node for each in node.attribute if (node.op_type, each.name) == ("Cast", "to")
    }
    is_standard = all(node.op_type in OPERATORS and not node.domain for node in graph.node)
    return is_standard and elements <= ELEMENTS and case.name not in RANDOM


with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    CASES = [case for case in collect_testcases(None) if is_listed(case)]


def array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else numpy.asarray(value)


def test_every_listed_operator_has_a_case():
    assert {node.op_type for case in CASES for node in case.model.graph.node} == OPERATORS


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node(case, tmp_path, request):
    request.applymarker(pytest.mark.xfail(case.name == DISPUTED, reason="ONNX Runtime differs too", strict=True))
    onnx.save(case.model, tmp_path / "model.onnx")
    infer.build(tmp_path / "model.onnx", tmp_path / "model.plan")
    engine = infer.Engine(tmp_path / "model.plan")
    for inputs, outputs in case.data_sets:
        found = engine.run({port.name: array(value) for port, value in zip(case.model.graph.input, inputs)})
        for port, wanted in zip(case.model.graph.output, map(array, outputs)):
            got = found[port.name]
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            if wanted.dtype.kind in "iub":
                numpy.testing.assert_array_equal(got, wanted)
            else:
                # As in ONNX's own runner, bfloat16 may be two of its last digits away.
                relative = max(case.rtol, 2**-6 if wanted.dtype.name == "bfloat16" else 0)
                numpy.testing.assert_allclose(got.astype(float), wanted.astype(float), relative, case.atol)
