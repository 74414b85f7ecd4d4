"""TensorRT's enumerations, with the members of all its releases."""

from __future__ import annotations

import enum

import numpy as np

from conrod import _arguments, _numpy
from conrod._native import Error


class Choice(enum.IntEnum):
    """True and printed by name whatever its number, as TensorRT's are."""

    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    def __format__(self, layout: str) -> str:
        return format(str(self), layout)


class DataType(Choice):
    FLOAT = 0
    HALF = 1
    INT8 = 2
    INT32 = 3
    BOOL = 4
    UINT8 = 5
    FP8 = 6
    BF16 = 7
    INT64 = 8
    INT4 = 9
    FP4 = 10
    E8M0 = 11
    # TensorRT cannot bind these, and Conrod can.
    DOUBLE = 100
    INT16 = 101
    UINT16 = 102
    UINT32 = 103
    UINT64 = 104

    @property
    def itemsize(self) -> int:
        return _numpy.dtype_named(name_of(self)).itemsize


_NAMES = {
    DataType.FLOAT: "float32",
    DataType.HALF: "float16",
    DataType.DOUBLE: "float64",
    DataType.BF16: "bfloat16",
    DataType.FP8: "float8_e4m3fn",
    DataType.FP4: "float4_e2m1fn",
    DataType.E8M0: "float8_e8m0fnu",
}


def name_of(dtype: DataType) -> str:
    """As numpy and Conrod name it."""
    if not isinstance(dtype, DataType):
        _arguments.refuse("the type", "a DataType, such as trt.float32", dtype)
    return _NAMES.get(dtype, dtype.name.lower())


_BY_NAME = {name_of(dtype): dtype for dtype in DataType}


def data_type(name: str) -> DataType:
    if name not in _BY_NAME:
        raise Error(f"TensorRT has no type for {name}\n  run this model with conrod.build")
    return _BY_NAME[name]


def nptype(trt_type: DataType) -> type[np.generic]:
    scalar: type[np.generic] = _numpy.dtype_named(name_of(trt_type)).type
    return scalar


class Severity(Choice):
    INTERNAL_ERROR, ERROR, WARNING, INFO, VERBOSE = range(5)


class ErrorCode(Choice):
    SUCCESS, INTERNAL_ERROR, MEM_ALLOC_FAILED, MODEL_DESERIALIZE_FAILED, INVALID_VALUE = range(5)
    INVALID_GRAPH, INVALID_NODE, UNSUPPORTED_GRAPH, UNSUPPORTED_NODE = range(5, 9)
    UNSUPPORTED_NODE_ATTR, UNSUPPORTED_NODE_INPUT, UNSUPPORTED_NODE_DATATYPE = range(9, 12)
    UNSUPPORTED_NODE_DYNAMIC, UNSUPPORTED_NODE_SHAPE, REFIT_FAILED = range(12, 15)


class BuilderFlag(Choice):
    FP16, INT8, DEBUG, GPU_FALLBACK, STRICT_TYPES, REFIT, DISABLE_TIMING_CACHE, TF32 = range(8)
    SPARSE_WEIGHTS, SAFETY_SCOPE, OBEY_PRECISION_CONSTRAINTS = range(8, 11)
    PREFER_PRECISION_CONSTRAINTS, DIRECT_IO, REJECT_EMPTY_ALGORITHMS = range(11, 14)
    ENABLE_TACTIC_HEURISTIC, VERSION_COMPATIBLE, EXCLUDE_LEAN_RUNTIME, FP8 = range(14, 18)
    ERROR_ON_TIMING_CACHE_MISS, BF16, DISABLE_COMPILATION_CACHE, STRIP_PLAN = range(18, 22)
    WEIGHTLESS, REFIT_IDENTICAL, WEIGHT_STREAMING, INT4, REFIT_INDIVIDUAL = range(22, 27)
    STRICT_NANS, MONITOR_MEMORY, FP4, EDITABLE_TIMING_CACHE = range(27, 31)


class NetworkDefinitionCreationFlag(Choice):
    EXPLICIT_BATCH, STRONGLY_TYPED, EXPLICIT_PRECISION = range(3)
    PREFER_JIT_PYTHON_PLUGINS, PREFER_AOT_PYTHON_PLUGINS = range(3, 5)


class LayerType(Choice):
    CONVOLUTION, FULLY_CONNECTED, ACTIVATION, POOLING, LRN, SCALE, SOFTMAX, DECONVOLUTION = range(8)
    CONCATENATION, ELEMENTWISE, PLUGIN, UNARY, PADDING, SHUFFLE, REDUCE, TOPK, GATHER = range(8, 17)
    MATRIX_MULTIPLY, RAGGED_SOFTMAX, CONSTANT, RNN_V2, IDENTITY, PLUGIN_V2, SLICE = range(17, 24)
    SHAPE, PARAMETRIC_RELU, RESIZE, TRIP_LIMIT, RECURRENCE, ITERATOR, LOOP_OUTPUT = range(24, 31)
    SELECT, FILL, QUANTIZE, DEQUANTIZE, CONDITION, CONDITIONAL_INPUT = range(31, 37)
    CONDITIONAL_OUTPUT, SCATTER, EINSUM, ASSERTION, ONE_HOT, NON_ZERO, GRID_SAMPLE = range(37, 44)
    NMS, REVERSE_SEQUENCE, NORMALIZATION, CAST, PLUGIN_V3, SQUEEZE, UNSQUEEZE = range(44, 51)
    CUMULATIVE, DYNAMIC_QUANTIZE, ATTENTION_INPUT, ATTENTION_OUTPUT = range(51, 55)


class ElementWiseOperation(Choice):
    SUM, PROD, MAX, MIN, SUB, DIV, POW, FLOOR_DIV, AND, OR, XOR, EQUAL, GREATER, LESS = range(14)


class ReduceOperation(Choice):
    SUM, PROD, MAX, MIN, AVG = range(5)


class UnaryOperation(Choice):
    EXP, LOG, SQRT, RECIP, ABS, NEG, SIN, COS, TAN, SINH, COSH, ASIN, ACOS, ATAN, ASINH = range(15)
    ACOSH, ATANH, CEIL, FLOOR, ERF, NOT, SIGN, ROUND, ISINF, ISNAN = range(15, 25)


class TensorFormat(Choice):
    LINEAR, CHW2, HWC8, CHW4, CHW16, CHW32, DHWC8, CDHW32, HWC, DLA_LINEAR, DLA_HWC4 = range(11)
    HWC16, DHWC = range(11, 13)


class TensorIOMode(Choice):
    NONE, INPUT, OUTPUT = range(3)


class TensorLocation(Choice):
    DEVICE, HOST = range(2)


class CalibrationAlgoType(Choice):
    LEGACY_CALIBRATION, ENTROPY_CALIBRATION, ENTROPY_CALIBRATION_2, MINMAX_CALIBRATION = range(4)


class ProfilingVerbosity(Choice):
    LAYER_NAMES_ONLY, NONE, DETAILED = range(3)
    DEFAULT, VERBOSE = 0, 2


class LayerInformationFormat(Choice):
    ONELINE, JSON = range(2)


class MemoryPoolType(Choice):
    WORKSPACE, DLA_MANAGED_SRAM, DLA_LOCAL_DRAM, DLA_GLOBAL_DRAM, TACTIC_DRAM = range(5)
    TACTIC_SHARED_MEMORY = 5


class TacticSource(Choice):
    CUBLAS, CUBLAS_LT, CUDNN, EDGE_MASK_CONVOLUTIONS, JIT_CONVOLUTIONS = range(5)


class PreviewFeature(Choice):
    FASTER_DYNAMIC_SHAPES_0805, DISABLE_EXTERNAL_TACTIC_SOURCES_FOR_CORE_0805 = range(2)
    PROFILE_SHARING_0806, ALIASED_PLUGIN_IO_10_03, RUNTIME_ACTIVATION_RESIZE_10_10 = range(2, 5)


class OnnxParserFlag(Choice):
    NATIVE_INSTANCENORM, ENABLE_UINT8_AND_ASYMMETRIC_QUANTIZATION_DLA = range(2)


class QuantizationFlag(Choice):
    CALIBRATE_BEFORE_FUSION = 0


class DeviceType(Choice):
    GPU, DLA = range(2)


class EngineCapability(Choice):
    STANDARD, SAFETY, DLA_STANDALONE = range(3)
    DEFAULT = 0


class HardwareCompatibilityLevel(Choice):
    NONE, AMPERE_PLUS, SAME_COMPUTE_CAPABILITY = range(3)


class TilingOptimizationLevel(Choice):
    NONE, FAST, MODERATE, FULL = range(4)


class ExecutionContextAllocationStrategy(Choice):
    STATIC, ON_PROFILE_CHANGE, USER_MANAGED = range(3)
