"""Prints the peak resident megabytes of a process that opens a model and runs it twice on the CPU.

It takes the runtime's name, the model, an .npz of inputs and the threads, and imports only that
runtime.
"""

from __future__ import annotations

import re
import sys
from pathlib import Path

import numpy as np


def main(runtime: str, model: str, inputs: str, threads: str) -> None:
    feed = dict(np.load(inputs))
    if runtime == "conrod":
        import conrod

        shapes = {key: value.shape for key, value in feed.items()}
        engine = conrod.build(model, "cpu", shapes=shapes, threads=int(threads))
        for _ in range(2):
            engine.run(feed)
    else:
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, int(threads)
        session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        for _ in range(2):
            session.run(None, feed)
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print(round(int(kilobytes) * 1024 / 1e6))


if __name__ == "__main__":
    main(*sys.argv[1:])
