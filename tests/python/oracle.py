"""Small models in ONNX's text syntax, checked against ONNX Runtime."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import helper, numpy_helper

import conrod


def parse(text, opset=21, functions="", **weights):
    domains = f'"": {opset}, "com.microsoft": 1, "local": 1'
    model = onnx.parser.parse_model(
        f"<ir_version: 10, opset_import: [{domains}]> g {text} {functions}"
    )
    model.graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in weights.items())
    return model


def one_node(op, feed, outputs=1, *, constants=(), free=False, opset=21, **attributes):
    """A model of `op` on `feed`, whose keys are its inputs in order. A value of None is left out.

    `free` leaves the sizes of the inputs open, so that they are lowered as symbols.
    """
    domain, _, op_type = op.rpartition("::")
    names = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    inputs = ["" if value is None else name for name, value in feed.items()]
    node = helper.make_node(op_type, inputs, names, domain=domain, **attributes)
    given = {name: np.asarray(value) for name, value in feed.items() if value is not None}
    graph = helper.make_graph(
        [node],
        "g",
        [
            helper.make_tensor_value_info(
                name,
                helper.np_dtype_to_tensor_dtype(value.dtype),
                [None] * value.ndim if free else value.shape,
            )
            for name, value in given.items()
            if name not in constants
        ],
        [helper.make_empty_tensor_value_info(name) for name in names if name],
        [numpy_helper.from_array(given[name], name) for name in constants if name in given],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, ir_version=10, opset_imports=opsets)
    return model, {name: value for name, value in given.items() if name not in constants}


def onnxruntime_for(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    return lambda feed: session.run(None, feed)


def assert_same(got, want, rtol=1e-4, atol=1e-5):
    """For tensors, empty optionals and lists of either. Only floats may differ at all."""
    if want is None:
        assert got is None
    elif isinstance(want, list | tuple):
        for a, b in zip(got, want, strict=True):
            assert_same(a, b, rtol, atol)
    elif np.asarray(want).dtype.kind in "OSU":
        assert got.tolist() == np.asarray(want).tolist()
    else:
        want = np.asarray(want)
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if want.dtype.kind in "iub":
            np.testing.assert_array_equal(got, want)
        else:
            wide = np.complex128 if want.dtype.kind == "c" else np.float64
            np.testing.assert_allclose(got.astype(wide), want.astype(wide), rtol, atol)


def check(device, model, *feeds, **tolerances):
    """One engine agrees with ONNX Runtime on every feed."""
    engine = conrod.build(model, device=device)
    oracle = onnxruntime_for(model)
    for feed in feeds:
        assert_same(list(engine.run(feed).values()), oracle(feed), **tolerances)


def check_node(device, op, feed, outputs=1, **options):
    """The same for one node, with fixed sizes and with free ones."""
    for free in (False, True):
        check(device, *one_node(op, feed, outputs, free=free, **options))


def run_node(device, op, feed, outputs=1, **options):
    model, inputs = one_node(op, feed, outputs, **options)
    return list(conrod.build(model, device=device).run(inputs).values())


def normal(*shape):
    """Each call draws new numbers; each test starts from the same seed."""
    return _random.standard_normal(shape).astype(np.float32)


def uniform(low, high, *shape, dtype=np.float32):
    return _random.uniform(low, high, shape).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def reseed():
    _random.bit_generator.state = np.random.default_rng(0).bit_generator.state


_random = np.random.default_rng(0)
