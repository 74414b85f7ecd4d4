"""An engine as a step of a Ray Data job."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conrod import _engine
from conrod._native import Error
from conrod.ray._model import Port, Source, engine_file, read_contract

Batch = dict[str, NDArray[Any]]


def _placement(device: str, threads: int | None) -> tuple[str, int | None]:
    """In a worker, the defaults are what Ray gave it: the rest of the node is other workers'."""
    ray = sys.modules.get("ray")
    if ray is None or not ray.is_initialized() or ray.get_runtime_context().get_actor_id() is None:
        return device, threads
    if device == "auto" and not ray.get_gpu_ids():
        device = "cpu"
    if threads is None:
        threads = max(1, int(ray.get_runtime_context().get_assigned_resources().get("CPU", 1)))
    return device, threads


def _is_ragged(column: NDArray[Any]) -> bool:
    return column.dtype == object and any(isinstance(cell, np.ndarray) for cell in column.flat)


def _column(cells: Sequence[Any]) -> NDArray[Any]:
    if all(isinstance(cell, np.ndarray) and cell.shape == cells[0].shape for cell in cells):
        return np.stack(cells)
    column = np.empty(len(cells), object)
    for row, cell in enumerate(cells):
        column[row] = cell
    return column


def _as_array(cell: Any) -> NDArray[Any]:
    # numpy's own strings would lose the zero bytes at their ends.
    return np.asarray(cell, object if isinstance(cell, str | bytes) else None)


def _lacks_batch_axis(port: Port, array: NDArray[Any]) -> bool:
    return port.shape is not None and array.ndim < len(port.shape)


def _without_batch_axis(port: Port, output: Any) -> Any:
    return output[0, ...] if port.starts_with_row and len(output) == 1 else output


class Runner:
    """Runs an engine on each row of a data set. Give this class to `Dataset.map_batches`.

    The result has the model's outputs as columns, and the data set's other columns as they were.
    No row's result depends on the batch that it arrives in.

    Args:
        engine: An engine file or an ONNX model, as a path that every node can read or as bytes.
        columns: The column that feeds each input, by the input's name, where the two differ.
        device: As for `conrod.load`. "auto" takes the GPU that Ray gave the worker, if any.
        threads: CPU threads; by default, the CPUs that Ray gave the worker.
    """

    __module__ = "conrod.ray"

    def __init__(
        self,
        engine: Source,
        *,
        columns: Mapping[str, str] | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        with engine_file(engine) as path:
            self._contract = read_contract(path)
            self._columns = {port.name: port.name for port in self._contract.inputs}
            if unknown := [name for name in columns or {} if name not in self._columns]:
                raise Error(
                    f"columns names {unknown[0]!r}, which is no input of the model\n"
                    f"  its inputs: {', '.join(map(repr, self._columns))}"
                )
            self._columns.update(columns or {})
            self._engine = _engine.load(path, *_placement(device, threads))

    def __call__(self, batch: Mapping[str, NDArray[Any]]) -> Batch:
        inputs = {name: self._find(batch, name) for name in self._columns}
        kept = {key: value for key, value in batch.items() if key not in self._columns.values()}
        for port in self._contract.outputs:
            if port.name in kept:
                raise Error(
                    f"the output {port.name!r} would overwrite the column of that name\n"
                    "  rename or drop the column first"
                )
        rows = len(next(iter(batch.values()), ()))
        if rows == 0:
            return {}
        if self._runs_whole(inputs):
            return kept | self._engine.run(inputs)
        results = [self._run_row(inputs, row) for row in range(rows)]
        return kept | {name: _column([each[name] for each in results]) for name in results[0]}

    def _find(self, batch: Mapping[str, NDArray[Any]], name: str) -> NDArray[Any]:
        if self._columns[name] not in batch:
            raise Error(
                f"there is no column {self._columns[name]!r} for the input {name!r}\n"
                f"  the columns: {', '.join(map(repr, batch))}\n"
                f"  choose one with columns={{{name!r}: ...}}"
            )
        return np.asarray(batch[self._columns[name]])

    def _runs_whole(self, inputs: Batch) -> bool:
        return self._contract.batching_obstacle is None and all(
            not _is_ragged(inputs[port.name]) and inputs[port.name].ndim == len(port.shape or ())
            for port in self._contract.inputs
        )

    def _run_row(self, inputs: Batch, row: int) -> dict[str, Any]:
        feed = {name: _as_array(column[row]) for name, column in inputs.items()}
        lacking = [p.name for p in self._contract.inputs if _lacks_batch_axis(p, feed[p.name])]
        outputs = self._engine.run(feed | {name: feed[name][None] for name in lacking})
        # Only an axis that was added is taken off: a row's own first axis may have size 1 too.
        if not lacking:
            return outputs
        return {p.name: _without_batch_axis(p, outputs[p.name]) for p in self._contract.outputs}
