"""A model that is written in 16-bit floats runs on the CPU's float32 kernels."""

import ml_dtypes
import numpy as np
import pytest

import conrod
from oracle import assert_same, normal, one_node, onnxruntime_for, parse

NETWORK = """({t}[n,8,12,12] x, bool yes) => ({t}[?,?,?] y) {{ y = If(yes) <
    then_branch = a () => ({t}[?,?,?] o) {{
        c = Conv <pads = [1,1,1,1]> (x, k) r = Relu(c) p = MaxPool <kernel_shape = [2,2]> (r)
        f = Reshape(p, rows) s = LayerNormalization(f, g)
        m = MatMul(s, w) e = Gelu(m) o = Softmax(e) }},
    else_branch = b () => ({t}[?,?,?] q) {{ q = ReduceMean <keepdims = 0> (x, last) }}> }}"""


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_it_is_rounded_only_at_its_end(dtype):
    weights = {"k": normal(16, 8, 3, 3), "g": normal(121), "w": normal(121, 600) / 8}
    weights = {name: value.astype(dtype) for name, value in weights.items()}
    sizes = {"rows": np.array([0, 16, -1]), "last": np.array([-1])}
    engine = conrod.build(parse(NETWORK.format(t=np.dtype(dtype)), **weights, **sizes), "cpu")
    assert "reference" not in conrod.inspect(engine)
    floats = {name: np.float32(value) for name, value in weights.items()}
    oracle = onnxruntime_for(parse(NETWORK.format(t="float"), **floats, **sizes))
    x = normal(2, 8, 12, 12).astype(dtype)
    for yes in (np.array(True), np.array(False)):
        (expected,) = oracle({"x": np.float32(x), "yes": yes})
        got = engine.run({"x": x, "yes": yes})["y"]
        assert_same(got, expected.astype(dtype), rtol=float(ml_dtypes.finfo(dtype).eps), atol=1e-6)


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ("y = Floor(p)", 3),
        ("y = Cast <to = 6> (p)", 3),
        ("y = Less(p, three)", False),
        ("y = Mod <fmod = 1> (p, three)", 0),
        ("r = Reshape(p, one) a = Abs(r) y = Equal(a, three)", True),
    ],
)
def test_what_could_tell_sees_the_rounded_value(use, expected):
    model = parse(
        f"(float16[1,2] x) => (y) {{ p = MatMul(x, w) {use} }}",
        w=np.ones((2, 1), np.float16),
        three=np.float16(3),
        one=np.array([1]),
    )
    assert conrod.build(model, "cpu").run({"x": np.float16([[3, -1e-4]])})["y"].item() == expected


@pytest.mark.parametrize(
    "use",
    [
        "t, i = TopK(p, one) a = Cast <to = 1> (p) b = Cast <to = 1> (t) d = Sub(b, a)",
        "f = Flatten(p) t, i = TopK(f, one) d = Sub(t, p)",
        "i = ArgMax <axis = 1> (p) t = GatherElements <axis = 1> (p, i) d = Sub(t, p)",
        "m = ReduceMax(p, one) t, i = TopK(m, one) d = Sub(t, p)",
    ],
)
def test_every_user_of_a_value_sees_the_same_number(use):
    text = f"(float16[200,16] x) => (y) {{ p = MatMul(x, w) {use} y = ReduceMin(d, one) }}"
    model = parse(text, w=np.float16(normal(16, 30)), one=np.array([1]))
    assert not conrod.build(model, "cpu").run({"x": np.float16(normal(200, 16))})["y"].any()


def test_a_variance_of_equal_numbers_is_zero():
    text = """(float16[100,8] x) => (y) {
        squares = Mul(x, x) second = ReduceMean(squares, one) first = ReduceMean(x, one)
        square = Mul(first, first) y = Sub(second, square) }"""
    x = np.float16(normal(100, 1)).repeat(8, 1)
    y = conrod.build(parse(text, one=np.array([1])), "cpu").run({"x": x})["y"]
    np.testing.assert_allclose(y, 0, atol=1e-6)


def test_verify_allows_for_halves_in_a_part_that_is_lowered_late():
    feed = {"x": np.float16(normal(1, 32, 32, 32)), "w": np.float16(normal(32, 32, 3, 3))}
    model, _ = one_node("Conv", feed, free=True)
    found = conrod.build(model, "cpu").verify(feed)
    assert found.ok, str(found)


def test_elementwise_work_and_the_models_own_casts_still_round():
    text = """(float16[1,1] x) => (y, z) {
        a = Add(x, big) y = Sub(a, big)
        p = MatMul(x, x) f = Cast <to = 1> (p) h = Cast <to = 10> (f) z = Cast <to = 1> (h) }"""
    x = np.float16([[0.7]])
    got = conrod.build(parse(text, big=np.float16(1024)), "cpu").run({"x": x})
    assert (got["y"].item(), got["z"].item()) == (1, (x * x).item())
