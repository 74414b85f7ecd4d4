"""Where NVIDIA's libraries are found. Small stand-ins take their places."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from toolchain import built, run

STAND_IN = """
int nvrtcVersion(int* major, int* minor) { return *major = *minor = 0; }
int cublasLtGetProperty(int part, int* value) { return *value = 0; }
int cudnnGetProperty(int part, int* value) { return *value = 0; }
"""
CUDA_13 = {
    "NVRTC": "nvidia/cu13/lib/libnvrtc.so.13",
    "cuBLASLt": "nvidia/cu13/lib/libcublasLt.so.13",
    "cuDNN": "nvidia/cudnn/lib/libcudnn.so.9",
}
CUDA_12 = CUDA_13 | {
    "NVRTC": "nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
    "cuBLASLt": "nvidia/cublas/lib/libcublasLt.so.12",
}


def stand_in(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    run("cc", "-shared", "-xc", "-", f"-Wl,-soname,{path.name}", "-o", path, input=STAND_IN)
    return path


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """An environment's packages, with the wheels of both releases."""
    folder = tmp_path_factory.mktemp("env[1]") / "lib" / "python3.10" / "site-packages"
    for name in {*CUDA_13.values(), *CUDA_12.values()}:
        stand_in(folder / name)
    return folder


def driver(release):
    folder = built("tests/idle_gpu/libcuda.so.1").parent
    return {"LD_LIBRARY_PATH": folder, "IDLE_GPU_CUDA": release}


def found(packages, release, first="pass"):
    script = f"{first}; import conrod, json; print(json.dumps(conrod._native.nvidia.paths()))"
    path = os.pathsep.join([str(packages), os.environ.get("PYTHONPATH", "")])
    environment = driver(release) | {"PYTHONPATH": path}
    paths = json.loads(run(sys.executable, "-c", script, environment=environment).stdout)
    return {title: Path(path) for title, path in paths.items() if title != "driver"}


@pytest.mark.parametrize(("release", "wheels"), [(13000, CUDA_13), (12040, CUDA_12)])
def test_python_finds_the_wheels_that_suit_the_driver(packages, release, wheels):
    assert found(packages, release) == {title: packages / name for title, name in wheels.items()}


def test_a_library_that_the_process_holds_comes_first(packages, tmp_path):
    held = stand_in(tmp_path / "libcudnn.so.9")
    assert found(packages, 13000, f"import ctypes; ctypes.CDLL({str(held)!r})")["cuDNN"] == held


BESIDE_PYTORCH = """if True:
    import json, sys
    first, second = sys.argv[1:]

    def torch():
        import torch
        x = torch.ones(2, 16, 8, 8, device="cuda")
        y = torch.nn.functional.conv2d(x, torch.ones(4, 16, 1, 1, device="cuda")) @ x[0, 0]
        assert y.max().item() == 128

    def conrod():
        import conrod, small_models, tensorrt_support
        model, feed = tensorrt_support.classifier(2), {"image": small_models.floats(2, 16, 8, 8)}
        got, want = (conrod.build(model, device=d).run(feed)["scores"] for d in ("cuda", "cpu"))
        tensorrt_support.assert_near(got, want, 1e-5)
        print(json.dumps(conrod._native.nvidia.paths()))

    globals()[first](), globals()[second]()
    print(json.dumps(sorted({line.split()[-1] for line in open("/proc/self/maps")})))
    """


@pytest.mark.parametrize("order", [("torch", "conrod"), ("conrod", "torch")])
def test_it_shares_the_libraries_with_pytorch(gpu, order, tmp_path):
    pytest.importorskip("torch")
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    wanted = ("libnvrtc.so*", "libcublasLt.so*", "libcudnn.so*")
    others = [each for each in folders if not any(any(Path(each).glob(name)) for name in wanted)]
    environment = {"LD_LIBRARY_PATH": os.pathsep.join(others), "CONROD_CACHE_DIR": tmp_path}
    here = Path(__file__).parent
    result = run(sys.executable, "-c", BESIDE_PYTORCH, *order, environment=environment, cwd=here)
    found, mapped = map(json.loads, result.stdout.splitlines())
    for title, name in zip(("NVRTC", "cuBLASLt", "cuDNN"), wanted):
        assert [path for path in mapped if Path(path).match(name)] == [
            os.path.realpath(found[title])
        ]


def test_the_command_finds_the_wheels_of_its_environment(packages):
    (packages.parents[2] / "bin").mkdir()
    command = shutil.copy(built("conrod"), packages.parents[2] / "bin")
    report = run("sh", "-c", '"$0" doctor; true', command, environment=driver(12040)).stdout
    assert [name for name in CUDA_12.values() if str(packages / name) not in report] == []
