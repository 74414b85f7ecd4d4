"""Pictures, and models that show what they were given, for the tests of preprocessing."""

import numpy as np
from PIL import Image

import conrod
from small_models import identity

MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)


def noise(height, width, seed=0):
    """Half of it is black or white, which makes a cubic filter overshoot."""
    values = np.random.default_rng(seed).integers(-128, 384, (height, width, 3))
    return values.clip(0, 255).astype(np.uint8)


def scene(height, width, seed=0, time=0):
    """Like a photograph: shapes at every scale, related channels, and grain. It pans with time."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width][..., None] / max(height, width)
    picture = np.zeros((height, width, 3))
    for frequency in np.geomspace(3, 60, 24):
        angle, phase = random.uniform(0, 2 * np.pi, 2)
        along = np.cos(angle) * (x + 0.004 * time) + np.sin(angle) * y
        tint = random.uniform(0.3, 1, 3)
        picture += np.tanh(2 * np.sin(frequency * along + phase)) * tint * 70 / frequency**0.6
    grain = np.random.default_rng([seed, time]).normal(0, 6, (height, width, 1))
    return (125 + picture + grain).clip(0, 255).astype(np.uint8)


def resized(picture, height, width, resample=Image.BILINEAR):
    """The width first, as in torchvision. Pillow 13 starts with the height of tall pictures."""
    narrow = Image.fromarray(picture).resize((width, len(picture)), resample)
    return np.asarray(narrow.resize((width, height), resample))


def resized_and_cropped(picture, side, crop, resample=Image.BILINEAR, offset=round):
    """What torchvision's Resize(side) and CenterCrop(crop) ask of Pillow."""
    height, width = (int(side * each / min(picture.shape[:2])) for each in picture.shape[:2])
    top, left = offset((height - crop) / 2), offset((width - crop) / 2)
    return resized(picture, height, width, resample)[top : top + crop, left : left + crop]


def planar(picture):
    return np.moveaxis(picture, -1, 0)[None].astype(np.float32)


def mirror(shape, preprocess, dtype=np.float32, **options):
    """A function from frames to what a model with an input of `shape` gets."""
    engine = conrod.build(identity(dtype, shape), preprocess=preprocess, **options)
    return lambda frames: engine.run({"x": np.ascontiguousarray(frames)})["y"]


def assert_within_a_level(got, want, level=1):
    assert got.shape == want.shape
    assert np.max(np.abs(got.astype(np.float64) - want) / level) <= 1.001


def as_people_save(text):
    """The same text with each kind of blemish."""
    lines = text.splitlines()
    return {
        "crlf": "\r\n".join(lines) + "\r\n",
        "cr": "\r".join(lines),
        "mark": "\ufeff" + text,
        "blank": "\n\n" + "\n\n".join(lines) + "\n \n\n",
        "spaces": "\n".join(f" \t{line.replace('=', ' = ')}  " for line in lines),
    }
