"""`build`'s `preprocess` argument, as the arguments of `--preprocess`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from conrod import _arguments

_Setting = str | os.PathLike[str] | Mapping[str, Any]
Preprocess = _Setting | Sequence[_Setting]


def settings(preprocess: Preprocess | None) -> list[str]:
    if preprocess is None:
        return []
    items = preprocess if isinstance(preprocess, list | tuple) else [preprocess]
    return [_setting(item) for item in items]


def _setting(item: object) -> str:
    if isinstance(item, Mapping):
        return " ".join(_step(name, value) for name, value in item.items())
    if isinstance(item, os.PathLike):
        # The folder keeps a name such as "imagenet" from being read as a step.
        item = os.path.join(".", os.fsdecode(item))
    if not isinstance(item, str) or "\0" in item:
        _arguments.refuse("preprocess", "steps, a path, a dict of steps or a list of those", item)
    return _arguments.text("preprocess", item)


def _step(name: object, value: object) -> str:
    if not isinstance(name, str) or not name.isidentifier():
        _arguments.refuse("each key of preprocess", "the name of a step", name)
    if isinstance(value, bool):
        if name == "antialias":
            return f"antialias={value}"
        if value:
            return name
    if value is None:
        return f"{name}=none"
    if hasattr(value, "tolist"):
        value = value.tolist()
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return f"{name}={','.join(_word(name, each) for each in values)}"


def _word(name: str, value: object) -> str:
    if isinstance(value, str):
        quote = '"' if "'" in value else "'"
        return quote + _arguments.text(name, value) + quote
    if not isinstance(value, Real):
        _arguments.refuse(f"the step {name}", "a string, a number or a list of those", value)
    return str(value) if isinstance(value, int) else str(float(value)).removesuffix(".0")
