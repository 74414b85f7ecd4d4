"""`conrod verify --pipeline-input` names each planted slip, and no other."""

import numpy as np
import pytest
from PIL import Image

from command import call, refusal
from picture_models import MEAN, STD, noise, planar, resized, resized_and_cropped, scene
from small_models import identity, save

pytestmark = pytest.mark.usefixtures("scratch")

SIDE = 96
PHOTO = scene(210, 320)
PIXELS = resized(PHOTO, SIDE, SIDE)


def prepared(pixels, scale=1 / 255, mean=MEAN, std=STD):
    return planar((pixels * float(scale) - mean) / std)


def letterboxed(fill):
    return np.pad(resized(PHOTO, 63, SIDE), [(16, 17), (0, 0), (0, 0)], constant_values=fill)


OURS = prepared(PIXELS)


def explain(theirs, ours=OURS, code=1):
    save(identity(ours.dtype, ours.shape), "m.onnx")
    np.save("ours.npy", ours)
    np.save("theirs.npy", theirs)
    arguments = ["--input", "x=ours.npy", "--pipeline-input", "theirs.npy"]
    return call("verify", "m.onnx", *arguments, code=code).stdout


def slips(text):
    return [line.strip().split(":")[0] for line in text.splitlines() if line.startswith("  ")]


VALUE_SLIPS = {
    "swapped first": (lambda p: prepared(p[..., ::-1]), ["swapped channels"]),
    "swapped last": (lambda p: prepared(p)[:, ::-1], ["swapped channels"]),
    "unscaled": (lambda p: prepared(p, scale=1), ["missing 1/255"]),
    "times 255": (lambda p: prepared(p) * 255, ["missing 1/255"]),
    "scaled twice": (lambda p: prepared(p, scale=1 / 255**2), ["extra 1/255"]),
    "mean": (lambda p: prepared(p, mean=0.45), ["another mean"]),
    "deviation": (lambda p: prepared(p, std=0.5), ["another deviation"]),
    "plain": (
        lambda p: prepared(p, 1, 0, 1),
        ["missing 1/255", "another mean", "another deviation"],
    ),
    "channels last": (lambda p: prepared(p).transpose(0, 2, 3, 1), ["transposed layout"]),
    "reshaped": (
        lambda p: prepared(p).transpose(0, 2, 3, 1).reshape(OURS.shape),
        ["transposed layout"],
    ),
    "sides exchanged": (lambda p: prepared(p).swapaxes(2, 3), ["transposed layout"]),
    "turned": (lambda p: prepared(np.rot90(p)), ["orientation"]),
    "grey": (lambda p: prepared(p.mean(-1, keepdims=True)), ["channels"]),
    "doubles": (lambda p: prepared(p).astype("f8"), ["another type"]),
    "no batch": (lambda p: prepared(p)[0], ["the shape differs"]),
    "three at once": (
        lambda p: prepared(p[..., ::-1], scale=1).transpose(0, 2, 3, 1),
        ["transposed layout", "swapped channels", "missing 1/255"],
    ),
}


@pytest.mark.parametrize("pixels", [PIXELS, noise(SIDE, SIDE)], ids=["scene", "noise"])
@pytest.mark.parametrize("name", VALUE_SLIPS)
def test_slips_of_value_and_layout(name, pixels):
    plant, named = VALUE_SLIPS[name]
    text = explain(plant(pixels), prepared(pixels))
    assert slips(text) == named, text


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("swapped first", "swapped channels"),
        ("unscaled", "missing 1/255"),
        ("mean", "another mean"),
        ("deviation", "another deviation"),
    ],
)
def test_ours_need_not_be_whole_grey_levels(name, named):
    pixels = PIXELS + np.random.default_rng(0).uniform(-0.5, 0.5, PIXELS.shape)
    text = explain(VALUE_SLIPS[name][0](pixels), prepared(pixels))
    assert slips(text) == [named], text


def test_it_gives_their_numbers():
    text = explain(prepared(PIXELS, mean=0.5, std=[0.25, 0.5, 1]))
    assert "another mean: theirs is 0.5, and ours is 0.485,0.456,0.406\n" in text
    assert "another deviation: theirs is 0.25,0.5,1, and ours is 0.229,0.224,0.225\n" in text


RESIZES = {
    "nearest": (
        resized(PHOTO, SIDE, SIDE, Image.NEAREST),
        "another resize filter: theirs is sharper",
    ),
    "bicubic": (
        resized(PHOTO, SIDE, SIDE, Image.BICUBIC),
        "another resize filter: theirs is sharper",
    ),
    "twice": (
        resized(resized(PHOTO, 70, 70), SIDE, SIDE),
        "another resize filter: theirs is smoother",
    ),
    "size": (resized(PHOTO, 128, 112), "another resize: theirs is 128x112, and ours is 96x96"),
    "crop": (
        resized_and_cropped(PHOTO, 120, SIDE),
        "theirs shows 80% of the height and 53% of the",
    ),
    "letterbox": (letterboxed(114), "Their padding, in pixels, is 16 at the top, 17 at the bottom"),
}


@pytest.mark.parametrize("name", RESIZES)
def test_another_resize(name):
    pixels, words = RESIZES[name]
    text = explain(prepared(pixels))
    assert words in text
    assert len(slips(text)) == 1, text
    text = explain(prepared(pixels[..., ::-1], scale=1))
    assert words in text
    assert {"swapped channels", "missing 1/255"} < set(slips(text)), text
    assert len(slips(text)) == 3, text


def test_another_padding():
    text = explain(prepared(letterboxed(0)), prepared(letterboxed(114)))
    assert text.endswith("\n  another padding: theirs is 114 grey levels darker\n")
    assert len(slips(text)) == 1


def clip(times, pictures=scene, **options):
    frames = [prepared(pictures(40, 48, time=time), **options) for time in times]
    return np.stack(frames, 2)


@pytest.mark.parametrize(
    "pictures", [scene, lambda h, w, time: noise(h, w, time)], ids=["scene", "noise"]
)
@pytest.mark.parametrize(
    ("times", "words"),
    [
        (range(15, 7, -1), "frame order: theirs is reversed"),
        (
            [14, 15, 8, 9, 10, 11, 12, 13],
            "frame order: their frames are our frames 6 7 0 1 2 3 4 5",
        ),
        (range(8, 24, 2), "frame sampling: theirs takes one in 2 of our frames"),
        (range(11, 19), "frame sampling: the clips start apart, and their frame 0 is our frame 3"),
        (range(6, 14), "frame sampling: the clips start apart, and their frame 2 is our frame 0"),
        ([9] * 8, "frame sampling: theirs repeats our frame 1"),
        (range(8, 12), "frame count: theirs has 4, and ours has 8"),
    ],
)
def test_slips_of_time(pictures, times, words):
    text = explain(clip(times, pictures), clip(range(8, 16), pictures))
    assert words in text
    assert len(slips(text)) == 1, text


def test_several_slips_in_a_clip():
    theirs = clip(range(8), mean=0.3)[:, ::-1].transpose(0, 2, 1, 3, 4)
    text = explain(theirs, clip(range(0, 24, 3)))
    assert slips(text) == [
        "transposed layout",
        "frame sampling",
        "swapped channels",
        "another mean",
    ]
    assert "theirs is NTCHW, and ours is NCTHW" in text
    assert "ours takes one in 3 of their frames" in text


def test_a_flat_array_has_our_shape():
    assert "the values are equal" in explain(OURS.ravel(), code=0)
    assert slips(explain(OURS[:, ::-1].ravel())) == ["swapped channels"]


def test_another_batch_size():
    batch = np.vstack([prepared(scene(SIDE, SIDE, seed=seed)) for seed in range(4)])
    text = explain(batch, batch[2:3])
    assert slips(text) == ["batch size"]
    assert "theirs is 4, and ours is 1. Their item 2 is held" in text
    assert slips(explain(batch[:1, ::-1], batch)) == ["batch size", "swapped channels"]
    assert slips(explain(np.vstack([clip(range(4))] * 4), clip(range(4)))) == ["batch size"]


def test_a_slip_in_a_later_clip_of_a_batch():
    ours = np.vstack([clip(range(8)), clip(range(8, 16))])
    theirs = np.vstack([ours[:1] + np.float32(1e-4), ours[1:, :, ::-1]])
    assert "frame order: theirs is reversed" in explain(theirs, ours)


def test_what_no_slip_explains():
    assert slips(explain(prepared(scene(SIDE, SIDE, seed=5)))) == ["another picture"]
    assert slips(explain(prepared(noise(SIDE, SIDE)))) == ["another picture"]
    assert "3 of its values are NaN" in explain(np.where(np.c_[:SIDE] + np.r_[:SIDE], OURS, np.nan))
    assert "differ by up to 1" in explain(np.int64([[1, 2, 4]]), np.int64([[1, 2, 3]]))


def test_rounding_is_no_slip():
    assert "agrees with input 'x': the values are equal" in explain(OURS, code=0)
    assert "agrees with input 'x'" in explain(prepared(PIXELS - 0.5), code=0)


def test_ours_may_be_a_picture_and_theirs_a_raw_dump():
    save(identity(np.float32, OURS.shape), "m.onnx")
    Image.fromarray(PHOTO).save("a.png")
    arguments = [
        "verify",
        "m.onnx",
        "--preprocess",
        "imagenet resize crop=none",
        "--input",
        "a.png",
    ]
    arguments += ["--pipeline-input", "dump.bin"]
    OURS.tofile("dump.bin")
    assert "agrees" in call(*arguments).stdout
    np.ascontiguousarray(OURS.transpose(0, 2, 3, 1)).tofile("dump.bin")
    assert "lies in memory as NHWC" in call(*arguments, code=1).stdout
    OURS[..., 1:].tofile("dump.bin")
    assert "cannot use 'dump.bin'" in refusal(*arguments)
