"""The CPU's contest. Every engine gets the same number of threads, and NumPy arrays."""

from __future__ import annotations

import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

import conrod
from benchmarks import floor, fma_peak, zoo
from benchmarks.check import check, ort_session
from benchmarks.contest import Contest, Settings, Timer

COLUMNS = ("load s", "peak MB", "ONNX Runtime's peak MB", "share of the FMA peak")
PRECISION = "fp32"
CASES = (
    "resnet18_cifar:1 resnet50:1 resnet50:8 mobilenet_v2:1 efficientnet_b0:1 vit_b16:1 "
    "bert_base:1 i3d:1 slowfast:1"
)


def timer(call: Callable[[], object]) -> Timer:
    def measure() -> float:
        time.sleep(0.25)  # lets the previous engine's threads stop spinning
        times, until = [], time.perf_counter() + 0.5
        while (start := time.perf_counter()) < until:
            call()
            times.append(time.perf_counter() - start)
        return 1e3 * statistics.median(times)

    return measure


def onnxruntime(model: Path, feed: zoo.Feed, settings: Settings) -> Callable[[], object]:
    return partial(ort_session(model, settings.threads).run, None, feed)


def openvino(model: Path, feed: zoo.Feed, settings: Settings) -> Callable[[], object]:
    import openvino as ov

    core = ov.Core()
    graph = core.read_model(str(model))
    graph.reshape({key: list(value.shape) for key, value in feed.items()})  # fixed is faster
    options = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": settings.threads,
        "INFERENCE_PRECISION_HINT": "f32" if settings.precision == "fp32" else "bf16",
    }
    request = core.compile_model(graph, "CPU", options).create_infer_request()
    return partial(request.infer, feed, share_inputs=True)


PEERS = {"ONNX Runtime": onnxruntime, "OpenVINO": openvino}


def peer_timers(model: Path, feed: zoo.Feed, settings: Settings) -> dict[str, Timer]:
    timers = {}
    for label, build in PEERS.items():
        try:
            call = build(model, feed, settings)
            call()
        except ImportError:
            raise
        except Exception as error:
            print(
                f"{label} refuses {model.stem}: {' '.join(str(error).split())[:160]}",
                file=sys.stderr,
            )
        else:
            timers[label] = timer(call)
    return timers


def peak_megabytes(runtime: str, model: Path, feed: zoo.Feed, threads: int) -> str:
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, allow_pickle=False, **feed)
        arguments = [runtime, str(model), file.name, str(threads)]
        command = [sys.executable, "-m", "benchmarks.footprint", *arguments]
        return subprocess.check_output(command, text=True).strip()


def contest_for(
    model: Path, feed: zoo.Feed, settings: Settings, judge: Callable[[conrod.Engine], None]
) -> Contest:
    shapes = {key: value.shape for key, value in feed.items()}
    start = time.perf_counter()
    engine = conrod.build(
        model, device="cpu", precision=settings.precision, shapes=shapes, threads=settings.threads
    )
    build_seconds = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:  # time the engine as it is deployed
        engine.save(f"{folder}/engine.conrod")
        del engine
        start = time.perf_counter()
        engine = conrod.load(f"{folder}/engine.conrod", device="cpu", threads=settings.threads)
        load_seconds = time.perf_counter() - start
    judge(engine)

    timers = {"Conrod": timer(partial(engine.run, feed))}
    if settings.with_peers:
        timers |= peer_timers(model, feed, settings)
    peaks = [peak_megabytes(name, model, feed, settings.threads) for name in ("conrod", "ort")]
    operations = sum(step["operations"] for step in floor.profile(engine, "--device=cpu"))
    peak_ms = operations / fma_peak.operations_a_millisecond(settings.threads)
    return Contest(timers, build_seconds, [f"{load_seconds:.2f}", *peaks], peak_ms)


def prepare(name: str, batch: int, settings: Settings) -> Contest:
    model, feed = zoo.path(name), zoo.feed(name, batch)

    def judge(engine: conrod.Engine) -> None:
        check(engine.run(feed)["output"], model, feed, settings.precision)

    return contest_for(model, feed, settings, judge)


def describe(settings: Settings) -> str:
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    hardware = f"{model[1] if model else platform.machine()}, threads: {settings.threads}"
    hardware += (
        f", FMA peak {fma_peak.operations_a_millisecond(settings.threads) / 1e6:.0f} GFLOP/s"
    )
    if not settings.with_peers:
        return hardware
    return (
        f"{hardware}; ONNX Runtime {version('onnxruntime')} (fp32), OpenVINO {version('openvino')}"
    )
