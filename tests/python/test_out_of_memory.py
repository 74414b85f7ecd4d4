"""Too little memory is an error that says how much was needed, and the engine goes on."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

import conrod
import small_models as models
from command import call, refusal
from small_models import parse
from toolchain import on_idle_gpu, run

# The first wants its memory for an output, and the second inside the arena.
GREEDY = {
    "output": "(float[1] x, int64[2] shape) => (y) { e = Expand(x, shape) y = Neg(e) }",
    "arena": """(float[1] x, int64[2] shape) => (y) {
        e = Expand(x, shape) s = Softmax(e) m = ReduceMax(s) y = Neg(m) }""",
}
SERVES_AGAIN = """if True:
    import sys
    import numpy as np
    import conrod
    from small_models import parse
    engine = conrod.build(parse(sys.argv[1]), sys.argv[2], threads=2)
    for side in (2, 10_000, 3, 10_000, 2):
        try:
            print(engine.run({"x": np.float32([1]), "shape": np.array([side, side])})["y"].size)
        except conrod.Error as error:
            print(str(error).splitlines()[0])
    """


def feed(side):
    return {"x": np.float32([1]), "shape": np.array([side, side])}


@pytest.mark.parametrize("name", GREEDY)
def test_a_run_that_wants_terabytes(name, device):
    engine = conrod.build(parse(GREEDY[name]), device)
    before = engine.run(feed(4))["y"]
    with pytest.raises(conrod.Error, match=r"out of (GPU )?memory: \d+\.\d TB more were needed"):
        engine.run(feed(1_000_000))
    np.testing.assert_array_equal(engine.run(feed(4))["y"], before)


def test_a_broadcast_that_would_take_hours_to_read_counts_as_memory():
    text = "(float[1] x, int64[2] shape) => (y) { e = Expand(x, shape) y = ReduceSum(e) }"
    with pytest.raises(conrod.Error, match="out of memory: 16.0 TB"):
        conrod.build(parse(text), "cpu").run(feed(2_000_000))


def test_a_run_that_wants_what_the_system_would_grant_and_then_kill_it_for():
    """Each of the two outputs would fit alone."""
    sizes = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    everything = 1024 * (int(sizes["MemTotal:"]) + int(sizes["SwapTotal:"]))
    text = "(float[1] x, int64[2] shape) => (y, z) { e = Expand(x, shape) y = Neg(e) z = Abs(e) }"
    with pytest.raises(conrod.Error, match=r"out of memory: .* more were needed, and .* are free"):
        conrod.build(parse(text), "cpu").run(feed(int((0.6 * everything / 4) ** 0.5)))


def check_serves_again(output, words):
    small, refused, other, refused_again, small_again = output.splitlines()
    assert (small.isdigit(), other.isdigit(), small_again) == (True, True, small)
    assert all(word in line for word in words for line in (refused, refused_again))


@pytest.mark.parametrize("name", GREEDY)
@pytest.mark.parametrize("limit", ["100MB", "0.1 G", "100000000"])
def test_the_user_caps_the_hosts_memory(name, limit):
    arguments = (sys.executable, "-c", SERVES_AGAIN, GREEDY[name], "cpu")
    result = run(*arguments, environment={"CONROD_MEMORY_LIMIT": limit}, cwd=Path(__file__).parent)
    check_serves_again(result.stdout, ["MB more were needed", "100.0 MB that CONROD_MEMORY_LIMIT"])


@pytest.mark.parametrize("name", GREEDY)
def test_the_system_refuses_memory(name):
    cap = """import resource
    held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (held + 200_000_000, resource.RLIM_INFINITY))
    for side"""
    script = SERVES_AGAIN.replace("for side", cap)
    result = run(sys.executable, "-c", script, GREEDY[name], "cpu", cwd=Path(__file__).parent)
    check_serves_again(result.stdout, ["MB more were needed, which the system refused"])


@pytest.mark.parametrize("name", GREEDY)
def test_a_small_card_serves_again(name, nvrtc):
    result = on_idle_gpu("-c", SERVES_AGAIN, GREEDY[name], "cuda", IDLE_GPU_MEGABYTES=100)
    check_serves_again(result.stdout, ["out of GPU memory", "MB more were needed", "of 100.0 MB"])


def test_the_memory_of_dead_outputs_is_free_for_any_engine():
    script = """if True:
    import numpy as np, conrod, oracle
    model = oracle.parse("(float[1] x, int64[1] n) => (y) { e = Expand(x, n) y = Neg(e) }")
    a, b = (conrod.build(model, "cpu") for _ in range(2))
    for engine, megabytes in ((a, 60), (b, 60), (a, 90)):
        print(engine.run({"x": np.float32([1]), "n": oracle.ints(megabytes * 250_000)})["y"][-1])"""
    limit = {"CONROD_MEMORY_LIMIT": "100MB"}
    result = run(sys.executable, "-c", script, environment=limit, cwd=Path(__file__).parent)
    assert result.stdout.split() == ["-1.0"] * 3


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_integer_products_build_without_widening_their_weights(dtype, scratch):
    step = """q{i}, s{i}, z{i} = DynamicQuantizeLinear(v{i})
        m{i} = MatMulInteger(q{i}, w{i}, z{i}) v{j} = Cast <to = 1> (m{i})"""
    nodes = " ".join(step.format(i=i, j=i + 1) for i in range(16))
    random = np.random.default_rng(0)
    weights = {f"w{i}": random.integers(0, 256, (1000, 1000)).astype(dtype) for i in range(16)}
    models.save(parse(f"(float[n,1000] v0) => (v16) {{ {nodes} }}", **weights), "m.onnx")
    if "portable" in conrod.inspect(conrod.build("m.onnx", "cpu")):
        pytest.skip("this processor multiplies bytes as floats")
    call("build", "m.onnx", "--device", "cpu", env=os.environ | {"CONROD_MEMORY_LIMIT": "40MB"})


def test_a_limit_that_is_no_number_is_explained(scratch):
    arguments = ("build", models.save(models.dense(), "m.onnx"), "--device", "cpu")
    error = refusal(*arguments, env=os.environ | {"CONROD_MEMORY_LIMIT": "plenty"})
    assert "CONROD_MEMORY_LIMIT is 'plenty'" in error
    call(*arguments, env=os.environ | {"CONROD_MEMORY_LIMIT": "1GiB"})
