"""Measures what a service depends on: flat memory, a build's peak, and growth with the job.

Each figure comes from a process of its own. Memory is the process's resident set, and on a GPU
also what the card reports as used.
"""

from __future__ import annotations

import argparse
import multiprocessing
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import onnx
import onnx.parser
from numpy.typing import NDArray
from onnx import numpy_helper

import conrod

T = TypeVar("T")
WIDTH = 32


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def status(field: str) -> float:
    """In MB."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def memory_in_use(device: str) -> str:
    text = f"{status('VmRSS'):.1f} MB"
    if device == "cpu" or not shutil.which("nvidia-smi"):
        return text
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader"]
    return f"{text}, GPU {subprocess.check_output(query, text=True).splitlines()[0]}"


def cost_of(work: Callable[[], object]) -> Cost:
    """Its time, and the most memory that it adds."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = status("VmRSS"), time.perf_counter()
    work()
    return Cost(time.perf_counter() - start, status("VmHWM") - before)


def alone(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def noise(*shape: int, seed: int = 0) -> NDArray[np.float32]:
    return np.random.default_rng(seed).standard_normal(shape, np.float32) / np.float32(8)


def parse(text: str, **weights: NDArray[Any]) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {text}')
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    return model


def varied_model() -> onnx.ModelProto:
    """With free sizes, a size that depends on data, and axes that only a run knows."""
    return parse(
        """(float[n,4,h,w] x, int64[1] axes) => (y, found) {
            c = Conv <pads = [1, 1, 1, 1]> (x, k) r = Relu(c) s = Softmax(r)
            y = ReduceSum(s, axes) found = NonZero(r) }""",
        k=noise(8, 4, 3, 3),
    )


def over_runs(device: str, runs: int) -> list[str]:
    engine = conrod.build(varied_model(), device)
    random, pixels = np.random.default_rng(0), noise(4 * 4 * 24 * 24)
    readings = []
    for run in range(1, runs + 1):
        batch, height, width = map(int, random.integers(1, (5, 25, 25)))
        x = pixels[: batch * 4 * height * width].reshape(batch, 4, height, width)
        engine.run({"x": x, "axes": random.integers(-4, 4, 1)})
        if run in (runs // 10, runs):
            readings.append(memory_in_use(device))
    return readings


def over_loads(device: str, loads: int) -> list[str]:
    readings = []
    with tempfile.TemporaryDirectory() as folder:
        conrod.build(varied_model(), device).save(f"{folder}/e")
        for load in range(1, loads + 1):
            engine = conrod.load(f"{folder}/e", device)
            engine.run({"x": noise(2, 4, 16, 16), "axes": np.array([1])})
            del engine
            if load in (loads // 10, loads):
                readings.append(memory_in_use(device))
    return readings


def write_heavy_model(folder: Path, layers: int, side: int) -> NDArray[np.float32]:
    """Products whose weights lie in one external file. Gives the result for an input of ones."""
    nodes = " ".join(f"v{i + 1} = MatMul(v{i}, w{i})" for i in range(layers))
    model = parse(f"(float[n,{side}] v0) => (v{layers}) {{ {nodes} }}")
    result = np.ones((1, side), np.float32)
    with (folder / "weights.bin").open("wb") as file:
        for i in range(layers):
            weight = noise(side, side, seed=i) * np.float32(8 / side**0.5)
            result = result @ weight
            tensor = model.graph.initializer.add(name=f"w{i}", data_type=1, dims=weight.shape)
            tensor.data_location = onnx.TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value="weights.bin")
            tensor.external_data.add(key="offset", value=str(file.tell()))
            file.write(weight.data)
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return result


def heavy_build(device: str, folder: Path) -> Cost:
    return cost_of(lambda: conrod.build(folder / "m.onnx", device).save(folder / "e"))


def heavy_load(device: str, folder: Path, expected: NDArray[np.float32]) -> Cost:
    def work() -> None:
        (result,) = conrod.load(folder / "e", device).run({"v0": np.ones_like(expected)}).values()
        np.testing.assert_allclose(result, expected, atol=1e-3 * np.abs(expected).max())

    return cost_of(work)


def blocks(count: int) -> onnx.ModelProto:
    """Five nodes each."""
    nodes = " ".join(
        f"p{i} = MatMul(v{i}, w{i}) b{i} = Add(p{i}, bias) r{i} = Relu(b{i})"
        f" s{i} = Add(r{i}, v{i}) v{i + 1} = LayerNormalization(s{i}, bias)"
        for i in range(count)
    )
    weights = {f"w{i}": noise(WIDTH, WIDTH, seed=i) for i in range(count)}
    return parse(f"(float[n,{WIDTH}] v0) => (v{count}) {{ {nodes} }}", bias=noise(WIDTH), **weights)


def by_nodes(device: str, count: int) -> Cost:
    content = blocks(count // 5).SerializeToString()
    return cost_of(lambda: conrod.build(content, device).run({"v0": noise(1, WIDTH)}))


def by_batch(device: str, batch: int) -> Cost:
    engine, x = conrod.build(blocks(20), device), noise(batch, WIDTH)
    return cost_of(lambda: engine.run({"v0": x}))


def by_trips(device: str, trips: int) -> Cost:
    text = """(int64 trips, float[32] x) => (last, each) {
        last, each = Loop(trips, "", x) <body = b (int64 i, bool go, float[32] v) => (on, w, row) {
            on = Identity(go) w = Sin(v) row = Neg(w) }> }"""
    engine = conrod.build(parse(text), device)
    return cost_of(lambda: engine.run({"trips": np.array(trips), "x": noise(32)}))


def report_flatness(device: str) -> None:
    print("| memory in use | after a tenth | at the end |\n|---|---|---|")
    for title, function, count in (
        ("runs of changing shapes", over_runs, 100_000),
        ("loads and releases", over_loads, 1000),
    ):
        print(f"| {count:,} {title} | {' | '.join(alone(function, device, count))} |")


def report_weights(device: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        expected = alone(write_heavy_model, folder, 12, 8000)
        megabytes = (folder / "weights.bin").stat().st_size / 1e6
        print(f"| {megabytes / 1000:.1f} GB of weights | seconds | peak memory |\n|---|---|---|")
        for title, cost in (
            ("build and save", alone(heavy_build, device, folder)),
            ("load and run", alone(heavy_load, device, folder, expected)),
        ):
            print(f"| {title} | {cost.seconds:.1f} | {cost.megabytes / megabytes:.2f} times them |")


def report_growth(device: str) -> None:
    print("| job | cost | at 10 times the job | time grows | memory grows |\n|---|---|---|---|---|")
    for title, function, size in (
        ("building {:,} nodes", by_nodes, 5000),
        ("running a batch of {:,}", by_batch, 100_000),
        ("running {:,} trips of a loop", by_trips, 100_000),
    ):
        small, large = (
            min(alone(function, device, n) for _ in range(3)) for n in (size, 10 * size)
        )
        costs = " | ".join(f"{c.seconds:.2f} s, {c.megabytes:.0f} MB" for c in (small, large))
        growth = " | ".join(f"{b / a:.1f}" for a, b in zip(small, large, strict=True))
        print(f"| {title.format(size)} | {costs} | {growth} |")


REPORTS = {"flatness": report_flatness, "weights": report_weights, "growth": report_growth}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.reliability", description=__doc__)
    parser.add_argument("--only", choices=REPORTS)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    for name in [options.only] if options.only else REPORTS:
        REPORTS[name](options.device)
        print(flush=True)


if __name__ == "__main__":
    main()
