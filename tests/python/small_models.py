"""Models for the tests of the package and the command, each with its answer in numpy."""

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper


def parse(text, opset=21, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> g {text}')
    for name, value in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(value, name))
    return model


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


WEIGHT = floats(4, 300, seed=1)


def dense():
    model = parse("(float[n,4] x) => (float[n,300] y) { p = MatMul(x, w) y = Relu(p) }", w=WEIGHT)
    model.graph.node[0].name = "/layer/MatMul"
    model.graph.node[1].name = "/layer/Relu"
    return model


def check_dense(y, x):
    want = np.maximum(x @ WEIGHT, 0)
    np.testing.assert_allclose(y, want, rtol=1e-5, atol=1e-5)
    assert (y.dtype, y.shape) == (want.dtype, want.shape)


def pair():
    """Its outputs are not in the order of their names."""
    return parse("""(float[n,3] a, float[n,3] b) => (float[n,3] total, float[n,3] difference) {
        total = Add(a, b)
        difference = Sub(a, b) }""")


def identity(dtype, shape, names=("x", "y")):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    x, y = (helper.make_tensor_value_info(name, element, shape) for name in names)
    graph = helper.make_graph([helper.make_node("Identity", [x.name], [y.name])], "g", [x], [y])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)])


def endless():
    """A loop of `trips` trips, for as long a run as a test wants."""
    return parse("""(int64 trips, float[2] x) => (float[2] y) {
        y = Loop(trips, "", x) <body = b (int64 i, bool go, float[2] v) => (bool on, float[2] w) {
            on = Identity(go)
            w = Sin(v) }> }""")


def slow_to_build(layers=4000):
    """Many layers that share one weight, and so a small file."""
    nodes = "\n".join(f"p{i} = MatMul(v{i}, w) v{i + 1} = Softmax(p{i})" for i in range(layers))
    signature = f"(float[n,8] v0) => (float[n,8] v{layers})"
    return parse(f"{signature} {{ {nodes} }}", w=floats(8, 8))


def save(model, path, **options):
    onnx.save(model, path, **options)
    return path


def save_with_external_weights(model, path):
    return save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
