"""Killed builds, full disks, damaged caches and missing libraries.

The CPU has nothing slow to cache, so most of these use the idle GPU, whose kernels are compiled
but never run.
"""

import os
import resource
import signal
import stat
import subprocess
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest

import conrod
import small_models as models
from command import CONROD, call, refusal
from small_models import floats, parse
from toolchain import built, run

BUILD = ("build", "m.onnx", "--device", "cuda")
LAYERS = """(float[n,8] x) => (y, z) {
    a = Sin(x) b = Softmax(a) c = ReduceMax(b) y = Add(b, c) z = CumSum(y, one) }"""
FAILING_NVRTC = """
int nvrtcVersion(int* major, int* minor) { *major = 13, *minor = 0; return 0; }
int nvrtcCreateProgram(void) { __builtin_trap(); }
"""
OLD_NVRTC = """
int nvrtcVersion(int* major, int* minor) { *major = 12, *minor = 1; return 0; }
int nvrtcGetCUBINSize(void* program, long* size) { *size = 1; return 0; }
""" + "".join(
    f"int nvrtc{name}(void) {{ return 0; }}"
    for name in ("CreateProgram", "CompileProgram", "GetCUBIN", "DestroyProgram")
)
MUTE_CUDNN = "int cudnnGetProperty(void) { return 1; }"


@pytest.fixture
def card(nvrtc, scratch):
    """Gives the options that run the command on the idle GPU, with an empty cache."""
    models.save(parse(LAYERS, one=np.array(1)), "m.onnx")
    driver = built("tests/idle_gpu/libcuda.so.1").parent
    base = os.environ | {"LD_LIBRARY_PATH": str(driver), "CONROD_CACHE_DIR": str(scratch / "cache")}
    return lambda **changes: {"env": base | {name: str(v) for name, v in changes.items()}}


@pytest.fixture
def no_compiling(tmp_path_factory):
    """The libraries' path under which NVRTC ends the process as soon as it is used."""
    library = stand_in("libnvrtc.so.13", FAILING_NVRTC, tmp_path_factory)
    return f"{library.parent}:{built('tests/idle_gpu/libcuda.so.1').parent}"


def stand_in(name, source, tmp_path_factory):
    library = tmp_path_factory.mktemp("library") / name
    run("cc", "-shared", "-xc", "-", f"-Wl,-soname,{name}", "-o", library, input=source)
    return library


def entries():
    return {path.name: path.read_bytes() for path in Path("cache").glob("*")}


def finished_entries():
    """Safe to ask beside a running build, whose temporary files come and go."""
    return list(Path("cache").glob("[0-9a-f]*"))


def kernels_in(engine):
    with zipfile.ZipFile(engine) as archive:
        return {name: archive.read(name) for name in archive.namelist() if "cache/" in name}


def limit_files_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def pause(process):
    """Returns once it stands still, or false if it has ended."""
    process.send_signal(signal.SIGSTOP)
    if process.returncode is not None:
        return False
    change = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    return change.si_code == os.CLD_STOPPED


def bytes_open_in(folder, process):
    links = Path(f"/proc/{process.pid}/fd").iterdir()
    return sum(link.stat().st_size for link in links if link.readlink().parent == folder)


def is_killed_as_it_writes(folder):
    process = subprocess.Popen([CONROD, "build", "m.onnx", "--device", "cpu", "-o", folder / "e"])
    while pause(process):
        # The whole file has a temporary name for an instant, which a kill would leave behind.
        if bytes_open_in(folder, process) and os.listdir(folder) == ["e"]:
            process.kill()
            break
        process.send_signal(signal.SIGCONT)
        time.sleep(0.001)
    return process.wait() == -signal.SIGKILL


def test_a_build_that_is_killed_as_it_writes_leaves_the_old_engine_and_no_litter(scratch):
    table = np.arange(1e7, dtype=np.float32)
    models.save(parse("(int64[n] i) => (y) { y = Gather(w, i) }", w=table), "m.onnx")
    (scratch / "out").mkdir()
    conrod.build(models.dense(), "cpu").save("out/e")
    old = Path("out/e").read_bytes()
    # A build may write all of its file between two looks.
    assert any(is_killed_as_it_writes(scratch / "out") for _ in range(20))
    assert os.listdir("out") == ["e"]
    if Path("out/e").read_bytes() != old:
        assert conrod.load("out/e", "cpu").run({"i": np.array([7])})["y"] == 7


@pytest.mark.parametrize("after", [1, 2, 3])
def test_a_killed_build_leaves_the_cache_whole(after, card):
    process = subprocess.Popen([CONROD, *BUILD], stdout=subprocess.DEVNULL, **card())
    while process.poll() is None and len(finished_entries()) < after:
        time.sleep(0.001)
    process.kill()
    process.wait()
    left = {path: path.stat().st_ino for path in finished_entries()}
    call(*BUILD, **card())
    assert left
    assert left == {path: path.stat().st_ino for path in left}, "an entry was made again"


def test_a_full_disk_leaves_the_old_engine_and_the_cache_whole(card):
    Path("e").write_text("old")
    for room in (0, 1000):
        error = refusal(*BUILD, "-o", "e", preexec_fn=limit_files_to(room), **card())
        assert "cannot write 'e'" in error
        assert (Path("e").read_text(), entries()) == ("old", {})
        assert sorted(os.listdir()) == ["cache", "e", "m.onnx"]
    assert "No space left" in refusal(*BUILD, "-o", "/dev/full", **card())


def test_parallel_builds_share_the_cache(card, no_compiling):
    builds = [subprocess.Popen([CONROD, *BUILD, "-o", f"e{i}"], **card()) for i in range(3)]
    assert [build.wait() for build in builds] == [0] * 3
    call(*BUILD, "-o", "last", **card(LD_LIBRARY_PATH=no_compiling))
    assert all(kernels_in(f"e{i}").keys() == kernels_in("last").keys() for i in range(3))
    assert {f"cache/{name}" for name in entries()} == kernels_in("last").keys()


def test_a_damaged_entry_is_made_again(card):
    call(*BUILD, "-o", "first", **card())
    whole = entries()
    paths = sorted(Path("cache").iterdir())
    paths[0].write_bytes(b"")
    paths[1].write_bytes(whole[paths[1].name][:-1] + b"?")
    paths[2].write_bytes(whole[paths[0].name])
    call(*BUILD, "-o", "second", **card())
    assert (entries(), kernels_in("second")) == (whole, kernels_in("first"))


def test_the_cache_is_private_and_bounded(card):
    call(*BUILD, umask=0, **card())
    paths = list(Path("cache").iterdir())
    assert stat.S_IMODE(Path("cache").stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600}
    limit = sum(path.stat().st_size for path in paths) // 2
    for path in paths:
        path.unlink()
    call(*BUILD, **card(CONROD_CACHE_LIMIT=limit))
    assert sum(map(len, entries().values())) <= limit


def test_a_matching_engine_needs_no_compiler_and_writes_nothing(card, no_compiling):
    call(*BUILD, "-o", "e", **card())
    nowhere = {"CONROD_CACHE_DIR": "/proc/none", "TMPDIR": "/proc/none"}
    options = card(LD_LIBRARY_PATH=no_compiling, **nowhere) | {"preexec_fn": limit_files_to(0)}
    for flags in ([], ["--no-retune"]):
        assert call("run", "e", "--device", "cuda", *flags, **options).stderr.count("tuned") == 0


def test_no_retune_names_what_changed(card, no_compiling):
    call(*BUILD, "-o", "e", **card())
    elsewhere = card(IDLE_GPU_ARCH=80, LD_LIBRARY_PATH=no_compiling)
    error = refusal("run", "e", "--device", "cuda", "--no-retune", **elsewhere)
    assert "tuned for: Idle sm_90, sm_90\n  and here is:      Idle sm_80, sm_80\n" in error
    assert "CPU (" in refusal("run", "e", "--device", "cpu", "--no-retune", **card())
    retuned = call("run", "e", "--device", "cuda", **card(IDLE_GPU_ARCH=80))
    assert "'e' was tuned again\n  it was tuned for: Idle sm_90" in retuned.stderr
    assert "not an engine file" in refusal("run", "m.onnx", "--no-retune", **card())


def test_python_takes_the_same_options(card):
    call(*BUILD, "-o", "e", **card())
    with pytest.raises(conrod.Error, match="would have to be tuned again"):
        conrod.load("e", "cpu", retune=False)
    assert conrod.load("e", "cpu", cached_kernels=False).run({"x": floats(2, 8)})
    with pytest.raises(conrod.Error, match="retune must be True or False"):
        conrod.load("e", "cpu", retune="no")


def test_cached_kernels_can_be_left_out(card):
    call(*BUILD, "-o", "e", **card())
    fresh = card(CONROD_CACHE_DIR="other")
    call("run", "e", "--device", "cuda", **fresh)
    assert not Path("other").exists()
    result = call("run", "e", "--device", "cuda", "--no-cached-kernels", **fresh)
    assert "its cached kernels were left out" in result.stderr
    assert sorted(os.listdir("other")) == sorted(entries())


def test_a_missing_compiler_is_named_and_spoils_no_cache(card):
    """A driver for CUDA 12 cannot use NVRTC 13."""
    models.save(models.dense(), "m.onnx")
    arguments = [CONROD, *BUILD, "--precision", "fp16", "--shape", "x=64x4"]
    result = subprocess.run(arguments, capture_output=True, text=True, **card(IDLE_GPU_CUDA=12040))
    if result.returncode == 0:
        pytest.skip("NVRTC 12 is installed")
    assert "there is no libnvrtc.so.12\n" in result.stderr
    assert "pip install 'conrod[cuda12]'" in result.stderr
    assert entries() == {}


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"IDLE_GPU_CUDA": 11040}, "supports only CUDA 11.4\n  update it to release 525"),
        ({"IDLE_GPU_ARCH": 61}, "(sm_61) is too old"),
    ],
)
def test_an_old_driver_or_card_is_named(setting, words, card):
    assert words in refusal(*BUILD, **card(**setting))


def test_a_missing_driver_is_named(scratch):
    if "driver" in conrod._native.nvidia.paths():
        pytest.skip("a driver is installed")
    models.save(models.dense(), "m.onnx")
    assert "libcuda.so.1 was not found\n  install the driver" in refusal(*BUILD)


def test_a_compiler_too_old_for_the_card_is_named(card, tmp_path_factory):
    models.save(
        parse("(float[256,256] x) => (y) { y = MatMul(x, w) }", w=floats(256, 256)), "m.onnx"
    )
    library = stand_in("libnvrtc.so.12", OLD_NVRTC, tmp_path_factory)
    error = refusal(*BUILD, "--precision", "fp16", **card(IDLE_GPU_CUDA=12010, LD_PRELOAD=library))
    assert "NVRTC 12.1 is too old" in error
    assert "pip install 'conrod[cuda12]'" in error


def test_a_cudnn_that_does_not_answer_is_named_and_the_build_goes_on(card, tmp_path_factory):
    text = "(float[1,8,6,6] x) => (y) { y = Conv(x, w) }"
    models.save(parse(text, w=floats(8, 8, 3, 3)), "m.onnx")
    library = stand_in("libcudnn.so.9", MUTE_CUDNN, tmp_path_factory)
    notes = call(*BUILD, **card(LD_PRELOAD=library)).stderr
    assert "cuDNN 9 (libcudnn.so.9) was not found" in notes
    assert "pip install 'conrod[cuda]'" in notes


def test_saving_again_keeps_the_files_permissions(scratch):
    engine = conrod.build(models.dense(), "cpu")
    engine.save("e")
    Path("e").chmod(0o640)
    engine.save("e")
    assert stat.S_IMODE(Path("e").stat().st_mode) == 0o640
