"""What both faces ask of the driver, on a card that does nothing. Each case has its own process."""

import ctypes
import gc
import json
import sys

import numpy as np
import pytest

import conrod
from command import CONROD
from small_models import floats, save
from tensorrt_support import HostMemory, Job, classifier, infer
from toolchain import built, on_idle_gpu, run


@pytest.fixture(autouse=True)
def _idle_gpu(no_gpu):
    if "NVRTC" not in conrod._native.nvidia.paths():
        pytest.skip("NVRTC is not installed")


def calls_of(work):
    """Each function of the driver that it calls, with its stream or context."""
    log = ctypes.CDLL("libcuda.so.1").idle_gpu_calls
    log.restype = ctypes.c_char_p
    log()
    work()
    return [(name, int(handle)) for name, handle, _ in map(str.split, log().decode().splitlines())]


def runs_only_enqueue_on_the_callers_stream():
    memory = HostMemory()
    memory.stream = 0x1000
    job = Job(classifier(2))
    context = job.engine().create_execution_context()
    for _ in range(3):
        calls = calls_of(lambda: infer(context, memory, image=floats(2, 16, 8, 8)))
    assert "CPU" not in job.log.warnings
    assert ("cuGraphLaunch", 0x1000) in calls
    assert not [name for name, _ in calls if "Synchronize" in name or "Alloc" in name]


def engines_use_the_current_context():
    driver = ctypes.CDLL("libcuda.so.1")
    driver.cuCtxPushCurrent_v2(ctypes.c_void_p(0x7000))

    def work():
        context = Job(classifier(2)).engine().create_execution_context()
        infer(context, HostMemory(), image=floats(2, 16, 8, 8))

    assert {handle for name, handle in calls_of(work) if "Push" in name} == {0x7000}


def built_and_deserialized_engines_end_without_the_gil():
    job = Job(classifier(2))
    calls = calls_of(lambda: (job.engine() is None, gc.collect()))
    assert "cuModuleUnload" in dict(calls)
    assert ctypes.CDLL("libcuda.so.1").idle_gpu_calls_under_gil() == 0


CASES = [
    runs_only_enqueue_on_the_callers_stream,
    engines_use_the_current_context,
    built_and_deserialized_engines_end_without_the_gil,
]


@pytest.mark.parametrize("case", CASES)
def test_python(case):
    on_idle_gpu(__file__, case.__name__)


def test_trtexec_times_every_run_on_every_stream(tmp_path):
    flags = "--streams=2 --iterations=5 --duration=0 --warmUp=1 --dumpProfile --dumpOutput"
    result = run(
        CONROD,
        "trtexec",
        f"--onnx={save(classifier(2), tmp_path / 'm.onnx')}",
        f"--exportTimes={tmp_path / 't.json'}",
        *flags.split(),
        environment={"LD_LIBRARY_PATH": built("tests/idle_gpu/libcuda.so.1").parent},
    )
    assert "Selected Device: Idle sm_90 (cuda:0)" in result.stdout
    starts = [each["startEnqMs"] for each in json.loads((tmp_path / "t.json").read_text())]
    assert len(np.unique(starts)) == 10


if __name__ == "__main__":
    globals()[sys.argv[1]]()
