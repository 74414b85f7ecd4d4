"""Checks the package that pip has just installed into this otherwise empty environment."""

import importlib
import importlib.metadata
import pkgutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import conrod

package = Path(conrod.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert conrod.__version__ == importlib.metadata.version("conrod")

installed = {each.name.lower().replace("-", "_") for each in importlib.metadata.distributions()}
assert installed - {"pip", "setuptools"} == {"conrod", "numpy", "ml_dtypes"}, installed

for name in ("py.typed", "_native/__init__.pyi", "include/conrod/plugin.h"):
    assert (package / name).is_file(), name
for source in package.rglob("*.py"):
    compile(source.read_bytes(), source, "exec")
for module in pkgutil.iter_modules(conrod.__path__):
    if module.name not in ("backend", "ray"):  # these two serve ONNX's tests and Ray
        importlib.import_module(f"conrod.{module.name}")

# The command finds a wheel of NVIDIA's in its environment. Any library can stand for one here.
library = Path(sysconfig.get_path("platlib"), "nvidia", "cu13", "lib", "libnvrtc.so.13")
library.parent.mkdir(parents=True)
code = "int nvrtcVersion(int* a, int* b) { *a = 13; *b = 99; return 0; }"
subprocess.run(["cc", "-shared", "-xc", "-", "-o", library], input=code, text=True, check=True)
command = Path(sys.prefix, "bin", "conrod")
report = subprocess.run([command, "doctor"], capture_output=True, text=True, check=False).stdout
library.unlink()
assert str(library.resolve()) in report, report
