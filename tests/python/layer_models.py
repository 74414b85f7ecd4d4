"""Single layers with awkward sizes, which between them reach every kernel of a backend."""

import zlib

import numpy as np

from small_models import parse

CASES = {}


def noise(*shape, scale=1.0):
    seed = zlib.crc32(repr(shape).encode())
    return (scale * np.random.default_rng(seed).standard_normal(shape)).astype(np.float32)


def declared(name, shape):
    return f"float[{','.join(['n', *map(str, shape)])}] {name}"


def case(name, body, weights=None, **inputs):
    """Every input gets a free first axis, and the output is `y`."""
    header = ", ".join(declared(key, shape) for key, shape in inputs.items())

    def make():
        model = parse(f"({header}) => (float y) {{ {body} }}", **(weights or {}))
        model.graph.output[0].type.tensor_type.ClearField("shape")
        return model

    CASES[name] = make, inputs


def feed(name, batch):
    shapes = CASES[name][1].items()
    return {key: np.roll(noise(batch, *shape), i) for i, (key, shape) in enumerate(shapes)}


def conv(name, shape, out, kernel, after="y = Relu(c)", **attributes):
    """The convolution lies between pointwise ones, so that it meets the engine's own layouts."""
    ones = [1] * len(kernel)
    depth = shape[0] // attributes.get("group", 1)
    text = ", ".join(f"{key} = {value}" for key, value in attributes.items())
    weights = {
        "w": noise(out, depth, *kernel, scale=(depth * np.prod(kernel)) ** -0.5),
        "b": noise(out),
        "last": noise(8, out, *ones, scale=out**-0.5),
    }
    layer = f"c = Conv <{text or f'strides = {ones}'}> (x, w, b) {after.replace('y =', 'a =')}"
    case(name, f"{layer} y = Conv(a, last)", weights, x=shape)


SAME = {"pads": [1, 1, 1, 1]}
conv("pointwise", (64, 28, 28), 256, (1, 1))
conv("pointwise_strided", (64, 15, 15), 96, (1, 1), strides=[2, 2])
conv("residual", (64, 30, 30), 64, (3, 3), "s = Add(c, x) y = Relu(s)", **SAME)
conv("deep_and_small", (512, 7, 7), 136, (3, 3), **SAME)
conv("silu", (24, 33, 31), 144, (1, 1), "s = Sigmoid(c) y = Mul(c, s)")
conv("channels_8", (8, 40, 57), 8, (3, 3), **SAME)
conv("channels_32", (32, 29, 29), 40, (3, 3), **SAME)
conv("channels_96", (96, 14, 14), 208, (3, 3), **SAME)
conv("channels_odd", (50, 12, 13), 27, (3, 3), **SAME)
conv("uneven_pads", (64, 20, 18), 32, (3, 5), pads=[0, 3, 2, 1])
conv("uneven_strides", (16, 21, 20), 32, (3, 3), pads=[0, 0, 1, 1], strides=[2, 3])
conv("unpadded", (64, 17, 19), 64, (3, 3))
conv("dilated", (64, 20, 20), 64, (3, 3), pads=[2, 3, 2, 3], dilations=[2, 3])
conv("one_axis", (80, 301), 64, (5,), pads=[2, 2])
conv("volume", (48, 6, 14, 14), 64, (3, 3, 3), pads=[1] * 6)
conv("temporal", (32, 16, 9, 11), 64, (7, 1, 1), pads=[3, 0, 0, 3, 0, 0], strides=[4, 1, 1])
conv("stem", (3, 64, 64), 64, (7, 7), pads=[3] * 4, strides=[2, 2])
conv("stem_odd", (3, 33, 45), 32, (3, 3), pads=[0, 0, 1, 1], strides=[2, 2])
conv("stem_volume", (3, 9, 32, 47), 8, (5, 7, 7), pads=[2, 3, 3, 2, 3, 3], strides=[2, 2, 2])
conv("patches", (3, 64, 48), 96, (16, 16), strides=[16, 16])
conv("far_apart", (16, 9, 30), 32, (1, 2), pads=[0, 130, 0, 0], dilations=[1, 140])
conv("grouped", (64, 14, 14), 64, (3, 3), group=8, **SAME)
conv("depthwise", (96, 57, 55), 96, (3, 3), group=96, **SAME)
conv("depthwise_strided", (40, 61, 62), 40, (5, 5), group=40, pads=[1, 2, 2, 2], strides=[2, 2])
conv("depthwise_dilated", (13, 20, 20), 13, (3, 3), group=13, pads=[2] * 4, dilations=[2, 2])


def product(name, rows, depth, columns, after="y = Identity(p)"):
    weights = {"w": noise(depth, columns, scale=depth**-0.5), "b": noise(columns)}
    case(name, f"m = MatMul(x, w) p = Add(m, b) {after}", weights, x=(rows, depth))


product("gelu", 197, 256, 768, "y = Gelu(p)")
product("long_depth", 5, 3072, 200)
product("odd_product", 33, 100, 10)
product("thin_product", 12, 5, 16)
product("product_residual", 130, 192, 192, "y = Add(p, x)")
case("batched_product", "y = MatMul(a, b)", a=(3, 33, 40), b=(3, 40, 17))
case(
    "transposed_product",
    "t = Transpose <perm = [0, 2, 1]> (a) y = MatMul(t, b)",
    a=(48, 40),
    b=(48, 24),
)


def attention(name, queries, keys, depth, masked=False):
    mask = "Add(scaled, mask)" if masked else "Identity(scaled)"
    body = f"""t = Transpose <perm = [0, 1, 3, 2]> (k) s = MatMul(q, t) scaled = Mul(s, scale)
               masked = {mask} p = Softmax(masked) y = MatMul(p, v)"""
    inputs = {"q": (3, queries, depth), "k": (3, keys, depth), "v": (3, keys, depth)}
    inputs |= {"mask": (1, 1, keys)} if masked else {}
    case(name, body, {"scale": np.float32(depth**-0.5)}, **inputs)


attention("attention", 197, 197, 64)
attention("attention_masked", 20, 128, 32, masked=True)
attention("attention_deep", 70, 9, 128)
attention("attention_odd", 17, 33, 24)
attention("attention_deepest", 150, 333, 256, masked=True)

POOL = "kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]"
MIX = {"w": noise(64, 16, 1, 1, scale=0.25)}
case("max_pool", f"c = Conv(x, w) y = MaxPool <{POOL}> (c)", MIX, x=(16, 113, 112))
case("mean_pool", f"y = AveragePool <{POOL}, ceil_mode = 1> (x)", x=(12, 20, 21))
case("mean_pool_with_pads", f"y = AveragePool <{POOL}, count_include_pad = 1> (x)", x=(8, 9, 9))
case(
    "volume_pool",
    "y = MaxPool <kernel_shape = [3, 3, 3], pads = [1, 1, 1, 1, 1, 1]> (x)",
    x=(64, 15, 28, 27),
)
case("global_pool", "c = Conv(x, w) y = GlobalAveragePool(c)", MIX, x=(16, 56, 56))
case("long_sum", "y = ReduceSum(x, axes)", {"axes": np.array([2])}, x=(3, 70001))
case("column_maximum", "y = ReduceMax(x, axes)", {"axes": np.array([1])}, x=(301, 37))
NORM = {"scale": noise(768), "bias": noise(768, scale=0.5)}
case("layer_norm", "y = LayerNormalization(x, scale, bias)", NORM, x=(50, 768))
case("long_softmax", "y = Softmax(x)", x=(7, 30011))
case("column_log_softmax", "y = LogSoftmax <axis = 1> (x)", x=(21, 35))
case("running_sum", "y = CumSum <reverse = 1> (x, axis)", {"axis": np.array(2)}, x=(3, 1000))
case("top", "y, i = TopK(x, k)", {"k": np.array([300])}, x=(2, 2000))
case("top_of_many", "y, i = TopK <largest = 0> (x, k)", {"k": np.array([1500])}, x=(1, 70001))
case("top_of_few", "y, i = TopK <axis = 1> (x, k)", {"k": np.array([2])}, x=(9, 31))
case("arg_max", "i = ArgMax <axis = 2> (x) y = Cast <to = 1> (i)", x=(5, 777))
PICKS = np.array([[3, -1], [0, 7]])
case("gather", "y = Gather <axis = 2> (x, picks)", {"picks": PICKS}, x=(3, 9, 16))
case(
    "scatter",
    'y = ScatterElements <axis = 1, reduction = "add"> (x, picks, updates)',
    {"picks": PICKS[None], "updates": noise(1, 2, 2)},
    x=(9, 4),
)
case(
    "reflect",
    'y = Pad <mode = "reflect"> (x, pads)',
    {"pads": np.array([0, 2, 0, 0, 3, 0])},
    x=(5, 8),
)
case(
    "roi_align",
    "y = RoiAlign <output_height = 3, output_width = 4, spatial_scale = 0.5> (x, boxes, images)",
    {"boxes": np.float32([[1, 2, 20, 15], [-4, 3, 9, 40]]), "images": np.array([0, 0])},
    x=(12, 10, 14),
)
