"""Small files that ask for much. Each is refused, or served, in little memory."""

import subprocess
import sys
import zipfile

import numpy as np
import pytest
from onnx import helper, numpy_helper

import conrod
from command import CONROD, refusal
from oracle import assert_same, ints, parse

ONE = np.ones(1, np.float32)
MOST_MEMORY = 500_000_000
# A child's peak counts its parent's memory, so a small process stands between.
WEIGHING = """if True:
    import resource, subprocess, sys
    status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL, timeout=120)
    print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    """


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


def run(model, **feed):
    return conrod.build(model, device="cpu").run(feed)["y"]


def outcome(*arguments):
    """The status and the errors of a call, which must stay small."""
    line = [sys.executable, "-S", "-c", WEIGHING, CONROD, *arguments]
    result = subprocess.run(line, capture_output=True, text=True, errors="replace")
    status, kilobytes = map(int, result.stdout.split())
    assert kilobytes << 10 < MOST_MEMORY
    return status, result.stderr


def deep_file():
    """Protobuf's own library will not write so deep a message."""

    def field(number, content):
        size, length = len(content), b""
        while size >= 128:
            size, length = size >> 7, length + bytes([size & 127 | 128])
        return bytes([number << 3 | 2]) + length + bytes([size]) + content

    content = b""
    for _ in range(5000):
        content = field(1, field(5, field(6, content)))
    return b"\x08\x08" + field(7, content) + field(8, b"\x10\x15")


def sparse(count):
    model = graph("y = Add(x, w)")
    values, places = numpy_helper.from_array(ONE, "w"), numpy_helper.from_array(ints(3))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [count]))
    return model


def many_nodes():
    content = b"\x0a\x00" * 1_000_001
    return b"\x08\x08\x3a\x82\x89\x7a" + content + b"\x42\x02\x10\x15"


def growing_loops():
    """Each loop's value grows, so each is lowered twice for each lowering of the one around it."""
    loop = """v{i} = Loop(n, , x) <body = g{i} (int64 t{i}, bool c{i}, float[] a{i}) => (d{i}, w{i})
              {{ d{i} = Identity(c{i}) {inner} w{i} = Concat<axis = 0>(a{i}, v{j}) }}>"""
    text = nested(24, loop.replace("n, ,", 'n, "",'), "v{i} = Neg(x)")
    return graph(text, "float[1] x, int64 n")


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
    "many nodes": (many_nodes, "more than 1000000 nodes"),
    "growing loops": (growing_loops, "the most for its size"),
    "many items": (many_items, "the most for its size"),
    "rank": (lambda: graph(chain("{b} = Unsqueeze({a}, k)", 128), k=ints(0)), "129 axes"),
    "doubling rank": (
        lambda: graph(chain("{b} = Gather({a}, {a})", 40), "int64[1,1] x"),
        "128 are the most",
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


def save(model):
    with open("model.onnx", "wb") as file:
        file.write(model if isinstance(model, bytes) else model.SerializeToString())


@pytest.mark.parametrize("name", REFUSED)
def test_a_model_past_a_limit_is_refused_by_every_command(name, scratch):
    make, cause = REFUSED[name]
    save(make())
    for command in (
        ["build", "--device", "cpu", "-o", "out"],
        ["inspect"],
        ["simplify", "-o", "o"],
    ):
        status, errors = outcome(*command, "model.onnx")
        assert status == 1
        assert cause in errors
    assert outcome("check", "model.onnx")[0] == 1


@pytest.mark.parametrize("name", GREEDY)
def test_what_is_too_large_to_fold_is_left_to_the_run(name, scratch, monkeypatch):
    save(GREEDY[name]())
    assert outcome("build", "model.onnx", "--device", "cpu", "-o", "out")[0] == 0
    assert outcome("check", "model.onnx")[0] == outcome("inspect", "model.onnx")[0] == 0
    monkeypatch.setenv("CONROD_MEMORY_LIMIT", "100MB")
    for command in (["bench", "out"], ["simplify", "model.onnx", "-o", "out.onnx"]):
        status, errors = outcome(*command, "--device", "cpu")
        assert status == 1
        assert "out of memory" in errors


def test_many_small_folds_add_up_and_the_rest_is_computed_by_the_run(scratch):
    steps = chain("{b} = Add({a}, k)", 4001, "r")
    model = graph(f"r = Range(a, n, k) {steps}", a=np.int64(0), n=np.int64(65536), k=np.int64(1))
    save(model)
    assert outcome("build", "model.onnx", "--device", "cpu", "-o", "out")[0] == 0
    assert_same(conrod.load("out", device="cpu").run({"x": ONE})["y"], np.arange(65536) + 4001)


def test_models_just_inside_the_limits_run():
    assert_same(run(calls(100), x=ONE), -ONE)
    assert run(sparse(1 << 20), x=ONE).sum() == (1 << 20) + 1
    deepest = f"{chain('{b} = Unsqueeze({a}, k)', 127).replace('y =', 'u =')} y = Squeeze(u)"
    assert_same(run(graph(deepest, k=ints(0)), x=ONE), ONE[0])


def test_nested_loops_are_unrolled_only_so_far():
    loop = """v{i} = Loop(n, "", k)
              <body = g{i} (int64 t{i}, bool c{i}, float[1] a{i}) => (d{i}, w{i})
              {{ d{i} = Identity(c{i}) {inner} w{i} = Max(a{i}, v{j}) }}>"""
    model = graph(nested(12, loop, "v{i} = Neg(k)"), n=np.int64(32), k=ONE)
    with pytest.raises(conrod.Error, match="time limit"):
        conrod.build(model, device="cpu").run({"x": ONE}, timeout=0.1)


def test_sizes_whose_formulas_would_explode_are_worked_out_by_the_run():
    squares = chain("q{i} = Mul({a}, {a}) p{i} = Add(q{i}, s) {b} = Mod(p{i}, m)", 60, "s")
    want = 5
    for _ in range(60):
        want = (want * want + 5) % 1009
    model = graph(f"s = Shape(x) {squares}", "float[n] x", m=ints(1009))
    assert_same(run(model, x=np.ones(5, np.float32)), ints(want))

    # Each round keeps the length of 5, but only a run can tell.
    step = (
        "h{i} = Slice({a}, z, e, z, two) c{i} = Concat<axis = 0>({a}, h{i}) {b} = Slice(c{i}, z, e)"
    )
    model = graph(chain(step, 200), "float[n] x", z=ints(0), e=ints(5), two=ints(2))
    x = np.arange(5, dtype=np.float32)
    assert_same(run(model, x=x), x)


def test_parts_lowered_at_run_time_nest_only_so_deep():
    step = "n{i} = NonZero({a}) s{i} = Squeeze(n{i}) {b} = Add(s{i}, k)"
    x = ints(1, 1)
    assert_same(run(graph(chain(step, 90), "int64[2] x", k=ints(1)), x=x), ints(1, 2))
    with pytest.raises(conrod.Error, match="more than 100 nodes in a row"):
        run(graph(chain(step, 300), "int64[2] x", k=ints(1)), x=x)


LONG = {
    "maps": ("{b} = Sin({a})", 200_000),
    "kernels": ("{b} = Softmax<axis = 0>({a})", 20_000),
    "views": ("r{i} = Transpose({a}) {b} = Reshape(r{i}, shape)", 20_000),
    "joins": ("j{i} = Concat<axis = 0>({a}, x) {b} = Slice(j{i}, one, three)", 10_000),
}


@pytest.mark.parametrize("name", LONG)
def test_a_long_chain_needs_little_stack(name, scratch):
    step, count = LONG[name]
    save(graph(chain(step, count), "float[2,3] x", shape=ints(2, 3), one=ints(1), three=ints(3)))
    np.save("x.npy", np.arange(6, dtype=np.float32).reshape(2, 3))
    command = f"ulimit -s 512 && '{CONROD}' run model.onnx --device cpu --input x.npy -o y.npy"
    subprocess.run(command, shell=True, check=True, timeout=300, capture_output=True)
    assert np.isfinite(np.load("y.npy")).all()


def test_an_arena_too_crowded_to_pack_tightly_keeps_its_values_apart():
    """Values of two sizes, each of which lives for several steps."""
    step = """s{i} = Softmax({a}) w{i} = Concat<axis = 0>(s{i}, {a}) l{i} = LogSoftmax(w{i})
              m{i} = ReduceMax(l{i}) c{i} = CumSum(s{i}, zero) e{i} = Add(c{i}, m{i})
              {b} = Sub(x, e{i})"""
    x = want = np.linspace(0, 1, 100, dtype=np.float32)
    for _ in range(2000):
        s = np.exp(want) / np.exp(want).sum()
        w = np.concatenate([s, want])
        want = x - (np.cumsum(s) + w.max() - np.log(np.exp(w).sum()))
    assert_same(run(graph(chain(step, 2000), "float[100] x", zero=np.int64(0)), x=x), want)


SLOW = {
    "box": graph(
        "y = RoiAlign<sampling_ratio = 1000000>(x, boxes, images)",
        "float[1,1,2,2] x",
        boxes=np.ones((4, 4), np.float32),
        images=ints(0, 0, 0, 0),
    ),
    "pool": graph(
        "w = Tile(x, n) y = AveragePool<kernel_shape = [1, 100000]>(w)",
        "float[1,1,2,2] x",
        n=ints(1, 1, 1, 5_000_000),
    ),
}


@pytest.mark.parametrize("name", SLOW)
def test_a_time_limit_ends_an_operator_that_an_attribute_makes_endless(name):
    engine = conrod.build(SLOW[name], device="cpu")
    with pytest.raises(conrod.Error, match="time limit"):
        engine.run({"x": np.ones((1, 1, 2, 2), np.float32)}, timeout=0.1)


def test_json_may_nest_only_so_deep(scratch):
    deep = '{"size": ' + "[" * 200_000 + "]" * 200_000 + "}"
    (scratch / "deep.json").write_text(deep)
    save(graph("y = Relu(x)", "float[1,3,4,4] x"))
    for option in ("--preprocess", "--labels"):
        assert "nests more than 100" in refusal("run", "model.onnx", option, "deep.json")
    with zipfile.ZipFile("deep.conrod", "w") as archive:
        archive.writestr("conrod.json", deep.replace("size", "pins"))
    assert "nests more than 100" in refusal("inspect", "deep.conrod")


def test_members_of_an_archive_may_not_share_their_bytes(scratch):
    np.savez_compressed("x.npz", x=np.zeros(1 << 22, np.float32))
    with zipfile.ZipFile("x.npz", "a") as archive:
        archive.comment = b"changed, so that the directory is written again"
        archive.filelist *= 1000
    save(graph("y = Relu(x)", "float[n] x"))
    status, errors = outcome("run", "model.onnx", "--input", "x.npz")
    assert status == 1
    assert "its members overlap" in errors
