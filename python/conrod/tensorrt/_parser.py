"""The parser that fills a network, and its errors."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

from conrod import _arguments
from conrod._native import Error
from conrod._native import tensorrt as native
from conrod.tensorrt._common import Resource, as_bytes
from conrod.tensorrt._enums import ErrorCode, OnnxParserFlag
from conrod.tensorrt._logger import ILogger, checked
from conrod.tensorrt._network import INetworkDefinition


class ParserError:
    def __init__(self, code: ErrorCode, text: str, refusal: native.Refusal | None = None) -> None:
        self._code = code
        self._text = text
        self._refusal = refusal

    def code(self) -> ErrorCode:
        return self._code

    def desc(self) -> str:
        return self._text

    def file(self) -> str:
        return "conrod"

    def line(self) -> int:
        return 0

    def func(self) -> str:
        return "parse"

    def node(self) -> int:
        return self._refusal.layer if self._refusal else -1

    def node_name(self) -> str:
        return self._refusal.node if self._refusal else ""

    def node_operator(self) -> str:
        return self._refusal.op_type if self._refusal else ""

    def local_function_stack(self) -> list[str]:
        return self._refusal.path if self._refusal else []

    def local_function_stack_size(self) -> int:
        return len(self.local_function_stack())

    def __repr__(self) -> str:
        name, operator = (repr(text)[1:-1] for text in (self.node_name(), self.node_operator()))
        return (
            f"In node {self.node()} with name: {name} and operator: {operator} "
            f"({self.func()}): {self._code.name}: {self._text}"
        )


def _error_for(refusal: native.Refusal) -> ParserError:
    invalid = ErrorCode.INVALID_NODE if refusal.layer >= 0 else ErrorCode.INVALID_GRAPH
    code = ErrorCode.UNSUPPORTED_NODE if refusal.is_unknown_operator else invalid
    return ParserError(code, refusal.text, refusal)


def _file_holding(content: bytes) -> bytes | None:
    """The file in the working folder that these bytes were read from."""
    with contextlib.suppress(OSError):
        for path in Path().iterdir():
            is_alike = path.is_file() and path.stat().st_size == len(content)
            if is_alike and path.read_bytes() == content:
                return bytes(path)
    return None


def _read(content: bytes | None, path: bytes | None) -> native.Network:
    """Without a path, TensorRT looks for a model's external weights in the working folder."""
    try:
        return native.parse(content, path)
    except Error:
        if path or not content or not (path := _file_holding(content)):
            raise
    return native.parse(None, path)


class OnnxParser(Resource):
    def __init__(self, network: INetworkDefinition, logger: ILogger) -> None:
        if not isinstance(network, INetworkDefinition):
            _arguments.refuse("network", "what builder.create_network gives", network)
        self._network = network
        self._logger = checked(logger)
        self._errors: list[ParserError] = []
        self.flags = 1 << OnnxParserFlag.NATIVE_INSTANCENORM

    def parse(self, model: Any, path: Any = None) -> bool:
        """`path` is the model's file, and is needed if its weights lie beside that."""
        return self._parse(as_bytes("model", model), _arguments.path(path) if path else None)

    def parse_from_file(self, model: Any) -> bool:
        return self._parse(None, _arguments.path(model))

    def supports_model_v2(self, model: Any, path: Any = None) -> bool:
        """It fills the network too, as TensorRT's does."""
        return self.parse(model, path)

    def supports_model(
        self, model: Any, path: Any = None
    ) -> tuple[bool, list[tuple[list[int], bool]]]:
        """A model is had whole or not at all, so its nodes are one subgraph or none."""
        whole = self.parse(model, path)
        return whole, [(self.get_subgraph_nodes(0), True)] if whole else []

    @property
    def num_subgraphs(self) -> int:
        return int(self._network._parsed is not None and self._network._failure is None)

    def is_subgraph_supported(self, index: int) -> bool:
        return 0 <= index < self.num_subgraphs

    def get_subgraph_nodes(self, index: int) -> list[int]:
        return list(range(len(self._network))) if self.is_subgraph_supported(index) else []

    def _parse(self, content: bytes | None, path: bytes | None) -> bool:
        try:
            parsed = _read(content, path)
            errors = [_error_for(refusal) for refusal in parsed.refusals]
            if not errors:
                self._network._fill(parsed)
                return True
        except (Error, UnicodeDecodeError) as error:
            errors = [ParserError(ErrorCode.MODEL_DESERIALIZE_FAILED, str(error))]
        self._errors += errors
        self._network._failure = "\n".join(map(str, errors))
        self._logger.log(ILogger.ERROR, self._network._failure)
        return False

    @property
    def num_errors(self) -> int:
        return len(self._errors)

    def get_error(self, index: int) -> ParserError | None:
        return self._errors[index] if 0 <= index < len(self._errors) else None

    def clear_errors(self) -> None:
        self._errors.clear()

    def supports_operator(self, op_name: str) -> bool:
        return native.has_operator(_arguments.text("op_name", op_name))

    def get_used_vc_plugin_libraries(self) -> list[str]:
        return []

    def set_builder_config(self, config: object) -> bool:
        return True

    def get_flag(self, flag: OnnxParserFlag) -> bool:
        return bool(self.flags >> flag & 1)

    def set_flag(self, flag: OnnxParserFlag) -> None:
        self.flags |= 1 << flag

    def clear_flag(self, flag: OnnxParserFlag) -> None:
        self.flags &= ~(1 << flag)
