"""Whole scripts, as they were written for each release of TensorRT, on each kind of memory."""

# ruff: noqa: F811
import ctypes
import os
import subprocess
import sys

import numpy as np
import pytest

import conrod
import conrod.tensorrt as trt
from oracle import onnxruntime_for
from small_models import floats, save
from tensorrt_support import (  # noqa: F401
    EXPLICIT_BATCH,
    Job,
    assert_near,
    classifier,
    infer,
    lookup,
    memory,
    positives,
    reshaper,
)

LOGGER = trt.Logger(trt.Logger.WARNING)
IMAGES = floats(4, 16, 8, 8)
(SCORES,) = onnxruntime_for(classifier())({"image": IMAGES})


def allocate_buffers(engine, memory):
    """After the helper that came with TensorRT's samples."""
    return [
        memory.empty(
            trt.volume(engine.get_binding_shape(binding))
            * engine.max_batch_size
            * np.dtype(trt.nptype(engine.get_binding_dtype(binding))).itemsize
        )
        for binding in engine
    ]


@pytest.mark.parametrize("batch", ["1", "n"])
@pytest.mark.parametrize("release", ["5", "10"])
def test_release_5_with_an_implicit_batch(memory, batch, release, monkeypatch):
    monkeypatch.setenv("CONROD_TENSORRT_VERSION", release)
    with (
        trt.Builder(LOGGER) as builder,
        builder.create_network() as network,
        trt.OnnxParser(network, LOGGER) as parser,
    ):
        builder.max_workspace_size = 1 << 30
        builder.max_batch_size = 4
        builder.fp16_mode = builder.platform_has_fast_fp16
        parser.parse(classifier(batch).SerializeToString())
        network.mark_output(network.get_layer(network.num_layers - 1).get_output(0))
        plan = builder.build_cuda_engine(network).serialize()

    with trt.Runtime(LOGGER) as runtime, runtime.deserialize_cuda_engine(plan) as engine:
        assert (engine.num_bindings, engine.max_batch_size) == (2, 4)
        assert engine.get_binding_shape(0) == ((16, 8, 8) if release == "5" else (1, 16, 8, 8))
        bindings = [memory.put(IMAGES), allocate_buffers(engine, memory)[1]]
        with engine.create_execution_context() as context:
            assert context.execute_async(
                batch_size=3, bindings=bindings, stream_handle=memory.stream
            )
            assert_near(memory.get(bindings[1], np.float32, (3, 10)), SCORES[:3])
            assert context.execute(4, bindings)
            assert_near(memory.get(bindings[1], np.float32, (4, 10)), SCORES)
            assert not context.execute(5, bindings)


def test_release_7_with_an_assigned_shape(memory, tmp_path):
    builder = trt.Builder(LOGGER)
    network = builder.create_network(EXPLICIT_BATCH)
    parser = trt.OnnxParser(network, LOGGER)
    assert parser.parse(save(classifier(64), tmp_path / "m.onnx").read_bytes())
    builder.max_batch_size = 8
    network.get_input(0).shape = [4, 16, 8, 8]
    assert network.get_output(0).shape == (4, 10)
    (tmp_path / "m.trt").write_bytes(builder.build_cuda_engine(network).serialize())

    engine = trt.Runtime(LOGGER).deserialize_cuda_engine((tmp_path / "m.trt").read_bytes())
    assert (engine.max_batch_size, engine.has_implicit_batch_dimension) == (1, False)
    assert [engine.binding_is_input(name) for name in engine] == [True, False]
    bindings = [memory.put(IMAGES), allocate_buffers(engine, memory)[engine["scores"]]]
    context = engine.create_execution_context()
    for _ in range(3):
        assert context.execute_async_v2(bindings=bindings, stream_handle=memory.stream)
        assert_near(memory.get(bindings[1], np.float32, (4, 10)), SCORES)


def test_release_8_with_two_profiles_and_int32_for_int64(memory, monkeypatch):
    monkeypatch.setenv("CONROD_TENSORRT_VERSION", "8.6")
    assert trt.__version__ == "8.6.0"
    job = Job(lookup())
    job.config.max_workspace_size = 1 << 28
    job.profile(ids=[(1,), (2,), (4,)])
    job.profile(ids=[(5,), (8,), (16,)])
    assert job.network.get_input(0).dtype == trt.int32
    engine = job.builder.build_engine(job.network, job.config)

    assert list(engine)[2:4] == ["next", "ids [profile 1]"]
    assert engine.get_profile_shape(1, 3) == [(5,), (8,), (16,)]
    assert [engine.get_binding_dtype(i) for i in range(3)] == [trt.int32, trt.float32, trt.int32]
    context = engine.create_execution_context()
    context.active_optimization_profile = 1
    assert not context.all_binding_shapes_specified
    assert context.set_binding_shape(3, (6,))
    assert context.get_binding_shape(4) == (6, 4)
    ids = np.array([4, 49, 0, 7, 7, 1], np.int32)
    bindings = [0, 0, 0, memory.put(ids), memory.empty(96), memory.empty(24)]
    assert context.execute_v2(bindings)
    np.testing.assert_array_equal(memory.get(bindings[4], np.float32, (6, 4)), floats(50, 4)[ids])
    np.testing.assert_array_equal(memory.get(bindings[5], np.int32, (6,)), ids + 1)


@pytest.mark.parametrize(("flag", "tolerance"), [("TF32", 3e-3), ("FP16", 3e-3), ("BF16", 3e-2)])
def test_release_10_by_name(memory, flag, tolerance):
    assert trt.__version__.startswith("10.")
    job = Job(classifier(), flags=0)
    job.config.set_flag(trt.BuilderFlag[flag])
    job.config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, 1 << 30)
    job.profile().set_shape("image", min=(1, 16, 8, 8), opt=(2, 16, 8, 8), max=(4, 16, 8, 8))
    engine = job.engine()
    assert engine.get_tensor_shape("scores") == (-1, 10)
    assert engine.get_tensor_profile_shape("image", 0)[-1] == (4, 16, 8, 8)
    context = engine.create_execution_context()
    for batch in (2, 2, 2, 4, 1):
        scores = infer(context, memory, image=IMAGES[:batch])["scores"]
        assert_near(scores, SCORES[:batch], tolerance)


class Allocator(trt.IOutputAllocator):
    def __init__(self, memory):
        trt.IOutputAllocator.__init__(self)
        self.memory, self.addresses, self.shapes = memory, {}, {}

    def reallocate_output(self, tensor_name, memory, size, alignment):
        self.addresses[tensor_name] = self.memory.empty(size)
        return self.addresses[tensor_name]

    def notify_shape(self, tensor_name, shape):
        self.shapes[tensor_name] = tuple(shape)

    def get(self, name, dtype):
        return self.memory.get(self.addresses[name], dtype, self.shapes[name])


def test_outputs_whose_size_depends_on_the_data(memory):
    job = Job(positives())
    job.profile(x=[(1,), (50,), (100,)])
    context = job.engine().create_execution_context()
    assert context.get_max_output_size("where") == 800
    allocator = Allocator(memory)
    assert context.set_output_allocator("where", allocator)
    assert context.set_output_allocator("twice", allocator)
    for x in (floats(50), -abs(floats(7)), floats(100, seed=1)):
        context.set_input_shape("x", x.shape)
        context.set_tensor_address("x", memory.put(x))
        assert context.get_tensor_shape("where") == (1, -1)
        assert context.execute_async_v3(memory.stream)
        np.testing.assert_array_equal(allocator.get("where", np.int64), np.nonzero(x > 0))
        np.testing.assert_array_equal(allocator.get("twice", np.float32), 2 * x)

    context.set_output_allocator("where", None)
    address = memory.empty(context.get_max_output_size("where"))
    context.set_tensor_address("where", address)
    assert context.execute_async_v3(memory.stream)
    (want,) = np.nonzero(x > 0)
    np.testing.assert_array_equal(memory.get(address, np.int64, want.shape), want)


def test_shape_tensors_lie_on_the_host(memory):
    job = Job(reshaper())
    assert [job.network.get_input(i).is_shape_tensor for i in range(2)] == [False, True]
    job.profile().set_shape_input("size", [1, 1], [3, 4], [12, 12])
    engine = job.engine()
    assert engine.get_tensor_location("size") == trt.TensorLocation.HOST
    assert engine.get_tensor_profile_values(0, "size")[1] == [3, 4]
    context = engine.create_execution_context()
    assert context.infer_shapes() == ["size"]
    x = floats(12)
    for size in ([3, 4], [6, 2]):
        y = infer(context, memory, x=x, size=np.array(size))["y"]
        np.testing.assert_array_equal(y, x.reshape(size))

    old = engine.create_execution_context()
    assert old.set_shape_input(1, [2, 6])
    assert old.get_binding_shape(2) == (2, 6)
    bindings = [memory.put(x), 0, memory.empty(48)]
    assert old.execute_v2(bindings)
    np.testing.assert_array_equal(memory.get(bindings[2], np.float32, (12,)), x)
    assert "depends on the data" not in job.log.warnings


def calibrator_of(base, memory, cache=None):
    class Calibrator(base):
        def __init__(self):
            base.__init__(self)
            self.batches = [floats(4, 16, 8, 8, seed=seed) for seed in range(8)]
            self.cache = cache

        def get_batch_size(self):
            return 4

        def get_batch(self, names):
            assert names == ["image"]
            return [memory.put(self.batches.pop())] if self.batches else None

        def read_calibration_cache(self):
            return self.cache

        def write_calibration_cache(self, cache):
            self.cache = cache.tobytes()

    return Calibrator()


def int8_scores(memory, calibrator, wide=()):
    job = Job(classifier(4))
    job.config.set_flag(trt.BuilderFlag.INT8)
    job.config.int8_calibrator = calibrator
    for layer in job.network:
        if layer.name in wide:
            layer.precision = trt.float32
    return infer(job.engine().create_execution_context(), memory, image=IMAGES)["scores"]


@pytest.mark.parametrize("base", [trt.IInt8EntropyCalibrator2, trt.IInt8MinMaxCalibrator])
def test_calibration_and_its_cache(memory, base):
    calibrator = calibrator_of(base, memory)
    scores = int8_scores(memory, calibrator)
    assert not calibrator.batches
    assert_near(scores, SCORES, 0.05)
    assert np.linalg.norm(scores - SCORES) > 4e-3 * np.linalg.norm(SCORES), "it is not int8"

    header, *lines = calibrator.cache.decode().splitlines()
    assert header.startswith("TRT-")
    scale = np.uint32(int(dict(line.split(": ") for line in lines)["image"], 16)).view(np.float32)
    largest = max(abs(floats(4, 16, 8, 8, seed=seed)).max() for seed in range(8))
    assert (0.9999 if base is trt.IInt8MinMaxCalibrator else 0.6) < 127 * scale / largest < 1.0001

    as_saved = b"\xef\xbb\xbf\r\n" + calibrator.cache.replace(b"\n", b" \r\n\r\n")
    cached = calibrator_of(base, memory, as_saved)
    np.testing.assert_array_equal(int8_scores(memory, cached), scores)
    assert len(cached.batches) == 8
    assert_near(int8_scores(memory, cached, wide=["conv1", "conv2", "head"]), SCORES)


def test_a_calibrator_of_release_5_0(memory):
    modern = calibrator_of(trt.IInt8EntropyCalibrator, memory)
    want = int8_scores(memory, modern)
    source = calibrator_of(trt.IInt8EntropyCalibrator, memory)
    kind = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address_in = kind(("PyCapsule_GetPointer", ctypes.pythonapi))

    class Calibrator(trt.IInt8EntropyCalibrator):
        def get_batch_size(self):
            return 4

        def get_batch(self, bindings, names):
            if not source.batches:
                return None
            (bindings[0],) = source.get_batch(names)
            return bindings

        def read_calibration_cache(self, length):
            return None

        def write_calibration_cache(self, ptr, size):
            source.cache = ctypes.string_at(address_in(ptr, None), size)

    np.testing.assert_array_equal(int8_scores(memory, Calibrator()), want)
    assert source.cache == modern.cache


def test_release_10_inside_the_scripts_own_cuda_graph(gpu, monkeypatch):
    monkeypatch.setenv("CONROD_TENSORRT_DEVICE", gpu)
    torch = pytest.importorskip("torch")
    job = Job(classifier(2))
    context = job.engine().create_execution_context()
    image, scores = torch.zeros(2, 16, 8, 8, device=gpu), torch.zeros(2, 10, device=gpu)
    context.set_tensor_address("image", image.data_ptr())
    context.set_tensor_address("scores", scores.data_ptr())
    assert context.execute_async_v3(torch.cuda.current_stream().cuda_stream), job.log.errors
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        assert context.execute_async_v3(torch.cuda.current_stream().cuda_stream), job.log.errors
    for rows in (slice(0, 2), slice(2, 4)):
        image.copy_(torch.from_numpy(IMAGES[rows]))
        graph.replay()
        assert_near(scores.cpu().numpy(), SCORES[rows])


def test_execute_v2_follows_what_pytorch_has_enqueued(gpu, monkeypatch):
    """Scripts call it on a tensor that the default stream is still making."""
    monkeypatch.setenv("CONROD_TENSORRT_DEVICE", gpu)
    torch = pytest.importorskip("torch")
    context = Job(classifier(1)).engine().create_execution_context()
    images, scores = torch.from_numpy(IMAGES).to(gpu), torch.zeros(1, 10, device=gpu)
    image = torch.zeros_like(images[:1])
    for row in range(4):
        torch.cuda._sleep(50_000_000)
        image.copy_(images[row : row + 1])
        assert context.execute_v2([image.data_ptr(), scores.data_ptr()])
        assert_near(scores.cpu().numpy(), SCORES[row : row + 1])


SCRIPT = """
import os, subprocess, sys
import helper

if __name__ == "__main__":
    classes = helper.scores(sys.argv[1]).argmax(1).tolist()
    print(sys.argv[1:], helper.trt.__version__, classes, flush=True)
    os.chdir("/")
    assert os.path.isfile(__file__)
    child = "from tensorrt.tensorrt import Builder; print(Builder.__module__)"
    subprocess.run([sys.executable, "-c", child])
    sys.exit(3)
"""
HELPER = """
import numpy as np
import tensorrt as trt
from tensorrt.tensorrt import Runtime

def scores(path):
    with open(path, "rb") as file:
        engine = Runtime(trt.Logger()).deserialize_cuda_engine(file.read())
    images, scores = np.load("images.npy"), np.empty((4, 10), np.float32)
    context = engine.create_execution_context()
    context.set_binding_shape(0, images.shape)
    assert context.execute_v2([images.ctypes.data, scores.ctypes.data])
    return scores
"""


def test_a_script_runs_with_no_edit(scratch, device):
    conrod.build(classifier(), device="cpu").save("m.engine")
    np.save("images.npy", IMAGES)
    (scratch / "app").mkdir()
    (scratch / "app/main.py").write_text(SCRIPT)
    (scratch / "app/helper.py").write_text(HELPER)
    hidden = {"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {}
    result = subprocess.run(
        [sys.executable, "-m", "conrod.tensorrt", "app/main.py", "m.engine", "--help"],
        env=os.environ | hidden | {"CONROD_TENSORRT_VERSION": "7"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.stdout.splitlines() == [
        f"['m.engine', '--help'] 7.2.3 {SCORES.argmax(1).tolist()}",
        "conrod.tensorrt._builder",
    ], result.stderr
    assert result.returncode == 3
    assert ("[W] CUDA sees no GPU" in result.stderr) == (device == "cpu")
