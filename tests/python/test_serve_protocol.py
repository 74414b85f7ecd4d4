"""The server's messages, against NVIDIA's client and against damage. No server runs."""

import json

import ml_dtypes
import numpy as np
import pytest
import tritonclient.http as triton
from hypothesis import given, settings
from hypothesis import strategies as st

from conrod.ray import _protocol
from conrod.ray._model import Contract, Port
from conrod.ray._protocol import RequestError
from server import triton_inputs

NUMBERS = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
NUMBERS += ["bool", "float16", "float32", "float64"]


def contract(dtype):
    return Contract([Port("x", dtype, None, False)], [Port("y", dtype, None, False)], None)


def echo(body, length, dtype):
    """The response of a model that gives its input back."""
    inference = _protocol.read_request(
        body, None if length is None else str(length), contract(dtype)
    )
    return _protocol.write_response("m", inference, {"y": inference.inputs.get("x", np.zeros(0))})


def through_tritonclient(x, dtype, binary):
    client = triton.InferenceServerClient
    wanted = [triton.InferRequestedOutput("y", binary)]
    request = client.generate_request_body(triton_inputs({"x": x}, binary), wanted)
    inference = _protocol.read_request(request[0], request[1] and str(request[1]), contract(dtype))
    y = inference.inputs["x"]
    if dtype == "string":  # as an engine gives them
        y = np.vectorize(lambda item: item.decode(errors="surrogateescape"), [object])(y)
    body, headers = _protocol.write_response("m", inference, {"y": y})
    length = headers.get(_protocol.HEADER_LENGTH)
    return client.parse_response_body(body, header_length=length and int(length)).as_numpy("y")


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("dtype", NUMBERS)
def test_extreme_numbers_cross_unchanged(dtype, binary):
    info = (np.finfo if "float" in dtype else np.iinfo)("uint8" if dtype == "bool" else dtype)
    values = [info.min, info.max, 0, 1] + [np.inf, np.nan] * ("float" in dtype)
    x = np.array(values, dtype).reshape(2, -1)
    np.testing.assert_array_equal(through_tritonclient(x, dtype, binary), x, strict=True)
    assert through_tritonclient(np.zeros((0, 3), dtype), dtype, binary).shape == (0, 3)


def test_strings_cross_unchanged():
    x = np.array([b"", "été".encode(), b"\xff\0"], object)
    assert through_tritonclient(x, "string", True).tolist() == x.tolist()
    assert through_tritonclient(x[:2], "string", False).tolist() == ["", "été"]


def request(**changes):
    return {"inputs": [{"name": "x", "datatype": "INT8", "shape": [2], "data": [1, 2]} | changes]}


def test_bfloat16_and_nested_data_and_a_byte_order_mark():
    text = json.dumps(request(datatype="BF16", shape=[2, 1], data=[[1.5], [-2]]), indent=1)
    body, _ = echo(text.replace("\n", "\r\n").encode("utf-8-sig"), None, "bfloat16")
    assert json.loads(body)["outputs"][0]["data"] == [1.5, -2]
    text = json.dumps(json.loads(text) | {"parameters": {"binary_data_output": True}})
    assert echo(text.encode(), None, "bfloat16")[0].endswith(
        np.array([1.5, -2], ml_dtypes.bfloat16).tobytes()
    )


def in_bytes(size, **changes):
    return request(data=None, parameters={"binary_data_size": size}, **changes)


@pytest.mark.parametrize(
    ("message", "tail", "cause"),
    [
        ([], b"", "must be a JSON object"),
        ({}, b"", "lacks 'inputs'"),
        ({"inputs": [3]}, b"", "must be an object"),
        ({"inputs": request()["inputs"] * 2}, b"", "named twice"),
        (request(name="z"), b"", "no input 'z'; its inputs: 'x'"),
        (request(datatype="FP32"), b"", "must be INT8"),
        (request(shape=[-2]), b"", "list of sizes"),
        (request(shape=[2**39] * 3), b"", "2 came"),
        (request(shape=[0] + [2**39] * 3, data=[]), b"", "cannot be read"),
        (request(data=[1, 128]), b"", "beyond the range of INT8"),
        (request(data=[1, 2.5]), b"", "2.5, which is not INT8"),
        (request(data=[1, True]), b"", "True, which is not INT8"),
        (request(shape=[2, 2], data=[[1], [2, 3, 4]]), b"", "nested"),
        (request(parameters={"binary_data_size": 2}), b"ab", "both"),
        (request(parameters={"shared_memory_region": "r"}), b"", "not supported"),
        (request() | {"outputs": [{"name": "z"}]}, b"", "no output 'z'"),
        (request(), b"a", "belong to no input"),
        (in_bytes(2), b"a", "1 bytes are left"),
        (in_bytes(3), b"abc", "takes 2 bytes, and 3 came"),
        (in_bytes(6, datatype="BYTES"), b"\x09\0\0\0ab", "middle of a string"),
        (request(datatype="FP16", data=[1, 1e6]), b"", "beyond the range of FP16"),
    ],
)
def test_a_malformed_request_is_told_why(message, tail, cause):
    text = json.dumps(message).encode()
    dtype = "string" if b"BYTES" in text else "float16" if b"FP16" in text else "int8"
    with pytest.raises(RequestError, match=cause) as caught:
        echo(text + tail, len(text), dtype)
    assert caught.value.status == 400


@pytest.mark.parametrize("length", ["-1", "3", "x", "²", "9" * 5000])
def test_a_wrong_header_length_is_told_why(length):
    with pytest.raises(RequestError, match="the body has 2 bytes"):
        echo(b"{}", length, "int8")


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda items: (
        st.lists(items, max_size=3)
        | st.dictionaries(st.sampled_from(["name", "binary_data_size", "binary_data"]), items)
    ),
    max_leaves=5,
)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["shape", "data", "parameters", "name", "inputs", "outputs", "id"]), ANYTHING
)
def test_any_value_in_any_field_is_answered_or_refused(field, value):
    message = request(**{field: value}) | {field: value}
    try:
        body, _ = echo(json.dumps(message).encode(), None, "int8")
    except RequestError:
        return
    assert json.loads(body)["model_name"] == "m"
