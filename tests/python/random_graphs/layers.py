"""Steps with weights or windows: convolutions, pools, products and attention."""

import math

import numpy as np

from .arithmetic import activation, broadcast_partner, channel_norm, number
from .graph import RUNS, Size, need, product, replaced, step
from .movement import permuted, reshaped, sizes_of


def need_picture(x):
    need(3 <= x.rank <= 5 and x.shape[1].fixed and min(product(x.shape[1:])) > 0)


def random_window(g, x, dilates=True, ceil=False):
    """The attributes of a window over `x`, and the sizes of its result."""
    rank = x.rank - 2

    def per_axis(choices):
        return [g.choice(choices)] * rank if g.chance(0.6) else g.choices(choices, k=rank)

    kernel, strides = per_axis([1, 1, 2, 3, 3, 3, 5]), per_axis([1, 1, 1, 2, 2, 3])
    dilations = per_axis([1, 1, 1, 1, 2]) if dilates else [1] * rank
    spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilations)]
    if (
        not ceil
        and max(dilations) == 1
        and min(map(int.__sub__, kernel, strides)) >= 0
        and g.chance(0.25)
    ):
        sizes = [(size + stride - 1) // stride for size, stride in zip(x.shape[2:], strides)]
        auto_pad = g.choice(["SAME_UPPER", "SAME_LOWER"])
        return {"kernel_shape": kernel, "strides": strides, "auto_pad": auto_pad}, sizes
    even = g.chance(0.6)
    pads = [k // 2 if even else g.randint(0, k - 1) for k in kernel * 2]
    sizes = []
    for size, span, stride, before, after in zip(x.shape[2:], spans, strides, pads, pads[rank:]):
        room = size + before + after - span
        need(min(room) >= 0 and (span == kernel[len(sizes)] or min(size) >= span))
        steps = (room + (stride - 1) * ceil) // stride
        sizes.append(steps.map(min, (size + before - 1) // stride) + 1)
    return {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}, sizes


def with_epilogue(g, y):
    for follow, probability in (
        (channel_norm, 0.25 * (y.rank > 2)),
        (residual, 0.3),
        (activation, 0.5),
    ):
        if g.chance(probability) and (follow is not channel_norm or y.shape[1].fixed):
            y = follow(g, y)
    return y


def residual(g, y):
    return g.compute("Add", *g.sample([y, g.partner(y.shape)], 2), gain=1.5)


def convolve(g, x, filters, groups, window, sizes):
    shape = [filters, x.shape[1].fixed // groups, *window["kernel_shape"]]
    inputs = (
        x,
        g.weights(shape, math.prod(shape[1:])),
        g.weights([filters]) if g.chance(0.7) else None,
    )
    return g.compute("Conv", *inputs, shape=[x.shape[0], filters, *sizes], group=groups, **window)


@step(16)
def conv(g, x):
    need_picture(x)
    channels = x.shape[1].fixed
    groups = g.choice([1, 1, 1, channels, math.gcd(channels, g.choice([2, 4]))])
    per_group = g.choice([1, 1, 1, 2]) if groups == channels > 1 else max(g.channels() // groups, 1)
    if g.chance(0.15):
        x = zero_padded(g, x)
    return with_epilogue(g, convolve(g, x, groups * per_group, groups, *random_window(g, x)))


def zero_padded(g, x):
    before, after = ([0, 0, *g.choices([0, 1, 1, 2], k=x.rank - 2)] for _ in range(2))
    shape = [size + a + b for size, a, b in zip(x.shape, before, after)]
    return g.add("Pad", x, g.ints(before + after), shape=shape)


@step(3)
def inception(g, x):
    """Pointwise convolutions of one input, each with a tail, joined along the channels."""
    need_picture(x)
    window = {"kernel_shape": [1] * (x.rank - 2)}
    rectify = g.chance(0.7)
    parts = []
    for _ in range(g.randint(2, 3)):
        y = convolve(g, x, g.choice([4, 8, 8, 16]), 1, window, x.shape[2:])
        y = g.add("Relu", y) if rectify else y
        if g.chance(0.7):
            same = {"kernel_shape": [3] * (x.rank - 2), "pads": [1] * (2 * x.rank - 4)}
            y = with_epilogue(g, convolve(g, y, g.choice([3, 8, 16]), 1, same, x.shape[2:]))
        parts.append(y)
    channels = sum(part.shape[1].fixed for part in parts)
    return g.add("Concat", *parts, shape=replaced(x.shape, 1, channels), axis=1)


@step(2.5)
def conv_transpose(g, x):
    need_picture(x)
    rank, channels = x.rank - 2, x.shape[1].fixed
    groups, filters = g.choice([1, 1, channels, math.gcd(channels, 2)]), g.choice([1, 2, 3, 8])
    strides = g.choices([1, 2, 2, 3], k=rank)
    plain = g.chance(0.3)
    kernel = strides if plain else g.choices([1, 2, 3, 4], k=rank)
    dilations = [1 if plain else g.choice([1, 1, 2]) for _ in kernel]
    pads = [0 if plain else g.randint(0, k - 1) for k in kernel * 2]
    extra = [0 if plain else g.randrange(stride) for stride in strides]
    sizes = [
        (x.shape[2 + i] - 1) * strides[i]
        + (kernel[i] - 1) * dilations[i]
        + 1
        + extra[i]
        - pads[i]
        - pads[rank + i]
        for i in range(rank)
    ]
    need(all(min(size) > 0 for size in sizes))
    inputs = x, g.weights([channels, filters, *kernel], channels), g.weights([filters * groups])
    window = {"strides": strides, "dilations": dilations, "pads": pads, "output_padding": extra}
    shape = [x.shape[0], filters * groups, *sizes]
    return with_epilogue(
        g, g.compute("ConvTranspose", *inputs, shape=shape, group=groups, **window)
    )


@step(6)
def pool(g, x):
    need(3 <= x.rank <= 5 and not x.empty)
    if g.chance(0.2):
        op_type = g.choice(["GlobalAveragePool", "GlobalMaxPool"])
        return g.compute(op_type, x, shape=[*x.shape[:2], *[1] * (x.rank - 2)])
    if g.chance(0.25):
        x = zero_padded(g, g.add("Relu", x) if g.chance(0.6) else x)
    ceil, most = g.chance(0.3), g.chance(0.5)
    window, sizes = random_window(g, x, most, ceil)
    details = {"shape": [*x.shape[:2], *sizes], "ceil_mode": int(ceil), **window}
    if most:
        return g.add("MaxPool", x, **details)
    return g.compute("AveragePool", x, count_include_pad=g.randint(0, 1), **details)


@step(2)
def squeeze_and_excite(g, x):
    need_picture(x)
    ones = [1] * (x.rank - 2)
    mean = g.compute("GlobalAveragePool", x, shape=[*x.shape[:2], *ones])
    gate = convolve(g, mean, x.shape[1].fixed, 1, {"kernel_shape": ones}, ones)
    return g.compute("Mul", x, g.compute("Sigmoid", gate))


@step(1.5)
def resize(g, x):
    need(x.rank == 4 and not x.empty)
    factors = [1, 1, *g.choices([1, 2, 2, 4], k=2)]
    shape = list(map(Size.__mul__, x.shape, factors))
    if g.chance(0.5):
        details = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return g.add("Resize", x, None, number(g, factors), shape=shape, **details)
    return g.compute("Resize", x, None, number(g, factors), shape=shape, mode="linear")


@step(0.7)
def roi_align(g, x):
    need(x.rank == 4 and not x.empty)
    count = g.varying(1, 4)
    # On a grid, so that rounding does not decide how many samples a bin takes.
    starts = [np.abs(g.array([n, 2], "float32")) for n in count]
    boxes = g.input(
        [np.hstack([a, a + np.abs(g.array(a.shape, "float32")) * 4 + 1]) for a in starts]
    )
    images = g.input(
        [g.numbers.integers(0, x.shape[0].runs[r], count.runs[r]) for r in range(RUNS)]
    )
    height, width = g.choices([1, 2, 4], k=2)
    details = {
        "output_height": height,
        "output_width": width,
        "sampling_ratio": g.choice([0, 1, 2]),
    }
    return g.compute(
        "RoiAlign", x, boxes, images, shape=[count, x.shape[1], height, width], **details
    )


@step(0.7)
def weighted_sum(g, x):
    parts = [x, *(g.partner(x.shape) for _ in range(g.randint(1, 2)))]
    layers = [g.add("Unsqueeze", part, g.ints([-1]), shape=[*x.shape, 1]) for part in parts]
    return project(g, g.add("Concat", *layers, shape=[*x.shape, len(parts)], axis=-1), 1)


@step(1.5)
def einsum(g, x):
    need(x.rank > 0 and not x.empty)
    sizes = dict(zip("abcdef", x.shape)) | {"z": Size(g.randint(1, 9))}
    left = "abcdef"[: x.rank]
    right = "".join(g.sample([*left, "z"], g.randint(1, x.rank + 1)))
    summed = [letter for letter in right if letter in left and g.chance(0.5)]
    kept = sorted(set(left + right) - set(summed))
    g.shuffle(kept)
    other = g.partner([sizes[letter] for letter in right])
    depth = math.prod(max(sizes[letter]) for letter in summed)
    details = {"shape": [sizes[letter] for letter in kept], "gain": other.scale}
    y = g.compute("Einsum", x, other, equation=f"{left},{right}->{''.join(kept)}", **details)
    return g.compute("Div", y, number(g, depth**0.5))


def project(g, x, width):
    depth = x.shape[-1].fixed
    y = g.compute("MatMul", x, g.weights([depth, width], depth), shape=[*x.shape[:-1], width])
    return g.compute("Add", y, g.weights([width])) if g.chance(0.7) else y


@step(7)
def linear(g, x):
    need(x.rank > 0 and x.shape[-1].fixed)
    depth, width = x.shape[-1].fixed, g.channels()
    if x.rank < 2 or g.chance(0.6):
        return with_epilogue(g, project(g, x, width))
    rows = g.add("Flatten", x, shape=[math.prod(x.shape[:-1], start=Size(1)), depth], axis=-1)
    flip = g.chance(0.5)
    inputs = rows, g.weights([depth, width][:: -1 if flip else 1], depth), g.weights([width])
    details = {"transB": int(flip), "alpha": g.choice([1.0, 0.5]), "beta": g.choice([1.0, 2.0])}
    y = g.compute("Gemm", *inputs, shape=[rows.shape[0], width], **details)
    return with_epilogue(g, reshaped(g, y, [*sizes_of(g, x)[:-1], width], [*x.shape[:-1], width]))


def swapped(g, x):
    return permuted(g, x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])


@step(4, ("float32", "int32"))
def matmul(g, x):
    need(x.rank > 1 and not x.empty and max(x.shape[-1]) < 300)
    width = g.choice([x.shape[-2], x.shape[-1], Size(g.channels())])
    batch = [g.choice([size, size, Size(1)]) for size in x.shape[g.randint(0, x.rank - 2) : -2]]
    if g.chance(0.5):
        other = g.partner([*batch, x.shape[-1], width], x.dtype)
    else:
        other = swapped(g, g.partner([*batch, width, x.shape[-1]], x.dtype))
    y = g.compute("MatMul", x, other, shape=[*x.shape[:-1], width], gain=other.scale)
    if x.dtype != "float32":
        return g.add("Identity", y, gain=100)
    return g.compute("Div", y, number(g, max(x.shape[-1]) ** 0.5))


def attend(g, q, k, v):
    """Attention in one of its many spellings."""
    factor = 0.5 / max(q.shape[-1]) ** 0.5
    place = g.choice(["queries", "both", "scores"])
    if place != "scores":
        q = g.compute("Mul", q, number(g, factor if place == "queries" else factor**0.5))
    if place == "both":
        k = g.compute("Mul", k, number(g, factor**0.5))
    flip = g.chance(0.2)
    a, b = (k, q) if flip else (q, k)
    scores = g.compute("MatMul", a, swapped(g, b), shape=[*a.shape[:-1], b.shape[-2]])
    if place == "scores":
        scores = g.compute("Div", scores, number(g, 1 / factor))
    if g.chance(0.3):
        scores = g.compute("Add", scores, broadcast_partner(g, scores))
    fill = g.choice([None, None, -np.inf, np.finfo("float32").min, -3])
    if fill:
        inputs = broadcast_partner(g, scores, "bool"), scores, number(g, fill)
        scores = g.add("Where", *inputs, shape=scores.shape, dtype="float32")
    weights = g.compute("Softmax", scores, axis=-2 if flip != g.chance(0.05) else -1)
    if fill == -np.inf or g.chance(0.1):
        inputs = g.add("IsNaN", weights, dtype="bool"), number(g, 0), weights
        weights = g.add("Where", *inputs, dtype="float32")
    if flip:
        shape = [*q.shape[:-2], v.shape[-1], q.shape[-2]]
        return swapped(g, g.compute("MatMul", swapped(g, v), weights, shape=shape))
    return g.compute("MatMul", weights, v, shape=[*q.shape[:-1], v.shape[-1]])


@step(2.5)
def attention(g, x):
    need(x.rank > 1 and not x.empty and x.scale <= 4)
    keys = g.choice([x.shape[-2], Size(g.randint(1, 20)), g.varying(1, 40)])
    k = g.partner(replaced(x.shape, x.rank - 2, keys))
    v = g.partner([*x.shape[:-2], keys, g.choice([x.shape[-1], Size(g.channels())])])
    return attend(g, x, k, v)


@step(8)
def multi_head_attention(g, x):
    need(x.rank == 3 and x.shape[2].fixed and not x.empty and x.scale <= 4)
    heads, width = g.randint(1, 3), g.choice([3, 8, 16, 32, 64])
    outer = sizes_of(g, x)[:2]

    def head():
        y = project(g, x, heads * width)
        y = reshaped(g, y, [*outer, heads, width], [*x.shape[:2], heads, width])
        return permuted(g, y, [0, 2, 1, 3])

    y = permuted(g, attend(g, head(), head(), head()), [0, 2, 1, 3])
    return reshaped(g, y, [*outer, -1], [*x.shape[:2], heads * width])
