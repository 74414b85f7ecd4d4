"""An engine as it travels through a cluster: its file's bytes, and what it takes and gives."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from conrod import _arguments, _engine
from conrod._native import serving

Source = _engine.Path | bytes | memoryview


class Port(NamedTuple):
    name: str
    # numpy's name, or "string". None for a sequence.
    dtype: str | None
    # -1 is a free axis. None if only a run shows the rank.
    shape: list[int] | None
    starts_with_row: bool


class Contract(NamedTuple):
    inputs: list[Port]
    outputs: list[Port]
    # Why requests may not share a run, or None if they may.
    batching_obstacle: str | None


class Model(NamedTuple):
    contract: Contract
    # The engine file.
    content: NDArray[Any]


@contextmanager
def engine_file(source: Source, name: str = "engine") -> Iterator[_engine.Path]:
    """The path of an engine file, from a path or the bytes of an engine or an ONNX model."""
    with tempfile.TemporaryDirectory(prefix="conrod-") as folder:
        made = Path(folder, f"{name}.conrod")
        path: _engine.Path = made
        if isinstance(source, bytes | memoryview):
            made.write_bytes(source)
        else:
            path = source
        if not serving.is_engine_file(_arguments.path(path)):
            _engine.build(path, device="cpu").save(made)
            path = made
        yield path


def read_contract(path: _engine.Path) -> Contract:
    inputs, outputs, obstacle = serving.read_contract(_arguments.path(path))
    return Contract([Port(*port) for port in inputs], [Port(*port) for port in outputs], obstacle)
