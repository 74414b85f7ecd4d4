"""Conrod turns an ONNX model into a tuned engine, and runs it on an NVIDIA GPU or a CPU."""

from conrod._check import Check, Finding, check, inspect, report
from conrod._engine import Engine, build, load
from conrod._native import Error
from conrod._native import version as __version__
from conrod._plugin import get_include, load_plugin, operator
from conrod._rewrite import Rewritten, edit, simplify
from conrod._session import InferenceSession
from conrod._verify import Verification

__all__ = [
    "Check",
    "Engine",
    "Error",
    "Finding",
    "InferenceSession",
    "Rewritten",
    "Verification",
    "__version__",
    "build",
    "check",
    "edit",
    "get_include",
    "inspect",
    "load",
    "load_plugin",
    "operator",
    "report",
    "simplify",
]
