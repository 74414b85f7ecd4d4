"""Sorting and suppression, at sizes where a GPU's kernels work in several rounds."""

import numpy as np
import pytest

import conrod
from oracle import onnxruntime_for, parse

TYPES = {"float": np.float32, "double": np.float64, "int64": np.int64, "int32": np.int32}


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize(
    ("length", "k"), [(1, 1), (33, 33), (500, 70), (600, 9), (1025, 7), (9000, 9000), (40000, 2000)]
)
def test_top_k_is_a_stable_sort(length, k, kind, largest, device):
    model = parse(
        f"({kind}[2,N] x) => ({kind}[2,?] y, int64[2,?] i)"
        f"{{ y, i = TopK <largest = {largest}> (x, k) }}",
        k=np.array([k]),
    )
    engine = conrod.build(model, device, shapes={"x": (2, length)})
    for size in (length, 3 * length + 1):
        x = np.random.default_rng(size).integers(-300, 300, (2, size)).astype(TYPES[kind])
        x[:, ::3] *= -1  # both zeros
        want = np.argsort(-x if largest else x, kind="stable")[:, :k]
        got = engine.run({"x": x})
        np.testing.assert_array_equal(got["i"], want)
        np.testing.assert_array_equal(got["y"], np.take_along_axis(x, want, 1))


SCORES = {
    "spread": lambda random, count: random.random(count),
    "tied": lambda random, count: random.integers(3, size=count) / 2,
    # One thread of a block owns all the best.
    "strided": lambda random, count: random.random(count) / 2 + (np.arange(count) % 1024 == 5),
    "mostly too low": lambda random, count: random.random(count) * 0.101,
}


@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize(
    ("count", "limit", "side"), [(40, 99, 0.3), (9000, 100, 0.9), (9000, 700, 0.1)]
)
def test_suppression_agrees_with_onnx_runtime(count, limit, side, scores, device):
    model = parse(
        f"(float[2,{count},4] boxes, float[2,3,{count}] scores) => (int64[?,3] y)"
        "{ y = NonMaxSuppression(boxes, scores, limit, overlap, least) }",
        limit=np.array([limit]),
        overlap=np.float32([0.4]),
        least=np.float32([0.1]),
    )
    random = np.random.default_rng(count)
    corners = random.random((2, count, 2))
    boxes = np.concatenate([corners, corners + side * random.uniform(0.5, 1, corners.shape)], 2)
    inputs = {
        "boxes": np.float32(boxes),
        "scores": np.float32([[SCORES[scores](random, count) for _ in range(3)] for _ in range(2)]),
    }
    got = conrod.build(model, device).run(inputs)["y"]
    np.testing.assert_array_equal(got, onnxruntime_for(model)(inputs)[0])


def test_a_size_that_stays_on_the_device_is_still_checked(device):
    model = parse(
        "(float[50] x) => (float[3] y) { n = NonZero(x) i = Squeeze(n, zero) kept = Gather(x, i)"
        " y, order = TopK(kept, k) }",
        zero=np.array([0]),
        k=np.array([3]),
    )
    engine = conrod.build(model, device)
    x = np.zeros(50, np.float32)
    x[[4, 30]] = -2, -1
    with pytest.raises(conrod.Error, match=r"TopK(.|\n)*\b3\b(.|\n)*\b2\b"):
        engine.run({"x": x})
    x[49] = -5
    assert engine.run({"x": x})["y"].tolist() == [-1, -2, -5]
