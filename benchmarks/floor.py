"""The time below which no engine can go on this GPU: its arithmetic, or its memory's speed."""

from __future__ import annotations

import functools
import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import conrod


def profile(engine: conrod.Engine) -> list[dict[str, Any]]:
    """Each kernel's work and memory at the tuned shapes, as the command gives them."""
    built = Path(conrod.__file__).absolute().parents[2] / "conrod"
    command = str(built) if built.is_file() else shutil.which("conrod") or "conrod"
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "engine.conrod")
        engine.save(file)
        arguments = [command, "bench", str(file), "--seconds", "0.01", "--profile", "--json"]
        answer = subprocess.run(arguments, capture_output=True, check=True).stdout
    steps: list[dict[str, Any]] = json.loads(answer)["profile"]
    return steps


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


def milliseconds(operations: float, moved_bytes: float) -> float:
    most_operations, most_bytes = ceilings()
    return max(operations / most_operations, moved_bytes / most_bytes)
