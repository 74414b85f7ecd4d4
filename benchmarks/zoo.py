"""The networks as ONNX files, exported on first use and kept in $CONROD_ZOO, and their inputs."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from numpy.typing import NDArray

from benchmarks import networks

Feed = dict[str, NDArray[Any]]


def export(name: str, file: Path, device: str) -> None:
    """Write the network with the tracing exporter, the first axis of every input left free."""
    inputs = networks.samples(name, 1, device=device)
    free = {key: {0: "boxes" if key == "boxes" else "batch"} for key in inputs}
    if name == "i3d":  # the exporter writes its `If` nodes only where it cannot see the sizes
        free["input_rgb"] |= {3: "height", 4: "width"}
    torch.onnx.export(
        networks.load(name, device),
        tuple(inputs.values()),
        file,
        dynamo=False,
        input_names=list(inputs),
        output_names=["output"],
        dynamic_axes=free,
        opset_version=networks.NETWORKS[name].opset,
    )
    if name == "i3d":
        model = onnx.load(file)
        for dim in model.graph.input[0].type.tensor_type.shape.dim[3:]:
            dim.dim_value = 224
        onnx.save(model, file)


def path(name: str, device: str = "cpu") -> Path:
    """The model's file. If it is missing, the network is traced on `device`."""
    folder = Path(os.environ.get("CONROD_ZOO", Path.home() / ".cache" / "conrod-zoo"))
    file = folder / f"{name}.onnx"
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = file.with_suffix(f".{os.getpid()}.onnx")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            export(name, unfinished, device)
        unfinished.rename(file)
    return file


def feed(name: str, batch: int, seed: int = 1) -> Feed:
    return {key: value.numpy() for key, value in networks.samples(name, batch, seed).items()}
