"""Models, and the kinds of memory that TensorRT scripts bind, for the tests of conrod.tensorrt."""

import contextlib
import ctypes

import numpy as np
import pytest

import conrod.tensorrt as trt
from small_models import floats, parse

EXPLICIT_BATCH = 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH)


def classifier(batch="n"):
    model = parse(
        f"""(float[{batch},16,8,8] image) => (float[{batch},10] scores) {{
            first = Conv<pads=[1,1,1,1]>(image, w1)
            active = Relu(first)
            second = Conv<pads=[1,1,1,1]>(active, w2)
            flat = Flatten(second)
            scores = MatMul(flat, w3) }}""",
        w1=floats(32, 16, 3, 3, seed=1) / 12,
        w2=floats(32, 32, 3, 3, seed=2) / 17,
        w3=floats(2048, 10, seed=3) / 45,
    )
    for node, name in zip(model.graph.node, ["conv1", "relu", "conv2", "flatten", "head"]):
        node.name = name
    return model


def lookup():
    """int64 in and out, and a branch that reads the input."""
    return parse(
        """(int64[n] ids) => (float[n,4] rows, int64[n] next) {
            rows = Gather(table, ids)
            next = If(yes) <then_branch = a () => (int64[n] t) { t = Add(ids, one) },
                            else_branch = b () => (int64[n] e) { e = Sub(ids, one) }> }""",
        table=floats(50, 4),
        one=np.array(1),
        yes=np.array(True),
    )


def positives():
    return parse(
        """(float[n] x) => (int64[1,?] where, float[n] twice) {
            above = Greater(x, zero)
            where = NonZero(above)
            twice = Add(x, x) }""",
        zero=np.float32(0),
    )


def reshaper():
    return parse("(float[12] x, int64[2] size) => (float[?,?] y) { y = Reshape(x, size) }")


def assert_near(got, want, tolerance=3e-3):
    """The default leaves room for tf32, which TensorRT's API turns on."""
    assert got.shape == want.shape
    assert np.linalg.norm(got - want) <= tolerance * np.linalg.norm(want)


class Log(trt.ILogger):
    def __init__(self):
        trt.ILogger.__init__(self)
        self.errors = self.warnings = ""

    def log(self, severity, msg):
        if severity <= trt.Logger.ERROR:
            self.errors += msg + "\n"
        elif severity == trt.Logger.WARNING:
            self.warnings += msg + "\n"


class Job:
    """A builder with a parsed network."""

    def __init__(self, model, flags=EXPLICIT_BATCH):
        self.log = Log()
        self.builder = trt.Builder(self.log)
        self.network = self.builder.create_network(flags)
        self.config = self.builder.create_builder_config()
        self.parser = trt.OnnxParser(self.network, self.log)
        self.parsed = self.parser.parse(model.SerializeToString())

    def profile(self, **ranges):
        profile = self.builder.create_optimization_profile()
        for name, ends in ranges.items():
            profile.set_shape(name, *ends)
        self.config.add_optimization_profile(profile)
        return profile

    def serialized(self):
        return self.builder.build_serialized_network(self.network, self.config)

    def engine(self):
        plan = self.serialized()
        assert plan is not None, self.log.errors
        return trt.Runtime(self.log).deserialize_cuda_engine(plan)


class HostMemory:
    stream = 0

    def __init__(self):
        self.held = {}

    def put(self, array):
        """The address of a copy."""
        return self._put(np.frombuffer(array.tobytes() + bytes(8), np.uint8).copy())

    def empty(self, size):
        return self._put(np.full(size + 8, 0xAB, np.uint8))

    def get(self, address, dtype, shape):
        """Also checks that nothing was written past the end."""
        raw = self._get(address)
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        assert (raw[-8:] == 0xAB).all()
        return raw[:size].view(dtype).reshape(shape).copy()

    def _put(self, raw):
        self.held[raw.ctypes.data] = raw
        return raw.ctypes.data

    def _get(self, address):
        return self.held[address]

    def close(self):
        pass


class TorchMemory(HostMemory):
    """Reads on its own stream, and so sees a result only if the run was ordered there."""

    def __init__(self):
        super().__init__()
        self.torch = pytest.importorskip("torch")
        if not self.torch.cuda.is_available():
            pytest.skip("PyTorch has no CUDA")
        self.own = self.torch.cuda.Stream()
        self.stream = self.own.cuda_stream

    def _put(self, raw):
        tensor = self.torch.from_numpy(raw).cuda()
        self.torch.cuda.synchronize()
        self.held[tensor.data_ptr()] = tensor
        return tensor.data_ptr()

    def _get(self, address):
        with self.torch.cuda.stream(self.own):
            return self.held[address].cpu().numpy()


class CupyMemory(HostMemory):
    def __init__(self):
        super().__init__()
        self.cupy = pytest.importorskip("cupy")
        self.own = self.cupy.cuda.Stream(non_blocking=True)
        self.stream = self.own.ptr

    def _put(self, raw):
        array = self.cupy.asarray(raw)
        self.cupy.cuda.Device().synchronize()
        self.held[array.data.ptr] = array
        return array.data.ptr

    def _get(self, address):
        with self.own:
            return self.held[address].get()


class DriverMemory(HostMemory):
    """In a context of its own that is not the primary one, as PyCUDA's is."""

    def __init__(self):
        super().__init__()
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.context = self.made_by("cuCtxCreate_v2", 0, 0)
        self.stream = self.made_by("cuStreamCreate", 1)

    def call(self, name, *arguments):
        words = [ctypes.c_uint64(a) if isinstance(a, int) else a for a in arguments]
        assert getattr(self.driver, name)(*words) == 0, name

    def made_by(self, name, *arguments):
        handle = ctypes.c_uint64()
        self.call(name, ctypes.byref(handle), *arguments)
        return handle.value

    def _put(self, raw):
        address = self.made_by("cuMemAlloc_v2", raw.size)
        self.call("cuMemcpyAsync", address, raw.ctypes.data, raw.size, self.stream)
        self.call("cuStreamSynchronize", self.stream)
        self.held[address] = raw
        return address

    def _get(self, address):
        raw = self.held[address]
        self.call("cuMemcpyAsync", raw.ctypes.data, address, raw.size, self.stream)
        self.call("cuStreamSynchronize", self.stream)
        return raw

    def close(self):
        """The context lives on, since a failed test's traceback may hold an engine in it."""
        assert self.made_by("cuCtxPopCurrent_v2") == self.context


MEMORIES = {
    "cpu": HostMemory,
    "cuda-host": HostMemory,
    "cuda-torch": TorchMemory,
    "cuda-cupy": CupyMemory,
    "cuda-driver": DriverMemory,
}


@pytest.fixture(params=MEMORIES)
def memory(request, monkeypatch):
    on_cpu = request.param == "cpu"
    monkeypatch.setenv(
        "CONROD_TENSORRT_DEVICE", "cpu" if on_cpu else request.getfixturevalue("gpu")
    )
    with contextlib.closing(MEMORIES[request.param]()) as made:
        yield made


@pytest.fixture
def host(monkeypatch):
    """For a test that does not depend on the device."""
    monkeypatch.setenv("CONROD_TENSORRT_DEVICE", "cpu")
    return HostMemory()


def infer(context, memory, **inputs):
    """By name, as scripts for release 10 do."""
    engine = context.engine
    for name, array in inputs.items():
        assert context.set_input_shape(name, array.shape)
        assert array.dtype == trt.nptype(engine.get_tensor_dtype(name))
        on_host = engine.is_shape_inference_io(name)
        context.set_tensor_address(name, array.ctypes.data if on_host else memory.put(array))
    outputs = {}
    for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
        if engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT:
            shape, dtype = context.get_tensor_shape(name), engine.get_tensor_dtype(name)
            address = memory.empty(trt.volume(shape) * dtype.itemsize)
            context.set_tensor_address(name, address)
            outputs[name] = (address, trt.nptype(dtype), shape)
    assert context.execute_async_v3(memory.stream), context.logger.errors
    return {name: memory.get(*place) for name, place in outputs.items()}
