import functools
import os

# ONNX Runtime would otherwise report to its maker as soon as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx.parser
import pytest

import conrod
import oracle


@functools.cache
def gpu_obstacle():
    """Why tests cannot run on a GPU, or None."""
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) { y = Relu(x) }'
    )
    try:
        conrod.build(model, device="cuda")
    except conrod.Error as error:
        return str(error).splitlines()[0]
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        places = (parameters.get(fixture, "") for fixture in ("device", "memory"))
        if "gpu" in item.fixturenames or any(str(place).startswith("cuda") for place in places):
            item.add_marker("gpu")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Keeps the user's cache out of the tests, unless they chose one."""
    os.environ.setdefault("CONROD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session", autouse=True)
def _same_package_in_children():
    """A relative PYTHONPATH would be lost on a process that starts in another folder."""
    if path := os.environ.get("PYTHONPATH"):
        os.environ["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, path.split(os.pathsep)))


@pytest.fixture(scope="session")
def gpu():
    if obstacle := gpu_obstacle():
        (pytest.fail if os.environ.get("CONROD_REQUIRE_GPU") else pytest.skip)(obstacle)
    return "cuda"


@pytest.fixture(scope="session")
def no_gpu():
    if not gpu_obstacle():
        pytest.skip("this machine has a GPU")


@pytest.fixture(scope="session")
def nvrtc():
    """For tests that compile kernels for the idle GPU."""
    if "NVRTC" not in conrod._native.nvidia.paths():
        pytest.skip("NVRTC is not installed")


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("gpu") if request.param == "cuda" else "cpu"


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True)
def _same_random_numbers():
    oracle.reseed()
