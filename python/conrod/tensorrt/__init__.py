"""TensorRT's Python API for ONNX models, releases 5 to 11 at once, on Conrod's engines.

Write `import conrod.tensorrt as trt`, or run an unchanged script with `python -m conrod.tensorrt`.
"""

import re as _re
import sys as _sys
from typing import Any as _Any

from conrod._native import tensorrt as _native
from conrod.tensorrt import _common
from conrod.tensorrt._builder import Builder
from conrod.tensorrt._calibration import (
    IInt8Calibrator,
    IInt8EntropyCalibrator,
    IInt8EntropyCalibrator2,
    IInt8LegacyCalibrator,
    IInt8MinMaxCalibrator,
)
from conrod.tensorrt._callbacks import (
    IAlgorithmSelector,
    IErrorRecorder,
    IGpuAllocator,
    IOutputAllocator,
    IProfiler,
    IProgressMonitor,
    Profiler,
)
from conrod.tensorrt._common import (
    Dims,
    Dims2,
    Dims3,
    Dims4,
    DimsCHW,
    DimsHW,
    DimsNCHW,
    IHostMemory,
    volume,
)
from conrod.tensorrt._config import IBuilderConfig, IOptimizationProfile, ITimingCache
from conrod.tensorrt._context import IExecutionContext
from conrod.tensorrt._engine import (
    EngineInspector,
    ICudaEngine,
    IStreamReader,
    IStreamReaderV2,
    Runtime,
)
from conrod.tensorrt._enums import (
    BuilderFlag,
    CalibrationAlgoType,
    DataType,
    DeviceType,
    ElementWiseOperation,
    EngineCapability,
    ErrorCode,
    ExecutionContextAllocationStrategy,
    HardwareCompatibilityLevel,
    LayerInformationFormat,
    LayerType,
    MemoryPoolType,
    NetworkDefinitionCreationFlag,
    OnnxParserFlag,
    PreviewFeature,
    ProfilingVerbosity,
    QuantizationFlag,
    ReduceOperation,
    TacticSource,
    TensorFormat,
    TensorIOMode,
    TensorLocation,
    TilingOptimizationLevel,
    UnaryOperation,
    nptype,
)
from conrod.tensorrt._layer_kinds import IElementWiseLayer, IReduceLayer, IUnaryLayer
from conrod.tensorrt._layers import ILayer, ITensor
from conrod.tensorrt._logger import ILogger, Logger
from conrod.tensorrt._network import INetworkDefinition
from conrod.tensorrt._parser import OnnxParser, ParserError
from conrod.tensorrt._plugins import IPluginRegistry, get_plugin_registry, init_libnvinfer_plugins

__all__ = [
    "Builder", "BuilderFlag", "CalibrationAlgoType", "DataType", "DeviceType", "Dims", "Dims2",
    "Dims3", "Dims4", "DimsCHW", "DimsHW", "DimsNCHW", "ElementWiseOperation", "EngineCapability",
    "EngineInspector", "ErrorCode", "ExecutionContextAllocationStrategy",
    "HardwareCompatibilityLevel", "IAlgorithmSelector", "IBuilderConfig", "ICudaEngine",
    "IElementWiseLayer", "IErrorRecorder", "IExecutionContext", "IGpuAllocator", "IHostMemory",
    "IInt8Calibrator", "IInt8EntropyCalibrator", "IInt8EntropyCalibrator2", "IInt8LegacyCalibrator",
    "IInt8MinMaxCalibrator", "ILayer", "ILogger", "INetworkDefinition", "IOptimizationProfile",
    "IOutputAllocator", "IPluginRegistry", "IProfiler", "IProgressMonitor", "IReduceLayer",
    "IStreamReader", "IStreamReaderV2", "ITensor", "ITimingCache", "IUnaryLayer",
    "LayerInformationFormat", "LayerType", "Logger", "MemoryPoolType",
    "NetworkDefinitionCreationFlag", "OnnxParser", "OnnxParserFlag", "ParserError",
    "PreviewFeature", "Profiler", "ProfilingVerbosity", "QuantizationFlag", "ReduceOperation",
    "Runtime", "TacticSource", "TensorFormat", "TensorIOMode", "TensorLocation",
    "TilingOptimizationLevel", "UnaryOperation", "get_plugin_registry", "init_libnvinfer_plugins",
    "nptype", "volume",
]  # fmt: skip

float32, float16, bfloat16, fp8 = DataType.FLOAT, DataType.HALF, DataType.BF16, DataType.FP8
int8, int32, int64, int4 = DataType.INT8, DataType.INT32, DataType.INT64, DataType.INT4
uint8, bool, fp4 = DataType.UINT8, DataType.BOOL, DataType.FP4

# TensorRT defines everything in `tensorrt.tensorrt`, and many scripts import it from there.
tensorrt = _sys.modules[f"{__name__}.tensorrt"] = _sys.modules[__name__]

_BY_LAYERS = r"I\w+Layer|ILoop|Weights\w*|Permutation|\w+Operation|(Activation|Pooling)Type|\w+Mode"
_MISSING = {
    r"\w*Plugin\w*": "TensorRT's plugins are not loaded\n  Conrod has its own: see docs/plugins.md",
    r"(Uff|Caffe)\w+": "Caffe and UFF models cannot be read\n  convert the model to ONNX",
    r"\w*Refitter": "an engine cannot be refitted\n  build another, which the cache makes quick",
    r".*": "Conrod has no such part of TensorRT\n  docs/tensorrt.md lists what it has",
}


def __getattr__(name: str) -> _Any:
    if name == "__version__":
        return _native.release()
    if _re.fullmatch(_BY_LAYERS, name):
        raise _common.by_layers(name)
    reason = next(text for pattern, text in _MISSING.items() if _re.fullmatch(pattern, name))
    raise _common.UnavailableError(f"trt.{name} is not available: {reason}")
