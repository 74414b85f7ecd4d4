"""A parsed model, with the changes that a script makes to its inputs and outputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, TypeVar

from conrod import _arguments
from conrod._native import Error
from conrod._native import tensorrt as native
from conrod.tensorrt._common import Resource, UnavailableError, by_layers
from conrod.tensorrt._enums import NetworkDefinitionCreationFlag
from conrod.tensorrt._layers import ILayer, ITensor

_Item = TypeVar("_Item")


class INetworkDefinition(Resource):
    has_implicit_batch_dimension = False

    def __init__(self, builder: Any, flags: int) -> None:
        self.builder = builder
        self.flags = flags
        self.name = "Unnamed Network 0"
        self._parsed: native.Network | None = None
        self._failure: str | None = None
        self._types: dict[str, native.Type] | None = None
        self._tensors: dict[str, ITensor] = {}
        self._shape_tensors: set[str] = set()
        self._layers: list[ILayer] = []
        self._inputs: list[ITensor] = []
        self._outputs: list[ITensor] = []

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("add_"):
            raise by_layers(name)
        if name.endswith("mark_debug"):
            raise UnavailableError("there are no debug tensors\n  use mark_output")
        raise AttributeError(f"Conrod's INetworkDefinition has no {name!r}")

    def _fill(self, parsed: native.Network) -> None:
        if self._parsed is not None:
            raise Error("the network holds a model already\n  create a network for each model")
        self._types = parsed.types
        self._shape_tensors = parsed.shape_tensors
        self._layers = [ILayer(self, node) for node in parsed.layers]
        self._inputs = [self._tensor(each.name) for each in parsed.inputs]
        self._outputs = [*{self._tensor(each.name): None for each in parsed.outputs}]
        self._parsed, self._failure, self.name = parsed, None, parsed.name

    def _model(self) -> native.Network:
        """Raises, since a script that passed over a failed parse would pass over a None too."""
        if self._failure is not None:
            raise Error(
                f"the network is not whole, because its model did not parse:\n{self._failure}"
            )
        if self._parsed is None:
            raise Error(
                "the network is empty\n  fill it with trt.OnnxParser(network, logger).parse"
            )
        return self._parsed

    def _tensor(self, name: str) -> ITensor:
        if name not in self._tensors:
            self._tensors[name] = ITensor(self, name)
        return self._tensors[name]

    def _forget_types(self) -> None:
        self._types = None

    def _type_of(self, name: str) -> tuple[str | None, list[int] | None]:
        if self._types is None:
            shapes = {t._own_name: t._shape for t in self._inputs if t._shape is not None}
            self._types = self._model().types_with(shapes)
        found = self._types.get(name)
        return (found.dtype, found.shape) if found else (None, None)

    def _terminals(self) -> tuple[list[native.Terminal], list[native.Terminal]]:
        return [t._terminal() for t in self._inputs], [t._terminal() for t in self._outputs]

    def _item(self, items: Sequence[_Item], index: int) -> _Item | None:
        self._model()
        return items[index] if 0 <= index < len(items) else None

    def get_flag(self, flag: NetworkDefinitionCreationFlag) -> bool:
        return bool(self.flags >> flag & 1)

    @property
    def num_inputs(self) -> int:
        return len(self._inputs)

    @property
    def num_outputs(self) -> int:
        return len(self._outputs)

    @property
    def num_layers(self) -> int:
        return len(self._layers)

    def get_input(self, index: int) -> ITensor | None:
        return self._item(self._inputs, index)

    def get_output(self, index: int) -> ITensor | None:
        return self._item(self._outputs, index)

    def get_layer(self, index: int) -> ILayer | None:
        return self._item(self._layers, index)

    def __len__(self) -> int:
        return len(self._layers)

    def __getitem__(self, index: int) -> ILayer:
        return self._layers[index]

    def __iter__(self) -> Iterator[ILayer]:
        return iter(self._layers)

    def mark_output(self, tensor: ITensor) -> None:
        if not isinstance(tensor, ITensor) or tensor._network is not self:
            _arguments.refuse("the output", "a tensor of this network", tensor)
        if tensor not in self._outputs:
            self._outputs.append(tensor)

    def unmark_output(self, tensor: ITensor) -> None:
        self._outputs = [output for output in self._outputs if output is not tensor]
