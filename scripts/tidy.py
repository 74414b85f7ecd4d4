#!/usr/bin/env python3
"""Runs clang-tidy on each of our sources that was compiled since it last passed."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OURS = [ROOT / "src", ROOT / "python", ROOT / "tests"]
SETTINGS = [ROOT / ".clang-tidy", ROOT / "requirements-dev.txt"]


def is_ours(source: Path) -> bool:
    # CMake writes one unit for each folder of our sources into a folder of this name.
    return source.parent.name == "Unity" or any(map(source.resolve().is_relative_to, OURS))


def objects_by_source(build: Path) -> dict[Path, Path]:
    objects = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        objects[Path(entry["file"])] = Path(entry["directory"], words[words.index("-o") + 1])
    return objects


def passes(clang_tidy: str, build: Path, source: Path, compiled: Path) -> bool:
    # The object file changes whenever the source, a header or a flag does.
    stamp = compiled.with_suffix(".tidy")
    if stamp.exists() and compiled.exists():
        newest = max(path.stat().st_mtime for path in [source, compiled, *SETTINGS])
        if stamp.stat().st_mtime > newest:
            return True
    command: list[str | Path] = [clang_tidy, "--quiet", f"--config-file={SETTINGS[0]}"]
    command += ["-p", build, source]
    result = subprocess.run(command, capture_output=True)
    if result.returncode != 0:
        print((result.stdout + result.stderr).decode(errors="replace"), flush=True)
        return False
    stamp.parent.mkdir(parents=True, exist_ok=True)
    stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clang_tidy")
    parser.add_argument("build", type=Path)
    arguments = parser.parse_args()

    objects = objects_by_source(arguments.build)
    sources = list(filter(is_ours, objects))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        check = partial(passes, arguments.clang_tidy, arguments.build)
        results = list(pool.map(check, sources, map(objects.get, sources)))
    print(f"clang-tidy: {sum(results)} of {len(results)} units are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
