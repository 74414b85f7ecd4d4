"""Writes the inputs that the fuzzers start from: `python seeds.py FOLDER`."""

import ast
import hashlib
import io
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests
from PIL import Image

TESTS = Path(__file__).absolute().parents[1] / "python"
sys.path.insert(0, str(TESTS))

import conrod  # noqa: E402
import small_models  # noqa: E402
from random_graphs.check import generate  # noqa: E402

MOST_BYTES = 6000
# Between them, these build every operator that ONNX's own cases leave out.
MODEL_TESTS = [
    "bad_models", "control_flow", "extreme_numbers", "foreign_operators", "layers", "narrow_types",
    "operators", "patterns", "plugins", "quantised", "half_models", "resampling",
]  # fmt: skip
TEXT_TESTS = ["labels", "preprocess", "preprocess_files", "tensorrt", "trtexec"]


def node_cases():
    """Each as it is, and with all its inputs but the first as constants."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = load_model_tests(kind="node")
    for case in cases:
        if "expanded" in case.name:
            continue
        graph = case.model.graph
        yield case.model.SerializeToString()
        for port, value in list(zip(graph.input, case.data_sets[0][0]))[1:]:
            if isinstance(value, np.ndarray | np.generic):
                graph.initializer.append(numpy_helper.from_array(np.asarray(value), port.name))
                graph.input.remove(port)
        yield case.model.SerializeToString()


def models_of_tests():
    """The first model that each test builds. The test ends there."""
    models = []

    def keep(model, *_, **__):
        if isinstance(model, onnx.ModelProto):
            models.append(model.SerializeToString())
        pytest.skip()

    files = [str(TESTS / f"test_{name}.py") for name in MODEL_TESTS]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(conrod, "build", keep)
        pytest.main([*files, "-k", "not cuda", "-qq", "--no-summary", "-p", "no:cacheprovider"])
    return models


def large_weights():
    """A seed is too small to hold weights that stay quantised, so it joins copies of some."""
    codes = np.arange(12 * 240).astype(np.int8).reshape(12, 240)
    for axis, block, scales in ((1, 0, "Squeeze(row)"), (0, 96, "Concat<axis=0>(row, row, row)")):
        text = f"""(float[n,288] x) => (y) {{
            q = Concat <axis = 0> ({", ".join(["codes"] * 24)}) s = {scales}
            d = DequantizeLinear <axis = {axis}, block_size = {block}> (q, s) y = MatMul(x, d) }}"""
        model = small_models.parse(text, codes=codes, row=small_models.floats(1, 240))
        yield model.SerializeToString()


def onnx_model():
    yield from large_weights()
    yield from node_cases()
    yield from models_of_tests()
    for seed in range(300):
        graph, outputs = generate(seed)
        yield graph.model(outputs).SerializeToString()


def engine_file():
    weights = {"w": small_models.floats(4, 2, 1, 1), "b": small_models.floats(4)}
    model = small_models.parse(
        "(float[n,2,h,3] x) => (float[n,4,h,3] y) { [conv] c = Conv(x, w, b) y = Relu(c) }",
        **weights,
    )
    grey = small_models.parse("(float[n,1,3,3] x) => (float[n,1,3,3] y) { y = Relu(x) }")
    shapes = {"x": (1, 2, 3, 3)}
    samples = [{"x": small_models.floats(1, 2, 3, 3)}]
    for options in (
        {},
        {"shapes": [shapes, {"x": (2, 2, 1, 3)}], "precision": "bf16", "pins": {"c*": "fp32"}},
        {"shapes": shapes, "precision": "int8", "samples": samples},
        {"precision": "best", "samples": samples, "tolerance": 0.01},
        {"preprocess": "resize=3x3 channels=grey layout=nchw"},
    ):
        source = grey if "preprocess" in options else model
        with tempfile.TemporaryDirectory() as folder:
            conrod.build(source, device="cpu", **options).save(f"{folder}/e")
            content = Path(folder, "e").read_bytes()
        yield content
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            yield archive.read("conrod.json") + b"\0" + archive.read("model/model.onnx")


def saved(save, *arguments, **options):
    content = io.BytesIO()
    save(content, *arguments, **options)
    return content.getvalue()


def sample_file():
    numbers = np.arange(6).reshape(2, 3)
    for dtype in ("<f4", ">f8", "<f2", "i1", ">u2", "<i8", "?", ">c8", "<U3", ">U2", "S2"):
        array = numbers.astype(dtype)
        yield saved(np.save, array)
        yield saved(np.save, np.asfortranarray(array))
        yield saved(np.savez, x=array, **{"items/0": array})
        yield saved(np.savez_compressed, array)
        if array.dtype.isnative and array.dtype.kind != "S":
            yield numpy_helper.from_array(array).SerializeToString()
    picture = Image.fromarray(numbers.astype(np.uint8)).convert("RGB")
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        yield from (saved(picture.save, kind, exif=exif) for kind in ("JPEG", "PNG", "BMP"))
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (18, 20, 3), np.uint8))
    for mode in ("L", "RGB", "CMYK"):
        for options in ({"progressive": True}, {"restart_marker_blocks": 1}, {"subsampling": 0}):
            yield saved(noise.convert(mode).save, "JPEG", **options)
    for mode in ("1", "L", "P", "RGBA"):
        yield from (saved(noise.convert(mode).save, kind) for kind in ("PNG", "BMP"))


def text_file():
    """Every string and every dict that the tests of those formats spell out."""
    for name in TEXT_TESTS:
        for node in ast.walk(ast.parse((TESTS / f"test_{name}.py").read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value.encode(errors="replace")
            elif isinstance(node, ast.Dict):
                text = ast.unparse(node).replace("'", '"').replace("None", "null")
                yield text.replace("True", "true").replace("False", "false").encode()


for target in (onnx_model, engine_file, sample_file, text_file):
    if target.__name__ not in (sys.argv[2:] or [target.__name__]):
        continue
    folder = Path(sys.argv[1], target.__name__)
    folder.mkdir(parents=True, exist_ok=True)
    for content in target():
        if len(content) <= MOST_BYTES:
            (folder / hashlib.sha1(content).hexdigest()).write_bytes(content)
