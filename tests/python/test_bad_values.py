"""Indices out of range and divisions by zero: an error or a defined value, and no harm."""

import numpy as np
import pytest

import conrod
from small_models import floats, parse

X = floats(4, 3)
FAR = [4, -5, 2**31, 2**32 + 1, 2**63 - 1, -(2**63)]

# `i` is int64[1,1], and in range from -4 to 3.
INDEXED = {
    "Gather": "y = Gather(x, i)",
    "Gather of weights": "y = Gather(w, i)",
    "Gather, fused": "g = Gather(x, i) y = Relu(g)",
    "GatherElements": "y = GatherElements(x, i)",
    "GatherND": "y = GatherND(x, i)",
    "ScatterElements": "u = Cast <to = 1> (i) y = ScatterElements(x, i, u)",
    "ScatterElements, adding": (
        'u = Cast <to = 1> (i) y = ScatterElements <reduction = "add"> (x, i, u)'
    ),
    "ScatterND": "y = ScatterND(x, i, row)",
    "SequenceAt": "s = SplitToSequence(x) k = Squeeze(i) y = SequenceAt(s, k)",
    "NegativeLogLikelihoodLoss": (
        "r = Reshape(x, classes) k = Reshape(i, one) f = Slice(r, zero, one)"
        " y = NegativeLogLikelihoodLoss(f, k)"
    ),
}
CONSTANTS = {
    "w": X,
    "row": floats(1, 3),
    "classes": np.array([3, 4]),
    "zero": np.array([0]),
    "one": np.array([1]),
}


@pytest.mark.parametrize("name", INDEXED)
def test_an_index_out_of_range_is_an_error(name, device):
    text = f"(float[n,3] x, int64[1,1] i) => (y) {{ {INDEXED[name]} }}"
    engine = conrod.build(parse(text, **CONSTANTS), device)
    good = {"x": X, "i": np.array([[3]])}
    before = engine.run(good)["y"]
    for index in FAR:
        with pytest.raises(conrod.Error, match=r"(?s)node .*(range|outside)"):
            engine.run({"x": X, "i": np.array([[index]])})
        np.testing.assert_array_equal(engine.run(good)["y"], before)


def test_a_region_of_a_picture_that_is_not_there_is_an_error(device):
    text = "(float[2,1,4,4] x, float[1,4] box, int64[1] i) => (y) { y = RoiAlign(x, box, i) }"
    engine = conrod.build(parse(text), device)
    good = {"x": floats(2, 1, 4, 4), "box": np.float32([[0, 0, 3, 3]]), "i": np.array([1])}
    before = engine.run(good)["y"]
    for index in FAR:
        with pytest.raises(conrod.Error, match="range"):
            engine.run(good | {"i": np.array([index])})
    np.testing.assert_array_equal(engine.run(good)["y"], before)


def test_the_last_element_of_an_empty_axis_is_an_error(device):
    text = "(float[1,n] x) => (y) { y = Multinomial <sample_size = 20000> (x) }"
    engine = conrod.build(parse(text), device)
    with pytest.raises(conrod.Error, match=r"(?s)Multinomial.*1 short of the elements"):
        engine.run({"x": floats(1, 0)})
    assert not engine.run({"x": floats(1, 1)})["y"].any()


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "uint32", "int64", "uint64"])
def test_integer_division_is_defined_for_every_pair(dtype, device):
    text = f"""({dtype}[n] a, {dtype}[n] b) => (quotient, modulus, rest) {{
        quotient = Div(a, b) modulus = Mod(a, b) rest = Mod <fmod = 1> (a, b) }}"""
    lowest = np.iinfo(dtype).min
    a, b = np.array([7, 0, lowest, 7], dtype), np.array([0, 0, -1 if lowest else 1, 2], dtype)
    outputs = conrod.build(parse(text), device).run({"a": a, "b": b})
    assert [each.tolist() for each in outputs.values()] == [
        [0, 0, lowest, 3],
        [0, 0, 0, 1],
        [0, 0, 0, 1],
    ]


def test_a_size_divided_by_zero_is_zero(device):
    text = """(float[n] a, float[m] b) => (y) {
        s = Shape(a) t = Shape(b) q = Div(s, t) y = ConstantOfShape(q) }"""
    engine = conrod.build(parse(text), device)
    assert engine.run({"a": floats(6), "b": floats(0)})["y"].shape == (0,)
    assert engine.run({"a": floats(6), "b": floats(2)})["y"].shape == (3,)
