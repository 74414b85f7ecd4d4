"""Custom operators: Python functions, and shared libraries."""

from __future__ import annotations

import inspect
import os
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from conrod import _arguments, _dlpack, _native, _numpy
from conrod._native import Error, plugin

_Function = TypeVar("_Function", bound=Callable[..., Any])
# These only tell TensorRT which plugin to take.
_OPTIONAL_ATTRIBUTES = ("plugin_version", "plugin_namespace")


def operator(name: str, signature: str, device: str = "cpu") -> Callable[[_Function], _Function]:
    """Makes a function the kernel of a custom operator, for engines built or loaded afterwards.

    It gets the node's inputs in order and its attributes by name, and returns an array or a tuple
    of arrays.

    Args:
        name: "domain::Type", or "Type" for any domain.
        signature: Types and shapes, as in "T[n,c], int64[n] -> T[n,2*c]".
        device: With "cpu" the function works on numpy arrays, and serves engines on any device.
            With "cuda" it works on DLPack tensors, and a parameter `stream` gets the run's stream.
    """
    name, signature = _arguments.text("name", name), _arguments.text("signature", signature)
    if device not in ("cpu", "cuda"):
        _arguments.refuse("device", '"cpu" or "cuda"', device)

    def define(function: _Function) -> _Function:
        if not callable(function):
            _arguments.refuse("an operator", "a function", function)
        plugin.define(name, signature, partial(_bind, function, device), device == "cuda")
        return function

    return define


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Defines the operators of a shared library, for engines built or loaded afterwards."""
    plugin.load(_arguments.path(path))


def get_include() -> str:
    """The folder to give the compiler, for a plugin that includes <conrod/plugin.h>."""
    return os.path.join(os.path.dirname(__file__), "include")


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except (TypeError, ValueError):  # some built-in functions do not tell
        return {}


def _bind(
    function: Callable[..., Any], device: str, attributes: dict[str, tuple[_native.Tensor, bool]]
) -> Callable[[list[_native.Tensor], Any], list[_native.Tensor]]:
    """One node's kernel."""
    parameters = _parameters(function)
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    keywords = {}
    for name, (tensor, is_tensor) in attributes.items():
        if name in parameters or takes_any:
            keywords[name] = _read_only(tensor) if is_tensor else _read_only(tensor).tolist()
        elif name not in _OPTIONAL_ATTRIBUTES:
            raise Error(
                f"its plugin does not take the attribute {name!r}\n"
                "  give the function a parameter of that name"
            )
    bound = partial(function, **keywords)
    if device == "cpu":
        return partial(_run_on_host, bound)
    return partial(_run_on_device, bound, "stream" in parameters)


def _read_only(tensor: _native.Tensor) -> NDArray[Any]:
    """The memory may be a weight, or the caller's."""
    array = _numpy.from_tensor(tensor)
    array.flags.writeable = False
    return array


def _results(
    work: Callable[[], Any], take: Callable[[Any], _native.Tensor]
) -> list[_native.Tensor]:
    try:
        results = work()
        if results is None:
            raise Error("it returned None")
        return [
            take(each) for each in (results if isinstance(results, tuple | list) else [results])
        ]
    except Exception as error:
        lines = [f"its plugin failed: {type(error).__name__}: {error}"]
        for frame in traceback.extract_tb(error.__traceback__):
            if os.path.dirname(frame.filename) != os.path.dirname(__file__):
                lines.append(f"  in {frame.name}, {frame.filename} line {frame.lineno}")
        raise Error("\n".join(lines).encode(errors="backslashreplace").decode()) from error


def _host_copy(result: Any) -> _native.Tensor:
    """A copy, since the function may write to its array again while the engine still reads it."""
    if hasattr(result, "__dlpack__") and not isinstance(result, np.ndarray):
        result = _numpy.from_tensor(_dlpack.to_tensor(result, 0))
    return _numpy.to_tensor(np.asarray(result)).clone()


def _run_on_host(
    function: Callable[..., Any], inputs: list[_native.Tensor], _queue: None
) -> list[_native.Tensor]:
    return _results(partial(function, *map(_read_only, inputs)), _host_copy)


class _DeviceInput(_dlpack.Tensor):
    """A tensor in the middle of a run. It tells the run of each stream that takes it."""

    __slots__ = ("_taken_on",)

    def __init__(self, tensor: _native.Tensor, taken_on: Callable[[int], None]) -> None:
        super().__init__(tensor)
        self._taken_on = taken_on

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        if stream != -1:
            self._taken_on(_arguments.stream(stream or 0))
        return super().__dlpack__(stream=-1, **options)


def _run_on_device(
    function: Callable[..., Any],
    takes_stream: bool,
    inputs: list[_native.Tensor],
    queue: plugin.Queue,
) -> list[_native.Tensor]:
    stream = _arguments.stream(queue.stream)
    others: set[int] = set()
    running = True

    def taken_on(consumer: int) -> None:
        if not running:
            raise Error(
                "an operator's input lasts only until its function returns\n  copy it there"
            )
        if consumer != stream and consumer not in others:
            others.add(consumer)
            queue.order(stream, consumer)

    def work() -> Any:
        tensors = (_DeviceInput(tensor, taken_on) for tensor in inputs)
        try:
            return function(*tensors, **({"stream": stream} if takes_stream else {}))
        finally:
            for other in others:
                queue.order(other, stream)

    try:
        return _results(work, lambda result: queue.copy(_dlpack.to_tensor(result, stream)))
    finally:
        running = False
        # The results' memory goes back to their library, which may use it again on those streams.
        for other in others:
            queue.order(stream, other)
