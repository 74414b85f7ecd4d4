"""The tensors and layers of a parsed network."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from conrod import _arguments
from conrod._native import Error
from conrod._native import tensorrt as native
from conrod.tensorrt._common import Dims, by_layers, sizes
from conrod.tensorrt._enums import (
    DataType,
    LayerType,
    TensorFormat,
    TensorLocation,
    data_type,
    name_of,
)

if TYPE_CHECKING:
    from conrod.tensorrt._network import INetworkDefinition

_OPERATORS = {
    "ACTIVATION": "Celu Clip Elu Gelu HardSigmoid HardSwish LeakyRelu Mish Relu Selu Sigmoid "
    "Softplus Softsign Tanh ThresholdedRelu",
    "CAST": "Cast CastLike",
    "CONCATENATION": "Concat",
    "CONDITIONAL_OUTPUT": "If",
    "CONSTANT": "Constant",
    "CONVOLUTION": "Conv",
    "CUMULATIVE": "CumSum",
    "DECONVOLUTION": "ConvTranspose",
    "DEQUANTIZE": "DequantizeLinear",
    "EINSUM": "Einsum",
    "ELEMENTWISE": "Add And Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mod Mul "
    "Or Pow Sub Sum Xor",
    "FILL": "ConstantOfShape RandomNormal RandomUniform Range",
    "GATHER": "Gather GatherElements GatherND",
    "GRID_SAMPLE": "GridSample",
    "IDENTITY": "Dropout Identity",
    "LOOP_OUTPUT": "GRU LSTM Loop RNN Scan",
    "LRN": "LRN",
    "MATRIX_MULTIPLY": "Gemm MatMul",
    "NMS": "NonMaxSuppression",
    "NON_ZERO": "NonZero",
    "NORMALIZATION": "GroupNormalization InstanceNormalization LayerNormalization",
    "ONE_HOT": "OneHot",
    "PARAMETRIC_RELU": "PRelu",
    "POOLING": "AveragePool LpPool MaxPool",
    "QUANTIZE": "QuantizeLinear",
    "REDUCE": "GlobalAveragePool GlobalMaxPool ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin "
    "ReduceProd ReduceSum",
    "RESIZE": "Resize Upsample",
    "SCALE": "BatchNormalization",
    "SCATTER": "Scatter ScatterElements ScatterND",
    "SELECT": "Where",
    "SHAPE": "Shape Size",
    "SHUFFLE": "DepthToSpace Flatten Reshape SpaceToDepth Squeeze Transpose Unsqueeze",
    "SLICE": "Expand Pad Slice Split Tile",
    "SOFTMAX": "LogSoftmax Softmax",
    "TOPK": "ArgMax ArgMin TopK",
    "UNARY": "Abs Ceil Cos Erf Exp Floor Log Neg Not Reciprocal Round Sign Sin Sqrt Tan",
}
_LAYER_TYPES = {op: LayerType[kind] for kind, ops in _OPERATORS.items() for op in ops.split()}
_PINS = {DataType.FLOAT: "fp32", DataType.HALF: "fp16", DataType.BF16: "bf16"}
_ROW_MAJOR = 1 << TensorFormat.LINEAR


class ITensor:
    __slots__ = ("_dtype", "_network", "_own_name", "_shape", "dynamic_range", "location", "name")

    def __init__(self, network: INetworkDefinition, name: str) -> None:
        self._network = network
        self._own_name = self.name = name
        self._dtype: DataType | None = None
        self._shape: tuple[int, ...] | None = None
        self.dynamic_range: tuple[float, float] | None = None
        self.location = TensorLocation.DEVICE

    def __repr__(self) -> str:
        return f"<ITensor {self.name!r} {self.shape}>"

    @property
    def is_network_input(self) -> bool:
        return self in self._network._inputs

    @property
    def is_network_output(self) -> bool:
        return self in self._network._outputs

    @property
    def is_shape_tensor(self) -> bool:
        return self._own_name in self._network._shape_tensors

    @property
    def is_execution_tensor(self) -> bool:
        return not self.is_shape_tensor

    @property
    def shape(self) -> Dims:
        """A rank that only a run can tell shows as (-1,)."""
        if self._shape is not None:
            return Dims(self._shape)
        shape = self._network._type_of(self._own_name)[1]
        return Dims([-1] if shape is None else shape)

    @shape.setter
    def shape(self, value: Any) -> None:
        shape = sizes("shape", value)
        inputs = ", ".join(f"{tensor.name!r} {tensor.shape}" for tensor in self._network._inputs)
        if not self.is_network_input:
            raise Error(f"{self.name!r} is no input, so its shape follows from theirs: {inputs}")
        own = self._network._type_of(self._own_name)[1]
        if (own is not None and len(shape) != len(own)) or min(shape, default=0) < -1:
            raise Error(
                f"the input {self.name!r} cannot have the shape {shape}\n"
                f"  the model's inputs: {inputs}\n"
                "  give a size for each of its axes, the batch included, or -1 to leave one free"
            )
        if self._shape is not None or list(shape) != own:
            self._shape = shape
            self._network._forget_types()

    def _own_dtype(self) -> str | None:
        return self._network._type_of(self._own_name)[0]

    @property
    def dtype(self) -> DataType:
        own = self._own_dtype() or "float32"
        narrowed = own == "int64" and native.binds_int64_as_int32()
        return self._dtype or data_type("int32" if narrowed else own)

    @dtype.setter
    def dtype(self, value: DataType) -> None:
        native.check_conversion(self.name, self._own_dtype() or name_of(value), name_of(value))
        self._dtype = value

    @property
    def allowed_formats(self) -> int:
        return _ROW_MAJOR

    @allowed_formats.setter
    def allowed_formats(self, formats: int) -> None:
        if not formats & _ROW_MAJOR:
            raise Error(
                f"{self.name!r} can only be row-major\n"
                "  allow TensorFormat.LINEAR, and put a Transpose in the model if you need one"
            )

    def set_dynamic_range(self, min: float, max: float) -> bool:
        self.dynamic_range = (min, max)
        return True

    def reset_dynamic_range(self) -> None:
        self.dynamic_range = None

    def _terminal(self) -> native.Terminal:
        dtype = None if self._dtype is None else name_of(self._dtype)
        name = _arguments.text("a tensor's name", self.name)
        return native.Terminal(self._own_name, name, dtype, self._shape)


class ILayer:
    """One node of the ONNX model."""

    __slots__ = ("_network", "_node", "_output_types", "_precision", "metadata", "name")

    def __init__(self, network: INetworkDefinition, node: native.Layer) -> None:
        self._network = network
        self._node = node
        self._precision: DataType | None = None
        self._output_types: dict[int, DataType] = {}
        self.name = node.name
        self.metadata = f"[ONNX Layer: {node.name}]"

    def __repr__(self) -> str:
        return f"<ILayer {self.name!r} ({self._node.op_type})>"

    @property
    def type(self) -> LayerType:
        return _LAYER_TYPES.get(self._node.op_type, LayerType.PLUGIN_V2)

    @property
    def num_inputs(self) -> int:
        return len(self._node.inputs)

    @property
    def num_outputs(self) -> int:
        return len(self._node.outputs)

    def _tensor(self, names: list[str], index: int) -> ITensor | None:
        present = 0 <= index < len(names) and names[index]
        return self._network._tensor(names[index]) if present else None

    def get_input(self, index: int) -> ITensor | None:
        return self._tensor(self._node.inputs, index)

    def get_output(self, index: int) -> ITensor | None:
        return self._tensor(self._node.outputs, index)

    def set_input(self, index: int, tensor: ITensor) -> None:
        raise by_layers("set_input")

    @property
    def precision(self) -> DataType:
        return self._precision or DataType.FLOAT

    @precision.setter
    def precision(self, value: DataType) -> None:
        name_of(value)
        self._precision = value

    @property
    def precision_is_set(self) -> bool:
        return self._precision is not None

    def reset_precision(self) -> None:
        self._precision = None

    def set_output_type(self, index: int, dtype: DataType) -> None:
        name_of(dtype)
        self._output_types[index] = dtype

    def get_output_type(self, index: int) -> DataType:
        output = self.get_output(index)
        return self._output_types.get(index, output.dtype if output else DataType.FLOAT)

    def output_type_is_set(self, index: int) -> bool:
        return index in self._output_types

    def reset_output_type(self, index: int) -> None:
        self._output_types.pop(index, None)

    def _pin(self) -> str | None:
        """The widest float type that was asked of it."""
        asked = {self._precision, *self._output_types.values()}
        return next((pin for dtype, pin in _PINS.items() if dtype in asked), None)
