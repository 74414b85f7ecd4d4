"""The classes that a script derives from, for TensorRT to call."""

from __future__ import annotations

from conrod.tensorrt._common import Dims


class IOutputAllocator:
    def reallocate_output(
        self, tensor_name: str, memory: int, size: int, alignment: int
    ) -> int | None:
        raise NotImplementedError("an output allocator must define reallocate_output")

    def reallocate_output_async(
        self, tensor_name: str, memory: int, size: int, alignment: int, stream: int
    ) -> int | None:
        return self.reallocate_output(tensor_name, memory, size, alignment)

    def notify_shape(self, tensor_name: str, shape: Dims) -> None:
        pass


class IProfiler:
    def report_layer_time(self, layer_name: str, ms: float) -> None:
        raise NotImplementedError("a profiler must define report_layer_time")


class Profiler(IProfiler):
    def report_layer_time(self, layer_name: str, ms: float) -> None:
        print(f"{layer_name}: {ms:g}ms")


# Scripts derive from these as they are imported. Each may be set, and none is ever called.


class IProgressMonitor:
    pass


class IAlgorithmSelector:
    pass


class IErrorRecorder:
    pass


class IGpuAllocator:
    pass
