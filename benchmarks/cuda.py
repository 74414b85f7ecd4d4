"""The GPU's contest. Every engine starts from the model's own fp32 inputs, already on the GPU."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from unittest import mock

import onnx
import torch
from torch import Tensor, nn

import conrod
from benchmarks import floor, networks, zoo
from benchmarks.check import check
from benchmarks.contest import Contest, Settings, Timer

PEERS = ("torch.compile",)
COLUMNS = ("warm build s", "kernels", "arena MB", "alive MB", "floor ms", "times the floor")
PRECISION = "fp16"
CASES = (
    "resnet18_cifar:1 resnet50:1 resnet50:32 mobilenet_v2:1 mobilenet_v2:32 efficientnet_b0:1 "
    "efficientnet_b0:32 vit_b16:1 vit_b16:32 bert_base:1 bert_base:32 i3d:1 i3d:4 slowfast:1"
)


def timer(launch: Callable[[], object], stream: torch.cuda.Stream, runs: int = 30) -> Timer:
    def measure() -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        with torch.cuda.stream(stream):
            for _ in range(5):
                launch()
            start.record()
            for _ in range(runs):
                launch()
            end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / runs

    return measure


def channels_last(tensor: Tensor) -> Tensor:
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    return tensor.contiguous(memory_format=formats.get(tensor.dim(), torch.contiguous_format))


def fold_batch_norms(module: nn.Module) -> None:
    for parent in list(module.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d | nn.Conv3d) and isinstance(
                norm, nn.BatchNorm2d | nn.BatchNorm3d
            ):
                setattr(parent, conv_name, nn.utils.fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())


@torch.no_grad()
def compiled_torch(
    name: str, inputs: list[Tensor], stream: torch.cuda.Stream
) -> Callable[[], object]:
    torch.compiler.reset()
    torch.backends.cudnn.benchmark = False
    module = networks.load(name, "cuda")
    fold_batch_norms(module)
    for parameter in module.half().parameters():
        parameter.data = channels_last(parameter.data)
    torch.backends.cudnn.benchmark = True

    def forward(*tensors: Tensor) -> Tensor:
        return module(
            *(channels_last(x.half()) if x.is_floating_point() else x for x in tensors)
        ).float()

    torch._inductor.config.freezing = True
    compiled = torch.compile(forward, dynamic=False)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            compiled(*inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        compiled(*inputs)
    alive = (compiled, inputs)  # the graph holds only their addresses
    return lambda: (graph.replay(), alive)


@contextmanager
def empty_cache() -> Iterator[None]:
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, CONROD_CACHE_DIR=folder),
    ):
        yield


@empty_cache()
def prepare(name: str, batch: int, settings: Settings) -> Contest:
    model = zoo.path(name, "cuda")
    feed = zoo.feed(name, batch)
    shapes = {key: value.shape for key, value in feed.items()}
    inputs = {key: torch.from_numpy(value).cuda() for key, value in feed.items()}
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()

    def timed_build() -> tuple[conrod.Engine, float]:
        start = time.perf_counter()
        built = conrod.build(model, device="cuda", precision=settings.precision, shapes=shapes)
        return built, time.perf_counter() - start

    build_seconds = timed_build()[1]
    engine, warm_seconds = timed_build()
    timers = {"Conrod": timer(lambda: engine.run(inputs, stream=stream.cuda_stream), stream)}
    timers["Conrod"]()

    # Judge a warm engine, on new values in new buffers, with a later run queued behind it.
    other = zoo.feed(name, batch, seed=4)
    moved = {key: torch.from_numpy(value).cuda() for key, value in other.items()}
    torch.cuda.synchronize()
    outputs = engine.run(moved, stream=stream.cuda_stream)
    engine.run(inputs, stream=stream.cuda_stream)
    stream.synchronize()
    check(torch.from_dlpack(outputs["output"]).cpu().numpy(), model, other, settings.precision)

    if settings.with_peers:
        timers["torch.compile"] = timer(compiled_torch(name, list(inputs.values()), stream), stream)
    steps = floor.profile(engine, "--device=cuda", "--no-retune")
    floor_ms = floor.milliseconds(onnx.load(model), feed, steps)
    megabytes = [max(step[key] for step in steps) / 1e6 for key in ("arena_bytes", "live_bytes")]
    kernels = sum(step["tactic"] != "in the next kernel" for step in steps)
    more = [f"{warm_seconds:.1f}", str(kernels), *(f"{amount:.1f}" for amount in megabytes)]
    return Contest(timers, build_seconds, more, floor_ms=floor_ms)


def describe(settings: Settings) -> str:
    hardware: str = torch.cuda.get_device_name()
    if not settings.with_peers:
        return hardware
    libraries = f"CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}"
    return f"{hardware}; PyTorch {torch.__version__} (fp16) with {libraries}"
