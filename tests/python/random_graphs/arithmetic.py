"""Steps that compute: elementwise functions, reductions and norms."""

import dataclasses

import numpy as np
from onnx import helper, numpy_helper

from .graph import ANY, FLOAT, NUMBERS, Size, need, replaced, step
from .movement import sizes_of


def number(g, value):
    return g.constant(value, "float32")


def broadcast_partner(g, x, dtype=None, exact=False):
    """A value that broadcasts to the shape of `x`."""
    shape = x.shape
    if g.chance(0.55):
        # Some sizes are 1 in some runs only.
        kept = [
            g.choice([size, size, Size(1), Size(1), size.map(g.choice([min, max]), 1)])
            for size in shape
        ]
        flickering = [Size(g.choice([1, n]) for n in size) for size in shape]
        shape = [b if g.chance(0.05) else a for a, b in zip(kept, flickering)]
        shape = [a if min(size) > 0 else size for a, size in zip(shape, x.shape)]
        shape = shape[g.randint(0, x.rank) :]
    return g.partner(shape, dtype or x.dtype, exact)


@step(8)
def activation(g, x):
    kind = g.choice(["Relu", "Relu", "Clip", "Silu", "smooth", "smooth", "PRelu"])
    if kind == "Relu":
        return g.add("Relu", x)
    if kind == "Clip":
        return g.add("Clip", x, number(g, g.choice([0, -1])), number(g, g.choice([1, 6])))
    if kind == "Silu":
        return g.compute("Mul", x, g.compute("Sigmoid", x))
    if kind == "PRelu":
        return g.compute("PRelu", x, g.fresh(x.shape[-1:]), gain=2)
    smooth = "Sigmoid Tanh Erf Gelu Softplus Softsign HardSwish HardSigmoid LeakyRelu Elu Selu Mish"
    return g.compute(g.choice([*smooth.split(), "Sin", "Cos", "Atan"]), x)


@step(1.5)
def on_positive_numbers(g, x):
    positive = g.compute("Add", g.add("Abs", x), number(g, 0.5))
    kind = g.choice(["Sqrt", "Log", "Reciprocal", "Pow", "Div", "Exp"])
    if kind == "Pow":
        return g.compute("Pow", positive, number(g, g.choice([2, 0.5, -1, 1, 1.5])), gain=x.scale)
    if kind == "Div":
        return g.compute("Div", broadcast_partner(g, x), positive, shape=x.shape, gain=2)
    return g.compute(kind, g.add("Neg", positive) if kind == "Exp" else positive)


@step(10, NUMBERS)
def binary(g, x):
    op_type = g.choice(["Add", "Add", "Add", "Sub", "Mul", "Mul", "Min", "Max"])
    other = broadcast_partner(g, x)
    operands = g.sample([x, other], 2)
    if op_type in ("Min", "Max"):
        return g.add(op_type, *operands, shape=x.shape)
    gain = min(x.scale, other.scale) if op_type == "Mul" else 1.5
    return g.compute(op_type, *operands, shape=x.shape, gain=gain)


@step(2, NUMBERS)
def with_plain_number(g, x):
    op_type, value = g.choice(
        [("Mul", 1), ("Add", 0), ("Sub", 1), ("Div", 3), ("Div", -2), ("Mul", 2)]
    )
    if g.chance(0.5):
        return g.compute(op_type, x, g.constant(value, x.dtype), gain=2)
    fill = numpy_helper.from_array(np.array([value], x.dtype))
    shape = g.vector(sizes_of(g, x))
    filled = g.add("ConstantOfShape", shape, shape=x.shape, dtype=x.dtype, value=fill)
    return g.compute(op_type, x, filled, gain=2)


@step(2, NUMBERS)
def with_size(g, x):
    """Arithmetic on a size, which then joins the data."""
    size = g.size_of(x, g.axis(x))
    for _ in range(g.randint(0, 3)):
        op_type = g.choice(["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"])
        size = g.add(op_type, size, g.ints(g.choice([-7, -3, -2, 1, 2, 3, 5])))
    small = g.add("Mod", size, g.ints(5), fmod=g.randint(0, 1))
    return g.compute("Add", x, cast(g, dataclasses.replace(small, scale=4), x.dtype), gain=1.5)


@step(1.5, NUMBERS)
def unary(g, x):
    steep = ["Sign", *(["Floor", "Ceil", "Round"] if x.dtype == "float32" else [])]
    return g.add(g.choice(["Neg", "Abs", "Identity", *(steep if x.exact else [])]), x)


@step(3, NUMBERS)
def compare(g, x):
    need(x.exact)
    op_type = g.choice(["Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"])
    return g.add(op_type, x, broadcast_partner(g, x, exact=True), dtype="bool")


@step(12, ("bool",))
def logic(g, x):
    op_type = g.choice(["Not", "And", "Or", "Xor"])
    return g.add(op_type, x, *([] if op_type == "Not" else [broadcast_partner(g, x)]))


@step(20, ("bool",))
def choose_by(g, x):
    sides = [broadcast_partner(g, x, "float32") for _ in range(2)]
    return g.add("Where", x, *sides, dtype="float32")


@step(2, NUMBERS)
def where(g, x):
    sides = g.sample([x, broadcast_partner(g, x)], 2)
    return g.add("Where", broadcast_partner(g, x, "bool"), *sides, shape=x.shape, dtype=x.dtype)


def cast(g, x, dtype):
    return g.add("Cast", x, dtype=dtype, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


@step(2.5, NUMBERS)
def change_type(g, x):
    dtype = g.choice(ANY) if x.exact else "float64"
    # What a negative float becomes is not defined.
    return cast(g, g.add("Abs", x) if dtype == "uint8" else x, dtype)


@step(15, tuple(dtype for dtype in ANY if dtype not in FLOAT))
def to_float(g, x):
    return dataclasses.replace(
        cast(g, x, "float32"), scale=max(x.scale, 2 if "float" in x.dtype else 12)
    )


@step(5, NUMBERS)
def reduce(g, x):
    axes = g.sample(range(x.rank), g.axis(x) + 1)[: g.choice([1, 1, 2, 6])]
    keep = g.chance(0.6)
    shape = [1 if i in axes else s for i, s in enumerate(x.shape) if keep or i not in axes]
    kinds = [
        "Sum",
        "Max",
        "Min",
        *(["Mean", "Mean", "L2", "LogSumExp"] if x.dtype in FLOAT else []),
    ]
    kind = g.choice(kinds)
    need(not x.empty)
    inputs = x, g.ints([g.spelled(axis, x.rank) for axis in axes])
    if kind in ("Max", "Min"):
        return g.add(f"Reduce{kind}", *inputs, shape=shape, keepdims=keep)
    count = np.prod([max(x.shape[axis]) for axis in axes])
    need(kind != "Sum" or count < 200)
    gain = {"Sum": count, "L2": count**0.5}.get(kind, 1)
    return g.compute(f"Reduce{kind}", *inputs, shape=shape, keepdims=keep, gain=gain)


@step(1.5, ("float32", "int32"))
def arg_extreme(g, x):
    axis = g.axis(x)
    need(x.exact and not x.empty)
    details = {"axis": axis, "select_last_index": g.randint(0, 1), "gain": max(x.shape[axis])}
    shape = replaced(x.shape, axis, 1)
    return g.add(g.choice(["ArgMax", "ArgMin"]), x, shape=shape, dtype="int64", **details)


@step(1.5, NUMBERS)
def top_k(g, x):
    axis = g.axis(x)
    need(not x.empty)
    k = g.varying(1, x.shape[axis]) if g.chance(0.4) else Size(g.randint(1, min(x.shape[axis])))
    count = g.ints([k.fixed]) if k.fixed else g.given(k, [1])
    names = g.node("TopK", [x, count], 2, axis=axis, largest=g.randint(0, 1))
    best = dataclasses.replace(x, name=names[0], shape=replaced(x.shape, axis, k))
    if x.exact and g.chance(0.5):
        g.values.append(best)
        return dataclasses.replace(best, name=names[1], dtype="int64", scale=max(x.shape[axis]))
    return best


@step(1, NUMBERS)
def running_sum(g, x):
    axis = g.axis(x)
    need(max(x.shape[axis]) < 200)
    details = {"exclusive": g.randint(0, 1), "reverse": g.randint(0, 1)}
    return g.compute("CumSum", x, g.ints(axis), gain=max(*x.shape[axis], 1), **details)


@step(3)
def softmax(g, x):
    axis = g.choice([g.axis(x), x.rank - 1])
    need(not x.empty)
    if g.chance(0.7):
        return g.compute(g.choice(["Softmax", "Softmax", "LogSoftmax"]), x, axis=axis)
    along = g.ints([axis]), g.ints([g.choice([axis, axis, g.axis(x)])])
    powers = g.compute("Exp", g.compute("Sub", x, g.add("ReduceMax", x, along[g.chance(0.1)])))
    return g.compute("Div", powers, g.compute("ReduceSum", powers, along[0]))


# Large, so that nearly equal elements do not magnify the last bits.
EPSILON = 0.125


@step(3)
def layer_norm(g, x):
    axis = g.choice([g.axis(x), x.rank - 1, x.rank - 1])
    need(not x.empty)
    if g.chance(0.5):
        affine = [g.fresh(x.shape[axis:]) for _ in range(g.randint(1, 2))]
        return g.compute("LayerNormalization", x, *affine, gain=2, axis=axis, epsilon=EPSILON)
    axes = g.ints(g.choice([[axis], range(axis, x.rank)]))
    if g.chance(0.7):
        x = g.compute("Sub", x, g.compute("ReduceMean", x, axes))
    squares = g.compute("Mul", x, x) if g.chance(0.5) else g.compute("Pow", x, number(g, 2))
    spread = g.compute("Add", g.compute("ReduceMean", squares, axes), number(g, EPSILON))
    if g.chance(0.5):
        return g.compute("Div", x, g.compute("Sqrt", spread))
    return g.compute("Mul", x, g.compute("Reciprocal", g.compute("Sqrt", spread)))


@step(3)
def channel_norm(g, x):
    need(x.rank > 2 and x.shape[1].fixed and not x.empty)
    scale, bias, mean = (g.fresh(x.shape[1:2]) for _ in range(3))
    if g.chance(0.3):
        return g.compute("InstanceNormalization", x, scale, bias, gain=2, epsilon=EPSILON)
    variance = number(g, g.numbers.uniform(1, 3, x.shape[1].fixed))
    return g.compute("BatchNormalization", x, scale, bias, mean, variance, gain=2)


@step(1.5)
def spelled_gelu(g, x):
    def times(a, b):
        return g.compute("Mul", *g.sample([a, b], 2), shape=x.shape)

    if g.chance(0.5):
        curve = g.compute("Erf", g.compute("Div", x, number(g, g.choice([2**0.5, 2**0.5, 1.5]))))
    else:
        cube = g.compute("Pow", x, number(g, 3)) if g.chance(0.5) else times(times(x, x), x)
        inner = g.compute("Add", x, times(cube, number(g, g.choice([0.044715, 0.044715, 0.05]))))
        curve = g.compute("Tanh", times(inner, number(g, (2 / np.pi) ** 0.5)))
    gate = g.compute("Add", curve, number(g, 1))
    a, b, c = g.sample([x, gate, number(g, g.choice([0.5, 0.5, 0.75]))], 3)
    return times(times(a, b), c)
