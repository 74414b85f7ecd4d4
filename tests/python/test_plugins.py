"""TensorRT's plugins, against their definitions written out in numpy."""

import itertools

import numpy as np
import pytest

import conrod
from oracle import assert_same, normal, one_node, onnxruntime_for, run_node, uniform

BATCHED = {
    "shareLocation": 1,
    "backgroundLabelId": -1,
    "numClasses": 4,
    "topK": 12,
    "keepTopK": 10,
    "scoreThreshold": 0.5,
    "iouThreshold": 0.25,
}


def overlap(a, b, extra=0):
    (a0, a1), (b0, b1) = (
        np.sort(box.reshape(2, 2), 0) + np.array([[0], [extra]]) for box in (a, b)
    )
    shared = np.maximum(np.minimum(a1, b1) - np.maximum(a0, b0), 0).prod()
    return shared / ((a1 - a0).prod() + (b1 - b0).prod() - shared)


def candidates(boxes, scores, threshold, background):
    """Rows of score, class, box number and box, best first."""
    boxes = np.broadcast_to(boxes, (*scores.shape, 4))
    rows = [(s, c, n, boxes[n, c]) for (n, c), s in np.ndenumerate(scores) if c != background]
    return sorted((row for row in rows if row[0] > threshold), key=lambda row: -row[0])


def suppress(rows, threshold, across_classes=False, extra=0):
    kept = []
    for row in rows:
        rivals = [other for other in kept if across_classes or other[1] == row[1]]
        if all(overlap(row[3], other[3], extra) <= threshold for other in rivals):
            kept.append(row)
    return kept


def padded(images, most, no_class, class_type):
    """The four outputs of both plugins."""
    blank = (0, no_class, 0, np.zeros(4))
    rows = [(image + [blank] * most)[:most] for image in images]
    counts = np.array([[min(len(image), most)] for image in images], np.int32)
    columns = [(3, np.float32), (0, np.float32), (1, class_type)]
    return [counts, *(np.array([[r[i] for r in image] for image in rows], t) for i, t in columns)]


def detector_outputs(locations=1):
    """The second image has few detections and the third none."""
    scores = uniform(0, 1, 3, 30, 4) * np.array([1, 0.53, 0.1], np.float32)[:, None, None]
    return uniform(-0.1, 1.1, 3, 30, locations, 4), scores


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"shareLocation": 0, "backgroundLabelId": 2, "clipBoxes": 0},
        {"isNormalized": 0, "clipBoxes": 0},
        {"topK": 200, "keepTopK": 150},
    ],
)
@pytest.mark.parametrize("free", [False, True])
def test_batched_nms(device, settings, free):
    s = BATCHED | settings
    boxes, scores = detector_outputs(1 if s["shareLocation"] else 4)
    extra = 1 - s.get("isNormalized", 1)
    boxes *= 1 + 9 * extra
    images = []
    for image in zip(boxes, scores):
        rows = candidates(*image, 0.5, s["backgroundLabelId"])
        rows = [r for i, r in enumerate(rows) if sum(o[1] == r[1] for o in rows[:i]) < s["topK"]]
        images.append(suppress(rows, 0.25, extra=extra))
    want = padded(images, s["keepTopK"], -1, np.float32)
    if s.get("clipBoxes", 1):
        want[1] = want[1].clip(0, 1)
    feed = {"boxes": boxes, "scores": scores}
    assert_same(run_node(device, "BatchedNMSDynamic_TRT", feed, 4, free=free, **s), want)
    assert_same(run_node(device, "trt::BatchedNMS_TRT", feed, 4, **s), [want[0].ravel(), *want[1:]])


def test_batched_nms_with_one_class_of_four_is_refused():
    feed = {"boxes": normal(1, 30, 1, 4), "scores": normal(1, 30, 1)}
    with pytest.raises(conrod.Error, match=r"(?s)\[1,30,1\].*\[1,30,4\].*needs no surgery"):
        run_node("cpu", "BatchedNMSDynamic_TRT", feed, 4, **BATCHED)


@pytest.mark.parametrize(
    ("agnostic", "locations", "free"), [(0, 1, False), (1, 4, False), (0, 1, True), (0, 4, True)]
)
def test_efficient_nms(device, agnostic, locations, free):
    boxes, scores = detector_outputs(locations)
    images = [suppress(candidates(*image, 0.5, 1), 0.25, agnostic) for image in zip(boxes, scores)]
    settings = {"score_threshold": 0.5, "iou_threshold": 0.25, "max_output_boxes": 9}
    settings |= {"background_class": 1, "class_agnostic": agnostic, "free": free}
    got = run_node(device, "EfficientNMS_TRT", {"boxes": boxes, "scores": scores}, 4, **settings)
    assert_same(got, padded(images, 9, 0, np.int32))


def test_efficient_nms_decodes_anchors_and_logits(device):
    moves, logits, anchors = normal(2, 30, 4) / 4, normal(2, 30, 3), uniform(0.2, 0.8, 1, 30, 4)
    centres = moves[..., :2] * anchors[..., 2:] + anchors[..., :2]
    halves = np.exp(moves[..., 2:]) * anchors[..., 2:] / 2
    boxes = np.concatenate([centres - halves, centres + halves], -1)[:, :, None]
    scores = 1 / (1 + np.exp(-logits))
    images = [suppress(candidates(*image, 0.6, -1), 0.5) for image in zip(boxes, scores)]
    feed = {"boxes": moves, "scores": logits, "anchors": anchors}
    settings = {"score_threshold": 0.6, "score_activation": 1, "box_coding": 1}
    assert_same(
        run_node(device, "EfficientNMS_TRT", feed, 4, **settings), padded(images, 100, 0, np.int32)
    )


@pytest.mark.parametrize("threshold", [0.5, 2.0])
def test_efficient_nms_onnx(device, threshold):
    boxes, scores = detector_outputs()
    rows = [
        (i, row[1], row[2])
        for i, image in enumerate(zip(boxes, scores))
        for row in suppress(candidates(*image, threshold, -1), 0.5)[:12]
    ] or [(-1, -1, -1)]
    feed = {"boxes": boxes[:, :, 0], "scores": scores}
    settings = {"score_threshold": threshold, "max_output_boxes_per_class": 12}
    want = np.array((rows + rows[-1:] * 36)[:36], np.int32)
    assert_same(run_node(device, "EfficientNMS_ONNX_TRT", feed, **settings), [want])


def standard(op, feed, **attributes):
    model, inputs = one_node(op, feed, **attributes)
    return onnxruntime_for(model)(inputs)


def test_roi_align(device):
    feed = {"x": normal(2, 3, 8, 9), "boxes": np.array([[1, 2, 9, 7], [0, 3, 5, 14]], np.float32)}
    sizes = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    want = standard("RoiAlign", {**feed, "images": np.array([1, 0])}, **sizes)
    got = run_node(device, "ROIAlign_TRT", {**feed, "images": np.array([1, 0], np.int32)}, **sizes)
    assert_same(got, want)


def test_modulated_deform_conv(device):
    x, weights, bias = normal(2, 4, 6, 7), normal(6, 2, 3, 3), normal(6)
    offsets, mask = normal(2, 36, 3, 4), uniform(0, 1, 2, 18, 3, 4)
    feed = {"x": x, "w": weights, "o": offsets, "b": bias, "m": mask}
    want = standard("DeformConv", feed, strides=[2, 2], pads=[1] * 4, group=2, offset_group=2)
    settings = {"stride": [2, 2], "padding": [1, 1], "dilation": [1, 1]}
    feed = {name: feed[name] for name in "xomwb"}
    got = run_node(
        device, "mmcv::ModulatedDeformConv2d", feed, group=2, deformable_group=2, **settings
    )
    assert_same(got, want)


def test_instance_normalisation(device):
    x, scales, bias = normal(2, 3, 4, 5), normal(3), normal(3)
    (y,) = standard("InstanceNormalization", {"x": x, "s": scales, "b": bias}, epsilon=0.01)
    settings = {"scales": scales.tolist(), "bias": bias.tolist(), "relu": 1, "alpha": 0.25}
    got = run_node(device, "InstanceNormalization_TRT", {"x": x}, epsilon=0.01, **settings)
    assert_same(got, [np.where(y < 0, y / 4, y)])


def bilinear(planes, row, column):
    """Of `planes` [C, H, W], with zeros outside."""
    rows = np.maximum(1 - abs(np.arange(planes.shape[1]) - row), 0)
    columns = np.maximum(1 - abs(np.arange(planes.shape[2]) - column), 0)
    return planes @ columns @ rows


def test_multiscale_deformable_attention(device):
    shapes, starts = np.array([[4, 5], [2, 3]], np.int32), np.array([0, 20], np.int32)
    values, weights = normal(2, 26, 3, 4), normal(2, 5, 3, 2, 2)
    points = uniform(-0.2, 1.2, 2, 5, 3, 2, 2, 2)
    want = np.zeros((2, 5, 3, 4), np.float32)
    for (b, q, m, level, p), weight in np.ndenumerate(weights):
        (h, w), (x, y) = shapes[level], points[b, q, m, level, p]
        planes = values[b, starts[level] :, m][: h * w].T.reshape(4, h, w)
        want[b, q, m] += weight * bilinear(planes, y * h - 0.5, x * w - 0.5)
    feed = {"v": values, "shapes": shapes, "starts": starts, "points": points, "weights": weights}
    assert_same(run_node(device, "MultiscaleDeformableAttnPlugin_TRT", feed), [want])


def pyramid_samples(low, high, size, transform, ratio):
    """The places that each of two bins averages."""
    extent = size - 1 if transform < 0 else size
    start, span = low * extent - (0.5 if transform == 2 else 0), (high - low) * extent
    count = ratio or max(1, int(np.ceil(span / 2)))
    within = (np.arange(count) + (0.5 if transform > 0 else 0)) / count
    step = span if transform < 0 else span / 2
    return np.clip(start + step * (np.arange(2)[:, None] + within), 0, size - 1)


@pytest.mark.parametrize(("transform", "ratio"), [(2, 0), (1, 2), (0, 0), (-1, 1)])
def test_pyramid_roi_align(device, transform, ratio):
    maps = [normal(2, 3, 32 >> level, 48 >> level) for level in range(4)]
    regions = uniform(-5, 100, 2, 12, 4)
    want = np.zeros((2, 12, 3, 2, 2), np.float32)
    for b, r in np.ndindex(2, 12):
        low, high = np.sort(regions[b, r].reshape(2, 2)[:, ::-1] / [64, 96], 0).clip(0, 1)
        planes = maps[sum((high - low).prod() > 4**i * 20**2 / (4 * 64 * 96) for i in range(3))][b]
        rows, columns = (
            pyramid_samples(*a, transform, ratio) for a in zip(low, high, planes.shape[1:])
        )
        for i, j in np.ndindex(2, 2):
            points = itertools.product(rows[i], columns[j])
            want[b, r, :, i, j] = np.mean([bilinear(planes, *point) for point in points], 0)
    feed = {"regions": regions, **{f"p{i}": x for i, x in enumerate(maps)}}
    settings = {"pooled_size": 2, "image_size": [64, 96], "fpn_scale": 20, "sampling_ratio": ratio}
    got = run_node(device, "PyramidROIAlign_TRT", feed, roi_coords_transform=transform, **settings)
    # A box of no width is sampled as one of 1e-4 pixels.
    assert_same(got, [want], atol=5e-4)
