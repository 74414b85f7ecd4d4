import os
import re
import sys

import conrod
from command import call
from toolchain import built


def doctor(**variables):
    """What it says of each subject."""
    report = call("doctor", env=os.environ | variables).stdout
    entries = (entry.split(maxsplit=1) for entry in re.split(r"\n(?=\S)", report))
    return {subject: " ".join(text.split()) for subject, text in entries}


def test_it_shows_what_it_finds(tmp_path):
    report = doctor(CONROD_CACHE_DIR=str(tmp_path))
    assert report["Conrod"].startswith(f"found {conrod.__version__}")
    assert report["cache"] == f"found {tmp_path}"
    assert report["Python"].startswith("found {}.{}".format(*sys.version_info))
    assert re.fullmatch(r"found \d+\.\d+\.\d+", report["Ray"])
    assert not list(tmp_path.iterdir())


def test_what_is_missing_comes_with_a_remedy(tmp_path):
    (tmp_path / "file").touch()
    report = doctor(
        PATH=str(tmp_path),
        CONROD_CACHE_DIR=str(tmp_path / "file" / "cache"),
        CONROD_CPU_ISA="mmx",
        CONROD_PYTHON="/bin/false",
    )
    assert re.fullmatch("MISSING .* install ffmpeg", report["ffmpeg"])
    assert re.fullmatch("MISSING .* set CONROD_CACHE_DIR .*", report["cache"])
    assert re.fullmatch("MISSING .*'mmx'.* unset it.*", report["CPU"])
    assert re.fullmatch("MISSING /bin/false cannot import .* pip install .*", report["Python"])


def test_it_names_the_card(gpu):
    report = doctor()
    assert re.fullmatch(r"found .*, sm_\d+", report["cuda:0"])
    assert re.fullmatch(r"found \d+\.\d+, /.*libnvrtc.*", report["NVRTC"])


def test_it_says_why_a_card_cannot_be_used(no_gpu):
    driver = built("tests/idle_gpu/libcuda.so.1")
    report = doctor(LD_LIBRARY_PATH=str(driver.parent), IDLE_GPU_ARCH="61")
    assert report["driver"].startswith("found for CUDA 13.0, /")
    assert re.fullmatch(r"MISSING .*\(sm_61\) is too old.* use the device 'cpu'", report["cuda:0"])
