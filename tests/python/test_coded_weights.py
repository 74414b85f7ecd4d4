"""On the CPU, the quantised weights of a product stay codes, and give what their floats would."""

import sys

import ml_dtypes
import numpy as np
import pytest

import conrod
from oracle import assert_same, check, normal, onnxruntime_for, parse, uniform
from small_models import save
from toolchain import run

CODES = [np.int8, np.uint8, ml_dtypes.int4, ml_dtypes.uint4]


def small_numbers(random, *shape):
    return np.float32(random.integers(-3, 4, shape))


def quantised(random, depth, columns):
    """Nodes that give `d`, their constants and its value. All its sums are exact."""
    dtype = CODES[random.integers(len(CODES))]
    span = ml_dtypes.iinfo(dtype)
    block = int(random.choice([0, depth, 16, 32, 128]))
    shape = (-(-depth // block), columns) if block else (columns,)
    codes = random.integers(span.min, span.max + 1, (depth, columns))
    zero = random.integers(span.min, span.max + 1, shape)
    scale = np.float32(2.0 ** random.integers(-6, -3, shape))

    def spread(values):
        return np.repeat(values, block, 0)[:depth] if block else values

    turned = bool(random.integers(2))
    axis = int((block > 0) == turned)
    nodes = f"m = DequantizeLinear <axis = {axis}, block_size = {block}> (q, s, z)"
    nodes += f" d = {'Transpose' if turned else 'Identity'}(m)"
    constants = {"q": codes.astype(dtype), "s": scale, "z": zero.astype(dtype)}
    constants = {name: value.T if turned else value for name, value in constants.items()}
    return nodes, constants, np.float32((codes - spread(zero)) * spread(scale))


@pytest.mark.parametrize("seed", range(36))
def test_products_by_codes_are_exact(seed, monkeypatch):
    monkeypatch.setenv("CONROD_CPU_ISA", ["portable", "avx2", "avx512"][seed % 3])
    random = np.random.default_rng(seed)
    depth = int(random.choice([131, 256, 1100, 2051]))
    columns = 66_000 // depth + int(random.integers(1, 70))
    nodes, constants, weights = quantised(random, depth, columns)
    bias = small_numbers(random, columns)
    model = parse(
        f"""(float[b,n,{depth}] x, float[b,n,{columns}] r) => (y) {{
            {nodes} p = MatMul(x, d) a = Add(p, bias) e = Add(a, r) y = Relu(e) }}""",
        bias=bias,
        **constants,
    )
    engine = conrod.build(model, "cpu", threads=1 + seed % 4)
    assert "-bit" in conrod.inspect(engine)
    for rows in ((1, 1), (2, 1), (1, 3), (3, 101), (0, 2)):
        x, r = small_numbers(random, *rows, depth), small_numbers(random, *rows, columns)
        expected = np.maximum(x @ weights + bias + r, 0)
        np.testing.assert_array_equal(engine.run({"x": x, "r": r})["y"], expected)


def n_bits(bits=4, depth=500, zeros="packed", dtype=np.float32):
    """A MatMulNBits of `x` that gives `p`, and its constants."""
    columns, blocks = 200, -(-depth // 32)
    constants = {
        "q": uniform(0, 256, columns, blocks, 4 * bits, dtype=np.uint8),
        "s": uniform(0.5, 1, columns * blocks, dtype=dtype) / 2**bits / 8,
    }
    if zeros == "packed":
        constants["z"] = uniform(0, 256, columns * -(-blocks * bits // 8), dtype=np.uint8)
    if zeros == "float":
        constants["z"] = uniform(0, 2**bits, columns * blocks, dtype=dtype)
    attributes = f"K = {depth}, N = {columns}, bits = {bits}, block_size = 32"
    node = f"p = com.microsoft.MatMulNBits <{attributes}> (x, {', '.join(constants)})"
    return node, constants


@pytest.mark.parametrize(
    ("bits", "zeros"), [(4, "none"), (4, "packed"), (4, "float"), (8, "packed"), (2, "none")]
)
@pytest.mark.parametrize("depth", [500, 512])
def test_matmul_n_bits_keeps_its_codes(bits, zeros, depth):
    node, constants = n_bits(bits, depth, zeros)
    model = parse(f"(float[n,{depth}] x) => (float[n,200] p) {{ {node} }}", **constants)
    assert f"product {max(bits, 4)}-bit" in conrod.inspect(conrod.build(model, "cpu"))
    check("cpu", model, {"x": normal(1, depth)}, {"x": normal(40, depth)})


def test_a_product_of_halves_keeps_its_codes():
    node, constants = n_bits(dtype=np.float16)
    model = parse(f"(float16[n,500] x) => (float16[n,200] p) {{ {node} }}", **constants)
    assert "product 4-bit" in conrod.inspect(conrod.build(model, "cpu"))
    check("cpu", model, {"x": np.float16(normal(5, 500))}, rtol=2e-3, atol=2e-3)


def test_codes_in_both_branches_are_kept_and_verified():
    node, constants = n_bits()
    model = parse(
        f"""(float[n,500] x, bool yes) => (float[n,200] y) {{ y = If(yes) <
            then_branch = a () => (float[n,200] p) {{ {node} }},
            else_branch = b () => (float[n,200] o) {{ {node} o = Neg(p) }}> }}""",
        **constants,
    )
    engine = conrod.build(model, "cpu")
    assert conrod.inspect(engine).count("product 4-bit") == 2
    for yes in (True, False):
        feed = {"x": normal(3, 500), "yes": np.array(yes)}
        assert_same(engine.run(feed)["y"], onnxruntime_for(model)(feed)[0])
        assert engine.verify(feed).ok


def test_neither_threads_nor_a_file_change_a_bit(tmp_path):
    node, constants = n_bits()
    model = parse(f"(float[n,500] x) => (p) {{ {node} }}", **constants)
    engine = conrod.build(model, "cpu", threads=1)
    engine.save(tmp_path / "e")
    loaded = conrod.load(tmp_path / "e", "cpu", threads=7)
    for rows in (1, 2, 3, 50):
        feed = {"x": normal(rows, 500)}
        np.testing.assert_array_equal(loaded.run(feed)["p"], engine.run(feed)["p"])


#: Weights `d` of `q` and `c`, its floats, that only look like codes with a scale for each column.
LOOKALIKES = {
    "a scale for each row": "d = DequantizeLinear <axis = 0> (q, s)",
    "short blocks": "d = DequantizeLinear <axis = 0, block_size = 6> (q, sixths)",
    "blocks that end inside a word": "d = DequantizeLinear <axis = 0, block_size = 50> (q, six)",
    "blocks across the columns": "d = DequantizeLinear <axis = 1, block_size = 50> (q, across)",
    "rounded": "m = Mul(c, s) h = Cast <to = 10> (m) d = Cast <to = 1> (h)",
    "truncated": "m = Mul(c, s) h = Cast <to = 6> (m) d = Cast <to = 1> (h)",
    "shifted afterwards": "m = Mul(c, s) d = Add(m, s)",
    "taken from the zero": "m = Sub(s, c) d = Mul(m, s)",
    "a zero that cannot be raised": "m = Sub(c, tiny) d = Mul(m, s)",
    "reversed": "m = Mul(c, s) d = Slice(m, last, before, first, last)",
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_other_weights_become_floats(name):
    model = parse(
        f"""(float[n,300] x) => (float[n,300] y) {{
            c = Cast <to = 1> (q) {LOOKALIKES[name]} y = MatMul(x, d) }}""",
        q=uniform(-128, 128, 300, 300, dtype=np.int8),
        s=normal(300) / 64,
        sixths=normal(50, 300) / 64,
        six=normal(6, 300) / 64,
        across=normal(300, 6) / 64,
        tiny=np.float32(1e-3),
        first=np.array([0]),
        last=np.array([-1]),
        before=np.array([-1000]),
    )
    assert "-bit" not in conrod.inspect(conrod.build(model, "cpu"))
    check("cpu", model, {"x": normal(3, 300)}, atol=1e-4)


def test_weights_serve_two_products_and_an_output():
    random = np.random.default_rng(0)
    nodes, constants, weights = quantised(random, 300, 300)
    text = f"""(float[n,300] x) => (y, u, d) {{
        {nodes} y = MatMul(x, d) r = Relu(x) u = MatMul(r, d) }}"""
    x = small_numbers(random, 4, 300)
    engine = conrod.build(parse(text, **constants), "cpu")
    assert conrod.inspect(engine).count("-bit") == 2
    expected = [x @ weights, np.maximum(x, 0) @ weights, weights]
    assert_same(list(engine.run({"x": x}).values()), expected, 0, 0)


def test_factors_go_into_the_scales_and_siblings_are_merged():
    node, constants = n_bits()
    sibling = node.replace("p =", "o =").replace("(x, q,", "(x, other,")
    model = parse(
        f"""(float[n,500] x) => (float[n,200] y, float[n,200] u) {{
            {node} a = Div(p, factors) y = Softmax(a) {sibling} u = Softmax(o) }}""",
        other=~constants["q"],
        factors=uniform(1, 3, 200),
        **constants,
    )
    plan = conrod.inspect(conrod.build(model, "cpu"))
    assert (plan.count("product 4-bit"), plan.count("+div")) == (1, 0)
    check("cpu", model, {"x": normal(1, 500)}, {"x": normal(9, 500)})


@pytest.mark.parametrize("activation", ["Identity(v{i})", "DequantizeLinear(l{i}, s)"])
def test_a_build_never_holds_the_weights_as_floats(activation, tmp_path):
    layers, side = 24, 2000
    step = f"""l{{i}} = QuantizeLinear(v{{i}}, s) a{{i}} = {activation}
        d{{i}} = DequantizeLinear(w{{i}}, s) v{{j}} = MatMul(a{{i}}, d{{i}})"""
    nodes = " ".join(step.format(i=i, j=i + 1) for i in range(layers))
    weights = {f"w{i}": uniform(-128, 128, side, side, dtype=np.int8) for i in range(layers)}
    text = f"(float[n,{side}] v0) => (v{layers}) {{ {nodes} }}"
    path = save(parse(text, s=np.float32(0.01), **weights), tmp_path / "m.onnx")
    run(
        *(sys.executable, "-c", "import conrod, sys; conrod.build(sys.argv[1], 'cpu')", path),
        environment={"CONROD_MEMORY_LIMIT": f"{2.5 * layers * side * side / 1e6:.0f}MB"},
    )
