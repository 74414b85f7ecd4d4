"""The report in a headless browser, and the trace."""

# ruff: noqa: RUF001

import itertools
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright import sync_api

import conrod
import small_models as models
from command import call, refusal
from small_models import floats, parse
from test_check import HOSTILE, faulty, named

pytestmark = pytest.mark.usefixtures("scratch")

QUICK = 0.01
BLOCKS = 12
CLASSES = 20


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_api.sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(executable_path=program)
        except sync_api.Error as error:
            pytest.skip(f"no Chromium can be started: {error.message.splitlines()[0]}")
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser):
    """Opens a page offline. It must raise no error and ask for nothing but itself."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(30_000)
    troubles = []

    def open_page(path):
        address = Path(path).resolve().as_uri()
        page = context.new_page()
        page.on("pageerror", troubles.append)
        page.on("console", lambda message: troubles.append(message.text))
        page.on("request", lambda request: request.url == address or troubles.append(request.url))
        page.goto(address)
        assert page.locator("body.ready").count() == 1, troubles
        return page

    yield open_page
    context.close()
    assert troubles == []


def network():
    """Nameless blocks in a row, then named heads side by side, and a branch."""
    blocks = " ".join(
        f"p{i} = MatMul(v{i}, w) q{i} = Tanh(p{i}) v{i + 1} = Add(q{i}, v{i})"
        for i in range(BLOCKS)
    )
    heads = " ".join(f"h{i} = Mul(v{BLOCKS}, k{i}) g{i} = Softmax(h{i})" for i in range(CLASSES))
    model = parse(
        f"""(float[8,64] v0, bool c) => (float[] y) {{ {blocks} {heads}
        all = Concat<axis = 1>({", ".join(f"g{i}" for i in range(CLASSES))})
        y = If(c) <then_branch = t () => (float[] a) {{ a = Round(all) }},
                   else_branch = f () => (float[] b) {{ b = Neg(all) }}> }}""",
        w=floats(64, 64) / 8,
        **{f"k{i}": floats(64, seed=i) for i in range(CLASSES)},
    )
    for node in model.graph.node[3 * BLOCKS : -2]:
        node.name = f"/heads/{node.output[0]}"
    return model


@pytest.fixture(scope="module")
def written(tmp_path_factory, device):
    path = tmp_path_factory.mktemp("report") / "network.html"
    conrod.report(network(), path, device=device, target="tensorrt-7.2", seconds=QUICK)
    return path


def titles(page):
    """Those of the boxes on show, but for the tensors at the edge."""
    return [
        " ".join(text.split())
        for text in page.locator(".box:not(.port) .title").all_text_contents()
    ]


def box(page, title):
    return page.locator(".box", has=page.locator(".title", has_text=title)).first


def test_the_summary_holds_the_findings_of_check_and_verify(visit, written):
    page = visit(written)
    assert "float32[8,64]" in page.inner_text("#outline")
    assert "MatMul" in page.inner_text("#shares")
    assert "TensorRT 7.2 has no Round" in page.inner_text("#check")
    assert page.locator(".figure .bad").all_inner_texts() == ["fails"]
    assert page.locator(".figure .good").all_inner_texts() == ["agrees"]
    assert "float32[8,1280]" in page.inner_text("#verify")

    page.locator("#check").get_by_text("Round #1").click()
    assert page.inner_text("#trail").split(" › ") == ["g", "If", "then_branch"]
    assert "has no Round" in page.inner_text("#details")


def test_scopes_repeats_and_subgraphs_are_folded_until_opened(visit, written):
    page = visit(written)
    assert titles(page) == [f"MatMul … Add × {BLOCKS}", "heads", "Concat", "If"]
    box(page, "heads").click()
    assert titles(page) == [f"Mul × {CLASSES}", f"Softmax × {CLASSES}"]
    assert page.locator(".edge").count() == 3
    page.check("#unfolded")
    assert sorted(titles(page)) == ["Mul"] * CLASSES + ["Softmax"] * CLASSES
    page.uncheck("#unfolded")
    page.locator("#trail button").first.click()
    box(page, "If").click()
    assert sorted(titles(page)) == ["else_branch", "then_branch"]


def test_search_opens_the_fold_that_holds_a_node(visit, written):
    page = visit(written)
    page.fill("#search", "TANH")
    assert f"{BLOCKS} nodes found" in page.text_content("#matches")
    assert page.locator(".box.match").count() == 1
    page.fill("#search", "tanh q7")
    page.press("#search", "Enter")
    assert titles(page) == ["MatMul", "Tanh", "Add"]
    assert page.text_content(".selected .title") == "Tanh"
    assert "p7 float32[8,64]" in page.inner_text("#details")


def test_the_graph_is_coloured_by_time_precision_or_error(visit, written):
    page = visit(written)
    fills, amounts = set(), {}
    for colouring in ("time", "precision", "error"):
        page.select_option("#colouring", colouring)
        blocks = box(page, "MatMul")
        fills.add(blocks.locator("rect").last.evaluate("shape => getComputedStyle(shape).fill"))
        amounts[colouring] = blocks.locator(".amount").text_content()
    assert len(fills) == 3
    assert amounts["time"].endswith("s")
    assert amounts["precision"] == "fp32"
    assert float(amounts["error"]) < 1e-4


def test_the_table_sorts_and_filters(visit, written):
    page = visit(written)

    def column(number):
        return page.locator(f"#kernel-table tbody td:nth-child({number})").all_inner_texts()

    shares = [float(text.rstrip("%")) for text in column(3)]
    assert shares == sorted(shares, reverse=True)
    order = [str(number + 1) for number in range(len(shares))]
    page.locator("th button", has_text="#").click()
    assert column(1) == order
    page.locator("th button", has_text="#").click()
    assert column(1) == order[::-1]
    page.fill("#kernel-filter", "matmul+")
    assert len(column(4)) == BLOCKS


def test_the_charts_show_the_kernels(visit, written):
    page = visit(written)
    assert "was measured on this device" in page.inner_text("#roofline")
    assert any("MatMul" in text for text in page.locator(".dot").all_text_contents())
    assert page.locator(".span").count() == page.locator("#kernel-table tbody tr").count()
    assert "NaN" not in page.inner_html("main")


def test_a_large_graph_without_repeats_is_cut_into_parts(visit):
    kinds = ["Sin", "Cos", "Abs", "Neg", "Erf", "Tanh", "Atan"]
    operators = np.random.default_rng(0).choice(kinds, 1500)
    chain = " ".join(f"v{i + 1} = {name}(v{i})" for i, name in enumerate(operators))
    conrod.report(parse(f"(float[2] v0) => (float[2] y) {{ {chain} y = Odd(v1500) }}"), "r.html")
    page = visit("r.html")
    assert 1 < len(titles(page)) < 30
    page.fill("#search", "v1234")
    page.press("#search", "Enter")
    assert page.text_content(".selected .title") == operators[1233]


def test_names_stay_plain_text_in_the_page(visit):
    name = f"{HOSTILE}<!--<script><img src=x>"
    model = models.identity("f4", [name], names=(f"x{name}", f"y{name}"))
    model.graph.node[0].op_type = "Sin"
    model.graph.node[0].name = model.producer_name = name
    result = call("report", models.save(model, "<b>.onnx"), "-o", "r.html", "--seconds", QUICK)
    assert "\x1b" not in result.stdout + result.stderr + Path("r.html").read_text()
    page = visit("r.html")
    box(page, "Sin").click()
    assert page.text_content("#details .name").startswith("</script><b>\\x1b[2J\\x9b")
    assert page.inner_text("h1") == "<b>.onnx"
    assert page.locator("b, img").count() == 0
    assert "\x1b" not in page.text_content("main")


def test_a_model_that_does_not_build_gets_its_graph_and_its_problems(visit):
    assert (
        "does not build" in call("report", models.save(faulty(), "m.onnx"), "-o", "r.html").stderr
    )
    page = visit("r.html")
    assert page.locator("#check .finding button").all_inner_texts() == ["a", "b", "p", "q"]
    assert sorted(titles(page)) == ["Frobnicate", "If", "MatMul", "Relu"]
    assert not page.is_visible("#kernels")


def test_an_engine_is_reported_on_the_given_inputs(visit):
    conrod.build(models.dense(), "cpu").save("m.conrod")
    conrod.report("m.conrod", "r.html", {"x": floats(7, 4)}, seconds=QUICK, device="cpu")
    assert "float32[7,4]" in visit("r.html").inner_text("#outline")


def test_an_int8_engine_shows_its_precision_its_pins_and_a_roof_of_its_own(visit):
    model = named(
        parse(
            "(float[8,64] x) => (float[8,64] y) { p = MatMul(x, w) r = Relu(p) y = MatMul(r, v) }",
            w=floats(64, 64),
            v=floats(64, 64, seed=1),
        )
    )
    inputs = {"x": floats(8, 64)}
    engine = conrod.build(model, "cpu", "int8", samples=[inputs], pins={"y": "fp32"})
    assert "'y' to fp32" in conrod.inspect(engine)
    conrod.report(engine, "r.html", inputs, seconds=QUICK)
    page = visit("r.html")
    assert "y to fp32" in page.inner_text("#outline")
    assert page.locator("#roofline .roof").count() == 2
    page.select_option("#colouring", "precision")
    products = page.locator(".box", has=page.locator(".title", has_text="MatMul"))
    assert products.locator(".amount").all_text_contents() == ["int8", "fp32"]
    page.select_option("#colouring", "error")
    assert 1e-4 < float(products.locator(".amount").last.text_content()) < 0.2


def test_an_engine_that_differs_shows_its_first_wrong_node(visit):
    model = named(
        parse("(float[32,64] x) => (float[32,64] y) { y = MatMul(x, w) }", w=floats(64, 64))
    )
    engine = conrod.build(model, "cpu", "int8", samples=[{"x": floats(32, 64)}])
    conrod.report(engine, "r.html", {"x": 100 * floats(32, 64)}, seconds=QUICK)
    page = visit("r.html")
    assert page.locator(".figure .bad").all_inner_texts() == ["differs"]
    page.locator("#verify .finding button").click()
    assert page.text_content(".selected .title") == "MatMul"


def test_a_model_without_nodes_gets_a_page(visit):
    conrod.report(parse("(float[2] x) => (float[2] x) {}"), "r.html", seconds=QUICK)
    assert "NaN" not in visit("r.html").inner_html("main")


def contents():
    return {name: Path(name).read_bytes() for name in os.listdir()}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("report m.onnx -o m.onnx", "would overwrite"),
        ("report m.onnx -o x.npy", "end the name in .html"),
        ("report m.onnx -o weights", "would overwrite"),
        ("report m.onnx -o absent/r.html", "absent"),
        ("report m.onnx -o old.html --input x.npy", "float32[n,4]"),
        ("report x.npy -o old.html", "x.npy"),
        ("bench m.onnx --trace m.onnx", "would overwrite"),
        ("bench m.onnx --trace x.npy", "end the name in .json"),
        ("bench m.onnx --trace weights", "would overwrite"),
        ("bench m.onnx --trace old.json --input x.npy", "float32[n,4]"),
    ],
)
def test_a_failed_command_touches_nothing(arguments, words):
    external = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    models.save(models.dense(), "m.onnx", **external)
    np.save("x.npy", floats(2, 5))
    for name in ("old.html", "old.json"):
        Path(name).write_text("precious")
    before = contents()
    assert words in refusal(*arguments.split())
    assert contents() == before


def test_a_run_that_fails_leaves_the_old_report():
    model = parse("(int64[1] i) => (float[1] y) { y = Gather(t, i) }", t=floats(3))
    Path("old.html").write_text("precious")
    with pytest.raises(conrod.Error, match="Gather"):
        conrod.report(model, "old.html", {"i": np.array([9])})
    assert contents() == {"old.html": b"precious"}


def test_a_profile_counts_operations_bytes_and_live_memory():
    model = parse(
        """(float[16,32] x) => (float[16,32] y) {
        p = MatMul(x, w) r = Relu(p) s = Softmax(r) y = MatMul(s, v) }""",
        w=floats(32, 64),
        v=floats(64, 32),
    )
    arguments = ("--device=cpu", "--profile", "--json", "--seconds", QUICK)
    steps = json.loads(call("bench", models.save(model, "m.onnx"), *arguments).stdout)["profile"]
    first, softmax, _ = steps
    assert first["operations"] == 16 * 64 * (2 * 32 + 1)
    assert first["bytes"] == 4 * (16 * 32 + 32 * 64 + 16 * 64)
    assert 2 * 4 * 16 * 64 <= softmax["live_bytes"] <= softmax["arena_bytes"]


def test_a_trace_has_every_step_and_none_overlap(device):
    models.save(named(network()), "m.onnx")
    arguments = ("--device", device, "--profile", "--json", "--seconds", QUICK)
    profile = json.loads(call("bench", "m.onnx", "--trace", "t.json", *arguments).stdout)["profile"]
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert [each["name"] for each in slices] == [step["work"] for step in profile]
    assert [each["dur"] for each in slices] == pytest.approx(
        [step["ms"] * 1e3 for step in profile], abs=1e-3
    )
    assert all(a["ts"] + a["dur"] < b["ts"] for a, b in itertools.pairwise(slices))
    assert any("p3" in each["args"]["nodes"] for each in slices)
