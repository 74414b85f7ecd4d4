"""Measures what low precision costs two trained networks, which it fetches from Hugging Face.

resnet50: top-1 agreement with fp32 on crops of photographs, where fp32 is confident.
flan-t5: the error of the encoder in fp16, as it is and built to a tolerance.
"""

from __future__ import annotations

import argparse
import logging
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
import sklearn.datasets
import torch
from numpy.typing import NDArray

import conrod
from benchmarks.zoo import Feed

CONFIDENT = 0.5
TOLERANCE = 0.01
# The photographs that scikit-image ships. Those of scikit-learn are for calibration too.
CALIBRATION_PHOTOGRAPHS = ["rocket", "camera", "coins", "gravel"]
TEST_PHOTOGRAPHS = ["astronaut", "chelsea", "coffee", "stereo_motorcycle", "brick", "clock"]
SENTENCES = [
    "Translate to German: The train leaves the station at a quarter past nine.",
    "Summarize: The council met on Tuesday and agreed to repair the old bridge before winter.",
    "Answer the question: which is heavier, a litre of water or a litre of oil?",
    "Is this review positive? The soup was cold, and nobody came to take our order.",
    "Write a sentence with the words harbour, lantern and fog.",
    "What is seventeen plus twenty-six?",
    "Translate to French: I would like a room with a view of the garden.",
    "Continue the story: When the power came back, every clock in the house showed noon.",
]


def exported(name: str, make: Callable[[], torch.nn.Module], example: dict[str, Any]) -> Path:
    folder = Path(os.environ.get("CONROD_ZOO", Path.home() / ".cache" / "conrod-zoo"))
    file = folder / f"{name}.onnx"
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = file.with_suffix(f".{os.getpid()}.onnx")
        free = {
            key: {0: "batch", 1: "length"} if x.ndim == 2 else {0: "batch"}
            for key, x in example.items()
        }
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.onnx.export(
                make().eval(),
                tuple(map(torch.from_numpy, example.values())),
                unfinished,
                dynamo=False,
                input_names=list(example),
                output_names=["output"],
                dynamic_axes=free,
                opset_version=17,
            )
        unfinished.rename(file)
    return file


def photograph(name: str) -> NDArray[Any]:
    picture = getattr(skimage.data, name)()
    picture = picture[0] if isinstance(picture, tuple) else picture
    return np.stack([picture] * 3, -1) if picture.ndim == 2 else np.asarray(picture)


def crops(photographs: list[NDArray[Any]], count: int) -> Iterator[Feed]:
    """Seeded squares of 40 to 100% of the shorter side, half of them mirrored."""
    random = np.random.default_rng(0)
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    for number in range(count):
        picture = photographs[number % len(photographs)]
        side = int(min(picture.shape[:2]) * random.uniform(0.4, 1))
        top, left = (random.integers(size - side + 1) for size in picture.shape[:2])
        square = picture[top : top + side, left : left + side][:, :: random.choice([1, -1])]
        pixels = torch.from_numpy(square.copy()).permute(2, 0, 1)[None] / 255
        resized = torch.nn.functional.interpolate(pixels, 224, mode="bilinear", antialias=True)
        yield {"image": ((resized - mean) / deviation).numpy()}


def resnet50(arguments: argparse.Namespace) -> None:
    def make() -> Any:
        import timm

        return timm.create_model("resnet50.a1_in1k", pretrained=True)

    def scores(engine: conrod.Engine) -> NDArray[Any]:
        return np.concatenate([engine.run(crop)["output"] for crop in tests])

    tests = list(crops([photograph(name) for name in TEST_PHOTOGRAPHS], arguments.crops))
    others = [
        *map(photograph, CALIBRATION_PHOTOGRAPHS),
        *sklearn.datasets.load_sample_images().images,
    ]
    model = exported("resnet50.a1_in1k", make, tests[0])
    wide = scores(conrod.build(model, arguments.device))
    confident = torch.from_numpy(wide).softmax(1).amax(1).numpy() >= CONFIDENT
    print(f"fp32 is {CONFIDENT:.0%} sure or more on {confident.sum()} of {len(tests)} crops\n")
    print("| precision | agreement where confident | on all crops |\n|---|---|---|")
    for precision, method in [("fp16", None), *(("int8", name) for name in arguments.calibration)]:
        samples = crops(others, arguments.calibration_crops) if method else None
        engine = conrod.build(
            model, arguments.device, precision, samples=samples, calibration=method
        )
        title = f"{precision}, {method}" if method else precision
        if engine.precision != precision:
            print(f"| {title} | not on this device | |")
            continue
        same = scores(engine).argmax(1) == wide.argmax(1)
        print(f"| {title} | {same[confident].mean():.1%} | {same.mean():.1%} |", flush=True)


def flan_t5(arguments: argparse.Namespace) -> None:
    from transformers import AutoTokenizer, T5EncoderModel

    class Encoder(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encoder = T5EncoderModel.from_pretrained("google/flan-t5-small")

        def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
            return self.encoder(input_ids=input_ids).last_hidden_state

    tokenizer = AutoTokenizer.from_pretrained("google/flan-t5-small")
    feeds = [{"input_ids": np.array([tokenizer(text).input_ids], np.int64)} for text in SENTENCES]
    seen, unseen = feeds[::2], feeds[1::2]
    model = exported("flan-t5-small-encoder", Encoder, feeds[0])
    print("| build | runs in | pins | error on samples | on others |\n|---|---|---|---|---|")
    for tolerance in (None, TOLERANCE):
        samples = seen if tolerance else None
        engine = conrod.build(model, arguments.device, "fp16", samples=samples, tolerance=tolerance)
        errors = (engine.verify(part).outputs["output"].error for part in (seen, unseen))
        title = f"fp16, tolerance {tolerance}" if tolerance else "fp16"
        figures = " | ".join(f"{error:.2g}" for error in errors)
        print(f"| {title} | {engine.precision} | {len(engine.pins)} | {figures} |", flush=True)


def main() -> None:
    measures = {"resnet50": resnet50, "flan-t5": flan_t5}
    methods = ["percentile", "minmax", "entropy"]
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("network", choices=measures)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--crops", type=int, default=600, help="to measure on (default: 600)")
    parser.add_argument("--calibration-crops", type=int, default=60, help="default: 60")
    parser.add_argument("--calibration", nargs="+", choices=methods, default=methods)
    logging.basicConfig(format="note: %(message)s")
    arguments = parser.parse_args()
    measures[arguments.network](arguments)


if __name__ == "__main__":
    main()
