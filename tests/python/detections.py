"""Judges the outputs of whole models, detectors among them."""

import numpy as np
import onnxruntime


def onnxruntime_outputs(model, feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]
    return [dict(zip(names, session.run(None, feed))) for feed in feeds]


def assert_close(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert np.linalg.norm(got - want) <= 1e-4 * np.linalg.norm(want)


def detection_rows(outputs):
    """Box, score and class of each detection."""
    prefix = "nms" if "nms_boxes" in outputs else "detection"
    count = int(outputs["nms_num_detections" if prefix == "nms" else "num_detections"].item())
    columns = [outputs[f"{prefix}_{key}"][0, :count] for key in ("boxes", "scores", "classes")]
    return np.column_stack(columns)


def assert_same_detections(got, want):
    """Near ties may change places, or swap at the end of the list, so rows are looked up."""
    assert len(want) > 0
    found = sum((np.abs(got - row) < 1e-3).all(axis=1).any() for row in want)
    assert found >= 0.98 * max(len(got), len(want))
    assert (np.diff(got[:, 4]) <= 0).all()


def assert_same_outputs(got, want):
    assert {name: (got[name].dtype, got[name].shape) for name in got} == {
        name: (want[name].dtype, want[name].shape) for name in want
    }
    detects = "nms_boxes" in want or "detection_boxes" in want
    if detects:
        assert_same_detections(detection_rows(got), detection_rows(want))
    for name in want:
        if name.startswith("raw_") or not detects:
            assert_close(got[name], want[name])
