"""Running an engine on the caller's addresses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from conrod import _arguments, _native, _numpy
from conrod._native import Error
from conrod._native import tensorrt as native
from conrod.tensorrt._callbacks import IOutputAllocator, IProfiler
from conrod.tensorrt._common import CALLERS_MEMORY, address_of
from conrod.tensorrt._logger import ILogger, failing_with
from conrod.tensorrt._run import Run, bytes_in
from conrod.tensorrt._shapes import ShapedContext, Shapes

if TYPE_CHECKING:
    from conrod.tensorrt._engine import Binding, ICudaEngine


class IExecutionContext(ShapedContext):
    name = ""
    debug_sync = False
    enqueue_emits_profile = True
    profiler: IProfiler | None = None

    def __init__(self, engine: ICudaEngine) -> None:
        super().__init__(engine)
        self._allocators: dict[str, IOutputAllocator] = {}
        self._input_consumed: Any = None
        self._unreported: list[tuple[str, float]] = []

    @failing_with(False)
    def set_tensor_address(self, name: str, memory: Any) -> bool:
        self._addresses[self.engine._find(name).name] = address_of("memory", memory)
        return True

    def get_tensor_address(self, name: str) -> int:
        return self._addresses.get(name, 0)

    @failing_with(False)
    def set_output_allocator(self, name: str, output_allocator: IOutputAllocator | None) -> bool:
        self.engine._native.check_output_name(_arguments.text("name", name))
        self._allocators.pop(name, None)
        if output_allocator is not None:
            self._allocators[name] = output_allocator
        return True

    def get_output_allocator(self, name: str) -> IOutputAllocator | None:
        return self._allocators.get(name)

    def set_input_consumed_event(self, event: Any) -> bool:
        self._input_consumed = event
        return True

    def update_device_memory_size_for_shapes(self) -> int:
        return CALLERS_MEMORY

    def set_device_memory(self, memory: Any, size: int) -> None:
        """The engine finds its own working memory."""

    @failing_with(False)
    def execute_async_v3(self, stream_handle: Any) -> bool:
        return self._run(self._shapes, self._addresses, stream_handle or 0, self._input_consumed)

    @failing_with(False)
    def execute_v2(self, bindings: Sequence[Any]) -> bool:
        return self._run(self._shapes, self._by_name(bindings), None, None)

    @failing_with(False)
    def execute_async_v2(
        self, bindings: Sequence[Any], stream_handle: Any, input_consumed: Any = None
    ) -> bool:
        return self._run(self._shapes, self._by_name(bindings), stream_handle or 0, input_consumed)

    @failing_with(False)
    def execute(self, batch_size: int = 1, bindings: Sequence[Any] = ()) -> bool:
        return self._run_batch(batch_size, self._by_name(bindings), None, None)

    @failing_with(False)
    def execute_async(
        self,
        batch_size: int = 1,
        bindings: Sequence[Any] = (),
        stream_handle: Any = 0,
        input_consumed: Any = None,
    ) -> bool:
        addresses = self._by_name(bindings)
        return self._run_batch(batch_size, addresses, stream_handle or 0, input_consumed)

    def _by_name(self, bindings: Sequence[Any]) -> dict[str, int]:
        names = self.engine._by_name
        given = list(bindings)
        if len(given) < len(names):
            raise Error(
                f"the engine has {len(names)} bindings, and {len(given)} were given\n"
                f"  give an address for each of {', '.join(map(repr, names))}, in that order"
            )
        # Release 10 has no copies of the bindings, and earlier scripts stop after their profile's.
        first = self._profile * len(names) if len(given) >= (self._profile + 1) * len(names) else 0
        addresses = (address_of("each binding", each) for each in given[first:])
        return dict(zip(names, addresses, strict=False))

    def _run_batch(self, batch: int, addresses: dict[str, int], stream: Any, consumed: Any) -> bool:
        engine = self.engine
        batch = _arguments.integer("batch_size", batch, 31)
        shapes = dict(self._shapes)
        for binding in engine._inputs:
            if binding.shape[:1] == (-1,) and -1 not in binding.shape[1:]:
                shapes.setdefault(binding.name, (batch, *binding.shape[1:]))
        leading = max((shape[0] for shape in shapes.values() if shape), default=1)
        most = engine._implicit_batch or leading
        if not 1 <= batch <= most and not (engine._implicit_batch == 0 and batch == 1):
            raise Error(
                f"batch_size is {batch}, and the engine takes from 1 to {most}\n"
                "  build it for a larger batch, by max_batch_size or by the inputs' shapes"
            )
        if not engine._implicit_batch:
            return self._run(shapes, addresses, stream, consumed)

        sample = engine._sample_shapes
        whole = {name: (batch, *shape[1:]) for name, shape in sample.items()}
        if self._takes(whole):
            return self._run(
                {b.name: whole[b.name] for b in engine._inputs}, addresses, stream, consumed
            )
        if batch > 1 and any(-1 in shape for shape in sample.values()):
            raise Error("an output's size depends on the data\n  run one sample at a time")
        for index in range(batch):
            moved = {
                b.name: addresses[b.name]
                and addresses[b.name] + index * bytes_in(b, sample[b.name])
                for b in engine._order
            }
            self._run({b.name: sample[b.name] for b in engine._inputs}, moved, stream, consumed)
        return True

    def _takes(self, whole: Shapes) -> bool:
        """Whether one run on these inputs gives the samples' outputs one after another."""
        engine = self.engine
        if any(binding.shape[0] != -1 for binding in engine._inputs):
            return False
        extents = self._extents_for(
            {b.name: whole[b.name] for b in engine._inputs}, {}, thorough=False
        )
        return all(
            engine._sample_shapes[output.name][:1] == (1,) and extent.shape == [*whole[output.name]]
            for output, extent in zip(engine._outputs, extents, strict=True)
        )

    def _run(self, shapes: Shapes, addresses: dict[str, int], stream: Any, consumed: Any) -> bool:
        engine = self.engine
        if missing := [b for b in engine._inputs if b.name not in shapes]:
            raise Error(
                f"the input {missing[0].name!r} {missing[0].shape} has no valid shape\n"
                "  give it one with set_input_shape or set_binding_shape"
            )
        handle = None if stream is None else _arguments.stream(address_of("stream_handle", stream))
        run = Run(engine, addresses, self._allocators, handle)
        inputs = [self._input(run, binding, shapes[binding.name]) for binding in engine._inputs]
        unforeseen = run.launch(inputs, self._extents_for(shapes, {}, thorough=False))
        for name in unforeseen - self._sized:
            self._sized.add(name)
            advice = "size its buffer by get_max_output_size, or give it a trt.IOutputAllocator"
            self.logger.log(ILogger.WARNING, f"the size of {name!r} depends on the data: {advice}")
        # An event that was never recorded counts as complete, which is true once the run is.
        if consumed or self.profiler is not None:
            native.wait(engine._native)
        if self.profiler is not None:
            self._unreported = native.layer_times(engine._native, inputs)
            if stream is None or self.enqueue_emits_profile:
                self.report_to_profiler()
        return True

    def report_to_profiler(self) -> bool:
        times, self._unreported = self._unreported, []
        if self.profiler is not None:
            for layer, milliseconds in times:
                self.profiler.report_layer_time(layer, milliseconds)
        return self.profiler is not None

    def _input(self, run: Run, binding: Binding, shape: tuple[int, ...]) -> _native.Tensor:
        if binding.name in self._values:
            values = np.array(self._values[binding.name], binding.dtype).reshape(shape)
            return _numpy.to_tensor(values)
        return run.tensor(binding, shape)
