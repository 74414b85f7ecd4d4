"""Times files with narrow weights on the CPU, beside ONNX Runtime on the same file.

Two networks are converted to float16 by ONNX Runtime's converter. The other file is a chain of
4-bit products, as in a language model, whose rows are its tokens. At accuracy level 4, ONNX Runtime
rounds the activations to 8 bits, which Conrod never does.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnx

import conrod
from benchmarks import cpu, zoo
from benchmarks.check import TOLERANCE, expect_close, ort_session
from benchmarks.contest import Contest, print_header, report
from benchmarks.reliability import parse

PEER = "ONNX Runtime"
LAYERS, SIDE, BLOCK = 24, 2048, 32


def in_float16(network: str) -> onnx.ModelProto:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    model: onnx.ModelProto = convert_float_to_float16(
        onnx.load(zoo.path(network)), keep_io_types=True
    )
    return model


def four_bit_products(level: int) -> onnx.ModelProto:
    random = np.random.default_rng(0)
    settings = f"K = {SIDE}, N = {SIDE}, bits = 4, block_size = {BLOCK}, accuracy_level = {level}"
    nodes = " ".join(
        f"v{i + 1} = com.microsoft.MatMulNBits <{settings}> (v{i}, w{i}, s{i})"
        for i in range(LAYERS)
    )
    codes = (SIDE, SIDE // BLOCK, BLOCK // 2)
    model = parse(
        f"(float[n,{SIDE}] v0) => (float[n,{SIDE}] v{LAYERS}) {{ {nodes} }}",
        **{f"w{i}": random.integers(0, 256, codes, np.uint8) for i in range(LAYERS)},
        **{f"s{i}": random.normal(0, 0.005, codes[:2]).astype(np.float32) for i in range(LAYERS)},
    )
    model.opset_import.add(domain="com.microsoft", version=1)
    return model


def contest(model: onnx.ModelProto, feed: zoo.Feed, threads: int, tolerance: float) -> Contest:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.onnx"
        onnx.save(model, file)
        shapes = {key: value.shape for key, value in feed.items()}
        start = time.perf_counter()
        engine = conrod.build(file, "cpu", shapes=shapes, threads=threads)
        seconds = time.perf_counter() - start
        session = ort_session(file, threads)
    (got,), (want,) = engine.run(feed).values(), session.run(None, feed)
    expect_close(got, want, tolerance)
    runs = {PEER: partial(session.run, None, feed), "Conrod": partial(engine.run, feed)}
    return Contest({label: cpu.timer(run) for label, run in runs.items()}, seconds)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.narrow", description=__doc__)
    parser.add_argument("--threads", type=int, default=2, help="default: 2")
    threads = parser.parse_args().threads
    print_header([PEER], ())
    for network in ("resnet50", "bert_base"):
        case = contest(in_float16(network), zoo.feed(network, 1), threads, TOLERANCE["fp16"])
        report(f"{network} in float16", case, [PEER])
    for level, tolerance in ((0, TOLERANCE["fp32"]), (4, 0.05)):
        model = four_bit_products(level)
        for rows in (1, 8, 128):
            feed = {"v0": np.random.default_rng(1).standard_normal((rows, SIDE), np.float32)}
            case = contest(model, feed, threads, tolerance)
            report(f"4 bits, accuracy level {level}, {rows} rows", case, [PEER])


if __name__ == "__main__":
    main()
