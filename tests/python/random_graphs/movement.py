"""Steps that move elements about: views, joins, gathers and scatters."""

import dataclasses

import numpy as np

from .graph import ANY, NUMBERS, RUNS, Size, need, product, replaced, step

WIDELY_SUPPORTED = (*NUMBERS, "float64", "uint8")


def permuted(g, x, order):
    return g.add("Transpose", x, shape=[x.shape[axis] for axis in order], perm=order)


def reshaped(g, x, parts, shape):
    return g.add("Reshape", x, g.vector(parts), shape=shape, allowzero=int(x.empty))


def sizes_of(g, x):
    return [g.size_of(x, axis) for axis in range(x.rank)]


@step(7, ANY)
def transpose(g, x):
    need(x.rank > 1)
    inner = list(range(2, x.rank))
    shuffled = g.sample(range(x.rank), x.rank)
    return permuted(
        g, x, g.choice([shuffled, shuffled, [0, *inner, 1], [0, x.rank - 1, *range(1, x.rank - 1)]])
    )


@step(3, ANY)
def merge_axes(g, x):
    first = g.axis(x)
    end = g.randint(first + 1, x.rank)
    parts = sizes_of(g, x)
    merged = parts[first]
    for part in parts[first + 1 : end]:
        merged = g.add("Mul", merged, part)
    parts[first:end] = [-1 if not x.empty and g.chance(0.5) else merged]
    return reshaped(g, x, parts, [*x.shape[:first], product(x.shape[first:end]), *x.shape[end:]])


@step(3, ANY)
def split_axis(g, x):
    axis = g.axis(x)
    factors = [f for f in (2, 3, 4, 5, 8) if all(size % f == 0 for size in x.shape[axis])]
    need(factors)
    factor = g.choice(factors)
    parts = sizes_of(g, x)
    rest = -1 if not x.empty and g.chance(0.5) else g.add("Div", parts[axis], g.ints(factor))
    way = g.choice([1, -1])
    parts[axis : axis + 1] = [factor, rest][::way]
    return reshaped(g, x, parts, replaced(x.shape, axis, *[factor, x.shape[axis] // factor][::way]))


@step(1, ANY)
def reshape_like(g, x):
    others = [v for v in g.values if product(v.shape) == product(x.shape) and v.shape != x.shape]
    need(others)
    other = g.choice(others)
    return reshaped(g, x, sizes_of(g, other), other.shape)


@step(2, ANY)
def unsqueeze(g, x):
    axis = g.randint(0, x.rank)
    shape = [*x.shape[:axis], 1, *x.shape[axis:]]
    return g.add("Unsqueeze", x, g.ints([g.spelled(axis, x.rank + 1)]), shape=shape)


@step(3, ANY)
def squeeze(g, x):
    axis = g.axis(x)
    need(x.shape[axis] == 1)
    return g.add("Squeeze", x, g.ints([g.spelled(axis, x.rank)]), shape=replaced(x.shape, axis))


@step(3, ANY)
def expand(g, x):
    axis = g.axis(x)
    need(x.shape[axis] == 1)
    other = g.choice(g.values)
    along = g.axis(other)
    parts = [g.size_of(other, along), *[1] * (x.rank - axis - 1)]
    return g.add("Expand", x, g.vector(parts), shape=replaced(x.shape, axis, other.shape[along]))


@step(0.7, WIDELY_SUPPORTED)
def tile(g, x):
    need(x.rank > 0)
    repeats = [g.choice([1, 1, 2, 3]) for _ in x.shape]
    return g.add("Tile", x, g.ints(repeats), shape=map(Size.__mul__, x.shape, repeats))


@step(6, ANY)
def slice_axes(g, x):
    axes = g.sample(range(x.rank), min(g.choice([1, 1, 2]), g.axis(x) + 1))
    shape, bounds = list(x.shape), []
    for axis in axes:
        size = min(x.shape[axis])
        start, end = g.choice([0, g.randint(-size, size // 2)]), g.randint(-1, size + 1)
        stride = g.choice([1, 1, 1, 1, 2, 3, -1, -2])
        if stride < 0:
            start, end = g.choice([-1, size // 2]), g.choice([-(2**63), 0])
        elif g.chance(0.5):
            end = 2**63 - 1
        bounds.append((start, end, axis, stride))
        shape[axis] = Size(len(range(n)[start:end:stride]) for n in x.shape[axis])
    need(min(product(shape)) > 0 or g.chance(0.1))
    return g.add("Slice", x, *map(g.ints, zip(*bounds)), shape=shape)


@step(1, ANY)
def slice_at_run_time(g, x):
    axis = g.axis(x)
    start = g.varying(0, x.shape[axis] // 2)
    end = g.varying((start + 1).map(min, x.shape[axis]), x.shape[axis])
    inputs = g.given(start, [1]), g.given(end, [1]), g.ints([axis])
    return g.add("Slice", x, *inputs, shape=replaced(x.shape, axis, end - start))


@step(2.5, ANY)
def split(g, x):
    axis = g.axis(x)
    need(min(x.shape[axis]) > 1)
    first = g.choice([min(x.shape[axis]) // 2, g.randint(1, min(x.shape[axis]) - 1)])
    sizes = g.vector([first, g.add("Sub", g.size_of(x, axis), g.ints(first))])
    parts = [
        dataclasses.replace(x, name=name, shape=replaced(x.shape, axis, size))
        for name, size in zip(
            g.node("Split", [x, sizes], 2, axis=axis), [first, x.shape[axis] - first]
        )
    ]
    g.shuffle(parts)
    g.values.append(parts[0])
    return parts[1]


@step(7, ANY)
def concat(g, x):
    axis = 1 if x.rank > 2 and g.chance(0.5) else g.axis(x)

    def fits(v):
        return (v.dtype, v.rank, replaced(v.shape, axis)) == (
            x.dtype,
            x.rank,
            replaced(x.shape, axis),
        )

    parts = [x]
    for _ in range(g.choice([1, 1, 2, 3])):
        if g.chance(0.15):
            parts.append(g.fresh(replaced(x.shape, axis, g.randint(0, 4)), x.dtype))
        elif g.chance(0.5) and g.depth < 3:
            parts.append(g.advance(x, fits))
        else:
            parts.append(g.choice([x, *filter(fits, g.values)]))
    g.shuffle(parts)
    shape = replaced(x.shape, axis, sum((part.shape[axis] for part in parts), Size(0)))
    return g.add("Concat", *parts, shape=shape, axis=g.spelled(axis, x.rank))


@step(2, WIDELY_SUPPORTED)
def pad(g, x):
    need(x.rank > 0 and not x.empty)
    mode = g.choice(["constant", "constant", "edge", "reflect", "wrap"])
    lowest = -1 if mode == "constant" else 0
    pads = [
        g.randint(lowest if min(size) > 2 else 0, min(2, min(size) - 1)) if g.chance(0.5) else 0
        for size in x.shape * 2
    ]
    shape = [size + before + after for size, before, after in zip(x.shape, pads, pads[x.rank :])]
    fill = g.fresh([], x.dtype) if g.chance(0.5) else None
    return g.add("Pad", x, g.ints(pads), fill, shape=shape, mode=mode)


def indices(g, size, shape):
    """Valid indices into an axis of `size`."""
    need(min(size) > 0)
    shape = [Size(s) for s in shape]
    dtype = g.choice(["int64", "int32"])
    if all(s.fixed is not None for s in shape) and g.chance(0.5):
        return g.constant(
            g.numbers.integers(-min(size), min(size), [s.fixed for s in shape]), dtype
        )
    return g.input(
        [
            np.asarray(g.numbers.integers(-n, n, [s.runs[run] for s in shape]), dtype)
            for run, n in enumerate(size)
        ]
    )


@step(3, ANY)
def gather(g, x):
    axis = g.axis(x)
    size = x.shape[axis]
    if g.chance(0.2):
        limit = g.add("Squeeze", g.size_of(x, axis), shape=[])
        chosen = g.add("Range", g.ints(0), limit, g.ints(2), shape=[(size + 1) // 2])
    elif g.chance(0.3):
        chosen = g.ints(range(g.choice([0, 1, -min(size)]), min(size))[:: g.choice([1, 2, -1])])
    else:
        chosen = indices(g, size, g.choice([[], [], [1], [3], [2, 2], [g.varying(1, 4)]]))
    return g.add("Gather", x, chosen, shape=replaced(x.shape, axis, *chosen.shape), axis=axis)


@step(1, ANY)
def gather_elements(g, x):
    axis = g.axis(x)
    chosen = indices(g, x.shape[axis], replaced(x.shape, axis, g.randint(1, 4)))
    return g.add("GatherElements", x, chosen, shape=chosen.shape, axis=axis)


def coordinates(g, sizes, count):
    """`count` different places among the first axes of a tensor."""
    room = [min(size) for size in sizes]
    need(count <= np.prod(room))
    runs = [
        np.stack(np.unravel_index(g.sample(range(np.prod(room)), count), room), -1)
        for _ in range(RUNS)
    ]
    return g.ints(runs[0]) if g.chance(0.5) else g.input(runs)


@step(0.7, ANY)
def gather_nd(g, x):
    depth, count = g.axis(x) + 1, g.randint(1, 4)
    return g.add(
        "GatherND", x, coordinates(g, x.shape[:depth], count), shape=[count, *x.shape[depth:]]
    )


@step(1, NUMBERS)
def scatter_nd(g, x):
    depth, count = g.axis(x) + 1, g.randint(1, 3)
    updates = g.partner((Size(count), *x.shape[depth:]), x.dtype)
    return g.add("ScatterND", x, coordinates(g, x.shape[:depth], count), updates)


@step(1, NUMBERS)
def scatter_elements(g, x):
    axis = g.axis(x)
    reduction = g.choice(["none", "add", "max", "min"])
    count = 1 if reduction == "none" else g.randint(1, 3)
    chosen = indices(g, x.shape[axis], replaced(x.shape, axis, count))
    updates = g.partner(chosen.shape, x.dtype)
    return g.compute("ScatterElements", x, chosen, updates, gain=2, axis=axis, reduction=reduction)


@step(1.5, ANY)
def select_by_mask(g, x):
    axis = g.axis(x)
    masks = [g.array([size], "bool") for size in x.shape[axis]]
    count = Size(int(mask.sum()) for mask in masks)
    need(min(count) > 0 or g.chance(0.3))
    shape = replaced(x.shape, axis, count)
    if g.chance(0.4):
        return g.add("Compress", x, g.input(masks), shape=shape, axis=axis)
    found = g.add("NonZero", g.input(masks), shape=[1, count], dtype="int64")
    chosen = g.add("Squeeze", found, g.ints([0]), shape=[count])
    return g.add("Gather", x, chosen, shape=shape, axis=axis)


@step(0.5, ("float32", "int64"))
def triangle(g, x):
    need(x.rank > 1)
    return g.add("Trilu", x, g.ints(g.randint(-1, 1)), upper=g.randint(0, 1))


@step(1)
def depth_to_space(g, x):
    need(x.rank == 4 and (x.shape[1].fixed or 1) % 4 == 0 and not x.empty)
    n, c, h, w = x.shape
    shape = [n, c // 4, h * 2, w * 2]
    return g.add("DepthToSpace", x, shape=shape, blocksize=2, mode=g.choice(["DCR", "CRD"]))
