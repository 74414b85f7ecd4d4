"""Runs requests that have waited together, in as few runs as gives each its own result."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from conrod._native import Error

Arrays = dict[str, NDArray[Any]]
Run = Callable[[Arrays], Arrays]


class Answer(NamedTuple):
    outputs: Arrays
    # Why the engine refused the request, if it did.
    error: str | None = None
    # How many requests shared the run.
    company: int = 1


def run_alone(run: Run, inputs: Arrays) -> Answer:
    try:
        return Answer(run(inputs))
    except Error as error:
        return Answer({}, str(error))


def _rows(inputs: Arrays) -> int:
    """0 for a request that must run alone."""
    sizes = {len(array) if array.ndim > 0 else 0 for array in inputs.values()}
    return sizes.pop() if len(sizes) == 1 else 0


def _groups(requests: Sequence[Arrays], most_rows: int) -> Iterator[list[int]]:
    """The places of requests that differ in their first axis alone. Nothing is ever padded."""
    filling: dict[Hashable, list[int]] = {}
    for place, inputs in enumerate(requests):
        if _rows(inputs) == 0:
            yield [place]
            continue
        key = frozenset((name, array.dtype, array.shape[1:]) for name, array in inputs.items())
        group = filling.setdefault(key, [])
        if group and sum(_rows(requests[i]) for i in (*group, place)) > most_rows:
            yield group
            group = filling[key] = []
        group.append(place)
    yield from filling.values()


def _run_joined(run: Run, group: list[Arrays]) -> list[Answer]:
    if len(group) > 1:
        joined = {name: np.concatenate([inputs[name] for inputs in group]) for name in group[0]}
        answer = run_alone(run, joined)
        if answer.error is None:
            ends = np.cumsum([_rows(inputs) for inputs in group])[:-1]
            parts = {name: np.split(array, ends) for name, array in answer.outputs.items()}
            return [
                Answer({name: pieces[i] for name, pieces in parts.items()}, company=len(group))
                for i in range(len(group))
            ]
    # One bad request, such as an index out of range, must not fail the others.
    return [run_alone(run, inputs) for inputs in group]


def run_together(run: Run, requests: Sequence[Arrays], most_rows: int) -> list[Answer]:
    """Only for an engine that has no batching obstacle."""
    answers: dict[int, Answer] = {}
    for group in _groups(requests, most_rows):
        answers.update(zip(group, _run_joined(run, [requests[i] for i in group]), strict=True))
    return [answers[place] for place in range(len(requests))]
