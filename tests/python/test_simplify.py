"""`simplify` with no target. ONNX Runtime judges what it writes."""

import numpy as np
import onnx
import pytest
from onnx import helper

import conrod
from command import call, refusal
from oracle import ints, normal, onnxruntime_for, parse, uniform
from random_graphs.check import NoJudgeError, difference, generate, judge
from rewriting import assert_agree, assert_same_file, operators, shapes, valid
from small_models import dense, save, save_with_external_weights


def simplified(model, *feeds, **options):
    result = valid(conrod.simplify(model, device="cpu", **options))
    assert_agree(result, model, *feeds)
    return result


def batch_norm_terms(channels):
    terms = {name: normal(channels) for name in ("scale", "shift", "mean")}
    return terms | {"var": uniform(0.5, 2, channels)}


def test_shape_arithmetic_folds_and_the_batch_stays_free():
    model = parse("""(float[batch,4,3] x) => (float[batch,12] y) {
        zero = Constant<value_ints = [0]>() rest = Constant<value_ints = [-1]>()
        s = Shape(x) n = Gather(s, zero) to = Concat<axis = 0>(n, rest)
        dead = Sin(x) y = Reshape(x, to) }""")
    result = simplified(model, {"x": normal(1, 4, 3)}, {"x": normal(5, 4, 3)})
    assert operators(result) == {"Reshape": 1}
    assert shapes([*result.graph.input, *result.graph.output]) == {
        "x": ["batch", 4, 3],
        "y": ["batch", 12],
    }


def test_a_shape_that_no_constant_can_say_is_still_computed():
    model = parse("""(float[a,b,6] x) => (float[b,a,6] y) {
        s = Shape(x) order = Constant<value_ints = [1, 0, 2]>()
        to = Gather(s, order) y = Reshape(x, to) }""")
    assert operators(simplified(model, {"x": normal(2, 5, 6)}))["Shape"] == 1


def test_an_empty_batch_still_runs():
    model = parse(
        """(float[n,h,w] x) => (float[n,?,1] y) { f = Flatten(x) y = Unsqueeze(f, last) }""",
        last=ints(2),
    )
    simplified(model, {"x": normal(0, 2, 3)}, {"x": normal(2, 0, 3)})


BY_LAST_SIZE = """(float[batch,4,{}] x) => (float[batch,?] y) {{
    s = Shape<start = 2>(x) single = Equal(s, one)
    y = If(single) <
        then_branch = t () => (float[?,?] a) {{ a = ReduceMax<keepdims = 0>(x, two) }},
        else_branch = e () => (float[?,?] b) {{ b = ReduceSum<keepdims = 0>(x, one) }}> }}"""


@pytest.mark.parametrize(("size", "left"), [(1, "ReduceMax"), (3, "ReduceSum")])
def test_a_decided_if_is_inlined(size, left):
    model = parse(BY_LAST_SIZE.format(size), one=ints(1), two=ints(2))
    assert operators(simplified(model, {"x": normal(2, 4, size)})) == {left: 1}


def test_an_open_if_stays_and_its_branches_are_simplified():
    model = parse("""(bool c, float[n] x) => (float[n] y) {
        same = Identity(x)
        y = If(c) <
            then_branch = t () => (float[n] a) {
                k = Constant<value_float = 2.0>() four = Mul(k, k) a = Mul(same, four) },
            else_branch = e () => (float[n] b) { m = Neg(same) b = Neg(m) }> }""")
    feeds = [{"c": np.array(c), "x": normal(3)} for c in (True, False)]
    assert operators(simplified(model, *feeds)) == {"If": 1, "Mul": 1, "Identity": 1}


@pytest.mark.parametrize(("trips", "loops"), [(1, 0), (3, 1)])
def test_only_a_loop_of_one_trip_is_unrolled(trips, loops):
    model = parse(
        """(float[n] x) => (float[n] y, float[?,n] all) {
        y, all = Loop(trips, "", x) <body = b (int64 i, bool go, float[n] v) =>
                                              (bool on, float[n] w, float[n] each) {
            on = Identity(go) f = Cast<to = 1>(i) each = Add(v, f) w = Sin(each) }> }""",
        trips=np.array(trips),
    )
    assert operators(simplified(model, {"x": normal(4)}))["Loop"] == loops


@pytest.mark.parametrize(
    ("layer", "x", "w"),
    [
        ("Conv<group = 2>(x, w)", (2, 4, 5, 5), (6, 2, 3, 3)),
        ("Conv(x, w, bias)", (2, 4, 5), (6, 4, 1)),
        ("ConvTranspose<group = 2>(x, w, bias)", (2, 4, 3, 3), (4, 3, 2, 2)),
        ("Gemm<transB = 1, alpha = 0.5>(x, w, bias)", (2, 4), (6, 4)),
        ("Gemm(x, w)", (2, 4), (4, 6)),
        ("MatMul(x, w)", (2, 4), (4, 6)),
    ],
)
def test_batch_norm_and_constants_go_into_the_weights(layer, x, w):
    model = parse(
        f"""(float{list(x)} x) => (float[{",".join("?" * len(x))}] y) {{
        p = {layer} q = BatchNormalization<epsilon = 0.01>(p, scale, shift, mean, var)
        r = Div(q, factor) y = Sub(r, factor) }}""",
        w=normal(*w),
        bias=normal(6),
        factor=uniform(1, 2, 6, *[1] * (len(x) - 2)),
        **batch_norm_terms(6),
    )
    assert operators(simplified(model, {"x": normal(*x)})).total() == 1


def test_a_layer_with_another_user_and_a_factor_along_another_axis_are_left():
    model = parse(
        """(float[1,3,3] x) => (float[1,3,3] p, float[1,3,3] y, float[1,3,3] z) {
        p = Conv(x, w) y = BatchNormalization(p, scale, shift, mean, var)
        q = Conv(x, v) z = Mul(q, scale) }""",
        w=normal(3, 3, 1),
        v=normal(3, 3, 1),
        **batch_norm_terms(3),
    )
    assert operators(simplified(model, {"x": normal(1, 3, 3)})) == operators(model)


def test_quantised_weights_stay_quantised():
    model = parse(
        """(float[n,4] x) => (float[n,3] y) {
        w = DequantizeLinear(q, step) t = Transpose(w) p = MatMul(x, t) y = Mul(p, step) }""",
        q=uniform(-9, 9, 3, 4, dtype=np.int8),
        step=np.float32(0.5),
    )
    assert operators(simplified(model, {"x": normal(2, 4)})) == operators(model)


def test_random_nodes_are_neither_folded_nor_shared():
    model = parse("""(float[4] x) => (float[4] y, float[4] z) {
        a = RandomNormal<shape = [4]>() b = RandomNormal<shape = [4]>()
        y = Sub(a, b) z = Abs(x) }""")
    result = conrod.simplify(model, device="cpu")
    assert operators(valid(result)) == operators(model)
    assert "'y' is random" in str(result)
    assert "'z' is random" not in str(result)


def test_outputs_that_turn_out_alike_or_constant_keep_their_names():
    model = parse("""(float[2] x) => (float[2] a, float[2] b, float[2] c, int64[1] d) {
        a = Relu(x) b = Relu(x) c = Identity(x) d = Shape(x) }""")
    result = simplified(model, {"x": normal(2)})
    assert [output.name for output in result.graph.output] == list("abcd")
    assert operators(result) == {"Relu": 1, "Identity": 2}


def test_what_the_comparison_missed_and_a_lost_input_are_told():
    model = parse(
        "(float[4] x, float[1] k) => (float[?] y) { big = Greater(x, k) y = Compress(x, big) }",
        k=np.float32([2]),
    )
    printed = str(conrod.simplify(model))
    assert "inputs with a default value are now constants: 'k'" in printed
    assert "'y' was empty" in printed
    assert "was empty" not in str(conrod.simplify(model, inputs={"x": uniform(3, 4, 4)}))


def test_an_optional_is_not_taken_for_its_value():
    model = parse("(float[2] x) => (optional(float[2]) y) { r = Relu(x) y = Optional(r) }")
    assert operators(simplified(model, {"x": normal(2)})) == operators(model)


def test_names_and_metadata_stay():
    model = dense()
    model.doc_string, model.graph.doc_string, model.graph.node[0].doc_string = "a", "b", "c"
    model.producer_name, model.producer_version, model.domain = "d", "1.2", "org.example"
    model.model_version = 7
    helper.set_model_props(model, {"labels": "cat,dog"})
    model.graph.node[1].metadata_props.add(key="stack", value="net.py:3")
    model.graph.initializer[0].doc_string = "e"
    model.graph.input[0].type.denotation = "TENSOR"
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    result = simplified(model)
    del result.graph.value_info[:]
    assert_same_file(result, model)


def chaotic(first):
    """A model in which the last bit of `p` decides the output."""
    text = f"(float[2,8,16] x) => (float[2,8,16] y) {{ {first} big = Mul(p, huge) y = Sin(big) }}"
    return parse(text, w=normal(8, 8, 1), huge=uniform(1e6, 2e6, 16), **batch_norm_terms(8))


def test_where_rounding_matters_only_exact_rules_are_used():
    model = chaotic("c = Conv(x, w) r = BatchNormalization(c, scale, shift, mean, var) p = Abs(r)")
    result = conrod.simplify(model, device="cpu")
    assert "nothing was folded into weights" in str(result)
    assert operators(valid(result)) == operators(model)


def test_nothing_is_written_if_the_two_disagree(scratch):
    save(chaotic("p = Celu<alpha = 0.3>(x)"), "in.onnx")
    (scratch / "out.onnx").write_text("precious")
    error = refusal("simplify", "in.onnx", "-o", "out.onnx", "--target", "tensorrt-7.0")
    assert "disagrees with the original" in error
    assert "the output 'y' has a relative error of" in error
    assert (scratch / "out.onnx").read_text() == "precious"
    assert sorted(path.name for path in scratch.iterdir()) == ["in.onnx", "out.onnx"]


def test_the_command_prints_counts_error_and_times(scratch, device):
    save(parse(BY_LAST_SIZE.format(1), one=ints(1), two=ints(2)), "in.onnx")
    printed = call("simplify", "in.onnx", "-o", "out.onnx", "--bench", "--device", device).stdout
    for part in ("nodes: 5 -> 1", "[1,4,1]", "[2,4,1]", "error: 0\n", " ms -> ", "wrote out.onnx"):
        assert part in printed
    assert operators(onnx.load("out.onnx")) == {"ReduceMax": 1}


def test_a_model_that_refuses_made_up_inputs_is_compared_on_given_ones(scratch):
    model = parse("(float[n] x) => (float[?,7] y) { y = Reshape(x, to) }", to=ints(-1, 7))
    save(model, "in.onnx")
    assert "--input" in refusal("simplify", "in.onnx", "-o", "out.onnx")
    np.save("x.npy", normal(21))
    assert "[21]" in call("simplify", "in.onnx", "-o", "out.onnx", "--input", "x=x.npy").stdout
    assert "[14]" in call("simplify", "in.onnx", "-o", "out.onnx", "--shape", "x=14").stdout
    assert conrod.simplify(model, inputs={"x": normal(7)}).error == 0


def test_the_input_and_its_weights_are_spared(scratch):
    save(dense(), "in.onnx", save_as_external_data=True, location="out.onnx.data")
    before = {path: path.read_bytes() for path in scratch.iterdir()}
    for command in ("simplify", "edit"):
        for output in ("in.onnx", "./out.onnx"):
            assert "would overwrite" in refusal(command, "in.onnx", "-o", output)
        assert "-o OUT.onnx" in refusal(command, "in.onnx", code=2)
    with pytest.raises(conrod.Error, match="would overwrite"):
        conrod.simplify("in.onnx").save("in.onnx")
    assert {path: path.read_bytes() for path in scratch.iterdir()} == before


def test_external_weights_stay_external(scratch):
    conrod.simplify(save_with_external_weights(dense(), "in.onnx"), "out.onnx")
    (scratch / "weights.bin").unlink()
    assert (scratch / "out.onnx").stat().st_size < (scratch / "out.onnx.data").stat().st_size
    assert_agree(onnx.load("out.onnx"), dense(), {"x": normal(2, 4)})


def test_an_unknown_operator_is_refused_unless_it_is_dead():
    text = "(float[2] x) => (float[2] {}) {{ y = Abs(x) z = local.Strange(x) }}"
    assert operators(valid(conrod.simplify(parse(text.format("y"))))) == {"Abs": 1}
    with pytest.raises(conrod.Error, match=r"Strange.*no such operator"):
        conrod.simplify(parse(text.format("z")))


def test_the_result_builds(device):
    x = normal(2, 4)
    y = conrod.build(conrod.simplify(dense(), device=device), device=device).run({"x": x})["y"]
    np.testing.assert_allclose(y, onnxruntime_for(dense())({"x": x})[0], atol=1e-5)


def random_fault(seed, target=None):
    g, outputs = generate(seed)
    model = g.model(outputs)
    feeds = [{x.name: feed[x.name] for x in model.graph.input} for feed in g.feeds]
    try:
        expected = judge(model, feeds)
    except NoJudgeError:
        return None
    result = conrod.simplify(model, target=target, inputs=feeds[0], device="cpu", threads=1)
    for actual, wanted in zip(judge(onnx.load_from_string(bytes(result)), feeds), expected):
        for a, b in zip(actual, wanted, strict=True):
            if fault := difference(a, b, 2e-4):
                return f"an output {fault}"
    return "it grew" if target is None and result.nodes_after > result.nodes_before else None


@pytest.mark.parametrize("target", [None, "tensorrt-7.0"])
def test_random_graphs_keep_their_results(target):
    assert {seed: fault for seed in range(60) if (fault := random_fault(seed, target))} == {}
