"""Custom operators in Python, and the signatures that all plugins share."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx.parser
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper

import conrod
from small_models import floats
from toolchain import custom

_numbers = itertools.count()


def define(signature, function, **options):
    """A name for the operator that no other test has used."""
    name = f"Op{next(_numbers)}"
    conrod.operator(f"test::{name}", signature, **options)(function)
    return f"test.{name}"


def single(signature, function, inputs="float[n,4] x", attributes="", device="cpu"):
    names = ", ".join(re.findall(r"\] (\w+)", inputs))
    node = f"[mine] y = {define(signature, function)} {attributes} ({names})"
    return conrod.build(custom(f"({inputs}) => (float[?,?] y) {{ {node} }}"), device=device)


def output_type(engine):
    return re.search(r"-> \(y: (.*)\) on", repr(engine))[1]


def test_sizes_stay_symbolic_so_the_layers_after_it_are_planned_ahead(device):
    grow = define(
        "T[n,c,h,w] -> T[n,c,h*by[0],w*by[1]]", lambda x, by: x.repeat(by[0], 2).repeat(by[1], 3)
    )
    w = floats(5, 3, 1, 1)
    model = custom(
        f"""(float[n,3,h,4] x) => (float[?,?,?,?] y) {{
            r = Relu(x) g = {grow} <by = [2, 3]> (r) y = Conv(g, w) }}""",
        w=w,
    )
    engine = conrod.build(model, device=device, shapes={"x": (2, 3, 5, 4)})
    assert output_type(engine) == "float32[n,5,2*h,12]"
    for shape in [(2, 3, 5, 4), (2, 3, 5, 4), (2, 3, 5, 4), (1, 3, 7, 4), (0, 3, 1, 4)]:
        x = floats(*shape)
        grown = np.maximum(x, 0).repeat(2, 2).repeat(3, 3)
        wanted = np.einsum("nchw,oc->nohw", grown, w[:, :, 0, 0])
        np.testing.assert_allclose(engine.run({"x": x})["y"], wanted, atol=1e-5)


def test_several_outputs_with_sizes_that_depend_on_data(device):
    positive = define("T[n] -> T[?], int64[?]", lambda x: (x[x > 0], np.flatnonzero(x > 0)))
    text = f"(float[n] x) => (float[?] y, int64[?] at) {{ p, at = {positive}(x) y = Neg(p) }}"
    engine = conrod.build(custom(text), device=device, shapes={"x": (3,)})
    for x, y, at in [([1, -1, 2], [-1, -2], [0, 2]), ([-1], [], []), ([], [], [])]:
        outputs = engine.run({"x": np.array(x, np.float32)})
        assert (outputs["y"].tolist(), outputs["at"].tolist()) == (y, at)


def test_attributes_arrive_as_python_values():
    seen = {}
    name = define("T[...] -> T[...]", lambda x, **attributes: seen.update(attributes) or x)
    model = custom(f"(float[1] x) => (float[1] y) {{ y = {name}(x) }}")
    plain = {"i": 3, "f": 0.5, "s": "é", "ints": [1, 2], "floats": [0.25], "texts": ["a", "b"]}
    for key, value in (plain | {"t": numpy_helper.from_array(np.eye(2))}).items():
        model.graph.node[0].attribute.append(helper.make_attribute(key, value))
    conrod.build(model, device="cpu").run({"x": floats(1)})
    np.testing.assert_array_equal(seen.pop("t"), np.eye(2), strict=True)
    assert repr(sorted(seen.items())) == repr(sorted(plain.items()))


def test_an_attribute_that_the_function_would_ignore_stops_the_build():
    with pytest.raises(conrod.Error, match=r"node 'mine'.*does not take the attribute 'gain'"):
        single("T[...] -> T[...]", lambda x: x, attributes="<gain = 2>")
    single("T[...] -> T[...]", lambda x: x, attributes='<plugin_version = "1">')


def test_inside_a_function_a_loop_and_a_deferred_region(device):
    add = define("T[...] -> T[...]", lambda x, step: x + step)
    model = custom("""(float[2] x, int64 trips, int64[1] axes) => (float[?,?] y) {
        z = Loop(trips, "", x) <body = b (int64 i, bool go, float[2] v) => (bool on, float[2] w) {
            on = Identity(go)
            w = test.Outer <by = 2.0> (v) }>
        wide = Unsqueeze(z, axes)
        y = test.Outer <by = 0.5> (wide) }""")
    body = f"Outer <by> (a) => (b) {{ b = {add} <step: float = @by> (a) }}"
    header = '<domain: "test", opset_import: ["": 21, "test": 1]>'
    model.functions.append(onnx.parser.parse_function(header + body))
    inputs = {"x": np.array([1, 2], np.float32), "trips": 3, "axes": [1]}
    assert conrod.build(model, device=device).run(inputs)["y"].tolist() == [[7.5], [8.5]]


def test_a_node_takes_the_newest_signature_that_fits():
    def answer(value):
        return lambda *inputs: np.int64(value)

    def run(inputs, declared):
        model = custom(f"({declared}) => (int64 y) {{ y = test.Which({', '.join(inputs)}) }}")
        return conrod.build(model, device="cpu").run(inputs)["y"]

    for value, signature in enumerate(["T", "float32[?]", "T, T", "float32[ ? ]"]):
        conrod.operator("Which", signature + " -> int64[]")(answer(value))
    assert run({"a": [1]}, "int32[1] a") == 0
    assert run({"a": [1]}, "float[1] a") == 3
    assert run({"a": [1], "b": [1]}, "float[1] a, float[1] b") == 2
    with pytest.raises(conrod.Error, match=r"does not take these inputs(.|\n)*T, T -> int64\[\]"):
        run({"a": [1], "b": [1]}, "float[1] a, int32[1] b")


def test_sizes_are_checked_at_the_build_or_else_at_the_run():
    with pytest.raises(conrod.Error, match="axis 1 of input 1 is 4, but the plugin needs 3"):
        single("T[n,3] -> T[n,3]", lambda x: x)
    engine = single("T[n,c], T[2*n] -> T[n,c]", lambda x, z: x, "float[n,4] x, float[m] z")
    engine.run({"x": floats(2, 4), "z": floats(4)})
    with pytest.raises(conrod.Error, match="node 'mine'.*input 2 is 5, but the plugin needs 4"):
        engine.run({"x": floats(2, 4), "z": floats(5)})
    with pytest.raises(conrod.Error, match="neither a size of an input nor an integer attribute"):
        single("T[n,c] -> T[n,k]", lambda x: x)
    with pytest.raises(conrod.Error, match="c-5 must be at least 0, not -1"):
        single("T[n,c] -> T[n,c-5]", lambda x: x)
    with pytest.raises(conrod.Error, match="a divisor of at least 1, not 0"):
        single("T[n,c] -> T[n,n/(c-4)]", lambda x: x)


def write_to_input(x):
    x[0] = 0


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x.astype(np.float64), "gave float64[2,4] as output 1, but its signature says"),
        (lambda x: x.T, "gave float32[4,2] as output 1, but its signature says float32[2,4]"),
        (lambda x: (x, x), "gave 2 outputs, but its signature has 1"),
        (lambda x: None, "it returned None"),
        (lambda x: {}["key"], "KeyError: 'key'\n  in <lambda>, " + __file__),
        (write_to_input, "read-only"),
    ],
)
def test_a_function_that_goes_wrong_fails_the_run_in_its_nodes_name(function, words):
    engine = single("T[...] -> T[...]", function)
    with pytest.raises(conrod.Error, match=r"^node 'mine'(.|\n)*" + re.escape(words)):
        engine.run({"x": floats(2, 4)})


@pytest.mark.parametrize("stop", [KeyboardInterrupt, SystemExit])
def test_a_stop_in_a_function_comes_out_as_itself_on_the_thread_that_ran_it(stop):
    def stopped(x):
        raise stop

    engine = single("T[...] -> T[...]", stopped)
    with pytest.raises(stop):
        engine.run({"x": floats(2, 4)})
    with ThreadPoolExecutor(1) as pool:
        assert type(pool.submit(engine.run, {"x": floats(2, 4)}).exception()) is stop


def test_a_function_may_keep_state_and_reuse_its_buffer():
    count = np.zeros(1, np.float32)
    tick = define("-> float32[1]", lambda: np.add(count, 1, out=count))
    text = f"() => (float[2] y) {{ a = {tick}() b = {tick}() y = Concat <axis = 0> (a, b) }}"
    engine = conrod.build(custom(text), device="cpu")
    assert [engine.run({})["y"].tolist() for _ in range(2)] == [[1, 2], [3, 4]]


def test_strings_and_dlpack_results():
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    lengths = define("string[n] -> int64[n]", lambda x: Foreign(np.array(list(map(len, x)))))
    engine = conrod.build(custom(f"(string[n] x) => (int64[n] y) {{ y = {lengths}(x) }}"))
    assert engine.run({"x": np.array(["né", ""])})["y"].tolist() == [2, 0]


def test_many_threads_share_a_function(device):
    engine = single("T[...] -> T[...]", lambda x: 2 * x, device=device)
    inputs = [floats(rows, 4, seed=rows) for rows in range(1, 40)]
    with ThreadPoolExecutor(4) as pool:
        for x, outputs in zip(inputs, pool.map(lambda x: engine.run({"x": x}), inputs)):
            np.testing.assert_array_equal(outputs["y"], 2 * x)


@pytest.mark.parametrize(
    ("name", "signature", "words"),
    [
        ("Relu", "T[...] -> T[...]", "one of Conrod's own operators"),
        ("trt::EfficientNMS_TRT", "T[...] -> T[...]", "one of Conrod's own operators"),
        ("com.acme::", "T[...] -> T[...]", "cannot name a custom operator"),
        ("Bad", "float[n] -> float[n]", "needs an element type"),
        ("Bad", "T[n]", "needs ',' or '->' at its end"),
        ("Bad", "T[n] -> T", "needs the output's shape"),
        ("Bad", "T[n] -> U[n]", "the type U only among its outputs"),
        ("Bad", "T[n] -> T[...]", "'...' only among its outputs"),
        ("Bad", "T[...,...] -> T[1]", "needs a size at '...]"),
        ("Bad", "T[n] -> T[99999999999999999999]", "needs a smaller number"),
    ],
)
def test_bad_definitions(name, signature, words):
    with pytest.raises(conrod.Error, match=re.escape(words)):
        conrod.operator(name, signature)(abs)


def test_a_gpu_function_alone_is_refused_by_a_cpu_build():
    name = define("T[...] -> T[...]", lambda x: x, device="cuda")
    with pytest.raises(conrod.Error, match="has a kernel only for the GPU"):
        conrod.build(custom(f"(float[1] x) => (float[1] y) {{ y = {name}(x) }}"), device="cpu")


FORMULAS = st.recursive(
    st.sampled_from(["n", "c", "k", "1", "2", "7"]),
    lambda part: st.one_of(
        st.builds("{} {} {}".format, part, st.sampled_from("+-*"), part),
        st.builds("({}) / {}".format, part, st.sampled_from(["c", "k", "2"])),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), part, part),
    ),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(FORMULAS, st.integers(0, 5))
def test_a_formula_means_what_it_means_in_python(formula, n):
    size = max(0, eval(formula.replace("/", "//"), {"n": n, "c": 4, "k": 3}))
    signature = f"T[n,c] -> T[1,max(0, {formula})]"
    engine = single(signature, lambda x, k: floats(1, size), attributes="<k = 3>")
    assert engine.run({"x": floats(n, 4)})["y"].shape == (1, size)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.sampled_from([*"T[],?()+-*/n1 \0é", "->", "...", "min("]), max_size=12))
def test_any_text_is_a_signature_or_an_error(tokens):
    try:
        conrod.operator("test::Fuzzed", "T[n] -> T[" + "".join(tokens))(abs)
    except conrod.Error as error:
        assert str(error).startswith("the signature ")  # noqa: PT017
