"""Time limits and cancellation. Each run here would take hours."""

import ctypes as c
import threading

import numpy as np
import pytest

import c_api
import conrod
import small_models as models
from command import refusal
from small_models import floats, parse

FOR_EVER = {"trips": np.array(2**63 - 1), "x": floats(2)}
ONCE = FOR_EVER | {"trips": np.array(1)}

# One long kernel each, whose work grows much faster than its tensors.
HEAVY = {
    "convolution": ("y = Conv <pads = [400, 400, 400, 400]> (wide, wide)", [1, 1, 0, 0], 1500),
    "double product": ("d = Cast <to = 11> (wide) y = MatMul(d, d)", [0, 0], 9000),
    "product": ("y = MatMul(wide, wide)", [0, 0], 16000),
    "attention": (
        "row = Slice(wide, zero, eight, last) y = Attention(row, row, row)",
        [1, 1, 0, 0],
        600_000,
    ),
    "pooling": (
        "y = AveragePool <kernel_shape = [3000, 3000], pads = [1500, 1500, 1500, 1500]> (wide)",
        [1, 1, 0, 0],
        3000,
    ),
}


@pytest.fixture(scope="module")
def endless(device):
    return conrod.build(models.endless(), device)


def check_still_works(engine):
    np.testing.assert_allclose(engine.run(ONCE, timeout=600)["y"], np.sin(ONCE["x"]), rtol=1e-5)


def test_a_time_limit_ends_an_endless_loop(endless):
    with pytest.raises(conrod.Error, match=r"time limit of 0\.05 s"):
        endless.run(FOR_EVER, timeout=0.05)
    check_still_works(endless)


def test_another_thread_cancels_a_run(endless):
    """It could not, if the run held the GIL."""
    cancel = threading.Event()
    threading.Timer(0.05, cancel.set).start()
    with pytest.raises(conrod.Error, match="cancelled"):
        endless.run(FOR_EVER, cancel=cancel)
    with pytest.raises(conrod.Error, match="cancelled"):
        endless.run(ONCE, cancel=cancel)
    check_still_works(endless)


@pytest.mark.parametrize("name", HEAVY)
@pytest.mark.parametrize("threads", [1, 2])
def test_a_time_limit_ends_one_long_kernel(name, threads):
    nodes, shape, side = HEAVY[name]
    model = parse(
        f"(float[1] x, int64[{len(shape)}] shape) => (y) {{ wide = Expand(x, shape) {nodes} }}",
        opset=23,
        zero=np.array([0]),
        eight=np.array([8]),
        last=np.array([-1]),
    )
    engine = conrod.build(model, "cpu", threads=threads)
    small, large = (
        {"x": np.float32([1]), "shape": np.array([size or each for size in shape])}
        for each in (1, side)
    )
    before = engine.run(small)["y"]
    with pytest.raises(conrod.Error, match="time limit"):
        engine.run(large, timeout=0.05)
    np.testing.assert_array_equal(engine.run(small)["y"], before)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"timeout": 0}, "above 0"),
        ({"timeout": float("nan")}, "above 0"),
        ({"timeout": "1"}, "a number of seconds"),
        ({"cancel": True}, "threading.Event"),
    ],
    ids=str,
)
def test_a_bad_limit_is_explained(options, words, endless):
    with pytest.raises(conrod.Error, match=words):
        endless.run(ONCE, **options)


def test_the_command_takes_a_time_limit(device, scratch):
    models.save(models.endless(), "m.onnx")
    np.savez("in.npz", **FOR_EVER)
    arguments = ("run", "m.onnx", "--device", device, "--input", "in.npz", "-o", "out.npz")
    assert "time limit of 0.1 s" in refusal(*arguments, "--timeout", 0.1)
    assert "above 0" in refusal(*arguments, "--timeout", 0, code=2)
    assert not (scratch / "out.npz").exists()


def test_a_c_context_takes_a_time_limit_and_a_callback():
    context = c_api.make("context_create", c_api.build(models.endless()))
    trips = FOR_EVER["trips"].copy()
    c_api.call("context_set_input", context, b"trips", c_api.tensor(trips))
    c_api.call("context_set_input", context, b"x", c_api.tensor(FOR_EVER["x"]))
    c_api.call("context_set_timeout", context, c.c_double(0.05))
    with pytest.raises(c_api.FailureError, match="time limit"):
        c_api.call("context_run", context)

    answers = iter([0] * 100)
    cancelled = c.CFUNCTYPE(c.c_int, c.c_void_p)(lambda _: next(answers, 1))
    c_api.call("context_set_timeout", context, c.c_double(0))
    c_api.call("context_set_cancel", context, cancelled, None)
    with pytest.raises(c_api.FailureError, match="cancelled"):
        c_api.call("context_run", context)

    c_api.call("context_set_cancel", context, None, None)
    trips[...] = 1
    c_api.call("context_run", context)
    np.testing.assert_allclose(c_api.output(context, b"y"), np.sin(FOR_EVER["x"]), rtol=1e-5)
