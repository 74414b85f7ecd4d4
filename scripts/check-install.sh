#!/usr/bin/env bash
# Installs Conrod with pip and with CMake, outside the checkout, and does the main job with each.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
build=$(cd "$1" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH
cp "$root"/examples/digits/{digits.onnx,digits.npy} .

python3 -m venv venv
venv/bin/pip install --quiet "$root"
cmake --install "$build" --prefix prefix

for command in venv/bin/conrod prefix/bin/conrod; do
  "$command" build digits.onnx -o digits.conrod
  "$command" run digits.conrod --input image=digits.npy -o out.npz
  venv/bin/python - <<'PYTHON'
import conrod
import numpy as np

in_python = conrod.load("digits.conrod").run({"image": np.load("digits.npy")})
for outputs in (in_python, np.load("out.npz")):
    assert outputs["digit"].tolist() == list(range(10))
PYTHON
  rm digits.conrod out.npz
done
echo "Both installs work."
