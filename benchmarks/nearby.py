"""What a size costs on the GPU if the engine was tuned for a quarter of it, or for four times it.

Each pair of sizes gets an engine for either, and each engine runs both. "text" is an encoder of
BERT's width whose length is free; the others' sizes are batches.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

import conrod
from benchmarks import networks, zoo
from benchmarks.check import check
from benchmarks.cuda import timer

PAIRS = (
    "resnet50:1 resnet50:8 mobilenet_v2:1 mobilenet_v2:8 efficientnet_b0:1 efficientnet_b0:8 "
    "vit_b16:1 vit_b16:8 i3d:1 text:128"
)


def text_feed(length: int) -> zoo.Feed:
    return {"input_ids": networks.sample("input_ids", 1, (length,)).numpy()}


def export_text(file: Path) -> Path:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            networks.load("bert_base"),
            (torch.from_numpy(text_feed(16)["input_ids"]),),
            file,
            dynamo=False,
            input_names=["input_ids"],
            output_names=["output"],
            dynamic_axes={"input_ids": {1: "length"}},
            opset_version=17,
        )
    return file


def tuned_for(model: Path, feed: zoo.Feed) -> conrod.Engine:
    return conrod.build(model, "cuda", "fp16", {key: x.shape for key, x in feed.items()})


def measure(engine: conrod.Engine, feed: zoo.Feed) -> tuple[float, float]:
    """The milliseconds of the first run, and of later ones."""
    inputs = {key: torch.from_numpy(value).cuda() for key, value in feed.items()}
    stream = torch.cuda.Stream()
    run = partial(engine.run, inputs, stream=stream.cuda_stream)
    torch.cuda.synchronize()
    start = time.perf_counter()
    run()
    stream.synchronize()
    first = 1e3 * (time.perf_counter() - start)
    return first, statistics.median(timer(run, stream)() for _ in range(5))


def compare(name: str, model: Path, feed_for: Callable[[int], zoo.Feed], small: int) -> None:
    feeds = {size: feed_for(size) for size in (small, 4 * small)}
    engines = {size: tuned_for(model, feed) for size, feed in feeds.items()}
    own = {size: measure(engines[size], feed)[1] for size, feed in feeds.items()}
    for tuned, size in ((small, 4 * small), (4 * small, small)):
        first, later = measure(engines[tuned], feeds[size])
        check(engines[tuned].run(feeds[size])["output"], model, feeds[size], "fp16")
        cells = f"{own[size]:.3f} | {later:.3f} | {later / own[size]:.2f} | {first:.0f}"
        print(f"| {name} | {tuned} | {size} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.nearby", description=__doc__)
    parser.add_argument("pairs", nargs="*", metavar="MODEL:SMALLER", default=PAIRS.split())
    pairs = [pair.split(":") for pair in parser.parse_args().pairs]
    print("| model | tuned for | run at | ms if tuned | ms | ratio | first run, ms |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, small in pairs:
            if name == "text":
                compare(name, export_text(Path(folder, "text.onnx")), text_feed, int(small))
            else:
                compare(name, zoo.path(name, "cuda"), partial(zoo.feed, name), int(small))


if __name__ == "__main__":
    main()
