"""Changing a model: simplify and edit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar

import numpy as np

from conrod import _arguments, _native, _numpy
from conrod._check import Finding, Model
from conrod._engine import Path, Shapes
from conrod._native import rewriting

Value = TypeVar("Value")


class Rewritten:
    """A model that `simplify` or `edit` made. It prints as the command does.

    Whatever takes a model takes it, and `bytes()` of it is its ONNX file.

    Attributes:
        nodes_before, nodes_after: The counts, with the nodes of subgraphs.
        error: The largest relative error against the original, or None if nothing was run.
        seconds: How long the rewriting took. For `simplify`, without the comparison.
        latencies: With `bench`, the seconds of a run of the original and of this model.
        remaining: With a `target`, what that still refuses or warns of.
    """

    __module__ = "conrod"

    def __init__(self, result: rewriting.Result) -> None:
        if not isinstance(result, rewriting.Result):
            raise _native.Error("a Rewritten is made by conrod.simplify or conrod.edit")
        self._result = result
        self.nodes_before, self.nodes_after = result.nodes()
        self.error = result.error()
        self.seconds = result.seconds()
        self.latencies = result.latencies()
        self.remaining = [_finding(*found) for found in result.remaining()]

    def save(self, path: Path) -> None:
        """Writes it whole or not at all. External weights go beside it, into PATH.data."""
        self._result.save(_arguments.path(path))

    def __bytes__(self) -> bytes:
        return self._result.content()

    SerializeToString = __bytes__

    def __str__(self) -> str:
        return self._result.text()

    def __repr__(self) -> str:
        return f"<conrod.Rewritten of {self.nodes_after} nodes, from {self.nodes_before}>"


def simplify(
    model: Model,
    output: Path | None = None,
    *,
    target: str | None = None,
    bench: bool = False,
    inputs: Mapping[str, Any] | None = None,
    shapes: Shapes | Sequence[Shapes] | None = None,
    device: str = "auto",
    precision: str = "fp32",
    threads: int | None = None,
) -> Rewritten:
    """Standard ONNX that computes the same with fewer nodes. It raises if the two disagree.

    Args:
        output: A file to write it to.
        target: Such as "tensorrt-8.5". Also rewrites what that lacks, and lists what remains.
        bench: Also times both models, in `precision`.
        inputs: Arrays to compare the two on. By default they are made up.
        shapes: The shapes to make inputs up in. By default, two sizes of each free dimension.
    """
    return Rewritten(
        rewriting.simplify(
            *_arguments.model(model),
            None if output is None else _arguments.path(output),
            None if target is None else _arguments.text("target", target),
            bool(bench),
            None if inputs is None else _by_name("inputs", inputs, _datum),
            _arguments.shapes(shapes),
            _arguments.text("precision", precision),
            _arguments.text("device", device),
            _arguments.threads(threads),
        )
    )


def edit(
    model: Model,
    output: Path | None = None,
    *,
    input_types: Mapping[str, Any] | None = None,
    output_types: Mapping[str, Any] | None = None,
    input_shapes: Mapping[str, Sequence[int | str | None] | str] | None = None,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    expose: Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    weights: Literal["inside", "external"] | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Rewritten:
    """A valid model with these changes. Tensors go by the names that they have in `model`.

    Args:
        output: A file to write it to.
        input_types, output_types: New types by name, such as "float32". Each adds a cast.
        input_shapes: New shapes by name. A number fixes a size, and a name or None frees it.
        inputs, outputs: Tensors at which to cut off what comes before, and what comes after.
        expose: Tensors to add to the outputs.
        rename: New names by old name.
        weights: Where saving puts them. By default, where `model` has them.
        device, threads: Where a change of shape is tried.
    """
    return Rewritten(
        rewriting.edit(
            *_arguments.model(model),
            None if output is None else _arguments.path(output),
            _by_name("input_types", input_types, _dtype),
            _by_name("output_types", output_types, _dtype),
            _by_name("input_shapes", input_shapes, _shape),
            _names("inputs", inputs),
            _names("outputs", outputs),
            _names("expose", expose),
            _by_name("rename", rename, _arguments.text),
            None if weights is None else _arguments.text("weights", weights),
            _arguments.text("device", device),
            _arguments.threads(threads),
        )
    )


def _finding(
    kind: Literal["refused", "warning"], path: list[tuple[str, str]], message: str, remedy: str
) -> Finding:
    node, op_type = path[-1] if path else (None, None)
    return Finding(kind, node, op_type, tuple(name for name, _ in path[:-1]), message, remedy)


def _by_name(what: str, given: object, vet: Callable[[str, Any], Value]) -> dict[str, Value]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        _arguments.refuse(what, "a dict by tensor name", given)
    return {
        _arguments.text(f"each name in {what}", name): vet(f"{what}[{name!r}]", value)
        for name, value in given.items()
    }


def _names(what: str, given: object) -> list[str]:
    if not isinstance(given, Iterable):
        _arguments.refuse(what, "a list of tensor names", given)
    names = [given] if isinstance(given, str) else given
    return [_arguments.text(f"each name in {what}", name) for name in names]


def _datum(what: str, value: Any) -> _native.Tensor | list[_native.Tensor] | None:
    if value is None:
        return None
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, np.ndarray | np.generic) for item in items):
        _arguments.refuse(what, "a numpy array, or a list of them", value)
    tensors = [_numpy.to_tensor(np.asarray(item)) for item in items]
    return tensors if isinstance(value, list) else tensors[0]


def _dtype(what: str, value: Any) -> str:
    if isinstance(value, str):
        return _arguments.text(what, value)
    if not isinstance(value, np.dtype | type):
        _arguments.refuse(what, 'a type, such as "float32"', value)
    return np.dtype(value).name


def _shape(what: str, sizes: object) -> str:
    """As `--input-shape` takes it."""
    if isinstance(sizes, str):
        return _arguments.text(what, sizes)
    if not isinstance(sizes, Iterable):
        _arguments.refuse(what, "a tuple of sizes and names", sizes)
    return "".join(f"{_size(f'each size of {what}', size)}," for size in sizes)


def _size(what: str, size: object) -> str:
    if size is None:
        return "?"
    if isinstance(size, str):
        return _arguments.text(what, size)
    return str(_arguments.integer(what, size, 63))
