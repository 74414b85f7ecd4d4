"""conrod.build: its sources, its options and its errors."""

import logging
import pickle

import numpy as np
import pytest

import conrod
import small_models as models
from small_models import check_dense, floats


def test_the_public_names_are_few():
    types = {"Check", "Engine", "Error", "Finding", "InferenceSession", "Rewritten", "Verification"}
    tools = {"check", "edit", "inspect", "report", "simplify"}
    plugins = {"get_include", "load_plugin", "operator"}
    assert set(conrod.__all__) == {"__version__", "build", "load"} | types | tools | plugins


@pytest.mark.parametrize("kind", ["proto", "bytes", "bytearray", "path", "str"])
def test_a_model_comes_in_any_form(kind, device, tmp_path):
    model = models.dense()
    path = models.save(model, tmp_path / "modèle à moi.onnx")
    content = path.read_bytes()
    sources = {
        "proto": model,
        "bytes": content,
        "bytearray": bytearray(content),
        "path": path,
        "str": str(path),
    }
    x = floats(2, 4)
    check_dense(conrod.build(sources[kind], device).run({"x": x})["y"], x)


def test_external_weights_are_found_from_any_folder(device, tmp_path, monkeypatch):
    (tmp_path / "there").mkdir()
    models.save_with_external_weights(models.dense(), tmp_path / "there" / "m.onnx")
    monkeypatch.chdir(tmp_path)
    x = floats(2, 4)
    check_dense(conrod.build("there/m.onnx", device).run({"x": x})["y"], x)


@pytest.mark.parametrize(
    "shapes",
    [None, {}, [], {"x": (2, 4)}, [{"x": (2, 4)}, {"x": [7, 4]}], {"x": np.array([2, 4])}],
    ids=str,
)
def test_shapes_are_never_a_limit(shapes, device):
    engine = conrod.build(models.dense(), device, shapes=shapes)
    for batch in (2, 7, 1, 0, 33):
        x = floats(batch, 4)
        check_dense(engine.run({"x": x})["y"], x)


def test_shapes_for_some_inputs_are_enough(device):
    model = models.parse("(float[a,b] x, float[c,d] y) => (float[e,f] z) { z = Add(x, y) }")
    engine = conrod.build(model, device, shapes={"x": (2, 5)})
    x = floats(2, 5)
    for y in (floats(2, 5, seed=1), floats(1, 5, seed=2)):
        np.testing.assert_array_equal(engine.run({"x": x, "y": y})["z"], x + y)


def test_shapes_that_leave_an_inner_axis_open_are_noted(device, caplog):
    model = models.parse("(float[n] x, float[m,width] y) => (float[m,width] z) { z = Neg(y) }")
    conrod.build(model, device, shapes={"x": (2,)})
    assert "leave 'width' open" in caplog.text


def test_a_model_that_cannot_run_at_batch_1_builds(device):
    model = models.parse(
        "(float[n] x) => (float[m,4] y) { y = Reshape(x, to) }", to=np.array([-1, 4])
    )
    x = floats(8)
    np.testing.assert_array_equal(conrod.build(model, device).run({"x": x})["y"], x.reshape(2, 4))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shapes": {"input1": (1, 3)}}, ["no input 'input1'", "'a' float32[n,3]", "'b'"]),
        ({"shapes": {"a": (1, 3, 1)}}, ["float32[n,3]", "[1,3,1]", "rank 2"]),
        ({"shapes": {"a": (1, 5)}}, ["float32[n,3]", "[1,5]", "axis 1"]),
        ({"shapes": {"a": (-1, 3)}}, ["[-1,3]", "axis 0"]),
        ({"shapes": {"a": (1, 3), "b": (2, 3)}}, ["'n' is 2", "input 'a'"]),
        ({"shapes": {"a": "1x3"}}, ["tuple of sizes"]),
        ({"shapes": {"a": (None, 3)}}, ["integer", "None"]),
        ({"shapes": (1, 3)}, ["dict of shapes"]),
        ({"precision": "half"}, ["'half'", "fp16"]),
        ({"precision": "int8"}, ["int8", "QuantizeLinear"]),
        ({"device": "gpu"}, ["'gpu'", "cuda"]),
        ({"device": "cuda:-1"}, ["'cuda:-1'"]),
        ({"device": 0}, ["device must be a string"]),
        ({"threads": 0}, ["0 threads"]),
        ({"threads": 1.5}, ["threads must be an integer"]),
        ({"threads": 2**40}, ["threads must be an integer"]),
    ],
    ids=str,
)
def test_a_bad_option_is_explained(options, words):
    with pytest.raises(conrod.Error) as caught:
        conrod.build(models.pair(), **options)
    assert [word for word in words if word not in str(caught.value)] == []


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (None, "model must be"),
        ("no/such.onnx", "No such file"),
        ("a\0b", "path must"),
        (".", "folder"),
    ],
    ids=repr,
)
def test_a_bad_source_is_explained(source, words):
    with pytest.raises(conrod.Error, match=words):
        conrod.build(source)


def test_an_error_survives_pickling():
    assert type(pickle.loads(pickle.dumps(conrod.Error("why")))) is conrod.Error


def test_cuda_without_a_gpu_is_an_error_and_auto_is_not(no_gpu):
    with pytest.raises(conrod.Error):
        conrod.build(models.dense(), "cuda")
    assert conrod.build(models.dense()).device == "cpu"


def test_auto_takes_the_gpu(gpu):
    assert conrod.build(models.dense()).device == "cuda:0"
    with pytest.raises(conrod.Error):
        conrod.build(models.dense(), "cuda:99")


def test_a_cpu_runs_fp16_wider_and_says_so(caplog):
    engine = conrod.build(models.dense(), "cpu", "fp16")
    assert engine.precision == "fp32"
    assert caplog.record_tuples == [
        ("conrod", logging.WARNING, "fp16 is not available on cpu, so the engine runs in fp32")
    ]


def test_best_suits_the_device_and_keeps_the_types(device, caplog):
    engine = conrod.build(models.dense(), device, "best")
    assert engine.precision == {"cpu": "fp32", "cuda": "fp16"}[device]
    assert engine.run({"x": floats(1, 4)})["y"].dtype == np.float32
    assert caplog.text == ""


def test_int8_runs_a_quantised_model_as_written(device):
    model = models.parse(
        """(float[3] x) => (float[3] y) {
            q = QuantizeLinear(x, scale, zero)
            y = DequantizeLinear(q, scale, zero) }""",
        scale=np.array(0.5, np.float32),
        zero=np.array(0, np.int8),
    )
    outputs = conrod.build(model, device, "int8").run({"x": np.float32([0.3, -1.1, 100])})
    assert outputs["y"].tolist() == [0.5, -1, 63.5]


def test_an_engine_shows_its_signature():
    assert repr(conrod.build(models.dense(), "cpu")) == (
        "<conrod.Engine (x: float32[n,4]) -> (y: float32[n,300]) on cpu in fp32>"
    )
