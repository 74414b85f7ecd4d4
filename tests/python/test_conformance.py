"""ONNX's own node tests, run through ONNX's backend interface."""

import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests

import conrod
import conrod.backend
from oracle import assert_same, normal, parse

# These expect numpy's random bits, a codec's pixels, or more digits than their own graph keeps.
UNFIT = re.compile("bernoulli|training_dropout|image_decoder|small_log_probability.*expanded")
REFUSED = {
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": "disagree",
}

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    CASES = {
        case.name: case
        for case in load_model_tests(kind="node")
        if not UNFIT.search(case.name) and not any(o.domain for o in case.model.opset_import)
    }


def plain(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [plain(item) for item in value]
    return None if value is None else np.asarray(value)


def as_given(model, inputs):
    return inputs


def with_free_sizes(model, inputs):
    for declared in model.graph.input:
        for dim in declared.type.tensor_type.shape.dim:
            dim.Clear()
    return inputs


def with_constants(model, inputs):
    """All tensors but the first become weights, as in most real models, and its sizes are free."""
    kept = inputs[:1]
    for declared, value in zip(model.graph.input[1:], inputs[1:]):
        if declared.type.HasField("tensor_type"):
            model.graph.initializer.append(numpy_helper.from_array(value, declared.name))
        else:
            kept.append(value)
    return with_free_sizes(model, kept)


def tolerances(case, want):
    # A few units in the last place, for another order of sums.
    narrow = {"float16": 2**-8, "bfloat16": 2**-6}.get(str(getattr(want, "dtype", "")), 0)
    # Fourier transforms add up thousands that cancel to 0.
    return max(case.rtol, narrow), 1e-2 if re.search("dft|stft", case.name) else case.atol


def check(case, variant, device):
    for inputs, outputs in case.data_sets:
        model = onnx.ModelProto()
        model.CopyFrom(case.model)
        inputs = variant(model, plain(list(inputs)))
        results = conrod.backend.run_model(model, inputs, device.upper())
        for got, want in zip(results, plain(list(outputs)), strict=True):
            assert_same(got, want, *tolerances(case, want))


each_case = pytest.mark.parametrize("name", [name for name in CASES if name not in REFUSED])


@each_case
def test_node(name, device):
    check(CASES[name], as_given, device)


@each_case
def test_node_lowered_other_ways(name):
    check(CASES[name], with_free_sizes, "cpu")
    check(CASES[name], with_constants, "cpu")


@pytest.mark.parametrize("name", REFUSED)
def test_refused_by_name(name):
    with pytest.raises(conrod.Error, match=REFUSED[name]):
        conrod.backend.prepare(CASES[name].model)


def test_the_docs_list_every_operator():
    table = (Path(__file__).parents[2] / "docs/operators.md").read_text().split("## The table")[1]
    names = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    assert {name for name in names if f"`{name}`" not in table} == {"ImageDecoder"}


def test_backend_takes_inputs_in_any_form():
    x = normal(3)
    prepared = conrod.backend.prepare(parse("(float[3] x) => (float[3] y) { y = Neg(x) }"))
    for inputs in (x, [x], {"x": x}):
        outputs = prepared.run(inputs)
        assert_same([outputs[0], outputs["y"]], [-x, -x])
    with pytest.raises(conrod.Error, match="takes 1 inputs, not 2"):
        prepared.run([x, x])


def test_backend_runs_one_node(device):
    x = normal(2, 3)
    node = helper.make_node("Clip", ["x", "", "high"], ["y"])
    outputs = conrod.backend.run_node(node, [x, np.float32(0.5)], device.upper())
    assert_same(outputs, [np.minimum(x, np.float32(0.5))])


def test_backend_knows_its_devices(no_gpu):
    assert [conrod.backend.supports_device(d) for d in ("CPU", "CUDA", "TPU")] == [
        True,
        False,
        False,
    ]
