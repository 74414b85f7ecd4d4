"""Holds Conrod's output against ONNX Runtime's, since a wrong result has no speed."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from benchmarks.zoo import Feed

# The largest error allowed, as a share of the expected tensor's norm.
TOLERANCE = {"fp32": 1e-4, "tf32": 5e-3, "fp16": 1e-2, "bf16": 5e-2}


class MismatchError(Exception):
    pass


def ort_session(model: Path, threads: int = 0, optimise: bool = True) -> ort.InferenceSession:
    """Always fp32 on the CPU."""
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads
    if not optimise:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def expect_close(got: NDArray[Any], want: NDArray[Any], tolerance: float) -> None:
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        raise MismatchError(f"{got.dtype} {got.shape}, expected {want.dtype} {want.shape}")
    wide = want.astype(np.float64)
    error = np.linalg.norm(got - wide) / np.linalg.norm(wide)
    if not error <= tolerance:  # a NaN fails too
        raise MismatchError(f"relative error {error:.2g}, allowed {tolerance:.2g}")


def check(got: NDArray[Any], model: Path, feed: Feed, precision: str) -> None:
    (want,) = ort_session(model, optimise=False).run(None, feed)
    expect_close(got, want, TOLERANCE[precision])
