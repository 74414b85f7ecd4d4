"""Runs inside the caller's stream capture, plugins on the run's stream, and NVTX ranges."""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import conrod
from small_models import floats, parse
from toolchain import EXAMPLES, SOURCES, built, compile_plugin, custom, on_idle_gpu, run, tool

SCRIPT = Path(__file__).with_name("idle_streams.py")


@pytest.fixture
def _idle_gpu(no_gpu):
    built("libconrod.so.1")
    if "NVRTC" not in conrod._native.nvidia.paths():
        pytest.skip("NVRTC is not installed")


@pytest.mark.usefixtures("_idle_gpu")
@pytest.mark.parametrize(
    "case",
    [
        "a_capture_gets_only_kernels_and_keeps_its_memory",
        "a_run_that_needs_the_host_is_refused_before_it_spoils_the_capture",
        "a_librarys_kernel_gets_the_stream_and_device_memory",
        "a_python_kernel_is_ordered_with_the_streams_that_it_uses",
        "an_engine_calls_the_driver_without_the_gil_from_build_to_end",
        "an_output_is_handed_over_without_the_gil",
        "an_output_can_be_dropped_while_its_engine_frees_memory",
    ],
)
def test_on_the_idle_gpu(case, tmp_path):
    on_idle_gpu(SCRIPT, case, compile_plugin(SOURCES / "plugin.c", tmp_path))


@pytest.mark.usefixtures("_idle_gpu")
@pytest.mark.parametrize(
    ("nodes", "sizes"),
    [
        ("p = MatMul(x, a) s = Softmax(p) y = MatMul(s, b)", [4 * 11, 4 * 11, 4 * 3]),
        # The keys and the places of the best 7 in each of 79 runs are scratch inside one step.
        ("e = Tile(x, many) y, i = TopK(e, k)", [4 * 7 * 79, 8 * 7 * 79]),
    ],
)
def test_exact_memory_gives_each_tensor_an_allocation_of_its_size(nodes, sizes):
    def allocations(exact):
        done = on_idle_gpu(SCRIPT, "print_allocations", nodes, CONROD_EXACT_MEMORY=exact)
        return Counter(map(int, done.stdout.split()))

    assert allocations("1") >= Counter(sizes)
    assert not allocations("").keys() & sizes


@pytest.mark.usefixtures("_idle_gpu")
def test_a_profiler_sees_the_nodes_names(tmp_path):
    headers = Path(tool("nvcc")).resolve().parents[1] / "include"
    profiler = compile_plugin(SOURCES / "profiler.c", tmp_path, "-isystem", headers)
    lines = on_idle_gpu(SCRIPT, "two_named_nodes", NVTX_INJECTION64_PATH=profiler).stderr
    assert lines.splitlines()[-4:] == ["push first", "pop", "push second", "pop"]


@pytest.fixture(scope="module")
def capture(gpu, tmp_path_factory):
    program = tmp_path_factory.mktemp("capture") / "capture"
    folder = built("libconrod.so").parent
    linking = ("-L", folder, "-lconrod", "-Xlinker", f"-rpath={folder}")
    run(tool("nvcc"), "-I", conrod.get_include(), SOURCES / "capture.cu", *linking, "-o", program)
    return lambda *arguments: [float(line) for line in run(program, *arguments).stdout.split()]


def network():
    text = """(float[2,16,8,8] x) => (float[2,16,8,8] y) {
        c = Conv <pads = [1, 1, 1, 1]> (x, w) r = Relu(c) p = MatMul(r, m) y = Softmax(p) }"""
    return parse(text, w=floats(16, 16, 3, 3) / 12, m=floats(8, 8) / 3)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("fp16", 3e-3)])
def test_a_program_captures_a_run(capture, precision, tolerance, tmp_path):
    (tmp_path / "model.onnx").write_bytes(network().SerializeToString())
    errors = capture(tmp_path / "model.onnx", precision)
    assert len(errors) == 10
    assert all(error <= tolerance for error in errors), errors


def test_a_program_captures_a_plugins_kernel(capture, scratch):
    run(sys.executable, EXAMPLES / "plugins" / "model.py")
    errors = capture(
        "snake.onnx", "fp32", compile_plugin(EXAMPLES / "plugins" / "snake.cu", scratch)
    )
    assert len(errors) == 10
    assert all(error <= 1e-5 for error in errors), errors


def test_pytorch_captures_a_run(gpu):
    torch = pytest.importorskip("torch")
    engine, judge = (conrod.build(network(), device=device) for device in (gpu, "cpu"))
    x, y = torch.zeros(2, 2, 16, 8, 8, device=gpu)
    engine.run({"x": x}, out={"y": y})
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        engine.run({"x": x}, out={"y": y}, stream=torch.cuda.current_stream().cuda_stream)
    for seed in range(3):
        given = floats(2, 16, 8, 8, seed=seed)
        x.copy_(torch.from_numpy(given))
        graph.replay()
        np.testing.assert_allclose(y.cpu(), judge.run({"x": given})["y"], atol=1e-5)


@pytest.mark.parametrize("own_stream", [False, True])
def test_a_python_kernel_on_any_stream(gpu, own_stream):
    torch = pytest.importorskip("torch")

    @conrod.operator("test::Slow", "T[...] -> T[...]", device="cuda")
    def slow(x, stream):
        chosen = torch.cuda.Stream() if own_stream else torch.cuda.ExternalStream(stream)
        with torch.cuda.stream(chosen):
            x = torch.from_dlpack(x)
            torch.cuda._sleep(10_000_000)
            return x + 1

    text = "(float[n] x) => (float[n] y) { r = Relu(x) s = test.Slow(r) y = Neg(s) }"
    engine = conrod.build(custom(text), device=gpu)
    for seed in range(4):
        x = floats(1 << 20, seed=seed)
        np.testing.assert_array_equal(engine.run({"x": x})["y"], -(np.maximum(x, 0) + 1))
