"""Times detectors on the GPU in fp16, from a picture that is on the card to the detections.

SSD is timed as it was exported, and after the surgery that TensorRT needs. Any further files are
given a 480x640 picture too, unless they fix its size.
"""

from __future__ import annotations

import argparse
import statistics
import time
from functools import partial
from pathlib import Path

import onnx
import torch

import conrod
from benchmarks import detectors
from benchmarks.cuda import timer


def report(name: str, model: onnx.ModelProto) -> None:
    port = model.graph.input[0]
    kind = port.type.tensor_type
    height, width = (dim.dim_value for dim in kind.shape.dim[1:3])
    picture = detectors.picture(height or 480, width or 640, 0)
    picture = picture.astype(onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))
    start = time.perf_counter()
    engine = conrod.build(model, "cuda", "fp16", {port.name: picture.shape})
    seconds = time.perf_counter() - start
    inputs, stream = {port.name: torch.from_numpy(picture).cuda()}, torch.cuda.Stream()
    torch.cuda.synchronize()
    measure = timer(partial(engine.run, inputs, stream=stream.cuda_stream), stream)
    milliseconds = statistics.median(measure() for _ in range(5))
    verdict = "yes" if engine.verify({port.name: picture}) else "NO"
    given = f"{picture.dtype} {picture.shape[1]}x{picture.shape[2]}"
    print(f"| {name} | {given} | {milliseconds:.3f} | {seconds:.1f} | {verdict} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.detection", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="MODEL.onnx")
    files = parser.parse_args().files
    print("| model | picture | ms | build s | right |\n|---|---|---|---|---|")
    report("ssd", detectors.ssd())
    report("ssd with BatchedNMSDynamic_TRT", detectors.ssd_batched_nms())
    for file in files:
        report(file.stem, onnx.load(file))


if __name__ == "__main__":
    main()
