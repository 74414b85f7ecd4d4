"""Requests share a run only where that cannot change a result. So do the rows of a data set."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import conrod
from conrod.ray import Runner
from conrod.ray._batching import run_together
from conrod.ray._model import engine_file, read_contract
from small_models import check_dense, dense, floats, pair, parse

WEIGHTS = {
    "w": floats(4, 4, seed=1),
    "filters": floats(4, 4, 3, seed=2),
    "token": floats(1, 1, 4, seed=3),
    **{name: np.array([n]) for name, n in {"zero": 0, "one": 1, "back": -1, "far": 99}.items()},
    **{name: np.array(n) for name, n in {"first": 0, "step": 1, "before": -99}.items()},
    "flat": np.array([-1, 4]),
    "square": np.array([-1, 4, 4]),
    "swapped": np.array([4, -1, 4]),
    "pairs": np.array([-1, 32]),
    "pads": np.array([0, 1, 0, 0, 0, 0]),
    "shift": np.array([1, 0, 0, -1, 0, 0]),
    "rest": np.array([1, 4]),
}
COUNT = "s = Shape <end = 1> (x)"

APART = [
    "p = MatMul(x, w) y = Softmax <axis = 1> (p)",
    "t = Transpose <perm = [0, 2, 1]> (x) y = MatMul(x, t)",
    "c = Conv(x, filters) y = GlobalAveragePool(c)",
    "r = Reshape(x, flat) p = Gemm(r, w) y = Reshape(p, square)",
    "y = LayerNormalization <axis = 1> (x, w)",
    "y, i = TopK(x, one)",
    "y = Pad(x, pads)",
    "y = Gather <axis = 1> (x, first)",
    "i = ArgMax <axis = 2> (x) y = Gather(w, i)",
    f"{COUNT} e = Concat <axis = 0> (s, rest) t = Expand(token, e) y = Concat <axis = 1> (t, x)",
    # The rows go inside, as in PyTorch's attention.
    "t = Transpose <perm = [1, 0, 2]> (x) r = Reshape(t, flat) p = MatMul(r, w)"
    " b = Reshape(p, swapped) y = Transpose <perm = [1, 0, 2]> (b)",
]
# Most keep the batch axis and its size, so shapes alone would not give them away.
MIXED = [
    "y = Softmax <axis = 0> (x)",
    "m = ReduceMean(x) y = Sub(x, m)",
    "y = CumSum(x, first)",
    "e = Unsqueeze(before, zero) y = Slice(x, back, e, zero, back)",
    "y = Pad(x, shift)",
    "g = Gather(x, first) y = Add(x, g)",
    "q, scale, z = DynamicQuantizeLinear(x) y = DequantizeLinear(q, scale, z)",
    "t = Transpose <perm = [1, 0, 2]> (x) y = Reshape(t, square)",
    "r = Reshape(x, swapped) y = Transpose <perm = [1, 0, 2]> (r)",
    "f = Flatten(x) t = Transpose(f) p = MatMul(f, t) y = MatMul(p, f)",
    f"{COUNT} c = Cast <to = 1> (s) y = Div(x, c)",
    f"{COUNT} n = Squeeze(s) r = Range(first, n, step) y = Cast <to = 1> (r)",
    "y = Concat <axis = 0> (x, x)",
    "y = RandomUniformLike(x)",
    "y = Reshape(x, pairs)",
    "y = Identity(w)",
]


def model_of(body):
    used = {name: value for name, value in WEIGHTS.items() if name in body}
    model = parse(f"(float[n,4,4] x) => (float y) {{ {body} }}", **used)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model


def obstacle(model):
    with engine_file(model.SerializeToString()) as path:
        return read_contract(path).batching_obstacle


def check_as_alone(model, requests, most_rows=16):
    engine = conrod.build(model, device="cpu")
    answers = run_together(engine.run, requests, most_rows)
    for inputs, answer in zip(requests, answers, strict=True):
        for name, want in engine.run(inputs).items():
            np.testing.assert_allclose(answer.outputs[name], want, 1e-5, 1e-5, strict=True)
    return [answer.company for answer in answers]


REQUESTS = [{"x": floats(rows, 4, 4, seed=rows)} for rows in (1, 4, 2)]


@pytest.mark.parametrize("body", APART)
def test_independent_rows_share_a_run(body):
    assert obstacle(model_of(body)) is None
    assert check_as_alone(model_of(body), REQUESTS) == [3, 3, 3]


@pytest.mark.parametrize("body", MIXED)
def test_mixed_rows_never_do(body):
    assert obstacle(model_of(body)) is not None


def test_the_obstacle_is_named():
    model = model_of("y = Softmax <axis = 0> (x)")
    model.graph.node[0].name = "/across"
    assert "'/across'" in obstacle(model)
    assert "free first axis" in obstacle(parse("(float[1,2] x) => (float[1,2] y) { y = Relu(x) }"))
    assert "shares its name" in obstacle(parse("(float[n,n] x) => (float[n,n] y) { y = Relu(x) }"))


STEPS = [
    *(f"Transpose <perm = {order}> (@)" for order in ([1, 0, 2], [0, 2, 1], [2, 1, 0])),
    *(f"Softmax <axis = {axis}> (@)" for axis in range(3)),
    *(f"CumSum(@, {axis})" for axis in ("first", "step")),
    *(f"Reshape(@, {shape})" for shape in ("square", "swapped")),
]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(STEPS), min_size=1, max_size=5))
def test_whatever_is_proved_holds(steps):
    names = ["x", *(f"v{i}" for i in range(len(steps) - 1)), "y"]
    lines = [f"{y} = {step.replace('@', x)}" for x, y, step in zip(names, names[1:], steps)]
    model = model_of(" ".join(lines))
    if obstacle(model) is None:
        assert check_as_alone(model, REQUESTS) == [3, 3, 3]


def test_only_like_requests_are_joined_up_to_the_limit():
    model = parse("(float[n,k] a, float[m,k] b) => (float[n,k] y) { y = Add(a, b) }")
    assert obstacle(model) is None
    sizes = [(2, 2, 3), (1, 1, 5), (2, 2, 3), (3, 1, 3), (1, 1, 3), (0, 0, 3), (9, 9, 5)]
    requests = [{"a": floats(n, k), "b": floats(m, k, seed=n)} for n, m, k in sizes]
    assert check_as_alone(model, requests, most_rows=4) == [2, 1, 2, 1, 1, 1, 1]


def test_a_bad_request_fails_alone():
    table = floats(5, 2)
    model = parse("(int64[n] i) => (float[n,2] y) { y = Gather(w, i) }", w=table)
    requests = [{"i": np.array([i])} for i in (1, 7, 3)]
    first, bad, last = run_together(conrod.build(model, device="cpu").run, requests, 16)
    assert "7" in bad.error
    np.testing.assert_array_equal([first.outputs["y"][0], last.outputs["y"][0]], table[[1, 3]])


def test_a_runner_adds_outputs_and_keeps_other_columns(device):
    runner = Runner(dense().SerializeToString(), columns={"x": "features"}, device=device)
    result = runner({"id": np.arange(5), "features": floats(5, 4)})
    assert list(result) == ["id", "y"]
    check_dense(result["y"], floats(5, 4))


def test_a_runner_gives_mixed_rows_a_run_each():
    runner = Runner(model_of("m = ReduceMean(x) y = Sub(x, m)").SerializeToString())
    x = floats(3, 4, 4)
    want = x - x.mean(axis=(1, 2), keepdims=True)
    np.testing.assert_allclose(runner({"x": x})["y"], want, atol=1e-6, strict=True)


def test_a_runner_takes_and_gives_rows_of_any_size():
    model = parse("(float[1,k] x) => (float[1,k] y, int64[2,m] z) { y = Neg(x) z = NonZero(x) }")
    rows = np.array([np.float32([1, 0, 2]), np.float32([3])], object)
    result = Runner(model.SerializeToString())({"x": rows})
    assert [cell.tolist() for cell in result["y"]] == [[-1, 0, -2], [-3]]
    assert [cell.tolist() for cell in result["z"]] == [[[0, 0], [0, 2]], [[0], [0]]]


def test_a_runner_keeps_a_rows_own_axis_of_one():
    model = parse("(float[points,2] x) => (float[points,2] y) { y = Neg(x) }")
    rows = np.array([floats(1, 2), floats(3, 2)], object)
    result = Runner(model.SerializeToString())({"x": rows})
    assert [cell.tolist() for cell in result["y"]] == [(-row).tolist() for row in rows]


def test_a_runner_keeps_the_zero_bytes_that_end_a_string():
    model = parse("(string[1] x) => (string[1] y) { y = StringConcat(x, x) }")
    result = Runner(model.SerializeToString())({"x": np.array([b"a\0", "b\0"], object)})
    assert result["y"].tolist() == ["a\0a\0", "b\0b\0"]


def test_a_runner_names_a_wrong_column():
    model, x = pair().SerializeToString(), floats(1, 3)
    with pytest.raises(conrod.Error, match="its inputs: 'a', 'b'"):
        Runner(model, columns={"c": "a"})
    with pytest.raises(conrod.Error, match="no column 'b'"):
        Runner(model)({"a": x})
    with pytest.raises(conrod.Error, match="would overwrite"):
        Runner(model)({"a": x, "b": x, "total": x})
