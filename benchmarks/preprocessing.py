"""How far Conrod's preprocessing is from torchvision's, and what it costs on one CPU thread.

python -m benchmarks.preprocessing
"""

from __future__ import annotations

import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx.parser
import skimage.data
import torch
from PIL import Image
from torchvision.transforms import v2

import conrod

PHOTOGRAPHS = ["astronaut", "chelsea", "coffee", "hubble_deep_field", "retina", "rocket"]
MIRROR = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
    g (float[1,3,224,224] x) => (float[1,3,224,224] y) { y = Identity(x) }""")


def photographs() -> list[Image.Image]:
    """Each also on its side."""
    upright = [Image.fromarray(getattr(skimage.data, name)()) for name in PHOTOGRAPHS]
    return upright + [each.transpose(Image.Transpose.ROTATE_90) for each in upright]


def theirs(name: str) -> v2.Compose:
    resize = v2.Resize(256, v2.InterpolationMode(name))
    return v2.Compose([resize, v2.CenterCrop(224), v2.PILToTensor()])


def from_jpeg(folder: Path, name: str) -> np.ndarray:
    command = Path(conrod.__file__).absolute().parents[2] / "conrod"
    onnx.save(MIRROR, folder / "m.onnx")
    steps = f"resize=256 crop=224 filter={name}"
    arguments = ["run", "m.onnx", "--preprocess", steps, "--input", "a.jpg", "-o", "y.npy"]
    subprocess.run([command, *arguments], cwd=folder, check=True, capture_output=True)
    return np.asarray(np.load(folder / "y.npy"))


def compare(name: str, folder: Path) -> None:
    engine = conrod.build(MIRROR, preprocess=f"resize=256 crop=224 filter={name}")
    gaps: dict[str, list[np.ndarray]] = {"Pillow image": [], "uint8 tensor": [], "JPEG file": []}
    for image in photographs():
        ours = engine.run({"x": np.asarray(image)[None]})["y"]
        image.save(folder / "a.jpg", quality=90)
        for kind, got, source in [
            ("Pillow image", ours, image),
            ("uint8 tensor", ours, v2.PILToTensor()(image)),
            ("JPEG file", from_jpeg(folder, name), Image.open(folder / "a.jpg")),
        ]:
            gaps[kind].append(np.abs(got - theirs(name)(source).numpy()))
    for kind, found in gaps.items():
        every = np.concatenate(found)
        print(
            f"{name}, {kind}: at most {every.max():.0f} grey level(s); "
            f"{(every > 0).mean():.3%} differ, {(every > 1).mean():.3%} by more than 1"
        )


def milliseconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(30):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1e3 * float(np.median(times))


def clock(height: int, width: int) -> None:
    image = photographs()[0].resize((width, height))
    feed = {"x": np.asarray(image)[None]}
    engine = conrod.build(MIRROR, "cpu", threads=1, preprocess="imagenet")
    steps = v2.Compose(
        [theirs("bilinear"), v2.ToDtype(torch.float32, True), v2.Normalize([0.5] * 3, [0.2] * 3)]
    )
    tensor = v2.PILToTensor()(image)
    print(
        f"{height}x{width}: Conrod {milliseconds(lambda: engine.run(feed)):.1f} ms, torchvision "
        f"{milliseconds(lambda: steps(image)):.1f} ms on a Pillow image and "
        f"{milliseconds(lambda: steps(tensor)):.1f} ms on a tensor"
    )


def main() -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        for name in ["bilinear", "bicubic"]:
            compare(name, Path(folder))
    clock(375, 500)
    clock(1080, 1920)


if __name__ == "__main__":
    main()
