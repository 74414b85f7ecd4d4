"""Seeded models from x to y, in which a GPU can run two steps as one kernel."""

import random
from dataclasses import dataclass

import numpy as np
import onnx

from layer_models import noise
from small_models import parse

# From `c` to `a`. The sigmoid is not zero where its input is, which shows up wrong padding.
ACTIVATIONS = [
    "{a} = Relu({c})",
    "{a} = Sigmoid({c})",
    "{a} = HardSwish({c})",
    "{a}_gate = Sigmoid({c}) {a} = Mul({c}, {a}_gate)",
    "{a} = PRelu({c}, {a}_slopes)",
]


@dataclass
class Case:
    model: onnx.ModelProto
    #: The kernels that its plan should have.
    kernels: set[str]
    #: The shapes to run it on. It is tuned for the first.
    shapes: list[tuple[int, ...]]


class Layers:
    def __init__(self, seed, axes):
        self.random, self.ones = random.Random(seed), [1] * axes
        self.lines, self.weights = [], {}

    def conv(self, source, name, channels, depth, kernel=None, **attributes):
        kernel = kernel or self.ones
        scale = (depth * np.prod(kernel)) ** -0.5
        self.weights[f"{name}_w"] = noise(channels, depth, *kernel, scale=scale)
        inputs = [source, f"{name}_w"]
        if self.random.random() < 0.8:
            self.weights[f"{name}_b"] = np.roll(noise(channels), len(self.lines))
            inputs.append(f"{name}_b")
        text = ", ".join(f"{k} = {v}" for k, v in ({"kernel_shape": kernel} | attributes).items())
        self.lines.append(f"{name} = Conv <{text}> ({', '.join(inputs)})")

    def activate(self, source, name, channels):
        self.lines.append(self.random.choice(ACTIVATIONS).format(c=source, a=name))
        if "PRelu" in self.lines[-1]:
            self.weights[f"{name}_slopes"] = noise(channels, *self.ones, scale=0.3)

    def model(self, *sizes):
        header = f"(float[{','.join(map(str, sizes))}] x) => (float y)"
        model = parse(f"{header} {{ {' '.join(self.lines)} }}", **self.weights)
        model.graph.output[0].type.tensor_type.ClearField("shape")
        return model


def expansion(seed):
    """A pointwise convolution and a depthwise one. With an odd seed, the picture's size is free."""
    axes = 1 if seed % 5 == 4 else 2
    layers = Layers(seed, axes)
    draw = layers.random.choice
    depth, channels = draw([8, 24, 32, 72, 160]), draw([8, 40, 96, 144])
    kernel = [draw([2, 3, 3, 5, 7])] * axes if seed % 3 else [draw([1, 3, 4]), 3][-axes:]
    dilations = [draw([1, 1, 1, 2]) for _ in kernel]
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]
    window = {
        "strides": [min(draw([1, 1, 2, 3]), size) for size in kernel],
        "dilations": dilations,
        "pads": [draw([0, span // 2, span // 2, span + 1]) for span in 2 * spans],
    }
    layers.conv("x", "wide", channels, depth)
    layers.activate("wide", "expanded", channels)
    layers.conv("expanded", "slid", channels, 1, kernel, group=channels, **window)
    layers.activate("slid", "a", channels)
    layers.conv("a", "y", 8, channels)

    def sides():
        return [span + draw([0, 4, 11, 26, 45]) for span in spans]

    tuned = sides()
    shapes = [
        (batch, depth, *(sides() if seed % 2 else tuned)) for batch in (1, 3, 9 if seed % 4 else 48)
    ]
    model = layers.model("n", depth, *(["h", "w"][:axes] if seed % 2 else tuned))
    return Case(model, {"expand"}, [(2, depth, *tuned), *shapes])


def excitation(seed):
    """Squeeze and excitation, and the projection after it."""
    layers = Layers(seed, 2)
    draw = layers.random.choice
    channels, hidden = [(32, 8), (104, 5), (240, 10), (672, 28), (296, 48), (72, 100)][seed]
    columns, sides = draw([16, 27, 112, 200]), (draw([3, 7, 20]), draw([5, 14]))
    layers.conv("x", "features", channels, columns)
    layers.lines.append("means = GlobalAveragePool(features)")
    layers.conv("means", "squeezed", hidden, channels)
    layers.activate("squeezed", "hidden", hidden)
    layers.conv("hidden", "excited", channels, hidden)
    layers.lines.append("gates = Sigmoid(excited) gated = Mul(gates, features)")
    layers.conv("gated", "projected", columns, channels)
    layers.lines.append("y = Add(projected, x)" if seed % 2 else "y = Relu(projected)")
    shapes = [(batch, columns, *sides) for batch in ((2, 1, 37) if seed < 4 else (70, 3))]
    return Case(layers.model("n", columns, *sides), {"bottleneck", "prologue"}, shapes)


def adapter(_):
    """The same two kernels for products. The formula between the layers is NaN for a sum of 0."""
    weights = {
        "first": noise(40, 136, scale=0.16),
        "down": noise(136, 12, scale=0.02),
        "offsets": 3 + noise(12, scale=0.1),
        "up": noise(12, 136, scale=0.3),
        "last": noise(136, 50, scale=0.09),
    }
    body = """f = MatMul(x, first) d = MatMul(f, down) e = Add(d, offsets) s = Sign(e) q = Div(e, s)
              u = MatMul(q, up) g = Sigmoid(u) m = ReduceMean(g, rows) p = Mul(f, m)
              y = MatMul(p, last)"""
    model = parse(
        f"(float[n,5,40] x) => (float[n,5,50] y) {{ {body} }}", rows=np.array([1]), **weights
    )
    return Case(model, {"bottleneck", "prologue"}, [(2, 5, 40), (7, 5, 40), (3000, 5, 40)])


def halves(_):
    """An expansion in a model that is written in float16."""
    weights = {
        "w": noise(48, 16, 1, 1, scale=0.25),
        "b": noise(48),
        "filters": noise(48, 1, 3, 3, scale=0.3),
    }
    body = """h = Cast <to = 10> (x) c = Conv(h, w, b) e = Relu(c)
              d = Conv <group = 48, auto_pad = "SAME_UPPER", strides = [2, 2]> (e, filters)
              y = Cast <to = 1> (d)"""
    text = f"(float[n,16,rows,columns] x) => (float[n,48,?,?] y) {{ {body} }}"
    model = parse(text, **{name: value.astype(np.float16) for name, value in weights.items()})
    return Case(model, {"expand"}, [(2, 16, 19, 20), (1, 16, 8, 33), (0, 16, 5, 5)])


JOINTS = {
    f"{make.__name__}_{seed}": (make, seed)
    for make, count in ((expansion, 16), (excitation, 6), (adapter, 1), (halves, 1))
    for seed in range(count)
}


def joint_case(name):
    make, seed = JOINTS[name]
    return make(seed)
