"""Compiles and runs programs and plugins, for the tests of the C API."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import conrod
from small_models import parse

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
SOURCES = ROOT / "tests" / "c"
BUILD = Path(conrod.__file__).absolute().parents[2]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def run(*command, environment=None, **options):
    """The output of a command that must succeed."""
    result = subprocess.run(
        list(map(str, command)),
        env=os.environ | {name: str(value) for name, value in (environment or {}).items()},
        capture_output=True,
        text=True,
        timeout=500,
        **options,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def built(name):
    if not (BUILD / name).exists():
        pytest.skip(f"{name} is built by `make develop`")
    return BUILD / name


def compile_plugin(source, folder, *flags):
    library = folder / f"lib{source.stem}_{source.suffix[1:]}.so"
    if source.suffix == ".cu":
        compiler = [tool("nvcc"), "-Xcompiler", "-fPIC"]
    else:
        compiler = ["cc", "-std=c99", "-fPIC", "-fvisibility=hidden", *STRICT]
    run(*compiler, "-shared", "-I", conrod.get_include(), source, "-o", library, "-lm", *flags)
    return library


def custom(text, **weights):
    """A model that may use the domain `test`."""
    model = parse(text, **weights)
    model.opset_import.add(domain="test", version=1)
    return model


def on_idle_gpu(*arguments, **environment):
    """Runs Python with a driver whose card does nothing."""
    environment |= {"LD_LIBRARY_PATH": built("tests/idle_gpu/libcuda.so.1").parent}
    return run(sys.executable, *arguments, environment=environment, cwd=Path(__file__).parent)
