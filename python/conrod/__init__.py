"""Conrod turns an ONNX model into a tuned engine, and runs it on an NVIDIA GPU or a CPU."""

from conrod._engine import Engine, build, load
from conrod._native import Error
from conrod._native import version as __version__

from conrod._check import *  # noqa: F403  # isort: skip
from conrod._plugin import *  # noqa: F403  # isort: skip
from conrod._rewrite import *  # noqa: F403  # isort: skip
from conrod._session import *  # noqa: F403  # isort: skip
from conrod._verify import *  # noqa: F403  # isort: skip

__all__ = ["Engine", "Error", "__version__", "build", "load"]
