"""Looking at a model or an engine: check, inspect and report."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from json import loads
from numbers import Real
from typing import Any, Literal, overload

from conrod import _arguments, _samples
from conrod._engine import Engine, Path, _ModelProto, build, load
from conrod._native import Error, looking

Model = Path | bytes | _ModelProto


@dataclass(frozen=True)
class Finding:
    """One thing that `check` has to say."""

    kind: Literal["error", "refused", "warning", "slow"]
    node: str | None
    """The node's name, which may be empty. None if the finding is about the whole model."""
    op_type: str | None
    inside: tuple[str, ...]
    """The names of the If and Loop nodes around it, outermost first."""
    message: str
    remedy: str


@dataclass(frozen=True)
class Check:
    """What `check` found. It is true if the model passes, and prints as the command does."""

    ok: bool
    inputs: dict[str, str]
    outputs: dict[str, str]
    findings: list[Finding]
    _text: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self._text


def _finding(found: dict[str, Any]) -> Finding:
    node = found["node"] or {}
    inside = tuple(outer["name"] for outer in found["inside"])
    return Finding(
        found["kind"],
        node.get("name"),
        node.get("op_type"),
        inside,
        found["message"],
        found["remedy"],
    )


def _target(value: object) -> str | None:
    return None if value is None else _arguments.text("target", value)


def _is_engine_file(subject: object) -> bool:
    return isinstance(subject, str | os.PathLike) and looking.is_engine_file(
        _arguments.path(subject)
    )


def check(model: Model, *, target: str | None = None) -> Check:
    """Lists every problem of a model, and what will be slow. It raises only if it cannot read it.

    With a `target` such as "tensorrt-8.5", it also lists what that is documented to refuse.
    """
    text, json = looking.check(*_arguments.model(model), _target(target))
    found = loads(json)
    inputs, outputs = (
        {port["name"]: port["type"] for port in found[side]} for side in ("inputs", "outputs")
    )
    return Check(found["ok"], inputs, outputs, [_finding(each) for each in found["findings"]], text)


@overload
def inspect(subject: Model | Engine, *, json: Literal[False] = False) -> str: ...
@overload
def inspect(subject: Model | Engine, *, json: Literal[True]) -> dict[str, Any]: ...
def inspect(subject: Any, *, json: bool = False) -> str | dict[str, Any]:
    """A model's graph or an engine's plan, as text. With `json`, the command's JSON as a dict."""
    if _is_engine_file(subject):
        subject = load(subject)
    if isinstance(subject, Engine):
        text = looking.inspect_engine(subject._engine, bool(json))
    else:
        text = looking.inspect_model(*_arguments.model(subject), bool(json))
    return dict(loads(text)) if json else text


def report(
    subject: Model | Engine,
    path: Path,
    inputs: Mapping[str, Any] | None = None,
    *,
    target: str | None = None,
    seconds: float = 1.0,
    **options: Any,
) -> None:
    """Writes one HTML page, which needs no network, about a model, an engine or an engine file.

    Args:
        inputs: What to time and verify it on. By default they are made up.
        target: As for `check`.
        seconds: How long to time runs for.
        options: Those of `build` for a model, and those of `load` for an engine file.
    """
    if not isinstance(seconds, Real):
        _arguments.refuse("seconds", "a number", seconds)
    file = _arguments.path(subject) if isinstance(subject, str | os.PathLike) else b""
    settings = looking.report_options(_arguments.path(path), file, _target(target), float(seconds))
    engine = _engine_for(subject, inputs, settings, options)
    if engine is not None:
        native = engine._engine
        data = None if inputs is None else _samples.by_port("inputs", inputs, native.inputs())
        looking.report_engine(native, data, settings)


def _engine_for(
    subject: Any, inputs: object, settings: looking.ReportOptions, options: dict[str, Any]
) -> Engine | None:
    """None for a model that does not build, whose report has then been written."""
    if isinstance(subject, Engine):
        if options:
            raise Error(
                f"the engine is built already, so it takes no {min(options)}\n  leave it out"
            )
        return subject
    if _is_engine_file(subject):
        return load(subject, **options)
    if looking.report_if_faulty(*_arguments.model(subject), settings):
        return None
    if isinstance(inputs, Mapping):
        shapes = {name: value.shape for name, value in inputs.items() if hasattr(value, "shape")}
        options = {"shapes": shapes, **options}
    return build(subject, **options)
