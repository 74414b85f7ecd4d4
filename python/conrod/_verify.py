"""What `Engine.verify` finds."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from conrod import _arguments, _native, _samples
from conrod._native import verify as _native_verify


@dataclass(frozen=True)
class Agreement:
    """How many decisions are the same. `kind` is "top-1" or "detections"."""

    kind: str
    agreed: int
    total: int


@dataclass(frozen=True)
class OutputCheck:
    """`error` is the largest on any sample, and infinite if a shape, NaN or infinity differs."""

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
    """True if every output is within the tolerance. As a string, it is `conrod verify`'s report."""

    ok: bool
    tolerance: float
    samples: int
    outputs: dict[str, OutputCheck]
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


def verify(
    engine: _native.Engine,
    samples: _samples.Samples | None,
    tolerance: float | None,
    expect: Mapping[str, Any] | None,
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
            None if expect is None else _samples.by_port("expect", expect, engine.outputs()),
            None if against is None else _arguments.model(against),
            bool(nodes),
        )
    finally:
        _native.release_dropped()
    found = json.loads(encoded)
    return Verification(
        ok=found["ok"],
        tolerance=found["tolerance"],
        samples=found["samples"],
        outputs={entry["name"]: _output_check(entry) for entry in found["outputs"]},
        fault=Fault(**found["fault"]) if found["fault"] else None,
        nodes={entry["node"]: _error_of(entry) for entry in found["nodes"]},
        _text=text.rstrip("\n"),
    )
