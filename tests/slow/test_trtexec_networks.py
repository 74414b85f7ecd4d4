"""trtexec's command lines as users have them, on the real networks."""

import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from benchmarks import detectors
from command import CONROD
from small_models import save
from toolchain import run

ZOO = Path(os.environ.get("CONROD_ZOO", Path.home() / ".cache" / "conrod-zoo")).absolute()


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


def network(name, scratch, device):
    """PyTorch is needed only to export one that the zoo lacks."""
    path = ZOO / f"{name}.onnx"
    if not path.exists():
        pytest.importorskip("torch")
        from benchmarks import zoo

        path = zoo.path(name, device)
    (scratch / path.name).symlink_to(path)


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
    network("i3d", scratch, device)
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
    network("slowfast", scratch, device)
    trtexec(
        "--onnx=slowfast.onnx --explicitBatch --shapes=slow:1x3x8x256x455,fast:1x3x32x256x455 "
        "--fp16 --dumpRawBindingsToFile"
    )
    check_dump("slowfast.onnx", scratch, 1e-2 if device == "cuda" else 1e-4)


@pytest.mark.parametrize("name", ["ssd", "efficientdet"])
def test_a_tensorflow_detector(trtexec, scratch, device, name):
    model = f"{name}.onnx"
    if name == "ssd":
        save(detectors.ssd(), model)
    elif (ZOO / model).exists():
        network(name, scratch, device)
    else:
        pytest.skip(f"put a tf2onnx export of EfficientDet-D0 at {ZOO / model}")
    log = trtexec(f"--onnx={model} --batch=1 --explicitBatch --saveEngine=d0.trt")
    assert "'input_tensor', so it gets 1x224x224x3" in log
    trtexec("--loadEngine=d0.trt --shapes=input_tensor:1x480x640x3 --dumpRawBindingsToFile")
    check_dump(model, scratch, 1e-2 if device == "cuda" else 1e-4)
