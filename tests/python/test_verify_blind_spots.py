"""Wrong results that a careless measure would pass, and right ones that it must not accuse."""

import json
import math

import numpy as np
import onnx
import pytest

import conrod
import small_models as models
from command import call, refusal
from small_models import floats, identity, parse


def named(text, **weights):
    model = parse(text, **weights)
    for node in model.graph.node:
        node.name = "/" + node.output[0]
    return model


def verdict(actual, expected, **options):
    """Of an engine that gives `actual`."""
    engine = conrod.build(identity(actual.dtype, actual.shape), "cpu")
    return engine.verify(actual, expect={"y": expected}, **options)


def yolo_table(classes):
    random = np.random.default_rng(0)
    scores = random.uniform(0, 0.01, (1, classes, 500))
    scores[0, 0, :5] = 0.9
    return np.hstack([random.uniform(0, 640, (1, 4, 500)), scores]).astype(np.float32)


@pytest.mark.parametrize("classes", [1, 80])
@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1)], ids=["columns", "rows"])
def test_boxes_do_not_hide_scores(classes, axes):
    right = yolo_table(classes)
    wrong = right.copy()
    wrong[:, 4:] = 0
    found = verdict(wrong.transpose(axes).copy(), right.transpose(axes), tolerance=0.2)
    assert not found
    assert found.outputs["y"].error == pytest.approx(0.9)


def test_scores_near_zero_need_no_digits():
    right = yolo_table(80)
    right[:, 4:] *= 1e-3
    rounded = right.copy()
    rounded[:, 4:] *= 1.5
    assert verdict(rounded, right).outputs["y"].error == pytest.approx(4.5e-4, rel=1e-3)


@pytest.mark.parametrize("mask", [-1e4, -1e9, np.finfo(np.float32).min])
def test_a_mask_does_not_hide_logits(mask):
    right = floats(32, 10) * 3
    wrong = -right
    for each in (right, wrong):
        each[np.arange(32), np.arange(32) % 10] = mask
    output = verdict(wrong, right).outputs["y"]
    assert (output.error, output.agreement.agreed) == (pytest.approx(2), 0)


def test_an_offset_does_not_hide_other_winners():
    right = np.float32([[1000, 1001, 1000.5]] * 32)
    found = verdict(right[:, [1, 0, 2]].copy(), right, tolerance=0.2)
    assert (found.ok, found.outputs["y"].error) == (False, 0.5)


def test_near_ties_pass_with_a_warning():
    right = np.float32([[5, 5.0001, 0]] * 32)
    found = verdict(right[:, [1, 0, 2]].copy(), right)
    assert found
    assert "most of its decisions differ" in found.warnings[0]


@pytest.mark.parametrize("shape", [(1, 10), (1, 1000), (8, 1000), (2, 64, 7, 7)])
@pytest.mark.parametrize("scale", [1, 30, 3000])
def test_even_noise_is_measured_against_the_whole(shape, scale):
    """A batch of like rows, in which some values lie near 0 by chance."""
    engine = conrod.build(identity(np.float32, shape), "cpu")
    for seed in range(40):
        right = np.broadcast_to(floats(*shape[1:], seed=seed) * np.float32(scale), shape)
        noisy = right + floats(*shape, seed=seed + 99) * np.float32(scale / 1000)
        assert engine.verify(noisy, expect={"y": right}, tolerance=0.004), seed


def detector_head(gain=1):
    text = """(float[1,32,200] x) => (float[1,14,200] y) {
        t = Transpose <perm = [0, 2, 1]> (x)
        places = MatMul(t, wb) shares = Sigmoid(places) boxes = Mul(shares, side)
        logits = MatMul(t, ws) shifted = Sub(logits, bias) scores = Sigmoid(shifted)
        rows = Concat <axis = 2> (boxes, scores) y = Transpose <perm = [0, 2, 1]> (rows) }"""
    weights = {"wb": floats(32, 4) / 6, "ws": floats(32, 10, seed=1) * np.float32(gain / 3)}
    return named(text, side=np.float32(640), bias=np.float32(5), **weights)


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_right_detector_head_passes_and_one_with_other_scores_does_not(device, precision):
    x = floats(1, 32, 200, seed=2)
    engine = conrod.build(detector_head(), device, precision, samples=x)
    assert engine.verify(x)
    assert engine.verify(x, against=detector_head(gain=-1)).fault.cause == "model differs"


def test_a_tolerance_holds_for_the_scores_too(device):
    x = floats(1, 32, 200, seed=2)
    engine = conrod.build(detector_head(), device, "int8", samples=x, tolerance=0.01)
    got, want = (each.run({"x": x})["y"] for each in (engine, conrod.build(detector_head(), "cpu")))
    assert abs(got - want)[:, 4:].max() <= 0.01


def suppression(threshold):
    text = """(float[1,4,4] all, float[1,1,4] marks) => (float[k,4] boxes, float[k] scores) {
        kept = NonMaxSuppression(all, marks, most, overlap, least)
        rows = Gather <axis = 1> (kept, two)
        flat = Squeeze(all) boxes = Gather(flat, rows)
        line = Squeeze(marks) scores = Gather(line, rows) }"""
    numbers = {"most": np.int64([9]), "overlap": np.float32([0.5]), "two": np.int64(2)}
    return parse(text, least=np.float32([threshold]), **numbers)


@pytest.mark.parametrize(("threshold", "error"), [(0.3, 0.6 / 0.95), (0.899, 0.001 / 0.95)])
def test_a_detection_may_vanish_only_at_the_model_s_threshold(device, threshold, error):
    boxes = np.float32([[i * 20, 0, i * 20 + 10, 10] for i in range(4)])
    sample = {"all": boxes[None], "marks": np.float32([[[0.95, 0.92, 0, 0]]])}
    expected = {"boxes": boxes[:3], "scores": np.float32([0.95, 0.92, 0.9])}
    found = conrod.build(suppression(threshold), device).verify(sample, expect=expected)
    assert found.outputs["boxes"].error == pytest.approx(error, rel=1e-3)


LOGARITHM = "(float[1,2] x) => (float[1,2] y) { a = Neg(x) l = Log(a) y = Sin(l) }"


def test_nans_on_both_sides_fail_and_are_traced(device):
    engine = conrod.build(named(LOGARITHM), device)
    x = np.float32([[1, -1]])
    found = engine.verify(x)
    assert (found.ok, found.fault.cause, found.fault.node) == (False, "not finite", "/l")
    assert (found.outputs["y"].error, found.outputs["y"].agreement.agreed) == (math.inf, 0)
    assert "1 of 2 values are NaN on both sides" in str(found)
    assert "'x' holds NaN" in engine.verify(np.float32([[np.nan, -1]])).fault.detail
    assert engine.verify(x, expect={"y": np.float32([[np.nan, 0]])})
    assert engine.verify(x, expect={"y": np.float32([[1, 0]])}).fault.node == "/l"


def test_a_mask_of_infinities_passes_with_a_warning(device):
    engine = conrod.build(named("(float[2] x) => (float[2] y) { y = Log(x) }"), device)
    found = engine.verify(np.float32([0, 2]))
    assert found
    assert found.warnings == ["output 'y' has 1 values that are not finite on both sides"]
    assert not engine.verify(np.float32([0, 0]))


@pytest.mark.parametrize("last", ["Sin", "Tanh"])
def test_an_overflow_in_either_model_is_no_matter_of_weights(device, last):
    def squaring(element):
        text = f"""(float[2] x) => (float[2] y) {{ a = Cast <to = {element}> (x) big = Mul(a, a)
            b = Cast <to = 1> (big) c = Mul(b, small) y = {last}(c) }}"""
        return named(text, small=np.float32(1e-5))

    wide, narrow = squaring(onnx.TensorProto.FLOAT), squaring(onnx.TensorProto.FLOAT16)
    x = np.float32([2, 300])
    fault = conrod.build(wide, device).verify(x, against=narrow).fault
    assert (fault.cause, fault.node) == ("overflow", "/big")
    assert "in the other model" in fault.detail
    fault = conrod.build(narrow, "cpu").verify(x, against=wide).fault
    assert (fault.cause, fault.node) == ("overflow", "/big")


def test_no_tolerance_is_met_on_nans():
    samples = [np.float32([[-1, -2]]), np.float32([[1, 2]])]
    with pytest.raises(conrod.Error, match="on sample 2 the model as written gives NaN"):
        conrod.build(named(LOGARITHM), "cpu", samples=samples, tolerance=0.01)


def embedding(table, indices="Identity(ids)", mask="Identity(m)"):
    text = f"""(int64[1,n] ids, int64[1,n] mask) => (float[1,n,?] y) {{
        i = {indices} e = Gather(table, i) m = Cast <to = 1> (mask) k = {mask}
        u = Unsqueeze(k, two) y = Mul(e, u) }}"""
    return named(text, table=table, two=np.int64([2]), ten=np.int64(10))


def test_made_up_tokens_cover_the_table_and_masks_have_zeros(scratch, device):
    table = floats(50, 8)
    changed = np.vstack([table[:40], -table[40:]])
    engine = conrod.build(embedding(table), device)
    assert engine.verify()
    assert engine.verify(against=embedding(changed)).fault.node == "/e"
    assert engine.verify(against=embedding(table, mask="Pow(m, m)")).fault.node == "/k"
    onnx.save(embedding(table), "m.onnx")
    onnx.save(embedding(changed), "other.onnx")
    assert (
        "first at node '/e'" in call("verify", "m.onnx", "--against", "other.onnx", code=1).stdout
    )


def test_made_up_tokens_stay_within_what_the_model_takes(device):
    assert conrod.build(embedding(floats(50, 8), indices="Mul(ids, ten)"), device).verify()


@pytest.mark.parametrize("depth", [512, 4096])
def test_what_int8_loses_is_not_blamed_on_a_kernel(device, depth):
    """Inputs near 0 lie on a high level, and sums of levels are far larger than the result."""
    text = f"""(float[n,{depth}] x) => (float[n,32] y) {{
        a = MatMul(x, w1) b = Relu(a) y = MatMul(b, w2) }}"""
    model = named(text, w1=abs(floats(depth, 32)) + 1, w2=floats(32, 32))
    x = floats(16, depth) / 100
    wide = x.copy()
    wide[0, 0] = -100
    options = {"samples": [wide], "calibration": "minmax", "pins": {"*": "int8"}}
    engine = conrod.build(model, device, "int8", **options)
    for tolerance in (None, 1e-4):
        assert engine.verify(x, tolerance=tolerance).fault.cause == "lost precision"


def test_a_value_on_the_other_side_of_a_step_is_no_wrong_kernel(device):
    text = """(float[64,4096] x) => (float[64,512] y) {
        q = QuantizeLinear(x, step, zero) d = DequantizeLinear(q, step, zero)
        w = DequantizeLinear(levels, fine) p = MatMul(d, w)
        r = QuantizeLinear(p, coarse, zero) y = DequantizeLinear(r, coarse, zero) }"""
    levels = np.random.default_rng(0).integers(0, 128, (4096, 512)).astype(np.int8)
    steps = {"step": np.float32(0.03), "fine": np.float32(0.001), "coarse": np.float32(0.37)}
    engine = conrod.build(named(text, levels=levels, zero=np.uint8(200), **steps), device)
    found = engine.verify(floats(64, 4096) / 2, tolerance=1e-5)
    assert found or found.fault.cause != "wrong kernel", str(found)


@pytest.mark.parametrize(
    ("nodes", "tolerance"),
    [
        ("w = DequantizeLinear(levels, step) y = MatMul(x, w)", 1e-4),
        ("q = QuantizeLinear(real, step) w = DequantizeLinear(q, step) y = MatMul(x, w)", 1e-4),
        ("q = QuantizeLinear(x, step) d = DequantizeLinear(q, step) y = MatMul(d, real)", 0.2),
    ],
)
def test_only_rounded_activations_loosen_the_tolerance(nodes, tolerance):
    weights = {"levels": np.int8(floats(4, 4) * 9), "real": floats(4, 4), "step": np.float32(0.1)}
    model = parse(f"(float[2,4] x) => (float[2,4] y) {{ {nodes} }}", **weights)
    for precision in ("fp32", "int8"):
        assert conrod.build(model, "cpu", precision).verify().tolerance == tolerance


def test_a_precision_that_was_not_tested_is_said_so(scratch):
    onnx.save(models.dense(), "m.onnx")
    arguments = ["verify", "m.onnx", "--device", "cpu", "--precision", "fp16"]
    assert (
        "warning: fp16 was NOT tested: on cpu this engine runs in fp32" in call(*arguments).stdout
    )
    found = json.loads(call(*arguments, "--json").stdout)
    assert (found["precision"], len(found["warnings"])) == ("fp32", 1)
    assert conrod.build(models.dense(), "cpu").verify().warnings == []


def test_outputs_with_no_match_are_named():
    other = parse("""(float[n,3] a, float[n,3] b) => (float[n,3] total, float[n,3] product) {
        total = Add(a, b) product = Mul(a, b) }""")
    assert conrod.build(models.pair(), "cpu").verify(against=other).warnings == [
        "output 'difference' was NOT compared: it has no match in the other model",
        "the other model's output 'product' was NOT compared: it has no match in this one",
    ]


def test_a_list_of_expected_arrays_holds_the_outputs_in_order():
    a, b = floats(2, 3), floats(2, 3, seed=1)
    assert conrod.build(identity(a.dtype, a.shape), "cpu").verify(a, expect=[a])
    engine = conrod.build(models.pair(), "cpu")
    assert engine.verify({"a": a, "b": b}, expect=(a + b, a - b))
    with pytest.raises(conrod.Error, match="expect has 1 arrays, and the model has 2"):
        engine.verify({"a": a, "b": b}, expect=[a])


def test_options_that_would_do_nothing_are_refused(scratch):
    onnx.save(models.dense(), "m.onnx")
    np.save("x.npy", floats(1, 4))
    both = ["verify", "m.onnx", "--input", "x.npy", "--samples"]
    assert "nothing is calibrated here" in refusal(*both, "x.npy")
    assert "no samples at 'absent'" in refusal(*both, "absent", "--precision", "int8")
    call(*both, "x.npy", "--precision", "int8")
    calibrating = ["build", "m.onnx", "--calibration", "minmax"]
    assert "is for int8, and the precision is fp32" in refusal(*calibrating, "--samples", "x.npy")
    assert "a calibration needs samples" in refusal(*calibrating, "--precision", "best")
