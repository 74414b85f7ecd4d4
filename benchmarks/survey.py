"""Times networks of many kinds on the CPU, to find the kinds that the main benchmark leaves out.

Each is exported with fixed sizes and untrained weights, and thrown away after its contest.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from torch import nn
from torchvision.models import segmentation

import conrod
from benchmarks import cpu
from benchmarks.check import check
from benchmarks.contest import Contest, Settings, print_header, report


class FirstOutput(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: torch.Tensor) -> Any:
        y = self.network(x)
        if isinstance(y, dict):
            return next(iter(y.values()))
        return y[0] if isinstance(y, tuple) else y


def style_transfer() -> nn.Module:
    def block(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
        conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, padding_mode="reflect")
        return nn.Sequential(conv, nn.InstanceNorm2d(outputs, affine=True), nn.ReLU())

    down = [block(3, 32, 9), block(32, 64, stride=2), block(64, 128, stride=2), block(128, 128)]
    up = [nn.Upsample(scale_factor=2), block(128, 64), nn.Upsample(scale_factor=2), block(64, 32)]
    return nn.Sequential(*down, *up, nn.Conv2d(32, 3, 9, padding=4, padding_mode="reflect"))


def generator() -> nn.Module:
    layers = [nn.ConvTranspose2d(100, 512, 4)]
    for inputs, outputs in ((512, 256), (256, 128), (128, 64), (64, 3)):
        layers += [nn.BatchNorm2d(inputs), nn.ReLU(), nn.ConvTranspose2d(inputs, outputs, 4, 2, 1)]
    return nn.Sequential(*layers, nn.Tanh())


def from_transformers(name: str, **settings: int) -> nn.Module:
    kind = getattr(transformers, name)
    return kind(kind.config_class(**settings))


BACKBONES = (
    "convnext_tiny", "densenet121", "ghostnet_100", "levit_128s", "mixer_s16_224",
    "mobilenetv3_small_100", "mobilevit_xs", "resnetv2_50d_gn", "resnext50_32x4d",
    "swin_tiny_patch4_window7_224",
)  # fmt: skip
SCENE = (1, 3, 512, 512)
NETWORKS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    **{
        name: (partial(timm.create_model, name, num_classes=0), (1, 3, 224, 224))
        for name in BACKBONES
    },
    "deeplab_v3": (
        partial(segmentation.deeplabv3_mobilenet_v3_large, weights_backbone=None),
        SCENE,
    ),
    "lraspp": (partial(segmentation.lraspp_mobilenet_v3_large, weights_backbone=None), SCENE),
    "segformer": (partial(from_transformers, "SegformerForSemanticSegmentation"), SCENE),
    "style_transfer": (style_transfer, (1, 3, 224, 224)),
    "dcgan": (generator, (4, 100, 1, 1)),
    "wav2vec2": (partial(from_transformers, "Wav2Vec2Model", num_hidden_layers=2), (1, 48000)),
    "whisper_encoder": (lambda: from_transformers("WhisperModel").encoder, (1, 80, 3000)),
    "hifi_gan": (
        partial(from_transformers, "SpeechT5HifiGan", upsample_initial_channel=128),
        (1, 100, 80),
    ),
    "lstm": (partial(nn.LSTM, 128, 256, 2, bidirectional=True), (100, 1, 128)),
    "gru": (partial(nn.GRU, 64, 128, 2), (200, 1, 64)),
}


def contest(name: str, file: Path, settings: Settings) -> Contest:
    make, shape = NETWORKS[name]
    torch.manual_seed(0)
    x = torch.randn(shape)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        network = FirstOutput(make()).eval()
        torch.onnx.export(network, (x,), file, dynamo=False, input_names=["x"], opset_version=17)
    feed = {"x": x.numpy()}
    start = time.perf_counter()
    engine = conrod.build(file, "cpu", threads=settings.threads)
    seconds = time.perf_counter() - start
    (got,) = engine.run(feed).values()
    check(got, file, feed, settings.precision)
    own = {"Conrod": cpu.timer(partial(engine.run, feed))}
    return Contest(own | cpu.peer_timers(file, feed, settings), seconds)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.survey", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: {', '.join(NETWORKS)}")
    parser.add_argument("--threads", type=int, default=2, help="default: 2")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NETWORKS):
        parser.error(f"no such network: {', '.join(sorted(unknown))}; --help lists them")
    settings, peers = Settings(cpu.PRECISION, options.threads, True), list(cpu.PEERS)
    print(cpu.describe(settings), end="\n\n")
    print_header(peers, ())
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.onnx"
        speedups = [
            report(name, contest(name, file, settings), peers) for name in options.names or NETWORKS
        ]
    print(f"\ngeometric mean: {statistics.geometric_mean(filter(None, speedups)):.2f}")


if __name__ == "__main__":
    main()
