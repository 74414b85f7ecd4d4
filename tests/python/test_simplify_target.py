"""`simplify` for a release of TensorRT."""

import numpy as np
import pytest

import conrod
from command import call
from oracle import assert_same, ints, normal, one_node, onnxruntime_for, parse, uniform
from rewriting import assert_agree, operators, valid
from small_models import save

OLDEST = "tensorrt-7.0"
EDGES = np.array(
    [0, 0.49999997, 0.5, 0.50000006, 1.5, 2.5, 1e-10, 8388609, 4194304.5, 3e38, np.inf, np.nan],
    np.float32,
)
EDGES = np.concatenate([EDGES, -EDGES])


def spelt_out(op, feed, tolerances=(1e-4, 1e-5), **options):
    for free in (False, True):
        model, inputs = one_node(op, feed, free=free, **options)
        result = conrod.simplify(model, target=OLDEST, inputs=inputs, device="cpu")
        assert [finding for finding in result.remaining if finding.kind == "refused"] == []
        assert op not in operators(valid(result))
        assert_agree(valid(result), model, inputs, rtol=tolerances[0], atol=tolerances[1])


@pytest.mark.parametrize(
    ("op", "attributes"),
    [("Round", {}), ("IsNaN", {}), ("IsInf", {}), ("IsInf", {"detect_positive": 0})],
)
def test_equivalents_are_exact_at_the_edges(op, attributes):
    spelt_out(op, {"x": EDGES}, (0, 0), **attributes)


@pytest.mark.parametrize("op", ["GreaterOrEqual", "LessOrEqual"])
def test_comparisons_are_exact_at_the_edges(op):
    spelt_out(op, {"a": EDGES[:, None], "b": EDGES})


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Celu", {"alpha": 2.0}),
        ("Gelu", {}),
        ("Gelu", {"approximate": "tanh"}),
        ("HardSwish", {}),
        ("Mish", {}),
        ("Shrink", {"bias": 0.25, "lambd": 1.0}),
        ("Sign", {}),
        ("Trilu", {}),
    ],
)
def test_functions_of_one_tensor(op, attributes):
    spelt_out(op, {"x": 3 * normal(2, 5, 7)}, **attributes)


def test_functions_of_several():
    x = normal(2, 6, 4)
    spelt_out("Xor", {"a": x > 0, "b": normal(4) > 0})
    spelt_out("Clip", {"x": x, "low": np.float32(-0.5), "high": np.float32(1)})
    spelt_out("Unsqueeze", {"x": x, "axes": ints(0, 2)}, constants=["axes"])
    spelt_out("CastLike", {"a": 9 * x, "b": ints(1)})
    spelt_out("Trilu", {"x": x, "k": np.array(-1)}, upper=0)
    spelt_out("Trilu", {"x": x > 0})
    spelt_out("LayerNormalization", {"x": x, "s": normal(6, 4), "b": normal(6, 4)}, axis=1)
    spelt_out("RMSNormalization", {"x": x, "s": normal(4)}, opset=23)
    model, feed = one_node(
        "GroupNormalization", {"x": x, "s": normal(6), "b": normal(6)}, num_groups=2
    )
    result = valid(conrod.simplify(model, target=OLDEST))
    assert "GroupNormalization" not in operators(result)
    assert_agree(result, model, feed)


@pytest.mark.parametrize(
    "equation",
    [
        "nct,ncp->ntp",
        "ntg,ncg->nct",
        "bchw,bkc->bkhw",
        "bchw,bkhw->bck",
        "abc,dec->edba",
        "ij,jk,kl->il",
        "i,j->ij",
        "i,i->",
        "ij,j",
        "ij,ij->ij",
        "ijk->ki",
        "...ij,...jk",
        "...i, ij -> j...",
    ],
)
def test_einsum(equation):
    terms = equation.split("->")[0].replace("...", "xy").replace(" ", "").split(",")
    feed = {f"x{i}": normal(*(2 + ord(c) % 4 for c in term)) for i, term in enumerate(terms)}
    spelt_out("Einsum", feed, equation=equation)


@pytest.mark.parametrize(("a", "b"), [(1, 3), (3, 1)])
def test_einsum_stretches_an_axis_that_it_sums_over(a, b):
    spelt_out("Einsum", {"x": normal(2, a), "z": normal(b, 4)}, equation="ij,jk->ik")


def test_bytes_reach_an_integer_by_way_of_a_float():
    model = parse("(uint8[3] x) => (int32[3] y) { y = Cast<to = 6>(x) }", opset=13)
    result = conrod.simplify(model, target="tensorrt-8.5")
    assert result.remaining == []
    assert_agree(valid(result), model, {"x": np.uint8([0, 7, 255])})


def test_only_what_the_target_lacks_is_rewritten():
    model, _ = one_node("Round", {"x": normal(3)})
    assert operators(valid(conrod.simplify(model, target="tensorrt-8.2"))) == {"Round": 1}


@pytest.mark.parametrize(
    ("target", "dtype"), [("tensorrt-8.4", "float32"), ("tensorrt-8.5", "uint8")]
)
def test_a_uint8_input_is_cast_first_or_becomes_float(target, dtype):
    model = parse(
        """(uint8[1,h,w,3] x) => (float[1,3,h,w] y) {
        t = Transpose<perm = [0, 3, 1, 2]>(x) f = Cast<to = 1>(t) y = Sqrt(f) }""",
        opset=13,
    )
    result = conrod.simplify(model, target=target)
    assert result.remaining == []
    assert ("now float32" in str(result)) == (dtype == "float32")
    x = uniform(0, 256, 1, 4, 5, 3, dtype=np.uint8)
    assert_same(
        onnxruntime_for(valid(result))({"x": x.astype(dtype)}), onnxruntime_for(model)({"x": x})
    )


def test_functions_are_inlined_and_sequences_go():
    model = parse(
        """(float[n] x) => (float[2,n] y) {
        a = local.Leak<slope = 0.25>(x) b = local.Leak<slope = 0.5>(x)
        s = SequenceConstruct(a, b) y = ConcatFromSequence<axis = 0, new_axis = 1>(s) }""",
        functions="""<domain: "local", opset_import: ["": 21]>
        Leak<slope>(v) => (w) { w = LeakyRelu<alpha: float = @slope>(v) }""",
    )
    result = valid(conrod.simplify(model, target=OLDEST))
    assert operators(result) == {"LeakyRelu": 2, "Reshape": 2, "Concat": 1}
    assert not result.functions
    assert_agree(result, model, {"x": normal(9)})
    assert_agree(valid(conrod.simplify(model)), model, {"x": normal(9)})


def test_what_remains_is_listed(scratch):
    model = parse(
        """(uint8[3] x, float[3,3] m) => (uint8[3] y, float[3] d, float[3,3] r) {
        y = Add(x, x) d = Einsum<equation = "ii->i">(m) r = Round(m) }""",
        opset=14,
    )
    remaining = conrod.simplify(model, target="tensorrt-7.2").remaining
    assert {finding.op_type for finding in remaining} == {None, "Add", "Einsum"}
    printed = call("simplify", save(model, "in.onnx"), "-o", "o.onnx", "--target", "tensorrt-7.2")
    assert "spelt out 1 Round" in printed.stdout
    assert "TensorRT 7.2 has no Einsum" in printed.stdout.split("what remains")[1]
