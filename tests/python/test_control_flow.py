"""Branches, loops, functions, sequences, and what only a run can tell."""

import numpy as np
import pytest

import conrod
from oracle import assert_same, check, ints, normal, parse

YES, NO = np.array(True), np.array(False)


def test_a_dead_branch_is_never_lowered(device):
    model = parse("""(float[n,1] x) => (float[n] y) <int64[1] one = {1}> {
        width = Shape<start=1>(x)
        thin = Equal(width, one)
        y = If(thin) <
            then_branch = a () => (float[n] s) { s = Squeeze(x, one) },
            else_branch = b () => (float[n] t) { t = local.Missing(x) }> }""")
    x = normal(3, 1)
    assert_same(conrod.build(model, device=device).run({"x": x})["y"], x[:, 0])


def test_a_branch_that_cannot_run_fails_only_when_entered(device):
    model = parse("""(bool c, float[2,3] x) => (float[2,3] y) {
        y = If(c) <
            then_branch = a () => (float[2,3] s) { s = Neg(x) },
            else_branch = b () => (float[2,3] t) { [culprit] t = MatMul(x, x) }> }""")
    engine, x = conrod.build(model, device=device), normal(2, 3)
    assert_same(engine.run({"c": YES, "x": x})["y"], -x)
    with pytest.raises(conrod.Error, match="'culprit'.*inner sizes"):
        engine.run({"c": NO, "x": x})


def test_a_malformed_node_in_a_branch_stops_the_build():
    model = parse("""(bool c, float[2] x) => (float[2] y) {
        y = If(c) <
            then_branch = a () => (float[2] s) { s = Neg(x) },
            else_branch = b () => (float[2] t) { [culprit] t = Cast(x) }> }""")
    with pytest.raises(conrod.Error, match="'culprit'.*'to' is missing"):
        conrod.build(model, device="cpu")


def test_an_error_in_a_body_names_both_nodes():
    model = parse("""(int64 trips, float[2,3] x) => (float[2,3] y) {
        [around] y = Loop(trips, "", x) <
            body = b (int64 i, bool go, float[2,3] v) => (bool go, float[2,3] w) {
                [culprit] w = MatMul(v, v) }> }""")
    with pytest.raises(conrod.Error, match="(?s)'culprit'.*inner sizes.*inside node 'around'"):
        conrod.build(model, device="cpu")


NESTED = """(float[n] x, bool flip{}) => (float[n] y, float[?,n] steps) {{
    y, steps = Loop(trips, "", x) <body = outer (int64 i, bool go, float[n] v)
        => (bool on, float[n] w, float[n] seen) {{
        on = Identity(go)
        seen = Identity(v)
        w = Loop(i, "", v) <body = inner (int64 j, bool go2, float[n] a)
            => (bool on2, float[n] b) {{
            on2 = Identity(go2)
            b = If(flip) <
                then_branch = t () => (float[n] p) {{ p = Sub(x, a) }},
                else_branch = e () => (float[n] q) {{ q = Sin(a) }}> }}> }}> }}"""


@pytest.mark.parametrize("trips", [1, 4, 40])
def test_nested_loops_capture_outer_values(device, trips):
    feeds = [{"x": normal(n), "flip": flip} for n, flip in ((3, YES), (5, NO))]
    check(device, parse(NESTED.format(""), trips=np.array(trips)), *feeds)
    check(
        device,
        parse(NESTED.format(", int64 trips")),
        *[{**f, "trips": np.array(trips)} for f in feeds],
    )


def test_a_loop_with_the_largest_limit_stops_on_its_condition(device):
    model = parse("""(int64 stop) => (int64[?] counted)
        <int64 limit = {9223372036854775807}, bool yes = {1}> {
        counted = Loop(limit, yes) <body = b (int64 i, bool go) => (bool on, int64 seen) {
            on = Less(i, stop)
            seen = Identity(i) }> }""")
    check(device, model, *[{"stop": np.array(n)} for n in (0, 50, 3)])


def test_a_trip_number_declared_as_a_vector_is_one(device):
    model = parse("""(int64 trips) => (int64[?,2] y) <bool[1] yes = {1}> {
        y = Loop(trips, yes) <body = b (int64[1] i, bool[1] go) => (bool[1] on, int64[2] pair) {
            on = Identity(go)
            pair = Concat<axis=0>(i, i) }> }""")
    check(device, model, {"trips": np.array(3)})


def test_loop_state_changes_rank(device):
    model = parse("""(int64 trips, float[2] x) => (int64[?] y) <int64[1] zero = {0}> {
        deep = Loop(trips, "", x) <body = b (int64 i, bool go, float[] v) => (bool go, float[] w) {
            w = Unsqueeze(v, zero) }>
        y = Shape(deep) }""")
    engine = conrod.build(model, device=device)
    for trips in (2, 0, 3):
        assert_same(
            engine.run({"trips": np.array(trips), "x": normal(2)})["y"], ints(*[1] * trips, 2)
        )


@pytest.mark.parametrize("length", ["3", "n"])
def test_scan_along_any_axis_in_either_direction(device, length):
    model = parse(f"""(float[2] s, float[2,{length}] a, float[{length},2] b)
        => (float[2] total, float[2,?] sums) {{
        total, sums = Scan(s, a, b) <num_scan_inputs = 2, scan_input_axes = [-1, 0],
            scan_input_directions = [0, 1], scan_output_axes = [1], scan_output_directions = [1],
            body = f (float[2] t, float[2] p, float[2] q) => (float[2] u, float[2] v) {{
                product = Mul(p, q)
                u = Add(t, product)
                v = Neg(u) }}> }}""")
    check(device, model, {"s": normal(2), "a": normal(2, 3), "b": normal(3, 2)})


def test_a_sequence_is_edited_at_positions_that_are_data(device):
    model = parse("""(float[n,2] x, int64 at) => (float[?] y, int64 left) {
        rows = SplitToSequence<keepdims=0>(x)
        row = SequenceAt(rows, at)
        changed = Neg(row)
        fewer = SequenceErase(rows, at)
        left = SequenceLength(fewer)
        again = SequenceInsert(fewer, changed)
        y = ConcatFromSequence<axis=0>(again) }""")
    check(device, model, *[{"x": normal(n, 2), "at": np.array(at)} for n, at in ((3, 1), (5, -2))])


def test_one_engine_follows_axes_that_arrive_as_inputs(device):
    model = parse("""(float[a,b,4] x, int64[?] axes, int64[1] again)
        => (float[] y, float[a,b,4] z) {
        summed = ReduceSum<keepdims=0>(x, axes)
        squared = Mul(summed, summed)
        y = Unsqueeze(squared, again)
        z = Relu(x) }""")
    cases = [(2, [0], 0), (2, [1], 0), (3, [1], -1), (2, [0, 2], 1), (2, [0], 0)]
    feeds = [{"x": normal(n, 3, 4), "axes": ints(*axes), "again": ints(k)} for n, axes, k in cases]
    check(device, model, *feeds)


def test_an_input_without_a_shape_takes_any_rank(device):
    model = parse("(float[] x) => (float[] y) { s = Squeeze(x) y = Softmax(s) }")
    check(device, model, *[{"x": normal(*shape)} for shape in ((3,), (2, 1, 4), (1, 5))])


FUNCTIONS = """
    <domain: "local", opset_import: ["": 21, "local": 1]>
    Twice <slope> (x, low) => (y) {
        once = local.Once<alpha: float = @slope>(x, low)
        y = local.Once(once) }
    <domain: "local", opset_import: ["": 21]>
    Once <alpha: float = 0.5> (x, low) => (y) {
        leaked = LeakyRelu<alpha: float = @alpha>(x)
        y = Clip(leaked, low) }
    <domain: "local", opset_import: ["": 21, "local": 1]>
    Endless (x) => (y) { y = local.Endless(x) }"""


def test_functions_pass_on_attributes_and_missing_inputs(device):
    text = """(float[n] x) => (float[n] y, float[n] z) <float low = {-0.1}> {
        y = local.Twice<slope=0.25>(x, low)
        z = local.Twice(x) }"""
    x = normal(20)
    got = conrod.build(parse(text, functions=FUNCTIONS), device=device).run({"x": x})
    assert_same(got["y"], np.where(x < 0, np.maximum(x / 4, np.float32(-0.1)) / 2, x))
    assert_same(got["z"], np.where(x < 0, x / 4, x))


def test_a_function_that_calls_itself_is_refused():
    model = parse("(float[n] x) => (float[n] y) { y = local.Endless(x) }", functions=FUNCTIONS)
    with pytest.raises(conrod.Error, match="calls itself") as refusal:
        conrod.build(model, device="cpu")
    assert len(str(refusal.value).splitlines()) < 10


@pytest.mark.parametrize("trips", [3, 40], ids=["unrolled", "looped"])
def test_a_seeded_node_draws_anew_on_each_trip(device, trips):
    model = parse(
        """() => (float[n,2] y) {
        y = Loop(trips, "") <body = b (int64 i, bool go) => (bool go, float[2] r) {
            r = local.Draw() }> }""",
        functions="""<domain: "local", opset_import: ["": 21]>
        Draw() => (r) { r = RandomUniform<shape=[2], seed=1.0>() }""",
        trips=np.array(trips),
    )
    alone = parse(f"() => (float[n,2] y) {{ y = RandomUniform<shape=[{trips},2], seed=1.0>() }}")
    got, want = (conrod.build(m, device=device).run({})["y"] for m in (model, alone))
    assert len(np.unique(got)) == 2 * trips
    assert_same(got, want)


def test_a_seeded_node_draws_anew_for_each_shape(device):
    model = parse("""(float[n,m] x) => (float[] y) {
        thin = Squeeze(x)
        y = RandomUniformLike<seed=1.0>(thin) }""")
    engine = conrod.build(model, device=device)
    drawn = [engine.run({"x": normal(1, width)})["y"] for width in (3, 4)]
    assert len(np.unique(np.concatenate(drawn))) == 7


def test_no_trips_stack_the_declared_type(device):
    model = parse("""(int64 trips, seq(int64[2]) items) => (int64[n,2] y) {
        y = Loop(trips, "") <body = b (int64 i, bool go) => (bool go, int64[2] item) {
            item = SequenceAt(items, i) }> }""")
    engine, rows = conrod.build(model, device=device), ints([1, 2], [3, 4])
    for trips in (0, 2):
        assert_same(engine.run({"trips": np.array(trips), "items": list(rows)})["y"], rows[:trips])


def test_the_body_of_a_loop_with_no_trips_need_not_fit(device):
    model = parse("""(float[0,4] x, float[4] start) => (float[4] last, float[n,4] firsts) {
        trips = Size(x)
        last, firsts = Loop(trips, "", start) <
            body = b (int64 i, bool go, float[4] v) => (bool go, float[4] w, float[4] first) {
                zero = Constant<value_int=0>()
                first = Gather(x, zero)
                w = Add(v, first) }> }""")
    feed = {"x": normal(0, 4), "start": normal(4)}
    assert_same(
        list(conrod.build(model, device=device).run(feed).values()), [feed["start"], feed["x"]]
    )


def test_scan_arranges_outputs_whose_rank_only_a_run_tells(device):
    model = parse("""(float[n,4] x, int64[1] axes) => (float[] y) {
        y = Scan(x) <num_scan_inputs=1, scan_output_axes=[-1], scan_output_directions=[1],
            body = b (float[4] row) => (float[] out) { out = Unsqueeze(row, axes) }> }""")
    x = normal(3, 4)
    y = conrod.build(model, device=device).run({"x": x, "axes": ints(0)})["y"]
    assert_same(y, x[::-1].T[None])


def test_scan_of_opset_8_waits_for_the_rank_of_its_outputs(device):
    text = """(float[2,n,m,k] x) => (float[] y) {
        y = Scan("", x) <num_scan_inputs=1,
            body = b (float[m,k] row) => (float[] out) { out = Squeeze(row) }> }"""
    x = normal(2, 3, 1, 4)
    assert_same(conrod.build(parse(text, 8), device=device).run({"x": x})["y"], x[:, :, 0])


def test_a_sequence_grows_by_items_of_unknown_type(device):
    model = parse("""(seq(float[4]) items) => (seq(float[4]) y) {
        count = SequenceLength(items)
        none = SequenceEmpty()
        y = Loop(count, "", none) <
            body = b (int64 i, bool go, seq(float[4]) done) => (bool go, seq(float[4]) more) {
                item = SequenceAt(items, i)
                negated = Neg(item)
                more = SequenceInsert(done, negated) }> }""")
    engine, x = conrod.build(model, device=device), normal(300, 4)
    assert_same(engine.run({"items": list(x)})["y"], list(-x))
