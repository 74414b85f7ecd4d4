"""What the tests of simplify and edit ask of a model that was written."""

from collections import Counter

import onnx
from google.protobuf import text_format

from oracle import assert_same, onnxruntime_for


def valid(result):
    model = onnx.load_from_string(bytes(result))
    onnx.checker.check_model(model, full_check=True)
    return model


def nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes(attribute.g)


def operators(model):
    return Counter(node.op_type for node in nodes(model.graph))


def shapes(ports):
    return {
        port.name: [dim.dim_param or dim.dim_value for dim in port.type.tensor_type.shape.dim]
        for port in ports
    }


def assert_agree(model, original, *feeds, **tolerances):
    """Under ONNX Runtime."""
    run, run_original = onnxruntime_for(model), onnxruntime_for(original)
    for feed in feeds:
        assert_same(run(feed), run_original(feed), **tolerances)


def assert_same_file(model, original):
    """Field for field, but an empty text is as good as none."""
    got, want = (
        [line for line in text_format.MessageToString(each).splitlines() if ': ""' not in line]
        for each in (model, original)
    )
    assert got == want
