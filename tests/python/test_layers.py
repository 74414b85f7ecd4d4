import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import conrod
from command import call
from layer_models import CASES, feed
from small_models import parse, save
from toolchain import run

TOLERANCES = {"fp32": 1e-5, "tf32": 3e-3, "fp16": 3e-3, "bf16": 2e-2}
IDLE_GPU = Path(conrod.__file__).absolute().parents[2] / "tests" / "idle_gpu"


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("precision", TOLERANCES)
def test_layers_agree_with_onnx_runtime(name, precision, device, caplog):
    if device == "cpu" and precision not in ("fp32", "bf16"):
        pytest.skip("a CPU runs it in fp32")
    model = CASES[name][0]()
    oracle = onnxruntime.InferenceSession(model.SerializeToString())
    shapes = {key: value.shape for key, value in feed(name, 2).items()}
    engine = conrod.build(model, device=device, precision=precision, shapes=shapes)
    assert "results are off" not in caplog.text, "a tactic is wrong"
    # The tuned plan, issued and then recorded and replayed, and the general one, small and large.
    for batch in (2, 2, 2, 1, 37):
        inputs = feed(name, batch)
        got, (want,) = engine.run(inputs)["y"], oracle.run(["y"], inputs)
        assert got.shape == want.shape
        assert np.linalg.norm(got - want) <= TOLERANCES[precision] * np.linalg.norm(want), batch


@pytest.mark.parametrize("share", range(4))
@pytest.mark.parametrize("architecture", [75, 86])
def test_layers_agree_within_the_limits_of_an_older_card(architecture, share, gpu):
    if "CONROD_CUDA_ARCH" in os.environ:
        pytest.skip("every test runs within such limits")
    agree = f"{__file__}::{test_layers_agree_with_onnx_runtime.__name__}"
    tests = [f"{agree}[cuda-fp16-{name}]" for name in list(CASES)[share::4]]
    run(sys.executable, "-m", "pytest", *tests, environment={"CONROD_CUDA_ARCH": architecture})


@pytest.mark.parametrize("name", ["stem", "grouped", "batched_product", "long_sum", "attention"])
@pytest.mark.parametrize("search", [{"effort": "low"}, {"effort": "high"}, {"workspace": 0}])
def test_any_search_gives_right_results_and_is_saved(name, search, device, scratch):
    model, inputs = CASES[name][0](), feed(name, 2)
    shapes = {key: value.shape for key, value in inputs.items()}
    conrod.build(model, device, "fp16", shapes, **search).save("m.conrod")
    assert search.items() <= json.loads(zipfile.ZipFile("m.conrod").read("conrod.json")).items()
    got = conrod.load("m.conrod", device, retune=False).run(inputs)["y"]
    (want,) = onnxruntime.InferenceSession(model.SerializeToString()).run(["y"], inputs)
    assert np.linalg.norm(got - want) <= TOLERANCES["fp16"] * np.linalg.norm(want)


def test_a_workspace_cap_rules_out_the_tactics_that_need_more(gpu, scratch):
    save(CASES["stem"][0](), "m.onnx")

    def most_bytes(*cap):
        call("build", "m.onnx", "--precision", "fp16", "--effort", "low", *cap, "-o", "m.conrod")
        timed = call("bench", "m.conrod", "--seconds", "0.01", "--profile", "--json").stdout
        return max(step["live_bytes"] for step in json.loads(timed)["profile"])

    assert most_bytes("--workspace", "0") < most_bytes()


@pytest.mark.parametrize(
    ("search", "message"),
    [({"effort": "extreme"}, "low, normal or high"), ({"workspace": -1}, "0 or more")],
)
def test_a_search_that_cannot_be_is_refused(search, message):
    with pytest.raises(conrod.Error, match=message):
        conrod.build(CASES["gelu"][0](), "cpu", **search)


@pytest.mark.parametrize("architecture", [75, 80, 90])
def test_kernels_compile_without_a_gpu(architecture, no_gpu):
    if not (IDLE_GPU / "libcuda.so.1").exists():
        pytest.skip("the idle GPU is built with the C++ tests")

    script = """if True:
        import sys
        import conrod
        from layer_models import CASES, feed
        for name in sys.argv[1:]:
            engine = conrod.build(CASES[name][0](), device="cuda", precision="fp16", shapes=[])
            engine.run(feed(name, 3))
        """
    # NVRTC is slow, so the two older architectures take half of the cases each.
    names = list(CASES) if architecture == 90 else list(CASES)[architecture % 2 :: 2]
    environment = os.environ | {
        "LD_LIBRARY_PATH": str(IDLE_GPU),
        "IDLE_GPU_ARCH": str(architecture),
    }
    result = subprocess.run(
        [sys.executable, "-c", script, *names],
        env=environment,
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        check=False,
    )
    if "there is no libnvrtc" in result.stderr:
        pytest.skip("NVRTC is not installed")
    assert result.returncode == 0, result.stderr


def ones(*shape):
    return np.ones(shape, np.float32)


# Each model takes ones(4096, 8), and goes wrong if the value named is stored in 16 bits.
BEYOND_HALF = {
    "scattered sum": (
        's = ScatterElements <reduction = "add"> (zeros, rows, x) y = MatMul(s, w)',
        {"zeros": 0 * ones(1, 8), "rows": np.zeros((4096, 8), np.int64)},
    ),
    "weights": ("y = MatMul(x, huge)", {"huge": 1e6 * ones(8, 8)}),
    "fill": (
        "p = MatMul(x, w) q = Pad(p, pads, fill) y = ReduceMean(q)",
        {"pads": np.array([0, 0, 0, 1]), "fill": np.float32(-1e9)},
    ),
    "part of a concatenation": (
        "p = MatMul(x, w) a = Relu(p) z = Add(x, c) b = Exp(z) j = Concat <axis = 1> (a, b)"
        " y = ReduceMean(j)",
        {"c": np.float32(15)},
    ),
    "large factor": (
        "p = MatMul(x, w) q = Relu(p) s = Mul(q, c) y = Softmax(s)",
        {"c": 1e4 * ones(8)},
    ),
    "large weights of gathers": (
        "p = MatMul(x, w) a = Gather <axis = 1> (p, i) b = Gather <axis = 1> (p, j)"
        " u = Mul(a, c) v = Mul(b, c) s = Add(u, v) y = Softmax(s)",
        {"i": np.array([0, 3, 1]), "j": np.array([5, 2, 4]), "c": np.float32([1e4, 9e3, 8e3])},
    ),
    "value that is also an index": (
        "v = Add(x, c) i = Cast <to = 7> (v) f = Cast <to = 1> (i) g = Sub(f, c) p = MatMul(v, w)"
        " t = Sign(p) y = Mul(g, t)",
        {"c": np.float32(4096)},
    ),
}


@pytest.mark.parametrize("name", BEYOND_HALF)
def test_what_fp16_cannot_hold_stays_wide(name, device):
    body, weights = BEYOND_HALF[name]
    model = parse(f"(float[4096,8] x) => (float[?,?] y) {{ {body} }}", w=ones(8, 8), **weights)
    inputs = {"x": ones(4096, 8)}
    (want,) = onnxruntime.InferenceSession(model.SerializeToString()).run(["y"], inputs)
    got = conrod.build(model, device=device, precision="fp16").run(inputs)["y"]
    np.testing.assert_allclose(got, want, rtol=2e-3)


@pytest.mark.parametrize("value", ["v = Relu(x)", "c = Conv(x, w) v = Clip(c, low, high)"])
def test_a_peak_equals_its_pooled_self_in_fp16(value, device):
    model = parse(
        f"(float[1,8,32,32] x) => (float[1,8,32,32] peaks, float[1,8,32,32] u) {{ {value}"
        " u = Conv(v, w) p = MaxPool <kernel_shape = [3,3], pads = [1,1,1,1]> (v)"
        " same = Equal(p, v) peaks = Where(same, v, zero) }",
        w=np.eye(8, dtype=np.float32)[..., None, None],
        low=np.float32(1e-4),
        high=np.float32(0.9999),
        zero=np.float32(0),
    )
    x = np.zeros((1, 8, 32, 32), np.float32)
    x[..., ::4, ::4] = np.random.default_rng(0).uniform(0.1, 2, (1, 8, 8, 8))
    peaks = conrod.build(model, device, "fp16").run({"x": x})["peaks"]
    assert (peaks[..., ::4, ::4] > 0.09).all()


def test_integer_sums_that_stay_large_are_not_narrowed(device):
    model = parse(
        "(uint8[8,512] x) => (float[8,64] y) { s = MatMulInteger(x, w) f = Cast <to = 1> (s)"
        " h = Mul(f, half) y = Softmax(h) }",
        w=np.full((512, 64), 100, np.int8),
        half=np.float32(0.5),
    )
    got = conrod.build(model, device, "fp16").run({"x": np.full((8, 512), 200, np.uint8)})["y"]
    np.testing.assert_allclose(got, 1 / 64, rtol=2e-3)


def test_a_bad_index_on_a_stream_is_raised_by_the_next_run_that_waits(gpu):
    torch = pytest.importorskip("torch")
    model = parse("(float[4] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }")
    engine = conrod.build(model, device=gpu)
    x, stream = torch.ones(4, device=gpu), torch.cuda.Stream()
    engine.run({"x": x, "i": torch.tensor([9], device=gpu)}, stream=stream.cuda_stream)
    good = {"x": ones(4), "i": np.array([1])}
    with pytest.raises(conrod.Error, match=r"index 9 is out of range(.|\n)*an earlier run"):
        engine.run(good)
    assert engine.run(good)["y"] == 1
