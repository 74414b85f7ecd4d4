"""Small files that ask for much. `benchmarks.reliability` times their refusals."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from oracle import ints, parse

ONE = np.ones(1, np.float32)
WEIGHTS_FILE, WEIGHTS_BYTES = "weights.bin", 1 << 20


def write(model, folder):
    """Gives the model's path."""
    (folder / WEIGHTS_FILE).write_bytes(bytes(WEIGHTS_BYTES))
    path = folder / "model.onnx"
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


def field(number, content):
    size, length = len(content), b""
    while size >= 128:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def encoded(graph):
    return b"\x08\x08" + field(7, graph) + field(8, b"\x10\x15")


def graph(body, inputs="float[1] x", functions="", **weights):
    model = parse(f"({inputs}) => (float y) {{ {body} }}", functions=functions, **weights)
    model.graph.output[0].type.Clear()
    return model


def chain(step, count, first="x"):
    """`step` makes {b} of {a}. Its other names end in {i}."""
    names = [first, *(f"t{i}" for i in range(1, count)), "y"]
    return " ".join(step.format(a=names[i], b=names[i + 1], i=i) for i in range(count))


def functions(bodies):
    header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    return " ".join(f"{header} f{i} (a) => (b) {{ {body} }}" for i, body in enumerate(bodies))


def calls(depth, body="b = local.f{0}(a)"):
    bodies = [*(body.format(i + 1) for i in range(depth - 1)), "b = Neg(a)"]
    return graph("y = local.f0(x)", functions=functions(bodies))


def nested(depth, wrap, core):
    """`wrap` puts {inner} inside a node that makes v{i} of it, where {inner} makes v{j}."""
    text = core.format(i=depth)
    for i in reversed(range(depth)):
        text = wrap.format(inner=text, i=i, j=i + 1)
    return text + " y = Identity(v0)"


def deep_file():
    """Protobuf's own library will not write so deep a message."""
    content = b""
    for _ in range(5000):
        content = field(1, field(5, field(6, content)))
    return encoded(content)


def sparse(count):
    model = graph("y = Add(x, w)")
    values, places = numpy_helper.from_array(ONE, "w"), numpy_helper.from_array(ints(3))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [count]))
    return model


def many_axes():
    shape = field(2, field(1, b"") * 10_000_000)
    return encoded(field(13, field(2, field(1, shape))))


def sharing(count, size=WEIGHTS_BYTES - 4, location=lambda _: WEIGHTS_FILE):
    """Each weight lies at an odd byte, and so is copied."""
    model = graph(f"s = Sum(x, {', '.join(f'w{i}' for i in range(count))}) y = ReduceMax(s)")
    for i in range(count):
        weight = model.graph.initializer.add(name=f"w{i}", data_type=1, dims=[size // 4])
        weight.data_location = onnx.TensorProto.EXTERNAL
        weight.external_data.add(key="location", value=location(i))
        weight.external_data.add(key="offset", value="1")
    return model


def growing_loops():
    """Each loop's value grows, so each is lowered twice for each lowering of the one around it."""
    loop = """v{i} = Loop(n, , x) <body = g{i} (int64 t{i}, bool c{i}, float[] a{i}) => (d{i}, w{i})
              {{ d{i} = Identity(c{i}) {inner} w{i} = Concat<axis = 0>(a{i}, v{j}) }}>"""
    text = nested(24, loop.replace("n, ,", 'n, "",'), "v{i} = Neg(x)")
    return graph(text, "float[1] x, int64 n")


def greedy_calls():
    """Within the limit on nodes, but each call is hundreds of operations."""
    doubling = [f"t = local.f{i + 1}(a) b = local.f{i + 1}(t)" for i in range(17)]
    greedy = "s = SplitToSequence(a) c = ConcatFromSequence<axis = 0>(s) b = Sin(c)"
    return graph("y = local.f0(x)", "float[500] x", functions([*doubling, greedy]))


def many_items():
    split = " ".join(f"a{i} = Add(x, k{i}) s{i} = SplitToSequence(a{i})" for i in range(100))
    join = " ".join(f"j{i} = ConcatFromSequence<axis = 0>(s{i})" for i in range(100))
    return graph(
        f"{split} {join} y = Sum({', '.join(f'j{i}' for i in range(100))})",
        "float[60000] x",
        **{f"k{i}": ONE * i for i in range(100)},
    )


REFUSED = {
    "deep file": (deep_file, "nest more than 100 deep"),
    "deep calls": (lambda: calls(20_000), "nest more than 100 deep"),
    "recursion": (
        lambda: graph("y = local.f0(x)", functions=functions(["t = local.f0(a) b = local.f0(t)"])),
        "a function that calls itself",
    ),
    "doubling calls": (
        lambda: calls(60, "t = local.f{0}(a) b = local.f{0}(t)"),
        "more than 1000000 nodes",
    ),
    "calls of a greedy function": (greedy_calls, "the most for its size"),
    "many nodes": (lambda: encoded(field(1, b"") * 1_000_001), "more than 1000000 nodes"),
    "many inputs": (lambda: encoded(field(11, b"") * 5_000_000), "1000000 declared tensors"),
    "many axes": (many_axes, "more than 2000000 axes"),
    "shared weights": (lambda: sharing(5000), "more than 64 times over"),
    "many names of a file": (
        lambda: sharing(1000, 4, lambda i: "./" * i + WEIGHTS_FILE),
        "more than 64 times over",
    ),
    "growing loops": (growing_loops, "the most for its size"),
    "many items": (many_items, "the most for its size"),
    "rank": (lambda: graph(chain("{b} = Unsqueeze({a}, k)", 128), k=ints(0)), "129 axes"),
    "doubling rank": (
        lambda: graph(chain("{b} = Gather({a}, {a})", 40), "int64[1,1] x"),
        "128 are the most",
    ),
    "long shape": (lambda: graph("y = Reshape(x, n)", "float[1] x, int64[60000] n"), "60000 axes"),
    "huge resize": (
        lambda: graph('y = Resize(x, "", "", n)', n=ints((1 << 63) - 2)),
        "too large",
    ),
    "huge input": (lambda: graph("y = Relu(x)", "float[0,1099511627775,1024] x"), "too large"),
    "huge tile": (
        lambda: graph("y = Tile(x, k)", "float[2,2] x", k=ints(1 << 30, 1 << 30)),
        "too large",
    ),
    "doubling to overflow": (
        lambda: graph(chain("{b} = Concat<axis = 0>({a}, {a})", 70, "k"), k=ONE),
        "too large",
    ),
    "sparse": (lambda: sparse(1 << 38), "once dense"),
}

# These are valid, so they build. Their runs take more memory than there is.
GREEDY = {
    "doubling": lambda: graph(chain("{b} = Concat<axis = 0>({a}, {a})", 38, "k"), k=ONE),
    "tiling": lambda: graph(chain("{b} = Tile({a}, n)", 19, "k"), k=ints(1, 2), n=ints(4)),
    "filled": lambda: graph("y = ConstantOfShape(n)", n=ints(1 << 38)),
    "range": lambda: graph("y = Range(a, n, d)", a=np.int64(0), n=np.int64(1 << 38), d=np.int64(1)),
    "resize": lambda: graph('y = Resize<mode = "cubic">(k, "", "", n)', k=ONE, n=ints(1 << 38)),
    "dft": lambda: graph("y = DFT(k, n)", k=ONE.reshape(1, 1, 1), n=np.int64(1_000_003)),
    "window": lambda: graph(
        "y = MaxPool<kernel_shape = [2147483647], pads = [2147483646, 0]>(k)",
        k=np.ones((1, 1, 1), np.float64),
    ),
    "texts": lambda: graph(
        chain("{b} = StringConcat({a}, {a})", 40, "k"), k=np.array(["ab"], object)
    ),
    "copied text": lambda: graph(
        "y = Expand(k, n)", k=np.array(["a" * 100_000], object), n=ints(60_000)
    ),
}
