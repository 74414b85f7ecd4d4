"""Engine.run on numpy arrays."""

import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest

import conrod
import small_models as models
from small_models import check_dense, floats


@pytest.fixture(scope="module")
def dense(device):
    return conrod.build(models.dense(), device)


@pytest.fixture(scope="module")
def pair(device):
    return conrod.build(models.pair(), device)


def echo(device, value, dtype, shape):
    return conrod.build(models.identity(dtype, shape), device).run({"x": value})["y"]


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "big-endian": lambda x: x.astype(">f4"),
    "misaligned and read-only": misaligned,
    "nested lists": lambda x: x.tolist(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_read(layout, dense):
    x = floats(3, 4)
    check_dense(dense.run({"x": LAYOUTS[layout](x)})["y"], x)


def test_a_broadcast_array_is_read(dense):
    x = np.broadcast_to(floats(4), (5, 4))
    check_dense(dense.run({"x": x})["y"], x)


@pytest.mark.parametrize(
    "dtype",
    [
        *map(np.dtype, "?bBhHiIlLefdFD"),
        *map(np.dtype, [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]),
        *map(np.dtype, [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.float4_e2m1fn]),
    ],
    ids=str,
)
def test_every_type_comes_back_as_it_went(dtype, device):
    x = np.arange(-3, 3).reshape(2, 3).astype(dtype).T
    y = echo(device, x, dtype, [3, 2])
    assert (type(y), y.dtype, y.shape, y.tobytes()) == (np.ndarray, dtype, x.shape, x.tobytes())


@pytest.mark.parametrize("value", [np.float32(2), np.array(2, np.float32), 2.0, 2], ids=repr)
def test_a_scalar_is_read(value, device):
    y = echo(device, value, np.float32, [])
    assert (y.dtype, y.shape, y) == (np.float32, (), 2)


@pytest.mark.parametrize(("value", "dtype"), [(2.5, np.int64), (2, bool), (np.float64(2), "f4")])
def test_a_scalar_is_not_changed_to_fit(value, dtype):
    with pytest.raises(conrod.Error, match="wrong type"):
        echo("cpu", value, dtype, [])


WORDS = ["", "naïve", "日本語 🙂"]


@pytest.mark.parametrize(
    "value",
    [WORDS, np.array(WORDS), np.array(WORDS, object), np.array([word.encode() for word in WORDS])],
    ids=["list", "unicode", "object", "bytes"],
)
def test_strings_are_read(value, device):
    y = echo(device, value, object, [3])
    assert (y.dtype, y.tolist()) == (object, WORDS)


def test_a_sequence_is_a_list(device):
    model = models.parse(
        "(seq(float[n]) s, float[n] x) => (seq(float[n]) t) { t = SequenceInsert(s, x) }"
    )
    engine = conrod.build(model, device)
    for items in ([], [floats(2), floats(3)]):
        got = engine.run({"s": items, "x": floats(1)})["t"]
        assert [item.tolist() for item in got] == [item.tolist() for item in [*items, floats(1)]]
    with pytest.raises(conrod.Error, match="'s' must be a sequence"):
        engine.run({"s": floats(2), "x": floats(1)})


def test_an_empty_optional_is_none(device):
    model = models.parse("(optional(float[2]) x) => (optional(float[2]) y) { y = Identity(x) }")
    engine = conrod.build(model, device)
    assert engine.run({"x": None}) == engine.run({}) == {"y": None}
    np.testing.assert_array_equal(engine.run({"x": floats(2)})["y"], floats(2))


def test_outputs_come_in_the_order_of_the_model(pair):
    a, b = floats(2, 3), floats(2, 3, seed=1)
    outputs = pair.run({"b": b, "a": a})
    assert list(outputs) == ["total", "difference"]
    np.testing.assert_array_equal(outputs["difference"], a - b)


def test_outputs_belong_to_the_caller(device):
    engine = conrod.build(models.identity(np.float32, [2]), device)
    x = np.float32([1, 2])
    first = engine.run({"x": x})["y"]
    x[:] = 3, 4
    second = engine.run({"x": x})["y"]
    second[0] = 5
    del engine
    assert (first.tolist(), second.tolist(), x.tolist()) == ([1, 2], [5, 4], [3, 4])


def test_inputs_are_let_go(device):
    engine = conrod.build(models.dense(), device)
    x = floats(2, 4)
    before = sys.getrefcount(x)
    for _ in range(50):
        engine.run({"x": x})
    assert sys.getrefcount(x) - before <= (device == "cuda")
    watch = weakref.ref(x)
    del x, engine
    assert watch() is None


A = floats(2, 3)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"a": A, "input1": A}, ["no input 'input1'", "'a' float32[n,3], 'b' float32[n,3]"]),
        ({"a": A}, ["'b' is missing", "float32[n,3]"]),
        ({"a": A, "b": A.astype("f8")}, ["'b' has the wrong type", "float32[n,3]", "float64[2,3]"]),
        ({"a": A, "b": A.T}, ["'b' has the wrong shape", "float32[n,3]", "float32[3,2]"]),
        ({"a": A[0], "b": A}, ["'a' has the wrong shape", "float32[3]", "rank 2, not 1"]),
        ({"a": A, "b": A[:1]}, ["'n' is 1 here, but 2", "input 'a'"]),
        ({"a": A, "b": [[1], [2, 3]]}, ["input 'b' cannot be used"]),
        ({"a": A, "b": object()}, ["input 'b' cannot be used", "type object"]),
        ({"a": A, "b": A.astype("m8[s]")}, ["input 'b' cannot be used", "timedelta64"]),
        ({"a": A, 1: A}, ["must be a string"]),
        ([A, A], ["must be a dict"]),
    ],
)
def test_a_bad_input_is_explained_and_does_no_harm(inputs, words, pair):
    with pytest.raises(conrod.Error) as caught:
        pair.run(inputs)
    assert [word for word in words if word not in str(caught.value)] == []
    np.testing.assert_array_equal(pair.run({"a": A, "b": A})["total"], 2 * A)


def test_a_weight_that_an_old_file_lists_as_an_input_is_a_constant(device):
    model = models.dense()
    model.ir_version = 3
    model.graph.input.append(onnx.helper.make_tensor_value_info("w", 1, [4, 300]))
    engine = conrod.build(model, device)
    x = floats(1, 4)
    check_dense(engine.run({"x": x})["y"], x)
    with pytest.raises(conrod.Error, match=r"'w' .* is a constant"):
        engine.run({"x": x, "w": models.WEIGHT})


def test_a_stream_needs_a_gpu():
    with pytest.raises(conrod.Error, match="runs on the CPU"):
        conrod.build(models.dense(), "cpu").run({"x": floats(1, 4)}, stream=0)


def test_out_is_written_and_given_back(pair):
    buffer = np.zeros((2, 3), np.float32)
    outputs = pair.run({"a": A, "b": 3 * A}, out={"difference": buffer})
    assert outputs["difference"] is buffer
    np.testing.assert_array_equal(buffer, A - 3 * A)
    np.testing.assert_array_equal(outputs["total"], A + 3 * A)


def test_out_stays_within_its_slice(dense):
    whole = np.full((5, 300), -1, np.float32)
    x = floats(3, 4)
    dense.run({"x": x}, out={"y": whole[1:4]})
    check_dense(whole[1:4], x)
    assert (whole[[0, 4]] == -1).all()


def test_out_may_be_an_input(pair):
    a = A.copy()
    outputs = pair.run({"a": a, "b": 3 * A}, out={"total": a})
    np.testing.assert_array_equal(a, A + 3 * A)
    np.testing.assert_array_equal(outputs["difference"], A - 3 * A)


SPARE = np.zeros((2, 3), np.float32)


@pytest.mark.parametrize(
    ("out", "words"),
    [
        ({"sum": SPARE}, r"no output 'sum'\n.*'total'"),
        ({"total": np.zeros((2, 3))}, r"wrong type\n.*float32\[n,3\]\n.*float64\[2,3\]"),
        ({"total": np.zeros((3, 3), "f4")}, r"float32\[2,3\].*float32\[3,3\]"),
        ({"total": np.zeros((3, 2), "f4").T}, "in place"),
        ({"total": np.zeros((2, 3), ">f4")}, "in place"),
        ({"total": np.frombuffer(bytes(24), "f4").reshape(2, 3)}, "in place"),
        ({"total": SPARE.tolist()}, "in place"),
        ({"total": SPARE, "difference": SPARE}, "'total' and 'difference' share memory"),
        (SPARE, "must be a dict"),
    ],
)
def test_a_bad_buffer_is_refused(out, words, pair):
    with pytest.raises(conrod.Error, match=words):
        pair.run({"a": A, "b": A}, out=out)


def test_threads_share_an_engine(dense):
    def work(seed):
        for batch in range(1, 40):
            x = floats(batch % 5 + 1, 4, seed=100 * seed + batch)
            check_dense(dense.run({"x": x})["y"], x)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
