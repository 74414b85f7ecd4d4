"""A process keeps to the cores and the memory that its container allows."""

import os
import re

import numpy as np
import pytest

import small_models as models
from command import call, refusal
from toolchain import SOURCES, compile_plugin

GROUPS = {1: "5:memory:/pod/job\n4:cpu,cpuacct:/pod/job\n", 2: "0::/pod/job\n"}
MB = 10**6
CORES = os.sched_getaffinity(0)
several_cores = pytest.mark.skipif(len(CORES) < 2, reason="it needs two cores")


@pytest.fixture(scope="module")
def redirection(tmp_path_factory):
    flags = ["-D_GNU_SOURCE", "-fvisibility=default", "-ldl"]
    return compile_plugin(SOURCES / "cgroup_files.c", tmp_path_factory.mktemp("cgroup"), *flags)


@pytest.fixture
def container(redirection, scratch):
    """Gives the options for a command whose cgroup has these files."""

    def options(version, files):
        texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        for name, text in {"proc/self/cgroup": GROUPS[version], **texts}.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_text(f"{text}\n")
        return {"env": os.environ | {"LD_PRELOAD": redirection, "CGROUP_FILES": scratch}}

    return options


def default_threads(**options):
    models.save(models.dense(), "m.onnx")
    result = call("build", "m.onnx", "--device", "cpu", **options)
    return int(re.search(r"(\d+) thread", result.stdout + result.stderr)[1])


def old_quota(group, microseconds):
    return {f"cpu/{group}/cpu.cfs_quota_us": microseconds, f"cpu/{group}/cpu.cfs_period_us": 1000}


@several_cores
@pytest.mark.parametrize(
    ("version", "files", "threads"),
    [
        (2, {"pod/job/cpu.max": "max 1000"}, len(CORES)),
        (2, {"pod/job/cpu.max": "1000 1000"}, 1),
        (2, {"pod/job/cpu.max": "100 1000"}, 1),
        (2, {"pod/job/cpu.max": "1500 1000"}, 2),
        (2, {"pod/job/cpu.max": "8000 1000", "pod/cpu.max": "1000 1000"}, 1),
        # A container that sees its own group as the root.
        (2, {"cpu.max": "1000 1000"}, 1),
        (1, old_quota("pod/job", -1), len(CORES)),
        (1, old_quota("pod/job", 1000), 1),
        (1, old_quota("pod/job", -1) | old_quota("pod", 500), 1),
    ],
)
def test_the_default_threads_keep_to_a_quota(container, version, files, threads):
    assert default_threads(**container(version, files)) == threads


@several_cores
def test_the_default_threads_keep_to_the_affinity_mask(container):
    one_core = {"preexec_fn": lambda: os.sched_setaffinity(0, [min(CORES)])}
    assert default_threads(**container(2, {}), **one_core) == 1


# Of the 900 MB in use, 100 MB are pages of files, which the system can drop.
MEMORY = {
    1: {
        "memory/pod/job/memory.limit_in_bytes": 2**63 - 4096,
        "memory/pod/memory.limit_in_bytes": 1000 * MB,
        "memory/pod/memory.usage_in_bytes": 900 * MB,
        "memory/pod/memory.stat": f"total_active_file {40 * MB}\ntotal_inactive_file {60 * MB}",
    },
    2: {
        "pod/job/memory.max": "max",
        "pod/memory.max": 1000 * MB,
        "pod/memory.current": 900 * MB,
        "pod/memory.stat": f"anon {800 * MB}\nactive_file {40 * MB}\ninactive_file {60 * MB}",
    },
}


@pytest.mark.parametrize("version", MEMORY)
def test_a_run_is_refused_before_the_container_would_kill_it(container, version):
    text = """(float[1] x, int64[1] count) => (y) {
        e = Expand(x, count) s = Softmax(e) y = ReduceMax(s) }"""
    models.save(models.parse(text), "m.onnx")
    np.savez("large.npz", x=np.float32([1]), count=[300 * MB // 4])
    np.savez("small.npz", x=np.float32([1]), count=[4])
    line = ["run", "m.onnx", "--device", "cpu", "-o", "out.npz", "--input"]
    options = container(version, MEMORY[version])
    assert "and 200.0 MB of 1.0 GB are free" in refusal(*line, "large.npz", **options)
    call(*line, "small.npz", **options)
    assert np.load("out.npz")["y"] == 0.25
