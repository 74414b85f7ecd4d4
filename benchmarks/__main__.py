"""Times Conrod beside its peers, on the same models and inputs, and prints a Markdown table.

The peers are torch.compile in fp16, replayed as a CUDA graph, on the GPU, and ONNX Runtime and
OpenVINO on the CPU. The speed-up is the best peer's time over Conrod's. A time counts only after
Conrod's output agreed with ONNX Runtime's. Models are exported on first use, and kept in
$CONROD_ZOO (default: ~/.cache/conrod-zoo).
"""

from __future__ import annotations

import argparse
import platform
import statistics
import sys

import torch

import conrod
from benchmarks import cpu, cuda
from benchmarks.check import TOLERANCE, MismatchError
from benchmarks.contest import Settings, print_header, report
from benchmarks.networks import NETWORKS

DEVICES = {"cpu": cpu, "cuda": cuda}


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive number, not {text!r}")
    return int(text)


def case(text: str) -> tuple[str, int]:
    name, colon, batch = text.partition(":")
    if name not in NETWORKS or not colon:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not like resnet50:8; the models are {', '.join(NETWORKS)}"
        )
    return name, positive(batch)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "cases", nargs="*", type=case, metavar="MODEL:BATCH", help=f"of {', '.join(NETWORKS)}"
    )
    parser.add_argument("--device", choices=DEVICES, help="default: the GPU if PyTorch finds one")
    parser.add_argument("--threads", type=positive, default=2, help="on the CPU (default: 2)")
    parser.add_argument(
        "--precision", choices=TOLERANCE, help="default: fp32 on the CPU, fp16 on the GPU"
    )
    parser.add_argument("--no-peers", action="store_true", help="time Conrod alone")
    args = parser.parse_intermixed_args()
    args.device = args.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU; use --device cpu")
    return args


def main() -> None:
    args = parse_arguments()
    device = DEVICES[args.device]
    settings = Settings(args.precision or device.PRECISION, args.threads, not args.no_peers)
    peers = list(device.PEERS) if settings.with_peers else []

    print_header(peers, device.COLUMNS)
    speedups = []
    for name, batch in args.cases or map(case, device.CASES.split()):
        label = f"{name}:{batch}"
        try:
            speedup = report(label, device.prepare(name, batch, settings), peers)
        except MismatchError as error:
            sys.exit(f"{label}: Conrod's output differs from ONNX Runtime's: {error}")
        if speedup:
            speedups.append(speedup)

    print()
    if speedups:
        mean = statistics.geometric_mean(speedups)
        print(f"Speed-up over the best peer: geometric mean {mean:.2f}, worst {min(speedups):.2f}.")
    own = f"Conrod {conrod.__version__} ({settings.precision})"
    print(f"{device.describe(settings)}; {own}, Python {platform.python_version()}.")


if __name__ == "__main__":
    main()
