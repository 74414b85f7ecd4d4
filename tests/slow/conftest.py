"""The slow tests use the helpers and the fixtures of the quick ones."""

import runpy
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT / "tests" / "python"), str(ROOT)]

_quick = runpy.run_path(str(ROOT / "tests" / "python" / "conftest.py"))
globals().update({name: value for name, value in _quick.items() if not name.startswith("__")})
