"""Other libraries' tensors to and from native ones, by the DLPack protocol."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from conrod import _arguments, _native, _numpy
from conrod._native import Error

_CUDA_DEVICE_TYPES = (2, 13)
_DEFAULT_STREAM = 1  # the protocol forbids CUDA's other name for it, 0
_NO_SYNCHRONISATION = -1


class _ExportError(Error, BufferError):
    """The protocol asks for a BufferError."""


def _capsule(producer: Any, stream: int) -> object:
    on_gpu = producer.__dlpack_device__()[0] in _CUDA_DEVICE_TYPES
    ordering = {"stream": stream or _DEFAULT_STREAM} if on_gpu else {}
    try:
        return producer.__dlpack__(max_version=(1, 1), **ordering)
    except TypeError:  # a producer from before versioned capsules
        return producer.__dlpack__(**ordering)


def share(producer: Any, stream: int, *, for_writing: bool) -> _native.Tensor | None:
    """The producer's elements, ready for work on `stream`, unless they cannot be used in place."""
    if tensor := _native.from_exchange(producer, stream, for_writing):
        return tensor
    if getattr(producer, "requires_grad", False):
        producer = producer.detach()
    return _native.from_capsule(_capsule(producer, stream), for_writing)


def to_tensor(producer: Any, stream: int) -> _native.Tensor:
    if tensor := share(producer, stream, for_writing=False):
        return tensor
    # Strided memory on the GPU: PyTorch's `contiguous` and CuPy's `copy` both give row-major order.
    compact = getattr(producer, "contiguous", None) or getattr(producer, "copy", None)
    if compact and (tensor := share(compact(), stream, for_writing=False)):
        return tensor
    raise Error("it is not contiguous\n  copy it into row-major order first")


class Tensor:
    """An output, for `torch.from_dlpack`, `cupy.from_dlpack` and their like."""

    __slots__ = ("_tensor",)

    def __init__(self, tensor: _native.Tensor) -> None:
        self._tensor = tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._tensor.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return _numpy.dtype_named(self._tensor.dtype)

    def __repr__(self) -> str:
        place = "cpu" if self._tensor.on_host else f"cuda:{self.__dlpack_device__()[1]}"
        return f"<conrod tensor {self._tensor.dtype}{self._tensor.shape} on {place}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        array = _numpy.from_tensor(self._tensor)
        return np.array(array, dtype) if copy else np.asarray(array, dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor.dlpack_device()

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        tensor = self._tensor
        moves = dl_device is not None and tuple(dl_device) != tensor.dlpack_device()
        if moves or (copy and not tensor.on_host):
            raise _ExportError(f"{self!r} can only be shared where it is\n  take it, then copy it")
        if not tensor.on_host and stream != _NO_SYNCHRONISATION:
            tensor.hand_over(_arguments.stream(stream or 0))
        versioned = max_version is not None and max_version[0] >= 1
        return (tensor.clone() if copy else tensor).capsule(versioned)


def from_tensor(tensor: _native.Tensor) -> Tensor | NDArray[Any]:
    """DLPack has no strings, so those are numpy's."""
    return _numpy.from_tensor(tensor) if tensor.dtype == "string" else Tensor(tensor)
