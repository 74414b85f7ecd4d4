"""The cross-built commands on an emulated Cortex-A57. `make test-arm` builds them and runs this."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from benchmarks import cifar, detectors
from detections import (
    assert_same_detections,
    assert_same_outputs,
    detection_rows,
    onnxruntime_outputs,
)

ROOT = Path(__file__).parents[2]
NATIVE = [os.environ.get("CONROD_NATIVE", ROOT / "build" / "conrod")]
STATIC_COMMAND = ROOT / "build-arm" / "conrod-static"
DYNAMIC_COMMAND = ROOT / "build-arm" / "conrod"
# The Jetson Nano's processor and its kernel's release. The static command is given no libraries.
QEMU = ["qemu-aarch64", "-cpu", "cortex-a57", "-r", "4.9.337"]
NANO = [*QEMU, STATIC_COMMAND]
DYNAMIC = [*QEMU, "-L", "/usr/aarch64-linux-gnu", DYNAMIC_COMMAND]
DIGITS = ROOT / "examples" / "digits"

MODELS = {
    "ssd": (detectors.ssd, lambda: detectors.picture(480, 640, 0)),
    "ssd_batched_nms": (
        detectors.ssd_batched_nms,
        lambda: np.float32(detectors.picture(300, 300, 1)),
    ),
    "resnet18_cifar": (
        cifar.resnet18_cifar,
        lambda: np.float32(np.random.default_rng(0).random((1, 3, 32, 32))),
    ),
}


def call(command, *arguments, code=0):
    line = [*map(str, command), *map(str, arguments)]
    result = subprocess.run(line, capture_output=True, text=True, errors="replace", timeout=1800)
    assert result.returncode == code, result.stderr
    return result


def run(command, subject, sample, folder):
    call(command, "run", subject, "--device", "cpu", "--input", sample, "-o", folder / "out.npz")
    with np.load(folder / "out.npz") as outputs:
        return dict(outputs)


@pytest.fixture(autouse=True)
def _private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CONROD_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A folder with each NAME.onnx and its input, NAME.npy."""
    folder = tmp_path_factory.mktemp("models")
    for name, (make_model, make_input) in MODELS.items():
        onnx.save(make_model(), folder / f"{name}.onnx")
        np.save(folder / f"{name}.npy", make_input())
    return folder


def build_natively(model):
    call(NATIVE, "build", model, "--device", "cpu")
    return model.with_suffix(".conrod")


@pytest.mark.parametrize("name", MODELS)
def test_results_are_right(name, files, tmp_path):
    got = run(NANO, files / f"{name}.onnx", files / f"{name}.npy", tmp_path)
    # ONNX Runtime does not know TensorRT's plugin.
    model = detectors.ssd_before_nms() if name == "ssd_batched_nms" else MODELS[name][0]()
    feed = {model.graph.input[0].name: np.load(files / f"{name}.npy")}
    (want,) = onnxruntime_outputs(model, [feed])
    if name == "ssd_batched_nms":
        assert_same_detections(detection_rows(got), detectors.batched_nms(**want))
    else:
        assert_same_outputs(got, want)


@pytest.mark.parametrize("name", MODELS)
def test_an_engine_from_this_machine_gives_the_same_results(name, files, tmp_path):
    engine, sample = build_natively(files / f"{name}.onnx"), files / f"{name}.npy"
    assert_same_outputs(run(NANO, engine, sample, tmp_path), run(NATIVE, engine, sample, tmp_path))


def test_ssd_fits_in_300_mb(files):
    engine = build_natively(files / "ssd.onnx")
    options = ["--input", files / "ssd.npy", "--threads", 4, "--seconds", 0.001, "--json"]
    # The emulator's own memory counts too.
    peak = json.loads(call(NANO, "bench", engine, *options).stdout)["peak_host_bytes"]
    print(f"ssd: {peak / 1e6:.0f} MB")
    assert engine.stat().st_size / 2 < peak < 300e6


def test_the_dynamic_command_agrees_with_the_static(tmp_path):
    arguments = DIGITS / "digits.onnx", DIGITS / "digits.npy", tmp_path
    np.testing.assert_equal(run(DYNAMIC, *arguments), run(NANO, *arguments))


def test_the_static_command_needs_only_linux_4_9(tmp_path):
    headers = call(["aarch64-linux-gnu-readelf"], "-lnd", STATIC_COMMAND).stdout
    assert "INTERP" not in headers
    assert "NEEDED" not in headers
    assert tuple(map(int, re.search(r"ABI: (\d+)\.(\d+)", headers).groups())) <= (4, 9)

    # The emulator refuses the newest calls as that kernel does, so the C library falls back.
    traced = [*QEMU, "-strace", STATIC_COMMAND]
    engine = tmp_path / "digits.conrod"
    log = call(traced, "build", DIGITS / "digits.onnx", "-o", engine).stderr
    log += call(traced, "run", engine, "--threads", 4, "-o", tmp_path / "out.npz").stderr
    made = set(re.findall(r"\b\d+ (\w+)\(", log))
    assert {"openat", "clone"} <= made
    newer = "statx|rseq|clone3|close_range|openat2|faccessat2|fchmodat2|futex_w|pidfd_|io_uring"
    assert not re.search(rf"\b\d+ ({newer})\w*\((?!.*errno=38)", log)


def test_the_dynamic_command_needs_only_what_jetpack_6_has():
    """That is Ubuntu 22.04."""
    needs = call(["aarch64-linux-gnu-readelf"], "-dV", DYNAMIC_COMMAND).stdout
    libraries = set(re.findall(r"Shared library: \[([^.]+)", needs))
    assert libraries <= {"libc", "libm", "libgcc_s", "libstdc++", "ld-linux-aarch64"}
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= 35
    assert max(map(int, re.findall(r"GLIBCXX_3\.4\.(\d+)", needs))) <= 30


@pytest.mark.parametrize(
    ("model", "chip", "is_hopeless"),
    [
        ("NVIDIA Jetson Nano Developer Kit", "tegra210", True),
        ("NVIDIA Jetson Orin Nano Developer Kit", "tegra234", False),
    ],
)
def test_doctor_knows_the_board(model, chip, is_hopeless, tmp_path):
    # The emulator looks for each file under the folder of -L first.
    tree = tmp_path / "proc" / "device-tree"
    tree.mkdir(parents=True)
    (tree / "model").write_text(f"{model}\0")
    (tree / "compatible").write_text(f"nvidia,p3449-0000\0nvidia,{chip}\0")
    report = call([*QEMU, "-L", tmp_path, STATIC_COMMAND], "doctor").stdout
    assert model in report
    assert "NEON" in report
    assert ("no current CUDA can target" in report) == is_hopeless
    assert ("this command is static" in report) != is_hopeless


def test_the_static_command_refuses_the_gpu():
    assert "error: " in call(NANO, "run", DIGITS / "digits.onnx", "--device", "cuda", code=1).stderr
