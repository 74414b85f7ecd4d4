"""The benchmark networks as PyTorch modules, with seeded weights.

Exporting `load(name)` to ONNX and timing it in PyTorch compare the same function on the same data.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.video import I3d, SlowFast, SlowFastDetector


class CifarResNet(nn.Module):
    """ResNet-18 for 32x32 images. It ends in the shape arithmetic of old exports."""

    def __init__(self) -> None:
        super().__init__()
        from torchvision.models import resnet18

        net = resnet18(num_classes=10)
        self.trunk = nn.Sequential(
            nn.Conv2d(3, 64, 3, 1, 1, bias=False),
            net.bn1,
            net.relu,
            net.layer1,
            net.layer2,
            net.layer3,
            net.layer4,
        )
        self.head = net.fc

    def forward(self, image: Tensor) -> Tensor:
        x = functional.avg_pool2d(functional.pad(self.trunk(image), (0, 0, 0, 0)), 4)
        return self.head(x.view(x.size(0), -1))


class Bert(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        from transformers import BertConfig, BertModel

        self.encoder = BertModel(BertConfig(), add_pooling_layer=False)

    def forward(self, input_ids: Tensor) -> Tensor:
        return self.encoder(input_ids=input_ids).last_hidden_state


def vision(name: str) -> Callable[[], nn.Module]:
    def make() -> nn.Module:
        import torchvision

        return torchvision.models.get_model(name)

    return make


def vit() -> nn.Module:
    import timm

    return timm.create_model("vit_base_patch16_224")


@dataclass(frozen=True)
class Network:
    make: Callable[[], nn.Module]
    inputs: Mapping[str, tuple[int, ...]]  # shapes without the batch axis
    opset: int = 17


IMAGE = {"image": (3, 224, 224)}
CLIPS = {"slow": (3, 8, 256, 455), "fast": (3, 32, 256, 455)}
NETWORKS = {
    "resnet18_cifar": Network(CifarResNet, {"input.1": (3, 32, 32)}, opset=9),
    "resnet18": Network(vision("resnet18"), IMAGE),
    "resnet50": Network(vision("resnet50"), IMAGE),
    "mobilenet_v2": Network(vision("mobilenet_v2"), IMAGE),
    "efficientnet_b0": Network(vision("efficientnet_b0"), IMAGE),
    "i3d": Network(I3d, {"input_rgb": (3, 128, 224, 224)}, opset=12),
    "slowfast": Network(SlowFast, CLIPS, opset=12),
    "slowfast_detector": Network(SlowFastDetector, CLIPS | {"boxes": (5,)}, opset=12),
    "vit_b16": Network(vit, IMAGE),
    "bert_base": Network(Bert, {"input_ids": (128,)}),
}


def settle(module: nn.Module, inputs: list[Tensor]) -> nn.Module:
    """Fit the batch norms to `inputs`, so that untrained activations neither vanish nor overflow.

    Small scales and positive shifts keep the untrained network from amplifying rounding errors.
    """
    module.eval()
    for layer in module.modules():  # default zeros and ones would hide a dropped bias or scale
        if isinstance(layer, nn.Linear | nn.Conv2d | nn.LayerNorm) and layer.bias is not None:
            nn.init.normal_(layer.bias, std=0.05)
        if isinstance(layer, nn.LayerNorm):
            nn.init.uniform_(layer.weight, 0.8, 1.2)
    norms = [m for m in module.modules() if isinstance(m, nn.modules.batchnorm._BatchNorm)]
    for norm in norms:
        norm.train()
        norm.momentum = 1.0
        nn.init.uniform_(norm.weight, 0.3, 0.6)
        nn.init.uniform_(norm.bias, 0.2, 0.6)
    if norms:
        with torch.no_grad():
            module(*inputs)
    return module.eval().requires_grad_(False)


def sample(key: str, batch: int, shape: tuple[int, ...]) -> Tensor:
    if key == "input_ids":
        return torch.randint(1000, 30000, (batch, *shape))
    if key == "boxes":  # three to a clip: clip index, x1, y1, x2, y2
        corner = torch.rand(3 * batch, 2) * 128
        index = torch.arange(batch).repeat_interleave(3)[:, None]
        return torch.cat([index, corner, corner + 32 + torch.rand(3 * batch, 2) * 96], 1)
    return torch.randn(batch, *shape)


def samples(name: str, batch: int, seed: int = 1, device: str = "cpu") -> dict[str, Tensor]:
    torch.manual_seed(seed)
    return {
        key: sample(key, batch, shape).to(device) for key, shape in NETWORKS[name].inputs.items()
    }


def load(name: str, device: str = "cpu") -> nn.Module:
    torch.manual_seed(0)
    return settle(NETWORKS[name].make().to(device), list(samples(name, 1, 0, device).values()))
