"""verify in Python and in the command. tests/cpp/accuracy plants the faults that need a device."""

import json
import math

import numpy as np
import onnx
import pytest

import conrod
import small_models as models
from command import call, refusal
from random_graphs.check import generate
from small_models import floats, parse


def named(model):
    for node in model.graph.node:
        node.name = "/" + node.output[0]
    return model


def three_layers(second=1, output="y"):
    text = f"""(float[n,8] x) => (float[n,8] {output}) {{
        a = MatMul(x, w1) b = Tanh(a) c = MatMul(b, w2) d = Tanh(c) {output} = MatMul(d, w3) }}"""
    return named(parse(text, w1=floats(8, 8), w2=floats(8, 8, seed=second), w3=floats(8, 8)))


def test_a_right_engine_passes_on_made_up_and_given_samples(device):
    engine = conrod.build(three_layers(), device)
    found = engine.verify()
    assert found
    assert (found.samples, found.tolerance, found.fault) == (1, 1e-4, None)
    found = engine.verify({"x": floats(rows, 8, seed=rows)} for rows in (2, 3))
    assert found.outputs["y"].error < 1e-5
    agreement = found.outputs["y"].agreement
    assert (agreement.kind, agreement.agreed, agreement.total) == ("top-1", 5, 5)
    assert "within 0.0001 of the model as written on 2 samples" in str(found)


def test_nodes_get_their_errors(device):
    nodes = conrod.build(three_layers(), device).verify(nodes=True).nodes
    assert list(nodes) == ["/a", "/b", "/c", "/d", "/y"]
    assert max(nodes.values()) < 1e-5


def test_an_overflow_on_the_gpu_is_named_and_mended(gpu):
    text = """(float[n,64] x) => (float[n,64] y) {
        a = MatMul(x, up) big = MatMul(a, up) small = MatMul(big, down) y = MatMul(small, down) }"""
    model = named(parse(text, up=floats(64, 64) * 100, down=floats(64, 64) / 1000))
    sample = {"x": floats(4, 64)}
    fault = conrod.build(model, gpu, "fp16").verify(sample).fault
    assert (fault.cause, fault.node) == ("overflow", "/big")
    engine = conrod.build(model, gpu, "fp16", samples=[sample], tolerance=0.01)
    assert engine.precision == "fp16"
    assert {"/small"} <= set(engine.pins) <= {"/big", "/small"}
    assert engine.verify(sample, tolerance=0.01)


def test_expected_outputs_are_the_standard(device):
    engine = conrod.build(models.pair(), device)
    inputs = {"a": floats(2, 3), "b": floats(2, 3, seed=1)}
    total = inputs["a"].astype(np.float64) + inputs["b"]
    assert list(engine.verify(inputs, expect={"total": total}).outputs) == ["total"]
    assert engine.verify(inputs, expect={"total": total})
    found = engine.verify(inputs, expect={"total": total * 2})
    assert found.outputs["total"].error == pytest.approx(0.5)
    assert (found.ok, found.fault.cause, found.fault.node) == (False, "model differs", None)
    assert engine.verify(inputs, expect={"total": total[:1]}).outputs["total"].error == math.inf


def test_two_models_part_at_the_changed_node(device):
    engine = conrod.build(three_layers(), device)
    assert engine.verify(against=three_layers(output="renamed"))
    fault = engine.verify(against=three_layers(second=2)).fault
    assert (fault.cause, fault.node) == ("model differs", "/c")


def test_random_numbers_are_named(device):
    model = named(parse("(float[9] x) => (float[9] y) { r = RandomNormalLike(x) y = Add(x, r) }"))
    fault = conrod.build(model, device).verify().fault
    assert (fault.cause, fault.node) == ("random numbers", "/r")


def test_a_rewrite_that_changes_results_is_named(device):
    """As written it overflows, and as one Softmax it does not."""
    text = """(float[2,8] x) => (float[2,8] y) {
        t = Abs(x) e = Exp(t) s = ReduceSum(e, axes) p = Div(e, s) y = Neg(p) }"""
    engine = conrod.build(named(parse(text, axes=np.int64([1]))), device)
    fault = engine.verify({"x": floats(2, 8) * 200}).fault
    assert (fault.cause, fault.node) == ("wrong rewrite", "/p")


def test_no_kernel_of_a_random_graph_is_accused(device):
    for seed in range(60 if device == "cpu" else 15):
        graph, outputs = generate(seed)
        model = graph.model(outputs)
        feeds = [{x.name: feed[x.name] for x in model.graph.input} for feed in graph.feeds]
        found = conrod.build(model, device).verify(feeds, tolerance=1e-3, nodes=True)
        # Some graphs give NaNs as they are written.
        assert found or "on both sides" in str(found), f"seed {seed}: {found}"
        assert max(found.nodes.values(), default=0) < 1e-2, seed


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"samples": []}, "there are no samples"),
        ({"samples": 3}, "samples must be a path"),
        ({"samples": [{"x": floats(1, 8)}, {"x": floats(1, 7)}]}, "sample 2: input 'x' has the wr"),
        ({"samples": [{"z": floats(1, 8)}]}, "sample 1 has an array 'z'"),
        ({"tolerance": -1}, "-1 is not a tolerance"),
        ({"tolerance": "0.1"}, "tolerance must be a number"),
        ({"expect": {"y": floats(1, 8)}}, "needs the inputs"),
        ({"samples": floats(1, 8), "expect": {}}, "no expected output"),
        ({"samples": [floats(1, 8)] * 2, "expect": {"y": floats(1, 8)}}, "belong to one sample"),
        ({"against": models.pair()}, "the other model has inputs that this one lacks"),
    ],
)
def test_slips_are_named(arguments, words):
    with pytest.raises(conrod.Error, match=words):
        conrod.build(three_layers(), "cpu").verify(**arguments)


def test_the_command_passes_a_model_and_its_engine(scratch, device):
    onnx.save(three_layers(), "m.onnx")
    np.savez("many.npz", x=floats(5, 8))
    call("build", "m.onnx", "--device", device)
    for subject in ("m.onnx", "m.conrod"):
        assert "top-1 agreement 1 of 1" in call("verify", subject, "--device", device).stdout
        text = call("verify", subject, "--device", device, "--samples", "many.npz").stdout
        assert text.endswith("within 0.0001 of the model as written on 5 samples\n")


def test_the_command_names_the_worst_file_of_a_folder(scratch):
    onnx.save(parse("(float[2] x) => (float[2] y) { y = Relu(x) }"), "m.onnx")
    onnx.save(parse("(float[2] x) => (float[2] y) { y = Abs(x) }"), "other.onnx")
    (scratch / "folder").mkdir()
    for name, values in {"a": [1, 2], "b": [1, -2], "c": [3, 4]}.items():
        np.save(f"folder/{name}.npy", np.float32(values))
    for option in ("--samples", "--input"):
        text = call("verify", "m.onnx", option, "folder", "--against", "other.onnx", code=1).stdout
        assert "on 3 samples; the worst is 'b.npy'" in text


def test_the_command_names_the_node_and_exits_1(scratch):
    onnx.save(three_layers(), "m.onnx")
    onnx.save(three_layers(second=2), "other.onnx")
    text = call("verify", "m.onnx", "--against", "other.onnx", code=1).stdout
    assert "model differs, first at node '/c' (MatMul, node 3 of 5)" in text
    found = json.loads(call("verify", "m.onnx", "--against", "other.onnx", "--json", code=1).stdout)
    assert (found["ok"], found["fault"]["node"], found["outputs"][0]["name"]) == (False, "/c", "y")


def test_the_command_reads_expected_outputs_in_each_form(scratch):
    onnx.save(models.pair(), "m.onnx")
    a, b = floats(2, 3), floats(2, 3, seed=1)
    np.savez("in.npz", a=a, b=b)
    np.savez("named.npz", difference=a - b, total=a + b)
    np.savez("ordered.npz", a + b, a - b)
    np.savez("misnamed.npz", total=a + b, diff=a - b)
    np.save("total.npy", a + b)
    verify = ["verify", "m.onnx", "--input", "in.npz", "--expect"]
    for expected in ("named.npz", "ordered.npz", "total=total.npy", "total=named.npz"):
        assert "within 0.0001 of the expected outputs" in call(*verify, expected).stdout
    assert "the engine is not the cause" in call(*verify, "difference=total.npy", code=1).stdout
    assert "named for no output: 'diff'" in refusal(*verify, "misnamed.npz")
    assert "say which" in refusal(*verify, "total.npy")
    assert "no output 'sum'" in refusal(*verify, "sum=total.npy")
    assert "needs the inputs" in refusal("verify", "m.onnx", "--expect", "named.npz")
    assert "one at a time" in refusal(*verify, "named.npz", "--against", "m.onnx", code=2)
