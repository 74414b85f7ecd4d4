import json
import zipfile

import onnxruntime
import pytest

import conrod
from oracle import assert_same
from small_models import floats, pair, parse, save
from tensorrt_support import lookup

FEED = {"a": floats(2, 3), "b": floats(2, 3, seed=1)}


def ports(session):
    return [(p.name, p.type, p.shape) for p in session.get_inputs() + session.get_outputs()]


@pytest.mark.parametrize(
    "model",
    [
        pair(),
        lookup(),
        parse(
            "(double[?,2] x, bool b) => (float16[?,2] y, bool c) { y = Cast<to=10>(x) c = Not(b) }"
        ),
        parse("(seq(float[2]) s) => (int64 n) { n = SequenceLength(s) }"),
    ],
)
def test_ports_are_described_as_onnx_runtime_does(model):
    content = model.SerializeToString()
    assert ports(conrod.InferenceSession(content)) == ports(onnxruntime.InferenceSession(content))


def test_run_gives_lists_in_the_order_asked(device, tmp_path):
    model = pair()
    model.metadata_props.add(key="names", value="cat,dog")
    path = save(model, tmp_path / "m.onnx")
    engine = conrod.build(path, device=device)
    engine.save(tmp_path / "m.conrod")
    providers = [("CUDAExecutionProvider", {})] * (device == "cuda") + ["CPUExecutionProvider"]
    theirs = onnxruntime.InferenceSession(path)
    for source in (path, str(tmp_path / "m.conrod"), engine):
        ours = conrod.InferenceSession(source, onnxruntime.SessionOptions(), providers=providers)
        assert len(ours.get_providers()) == len(providers)
        assert ours.get_modelmeta().custom_metadata_map == {"names": "cat,dog"}
        for names in (None, [], ["difference", "total"], ["difference"]):
            assert_same(ours.run(names, FEED), theirs.run(names, FEED))


@pytest.mark.parametrize(
    ("settings", "precision"),
    [
        ({"trt_fp16_enable": True}, "fp16"),
        ({"trt_fp16_enable": "False", "trt_bf16_enable": "1"}, "bf16"),
        ({"trt_engine_cache_enable": True}, "fp32"),
    ],
)
def test_the_tensorrt_providers_settings_choose_the_precision(settings, precision, tmp_path):
    providers = ["AzureExecutionProvider", ("TensorrtExecutionProvider", settings)]
    conrod.InferenceSession(pair(), providers=providers)._engine.save(tmp_path / "e")
    assert json.loads(zipfile.ZipFile(tmp_path / "e").read("conrod.json"))["precision"] == precision
    with pytest.raises(conrod.Error, match="conrod.load does not take 'precision'"):
        conrod.InferenceSession(tmp_path / "e", providers=providers, precision="fp16")


def test_slips_are_named():
    session = conrod.InferenceSession(pair(), device="cpu", threads=1)
    with pytest.raises(conrod.Error, match="no output 'sum'\n  its outputs: 'total'"):
        session.run(["sum"], FEED)
    with pytest.raises(conrod.Error, match="output_names must be a list"):
        session.run("total", FEED)
