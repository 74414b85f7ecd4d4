"""Trains the demo's model, and writes digits.onnx and digits.npy beside this file.

It needs torch, onnx and scikit-learn. The data are scikit-learn's copy of "Optical Recognition of
Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine Learning Repository, CC BY 4.0).
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

HERE = Path(__file__).parent
HELD_OUT = 360
EPOCHS = 12


def convolution(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]


class Reader(nn.Module):
    """From 8x8 pictures with values in [0, 1] to the digit, and the probability of each."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(*convolution(1, 16), *convolution(16, 32), nn.MaxPool2d(2))
        self.classifier = nn.Linear(32 * 4 * 4, 10)

    def scores(self, image: Tensor) -> Tensor:
        return self.classifier(self.features(image).flatten(1))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        scores = self.scores(image)
        return scores.argmax(1), scores.softmax(1)


def train(images: Tensor, labels: Tensor) -> Reader:
    model = Reader()
    optimiser = torch.optim.Adam(model.parameters(), 2e-3)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(64):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model.scores(images[batch]), labels[batch]).backward()
            optimiser.step()
    return model.eval()


def main() -> None:
    torch.manual_seed(0)
    data = load_digits()
    images = torch.tensor(data.images[:, None] / 16, dtype=torch.float32)
    labels = torch.tensor(data.target)
    model = train(images[:-HELD_OUT], labels[:-HELD_OUT])

    images, labels = images[-HELD_OUT:], labels[-HELD_OUT:]
    print(f"{(model(images)[0] == labels).sum()} of {HELD_OUT} held-out digits are read rightly")
    one_of_each = images[[labels.tolist().index(digit) for digit in range(10)]]
    np.save(HERE / "digits.npy", one_of_each.numpy())
    torch.onnx.export(
        model,
        (one_of_each,),
        HERE / "digits.onnx",
        input_names=["image"],
        output_names=["digit", "probabilities"],
        dynamic_axes={name: {0: "batch"} for name in ("image", "digit", "probabilities")},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    main()
