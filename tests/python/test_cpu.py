"""The CPU's kernels at sizes, thread counts and instruction sets that they were not chosen for."""

import numpy as np
import pytest

import conrod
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
