"""libconrod as programs use it: installed and found by their builds, and call by call."""

import ctypes as c
import json
import re
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import c_api
import conrod
from c_api import FailureError, Options, Tensor, ask, build, call, make, output, sized, tensor
from small_models import floats, parse
from toolchain import EXAMPLES, ROOT, STRICT, built, custom, run, tool

DIGITS = EXAMPLES / "digits" / "digits.onnx"
DOUBLE = parse("(float[n,2] x) => (float[m,2] y) { y = Concat <axis = 0> (x, x) }")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that was then moved."""
    folder = tmp_path_factory.mktemp("installed")
    tree = built("libconrod.so.1").parent
    run("cmake", "--install", tree, "--component", "library", "--prefix", folder / "first")
    return shutil.move(folder / "first", folder / "moved")


@pytest.fixture
def context():
    """It outlives its engine's handle."""
    engine = build(DOUBLE)
    made = make("context_create", engine)
    c_api.library().conrod_engine_free(engine)
    yield made
    c_api.library().conrod_context_free(made)


def test_the_c_example_builds_with_pkg_config(prefix, tmp_path):
    (found,) = prefix.glob("lib*/**/pkgconfig")
    asked = (tool("pkg-config"), "--cflags", "--libs", "conrod")
    flags = run(*asked, environment={"PKG_CONFIG_PATH": found}).stdout.split()
    program = tmp_path / "classify"
    run("cc", "-std=c99", *STRICT, EXAMPLES / "c" / "classify.c", *flags, "-o", program)
    assert run(program, DIGITS, environment={"LD_LIBRARY_PATH": found.parent}).stdout == "digit 1\n"


def test_the_cpp_example_builds_with_find_package(prefix, tmp_path):
    flags = "-DCMAKE_CXX_FLAGS=" + " ".join(STRICT)
    run(
        "cmake", "-GNinja", "-S", EXAMPLES / "cpp", "-B", tmp_path, f"-Dconrod_ROOT={prefix}", flags
    )
    run("cmake", "--build", tmp_path)
    conrod.build(DIGITS).save(tmp_path / "digits.conrod")
    assert run(tmp_path / "classify", cwd=tmp_path).stdout == "digit 1\n"
    with pytest.raises(AssertionError, match="error: .*'absent.conrod'"):
        run(tmp_path / "classify", "absent.conrod")


def test_the_library_exports_what_its_headers_declare_and_nothing_else():
    headers = "".join(path.read_text() for path in (ROOT / "include" / "conrod").glob("*.h"))
    declared = set(re.findall(r"^CONROD_API [^(]*?(\w+)\(", headers, re.MULTILINE))
    listing = run("nm", "--dynamic", "--defined-only", built("libconrod.so.1")).stdout
    exported = {line.split()[-1].split("@")[0] for line in listing.splitlines()}
    assert exported - {"CONROD_1"} == declared - {"conrod_plugin"}
    assert c_api.library().conrod_version().decode() == conrod.__version__


def test_an_engine_describes_itself(device):
    handle = build(DOUBLE, sized(Options, device=device.encode()))
    described = c_api.library().conrod_engine_describe(handle).contents
    assert (described.device[: len(device)], described.precision) == (device.encode(), b"fp32")
    assert (described.input_count, described.output_count) == (1, 1)
    x, y = described.inputs[0].contents, described.outputs[0].contents
    assert (x.name, x.type, x.dtype, x.shape[: x.rank]) == (b"x", b"float32[n,2]", 1, [-1, 2])
    assert y.name == b"y"


def test_options_reach_the_build_and_notes_reach_the_log(tmp_path):
    notes = []
    shapes = (c_api.Shape * 2)(*[(b"x", 2, c_api.sizes([rows, 2])) for rows in (3, 5)])
    log = c_api.LOG(lambda user, message: notes.append((user, message)))
    chosen = {"precision": b"fp16", "threads": 1, "shapes": shapes, "shape_count": 2}
    engine = build(DOUBLE, sized(Options, device=b"cpu", log=log, user=7, **chosen))
    assert notes == [(7, b"fp16 is not available on cpu, so the engine runs in fp32")]

    path = tmp_path / "double.conrod"
    call("engine_save", engine, bytes(path))
    manifest = json.loads(zipfile.ZipFile(path).read("conrod.json"))
    assert (manifest["precision"], manifest["shapes"]) == ("fp16", [{"x": [3, 2]}, {"x": [5, 2]}])
    make("engine_load", bytes(path), None)
    with pytest.raises(FailureError, match="built already"):
        make("engine_load", bytes(path), sized(Options, precision=b"bf16"))


def test_outputs_go_to_the_callers_buffer_or_to_the_contexts(context):
    x, y = floats(3, 2), np.zeros((6, 2), np.float32)
    call("context_set_input", context, b"x", tensor(x))
    assert ask("context_predict_output", context, b"y").shape[:2] == [6, 2]
    call("context_set_output", context, b"y", tensor(y))
    call("context_run", context)
    np.testing.assert_array_equal(y, np.vstack([x, x]))

    call("context_set_input", context, b"x", tensor(x[:1]))
    with pytest.raises(FailureError, match=r"float32\[2,2\], but the buffer .* float32\[6,2\]"):
        call("context_run", context)
    with pytest.raises(FailureError, match="there is no output 'y' yet"):
        output(context, b"y")
    call("context_set_output", context, b"y", None)
    call("context_run", context)
    np.testing.assert_array_equal(output(context, b"y"), x[[0, 0]])


def test_a_size_that_depends_on_data_is_known_after_the_run():
    context = make(
        "context_create", build(parse("(bool[n] x) => (int64[1,?] y) { y = NonZero(x) }"))
    )
    x = np.array([True, False, True])
    call("context_set_input", context, b"x", tensor(x))
    assert ask("context_predict_output", context, b"y").shape[:2] == [1, -1]
    call("context_run", context)
    assert output(context, b"y").tolist() == [[0, 2]]


def test_threads_share_an_engine_with_a_context_and_an_error_each(device):
    engine = build(DOUBLE, sized(Options, device=device.encode()))

    def work(rows):
        context, x = make("context_create", engine), floats(rows, 2, seed=rows)
        for _ in range(20):
            with pytest.raises(FailureError, match=f"'absent{rows}'"):
                call("context_set_input", context, b"absent%d" % rows, tensor(x))
            call("context_set_input", context, b"x", tensor(x))
            call("context_run", context)
            np.testing.assert_array_equal(output(context, b"y"), np.vstack([x, x]))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 9)))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"size": 0}, "set it to the struct's sizeof"),
        ({"dtype": 8}, "no type of numbers"),
        ({"dtype": 257}, "no type of numbers"),
        ({"memory": 1}, "an engine on cpu can use"),
        ({"shape": None}, "a shape is NULL"),
        ({"rank": 1 << 40}, "check its field `rank`"),
        ({"shape": c_api.sizes([-1, 2])}, "-1"),
        ({"data": None}, "is NULL, or not aligned"),
        ({"data": 4097}, "is NULL, or not aligned"),
    ],
)
def test_a_bad_tensor_is_refused_and_unbinds_the_old_one(context, changes, words):
    x = floats(1, 2)
    call("context_set_input", context, b"x", tensor(x))
    with pytest.raises(FailureError, match=re.escape(words)):
        call("context_set_input", context, b"x", tensor(x, **changes))
    with pytest.raises(FailureError, match="'x'"):
        call("context_run", context)


def test_a_struct_from_a_later_release_serves_unless_it_uses_what_is_new(context):
    later = c_api.struct(**dict(Tensor._fields_), novelty=c.c_int64)
    x = floats(1, 2)
    with pytest.raises(FailureError, match="a field that this release of Conrod does not have"):
        call("context_set_input", context, b"x", tensor(x, later, novelty=1))
    call("context_set_input", context, b"x", tensor(x, later))
    call("context_run", context)
    answer = sized(later, novelty=5)
    call("context_get_output", context, b"y", answer)
    assert (answer.size, answer.rank, answer.novelty) == (c.sizeof(later), 2, 0)


def test_null_is_an_error_and_never_a_crash(context):
    arities = {"engine_build": 3, "engine_build_from_memory": 4, "engine_load": 3, "engine_save": 2}
    arities |= {"engine_wait": 1, "context_create": 2, "context_run": 1, "context_enqueue": 2}
    arities |= {"load_plugin": 1, "define_operator": 4}
    by_name = ["set_input", "set_output", "predict_output", "get_output"]
    calls = [(name, *[None] * count) for name, count in arities.items()]
    calls += [(f"context_{name}", each, None, None) for name in by_name for each in (None, context)]
    for arguments in calls:
        with pytest.raises(FailureError, match="is NULL"):
            call(*arguments)
    for name in ("engine_free", "context_free", "engine_describe"):
        getattr(c_api.library(), "conrod_" + name)(None)


def test_a_cpu_engine_takes_no_stream(context):
    x = floats(1, 2)
    call("context_set_input", context, b"x", tensor(x))
    with pytest.raises(FailureError, match="the engine runs on the CPU"):
        call("context_enqueue", context, None)


def test_a_program_defines_an_operator_of_its_own():
    ports = c.POINTER(c.POINTER(Tensor))
    head = c_api.struct(size=c.c_size_t, n=c.c_size_t, inputs=ports, m=c.c_size_t, outputs=ports)

    @c.CFUNCTYPE(c.c_void_p, c.POINTER(head))
    def rank(given):
        c.c_int32.from_address(given[0].outputs[0][0].data).value = given[0].inputs[0][0].rank

    call("define_operator", b"test::Rank", b"T -> int32[]", rank, None)
    model = custom("(float[1,2] x) => (int32 y) { y = test.Rank(x) }")
    context, x = make("context_create", build(model)), floats(1, 2)
    call("context_set_input", context, b"x", tensor(x))
    call("context_run", context)
    assert output(context, b"y") == 2
