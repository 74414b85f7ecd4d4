"""Quantised layers run on integer kernels, and give what the model as written gives."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import command
import conrod
from oracle import onnxruntime_for, parse
from toolchain import on_idle_gpu

ISAS = ["amx", "avx512", "avx2", "portable"]


class Network:
    """Builds a Q/DQ network whose scales are powers of two, so that every sum is exact."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.lines, self.weights = [], {}
        self.dtype = self.pick(np.uint8, np.int8)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def constant(self, value):
        name = f"c{len(self.weights)}"
        self.weights[name] = np.asarray(value)
        return name

    def node(self, op, *inputs):
        self.lines.append(f"t{len(self.lines)} = {op} ({', '.join(inputs)})")
        return f"t{len(self.lines) - 1}"

    def parameters(self, scale):
        zero = self.pick(0, 128, self.random.integers(256)) + np.iinfo(self.dtype).min
        return self.constant(np.float32(scale)), self.constant(self.dtype(zero))

    def through_levels(self, x, scale=2**-4):
        parameters = self.parameters(scale)
        return self.node(
            "DequantizeLinear", self.node("QuantizeLinear", x, *parameters), *parameters
        )

    def filter(self, shape, axis):
        levels = self.random.integers(-128, 128, shape).astype(np.int8)
        steps = np.float32(2.0 ** self.random.integers(-11, -8, self.pick((), shape[axis])))
        return self.node(f"DequantizeLinear <axis = {axis}>", *map(self.constant, (levels, steps)))

    def bias(self, count):
        return self.constant(np.float32(self.random.integers(-64, 64, count) / 64))

    def conv(self, x, channels, columns, stride=1):
        size = self.pick(1, 3)
        groups = self.pick(*(g for g in (1, 1, 2, channels) if channels % g == columns % g == 0))
        # Dilation keeps Winograd's rounding away from the processors that stay with floats.
        window = f"pads = {[size - 1] * 4}, dilations = [2,2], strides = {[stride] * 2}"
        op = f"Conv <{window}, group = {groups}>"
        weights = self.filter((columns, channels // groups, size, size), 0)
        return self.node(op, x, weights, self.bias(columns))

    def activation(self, x):
        clip = [self.constant(np.float32(bound)) for bound in (-0.3, 6)]
        op, *more = self.pick(["Identity"], ["Relu"], ["Clip", *clip], ["LeakyRelu <alpha = 0.25>"])
        return self.node(op, x, *more)

    def block(self, x, channels, columns):
        stride = self.pick(1, 1, 2)
        y = self.conv(x, channels, columns, stride)
        if self.pick(True, False):
            same = stride == 1 and channels == columns
            beside = x if same else self.conv(x, channels, columns, stride)
            if self.pick(True, False):
                y, beside = self.through_levels(y, 2**-3), self.through_levels(beside, 2**-5)
            y = self.node("Add", *self.pick((y, beside), (beside, y)))
        return self.through_levels(self.activation(y))

    def model(self, shape, y):
        body = " ".join(self.lines)
        return parse(
            f"(float[{shape}] x) => (float[?] y) {{ {body} y = Identity({y}) }}", **self.weights
        )


def agrees(model, device, *inputs):
    model.graph.output[0].ClearField("type")
    engine = conrod.build(model, device=device, shapes={"x": inputs[-1].shape})
    oracle = onnxruntime_for(model)
    for x in inputs:
        np.testing.assert_array_equal(engine.run({"x": x})["y"], oracle({"x": x})[0])


@pytest.fixture(params=ISAS)
def _every_isa(request, monkeypatch, device):
    if device == "cuda" and request.param != ISAS[0]:
        pytest.skip("it is a setting of the CPU")
    monkeypatch.setenv("CONROD_CPU_ISA", request.param)


@pytest.mark.usefixtures("_every_isa")
@pytest.mark.parametrize("seed", range(25))
def test_convolutions_between_q_and_dq_are_exact(seed, device, caplog):
    net = Network(seed)
    first = channels = net.pick(1, 3, 8, 20)
    x = net.through_levels("x")
    for _ in range(3):
        columns = net.pick(channels, 6, 16, 72)
        x, channels = net.block(x, channels, columns), columns
        if net.pick(True, False, False):
            x = net.through_levels(net.node("MaxPool <kernel_shape = [2,2], pads = [0,0,1,1]>", x))
    sizes = [(1, first, 9, 11), (3, first, 20, 17)]
    model = net.model(f"N,{first},H,W", x)
    agrees(model, device, *(np.float32(net.random.normal(0, 3, size)) for size in sizes))
    assert "results are off" not in caplog.text, "a tactic is wrong"


@pytest.mark.usefixtures("_every_isa")
@pytest.mark.parametrize("seed", range(15))
def test_products_between_q_and_dq_are_exact(seed, device, caplog):
    net = Network(seed)
    first = depth = net.pick(5, 64, 4500)
    x = "x"
    for _ in range(2):
        columns = net.pick(1, 10, 130)
        x = net.through_levels(x, 2**-2)
        if net.pick(True, False):
            x = net.node("Transpose <perm = [1,0,2]>", x)
        x = net.node("MatMul", x, net.filter((depth, columns), 1))
        x, depth = net.activation(net.node("Add", x, net.bias(columns))), columns
    sizes = [(1, 1, first), (3, 101, first)]
    model = net.model(f"N,L,{first}", x)
    agrees(model, device, *(np.float32(net.random.normal(0, 3, size)) for size in sizes))
    assert "results are off" not in caplog.text, "a tactic is wrong"


def test_a_huge_zero_point_term_cancels_exactly(device):
    net, depth = Network(0), 32768
    parameters = net.constant(np.float32(1)), net.constant(np.uint8(250))
    x = net.node("DequantizeLinear", net.node("QuantizeLinear", "x", *parameters), *parameters)
    levels = net.random.integers(1, 128, (depth, 16)).astype(np.int8)
    weights = net.node("DequantizeLinear", net.constant(levels), parameters[0])
    model = net.model(f"2,{depth}", net.node("MatMul", x, weights))
    x = net.random.integers(-2, 3, (2, depth))
    (y,) = conrod.build(model, device).run({"x": np.float32(x)}).values()
    np.testing.assert_array_equal(y, x @ levels)


def by_onnx(model, x):
    """Without VNNI, ONNX Runtime's products of bytes saturate at 16 bits."""
    with np.errstate(invalid="ignore"):  # its MaxPool casts an unused NaN to bytes
        return ReferenceEvaluator(model).run(None, {"x": x})[0]


@pytest.mark.parametrize("seed", range(12))
def test_operators_on_levels_are_exact(seed, device):
    net = Network(seed)
    net.dtype = np.uint8
    channels, groups = net.pick((3, 1), (16, 1), (16, 16), (16, 2))
    inner, outer = net.parameters(2**-4), net.parameters(2**-3)
    levels = net.random.integers(-128, 128, (16, channels // groups, 3, 3)).astype(np.int8)
    weights = map(net.constant, (levels, np.float32(2**-9), np.int8(0)))
    bias = net.constant(net.random.integers(-9000, 9000, 16).astype(np.int32))
    x = net.node("QuantizeLinear", "x", *inner)
    x = net.node(
        f"QLinearConv <pads = [1,1,1,1], group = {groups}>", x, *inner, *weights, *outer, bias
    )
    x = net.node("MaxPool <kernel_shape = [2,2]>", x)
    x = net.node("MatMulInteger", x, net.constant(levels[:7, 0, 0]), outer[1])
    model = net.model(f"2,{channels},5,8", net.node("Cast <to = 1>", x))
    x = np.float32(net.random.normal(0, 3, (2, channels, 5, 8)))
    np.testing.assert_array_equal(conrod.build(model, device).run({"x": x})["y"], by_onnx(model, x))


def centred_weights(random, shape, axis):
    """Codes of either sign, narrow or over all their range, with one zero point or a channel's."""
    dtype = random.choice([np.uint8, np.int8])
    low, high = ((0, 256), (100, 160), (0, 9), (250, 256))[random.integers(4)]
    lowest = np.iinfo(dtype).min
    codes = dtype(random.integers(low, high, shape) + lowest)
    zero = dtype(random.integers(0, 256, ((), shape[axis])[random.integers(2)]) + lowest)
    others = [each for each in range(len(shape)) if each != axis]
    return codes, zero, np.int64(codes) - (np.expand_dims(zero, others) if zero.ndim else zero)


@pytest.mark.usefixtures("_every_isa")
@pytest.mark.parametrize("seed", range(16))
def test_integer_products_take_weights_with_any_zero_point(seed, device):
    random = np.random.default_rng(seed)
    depth, columns = ((1, 1), (7, 33), (64, 1), (301, 260))[seed % 4]
    codes, zero, weights = centred_weights(random, (depth, columns), 1)
    text = f"""(uint8[N,3,{depth}] x) => (int32[N,3,{columns}] y, float[N,3,{columns}] wide) {{
        y = MatMulInteger(x, w, level, zero)
        turned = BitwiseNot(x)
        sums = MatMulInteger(turned, w, level, zero)
        wide = Cast <to = 1> (sums) }}"""
    engine = conrod.build(parse(text, w=codes, zero=zero, level=np.uint8(131)), device)
    for batch in (0, 1, 20):
        x = np.uint8(random.integers(0, 256, (batch, 3, depth)))
        got = engine.run({"x": x})
        np.testing.assert_array_equal(got["y"], (np.int64(x) - 131) @ weights)
        np.testing.assert_array_equal(got["wide"], (np.int64(~x) - 131) @ weights)


@pytest.mark.parametrize("seed", range(12))
def test_integer_convolutions_take_weights_with_any_zero_point(seed, device):
    random = np.random.default_rng(seed)
    channels, columns = ((3, 5), (256, 260))[seed % 2]
    codes, zero, weights = centred_weights(random, (columns, channels, 1, 1), 0)
    text = f"""(uint8[2,{channels},3,4] x) => (int32[2,{columns},3,4] y) {{
        y = ConvInteger(x, w, level, zero) }}"""
    engine = conrod.build(parse(text, w=codes, zero=zero, level=np.uint8(7)), device)
    x = np.uint8(random.integers(0, 256, (2, channels, 3, 4)))
    want = np.einsum("nchw,oc->nohw", np.int64(x) - 7, weights[..., 0, 0])
    np.testing.assert_array_equal(engine.run({"x": x})["y"], want)


@pytest.mark.parametrize("rows", [1, 4])
@pytest.mark.parametrize("depth", [4096, 70_000])
@pytest.mark.parametrize("outlier", [0, 255])
def test_sums_that_cancel_are_exact_as_floats(rows, depth, outlier, device):
    """One code far from the zero point shifts all levels of its column."""
    random = np.random.default_rng(0)
    codes = np.uint8(random.integers(15, 26, (depth, 16)))
    codes[0] = outlier
    text = f"""(uint8[{rows},{depth}] x, uint8 level) => (float[{rows},16] y) {{
        sums = MatMulInteger(x, w, level, zero) y = Cast <to = 1> (sums) }}"""
    x = np.uint8(random.integers(120, 137, (rows, depth)))
    engine = conrod.build(parse(text, w=codes, zero=np.uint8(20)), device)
    got = engine.run({"x": x, "level": np.array(128, np.uint8)})["y"]
    np.testing.assert_array_equal(got, (np.int64(x) - 128) @ (np.int64(codes) - 20))


def plan_for_a_gpu(model, scratch):
    (scratch / "m.onnx").write_bytes(model.SerializeToString())
    script = """if True:
        import conrod, sys
        print(conrod.inspect(conrod.build(sys.argv[1], "cuda", precision="fp16")))"""
    return on_idle_gpu("-c", script, scratch / "m.onnx").stdout


def test_unscaled_sums_are_never_stored_in_16_bits(nvrtc, scratch):
    codes = np.uint8(np.random.default_rng(0).integers(0, 256, (768, 64)))
    codes[:2] = [[0], [255]]
    text = """(uint8[4,768] x) => (float[4,64] y) {
        sums = MatMulInteger(x, w, "", zero) more = Mul(sums, three)
        wide = Cast <to = 1> (more) y = Softmax(wide) }"""
    model = parse(text, w=codes, zero=np.uint8(120), three=np.int32(3))
    plan = plan_for_a_gpu(model, scratch)
    assert "int32[4,1]" in plan
    assert "float16[" not in plan


@pytest.mark.parametrize("zeros", [(128, 100), (100, 128)])
def test_sibling_layers_may_differ_in_whether_their_weights_fit(zeros, device):
    random = np.random.default_rng(0)
    codes = np.uint8(random.integers(0, 256, (8, 8, 1, 1)))
    codes[:, :2, 0, 0] = 0, 255
    text = """(uint8[1,8,4,4] x) => (int32[4,4,8,1] a, int32[4,4,8,1] b) {
        p = ConvInteger(x, w, "", first) a = Transpose(p)
        q = ConvInteger(x, w, "", second) b = Transpose(q) }"""
    model = parse(text, w=codes, first=np.uint8(zeros[0]), second=np.uint8(zeros[1]))
    x = np.uint8(random.integers(0, 256, (1, 8, 4, 4)))
    got = conrod.build(model, device).run({"x": x})
    for name, zero in zip("ab", zeros):
        want = np.einsum("nchw,oc->whon", np.int64(x), np.int64(codes[..., 0, 0]) - zero)
        np.testing.assert_array_equal(got[name], want)


@pytest.mark.usefixtures("_every_isa")
def test_arithmetic_on_int32_keeps_every_bit(device):
    text = """(int32[n,37] a, int32[37,n] b, int8[n,1] c) => (int32[n,37] y, float[n,37] wide) {
        t = Transpose(b) k = Cast <to = 6> (c) p = Mul(a, t) d = Sub(p, k) m = Neg(d)
        y = Add(m, odd) s = Sub(a, odd) wide = Cast <to = 1> (s) }"""
    odd = np.uint32(0x7F800001).view(np.int32)  # as a float, a signalling NaN
    random = np.random.default_rng(0)
    a, b = (random.integers(-(2**31), 2**31, shape, np.int32) for shape in ((5, 37), (37, 5)))
    c = random.integers(-128, 128, (5, 1), np.int8)
    got = conrod.build(parse(text, odd=odd), device).run({"a": a, "b": b, "c": c})
    np.testing.assert_array_equal(got["y"], odd - (a * b.T - c), strict=True)
    np.testing.assert_array_equal(got["wide"], np.float32(a - odd), strict=True)


def test_weights_beyond_int8_are_multiplied_as_bytes_in_a_branch(scratch):
    random = np.random.default_rng(0)
    codes = np.uint8(random.integers(0, 256, (300, 260)))
    text = """(uint8[2,300] x, bool first) => (int32[2,260] y) {
        y = If(first) <
            then_branch = a () => (int32[2,260] p) { p = MatMulInteger(x, w, zero, zero) },
            else_branch = b () => (int32[2,260] q) { q = MatMulInteger(x, w) }> }"""
    model = parse(text, w=codes, zero=np.uint8(90))
    engine, x = conrod.build(model, "cpu"), np.uint8(random.integers(0, 256, (2, 300)))
    for first, zero in ((True, 90), (False, 0)):
        got = engine.run({"x": x, "first": np.array(first)})["y"]
        np.testing.assert_array_equal(got, (np.int64(x) - zero) @ (np.int64(codes) - zero))
    # Each branch has a second product, for its rows' totals.
    assert tactics_of(model, scratch).count("product int8") == 4


DYNAMIC = """(float[N,70] x) => (float[N,33] y) {
    q, scale, zero = DynamicQuantizeLinear(x)
    sums = MatMulInteger(q, w, zero)
    wide = Cast <to = 1> (sums)
    factor = Mul(scale, steps)
    y = Mul(wide, factor)
}"""


def dynamic_model():
    random = np.random.default_rng(0)
    levels = random.integers(-128, 128, (70, 33)).astype(np.int8)
    return parse(DYNAMIC, w=levels, steps=np.float32(random.uniform(0.01, 0.02, 33)))


def test_a_zero_point_that_a_run_computes(device):
    model = dynamic_model()
    x = np.float32(np.random.default_rng(1).normal(1, 2, (9, 70)))
    got = conrod.build(model, device=device).run({"x": x})["y"]
    np.testing.assert_allclose(got, by_onnx(model, x), rtol=1e-5, atol=1e-4)


def tactics_of(model, scratch):
    (scratch / "m.onnx").write_bytes(model.SerializeToString())
    command.call("build", "m.onnx", "--device", "cpu", "-o", "m.conrod")
    plan = command.call("inspect", "m.conrod", "--device", "cpu").stdout
    if "portable" in plan:
        pytest.skip("this processor multiplies bytes as floats")
    return plan


def test_levels_are_multiplied_as_bytes(scratch):
    assert "product int8" in tactics_of(dynamic_model(), scratch)


def test_weights_that_lie_on_no_grid_stay_floats(scratch):
    net = Network(0)
    x = net.through_levels("x")
    rough = net.constant(np.float32(net.random.normal(0, 1, (8, 16, 1, 1))))
    fine = net.node("Conv", x, net.filter((8, 16, 1, 1), 0))
    model = net.model("1,16,4,4", net.node("Concat <axis = 1>", fine, net.node("Conv", x, rough)))
    model.graph.output[0].ClearField("type")
    plan = tactics_of(model, scratch)
    assert (plan.count("direct int8"), plan.count("direct")) == (1, 2)


def pooling_network(net, window, between):
    x = net.conv(net.through_levels("x"), 8, 24)
    parameters = net.parameters(2**-4)

    def rounded(x):
        return net.node("DequantizeLinear", net.node("QuantizeLinear", x, *parameters), *parameters)

    x = {"floats": net.activation, "same levels": rounded, "other levels": net.through_levels}[
        between
    ](x)
    return rounded(net.node(f"MaxPool <{window}>", x))


@pytest.mark.parametrize("between", ["floats", "same levels", "other levels"])
@pytest.mark.parametrize("seed", range(6))
def test_pooling_before_quantising_is_exact(seed, between, device):
    net = Network(seed)
    window = net.pick(
        "kernel_shape = [3,3], strides = [2,2], pads = [1,1,1,1]",
        "kernel_shape = [2,3], dilations = [2,1]",
        "kernel_shape = [3,2], strides = [2,2], ceil_mode = 1",
    )
    model = net.model("N,8,H,W", net.conv(pooling_network(net, window, between), 24, 8))
    sizes = [(1, 8, 9, 11), (3, 8, 20, 17)]
    agrees(model, device, *(np.float32(net.random.normal(0, 3, size)) for size in sizes))


@pytest.mark.parametrize("between", ["floats", "same levels"])
def test_a_gpu_pools_levels_as_bytes(between, nvrtc, scratch):
    net = Network(0)
    model = net.model("1,8,9,9", pooling_network(net, "kernel_shape = [2,2]", between))
    plan = plan_for_a_gpu(model, scratch)
    assert "uint8[1,24,9,9]" in plan, "the convolution stores levels"
    assert plan.count("round") == 2, "once for the input, and once after the convolution"


def test_a_falling_function_stays_after_its_pooling(device):
    net = Network(0)
    x = net.node("MaxPool <kernel_shape = [2,2]>", net.conv(net.through_levels("x"), 8, 24))
    x = net.through_levels(net.node("Mul", x, net.constant(np.float32(-2))))
    agrees(net.model("1,8,9,9", x), device, np.float32(net.random.normal(0, 3, (1, 8, 9, 9))))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("shape", [(2, 37, 9), (1, 16, 6, 7), (2, 3, 4, 5, 6), (1, 48, 4, 5, 6)])
def test_maximum_pooling_of_bytes(shape, dtype, device):
    rank, name = len(shape) - 2, np.dtype(dtype).name
    window = f"kernel_shape = {[3] * rank}, strides = {[2] * rank}, pads = {[1] * 2 * rank}"
    model = parse(f"({name}{list(shape)} x) => ({name}[?] y) {{ y = MaxPool <{window}> (x) }}")
    agrees(model, device, np.random.default_rng(0).integers(0, 256, shape).astype(dtype))
