"""Calibrators, which give int8 its ranges."""

from __future__ import annotations

import ctypes
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from conrod import _arguments
from conrod._native import Error
from conrod._native import tensorrt as native
from conrod.tensorrt._common import address_of, as_bytes
from conrod.tensorrt._enums import CalibrationAlgoType
from conrod.tensorrt._network import INetworkDefinition

# The name in a cache's first line, and Conrod's method.
_ALGORITHMS = {
    CalibrationAlgoType.LEGACY_CALIBRATION: ("LegacyCalibration", "percentile"),
    CalibrationAlgoType.ENTROPY_CALIBRATION: ("EntropyCalibration", "entropy"),
    CalibrationAlgoType.ENTROPY_CALIBRATION_2: ("EntropyCalibration2", "entropy"),
    CalibrationAlgoType.MINMAX_CALIBRATION: ("MinMaxCalibration", "minmax"),
}


class IInt8Calibrator:
    _algorithm = CalibrationAlgoType.ENTROPY_CALIBRATION_2

    def get_algorithm(self) -> CalibrationAlgoType:
        return self._algorithm

    def get_batch_size(self) -> int:
        return 1

    def get_batch(self, names: list[str]) -> Sequence[Any] | None:
        raise NotImplementedError("a calibrator must define get_batch")

    def read_calibration_cache(self) -> Any:
        return None

    def write_calibration_cache(self, cache: memoryview) -> None:
        pass


class IInt8EntropyCalibrator2(IInt8Calibrator):
    pass


class IInt8EntropyCalibrator(IInt8Calibrator):
    _algorithm = CalibrationAlgoType.ENTROPY_CALIBRATION


class IInt8MinMaxCalibrator(IInt8Calibrator):
    _algorithm = CalibrationAlgoType.MINMAX_CALIBRATION


class IInt8LegacyCalibrator(IInt8Calibrator):
    _algorithm = CalibrationAlgoType.LEGACY_CALIBRATION


def _needs(method: Callable[..., Any], count: int) -> bool:
    """Release 5.0 passed each method one argument more, as its C++ did."""
    try:
        inspect.signature(method).bind(*range(count - 1))
    except TypeError:
        return True
    return False


def _read_cache(calibrator: Any) -> bytes:
    read = calibrator.read_calibration_cache
    cache = read(0) if _needs(read, 1) else read()
    return b"" if cache is None else as_bytes("the calibration cache", cache)


def _write_cache(calibrator: Any, cache: bytes) -> None:
    write = calibrator.write_calibration_cache
    if not _needs(write, 2):
        write(memoryview(cache))
        return
    kind = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p)
    write(kind(("PyCapsule_New", ctypes.pythonapi))(cache, None, None), len(cache))


def _get_batch(calibrator: Any, names: list[str]) -> list[int]:
    get = calibrator.get_batch
    given = get([0] * len(names), names) if _needs(get, 2) else get(names)
    return [address_of("each item that get_batch gives", each) for each in given or ()]


def _batch_shapes(
    network: INetworkDefinition, usual: Mapping[str, Sequence[int]], batch: int
) -> dict[str, Sequence[int]]:
    shapes: dict[str, Sequence[int]] = {}
    for tensor in network._inputs:
        own = [batch if (axis, size) == (0, -1) else size for axis, size in enumerate(tensor.shape)]
        shapes[tensor.name] = usual.get(tensor.name, own)
        if -1 in shapes[tensor.name]:
            raise Error(
                f"the shape of {tensor.name!r} for calibration is not known: {tensor.shape}\n"
                "  give it with config.set_calibration_profile"
            )
    return shapes


def calibration_cache(
    calibrator: IInt8Calibrator,
    network: INetworkDefinition,
    usual: Mapping[str, Sequence[int]],
    *,
    implicit_batch: bool,
) -> bytes:
    """The calibrator's own cache, or a fresh one from its batches, which it is then given."""
    if cache := _read_cache(calibrator):
        return cache

    batch = _arguments.integer("the calibrator's batch size", calibrator.get_batch_size(), 31)
    shapes = _batch_shapes(network, usual, 1 if implicit_batch else batch)
    raised: list[BaseException] = []

    def next_batch() -> list[int]:
        try:
            return _get_batch(calibrator, list(shapes))
        except BaseException as exception:  # it cannot pass through the native code
            raised.append(exception)
            return []

    algorithm, method = _ALGORITHMS[calibrator.get_algorithm()]
    samples = batch if implicit_batch else 1
    try:
        fresh = native.calibrate(
            network._model(), *network._terminals(), shapes, samples, next_batch, method, algorithm
        )
    finally:
        if raised:
            raise raised[0]
    if fresh:
        _write_cache(calibrator, fresh)
    return fresh
