"""Runs a script, or a module, in which `import tensorrt` gives Conrod's."""

from __future__ import annotations

import os
import runpy
import sys
from pathlib import Path

_USAGE = """\
usage: python -m conrod.tensorrt SCRIPT [ARGUMENT]...
       python -m conrod.tensorrt -m MODULE [ARGUMENT]...

Runs a program in which `import tensorrt` gives conrod.tensorrt.
CONROD_TENSORRT_VERSION is the release that it was written for: from 5 to 11, and by default 10."""

# Its `tensorrt` module serves this process, and the Pythons that the script starts.
_ALIAS = str(Path(__file__).parent / "_alias")


def _refuse(problem: str) -> int:
    print(f"error: {problem}\n{_USAGE}", file=sys.stderr)
    return 2


def main(arguments: list[str]) -> int:
    if arguments[:1] in (["-h"], ["--help"]):
        print(_USAGE)
        return 0
    is_module = arguments[:1] == ["-m"]
    if len(arguments) <= is_module:
        return _refuse("there is nothing to run")
    target = arguments[is_module]
    if not is_module and not os.path.exists(target):
        return _refuse(f"there is no script {target!r}")

    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_ALIAS, os.getenv("PYTHONPATH")]))
    sys.path.insert(1, _ALIAS)
    runpy.run_path(os.path.join(_ALIAS, "tensorrt.py"))
    sys.argv = arguments[is_module:]
    if is_module:
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        if not getattr(sys.flags, "safe_path", sys.flags.isolated):
            sys.path[0] = os.path.dirname(os.path.realpath(target))
        # Python's own `__file__` is absolute, and so survives a change of folder.
        runpy.run_path(os.path.abspath(target), run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
