"""The small types that the rest is written in."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeVar

from conrod import _arguments
from conrod._native import Error
from conrod.tensorrt._enums import DataType

_Self = TypeVar("_Self")

# An engine finds its own working memory. Scripts allocate what it asks for, and the driver refuses
# a size of 0.
CALLERS_MEMORY = 256


class UnavailableError(Error, AttributeError):
    """Also an AttributeError, so that a script which asks `hasattr` takes its other way."""


def by_layers(name: str) -> UnavailableError:
    return UnavailableError(
        f"{name} belongs to building a network layer by layer, which Conrod does not offer\n"
        "  put the layers in the ONNX model, and parse that"
    )


class Resource:
    """Old scripts end objects by a `with` or by calling `__del__`. Neither has anything to do."""

    __slots__ = ()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __del__(self) -> None:
        pass

    def __bool__(self) -> bool:
        return True


def sizes(what: str, shape: Any) -> tuple[int, ...]:
    if isinstance(shape, str | bytes) or not isinstance(shape, Iterable):
        _arguments.refuse(what, "a sequence of sizes", shape)
    return tuple(_arguments.integer(f"each size in {what}", size, 63) for size in shape)


class Dims(list[int]):
    """A shape. It equals any sequence of the same sizes, and -1 is a size that is not known."""

    MAX_DIMS = 8

    def __init__(self, shape: Iterable[int] = ()) -> None:
        super().__init__(sizes("a shape", shape))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        return tuple(self)[index]

    def __repr__(self) -> str:
        return repr(tuple(self))


class Dims2(Dims):
    """Takes its sizes one by one, or as a sequence."""

    def __init__(self, *shape: Any) -> None:
        super().__init__(shape[0] if len(shape) == 1 else shape)


Dims3 = Dims4 = DimsHW = DimsCHW = DimsNCHW = Dims2


def volume(iterable: Iterable[int]) -> int:
    return math.prod(iterable)


class IHostMemory(bytes, Resource):
    dtype = DataType.INT8

    @property
    def nbytes(self) -> int:
        return len(self)


def as_bytes(what: str, buffer: Any) -> bytes:
    if type(buffer) is bytes:
        return buffer
    try:
        return memoryview(buffer).tobytes()
    except TypeError:
        _arguments.refuse(what, "bytes or another buffer", buffer)


def address_of(what: str, value: Any) -> int:
    """From an int, or from what PyCUDA, cuda-python and ctypes have in its place."""
    number = value if hasattr(value, "__int__") else getattr(value, "value", value)
    if number is None:
        return 0
    is_integer = hasattr(number, "__int__") and not isinstance(number, float)
    if not is_integer or getattr(number, "ndim", 0) > 0 or not 0 <= int(number) < 1 << 64:
        _arguments.refuse(what, "an address, such as tensor.data_ptr() or array.ctypes.data", value)
    return int(number)
