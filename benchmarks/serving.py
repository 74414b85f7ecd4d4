"""Times `conrod serve` beside the bare engine: python -m benchmarks.serving --help.

The clients are NVIDIA's tritonclient, on this machine, with binary tensors. Each sends its next
request when it has the last one's result.
"""

from __future__ import annotations

import argparse
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tritonclient.http as triton
from numpy.typing import NDArray
from tritonclient.utils import np_to_triton_dtype

import conrod
from benchmarks import cifar, detectors

Feed = dict[str, NDArray[Any]]
Call = Callable[[], object]

MODELS: dict[str, Callable[[], tuple[onnx.ModelProto, Feed]]] = {
    "ssd": lambda: (detectors.ssd(), {"input_tensor": detectors.picture(480, 640, 0)}),
    "resnet18_cifar": lambda: (
        cifar.resnet18_cifar(),
        {"input.1": np.random.default_rng(0).random((1, 3, 32, 32), np.float32)},
    ),
}


def measure(make_call: Callable[[], Call], clients: int, seconds: float) -> str:
    """Requests a second, and the median and 99th percentile of their times, after a warm-up."""
    start = time.perf_counter() + seconds / 5
    end = start + seconds

    def client(_: int) -> list[float]:
        call, times = make_call(), []
        while (sent := time.perf_counter()) < end:
            call()
            if start <= (answered := time.perf_counter()) < end:
                times.append(answered - sent)
        return times

    with ThreadPoolExecutor(clients) as pool:
        times = np.concatenate(list(pool.map(client, range(clients))))
    p50, p99 = np.percentile(times, [50, 99]) * 1000
    return f"{len(times) / seconds:.1f} | {p50:.1f} | {p99:.1f}"


@contextmanager
def server(engine: Path, *flags: str) -> Iterator[str]:
    built = Path(conrod.__file__).absolute().parents[2] / "conrod"
    command = str(built) if built.is_file() else shutil.which("conrod") or "conrod"
    line = [command, "serve", str(engine), "--port", "0", *flags]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            ready = next((text for text in process.stdout or () if text.startswith("serving")), "")
            if not ready:
                raise SystemExit("the server did not start")
            yield ready.split("http://")[1].strip()
        finally:
            process.terminate()


def remote_call(address: str, name: str, feed: Feed) -> Call:
    client = triton.InferenceServerClient(address)
    inputs = [
        triton.InferInput(key, list(x.shape), np_to_triton_dtype(x.dtype)).set_data_from_numpy(x)
        for key, x in feed.items()
    ]
    return partial(client.infer, name, inputs)


def contest(name: str, file: Path, device: str, seconds: float) -> Iterator[str]:
    model, feed = MODELS[name]()
    engine = conrod.build(model, device, shapes={key: x.shape for key, x in feed.items()})
    engine.save(file)
    yield f"bare engine | 1 | {measure(lambda: partial(engine.run, feed), 1, seconds)}"
    with server(file, "--device", device) as address:
        for clients in (1, 16):
            figures = measure(partial(remote_call, address, name, feed), clients, seconds)
            yield f"served | {clients} | {figures}"
    if not model.graph.input[0].type.tensor_type.shape.dim[0].dim_param:
        return  # its batch is fixed
    with server(file, "--device", device, "--max-batch", "1") as address:
        figures = measure(partial(remote_call, address, name, feed), 16, seconds)
        yield f"served, `--max-batch 1` | 16 | {figures}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", choices=list(MODELS), help="by default, all")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--seconds", type=float, default=10, help="for each row")
    options = parser.parse_args()
    print("| model | how | clients | requests/s | median ms | p99 ms |\n|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.model or MODELS:
            file = Path(folder, f"{name}.conrod")
            for row in contest(name, file, options.device, options.seconds):
                print(f"| `{name}` | {row} |", flush=True)


if __name__ == "__main__":
    main()
