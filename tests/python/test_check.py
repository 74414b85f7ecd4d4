"""check and inspect, in the command and in Python."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import conrod
import small_models as models
from command import call, refusal
from small_models import floats, parse

pytestmark = pytest.mark.usefixtures("scratch")

HOSTILE = "</script><b>\x1b[2J\x9b\n"


def named(model):
    """Names each node after its first output."""

    def name(graph):
        for node in graph.node:
            node.name = node.output[0]
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    name(attribute.g)

    name(model.graph)
    return model


def faulty():
    return named(
        parse(
            """(float[n,4] x, bool c) => (float[n,4] a, float[n,4] b, float[n,4] d, float[n,4] e) {
            a = MatMul(x, w)
            b = Frobnicate(x)
            d = If(c) <then_branch = t () => (float[n,4] p) { p = Twiddle(x) },
                       else_branch = f () => (float[n,4] q) { q = Gizmo(x, w) }>
            e = Relu(x) }""",
            w=floats(5, 4),
        )
    )


def places(result, kind):
    return sorted((*each.inside, each.node) for each in result.findings if each.kind == kind)


def test_a_sound_model_passes_with_its_symbolic_shapes():
    model = parse("(float[n,3,h] x) => (float[] y) { y = Concat<axis = 2>(x, x) }")
    result = conrod.check(model)
    assert result
    assert (result.inputs, result.outputs) == ({"x": "float32[n,3,h]"}, {"y": "float32[n,3,2*h]"})
    assert result.findings == []
    assert call("check", models.save(model, "m.onnx")).stdout == str(result)


def test_every_problem_is_listed_at_once_inside_subgraphs_too():
    result = conrod.check(faulty())
    assert not result
    assert places(result, "error") == [("a",), ("b",), ("d", "p"), ("d", "q")]
    assert all(each.message and each.remedy for each in result.findings)

    text = call("check", models.save(faulty(), "m.onnx"), code=1).stdout
    assert "node 'p' (Twiddle, node 1 of 1), inside node 'd' (If, node 3 of 4)" in text
    assert "4 errors" in text
    found = json.loads(call("check", "m.onnx", "--json", code=1).stdout)
    assert (found["ok"], found["target"], len(found["findings"])) == (False, None, 4)
    inner = next(each for each in found["findings"] if each["node"]["name"] == "p")
    assert inner["inside"] == [{"name": "d", "op_type": "If", "number": 3}]


def test_a_fault_in_one_branch_does_not_hide_one_in_the_other():
    model = branching("Twiddle(x)", "MatMul(x, x)")
    found = conrod.check(named(model)).findings
    assert [(each.kind, each.node) for each in found] == [("error", "p"), ("warning", "q")]
    assert "a run that enters this branch fails" in found[1].message


def test_a_fault_of_the_whole_graph_is_a_finding():
    cycle = parse("(float[2] x) => (float[2] y) { y = Add(x, z) z = Relu(y) }")
    finding = conrod.check(cycle).findings[0]
    assert finding.kind == "error"
    assert "its own output" in finding.message


def test_what_is_harmless_is_a_warning():
    model = parse("(float[2] x) => (float[2] y) { y = Relu(z) z = Neg(x) idle = Frobnicate(x) }")
    result = conrod.check(named(model))
    assert result.ok
    assert {(each.kind, each.node) for each in result.findings} == {
        ("warning", None),
        ("warning", "idle"),
    }


def test_what_only_other_runtimes_refuse_is_a_warning():
    model = parse("""(float[2] x, float[2] x) => (y) <int64[2] a> {
        a = Abs(x) y = com.microsoft.Gelu(a) idle = Neg(gone) }""")
    model.graph.node[0].name = model.graph.node[1].name = "twice"
    result = conrod.check(model)
    assert result.ok
    assert [each.message.split("ONNX: ")[1] for each in result.findings] == [
        "the input 'x' is listed twice",
        "the output 'y' has no type",
        "another node has its name",
        "nothing gives 'gone', which this idle node reads",
        "'a' is declared int64[2] but is float32[2]",
        "it imports no opset for the domain 'com.microsoft'",
    ]


BRANCHES = """<then_branch = t () => (float[n] p) { p = Relu(x) },
               else_branch = f () => (float[n] q) { q = Neg(x) }>"""


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(float[n] x) => (int64[1,k] y) { y = NonZero(x) }", "size of its result depends on data"),
        ("(float[n] x, int64[1] k) => (float[k] y) { y, i = TopK(x, k) }", "takes a size"),
        ("(float[n,n] x) => (float y) { y = Det(x) }", "runs on the host"),
        ("(float[1,n] x, int64[k] a) => (float[] y) { y = Squeeze(x, a) }", "only a run can tell"),
        (f"(float[n] x, bool c) => (float[n] y) {{ y = If(c) {BRANCHES} }}", "its condition"),
    ],
)
def test_what_will_be_slow_is_told_with_its_reason(text, words):
    result = conrod.check(named(parse(text)))
    [finding] = result.findings
    assert (result.ok, finding.kind, finding.node) == (True, "slow", "y")
    assert words in finding.message


def test_a_loop_that_stays_is_slow_and_arithmetic_on_shapes_is_not():
    assert [each.op_type for each in conrod.check(models.endless()).findings] == ["Loop"]
    model = parse(f"""(float[n] x) => (float[n] y, float[m] z) {{
        s = Shape(x)
        two = Constant<value_ints = [2]>()
        c = Greater(s, two)
        y = If(c) {BRANCHES}
        real = Cast<to = 1>(s)
        root = Sqrt(real)
        size = Cast<to = 7>(root)
        z = ConstantOfShape(size) }}""")
    assert conrod.check(model).findings == []


def ints(*values):
    return np.array(values, np.int64)


def unary(node, signature="(float[n,4] x)", opset=11, **weights):
    return parse(f"{signature} => (float[] y) {{ {node} }}", opset, **weights)


def branching(then, otherwise):
    return unary(
        f"""y = If(c) <then_branch = t () => (float[] p) {{ p = {then} }},
                       else_branch = f () => (float[] q) {{ q = {otherwise} }}>""",
        "(float[2,1] x, bool c)",
    )


def looping(body, results="y", outputs="float[] w"):
    return unary(
        f"""{results} = Loop(trips, "", x) <body = b (int64 i, bool go, float[] v)
            => (bool on, {outputs}) {{ on = Identity(go) {body} }}>""",
        "(int64 trips, float[2] x)",
    )


PICTURE = "(float[1,1,4,4] x)"
SCALES = {"none": np.zeros(0, np.float32), "scales": np.float32([1, 1, 2, 2])}

# Each with the last release that refuses it and the first that takes it, if there is one.
LIMITS = {
    "If": (branching("Relu(x)", "Neg(x)"), "7.2", "8.0"),
    "If of two ranks": (branching("Squeeze<axes = [1]>(x)", "Neg(x)"), "11", None),
    "If of two sizes": (branching("Concat<axis = 0>(x, x)", "Neg(x)"), "8.6", "9.0"),
    "growing Loop": (looping("w = Concat<axis = 0>(v, v)"), "11", None),
    "stacking Loop": (looping("w = Neg(v) s = Neg(v)", "z, y", "float[] w, float[] s"), "11", None),
    "Einsum": (unary('y = Einsum<equation = "ij->ji">(x)', opset=12), "8.0", "8.2"),
    "ellipsis": (unary('y = Einsum<equation = "...j->...">(x)', opset=12), "10.11", "10.12"),
    "Round": (unary("y = Round(x)"), "8.0", "8.2"),
    "RoiAlign": (
        unary("y = RoiAlign(x, r, i)", "(float[1,1,4,4] x, float[k,4] r, int64[k] i)"),
        "8.4",
        "8.5",
    ),
    "run-time K": (unary("y, i = TopK(x, k)", "(float[n] x, int64[1] k)"), "8.5", "8.6"),
    "large K": (unary("y, i = TopK(x, k)", "(float[n] x)", k=ints(3841)), "11", None),
    "uint8 input": (unary("y = Cast<to = 1>(x)", "(uint8[n] x)"), "8.4", "8.5"),
    "uint8 inside": (unary("t = Transpose(x) y = Cast<to = 1>(t)", "(uint8[n,2] x)"), "11", None),
    "int16": (unary("t = Cast<to = 5>(x) y = Cast<to = 1>(t)"), "11", None),
    "rank 9": (unary("y = Relu(x)", "(float[1,1,1,1,1,1,1,1,1] x)"), "11", None),
    "sequence": (unary("s = SplitToSequence(x) y = ConcatFromSequence<axis = 0>(s)"), "11", None),
    "half_pixel": (unary("y = Resize(x, none, scales)", PICTURE, **SCALES), "7.2", "8.0"),
    "reflection": (unary('y = Pad<mode = "reflect">(x, p)', p=ints(0, 1, 0, 1)), "8.0", "8.2"),
    "axes as input": (unary("y = Unsqueeze(x, a)", opset=13, a=ints(0)), "7.2", "8.0"),
    "computed axes": (unary("b = Neg(a) y = Unsqueeze(x, b)", opset=13, a=ints(1)), "10.6", "10.7"),
    "dilated pool": (
        unary("y = MaxPool<kernel_shape = [2,2], dilations = [2,2]>(x)", PICTURE),
        "11",
        None,
    ),
    "zero point": (
        unary("y = DequantizeLinear(x, s, z)", "(int8[n] x)", s=np.float32(1), z=np.int8(3)),
        "11",
        None,
    ),
    "LayerNormalization": (
        unary("y = LayerNormalization(x, g)", opset=17, g=floats(4)),
        "8.5",
        "8.6",
    ),
    "function": (
        onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 11, "own": 1]>
            g (float[2] x) => (float[2] y) { y = own.Twice(x) }
            <domain: "own", opset_import: ["": 11]> Twice (a) => (b) { b = Add(a, a) }"""),
        "8.6",
        "9.0",
    ),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_release_refuses_what_it_is_documented_to(name):
    model, refuses, takes = LIMITS[name]
    assert conrod.check(model)
    result = conrod.check(model, target=f"tensorrt-{refuses}")
    assert not result
    assert {each.kind for each in result.findings} & {"error", "refused"} == {"refused"}
    if takes:
        assert f"move to TensorRT {takes}" in str(result)
        assert conrod.check(model, target=f"tensorrt-{takes}")


@pytest.mark.parametrize(
    "model",
    [
        models.dense(),
        looping("w = Neg(v)"),
        unary("y, i = TopK(x, k)", "(float[n] x)", k=ints(3840)),
        unary("k = Constant<value = int64[1] {2}>() y, i = TopK(x, k)"),
        unary("y = Pad(x, p)", PICTURE, p=ints(0, 0, 1, 1, 0, 0, 1, 1)),
        unary("y = Resize(x, scales)", PICTURE, opset=10, scales=SCALES["scales"]),
    ],
)
@pytest.mark.parametrize("release", ["7.0", "8.5.3", "11"])
def test_a_near_miss_is_taken(model, release):
    result = conrod.check(model, target=f"tensorrt-{release}")
    assert result, str(result)


def test_a_refusal_is_found_in_a_branch_that_conrod_never_enters():
    model = unary(
        """y = If(c) <then_branch = t () => (float[] p) { p = Relu(x) },
                      else_branch = f () => (float[] q) { q = Round(x) }>""",
        c=np.array(True),
    )
    assert places(conrod.check(named(model), target="tensorrt-8.0"), "refused") == [("y", "q")]


def test_the_command_exits_with_1_if_the_target_refuses():
    models.save(LIMITS["Round"][0], "m.onnx")
    assert (
        "TensorRT 7.2 has no Round"
        in call("check", "m.onnx", "--target=tensorrt-7.2", code=1).stdout
    )
    found = json.loads(call("check", "m.onnx", "--target=tensorrt-8", "--json").stdout)
    assert (found["ok"], found["target"]) == (True, "tensorrt-8.6")


@pytest.mark.parametrize("target", ["8.5", "tensorrt-6.0", "tensorrt-8.50", "tensorrt-8.5x", ""])
def test_an_unknown_target_is_wrong_usage(target):
    models.save(models.dense(), "m.onnx")
    assert "7.0 to 7.2" in refusal("check", "m.onnx", "--target", target, code=2)
    with pytest.raises(conrod.Error, match="is not a target"):
        conrod.check("m.onnx", target=target)


def test_what_is_no_model_is_an_error():
    Path("m.onnx").write_text("<html>")
    assert "m.onnx" in refusal("check", "m.onnx")
    with pytest.raises(conrod.Error, match="model must be"):
        conrod.check(3)


def test_inspect_lists_the_graph():
    model = parse(
        f"""(float[n] x, bool c) => (float[] y, int64[1] s) {{
        s = Shape(x)
        b = If(c) {BRANCHES}
        l = LeakyRelu<alpha = 0.25>(b)
        y = Reshape(l, target) }}""",
        target=ints(1, -1),
    )
    model.graph.node[2].name = "/act"
    text = conrod.inspect(model)
    assert text[text.index("graph(") :].splitlines() == [
        "graph(x: float32[n], c: bool[]) {",
        "  s: int64[1] = Shape(x) -> [n]",
        "  b: float32[n] = If(c)",
        "    then_branch() {",
        "      p: float32[n] = Relu(x)",
        "      return p",
        "    }",
        "    else_branch() {",
        "      q: float32[n] = Neg(x)",
        "      return q",
        "    }",
        "  l: float32[n] = LeakyRelu(b, alpha=0.25)  # /act",
        "  y: float32[1,n] = Reshape(l, [1,-1])",
        "  return y, s",
        "}",
    ]
    assert call("inspect", models.save(model, "m.onnx")).stdout == text
    [inner] = conrod.inspect("m.onnx", json=True)["graph"][1]["subgraphs"]["else_branch"]["graph"]
    assert (inner["op_type"], inner["outputs"]) == ("Neg", [{"name": "q", "type": "float32[n]"}])


def test_inspect_gives_each_kernel_its_tactic_precision_layout_and_nodes(device):
    model = parse(
        """(float[1,8,6,6] x) => (float[1,8,2,2] y) {
        c = Conv(x, w) r = Relu(c) y = Conv(r, w) }""",
        w=floats(8, 8, 3, 3),
    )
    engine = conrod.build(named(model), device, "best")
    steps = conrod.inspect(engine, json=True)["steps"]
    first = next(step for step in steps if step["work"].startswith("Conv"))
    assert [node["name"] for node in first["nodes"]] == ["c", "r"]
    assert (first["precision"], first["layout"]) == (engine.precision, "channels-last")
    assert steps[-1]["layout"] == "row-major"
    [row] = [line for line in conrod.inspect(engine).splitlines() if line.endswith("c, r")]
    assert row.split()[0] == first["work"]
    assert all(first[field] in row for field in ("tactic", "precision", "layout"))
    engine.save("m.conrod")
    assert conrod.inspect("m.conrod", json=True)["nodes"] == 3


def with_names(text):
    """A model in which `text` is every name that a user can choose."""
    inner = onnx.helper.make_node(f"op{text}", [f"x{text}"], [f"p{text}"], text, **{text: text})
    result = onnx.helper.make_tensor_value_info(f"p{text}", 1, [text])
    branch = onnx.helper.make_graph([inner], text, [], [result])
    model = models.identity("u1", [f"n{text}"], names=(f"x{text}", f"y{text}"))
    model.producer_name = text
    model.graph.node[0].CopyFrom(
        onnx.helper.make_node(
            "If", [f"x{text}"], [f"y{text}"], text, then_branch=branch, else_branch=branch
        )
    )
    return model


def is_harmless(text):
    return all(
        letter == "\n" or not (letter < " " or "\x7f" <= letter <= "\x9f") for letter in text
    )


@pytest.mark.parametrize("command", ["check --target=tensorrt-7.2", "check --json", "inspect"])
def test_names_stay_plain_text_on_the_terminal(command):
    result = call(*command.split(), models.save(with_names(HOSTILE), "m.onnx"), code=1)
    assert "</script><b>" in result.stdout
    assert is_harmless(result.stdout + result.stderr)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.text("a{}%\\'\x1b\r\x07\x9bé", min_size=1, max_size=6), st.booleans())
def test_no_name_changes_what_is_found(text, builds):
    def model(name):
        if builds:
            return models.identity("u1", [f"n{name}"], names=(f"x{name}", f"y{name}"))
        return with_names(name)

    plain, odd = (conrod.check(model(name), target="tensorrt-7.2") for name in ("a", text))
    assert [each.kind for each in odd.findings] == [each.kind for each in plain.findings]
    assert is_harmless(str(odd) + conrod.inspect(model(text)))
