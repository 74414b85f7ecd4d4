"""Small files that ask for much. Each is refused, or served, in little memory."""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import conrod
from command import CONROD, refusal
from hostile_models import GREEDY, ONE, REFUSED, calls, chain, graph, nested, sharing, sparse, write
from oracle import assert_same, ints

MOST_MEMORY = 500_000_000
# A child's peak counts its parent's memory, so a small process stands between.
WEIGHING = """if True:
    import resource, subprocess, sys
    status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL, timeout=120)
    print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    """


def run(model, **feed):
    return conrod.build(model, device="cpu").run(feed)["y"]


def outcome(*arguments):
    """The status and the errors of a call, which must stay small."""
    line = [sys.executable, "-S", "-c", WEIGHING, CONROD, *arguments]
    result = subprocess.run(line, capture_output=True, text=True, errors="replace")
    status, kilobytes = map(int, result.stdout.split())
    assert kilobytes << 10 < MOST_MEMORY
    return status, result.stderr


def save(model):
    write(model, Path())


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


def test_weights_may_share_their_bytes(tmp_path):
    assert_same(run(write(sharing(24), tmp_path), x=ONE), ONE)


def test_an_engine_is_tuned_for_only_so_many_shapes():
    shapes = [{"x": (size,)} for size in range(1, 1026)]
    with pytest.raises(conrod.Error, match="1025 sets of shapes were given, and 1024 are the most"):
        conrod.build(graph("y = Neg(x)", "float[n] x"), "cpu", shapes=shapes)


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


@pytest.mark.parametrize("trips", [255, 256, 1000])
def test_the_rows_of_a_long_loop_keep_their_order(trips):
    loop = """y = Loop(n, "") <body = g (int64 i, bool c) => (d, row)
              { d = Identity(c) row = Mul(i, x) }>"""
    got = run(graph(loop, "int64 n, int64[2] x"), n=np.array(trips), x=ints(1, -2))
    assert_same(got, np.outer(np.arange(trips), [1, -2]))


@pytest.mark.parametrize("count", [64, 65, 2000])
def test_a_split_by_many_lengths_that_only_a_run_knows(count):
    engine = conrod.build(
        graph("y = SplitToSequence(x, s)", f"float[n] x, int64[{count}] s"), "cpu"
    )
    lengths = np.arange(count) % 3
    x = np.arange(lengths.sum(), dtype=np.float32)
    assert_same(engine.run({"x": x, "s": lengths})["y"], np.split(x, lengths.cumsum()[:-1]))
    with pytest.raises(conrod.Error, match=f"the parts hold {x.size} elements, but the axis has 1"):
        engine.run({"x": x[:1], "s": lengths})


def sampled_boxes(mode, count):
    return graph(
        f'y = RoiAlign<mode = "{mode}", sampling_ratio = 1000000>(x, boxes, images)',
        "float[1,1,2,2] x",
        boxes=np.ones((count, 4), np.float32),
        images=np.zeros(count, np.int64),
    )


SLOW = {
    "box": sampled_boxes("max", 4),
    "boxes": sampled_boxes("avg", 100_000),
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


def test_json_counts_against_the_memory_limit(scratch, monkeypatch):
    with zipfile.ZipFile("e", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conrod.json", "[" + "0," * 30_000_000 + "0]")
    monkeypatch.setenv("CONROD_MEMORY_LIMIT", "100MB")
    status, errors = outcome("inspect", "e")
    assert status == 1
    assert errors.startswith("error: out of memory")


def test_members_of_an_archive_may_not_share_their_bytes(scratch):
    np.savez_compressed("x.npz", x=np.zeros(1 << 22, np.float32))
    with zipfile.ZipFile("x.npz", "a") as archive:
        archive.comment = b"changed, so that the directory is written again"
        archive.filelist *= 1000
    save(graph("y = Relu(x)", "float[n] x"))
    status, errors = outcome("run", "model.onnx", "--input", "x.npz")
    assert status == 1
    assert "its members overlap" in errors
