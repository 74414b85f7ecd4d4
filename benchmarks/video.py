"""The video networks, which torchvision does not have."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

Triple = tuple[int, int, int]


def unit3d(
    cin: int, cout: int, kernel: Triple = (1, 1, 1), stride: Triple = (1, 1, 1), relu: bool = True
) -> nn.Sequential:
    padding = (kernel[0] // 2, kernel[1] // 2, kernel[2] // 2)
    layers = [nn.Conv3d(cin, cout, kernel, stride, padding, bias=False), nn.BatchNorm3d(cout)]
    return nn.Sequential(*layers, *([nn.ReLU()] if relu else []))


class Inception3d(nn.Module):
    def __init__(self, cin: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        a, b1, b2, c1, c2, d = widths
        self.branches = nn.ModuleList(
            [
                unit3d(cin, a),
                nn.Sequential(unit3d(cin, b1), unit3d(b1, b2, (3, 3, 3))),
                nn.Sequential(unit3d(cin, c1), unit3d(c1, c2, (3, 3, 3))),
                nn.Sequential(nn.MaxPool3d(3, 1, 1), unit3d(cin, d)),
            ]
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self.branches], 1)


class I3d(nn.Module):
    """Inflated Inception-v1. Its `squeeze` calls export as `If` nodes."""

    def __init__(self, classes: int = 400) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            unit3d(3, 64, (7, 7, 7), (2, 2, 2)),
            nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1)),
            unit3d(64, 64),
            unit3d(64, 192, (3, 3, 3)),
            nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1)),
            Inception3d(192, (64, 96, 128, 16, 32, 32)),
            Inception3d(256, (128, 128, 192, 32, 96, 64)),
            nn.MaxPool3d(3, 2, 1),
            Inception3d(480, (192, 96, 208, 16, 48, 64)),
            Inception3d(512, (160, 112, 224, 24, 64, 64)),
            Inception3d(512, (128, 128, 256, 24, 64, 64)),
            Inception3d(512, (112, 144, 288, 32, 64, 64)),
            Inception3d(528, (256, 160, 320, 32, 128, 128)),
            nn.MaxPool3d(2, 2),
            Inception3d(832, (256, 160, 320, 32, 128, 128)),
            Inception3d(832, (384, 192, 384, 48, 128, 128)),
            nn.AvgPool3d((2, 7, 7), 1),
            nn.Conv3d(1024, classes, 1),
        )

    def forward(self, clip: Tensor) -> Tensor:
        return self.trunk(clip).squeeze(3).squeeze(3).mean(2)


class Bottleneck3d(nn.Module):
    def __init__(self, cin: int, inner: int, frames: int, stride: int) -> None:
        super().__init__()
        step = (1, stride, stride)
        self.body = nn.Sequential(
            unit3d(cin, inner, (frames, 1, 1)),
            unit3d(inner, inner, (1, 3, 3), step),
            unit3d(inner, 4 * inner, relu=False),
        )
        same = cin == 4 * inner and stride == 1
        self.skip = nn.Identity() if same else unit3d(cin, 4 * inner, stride=step, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.body(x) + self.skip(x))


class NonLocal(nn.Module):
    """Space-time attention, written with the two `einsum` calls that export as `Einsum`."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Conv3d(channels, channels // 2, 1) for _ in range(3))
        self.out = nn.Conv3d(channels // 2, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        pooled = functional.max_pool3d(x, (1, 2, 2))
        query = self.query(x)
        scores = torch.einsum("nct,ncp->ntp", query.flatten(2), self.key(pooled).flatten(2))
        weights = (scores * self.query.out_channels**-0.5).softmax(2)
        mixed = torch.einsum("ntg,ncg->nct", weights, self.value(pooled).flatten(2))
        return x + self.out(mixed.reshape(query.shape))


class SlowFast(nn.Module):
    """SlowFast R50 8x8 with non-local blocks: two inputs, a slow and a fast pathway."""

    def __init__(self, classes: int = 400) -> None:
        super().__init__()

        def stem(width: int, frames: int) -> nn.Sequential:
            return nn.Sequential(
                unit3d(3, width, (frames, 7, 7), (1, 2, 2)),
                nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1)),
            )

        def stage(
            cin: int, inner: int, depth: int, frames: int, stride: int, attend: tuple[int, ...] = ()
        ) -> nn.Sequential:
            blocks: list[nn.Module] = []
            for i in range(depth):
                blocks.append(
                    Bottleneck3d(4 * inner if i else cin, inner, frames, 1 if i else stride)
                )
                blocks += [NonLocal(4 * inner)] if i in attend else []
            return nn.Sequential(*blocks)

        self.slow = nn.ModuleList(
            [
                stem(64, 1),
                stage(80, 64, 3, 1, 1),
                stage(320, 128, 4, 1, 2, (1, 3)),
                stage(640, 256, 6, 3, 2, (1, 3, 5)),
                stage(1280, 512, 3, 3, 2),
            ]
        )
        self.fast = nn.ModuleList(
            [
                stem(8, 5),
                stage(8, 8, 3, 3, 1),
                stage(32, 16, 4, 3, 2),
                stage(64, 32, 6, 3, 2),
                stage(128, 64, 3, 3, 2),
            ]
        )
        self.lateral = nn.ModuleList(
            unit3d(c, 2 * c, (7, 1, 1), (4, 1, 1)) for c in (8, 32, 64, 128)
        )
        self.head = nn.Linear(2048 + 256, classes)

    def features(self, slow: Tensor, fast: Tensor) -> tuple[Tensor, Tensor]:
        for i, (slow_stage, fast_stage) in enumerate(zip(self.slow, self.fast, strict=True)):
            slow, fast = slow_stage(slow), fast_stage(fast)
            if i < len(self.lateral):
                slow = torch.cat([slow, self.lateral[i](fast)], 1)
        return slow, fast

    def forward(self, slow: Tensor, fast: Tensor) -> Tensor:
        return self.head(torch.cat([x.mean((2, 3, 4)) for x in self.features(slow, fast)], 1))


class SlowFastDetector(SlowFast):
    """SlowFast's features, pooled over any number of person boxes by `RoiAlign`."""

    def __init__(self) -> None:
        super().__init__(classes=80)

    def forward(self, slow: Tensor, fast: Tensor, boxes: Tensor) -> Tensor:  # type: ignore[override]
        from torchvision.ops import roi_align

        regions = [
            functional.max_pool2d(roi_align(x.mean(2), boxes, 7, 1 / 32, 0), 7)
            for x in self.features(slow, fast)
        ]
        return self.head(torch.cat(regions, 1).flatten(1)).sigmoid()
