"""TensorRT reports a failure to a logger, and then returns None or False."""

from __future__ import annotations

import functools
import logging
import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

from conrod import _arguments
from conrod._native import Error
from conrod.tensorrt._common import Resource
from conrod.tensorrt._enums import Severity as _Severity

_P = ParamSpec("_P")
_Result = TypeVar("_Result")
_Failure = TypeVar("_Failure")


class ILogger(Resource):
    Severity = _Severity
    INTERNAL_ERROR, ERROR, WARNING, INFO, VERBOSE = _Severity

    def log(self, severity: _Severity, msg: str) -> None:
        raise NotImplementedError("a logger must define log(severity, msg)")


class Logger(ILogger):
    min_severity = _Severity.WARNING

    def __init__(self, min_severity: _Severity = _Severity.WARNING) -> None:
        self.min_severity = min_severity

    def log(self, severity: _Severity, msg: str) -> None:
        if severity <= self.min_severity:
            print(f"[Conrod] [{'FEWIV'[severity]}] {msg}", file=sys.stderr)


def checked(logger: object) -> ILogger:
    if not isinstance(logger, ILogger):
        _arguments.refuse("logger", "a trt.Logger or trt.ILogger", logger)
    return logger


_listening: ContextVar[ILogger | None] = ContextVar("listening", default=None)


def _divert(record: logging.LogRecord) -> bool:
    """Gives Conrod's own notes to the logger of the call that is under way."""
    logger = _listening.get()
    if logger is None:
        return True
    severity = _Severity.WARNING if record.levelno >= logging.WARNING else _Severity.INFO
    token = _listening.set(None)  # that logger may itself write to this one
    try:
        logger.log(severity, record.getMessage())
    finally:
        _listening.reset(token)
    return False


logging.getLogger("conrod").addFilter(_divert)


def failing_with(
    failure: _Failure,
) -> Callable[[Callable[_P, _Result]], Callable[_P, _Result | _Failure]]:
    """Makes a method log its `Error` to `self.logger`, and return `failure`."""

    def decorate(method: Callable[_P, _Result]) -> Callable[_P, _Result | _Failure]:
        @functools.wraps(method)
        def call(*arguments: _P.args, **keywords: _P.kwargs) -> _Result | _Failure:
            owner: Any = arguments[0]
            token = _listening.set(owner.logger)
            try:
                return method(*arguments, **keywords)
            except Error as error:
                owner.logger.log(_Severity.ERROR, str(error))
                return failure
            finally:
                _listening.reset(token)

        return call

    return decorate
