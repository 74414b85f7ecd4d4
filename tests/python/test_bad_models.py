"""Files that are not models, models that are broken, and models that only bend the rules."""

import contextlib
import gzip
import io
import json
import logging
import os
import struct
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import conrod
from oracle import assert_same, ints, normal, parse

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 102146383\n"
WEIGHT = np.arange(600, dtype=np.float32)


def refusal(model):
    with pytest.raises(conrod.Error) as raised:
        conrod.build(model, device="cpu")
    return str(raised.value)


def run(model, **feed):
    return conrod.build(model, device="cpu").run(feed)["y"]


def adder():
    return parse("(float[1] x) => (float[600] y) { y = Add(x, w) }", w=WEIGHT)


def check_adder(model):
    assert_same(run(model, x=np.ones(1, np.float32)), WEIGHT + 1)


def zipped(member):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(member, "content")
    return content.getvalue()


def safetensors():
    header = json.dumps({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(4)


LOOKALIKES = {
    "is empty": b"",
    "Git LFS pointer": LFS_POINTER,
    "PyTorch checkpoint": zipped("archive/data.pkl"),
    "is a PyTorch checkpoint": b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.",
    "TensorRT plan": b"ftrt\x00\x00\x00\x00\xe8" + bytes(40),
    "safetensors": safetensors(),
    "TensorFlow Lite": b"\x1c\x00\x00\x00TFL3" + bytes(40),
    "ONNX Runtime's own format": b"\x14\x00\x00\x00ORTM" + bytes(40),
    "web page": b"\n<!DOCTYPE html><html><title>Sign in</title></html>",
    "gzip archive": gzip.compress(b"model", mtime=0),
    "GGUF": b"GGUF\x03" + bytes(40),
    "is not an ONNX model": b"Dear colleague, the model is attached.",
}


@pytest.mark.parametrize("kind", LOOKALIKES)
def test_a_file_is_named_for_what_it_is(tmp_path, kind):
    path = tmp_path / "model.onnx"
    path.write_bytes(LOOKALIKES[kind])
    problem, remedy = refusal(path).splitlines()
    assert str(path) in problem
    assert kind in problem
    assert remedy.startswith("  ")


def test_a_file_cut_anywhere_is_truncated():
    model = parse("(float[1] x) => (float[1] y) { y = Relu(x) }")
    del model.opset_import[1:]
    content = model.SerializeToString()
    for length in range(2, len(content)):
        assert "is truncated" in refusal(content[:length])


def test_damaged_bytes_give_an_error_or_a_model():
    model = parse("""(float[n,2,4,4] x, bool c) => (float[] y)
        <float[1,2,1,1] w = {1, 2}, int64[2] s = {0, -1}> {
        a = Conv<strides=[2,1], pads=[0,1,0,1]>(x, w)
        y = If(c) <then_branch = t () => (float[] p) { p = Reshape(a, s) },
                   else_branch = e () => (float[] q) { q = Flatten<axis=1>(a) }> }""")
    content = model.SerializeToString()
    rng = np.random.default_rng(0)
    built = 0
    for _ in range(1000):
        damaged = bytearray(content)
        damaged[rng.integers(len(content))] = rng.integers(256)
        with contextlib.suppress(conrod.Error):
            conrod.build(bytes(damaged), device="cpu")
            built += 1
    assert 0 < built < 500


def test_weights_of_the_wrong_size():
    model = adder()
    model.graph.initializer[0].dims[0] = 2**40
    assert "tensor 'w': it holds 2400 bytes" in refusal(model)


@pytest.mark.parametrize(
    "name", ["FLOAT16", "BFLOAT16", "INT4", "UINT2", "FLOAT6E2M3", "UINT64", "DOUBLE"]
)
def test_weights_in_typed_fields_and_raw(name):
    number = getattr(TensorProto, name)
    values = np.array([1, 0, 3, 2, 1]).astype(helper.tensor_dtype_to_np_dtype(number))
    for tensor in (
        helper.make_tensor("w", number, [5], values),
        numpy_helper.from_array(values, "w"),
    ):
        model = parse("() => (float[5] y) { y = Cast<to=1>(w) }")
        model.graph.initializer.append(tensor)
        assert run(model).tolist() == [1, 0, 3, 2, 1]


@pytest.mark.parametrize("indices", [ints(1, 5), ints([0, 1], [1, 2])])
def test_sparse_weights(indices):
    model = parse("() => (int64[2,3] y) { y = Identity(w) }")
    parts = numpy_helper.from_array(ints(7, 9), "w"), numpy_helper.from_array(indices)
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    assert_same(run(model), ints([0, 7, 0], [0, 0, 9]))


def save_apart(folder, location="weights.bin"):
    """The weights go to weights.bin, and the model says that they are at `location`."""
    folder.mkdir(parents=True)
    model = adder()
    (folder / "weights.bin").write_bytes(b"odd" + WEIGHT.tobytes())
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location, 3, 2400)
    model.graph.initializer[0].ClearField("raw_data")
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_external_weights_load_from_any_working_directory(tmp_path, monkeypatch):
    save_apart(tmp_path / "a")
    for folder, path in ((tmp_path, "a/model.onnx"), (tmp_path / "a", "model.onnx")):
        monkeypatch.chdir(folder)
        check_adder(path)


def test_external_weights_load_through_the_links_of_a_hub_cache(tmp_path):
    save_apart(tmp_path / "blobs")
    snapshot = tmp_path / "snapshots/main"
    snapshot.mkdir(parents=True)
    for name in ("model.onnx", "weights.bin"):
        (snapshot / name).symlink_to(f"../../blobs/{name}")
    check_adder(snapshot / "model.onnx")


def test_external_weights_stay_inside_the_models_folder(tmp_path):
    elsewhere = save_apart(tmp_path / "a2").with_name("weights.bin")
    linked = save_apart(tmp_path / "a", "link")
    linked.with_name("link").symlink_to(elsewhere)
    others = (
        save_apart(tmp_path / "b", "../a2/weights.bin"),
        save_apart(tmp_path / "c", str(elsewhere)),
    )
    for path in (linked, *others):
        assert "outside the model's folder" in refusal(path)


def test_external_weights_that_cannot_be_had(tmp_path):
    path = save_apart(tmp_path / "a")
    weights = path.with_name("weights.bin")
    assert "give the model's path" in refusal(path.read_bytes())
    weights.write_bytes(bytes(100))
    assert "'weights.bin' is truncated" in refusal(path)
    weights.write_bytes(LFS_POINTER)
    assert "Git LFS pointer" in refusal(path)
    weights.unlink()
    assert f"'{weights}', which is missing" in refusal(path)
    os.mkfifo(weights)
    assert "not a plain file" in refusal(path)


def test_an_unknown_operator():
    model = parse("""(float[batch,64] x) => (float[batch,64] y) {
        r = Relu(x)
        ["/head/Foo_3"] y = com.acme.Foo(r) }""")
    assert refusal(model) == (
        "node '/head/Foo_3' (com.acme::Foo, node 2 of 2): no such operator\n"
        "  inputs: 'r' float32[batch,64]\n"
        "  export it as standard operators, define it with a plugin, or cut the graph before it"
    )


def test_all_unknown_operators_are_listed_at_once():
    function = '<domain: "local", opset_import: ["": 21]> F (a) => (b) { b = InFunction(a) }'
    text = """(float[2] x, bool c) => (float[2] y) {
        unused = Unneeded(x)
        a = First(x)
        b = Second(a)
        f = local.F(b)
        y = If(c) <then_branch = t () => (float[2] p) { p = InBranch(f) },
                   else_branch = e () => (float[2] q) { q = local.F(x) }> }"""
    message = refusal(parse(text, functions=function))
    assert message.startswith("4 nodes have no such operator")
    for name in ("First", "Second", "InFunction", "InBranch"):
        assert message.count(f"({name}, ") == 1


def test_a_node_that_cannot_take_its_inputs():
    model = parse("(float[n,3] a, float[4,5] b) => (float[n,5] y) { [fc] y = MatMul(a, b) }")
    problem, inputs, remedy = refusal(model).splitlines()
    assert problem == (
        "node 'fc' (MatMul, node 1 of 1): the inner sizes of a matrix product differ: 3 and 4"
    )
    assert inputs == "  inputs: 'a' float32[n,3], 'b' float32[4,5]"
    assert remedy.startswith("  check")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Relu(gone)", "'gone' is not an input"),
        ("z = Relu(x)", "'y' is not an input"),
        ("a = Relu(y) y = Relu(a)", "depends on its own output"),
        ("y = Relu(x) y = Neg(x)", "already the output of another node"),
        ("x = Constant<value_float=1.0>() y = Relu(x)", "'x' is also an input"),
        ("y = Add(x)", "input 2 is missing"),
        ("a, y = Relu(x)", "no output 2"),
        ("y = QuantizeLinear(x)", "input 2 is missing"),
        ("y = Cast(x)", "'to' is missing"),
        ("y = Softmax<axis=3>(x)", "axis 3 is out of range"),
        ('y = Softmax<axis="last">(x)', "'axis' must be an integer"),
        ('y = Gelu<approximate="fast">(x)', "'fast', not one of none, tanh"),
        ("s = SequenceConstruct(x) y = Relu(s)", "is a sequence"),
    ],
)
def test_a_broken_graph(nodes, message):
    assert message in refusal(parse(f"(float[2] x) => (float[2] y) {{ {nodes} }}"))


def test_an_opset_from_the_future():
    assert "opset 99" in refusal(parse("(float[2] x) => (float[2] y) { y = Relu(x) }", opset=99))


def test_initializers_listed_as_inputs_are_constants():
    model = adder()
    model.graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [600]))
    check_adder(model)


def test_sizes_called_unknown_need_not_be_equal():
    model = parse('(float["?","?"] x) => (float[] y) { y = Transpose(x) }')
    x = normal(2, 3)
    assert_same(run(model, x=x), x.T)


def test_harmless_breaches_are_accepted_with_one_note(caplog):
    model = parse("""(float[2,3] x) => (int64[7] y) <int32[1] shape = {-1}, bool[9] r> {
        y = Reshape(r, shape)
        r = Neg(x) }""")
    x = normal(2, 3)
    with caplog.at_level(logging.WARNING, "conrod"):
        assert_same(run(model, x=x), -x.ravel())
    (note,) = caplog.messages
    for breach in ("out of order", "int32 shape", "declared int64[7] but is float32[6]"):
        assert breach in note
