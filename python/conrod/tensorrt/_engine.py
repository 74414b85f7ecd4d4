"""A built engine, asked about by binding index or by name."""

from __future__ import annotations

import atexit
import functools
import json
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

from conrod import _native
from conrod._native import Error
from conrod._native import tensorrt as native
from conrod.tensorrt._common import CALLERS_MEMORY, Dims, IHostMemory, Resource, as_bytes
from conrod.tensorrt._context import IExecutionContext
from conrod.tensorrt._enums import (
    DataType,
    EngineCapability,
    LayerInformationFormat,
    ProfilingVerbosity,
    TensorFormat,
    TensorIOMode,
    TensorLocation,
    data_type,
)
from conrod.tensorrt._logger import ILogger, checked, failing_with

Key = int | str
_on_gpu: weakref.WeakSet[ICudaEngine] = weakref.WeakSet()


@functools.cache
def _release_at_exit() -> None:
    """Registered late, so that it runs before PyCUDA's handler destroys the engines' context."""

    @atexit.register
    def release() -> None:
        for engine in list(_on_gpu):
            del engine._native


class Binding(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    is_input: bool
    is_shape_tensor: bool


def shape_or_unknown(shape: list[int] | None) -> tuple[int, ...]:
    return (-1,) if shape is None else tuple(shape)


class ICudaEngine(Resource):
    name = "Unnamed Network 0"
    refittable = False
    engine_capability = EngineCapability.STANDARD
    profiling_verbosity = ProfilingVerbosity.DETAILED
    device_memory_size = device_memory_size_v2 = CALLERS_MEMORY
    num_aux_streams = streamable_weights_size = 0

    def __init__(self, engine: _native.Engine, logger: ILogger) -> None:
        self.logger = logger
        self._native = engine
        self._on_gpu = engine.device() != "cpu"
        self._profiles, self._implicit_batch = native.envelope(engine)
        self._order = [
            Binding(b.name, b.dtype, shape_or_unknown(b.shape), b.is_input, b.is_shape_tensor)
            for b in native.bindings(engine)
        ]
        self._by_name = {binding.name: binding for binding in self._order}
        self._inputs = [binding for binding in self._order if binding.is_input]
        self._outputs = self._order[len(self._inputs) :]
        if self._on_gpu:
            _on_gpu.add(self)
            _release_at_exit()

    def _names(self) -> list[str]:
        """Until release 10, each profile had its own copy of the bindings."""
        later = [f" [profile {index}]" for index in range(1, len(self._profiles))]
        return [name + suffix for suffix in ("", *later) for name in self._by_name]

    def _find(self, key: Key) -> Binding:
        if key in self._by_name:
            return self._by_name[str(key)]
        index = self.get_binding_index(key) if isinstance(key, str) else key
        if not hasattr(index, "__index__") or not 0 <= index < self.num_bindings:
            names = ", ".join(f"{b.name!r} {b.shape}" for b in self._order)
            raise Error(f"the engine has no input or output {key!r}\n  it has: {names}")
        return self._order[index % len(self._order)]

    @functools.cached_property
    def _sample_shapes(self) -> dict[str, tuple[int, ...]]:
        """Under an implicit batch, each binding's shape for one sample."""
        shapes = {binding.name: (1, *binding.shape[1:]) for binding in self._inputs}
        extents = native.extents(self._native, shapes, {}, True)
        pairs = zip(self._outputs, extents, strict=True)
        return shapes | {output.name: shape_or_unknown(extent.shape) for output, extent in pairs}

    def _shown_shape(self, binding: Binding) -> Dims:
        if not self._implicit_batch:
            return Dims(binding.shape)
        shape = self._sample_shapes[binding.name]
        hides_batch = native.release()[:2] in ("5.", "6.") and shape[:1] == (1,)
        return Dims(shape[1:] if hides_batch else shape)

    def _range(self, binding: Binding, profile_index: int) -> list[Dims]:
        if not binding.is_input or not 0 <= profile_index < len(self._profiles):
            raise Error(
                f"{binding.name!r} has no range in profile {profile_index}\n"
                f"  only inputs have one, and the profiles are 0 to {len(self._profiles) - 1}"
            )
        found = self._profiles[profile_index].get(binding.name)
        if found is None and (-1 in binding.shape or binding.is_shape_tensor):
            found = native.whole_profile(self._native, profile_index).get(binding.name)
        ends = (found.min, found.opt, found.max) if found else (binding.shape,) * 3
        return [Dims(end) for end in ends]

    def serialize(self) -> IHostMemory:
        return IHostMemory(native.serialise(self._native))

    def create_execution_context(self, strategy: object = None) -> IExecutionContext:
        return IExecutionContext(self)

    create_execution_context_without_device_memory = create_execution_context

    def create_engine_inspector(self) -> EngineInspector:
        return EngineInspector(self)

    def get_device_memory_size_for_profile(self, profile_index: int) -> int:
        return CALLERS_MEMORY

    get_device_memory_size_for_profile_v2 = get_device_memory_size_for_profile

    @property
    def num_layers(self) -> int:
        return len(json.loads(native.layers_json(self._native, False))["Layers"])

    @property
    def num_optimization_profiles(self) -> int:
        return len(self._profiles)

    @property
    def has_implicit_batch_dimension(self) -> bool:
        return self._implicit_batch > 0

    @property
    def max_batch_size(self) -> int:
        return self._implicit_batch or 1

    @property
    def num_io_tensors(self) -> int:
        return len(self._order)

    @property
    def num_bindings(self) -> int:
        return len(self._order) * len(self._profiles)

    def _listed(self) -> list[str]:
        return self._names() if int(native.release().split(".")[0]) < 10 else [*self._by_name]

    def __len__(self) -> int:
        return len(self._listed())

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed())

    def __getitem__(self, key: Key) -> Any:
        return self.get_binding_index(key) if isinstance(key, str) else self._names()[key]

    def get_binding_index(self, name: str) -> int:
        names = self._names()
        return names.index(name) if name in names else -1

    def get_binding_name(self, index: int) -> str | None:
        return self._names()[index] if 0 <= index < self.num_bindings else None

    def get_tensor_name(self, index: int) -> str | None:
        return self._order[index].name if 0 <= index < len(self._order) else None

    def get_tensor_mode(self, name: str) -> TensorIOMode:
        if name not in self._by_name:
            return TensorIOMode.NONE
        return TensorIOMode.INPUT if self._by_name[name].is_input else TensorIOMode.OUTPUT

    def binding_is_input(self, binding: Key) -> bool:
        return self._find(binding).is_input

    def get_tensor_shape(self, name: Key) -> Dims:
        return self._shown_shape(self._find(name))

    def get_tensor_dtype(self, name: Key) -> DataType:
        return data_type(self._find(name).dtype)

    def is_shape_inference_io(self, name: Key) -> bool:
        return self._find(name).is_shape_tensor

    def is_execution_binding(self, binding: Key) -> bool:
        return not self.is_shape_inference_io(binding)

    def get_tensor_location(self, name: Key) -> TensorLocation:
        return TensorLocation.HOST if self.is_shape_inference_io(name) else TensorLocation.DEVICE

    def get_tensor_format(self, name: Key, profile_index: int = 0) -> TensorFormat:
        return TensorFormat.LINEAR

    def get_tensor_format_desc(self, name: Key, profile_index: int = 0) -> str:
        return f"Row major linear {self._find(name).dtype} format (kLINEAR)"

    def get_tensor_vectorized_dim(self, name: Key, profile_index: int = 0) -> int:
        return -1

    def get_tensor_components_per_element(self, name: Key, profile_index: int = 0) -> int:
        return 1

    def get_tensor_bytes_per_component(self, name: Key, profile_index: int = 0) -> int:
        return self.get_tensor_dtype(name).itemsize

    def get_binding_shape(self, binding: Key) -> Dims:
        return self.get_tensor_shape(binding)

    def get_binding_dtype(self, binding: Key) -> DataType:
        return self.get_tensor_dtype(binding)

    is_shape_binding = is_shape_inference_io
    get_location = get_tensor_location
    get_binding_format = get_tensor_format
    get_binding_format_desc = get_tensor_format_desc
    get_binding_vectorized_dim = get_tensor_vectorized_dim
    get_binding_components_per_element = get_tensor_components_per_element
    get_binding_bytes_per_component = get_tensor_bytes_per_component

    def get_profile_shape(self, profile_index: int, binding: Key) -> list[Dims]:
        found = self._find(binding)
        if found.is_shape_tensor:
            return [Dims(found.shape) for _ in range(3)]
        return self._range(found, profile_index)

    def get_tensor_profile_shape(self, name: str, profile_index: int) -> list[Dims]:
        return self.get_profile_shape(profile_index, name)

    def get_profile_shape_input(self, profile_index: int, binding: Key) -> list[Dims]:
        return self._range(self._find(binding), profile_index)

    def get_tensor_profile_values(self, profile_index: int, name: str) -> list[Dims]:
        return self.get_profile_shape_input(profile_index, name)


class EngineInspector(Resource):
    """Its layers are the steps of the engine's plan."""

    execution_context: IExecutionContext | None = None

    def __init__(self, engine: ICudaEngine) -> None:
        self._json = native.layers_json(engine._native, True)

    def get_layer_information(self, layer_index: int, format: LayerInformationFormat) -> str:
        layer = json.loads(self._json)["Layers"][layer_index]
        if format == LayerInformationFormat.JSON:
            return json.dumps(layer)
        return ", ".join(f"{key}: {value}" for key, value in layer.items()) + "\n"

    def get_engine_information(self, format: LayerInformationFormat) -> str:
        if format == LayerInformationFormat.JSON:
            return self._json
        count = len(json.loads(self._json)["Layers"])
        return "".join(self.get_layer_information(index, format) for index in range(count))


class IStreamReader:
    def read(self, size: int) -> bytes:
        raise NotImplementedError("a stream reader must define read(size)")


class IStreamReaderV2:
    def read(self, size: int, stream: int) -> bytes:
        raise NotImplementedError("a stream reader must define read(size, stream)")


def _content_of(source: Any) -> bytes:
    if not isinstance(source, IStreamReader | IStreamReaderV2):
        return as_bytes("the serialized engine", source)
    reader: Any = source
    stream = [0] if isinstance(source, IStreamReaderV2) else []
    return b"".join(iter(lambda: reader.read(1 << 24, *stream) or b"", b""))


class Runtime(Resource):
    DLA_core = -1
    num_DLA_cores = 0  # noqa: N815
    max_threads = 1
    engine_host_code_allowed = False

    def __init__(self, logger: ILogger) -> None:
        self.logger = checked(logger)

    @failing_with(None)
    def deserialize_cuda_engine(
        self, serialized_engine: Any, plugin_factory: None = None
    ) -> ICudaEngine:
        return ICudaEngine(native.load(_content_of(serialized_engine)), self.logger)
