"""The half of an execution context that knows its profile and its shapes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from conrod import _numpy
from conrod._native import Error
from conrod._native import tensorrt as native
from conrod.tensorrt._common import Dims, Resource, sizes
from conrod.tensorrt._logger import failing_with

if TYPE_CHECKING:
    from conrod.tensorrt._engine import Binding, ICudaEngine, Key

Shapes = dict[str, tuple[int, ...]]
_MOST_REMEMBERED = 64


class ShapedContext(Resource):
    def __init__(self, engine: ICudaEngine) -> None:
        self.engine = engine
        self.logger = engine.logger
        self._profile = 0
        self._shapes = self._first_shapes()
        self._values: Shapes = {}
        self._addresses: dict[str, int] = {}
        self._extents: dict[object, list[native.Extent]] = {}
        # The outputs for whose size the script has had an answer, or a warning.
        self._sized: set[str] = set()

    def _first_shapes(self) -> Shapes:
        """Those that the engine shows as fixed."""
        engine = self.engine
        if engine._implicit_batch:
            return {b.name: engine._sample_shapes[b.name] for b in engine._inputs}
        return {b.name: b.shape for b in engine._inputs if -1 not in b.shape}

    @property
    def active_optimization_profile(self) -> int:
        return self._profile

    @active_optimization_profile.setter
    def active_optimization_profile(self, index: int) -> None:
        count = self.engine.num_optimization_profiles
        if not 0 <= index < count:
            raise Error(f"there is no profile {index}\n  the engine's are 0 to {count - 1}")
        self._profile = index

    @failing_with(False)
    def set_optimization_profile_async(self, profile_index: int, stream_handle: Any = 0) -> bool:
        self.active_optimization_profile = profile_index
        return True

    @failing_with(False)
    def set_input_shape(self, name: Key, shape: Any) -> bool:
        binding = self.engine._find(name)
        known = self._shapes.pop(binding.name, None)  # a refused shape must not leave an older one
        wanted = sizes("shape", shape)
        if wanted != known:
            native.check_shapes(self.engine._native, {binding.name: wanted})
        limit = self.engine._profiles[self._profile].get(binding.name)
        promised = limit and not limit.is_guess and not binding.is_shape_tensor
        if limit and promised and any(map(int.__gt__, wanted, limit.max)):
            raise Error(
                f"the shape {wanted} of {binding.name!r} is beyond profile {self._profile}, "
                f"which ends at {tuple(limit.max)}\n"
                "  buffers are sized by that, so build the engine with a larger max"
            )
        self._shapes[binding.name] = wanted
        return True

    def set_binding_shape(self, binding: Key, shape: Any) -> bool:
        return self.set_input_shape(binding, shape)

    @failing_with(False)
    def set_shape_input(self, binding: Key, shape: Any) -> bool:
        found = self.engine._find(binding)
        values = sizes("shape", shape)
        if not found.is_shape_tensor or len(values) != math.prod(found.shape):
            raise Error(f"{found.name!r} is not a shape tensor of {len(values)} values")
        self._values[found.name] = values
        return True

    def get_shape(self, binding: Key) -> list[int]:
        return list(self._shape_values().get(self.engine._find(binding).name, ()))

    def _shape_values(self) -> Shapes:
        values = {}
        for binding in self.engine._inputs:
            if binding.is_shape_tensor and (address := self._addresses.get(binding.name)):
                host = np.empty(binding.shape, binding.dtype)
                source = native.tensor_at(self.engine._native, address, binding.dtype, host.shape)
                native.copy(source, _numpy.to_tensor(host), None)
                values[binding.name] = tuple(host.ravel().tolist())
        return values | self._values

    @property
    def all_binding_shapes_specified(self) -> bool:
        return len(self._shapes) == len(self.engine._inputs)

    @property
    def all_shape_inputs_specified(self) -> bool:
        given = self._values.keys() | {name for name, at in self._addresses.items() if at}
        return all(b.name in given for b in self.engine._inputs if b.is_shape_tensor)

    def infer_shapes(self) -> list[str]:
        """The inputs that still lack a shape or values. Raises if the model cannot take them."""
        values = self._shape_values()
        missing = [
            binding.name
            for binding in self.engine._inputs
            if binding.name not in (values if binding.is_shape_tensor else self._shapes)
        ]
        if not missing:
            self._extents_for(self._shapes, values, thorough=True)
        return missing

    def _extents_for(
        self, shapes: Shapes, values: Shapes, *, thorough: bool
    ) -> list[native.Extent]:
        key = (frozenset(shapes.items()), frozenset(values.items()))
        found = self._extents.get((key, True)) or self._extents.get((key, thorough))
        if found is None:
            if len(self._extents) >= _MOST_REMEMBERED:
                self._extents.clear()
            found = native.extents(self.engine._native, shapes, values, thorough)
            self._extents[key, thorough] = found
        return found

    def _extent(self, output: Binding, shapes: Shapes, values: Shapes) -> native.Extent:
        return self._extents_for(shapes, values, thorough=True)[self.engine._outputs.index(output)]

    def get_tensor_shape(self, name: Key) -> Dims:
        binding = self.engine._find(name)
        if self.engine._implicit_batch and self._shapes == self._first_shapes():
            return self.engine._shown_shape(binding)
        if binding.is_input:
            return Dims(self._shapes.get(binding.name, binding.shape))
        if not self.all_binding_shapes_specified:
            return self.engine._shown_shape(binding)
        shape = self._extent(binding, self._shapes, self._shape_values()).shape
        if shape is not None and -1 not in shape:
            self._sized.add(binding.name)
        return Dims([-1] if shape is None else shape)

    def get_binding_shape(self, binding: Key) -> Dims:
        return self.get_tensor_shape(binding)

    def get_tensor_strides(self, name: Key) -> Dims:
        shape = self.get_tensor_shape(name)
        return Dims(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))

    get_strides = get_tensor_strides

    def get_max_output_size(self, name: str) -> int:
        """In bytes, for the shapes that are set, or else for the profile's largest."""
        engine = self.engine
        output = engine._find(name)
        if output.is_input:
            raise Error(f"{name!r} is an input, not an output")
        shapes, values = dict(self._shapes), self._shape_values()
        for binding in engine._inputs:
            known = values if binding.is_shape_tensor else shapes
            if binding.name not in known:
                known[binding.name] = tuple(engine._range(binding, self._profile)[2])
        most = self._extent(output, shapes, values).most_bytes
        if most is None:
            raise Error(f"nothing bounds the size of {name!r}\n  give it a trt.IOutputAllocator")
        self._sized.add(name)
        return most
