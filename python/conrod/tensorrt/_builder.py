"""From a network to an engine, by the calls of every release."""

from __future__ import annotations

import copy

from conrod import _arguments
from conrod._native import tensorrt as native
from conrod.tensorrt._calibration import IInt8Calibrator, calibration_cache
from conrod.tensorrt._common import IHostMemory, Resource
from conrod.tensorrt._config import IBuilderConfig, IOptimizationProfile
from conrod.tensorrt._engine import ICudaEngine
from conrod.tensorrt._enums import BuilderFlag, LayerType, NetworkDefinitionCreationFlag
from conrod.tensorrt._logger import ILogger, checked, failing_with
from conrod.tensorrt._network import INetworkDefinition

_Ranges = dict[str, native.Range]


def _has_implicit_batch(network: INetworkDefinition, config: IBuilderConfig) -> bool:
    """Only releases 5 and 6 built an ONNX model without the flag, and by these calls."""
    if network.get_flag(NetworkDefinitionCreationFlag.EXPLICIT_BATCH) or config._profiles:
        return False
    shapes = [tensor.shape for tensor in network._inputs]
    return all(shape and shape[0] in (1, -1) and -1 not in shape[1:] for shape in shapes)


def _up_to(batch: int, network: INetworkDefinition) -> _Ranges:
    return {
        tensor.name: native.Range((1, *rest), (batch, *rest), (batch, *rest), True)
        for tensor in network._inputs
        for leading, *rest in [tensor.shape]
        if leading == -1
    }


class Builder(Resource):
    platform_has_fast_fp16 = platform_has_fast_int8 = platform_has_tf32 = True
    num_DLA_cores = max_DLA_batch_size = 0  # noqa: N815
    max_threads = 1

    # Before release 8 the builder itself held the settings.
    max_batch_size = 1
    max_workspace_size = 0
    fp16_mode = int8_mode = strict_type_constraints = refittable = debug_sync = False
    int8_calibrator: IInt8Calibrator | None = None

    def __init__(self, logger: ILogger) -> None:
        self.logger = checked(logger)

    def create_network(self, flags: int = 0) -> INetworkDefinition:
        return INetworkDefinition(self, _arguments.integer("flags", flags, 32))

    def create_builder_config(self) -> IBuilderConfig:
        return IBuilderConfig(self.logger)

    def create_optimization_profile(self) -> IOptimizationProfile:
        return IOptimizationProfile()

    def is_network_supported(self, network: INetworkDefinition, config: IBuilderConfig) -> bool:
        return network._parsed is not None and network._failure is None

    def build_cuda_engine(self, network: INetworkDefinition) -> ICudaEngine | None:
        return self.build_engine(network, self.create_builder_config())

    def build_engine(
        self, network: INetworkDefinition, config: IBuilderConfig
    ) -> ICudaEngine | None:
        network._model()
        config = copy.copy(config)
        if self.fp16_mode:
            config.set_flag(BuilderFlag.FP16)
        if self.int8_mode:
            config.set_flag(BuilderFlag.INT8)
        config.int8_calibrator = config.int8_calibrator or self.int8_calibrator
        batch = _arguments.integer("max_batch_size", self.max_batch_size, 31)
        return self._build(
            network, config, max(batch, 1) if _has_implicit_batch(network, config) else 0
        )

    def build_engine_with_config(
        self, network: INetworkDefinition, config: IBuilderConfig
    ) -> ICudaEngine | None:
        network._model()
        return self._build(network, config, 0)

    def build_serialized_network(
        self, network: INetworkDefinition, config: IBuilderConfig
    ) -> IHostMemory | None:
        engine = self.build_engine_with_config(network, config)
        return engine.serialize() if engine else None

    @failing_with(None)
    def _build(
        self, network: INetworkDefinition, config: IBuilderConfig, implicit_batch: int
    ) -> ICudaEngine:
        shape_tensors = {tensor.name for tensor in network._inputs if tensor.is_shape_tensor}
        outputs = {tensor.name for tensor in network._outputs if not tensor.is_network_input}
        profiles = [profile._ranges(shape_tensors, outputs) for profile in config._profiles]
        if implicit_batch:
            profiles = [_up_to(implicit_batch, network)]
        flags = {flag.name for flag in BuilderFlag if config.get_flag(flag)}
        flags |= {flag.name for flag in NetworkDefinitionCreationFlag if network.get_flag(flag)}
        settings = native.Config(flags, profiles, implicit_batch)
        level = config.builder_optimization_level
        settings.optimisation_level = _arguments.integer("builder_optimization_level", level, 31)
        for layer in network:
            if pin := layer._pin():
                settings.pin(layer._node.name, pin)
        for tensor in network._tensors.values():
            if tensor.dynamic_range is not None:
                is_bound = tensor.is_network_input or tensor.is_network_output
                settings.set_range(
                    tensor.name if is_bound else tensor._own_name, *tensor.dynamic_range
                )

        is_quantised = any(layer.type == LayerType.DEQUANTIZE for layer in network)
        if config.int8_calibrator is not None and "INT8" in flags and not is_quantised:
            profile = config._calibration_profile or next(iter(config._profiles), None)
            usual = {name: ends[1] for name, ends in profile._shapes.items()} if profile else {}
            calibrator, implicit = config.int8_calibrator, implicit_batch > 0
            if cache := calibration_cache(calibrator, network, usual, implicit_batch=implicit):
                settings.read_calibration(cache)

        cached = config._timing_cache._cache
        engine = native.build(network._model(), *network._terminals(), settings, cached)
        return ICudaEngine(engine, self.logger)
