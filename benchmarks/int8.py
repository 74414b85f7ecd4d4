"""Times ResNet-50 in int8.

On the CPU the peer is ONNX Runtime, on the same Q/DQ file, which its own quantiser makes. On the
GPU it is Conrod's own fp16 engine.
"""

from __future__ import annotations

import argparse
import tempfile
from functools import partial
from pathlib import Path

import torch

import conrod
from benchmarks import cpu, cuda, zoo
from benchmarks.check import expect_close, ort_session
from benchmarks.contest import Contest, Timer

NETWORK = "resnet50"
# A value that rounds the other way changes all that follow it, so the runtimes differ a little.
TOLERANCE = 0.05


def calibration_feeds() -> list[zoo.Feed]:
    return [zoo.feed(NETWORK, 4, seed) for seed in (2, 3)]


def quantise(model: Path, result: Path) -> None:
    from onnxruntime import quantization

    class Reader:
        def __init__(self) -> None:
            self.get_next = partial(next, iter(calibration_feeds()), None)

    quantization.quantize_static(
        model, result, Reader(), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )


def cpu_timers(batch: int, threads: int) -> dict[str, Timer]:
    feed = zoo.feed(NETWORK, batch)
    shapes = {key: value.shape for key, value in feed.items()}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "int8.onnx"
        quantise(zoo.path(NETWORK), file)
        engine = conrod.build(file, "cpu", shapes=shapes, threads=threads)
        session = ort_session(file, threads)
        (want,) = ort_session(file, optimise=False).run(None, feed)
    expect_close(engine.run(feed)["output"], want, TOLERANCE)
    return {
        "ONNX Runtime, int8": cpu.timer(partial(session.run, None, feed)),
        "Conrod, int8": cpu.timer(partial(engine.run, feed)),
    }


def cuda_timers(batch: int) -> dict[str, Timer]:
    model, feed = zoo.path(NETWORK, "cuda"), zoo.feed(NETWORK, batch)
    shapes = {key: value.shape for key, value in feed.items()}
    engines = {
        "Conrod, fp16": conrod.build(model, "cuda", "fp16", shapes),
        "Conrod, int8": conrod.build(model, "cuda", "int8", shapes, samples=calibration_feeds()),
    }
    wide, narrow = (engine.run(feed)["output"] for engine in engines.values())
    expect_close(narrow, wide, TOLERANCE)
    inputs = {key: torch.from_numpy(value).cuda() for key, value in feed.items()}
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    return {
        label: cuda.timer(partial(engine.run, inputs, stream=stream.cuda_stream), stream)
        for label, engine in engines.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.int8", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--batch", type=int, help="default: 1 on the CPU, 128 on the GPU")
    parser.add_argument("--threads", type=int, default=2, help="on the CPU (default: 2)")
    options = parser.parse_args()
    on_cpu = options.device == "cpu"
    batch = options.batch or (1 if on_cpu else 128)
    timers = cpu_timers(batch, options.threads) if on_cpu else cuda_timers(batch)
    times = Contest(timers, 0).run()
    print(f"| batch {batch} | ms | images a second |\n|---|---|---|")
    for label, milliseconds in times.items():
        print(f"| {label} | {milliseconds:.3f} | {1000 * batch / milliseconds:,.0f} |")
    peer, own = times.values()
    print(f"\nSpeed-up: {peer / own:.2f}.")


if __name__ == "__main__":
    main()
