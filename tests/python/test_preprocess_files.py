"""Preprocessing from Hugging Face's and DeepStream's configuration files."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import conrod
from command import call
from picture_models import (
    MEAN,
    STD,
    as_people_save,
    assert_within_a_level,
    mirror,
    noise,
    planar,
    resized,
    resized_and_cropped,
)
from small_models import identity, save

pytestmark = pytest.mark.usefixtures("scratch")

PICTURE = noise(60, 87)
STATISTICS = {"image_mean": MEAN.tolist(), "image_std": STD.tolist()}

NVINFER = """[property]
# 0=RGB, 1=BGR
model-color-format=1
net-scale-factor=0.5
offsets=10;20;30
infer-dims=3;30;30
maintain-aspect-ratio=1
scaling-filter=3
onnx-file=C:/models/a.onnx
[class-attrs-all]
pre-cluster-threshold=0.2
"""

NVDSPREPROCESS = """[property]
network-input-shape= 4;3;2;20;29
network-color-format=0     # RGB
network-input-order=2
tensor-name=x
processing-width=29
processing-height=20
custom-tensor-preparation-function=CustomSequenceTensorPreparation
[user-configs]
channel-scale-factors=0.5;0.25;0.125
channel-mean-offsets=110.79;103.3;96.26;
stride=1
subsample=0
[group-0]
src-ids=0;1
"""


def saved(text, name="config.txt"):
    Path(name).write_bytes(text.encode())
    return name


def cropped(side, crop, resample, offset=math.floor):
    return resized_and_cropped(PICTURE, side, crop, resample, offset)


@pytest.mark.parametrize(
    ("config", "pixels"),
    [
        ({"size": 24}, resized(PICTURE, 24, 24)),
        (
            {"image_processor_type": "ViTImageProcessorFast", "size": {"height": 8, "width": 12}},
            resized(PICTURE, 8, 12),
        ),
        (
            {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 22, "crop_pct": 0.875},
            cropped(25, 22, Image.BICUBIC),
        ),
        (
            {"feature_extractor_type": "CLIPFeatureExtractor", "size": 20, "crop_size": 20},
            cropped(20, 20, Image.BICUBIC),
        ),
        (
            {"image_processor_type": "DetrImageProcessor", "do_pad": True}
            | {"size": {"shortest_edge": 40, "longest_edge": 50}},
            resized(PICTURE, 34, 50),
        ),
        (
            {"feature_extractor_type": "LevitFeatureExtractor", "size": 21, "crop_size": 21},
            cropped(24, 21, Image.BICUBIC),
        ),
        ({"image_processor_type": "ViTImageProcessor", "do_resize": False}, PICTURE),
    ],
)
def test_hugging_face(config, pixels):
    path = saved(json.dumps(config | STATISTICS), "preprocessor_config.json")
    got = mirror(["n", "c", "h", "w"], path)(PICTURE[None])
    assert_within_a_level(got, planar((pixels / 255 - MEAN) / STD), 1 / 255 / STD[:, None, None])


def test_the_first_files_of_mobilevit():
    config = {"feature_extractor_type": "MobileViTFeatureExtractor", "do_flip_channels": True}
    path = saved(json.dumps(config | {"size": 24, "crop_size": 20, "resample": 2}))
    got = mirror([1, 3, 20, 20], path)(PICTURE[None])
    assert_within_a_level(got, planar(cropped(24, 20, Image.BILINEAR)[..., ::-1]) / 255, 1 / 255)


def test_build_and_inspect_print_the_steps():
    save(identity(np.float32, [1, 3, 30, 30]), "m.onnx")
    steps = "channels=bgr scale=0.5,0.5,0.5 mean=5,10,15"
    assert steps in call("build", "m.onnx", "--preprocess", saved(NVINFER)).stdout
    assert steps in call("inspect", "m.onnx", "--preprocess", "config.txt").stdout
    assert steps in call("inspect", "m.conrod").stdout
    assert steps in json.loads(call("inspect", "m.conrod", "--json").stdout)["preprocessing"]["x"]


def test_a_file_with_no_scale_gets_a_note(caplog):
    mirror([1, 3, 30, 30], saved(NVINFER.replace("net-scale-factor", "scale")))
    assert "gives no net-scale-factor, so it leaves the pixels unscaled" in caplog.text


def test_timm_from_a_folder():
    config = {"input_size": [3, 22, 22], "crop_pct": 0.875, "interpolation": "bicubic"}
    Path("imagenet").mkdir()
    text = json.dumps({"pretrained_cfg": config | {"mean": [0.5] * 3, "std": [0.5] * 3}})
    saved(text, "imagenet/config.json")
    got = mirror([1, 3, 22, 22], Path("imagenet"))(PICTURE[None])
    assert_within_a_level(got, planar(cropped(25, 22, Image.BICUBIC, round)) / 127.5 - 1, 2 / 255)


@pytest.mark.parametrize("symmetric", [0, 1])
def test_nvinfer(symmetric):
    picture = noise(60, 90)
    text = NVINFER.replace("[class", f"symmetric-padding={symmetric}\n[class")
    pixels = np.zeros((30, 30, 3))
    pixels[5 * symmetric :][:20] = picture.reshape(20, 3, 30, 3, 3).mean((1, 3))
    got = mirror([1, 3, "h", "w"], saved(text))(picture[None])
    assert_within_a_level(got, planar(0.5 * (pixels[..., ::-1] - [10, 20, 30])), 0.5)


def test_nvinfer_as_yaml():
    text = "property:\n  labelfile-path:\n" + "".join(
        f"  {line.replace('=', ': ')}\n" for line in NVINFER.splitlines()[1:-2]
    )
    got, want = (mirror([1, 3, 30, 30], saved(each))(PICTURE[None]) for each in (text, NVINFER))
    np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("shape", [[1, 3, 2, 20, 29], [1, 6, 20, 29]])
def test_nvdspreprocess_for_clips(shape):
    text = NVDSPREPROCESS.replace("4;3;2;20;29", ";".join(map(str, shape)))
    clip = np.stack([PICTURE, noise(60, 87, seed=1)])
    want = (clip[:, 1::3, 1::3] - [110.79, 103.3, 96.26]) * [0.5, 0.25, 0.125]
    got = mirror(shape, saved(text))(clip[None])
    np.testing.assert_allclose(got, planar(want).reshape(shape), atol=1e-4)


def test_nvdspreprocess_for_pictures_names_what_has_no_effect(caplog):
    text = """[property]
        network-input-order=1
        network-input-shape=8;20;29;3
        [user-configs]
        pixel-normalization-factor=0.5
        shift=1;2;3
        [group-0]
        process-on-roi=1"""
    got = mirror([1, 20, 29, 3], saved(text))(PICTURE[None])
    np.testing.assert_array_equal(got[0], PICTURE[1::3, 1::3] / 2)
    assert "'shift' in [user-configs] has no effect" in caplog.text
    assert "regions of interest are left out" in caplog.text


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        (NVINFER, [1, 3, 30, 30]),
        (NVDSPREPROCESS, [1, 3, 2, 20, 29]),
        (json.dumps({"size": 24} | STATISTICS, indent=1), [1, 3, 24, 24]),
        ("# For the classifier\nresize=10\ncrop=8\nmean=1,2,3\n", [1, 3, 8, 8]),
    ],
    ids=["nvinfer", "nvdspreprocess", "hugging-face", "steps"],
)
def test_files_as_people_save_them(text, shape):
    frames = np.stack([PICTURE] * 2)[None] if len(shape) == 5 else PICTURE[None]
    want = mirror(shape, saved(text))(frames)
    for kind, variant in as_people_save(text).items():
        np.testing.assert_array_equal(mirror(shape, saved(variant))(frames), want, kind)


def test_steps_override_a_file():
    got = mirror([1, 3, 30, 30], ["scale=1 mean=0", saved(NVINFER)])(PICTURE[None])
    assert (got.min(), got[0, :, -1].max()) == (0, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NVINFER.replace("0.5", "0,5"), "net-scale-factor takes numbers with a point"),
        (NVINFER.replace(";30\ni", "\ni"), "offsets has 2 numbers for 3 channel"),
        (NVINFER.replace("offsets", "mean-file"), "mean-file subtracts a whole picture"),
        (NVINFER.replace("format=1", "format=7"), "model-color-format takes 0 to 2"),
        (NVINFER.replace("net-scale-factor", "net_scale_factor"), "write net-scale-factor"),
        (NVINFER.replace("offsets", "Offset"), "write offsets"),
        (NVINFER + "net-scale-factor=1", r"no effect under \[class-attrs-all\]"),
        ("offsets=1\n" + NVINFER, "no effect before the first section"),
        (NVINFER.replace("net-scale", "pixel-normalization"), "this file is for nvinfer"),
        (NVDSPREPROCESS.replace("[user-configs]", ""), r"move it under \[user-configs\]"),
        ('{"image_processor_type": "Owlv2ImageProcessor", "size": 30}', "Owlv2's 'do_pad' pads"),
        ('{"image_processor_type": "DonutImageProcessor", "do_pad": true}', "'do_pad' is a step"),
        ("[property]\ninput-tensor-from-meta=1", "leaves the preprocessing to nvdspreprocess"),
        ("[application]\na=1\n[primary-gie]\nconfig-file=b", r"no settings under \[property\]"),
        ('{"size": 30,}', "it is not JSON: parse error at line 1"),
        ('{"size": 30}', "it does not give image_mean"),
        ('{"size": "big", "do_normalize": false}', "size must be numbers"),
        ('{"size": 30, "do_thumbnail": true}', "'do_thumbnail' is a step that Conrod lacks"),
        ('{"feature_extractor_type": "Whisper", "sampling_rate": 1}', "not about pictures"),
        ("[\0p\0", "save it as UTF-8"),
        ("\n", "it is empty"),
    ],
)
def test_refusals_name_the_file(text, message):
    with pytest.raises(conrod.Error, match=message) as caught:
        mirror([1, 3, 30, 30], saved(text))
    assert "'config.txt'" in str(caught.value)
