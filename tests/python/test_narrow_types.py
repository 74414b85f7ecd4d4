"""Casts to and from the narrow floats give the bits that ml_dtypes does."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import conrod

FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
TINY = ["float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"]


def cast(array, dtype, device):
    source, target = (helper.np_dtype_to_tensor_dtype(np.dtype(t)) for t in (array.dtype, dtype))
    graph = helper.make_graph(
        [helper.make_node("Cast", ["x"], ["y"], to=target, saturate=0)],
        "cast",
        [helper.make_tensor_value_info("x", source, array.shape)],
        [helper.make_tensor_value_info("y", target, array.shape)],
    )
    return conrod.build(helper.make_model(graph), device=device).run({"x": array})["y"]


def assert_same_numbers(actual, expected):
    assert actual.dtype == expected.dtype
    actual, expected = actual.astype("float32"), expected.astype("float32")
    np.testing.assert_array_equal(actual, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


@pytest.mark.parametrize("name", ["bfloat16", *FLOAT8, *TINY])
def test_rounding_from_every_float16(device, name):
    numbers = np.arange(2**16, dtype="uint16").view("float16").astype("float32")
    numbers = numbers[~np.isnan(numbers)]
    assert_same_numbers(cast(numbers, name, device), numbers.astype(name))


@pytest.mark.parametrize("name", [*FLOAT8, *TINY, "float8_e8m0fnu"])
def test_every_value_widens(device, name):
    values = np.arange(2 ** ml_dtypes.finfo(name).bits, dtype="uint8").view(name)
    assert_same_numbers(cast(values, "float32", device), values.astype("float32"))
