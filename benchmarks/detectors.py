"""TensorFlow 2's SSD MobileNetV2 as tf2onnx writes it, and pictures for it. It needs no PyTorch.

The graph is whole, with preprocessing and post-processing. The weights are seeded random numbers,
fitted to images from `picture`.
"""

from __future__ import annotations

import lzma
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Floats = NDArray[np.float32]

KEEP = 20
SCORE_THRESHOLD = 0.3
IOU_THRESHOLD = 0.6


def ssd() -> onnx.ModelProto:
    """Takes `input_tensor`, uint8 [1, height, width, 3]. It has 1917 anchors and 4 classes."""
    packed = (Path(__file__).parent / "data" / "ssd_mobilenet_v2.onnx.xz").read_bytes()
    return onnx.load_model_from_string(lzma.decompress(packed))


def ssd_before_nms() -> onnx.ModelProto:
    """The SSD from a float32 [1, 300, 300, 3] image to `boxes` and `scores` (no background)."""
    model = ssd()
    graph = model.graph
    graph.input[0].CopyFrom(_floats(graph.input[0].name, 1, 300, 300, 3))
    decoded = next(node.input[0] for node in graph.node if node.op_type == "NonMaxSuppression")
    constants = {"boxes_shape": [1, -1, 1, 4], "class_start": [1], "class_end": [5], "axis": [2]}
    for name, values in constants.items():
        graph.initializer.append(numpy_helper.from_array(np.array(values, np.int64), name))
    slicing = ["raw_detection_scores", "class_start", "class_end", "axis"]
    graph.node.append(helper.make_node("Reshape", [decoded, "boxes_shape"], ["boxes"]))
    graph.node.append(helper.make_node("Slice", slicing, ["scores"]))
    _end_at(graph, [_floats("boxes", 1, 1917, 1, 4), _floats("scores", 1, 1917, 4)])
    return model


def ssd_batched_nms() -> onnx.ModelProto:
    """`ssd_before_nms` followed by TensorRT's NMS plugin, a node in the default domain."""
    model = ssd_before_nms()
    outputs = [
        helper.make_tensor_value_info("nms_num_detections", TensorProto.INT32, (1, 1)),
        _floats("nms_boxes", 1, KEEP, 4),
        _floats("nms_scores", 1, KEEP),
        _floats("nms_classes", 1, KEEP),
    ]
    plugin = helper.make_node(
        "BatchedNMSDynamic_TRT",
        ["boxes", "scores"],
        [output.name for output in outputs],
        shareLocation=1,
        backgroundLabelId=-1,
        numClasses=4,
        topK=KEEP,
        keepTopK=KEEP,
        scoreThreshold=SCORE_THRESHOLD,
        iouThreshold=IOU_THRESHOLD,
        isNormalized=1,
        clipBoxes=1,
    )
    model.graph.node.append(plugin)
    _end_at(model.graph, outputs)
    return model


def batched_nms(boxes: Floats, scores: Floats) -> Floats:
    """What that plugin keeps of `ssd_before_nms`'s outputs: rows of box, score and class."""
    found = []
    for label, column in enumerate(scores[0].T):
        kept: list[Floats] = []
        for index in np.argsort(-column, kind="stable")[:KEEP]:
            box = boxes[0, index, 0]
            if column[index] > SCORE_THRESHOLD and all(_iou(box, b) <= IOU_THRESHOLD for b in kept):
                kept.append(box)
                found.append([*np.clip(box, 0, 1), column[index], label])
    return np.array(sorted(found, key=lambda row: -row[4])[:KEEP], np.float32)


def picture(height: int, width: int, seed: int) -> NDArray[np.uint8]:
    """A [1, height, width, 3] image: a gradient, striped ellipses and rectangles, grain."""
    random = np.random.RandomState(seed)
    y, x = np.mgrid[:height, :width][..., None] / max(height, width)
    image = random.uniform(70, 185, 3) + (y - 0.5) * random.uniform(-90, 90, 3)
    image += (x - 0.5) * random.uniform(-90, 90, 3)
    for _ in range(48):
        v = (y - random.uniform(0, y.max())) / random.uniform(0.02, 0.12)
        u = (x - random.uniform(0, x.max())) / random.uniform(0.02, 0.12)
        distance = u * u + v * v if random.rand() < 0.5 else np.maximum(u * u, v * v)
        stripes = np.abs((y * random.uniform(-40, 40) + x * random.uniform(-40, 40)) % 2 - 1)
        colour = random.uniform(30, 225, 3) + (stripes - 0.5) * random.uniform(0, 70)
        image += np.clip(8 * (1 - distance), 0, 1) * (colour - image)
    image += random.uniform(-6, 6, image.shape)
    return np.asarray(np.clip(image, 0, 255)[None], np.uint8)


def _floats(name: str, *shape: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def _end_at(graph: onnx.GraphProto, outputs: list[onnx.ValueInfoProto]) -> None:
    """Makes `outputs` the graph's outputs and drops whatever they do not need."""
    needed = {output.name for output in outputs}
    for index in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            needed |= _reads(graph.node[index])
    for entries in (graph.initializer, graph.value_info):
        for index in reversed(range(len(entries))):
            if entries[index].name not in needed:
                del entries[index]
    del graph.output[:]
    graph.output.extend(outputs)


def _reads(node: onnx.NodeProto) -> set[str]:
    """The tensors that a node reads, those read inside its Loop or If bodies included."""
    inner = (child for attribute in node.attribute for child in attribute.g.node)
    return set(node.input).union(*map(_reads, inner))


def _iou(a: Floats, b: Floats) -> float:
    a, b = np.sort(a.reshape(2, 2), axis=0), np.sort(b.reshape(2, 2), axis=0)
    sides = np.minimum(a[1], b[1]) - np.maximum(a[0], b[0])
    if (sides <= 0).any():
        return 0
    return float(sides.prod() / ((a[1] - a[0]).prod() + (b[1] - b[0]).prod() - sides.prod()))
