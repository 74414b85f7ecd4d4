"""numpy arrays to and from native tensors."""

from __future__ import annotations

from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from conrod import _native
from conrod._native import Error


@cache
def _name_of(dtype: np.dtype[Any]) -> str:
    return dtype.name  # numpy works it out anew each time, slowly


@cache
def dtype_named(name: str) -> np.dtype[Any]:
    return np.dtype(object if name == "string" else getattr(ml_dtypes, name, name))


def _encode(item: object) -> bytes:
    if isinstance(item, bytes):
        return bytes(item)
    if isinstance(item, str):
        return item.encode(errors="surrogateescape")
    raise Error(f"it holds an object of type {type(item).__name__}\n  give numbers or strings")


def _is_plain(array: NDArray[Any]) -> bool:
    flags = array.flags
    return flags.c_contiguous and flags.aligned and array.dtype.isnative


def as_array(value: object, wanted: str | None) -> NDArray[Any]:
    """Python's own numbers have no width, so they take the model's if they are of its kind."""
    array = np.asarray(value)
    is_untyped = isinstance(value, int | float | list | tuple) and not isinstance(value, np.generic)
    if not is_untyped or wanted is None or wanted == "string":
        return array
    dtype = dtype_named(wanted)
    fits = array.size == 0 or array.dtype.kind in ("bi" if dtype.kind in "iu" else "bif")
    return np.asarray(value, dtype) if fits and dtype.kind != "b" else array


def to_tensor(array: NDArray[Any]) -> _native.Tensor:
    if array.dtype.kind in "OSUT":
        return _native.from_strings([_encode(item) for item in array.flat], array.shape)
    if not _is_plain(array):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    return _native.from_array(array, _name_of(array.dtype))


def to_destination(array: NDArray[Any]) -> _native.Tensor | None:
    """A tensor that writes through to `array`, if there can be one."""
    if array.dtype.kind in "OSUT" or not (_is_plain(array) and array.flags.writeable):
        return None
    return to_tensor(array)


def from_tensor(tensor: _native.Tensor) -> NDArray[Any]:
    if not tensor.on_host:
        raise Error("the tensor is on the GPU\n  take it with torch.from_dlpack or its like")
    if tensor.dtype == "string":
        return np.array(tensor.strings(), object).reshape(tensor.shape)
    return np.ndarray(tensor.shape, dtype_named(tensor.dtype), memoryview(tensor))
