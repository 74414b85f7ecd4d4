"""The layers that scripts look into, by assigning `__class__`, to choose which to keep in fp32."""

from __future__ import annotations

from typing import ClassVar

from conrod._native import Error
from conrod.tensorrt._common import by_layers
from conrod.tensorrt._enums import Choice, ElementWiseOperation, ReduceOperation, UnaryOperation
from conrod.tensorrt._layers import ILayer

# The operators whose name in capitals is not their operation's. One that TensorRT spells in several
# layers has its main one.
_OPERATIONS = {
    "Add": "SUM",
    "GlobalAveragePool": "AVG",
    "GlobalMaxPool": "MAX",
    "GreaterOrEqual": "GREATER",
    "LessOrEqual": "LESS",
    "Mean": "SUM",
    "Mod": "FLOOR_DIV",
    "Mul": "PROD",
    "Reciprocal": "RECIP",
    "ReduceL1": "SUM",
    "ReduceL2": "SUM",
    "ReduceMean": "AVG",
}


class _OperatingLayer(ILayer):
    __slots__ = ()
    _choices: ClassVar[type[Choice]]

    @property
    def op(self) -> Choice:
        operator = self._node.op_type
        name = _OPERATIONS.get(operator, operator.removeprefix("Reduce").upper())
        if name not in self._choices.__members__:
            raise Error(f"{self!r} is no {type(self).__name__}\n  look at its `type` first")
        return self._choices[name]

    @op.setter
    def op(self, value: Choice) -> None:
        raise by_layers("assigning op")


class IElementWiseLayer(_OperatingLayer):
    __slots__ = ()
    _choices = ElementWiseOperation


class IReduceLayer(_OperatingLayer):
    __slots__ = ()
    _choices = ReduceOperation


class IUnaryLayer(_OperatingLayer):
    __slots__ = ()
    _choices = UnaryOperation
