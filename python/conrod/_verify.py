"""What `Engine.verify` finds."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from conrod import _arguments, _native, _samples
from conrod._native import verify as _native_verify

Expected = Mapping[str, Any] | Sequence[Any]


@dataclass(frozen=True)
class Agreement:
    """How many decisions are the same. `kind` is "top-1" or "detections"."""

    kind: str
    agreed: int
    total: int


@dataclass(frozen=True)
class OutputCheck:
    """`error` is the largest on any sample, and infinite for a NaN or another shape."""

    ok: bool
    error: float
    agreement: Agreement | None


@dataclass(frozen=True)
class Fault:
    """Why the outputs differ, and the name of the first node that goes wrong, if there is one."""

    cause: str
    node: str | None
    detail: str
    remedy: str


@dataclass(frozen=True)
class Verification:
    """True if every output is within the tolerance. As a string, it is `conrod verify`'s report.

    `precision` is what the engine computed in, and `warnings` say what the verdict does not cover.
    """

    ok: bool
    tolerance: float
    precision: str
    samples: int
    outputs: dict[str, OutputCheck]
    warnings: list[str]
    fault: Fault | None
    nodes: dict[str, float] = field(repr=False)
    _text: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self._text


def _error_of(entry: dict[str, Any]) -> float:
    return math.inf if entry["error"] is None else float(entry["error"])


def _output_check(entry: dict[str, Any]) -> OutputCheck:
    agreement = entry["agreement"]
    return OutputCheck(entry["ok"], _error_of(entry), Agreement(**agreement) if agreement else None)


def _expected(expect: Expected, ports: list[_native.Port]) -> list[_native._Datum]:
    """A list of arrays holds the outputs in order, unless the only output is a sequence."""
    is_lone_sequence = len(ports) == 1 and ports[0].is_sequence
    if (
        isinstance(expect, list | tuple)
        and not is_lone_sequence
        and any(getattr(item, "ndim", 0) > 0 or isinstance(item, np.ndarray) for item in expect)
    ):
        if len(expect) != len(ports):
            raise _native.Error(
                f"expect has {len(expect)} arrays, and the model has {len(ports)} output(s)\n"
                "  give one for each, or a dict of arrays by name"
            )
        expect = {port.name: item for port, item in zip(ports, expect, strict=True)}
    return _samples.by_port("expect", expect, ports)


def verify(
    engine: _native.Engine,
    samples: _samples.Samples | None,
    tolerance: float | None,
    expect: Expected | None,
    against: Any,
    nodes: bool,
) -> Verification:
    if expect is not None and samples is None and engine.inputs():
        raise _native.Error("expect needs the inputs that gave those outputs\n  give them first")
    try:
        encoded, text = _native_verify.verify(
            engine,
            _samples.source(samples, dict_is_stack=False),
            _arguments.tolerance(tolerance),
            None if expect is None else _expected(expect, engine.outputs()),
            None if against is None else _arguments.model(against),
            bool(nodes),
        )
    finally:
        _native.release_dropped()
    found = json.loads(encoded)
    return Verification(
        ok=found["ok"],
        tolerance=found["tolerance"],
        precision=found["precision"],
        samples=found["samples"],
        outputs={entry["name"]: _output_check(entry) for entry in found["outputs"]},
        warnings=found["warnings"],
        fault=Fault(**found["fault"]) if found["fault"] else None,
        nodes={entry["node"]: _error_of(entry) for entry in found["nodes"]},
        _text=text.rstrip("\n"),
    )
