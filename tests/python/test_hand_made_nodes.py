"""Nodes that a graph editor added: inputs of unlike widths, and misspelt attributes."""

import numpy as np
import pytest

import conrod
from oracle import assert_same, ints, normal, parse, run_node


def test_float64_weights_beside_float32_values_narrow(device, caplog):
    w, k, x = normal(3, 2), np.float32(0.1), normal(4, 3)
    text = "(float[n,3] x) => (float[n,2] y) { p = MatMul(x, w) y = Mul(k, p) }"
    engine = conrod.build(parse(text, w=w.astype(np.float64), k=np.array(0.1)), device=device)
    assert_same(engine.run({"x": x})["y"], x @ w * k)
    assert "Mul mixes 32-bit and 64-bit inputs" in caplog.text


def test_int32_sizes_join_a_shape(device):
    text = """(float[n,4] x) => (float[n,2,2] y) {
        rows = Shape<end=1>(x)
        shape = Concat<axis=0>(rows, rest)
        y = Reshape(x, shape) }"""
    x = normal(3, 4)
    engine = conrod.build(parse(text, rest=np.int32([2, 2])), device=device)
    assert_same(engine.run({"x": x})["y"], x.reshape(3, 2, 2))


@pytest.mark.parametrize(("term", "dtype"), [(5, np.int32), (2**40, np.int64)])
def test_an_int64_constant_narrows_only_if_it_fits(device, term, dtype):
    got = run_node(device, "Add", {"x": np.int32([1]), "k": ints(term)}, constants="k")
    assert_same(got, [np.array([1 + term], dtype)])


def test_float64_data_never_narrow():
    with pytest.raises(conrod.Error, match="one type, not float32 and float64"):
        run_node("cpu", "Add", {"x": normal(2), "k": np.ones(2)})


@pytest.mark.parametrize(
    ("op", "attributes", "meant"),
    [
        ("ReduceSum", {"axis": 1}, "axes"),
        ("Softmax", {"axes": [1]}, "axis"),
        ("ReduceMax", {"keep_dims": 0}, "keepdims"),
        ("MaxPool", {"kernel_shape": [2], "stride": [2]}, "strides"),
    ],
)
def test_a_misspelt_attribute_is_refused(op, attributes, meant):
    wrong = list(attributes)[-1]
    with pytest.raises(conrod.Error, match=f"(?s)no attribute '{wrong}'.*rename it to '{meant}'"):
        run_node("cpu", op, {"x": normal(1, 2, 4)}, **attributes)


def test_a_misspelling_beside_the_right_name_does_no_harm():
    x = normal(2, 3)
    assert_same(run_node("cpu", "ArgMax", {"x": x}, axis=1, axes=[0], keepdims=0), [x.argmax(1)])
