"""The time that a model's arithmetic or its reads take at the full speed of this GPU."""

from __future__ import annotations

import functools
import json
import math
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch

import conrod
from benchmarks.zoo import Feed


def profile(engine: conrod.Engine, *options: str) -> list[dict[str, Any]]:
    """Each kernel's work and memory at the tuned shapes, as the command gives them."""
    built = Path(conrod.__file__).absolute().parents[2] / "conrod"
    command = str(built) if built.is_file() else shutil.which("conrod") or "conrod"
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "engine.conrod")
        engine.save(file)
        arguments = ["bench", str(file), *options, "--profile", "--json"]
        # A command in the build folder does not find the libraries of PyTorch's wheels by itself.
        wheels = Path(torch.__file__).parents[1].glob("nvidia/*/lib")
        folders = os.pathsep.join([*map(str, wheels), os.environ.get("LD_LIBRARY_PATH", "")])
        answer = subprocess.check_output(
            [command, *arguments, "--seconds", "0.01"],
            env=os.environ | {"LD_LIBRARY_PATH": folders},
        )
    steps: list[dict[str, Any]] = json.loads(answer)["profile"]
    return steps


def weight_bytes(model: onnx.ModelProto) -> int:
    """In fp16, and without the tables of which a run reads only some rows."""
    graph = model.graph
    tables = {node.input[0] for node in graph.node if node.op_type == "Gather"}
    return sum(2 * math.prod(each.dims) for each in graph.initializer if each.name not in tables)


def best_milliseconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(10):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        work()
        end.record()
        end.synchronize()
        times.append(float(start.elapsed_time(end)))
    return min(times)


@functools.cache
def ceilings() -> tuple[float, float]:
    """The fp16 operations, and the bytes read and written, that the card does in a millisecond."""
    side = 8192
    matrix = torch.randn(side, side, dtype=torch.half, device="cuda")
    source, target = torch.randn(2, 1 << 27, device="cuda")
    return (
        2 * side**3 / best_milliseconds(lambda: matrix @ matrix),
        2 * source.nbytes / best_milliseconds(lambda: target.copy_(source)),
    )


def milliseconds(model: onnx.ModelProto, feed: Feed, steps: list[dict[str, Any]]) -> float:
    operations: float = sum(step["operations"] for step in steps)
    moved_bytes = weight_bytes(model) + sum(value.nbytes for value in feed.values())
    most_operations, most_bytes = ceilings()
    return max(operations / most_operations, moved_bytes / most_bytes)
