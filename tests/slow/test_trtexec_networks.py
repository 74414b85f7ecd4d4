"""trtexec's command lines as users have them, on the real networks."""

import numpy as np
import onnxruntime
import pytest

from benchmarks import detectors
from command import CONROD
from small_models import save
from toolchain import run


@pytest.fixture
def trtexec(scratch, device):
    """A CPU gets one run in place of three seconds of them."""
    brief = ["--duration=0", "--warmUp=0", "--iterations=1"] if device == "cpu" else []

    def call(flags):
        result = run(
            CONROD,
            "trtexec",
            *flags.split(),
            *brief,
            environment={"CONROD_TENSORRT_DEVICE": device},
        )
        assert result.stdout.splitlines()[-1].startswith("&&&& PASSED")
        return result.stdout + result.stderr

    return call


def network(name, scratch):
    pytest.importorskip("torch")
    from benchmarks import zoo

    (scratch / f"{name}.onnx").symlink_to(zoo.path(name))


def check_dump(model, scratch, tolerance):
    session = onnxruntime.InferenceSession(scratch / model)

    def dumped(name):
        (path,) = scratch.glob(f"{name}.*.raw")
        *sizes, dtype = path.name.split(".")[2:-1]
        return np.fromfile(path, dtype.replace("fp", "float")).reshape([*map(int, sizes)])

    name = session.get_outputs()[-1].name
    (want,) = session.run([name], {port.name: dumped(port.name) for port in session.get_inputs()})
    assert np.linalg.norm(dumped(name) - want) <= tolerance * np.linalg.norm(want)


def test_i3d(trtexec, scratch, device):
    network("i3d", scratch)
    opt, run_at = (4, 2) if device == "cuda" else (1, 1)
    trtexec(
        "--onnx=i3d.onnx --minShapes=input_rgb:1x3x128x224x224 "
        f"--optShapes=input_rgb:{opt}x3x128x224x224 --maxShapes=input_rgb:16x3x128x224x224 "
        "--best --saveEngine=i3d.engine --verbose"
    )
    shapes = f"--shapes=input_rgb:{run_at}x3x128x224x224"
    assert "=== Profile" in trtexec(
        f"--loadEngine=i3d.engine {shapes} --dumpProfile --dumpRawBindingsToFile"
    )
    check_dump("i3d.onnx", scratch, 1e-2 if device == "cuda" else 1e-4)


def test_slowfast(trtexec, scratch, device):
    network("slowfast", scratch)
    trtexec(
        "--onnx=slowfast.onnx --explicitBatch --shapes=slow:1x3x8x256x455,fast:1x3x32x256x455 "
        "--fp16 --dumpRawBindingsToFile"
    )
    check_dump("slowfast.onnx", scratch, 1e-2 if device == "cuda" else 1e-4)


def test_a_tensorflow_detector(trtexec, scratch, device):
    save(detectors.ssd(), "ssd.onnx")
    log = trtexec("--onnx=ssd.onnx --batch=1 --explicitBatch --saveEngine=d0.trt")
    assert "'input_tensor', so it gets 1x224x224x3" in log
    trtexec("--loadEngine=d0.trt --shapes=input_tensor:1x480x640x3 --dumpRawBindingsToFile")
    check_dump("ssd.onnx", scratch, 1e-2 if device == "cuda" else 1e-4)
