"""A graph under construction, whose shapes are known for each of a few runs."""

import contextlib
import dataclasses
import math
import operator
import random

import numpy as np
from onnx import helper, numpy_helper

RUNS = 3
MOST_RANK = 6
OPSET = 20


class Size:
    """A number that may differ from run to run."""

    def __init__(self, runs):
        self.runs = (runs,) * RUNS if isinstance(runs, int) else tuple(runs)

    def map(self, function, other=0):
        return Size(map(function, self.runs, Size(other).runs))

    def __iter__(self):
        return iter(self.runs)

    def __eq__(self, other):
        return self.runs == Size(other).runs

    def __hash__(self):
        return hash(self.runs)

    def __add__(self, other):
        return self.map(operator.add, other)

    def __sub__(self, other):
        return self.map(operator.sub, other)

    def __mul__(self, other):
        return self.map(operator.mul, other)

    def __floordiv__(self, other):
        return self.map(operator.floordiv, other)

    @property
    def fixed(self):
        """Its value if every run has the same, or None."""
        return self.runs[0] if len(set(self.runs)) == 1 else None


def product(sizes):
    return math.prod(sizes, start=Size(1))


@dataclasses.dataclass(frozen=True)
class Value:
    name: str
    dtype: str
    shape: tuple
    # Roughly how large its elements get.
    scale: float = 2.0
    # Whether every engine must get the same bits, so that it is safe to compare or round.
    exact: bool = True

    @property
    def rank(self):
        return len(self.shape)

    @property
    def empty(self):
        return min(product(self.shape)) == 0


class UnfitError(Exception):
    """The step does not suit the value that it was given."""


def need(condition):
    if not condition:
        raise UnfitError


@dataclasses.dataclass(frozen=True)
class Step:
    function: object
    weight: float
    dtypes: tuple


STEPS = []
FLOAT = ("float32",)
NUMBERS = ("float32", "int32", "int64")
ANY = (*NUMBERS, "bool", "float16", "float64", "uint8")


def step(weight, dtypes=FLOAT):
    """Registers `function(graph, x)`, which adds nodes that use `x` and gives their result."""

    def register(function):
        STEPS.append(Step(function, weight, dtypes))
        return function

    return register


def describe(name, dtype, shape=None):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape)


class Graph(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes, self.inputs, self.initializers, self.values = [], [], [], []
        self.feeds = [{} for _ in range(RUNS)]
        # Most graphs are small and quick. A few are large enough to fill tiles and threads.
        self.large = self.chance(0.06)
        self.most_elements = 600_000 if self.large else 30_000
        # A graph that keeps to a few kinds of step tries their combinations far more often.
        tastes = self.choice([[1], [0, 1, 5], [0.001] * 5 + [1]])
        self._weights = {step: step.weight * self.choice(tastes) + 1e-6 for step in STEPS}
        # The share of sizes that the model leaves open though they never change.
        self._vagueness = self.choice([0, 0, 0, 0.5])
        # The steps that are under way, one within another.
        self.depth = 0
        self._names = 0
        self._symbols = {}

    def chance(self, probability):
        return self.random() < probability

    def channels(self):
        wide = (48, 64, 96, 100, 128, 192, 257)
        narrow = (1, 2, 3, 4, 5, 8, 8, 12, 16, 16, 24, 32, 40, 64)
        return self.choice(wide if self.large and self.chance(0.7) else narrow)

    def name(self, stem):
        self._names += 1
        return f"{stem}{self._names}"

    def axis(self, x):
        need(x.rank > 0)
        return self.randrange(x.rank)

    def spelled(self, axis, rank):
        """The axis, counted from either end."""
        return axis - rank if self.chance(0.3) else axis

    def varying(self, low, high):
        """A size between two others, both included."""
        return Size(low).map(self.randint, high)

    def array(self, shape, dtype):
        """Floats are multiples of 1/8, which every float type holds."""
        if dtype == "bool":
            return np.asarray(self.numbers.random(shape) < 0.6)
        numbers = self.numbers.integers(0 if dtype == "uint8" else -16, 17, shape)
        return np.asarray(numbers / 8 if dtype.startswith("float") else numbers, dtype)

    def constant(self, array, dtype=None):
        array = np.asarray(array, dtype)
        self.initializers.append(numpy_helper.from_array(array, self.name("c")))
        return Value(self.initializers[-1].name, array.dtype.name, tuple(map(Size, array.shape)))

    def ints(self, numbers):
        return self.constant(numbers, "int64")

    def weights(self, shape, fan_in=1):
        need(math.prod(shape) <= self.most_elements)
        array = self.numbers.standard_normal(shape) / math.sqrt(fan_in)
        if self.chance(0.08):
            return self.input([np.float32(array)] * RUNS, exact=False)
        return self.constant(array, "float32")

    def input(self, arrays, exact=True):
        """A graph input that takes one of `arrays` in each run."""
        shape = tuple(map(Size, zip(*(array.shape for array in arrays))))
        value = Value(self.name("x"), arrays[0].dtype.name, shape, exact=exact)
        self.inputs.append(
            describe(
                value.name,
                value.dtype,
                [self._declare(s, value.dtype == "float32" and exact) for s in shape],
            )
        )
        for feed, array in zip(self.feeds, arrays):
            feed[value.name] = array
        return value

    def _declare(self, size, vague):
        if size.fixed is not None and not (vague and self.chance(self._vagueness)):
            return size.fixed
        if size not in self._symbols or self.chance(0.2):
            self._symbols[size] = self.name("n")
        return self._symbols[size]

    def given(self, size, shape=()):
        """An int64 input that holds `size`."""
        return self.input([np.full(shape, number, "int64") for number in size])

    def fresh(self, shape, dtype="float32"):
        """Random data, as a constant or an input."""
        shape = [Size(size) for size in shape]
        need(max(product(shape)) <= self.most_elements)
        if all(size.fixed is not None for size in shape) and self.chance(0.6):
            return self.constant(self.array([size.fixed for size in shape], dtype))
        return self.input([self.array([s.runs[run] for s in shape], dtype) for run in range(RUNS)])

    def partner(self, shape, dtype="float32", exact=False):
        """A value of this type: if it can be, one that the graph already computes."""
        found = [
            v
            for v in self.values
            if (v.shape, v.dtype) == (tuple(shape), dtype) and v.exact >= exact
        ]
        return self.choice(found) if found and self.chance(0.75) else self.fresh(shape, dtype)

    def node(self, op_type, inputs, outputs=1, **attributes):
        """Adds a node and gives the names of its outputs."""
        names = [self.name("v") for _ in range(outputs)]
        inputs = [x.name if x else "" for x in inputs]
        self.nodes.append(helper.make_node(op_type, inputs, names, **attributes))
        return names

    def add(self, op_type, *inputs, shape=None, dtype=None, exact=None, gain=1, **attributes):
        """Adds a node whose result is like its first input, except as the arguments say."""
        shape = inputs[0].shape if shape is None else tuple(map(Size, shape))
        need(len(shape) <= MOST_RANK and max(product(shape)) <= self.most_elements)
        present = [x for x in inputs if x]
        return Value(
            self.node(op_type, inputs, **attributes)[0],
            dtype or inputs[0].dtype,
            shape,
            gain * max(x.scale for x in present),
            all(x.exact for x in present) if exact is None else exact,
        )

    def compute(self, op_type, *inputs, **details):
        """As `add`, for an operator that rounds floats."""
        return self.add(op_type, *inputs, exact=inputs[0].dtype != "float32", **details)

    def size_of(self, x, axis):
        """The size of an axis, as a vector of one element."""
        if x.shape[axis].fixed is not None and self.chance(0.8):
            return self.ints([x.shape[axis].fixed])
        if self.chance(0.5):
            return self.add(
                "Shape", x, shape=[1], dtype="int64", exact=True, start=axis, end=axis + 1
            )
        whole = self.add("Shape", x, shape=[x.rank], dtype="int64", exact=True)
        return self.add("Gather", whole, self.ints([axis]), shape=[1])

    def vector(self, parts):
        """Joins numbers and vectors of one element."""
        parts = [self.ints([part]) if isinstance(part, int) else part for part in parts]
        return self.add("Concat", *parts, shape=[len(parts)], axis=0) if parts else self.ints([])

    def advance(self, x, accept=lambda result: True):
        """Applies a random step to `x`, or gives `x` if none is found that `accept` likes."""
        steps = [step for step in STEPS if x.dtype in step.dtypes]
        for chosen in self.choices(steps, [self._weights[step] for step in steps], k=12):
            marks = [(part, len(part)) for part in (self.nodes, self.values, self.inputs)]
            with contextlib.suppress(UnfitError), self._nested():
                result = self._tame(chosen.function(self, x))
                if accept(result):
                    self.values.append(result)
                    return result
            for part, length in marks:
                del part[length:]
        return x

    @contextlib.contextmanager
    def _nested(self):
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1

    def _tame(self, x):
        """Keeps numbers small enough that neither rounding nor overflow decides a result."""
        if x.scale <= 12 or x.dtype not in NUMBERS:
            return x
        if x.dtype == "float32":
            return dataclasses.replace(self.compute("Tanh", x), scale=1)
        return dataclasses.replace(self.add("Mod", x, self.constant(7, x.dtype)), scale=2)

    def subgraph(self, inputs, body):
        """A graph that takes `inputs` and gives what `body()` does. It sees outer values."""
        outer = self.nodes, self.values
        self.nodes, self.values = [], list(self.values)
        try:
            results = [self.add("Identity", result) for result in body()]
            inputs = [describe(x.name, x.dtype, [None] * x.rank) for x in inputs]
            outputs = [describe(x.name, x.dtype, [None] * x.rank) for x in results]
            return helper.make_graph(self.nodes, self.name("g"), inputs, outputs), results
        finally:
            self.nodes, self.values = outer

    def model(self, outputs):
        """The part of the graph that `outputs` need."""
        wanted = {x.name for x in outputs}
        nodes = []
        for node in reversed(self.nodes):
            if wanted.intersection(node.output):
                nodes.append(node)
                wanted.update(_names_read(node))
        graph = helper.make_graph(
            nodes[::-1],
            "random",
            [x for x in self.inputs if x.name in wanted],
            [describe(x.name, x.dtype) for x in outputs],
            [x for x in self.initializers if x.name in wanted],
        )
        return helper.make_model(
            graph, ir_version=9, opset_imports=[helper.make_opsetid("", OPSET)]
        )


def _names_read(node):
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _names_read(inner)


def replaced(shape, axis, *sizes):
    return (*shape[:axis], *map(Size, sizes), *shape[axis + 1 :])
