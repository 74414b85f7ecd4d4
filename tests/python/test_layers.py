import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import conrod
from layer_models import CASES, feed

TOLERANCES = {"fp32": 1e-5, "tf32": 3e-3, "fp16": 3e-3, "bf16": 2e-2}
IDLE_GPU = Path(conrod.__file__).absolute().parents[2] / "tests" / "idle_gpu"


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("precision", TOLERANCES)
def test_layers_agree_with_onnx_runtime(name, precision, device, caplog):
    if device == "cpu" and precision != "fp32":
        pytest.skip("a CPU runs it in fp32")
    model = CASES[name][0]()
    oracle = onnxruntime.InferenceSession(model.SerializeToString())
    shapes = {key: value.shape for key, value in feed(name, 2).items()}
    engine = conrod.build(model, device=device, precision=precision, shapes=shapes)
    assert "results are off" not in caplog.text, "a tactic is wrong"
    # The tuned plan, issued and then recorded and replayed, and the general one, small and large.
    for batch in (2, 2, 2, 1, 37):
        inputs = feed(name, batch)
        got, (want,) = engine.run(inputs)["y"], oracle.run(["y"], inputs)
        assert got.shape == want.shape
        assert np.linalg.norm(got - want) <= TOLERANCES[precision] * np.linalg.norm(want), batch


@pytest.mark.parametrize("architecture", [75, 80, 90])
def test_kernels_compile_without_a_gpu(architecture, no_gpu):
    if not (IDLE_GPU / "libcuda.so.1").exists():
        pytest.skip("the idle GPU is built with the C++ tests")
    # A third of the cases each, since NVRTC is slow; all that are Hopper's alone fall to sm_90.
    script = """if True:
        import sys
        import conrod
        from layer_models import CASES, feed
        for name in sys.argv[1:]:
            engine = conrod.build(CASES[name][0](), device="cuda", precision="fp16", shapes=[])
            engine.run(feed(name, 3))
        """
    names = list(CASES) if architecture == 90 else list(CASES)[architecture % 2 :: 2]
    environment = os.environ | {
        "LD_LIBRARY_PATH": str(IDLE_GPU),
        "IDLE_GPU_ARCH": str(architecture),
    }
    result = subprocess.run(
        [sys.executable, "-c", script, *names],
        env=environment,
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        check=False,
    )
    if "there is no libnvrtc" in result.stderr:
        pytest.skip("NVRTC is not installed")
    assert result.returncode == 0, result.stderr
