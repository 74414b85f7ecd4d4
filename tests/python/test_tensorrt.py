"""conrod.tensorrt's network, its errors, and what it keeps in an engine."""

# ruff: noqa: F811
import json
import zipfile
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import conrod
import conrod.tensorrt as trt
import oracle
from small_models import floats, identity, pair, parse, save_with_external_weights
from tensorrt_support import (  # noqa: F401
    HostMemory,
    Job,
    Log,
    assert_near,
    classifier,
    host,
    infer,
    lookup,
)

pytestmark = pytest.mark.usefixtures("host")
IMAGES = floats(2, 16, 8, 8)


def manifest_of(plan):
    return json.loads(zipfile.ZipFile(BytesIO(plan)).read("conrod.json"))


def test_layers_follow_the_nodes():
    network = Job(classifier()).network
    assert [layer.name for layer in network] == ["conv1", "relu", "conv2", "flatten", "head"]
    assert network[0].type == trt.LayerType.CONVOLUTION
    assert network.get_layer(1).get_input(0) is network.get_layer(0).get_output(0)
    assert network.get_layer(3).get_output(0).shape == (-1, 2048)
    assert network.get_layer(5) is None


def test_outputs_are_marked_renamed_and_retyped(host):
    job = Job(classifier(2))
    network = job.network
    network.mark_output(network.get_output(0))
    assert network.num_outputs == 1
    inner = network.get_layer(1).get_output(0)
    network.mark_output(inner)
    network.mark_output(inner)
    network.unmark_output(network.get_output(0))
    inner.name = "first"  # which another tensor is called
    inner.dtype = network.get_input(0).dtype = trt.float16
    engine = job.engine()
    assert list(engine) == ["image", "first"]

    images = IMAGES.astype(np.float16)
    model = classifier(2)
    model.graph.output.add(name="active")
    want = oracle.onnxruntime_for(model)({"image": images.astype(np.float32)})[1]
    got = infer(engine.create_execution_context(), host, image=images)["first"]
    assert got.dtype == np.float16
    assert_near(got.astype(np.float32), want, 1e-3)


def test_a_shape_of_the_wrong_rank_is_refused():
    network = Job(pair()).network
    with pytest.raises(conrod.Error, match=r"'a' cannot have the shape \(3,\)") as caught:
        network.get_input(0).shape = (3,)
    assert "'a' (-1, 3), 'b' (-1, 3)" in str(caught.value)
    with pytest.raises(conrod.Error, match="'total' is no input"):
        network.get_output(0).shape = (2, 3)


def test_a_shape_that_the_model_cannot_take_fails_at_its_node():
    job = Job(classifier())
    job.network.get_input(0).shape = (1, 16, 9, 9)
    assert job.serialized() is None
    assert "'head'" in job.log.errors


def test_a_failed_parse_names_every_node_and_never_builds():
    model = oracle.parse("""(float[2] x) => (float[2] y, float[2] z) {
        a = Relu(x)  y = local.Mystery(a)  z = local.Riddle(x) }""")
    model.graph.node[1].name = "odd"
    job = Job(model)
    assert not job.parsed
    first, second = map(job.parser.get_error, range(job.parser.num_errors))
    assert (first.code(), first.node(), first.node_name()) == (
        trt.ErrorCode.UNSUPPORTED_NODE,
        1,
        "odd",
    )
    assert str(first).startswith(
        "In node 1 with name: odd and operator: local::Mystery (parse): UNS"
    )
    assert "'a' float32[2]" in first.desc()
    assert second.node() == 2
    assert job.network.num_layers == 0
    for attempt in (
        job.serialized,
        lambda: job.builder.build_cuda_engine(job.network),
        lambda: job.network.get_layer(job.network.num_layers - 1),
    ):
        with pytest.raises(conrod.Error, match="(?s)did not parse.*Mystery.*Riddle"):
            attempt()


def test_files_that_are_no_model(tmp_path):
    log = Log()
    parser = trt.OnnxParser(trt.Builder(log).create_network(), log)
    assert not parser.parse(classifier().SerializeToString()[:999])
    assert not parser.parse_from_file(str(tmp_path / "missing.onnx"))
    assert parser.get_error(0).code() == trt.ErrorCode.MODEL_DESERIALIZE_FAILED
    assert "truncated" in parser.get_error(0).desc()
    assert "missing.onnx" in parser.get_error(1).desc()
    assert trt.Runtime(log).deserialize_cuda_engine(b"ftrt" + bytes(99)) is None
    assert "not a Conrod engine" in log.errors


def test_external_weights_are_found_by_the_path(tmp_path, host):
    path = save_with_external_weights(classifier(2), tmp_path / "m.onnx")
    log = Log()
    builder = trt.Builder(log)
    network = builder.create_network()
    parser = trt.OnnxParser(network, log)
    assert not parser.parse(path.read_bytes())
    assert parser.parse(path.read_bytes(), path=str(path))
    plan = builder.build_serialized_network(network, builder.create_builder_config())
    (tmp_path / "weights.bin").unlink()
    context = trt.Runtime(log).deserialize_cuda_engine(plan).create_execution_context()
    (want,) = oracle.onnxruntime_for(classifier())({"image": IMAGES})
    assert_near(infer(context, host, image=IMAGES)["scores"], want, 1e-5)


def test_external_weights_are_found_in_the_working_folder(scratch, host):
    model = classifier(2)
    job = Job(onnx.load(save_with_external_weights(model, scratch / "m.onnx"), None, False))
    (want,) = oracle.onnxruntime_for(classifier())({"image": IMAGES})
    assert_near(infer(job.engine().create_execution_context(), host, image=IMAGES)["scores"], want)


def test_the_parser_says_what_it_supports():
    good = classifier().SerializeToString()
    bad = oracle.parse("(float[2] x) => (float[2] y) { y = local.Mystery(x) }").SerializeToString()

    def parser():
        return trt.OnnxParser(trt.Builder(Log()).create_network(), Log())

    assert parser().supports_model(good) == (True, [([0, 1, 2, 3, 4], True)])
    assert parser().supports_model(bad) == (False, [])
    for content, count in ((good, 1), (bad, 0)):
        asked = parser()
        assert asked.supports_model_v2(content) == asked.is_subgraph_supported(0) == bool(count)
        assert (asked.num_subgraphs, asked.num_errors) == (count, 1 - count)


def test_a_script_pins_layers_by_their_operation():
    job = Job(
        parse(
            """(float[2,4] x) => (float[2,4] y) {
                [square] p = Pow(x, two)  [mean] m = ReduceMean<axes=[1]>(p)
                [root] r = Sqrt(m)  [divide] d = Div(x, r)  [add] y = Add(d, x) }""",
            two=np.float32(2),
        )
    )
    job.config.set_flag(trt.BuilderFlag.FP16)
    kinds = {
        trt.LayerType.ELEMENTWISE: (trt.IElementWiseLayer, trt.ElementWiseOperation.POW),
        trt.LayerType.REDUCE: (trt.IReduceLayer, trt.ReduceOperation.AVG),
        trt.LayerType.UNARY: (trt.IUnaryLayer, trt.UnaryOperation.SQRT),
    }
    for layer in job.network:
        layer.__class__, delicate = kinds[layer.type]
        if layer.op == delicate:
            layer.precision = trt.float32
    pins = manifest_of(job.serialized())["pins"]
    assert [pin["pattern"] for pin in pins] == ["square", "mean", "root"]
    with pytest.raises(conrod.Error, match="layer by layer"):
        layer.op = trt.ElementWiseOperation.SUB


@pytest.mark.parametrize("kind", ["IElementWiseLayer", "IReduceLayer", "IUnaryLayer"])
def test_every_layer_of_a_kind_has_an_operation(kind):
    layer_type = trt.LayerType[kind[1:].removesuffix("Layer").upper()]
    operators = [name for name, each in trt._layers._LAYER_TYPES.items() if each == layer_type]
    assert operators
    for name in operators:
        layer = getattr(trt, kind)(None, SimpleNamespace(name="", op_type=name))
        assert type(layer.op).__name__ == kind[1:].replace("Layer", "Operation")


def test_habits_of_scripts_that_change_no_result(host):
    class Pool(trt.IGpuAllocator):
        def __init__(self):
            super().__init__()

    job = Job(classifier(2))
    job.builder.fp16_mode = job.builder.int8_mode = None
    job.builder.gpu_allocator = Pool()
    for layer in job.network:
        dla = job.config.can_run_on_DLA(layer)
        job.config.set_device_type(layer, trt.DeviceType.DLA if dla else trt.DeviceType.GPU)
    assert job.config.get_device_type(layer) == trt.DeviceType.GPU
    engine = job.builder.build_engine(job.network, job.config)
    assert isinstance(engine, trt.tensorrt.ICudaEngine)
    assert "float32" in engine.get_binding_format_desc(0)
    for each in (job.parser, job.network, job.config, job.builder):
        each.__del__()
    context = engine.create_execution_context_without_device_memory()
    assert engine.device_memory_size > 0, "cuMemAlloc refuses 0"
    context.device_memory = host.empty(engine.device_memory_size)
    (want,) = oracle.onnxruntime_for(classifier())({"image": IMAGES})
    assert_near(infer(context, host, image=IMAGES)["scores"], want, 1e-5)


def test_bindings_may_stop_after_their_profiles(host):
    job = Job(pair())
    for rows in (1, 2, 3):
        job.profile(a=[(rows, 3)] * 3, b=[(rows, 3)] * 3)
    context = job.engine().create_execution_context()
    context.active_optimization_profile = 1
    a, b = floats(2, 3), floats(2, 3, seed=1)
    assert context.set_binding_shape(4, a.shape)
    assert context.set_binding_shape(5, b.shape)
    bindings = [0] * 4 + [host.put(a), host.put(b), host.empty(24), host.empty(24)]
    assert context.execute_v2(bindings), job.log.errors
    np.testing.assert_array_equal(host.get(bindings[6], np.float32, (2, 3)), a + b)


def test_what_is_out_of_scope_says_so():
    network = Job(pair()).network
    for attempt in (
        lambda: network.add_convolution_nd,
        lambda: trt.Weights,
        lambda: trt.ActivationType,
    ):
        with pytest.raises(conrod.Error, match="layer by layer"):
            attempt()
    with pytest.raises(conrod.Error, match="plugins.md"):
        trt.get_plugin_registry().get_plugin_creator("Mine", "1")
    assert not hasattr(trt, "Refitter")
    with pytest.raises(conrod.Error, match="no debug tensors"):
        network.mark_debug(network.get_output(0))
    with pytest.raises(conrod.Error, match="row-major"):
        network.get_input(0).allowed_formats = 1 << int(trt.TensorFormat.HWC8)
    with pytest.raises(conrod.Error, match="quantised"):
        network.get_input(0).dtype = trt.int8


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"input1": [(1, 3)] * 3}, "no input 'input1'\n  its inputs: 'a' float32[n,3]"),
        ({"a": [(4, 3), (2, 3), (8, 3)]}, "out of order"),
        ({"a": [(1, 3), (1, 3), (1, 4)]}, "fixes axis 1 at 3"),
    ],
)
def test_bad_profiles(ranges, message):
    job = Job(pair())
    job.profile(**ranges)
    assert job.serialized() is None
    assert message in job.log.errors


def test_an_outputs_range_is_passed_over():
    job = Job(classifier())
    job.profile(image=[(n, 16, 8, 8) for n in (1, 2, 3)], scores=[(n, 10) for n in (1, 2, 3)])
    assert job.engine().get_tensor_profile_shape("image", 0)[2] == (3, 16, 8, 8)


def test_an_implicit_batch_also_runs_at_the_shapes_that_it_shows(host):
    job = Job(classifier(), flags=0)
    job.builder.max_batch_size = 2
    context = job.builder.build_engine(job.network, job.config).create_execution_context()
    (want,) = oracle.onnxruntime_for(classifier())({"image": IMAGES})
    bindings = [host.put(IMAGES), host.empty(80)]
    for rows in (1, 2):
        assert rows == 1 or context.set_binding_shape(0, IMAGES.shape)
        assert [context.get_binding_shape(i)[0] for i in range(2)] == [rows, rows]
        assert context.execute_v2(bindings), job.log.errors
        assert_near(host.get(bindings[1], np.float32, (rows, 10)), want[:rows], 1e-5)


def test_a_profile_of_one_shape_makes_the_bindings_static():
    job = Job(classifier())
    job.profile(image=[(3, 16, 8, 8)] * 3)
    engine = job.engine()
    assert [engine.get_tensor_shape(name) for name in engine] == [(3, 16, 8, 8), (3, 10)]


def test_a_run_that_cannot_be_right_writes_nothing(host):
    job = Job(classifier())
    job.profile(image=[(1, 16, 8, 8), (1, 16, 8, 8), (2, 16, 8, 8)])
    context = job.engine().create_execution_context()
    bindings = [host.put(floats(3, 16, 8, 8)), host.empty(80)]

    def refusal(result):
        errors, job.log.errors = job.log.errors, ""
        assert result is False
        return errors

    assert "no valid shape" in refusal(context.execute_v2(bindings))
    assert context.set_input_shape("image", (2, 16, 8, 8))
    assert "'scores' has no address" in refusal(context.execute_v2([bindings[0], 0]))
    assert "2 bindings, and 1 were given" in refusal(context.execute_v2(bindings[:1]))
    assert "must be an address" in refusal(context.execute_v2([IMAGES, bindings[1]]))
    assert "batch_size is 3" in refusal(context.execute(3, bindings))
    assert "it has: 'image' (-1, 16, 8, 8)" in refusal(context.set_tensor_address("x", 64))
    assert "takes rank 4" in refusal(context.set_input_shape("image", (16, 8, 8)))
    assert "beyond profile 0" in refusal(context.set_input_shape("image", (3, 16, 8, 8)))
    assert "no valid shape" in refusal(context.execute_v2(bindings))
    assert (host.get(bindings[1], np.uint8, (80,)) == 0xAB).all()


def test_types_without_an_address_are_refused():
    job = Job(identity(object, [2]))
    assert job.serialized() is None
    assert "cannot be bound to an address" in job.log.errors


def test_an_old_script_binds_int32_to_any_engine(tmp_path, host, monkeypatch):
    conrod.build(lookup(), device="cpu", shapes={"ids": (5,)}).save(tmp_path / "e")
    ids = np.arange(9)
    for release, dtype in (("8", np.int32), ("9", np.int64)):
        monkeypatch.setenv("CONROD_TENSORRT_VERSION", release)
        engine = trt.Runtime(Log()).deserialize_cuda_engine((tmp_path / "e").read_bytes())
        assert engine.get_tensor_profile_shape("ids", 0) == [(5,)] * 3
        got = infer(engine.create_execution_context(), host, ids=ids.astype(dtype))["next"]
        oracle.assert_same(got, ids.astype(dtype) + 1)
    monkeypatch.setenv("CONROD_TENSORRT_VERSION", "12")
    with pytest.raises(conrod.Error, match="from 5 to 11"):
        _ = trt.__version__


def test_a_serialized_engine_is_an_engine_file(tmp_path):
    job = Job(classifier(2))
    job.config.set_flag(trt.BuilderFlag.FP16)
    job.network.get_layer(2).precision = trt.float32
    job.network.get_layer(4).set_output_type(0, trt.float32)
    with job.serialized() as plan:
        assert plan.nbytes == (tmp_path / "e").write_bytes(plan)
    manifest = manifest_of(plan)
    assert manifest["precision"] == "fp16"
    assert [pin["pattern"] for pin in manifest["pins"]] == ["conv2", "head"]
    assert "fp16 is not available on cpu" in job.log.warnings
    assert conrod.load(tmp_path / "e").run({"image": IMAGES})["scores"].shape == (2, 10)


def test_int8_needs_ranges_that_belong_to_the_model():
    job = Job(classifier(2))
    job.config.set_flag(trt.BuilderFlag.INT8)
    assert manifest_of(job.serialized())["precision"] == "fp32"
    assert "int8 is left out" in job.log.warnings

    class Calibrator(trt.IInt8EntropyCalibrator2):
        cache = None

        def get_batch(self, names):
            raise KeyError("no such picture")

        def read_calibration_cache(self):
            return self.cache

    job.config.int8_calibrator = Calibrator()
    with pytest.raises(KeyError, match="no such picture"):
        job.serialized()
    for cache, message in (
        (b"TRT-7\ndata: 3c010a14\n", "name no tensor"),
        (b"TRT-7\nimage: 0.5", "line 2"),
    ):
        Calibrator.cache = cache
        assert job.serialized() is None
        assert message in job.log.errors

    job.config.int8_calibrator = None
    job.network.get_input(0).dynamic_range = (-4, 4)
    assert manifest_of(job.serialized())["ranges"]["image"] == [-4, 4]


def test_timing_caches(device, monkeypatch):
    monkeypatch.setenv("CONROD_TENSORRT_DEVICE", device)
    job = Job(classifier(2))
    cache = job.config.create_timing_cache(b"")
    assert job.config.set_timing_cache(cache, ignore_mismatch=False)
    plan = job.serialized()
    saved = bytes(job.config.get_timing_cache().serialize())
    keys = [name[6:] for name in zipfile.ZipFile(BytesIO(plan)).namelist() if name[:6] == "cache/"]
    assert all(key.encode() in saved for key in keys)
    assert keys or device == "cpu"
    assert job.config.create_timing_cache(saved).serialize() == saved
    job.config.create_timing_cache(b"from TensorRT")
    assert "not Conrod's" in job.log.warnings


def test_profiler_and_inspector(host):
    engine = Job(classifier(2)).engine()
    times = {}
    context = engine.create_execution_context()
    context.profiler = trt.IProfiler()
    context.profiler.report_layer_time = times.__setitem__
    infer(context, host, image=IMAGES)
    described = engine.create_engine_inspector().get_engine_information(
        trt.LayerInformationFormat.JSON
    )
    assert {layer["Name"] for layer in json.loads(described)["Layers"]} == set(times)
    assert times["conv1 + relu"] > 0

    times.clear()
    context.enqueue_emits_profile = False
    infer(context, host, image=IMAGES)
    assert not times
    assert context.report_to_profiler()
    assert times["conv1 + relu"] > 0


def test_small_types():
    dims = trt.Dims([1, 3, 4])
    dims[0] = 2
    assert dims == (2, 3, 4) == trt.Dims3(2, 3, 4)
    assert (str(dims), dims[1:], trt.volume(dims), np.zeros(dims).size) == (
        "(2, 3, 4)",
        (3, 4),
        24,
        24,
    )
    assert trt.DataType.FLOAT
    assert (f"{trt.float32}", int(trt.int64), trt.bfloat16.itemsize) == ("DataType.FLOAT", 8, 2)
    assert trt.nptype(trt.bool) is np.bool_
    assert trt.Logger.Severity.VERBOSE is trt.Logger.VERBOSE


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    st.permutations(["x", "a", "b", "y", "x/inside", "new"]),
    st.lists(st.booleans(), min_size=4, max_size=4),
)
def test_any_renaming_keeps_the_results(names, widen):
    job = Job(parse("(float[3] x) => (float[3] y) { a = Neg(x) b = Add(a, a) y = Mul(b, x) }"))
    tensors = [job.network.get_input(0), *(layer.get_output(0) for layer in job.network)]
    for tensor, name, wide in zip(tensors, names, widen):
        tensor.name = name
        tensor.dtype = trt.DataType.DOUBLE if wide else trt.float32
        if not tensor.is_network_input:
            job.network.mark_output(tensor)
    x = np.array([1, 2, 3], trt.nptype(tensors[0].dtype))
    got = infer(job.engine().create_execution_context(), HostMemory(), **{names[0]: x})
    for name, want in zip(names[1:], (-x, -2 * x, -2 * x * x)):
        np.testing.assert_array_equal(got[name], want)
