"""Large weights that a build makes others of: it holds each once, and no run repeats the work."""

import sys

import numpy as np
import pytest

import conrod
from small_models import floats, parse, save
from toolchain import run

SCALE = np.float32(0.001)


def levels(side, seed=0):
    return np.random.default_rng(seed).integers(-128, 128, (side, side), np.int8)


LAYERS = {
    "transposed": "v{j} = Gemm <transB = 1> (v{i}, d{i})",
    "scaled by a pass": "p{i} = MatMul(v{i}, d{i}) v{j} = Mul(p{i}, s)",
}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_build_holds_dequantised_weights_little_more_than_once(layer, tmp_path):
    layers, side = 16, 1500
    step = "d{i} = DequantizeLinear(w{i}, s, zero) " + LAYERS[layer]
    nodes = " ".join(step.format(i=i, j=i + 1) for i in range(layers))
    weights = {f"w{i}": levels(side, i) for i in range(layers)}
    text = f"(float[n,{side}] v0) => (v{layers}) {{ {nodes} }}"
    path = save(parse(text, s=SCALE, zero=np.int8(3), **weights), tmp_path / "m.onnx")
    as_floats = 4 * layers * side * side
    run(
        *(sys.executable, "-c", "import conrod, sys; conrod.build(sys.argv[1], 'cpu')", path),
        environment={"CONROD_MEMORY_LIMIT": f"{1.5 * as_floats / 1e6:.0f}MB"},
    )


def test_weights_that_a_pass_scales_in_several_parts_are_all_scaled(device):
    layers, side = 6, 2000
    nodes = " ".join(f"p{i} = MatMul(v{i}, w{i}) v{i + 1} = Mul(p{i}, s)" for i in range(layers))
    weights = {f"w{i}": floats(side, side, seed=i) for i in range(layers)}
    scale = np.float32(side**-0.5)
    engine = conrod.build(
        parse(f"(float[1,{side}] v0) => (v{layers}) {{ {nodes} }}", s=scale, **weights), device
    )
    x = expected = floats(1, side)
    for weight in weights.values():
        expected = expected @ weight * scale
    np.testing.assert_allclose(engine.run({"v0": x})[f"v{layers}"], expected, atol=0.02)
    assert "+mul" not in conrod.inspect(engine)


USES = {
    "plainly": "y = MatMul(x, d)",
    "after a long chain": "e0 = Neg(d) "
    + " ".join(f"e{i + 1} = Neg(e{i})" for i in range(99))
    + " y = MatMul(x, e99)",
    "in a branch": """y = If(yes) <
        then_branch = a () => (p) { p = MatMul(x, d) },
        else_branch = b () => (q) { q = Identity(x) }>""",
    "in a loop": """y = Loop(trips, "", x) <body = b (int64 i, bool go, v) => (on, next) {
        on = Identity(go) next = MatMul(v, d) }>""",
    "after axes that only a run knows": "u = Squeeze(z, axes) y = MatMul(u, d)",
}


@pytest.mark.parametrize("use", USES)
def test_dequantised_weights_are_constants_wherever_they_are_used(use, device):
    w, x = levels(300), floats(2, 300)
    inputs = "float[2,300] x, float[1,2,300] z, bool yes, int64 trips, int64[1] axes"
    model = parse(f"({inputs}) => (y) {{ d = DequantizeLinear(w, s) {USES[use]} }}", w=w, s=SCALE)
    engine = conrod.build(model, device)
    feed = {
        "x": x,
        "z": x[None],
        "yes": np.array(True),
        "trips": np.array(1),
        "axes": np.array([0]),
    }
    np.testing.assert_allclose(engine.run(feed)["y"], x @ (w * SCALE), atol=0.01)
    assert "[300,300]" not in conrod.inspect(engine)
