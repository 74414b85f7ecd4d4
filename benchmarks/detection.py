"""Times detectors, from a picture to the detections.

On the GPU they run in fp16, from a picture that is on the card, and SSD is also timed after the
surgery that TensorRT needs. One that misses fp16's tolerance is built again to meet it, and gets a
second row. On the CPU they run in fp32, beside ONNX Runtime and OpenVINO. Any further files are
given a 480x640 picture too, unless they fix its size.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import onnx
import torch

import conrod
from benchmarks import contest, cpu, detectors, floor, zoo
from benchmarks.check import TOLERANCE
from benchmarks.cuda import empty_cache, timer

# A larger error is a fault, which keeping layers in fp32 would only hide.
MOST_ROUNDING = 3 * TOLERANCE["fp16"]


def feed_for(model: onnx.ModelProto) -> zoo.Feed:
    port = model.graph.input[0]
    kind = port.type.tensor_type
    height, width = (dim.dim_value for dim in kind.shape.dim[1:3])
    picture = detectors.picture(height or 480, width or 640, 0)
    return {port.name: picture.astype(onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))}


def require_agreement(name: str, agrees: bool) -> None:
    if not agrees:
        sys.exit(f"{name}: the engine's detections differ from the model's")


def report_on_cpu(name: str, model: onnx.ModelProto, threads: int) -> None:
    feed = feed_for(model)
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        settings = contest.Settings(cpu.PRECISION, threads, with_peers=True)
        prepared = cpu.contest_for(
            Path(file.name),
            feed,
            settings,
            lambda engine: require_agreement(name, engine.verify(feed).ok),
        )
    contest.report(name, prepared, list(cpu.PEERS))


@empty_cache()
def time_on_gpu(name: str, model: onnx.ModelProto, tolerance: float | None = None) -> bool:
    """Prints a row, and says whether the engine was within fp16's tolerance."""
    feed = feed_for(model)
    ((port, picture),) = feed.items()
    start = time.perf_counter()
    samples = feed if tolerance else None
    shapes = {port: picture.shape}
    engine = conrod.build(model, "cuda", "fp16", shapes, samples=samples, tolerance=tolerance)
    seconds = time.perf_counter() - start
    inputs, stream = {port: torch.from_numpy(picture).cuda()}, torch.cuda.Stream()
    torch.cuda.synchronize()
    measure = timer(partial(engine.run, inputs, stream=stream.cuda_stream), stream)
    milliseconds = statistics.median(measure() for _ in range(5))
    verdict = engine.verify(feed, tolerance=TOLERANCE["fp16"])
    error = max(output.error for output in verdict.outputs.values())
    floor_ms = floor.milliseconds(
        model, feed, floor.profile(engine, "--device=cuda", "--no-retune")
    )
    given = f"{picture.dtype} {picture.shape[1]}x{picture.shape[2]}"
    times = [f"{milliseconds:.3f}", f"{floor_ms:.3f}", f"{milliseconds / floor_ms:.0f}"]
    judged = f"{error:.4f}" + ("" if verdict else ", too large")
    contest.print_row([name, given, judged, *times, f"{seconds:.1f}"])
    require_agreement(name, error <= MOST_ROUNDING)
    return verdict.ok


def report_on_gpu(name: str, model: onnx.ModelProto) -> None:
    tolerance = TOLERANCE["fp16"]
    if not time_on_gpu(name, model):
        require_agreement(name, time_on_gpu(f"{name}, to {tolerance}", model, tolerance))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.detection", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="MODEL.onnx")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda")
    parser.add_argument("--threads", type=int, default=2, help="on the CPU (default: 2)")
    options = parser.parse_args()
    models = {"ssd": detectors.ssd()}
    if options.device == "cuda":
        models["ssd with BatchedNMSDynamic_TRT"] = detectors.ssd_batched_nms()
        columns = ["model", "picture", "error", "ms", "floor ms", "times the floor", "build s"]
        contest.print_row(columns)
        contest.print_row(["---"] * len(columns))
    else:
        contest.print_header(list(cpu.PEERS), cpu.COLUMNS)
    for name, model in (models | {file.stem: onnx.load(file) for file in options.files}).items():
        if options.device == "cuda":
            report_on_gpu(name, model)
        else:
            report_on_cpu(name, model, options.threads)


if __name__ == "__main__":
    main()
