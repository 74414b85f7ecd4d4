"""Our kernels compile with the NVRTC of `conrod[cuda12]`. It downloads two of NVIDIA's wheels."""

import os
import sys

import pytest

from toolchain import BUILD, on_idle_gpu, run

SCRIPT = """if True:
    import sys
    import conrod
    from layer_models import CASES, feed
    for name in CASES:
        engine = conrod.build(CASES[name][0](), device="cuda", precision=sys.argv[1], shapes=[])
        engine.run(feed(name, 3))
    print(conrod._native.nvidia.paths()["NVRTC"])
    """


# The oldest release that the extra allows, and the last. They share the older cards.
@pytest.mark.parametrize(
    ("release", "architecture", "precision"),
    [
        ("12.4.127", 75, "fp16"),
        ("12.4.127", 90, "fp16"),
        ("12.9.86", 80, "bf16"),
        ("12.4.127", 87, "fp16"),
        ("12.9.86", 90, "fp16"),
    ],
)
def test_kernels_compile(release, architecture, precision, tmp_path):
    packages = tmp_path / "packages"
    wheel = f"nvidia-cuda-nvrtc-cu12=={release}"
    run(sys.executable, "-m", "pip", "install", "--quiet", "--target", packages, wheel)
    result = on_idle_gpu(
        *("-c", SCRIPT, precision),
        PYTHONPATH=os.pathsep.join([str(packages), str(BUILD / "python")]),
        IDLE_GPU_ARCH=architecture,
        IDLE_GPU_CUDA=12040,
        # A kernel from the cache would prove nothing, and a tactic that fails is only traced.
        CONROD_CACHE_DIR=tmp_path,
        CONROD_TRACE=1,
    )
    assert result.stdout.strip() == str(packages / "nvidia/cuda_nvrtc/lib/libnvrtc.so.12")
    assert "cannot compile" not in result.stderr
