"""One run: from addresses to tensors, and each output to where the script wants it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from conrod import _native, _numpy
from conrod._native import Error
from conrod._native import tensorrt as native
from conrod.tensorrt._callbacks import IOutputAllocator
from conrod.tensorrt._common import Dims, address_of

if TYPE_CHECKING:
    from conrod.tensorrt._engine import Binding, ICudaEngine

_ALIGNMENT = 256


def bytes_in(binding: Binding, shape: Sequence[int]) -> int:
    return math.prod(shape) * _numpy.dtype_named(binding.dtype).itemsize


class Run:
    def __init__(
        self,
        engine: ICudaEngine,
        addresses: Mapping[str, int],
        allocators: Mapping[str, IOutputAllocator],
        stream: int | None,
    ) -> None:
        self._engine = engine
        self._addresses = addresses
        self._allocators = allocators
        self._callers_stream = stream or 0
        self._stream = stream if engine._on_gpu else None

    def tensor(self, binding: Binding, shape: Sequence[int]) -> _native.Tensor:
        address = self._addresses.get(binding.name, 0)
        remedy = "give it one with set_tensor_address, or among the bindings"
        if allocator := self._allocators.get(binding.name):
            size = max(bytes_in(binding, shape), 1)
            given = allocator.reallocate_output_async(
                binding.name, address, size, _ALIGNMENT, self._callers_stream
            )
            address = address_of("what an output allocator gives", given)
            remedy = f"its output allocator did not find {size} bytes"
        if not address and 0 not in shape:
            raise Error(f"{binding.name!r} has no address\n  {remedy}")
        return native.tensor_at(self._engine._native, address, binding.dtype, shape)

    def launch(self, inputs: list[_native.Tensor], extents: Sequence[native.Extent]) -> set[str]:
        """Gives the outputs that went to a plain address before their size was known."""
        engine = self._engine
        targets = [
            None if (shape := extent.shape) is None or -1 in shape else self.tensor(output, shape)
            for output, extent in zip(engine._outputs, extents, strict=True)
        ]
        results = engine._native.run(inputs, self._stream, engine._on_gpu, targets)
        unforeseen = set()
        for output, target, result in zip(engine._outputs, targets, results, strict=True):
            if target is None:
                if not isinstance(result, _native.Tensor) or result.dtype != output.dtype:
                    raise Error(
                        f"the output {output.name!r} is not {output.dtype} for these inputs"
                    )
                target = self.tensor(output, result.shape)
                native.copy(result, target, self._stream)
                unforeseen.add(output.name)
            if allocator := self._allocators.get(output.name):
                allocator.notify_shape(output.name, Dims(target.shape))
        _native.release_dropped()
        return unforeseen - self._allocators.keys()
