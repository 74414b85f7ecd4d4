"""Small graphs of the kinds that inference engines tend to refuse or get wrong."""

from functools import partial

import numpy as np

import conrod
import oracle
from oracle import normal

parse = partial(oracle.parse, opset=17)


def distinct(count):
    """Shuffled values without ties."""
    return np.linspace(-1, 1, count, dtype=np.float32)[normal(count).argsort()]


def check(device, model, feeds, wanted=None, precision="fp32"):
    """One engine serves every feed. A float's error is a share of its whole tensor's norm."""
    engine = conrod.build(model, device=device, precision=precision)
    wanted = wanted or list(map(oracle.onnxruntime_for(model), feeds))
    for feed, outputs in zip(feeds, wanted, strict=True):
        for got, want in zip(engine.run(feed).values(), outputs, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            if want.dtype.kind != "f":
                np.testing.assert_array_equal(got, want)
                continue
            limit = 1e-12 if want.dtype == np.float64 else {"fp32": 1e-4, "fp16": 1e-2}[precision]
            assert np.linalg.norm(got - want) <= limit * np.linalg.norm(want)


# Control flow


def test_if_branches_differ_in_length(device):
    """The output has the length of whichever branch ran."""
    model = parse("""
        (bool flag) => (int64[?] y) {
            y = If (flag) <
                then_branch = pair () => (int64[2] a) { a = Constant <value = int64[2] {7, 9}> () },
                else_branch = single () => (int64[1] b) { b = Constant <value = int64[1] {4}> () }>
        }""")
    check(device, model, [{"flag": np.array(flag)} for flag in (True, False, True)])


def test_if_branches_differ_in_rank(device):
    """An axis is squeezed only when its size is 1, so the rank is settled at run time."""
    model = parse("""
        (float[N, M] x) => (int64[?] dims, float[?] flat)
            <int64[1] one = {1}, int64[1] rest = {-1}> {
            width = Shape <start = 1> (x)
            thin = Equal (width, one)
            y = If (thin) <
                then_branch = squeeze () => (float[?] a) { a = Squeeze (x, one) },
                else_branch = keep () => (float[?, ?] b) { b = Identity (x) }>
            dims = Shape (y)
            flat = Reshape (y, rest)
        }""")
    check(device, model, [{"x": normal(*shape)} for shape in ((5, 1), (5, 3), (1, 1), (1, 4))])


def test_loop_state_grows(device):
    """A loop-carried tensor gains one column on every trip."""
    model = parse("""
        (int64 trips, int32[3, 1] start) => (int32[3, ?] y)
            <bool yes = {1}, int32[3, 1] column = {10, 20, 30}> {
            y = Loop (trips, yes, start) <body = step (int64 i, bool go, int32[3, ?] state)
                => (bool again, int32[3, ?] longer) {
                again = Identity (go)
                offset = Cast <to = 6> (i)
                fresh = Add (column, offset)
                longer = Concat <axis = 1> (state, fresh)
            }>
        }""")
    start = np.array([[1], [2], [3]], np.int32)
    check(device, model, [{"trips": np.array(n, np.int64), "start": start} for n in (4, 0, 9, 1)])


def test_sequence_built_in_loop(device):
    """Tensors appended to a sequence inside a Loop are concatenated in order."""
    model = parse("""
        (int64 trips, float[2, 3] x) => (float[?, 3] y) <bool yes = {1}> {
            nothing = SequenceEmpty <dtype = 1> ()
            items = Loop (trips, yes, nothing) <
                body = step (int64 i, bool go, seq(float[2, 3]) before)
                => (bool again, seq(float[2, 3]) after) {
                again = Identity (go)
                offset = Cast <to = 1> (i)
                item = Add (x, offset)
                after = SequenceInsert (before, item)
            }>
            y = ConcatFromSequence <axis = 0> (items)
        }""")
    check(device, model, [{"trips": np.array(n, np.int64), "x": normal(2, 3)} for n in (3, 1, 6)])


def test_while_loop_stops_on_time(device):
    """With no trip limit, a Loop runs while its condition holds: here 3, 0, 1 and 24 trips."""
    model = parse("""
        (float[2] x) => (float[2] y, int64 trips)
            <float limit = {10}, float increment = {1}, int64 zero = {0}, int64 one = {1}> {
            total = ReduceSum <keepdims = 0> (x)
            enter = Less (total, limit)
            y, trips = Loop ("", enter, x, zero) <
                body = step (int64 i, bool go, float[2] v, int64 count)
                => (bool again, float[2] raised, int64 counted) {
                raised = Add (v, increment)
                counted = Add (count, one)
                running = ReduceSum <keepdims = 0> (raised)
                again = Less (running, limit)
            }>
        }""")
    starts = ([1.5, 3.75], [8, 9], [4, 5], [-20, -17])
    check(device, model, [{"x": np.array(x, np.float32)} for x in starts])


# Shapes known only at run time


def test_boolean_mask_selects_rows(device):
    """NonZero and GatherND return the masked rows, and an empty tensor when there are none."""
    model = parse("""
        (float[8, 4] x, bool[8] mask) => (float[?, 4] y) {
            found = NonZero (mask)
            rows = Transpose <perm = [1, 0]> (found)
            y = GatherND (x, rows)
        }""")
    masks = ([0, 1, 1, 0, 0, 0, 1, 0], [0] * 8, [1] * 8, [0] * 7 + [1])
    check(device, model, [{"x": normal(8, 4), "mask": np.array(mask, bool)} for mask in masks])


def test_topk_with_large_k(device):
    """TopK returns thousands of values and their indices in sorted order."""
    model = parse("""
        (float[1, 20000] x) => (float[1, 5000] values, int64[1, 5000] indices)
            <int64[1] k = {5000}> {
            values, indices = TopK <axis = -1> (x, k)
        }""")
    check(device, model, [{"x": distinct(20000)[None]}])


def test_topk_with_runtime_k(device):
    """K is the input's length capped at 1000, and changes from run to run."""
    model = parse("""
        (float[N] x) => (float[?] values, int64[?] indices) <int64[1] cap = {1000}> {
            length = Shape (x)
            k = Min (length, cap)
            values, indices = TopK <axis = -1> (x, k)
        }""")
    check(device, model, [{"x": distinct(n)} for n in (300, 4000, 1, 1000)])


def test_onehot_computes_tile_repeats(device):
    """OneHot can take part in a shape computation: the repeats come out as [1, N, 1]."""
    model = parse("""
        (float[1, 1, 8] x, float[N] points) => (float[1, ?, 8] y)
            <int64[1] one = {1}, int64 depth = {3}, int64[1] three = {3}> {
            count = Shape (points)
            off_on = Concat <axis = 0> (one, count)
            hot = OneHot (one, depth, off_on)
            repeats = Reshape (hot, three)
            y = Tile (x, repeats)
        }""")
    check(device, model, [{"x": normal(1, 1, 8), "points": normal(n)} for n in (5, 1, 12)])


def test_shape_concat_with_empty_initializer(device):
    """Concatenating a shape with a zero-length constant leaves the shape as it was."""
    graph = """
        (float[N, 6, 10, 14] x) => (int64[4] y) {
            dims = Shape (x)
            y = Concat <axis = 0> (dims, nothing)
        }"""
    model = parse(graph, nothing=np.zeros(0, np.int64))
    check(device, model, [{"x": normal(n, 6, 10, 14)} for n in (1, 3)])


def test_length_changes_on_every_run(device):
    """One engine takes lengths both above and below any it has seen before."""
    graph = "(float[T, 80] x) => (float[T, 80] y) { y = MatMul (x, w) }"
    model = parse(graph, w=0.1 * normal(80, 80))
    check(
        device, model, [{"x": normal(t, 80)} for t in (1400, 1153, 602, 897, 1761, 2050, 1, 1400)]
    )


# Operators and attributes


def test_scatternd_honours_reduction(device):
    """Repeated indices combine under max and add, and an explicit "none" overwrites."""
    graph = """
        (float[8] x, float[3] updates) => (float[8] largest, float[8] summed, float[8] replaced)
            <int64[3, 1] repeated = {1, 1, 3}, int64[3, 1] unique = {1, 6, 3}> {
            largest = ScatterND <reduction = "max"> (x, repeated, updates)
            summed = ScatterND <reduction = "add"> (x, repeated, updates)
            replaced = ScatterND <reduction = "none"> (x, unique, updates)
        }"""
    x = np.arange(8, dtype=np.float32)
    updates = ([9, 5, -2], [-4, 2.5, 11])
    check(
        device,
        parse(graph, opset=18),
        [{"x": x, "updates": np.array(u, np.float32)} for u in updates],
    )


def test_reflect_pad_with_computed_pads(device):
    """Reflect padding accepts uneven pads that a Concat puts together."""
    graph = """
        (float[N, 1, 3, 3] x) => (float[N, 1, 5, 4] y)
            <int64[4] before = {0, 0, 0, 0}, int64[4] after = {0, 0, 2, 1}> {
            pads = Concat <axis = 0> (before, after)
            y = Pad <mode = "reflect"> (x, pads)
        }"""
    check(device, parse(graph, opset=13), [{"x": normal(n, 1, 3, 3)} for n in (1, 4)])


def test_resize_nearest_with_tf_half_pixel(device):
    """Opset 11's tf_half_pixel_for_nn with floor reads index floor((i + 0.5) / scale)."""
    graph = """
        (float[1, 8, H, W] x) => (float[1, 8, 8, 8] y) <int64[4] sizes = {1, 8, 8, 8}> {
            y = Resize <mode = "nearest", nearest_mode = "floor",
                        coordinate_transformation_mode = "tf_half_pixel_for_nn">
                       (x, roi, scales, sizes)
        }"""
    model = parse(graph, opset=11, roi=np.zeros(0, np.float32), scales=np.zeros(0, np.float32))
    # Only the second size tells this mode from "asymmetric".
    check(device, model, [{"x": normal(1, 8, h, w)} for h, w in ((4, 4), (5, 11))])


def test_onesided_dft(device):
    """A one-sided DFT of 512 real samples gives 257 complex bins."""
    model = parse(
        "(float[1, 512, 1] x) => (float[1, 257, 2] y) { y = DFT <axis = 1, onesided = 1> (x) }"
    )
    check(device, model, [{"x": 0.05 * normal(1, 512, 1)}])


def test_stft_with_window_of_400(device):
    """STFT is right for overlapping frames whose length is not a power of two."""
    graph = """
        (float[1, 16000, 1] x) => (float[1, 98, 201, 2] y) <int64 hop = {160}> {
            y = STFT <onesided = 1> (x, hop, window)
        }"""
    window = np.hanning(400).astype(np.float32)
    x = 0.1 * normal(1, 16000, 1)
    frames = np.lib.stride_tricks.sliding_window_view(x.ravel().astype(np.float64), 400)[::160]
    bins = np.fft.rfft(frames * window)
    y = np.stack([bins.real, bins.imag], axis=-1)[None].astype(np.float32)
    check(device, parse(graph, window=window), [{"x": x}], [[y]])


def test_cumsums_keep_their_own_axes(device):
    """Two CumSum nodes that differ only in their axis are not merged."""
    model = parse("""
        (float[4, 2] x) => (float[4, 2] down, float[4, 2] across)
            <int64 zero = {0}, int64 one = {1}> {
            down = CumSum (x, zero)
            across = CumSum (x, one)
        }""")
    check(device, model, [{"x": normal(4, 2)}])


def test_split_half_feeds_conv_and_concat(device):
    """A Split output read by a Conv, a residual Add and a Concat is the same data for all three."""
    graph = """
        (float[N, 32, 20, 20] x) => (float[N, 32, 20, 20] y) {
            wide = Conv (x, w_in)
            a, b = Split <axis = 1, num_outputs = 2> (wide)
            t = Conv <pads = [1, 1, 1, 1]> (b, w_mid)
            gate = Sigmoid (t)
            silu = Mul (t, gate)
            c = Add (b, silu)
            joined = Concat <axis = 1> (a, b, c)
            y = Conv (joined, w_out)
        }"""
    model = parse(
        graph,
        opset=18,
        w_in=0.18 * normal(512, 32, 1, 1),
        w_mid=0.02 * normal(256, 256, 3, 3),
        w_out=0.03 * normal(32, 768, 1, 1),
    )
    # With a batch of 2 the halves are no longer contiguous.
    check(device, model, [{"x": normal(n, 32, 20, 20)} for n in (1, 2)])


def test_average_pool_ignores_ceil_overhang(device):
    """count_include_pad counts declared pads only, not the overhang that ceil_mode adds."""
    model = parse("""
        (float[1, 1, 4, 5] x) => (float[1, 1, 1, 2] y) {
            y = AveragePool <kernel_shape = [4, 4], strides = [2, 2], ceil_mode = 1,
                             count_include_pad = 1> (x)
        }""")
    images = (np.ones((1, 1, 4, 5), np.float32), 3 + normal(1, 1, 4, 5))
    # The second window covers three real columns, so it divides by 12 rather than 16.
    means = [np.array([[[[x[..., :4].mean(), x[..., 2:].mean()]]]], np.float32) for x in images]
    check(device, model, [{"x": x} for x in images], [[y] for y in means])


# Element types


def test_uint8_inside_the_graph(device):
    """A round trip through uint8 drops the fraction and keeps values above 127."""
    rng = np.random.default_rng(0)
    model = parse("""
        (float[1, 24, 32, 3] x) => (float[1, 24, 32, 3] y) {
            bytes = Cast <to = 2> (x)
            whole = Cast <to = 1> (bytes)
            y = Relu (whole)
        }""")
    shape = (1, 24, 32, 3)
    x = rng.integers(0, 255, shape) + rng.uniform(0.1, 0.9, shape)
    check(device, model, [{"x": x.astype(np.float32)}])


def test_double_keeps_its_precision(device):
    """Adding 1e-12 to a double is not lost: `gain` is about 1, where single precision gives 0."""
    rng = np.random.default_rng(0)
    graph = """
        (double[4] x, double[4] base) => (double[4] y, double[4] gain) {
            y = Add (x, tiny)
            change = Sub (y, base)
            gain = Div (change, tiny)
        }"""
    x = rng.uniform(0.5, 1, 4)
    check(device, parse(graph, tiny=np.array(1e-12)), [{"x": x, "base": x.copy()}])


def test_slice_ends_at_int64_max(device):
    """An end of INT64_MAX means "to the end" and does not wrap to -1."""
    model = parse("""
        (float[N] x) => (float[?] y)
            <int64[1] starts = {1}, int64[1] ends = {9223372036854775807}> {
            y = Slice (x, starts, ends)
        }""")
    check(device, model, [{"x": normal(n)} for n in (8, 1, 3)])


def test_int64_keeps_its_range(device):
    """int64 constants and sums beyond 32 bits, and beyond a double's 53, stay exact."""
    model = parse(
        "(int64[2] x) => (int64[2] y) { y = Add (x, big) }", big=np.array(2**40, np.int64)
    )
    check(device, model, [{"x": np.array(x, np.int64)} for x in ([3, -5], [2**60 + 1, 7 - 2**40])])


def test_integer_mod_is_exact(device):
    """Mod is exact for integers that a float cannot hold, and takes the divisor's sign."""
    model = parse("""
        (int32[4] a, int64[4] b) => (int32[4] a_mod, int64[4] b_mod)
            <int32 m32 = {32}, int64 m64 = {32}> {
            a_mod = Mod (a, m32)
            b_mod = Mod (b, m64)
        }""")
    a = np.array([2**24 + 31, 2**31 - 1, -(2**24) - 1, 64], np.int32)
    b = np.array([2**24 + 31, 2**31 - 1, -(2**40) - 1, 2**62 - 1], np.int64)
    check(device, model, [{"a": a, "b": b}])


# Quantisation


def test_dequantize_with_nonzero_zero_point(device):
    """Rows gathered from a uint8 table are dequantised around a zero point of 128."""
    rng = np.random.default_rng(0)
    graph = """
        (int64[1, L] ids) => (float[1, L, 64] y) <float scale = {0.02}, uint8 zero_point = {128}> {
            rows = Gather (table, ids)
            y = DequantizeLinear (rows, scale, zero_point)
        }"""
    model = parse(graph, table=rng.integers(0, 256, (1000, 64), np.uint8))
    check(device, model, [{"ids": rng.integers(0, 1000, (1, n), np.int64)} for n in (8, 33)])


def test_quantized_conv_with_int32_bias(device):
    """A Conv between Q/DQ nodes accepts a bias that is dequantised from int32."""
    rng = np.random.default_rng(0)
    graph = """
        (float[1, 3, 8, 8] x) => (float[1, 4, 6, 6] y)
            <float x_scale = {0.02}, float w_scale = {0.005}, float b_scale = {0.0001},
             int8 zero8 = {0}, int32 zero32 = {0}> {
            xq = QuantizeLinear (x, x_scale, zero8)
            xd = DequantizeLinear (xq, x_scale, zero8)
            wd = DequantizeLinear (w, w_scale, zero8)
            bd = DequantizeLinear (b, b_scale, zero32)
            y = Conv (xd, wd, bd)
        }"""
    w = rng.integers(-127, 128, (4, 3, 3, 3), np.int8)
    model = parse(graph, w=w, b=np.array([40000, -25000, 900, -7], np.int32))
    # Some inputs saturate; none lies near a rounding edge.
    steps = rng.integers(-140, 141, (1, 3, 8, 8)) + rng.uniform(-0.3, 0.3, (1, 3, 8, 8))
    check(device, model, [{"x": (0.02 * steps).astype(np.float32)}])


# Half precision


def test_layer_norm_squares_overflow_half(device):
    """A spelled-out layer norm whose squares pass 65504 does not collapse rows to the bias."""
    graph = """
        (float[1, 100, 256] x) => (float[1, 100, 2048] y)
            <float two = {2}, float epsilon = {1e-12}> {
            mean = ReduceMean <axes = [-1]> (x)
            centred = Sub (x, mean)
            squares = Pow (centred, two)
            variance = ReduceMean <axes = [-1]> (squares)
            padded = Add (variance, epsilon)
            deviation = Sqrt (padded)
            normed = Div (centred, deviation)
            product = MatMul (normed, w)
            y = Add (product, bias)
        }"""
    model = parse(graph, w=0.06 * normal(256, 2048), bias=0.1 * normal(2048))
    check(device, model, [{"x": 100 * normal(1, 100, 256)}], precision="fp16")


def test_mask_constant_overflows_half(device):
    """A mask constant of -1e12 does not become 0 * -inf at the positions that are kept."""
    model = parse("""
        (float[1, 12, 8, 8] scores, float[1, 1, 1, 8] mask) => (float[1, 12, 8, 8] y)
            <float one = {1}, float huge = {-1e12}> {
            hidden = Sub (one, mask)
            penalty = Mul (hidden, huge)
            masked = Add (scores, penalty)
            y = Softmax <axis = -1> (masked)
        }""")
    masks = [(np.arange(8) < kept).astype(np.float32).reshape(1, 1, 1, 8) for kept in (5, 8, 1)]
    check(
        device, model, [{"scores": normal(1, 12, 8, 8), "mask": m} for m in masks], precision="fp16"
    )


def test_infinite_bound_does_not_clamp_in_half(device):
    """Min(variance, +inf) changes nothing, even when the variance is above 65504."""
    graph = """
        (float[4, 64] x) => (float[4, 64] y) <float epsilon = {1e-5}> {
            mean = ReduceMean <axes = [-1]> (x)
            centred = Sub (x, mean)
            squares = Mul (centred, centred)
            variance = ReduceMean <axes = [-1]> (squares)
            bounded = Min (variance, infinity)
            padded = Add (bounded, epsilon)
            deviation = Sqrt (padded)
            y = Div (centred, deviation)
        }"""
    model = parse(graph, infinity=np.array(np.inf, np.float32))
    check(device, model, [{"x": std * normal(4, 64)} for std in (600, 1)], precision="fp16")
