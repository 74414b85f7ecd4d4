"""The CPU's kernels at sizes, thread counts and instruction sets that they were not chosen for."""

import json
import re

import numpy as np
import pytest

import conrod
from command import call
from oracle import assert_same, normal, onnxruntime_for, parse

NETWORK = """(float[n,3,h,w] x) => (float[n,8,a,b] y, float[n,c,40] z) {
    stem = Conv<strides=[2,2], pads=[3,3,3,3]>(x, seven)
    pooled = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(stem)
    square = Conv<pads=[1,1,1,1]>(pooled, three, bias)
    sum = Add(square, pooled)
    block = Relu(sum)
    apart = Conv<group=40, pads=[2,2,2,2]>(block, five)
    mean = GlobalAveragePool(apart)
    gate = Sigmoid(mean)
    gated = Mul(apart, gate)
    y = ConvTranspose<strides=[2,2], pads=[1,1,1,1]>(gated, four)
    keys = Reshape(gated, flat)
    tokens = Transpose<perm=[0,2,1]>(keys)
    scores = MatMul(tokens, keys)
    weights = Softmax(scores)
    z = MatMul(weights, tokens)
}"""


def weights(*shape):
    return normal(*shape) / np.float32(np.sqrt(np.prod(shape[1:])))


@pytest.mark.parametrize("threads", [1, 3, 16])
@pytest.mark.parametrize("isa", ["portable", "avx2", "avx512", "amx"])
def test_one_engine_serves_any_size(isa, threads, monkeypatch):
    monkeypatch.setenv("CONROD_CPU_ISA", isa)
    model = parse(
        NETWORK,
        seven=weights(40, 3, 7, 7),
        three=weights(40, 40, 3, 3),
        bias=normal(40),
        five=weights(40, 1, 5, 5),
        four=weights(40, 8, 4, 4),
        flat=np.array([0, 40, -1]),
    )
    engine = conrod.build(model, device="cpu", threads=threads, shapes={"x": (1, 3, 128, 128)})
    oracle = onnxruntime_for(model)
    for n, h, w in [(1, 128, 128), (1, 1, 1), (3, 2, 37), (2, 61, 1), (5, 45, 70), (1, 9, 700)]:
        feed = {"x": normal(n, 3, h, w)}
        assert_same(list(engine.run(feed).values()), oracle(feed), atol=2e-4)


def inverted_residual(random):
    """A pointwise and a depthwise convolution, with a seeded window and activation."""
    channels, wide = random.choice([5, 16, 40]), random.choice([7, 48, 150])
    size, stride, dilation = random.choice([2, 3, 3, 5]), random.choice([1, 2, 3]), 1
    dilation += random.random() < 0.2
    pads = random.integers(size + 1, size=4).tolist()
    window = f"pads = {pads}, strides = [{stride},{stride}], dilations = [{dilation},{dilation}]"
    activation = random.choice(["Relu(sums)", "Mul(sums, gate)", "Add(sums, beside)"])
    text = f"""(float[n,{channels},h,w] x) => (y) {{
        first = Conv(x, mixing)
        beside = Conv(x, expanding)
        sums = Conv(first, expanding, bias)
        gate = Sigmoid(sums)
        wide = {activation}
        apart = Conv<group = {wide}, {window}>(wide, filters, bias)
        y = Tanh(apart)
    }}"""
    constants = {
        "mixing": weights(channels, channels, 1, 1),
        "expanding": weights(wide, channels, 1, 1),
        "bias": normal(wide),
        "filters": weights(wide, 1, size, size),
    }
    return parse(text, **constants), channels


@pytest.mark.parametrize("seed", range(24))
def test_an_expansion_gives_the_bits_of_its_two_convolutions(seed, monkeypatch):
    random = np.random.default_rng(seed)
    monkeypatch.setenv("CONROD_CPU_ISA", ["portable", "avx2", "avx512", "amx"][seed % 4])
    model, channels = inverted_residual(random)
    options = {"precision": "bf16" if seed % 8 == 7 else "fp32", "threads": [1, 2, 7][seed % 3]}
    joined = conrod.build(model, "cpu", **options)
    model.graph.output.add(name="wide")  # which keeps the two apart
    apart = conrod.build(model, "cpu", **options)
    for n, h, w in [(1, 9, 9), (3, 23, 10), (1, 70, 150), (2, 10, 700)]:
        feed = {"x": normal(n, channels, h, w)}
        np.testing.assert_array_equal(joined.run(feed)["y"], apart.run(feed)["y"])


def arena_bytes(model, folder, *options):
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    options += ("--device=cpu", "--threads=2", "--profile", "--json", "--seconds=0.01")
    steps = json.loads(call("bench", folder / "m.onnx", *options).stdout)["profile"]
    return max(step["arena_bytes"] for step in steps)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_dilated_window_copies_only_what_it_reads(precision, tmp_path):
    text = "(float[1,32,500] x) => (y) { y = Conv<dilations = [16384], pads = [32768,0]>(x, w) }"
    model = parse(text, w=weights(32, 32, 3))
    assert arena_bytes(model, tmp_path, f"--precision={precision}") < 10 * 4 * 32 * 500


def test_an_expansion_stores_nothing_between_its_convolutions(tmp_path):
    text = """(float[1,8,200,200] x) => (y) {
        first = Conv(x, mixing)
        wide = Conv(first, expanding)
        y = Conv<group = 256, strides = [4,4]>(wide, filters)
    }"""
    model = parse(
        text,
        mixing=weights(8, 8, 3, 3),
        expanding=weights(256, 8, 1, 1),
        filters=weights(256, 1, 3, 3),
    )
    assert arena_bytes(model, tmp_path) < 4 * 256 * 198 * 198 / 4


def test_a_large_output_stays_whole_while_any_view_of_it_lives():
    engine = conrod.build(parse("(float[n] x) => (y) { y = Neg(x) }"), "cpu")

    def run(number, size=300_000):
        return engine.run({"x": np.full(size, number, np.float32)})["y"]

    run(1)
    tail = run(2)[-5:]
    third, fourth = run(3, 300_001), run(4)
    engine = None
    assert [set(y) for y in (tail, third, fourth)] == [{-2}, {-3}, {-4}]


def test_an_infinite_weight_meets_the_padding_on_any_number_of_threads():
    text = (
        "(float[1,8,40,40] x) => (y) { y = Conv<pads = [12,12,12,12], dilations = [12,12]>(x, w) }"
    )
    filters = weights(8, 8, 3, 3)
    filters[0, 0, 0, 0] = np.inf
    for threads in (1, 3, 16):
        engine = conrod.build(parse(text, w=filters), "cpu", threads=threads)
        y = engine.run({"x": normal(1, 8, 40, 40)})["y"]
        assert np.isnan(y).sum() == 40 * 40 - 28 * 28


def test_the_number_of_threads_changes_no_bit():
    text = """(float[1,24,56,56] x) => (y, z, normed, thin) {
        square = Conv<pads = [1,1,1,1]>(x, three)
        y = GlobalAveragePool(square)
        wide = Conv(square, one)
        z = Softmax<axis = 1>(wide)
        dilated = Conv<pads = [30,30,30,30], dilations = [30,30]>(square, sparse)
        normed = InstanceNormalization(dilated, scale, scale)
        thin = Conv<pads = [30,30,30,30], dilations = [30,30]>(square, few)
    }"""
    model = parse(
        text,
        three=weights(160, 24, 3, 3),
        one=weights(500, 160, 1, 1),
        sparse=weights(20, 160, 3, 3),
        scale=normal(20),
        few=weights(1, 160, 3, 3),
    )
    feed = {"x": normal(1, 24, 56, 56)}
    first, *others = (
        conrod.build(model, "cpu", threads=count).run(feed) for count in (1, 2, 7, 16)
    )
    for other in others:
        np.testing.assert_equal(other, first)


RESIDUAL = """(float[n,{c},h,w] x) => (y) {{
    stream = Conv(x, first)
    wide = Conv<pads=[1,1,1,1], group={groups}>(stream, three, bias)
    cut = Clip(wide, low, high)
    sums = Conv(cut, second, bias)
    added = Add(sums, stream)
    {ending}
    joined = Concat<axis=1>(block, cut)
    tokens = Transpose<perm=[0,2,3,1]>(joined)
    hidden = MatMul(tokens, third)
    positive = Abs(hidden)
    y = MatMul(positive, fourth)
}}"""


@pytest.mark.parametrize("seed", range(18))
def test_bf16_is_exact_on_small_whole_numbers_however_it_is_stored(seed, tmp_path):
    random = np.random.default_rng(seed)
    channels, groups = [(6, 1), (6, 2), (7, 1), (40, 2), (64, 1), (150, 1)][seed % 6]
    ending = ["block = Relu(added)", "block = Abs(added)", "block = Max(added, stream)"][seed // 6]

    def sparse(*shape, axis=0):
        """Two entries of 1 or -1 for each result, so that no value needs more than eight bits."""
        rows = np.zeros((shape[axis], np.prod(shape) // shape[axis]), np.float32)
        for row in rows:
            row[random.integers(row.size, size=2)] = random.choice([-1, 1], 2)
        return rows.reshape(shape) if axis == 0 else rows.T.copy()

    model = parse(
        RESIDUAL.format(c=channels, groups=groups, ending=ending),
        first=sparse(channels, channels, 1, 1),
        three=sparse(channels, channels // groups, 3, 3),
        second=sparse(channels, channels, 1, 1),
        third=sparse(2 * channels, 70, axis=1),
        fourth=sparse(70, 5, axis=1),
        bias=np.float32(random.integers(-3, 4, channels)),
        low=np.float32(-5),
        high=np.float32(9),
    )
    engine = conrod.build(model, "cpu", "bf16", {"x": (1, channels, 5, 5)}, threads=1 + seed % 4)
    if engine.precision != "bf16":
        pytest.skip("this processor gains nothing by bf16")
    engine.save(tmp_path / "e")
    plan = call("inspect", tmp_path / "e", "--device=cpu").stdout
    assert ("bfloat16[" in plan) == ("(amx" in plan) or channels < 40, plan
    assert not re.search(r" bf16 +fp32", plan), plan
    oracle = onnxruntime_for(model)
    for n, h, w in [(1, 5, 5), (1, 1, 1), (3, 19, 23), (1, 2, 300)]:
        feed = {"x": np.float32(random.integers(-4, 5, (n, channels, h, w)))}
        np.testing.assert_allclose(engine.run(feed)["y"], oracle(feed)[0], atol=0.01)
