"""`edit`. ONNX Runtime judges what it writes."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import conrod
from command import call, refusal
from oracle import assert_same, ints, normal, onnxruntime_for, parse, uniform
from rewriting import assert_agree, assert_same_file, operators, shapes, valid
from small_models import dense, pair, save


def run(model, **feed):
    return onnxruntime_for(model)(feed)


def chain():
    model = parse("""(float[n,3] x, float[n,3] z) => (float[n,3] y) {
        a = Abs(x) b = Sqrt(a) c = Neg(b) y = Add(c, z) }""")
    model.graph.node[1].name = "root"
    return model


def branching():
    return parse("""(bool c, float[2] x) => (float[2] y) {
        a = Abs(x)
        y = If(c) <then_branch = t () => (float[2] p) { p = Add(a, x) },
                   else_branch = e () => (float[2] q) { q = Neg(x) }> }""")


def test_types_change_with_a_cast():
    edited = valid(
        conrod.edit(branching(), input_types={"x": np.uint8}, output_types={"y": "int32"})
    )
    assert operators(edited)["Cast"] == 2
    for c, y in ((True, [2, 400]), (False, [-1, -200])):
        assert_same(run(edited, c=np.array(c), x=np.uint8([1, 200])), [np.int32(y)])


def test_fixing_a_named_size_fixes_it_everywhere():
    edited = valid(conrod.edit(pair(), input_shapes={"a": (5, 3)}))
    ports = shapes([*edited.graph.input, *edited.graph.output])
    assert ports == {name: [5, 3] for name in ("a", "b", "total", "difference")}


BAKED = {
    "flatten": ("y = Reshape(x, a)", {"a": ints(1, -1)}),
    "in a Constant node": ("a = Constant<value_ints = [1, 24]>() y = Reshape(x, a)", {}),
    "heads and back": (
        "p = Reshape(x, a) q = Softmax<axis = 1>(p) y = Reshape(q, b)",
        {"a": ints(4, 2, 3), "b": ints(1, 4, 6)},
    ),
    "sequence first": (
        """t = Transpose<perm = [1, 0, 2]>(x) p = Reshape(t, a) q = MatMul(p, w)
           r = Reshape(q, b) y = Transpose<perm = [1, 0, 2]>(r)""",
        {"a": ints(4, 6), "w": np.eye(6, 5, dtype=np.float32) + 1, "b": ints(4, 1, 5)},
    ),
    "a shape that is shared": (
        "p = Reshape(x, a) q = Reshape(w, a) y = Add(p, q)",
        {"a": ints(1, 24), "w": np.arange(24, dtype=np.float32)},
    ),
    "class token": ("y = Concat<axis = 1>(w, x)", {"w": np.ones((1, 1, 6), np.float32)}),
    "resize": ('y = Resize(x, "", "", a)', {"a": ints(1, 4, 12)}),
    "first state": (
        """t = Transpose<perm = [1, 0, 2]>(x) all, last = RNN<hidden_size = 2>(t, w, r, "", "", h)
           y = Reshape(last, a)""",
        {
            name: np.full(shape, 0.1, np.float32)
            for name, shape in {"w": (1, 2, 6), "r": (1, 2, 2), "h": (1, 1, 2)}.items()
        }
        | {"a": ints(1, 2)},
    ),
}


@pytest.mark.parametrize("batch", ["N", 3])
@pytest.mark.parametrize("case", BAKED)
def test_a_new_batch_gives_each_item_what_it_got_alone(case, batch):
    nodes, weights = BAKED[case]
    model = parse(f"(float[1,4,6] x) => (y) {{ {nodes} }}", **weights)
    result = conrod.edit(
        onnx.shape_inference.infer_shapes(model), input_shapes={"x": (batch, 4, 6)}
    )
    assert f"at batch {2 if batch == 'N' else 3} it agrees" in str(result)
    edited = valid(result)
    assert shapes(edited.graph.output)["y"][0] == batch
    x = normal(3, 4, 6)
    assert_same(run(edited, x=x)[0], np.concatenate([run(model, x=item[None])[0] for item in x]))


def test_a_batch_that_was_exported_larger_is_freed(device):
    model = parse("(float[4,4,3] x) => (float[4,12] y) { y = Reshape(x, a) }", a=ints(4, 12))
    edited = valid(conrod.edit(model, input_shapes={"x": "batchx4x3"}, device=device))
    x = normal(5, 4, 3)
    assert_same(run(edited, x=x)[0], x.reshape(5, 12))


def test_sides_are_freed_where_they_are_merged():
    model = parse("(float[1,2,4,6] x) => (float[1,2,24] y) { y = Reshape(x, a) }", a=ints(1, 2, 24))
    edited = valid(conrod.edit(model, input_shapes={"x": ("N", 2, "H", None)}))
    x = normal(3, 2, 5, 7)
    assert_same(run(edited, x=x)[0], x.reshape(3, 2, 35))


@pytest.mark.parametrize(
    ("nodes", "shape", "reason"),
    [
        ("y = Softmax<axis = 0>(x)", "Nx4", "at batch 2 the edited model disagrees"),
        ("y = Gather(x, first)", "Nx4", "no axis that grows with the batch"),
        ("y = Squeeze(x, first)", "Nx4", "at batch 2 the edited model does not run"),
        ("y = Abs(x)", "0x4", "the batch of 'x' cannot be 0"),
        ("y = MatMul(x, w)", "1xK", "does not run"),
        ("y = MatMul(x, w)", "1x5", "MatMul"),
    ],
)
def test_a_shape_that_the_model_cannot_take_is_refused(scratch, nodes, shape, reason):
    save(parse(f"(float[1,4] x) => (y) {{ {nodes} }}", first=ints(0), w=normal(4, 2)), "in.onnx")
    (scratch / "out.onnx").write_text("precious")
    assert reason in refusal("edit", "in.onnx", "-o", "out.onnx", "--input-shape", f"x={shape}")
    assert (scratch / "out.onnx").read_text() == "precious"


@pytest.mark.parametrize(
    ("port", "nodes"),
    [
        ("float[1,1]", "m = ReduceMean(x, first) y = Add(x, m)"),
        ("int64[1]", "g = Gather(table, x) m = ReduceMax(g, first) y = Add(g, m)"),
        ("float[1,3]", "g = Gather(x, first) s = Add(g, table) y = ArgMax<axis = 1>(s)"),
        ("float[1,3]", "g = Gather(x, first) k = Greater(g, table) z = NonZero(k) y = Size(z)"),
    ],
)
def test_a_wrong_batch_is_refused_though_made_up_items_would_give_one_result(port, nodes):
    model = parse(f"({port} x) => (y) {{ {nodes} }}", first=ints(0), table=np.float32([2, 5, 9]))
    sizes = shapes(model.graph.input)["x"]
    with pytest.raises(conrod.Error, match="at batch 2 the edited model disagrees"):
        conrod.edit(model, input_shapes={"x": ("N", *sizes[1:])})


def test_an_output_that_follows_from_sizes_alone_need_not_grow():
    model = parse("(float[1,4] x) => (y, z) { y = Abs(x) z = Shape<start = 1>(x) }")
    edited = valid(conrod.edit(model, input_shapes={"x": "Nx4"}))
    assert shapes(edited.graph.output) == {"y": ["N", 4], "z": [1]}


SQUEEZE = """s = Shape<start = 1>(x) single = Equal(s, one)
    z = If(single) <then_branch = t () => (float[?] a) { a = Squeeze(x, one) },
                    else_branch = e () => (float[?,?] b) { b = Neg(x) }>
    flat = Flatten(z)"""


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize(
    ("nodes", "left"),
    [
        (f"{SQUEEZE} y = Abs(flat)", 0),
        (
            f"""y = If(c) <then_branch = u () => (float[?,?] flat) {{ {SQUEEZE} }},
                           else_branch = v () => (float[?,?] a) {{ a = Abs(x) }}>""",
            1,
        ),
    ],
    ids=["outermost", "in a branch"],
)
def test_a_branch_that_a_fixed_size_rules_out_goes(nodes, left, size):
    model = parse(f"(float[n,k] x, bool c) => (float[?,?] y) {{ {nodes} }}", one=ints(1))
    edited = valid(conrod.edit(model, input_shapes={"x": ("n", size)}))
    assert operators(edited)["If"] == left
    assert_agree(edited, model, *({"x": normal(2, size), "c": np.array(c)} for c in (True, False)))


def test_what_other_runtimes_would_refuse_is_mended():
    model = chain()
    model.graph.node[0].name = "root"
    model.graph.value_info.append(helper.make_tensor_value_info("a", onnx.TensorProto.INT64, [5]))
    assert_agree(valid(conrod.edit(model)), chain(), {"x": normal(2, 3), "z": normal(2, 3)})


def test_cutting_keeps_only_what_lies_between():
    edited = valid(conrod.edit(chain(), inputs=["a"], outputs=["c", "b"]))
    assert operators(edited) == {"Sqrt": 1, "Neg": 1}
    assert shapes(edited.graph.input) == {"a": ["n", 3]}
    a = uniform(1, 2, 2, 3)
    assert_same(run(edited, a=a), [-np.sqrt(a), np.sqrt(a)])


def test_a_cut_can_remove_an_unknown_operator_and_other_edits_pass_over_it():
    model = parse("(float[2] x) => (float[2] y) { a = Abs(x) y = local.Strange(a) }")
    assert operators(valid(conrod.edit(model, outputs=["a"]))) == {"Abs": 1}
    renamed = conrod.edit(model, rename={"x": "in"})
    assert "no such operator" in str(renamed)
    assert operators(valid(renamed)) == operators(model)


def test_the_command_does_it_all_in_one_line(scratch):
    save(chain(), "in.onnx")
    edits = "--input-type x=float16 --input-shape x=2x3 --rename x=z --rename z=x --rename b=root"
    printed = call("edit", "in.onnx", "-o", "out.onnx", *edits.split(), "--expose", "a, b").stdout
    assert "inputs: 'z' float16[2,3], 'x' float32[2,3]" in printed
    edited = valid((scratch / "out.onnx").read_bytes())
    assert list(shapes(edited.graph.output)) == ["y", "a", "root"]
    four, one = np.full((2, 3), 4, np.float32), np.ones((2, 3), np.float32)
    assert_same(run(edited, z=-four.astype(np.float16), x=one), [-one, four, 2 * one])


def test_renaming_reaches_into_subgraphs():
    edited = valid(conrod.edit(branching(), rename={"x": "input", "a": "size"}))
    assert_same(run(edited, c=np.array(True), input=np.float32([-1, 2])), [np.float32([0, 4])])


def test_weights_move_out_and_in_again(scratch):
    save(dense(), "in.onnx")
    printed = call("edit", "in.onnx", "-o", "out.onnx", "--weights", "external").stdout
    assert "wrote out.onnx and out.onnx.data" in printed
    assert (scratch / "out.onnx").stat().st_size < 1000
    assert_agree(onnx.load("out.onnx"), dense(), {"x": normal(2, 4)})
    call("edit", "out.onnx", "-o", "back.onnx", "--weights", "inside")
    assert_same_file(onnx.load("back.onnx", load_external_data=False), dense())


@pytest.mark.parametrize(
    "dtype", [bool, object, np.complex64, ml_dtypes.bfloat16, ml_dtypes.int4, ml_dtypes.uint2]
)
def test_every_kind_of_weight_is_written_back(dtype):
    array = (
        np.array(["a", "", "é"], object)
        if dtype is object
        else np.int8([1, 0, 1, 1, 3]).astype(dtype)
    )
    weight = numpy_helper.from_array(array, "w")
    output = helper.make_tensor_value_info("w", weight.data_type, array.shape)
    model = helper.make_model(helper.make_graph([], "g", [], [output], [weight]))
    written = numpy_helper.to_array(valid(conrod.edit(model)).graph.initializer[0])
    assert (written.dtype, written.tolist()) == (array.dtype, array.tolist())


def test_a_type_that_conrod_has_no_use_for_is_written_back():
    model = parse("""(float[1,2] x) => (seq(map(int64, float)) y) {
        y = ai.onnx.ml.ZipMap<classlabels_int64s = [3, 4]>(x) }""")
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    assert valid(conrod.edit(model)).graph.output == model.graph.output


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"outputs": ["nope"]}, "no tensor 'nope'"),
        ({"outputs": ["root"]}, "'root' is a node, not a tensor\n  it gives 'b'"),
        ({"inputs": ["c"], "outputs": ["a"]}, "no output depends on 'c'"),
        ({"input_types": {"a": "int8"}}, "no input 'a'\n  its inputs are 'x', 'z'"),
        ({"input_types": {"x": "real"}}, "'real' is not a type"),
        ({"input_types": {"x": "complex64"}}, "no Cast for complex64"),
        ({"input_shapes": {"x": (1, 2, 3)}}, "the new shape has 3 axes"),
        ({"input_shapes": {"x": (-2, 3)}}, "is not a shape"),
        ({"input_shapes": {"x": (2.5, 3)}}, "must be an integer"),
        ({"input_shapes": {"x": (2, 3), "z": (4, 3)}}, "would not be valid"),
        ({"rename": {"a": "b"}}, "another tensor has that name"),
        ({"rename": ["a"]}, "must be a dict"),
        ({"weights": "outside"}, "choose inside or external"),
    ],
)
def test_slips_are_named(edits, message):
    with pytest.raises(conrod.Error, match=message):
        conrod.edit(chain(), **edits)


def test_a_tensor_inside_a_branch_cannot_be_exposed():
    with pytest.raises(conrod.Error, match="inside a branch or a loop"):
        conrod.edit(branching(), expose=["p"])
