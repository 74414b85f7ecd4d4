#!/usr/bin/env bash
# Installs Conrod from a wheel, a source distribution, git's HEAD and the given CMake build, each in
# a clean place outside the checkout, and does the main job with each.
# $PYTHONS may name three interpreters, for the first three.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
build=$(cd "$1" && pwd)
read -r for_wheel for_sdist for_git <<<"${PYTHONS:-python3 python3 python3}"
"$root/scripts/install-packages.sh" ccache git
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH LD_LIBRARY_PATH
cp "$root"/examples/digits/{digits.onnx,digits.npy} .

# With the paths and flags of `make develop`, ccache serves each of these builds from the last.
export TMPDIR=$scratch CCACHE_BASEDIR=$scratch CCACHE_NOHASHDIR=1
export CXX=${CXX:-c++} SKBUILD_BUILD_DIR=build SKBUILD_CMAKE_DEFINE=CONROD_WERROR=ON
export PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1

# Usage: main_job COMMAND PYTHON
main_job() {
  "$1" build digits.onnx -o digits.conrod
  "$1" run digits.conrod --input image=digits.npy -o out.npz
  "$2" - <<'PYTHON'
import conrod
import numpy as np

in_python = conrod.load("digits.conrod").run({"image": np.load("digits.npy")})
for outputs in (in_python, np.load("out.npz")):
    assert outputs["digit"].tolist() == list(range(10))
PYTHON
  rm digits.conrod out.npz
}

# Usage: check_pip NAME PYTHON WHAT
check_pip() {
  echo "== $1, with $("$2" --version)"
  "$2" -m venv "$1"
  "$1/bin/pip" install --quiet "$3"
  "$1/bin/python" "$root/scripts/check_package.py"
  main_job "$1/bin/conrod" "$1/bin/python"
}

PYTHON=$for_wheel "$root/scripts/build-wheel.sh" "$scratch/dist" >wheel.log 2>&1 ||
  { cat wheel.log; exit 1; }
wheel=$(echo dist/*-manylinux*.whl)
bytes=$(stat --format=%s "$wheel")
echo "$wheel has $bytes bytes"
((bytes < 25000000))

check_pip wheel "$for_wheel" "$wheel"
wheel/bin/pip install --quiet auditwheel
wheel/bin/auditwheel show "$wheel" | tr '\n' ' ' | grep -o 'platform tag: *"manylinux[^"]*"'
check_pip sdist "$for_sdist" dist/*.tar.gz
check_pip git "$for_git" "git+file://$root@$(git -C "$root" rev-parse HEAD)"

echo "== CMake"
cmake --install "$build" --prefix prefix >/dev/null
main_job prefix/bin/conrod wheel/bin/python
cmake -G Ninja -S "$root/examples/cpp" -B example "-Dconrod_ROOT=$scratch/prefix" >/dev/null
cmake --build example >/dev/null
prefix/bin/conrod build digits.onnx -o digits.conrod
[[ $(example/classify) == "digit 1" ]]
echo "All four installs work."
