"""The slow tests use the helpers and the fixtures of the quick ones."""

import os
import runpy
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT / "tests" / "python"), str(ROOT)]

_quick = runpy.run_path(str(ROOT / "tests" / "python" / "conftest.py"))
globals().update({name: value for name, value in _quick.items() if not name.startswith("__")})
