"""Plugins that are shared libraries, and the examples of all three kinds."""

import json
import re
import sys

import numpy as np
import pytest

import conrod
from command import call, refusal
from small_models import floats
from toolchain import EXAMPLES, SOURCES, compile_plugin, custom, run

PLUGINS = EXAMPLES / "plugins"
X = np.array([[-1, 0.5, 1, 2]], np.float32)


def snake(x):
    x = np.maximum(x, 0)
    return -(x + np.sin(2 * x) ** 2 / 2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It holds snake.onnx."""
    path = tmp_path_factory.mktemp("plugins")
    run(sys.executable, PLUGINS / "model.py", cwd=path)
    np.save(path / "x.npy", X)
    return path


@pytest.fixture(scope="module", params=["snake.c", "snake.cu"])
def library(request, folder):
    return compile_plugin(PLUGINS / request.param, folder)


@pytest.fixture(scope="module")
def _test_plugin(folder):
    conrod.load_plugin(compile_plugin(SOURCES / "plugin.c", folder))


def run_example(name, folder):
    printed = run(sys.executable, PLUGINS / name, cwd=folder).stdout
    np.testing.assert_allclose(json.loads(printed), snake(X), rtol=1e-5)


def test_each_example_is_under_30_lines():
    lengths = [len(path.read_text().splitlines()) for path in PLUGINS.glob("*.*")]
    assert len(lengths) >= 3
    assert max(lengths) < 30


def test_an_onnx_function_fuses_and_needs_no_plugin(folder):
    run_example("onnx_function.py", folder)
    steps = json.loads(call("inspect", "snake.conrod", "--json", cwd=folder).stdout)["steps"]
    assert len(steps) == 1


def test_the_python_example(folder):
    run_example("python_function.py", folder)


def test_the_torch_example(gpu, folder):
    pytest.importorskip("torch")
    run_example("torch_function.py", folder)


def test_a_library_from_the_command(library, folder, device):
    # A bare name is a file in the working folder, as for any other argument.
    options = ("--plugin", library.name, "--device", device)
    call("build", "snake.onnx", *options, "-o", "needy.conrod", cwd=folder)
    call("run", "needy.conrod", *options, "--input", "x=x.npy", "-o", "y.npz", cwd=folder)
    np.testing.assert_allclose(np.load(folder / "y.npz")["y"], snake(X), rtol=1e-5)

    steps = json.loads(call("inspect", "needy.conrod", *options, "--json", cwd=folder).stdout)
    (tactic,) = [step["tactic"] for step in steps["steps"] if step["work"] == "Snake"]
    assert tactic == ("plugin" if (device, library.stem) == ("cuda", "libsnake_cu") else "host")

    message = refusal("run", "needy.conrod", cwd=folder)
    assert "'needy.conrod' needs a plugin that is not loaded, for 'com.acme::Snake'" in message
    assert "--plugin" in message


@pytest.mark.parametrize("flag", ["--plugins", "--plugin"])
def test_a_library_from_trtexec(library, folder, device, flag):
    X.tofile(folder / "x.raw")
    flags = f"--onnx=snake.onnx {flag}={library} --device={device} --duration=0 --warmUp=0"
    call("trtexec", *flags.split(), "--loadInputs=x:x.raw", "--exportOutput=y.json", cwd=folder)
    (y,) = json.loads((folder / "y.json").read_text())
    np.testing.assert_allclose(y["values"], snake(X)[0], rtol=1e-5)


def test_a_library_from_tensorrts_registry(library, folder):
    script = f"""if True:
        import conrod.tensorrt as trt
        def parses():
            network = trt.Builder(trt.Logger()).create_network()
            return trt.OnnxParser(network, trt.Logger()).parse_from_file("snake.onnx")
        print(parses(), bool(trt.get_plugin_registry().load_library({str(library)!r})), parses())
        """
    assert run(sys.executable, "-c", script, cwd=folder).stdout == "False True True\n"


def test_check_calls_a_plugin_slow_only_if_it_has_no_gpu_kernel(library, folder):
    report = call("check", "snake.onnx", "--plugin", library, cwd=folder).stdout
    assert ("it runs on the host" in report) == (library.stem == "libsnake_c")


def test_a_library_from_python(library, folder, device):
    conrod.load_plugin(library)
    engine = conrod.build(folder / "snake.onnx", device=device, shapes={"x": (3, 4)})
    for rows in (3, 3, 3, 1000, 0):
        x = floats(rows, 4, seed=rows)
        np.testing.assert_allclose(engine.run({"x": x})["y"], snake(x), rtol=1e-5)


@pytest.mark.usefixtures("_test_plugin")
def test_a_kernel_chooses_a_size(device):
    text = """(float[?,2] x) => (float[?] y, int64 count) {
        kept, count = test.Above <floor = 1> (x) y = Neg(kept) }"""
    engine = conrod.build(custom(text), device=device)
    for x, y in [([[1, 2], [3, 0]], [-2, -3]), ([[0, 0]], []), (np.zeros((0, 2)), [])]:
        outputs = engine.run({"x": np.array(x, np.float32)})
        assert (outputs["y"].tolist(), outputs["count"]) == (y, len(y))


def run_node(node):
    model = custom(f"(float[2] x) => (double[?] y) {{ [mine] y = test.{node} (x) }}")
    return conrod.build(model, device="cpu").run({"x": floats(2)})["y"].tolist()


@pytest.mark.usefixtures("_test_plugin")
def test_a_kernel_reads_attributes():
    assert run_node("Attributes") == [-1, -1, 0, 0]
    given = 'integer = 5, real = 0.5, text = "abc", list = [1, 2]'
    assert run_node(f"Attributes <{given}>") == [5, 0.5, 3, 3]
    assert run_node("Attributes <real = 2, list = float[2] {0.5, 1}>") == [-1, 2, 0, 1.5]


@pytest.mark.usefixtures("_test_plugin")
@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("Attributes <integer = 0.5>", "reads the attribute 'integer' as an integer, but it is"),
        ("Attributes <real = [1.0, 2.0]>", "reads the attribute 'real' as a number"),
        ('Complain <words = "no luck">', "its plugin failed: no luck"),
        ("Forget", "gave output 1 no shape"),
        (
            "Misallocate <columns = 3>",
            "float32[1,3] as output 1, but its signature says float32[?,2]",
        ),
        ("Misallocate <output = 1>", "allocates output 2, but its signature has 1"),
        ("Misallocate <rows = -1>", "-1"),
        ("GpuOnly", "has a kernel only for the GPU"),
    ],
)
def test_a_kernel_that_goes_wrong(node, words):
    with pytest.raises(conrod.Error, match="^node 'mine'.*" + re.escape(words)):
        run_node(node)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("int other;", "does not define conrod_plugin"),
        ("void _ZN8nvinfer19IPluginV2D0Ev(void) {}", "it is written for TensorRT"),
        (
            "void lost(void); void conrod_plugin(const conrod_registry* to) { if (to) lost(); }",
            "undefined symbol: lost",
        ),
        (
            'void conrod_plugin(const conrod_registry* to) { to->define(to, "A", "->T[]", 0, 0); }',
            "the operator 'A' has no kernel",
        ),
    ],
)
def test_a_library_that_is_no_plugin(code, words, tmp_path):
    source = tmp_path / "wrong.c"
    source.write_text(f"#include <conrod/plugin.h>\n{code}\n")
    with pytest.raises(conrod.Error, match="^cannot load the plugin '.*wrong.*" + words):
        conrod.load_plugin(compile_plugin(source, tmp_path))


def test_a_file_that_is_no_library(folder):
    assert "not a shared library" in refusal("run", "snake.onnx", "--plugin", "x.npy", cwd=folder)
    assert "'absent.so'" in refusal("run", "snake.onnx", "--plugin", "absent.so", cwd=folder)
