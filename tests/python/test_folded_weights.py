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


def test_a_build_holds_dequantised_weights_little_more_than_once(tmp_path):
    layers, side = 16, 1500
    nodes = " ".join(
        f"d{i} = DequantizeLinear(w{i}, s, zero) v{i + 1} = Gemm <transB = 1> (v{i}, d{i})"
        for i in range(layers)
    )
    weights = {f"w{i}": levels(side, i) for i in range(layers)}
    text = f"(float[n,{side}] v0) => (v{layers}) {{ {nodes} }}"
    path = save(parse(text, s=SCALE, zero=np.int8(3), **weights), tmp_path / "m.onnx")
    as_floats = 4 * layers * side * side
    run(
        *(sys.executable, "-c", "import conrod, sys; conrod.build(sys.argv[1], 'cpu')", path),
        environment={"CONROD_MEMORY_LIMIT": f"{1.5 * as_floats / 1e6:.0f}MB"},
    )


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
