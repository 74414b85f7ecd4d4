from __future__ import annotations

from typing import Any

from conrod import _arguments

Preprocess = Any


def settings(preprocess: Preprocess | None) -> list[str]:
    """`preprocess` as the arguments of `--preprocess`."""
    return [] if preprocess is None else [_arguments.text("preprocess", preprocess)]
