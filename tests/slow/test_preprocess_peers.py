"""Preprocessing against torchvision's and transformers' own, where those are installed."""

import json

import numpy as np
import pytest
from PIL import Image

from picture_models import MEAN, STD, assert_within_a_level, mirror, scene

SIZES = [(375, 500), (500, 333), (240, 427)]
FAMILIES = [
    "ViT",
    "Beit",
    "Bit",
    "Blip",
    "CLIP",
    "ConvNext",
    "DeiT",
    "Detr",
    "DINOv3ViT",
    "MobileNetV1",
    "MobileNetV2",
    "MobileViT",
    "RTDetr",
    "Segformer",
    "Siglip",
    "VideoMAE",
]


@pytest.mark.parametrize("name", ["bilinear", "bicubic"])
@pytest.mark.parametrize("as_tensor", [False, True])
def test_torchvision(name, as_tensor):
    v2 = pytest.importorskip("torchvision.transforms.v2")
    steps = [v2.Resize(256, v2.InterpolationMode(name)), v2.CenterCrop(224), v2.PILToTensor()]
    run = mirror(["n", 3, 224, 224], f"imagenet filter={name}")
    for size in SIZES:
        image = Image.fromarray(scene(*size))
        pixels = v2.Compose(steps)(v2.PILToTensor()(image) if as_tensor else image)
        want = v2.Normalize(MEAN.tolist(), STD.tolist())(pixels / 255).numpy()
        assert_within_a_level(run(np.asarray(image)[None])[0], want, 1 / 255 / STD[:, None, None])


@pytest.mark.parametrize("whole", [True, False], ids=["as saved", "only the name"])
@pytest.mark.parametrize("family", FAMILIES)
def test_transformers(family, whole, tmp_path):
    name = f"{family}ImageProcessor"
    processor = getattr(pytest.importorskip("transformers"), name)()
    if whole:
        processor.save_pretrained(tmp_path)
    else:
        (tmp_path / "preprocessor_config.json").write_text(
            json.dumps({"image_processor_type": name})
        )
    run = mirror(["n", 3, "h", "w"], tmp_path)
    level = 1 / 255 / (min(processor.image_std) if processor.do_normalize else 1)
    for size in SIZES:
        picture = scene(*size)
        want = processor(Image.fromarray(picture), return_tensors="pt")["pixel_values"].numpy()
        assert_within_a_level(run(picture[None])[0], want.reshape(want.shape[-3:]), level)
