"""What ONNX's node tests leave out: old opsets, rare attributes and their combinations."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

import conrod
from oracle import (
    assert_same,
    check,
    check_node,
    ints,
    normal,
    one_node,
    parse,
    run_node,
    uniform,
)

LARGEST = np.iinfo(np.int64).max


def floats(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("op", "opset", "attributes"),
    [
        ("Clip", 7, {"min": -0.5}),
        ("Dropout", 7, {"ratio": 0.3}),
        ("Flatten", 11, {"axis": -1}),
        ("Hardmax", 11, {"axis": 1}),
        ("LogSoftmax", 11, {"axis": 2}),
        ("Softmax", 7, {}),
        ("Pad", 7, {"pads": [0, 0, 1, -1, 0, 0, 2, 3], "value": 4.0}),
        ("ReduceSum", 11, {"axes": [-1, 1], "keepdims": 0}),
        ("ReduceLogSumExp", 13, {"axes": [2]}),
        ("Slice", 9, {"starts": [1, -3], "ends": [100, -1], "axes": [3, 2]}),
        ("Unsqueeze", 11, {"axes": [-1, 0]}),
        ("Upsample", 7, {"scales": [1.0, 1.0, 2.0, 1.5]}),
        ("Upsample", 7, {"scales": [1.0, 1.0, 2.0, 3.0], "mode": "linear"}),
        ("GlobalLpPool", 7, {"p": 3}),
        ("LRN", 13, {"size": 3, "alpha": 0.5}),
    ],
)
def test_attributes_of_old_opsets(device, op, opset, attributes):
    check_node(device, op, {"x": normal(2, 4, 5, 6)}, opset=opset, **attributes)


def test_batch_norm_takes_parameters_of_other_types(device):
    x, scale, bias = normal(2, 3), normal(3).astype(np.float64), normal(3).astype(np.float64)
    mean, variance = normal(3).astype(np.float16), uniform(1, 2, 3, dtype=np.float16)
    feed = {"x": x, "s": scale, "b": bias, "m": mean, "v": variance}
    want = (x - mean) / np.sqrt(variance.astype(np.float32) + 1e-5) * scale + bias
    assert_same(run_node(device, "BatchNormalization", feed), [want.astype(np.float32)])


def test_batch_norm_of_opset_9_trains_when_asked_for_statistics(device):
    x, scale, bias, mean, variance = normal(20, 3), normal(3), normal(3), normal(3), normal(3)
    feed = {"x": x, "s": scale, "b": bias, "m": mean, "v": variance}
    y = (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5) * scale + bias
    running = [0.9 * mean + 0.1 * x.mean(0), 0.9 * variance + 0.1 * x.var(0)]
    got = run_node(device, "BatchNormalization", feed, 5, opset=9)
    assert_same(got, [y, *running, x.mean(0), x.var(0)])


def test_a_last_block_may_be_short(device):
    feed = {"x": normal(2, 7, 3), "scale": uniform(0.01, 0.1, 2, 3, 3)}
    feed["zero"] = uniform(-9, 9, 2, 3, 3, dtype=np.int8)
    check_node(device, "QuantizeLinear", feed, block_size=3)
    feed["x"] = uniform(-128, 128, 2, 7, 3, dtype=np.int8)
    check_node(device, "DequantizeLinear", feed, block_size=3)


def test_slice_clamps_every_kind_of_bound(device):
    bounds = [-LARGEST - 1, -9, -3, -1, 0, 2, 9, LARGEST - 1]
    feeds = [{"x": normal(n)} for n in (1, 2, 5)]
    for step in (1, 2, -1, -3):
        pairs = list(itertools.product(bounds, bounds))
        nodes = " ".join(f"y{i} = Slice(x, s{i}, e{i}, axis, step)" for i in range(len(pairs)))
        weights = {f"{k}{i}": ints(v) for i, pair in enumerate(pairs) for k, v in zip("se", pair)}
        outputs = ", ".join(f"float[?] y{i}" for i in range(len(pairs)))
        fixed = {"axis": ints(0), "step": ints(step)}
        check(
            device, parse(f"(float[n] x) => ({outputs}) {{ {nodes} }}", **weights, **fixed), *feeds
        )
        text = """(float[n] x, int64[1] s, int64[1] e) => (float[?] y) {
            y = Slice(x, s, e, axis, step) }"""
        given = [{**feeds[2], "s": ints(start), "e": ints(end)} for start, end in pairs]
        check(device, parse(text, **fixed), *given)


def test_reshape_resolves_a_shape_that_is_data(device):
    model = parse("""(float[a,b,4] x, int64[2] s) => (float[?,?,?] y) <int64[1] two = {2}> {
        shape = Concat<axis=0>(s, two)
        y = Reshape(x, shape) }""")
    shapes = [(0, -1), (-1, 0), (12, 1), (-1, 4)]
    check(device, model, *[{"x": normal(2, 3, 4), "s": ints(*s)} for s in shapes])


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
@pytest.mark.parametrize(
    "attributes",
    [
        {"ceil_mode": 1, "pads": [1, 0, 1, 1]},
        {"ceil_mode": 1, "dilations": [2, 1]},
        {"auto_pad": "SAME_UPPER"},
        {"auto_pad": "SAME_LOWER"},
        {"auto_pad": "VALID"},
    ],
)
def test_pools_of_any_size(device, op, attributes):
    options = {"kernel_shape": [3, 2], "strides": [2, 2], **attributes}
    outputs = 2 if op == "MaxPool" else 1
    model, _ = one_node(op, {"x": normal(1, 1, 1, 1)}, outputs, free=True, **options)
    check(device, model, *[{"x": normal(2, 3, n, n + 1)} for n in range(5, 9)])


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER", "VALID"])
def test_convolutions_pad_themselves(device, op, auto_pad):
    feed = {"x": normal(2, 4, 7, 8), "w": normal(4, 2, 3, 4), "b": normal(4)}
    check_node(device, op, feed, constants="wb", group=2, strides=[2, 3], auto_pad=auto_pad)


@pytest.mark.parametrize(
    "mapping", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
)
@pytest.mark.parametrize(
    "method",
    [
        {"nearest_mode": "floor"},
        {"nearest_mode": "round_prefer_floor"},
        {"nearest_mode": "round_prefer_ceil"},
        {"mode": "linear"},
        {"mode": "cubic", "exclude_outside": 1},
    ],
)
def test_resize(device, mapping, method):
    options = {
        "coordinate_transformation_mode": mapping,
        "constants": ["scales", "sizes"],
        **method,
    }
    x = normal(2, 3, 5, 8)
    for scales in (floats(1, 1, 2, 3), floats(1, 1, 0.7, 1.3)):
        check_node(device, "Resize", {"x": x, "roi": None, "scales": scales}, **options)
    feed = {"x": x, "roi": None, "scales": None, "sizes": ints(2, 3, 10, 1)}
    check_node(device, "Resize", feed, **options)


def test_resize_of_opset_10_rounds_up_when_shrinking(device):
    check_node(device, "Resize", {"x": normal(1, 2, 5, 7), "s": floats(1, 1, 0.6, 1.5)}, opset=10)


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [0, 1])
def test_grid_sample_far_outside(device, mode, padding, corners):
    feed = {"x": normal(2, 3, 4, 5), "grid": uniform(-3, 3, 2, 6, 7, 2)}
    check_node(device, "GridSample", feed, mode=mode, padding_mode=padding, align_corners=corners)


def test_max_roi_pool(device):
    regions = floats([0, 1, 2, 13, 9], [1, 0, 0, 3, 3], [1, 10, 7, 30, 30])
    feed = {"x": normal(2, 3, 6, 8), "regions": regions}
    check_node(device, "MaxRoiPool", feed, pooled_shape=[2, 3], spatial_scale=0.5)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("nct,ncp->ntp", [(2, 3, 4), (2, 3, 5)]),
        ("ab,bc,cd", [(2, 3), (3, 4), (4, 5)]),
        ("i,j->ji", [(3,), (4,)]),
        ("...ij,...jk->...ik", [(2, 1, 3, 4), (1, 5, 4, 2)]),
        ("iji,jk->ki", [(3, 2, 3), (2, 4)]),
        ("abc,dc->", [(2, 3, 4), (5, 4)]),
        ("bhqd, bkhd -> bhqk", [(2, 3, 4, 5), (2, 6, 3, 5)]),
        ("ij,ij->i", [(3, 1), (3, 4)]),
    ],
)
@pytest.mark.parametrize("free", [False, True])
def test_einsum(device, equation, shapes, free):
    feed = {f"x{i}": normal(*shape) for i, shape in enumerate(shapes)}
    got = run_node(device, "Einsum", feed, free=free, equation=equation)
    assert_same(got, [np.einsum(equation, *feed.values())])


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize(("direction", "count"), [("reverse", 1), ("bidirectional", 2)])
@pytest.mark.parametrize("steps", [5, 40])
def test_recurrent_layers_with_lengths(device, op, gates, direction, count, steps):
    feed = {
        "x": normal(steps, 3, 4),
        "w": normal(count, gates * 2, 4),
        "r": normal(count, gates * 2, 2) / 2,
        "b": normal(count, gates * 4),
        "lengths": np.array([steps, 1, 3], np.int32),
        "h": normal(count, 3, 2),
    }
    options = {"hidden_size": 2, "direction": direction, "constants": "wrb", "clip": 2.0}
    if op == "GRU":
        options["linear_before_reset"] = count - 1
    if op == "LSTM":
        feed |= {"c": normal(count, 3, 2), "p": normal(count, 6)}
        options["input_forget"] = count - 1
    check_node(device, op, feed, 3 if op == "LSTM" else 2, **options)


def test_recurrent_activations_take_their_parameters_in_turn(device):
    feed = {"x": normal(3, 2, 4), "w": normal(1, 8, 4), "r": normal(1, 8, 2)}
    activations = ["HardSigmoid", "Softsign", "LeakyRelu"]
    options = {"activation_alpha": [0.3, 0.1], "activation_beta": [0.4]}
    check_node(device, "LSTM", feed, 3, hidden_size=2, activations=activations, **options)


@pytest.mark.parametrize("length", [1024, 1500, 521])
def test_long_fourier_transforms(device, length):
    x = normal(2, length, 2)
    spectrum = np.fft.fft(x[..., 0].astype(np.float64) + 1j * x[..., 1])
    want = np.stack([spectrum.real, spectrum.imag], -1).astype(np.float32)
    assert_same(run_node(device, "DFT", {"x": x}), [want], atol=2e-4)
    assert_same(run_node(device, "DFT", {"x": want}, inverse=1), [x])


@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique(device, is_sorted):
    for x in (uniform(0, 9, 50, dtype=np.int64), np.array(["b", "a", "b", ""], object)):
        check_node(device, "Unique", {"x": x}, 4, sorted=is_sorted)
    rows = uniform(-2, 2, 2, 40).round()
    check_node(device, "Unique", {"x": rows + 0}, 4, sorted=is_sorted, axis=1)


def test_strings_move_and_convert(device):
    model = parse("""(string[2,2] s, bool[2] c, int64[2] n) => (string[?,?] y, float[?,?] f) {
        t = Transpose(s)
        printed = Cast<to=8>(n)
        chosen = Where(c, t, printed)
        y = Concat<axis=0>(chosen, s)
        f = Cast<to=1>(y) }""")
    s = np.array([["1.5", "-INF"], ["1e3", "+2"]], object)
    check(device, model, {"s": s, "c": np.array([True, False]), "n": ints(7, -(2**60))})


def test_an_empty_string_is_zero(device):
    assert_same(
        run_node(device, "NonZero", {"x": np.array(["a", "", "0"], object)}), [ints([0, 2])]
    )


def test_letters_beyond_ascii_change_case(device):
    feed = {"x": np.array(["Été", "Понедельник", "Ähre"], object)}
    got = run_node(device, "StringNormalizer", feed, case_change_action="UPPER", stopwords=["éTÉ"])
    assert_same(got, [np.array(["ПОНЕДЕЛЬНИК", "ÄHRE"])])


def test_random_numbers_have_their_distributions(device):
    model = parse("""(float[1,3] logits, float[20000] p)
        => (float[?] u, float[?] n, int32[?,?] m, float[?] b, float[?] d)
        <float ratio = {0.25}, bool training = {1}> {
        u = RandomUniform<shape=[20000], low=2.0, high=4.0, seed=1.0>()
        n = RandomNormalLike<mean=1.0, scale=3.0, seed=2.0>(p)
        m = Multinomial<sample_size=20000, seed=3.0>(logits)
        b = Bernoulli<seed=4.0>(p)
        d = Dropout<seed=5>(p, ratio, training) }""")
    feed = {"logits": np.log(floats([0.2, 0.7, 0.1])), "p": np.full(20000, 0.3, np.float32)}
    engine = conrod.build(model, device=device)
    u, n, m, b, d = engine.run(feed).values()
    got = [
        u.min(),
        u.max(),
        u.mean(),
        n.mean() / 3,
        n.std() / 3,
        b.mean(),
        (d == 0).mean(),
        d.max(),
    ]
    np.testing.assert_allclose(got, [2, 4, 3, 1 / 3, 1, 0.3, 0.25, 0.4], atol=0.02)
    np.testing.assert_allclose(np.bincount(m[0]) / 20000, [0.2, 0.7, 0.1], atol=0.02)
    assert not np.array_equal(engine.run(feed)["u"], u)
    np.testing.assert_array_equal(conrod.build(model, device=device).run(feed)["u"], u)


GGUF_BLOCKS = {
    "q4_0": (32, 18),
    "q4_1": (32, 20),
    "q5_0": (32, 22),
    "q5_1": (32, 24),
    "q8_0": (32, 34),
    "q8_1": (32, 36),
    "q2_k": (256, 84),
    "q3_k": (256, 110),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
    "q8_k": (256, 292),
    "iq4_nl": (32, 18),
    "iq4_xs": (256, 136),
    "tq1_0": (256, 54),
    "tq2_0": (256, 66),
    "mxfp4": (32, 17),
    "nvfp4": (64, 36),
    "q1_0": (128, 18),
    "q2_0": (64, 18),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", GGUF_BLOCKS)
def test_gguf_blocks(device, name):
    values, size = GGUF_BLOCKS[name]
    feed = {"x": uniform(0, 256, 6 * size, dtype=np.uint8)}
    options = {"format": f"gguf:{name}", "shape": [3, 2 * values], "opset": 29}
    model, _ = one_node("DequantizePacked", feed, output_dtype=TensorProto.FLOAT, **options)
    want = ReferenceEvaluator(model).run(None, feed)
    assert_same(run_node(device, "DequantizePacked", feed, **options), want)


@pytest.mark.parametrize("mode", [{"mode": "linear"}, {"nearest_mode": "round_prefer_ceil"}])
def test_scales_that_are_data_leave_the_channels_alone(device, mode):
    feed = {"x": normal(2, 3, 4, 5), "roi": normal(0), "scales": np.float32([1, 1, 2, 1.5])}
    mapping = "tf_half_pixel_for_nn"
    check_node(device, "Resize", feed, opset=11, coordinate_transformation_mode=mapping, **mode)


@pytest.mark.parametrize("free", [False, True])
def test_hardmax_of_an_empty_axis_is_empty(device, free):
    assert_same(run_node(device, "Hardmax", {"x": normal(2, 0)}, free=free), [normal(2, 0)])


def test_operators_that_onnx_withdrew(device):
    x = {"x": normal(2, 3, 6, 7)}
    for op in ("Affine", "ParametricSoftplus", "ScaledTanh"):
        check_node(device, op, x, opset=8, alpha=1.5, beta=0.25)
    check_node(device, "ImageScaler", x, opset=8, scale=0.5, bias=[1.0, 2.0, 3.0])
    check_node(device, "Crop", x, opset=8, border=[1, 2, 3, 0])
    check_node(device, "Crop", x, opset=8, border=[1, 2, 0, 0], scale=[3, 4])
    check_node(device, "DynamicSlice", x | {"a": ints(1), "b": ints(-1), "axes": ints(2)}, opset=9)
