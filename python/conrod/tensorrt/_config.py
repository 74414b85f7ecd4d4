"""What a build is asked for."""

from __future__ import annotations

from typing import Any

from conrod import _arguments
from conrod._native import tensorrt as native
from conrod.tensorrt._calibration import IInt8Calibrator
from conrod.tensorrt._common import Dims, IHostMemory, Resource, as_bytes, sizes
from conrod.tensorrt._enums import (
    BuilderFlag,
    Choice,
    DeviceType,
    EngineCapability,
    HardwareCompatibilityLevel,
    MemoryPoolType,
    PreviewFeature,
    ProfilingVerbosity,
    QuantizationFlag,
    TacticSource,
    TilingOptimizationLevel,
)
from conrod.tensorrt._logger import ILogger

_Ends = tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]
_UNLIMITED = 1 << 40


class IOptimizationProfile(Resource):
    extra_memory_target = 1.0

    def __init__(self) -> None:
        self._shapes: dict[str, _Ends] = {}
        self._values: dict[str, _Ends] = {}

    def set_shape(self, input: str, min: Any, opt: Any, max: Any) -> None:
        name = _arguments.text("input", input)
        self._shapes[name] = (sizes("min", min), sizes("opt", opt), sizes("max", max))

    def set_shape_input(self, input: str, min: Any, opt: Any, max: Any) -> None:
        name = _arguments.text("input", input)
        self._values[name] = (sizes("min", min), sizes("opt", opt), sizes("max", max))

    def get_shape(self, input: str) -> list[Dims]:
        return [Dims(end) for end in self._shapes.get(input, ())]

    def get_shape_input(self, input: str) -> list[list[int]]:
        return [list(end) for end in self._values.get(input, ())]

    def _ranges(self, shape_tensors: set[str], outputs: set[str]) -> dict[str, native.Range]:
        """Scripts often give the outputs a range too, which follows from the inputs'."""
        unused = shape_tensors | outputs
        shapes = {name: ends for name, ends in self._shapes.items() if name not in unused}
        values = {name: ends for name, ends in self._values.items() if name in shape_tensors}
        return {name: native.Range(*ends, False) for name, ends in (shapes | values).items()}


class ITimingCache(Resource):
    def __init__(self) -> None:
        self._cache = native.TimingCache()

    def serialize(self) -> IHostMemory:
        return IHostMemory(self._cache.write())

    def combine(self, input_cache: ITimingCache, ignore_mismatch: bool = False) -> bool:
        return self._cache.read(input_cache._cache.write())

    def reset(self) -> bool:
        self._cache = native.TimingCache()
        return True


class IBuilderConfig(Resource):
    # These are kept for scripts to read back, and steer nothing.
    DLA_core = -1
    algorithm_selector = None
    avg_timing_iterations = 1
    default_device_type = DeviceType.GPU
    engine_capability = EngineCapability.STANDARD
    hardware_compatibility_level = HardwareCompatibilityLevel.NONE
    max_aux_streams = -1
    max_workspace_size = _UNLIMITED
    min_timing_iterations = 1
    profile_stream = 0
    profiling_verbosity = ProfilingVerbosity.LAYER_NAMES_ONLY
    progress_monitor = None
    tiling_optimization_level = TilingOptimizationLevel.NONE

    def __init__(self, logger: ILogger) -> None:
        self.flags = 1 << BuilderFlag.TF32
        self.builder_optimization_level = 3
        self.int8_calibrator: IInt8Calibrator | None = None
        self._logger = logger
        self._profiles: list[IOptimizationProfile] = []
        self._calibration_profile: IOptimizationProfile | None = None
        self._timing_cache = ITimingCache()
        self._kept: dict[tuple[type[Choice], object], Any] = {}

    def get_flag(self, flag: BuilderFlag) -> bool:
        return bool(self.flags >> flag & 1)

    def set_flag(self, flag: BuilderFlag) -> None:
        self.flags |= 1 << flag

    def clear_flag(self, flag: BuilderFlag) -> None:
        self.flags &= ~(1 << flag)

    @property
    def num_optimization_profiles(self) -> int:
        return len(self._profiles)

    def add_optimization_profile(self, profile: IOptimizationProfile) -> int:
        if not isinstance(profile, IOptimizationProfile):
            _arguments.refuse("profile", "what builder.create_optimization_profile gives", profile)
        self._profiles.append(profile)
        return len(self._profiles) - 1

    def set_calibration_profile(self, profile: IOptimizationProfile) -> bool:
        self._calibration_profile = profile
        return True

    def get_calibration_profile(self) -> IOptimizationProfile | None:
        return self._calibration_profile

    def create_timing_cache(self, serialized_timing_cache: Any = b"") -> ITimingCache:
        cache = ITimingCache()
        if not cache._cache.read(as_bytes("the timing cache", serialized_timing_cache)):
            self._logger.log(
                ILogger.WARNING, "the timing cache is not Conrod's, so it starts afresh"
            )
        return cache

    def set_timing_cache(self, cache: ITimingCache, ignore_mismatch: bool = False) -> bool:
        """Nothing can mismatch: each entry is keyed by its device."""
        self._timing_cache = cache
        return True

    def get_timing_cache(self) -> ITimingCache:
        return self._timing_cache

    def set_memory_pool_limit(self, pool: MemoryPoolType, pool_size: int) -> None:
        self._kept[MemoryPoolType, pool] = pool_size

    def get_memory_pool_limit(self, pool: MemoryPoolType) -> int:
        return int(self._kept.get((MemoryPoolType, pool), _UNLIMITED))

    def can_run_on_DLA(self, layer: object) -> bool:  # noqa: N802
        return False

    def set_device_type(self, layer: object, device_type: DeviceType) -> None:
        self._kept[DeviceType, layer] = device_type

    def get_device_type(self, layer: object) -> DeviceType:
        return DeviceType(self._kept.get((DeviceType, layer), self.default_device_type))

    def set_tactic_sources(self, tactic_sources: int) -> bool:
        self._kept[TacticSource, None] = tactic_sources
        return True

    def get_tactic_sources(self) -> int:
        return int(self._kept.get((TacticSource, None), (1 << len(TacticSource)) - 1))

    def set_preview_feature(self, feature: PreviewFeature, enable: bool) -> None:
        self._kept[PreviewFeature, feature] = enable

    def get_preview_feature(self, feature: PreviewFeature) -> bool:
        return bool(self._kept.get((PreviewFeature, feature)))

    def set_quantization_flag(self, flag: QuantizationFlag) -> None:
        self._kept[QuantizationFlag, flag] = True

    def clear_quantization_flag(self, flag: QuantizationFlag) -> None:
        self._kept[QuantizationFlag, flag] = False

    def get_quantization_flag(self, flag: QuantizationFlag) -> bool:
        return bool(self._kept.get((QuantizationFlag, flag)))
