"""An engine in the shape of ONNX Runtime's session, which many tools accept."""

from __future__ import annotations

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from conrod import _arguments, _native
from conrod._engine import Engine, build, load
from conrod._native import session

_CPU = "CPUExecutionProvider"
_CUDA = "CUDAExecutionProvider"
_TENSORRT = "TensorrtExecutionProvider"
_ON = ("true", "1")
_ELEMENTS = {"float32": "float", "float64": "double"}


@dataclass
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass
class ModelMetadata:
    producer_name: str
    graph_name: str
    custom_metadata_map: dict[str, str]


def _describe(port: _native.Port) -> NodeArg:
    dtype = port.dtype or "undefined"
    kind = f"tensor({_ELEMENTS.get(dtype, dtype.replace('_', ''))})"
    kind = f"seq({kind})" if port.is_sequence else kind
    kind = f"optional({kind})" if session.is_optional(port) else kind
    return NodeArg(port.name, kind, [] if port.is_sequence else session.sizes(port))


def _chosen(
    providers: Sequence[Any], options: Sequence[Mapping[str, Any]]
) -> tuple[str, Mapping[str, Any]]:
    """The first provider that is the CPU's or a GPU's, and its settings."""
    for index, provider in enumerate(providers):
        name, settings = (provider, {}) if isinstance(provider, str) else provider
        if name in (_CPU, _CUDA, _TENSORRT):
            return name, options[index] if index < len(options) else settings
    return _CUDA, {}


def _device_for(provider: str, settings: Mapping[str, Any]) -> str:
    """A GPU's provider may fall back on the CPU, as in ONNX Runtime, unless it names its card."""
    card = int(settings.get("device_id", 0))
    return "cpu" if provider == _CPU else f"cuda:{card}" if card else "auto"


def _precision_for(settings: Mapping[str, Any]) -> str | None:
    asked = (p for p in ("fp16", "bf16") if str(settings.get(f"trt_{p}_enable")).lower() in _ON)
    return next(asked, None)


class InferenceSession:
    """`onnxruntime.InferenceSession`, for a model, an engine file or an `Engine`.

    Of `sess_options` it reads `intra_op_num_threads`, and of `providers` the first that is the
    CPU's or a GPU's, with its `device_id`, `trt_fp16_enable` and `trt_bf16_enable`. Other keywords
    go to `conrod.build`, or to `conrod.load` for an engine file.
    """

    __module__ = "conrod"

    def __init__(
        self,
        path_or_bytes: Any,
        sess_options: Any = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **options: Any,
    ) -> None:
        if isinstance(path_or_bytes, Engine):
            if options:
                raise _native.Error(
                    f"the engine is built already\n  leave out {', '.join(options)}"
                )
            self._engine = path_or_bytes
            return
        if isinstance(providers, str):
            _arguments.refuse("providers", "a list", providers)
        provider, settings = _chosen(providers or (), provider_options or ())
        options.setdefault("device", _device_for(provider, settings))
        options.setdefault("threads", getattr(sess_options, "intra_op_num_threads", 0) or None)
        is_path = isinstance(path_or_bytes, str | os.PathLike)
        is_built = is_path and session.is_engine_file(_arguments.path(path_or_bytes))
        maker: Any = load if is_built else build
        if unknown := options.keys() - inspect.signature(maker).parameters.keys():
            raise _native.Error(
                f"conrod.{maker.__name__} does not take {min(unknown)!r}\n  leave it out"
            )
        if not is_built:
            options.setdefault("precision", _precision_for(settings))
        self._engine = maker(path_or_bytes, **options)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """The outputs that are named, in that order, or with no names all of them."""
        if isinstance(output_names, str | Mapping):
            _arguments.refuse("output_names", "a list of names, or None", output_names)
        for name in output_names or ():
            self._engine._engine.check_output_name(_arguments.text("each output's name", name))
        outputs = self._engine.run(input_feed)
        return [outputs[name] for name in output_names or self._engine._output_order]

    def get_inputs(self) -> list[NodeArg]:
        return [_describe(port) for port in self._engine._engine.inputs()]

    def get_outputs(self) -> list[NodeArg]:
        return [_describe(port) for port in self._engine._engine.outputs()]

    def get_providers(self) -> list[str]:
        return [_CPU] if self._engine.device == "cpu" else [_CUDA, _CPU]

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(*session.about(self._engine._engine))
