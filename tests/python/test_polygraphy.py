"""NVIDIA's Polygraphy, unchanged, drives conrod.tensorrt and compares it with ONNX Runtime."""

import os
import subprocess
import sys

import pytest

from small_models import save
from tensorrt_support import classifier, lookup, positives

pytest.importorskip("polygraphy")

# Polygraphy keeps its buffers through the CUDA runtime, for which the host's memory stands in.
ON_THE_HOST = """
import ctypes
from polygraphy.cuda import cuda

class Host:
    blocks = {}
    def malloc(self, nbytes):
        block = ctypes.create_string_buffer(nbytes)
        self.blocks[ctypes.addressof(block)] = block
        return ctypes.addressof(block)
    def free(self, ptr): self.blocks.pop(ptr, None)
    def memcpy(self, dst, src, nbytes, kind, stream_ptr=None): ctypes.memmove(dst, src, nbytes)
    def create_stream(self): return 0
    def stream_synchronize(self, ptr): pass
    def destroy_stream(self, ptr): pass

cuda.G_CUDA = Host()
"""
MAIN = """
import sys
from polygraphy.tools import main
sys.exit(main())
"""
SHAPES = (
    "--input-shapes image:[3,16,8,8] --trt-min-shapes image:[1,16,8,8] "
    "--trt-opt-shapes image:[2,16,8,8] --trt-max-shapes image:[4,16,8,8]"
)


@pytest.fixture
def polygraphy(scratch, device):
    (scratch / "tool.py").write_text((ON_THE_HOST if device == "cpu" else "") + MAIN)
    for model in (classifier, lookup, positives):
        save(model(), f"{model.__name__}.onnx")

    def call(arguments, code=0, release="10"):
        result = subprocess.run(
            [sys.executable, "-m", "conrod.tensorrt", "tool.py", *arguments.split()],
            env=os.environ | {"CONROD_TENSORRT_DEVICE": device, "CONROD_TENSORRT_VERSION": release},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert result.returncode == code, result.stdout + result.stderr
        return result.stdout

    return call


@pytest.mark.parametrize(
    ("arguments", "release"),
    [
        (
            f"classifier.onnx {SHAPES} --atol 1e-4 --trt-outputs mark all --onnx-outputs mark all",
            "10",
        ),
        (f"classifier.onnx {SHAPES} --atol 2e-2 --fp16 --save-timing-cache t.cache", "8"),
        ("lookup.onnx --input-shapes ids:[6] --val-range [0,49]", "11"),
        ("positives.onnx --input-shapes x:[40] --val-range [-1,1]", "10"),
    ],
)
def test_it_agrees_with_onnx_runtime(polygraphy, arguments, release):
    assert "Pass Rate: 100" in polygraphy(f"run {arguments} --trt --onnxrt", release=release)


def test_it_calibrates_saves_loads_and_inspects(polygraphy, scratch):
    polygraphy(f"convert classifier.onnx {SHAPES} --int8 --calibration-cache c.cache -o m.engine")
    assert "image: " in (scratch / "c.cache").read_text()
    assert "conv1" in polygraphy("inspect model m.engine --show layers")
    shape = "--input-shapes image:[2,16,8,8]"
    polygraphy(f"run classifier.onnx {shape} --onnxrt --save-outputs want.json")
    compare = f"run m.engine {shape} --trt --load-outputs want.json"
    assert "Pass Rate: 100" in polygraphy(f"{compare} --atol 0.1")
    assert "Pass Rate: 0" in polygraphy(f"{compare} --atol 1e-5", code=1)
