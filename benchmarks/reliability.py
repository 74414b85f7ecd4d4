"""Measures flat memory, a build's peak, growth with the job, and the cost of a refusal.

Each figure comes from a process of its own. Memory is the process's resident set, and on a GPU
also what the card reports as used. A GPU gets only the first table, unless --only names another.
"""

from __future__ import annotations

import argparse
import ctypes
import importlib
import multiprocessing
import resource
import statistics
import sys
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
PAIRS = 9


class Cost(NamedTuple):
    processor_seconds: float
    #: The part of those that was not spent in the operating system.
    own_seconds: float
    seconds: float
    megabytes: float


def status(field: str) -> float:
    """In MB."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def card_in_use(device: str) -> float:
    """In MB, by all processes."""
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        if code := getattr(driver, name)(*arguments):
            raise RuntimeError(f"{name} failed with status {code}")

    context, free, total = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), int(device.partition(":")[2] or 0))
    call("cuCtxPushCurrent_v2", context)
    call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    call("cuCtxPopCurrent_v2", ctypes.byref(context))
    return (total.value - free.value) / 1e6


def memory_in_use(device: str) -> str:
    text = f"{status('VmRSS'):.1f} MB"
    return text if device == "cpu" else f"{text}, GPU {card_in_use(device):.1f} MB"


def cost_of(work: Callable[[], object]) -> Cost:
    """Its time, and the most memory that it adds."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, used, start = status("VmRSS"), time.process_time(), time.perf_counter()
    own = resource.getrusage(resource.RUSAGE_SELF).ru_utime
    work()
    return Cost(
        time.process_time() - used,
        resource.getrusage(resource.RUSAGE_SELF).ru_utime - own,
        time.perf_counter() - start,
        status("VmHWM") - before,
    )


def alone(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def noise(*shape: int, seed: int = 0) -> NDArray[np.float32]:
    return np.random.default_rng(seed).standard_normal(shape, np.float32) / np.float32(8)


def parse(text: str, **weights: NDArray[Any]) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {text}')
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    return model


def varied_model(device: str) -> onnx.ModelProto:
    """With free sizes, a size that depends on data, and axes that only a run knows.

    What reads those axes is planned anew for each shape. A GPU would compile in every run, so there
    it gets a tensor of one shape.
    """
    summed = "Identity(s)" if device == "cpu" else "ReduceMean(s, free)"
    return parse(
        f"""(float[n,4,h,w] x, int64[1] axes) => (y, found) {{
            c = Conv <pads = [1, 1, 1, 1]> (x, k) r = Relu(c) s = Softmax(r)
            t = {summed} y = ReduceSum(t, axes) found = NonZero(r) }}""",
        k=noise(8, 4, 3, 3),
        free=np.array([0, 2, 3]),
    )


def series(device: str, count: int, step: Callable[[], object]) -> tuple[int, list[str]]:
    """The count, and the memory after a tenth, a half and all of that many steps."""
    readings = []
    for done in range(1, count + 1):
        step()
        if done in (count // 10, count // 2, count):
            readings.append(memory_in_use(device))
    return count, readings


def over_runs(device: str) -> tuple[int, list[str]]:
    engine = conrod.build(varied_model(device), device)
    random, pixels = np.random.default_rng(0), noise(4 * 4 * 24 * 24)

    def run() -> None:
        batch, height, width = map(int, random.integers(1, (5, 25, 25)))
        x = pixels[: batch * 4 * height * width].reshape(batch, 4, height, width)
        engine.run({"x": x, "axes": np.array([random.integers(-4, 4)])})

    return series(device, 100_000 if device == "cpu" else 10_000, run)


def over_loads(device: str) -> tuple[int, list[str]]:
    feed = {"x": noise(2, 4, 16, 16), "axes": np.array([1])}
    with tempfile.TemporaryDirectory() as folder:
        conrod.build(varied_model(device), device).save(f"{folder}/e")
        return series(device, 1000, lambda: conrod.load(f"{folder}/e", device).run(feed))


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


def write_layers(folder: Path, shape: str, step: str, size: tuple[int, ...], dtype: str) -> None:
    """Eight layers, whose weights lie in the model's file."""
    nodes = " ".join(step.format(i=i, j=i + 1) for i in range(8))
    weights = {f"w{i}": (noise(*size, seed=i) * 100).astype(dtype) for i in range(8)}
    model = parse(f"(float[{shape}] v0) => (v8) {{ {nodes} }}", s=1 + noise(size[0]), **weights)
    (folder / "m.onnx").write_bytes(model.SerializeToString())


NORMED = "c{i} = Conv(v{i}, w{i}) v{j} = BatchNormalization(c{i}, s, s, s, s)"
#: Weights that a build makes others of.
REWRITTEN = {
    "transposed and scaled": (
        "n,2500", "v{j} = Gemm <transB = 1, alpha = 2.0> (v{i}, w{i})", (2500, 2500), "f4",
    ),
    "1x1 convolutions, with batch norms": ("n,2500,7,7", NORMED, (2500, 2500, 1, 1), "f4"),
    "3x3 convolutions, with batch norms": ("8,832,56,56", NORMED, (832, 832, 3, 3), "f4"),
    "int8, dequantised to float32": (
        "n,2500", "d{i} = DequantizeLinear(w{i}, s) v{j} = MatMul(v{i}, d{i})", (2500, 2500), "i1",
    ),
    "int8, by MatMulInteger": (
        "n,2500",
        "q{i}, k{i}, z{i} = DynamicQuantizeLinear(v{i}) m{i} = MatMulInteger(q{i}, w{i}, z{i})"
        " v{j} = Cast <to = 1> (m{i})",
        (2500, 2500), "i1",
    ),
}  # fmt: skip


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
    return cost_of(lambda: conrod.build(content, device, threads=1).run({"v0": noise(1, WIDTH)}))


def by_batch(device: str, batch: int) -> Cost:
    engine, x = conrod.build(blocks(20), device, threads=1), noise(batch, WIDTH)
    return cost_of(lambda: engine.run({"v0": x}))


def by_trips(device: str, trips: int) -> Cost:
    text = """(int64 trips, float[32] x) => (last, each) {
        last, each = Loop(trips, "", x) <body = b (int64 i, bool go, float[32] v) => (on, w, row) {
            on = Identity(go) w = Sin(v) row = Neg(w) }> }"""
    engine = conrod.build(parse(text), device, threads=1)
    return cost_of(lambda: engine.run({"trips": np.array(trips), "x": noise(32)}))


def report_flatness(device: str) -> None:
    print("| memory in use | after a tenth | after half | at the end |\n|---|---|---|---|")
    for title, function in (
        ("runs of changing shapes", over_runs),
        ("loads and releases", over_loads),
    ):
        count, readings = alone(function, device)
        print(f"| {count:,} {title} | {' | '.join(readings)} |", flush=True)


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
        print("\n| weights that are rewritten | MB | a build's peak |\n|---|---|---|")
        for title, layers in REWRITTEN.items():
            alone(write_layers, folder, *layers)
            megabytes = (folder / "m.onnx").stat().st_size / 1e6
            peak = alone(heavy_build, device, folder).megabytes
            print(f"| {title} | {megabytes:.0f} | {peak / megabytes:.2f} times them |")


def report_growth(device: str) -> None:
    print(f"On one thread, in processor time: the median of {PAIRS} pairs of runs.\n")
    print("| job | cost | at 10 times the job | time grows | outside the system | memory grows |")
    print("|---|---|---|---|---|---|")
    # The first two are too large for the last-level cache, which would favour the smaller job.
    for title, function, size in (
        ("building {:,} nodes", by_nodes, 20_000),
        ("running a batch of {:,}", by_batch, 500_000),
        ("running {:,} trips of a loop", by_trips, 100_000),
    ):
        # A shared core changes its pace, so only neighbouring runs compare.
        pairs = [[alone(function, device, n) for n in (size, 10 * size)] for _ in range(PAIRS)]
        pairs.sort(key=lambda pair: pair[1].processor_seconds / pair[0].processor_seconds)
        small, large = pairs[PAIRS // 2]
        costs = " | ".join(
            f"{c.processor_seconds:.2f} s, {c.megabytes:.0f} MB" for c in (small, large)
        )
        longer = large.processor_seconds / small.processor_seconds
        own = statistics.median(ten.own_seconds / one.own_seconds for one, ten in pairs)
        larger = large.megabytes / small.megabytes
        print(f"| {title.format(size)} | {costs} | {longer:.1f} | {own:.1f} | {larger:.1f} |")


def refusal(device: str, path: Path) -> Cost:
    def work() -> None:
        try:
            conrod.build(path, device)
        except conrod.Error:
            return
        raise AssertionError(f"{path} was not refused")

    return cost_of(work)


def greedy_build(device: str, path: Path) -> Cost:
    return cost_of(lambda: conrod.build(path, device))


def report_refusals(device: str) -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests" / "python"))
    models = importlib.import_module("hostile_models")
    cases = [(name, "refused", refusal, make) for name, (make, _) in models.REFUSED.items()]
    cases += [(name, "built", greedy_build, make) for name, make in models.GREEDY.items()]
    print("| model | is | seconds | of the processor | MB |\n|---|---|---|---|---|")
    for name, fate, function, make in cases:
        with tempfile.TemporaryDirectory() as folder:
            cost = alone(function, device, models.write(make(), Path(folder)))
        times = f"{cost.seconds:.2f} | {cost.processor_seconds:.2f}"
        print(f"| {name} | {fate} | {times} | {cost.megabytes:.0f} |")


REPORTS = {
    "flatness": report_flatness,
    "weights": report_weights,
    "growth": report_growth,
    "refusals": report_refusals,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.reliability", description=__doc__)
    parser.add_argument("--only", choices=REPORTS)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    usual = list(REPORTS) if options.device == "cpu" else ["flatness"]
    for name in [options.only] if options.only else usual:
        REPORTS[name](options.device)
        print(flush=True)


if __name__ == "__main__":
    main()
