"""Numbers at which a shortcut in the arithmetic would show."""

import numpy as np
import pytest

import conrod
from oracle import assert_same, check, normal, one_node, parse, run_node


def range_feed(dtype, *numbers):
    return {name: np.array(x, dtype) for name, x in zip("abc", numbers, strict=True)}


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64])
def test_an_integer_range_is_exact(device, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    engine = conrod.build(one_node("Range", range_feed(dtype, 0, 1, 1))[0], device=device)
    for numbers in [
        (high - 10, high, 1),
        (low + 10, low, -3),
        (0, high // 2 + 2, high // 2 + 1),
        (low, high, high),
        (high, low, low),
        (0, 5, -1),
        (5, 5, 2),
    ]:
        want = np.array(list(range(*numbers)), dtype)
        assert_same(engine.run(range_feed(dtype, *numbers))["y0"], want)


@pytest.mark.parametrize("constants", ["", "abc"])
@pytest.mark.parametrize(
    "numbers",
    [
        ("f4", np.nan, 1, 1),
        ("f4", 0, np.nan, 1),
        ("f4", 0, 1, np.nan),
        ("f4", 0, np.inf, 1),
        ("f4", 1, 0, 0),
        ("i8", 1, 0, 0),
    ],
)
def test_a_range_without_a_length_is_an_error(device, numbers, constants):
    with pytest.raises(conrod.Error, match="its step is 0"):
        run_node(device, "Range", range_feed(*numbers), constants=constants)


@pytest.mark.parametrize("constants", [[], ["scales"]])
@pytest.mark.parametrize("scale", [0, -0.01, np.nan])
def test_a_scale_must_be_positive(device, scale, constants):
    feed = {"x": normal(1, 1, 3, 4), "roi": None, "scales": np.float32([1, 1, scale, 1])}
    with pytest.raises(conrod.Error, match="a scale is"):
        run_node(device, "Resize", feed, constants=constants)


@pytest.mark.parametrize("product", ["p = MatMul(x, w)", "q = MatMul(x, w) p = Add(q, bias)"])
def test_adding_a_huge_number_rounds(device, product):
    model = parse(
        f"(float[2,4] x) => (float[2,4] y) {{ {product} u = Add(p, c) y = Sub(u, c) }}",
        w=np.eye(4, dtype=np.float32),
        bias=np.float32([0.3] * 4),
        c=np.array(3 << 22, np.float32),
    )
    check(device, model, {"x": np.float32([[0.3, 1.4, -2.6, 7.1], [0.1, 0.9, -0.6, 3.4]])})


@pytest.mark.parametrize(
    ("steps", "c", "want"),
    [
        ("t = Mul(n, c)", 2**30 + 1, 300 * (2**30 + 1)),
        ("t = Add(n, c)", 2**31 - 9, 300 + 2**31 - 9),
        ("u = Mul(n, c) t = Mul(u, c)", 40001, 300 * 40001**2),
        ("k = Cast<to=7>(c) u = Mul(s, k) t = Cast<to=6>(u)", 2**30 + 1, 300 * (2**30 + 1)),
        ("u = Concat<axis=0>(n, c) t = ReduceSum(u)", 2**31 - 9, 300 + 2**31 - 9),
    ],
)
def test_int32_arithmetic_on_sizes_wraps(device, steps, c, want):
    model = parse(
        f"""(float[length] x) => (int64[1] y) {{
        s = Shape(x) n = Cast<to=6>(s) {steps} y = Cast<to=7>(t) }}""",
        c=np.int32([c]),
    )
    got = conrod.build(model, device=device).run({"x": normal(300)})["y"]
    assert got.tolist() == [(want + 2**31) % 2**32 - 2**31]


@pytest.mark.parametrize("constants", ["", "e"])
@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float64])
def test_a_huge_odd_exponent_keeps_the_sign(device, dtype, constants):
    feed = {"x": np.float32([-1, -2]), "e": np.array([2**24 + 1, 3], dtype)}
    assert_same(run_node(device, "Pow", feed, constants=constants), [np.float32([-1, -8])])


def test_a_whole_factor_keeps_an_integer_product_exact(device):
    feed = {"a": np.int64([[2**55 + 1]]), "b": np.int64([[3]]), "c": np.int64([2**54 + 1])}
    want = np.int64([[6 * (2**55 + 1) - (2**54 + 1)]])
    assert_same(run_node(device, "Gemm", feed, alpha=2.0, beta=-1.0), [want])


@pytest.mark.parametrize("antialias", [0, 1])
@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float64])
def test_resize_keeps_the_digits_of_wide_types(device, dtype, antialias):
    start = 2**30 + 1
    feed = {"x": np.array([start, start + 3**17], dtype), "roi": None, "scales": None, "n": [4]}
    options = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    got = run_node(device, "Resize", feed, antialias=antialias, **options)
    assert_same(got, [(start + 3**16 * np.arange(4)).astype(dtype)], rtol=1e-14)


def test_a_string_beyond_the_range_of_floats_rounds(device):
    feed = {"x": np.array(["1e400", "-1e400", "1e-400"], object)}
    assert_same(run_node(device, "Cast", feed, to=1), [np.float32([np.inf, -np.inf, 0])])
