"""Sets `conrod.simplify` beside onnxsim and onnxslim, and prints a Markdown table.

Each cell has the nodes that are left, those of subgraphs included, and the seconds that it took to
simplify a model in memory: without reading, writing or comparing it. Conrod's result counts only
after it passed onnx.checker and agreed with the original under ONNX Runtime, at two sizes.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import onnxsim
import onnxslim
from numpy.typing import NDArray

import conrod
from benchmarks import detectors

Feed = dict[str, NDArray[Any]]

TOLERANCE = 1e-4
DETECTORS = {"ssd": detectors.ssd, "ssd_before_nms": detectors.ssd_before_nms}
NETWORKS = [
    "resnet18_cifar",
    "resnet50",
    "mobilenet_v2",
    "efficientnet_b0",
    "i3d",
    "slowfast",
    "slowfast_detector",
    "vit_b16",
    "bert_base",
]
PEERS: dict[str, Callable[[onnx.ModelProto], onnx.ModelProto]] = {
    "onnxsim": lambda model: onnxsim.simplify(model)[0],
    "onnxslim": onnxslim.slim,
}


def count_nodes(graph: onnx.GraphProto) -> int:
    bodies = (attribute.g for node in graph.node for attribute in node.attribute)
    return len(graph.node) + sum(map(count_nodes, bodies))


def pictures(file: Path) -> list[Feed]:
    """A landscape and a portrait, for a detector that takes [1, height, width, 3]."""
    port = onnx.load(file).graph.input[0]
    kind = port.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
    height, width = (dim.dim_value for dim in kind.shape.dim[1:3])
    sizes = [(height or 480, width or 640), (height or 640, width or 360)]
    return [
        {port.name: detectors.picture(*size, seed).astype(dtype)} for seed, size in enumerate(sizes)
    ]


def prepare(case: str, folder: Path) -> tuple[Path, list[Feed]]:
    if case in NETWORKS:
        from benchmarks import zoo

        return zoo.path(case), [zoo.feed(case, batch) for batch in (1, 2)]
    file = Path(case)
    if case in DETECTORS:
        file = folder / f"{case}.onnx"
        onnx.save(DETECTORS[case](), file)
    return file, pictures(file)


def results(file: Path, feeds: list[Feed]) -> list[NDArray[Any]]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    return [output for feed in feeds for output in session.run(None, feed)]


def error_between(file: Path, original: Path, feeds: list[Feed]) -> float:
    """The largest difference in any output, as a share of that output's largest number."""
    errors = [
        np.abs(a.astype(float) - b).max() / (np.abs(b).max() or 1) if a.shape == b.shape else np.inf
        for a, b in zip(results(file, feeds), results(original, feeds), strict=True)
    ]
    return float(np.max(errors))


def run_peer(name: str, file: Path) -> tuple[int, float]:
    model = onnx.load(file)
    start = time.perf_counter()
    simplified = PEERS[name](model)
    seconds = time.perf_counter() - start
    return count_nodes(simplified.graph), seconds


def row(case: str, folder: Path, with_peers: bool) -> list[str]:
    file, feeds = prepare(case, folder)
    written = folder / "simplified.onnx"
    result = conrod.simplify(file, written, inputs=feeds[0])
    onnx.checker.check_model(written, full_check=True)
    error = error_between(written, file, feeds)
    if not error <= TOLERANCE:
        sys.exit(f"{case}: under ONNX Runtime the simplified model is off by {error:.2g}")
    counts = [run_peer(name, file) for name in PEERS if with_peers]
    counts.append((count_nodes(onnx.load(written).graph), result.seconds))
    cells = [f"{nodes} ({seconds:.3f})" for nodes, seconds in counts]
    return [file.stem, str(result.nodes_before), *cells, f"{error:.1g}"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.simplify", description=__doc__)
    parser.add_argument(
        "cases",
        nargs="*",
        metavar="MODEL",
        help=f"of {', '.join([*NETWORKS, *DETECTORS])}, or the file of a detector like the SSD",
    )
    parser.add_argument("--no-peers", action="store_true", help="run Conrod alone")
    args = parser.parse_args()
    peers = [] if args.no_peers else [f"{name} {version(name)}" for name in PEERS]
    columns = ["model", "as exported", *peers, "Conrod", "error"]
    print(f"| {' | '.join(columns)} |\n|---|{'---:|' * (len(columns) - 1)}")
    with tempfile.TemporaryDirectory() as folder:
        for case in args.cases or [*NETWORKS, *DETECTORS]:
            print(f"| {' | '.join(row(case, Path(folder), bool(peers)))} |", flush=True)


if __name__ == "__main__":
    main()
