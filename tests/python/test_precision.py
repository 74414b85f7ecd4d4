"""Pins, tolerances and int8 calibration. tests/cpp/accuracy has the cases that need 16 bits."""

import json
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest

import conrod
from command import call, refusal
from small_models import floats, parse
from test_layers import IDLE_GPU

WEIGHT = floats(32, 6, seed=1) * np.float32([1, 10, 0.1, 1, 0, 1])


def dense(node="MatMul(x, w)", weight=WEIGHT):
    return parse(f"(float[n,32] x) => (float[n,6] y) {{ y = {node} }}", w=weight)


def residual_block():
    """A stem, and then convolutions with batch normalisation around which a shortcut leads."""
    text = """(float[n,3,8,8] x) => (float[n,10] y) {
        stem = Conv <pads = [1, 1, 1, 1]> (x, w0) a = Relu(stem)
        one = Conv <pads = [1, 1, 1, 1]> (a, w1, shift)
        norm = BatchNormalization(one, scale, shift, mean, variance) b = Relu(norm)
        two = Conv(b, w2) sum = Add(two, a) c = Relu(sum)
        pooled = GlobalAveragePool(c) flat = Flatten(pooled) y = Gemm <transB = 1> (flat, w3) }"""
    model = parse(
        text,
        w0=floats(16, 3, 3, 3) / 5,
        w1=floats(16, 16, 3, 3, seed=1) / 12,
        w2=floats(16, 16, 1, 1, seed=2) / 4,
        w3=floats(10, 16, seed=3),
        scale=floats(16, seed=4),
        shift=floats(16, seed=5),
        mean=floats(16, seed=6),
        variance=abs(floats(16, seed=7)) + 0.5,
    )
    for node in model.graph.node:
        node.name = "/" + node.output[0]
    return model


PICTURES = floats(6, 3, 8, 8)


def manifest_of(engine, folder):
    engine.save(folder / "saved.conrod")
    return json.loads(zipfile.ZipFile(folder / "saved.conrod").read("conrod.json"))


@pytest.mark.parametrize(
    ("node", "weight"), [("MatMul(x, w)", WEIGHT), ("Gemm <transB = 1> (x, w)", WEIGHT.T)]
)
def test_int8_rounds_inputs_per_tensor_and_weights_per_channel(device, node, weight):
    x = floats(20, 32)
    engine = conrod.build(dense(node, weight), device, "int8", samples=x, calibration="minmax")
    step = x.max() / np.float32(255) - x.min() / np.float32(255)
    zero = np.round(-x.min() / step)
    rounded = (np.clip(np.round(x / step) + zero, 0, 255) - zero) * step
    scales = np.maximum(abs(WEIGHT).max(0) / 127, 1e-30)
    weights = np.round(WEIGHT / scales) * scales
    want = rounded @ weights + x.mean(0) @ (WEIGHT - weights)
    assert engine.precision == "int8"
    np.testing.assert_allclose(engine.run({"x": x})["y"], want, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("method", ["minmax", "percentile", "entropy"])
def test_a_calibrated_network_is_near_its_model_and_loads_the_same(device, method, tmp_path):
    engine = conrod.build(residual_block(), device, "int8", samples=PICTURES, calibration=method)
    assert 1e-4 < engine.verify(PICTURES).outputs["y"].error < 0.03
    assert set(manifest_of(engine, tmp_path)["ranges"]) == {"a", "b", "flat"}
    loaded = conrod.load(tmp_path / "saved.conrod", device)
    inputs = {"x": PICTURES}
    assert loaded.precision == "int8"
    np.testing.assert_array_equal(loaded.run(inputs)["y"], engine.run(inputs)["y"])


MAPS = floats(4, 16, 8, 8, seed=2)


def projecting_block(terms="norm, two", gain=1, first_shift=0):
    text = f"""(float[n,16,8,8] x) => (float[n,16,8,8] y) {{
        one = Conv(x, w1) norm = BatchNormalization(one, gain, shift, zeros, ones)
        two = Conv <pads = [1, 1, 1, 1]> (x, w2, shift) sum = Add({terms})
        kept = Relu(sum) y = Conv(kept, w1) }}"""
    ones = np.ones(16, np.float32)
    model = parse(
        text,
        w1=floats(16, 16, 1, 1),
        w2=floats(16, 16, 3, 3, seed=1) / 3,
        gain=gain * ones,
        shift=np.float32([first_shift] + [0] * 15),
        zeros=0 * ones,
        ones=ones,
    )
    for node in model.graph.node:
        node.name = "/" + node.output[0]
    return model


@pytest.mark.parametrize(("gain", "rounded"), [(4, "/two"), (0.25, "/one")])
@pytest.mark.parametrize("terms", ["norm, two", "two, norm"])
def test_the_smaller_of_two_summed_convolutions_waits_as_levels(device, terms, gain, rounded):
    engine = conrod.build(projecting_block(terms, gain), device, "int8", samples=MAPS)
    assert engine.verify(MAPS).outputs["y"].error < 0.03
    steps = conrod.inspect(engine).splitlines()
    waiting, adding, _ = (step for step in steps if step.startswith("Conv"))
    assert "uint8[" in waiting
    assert rounded in waiting
    assert "/sum" in adding


def test_a_channel_that_a_relu_removes_does_not_coarsen_a_shortcut():
    engine = conrod.build(projecting_block(first_shift=-400), "cpu", "int8", samples=MAPS)
    assert not engine.pins
    assert engine.verify(MAPS).outputs["y"].error < 0.03


def test_every_form_of_samples_gives_the_same_ranges(scratch):
    def reusing_one_buffer():
        buffer = np.empty_like(PICTURES[:1])
        for picture in PICTURES:
            buffer[0] = picture
            yield buffer

    (scratch / "folder").mkdir()
    for i, picture in enumerate(PICTURES):
        np.save(f"folder/{i}.npy", picture[None])
    np.savez("batch.npz", x=PICTURES)
    np.savez_compressed("stack.npz", PICTURES[:, None])
    forms = [
        {"x": PICTURES},
        [{"x": picture[None]} for picture in PICTURES],
        reusing_one_buffer(),
        scratch / "folder",
        "batch.npz",
        "stack.npz",
    ]
    engines = [conrod.build(residual_block(), "cpu", "int8", samples=form) for form in forms]
    first, *others = (manifest_of(engine, scratch)["ranges"] for engine in engines)
    assert all(ranges == first for ranges in others)


def test_an_unreadable_sample_is_named(scratch):
    (scratch / "folder").mkdir()
    np.save("folder/good.npy", PICTURES)
    (scratch / "folder/torn.npy").write_bytes((scratch / "folder/good.npy").read_bytes()[:200])
    with pytest.raises(conrod.Error, match="torn.npy"):
        conrod.build(residual_block(), "cpu", "int8", samples="folder")


def test_pinned_layers_are_not_quantised(device):
    def error(pins):
        engine = conrod.build(residual_block(), device, "int8", samples=PICTURES, pins=pins)
        return engine.verify(PICTURES).outputs["y"].error

    assert error({"*": "fp32"}) < 1e-5
    assert error({"*": "fp32", "/y": "int8"}) == error({"/one": "fp32", "/tw?": "fp32"}) > 1e-4


def outlier_model():
    """One channel of `hidden` is so large that int8 has no levels left for the rest."""
    gains = np.float32([1000] + [1] * 31)
    text = """(float[n,32] x) => (float[n,32] y) {
        hidden = MatMul(x, w1) spoilt = MatMul(hidden, w2) y = MatMul(spoilt, w3) }"""
    return parse(
        text,
        w1=floats(32, 32) * gains,
        w2=floats(32, 32, seed=1) / gains[:, None],
        w3=floats(32, 32, seed=2),
    )


def test_rounded_filters_keep_each_group_s_mean():
    """The input is constant and lies on levels, so only the weights round. A GPU would add the
    rounding of fp16, in which it runs groups."""
    text = "(float[1,8,3,3] x) => (float[1,6,1,1] y) { y = Conv <group = 2> (x, w) }"
    x = np.float32([255, 10, 200, 3, 0, 90, 17, 140]).repeat(9).reshape(1, 8, 3, 3)
    engine = conrod.build(parse(text, w=floats(6, 4, 3, 3)), "cpu", "int8", samples=x)
    assert engine.precision == "int8"
    assert engine.verify(x).outputs["y"].error < 1e-5


def test_a_small_layer_that_causes_most_of_the_error_stays_wide(device, caplog):
    model = outlier_model()
    wide = onnx.numpy_helper.from_array(floats(32, 512, seed=2), "w3")
    model.graph.initializer[2].CopyFrom(wide)
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = 512
    samples = [floats(16, 32)]
    engine = conrod.build(model, device, "int8", samples=samples)
    assert engine.pins == {"MatMul#2": "fp32" if device == "cpu" else "fp16"}
    assert "for 5.6% of the work" in caplog.text
    assert 1e-3 < engine.verify(samples).outputs["y"].error < 0.03
    forced = conrod.build(model, device, "int8", samples=samples, pins={"*": "int8"})
    assert forced.pins == {"*": "int8"}
    assert not forced.verify(samples)


def test_verify_names_the_layer_that_int8_spoils(device):
    x = floats(16, 32)
    fault = conrod.build(outlier_model(), device, "int8", samples=x).verify(x).fault
    assert (fault.cause, fault.node) == ("lost precision", "MatMul#2")


def test_int8_tells_its_error_and_warns_if_that_is_large(device, caplog):
    x = floats(16, 32)
    error = conrod.build(dense(), device, "int8", samples=[x]).verify(x).outputs["y"].error
    assert f"in int8 the error on the samples is {error:.2g}" in caplog.text
    assert "NOT accurate" not in caplog.text
    error = conrod.build(outlier_model(), device, "int8", samples=[x]).verify(x).outputs["y"].error
    assert f"NOT accurate: in int8 the error on sample 1 is {error:.2g}, and verify" in caplog.text


def test_a_tolerance_keeps_only_that_layer_wide(device, caplog, tmp_path):
    samples = [floats(16, 32, seed=seed) for seed in range(3)]
    engine = conrod.build(outlier_model(), device, "int8", samples=samples, tolerance=0.05)
    assert (engine.precision, engine.pins) == ("int8", {"MatMul#2": "fp32"})
    assert "'MatMul#2'  lost precision" in caplog.text
    engine.save(tmp_path / "m.conrod")
    loaded = conrod.load(tmp_path / "m.conrod", device)
    found = loaded.verify(samples)
    assert (found.ok, found.tolerance, loaded.pins) == (True, 0.05, engine.pins)


def test_a_tolerance_that_int8_cannot_meet_gives_fp32(device, caplog):
    engine = conrod.build(dense(), device, "int8", samples=floats(4, 32), tolerance=1e-5)
    assert engine.precision == "fp32"
    assert "no engine in int8 is within 1e-05" in caplog.text


def test_a_tolerance_alone_asks_for_the_best(device, tmp_path):
    engine = conrod.build(residual_block(), device, samples=PICTURES, tolerance=0.02)
    manifest = manifest_of(engine, tmp_path)
    assert (manifest["precision"], manifest["measured"]["precision"]) == ("best", engine.precision)
    found = engine.verify(list(PICTURES[:, None]))
    assert found.outputs["y"].error == manifest["measured"]["error"] <= 0.02


def test_what_a_cpu_could_not_measure_is_not_promised_elsewhere(tmp_path):
    engine = conrod.build(dense(), "cpu", "fp16", samples=floats(4, 32), tolerance=0.01)
    assert manifest_of(engine, tmp_path)["measured"]["precision"] == "fp32"


def test_a_model_with_nothing_to_quantise_builds(caplog):
    model = parse("(float[n,4] x) => (float[n,4] y) { y = Relu(x) }")
    assert conrod.build(model, "cpu", "int8", samples=floats(2, 4)).precision == "fp32"
    assert "no layer of the model gains from int8" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"pins": {"/nothing*": "fp32"}}, "the pin '/nothing\\*' matches no node"),
        ({"pins": {"*": "fp16"}}, "cannot be pinned to 'fp16' when the precision is fp32"),
        ({"pins": ["*"]}, "pins must be a dict"),
        ({"tolerance": 0.01}, "a tolerance needs samples"),
        ({"samples": floats(2, 32), "tolerance": float("nan")}, "nan is not a tolerance"),
        ({"samples": floats(2, 32), "calibration": "kl"}, "choose minmax, percentile or entropy"),
        ({"samples": floats(2, 32).astype(np.float64)}, "convert it to float32"),
        ({"samples": floats(0, 32)}, "there are no samples"),
    ],
)
def test_slips_are_named(arguments, words):
    with pytest.raises(conrod.Error, match=words):
        conrod.build(dense(), "cpu", **arguments)


def test_the_command_prints_what_it_keeps_wide(scratch):
    onnx.save(outlier_model(), "m.onnx")
    np.savez("s.npz", x=floats(3, 16, 32))
    int8 = ["m.onnx", "--precision", "int8", "--samples", "s.npz"]
    text = call("build", *int8, "--tolerance", "0.05").stdout
    assert "within 0.05\n1 node is kept in fp32:\n  'MatMul#2'  lost precision" in text
    assert "within 0.05" in call("verify", "m.conrod", "--samples", "s.npz").stdout
    assert "first at node (MatMul, node 2 of 3)" in call("verify", *int8, code=1).stdout
    call("verify", *int8, "--pin", "*#2", "--tolerance", "0.05")
    assert "--pin cannot change it" in refusal("run", "m.conrod", "--pin", "*")
    assert "cannot be pinned" in refusal("build", "m.onnx", "--pin", "*=fp16", code=2)
    assert "would overwrite the samples" in refusal("build", *int8, "-o", "s.npz")


def test_the_cuda_backend_has_kernels_for_pinned_layers(scratch, no_gpu, monkeypatch):
    """The idle GPU computes nothing, which verify must notice at the first kernel."""
    if not (IDLE_GPU / "libcuda.so.1").exists():
        pytest.skip("the idle GPU is built with the C++ tests")
    onnx.save(outlier_model(), "m.onnx")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(IDLE_GPU))
    script = """if True:
        import conrod
        engine = conrod.build("m.onnx", "cuda", "fp16", pins={"*#2": "fp32"})
        print(engine.verify())
        """
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    if "there is no libnvrtc" in result.stderr:
        pytest.skip("NVRTC is not installed")
    assert "wrong kernel, first at" in result.stdout, result.stderr


def test_a_stem_that_stores_levels_keeps_its_tensor_cores(gpu, caplog):
    text = """(float[n,3,64,64] x) => (float[n,32,32,32] y) {
        stem = Conv <pads = [3, 3, 3, 3]> (x, w0) a = Relu(stem)
        pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (a) y = Conv(pooled, w1) }"""
    model = parse(text, w0=floats(32, 3, 7, 7) / 12, w1=floats(32, 32, 1, 1, seed=1) / 5)
    pictures = floats(4, 3, 64, 64)
    engine = conrod.build(model, gpu, "int8", {"x": pictures.shape}, samples=pictures)
    (stem,) = (line for line in str(conrod.inspect(engine)).splitlines() if "32,64,64]" in line)
    assert " fp16 " in stem
    assert " uint8[" in stem
    assert "results are off" not in caplog.text
    assert engine.verify(pictures).outputs["y"].error < 0.03
