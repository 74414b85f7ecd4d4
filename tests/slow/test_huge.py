"""Tensors of more than 2^31 elements, where a 32-bit index would wrap. They need 14 GB."""

import numpy as np
import pytest

import conrod
from small_models import floats, parse

ROWS, COLUMNS = 2**21 + 3, 1024
LAST = slice(-5, None)


@pytest.fixture(scope="module")
def x():
    """Each row differs from the one 2^31 elements before it."""
    array = np.empty((ROWS, COLUMNS), np.uint8)
    array[:] = np.arange(COLUMNS) % 97
    array[LAST] = np.random.default_rng(0).integers(100, 200, (5, COLUMNS))
    return array


def run(device, nodes, x, fixed=False, **weights):
    model = parse(f"(uint8[{ROWS if fixed else 'n'},{COLUMNS}] x) => (y) {{ {nodes} }}", **weights)
    return conrod.build(model, device).run({"x": x})["y"]


@pytest.mark.parametrize("fixed", [False, True])
def test_a_formula(x, fixed, device):
    y = run(device, "f = Cast <to = 1> (x) g = Sqrt(f) y = Cast <to = 2> (g)", x, fixed)
    np.testing.assert_array_equal(y[LAST], np.sqrt(x[LAST].astype(np.float32)).astype(np.uint8))


def test_a_transposition(x, device):
    np.testing.assert_array_equal(run(device, "y = Transpose(x)", x)[:, LAST], x[LAST].T)


def test_padding(x, device):
    y = run(device, "y = Pad(x, pads)", x, pads=np.array([1, 1, 0, 0]))
    np.testing.assert_array_equal(y[LAST, 1:], x[LAST])


def test_far_indices(x, device):
    far = np.array([2**31 + 5, x.size - 1, -2])
    y = run(device, "f = Reshape(x, flat) y = Gather(f, far)", x, flat=np.array([-1]), far=far)
    np.testing.assert_array_equal(y, x.ravel()[far])


def test_a_reduction(x, device):
    y = run(device, "f = Cast <to = 1> (x) y = ReduceMax(f, axes)", x, axes=np.array([0]))
    np.testing.assert_array_equal(y[0], x[LAST].max(0))


def test_a_product(x, device):
    w = floats(COLUMNS, 4)
    y = run(device, "f = Cast <to = 1> (x) y = MatMul(f, w)", x, w=w)
    np.testing.assert_allclose(y[LAST], x[LAST] @ w, rtol=1e-4, atol=0.1)


def test_a_convolution_of_one_picture(x, device):
    nodes = """f = Cast <to = 1> (x) p = Reshape(f, shape) c = Conv <strides = [1, 16]> (p, w)
        y = MaxPool <kernel_shape = [1, 64]> (c)"""
    w = floats(1, 1, 2, 1)
    y = run(device, nodes, x, w=w, shape=np.array([1, 1, -1, COLUMNS]))
    taps = x[LAST, ::16]
    want = (taps[:-1] * w[0, 0, 0] + taps[1:] * w[0, 0, 1]).max(1)
    np.testing.assert_allclose(y[0, 0, -4:, 0], want, rtol=1e-4, atol=1e-3)
