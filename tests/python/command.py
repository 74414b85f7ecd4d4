"""Runs the conrod command that belongs to the package under test."""

import shutil
import subprocess
from pathlib import Path

import conrod

BUILT = Path(conrod.__file__).absolute().parents[2] / "conrod"
CONROD = str(BUILT) if BUILT.is_file() else shutil.which("conrod")


def call(*arguments, code=0, **options):
    assert CONROD, "the conrod command is neither built nor installed"
    result = subprocess.run(
        [CONROD, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options
    )
    assert result.returncode == code, result.stderr
    return result


def refusal(*arguments, code=1, **options):
    """The error of a call that must fail."""
    result = call(*arguments, code=code, **options)
    assert result.stdout == ""
    return result.stderr[result.stderr.index("error: ") :]
