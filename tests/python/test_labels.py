"""`conrod run --labels` and `--draw`."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from command import call, refusal
from picture_models import as_people_save
from small_models import save

pytestmark = pytest.mark.usefixtures("scratch")


def answers(**outputs):
    """Saves a model of 64x64 pictures that always gives `outputs`."""
    arrays = {name: np.asarray(value) for name, value in outputs.items()}
    nodes = [
        helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array))
        for name, array in arrays.items()
    ]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 64, 64])
    graph = helper.make_graph(
        nodes, "g", [image], list(map(helper.make_empty_tensor_value_info, arrays))
    )
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "m.onnx")


@pytest.fixture(autouse=True)
def _files(scratch):
    Image.new("RGB", (640, 320), (9, 9, 9)).save("a.png")
    Path("labels.txt").write_text("cat\nsea lion\n30 km/h\n")


def arguments(*more, steps="letterbox", picture="a.png"):
    return ["run", "m.onnx", "--preprocess", steps, "--input", picture, *more]


def printed(*more, **options):
    lines = call(*arguments("--labels", "labels.txt", *more, **options)).stdout.splitlines()
    return [" ".join(line.split()) for line in lines]


TOP = ["70.0% sea lion", "20.0% 30 km/h", "10.0% cat"]
SHARES = np.float32([[0.1, 0.7, 0.2]])
NAMES = ["cat", "sea lion", "30 km/h"]


@pytest.mark.parametrize("scores", [SHARES, np.log(SHARES) + 50, SHARES[..., None, None]])
def test_the_top_classes(scores):
    answers(features=np.zeros((1, 8), np.float32), y=scores)
    assert printed() == TOP


@pytest.mark.parametrize(
    "text",
    [
        "cat\nsea lion\n30 km/h",
        "cat;sea lion;30 km/h",
        "0 cat\n1  sea lion\n2\t30 km/h",
        "id,name\n0,cat\n1,sea lion\n2,30 km/h",
        "{0: 'cat',\n 1: 'sea lion',\n 2: '30 km/h'}",
        "item {\n name: '/m/1'\n id: 0\n display_name: 'cat'\n}\n"
        'item { id: 2 name: "30 km/h" } item { id: 1 name: "sea lion" }',
        "path: a\nnames:\n  0: cat\n  1: sea lion\n  2: 30 km/h\n# More\ndownload: b",
        "nc: 3\nnames: ['cat', 'sea lion',\n  '30 km/h']\nval: b",
        "names:\n- cat\n- sea lion\n- 30 km/h",
        "# Animals, and a sign\ncat  # the first\nsea lion\n# The sign\n30 km/h",
        "#classes\n0 cat\n1 sea lion\n2 30 km/h",
        "1 cat\n2 sea lion\n3 30 km/h",
        "names: # all\n  0: cat #a\n  1: 'sea lion' # b\n  2: 30 km/h",
        "names: [cat, # a, b]\n  'sea lion', 30 km/h] # c",
        "names: {0: cat, 1: sea lion, 2: 30 km/h}",
        json.dumps(NAMES, indent=1),
        json.dumps({"hidden_size": 3, "id2label": dict(enumerate(NAMES))}, indent=1),
        json.dumps({i: [f"n{i}", name] for i, name in enumerate(NAMES)}),
        json.dumps({name: i for i, name in enumerate(NAMES)}),
    ],
)
def test_label_files_as_people_save_them(text):
    answers(y=SHARES)
    for kind, variant in ({"clean": text} | as_people_save(text)).items():
        Path("labels.txt").write_bytes(variant.encode())
        assert printed() == TOP, kind


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1 cent\n2 cent\n5 cent", ["1 cent", "2 cent", "5 cent"]),
        ("1 star\n2 stars\n3 stars", ["1 star", "2 stars", "3 stars"]),
        ("names:\n- 1 a\n- 2 b\n- 3 c", ["1 a", "2 b", "3 c"]),
        ("""names: ['a, b', "c] #d", men's]""", ["a, b", "c] #d", "men's"]),
        ("#\nC#\nsize #2", ["#", "C#", "size #2"]),
        ("#f00\n#0f0\n#00f", ["#f00", "#0f0", "#00f"]),
    ],
)
def test_names_that_look_like_syntax(text, names):
    answers(y=SHARES)
    Path("labels.txt").write_text(text)
    assert printed() == [f"70.0% {names[1]}", f"20.0% {names[2]}", f"10.0% {names[0]}"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\nb", "there are 2 labels, and no output has that many classes"),
        ("\n", "from 'labels.txt': it names no classes"),
        ('{"size": [1, 2]}', "neither a list of names nor names by number"),
    ],
)
def test_labels_that_do_not_fit(text, message):
    answers(y=SHARES)
    Path("labels.txt").write_text(text)
    assert message in refusal(*arguments("--labels", "labels.txt"))


def test_a_label_cannot_drive_the_terminal():
    answers(y=SHARES)
    Path("labels.txt").write_text("a\n\x1b[2J\nc")
    assert "\x1b" not in printed()[0]


# One sea lion, in the pixels of the model's input, and a box that must not be reported.
XYXY = np.float32([[8, 20, 40, 44], [9, 20, 41, 44]])
CXCYWH = np.float32([[24, 32, 32, 24], [25, 32, 32, 24]])
SCORES = np.float32([0.9, 0.1])
BY_CLASS = np.float32([[0.05, 0.9, 0.01], [0, 0.8, 0]])
FOUND = ["90.0% sea lion from 80,40 to 400,280"]


def among_nothing(rows, count):
    return np.pad(np.float32(rows), [(0, count - len(rows)), (0, 0)])[None]


DETECTORS = {
    "torchvision": {"boxes": XYXY, "labels": [1, 1], "scores": SCORES},
    "tensorflow": {
        "raw_detection_boxes": np.ones((1, 9, 4), "f4"),
        "detection_boxes": XYXY[None, :, [1, 0, 3, 2]] / 64,
        "detection_classes": np.float32([[2, 2]]),
        "detection_multiclass_scores": BY_CLASS[None],
        "detection_scores": np.float32([[0.9, 0.8]]),
        "num_detections": np.float32([1]),
    },
    "unsuppressed": {"boxes": XYXY[None, :, None], "scores": BY_CLASS[None]},
    "detr": {
        "logits": np.log(np.float32([[[0.02, 0.9, 0.03, 0.05], [0.01, 0.08, 0.01, 0.9]]])),
        "pred_boxes": CXCYWH[None] / 64,
    },
    "yolov5": {"output0": among_nothing(np.c_[CXCYWH, [0.9, 0.9], BY_CLASS / 0.9], 252)},
    "yolov8": {"output0": among_nothing(np.c_[CXCYWH, BY_CLASS], 84).swapaxes(1, 2)},
    "yolov10": {"output0": among_nothing(np.c_[XYXY, SCORES, [1, 1]], 300)},
}


@pytest.mark.parametrize("kind", DETECTORS)
def test_detections_are_in_the_pixels_of_the_picture(kind):
    answers(**DETECTORS[kind])
    assert printed() == FOUND


@pytest.mark.parametrize("kind", DETECTORS)
def test_labels_that_count_from_1(kind):
    answers(**DETECTORS[kind])
    Path("labels.txt").write_text("1 cat\n2 sea lion\n3 30 km/h")
    name = "cat" if kind == "torchvision" else "sea lion"  # its outputs hold the number 1
    assert printed() == [f"90.0% {name} from 80,40 to 400,280"]


@pytest.mark.parametrize(
    ("steps", "place"),
    [
        ("resize", "from 80,100 to 400,220"),
        ("letterbox align=corner", "from 80,200 to 400,320"),
        ("resize=64 crop=64", "from 200,100 to 360,220"),
    ],
)
def test_boxes_follow_the_preprocessing(steps, place):
    answers(**DETECTORS["torchvision"])
    assert printed(steps=steps) == [f"90.0% sea lion {place}"]


def test_the_threshold_and_the_order_can_be_given():
    answers(boxes=CXCYWH, labels=[1, 7], scores=SCORES)
    got = printed("--boxes", "cxcywh", "--threshold", "0.05")
    assert got == [*FOUND, "10.0% class 7 from 90,40 to 410,280"]
    assert printed("--threshold", "0.95") == ["nothing scores 0.95 or more"]


def test_the_drawing():
    answers(**DETECTORS["yolov8"])
    assert printed("--draw", "b.png") == FOUND
    changed = (np.asarray(Image.open("b.png")) != 9).any(-1)
    outline = np.zeros((320, 640), bool)
    outline[40:280, 80:400] = True
    outline[42:278, 82:398] = False
    np.testing.assert_array_equal(changed[40:], outline[40:])
    assert changed[28:40, 80:120].all(), "the caption"


def test_a_folder_is_drawn_into_a_folder_unless_a_sample_is_bad():
    answers(**DETECTORS["yolov8"])
    Path("d/e").mkdir(parents=True)
    for name in ["d/a.jpg", "d/e/b.bmp"]:
        Image.open("a.png").save(name)
    Path("d/z.png").write_text("")
    assert "'d/z.png'" in refusal(*arguments("--draw", "out", picture="d"))
    assert not Path("out").exists()
    Path("d/z.png").unlink()
    call(*arguments("--draw", "out", picture="d"))
    assert [Image.open(name).size for name in ["out/a.jpg", "out/e/b.bmp.jpg"]] == [(640, 320)] * 2
    assert "would overwrite 'd/a.jpg'" in refusal(*arguments("--draw", "d", picture="d"))
    assert "name a folder" in refusal(*arguments("--draw", "b.png", picture="d"))


def test_what_cannot_be_drawn():
    answers(y=SHARES)
    assert "not those of a detector" in refusal(*arguments("--draw", "b.png"))
    assert "would overwrite './a.png'" in refusal(*arguments("--draw", "./a.png"))
    assert "end the name in .png or .jpg" in refusal(*arguments("--draw", "b.gif"))
    assert not Path("b.png").exists()
