"""Engine.run on other libraries' tensors. The tests of a library that is missing are skipped."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import conrod
import small_models as models
from small_models import check_dense, floats


class Foreign:
    """A producer that is not numpy, as far as Conrod can tell."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class Old(Foreign):
    """From before versioned capsules."""

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


@pytest.fixture(scope="module")
def dense(device):
    return conrod.build(models.dense(), device)


@pytest.fixture(scope="module")
def dense_on_gpu(gpu):
    return conrod.build(models.dense(), gpu)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def cupy(gpu):
    return pytest.importorskip("cupy")


@pytest.mark.parametrize("producer", [Foreign, Old])
@pytest.mark.parametrize("view", [np.s_[:, :4], np.s_[::-1, ::2], np.s_[:0, :4], np.s_[1:2, 4:]])
def test_dlpack_in_gives_dlpack_out(producer, view, dense):
    x = floats(3, 8)[view]
    y = dense.run({"x": producer(x)})["y"]
    assert not isinstance(y, np.ndarray)
    assert (y.shape, y.dtype) == ((len(x), 300), np.float32)
    for taken in (np.from_dlpack(y), np.from_dlpack(Old(y)), np.asarray(y)):
        check_dense(taken, x)


def test_an_output_outlives_its_engine_and_an_input_does_not(device):
    engine = conrod.build(models.dense(), device)
    x = floats(2, 4)
    watch = weakref.ref(x)
    y = np.from_dlpack(engine.run({"x": Foreign(x)})["y"])
    del engine, x
    gc.collect()
    assert watch() is None
    check_dense(y, floats(2, 4))


def test_an_output_is_shared_unless_a_copy_is_asked_for(dense):
    y = dense.run({"x": Foreign(floats(2, 4))})["y"]
    assert np.shares_memory(np.from_dlpack(y), np.from_dlpack(y))
    assert not np.shares_memory(np.from_dlpack(y), np.from_dlpack(y, copy=True))
    with pytest.raises(BufferError):
        y.__dlpack__(dl_device=(2, 0))


def test_out_is_written_in_place_or_refused(dense):
    x, buffer = floats(2, 4), np.zeros((2, 300), np.float32)
    dense.run({"x": x}, out={"y": Foreign(buffer)})
    check_dense(buffer, x)
    buffer.flags.writeable = False
    for unfit in (buffer, np.zeros((300, 2), np.float32).T):
        with pytest.raises(conrod.Error, match="in place"):
            dense.run({"x": x}, out={"y": Foreign(unfit)})


def test_a_producer_that_fails_gives_an_error(dense):
    with pytest.raises(conrod.Error, match="input 'x' cannot be used"):
        dense.run({"x": Foreign(floats(2, 4).astype(">f4"))})


TORCH_VIEWS = {
    "plain": lambda x: x,
    "transposed": lambda x: x.T.contiguous().T,
    "offset": lambda x: x.flatten().repeat(2).roll(1)[1 : x.numel() + 1].view(x.shape),
    "with a gradient": lambda x: x.requires_grad_(),
    "without the exchange table": Foreign,
}


@pytest.mark.parametrize("view", TORCH_VIEWS)
def test_torch_tensors_stay_on_their_device(view, dense, device, torch):
    x = floats(3, 4)
    y = torch.from_dlpack(dense.run({"x": TORCH_VIEWS[view](torch.tensor(x, device=device))})["y"])
    assert y.device.type == device
    check_dense(y.cpu().numpy(), x)


@pytest.mark.parametrize("name", ["bool", "uint8", "int64", "float16", "bfloat16", "float8_e5m2"])
def test_torch_types_are_kept(name, device, torch):
    x = torch.arange(4, device=device).to(getattr(torch, name))
    engine = conrod.build(models.identity(name, [4]), device)
    y = torch.from_dlpack(engine.run({"x": x})["y"])
    assert (y.dtype, y.float().tolist()) == (x.dtype, x.float().tolist())


def test_a_torch_buffer_is_written(dense, device, torch):
    x, buffer = floats(2, 4), torch.zeros(2, 300, device=device)
    assert dense.run({"x": x}, out={"y": buffer})["y"] is buffer
    check_dense(buffer.cpu().numpy(), x)


def keep_busy(torch):
    """Delays what comes next on the current stream, so that a missing wait shows."""
    torch.cuda._sleep(20_000_000)


def late_copy(torch, x):
    source = torch.tensor(x, device="cuda")
    copy = torch.full_like(source, torch.nan)
    keep_busy(torch)
    return copy.copy_(source)


@pytest.mark.parametrize("producer_stream", ["default", "same", "other"])
@pytest.mark.parametrize("run_stream", ["none", "default", "own"])
def test_streams_are_kept_in_order(producer_stream, run_stream, dense_on_gpu, torch):
    own = torch.cuda.Stream()
    producing = {"default": torch.cuda.default_stream(), "same": own, "other": torch.cuda.Stream()}
    stream = {"none": None, "default": 0, "own": own.cuda_stream}[run_stream]
    for seed in range(3):
        x = floats(2, 4, seed=seed)
        with torch.cuda.stream(producing[producer_stream]):
            y = dense_on_gpu.run({"x": late_copy(torch, x)}, stream=stream)["y"]
        with torch.cuda.stream(torch.cuda.Stream()):
            check_dense(torch.from_dlpack(y).cpu().numpy(), x)


@pytest.mark.nonblocking
def test_a_run_on_a_stream_does_not_wait_and_keeps_its_inputs(dense_on_gpu, torch):
    stream = torch.cuda.Stream()
    batches = [floats(1, 4, seed=seed) for seed in range(8)]
    for _ in range(2):  # The first round may allocate, which waits.
        inputs = [torch.tensor(x, device="cuda") for x in batches]
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            torch.cuda._sleep(500_000_000)
        outputs = [dense_on_gpu.run({"x": x}, stream=stream.cuda_stream)["y"] for x in inputs]
        still_running = not stream.query()
        del inputs
        # These would take the inputs' memory, if it had been released.
        _ = [torch.full((1, 4), torch.nan, device="cuda") for _ in batches]
        for x, y in zip(batches, outputs):
            check_dense(torch.from_dlpack(y).cpu().numpy(), x)
    assert still_running


def test_an_output_is_not_reused_while_its_consumer_reads(dense_on_gpu, torch):
    x, stream = floats(1, 4), torch.cuda.Stream()
    first, second = torch.tensor(x, device="cuda"), torch.tensor(-x, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        y = torch.from_dlpack(dense_on_gpu.run({"x": first}, stream=stream.cuda_stream)["y"])
        keep_busy(torch)
        kept = y.clone()
    del y
    for _ in range(4):
        dense_on_gpu.run({"x": second}, stream=stream.cuda_stream)
    torch.cuda.synchronize()
    check_dense(kept.cpu().numpy(), x)


def test_threads_run_on_their_own_streams(dense_on_gpu, torch):
    def work(seed):
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            for batch in range(1, 30):
                x = floats(batch % 3 + 1, 4, seed=100 * seed + batch)
                inputs = {"x": torch.tensor(x, device="cuda")}
                y = dense_on_gpu.run(inputs, stream=stream.cuda_stream)["y"]
                check_dense(torch.from_dlpack(y).cpu().numpy(), x)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_numpy_with_a_stream_gives_numpy(dense_on_gpu, torch):
    x = floats(2, 4)
    check_dense(dense_on_gpu.run({"x": x}, stream=torch.cuda.Stream().cuda_stream)["y"], x)


def test_pinned_memory_is_the_hosts(dense_on_gpu, torch):
    x = floats(2, 4)
    check_dense(np.from_dlpack(dense_on_gpu.run({"x": torch.tensor(x).pin_memory()})["y"]), x)


def test_a_cpu_engine_refuses_a_gpu_tensor(gpu, torch):
    with pytest.raises(conrod.Error, match="'x' is on cuda:0, but the engine runs on cpu"):
        conrod.build(models.dense(), "cpu").run({"x": torch.zeros(1, 4, device="cuda")})


@pytest.mark.parametrize("order", ["C", "F"])
def test_cupy_arrays_run_on_their_stream(order, dense_on_gpu, cupy):
    x = floats(3, 4)
    check_dense(cupy.from_dlpack(dense_on_gpu.run({"x": cupy.array(x, order=order)})["y"]).get(), x)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        buffer = cupy.zeros((3, 300), np.float32)
        dense_on_gpu.run({"x": cupy.array(x, order=order)}, stream=stream.ptr, out={"y": buffer})
        check_dense(buffer.get(), x)
