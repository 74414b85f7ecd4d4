"""One run: its arguments on the way in, and its results on the way out."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from conrod import _dlpack, _native, _numpy
from conrod._native import Error


class Port(NamedTuple):
    """An input or an output of the model."""

    name: str
    type: str
    dtype: str | None
    is_sequence: bool


def _is_foreign(value: object) -> bool:
    return not isinstance(value, np.ndarray | np.generic) and hasattr(value, "__dlpack__")


class Call:
    """Converts values, and learns from their kinds how to run and what to give back."""

    __slots__ = ("_ready_on", "_stream", "_takes_dlpack", "_takes_gpu", "_takes_numpy")

    def __init__(self, stream: int | None) -> None:
        self._stream = stream
        # A run without a stream starts after the work on the default stream.
        self._ready_on = stream or 0
        self._takes_numpy = self._takes_dlpack = self._takes_gpu = False

    def run(
        self,
        engine: _native.Engine,
        inputs: list[tuple[Port, Any]],
        outputs: Sequence[str],
        buffers: Mapping[str, Any],
        timeout: float | None,
        is_cancelled: Callable[[], bool] | None,
    ) -> dict[str, Any]:
        data = [self._datum(port, value) for port, value in inputs]
        into = [self._destination(name, buffers.get(name)) for name in outputs] if buffers else []
        on_device = self._takes_gpu or (self._stream is not None and not self._takes_numpy)
        results = engine.run(data, self._stream, on_device, into, timeout, is_cancelled)

        convert = _dlpack.from_tensor if on_device or self._takes_dlpack else _numpy.from_tensor
        return {
            name: buffers[name] if buffers.get(name) is not None else _result(result, convert)
            for name, result in zip(outputs, results, strict=True)
        }

    def _datum(self, port: Port, value: Any) -> _native.Tensor | list[_native.Tensor] | None:
        try:
            if port.is_sequence and isinstance(value, list | tuple):
                return [self._tensor(port, item) for item in value]
            return None if value is None else self._tensor(port, value)
        except Exception as error:
            raise Error(f"input {port.name!r} cannot be used: {error}") from error

    def _tensor(self, port: Port, value: Any) -> _native.Tensor:
        if not _is_foreign(value):
            self._takes_numpy = True
            return _numpy.to_tensor(_numpy.as_array(value, port.dtype))
        tensor = _dlpack.to_tensor(value, self._ready_on)
        self._takes_dlpack = True
        self._takes_gpu |= not tensor.on_host
        return tensor

    def _destination(self, name: str, buffer: Any) -> _native.Tensor | None:
        if buffer is None:
            return None
        tensor = None
        try:
            if isinstance(buffer, np.ndarray):
                tensor = _numpy.to_destination(buffer)
            elif _is_foreign(buffer):
                tensor = _dlpack.share(buffer, self._ready_on, for_writing=True)
        except Exception as error:
            raise Error(f"the buffer for output {name!r} cannot be used: {error}") from error
        if tensor is None:
            raise Error(
                f"the buffer for output {name!r} cannot be written in place\n"
                "  give a writable, contiguous array of numbers, in this machine's byte order"
            )
        return tensor


def _result(
    datum: _native.Tensor | list[_native.Tensor] | None, convert: Callable[[_native.Tensor], Any]
) -> Any:
    if isinstance(datum, list):
        return [convert(item) for item in datum]
    return None if datum is None else convert(datum)
