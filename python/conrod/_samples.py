"""Samples for `build` and `verify`, on their way to the native code."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from conrod import _arguments, _native, _numpy
from conrod._native import Error

Samples = str | os.PathLike[str] | Mapping[str, Any] | Iterable[Any]


def _tensor(port: _native.Port, value: Any) -> _native.Tensor:
    if hasattr(value, "detach"):  # PyTorch's tensors may track gradients, or lie on a GPU
        value = value.detach().cpu()
    elif not isinstance(value, np.ndarray) and hasattr(value, "__cuda_array_interface__"):
        value = value.get()
    # A copy, since an iterator may fill one buffer again and again.
    return _numpy.to_tensor(np.array(_numpy.as_array(value, port.dtype)))


def _datum(port: _native.Port, value: Any) -> _native._Datum:
    if port.is_sequence and isinstance(value, list | tuple):
        return [_tensor(port, item) for item in value]
    return None if value is None else _tensor(port, value)


def by_port(what: str, given: Any, ports: list[_native.Port]) -> list[_native._Datum]:
    """`given` holds arrays by name. With a single port, it may be the array alone."""
    if not isinstance(given, Mapping):
        if len(ports) != 1:
            _arguments.refuse(what, "a dict of arrays by name", given)
        given = {ports[0].name: given}
    names = [port.name for port in ports]
    for name in given:
        if name not in names:
            known = ", ".join(map(repr, names))
            raise Error(f"{what} has an array {name!r}, and the model has none such\n  use {known}")
    try:
        return [_datum(port, given.get(port.name)) for port in ports]
    except Exception as error:
        raise Error(f"{what} cannot be used: {error}") from error


def source(samples: Samples | None, *, dict_is_stack: bool) -> _native._Samples:
    if samples is None:
        return None
    if isinstance(samples, str | bytes | os.PathLike):
        return _arguments.path(samples)
    if not isinstance(samples, Iterable):
        _arguments.refuse("samples", "a path, a dict of arrays or an iterable of dicts", samples)

    def gather(ports: list[_native.Port]) -> tuple[list[list[_native._Datum]], bool]:
        if isinstance(samples, Mapping) or hasattr(samples, "shape"):
            return [by_port("samples", samples, ports)], dict_is_stack
        return [by_port(f"sample {i}", item, ports) for i, item in enumerate(samples, 1)], False

    return gather
