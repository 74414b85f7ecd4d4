"""Steps with subgraphs."""

import dataclasses

import numpy as np

from .graph import NUMBERS, Size, Value, need, replaced, step


def wander(g, x, accept):
    for _ in range(g.randint(0, 3)):
        x = g.advance(x, accept)
    return x


def wander_in_place(g, x):
    """Random steps that keep the type of `x`, and then its numbers small."""
    y = wander(g, x, lambda y: (y.dtype, y.shape) == (x.dtype, x.shape))
    return g.compute("Tanh", y) if x.dtype == "float32" else g.add("Mod", y, g.constant(5, x.dtype))


def argument(g, like, **changes):
    """An input of a subgraph, which later trips fill with rounded numbers."""
    return dataclasses.replace(like, name=g.name("a"), exact=like.dtype != "float32", **changes)


def condition(g, x):
    """A Bool scalar, and whether it holds in each run."""
    if x.rank == 0 or g.chance(0.5):
        holds = [g.chance(0.5) for _ in Size(0)]
        return g.input(list(map(np.array, holds))), holds
    axis = g.axis(x)
    bound = g.choice(x.shape[axis].runs)
    op_type, test = g.choice([("Equal", bound.__eq__), ("Less", bound.__gt__)])
    flag = g.add(op_type, g.size_of(x, axis), g.ints(bound), dtype="bool")
    return flag, list(map(test, x.shape[axis]))


@step(2.5, NUMBERS)
def branch(g, x):
    need(g.depth < 3)
    flag, holds = condition(g, x)

    def body():
        return [wander(g, x, lambda y: (y.dtype, y.rank) == (x.dtype, x.rank))]

    (then, [a]), (otherwise, [b]) = g.subgraph([], body), g.subgraph([], body)
    [name] = g.node("If", [flag], then_branch=then, else_branch=otherwise)
    shape = tuple(Size(map(int, np.where(holds, p.runs, q.runs))) for p, q in zip(a.shape, b.shape))
    return Value(name, x.dtype, shape, max(a.scale, b.scale), a.exact and b.exact)


def loop_over(g, x, trips, body, outputs):
    """Adds a Loop that carries `x` through `body(trip, carried)`, and stops in one of two ways."""
    trip, flag = Value(g.name("a"), "int64", ()), Value(g.name("a"), "bool", ())
    carried = argument(g, x)
    limit = g.ints(trips.fixed) if trips.fixed is not None else g.given(trips)
    by_condition = min(trips) > 0 and g.chance(0.3)

    def whole_body():
        go_on = (
            g.add("Less", g.add("Add", trip, g.ints(1)), limit, dtype="bool")
            if by_condition
            else flag
        )
        return [go_on, *body(trip, carried)]

    graph, results = g.subgraph([trip, flag, carried], whole_body)
    inputs = g.ints(2**63 - 1) if by_condition else limit, g.constant(True), x
    names = g.node("Loop", inputs, outputs, body=graph)
    return [
        dataclasses.replace(
            y, name=name, exact=carried.exact and y.exact, scale=max(x.scale, y.scale)
        )
        for name, y in zip(names, results[1:])
    ]


def random_trips(g, least):
    return g.varying(least, 3) if g.chance(0.6) else Size(g.randint(least, 3))


@step(1.5, NUMBERS)
def loop(g, x):
    need(g.depth < 3)
    stacks = g.chance(0.5)
    trips = random_trips(g, int(stacks))

    def body(trip, carried):
        g.values.append(trip)
        y = wander_in_place(g, carried)
        return [y, g.advance(y)] if stacks else [y]

    last, *stacked = loop_over(g, x, trips, body, 1 + stacks)
    if not stacks:
        return last
    g.values.append(last)
    return g.add("Identity", stacked[0], shape=[trips, *stacked[0].shape])


@step(0.7, NUMBERS)
def growing_loop(g, x):
    need(g.depth < 3)
    axis, trips = g.axis(x), random_trips(g, 0)

    def body(_, carried):
        return [g.add("Concat", carried, wander_in_place(g, x), axis=axis)]

    [last] = loop_over(g, x, trips, body, 1)
    return g.add("Identity", last, shape=replaced(x.shape, axis, x.shape[axis] * (trips + 1)))


@step(0.7)
def scan(g, x):
    axis = g.axis(x)
    need(g.depth < 3 and not x.empty and max(x.shape[axis]) <= 5)
    start = g.partner(replaced(x.shape, axis))
    state, item = argument(g, start), argument(g, x, shape=start.shape)

    def body():
        return [wander_in_place(g, g.compute("Add", state, item))] * 2

    graph, _ = g.subgraph([state, item], body)
    details = {
        "scan_input_axes": [axis],
        "scan_output_axes": [axis],
        "scan_input_directions": [g.randint(0, 1)],
    }
    names = g.node("Scan", [start, x], 2, body=graph, num_scan_inputs=1, **details)
    return dataclasses.replace(x, name=names[1], exact=False)
