"""The steps of `preprocess=`, against Pillow, which is what torchvision calls on a picture."""

import zipfile

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import conrod
from command import call
from picture_models import (
    MEAN,
    STD,
    assert_within_a_level,
    mirror,
    noise,
    planar,
    resized,
    resized_and_cropped,
)
from small_models import identity, parse

FILTERS = {"bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC, "lanczos": Image.LANCZOS}


@pytest.mark.parametrize("name", FILTERS)
def test_frames_of_any_size_get_the_very_pixels_of_pillow(device, name):
    run = mirror(["n", 3, 28, 28], f"resize=33 crop=28 filter={name}", device=device)

    @settings(max_examples=30, deadline=None, derandomize=True, database=None)
    @given(st.integers(4, 300), st.integers(4, 300))
    def check(height, width):
        picture = noise(height, width)
        want = resized_and_cropped(picture, 33, 28, FILTERS[name])
        np.testing.assert_array_equal(run(picture[None]), planar(want))

    check()


@pytest.mark.parametrize("shapes", [None, {"x": (2, 375, 500, 3)}])
def test_the_imagenet_preset(device, shapes):
    pictures = [noise(375, 500, seed) for seed in range(2)]
    got = mirror(["n", 3, 224, 224], "imagenet", device=device, shapes=shapes)(np.stack(pictures))
    want = [planar((resized_and_cropped(each, 256, 224) / 255 - MEAN) / STD) for each in pictures]
    assert_within_a_level(got, np.concatenate(want), 1 / 255 / STD[:, None, None])


def test_the_model_is_tuned_whatever_the_size_of_the_frames(device, scratch):
    text = "(float[n,3,8,8] x) => (float[n,3,8,8] y) { y = Softmax(x) }"
    engine = conrod.build(parse(text), device, preprocess="scale=1/64")
    engine.save("e.conrod")
    plan = call("inspect", "e.conrod", "--device", device).stdout.splitlines()
    assert any("Softmax" in line and "float32[1,3,8,8]" in line for line in plan)
    for batch, size in [(1, (20, 9)), (2, (5, 30)), (1, (8, 8))]:
        powers = np.exp(planar(resized(noise(*size), 8, 8)).repeat(batch, 0) / 64)
        got = engine.run({"x": np.stack([noise(*size)] * batch)})["y"]
        np.testing.assert_allclose(got, powers / powers.sum(-1, keepdims=True), rtol=1e-4)


def test_low_precision_leaves_the_pixels_exact(gpu):
    frames = noise(90, 70)[None]
    want = mirror([1, 3, 32, 32], "filter=bicubic", device="cpu")(frames)
    got = mirror([1, 3, 32, 32], "filter=bicubic", device=gpu, precision="bf16")(frames)
    np.testing.assert_array_equal(got, want)


def test_the_model_gives_the_size_and_the_layout(device):
    picture = noise(50, 70)
    want = resized(picture, 20, 30)
    for shape, arranged in [
        ([1, 3, 20, 30], planar(want)),
        ([1, 20, 30, 3], want[None]),
        ([3, 20, 30], planar(want)[0]),
    ]:
        frames = picture[None] if len(shape) == 4 else picture
        assert_within_a_level(mirror(shape, "resize", device=device)(frames), arranged)


def two_taps(picture, height, width):
    """Bilinear without antialiasing, as OpenCV defines it."""
    for axis, size in [(0, height), (1, width)]:
        length = picture.shape[axis]
        places = (np.arange(size) + 0.5) * length / size - 0.5
        weights = [np.interp(places, np.arange(length), row) for row in np.eye(length)]
        picture = np.moveaxis(np.tensordot(np.transpose(weights), picture, (1, axis)), 0, axis)
    return picture


@pytest.mark.parametrize(
    ("size", "inner", "corner"),
    [((60, 100), (19, 32), (6, 0)), ((100, 33), (32, 11), (0, 10)), ((8, 8), (32, 32), (0, 0))],
)
def test_a_letterbox_is_padded_as_yolo_pads_it(device, size, inner, corner):
    picture = noise(*size)
    want = np.full((32, 32, 3), 114.0)
    want[corner[0] :, corner[1] :][: inner[0], : inner[1]] = two_taps(picture, *inner)
    got = mirror([1, 3, 32, 32], "yolo", device=device)(picture[None])
    assert_within_a_level(got, planar(want) / 255, 1 / 255)


def test_the_plain_filters(device):
    picture = noise(24, 36)
    for name, want in [
        ("nearest", picture[::3, ::3]),
        ("nearest-exact", picture[1::3, 1::3]),
        ("area", picture.reshape(8, 3, 12, 3, 3).mean((1, 3)).round()),
    ]:
        got = mirror([1, 8, 12, 3], f"filter={name}", device=device)(picture[None])
        assert_within_a_level(got, want[None], 1 if name == "area" else 1e-9)


def test_a_crop_alone_cuts_or_pads(device):
    picture = noise(13, 5)
    want = np.pad(picture[2:10], [(0, 0), (1, 2), (0, 0)])
    got = mirror([1, 8, 8, 3], "crop=8", np.uint8, device=device)(picture[None])
    np.testing.assert_array_equal(got[0], want, strict=True)


def test_a_model_of_any_size_keeps_the_proportions(device):
    run = mirror(["n", 3, "h", "w"], "resize=40 longest=66", device=device)
    for size, scaled in [((60, 80), (40, 53)), ((200, 50), (66, 16))]:
        picture = noise(*size)
        assert_within_a_level(run(picture[None]), planar(resized(picture, *scaled)))


def test_channels(device):
    picture = noise(6, 5)
    grey = np.asarray(Image.fromarray(picture).convert("L"))[..., None]
    for shape, steps, frames, want in [
        ([1, 6, 5, 3], "channels=bgr mean=1,2,3", picture, picture[..., ::-1] - [1.0, 2, 3]),
        ([1, 6, 5, 3], "source=bgr", picture[..., ::-1], picture),
        ([1, 6, 5, 3], "source=grey", grey, grey.repeat(3, -1)),
        ([1, 6, 5, 1], "source=bgr", picture[..., ::-1], grey),
        ([1, 6, 5], "scale=2", grey, grey[..., 0] * 2.0),
    ]:
        np.testing.assert_array_equal(mirror(shape, steps, device=device)(frames[None])[0], want)


@pytest.mark.parametrize(
    ("shape", "steps", "order"),
    [
        (["n", 3, 4, 8, 10], "resize", (3, 0, 1, 2)),
        (["n", 4, 3, 8, 10], "resize", (0, 3, 1, 2)),
        (["n", 4, 8, 10, 3], "resize", (0, 1, 2, 3)),
        (["n", 12, 8, 10], "layout=NCDHW", (3, 0, 1, 2)),
        (["n", 12, 8, 10], "layout=ntchw", (0, 3, 1, 2)),
    ],
)
def test_clips(device, shape, steps, order):
    clip = np.stack([noise(21, 17, seed) for seed in range(4)])
    want = np.stack([resized(frame, 8, 10) for frame in clip]).transpose(order)
    got = mirror(shape, steps, device=device)(clip[None])
    assert_within_a_level(got, want.reshape(1, *shape[1:]))


def test_a_long_clip(device):
    clip = np.stack([noise(21, 17, seed) for seed in range(19)])
    want = np.stack([resized(frame, 8, 10) for frame in clip])
    np.testing.assert_array_equal(
        mirror([1, 19, 8, 10, 3], "resize", device=device)(clip[None])[0], want
    )


def test_an_old_model_with_subgraphs_and_other_inputs(device):
    text = """(float[1,3,4,4] x, bool c, float[1] k) => (float[1,3,2,4] y) {
        z = If(c) <then_branch = a () => (float[1,3,4,4] p) { p = Mul(x, k) },
                   else_branch = b () => (float[1,3,4,4] q) { q = Neg(x) }>
        y = Slice <starts = [0], ends = [2], axes = [2]> (z) }"""
    model = parse(text, opset=9)
    model.ir_version = 3
    picture = noise(9, 9)
    feed = {"x": picture[None], "c": np.array(True), "k": np.float32([2])}
    got = conrod.build(model, device, preprocess="resize").run(feed)["y"]
    assert_within_a_level(got, 2 * planar(resized(picture, 4, 4))[:, :, :2], 2)


def test_the_engine_file_holds_a_model_that_other_tools_run(scratch):
    steps = "letterbox pad=7 filter=bicubic channels=bgr"
    conrod.build(identity(np.float32, ["n", 3, 16, 16]), preprocess=steps).save("e.conrod")
    feed = {"x": noise(45, 30)[None]}
    model = zipfile.ZipFile("e.conrod").read("model/model.onnx")
    onnx.checker.check_model(model, full_check=True)
    theirs = onnxruntime.InferenceSession(model).run(None, feed)[0]
    np.testing.assert_array_equal(conrod.load("e.conrod").run(feed)["y"], theirs)
    with pytest.raises(conrod.Error, match="has preprocessing already"):
        conrod.build(model, preprocess=steps)


@pytest.mark.parametrize(
    "spelling",
    [
        "resize=10,crop=8,scale=1/255,mean=0.5,0.4,0.3,std=0.25",
        " Resize = 10; crop=8x8\nscale = 1/255, mean=[0.5, 0.4, 0.3] std=(.25)  # a remark",
        ["imagenet", "resize=10 crop=8", "mean=.5,.4,.3 std=0.25"],
        {"resize": 10, "crop": (8, 8), "scale": 1 / 255, "std": 0.25, "antialias": True}
        | {"mean": np.array([0.5, 0.4, 0.3]), "input": "x"},
    ],
)
def test_spellings(spelling):
    picture = noise(30, 40)
    want = (resized_and_cropped(picture, 10, 8) / 255 - [0.5, 0.4, 0.3]) / 0.25
    assert_within_a_level(mirror([1, 3, 8, 8], spelling)(picture[None]), planar(want), 4 / 255)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("rezise=8", "there is no step 'rezise'\n  the steps: resize, "),
        ("", "it is empty"),
        ("crop=8x", "crop takes a side such as 224"),
        ("crop=0", "crop takes whole numbers from 1"),
        ("crop=6", "gives 6x6, which is not its height and width"),
        ("resize=8", "add crop=, or stretch as in resize=8x8"),
        ("mean=1,2", "one number, or one for each of three channels"),
        ("mean=0.485,0.456,0.406", "add scale=1/255"),
        ("scale=1/255 mean=123.7", "mean is far beyond the scaled pixels"),
        ("scale=1 std=0", "scale or std is 0"),
        ("scale=1/0", "scale takes one number"),
        ("filter=sharp", "one of bilinear, bicubic"),
        ("layout=nhwc", "as nhwc it has 8 channel"),
        ("layout=nccw", "the order of the model's axes"),
        ("clip=4", "it takes no clips"),
        ("input=image", r"no such input\n  its inputs: 'x' float32\[1,3,8,8\]"),
        ("missing.json", "cannot read 'missing.json'"),
        (3, "preprocess must be steps, a path"),
        ({"mean": [object()]}, "the step mean must be"),
    ],
)
def test_refusals(steps, message):
    with pytest.raises(conrod.Error, match=message):
        mirror([1, 3, 8, 8], steps)


def test_bytes_are_not_scaled():
    with pytest.raises(conrod.Error, match="uint8 cannot hold the scaled pixels"):
        mirror([1, 8, 8, 3], "scale=1/255", np.uint8)


@pytest.mark.parametrize("frames", [np.zeros((1, 0, 5, 3), "u1"), np.zeros((1, 3, 8, 8), "f4")])
def test_what_is_not_a_frame_is_refused(frames):
    with pytest.raises(conrod.Error):
        mirror([1, 3, 8, 8], "resize", device="cpu")(frames)
