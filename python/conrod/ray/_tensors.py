"""Tensors as the Open Inference Protocol writes them: in JSON, or as bytes that follow it."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conrod._numpy import dtype_named

DTYPES = {
    "BOOL": "bool",
    **{
        f"{kind}{bits}": f"{kind}{bits}".lower()
        for kind in ("INT", "UINT")
        for bits in (8, 16, 32, 64)
    },
    **{f"FP{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "BYTES": "string",
}
DATATYPES = {dtype: datatype for datatype, dtype in DTYPES.items()}

_JSON_TYPES: dict[str, set[type]] = {"b": {bool}, "i": {int}, "u": {int}, "O": {str}}
_LENGTH = struct.Struct("<I")


def datatype_of(array: NDArray[Any]) -> str:
    return DATATYPES["string" if array.dtype == object else array.dtype.name]


def _strings(content: memoryview) -> Iterator[bytes]:
    at = 0
    while at < len(content):
        start = at + _LENGTH.size
        if start > len(content) or (at := start + _LENGTH.unpack_from(content, at)[0]) > len(
            content
        ):
            raise ValueError("its bytes end in the middle of a string")
        yield bytes(content[start:at])


def _shaped(items: NDArray[Any], shape: list[int]) -> NDArray[Any]:
    if items.size != math.prod(shape):
        raise ValueError(
            f"its shape {shape} has {math.prod(shape)} elements, and {items.size} came"
        )
    return items.reshape(shape)


def from_bytes(content: memoryview, datatype: str, shape: list[int]) -> NDArray[Any]:
    """Raises ValueError, saying what is wrong with it."""
    if datatype == "BYTES":
        return _shaped(np.array(list(_strings(content)), object), shape)
    dtype = dtype_named(DTYPES[datatype])
    if len(content) != (size := math.prod(shape) * dtype.itemsize):
        raise ValueError(f"{datatype} of shape {shape} takes {size} bytes, and {len(content)} came")
    if datatype == "BOOL":
        return _shaped(np.frombuffer(content, np.uint8) != 0, shape)
    return _shaped(np.frombuffer(content, dtype), shape)


def _flatten(data: list[Any], shape: list[int]) -> list[Any]:
    if not data or not isinstance(data[0], list):
        return data
    rows = [data]
    for size in shape:
        if not all(isinstance(row, list) and len(row) == size for row in rows):
            raise ValueError(f"its nested 'data' does not have the shape {shape}")
        rows = [item for row in rows for item in row]
    return rows


def from_json(data: list[Any], datatype: str, shape: list[int]) -> NDArray[Any]:
    """Raises ValueError, saying what is wrong with it. No value changes its kind to fit."""
    items = _flatten(data, shape)
    dtype = dtype_named(DTYPES[datatype])
    allowed = _JSON_TYPES.get(dtype.kind, {int, float})
    if not set(map(type, items)) <= allowed:
        odd = next(item for item in items if type(item) not in allowed)
        raise ValueError(f"its 'data' holds {odd!r:.40}, which is not {datatype}")
    if datatype == "BYTES":
        return _shaped(np.array([item.encode() for item in items], object), shape)

    beyond = ValueError(f"its 'data' holds a number beyond the range of {datatype}")
    if dtype.kind in "biu":
        limits = np.iinfo(np.uint8 if dtype.kind == "b" else dtype)
        if items and not limits.min <= min(items) <= max(items) <= limits.max:
            raise beyond
        return _shaped(np.array(items, dtype), shape)
    try:
        wide = np.array(items, np.float64)
    except OverflowError:
        raise beyond from None
    with np.errstate(over="ignore"):
        narrow = wide.astype(dtype)
    if (np.isinf(narrow) & ~np.isinf(wide)).any():
        raise beyond
    return _shaped(narrow, shape)


def to_bytes(array: NDArray[Any]) -> bytes:
    if array.dtype != object:
        return array.tobytes()
    encoded = (item.encode(errors="surrogateescape") for item in array.flat)
    return b"".join(_LENGTH.pack(len(item)) + item for item in encoded)


def to_json(array: NDArray[Any]) -> list[Any]:
    """Raises ValueError for a string that is not UTF-8."""
    items: list[Any] = (
        (array.astype(np.float32) if array.dtype.kind == "V" else array).ravel().tolist()
    )
    if array.dtype == object:
        "".join(items).encode()
    return items
