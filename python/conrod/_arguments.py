"""Vets what callers pass, so that a slip is a `conrod.Error` that names the argument."""

from __future__ import annotations

import numbers
import operator
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn

from conrod._native import Error


def refuse(what: str, wanted: str, value: object) -> NoReturn:
    shown = repr(value)
    if len(shown) > 60 or "\n" in shown:
        shown = f"a value of type {type(value).__name__}"
    raise Error(f"{what} must be {wanted}, not {shown}")


def text(what: str, value: object) -> str:
    if not isinstance(value, str):
        refuse(what, "a string", value)
    return value.encode(errors="backslashreplace").decode()


def integer(what: str, value: Any, bits: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        refuse(what, "an integer", value)
    if number.bit_length() > bits:
        refuse(what, f"an integer of at most {bits} bits", value)
    return number


def path(value: object) -> bytes:
    if not isinstance(value, str | bytes | os.PathLike) or b"\0" in os.fsencode(value):
        refuse("path", "a file's path", value)
    return os.fsencode(value)


def model(value: Any) -> tuple[bytes, bool]:
    """A path or the model's bytes, and whether it is a path."""
    if isinstance(value, str | os.PathLike):
        return path(value), True
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value), False
    if not hasattr(value, "SerializeToString"):
        refuse("model", "a path, bytes or an onnx.ModelProto", value)
    try:
        return value.SerializeToString(), False
    except Exception as error:
        raise Error(
            f"the model cannot be serialised: {error}\n"
            "  if it is over 2 GB, save it with external data and give its path"
        ) from error


def shapes(value: Any) -> list[dict[str, list[int]]]:
    entries = [] if value is None else value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(entry, Mapping) for entry in entries):
        refuse("shapes", "a dict of shapes by input name, or a list of such dicts", value)
    return [
        {text("an input's name", name): _shape(name, sizes) for name, sizes in entry.items()}
        for entry in entries
    ]


def _shape(name: str, sizes: object) -> list[int]:
    if isinstance(sizes, str | bytes) or not isinstance(sizes, Iterable):
        refuse(f"the shape of {name!r}", "a tuple of sizes", sizes)
    return [integer(f"each size of {name!r}", size, 63) for size in sizes]


def threads(value: object) -> int | None:
    return None if value is None else integer("threads", value, 31)


def tolerance(value: object) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        refuse("tolerance", "a number, such as 0.01", value)
    return float(value)


def flag(what: str, value: object) -> bool:
    if value not in (True, False):
        refuse(what, "True or False", value)
    return bool(value)


def seconds(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        refuse("timeout", "a number of seconds", value)
    return float(value)


def event(value: Any) -> Callable[[], bool]:
    is_set: Callable[[], bool] | None = getattr(value, "is_set", None)
    if not callable(is_set):
        refuse("cancel", "a threading.Event", value)
    return is_set


def pins(value: object) -> list[tuple[str, str]]:
    if value is None:
        return []
    if not isinstance(value, Mapping):
        refuse("pins", 'a dict of precisions by node name, such as {"/head/*": "fp32"}', value)
    return [(text("a pin's name", key), text(f"the pin {key!r}", value[key])) for key in value]


def stream(value: object) -> int:
    """CUDA's handle, with both names of the default stream as 0."""
    if not isinstance(value, int) or not 0 <= value < 1 << 64:
        refuse("stream", "a raw CUDA stream, such as torch's cuda_stream or CuPy's ptr", value)
    return 0 if value == 1 else value
