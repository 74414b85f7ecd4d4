"""ONNX's standard backend interface. It needs the `onnx` package.

import conrod.backend

(scores,) = conrod.backend.prepare(onnx.load("model.onnx"), "CUDA").run([image])
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

import conrod

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]


class BackendRep(base.BackendRep):
    """An engine that takes and gives its values in the model's order."""

    def __init__(self, engine: conrod.Engine, input_names: list[str]) -> None:
        self._engine = engine
        self._input_names = input_names

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a list, a dict by name, or one array. Outputs can be indexed by name too."""
        if not isinstance(inputs, Mapping):
            values = [inputs] if isinstance(inputs, np.ndarray | np.generic) else list(inputs)
            if len(values) != len(self._input_names):
                raise conrod.Error(
                    f"the model takes {len(self._input_names)} inputs, not {len(values)}\n"
                    f"  give, in this order: {', '.join(map(repr, self._input_names))}"
                )
            inputs = dict(zip(self._input_names, values, strict=True))
        outputs = self._engine.run(inputs, **kwargs)
        return base.namedtupledict("Outputs", list(outputs))(*outputs.values())


class Backend(base.Backend):
    """Devices are "CPU", "CUDA" or "CUDA:1". Other keywords are those of `conrod.build`."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        # ONNX's test runner passes its own settings along with the backend's.
        options = {key: kwargs[key] for key in ("precision", "shapes", "threads") if key in kwargs}
        engine = conrod.build(model, device.lower(), **options)
        weights = {tensor.name for tensor in model.graph.initializer}
        weights |= {tensor.values.name for tensor in model.graph.sparse_initializer}
        return BackendRep(engine, [i.name for i in model.graph.input if i.name not in weights])

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """`opset_version` is by default the newest."""
        names = [name for name in node.input if name]
        feed = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs, strict=True))
        graph = helper.make_graph(
            [node],
            node.op_type,
            [helper.make_empty_tensor_value_info(name) for name in feed],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        opset = helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        return cls.run_model(
            helper.make_model(graph, opset_imports=[opset]), feed, device, **kwargs
        )

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return _can_build_on(device)


@cache
def _can_build_on(device: str) -> bool:
    value = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1])
    graph = helper.make_graph([], "probe", [value], [value])
    try:
        Backend.prepare(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), device
        )
    except conrod.Error:
        return False
    return True


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
