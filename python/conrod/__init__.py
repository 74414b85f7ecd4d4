"""Conrod turns an ONNX model into a tuned engine, and runs it on an NVIDIA GPU or a CPU."""

from conrod._engine import Engine, build, load
from conrod._native import Error
from conrod._native import version as __version__

__all__ = ["Engine", "Error", "__version__", "build", "load"]
